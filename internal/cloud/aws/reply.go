package aws

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// The SDK reads a reply of any length, and takes a blank one for a success in which
// every field is unset. This file refuses replies that are too long or lack something.

// requiredElements has, by action, an XML element that every successful reply holds.
// EC2 sends the element of a list even if the list is empty.
var requiredElements = map[string]string{
	"AllocateAddress":                      "allocationId",
	"AssociateAddress":                     "associationId",
	"AssumeRole":                           "AccessKeyId",
	"AssumeRoleWithWebIdentity":            "AccessKeyId",
	"AttachVolume":                         "volumeId",
	"CreateNetworkInterface":               "networkInterfaceId",
	"CreateTags":                           "CreateTagsResponse",
	"CreateVolume":                         "volumeId",
	"DeleteNetworkInterface":               "DeleteNetworkInterfaceResponse",
	"DeleteTags":                           "DeleteTagsResponse",
	"DeleteVolume":                         "DeleteVolumeResponse",
	"DeregisterTargets":                    "DeregisterTargetsResponse",
	"DescribeAddresses":                    "addressesSet",
	"DescribeAvailabilityZones":            "availabilityZoneInfo",
	"DescribeImages":                       "imagesSet",
	"DescribeInstanceAttribute":            "value",
	"DescribeInstanceStatus":               "instanceStatusSet",
	"DescribeInstanceTypeOfferings":        "instanceTypeOfferingSet",
	"DescribeInstanceTypes":                "instanceTypeSet",
	"DescribeInstances":                    "reservationSet",
	"DescribeKeyPairs":                     "keySet",
	"DescribeLaunchTemplateVersions":       "launchTemplateVersionSet",
	"DescribeLoadBalancers":                "LoadBalancers",
	"DescribeNetworkInterfaces":            "networkInterfaceSet",
	"DescribeSecurityGroups":               "securityGroupInfo",
	"DescribeSecurityGroupVpcAssociations": "DescribeSecurityGroupVpcAssociationsResponse",
	"DescribeSpotInstanceRequests":         "spotInstanceRequestSet",
	"DescribeSubnets":                      "subnetSet",
	"DescribeTargetGroups":                 "TargetGroups",
	"DescribeTargetHealth":                 "TargetHealthDescriptions",
	"DescribeVolumes":                      "volumeSet",
	"DescribeVolumesModifications":         "volumeModificationSet",
	"DisassociateAddress":                  "DisassociateAddressResponse",
	"GetCallerIdentity":                    "Account",
	"ModifyInstanceAttribute":              "ModifyInstanceAttributeResponse",
	"ModifyNetworkInterfaceAttribute":      "ModifyNetworkInterfaceAttributeResponse",
	"ModifyVolume":                         "volumeModification",
	"RegisterTargets":                      "RegisterTargetsResponse",
	"ReleaseAddress":                       "ReleaseAddressResponse",
	"RunInstances":                         "instancesSet",
	"TerminateInstances":                   "instancesSet",
}

// addBodyCheck has a client check the body of each reply before the SDK decodes it.
func addBodyCheck(stack *middleware.Stack) error {
	return stack.Deserialize.Add(middleware.DeserializeMiddlewareFunc("CheckBody", checkBody), middleware.After)
}

func checkBody(ctx context.Context, in middleware.DeserializeInput, next middleware.DeserializeHandler) (
	middleware.DeserializeOutput, middleware.Metadata, error,
) {
	out, metadata, err := next.HandleDeserialize(ctx, in)
	if resp, ok := out.RawResponse.(*smithyhttp.Response); ok && err == nil {
		err = bufferBody(resp.Response, middleware.GetOperationName(ctx))
	}
	return out, metadata, err
}

// bufferBody replaces the body of a reply with a copy in memory, if it is fit to decode.
func bufferBody(resp *http.Response, action string) error {
	succeeded := resp.StatusCode < http.StatusMultipleChoices
	var limit int64 = cloud.MaxReplyBytes
	if succeeded && strings.HasPrefix(action, "Describe") {
		limit = cloud.MaxListingBytes
	}
	limited := cloud.LimitBody(resp.Body, limit)
	defer limited.Close()
	// The SDK would otherwise read a refused body to its end before it closes it.
	resp.Body = http.NoBody

	body, err := io.ReadAll(limited)
	if err != nil {
		return err
	}
	element, required := requiredElements[action]
	if succeeded && required && !bytes.Contains(body, []byte("<"+element)) {
		return fmt.Errorf("the reply has no %s", element)
	}
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return nil
}

// checkItems refuses a decoded reply in which an item lacks a field that the driver
// depends on. The reply is the output of any action.
func checkItems(reply any) error {
	switch out := reply.(type) {
	case *ec2.RunInstancesOutput:
		return requireAll("RunInstances", out.Instances, isCompleteInstance)
	case *ec2.DescribeInstancesOutput:
		return requireAll("DescribeInstances", out.Reservations, func(r types.Reservation) bool {
			return len(r.Instances) > 0 && all(r.Instances, isCompleteInstance)
		})
	case *ec2.DescribeAvailabilityZonesOutput:
		return requireAll("DescribeAvailabilityZones", out.AvailabilityZones, func(z types.AvailabilityZone) bool {
			return isSet(z.ZoneName) && z.State != ""
		})
	case *ec2.DescribeImagesOutput:
		return requireAll("DescribeImages", out.Images, func(image types.Image) bool {
			return isSet(image.ImageId) && image.State != ""
		})
	case *ec2.DescribeSubnetsOutput:
		return requireAll("DescribeSubnets", out.Subnets, func(s types.Subnet) bool {
			return isSet(s.SubnetId) && isSet(s.AvailabilityZone)
		})
	case *ec2.DescribeInstanceTypesOutput:
		return requireAll("DescribeInstanceTypes", out.InstanceTypes, func(t types.InstanceTypeInfo) bool {
			return t.InstanceType != ""
		})
	case *ec2.DescribeVolumesOutput:
		return requireAll("DescribeVolumes", out.Volumes, func(v types.Volume) bool {
			return isSet(v.VolumeId) && isSet(v.AvailabilityZone) && v.State != ""
		})
	case *ec2.CreateVolumeOutput:
		return requireAll("CreateVolume", []*ec2.CreateVolumeOutput{out}, func(v *ec2.CreateVolumeOutput) bool {
			return isSet(v.VolumeId) && v.State != ""
		})
	case *ec2.DescribeNetworkInterfacesOutput:
		return requireAll("DescribeNetworkInterfaces", out.NetworkInterfaces, isCompleteInterface)
	case *ec2.CreateNetworkInterfaceOutput:
		return requireAll("CreateNetworkInterface", []*types.NetworkInterface{out.NetworkInterface},
			func(nic *types.NetworkInterface) bool { return nic != nil && isCompleteInterface(*nic) })
	case *ec2.DescribeAddressesOutput:
		return requireAll("DescribeAddresses", out.Addresses, isCompleteElasticIP)
	case *ec2.AllocateAddressOutput:
		allocated := types.Address{AllocationId: out.AllocationId, PublicIp: out.PublicIp}
		return requireAll("AllocateAddress", []types.Address{allocated}, isCompleteElasticIP)
	case *ec2.DescribeInstanceStatusOutput:
		return requireAll("DescribeInstanceStatus", out.InstanceStatuses, func(s types.InstanceStatus) bool {
			return isSet(s.InstanceId) && hasStatus(s.SystemStatus) && hasStatus(s.InstanceStatus)
		})
	case *elb.DescribeTargetGroupsOutput:
		return requireSome("DescribeTargetGroups", out.TargetGroups, isCompleteTargetGroup)
	case *elb.DescribeLoadBalancersOutput:
		return requireSome("DescribeLoadBalancers", out.LoadBalancers, isCompleteLoadBalancer)
	case *elb.DescribeTargetHealthOutput:
		return requireAll("DescribeTargetHealth", out.TargetHealthDescriptions, isCompleteTarget)
	default:
		return nil
	}
}

func isCompleteInstance(in types.Instance) bool {
	return isSet(in.InstanceId) && in.State != nil && in.State.Name != ""
}

func isCompleteInterface(nic types.NetworkInterface) bool {
	return isSet(nic.NetworkInterfaceId) && isSet(nic.SubnetId) && isSet(nic.AvailabilityZone) && nic.Status != ""
}

func isCompleteElasticIP(ip types.Address) bool { return isSet(ip.AllocationId) && isSet(ip.PublicIp) }

func hasStatus(check *types.InstanceStatusSummary) bool { return check != nil && check.Status != "" }

func isCompleteTargetGroup(g elbtypes.TargetGroup) bool {
	if g.TargetType == elbtypes.TargetTypeEnumInstance && (g.Port == nil || !isSet(g.VpcId)) {
		return false
	}
	return isSet(g.TargetGroupArn) && g.TargetType != ""
}

func isCompleteLoadBalancer(b elbtypes.LoadBalancer) bool {
	isNamed := func(zone elbtypes.AvailabilityZone) bool { return isSet(zone.ZoneName) }
	return isSet(b.LoadBalancerArn) && len(b.AvailabilityZones) > 0 && all(b.AvailabilityZones, isNamed)
}

func isCompleteTarget(t elbtypes.TargetHealthDescription) bool {
	return t.Target != nil && isSet(t.Target.Id) && t.TargetHealth != nil && t.TargetHealth.State != ""
}

func isSet(text *string) bool { return sdk.ToString(text) != "" }

func requireAll[T any](action string, items []T, complete func(T) bool) error {
	if !all(items, complete) {
		return cloud.Errorf(cloud.Transient, "no usable answer from AWS to %s: an item has fields missing", action)
	}
	return nil
}

// requireSome is requireAll for a read by ID, which AWS refuses if it finds nothing.
func requireSome[T any](action string, items []T, complete func(T) bool) error {
	if len(items) == 0 {
		return cloud.Errorf(cloud.Transient, "no usable answer from AWS to %s: it lists nothing", action)
	}
	return requireAll(action, items, complete)
}

func all[T any](items []T, test func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !test(item) })
}

// countItems returns how many items a page holds. The page is the output of any action.
func countItems(page any) int {
	switch out := page.(type) {
	case *ec2.DescribeInstancesOutput:
		instances := 0
		for _, reservation := range out.Reservations {
			instances += len(reservation.Instances)
		}
		return instances
	case *ec2.DescribeImagesOutput:
		return len(out.Images)
	case *ec2.DescribeSubnetsOutput:
		return len(out.Subnets)
	case *ec2.DescribeInstanceTypesOutput:
		return len(out.InstanceTypes)
	case *ec2.DescribeInstanceTypeOfferingsOutput:
		return len(out.InstanceTypeOfferings)
	case *ec2.DescribeSecurityGroupsOutput:
		return len(out.SecurityGroups)
	case *ec2.DescribeVolumesOutput:
		return len(out.Volumes)
	case *ec2.DescribeSpotInstanceRequestsOutput:
		return len(out.SpotInstanceRequests)
	default:
		return 0
	}
}
