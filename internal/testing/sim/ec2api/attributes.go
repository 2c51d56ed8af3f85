package ec2api

import (
	"cmp"
	"net/url"
	"strconv"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

// launchGroups returns the security groups that the request gives an instance.
func (c *call) launchGroups(o order) (groups []securityGroup) {
	ids := append(c.list("SecurityGroupId"), c.list(nicParam+"SecurityGroupId")...)
	if len(ids) == 0 && o.nic == nil {
		ids = one(DefaultGroupID(o.subnet.VPC))
	}
	for _, id := range ids {
		groups = append(groups, securityGroup{id, o.subnet.VPC})
	}
	return groups
}

// rootSetting returns what a RunInstances request says of the root volume, or else the fallback.
func (p params) rootSetting(name, fallback string) string {
	if p.get(diskParam+"DeviceName") != rootDevice {
		return fallback
	}
	return cmp.Or(p.get(diskParam+"Ebs."+name), fallback)
}

func (in *instance) writeRootSettings(d *document) {
	request := params(in.launch.Params)
	d.text("size", request.rootSetting("VolumeSize", strconv.Itoa(imageSizeGiB)))
	d.text("volumeType", request.rootSetting("VolumeType", "gp2"))
	d.text("encrypted", request.rootSetting("Encrypted", "false"))
	d.text("iops", request.rootSetting("Iops", ""))
	d.text("throughput", request.rootSetting("Throughput", ""))
}

// writeSettings writes what a listing shows of how the instance was launched.
func (c *call) writeSettings(in *instance) {
	request := in.launch.Params
	kind, _ := findType(in.launch.InstanceType)
	c.out.text("architecture", kind.arch)
	c.out.text("virtualizationType", "hvm")
	c.out.text("rootDeviceName", rootDevice)
	c.out.text("keyName", request.Get("KeyName"))
	c.out.text("spotInstanceRequestId", in.spotRequestID())
	writeItems(c.out, "groupSet", in.groups, func(g securityGroup) {
		c.out.text("groupId", g.id)
		c.out.text("groupName", g.name())
	})
	c.out.in("metadataOptions", func() {
		c.out.text("httpTokens", cmp.Or(request.Get("MetadataOptions.HttpTokens"), "optional"))
		c.out.text("httpPutResponseHopLimit", cmp.Or(request.Get("MetadataOptions.HttpPutResponseHopLimit"), "1"))
	})
	if request.Has("CpuOptions.CoreCount") {
		c.out.in("cpuOptions", func() {
			c.out.text("coreCount", request.Get("CpuOptions.CoreCount"))
			c.out.text("threadsPerCore", request.Get("CpuOptions.ThreadsPerCore"))
		})
	}
	if arn := profileARN(in.Owner, request); arn != "" {
		c.out.in("iamInstanceProfile", func() { c.out.text("arn", arn) })
	}
	if in.operator != "" {
		c.out.in("operator", func() {
			c.out.flag("managed", true)
			c.out.text("principal", in.operator)
		})
	}
}

func profileARN(account string, request url.Values) string {
	if name := request.Get("IamInstanceProfile.Name"); name != "" {
		return "arn:aws:iam::" + account + ":instance-profile/" + name
	}
	return request.Get("IamInstanceProfile.Arn")
}

// describeInstanceAttribute takes one instance and one attribute: no listing shows these.
func (c *call) describeInstanceAttribute() *apiError {
	named, err := c.lookUp(one(c.get("InstanceId")))
	if err != nil {
		return err
	}
	in := named[0]
	forbidsStop := in.Locked && in.launch.Params.Get("DisableApiStop") == "true"
	values := map[string]bool{"disableApiStop": forbidsStop, "disableApiTermination": in.Locked && !forbidsStop}
	name := c.get("Attribute")
	value, isKnown := values[name]
	if !isKnown {
		return refuse("InvalidParameterValue", "Value (%s) for parameter attribute is invalid. Unknown attribute.", name)
	}
	c.out.text("instanceId", in.ID)
	c.out.in(name, func() { c.out.flag("value", value) })
	return nil
}

// modifyInstanceAttribute changes whether a volume is deleted on termination, which it is unless the request says no.
func (c *call) modifyInstanceAttribute() *apiError {
	named, err := c.lookUp(one(c.get("InstanceId")))
	if err != nil {
		return err
	}
	in := named[0]
	device := c.get(diskParam + "DeviceName")
	isKept := c.get(diskParam+"Ebs.DeleteOnTermination") == "false"
	v, isData := find(c.volumes, func(v *volume) bool { return v.holder == in && !v.Deleted && v.device == device })
	switch {
	case device == rootDevice:
		in.keepsRoot = isKept
	case isData:
		v.GoesWithHolder = !isKept
	default:
		return refuse("InvalidInstanceAttributeValue", "No device is currently mapped at %s", device)
	}
	c.out.flag("return", true)
	return nil
}

// spotRequestID is empty for an On-Demand Instance.
func (in *instance) spotRequestID() string {
	if !in.launch.Params.Has("InstanceMarketOptions.MarketType") {
		return ""
	}
	return resourceID("sir", in.ID)
}

// CancelSpotRequest cancels the request of a running Spot Instance, which goes on running.
func (s *Server) CancelSpotRequest(instanceID string) {
	s.do(func(*sim.World) { s.byID[instanceID].spotCancelled = true })
}

func (c *call) describeSpotRequests() *apiError {
	var spot []*instance
	for _, in := range c.instances {
		if c.owns(in) && in.spotRequestID() != "" {
			spot = append(spot, in)
		}
	}
	shown, err := filteredPage(c, spot, 1000, fields[*instance]{
		"spot-instance-request-id": func(in *instance, _ string) []string { return one(in.spotRequestID()) },
	})
	if err != nil {
		return err
	}
	writeItems(c.out, "spotInstanceRequestSet", shown, func(in *instance) {
		state := "active"
		if in.spotCancelled {
			state = "cancelled"
		}
		c.out.text("spotInstanceRequestId", in.spotRequestID())
		c.out.text("instanceId", in.ID)
		c.out.text("state", state)
		c.out.text("type", cmp.Or(in.launch.Params.Get("InstanceMarketOptions.SpotOptions.SpotInstanceType"), "one-time"))
	})
	return nil
}
