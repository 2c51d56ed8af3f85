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

func (d *Driver) template(ctx context.Context, ref LaunchTemplate) (template, error) {
	if ref == (LaunchTemplate{}) {
		return template{}, nil
	}
	if (ref.ID == "") == (ref.Name == "") {
		return template{}, cloud.Invalidf(FieldLaunchTemplate, "a launch template needs exactly one of id and name")
	}
	return d.templates.Get(ctx, ref, func() (template, error) {
		version := cmp.Or(ref.Version, "$Default")
		out, err := call(ctx, d, d.limits.describe, d.ec2.DescribeLaunchTemplateVersions, &ec2.DescribeLaunchTemplateVersionsInput{
			LaunchTemplateId:   optional(ref.ID),
			LaunchTemplateName: optional(ref.Name),
			Versions:           []string{version},
			ResolveAlias:       sdk.Bool(true),
		})
		if err != nil {
			return template{}, blame(FieldLaunchTemplate, err)
		}
		if len(out.LaunchTemplateVersions) == 0 || out.LaunchTemplateVersions[0].LaunchTemplateData == nil {
			return template{}, missingf(FieldLaunchTemplate, "launch template %q has no version %s", ref.ID+ref.Name, version)
		}
		found := out.LaunchTemplateVersions[0]
		number := strconv.FormatInt(sdk.ToInt64(found.VersionNumber), 10)
		t := template{&types.LaunchTemplateSpecification{LaunchTemplateId: found.LaunchTemplateId, Version: &number}, *found.LaunchTemplateData}
		return t, t.check()
	})
}

func (t template) check() error {
	nic, market := t.primaryInterface(), t.data.InstanceMarketOptions
	switch {
	case market != nil && market.SpotOptions != nil && market.SpotOptions.SpotInstanceType == types.SpotInstanceTypePersistent:
		return cloud.Invalidf(FieldLaunchTemplate,
			"the launch template makes a persistent Spot request, which would replace every instance that the group terminates; make it one-time")
	case len(t.data.NetworkInterfaces) > 1, nic.NetworkInterfaceId != nil, nic.PrivateIpAddress != nil, sdk.ToInt32(nic.DeviceIndex) != 0:
		return cloud.Invalidf(FieldLaunchTemplate,
			"the launch template's network interfaces cannot follow a machine from zone to zone; describe only a new primary interface, with no fixed address")
	}
	return nil
}
