package aws

import (
	"cmp"
	"math"
	"slices"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/constraints"
)

const maxVolumeMiB = 64 << 20

var bootVolumeTypes = []string{"gp2", "gp3", "io1", "io2", "standard"}

// rootVolume returns the mapping for the image's root device, or nil if EC2's
// defaults will do. The spec overrides the template, and the template the image.
func rootVolume(spec cloud.Spec, t template, image types.Image) ([]types.BlockDeviceMapping, error) {
	c := spec.Constraints
	settings := settingsOf(spec).RootVolume
	asked := c.RootDiskMiB > 0 || c.RootDiskSource != "" || settings != RootVolume{}
	base := imageRoot(image)
	if base == nil && asked {
		return nil, cloud.Invalidf(FieldRootVolume,
			"image %s has no EBS root volume to configure; choose another", sdk.ToString(image.ImageId))
	}
	if base == nil {
		return nil, nil
	}
	// An image can ask that its root volume outlive the instance, which would leak it.
	// That is overridden even if the spec asks for nothing.
	if !asked && sdk.ToBool(base.DeleteOnTermination) {
		return nil, nil
	}
	if c.RootDiskMiB > maxVolumeMiB {
		return nil, cloud.Invalidf(constraints.RootDisk,
			"an EBS volume holds at most %s", constraints.FormatSize(maxVolumeMiB))
	}

	ebs := templateRoot(t, image)
	if kind := types.VolumeType(c.RootDiskSource); kind != "" && kind != ebs.VolumeType {
		// The template's performance settings were meant for its own type.
		ebs.VolumeType = kind
		ebs.Iops = nil
		ebs.Throughput = nil
	}
	gib := cmp.Or(toInt32((c.RootDiskMiB+1023)/1024), sdk.ToInt32(ebs.VolumeSize))
	ebs.VolumeSize = optional(max(gib, sdk.ToInt32(base.VolumeSize)))
	ebs.Iops = cmp.Or(optional(toInt32(settings.IOPS)), ebs.Iops)
	ebs.Throughput = cmp.Or(optional(toInt32(settings.Throughput)), ebs.Throughput)
	ebs.KmsKeyId = cmp.Or(optional(settings.KMSKeyID), ebs.KmsKeyId)
	ebs.Encrypted = cmp.Or(optional(settings.Encrypted || settings.KMSKeyID != ""), ebs.Encrypted)
	ebs.DeleteOnTermination = cmp.Or(ebs.DeleteOnTermination, sdk.Bool(true))
	return []types.BlockDeviceMapping{{DeviceName: image.RootDeviceName, Ebs: &ebs}}, checkVolume(ebs, base)
}

func imageRoot(image types.Image) *types.EbsBlockDevice {
	for _, mapping := range image.BlockDeviceMappings {
		if sdk.ToString(mapping.DeviceName) == sdk.ToString(image.RootDeviceName) {
			return mapping.Ebs
		}
	}
	return nil
}

// templateRoot returns the template's settings for the root volume. The request must
// repeat them, since its mapping replaces the template's.
func templateRoot(t template, image types.Image) types.EbsBlockDevice {
	for _, mapping := range t.data.BlockDeviceMappings {
		if e := mapping.Ebs; e != nil && sdk.ToString(mapping.DeviceName) == sdk.ToString(image.RootDeviceName) {
			return types.EbsBlockDevice{
				DeleteOnTermination:      e.DeleteOnTermination,
				Encrypted:                e.Encrypted,
				KmsKeyId:                 e.KmsKeyId,
				VolumeSize:               e.VolumeSize,
				VolumeType:               e.VolumeType,
				Iops:                     e.Iops,
				Throughput:               e.Throughput,
				VolumeInitializationRate: e.VolumeInitializationRate,
			}
		}
	}
	return types.EbsBlockDevice{}
}

func checkVolume(ebs types.EbsBlockDevice, base *types.EbsBlockDevice) error {
	kind := cmp.Or(ebs.VolumeType, base.VolumeType, types.VolumeTypeGp2)
	provisioned := kind == types.VolumeTypeIo1 || kind == types.VolumeTypeIo2
	switch {
	case !slices.Contains(bootVolumeTypes, string(kind)):
		return cloud.Invalidf(constraints.RootDiskSource,
			"EC2 cannot boot from a volume of type %q; it can from %s", kind, cloud.Choices(bootVolumeTypes))
	case ebs.Iops != nil && !provisioned && kind != types.VolumeTypeGp3:
		return cloud.Invalidf(FieldRootVolume, "a %s volume takes no iops; set type to gp3, io1 or io2", kind)
	case ebs.Iops == nil && provisioned && kind != base.VolumeType:
		return cloud.Invalidf(FieldRootVolume, "an %s volume needs iops", kind)
	case ebs.Throughput != nil && kind != types.VolumeTypeGp3:
		return cloud.Invalidf(FieldRootVolume, "a %s volume takes no throughput; set type to gp3", kind)
	}
	return nil
}

// toInt32 saturates, so that EC2 refuses a number that is too large.
func toInt32(n int64) int32 {
	return int32(max(math.MinInt32, min(n, math.MaxInt32))) //nolint:gosec // It is clamped.
}
