package aws

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/constraints"
)

// This file decides which instance type is best where the user names none. It sends no request.

const (
	// defaultMemMiB is the least memory where mem is unset, as in Juju. Less is too little for most images.
	defaultMemMiB = 1 << 10
	// mostBurstableMiB is the most memory at which a T type is preferred. The M types
	// of that size have one vCPU, and cost more than a T type with two.
	mostBurstableMiB = 4 << 10
)

// generalPurpose matches the M and T families, and not mac or trn. It captures the
// series, the generation, the processor's letter, and what marks a variant, such as d for local disks.
var generalPurpose = regexp.MustCompile(`^([mt])(\d+)([aig]?)([a-z-]*)\.`)

// needs is what a type that is chosen for the user must have.
type needs struct {
	size
	spot bool
	// nitro is for IPv6-only subnets, in which no other type runs.
	nitro bool
	// image is zero if the image rules out no type of its architecture.
	image types.Image
}

// String describes the needs for a message.
func (n needs) String() string {
	asked := constraints.Value{Cores: n.vcpus, MemMiB: n.memMiB}
	text := fmt.Sprintf("general-purpose %s instance type that meets %s", n.arch, asked)
	if n.image.ImageId != nil {
		text += " and runs image " + *n.image.ImageId
	}
	if n.spot {
		text += " as a Spot Instance"
	}
	if n.nitro {
		text += " in an IPv6-only subnet"
	}
	return text
}

func (n needs) areMetBy(t instanceType) bool {
	switch {
	case !t.has(n.size):
		return false
	case n.spot && !slices.Contains(t.usageClasses, types.UsageClassTypeSpot):
		return false
	case n.nitro && !t.nitro:
		return false
	default:
		return t.runs(n.image)
	}
}

// runs reports whether the type can boot an image of its architecture.
func (t instanceType) runs(image types.Image) bool {
	virt := cmp.Or(image.VirtualizationType, types.VirtualizationTypeHvm)
	lacksENA := image.EnaSupport != nil && !*image.EnaSupport
	mode := requiredBootMode(image)
	switch {
	case !slices.Contains(t.virtTypes, virt), t.needsENA && lacksENA:
		return false
	case mode != "" && !slices.Contains(t.bootModes, mode):
		return false
	default:
		return isAllowed(t.name, image.InstanceTypeSpecification)
	}
}

// requiredBootMode is empty if the image boots either way.
func requiredBootMode(image types.Image) types.BootModeType {
	switch {
	case image.BootMode == types.BootModeValuesLegacyBios:
		return types.BootModeTypeLegacyBios
	// Every type that has UEFI needs ENA. An image that claims the one without the other
	// would rule out all types, so EC2 is left to judge it.
	case image.BootMode == types.BootModeValuesUefi && sdk.ToBool(image.EnaSupport):
		return types.BootModeTypeUefi
	default:
		return ""
	}
}

// isAllowed applies the lists of types that an image's owner can set, which may be nil.
func isAllowed(name string, lists *types.InstanceTypeSpecification) bool {
	if lists == nil {
		return true
	}
	covers := func(item types.InstanceTypeItem) bool {
		matched, _ := path.Match(sdk.ToString(item.InstanceType), name)
		return matched
	}
	supported := len(lists.SupportedInstanceTypes) == 0 || slices.ContainsFunc(lists.SupportedInstanceTypes, covers)
	return supported && !slices.ContainsFunc(lists.UnsupportedInstanceTypes, covers)
}

// rank returns the general-purpose virtual types, the best first. Their order does not depend on the needs.
func rank(candidates []instanceType) []instanceType {
	ranked := cloud.Keep(candidates, func(t instanceType) bool { return t.general && !t.metal })
	slices.SortFunc(ranked, compareTypes)
	return ranked
}

// family is what the name of a type says of it. It is zero unless the type is general.
type family struct {
	generation                     int
	general, burstable, amd, plain bool
}

func familyOf(name string) family {
	parts := generalPurpose.FindStringSubmatch(name)
	if parts == nil {
		return family{}
	}
	return family{
		generation: atoi(parts[2]),
		general:    true,
		burstable:  parts[1] == "t",
		amd:        parts[3] == "a",
		plain:      parts[4] == "",
	}
}

// compareTypes puts the better of two general-purpose types first. Among equals it takes the
// earliest generation, which costs the least and does not change as AWS adds types.
func compareTypes(a, b instanceType) int {
	wantsBurstable := a.memMiB <= mostBurstableMiB
	return cmp.Or(
		cloud.TrueFirst(a.nitro, b.nitro),
		cloud.TrueFirst(a.plain, b.plain),
		cloud.TrueFirst(a.current, b.current),
		cmp.Compare(a.memMiB, b.memMiB),
		cloud.TrueFirst(a.burstable == wantsBurstable, b.burstable == wantsBurstable),
		cmp.Compare(a.vcpus, b.vcpus),
		// Half as many zones offer AMD's types, so these would make a group less uniform.
		cloud.FalseFirst(a.amd, b.amd),
		cmp.Compare(a.generation, b.generation),
		strings.Compare(a.name, b.name),
	)
}

// typeSearch selects the general-purpose virtual types that are read together.
type typeSearch struct {
	arch types.ArchitectureType
	// leastVCPUs and mostVCPUs are both zero for any number.
	leastVCPUs, mostVCPUs int64
}

// searchesFor returns the searches in which to look for a type, in order. The whole list of types is
// megabytes long, so the first has only the likely numbers of vCPUs: up to the first power of two
// that has enough memory at the usual 4 GiB per vCPU. It starts at one of two numbers, so that
// however many sizes a group's members ask for, they make only a few searches.
func searchesFor(want size) []typeSearch {
	const limit = 128 // EC2 filters on equality only, and on few values
	everything := typeSearch{arch: want.arch}
	likely := typeSearch{arch: want.arch, leastVCPUs: 1, mostVCPUs: 2}
	for likely.mostVCPUs < want.vcpus || likely.mostVCPUs*4096 < want.memMiB {
		likely.mostVCPUs *= 2
		if likely.mostVCPUs > limit {
			return []typeSearch{everything}
		}
	}
	if half := likely.mostVCPUs / 2; want.vcpus > half {
		likely.leastVCPUs = half + 1
	}
	return []typeSearch{likely, everything}
}

func (s typeSearch) filters() []types.Filter {
	filters := []types.Filter{
		matches("instance-type", "m*", "t*"),
		equals("bare-metal", "false"),
		equals("processor-info.supported-architecture", string(s.arch)),
	}
	if s.mostVCPUs == 0 {
		return filters
	}
	var counts []string
	for n := s.leastVCPUs; n <= s.mostVCPUs; n++ {
		counts = append(counts, strconv.FormatInt(n, 10))
	}
	return append(filters, equals("vcpu-info.default-vcpus", counts...))
}
