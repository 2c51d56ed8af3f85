package openstack

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/constraints"
)

type flavor struct {
	resource
	VCPUs        int64             `json:"vcpus"`
	MemMiB       int64             `json:"ram"`
	DiskGiB      int64             `json:"disk"` // 0 is for servers that boot from a volume
	EphemeralGiB int64             `json:"OS-FLV-EXT-DATA:ephemeral"`
	Disabled     bool              `json:"OS-FLV-DISABLED:disabled"`
	ExtraSpecs   map[string]string `json:"extra_specs"`

	nature flavorNature
}

func (d *Driver) fetchFlavors(ctx context.Context) ([]flavor, error) {
	flavors, err := d.api.listFlavors(ctx)
	for i, f := range flavors {
		flavors[i].nature = f.readNature()
	}
	return cloud.Keep(flavors, func(f flavor) bool { return !f.Disabled }), err
}

// sizing is what a flavor must provide.
type sizing struct {
	constraints.Value
	image    image
	onVolume bool
}

// shortfall returns the first thing that the flavor lacks and the constraint to blame, if any.
func (s sizing) shortfall(f flavor) (constraints.Key, string) {
	conflict := f.conflictWith(s.image)
	switch {
	case conflict != "":
		return constraints.ImageID, conflict
	case f.VCPUs < s.Cores:
		return constraints.Cores, fmt.Sprintf("has %d of the %d cores wanted", f.VCPUs, s.Cores)
	case f.MemMiB < s.MemMiB:
		size := constraints.UnitFor(s.MemMiB).Format
		return constraints.Mem, fmt.Sprintf("has %s of the %s of memory wanted", size(f.MemMiB), size(s.MemMiB))
	case f.MemMiB < s.image.MinMemMiB:
		size := constraints.UnitFor(s.image.MinMemMiB).Format
		return constraints.ImageID, fmt.Sprintf("has %s of the %s of memory that the image needs",
			size(f.MemMiB), size(s.image.MinMemMiB))
	case s.onVolume:
		return "", ""
	case f.DiskGiB == 0:
		return constraints.RootDiskSource, "has no disk of its own, and needs root-disk-source=volume"
	case f.DiskGiB*mibPerGiB < s.RootDiskMiB:
		size := constraints.UnitFor(s.RootDiskMiB).Format
		return constraints.RootDisk, fmt.Sprintf("has %s of the %s of root disk wanted, unless root-disk-source=volume",
			size(f.DiskGiB*mibPerGiB), size(s.RootDiskMiB))
	case f.DiskGiB < s.image.diskGiB():
		return constraints.ImageID, fmt.Sprintf("has %dG of the %dG of root disk that the image needs",
			f.DiskGiB, s.image.diskGiB())
	default:
		return "", ""
	}
}

func (s sizing) fits(f flavor) bool {
	// Most flavors that do not fit are too small, and wording that takes far longer than seeing it.
	lacksDisk := !s.onVolume && f.DiskGiB*mibPerGiB < max(s.RootDiskMiB, 1)
	if f.VCPUs < s.Cores || f.MemMiB < s.MemMiB || lacksDisk {
		return false
	}
	key, _ := s.shortfall(f)
	return key == ""
}

// pick returns the flavor that instance-type names, or else the smallest plain one that fits.
func (s sizing) pick(flavors []flavor) (flavor, error) {
	if s.InstanceType == "" {
		return s.smallest(flavors)
	}
	asked := reference{field: cloud.Field(constraints.InstanceType), noun: "flavor", text: s.InstanceType}
	f, err := byNameOrID(flavors, asked)
	if err != nil {
		return f, err
	}
	if _, lack := s.shortfall(f); lack != "" {
		return f, cloud.Invalidf(constraints.InstanceType, "the flavor %s %s; flavors that fit: %s",
			f.Name, lack, namesOf(cloud.Keep(flavors, s.fits)))
	}
	return f, nil
}

func (s sizing) smallest(flavors []flavor) (flavor, error) {
	arch := cmp.Or(s.Arch, s.image.arch())
	var best *flavor
	for i, f := range flavors {
		isBetter := f.nature.isGeneralPurpose && (best == nil || compareFor(arch, f, *best) < 0)
		if isBetter && s.fits(f) {
			best = &flavors[i]
		}
	}
	if best == nil {
		return flavor{}, s.whyNoneFits(cloud.Keep(flavors, func(f flavor) bool { return f.nature.isGeneralPurpose }))
	}
	return *best, nil
}

// whyNoneFits is given the general-purpose flavors.
func (s sizing) whyNoneFits(flavors []flavor) error {
	if len(flavors) == 0 {
		return cloud.Invalidf(constraints.InstanceType,
			"the project has no general-purpose flavor; name a flavor with instance-type")
	}
	largest := slices.MaxFunc(flavors, compareFlavors)
	key, lack := s.shortfall(largest)
	offered := make([]string, len(flavors))
	for i, f := range flavors {
		offered[i] = fmt.Sprintf("%s (cores=%d mem=%s root-disk=%s)", f.Name, f.VCPUs,
			constraints.UnitFor(s.MemMiB).Format(f.MemMiB), constraints.UnitFor(s.RootDiskMiB).Format(f.DiskGiB*mibPerGiB))
	}
	return cloud.Invalidf(key, "no general-purpose flavor fits: the largest, %s, %s; the project has %s",
		largest.Name, lack, cloud.Choices(offered))
}

// compareFor puts first the flavors for the architecture, then plain ones, then small ones.
func compareFor(arch string, a, b flavor) int {
	// Where some flavors name a rare architecture, the others are for the usual one.
	missesRareArch := func(f flavor) bool { return arch != defaultArch && len(f.nature.arches) == 0 }
	return cmp.Or(
		cloud.FalseFirst(a.excludesArch(arch), b.excludesArch(arch)),
		cloud.FalseFirst(missesRareArch(a), missesRareArch(b)),
		cloud.FalseFirst(a.nature.isSpecial, b.nature.isSpecial),
		compareFlavors(a, b),
	)
}

func compareFlavors(a, b flavor) int {
	return cmp.Or(
		cmp.Compare(a.VCPUs, b.VCPUs),
		cmp.Compare(a.MemMiB, b.MemMiB),
		cmp.Compare(a.DiskGiB, b.DiskGiB),
		cmp.Compare(a.EphemeralGiB, b.EphemeralGiB),
		cmp.Compare(len(a.ExtraSpecs), len(b.ExtraSpecs)),
		cmp.Compare(len(a.Name), len(b.Name)), // A variant's name adds to the plain one's.
		cmp.Compare(a.Name, b.Name),
		cmp.Compare(a.ID, b.ID),
	)
}

// defaultVolumeGiB is the root volume where neither root-disk nor the flavor gives a size.
const defaultVolumeGiB = 10

func (s sizing) volumeGiB(f flavor) int64 {
	wanted := cmp.Or(divideUp(s.RootDiskMiB, mibPerGiB), f.DiskGiB, defaultVolumeGiB)
	return max(wanted, s.image.diskGiB())
}
