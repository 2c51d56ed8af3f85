package ec2api

import (
	"cmp"
	"strconv"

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
	SpotType string
}

// Interface is a network interface of a launch template.
type Interface struct {
	Subnet         string
	SecurityGroups []string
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
	id, name := c.get(prefix+"LaunchTemplateId"), c.get(prefix+"LaunchTemplateName")
	t, ok := find(c.templates, func(t *template) bool { return t.id == id || t.name == name })
	switch {
	case (id == "") == (name == ""):
		return nil, 0, refuse("InvalidParameterCombination", "Specify either a launch template ID or a launch template name, but not both.")
	case !ok && id != "":
		return nil, 0, refuse("InvalidLaunchTemplateId.NotFound", "The specified launch template, with template ID %s, does not exist.", id)
	case !ok:
		return nil, 0, refuse("InvalidLaunchTemplateName.NotFoundException", "The specified launch template, with template name %s, does not exist.", name)
	}
	number, _ := strconv.Atoi(version)
	switch version {
	case "", "$Default":
		number = 1
	case "$Latest":
		number = len(t.versions)
	}
	if number < 1 || number > len(t.versions) {
		return nil, 0, refuse("InvalidLaunchTemplateId.VersionNotFound", "Could not find launch template version %s for template %s.", version, t.id)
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
	d.in("metadataOptions", func() {
		d.text("httpEndpoint", t.MetadataEndpoint)
		d.text("instanceMetadataTags", t.MetadataTags)
	})
	if t.Interface != nil {
		writeItems(d, "networkInterfaceSet", []Interface{*t.Interface}, func(nic Interface) {
			d.number("deviceIndex", 0)
			d.text("subnetId", nic.Subnet)
			d.in("groupSet", func() {
				for _, id := range nic.SecurityGroups {
					d.text("groupId", id)
				}
			})
		})
	}
	if t.EncryptedRootGiB > 0 {
		writeItems(d, "blockDeviceMappingSet", one(rootDevice), func(device string) {
			d.text("deviceName", device)
			d.in("ebs", func() {
				d.number("volumeSize", t.EncryptedRootGiB)
				d.flag("encrypted", true)
			})
		})
	}
	if t.SpotType != "" {
		d.in("instanceMarketOptions", func() {
			d.text("marketType", "spot")
			d.in("spotOptions", func() { d.text("spotInstanceType", t.SpotType) })
		})
	}
}

// applyTemplate fills in from the launch template what the request left out. A
// structure in the request replaces the template's whole.
func (c *call) applyTemplate() *apiError {
	if !c.hasPrefix("LaunchTemplate.") {
		return nil
	}
	found, number, err := c.findTemplate("LaunchTemplate.", c.get("LaunchTemplate.Version"))
	if err != nil {
		return err
	}
	t := found.versions[number-1]
	set := func(name, value string) {
		if value = cmp.Or(c.get(name), value); value != "" {
			c.params[name] = one(value)
		}
	}
	set("ImageId", t.ImageID)
	set("InstanceType", t.InstanceType)
	set("SecurityGroupId.1", t.SecurityGroup)
	if !c.hasPrefix("MetadataOptions.") {
		set("MetadataOptions.HttpEndpoint", t.MetadataEndpoint)
		set("MetadataOptions.InstanceMetadataTags", t.MetadataTags)
	}
	if t.Interface != nil && !c.hasPrefix(nicParam) {
		set(nicParam+"DeviceIndex", "0")
		set(nicParam+"SubnetId", t.Interface.Subnet)
		for i, id := range t.Interface.SecurityGroups {
			set(nicParam+"SecurityGroupId."+strconv.Itoa(i+1), id)
		}
	}
	if t.EncryptedRootGiB > 0 && !c.hasPrefix(diskParam) {
		set(diskParam+"DeviceName", rootDevice)
		set(diskParam+"Ebs.VolumeSize", strconv.Itoa(t.EncryptedRootGiB))
		set(diskParam+"Ebs.Encrypted", "true")
	}
	if t.SpotType != "" {
		set("InstanceMarketOptions.MarketType", "spot")
		set("InstanceMarketOptions.SpotOptions.SpotInstanceType", t.SpotType)
	}
	return nil
}
