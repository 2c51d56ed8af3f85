package maas

import (
	"context"
	"slices"
	"strings"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/constraints"
)

// bootResource is one image for one architecture and kernel, or a boot loader.
type bootResource struct {
	Name         string `json:"name"`         // ubuntu/jammy, or a custom image's bare name
	Architecture string `json:"architecture"` // amd64/hwe-22.04
}

func (r bootResource) identified() bool { return r.Name != "" }

func (r bootResource) isBootLoader() bool {
	os, _, qualified := strings.Cut(r.Name, "/")
	return qualified && (os == "pxelinux" || strings.HasPrefix(os, "grub-"))
}

// image returns the name in the form os/release.
func (r bootResource) image() string {
	if !strings.Contains(r.Name, "/") {
		return "custom/" + r.Name
	}
	return r.Name
}

func (r bootResource) arch() string {
	arch, _, _ := strings.Cut(r.Architecture, "/")
	return arch
}

// kernel is empty for an image that does not name one.
func (r bootResource) kernel() string {
	_, kernel, _ := strings.Cut(r.Architecture, "/")
	if kernel == "generic" {
		return ""
	}
	return kernel
}

// deployable leaves out the boot loaders.
func deployable(resources []bootResource) []bootResource {
	return cloud.Keep(resources, func(r bootResource) bool { return !r.isBootLoader() })
}

// deployableImages returns the images as they were last read.
func (d *Driver) deployableImages(ctx context.Context) (images []bootResource, err error) {
	err = d.images.Verify(ctx, func(resources []bootResource) error {
		images = deployable(resources)
		return nil
	})
	return images, err
}

// checkImage narrows the images by architecture, then series, then kernel, and
// reports the first of these that leaves none.
func checkImage(spec cloud.Spec, resources []bootResource) error {
	wanted := spec.Constraints
	images := deployable(resources)
	// scope tells in messages how the images were narrowed, as in " of ubuntu/jammy for amd64".
	scope := ""

	if wanted.Arch != "" {
		matching := cloud.Keep(images, func(r bootResource) bool { return r.arch() == wanted.Arch })
		if len(matching) == 0 {
			return cloud.Invalidf(constraints.Arch, "MAAS has no image for the architecture %s; it has images for %s",
				wanted.Arch, cloud.Choices(collect(images, bootResource.arch)))
		}
		images = matching
		scope = " for " + wanted.Arch
	}

	if wanted.ImageID != "" {
		// The name is read against all images, as it is for a launch.
		meant := imagesNamed(wanted.ImageID, deployable(resources))
		matching := cloud.Keep(images, func(r bootResource) bool { return slices.Contains(meant, r.image()) })
		if len(matching) == 0 {
			return cloud.Invalidf(constraints.ImageID, "MAAS has no image %q%s; import it, or use one of %s",
				wanted.ImageID, scope, cloud.Choices(collect(images, bootResource.image)))
		}
		// MAAS itself chooses among the systems that have a release of exactly that name.
		if len(meant) > 1 && !hasExactName(matching[0], wanted.ImageID) {
			return cloud.Invalidf(constraints.ImageID, "%q can mean several images; name one of %s",
				wanted.ImageID, cloud.Choices(meant))
		}
		images = matching
		scope = " of " + matching[0].image() + scope
	}

	return checkKernel(settingsOf(spec).HWEKernel, scope, images)
}

// checkKernel refuses a kernel that none of the images has. MAAS would not always: it
// deploys its default in place of a name that is not like a kernel's. If no image
// names a kernel, as with custom images, any kernel passes.
func checkKernel(kernel, scope string, images []bootResource) error {
	kernels := cloud.Keep(collect(images, bootResource.kernel), func(name string) bool { return name != "" })
	if kernel == "" || len(kernels) == 0 || slices.Contains(kernels, kernel) {
		return nil
	}
	return cloud.Invalidf(FieldHWEKernel, "MAAS has no kernel %q%s; it has %s", kernel, scope, cloud.Choices(kernels))
}
