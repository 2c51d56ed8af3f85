package aws

import (
	"cmp"
	"context"
	"strconv"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// template is one version of a launch template. The zero value is none.
type template struct {
	// ref gives the version by number, so that what is launched is what was checked.
	ref  *types.LaunchTemplateSpecification
	data types.ResponseLaunchTemplateData
}

// primaryInterface returns the zero value if the template describes none.
func (t template) primaryInterface() (nic types.LaunchTemplateInstanceNetworkInterfaceSpecification) {
	if len(t.data.NetworkInterfaces) > 0 {
		return t.data.NetworkInterfaces[0]
	}
	return nic
}

func (t template) isSpot() bool {
	return t.data.InstanceMarketOptions != nil && t.data.InstanceMarketOptions.MarketType == types.MarketTypeSpot
}

func (d *Driver) template(ctx context.Context, ref LaunchTemplate) (template, error) {
	if ref == (LaunchTemplate{}) {
		return template{}, nil
	}
	if (ref.ID == "") == (ref.Name == "") {
		return template{}, cloud.Invalidf(FieldLaunchTemplate, "a launch template needs exactly one of id and name")
	}
	return d.templates.Get(ctx, ref, func() (template, error) { return d.describeTemplate(ctx, ref) })
}

func (d *Driver) describeTemplate(ctx context.Context, ref LaunchTemplate) (template, error) {
	version := cmp.Or(ref.Version, "$Default")
	in := &ec2.DescribeLaunchTemplateVersionsInput{
		LaunchTemplateId:   optional(ref.ID),
		LaunchTemplateName: optional(ref.Name),
		Versions:           []string{version},
		ResolveAlias:       sdk.Bool(true),
	}
	out, err := call(ctx, d, d.limits.describe, d.ec2.DescribeLaunchTemplateVersions, in)
	if err != nil {
		return template{}, blame(FieldLaunchTemplate, err)
	}
	if len(out.LaunchTemplateVersions) == 0 || out.LaunchTemplateVersions[0].LaunchTemplateData == nil {
		return template{}, missingf(FieldLaunchTemplate,
			"launch template %q has no version %s", cmp.Or(ref.ID, ref.Name), version)
	}
	found := out.LaunchTemplateVersions[0]
	number := strconv.FormatInt(sdk.ToInt64(found.VersionNumber), 10)
	t := template{
		ref:  &types.LaunchTemplateSpecification{LaunchTemplateId: found.LaunchTemplateId, Version: &number},
		data: *found.LaunchTemplateData,
	}
	return t, t.check()
}

// check refuses a template that a group cannot launch from.
func (t template) check() error {
	market := t.data.InstanceMarketOptions
	hasSpotOptions := market != nil && market.SpotOptions != nil
	if hasSpotOptions && market.SpotOptions.SpotInstanceType == types.SpotInstanceTypePersistent {
		return cloud.Invalidf(FieldLaunchTemplate,
			"the launch template makes a persistent Spot request, "+
				"which would replace every instance that the group terminates; make it one-time")
	}

	if t.data.InstanceRequirements != nil {
		return cloud.Invalidf(FieldLaunchTemplate,
			"the launch template has instance requirements, which only fleets and Auto Scaling groups can use; "+
				"remove them, and give cores and mem, or instance-type, in constraints")
	}
	return t.checkNetwork()
}

func (t template) checkNetwork() error {
	nic := t.primaryInterface()
	hasSecondary := len(t.data.NetworkInterfaces) > 1 || sdk.ToInt32(nic.DeviceIndex) != 0
	addresses := len(nic.PrivateIpAddresses) + len(nic.Ipv6Addresses) + len(nic.Ipv4Prefixes) + len(nic.Ipv6Prefixes)
	isFixed := nic.NetworkInterfaceId != nil || nic.PrivateIpAddress != nil || addresses > 0
	switch {
	case hasSecondary || isFixed:
		return cloud.Invalidf(FieldLaunchTemplate,
			"the launch template's network interfaces cannot follow a machine from zone to zone; "+
				"describe only a new primary interface, with no fixed address or prefix")
	case len(t.data.SecurityGroups) > 0:
		return cloud.Invalidf(FieldLaunchTemplate,
			"the launch template gives security groups by name, which EC2 refuses beside a subnet; "+
				"give them by ID there, or move them to security_group_ids")
	case len(t.data.SecurityGroupIds) > 0 && len(t.data.NetworkInterfaces) > 0:
		return cloud.Invalidf(FieldLaunchTemplate,
			"the launch template has a network interface and instance-level security groups, which EC2 refuses "+
				"together; move the groups to that interface, or to security_group_ids")
	}
	return nil
}
