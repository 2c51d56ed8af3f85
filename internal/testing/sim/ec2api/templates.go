package ec2api

import (
	"strconv"
	"strings"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

// Template is one version of a launch template. A zero field is one it leaves out.
type Template struct {
	ImageID, InstanceType string
	// SecurityGroup is at the level of the instance, where no interface may be given beside it.
	SecurityGroup string
	// MetadataEndpoint and MetadataTags are "enabled" or "disabled".
	MetadataEndpoint, MetadataTags string
	// Interface describes the primary network interface.
	Interface *Interface
	// EncryptedRootGiB asks for an encrypted root volume of that size.
	EncryptedRootGiB int
	// SpotType is "one-time" or "persistent".
	SpotType, MaxPrice string
	// RootType, RootIOPS and RootThroughput describe the root volume.
	RootType, RootIOPS, RootThroughput string
	// SecurityGroupName names a group, as only a launch with no subnet may.
	SecurityGroupName string
	// ZoneID places instances by the ID of a zone.
	ZoneID string
	// LeastVCPUs gives instance requirements, which are for fleets.
	LeastVCPUs string
	// TerminationProtection and StopProtection each keep an instance from being terminated.
	TerminationProtection, StopProtection bool
	// TagsInterfaces asks for a tag on each network interface that a launch makes.
	TagsInterfaces bool
}

// Interface is a network interface of a launch template.
type Interface struct {
	Subnet         string
	SecurityGroups []string
	// SecondaryIP and IPv6 are fixed addresses.
	SecondaryIP, IPv6 string
}

type template struct {
	id, name string
	versions []Template
}

// AddTemplate adds a launch template and returns its ID. The first version is the default.
func (s *Server) AddTemplate(name string, versions ...Template) string {
	t := &template{resourceID("lt", name), name, versions}
	s.do(func(*sim.World) { s.templates = append(s.templates, t) })
	return t.id
}

// findTemplate returns the template that the parameters under prefix name, and
// the number of the version.
func (c *call) findTemplate(prefix, version string) (*template, int, *apiError) {
	id := c.get(prefix + "LaunchTemplateId")
	name := c.get(prefix + "LaunchTemplateName")
	t, ok := find(c.templates, func(t *template) bool { return t.id == id || t.name == name })
	switch {
	case (id == "") == (name == ""):
		return nil, 0, refuse("InvalidParameterCombination",
			"Specify either a launch template ID or a launch template name, but not both.")
	case !ok && id != "":
		return nil, 0, refuse("InvalidLaunchTemplateId.NotFound",
			"The specified launch template, with template ID %s, does not exist.", id)
	case !ok:
		return nil, 0, refuse("InvalidLaunchTemplateName.NotFoundException",
			"The specified launch template, with template name %s, does not exist.", name)
	}
	number, _ := strconv.Atoi(version)
	switch version {
	case "", "$Default":
		number = 1
	case "$Latest":
		number = len(t.versions)
	}
	if number < 1 || number > len(t.versions) {
		return nil, 0, refuse("InvalidLaunchTemplateId.VersionNotFound",
			"Could not find launch template version %s for template %s.", version, t.id)
	}
	return t, number, nil
}

func (c *call) describeTemplateVersions() *apiError {
	t, number, err := c.findTemplate("", c.get("LaunchTemplateVersion.1"))
	if err != nil {
		return err
	}
	writeItems(c.out, "launchTemplateVersionSet", t.versions[number-1:number], func(v Template) {
		c.out.text("launchTemplateId", t.id)
		c.out.text("launchTemplateName", t.name)
		c.out.number("versionNumber", number)
		c.out.in("launchTemplateData", func() { v.write(c.out) })
	})
	return nil
}

func (t Template) write(d *document) {
	d.text("imageId", t.ImageID)
	d.text("instanceType", t.InstanceType)
	d.in("securityGroupIdSet", func() { d.text("item", t.SecurityGroup) })
	d.in("securityGroupSet", func() { d.text("item", t.SecurityGroupName) })
	d.in("placement", func() { d.text("availabilityZoneId", t.ZoneID) })
	d.flag("disableApiTermination", t.TerminationProtection)
	d.flag("disableApiStop", t.StopProtection)
	if t.LeastVCPUs != "" {
		d.in("instanceRequirements", func() { d.in("vCpuCount", func() { d.text("min", t.LeastVCPUs) }) })
	}
	d.in("metadataOptions", func() {
		d.text("httpEndpoint", t.MetadataEndpoint)
		d.text("instanceMetadataTags", t.MetadataTags)
	})
	if t.Interface != nil {
		writeItems(d, "networkInterfaceSet", []Interface{*t.Interface}, func(nic Interface) { nic.write(d) })
	}
	if t.TagsInterfaces {
		writeItems(d, "tagSpecificationSet", one("network-interface"), func(kind string) { d.text("resourceType", kind) })
	}
	if t.hasRoot() {
		writeItems(d, "blockDeviceMappingSet", one(rootDevice), func(device string) {
			d.text("deviceName", device)
			d.in("ebs", func() { t.writeRoot(d) })
		})
	}
	if t.SpotType != "" {
		d.in("instanceMarketOptions", func() {
			d.text("marketType", "spot")
			d.in("spotOptions", func() {
				d.text("spotInstanceType", t.SpotType)
				d.text("maxPrice", t.MaxPrice)
			})
		})
	}
}

func (t Template) hasRoot() bool { return t.EncryptedRootGiB > 0 || t.RootType != "" }

func (t Template) writeRoot(d *document) {
	d.text("volumeType", t.RootType)
	d.text("iops", t.RootIOPS)
	d.text("throughput", t.RootThroughput)
	if t.EncryptedRootGiB > 0 {
		d.number("volumeSize", t.EncryptedRootGiB)
		d.flag("encrypted", true)
	}
}

func (nic Interface) write(d *document) {
	d.number("deviceIndex", 0)
	d.text("subnetId", nic.Subnet)
	d.in("groupSet", func() {
		for _, id := range nic.SecurityGroups {
			d.text("groupId", id)
		}
	})
	if nic.SecondaryIP != "" {
		writeItems(d, "privateIpAddressesSet", one(nic.SecondaryIP), func(ip string) { d.text("privateIpAddress", ip) })
	}
	if nic.IPv6 != "" {
		writeItems(d, "ipv6AddressesSet", one(nic.IPv6), func(ip string) { d.text("ipv6Address", ip) })
	}
}

// asParams returns the template as the parameters of a launch. An empty one is left out.
func (t Template) asParams() map[string]string {
	p := map[string]string{
		"ImageId":                              t.ImageID,
		"InstanceType":                         t.InstanceType,
		"SecurityGroupId.1":                    t.SecurityGroup,
		"SecurityGroup.1":                      t.SecurityGroupName,
		"Placement.AvailabilityZoneId":         t.ZoneID,
		"InstanceRequirements.VCpuCount.Min":   t.LeastVCPUs,
		"DisableApiTermination":                strconv.FormatBool(t.TerminationProtection),
		"DisableApiStop":                       strconv.FormatBool(t.StopProtection),
		"MetadataOptions.HttpEndpoint":         t.MetadataEndpoint,
		"MetadataOptions.InstanceMetadataTags": t.MetadataTags,
	}
	if nic := t.Interface; nic != nil {
		p[nicParam+"DeviceIndex"] = "0"
		p[nicParam+"SubnetId"] = nic.Subnet
		p[nicParam+"PrivateIpAddresses.1.PrivateIpAddress"] = nic.SecondaryIP
		p[nicParam+"Ipv6Addresses.1.Ipv6Address"] = nic.IPv6
		for i, id := range nic.SecurityGroups {
			p[nicParam+"SecurityGroupId."+strconv.Itoa(i+1)] = id
		}
	}
	if t.hasRoot() {
		p[diskParam+"DeviceName"] = rootDevice
		p[diskParam+"Ebs.VolumeType"] = t.RootType
		p[diskParam+"Ebs.Iops"] = t.RootIOPS
		p[diskParam+"Ebs.Throughput"] = t.RootThroughput
	}
	if t.EncryptedRootGiB > 0 {
		p[diskParam+"Ebs.VolumeSize"] = strconv.Itoa(t.EncryptedRootGiB)
		p[diskParam+"Ebs.Encrypted"] = "true"
	}
	if t.SpotType != "" {
		p["InstanceMarketOptions.MarketType"] = "spot"
		p["InstanceMarketOptions.SpotOptions.SpotInstanceType"] = t.SpotType
		p["InstanceMarketOptions.SpotOptions.MaxPrice"] = t.MaxPrice
	}
	return p
}

// applyTemplate merges the launch template into the request, field by field at
// every depth. A request can override a field of the template, but not clear one.
func (c *call) applyTemplate() *apiError {
	if !c.hasPrefix("LaunchTemplate.") {
		return nil
	}
	found, number, err := c.findTemplate("LaunchTemplate.", c.get("LaunchTemplate.Version"))
	if err != nil {
		return err
	}
	replacesMapping := c.quirks.MappingReplaces && c.hasPrefix(diskParam)
	for name, value := range found.versions[number-1].asParams() {
		isReplaced := replacesMapping && strings.HasPrefix(name, diskParam)
		if value != "" && !c.has(name) && !isReplaced {
			c.params[name] = one(value)
		}
	}
	return nil
}
