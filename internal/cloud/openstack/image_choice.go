package openstack

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/constraints"
)

// pick narrows the images that the text names to the one that meets the constraints.
func (q imageQuery) pick(candidates []image) (image, error) {
	active := cloud.Keep(candidates, image.active)
	if len(active) == 0 {
		return image{}, cloud.Invalidf(constraints.ImageID,
			"the image %q is %s, not active; wait for it or choose another", q.text, candidates[0].Status)
	}
	fitting := cloud.Keep(active, func(i image) bool { return q.arch == "" || i.arch() == q.arch })
	if len(fitting) == 0 {
		return image{}, cloud.Invalidf(constraints.Arch,
			"the image %q is for %s, not %s; choose another, or correct its architecture property",
			q.text, active[0].arch(), q.arch)
	}
	runnable := cloud.Keep(fitting, func(i image) bool { return q.virtType == "" || i.runsAs(q.virtType) })
	if len(runnable) == 0 {
		return image{}, cloud.Invalidf(constraints.VirtType,
			"the hypervisor_type property of the image %q is %s, so it cannot ensure virt-type=%s; "+
				"set the property or drop the constraint",
			q.text, cmp.Or(fitting[0].hypervisor(), "not set"), q.virtType)
	}
	ofDefaultArch := cloud.Keep(runnable, func(i image) bool { return i.arch() == defaultArch })
	if len(ofDefaultArch) > 0 {
		runnable = ofDefaultArch
	}
	if release, isRelease := cloud.UbuntuRelease(q.text); isRelease {
		runnable = plainestBuilds(runnable, release)
	}
	if len(runnable) > 1 {
		return image{}, cloud.Invalidf(constraints.ImageID,
			"more than one image matches %q (%s); use one of the IDs %s", q.text, namesOf(runnable), idsOf(runnable))
	}
	if runnable[0].leaksVolumes() {
		return image{}, cloud.Invalidf(constraints.ImageID,
			"the image %q gives each server a volume that would outlive it; "+
				"set delete_on_termination to true in its block_device_mapping property, or choose another", q.text)
	}
	return runnable[0], nil
}

// plainestBuilds returns the newest build of the plainest image. If several kinds
// of image are as plain as each other, it returns them all for the user to choose from.
func plainestBuilds(images []image, release cloud.Release) []image {
	comparePlainness := func(a, b image) int {
		ofA := len(a.peculiarities(release))
		ofB := len(b.peculiarities(release))
		return cmp.Or(
			cloud.FalseFirst(ofA > 0, ofB > 0),
			cloud.TrueFirst(a.Visibility == "public", b.Visibility == "public"),
			cmp.Compare(ofA, ofB),
		)
	}
	best := slices.MinFunc(images, comparePlainness)
	plainest := cloud.Keep(images, func(i image) bool { return comparePlainness(i, best) == 0 })
	isOtherKind := func(i image) bool { return !slices.Equal(i.peculiarities(release), best.peculiarities(release)) }
	if slices.ContainsFunc(plainest, isOtherKind) {
		return plainest
	}
	newest := slices.MaxFunc(plainest, func(a, b image) int {
		return cmp.Or(cmp.Compare(a.Created, b.Created), cmp.Compare(a.ID, b.ID))
	})
	return []image{newest}
}

// stockWords are those that the name of a stock image may have beside its series and numbers.
var stockWords = strings.Fields(`
	ubuntu canonical linux server lts cloud cloudimg generic standard base stock official default release released
	image img disk disk1 qcow2 raw auto sync build latest current new old previous
	amd64 x86 x64 bit 64bit arm64 aarch64 ppc64el ppc64le s390x riscv64
	tahr xerus beaver fossa jellyfish kudu lobster minotaur numbat oriole puffin quokka raccoon
	january february march april may june july august september october november december
	jan feb mar apr jun jul aug sep oct nov dec`)

var (
	nameWord = regexp.MustCompile(`[\pL\d]+`)
	// buildNumber matches the parts of versions, dates and checksums.
	buildNumber = regexp.MustCompile(`^((v|r|ubuntu)?\d[\dtz]*|[\da-f]{7,})$`)
)

// peculiarities lists what sets an image apart from a stock one, such as "gpu" or "minimal" in its name.
func (i image) peculiarities(release cloud.Release) []string {
	found := cloud.Keep(nameWord.FindAllString(strings.ToLower(i.Name), -1), func(word string) bool {
		return word != release.Series && !buildNumber.MatchString(word) && !slices.Contains(stockWords, word)
	})
	if i.hypervisor() != "" && !i.runsAs(cloud.VirtualMachine) {
		found = append(found, i.hypervisor())
	}
	return slices.Compact(slices.Sorted(slices.Values(append(found, i.traits...))))
}
