package aws

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/constraints"
)

// generalPurpose matches the M and T families, and not mac or trn.
var generalPurpose = regexp.MustCompile(`^[mt][0-9]`)

type instanceType struct {
	name          string
	vcpus, memMiB int64
	arches        []types.ArchitectureType
	virtTypes     []types.VirtualizationType
	metal         bool
}

func toInstanceType(info *types.InstanceTypeInfo) instanceType {
	t := instanceType{
		name:      string(info.InstanceType),
		virtTypes: info.SupportedVirtualizationTypes,
		metal:     sdk.ToBool(info.BareMetal),
	}
	if info.VCpuInfo != nil && info.MemoryInfo != nil && info.ProcessorInfo != nil {
		t.vcpus = int64(sdk.ToInt32(info.VCpuInfo.DefaultVCpus))
		t.memMiB = sdk.ToInt64(info.MemoryInfo.SizeInMiB)
		t.arches = info.ProcessorInfo.SupportedArchitectures
	}
	return t
}

// size is the least that an instance type must have.
type size struct {
	arch          types.ArchitectureType
	vcpus, memMiB int64
}

// whyNot says why the type is not of that size. It is empty if it is.
func (t instanceType) whyNot(want size) string {
	switch {
	case !slices.Contains(t.arches, want.arch):
		return fmt.Sprintf("does not run %s images", want.arch)
	case t.vcpus < want.vcpus:
		return fmt.Sprintf("has %d vCPUs, fewer than cores=%d", t.vcpus, want.vcpus)
	case t.memMiB < want.memMiB:
		unit := constraints.UnitFor(want.memMiB)
		return fmt.Sprintf("has %s of memory, less than mem=%s", unit.Format(t.memMiB), unit.Format(want.memMiB))
	}
	return ""
}

func (d *Driver) describeTypes(ctx context.Context, in *ec2.DescribeInstanceTypesInput) ([]instanceType, error) {
	var found []instanceType
	addPage := func(out *ec2.DescribeInstanceTypesOutput) *string {
		for i := range out.InstanceTypes {
			found = append(found, toInstanceType(&out.InstanceTypes[i]))
		}
		return out.NextToken
	}
	err := describeAll(ctx, d, d.ec2.DescribeInstanceTypes, in, &in.NextToken, addPage)
	return found, err
}

// namedType looks up a type. If the region has none of that name, the error is about field.
func (d *Driver) namedType(ctx context.Context, name string, field cloud.Field) (instanceType, error) {
	return d.namedTypes.Get(ctx, name, func() (instanceType, error) {
		in := &ec2.DescribeInstanceTypesInput{InstanceTypes: []types.InstanceType{types.InstanceType(name)}}
		found, err := d.describeTypes(ctx, in)
		switch {
		case err != nil && !hasCode(err, "InvalidInstanceType"):
			return instanceType{}, blame(field, err)
		case len(found) == 0:
			return instanceType{}, d.unknownType(ctx, name, field)
		}
		return found[0], nil
	})
}

// unknownType makes the error for a name that the region lacks, and offers the others of its family.
func (d *Driver) unknownType(ctx context.Context, name string, field cloud.Field) error {
	family, _, _ := strings.Cut(name, ".")
	siblings, err := d.describeTypes(ctx, &ec2.DescribeInstanceTypesInput{
		Filters: []types.Filter{matches("instance-type", wildcards.Replace(family)+".*")},
	})
	if err != nil || len(siblings) == 0 {
		return cloud.Invalidf(field,
			"%s has no instance type %q; name one such as t3.micro, or give cores and mem instead", d.region, name)
	}
	names := make([]string, len(siblings))
	for i, t := range siblings {
		names[i] = t.name
	}
	return cloud.Invalidf(field, "%s has no instance type %q; that family has %s", d.region, name, cloud.Choices(names))
}

// smallestType returns the current general-purpose virtual type of that size
// with the fewest vCPUs, then the least memory, then the first name.
func (d *Driver) smallestType(ctx context.Context, want size) (instanceType, error) {
	return d.sizedTypes.Get(ctx, want, func() (instanceType, error) {
		fits, err := d.fittingTypes(ctx, want, likelyVCPUs(want)...)
		if err == nil && len(fits) == 0 {
			fits, err = d.fittingTypes(ctx, want)
		}
		if err != nil {
			return instanceType{}, err
		}
		if len(fits) == 0 {
			return instanceType{}, d.noTypeFits(want)
		}
		best := slices.MinFunc(fits, func(a, b instanceType) int {
			return cmp.Or(cmp.Compare(a.vcpus, b.vcpus), cmp.Compare(a.memMiB, b.memMiB), strings.Compare(a.name, b.name))
		})
		tflog.Debug(ctx, "chose an instance type", map[string]any{"type": best.name, "cores": want.vcpus, "mem": want.memMiB})
		d.rememberType(ctx, best)
		return best, nil
	})
}

// rememberType saves namedType a request.
func (d *Driver) rememberType(ctx context.Context, t instanceType) {
	_, _ = d.namedTypes.Get(ctx, t.name, func() (instanceType, error) { return t, nil })
}

// likelyVCPUs returns a filter for the vCPU counts that the smallest fitting type
// probably has, since EC2 filters on equality only and the whole list is megabytes
// long. The counts run from the least wanted up to the first power of two that has
// enough memory at the usual 4 GiB per vCPU. Any fitting type outside them has more
// vCPUs, so one found among them is the smallest of all.
func likelyVCPUs(want size) []types.Filter {
	const most = 128
	upper := int64(2)
	for upper <= most && (upper < want.vcpus || upper*4096 < want.memMiB) {
		upper *= 2
	}
	if upper > most {
		return nil
	}
	var counts []string
	for n := max(want.vcpus, 1); n <= upper; n++ {
		counts = append(counts, strconv.FormatInt(n, 10))
	}
	return []types.Filter{equals("vcpu-info.default-vcpus", counts...)}
}

// fittingTypes returns the current general-purpose virtual types of that size that pass the filters.
func (d *Driver) fittingTypes(ctx context.Context, want size, filters ...types.Filter) ([]instanceType, error) {
	filters = append(filters,
		matches("instance-type", "m*", "t*"),
		equals("current-generation", "true"),
		equals("processor-info.supported-architecture", string(want.arch)),
	)
	found, err := d.describeTypes(ctx, &ec2.DescribeInstanceTypesInput{Filters: filters})
	fits := func(t instanceType) bool {
		return !t.metal && generalPurpose.MatchString(t.name) && t.whyNot(want) == ""
	}
	return cloud.Keep(found, fits), err
}

func (d *Driver) noTypeFits(want size) error {
	field := constraints.Cores
	if want.vcpus == 0 {
		field = constraints.Mem
	}
	return cloud.Invalidf(field,
		"no current general-purpose %s instance type in %s meets %s; "+
			"ask for less, or name a type with instance-type",
		want.arch, d.region, constraints.Value{Cores: want.vcpus, MemMiB: want.memMiB})
}

// offering is an instance type on sale in a zone.
type offering struct{ instanceType, zone string }

func (d *Driver) offered(ctx context.Context, names []string) (map[offering]bool, error) {
	return d.offerings.Get(ctx, strings.Join(names, " "), func() (map[offering]bool, error) {
		offered := map[offering]bool{}
		in := &ec2.DescribeInstanceTypeOfferingsInput{
			LocationType: types.LocationTypeAvailabilityZone,
			Filters:      []types.Filter{equals("instance-type", names...)},
		}
		addPage := func(out *ec2.DescribeInstanceTypeOfferingsOutput) *string {
			for _, o := range out.InstanceTypeOfferings {
				offered[offering{string(o.InstanceType), sdk.ToString(o.Location)}] = true
			}
			return out.NextToken
		}
		// A region lists only the types that some zone offers, and this answer holds for the whole run.
		_, err := cloud.ReadUntilBelieved(ctx, func() (cloud.Belief, error) {
			err := describeAll(ctx, d, d.ec2.DescribeInstanceTypeOfferings, in, &in.NextToken, addPage)
			return cloud.DoubtIf(len(offered) == 0), err
		})
		return offered, blame(FieldFallbackInstanceTypes, err)
	})
}
