package aws

import (
	"context"
	"fmt"
	"slices"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/constraints"
)

type instanceType struct {
	name string
	family
	vcpus, memMiB int64
	arches        []types.ArchitectureType
	virtTypes     []types.VirtualizationType
	bootModes     []types.BootModeType
	usageClasses  []types.UsageClassType

	metal, nitro, current bool
	// needsENA says that the type runs only images that have the Elastic Network Adapter's driver.
	needsENA bool
}

func toInstanceType(info *types.InstanceTypeInfo) instanceType {
	t := instanceType{
		name:         string(info.InstanceType),
		family:       familyOf(string(info.InstanceType)),
		virtTypes:    info.SupportedVirtualizationTypes,
		bootModes:    info.SupportedBootModes,
		usageClasses: info.SupportedUsageClasses,
		metal:        sdk.ToBool(info.BareMetal),
		nitro:        info.Hypervisor == types.InstanceTypeHypervisorNitro,
		current:      sdk.ToBool(info.CurrentGeneration),
		needsENA:     info.NetworkInfo != nil && info.NetworkInfo.EnaSupport == types.EnaSupportRequired,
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

func (t instanceType) has(want size) bool {
	return t.vcpus >= want.vcpus && t.memMiB >= want.memMiB && slices.Contains(t.arches, want.arch)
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
	return cloud.Invalidf(field,
		"%s has no instance type %q; that family has %s", d.region, name, cloud.Choices(typeNames(siblings)))
}

func typeNames(all []instanceType) []string {
	names := make([]string, len(all))
	for i, t := range all {
		names[i] = t.name
	}
	return names
}

// offering is an instance type on sale in a zone.
type offering struct{ instanceType, zone string }

// offeredIn returns those of the types that the zone offers, in order. One look-up serves all zones.
func (d *Driver) offeredIn(ctx context.Context, zone string, names []string) ([]string, error) {
	offered, err := d.offeringsOf(ctx, names)
	if err != nil {
		return nil, err
	}
	return cloud.Keep(names, func(name string) bool { return offered[offering{name, zone}] }), nil
}

func (d *Driver) offeringsOf(ctx context.Context, names []string) (map[offering]bool, error) {
	return d.offerings.Get(ctx, strings.Join(names, " "), func() (map[offering]bool, error) {
		return d.describeOfferings(ctx, names)
	})
}

func (d *Driver) describeOfferings(ctx context.Context, names []string) (map[offering]bool, error) {
	offered := map[offering]bool{}
	addPage := func(out *ec2.DescribeInstanceTypeOfferingsOutput) *string {
		for _, o := range out.InstanceTypeOfferings {
			offered[offering{string(o.InstanceType), sdk.ToString(o.Location)}] = true
		}
		return out.NextToken
	}
	for chunk := range slices.Chunk(names, maxFilterValues) {
		in := &ec2.DescribeInstanceTypeOfferingsInput{
			LocationType: types.LocationTypeAvailabilityZone,
			Filters:      []types.Filter{equals("instance-type", chunk...)},
		}
		before := len(offered)
		// A region lists only the types that some zone offers, and this answer holds for the whole run.
		_, err := cloud.ReadUntilBelieved(ctx, func() (cloud.Belief, error) {
			err := describeAll(ctx, d, d.ec2.DescribeInstanceTypeOfferings, in, &in.NextToken, addPage)
			return cloud.DoubtIf(len(offered) == before), err
		})
		if err != nil {
			return nil, blame(FieldFallbackInstanceTypes, err)
		}
	}
	return offered, nil
}
