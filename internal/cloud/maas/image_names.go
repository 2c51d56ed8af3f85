package maas

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// imagesNamed returns the images that a user's name can mean, as os/release, sorted and each once.
// It takes the first way of reading the name that fits any image.
func imagesNamed(name string, images []bootResource) []string {
	for _, fits := range []func(bootResource, string) bool{hasExactName, hasUbuntuVersion, hasShortName} {
		matching := cloud.Keep(images, func(r bootResource) bool { return fits(r, name) })
		if len(matching) > 0 {
			return slices.Compact(slices.Sorted(slices.Values(collect(matching, bootResource.image))))
		}
	}
	return nil
}

// hasExactName takes os/release, a bare release, and Juju's names for an Ubuntu release.
func hasExactName(r bootResource, name string) bool {
	image := exactImage(name)
	return r.image() == image || strings.HasSuffix(r.image(), "/"+image)
}

// exactImage spells a name as every MAAS takes it, as far as that needs no list of images.
func exactImage(name string) string {
	if release, ok := cloud.UbuntuRelease(name); ok {
		return "ubuntu/" + release.Series
	}
	return name
}

// hasUbuntuVersion takes 22.04 and ubuntu/22.04.
func hasUbuntuVersion(r bootResource, name string) bool {
	return hasExactName(r, "ubuntu@"+strings.TrimPrefix(strings.ToLower(name), "ubuntu/"))
}

// jujuBase matches the likes of centos@7 and rhel@9/stable.
var jujuBase = regexp.MustCompile(`^([a-z]+)@([0-9.]+)(/stable)?$`)

// hasShortName takes a name that leaves out the version, as rocky does for custom/rocky9, CentOS's
// own name for what MAAS calls centos70, and a Juju base.
func hasShortName(r bootResource, name string) bool {
	os, release, _ := strings.Cut(strings.ToLower(r.image()), "/")
	if os == "centos" {
		release = strings.TrimSuffix(release, "0")
	}
	name = strings.ToLower(name)
	if base := jujuBase.FindStringSubmatch(name); base != nil {
		return release == base[1]+base[2] || (os == base[1] && release == base[2])
	}
	family := strings.TrimRight(release, "0123456789.-")
	bare := strings.TrimPrefix(name, os+"/")
	return bare == release || (family != "" && bare == family) || (name == os && os != "custom")
}

// distroSeries spells an image for deploy. A name that it cannot place is left for MAAS to judge.
func (d *Driver) distroSeries(ctx context.Context, name string) string {
	image := exactImage(name)
	if _, isUbuntu := cloud.UbuntuRelease(name); isUbuntu || name == "" {
		return image
	}
	// Check has usually read the list already, and has reported whatever is wrong with the name.
	images, _ := d.deployableImages(ctx)
	if meant := imagesNamed(name, images); len(meant) == 1 {
		return meant[0]
	}
	return image
}
