package aws

import (
	"context"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// RetainVolume implements cloud.Belongings. It returns only once a read has shown that the volume
// will outlive the instance, since the caller may terminate that next.
func (d *Driver) RetainVolume(ctx context.Context, v cloud.Volume, machineID string) error {
	obstacle := "EC2 does not show it attached"
	isAccepted := false
	isRetained, err := pollFor(ctx, usualLag, func() (bool, error) {
		found, err := d.describeNamed(ctx, []string{machineID}, cloud.OutageLimit)
		mapping := mappingOf(found[machineID], v.ID)
		switch {
		case err != nil, mapping == nil:
			return false, err
		case mapping.Ebs.DeleteOnTermination != nil && !*mapping.Ebs.DeleteOnTermination:
			return true, nil
		case isAccepted:
			return false, nil
		}
		obstacle = "EC2 does not show the change"
		isAccepted = true
		return false, d.keepOnTermination(ctx, machineID, *mapping)
	})
	if err == nil && !isRetained {
		return cloud.Errorf(cloud.Transient,
			"cannot make %s outlive %s: after %s, %s; apply again", v.ID, machineID, usualLag, obstacle)
	}
	return err
}

// mappingOf returns nil if the instance, which may be nil, does not have the volume.
func mappingOf(in *types.Instance, volumeID string) *types.InstanceBlockDeviceMapping {
	if in == nil {
		return nil
	}
	for _, mapping := range in.BlockDeviceMappings {
		if mapping.Ebs != nil && sdk.ToString(mapping.Ebs.VolumeId) == volumeID {
			return &mapping
		}
	}
	return nil
}

func (d *Driver) keepOnTermination(ctx context.Context, id string, mapping types.InstanceBlockDeviceMapping) error {
	tflog.Debug(ctx, "turning off a volume's deletion on termination",
		map[string]any{"id": id, "volume": sdk.ToString(mapping.Ebs.VolumeId)})
	ebs := &types.EbsInstanceBlockDeviceSpecification{VolumeId: mapping.Ebs.VolumeId, DeleteOnTermination: sdk.Bool(false)}
	in := &ec2.ModifyInstanceAttributeInput{
		InstanceId:          &id,
		BlockDeviceMappings: []types.InstanceBlockDeviceMappingSpecification{{DeviceName: mapping.DeviceName, Ebs: ebs}},
	}
	_, err := call(ctx, d, d.limits.change, d.ec2.ModifyInstanceAttribute, in)
	return err
}
