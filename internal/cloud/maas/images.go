package maas

import (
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

// series returns the name in the form os/release.
func (r bootResource) series() string {
	if !strings.Contains(r.Name, "/") {
		return "custom/" + r.Name
	}
	return r.Name
}

// hasSeries says whether the image is the one named, as os/release or as a bare release.
func (r bootResource) hasSeries(series string) bool {
	return r.series() == series || strings.HasSuffix(r.series(), "/"+series)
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

// distroSeries spells an image for deploy, which takes os/release or a bare release.
func distroSeries(image string) string {
	if release, ok := cloud.UbuntuRelease(image); ok {
		return "ubuntu/" + release.Series
	}
	return image
}

// checkImage narrows the images by architecture, then series, then kernel, and
// reports the first of these that leaves none.
func checkImage(spec cloud.Spec, resources []bootResource) error {
	wanted := spec.Constraints
	images := cloud.Keep(resources, func(r bootResource) bool { return !r.isBootLoader() })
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

	series := distroSeries(wanted.ImageID)
	if series != "" {
		matching := cloud.Keep(images, func(r bootResource) bool { return r.hasSeries(series) })
		if len(matching) == 0 {
			return cloud.Invalidf(constraints.ImageID, "MAAS has no image %q%s; import it, or use one of %s",
				wanted.ImageID, scope, cloud.Choices(collect(images, bootResource.series)))
		}
		images = matching
		scope = " of " + series + scope
	}

	return checkKernel(settingsOf(spec).HWEKernel, scope, images)
}

// checkKernel refuses a kernel that none of the images has. MAAS would not: it
// deploys its default kernel in place of one that it does not know. If no image
// names a kernel, as with custom images, any kernel passes.
func checkKernel(kernel, scope string, images []bootResource) error {
	kernels := cloud.Keep(collect(images, bootResource.kernel), func(name string) bool { return name != "" })
	if kernel == "" || len(kernels) == 0 || slices.Contains(kernels, kernel) {
		return nil
	}
	return cloud.Invalidf(FieldHWEKernel, "MAAS has no kernel %q%s; it has %s", kernel, scope, cloud.Choices(kernels))
}
