package aws

import (
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
)

// The driver holds the methods of the SDK's clients, and not the clients. The plugin's libraries call
// methods by reflection, so the linker keeps every method of a type that a value in an interface may
// hold. For EC2 that is hundreds of actions: a third of the program, which every command checksums and maps.

type ec2Action[In, Out any] = operation[In, Out, ec2.Options]

type ec2Actions struct {
	AllocateAddress               ec2Action[ec2.AllocateAddressInput, ec2.AllocateAddressOutput]
	AssociateAddress              ec2Action[ec2.AssociateAddressInput, ec2.AssociateAddressOutput]
	AttachVolume                  ec2Action[ec2.AttachVolumeInput, ec2.AttachVolumeOutput]
	CreateNetworkInterface        ec2Action[ec2.CreateNetworkInterfaceInput, ec2.CreateNetworkInterfaceOutput]
	CreateTags                    ec2Action[ec2.CreateTagsInput, ec2.CreateTagsOutput]
	CreateVolume                  ec2Action[ec2.CreateVolumeInput, ec2.CreateVolumeOutput]
	DeleteNetworkInterface        ec2Action[ec2.DeleteNetworkInterfaceInput, ec2.DeleteNetworkInterfaceOutput]
	DeleteTags                    ec2Action[ec2.DeleteTagsInput, ec2.DeleteTagsOutput]
	DeleteVolume                  ec2Action[ec2.DeleteVolumeInput, ec2.DeleteVolumeOutput]
	DescribeAddresses             ec2Action[ec2.DescribeAddressesInput, ec2.DescribeAddressesOutput]
	DescribeAvailabilityZones     ec2Action[ec2.DescribeAvailabilityZonesInput, ec2.DescribeAvailabilityZonesOutput]
	DescribeImages                ec2Action[ec2.DescribeImagesInput, ec2.DescribeImagesOutput]
	DescribeInstanceAttribute     ec2Action[ec2.DescribeInstanceAttributeInput, ec2.DescribeInstanceAttributeOutput]
	DescribeInstanceStatus        ec2Action[ec2.DescribeInstanceStatusInput, ec2.DescribeInstanceStatusOutput]
	DescribeInstanceTypeOfferings ec2Action[
		ec2.DescribeInstanceTypeOfferingsInput, ec2.DescribeInstanceTypeOfferingsOutput,
	]
	DescribeInstanceTypes          ec2Action[ec2.DescribeInstanceTypesInput, ec2.DescribeInstanceTypesOutput]
	DescribeInstances              ec2Action[ec2.DescribeInstancesInput, ec2.DescribeInstancesOutput]
	DescribeKeyPairs               ec2Action[ec2.DescribeKeyPairsInput, ec2.DescribeKeyPairsOutput]
	DescribeLaunchTemplateVersions ec2Action[
		ec2.DescribeLaunchTemplateVersionsInput, ec2.DescribeLaunchTemplateVersionsOutput,
	]
	DescribeNetworkInterfaces            ec2Action[ec2.DescribeNetworkInterfacesInput, ec2.DescribeNetworkInterfacesOutput]
	DescribeSecurityGroupVpcAssociations ec2Action[
		ec2.DescribeSecurityGroupVpcAssociationsInput, ec2.DescribeSecurityGroupVpcAssociationsOutput,
	]
	DescribeSecurityGroups       ec2Action[ec2.DescribeSecurityGroupsInput, ec2.DescribeSecurityGroupsOutput]
	DescribeSpotInstanceRequests ec2Action[
		ec2.DescribeSpotInstanceRequestsInput, ec2.DescribeSpotInstanceRequestsOutput,
	]
	DescribeSubnets              ec2Action[ec2.DescribeSubnetsInput, ec2.DescribeSubnetsOutput]
	DescribeVolumes              ec2Action[ec2.DescribeVolumesInput, ec2.DescribeVolumesOutput]
	DescribeVolumesModifications ec2Action[
		ec2.DescribeVolumesModificationsInput, ec2.DescribeVolumesModificationsOutput,
	]
	DisassociateAddress             ec2Action[ec2.DisassociateAddressInput, ec2.DisassociateAddressOutput]
	ModifyInstanceAttribute         ec2Action[ec2.ModifyInstanceAttributeInput, ec2.ModifyInstanceAttributeOutput]
	ModifyNetworkInterfaceAttribute ec2Action[
		ec2.ModifyNetworkInterfaceAttributeInput, ec2.ModifyNetworkInterfaceAttributeOutput,
	]
	ModifyVolume       ec2Action[ec2.ModifyVolumeInput, ec2.ModifyVolumeOutput]
	ReleaseAddress     ec2Action[ec2.ReleaseAddressInput, ec2.ReleaseAddressOutput]
	RunInstances       ec2Action[ec2.RunInstancesInput, ec2.RunInstancesOutput]
	TerminateInstances ec2Action[ec2.TerminateInstancesInput, ec2.TerminateInstancesOutput]
}

func ec2ActionsOf(c *ec2.Client) ec2Actions {
	return ec2Actions{
		AllocateAddress:                      c.AllocateAddress,
		AssociateAddress:                     c.AssociateAddress,
		AttachVolume:                         c.AttachVolume,
		CreateNetworkInterface:               c.CreateNetworkInterface,
		CreateTags:                           c.CreateTags,
		CreateVolume:                         c.CreateVolume,
		DeleteNetworkInterface:               c.DeleteNetworkInterface,
		DeleteTags:                           c.DeleteTags,
		DeleteVolume:                         c.DeleteVolume,
		DescribeAddresses:                    c.DescribeAddresses,
		DescribeAvailabilityZones:            c.DescribeAvailabilityZones,
		DescribeImages:                       c.DescribeImages,
		DescribeInstanceAttribute:            c.DescribeInstanceAttribute,
		DescribeInstanceStatus:               c.DescribeInstanceStatus,
		DescribeInstanceTypeOfferings:        c.DescribeInstanceTypeOfferings,
		DescribeInstanceTypes:                c.DescribeInstanceTypes,
		DescribeInstances:                    c.DescribeInstances,
		DescribeKeyPairs:                     c.DescribeKeyPairs,
		DescribeLaunchTemplateVersions:       c.DescribeLaunchTemplateVersions,
		DescribeNetworkInterfaces:            c.DescribeNetworkInterfaces,
		DescribeSecurityGroupVpcAssociations: c.DescribeSecurityGroupVpcAssociations,
		DescribeSecurityGroups:               c.DescribeSecurityGroups,
		DescribeSpotInstanceRequests:         c.DescribeSpotInstanceRequests,
		DescribeSubnets:                      c.DescribeSubnets,
		DescribeVolumes:                      c.DescribeVolumes,
		DescribeVolumesModifications:         c.DescribeVolumesModifications,
		DisassociateAddress:                  c.DisassociateAddress,
		ModifyInstanceAttribute:              c.ModifyInstanceAttribute,
		ModifyNetworkInterfaceAttribute:      c.ModifyNetworkInterfaceAttribute,
		ModifyVolume:                         c.ModifyVolume,
		ReleaseAddress:                       c.ReleaseAddress,
		RunInstances:                         c.RunInstances,
		TerminateInstances:                   c.TerminateInstances,
	}
}

type elbAction[In, Out any] = operation[In, Out, elb.Options]

type elbActions struct {
	DeregisterTargets     elbAction[elb.DeregisterTargetsInput, elb.DeregisterTargetsOutput]
	DescribeLoadBalancers elbAction[elb.DescribeLoadBalancersInput, elb.DescribeLoadBalancersOutput]
	DescribeTargetGroups  elbAction[elb.DescribeTargetGroupsInput, elb.DescribeTargetGroupsOutput]
	DescribeTargetHealth  elbAction[elb.DescribeTargetHealthInput, elb.DescribeTargetHealthOutput]
	RegisterTargets       elbAction[elb.RegisterTargetsInput, elb.RegisterTargetsOutput]
}

func elbActionsOf(c *elb.Client) elbActions {
	return elbActions{
		DeregisterTargets:     c.DeregisterTargets,
		DescribeLoadBalancers: c.DescribeLoadBalancers,
		DescribeTargetGroups:  c.DescribeTargetGroups,
		DescribeTargetHealth:  c.DescribeTargetHealth,
		RegisterTargets:       c.RegisterTargets,
	}
}
