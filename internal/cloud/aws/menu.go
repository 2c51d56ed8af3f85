package aws

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/constraints"
)

// typeOrigin says where a spec's first instance type comes from.
type typeOrigin int

const (
	// named is a type that the user or the launch template gives.
	named typeOrigin = iota
	// sized is the best type of each zone for cores and mem, or for an image that our default cannot run.
	sized
	// defaulted is our default type. A zone that offers nothing listed gets its best of that size.
	defaulted
)

// menu is the instance types that may serve a spec. They differ from zone to zone.
type menu struct {
	origin typeOrigin
	// listed has the types that are known by name, in order of preference: the named or
	// default one, if there is one, and then the fallbacks.
	listed []string
	// needs is zero if the origin is named.
	needs needs
}

// menuFor looks up no more than it must, since every refresh calls it.
func (d *Driver) menuFor(ctx context.Context, h hardware) (menu, error) {
	if h.InstanceType != "" {
		return menu{origin: named, listed: distinct([]string{h.InstanceType}, h.fallbacks)}, nil
	}
	n, err := d.needsOf(ctx, h)
	if err != nil {
		return menu{}, err
	}
	if h.sized() {
		return menu{origin: sized, listed: distinct(h.fallbacks), needs: n}, nil
	}

	t := defaultType(n.arch)
	m := menu{origin: defaulted, listed: distinct([]string{t.name}, h.fallbacks), needs: n}
	if !slices.Contains(t.arches, n.arch) || !t.runs(n.image) {
		return m.withoutDefault(), nil
	}
	return m, nil
}

// defaultType has just what decides which images the type runs, which saves each refresh a call.
func defaultType(arch types.ArchitectureType) instanceType {
	t := instanceType{
		name:      "t3.micro",
		arches:    []types.ArchitectureType{types.ArchitectureTypeX8664},
		virtTypes: []types.VirtualizationType{types.VirtualizationTypeHvm},
		bootModes: []types.BootModeType{types.BootModeTypeLegacyBios, types.BootModeTypeUefi},
		needsENA:  true,
	}
	if arch == types.ArchitectureTypeArm64 {
		t.name = "t4g.micro"
		t.arches = []types.ArchitectureType{arch}
		t.bootModes = []types.BootModeType{types.BootModeTypeUefi}
	}
	return t
}

// withoutDefault is the menu for an image that the default type cannot run.
func (m menu) withoutDefault() menu {
	if m.origin == defaulted {
		m.origin = sized
		m.listed = m.listed[1:]
	}
	return m
}

// isStandIn reports whether the type takes the default's place in a zone that lacks it.
func (m menu) isStandIn(name string) bool {
	return m.origin == defaulted && !slices.Contains(m.listed, name)
}

func (d *Driver) needsOf(ctx context.Context, h hardware) (needs, error) {
	n := needs{spot: h.spot}
	// An Ubuntu release comes in every architecture, and boots on every type.
	_, isRelease := cloud.UbuntuRelease(h.ImageID)
	if h.ImageID != "" && !isRelease {
		image, err := d.image(ctx, h.ImageID, "")
		if err != nil {
			return n, err
		}
		n.image = image
	}
	arch := cmp.Or(architectures[h.Arch], types.ArchitectureType(n.image.Architecture), types.ArchitectureTypeX8664)
	n.size = size{arch: arch, vcpus: h.Cores, memMiB: cmp.Or(h.MemMiB, defaultMemMiB)}
	return n, nil
}

// distinct joins lists, and keeps the first of equal names.
func distinct(lists ...[]string) (names []string) {
	for _, name := range slices.Concat(lists...) {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// typesIn returns the types to try in a zone, in order. The zone offers each. There may be none.
func (d *Driver) typesIn(ctx context.Context, zone string, m menu, n network) ([]string, error) {
	listed, err := d.offeredIn(ctx, zone, m.listed)
	hasDefault := m.origin == defaulted && len(listed) > 0
	if err != nil || m.origin == named || hasDefault {
		return listed, err
	}

	wanted := m.needsIn(zone, n)
	for _, search := range searchesFor(wanted.size) {
		best, err := d.bestTypeIn(ctx, zone, wanted, search)
		if err != nil {
			return nil, err
		}
		if best != "" {
			return distinct([]string{best}, listed), nil
		}
	}
	return listed, nil
}

// bestTypeIn is empty if the zone offers none of the search's types that meets the needs.
func (d *Driver) bestTypeIn(ctx context.Context, zone string, n needs, search typeSearch) (string, error) {
	ranked, err := d.rankedTypes(ctx, search)
	if err != nil || !slices.ContainsFunc(ranked, n.areMetBy) {
		return "", err
	}
	// Asking about all of them, and not only those that fit, lets specs of other sizes share the answer.
	offered, err := d.generalOfferings.Get(ctx, search, func() (map[offering]bool, error) {
		return d.describeOfferings(ctx, typeNames(ranked))
	})
	if err != nil {
		return "", err
	}
	for _, t := range ranked {
		if n.areMetBy(t) && offered[offering{t.name, zone}] {
			return t.name, nil
		}
	}
	return "", nil
}

func (m menu) needsIn(zone string, n network) needs {
	wanted := m.needs
	wanted.nitro = n.isIPv6Only(zone)
	return wanted
}

// whyNoType is the reason to give for a zone in which typesIn finds none.
func (m menu) whyNoType(zone string, n network) string {
	if m.origin == named {
		return "the zone does not offer instance type " + strings.Join(m.listed, " or ")
	}
	return "the zone offers no " + m.needsIn(zone, n).String()
}

// checkNeeds refuses needs that no type of the region meets.
func (d *Driver) checkNeeds(ctx context.Context, n needs) error {
	for _, search := range searchesFor(n.size) {
		ranked, err := d.rankedTypes(ctx, search)
		if err != nil || slices.ContainsFunc(ranked, n.areMetBy) {
			return err
		}
	}
	field := constraints.Cores
	if n.vcpus == 0 {
		field = constraints.Mem
	}
	return cloud.Invalidf(field, "%s has no %s; ask for less, or name a type with instance-type", d.region, n)
}

// rankedTypes returns the region's general-purpose types that the search selects, the best first.
func (d *Driver) rankedTypes(ctx context.Context, search typeSearch) ([]instanceType, error) {
	return d.generalTypes.Get(ctx, search, func() ([]instanceType, error) {
		found, err := d.describeTypes(ctx, &ec2.DescribeInstanceTypesInput{Filters: search.filters()})
		return rank(found), err
	})
}
