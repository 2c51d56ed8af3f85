package ec2api

import (
	"cmp"
	"encoding/base64"
	"net/http"
	"slices"
	"strings"
)

const (
	nicParam  = "NetworkInterface.1."
	diskParam = "BlockDeviceMapping.1."
)

// order is a RunInstances request that has been found valid.
type order struct {
	least, most  int
	subnet       Subnet
	nic          *networkInterface // nil unless it names one that exists
	image        image
	instanceType instanceType
	userData     string
	tags         map[string]map[string]string // by resource type
}

// readOrder checks all of a request but its subnet, and changes nothing.
func (c *call) readOrder(subnet Subnet) (order, *apiError) {
	o := order{least: c.number("MinCount"), most: c.number("MaxCount"), subnet: subnet}
	if o.least < 1 || o.most < o.least {
		return o, refuse("InvalidParameterValue", "MinCount must be at least 1, and MaxCount at least MinCount.")
	}
	return o, cmp.Or(
		c.checkCombinations(), c.readHardware(&o), c.readUserData(&o), c.readLaunchTags(&o),
		c.checkRootVolume(), c.checkSecurityGroups(subnet), c.checkAccess(),
	)
}

func (c *call) chooseSubnet() (Subnet, *apiError) {
	if c.hasPrefix(nicParam) && (c.has("SubnetId") || c.has("SecurityGroupId.1")) {
		return Subnet{}, refuse("InvalidParameterCombination",
			"Network interfaces and an instance-level subnet ID or security groups may not be specified on the same request")
	}
	id := cmp.Or(c.get("SubnetId"), c.get(nicParam+"SubnetId"))
	zone := c.get("Placement.AvailabilityZone")
	for i, z := range c.world.Zones {
		if zone == "" && ZoneID(i) == c.get("Placement.AvailabilityZoneId") {
			zone = z.Name
		}
	}
	if zone != "" && c.world.Zone(zone) == nil {
		return Subnet{}, refuse("InvalidParameterValue", "Invalid availability zone: [%s]", zone)
	}
	subnet, ok := find(c.allSubnets(), func(s Subnet) bool {
		isImplied := id == "" && s.isDefault && (zone == "" || s.Zone == zone)
		return s.ID == id || isImplied
	})
	switch {
	case id != "" && (!ok || c.lags(id)):
		return subnet, refuse("InvalidSubnetID.NotFound", "The subnet ID '%s' does not exist", id)
	case !ok && zone != "":
		return subnet, refuse("InvalidInput", "No default subnet for availability zone: '%s'.", zone)
	case !ok:
		return subnet, refuse("VPCIdNotSpecified", "No default VPC for this user.")
	case zone != "" && subnet.Zone != zone:
		return subnet, refuse("InvalidParameterValue",
			"Value (%s) for parameter availabilityZone is invalid. Subnet '%s' is in the availability zone %s", zone, id,
			subnet.Zone)
	}
	return subnet, nil
}

func (c *call) readHardware(o *order) (err *apiError) {
	if !c.has("ImageId") {
		return refuse("MissingParameter", "The request must contain the parameter ImageId")
	}
	o.image, err = c.findImage(c.get("ImageId"))
	if err != nil {
		return err
	}
	var ok bool
	o.instanceType, ok = findType(c.get("InstanceType"))
	if !ok {
		return refuse("InvalidParameterValue", "Invalid value '%s' for InstanceType.", c.get("InstanceType"))
	}
	if o.instanceType.arch != o.image.arch {
		return refuse("InvalidParameterValue",
			"The architecture '%s' of the specified instance type does not match the architecture '%s' of the specified AMI.",
			o.instanceType.arch, o.image.arch)
	}
	return c.checkPlatform(o)
}

func (c *call) checkPlatform(o *order) *apiError {
	t := o.instanceType
	switch {
	case t.xen() && o.image.label == uefiImage:
		return refuse("InvalidParameterValue", "The instance type %s does not support the boot mode uefi.", t.name)
	case t.xen() && o.subnet.IPv6Only:
		return refuse("InvalidParameterValue", "IPv6-only subnets support only instances built on the Nitro System.")
	case !t.xen() && o.image.label == noENAImage:
		return refuse("InvalidParameterCombination",
			"Enhanced networking with the Elastic Network Adapter (ENA) is required for the '%s' instance type.", t.name)
	case strings.HasPrefix(t.name, "t3") && o.image.label == noT3Image:
		return refuse("InvalidParameterCombination", "The image does not support the instance type %s.", t.name)
	case c.quirks.OnlyType != "" && t.name != c.quirks.OnlyType:
		return &apiError{http.StatusForbidden, "UnauthorizedOperation", "You are not authorized to perform this operation."}
	case c.quirks.FreePlan && !slices.Contains([]string{"t3.micro", "t3.small", "t4g.micro"}, t.name):
		return refuse("InvalidParameterCombination", "The specified instance type is not eligible for Free Tier.")
	case !t.soldAsSpot() && c.has("InstanceMarketOptions.MarketType"):
		return refuse("InvalidParameterValue", "The instance type %s is not supported for Spot Instances.", t.name)
	}
	return nil
}

func (c *call) readUserData(o *order) *apiError {
	data, err := base64.StdEncoding.DecodeString(c.get("UserData"))
	if err != nil || len(data) > 16384 {
		return refuse("InvalidUserData.Malformed", "User data must be base64, and is limited to 16384 bytes")
	}
	o.userData = string(data)
	return nil
}

func (c *call) readLaunchTags(o *order) *apiError {
	o.tags = map[string]map[string]string{"instance": {}, "volume": {}}
	for _, prefix := range c.members("TagSpecification", "ResourceType") {
		tags, err := c.readTags(prefix + "Tag")
		if err != nil {
			return err
		}
		if len(tags) == 0 {
			return refuse("InvalidParameterValue", "Tag specification must have at least one tag")
		}
		o.tags[c.get(prefix+"ResourceType")] = tags
	}
	if c.showsTagsInMetadata() {
		return checkMetadataTags(o.tags["instance"])
	}
	return nil
}

func (c *call) showsTagsInMetadata() bool {
	setting := c.get("MetadataOptions.InstanceMetadataTags")
	return setting == "enabled" || (setting == "" && c.quirks.MetadataTagsByDefault)
}

func (c *call) checkRootVolume() *apiError {
	if c.get(diskParam+"DeviceName") != rootDevice {
		return nil
	}
	const ebs = diskParam + "Ebs."
	kind := cmp.Or(c.get(ebs+"VolumeType"), "gp2")
	takesThroughput := kind == "gp3" || kind == "gp3a"
	takesIOPS := takesThroughput || slices.Contains([]string{"io1", "io2", "io2a"}, kind)
	switch {
	case c.has(ebs+"VolumeSize") && c.number(ebs+"VolumeSize") < imageSizeGiB:
		return refuse("InvalidBlockDeviceMapping",
			"Volume of size %sGB is smaller than the snapshot, expect size >= %dGB", c.get(ebs+"VolumeSize"), imageSizeGiB)
	case c.has(ebs+"KmsKeyId") && c.get(ebs+"Encrypted") != "true":
		return refuse("InvalidParameterDependency", "The parameter KmsKeyId requires the parameter Encrypted to be set.")
	case c.has(ebs+"Iops") && !takesIOPS, c.has(ebs+"Throughput") && !takesThroughput:
		return refuse("InvalidParameterCombination",
			"The parameter iops or throughput is not supported for %s volumes.", kind)
	}
	return nil
}

func (c *call) checkSecurityGroups(subnet Subnet) *apiError {
	ids := append(c.list("SecurityGroupId"), c.list(nicParam+"SecurityGroupId")...)
	if len(ids) == 0 && subnet.Owner != "" {
		return refuse("InvalidGroup.NotFound", "The default security group of VPC '%s' is its owner's", subnet.VPC)
	}
	for _, id := range ids {
		group, ok := find(c.allSecurityGroups(), func(g securityGroup) bool { return g.id == id })
		if !ok || c.lags(id) {
			return refuse("InvalidGroup.NotFound", "The security group '%s' does not exist in VPC '%s'", id, subnet.VPC)
		}
		if group.vpc != subnet.VPC && !slices.Contains(c.associations, securityGroup{id, subnet.VPC}) {
			return refuse("InvalidParameter", "Security group %s and subnet %s belong to different networks.", id, subnet.ID)
		}
	}
	return nil
}

// checkCombinations refuses parameters that exclude each other, whether the request or its template gave them.
func (c *call) checkCombinations() *apiError {
	const code = "InvalidParameterCombination"
	hasFixedAddress := c.hasPrefix(nicParam+"PrivateIpAddresses.") || c.hasPrefix(nicParam+"Ipv6Addresses.")
	switch {
	case c.has("SecurityGroup.1") && (c.has("SubnetId") || c.hasPrefix(nicParam)):
		return refuse(code, "The parameter groupName cannot be used with the parameter subnet")
	case c.has("Placement.AvailabilityZone") && c.has("Placement.AvailabilityZoneId"):
		return refuse(code, "Specify either an Availability Zone or its ID, but not both.")
	case c.hasPrefix("InstanceRequirements."):
		return refuse(code, "A launch template with instance requirements cannot be used with RunInstances.")
	case hasFixedAddress && c.number("MaxCount") > 1:
		return refuse(code, "An address cannot be specified when launching more than one instance.")
	}
	return nil
}
