package aws

import (
	"cmp"
	"context"
	"slices"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/constraints"
)

const maxUserData = 16 << 10

// Check implements cloud.Driver. An instance profile is not checked, which would
// need access to IAM.
func (d *Driver) Check(ctx context.Context, spec cloud.Spec) error {
	plan, err := d.resolve(ctx, spec)
	if err != nil {
		return err
	}
	return plan.checkDataVolumes()
}

func checkLocally(spec cloud.Spec) error {
	if len(spec.UserData) > maxUserData {
		return cloud.Invalidf(cloud.FieldUserData,
			"the user data is %d bytes long and EC2 takes %d; shorten it, or fetch the rest with #include",
			len(spec.UserData), maxUserData)
	}
	if err := checkInstanceRole(spec.Constraints.InstanceRole); err != nil {
		return err
	}
	return cloud.RefuseOtherKeys("AWS", spec.Constraints,
		constraints.AllocatePublicIP, constraints.Arch, constraints.Cores, constraints.ImageID, constraints.InstanceRole,
		constraints.InstanceType, constraints.Mem, constraints.RootDisk, constraints.RootDiskSource, constraints.VirtType)
}

// jujusOwnRole is the instance-role with which Juju creates a profile. It is also a valid
// name for one, so only a launch can tell which is meant.
const (
	jujusOwnRole       = "auto"
	jujusOwnRoleAdvice = "instance-role=auto has Juju create an instance profile, and this provider creates none; " +
		"make one, as with aws_iam_instance_profile, and give its name"
)

// checkInstanceRole refuses a role in the place of its instance profile.
func checkInstanceRole(role string) error {
	if strings.HasPrefix(role, "arn:") && strings.Contains(role, ":role/") {
		return cloud.Invalidf(constraints.InstanceRole,
			"%s is the ARN of a role; give the name or ARN of an instance profile that holds it", role)
	}
	return nil
}

// resolve checks a spec and looks up what it refers to.
func (d *Driver) resolve(ctx context.Context, spec cloud.Spec) (*blueprint, error) {
	if err := checkLocally(spec); err != nil {
		return nil, err
	}
	t, err := d.template(ctx, settingsOf(spec).LaunchTemplate)
	if err != nil {
		return nil, err
	}
	if spec.Constraints.AllocatePublicIP != constraints.Unsaid && len(t.data.SecurityGroupIds) > 0 {
		return nil, cloud.Invalidf(constraints.AllocatePublicIP,
			"allocate-public-ip needs a network interface, "+
				"which EC2 refuses beside a launch template's instance-level security groups; "+
				"move the groups to the template's network interface, or to security_group_ids")
	}
	b := &blueprint{spec: spec, template: t}
	err = together(
		func() error { return d.fillHardware(ctx, b) },
		func() error { return d.fillNetwork(ctx, b) },
		func() error { return d.checkKeyPair(ctx, settingsOf(spec).KeyName) },
	)
	return b, cmp.Or(err, b.checkKeptAddress())
}

// fillHardware gives the blueprint its image, instance types and root volume.
func (d *Driver) fillHardware(ctx context.Context, b *blueprint) (err error) {
	b.image, b.menu, err = d.resolveHardware(ctx, hardwareOf(b.spec, b.template))
	if err != nil || b.image.ImageId == nil {
		return err
	}
	b.volumes, err = rootVolume(b.spec, b.template, b.image)
	return err
}

// fillNetwork gives the blueprint its subnets, and checks the security groups against their VPC.
func (d *Driver) fillNetwork(ctx context.Context, b *blueprint) (err error) {
	b.network, err = d.network(ctx, b.spec, b.template)
	if err != nil || len(b.network.subnets) == 0 {
		return err
	}
	settings := settingsOf(b.spec)
	first := b.network.subnets[0]
	inTemplate := b.template.primaryInterface()
	templateHasGroups := len(b.template.data.SecurityGroupIds) > 0 || len(inTemplate.Groups) > 0
	mayBeShared := len(settings.SubnetIDs) > 0 || inTemplate.SubnetId != nil
	switch {
	case len(settings.SecurityGroupIDs) > 0:
		return d.checkSecurityGroups(ctx, settings.SecurityGroupIDs, first.vpc)
	case mayBeShared && !templateHasGroups && !b.spec.ZonesOnly:
		return d.checkDefaultGroup(ctx, first)
	default:
		return nil
	}
}

func (d *Driver) checkKeyPair(ctx context.Context, name string) error {
	if name == "" {
		return nil
	}
	_, err := d.keyPairs.Get(ctx, name, func() (struct{}, error) {
		out, err := call(ctx, d, d.limits.describe, d.ec2.DescribeKeyPairs, &ec2.DescribeKeyPairsInput{})
		if err != nil {
			return struct{}{}, err
		}
		names := make([]string, len(out.KeyPairs))
		for i, pair := range out.KeyPairs {
			names[i] = sdk.ToString(pair.KeyName)
		}
		if !slices.Contains(names, name) {
			err = missingf(FieldKeyName,
				"the account has no key pair %q in %s; it has %s", name, d.region, cloud.Choices(names))
		}
		return struct{}{}, err
	})
	return err
}
