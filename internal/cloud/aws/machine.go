package aws

import (
	"cmp"
	"slices"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// tokenPrefix starts every client token of ours.
const tokenPrefix = "zoned-"

// states translates EC2's states. Any other counts as Stopped.
var states = map[types.InstanceStateName]cloud.State{
	types.InstanceStateNamePending:      cloud.Building,
	types.InstanceStateNameRunning:      cloud.Running,
	types.InstanceStateNameShuttingDown: cloud.Dying,
	types.InstanceStateNameTerminated:   cloud.Gone,
}

func toMachine(in *types.Instance) cloud.Machine {
	tags := fromTags(in.Tags)
	m := cloud.Machine{
		ID:        sdk.ToString(in.InstanceId),
		Serial:    sdk.ToString(in.ClientToken),
		UniqueID:  true,
		State:     cloud.Stopped,
		Scheduled: true,
		Hostname:  sdk.ToString(in.PrivateDnsName),
		Subnet:    sdk.ToString(in.SubnetId),
		PrivateIP: sdk.ToString(in.PrivateIpAddress),
		PublicIP:  sdk.ToString(in.PublicIpAddress),
		Addresses: addressesOf(in),

		InstanceType: string(in.InstanceType),
		ImageID:      sdk.ToString(in.ImageId),
	}
	if !isCopy(in, tags) {
		m.Marks = decodeMarks(tags, launchIndex(in))
	}
	m.Adopted = m.Marks.Group != "" && isAdopted(tags, m.ID)
	m.Labels = labelsOf(tags, m.Marks)
	if in.Placement != nil {
		m.Zone = sdk.ToString(in.Placement.AvailabilityZone)
	}
	for _, mapping := range in.BlockDeviceMappings {
		if mapping.Ebs != nil && sdk.ToBool(mapping.Ebs.DeleteOnTermination) {
			m.DoomedVolumes = append(m.DoomedVolumes, sdk.ToString(mapping.Ebs.VolumeId))
		}
	}
	if in.State != nil {
		m.State = cmp.Or(states[in.State.Name], cloud.Stopped)
	}
	if isEnding(m) && in.StateReason != nil {
		m.Fault = faultOf(sdk.ToString(in.StateReason.Code), sdk.ToString(in.StateReason.Message))
	}
	if m.State == cloud.Stopped {
		m.StopReason = stopReason(in)
	}
	return m
}

// addressesOf returns the addresses of all the instance's interfaces, sorted.
func addressesOf(in *types.Instance) []string {
	found := []*string{in.PrivateIpAddress, in.PublicIpAddress, in.Ipv6Address}
	for _, nic := range in.NetworkInterfaces {
		found = append(found, nic.PrivateIpAddress)
		for _, private := range nic.PrivateIpAddresses {
			found = append(found, private.PrivateIpAddress)
			if private.Association != nil {
				found = append(found, private.Association.PublicIp, private.Association.CarrierIp)
			}
		}
		for _, address := range nic.Ipv6Addresses {
			found = append(found, address.Ipv6Address)
		}
	}
	addresses := sdk.ToStringSlice(cloud.Keep(found, isSet))
	slices.Sort(addresses)
	return slices.Compact(addresses)
}

// stopReason gives an instance's StateReason or, failing that, the name of its state.
// StateTransitionReason is not used, as it holds a time.
func stopReason(in *types.Instance) string {
	var message, code, state string
	if in.StateReason != nil {
		message = safeMessage(sdk.ToString(in.StateReason.Message))
		code = sdk.ToString(in.StateReason.Code)
	}
	if in.State != nil {
		state = string(in.State.Name)
	}
	return cmp.Or(message, code, state)
}

func isEnding(m cloud.Machine) bool { return m.State == cloud.Dying || m.State == cloud.Gone }

func launchIndex(in *types.Instance) int { return int(sdk.ToInt32(in.AmiLaunchIndex)) }

func isSpot(in *types.Instance) bool { return in.InstanceLifecycle == types.InstanceLifecycleTypeSpot }

// isCopy recognises an instance that no group launched or adopted, whatever its marks:
// the console's "Launch more like this" and a restored backup copy them.
// AWS does not promise that a Spot Instance shows its request's token, so the
// tags of those are trusted, unless they are those of another, adopted instance.
func isCopy(in *types.Instance, tags map[string]string) bool {
	token := sdk.ToString(in.ClientToken)
	switch {
	case isAdopted(tags, sdk.ToString(in.InstanceId)), strings.HasPrefix(token, tokenPrefix):
		return false
	case tags[adoptedTag] != "":
		return true
	default:
		return token != "" && !isSpot(in)
	}
}

// endedFromWithin are the Client reasons that blame no parameter of the launch.
var endedFromWithin = []string{
	"Client.InstanceInitiatedShutdown", "Client.InstanceTerminated", "Client.UserInitiatedHibernate",
}

// faultOf reads an instance's StateReason. It is nil for a termination that someone asked for.
func faultOf(code, message string) *cloud.Error {
	kind := cloud.BootFailed
	advice := ""
	switch {
	case code == "", code == "Client.UserInitiatedShutdown":
		return nil
	case code == "Server.InsufficientInstanceCapacity":
		kind = cloud.NoCapacity
	case code == "Client.VolumeLimitExceeded":
		kind = cloud.Quota
		advice = "; ask AWS to raise the EBS quota, or use smaller volumes"
	case code == "Client.InternalError", strings.HasPrefix(code, "Client.InvalidKMSKey"):
		kind = cloud.Invalid
		advice = "; check that the volumes' KMS key is enabled and that the credentials may use it"
	case code == "Client.InvalidSnapshot.NotFound":
		kind = cloud.Invalid
		advice = "; choose another image"
	case strings.HasPrefix(code, "Client.") && !slices.Contains(endedFromWithin, code):
		kind = cloud.Invalid
		advice = "; check aws.root_volume, the launch template and the image"
	}
	return cloud.Errorf(kind, "the instance was terminated: %s%s", cmp.Or(safeMessage(message), code), advice)
}
