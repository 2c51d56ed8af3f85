package ec2api

import (
	"slices"
	"time"
)

// listedVolume is a data volume, or else the root volume of an instance.
type listedVolume struct {
	id, zone string
	tags     map[string]string
	position int
	data     *volume
	rootOf   *instance
}

var volumeFields = fields[listedVolume]{
	"volume-id":         func(v listedVolume, _ string) []string { return one(v.id) },
	"availability-zone": func(v listedVolume, _ string) []string { return one(v.zone) },
	"tag:":              func(v listedVolume, key string) []string { return tagValue(v.tags, key) },
}

func (c *call) listedVolumes() (listed []listedVolume) {
	const firstDataPosition = 1 << 24
	for _, in := range c.instances {
		if c.owns(in) && in.hasVolume() {
			listed = append(listed, listedVolume{in.volumeID(), in.Zone, in.launch.VolumeTags, in.Serial, nil, in})
		}
	}
	for _, v := range c.volumes {
		if c.ownsVolume(v) {
			listed = append(listed, listedVolume{v.ID, v.Zone, v.Meta, firstDataPosition + v.serial, v, nil})
		}
	}
	return listed
}

// describeVolumes fails if it would show a data volume in a zone that is down.
func (c *call) describeVolumes() *apiError {
	shown, err := filtered(c, c.listedVolumes(), volumeFields)
	if err != nil {
		return err
	}
	ids := c.list("VolumeId")
	if ids != nil && c.has("MaxResults") {
		return refuse("InvalidParameterCombination", "The parameter volumeSet cannot be used with the parameter maxResults")
	}
	shown = slices.DeleteFunc(shown, func(v listedVolume) bool { return ids != nil && !slices.Contains(ids, v.id) })
	if slices.ContainsFunc(shown, func(v listedVolume) bool { return v.data != nil && c.downZones[v.zone] }) {
		return errUnavailable
	}
	shown, err = page(c, shown, 1000, func(v listedVolume) int { return v.position })
	if err != nil {
		return err
	}
	shown = slices.DeleteFunc(shown, func(v listedVolume) bool { return v.data != nil && misses(&v.data.unseen) })
	for _, id := range ids {
		if !slices.ContainsFunc(shown, func(v listedVolume) bool { return v.id == id }) {
			return refuse("InvalidVolume.NotFound", "The volume '%s' does not exist.", id)
		}
	}
	writeItems(c.out, "volumeSet", shown, func(v listedVolume) {
		if v.data != nil {
			c.writeVolume(v.data)
			return
		}
		c.out.text("volumeId", v.id)
		c.out.text("availabilityZone", v.zone)
		c.out.text("status", "in-use")
		v.rootOf.writeRootSettings(c.out)
		c.writeAttachmentSet(v.rootOf, rootDevice, "attached")
		writeTags(c.out, v.tags)
	})
	return nil
}

func (c *call) writeVolume(v *volume) {
	c.out.text("volumeId", v.ID)
	c.out.text("availabilityZone", v.Zone)
	c.out.text("status", c.stateOf(v))
	c.out.number("size", int(v.SizeGiB))
	c.out.text("createTime", timestamp(v.createdAt))
	writeTags(c.out, v.Meta)
	switch {
	case v.holder == nil:
	case v.Holder() == nil:
		c.writeAttachmentSet(v.holder, v.device, "detaching")
	case time.Since(v.attachedAt) < c.volumeTime():
		c.writeAttachmentSet(v.holder, v.device, "attaching")
	default:
		c.writeAttachmentSet(v.holder, v.device, "attached")
	}
}

func (c *call) writeAttachmentSet(in *instance, device, status string) {
	writeItems(c.out, "attachmentSet", one(in.ID), func(id string) {
		c.out.text("instanceId", id)
		c.out.text("device", device)
		c.out.text("status", status)
	})
}

func timestamp(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }
