package maas

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// imageLimits says, for each spec, which of the hosts' platforms cannot run its image. Allocate
// does not know of images, so it would hand out such a host, and deploy would refuse it.
func (d *Driver) imageLimits(ctx context.Context, specs []cloud.Spec, hosts []cloud.Host) ([]cloud.ImageLimit, error) {
	limits := make([]cloud.ImageLimit, len(specs))
	if len(specs) == 0 || len(hosts) == 0 {
		return limits, nil
	}
	images, err := d.deployableImages(ctx)
	if err != nil {
		return limits, unlessWithheld(ctx, err)
	}
	platforms := platformsOf(hosts)
	answers := map[imageQuestion]cloud.ImageLimit{}
	for i, spec := range specs {
		question := imageQuestion{
			name: spec.Constraints.ImageID, kernel: settingsOf(spec).HWEKernel, zonesOnly: spec.ZonesOnly,
		}
		if _, isAnswered := answers[question]; !isAnswered {
			answers[question], err = d.imageLimit(ctx, question, images, platforms)
			if err != nil {
				return nil, err
			}
		}
		limits[i] = answers[question]
	}
	return limits, nil
}

// imageQuestion is all of a spec that its image limit depends on.
type imageQuestion struct {
	name, kernel string
	zonesOnly    bool
}

func (d *Driver) imageLimit(
	ctx context.Context, q imageQuestion, images []bootResource, platforms []cloud.Platform,
) (cloud.ImageLimit, error) {
	name := q.name
	needsDefault := name == "" && !q.zonesOnly && someImageIsLimited(images, q.kernel, platforms)
	if needsDefault {
		var err error
		name, err = d.defaultImage(ctx)
		if err != nil {
			return cloud.ImageLimit{}, unlessWithheld(ctx, err)
		}
	}
	// Check reports a name that means no image. It is no reason to rule out a host.
	meant := imagesNamed(name, images)
	if len(meant) != 1 {
		return cloud.ImageLimit{}, nil
	}
	return limitOf(images, meant[0], q.kernel, platforms), nil
}

// unlessWithheld drops the error of a read that MAAS does not allow. Deploy then has the last word.
func unlessWithheld(ctx context.Context, err error) error {
	if !isWithheld(err) {
		return err
	}
	tflog.Warn(ctx, "cannot tell which MAAS machines can run the image",
		map[string]any{"error": cloud.LogText(ctx, err)})
	return nil
}

// platformsOf lists the platforms of the hosts, sorted and each once.
func platformsOf(hosts []cloud.Host) []cloud.Platform {
	var platforms []cloud.Platform
	for _, host := range hosts {
		platforms = append(platforms, host.Platform())
	}
	slices.SortFunc(platforms, func(a, b cloud.Platform) int {
		return cmp.Or(cmp.Compare(a.Arch, b.Arch), cmp.Compare(a.MinKernel, b.MinKernel))
	})
	return slices.Compact(platforms)
}

// someImageIsLimited says whether it matters which image is deployed.
func someImageIsLimited(images []bootResource, kernel string, platforms []cloud.Platform) bool {
	return slices.ContainsFunc(images, func(r bootResource) bool {
		return len(limitOf(images, r.image(), kernel, platforms).Unable) > 0
	})
}

// limitOf finds the platforms that cannot run the image with the kernel or, if that is empty, with any.
func limitOf(images []bootResource, image, kernel string, platforms []cloud.Platform) cloud.ImageLimit {
	limit := cloud.ImageLimit{Image: image}
	if kernel != "" {
		limit.Image += " with kernel " + kernel
	}
	for _, platform := range platforms {
		serves := func(r bootResource) bool { return r.image() == image && r.runsOn(platform, kernel) }
		if !slices.ContainsFunc(images, serves) {
			limit.Unable = append(limit.Unable, platform)
		}
	}
	return limit
}

// runsOn judges the kernel only of an Ubuntu image that names one. The others are installed by
// an Ubuntu release that the list of images does not tie them to.
func (r bootResource) runsOn(platform cloud.Platform, kernel string) bool {
	if r.arch() != platform.Arch {
		return false
	}
	if r.kernel() == "" || !strings.HasPrefix(r.image(), "ubuntu/") {
		return true
	}
	isWanted := kernel == "" || kernel == r.kernel()
	return isWanted && !isOlderKernel(r.kernel(), platform.MinKernel)
}

var kernelPattern = regexp.MustCompile(`^(ga|hwe)-(\d\d\.\d\d)(-|$)`)

// isOlderKernel orders kernels by release, and then as ga, hwe and edge. It is false
// if either name has another form.
func isOlderKernel(kernel, than string) bool {
	a := kernelPattern.FindStringSubmatch(kernel)
	b := kernelPattern.FindStringSubmatch(than)
	if a == nil || b == nil {
		return false
	}
	order := cmp.Or(cmp.Compare(a[2], b[2]), cmp.Compare(a[1], b[1]))
	lacksEdge := strings.HasSuffix(than, "-edge") && !strings.HasSuffix(kernel, "-edge")
	return order < 0 || (order == 0 && lacksEdge)
}
