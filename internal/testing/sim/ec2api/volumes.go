package ec2api

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

// KMSKey is the one KMS key that exists. A volume that names another is accepted, and then vanishes.
const KMSKey = "alias/data"

// defaultVolumeTime is short, since some tests run in real time.
const defaultVolumeTime = 20 * time.Millisecond

// volume is what EC2 knows of a data volume beside the model's fields.
type volume struct {
	*sim.Volume
	serial  int
	request params // nil for one that a test added
	unseen  int    // reads still to come that miss it

	createdAt, attachedAt, deletedAt time.Time
	// holder is the instance that has it, or had it until it was terminated.
	holder *instance
	device string

	modifications []modification
}

// DataVolume is what a data volume was made and attached with.
type DataVolume struct {
	// Params is the CreateVolume request.
	Params url.Values
	Device string
}

// DataVolume returns the zero DataVolume for an unknown ID.
func (s *Server) DataVolume(id string) (made DataVolume) {
	s.do(func(*sim.World) {
		if v, ok := find(s.volumes, func(v *volume) bool { return v.ID == id }); ok {
			made = DataVolume{Params: url.Values(maps.Clone(v.request)), Device: v.device}
		}
	})
	return made
}

func (s *Server) volumeTime() time.Duration { return cmp.Or(s.quirks.VolumeTime, defaultVolumeTime) }

// catchUpVolumes takes in the volumes that tests added or attached, and ends the changes that are due.
func (s *Server) catchUpVolumes(w *sim.World) {
	for _, added := range w.Volumes[len(s.volumes):] {
		s.volumes = append(s.volumes, &volume{Volume: added, serial: len(s.volumes) + 1})
	}
	for _, v := range s.volumes {
		if m := v.Holder(); m != nil {
			v.holder = s.byID[m.ID]
			if v.device == "" {
				v.device = s.freeDevice(v.holder)
			}
		} else if v.holder != nil && (v.holder.Phase != sim.Gone || v.holder.goneFor(w.DetachTime)) {
			v.holder = nil
		}
		hasUnknownKey := v.request.has("KmsKeyId") && v.request.get("KmsKeyId") != KMSKey
		if hasUnknownKey && time.Since(v.createdAt) >= s.volumeTime() {
			v.Deleted = true
		}
		if last := v.lastModification(); last != nil && time.Since(last.startedAt) >= s.volumeTime() {
			v.SizeGiB = max(v.SizeGiB, last.sizeGiB)
		}
	}
}

// stateOf is "" once the volume is no longer listed.
func (c *call) stateOf(v *volume) string {
	switch {
	case v.Deleted && time.Since(v.deletedAt) < c.volumeTime():
		return "deleting"
	case v.Deleted:
		return ""
	case time.Since(v.createdAt) < c.volumeTime():
		return "creating"
	case v.Broken:
		return "error"
	case v.holder != nil:
		return "in-use"
	default:
		return "available"
	}
}

func (c *call) ownsVolume(v *volume) bool { return v.Owner == c.account && c.stateOf(v) != "" }

// misses counts one call about something new, and reports whether that call does not find it.
func misses(unseen *int) bool {
	*unseen--
	return *unseen >= 0
}

// findVolume counts as a read.
func (c *call) findVolume(id string) (*volume, *apiError) {
	v, ok := find(c.volumes, func(v *volume) bool { return v.ID == id && c.ownsVolume(v) })
	switch {
	case !ok || misses(&v.unseen):
		return nil, refuse("InvalidVolume.NotFound", "The volume '%s' does not exist.", id)
	case c.downZones[v.Zone]:
		return nil, errUnavailable
	default:
		return v, nil
	}
}

var errTokenMismatch = refuse("IdempotentParameterMismatch",
	"Parameters on this idempotent request are inconsistent with parameters used in previous request(s).")

// repeats reports whether the request has the token of an earlier one, and whether it is the same in all else.
func (c *call) repeats(earlier params) (hasToken, isSame bool) {
	hasToken = c.has("ClientToken") && earlier.get("ClientToken") == c.get("ClientToken")
	return hasToken, maps.EqualFunc(earlier, c.params, slices.Equal)
}

// readCreationTags returns the tags that a request gives the one resource that it makes.
func (c *call) readCreationTags(resourceType string) (map[string]string, *apiError) {
	const prefix = "TagSpecification.1."
	if len(c.get("ClientToken")) > 64 {
		return nil, refuse("InvalidParameterValue", "Client token must be less than or equal to 64 characters")
	}
	if kind := c.get(prefix + "ResourceType"); kind != "" && kind != resourceType {
		return nil, refuse("InvalidParameterValue", "'%s' is not a valid taggable resource type for this operation.", kind)
	}
	return c.readTags(prefix + "Tag")
}

func (c *call) createVolume() *apiError {
	zone := c.world.Zone(c.get("AvailabilityZone"))
	if zone == nil {
		return refuse("InvalidZone.NotFound", "The zone '%s' does not exist.", c.get("AvailabilityZone"))
	}
	if c.downZones[zone.Name] {
		return errUnavailable
	}
	tags, err := c.readCreationTags("volume")
	if err := cmp.Or(err, c.checkVolumeSettings()); err != nil {
		return err
	}
	for _, v := range c.volumes {
		hasToken, isSame := c.repeats(v.request)
		switch {
		case !hasToken || v.Owner != c.account:
		case !isSame || v.Deleted:
			return errTokenMismatch
		default:
			c.writeVolume(v)
			return nil
		}
	}
	if zone.VolumesFull {
		return &apiError{http.StatusInternalServerError, "InsufficientVolumeCapacity",
			"There is not enough capacity to fulfill your EBS volume provision request."}
	}
	serial := len(c.volumes) + 1
	v := &volume{
		Volume: &sim.Volume{
			ID: resourceID("vol", "data "+strconv.Itoa(serial)), Zone: zone.Name, Owner: c.account,
			Meta: tags, SizeGiB: int64(c.number("Size")), Broken: c.quirks.VolumesFail,
		},
		serial: serial, request: c.params, unseen: c.world.LagReads, createdAt: time.Now(),
	}
	c.world.Volumes = append(c.world.Volumes, v.Volume)
	c.volumes = append(c.volumes, v)
	c.writeVolume(v)
	return nil
}

func (c *call) checkVolumeSettings() *apiError {
	kind := cmp.Or(c.get("VolumeType"), "gp2")
	needsIOPS := slices.Contains([]string{"io1", "io2", "io2a"}, kind)
	takesThroughput := kind == "gp3" || kind == "gp3a"
	isPlain := slices.Contains([]string{"gp2", "st1", "sc1", "standard"}, kind)
	switch {
	case c.number("Size") < 1:
		return refuse("MissingParameter", "The request must contain the parameter size/snapshot")
	case !needsIOPS && !takesThroughput && !isPlain:
		return refuse("UnknownVolumeType", "Unsupported volume type '%s' for volume creation.", kind)
	case c.has("KmsKeyId") && c.get("Encrypted") != "true":
		return refuse("InvalidParameterDependency", "The parameter KmsKeyId requires the parameter Encrypted to be set.")
	case needsIOPS && !c.has("Iops"):
		return refuse("InvalidParameterCombination", "The parameter iops must be specified for %s volumes.", kind)
	case c.has("Iops") && isPlain, c.has("Throughput") && !takesThroughput:
		return refuse("InvalidParameterCombination",
			"The parameter iops or throughput is not supported for %s volumes.", kind)
	}
	return nil
}

func (c *call) deleteVolume() *apiError {
	v, err := c.findVolume(c.get("VolumeId"))
	if err != nil {
		return err
	}
	switch state := c.stateOf(v); {
	case v.holder != nil:
		return refuse("VolumeInUse", "Volume %s is currently attached to %s", v.ID, v.holder.ID)
	case state == "creating", state == "deleting":
		return refuse("IncorrectState", "The volume '%s' is '%s'.", v.ID, state)
	}
	v.deletedAt = time.Now()
	c.world.DeleteVolume(v.Volume)
	c.out.flag("return", true)
	return nil
}
