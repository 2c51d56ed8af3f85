package aws

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/zoned/terraform-provider-zoned/internal/constraints"
)

// compareSettings warns of how a machine that is built from the spec will differ from the instance,
// where no constraint says.
func (a *appraiser) compareSettings() {
	template := a.plan.template.data
	key := cmp.Or(settingsOf(a.plan.spec).KeyName, sdk.ToString(template.KeyName))
	a.warnDiffers("its key pair", sdk.ToString(a.in.KeyName), key, string(FieldKeyName))
	a.warnDiffers("its market", marketName[isSpot(a.in)], marketName[a.plan.isSpot()], "aws.spot")
	a.compareHardware()
	a.compareRootVolume()
	a.comparePlacement()
	a.compareSecurityGroups()
	a.compareNetwork()
	a.compareMetadata()
}

var marketName = map[bool]string{false: "On-Demand", true: "Spot"}

// warnDiffers warns if a rebuild changes the subject, and names the setting that would keep it.
func (a *appraiser) warnDiffers(subject, has, rebuilt, setting string) {
	if has != rebuilt {
		a.Warnf("a rebuild changes %s from %s to %s; to keep it, set %s",
			subject, cmp.Or(has, "none"), cmp.Or(rebuilt, "none"), setting)
	}
}

func (a *appraiser) compareHardware() {
	asked := a.plan.spec.Constraints
	if asked.ImageID == "" {
		a.warnDiffers("its image", a.Machine.ImageID, sdk.ToString(a.plan.image.ImageId), "image")
	}
	isConstrained := asked.InstanceType != "" || asked.Cores > 0 || asked.MemMiB > 0
	listed := a.plan.menu.listed
	if isConstrained || slices.Contains(listed, a.Machine.InstanceType) {
		return
	}
	rebuilt := "the smallest that runs the image"
	if a.plan.menu.origin != sized && len(listed) > 0 {
		rebuilt = listed[0]
	}
	a.warnDiffers("its type", a.Machine.InstanceType, rebuilt, "instance-type in constraints")
}

func (a *appraiser) compareRootVolume() {
	id := rootVolumeID(a.in)
	rebuilt := a.plan.rebuiltRoot()
	if id != "" && !slices.Contains(a.Machine.DoomedVolumes, id) && sdk.ToBool(rebuilt.DeleteOnTermination) {
		a.Warnf("its root volume is not deleted on termination, so a rebuild or destroy leaves it for you to delete")
	}
	root, isKnown := a.known.rootVolumes.byID[id]
	if !isKnown || rebuilt.VolumeSize == nil {
		return
	}
	isLargerUnasked := a.plan.spec.Constraints.RootDiskMiB == 0 && sdk.ToInt32(root.Size) > *rebuilt.VolumeSize
	if isLargerUnasked {
		a.warnDiffers("its root volume's GiB", numberText(root.Size), numberText(rebuilt.VolumeSize), "aws.root_volume.size")
	}
	if rebuilt.Iops != nil {
		a.warnDiffers("its root volume's IOPS", numberText(root.Iops), numberText(rebuilt.Iops), "aws.root_volume.iops")
	}
	if rebuilt.Throughput != nil {
		a.warnDiffers("its root volume's throughput",
			numberText(root.Throughput), numberText(rebuilt.Throughput), "aws.root_volume.throughput")
	}
	switch isEncrypted := sdk.ToBool(root.Encrypted); {
	case isEncrypted == sdk.ToBool(rebuilt.Encrypted):
	case isEncrypted:
		a.Warnf("its root volume is encrypted, and that of a rebuild only if the account encrypts by default; " +
			"to be sure, set aws.root_volume.encrypted")
	default:
		a.Warnf("its root volume is not encrypted, and stays so until it is rebuilt")
	}
}

// rebuiltRoot returns the settings of a new machine's root volume. They are zero if the image has none.
func (b *blueprint) rebuiltRoot() types.EbsBlockDevice {
	base := imageRoot(b.image)
	if base == nil {
		return types.EbsBlockDevice{}
	}
	root := templateRoot(b.template, b.image)
	if len(b.volumes) > 0 {
		root = *b.volumes[0].Ebs
	}
	root.VolumeSize = cmp.Or(root.VolumeSize, base.VolumeSize)
	root.Encrypted = cmp.Or(root.Encrypted, base.Encrypted)
	root.DeleteOnTermination = cmp.Or(root.DeleteOnTermination, base.DeleteOnTermination)
	return root
}

func numberText(n *int32) string {
	if n == nil {
		return ""
	}
	return fmt.Sprint(*n)
}

func (a *appraiser) comparePlacement() {
	has := cmp.Or(a.in.Placement, &types.Placement{})
	rebuilt := a.plan.placement(a.Machine.Zone)
	if rebuilt.GroupId == nil {
		a.warnDiffers("its placement group",
			sdk.ToString(has.GroupName), sdk.ToString(rebuilt.GroupName), "that in aws.launch_template")
	}
	a.warnDiffers("its tenancy", string(cmp.Or(has.Tenancy, types.TenancyDefault)),
		string(cmp.Or(rebuilt.Tenancy, types.TenancyDefault)), "that in aws.launch_template")
}

func (a *appraiser) compareSecurityGroups() {
	rebuilt := a.plan.primaryInterface(a.Machine.Subnet).Groups
	if len(rebuilt) == 0 {
		rebuilt = a.plan.template.data.SecurityGroupIds
	}
	var has []string
	for _, group := range a.in.SecurityGroups {
		isRebuiltByDefault := len(rebuilt) == 0 && sdk.ToString(group.GroupName) == "default"
		if !isRebuiltByDefault {
			has = append(has, sdk.ToString(group.GroupId))
		}
	}
	list := func(ids []string) string {
		return cmp.Or(strings.Join(slices.Sorted(slices.Values(ids)), ", "), "the VPC's default group")
	}
	a.warnDiffers("its set of security groups", list(has), list(rebuilt), string(FieldSecurityGroupIDs))
}

func (a *appraiser) compareNetwork() {
	subnet := a.plan.network.find(a.Machine.Subnet)
	// The caller refuses a subnet that is not among those given.
	isLeftToDefault := len(settingsOf(a.plan.spec).SubnetIDs) == 0 && len(a.plan.network.subnets) > 0
	if isLeftToDefault && subnet.id == "" {
		a.Warnf("a rebuild moves it to a default subnet, or to the launch template's; to keep its subnet, set %s",
			FieldSubnetIDs)
	}
	if len(a.in.NetworkInterfaces) > 1 {
		a.Warnf("it has %d network interfaces, and a rebuild has one", len(a.in.NetworkInterfaces))
	}
	if a.in.SourceDestCheck != nil && !*a.in.SourceDestCheck {
		a.Warnf("its source/destination check is off, and that of a rebuild is on")
	}

	getsPublicIP := cmp.Or(a.plan.primaryInterface(subnet.id).AssociatePublicIpAddress, &subnet.givesPublicIP)
	isUnconstrained := a.plan.spec.Constraints.AllocatePublicIP == constraints.Unsaid
	switch {
	case hasElasticIP(a.in):
		a.Warnf("it has an Elastic IP, which the group neither moves to a rebuild nor releases")
	case isUnconstrained && subnet.id != "" && a.Machine.PublicIP != "" && !*getsPublicIP:
		a.Warnf("it has a public address, and a rebuild has none; to get one, set allocate-public-ip=true in constraints")
	}
}

func hasElasticIP(in *types.Instance) bool {
	return slices.ContainsFunc(in.NetworkInterfaces, func(nic types.InstanceNetworkInterface) bool {
		return nic.Association != nil && isSet(nic.Association.IpOwnerId) && *nic.Association.IpOwnerId != "amazon"
	})
}

// compareMetadata leaves out what the spec leaves to the image or the account.
func (a *appraiser) compareMetadata() {
	has := a.in.MetadataOptions
	if has == nil {
		return
	}
	rebuilt := a.plan.metadataOptions()
	compare := func(setting, has, rebuilt string) {
		if has != "" && rebuilt != "" {
			a.warnDiffers("its "+setting, has, rebuilt, "that in aws.metadata_options")
		}
	}
	compare("http_tokens", string(has.HttpTokens), string(rebuilt.HttpTokens))
	compare("http_endpoint", string(has.HttpEndpoint), string(rebuilt.HttpEndpoint))
	compare("instance_metadata_tags", string(has.InstanceMetadataTags), string(rebuilt.InstanceMetadataTags))
	compare("http_put_response_hop_limit",
		numberText(has.HttpPutResponseHopLimit), numberText(rebuilt.HttpPutResponseHopLimit))
}
