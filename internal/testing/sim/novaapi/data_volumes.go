package novaapi

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

// A Disk that was made from no image stands for a sim.Volume, which has the last word on its
// zone, size, metadata and holder, so that tests can change those.

// adoptVolumes gives a disk to each volume that a test has added to the world.
func (s *Server) adoptVolumes(w *sim.World) {
	for _, v := range w.Volumes[min(s.adopted, len(w.Volumes)):] {
		if !slices.ContainsFunc(s.disks, func(d *Disk) bool { return d.data == v }) {
			d := s.newDisk(Disk{Owner: v.Owner, data: v})
			d.ID = v.ID
			d.become("available")
		}
	}
	s.adopted = len(w.Volumes)
}

// followData brings a data volume up to the present, once it has been made.
func (s *Server) followData(w *sim.World, d *Disk) {
	v := d.data
	v.Meta = orEmpty(v.Meta)
	if d.Status == "extending" {
		s.finishExtending(w, d)
	}
	d.Zone = v.Zone
	d.SizeGiB = int(v.SizeGiB)
	d.Metadata = v.Meta
	if holder := v.Holder(); holder != nil && holder.Phase == sim.Failed && holder.Failure == sim.BadBoot {
		w.DetachVolume(v)
	}
	switch holder := v.Holder(); {
	case v.Deleted:
	case holder != nil:
		d.server = s.record(holder)
		d.device = "/dev/vd" + string(rune('b'+slices.Index(w.VolumesOf(holder), v)))
		if d.Status == "available" {
			d.become("reserved")
		}
		isConnected := holder.Ran && time.Since(d.updated) >= s.settings.Storage.AttachTime
		if d.Status == "reserved" && isConnected {
			d.become("in-use")
		}
	case d.server != nil:
		s.letGo(w, d)
	}
	if v.Broken && !v.Deleted {
		d.become("error")
	}
}

// letGo frees a data volume that has lost its holder, or deletes it if it was to go with that.
func (s *Server) letGo(w *sim.World, d *Disk) {
	wasDeleted := d.server.Phase == sim.Gone
	if wasDeleted && (s.settings.Storage.NovaFails == ToDetach || time.Since(d.server.GoneAt) < w.DetachTime) {
		return
	}
	d.server = nil
	d.become("available")
	if wasDeleted && d.DeleteOnTermination {
		w.DeleteVolume(d.data)
	}
}

// finishExtending gives a volume that finds no room its old status back, with no other sign of the failure.
func (s *Server) finishExtending(w *sim.World, d *Disk) {
	if s.settings.Storage.Faults[d.Zone] == BackendFrozen {
		return
	}
	if !s.isFull(w, d) {
		d.data.SizeGiB = d.extendTo
	}
	d.become(d.beforeExtending)
}

// extendVolume takes one that is in use only from microversion 3.42.
func extendVolume(c *call, d *Disk) reply {
	var body struct {
		Extend *struct {
			Size int64 `json:"new_size"`
		} `json:"os-extend"`
	}
	c.decode(&body)
	minor, _ := strconv.Atoi(strings.TrimPrefix(c.Header.Get("OpenStack-API-Version"), "volume 3."))
	switch {
	case body.Extend == nil || d.data == nil:
		return *badRequest("There is no such action")
	case body.Extend.Size <= int64(d.SizeGiB):
		return *badRequest("Invalid input received: New size for extend must be greater than current size. "+
			"(current: %d, extended: %d).", d.SizeGiB, body.Extend.Size)
	case d.Status != "available" && (d.Status != "in-use" || minor < 42):
		return *badRequest("Invalid volume: Volume %s status must be '{'status': 'available'}' to extend, currently %s.",
			d.ID, d.Status)
	}
	d.extendTo = body.Extend.Size
	d.beforeExtending = d.Status
	d.become("extending")
	return reply{status: http.StatusAccepted}
}

// attachVolume answers once the volume is reserved.
func (s *Server) attachVolume(c *call, r *record) reply {
	var body struct {
		Attachment struct {
			VolumeID, Tag       string
			DeleteOnTermination bool `json:"delete_on_termination"`
		} `json:"volumeAttachment"`
	}
	c.decode(&body)
	asked := body.Attachment
	d, found := s.disk(c, asked.VolumeID)
	if !found || d.data == nil {
		return *novaError(http.StatusNotFound, "Volume %s could not be found.", asked.VolumeID)
	}
	if refusal := r.refuseChange("attach_volume"); refusal != nil {
		return *refusal
	}
	switch {
	case r.stopping:
		return *r.conflict("attach_volume", "task_state powering-off")
	case d.data.Holder() != nil:
		return *badRequest("Invalid volume: volume %s is already attached to instances: %s", d.ID, d.data.Holder().ID)
	case d.Status != "available":
		return *cannotReserve(d)
	case s.settings.Storage.SameZoneOnly && d.Zone != r.Zone:
		return *badRequest("Invalid volume: Instance %s and volume %s are not in the same availability_zone. "+
			"Instance is in %s. Volume is in %s", r.ID, d.ID, r.Zone, d.Zone)
	case s.hostIsOutOfReach(c.world, r):
		return *novaError(http.StatusInternalServerError,
			"Unexpected API Error. <class 'oslo_messaging.exceptions.MessagingTimeout'>")
	}
	r.act("attach_volume")
	d.reserve(c.world, r, blockDevice{Tag: asked.Tag, DeleteOnTermination: asked.DeleteOnTermination})
	return jsonReply(http.StatusOK, object{"volumeAttachment": object{
		"id": d.ID, "volumeId": d.ID, "serverId": r.ID, "device": "/dev/vdb",
	}})
}

// updateAttachment is a swap of volumes below microversion 2.85, which is for administrators.
func (s *Server) updateAttachment(c *call, r *record) reply {
	var body struct {
		Attachment struct {
			VolumeID            string
			DeleteOnTermination *bool `json:"delete_on_termination"`
		} `json:"volumeAttachment"`
	}
	c.decode(&body)
	asked := body.Attachment
	d, found := s.disk(c, c.PathValue("volume"))
	switch {
	case asked.VolumeID == "" || (c.version < 85 && asked.DeleteOnTermination != nil):
		return *badRequest("Invalid input for field/attribute volumeAttachment.")
	case c.version < 85 || asked.VolumeID != c.PathValue("volume"):
		return *novaError(http.StatusForbidden,
			"Policy doesn't allow os_compute_api:os-volumes-attachments:swap to be performed.")
	case !found || d.server != r:
		return *novaError(http.StatusNotFound, "No volume Block Device Mapping with id %s.", asked.VolumeID)
	}
	if asked.DeleteOnTermination != nil {
		d.DeleteOnTermination = *asked.DeleteOnTermination
		if d.data != nil {
			d.data.GoesWithHolder = false // The disk's own setting now says.
		}
	}
	return reply{status: http.StatusAccepted}
}

func (d *Disk) reserve(w *sim.World, r *record, how blockDevice) {
	d.server = r
	d.Tag = how.Tag
	d.DeleteOnTermination = how.DeleteOnTermination
	d.become("reserved")
	w.AttachVolume(d.data, r.Machine)
}

// resolveDataVolumes takes the devices that the server does not boot from out of the order.
func (s *Server) resolveDataVolumes(c *call, o *order) *reply {
	var bootable []blockDevice
	for _, device := range o.Server.Devices {
		isImageItself := device.Source == "image" && device.Destination == "local" && device.UUID == o.Server.ImageRef
		switch {
		case isImageItself:
		case device.Source != "volume" || (device.BootIndex != nil && *device.BootIndex >= 0):
			bootable = append(bootable, device)
		default:
			d, refusal := s.reservable(c, o, device)
			if refusal != nil {
				return refusal
			}
			if d.data == nil {
				return badRequest("The simulator attaches only volumes that were made from no image.")
			}
			o.dataDevices = append(o.dataDevices, device)
		}
	}
	o.Server.Devices = bootable
	return nil
}
