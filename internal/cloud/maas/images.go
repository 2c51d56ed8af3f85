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

func (r bootResource) complete() bool { return r.Name != "" }

func (r bootResource) isLoader() bool {
	os, _, qualified := strings.Cut(r.Name, "/")
	return qualified && (os == "pxelinux" || strings.HasPrefix(os, "grub-"))
}

func (r bootResource) series() string {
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
	if _, kernel, _ := strings.Cut(r.Architecture, "/"); kernel != "generic" {
		return kernel
	}
	return ""
}

// distroSeries spells an image for deploy, which takes os/release or a bare release.
func distroSeries(image string) string {
	if release, ok := cloud.UbuntuRelease(image); ok {
		return "ubuntu/" + release.Series
	}
	return image
}

func checkImage(spec cloud.Spec, resources []bootResource) error {
	c := spec.Constraints
	images := cloud.Keep(resources, func(r bootResource) bool { return !r.isLoader() })
	scope := ""
	if c.Arch != "" {
		all := images
		images, scope = cloud.Keep(all, func(r bootResource) bool { return r.arch() == c.Arch }), " for "+c.Arch
		if len(images) == 0 {
			return cloud.Invalidf(constraints.Arch, "MAAS has no image for the architecture %s; it has images for %s",
				c.Arch, cloud.Choices(collect(all, bootResource.arch)))
		}
	}
	if series := distroSeries(c.ImageID); series != "" {
		all := images
		images = cloud.Keep(all, func(r bootResource) bool { return r.series() == series || strings.HasSuffix(r.series(), "/"+series) })
		if len(images) == 0 {
			return cloud.Invalidf(constraints.ImageID, "MAAS has no image %q%s; import it, or use one of %s",
				c.ImageID, scope, cloud.Choices(collect(all, bootResource.series)))
		}
		scope = " of " + series + scope
	}
	return checkKernel(settingsOf(spec).HWEKernel, scope, images)
}

// checkKernel stands in for MAAS, which deploys its default kernel in place of
// one it does not know. Images that name no kernel, as custom ones, pass.
func checkKernel(kernel, scope string, images []bootResource) error {
	kernels := cloud.Keep(collect(images, bootResource.kernel), func(name string) bool { return name != "" })
	if kernel == "" || len(kernels) == 0 || slices.Contains(kernels, kernel) {
		return nil
	}
	return cloud.Invalidf(FieldHWEKernel, "MAAS has no kernel %q%s; it has %s", kernel, scope, cloud.Choices(kernels))
}
