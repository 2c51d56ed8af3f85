package novaapi

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

func (s *Server) addCinderRoutes() {
	add := func(method, path string, op sim.Op, name string, handle func(*call) reply) {
		s.mux.Handle(method+" "+volumePath+path, &route{s, op, name, func(c *call) reply {
			if slices.Contains(s.settings.Storage.Forbidden, name) {
				return *novaError(http.StatusForbidden, "Policy doesn't allow %s to be performed.", name)
			}
			return handle(c)
		}})
	}
	add("GET", "/types", sim.Read, "list volume types", s.listVolumeTypes)
	add("GET", "/os-availability-zone", sim.Read, "list storage zones", s.listStorageZones)
	add("GET", "/limits", sim.Read, "show volume limits", s.showVolumeLimits)
	add("POST", "/volumes", sim.Start, "create volume", s.createVolume)
	add("GET", "/volumes/detail", sim.Read, "list volumes", s.listVolumes)
	add("GET", "/volumes/{id}", sim.Read, "show volume", s.onVolume(showVolume))
	add("POST", "/volumes/{id}/metadata", sim.Mark, "update volume metadata", s.onVolume(updateVolumeMetadata))
	add("DELETE", "/volumes/{id}/metadata/{key}", sim.Mark, "delete volume metadata", s.onVolume(deleteVolumeMetadata))
	add("POST", "/volumes/{id}/action", sim.Mark, "extend volume", s.onVolume(extendVolume))
	add("DELETE", "/volumes/{id}", sim.Delete, "delete volume", s.onVolume(deleteVolume))
}

func (s *Server) listVolumeTypes(*call) reply {
	storage := s.settings.Storage
	return jsonReply(http.StatusOK, object{"volume_types": views(s.settings.VolumeTypes, func(t Named) object {
		specs := object{}
		if zones, limited := storage.TypeZones[t.Name]; limited && !storage.HideTypeZones {
			specs["RESKEY:availability_zones"] = strings.Join(zones, ",")
		}
		return object{"id": t.ID, "name": t.Name, "extra_specs": specs}
	})})
}

// listStorageZones shows a zone whose backend is down as available.
func (s *Server) listStorageZones(c *call) reply {
	zones := s.storageZones(c.world)
	return jsonReply(http.StatusOK, object{"availabilityZoneInfo": views(zones, func(zone string) object {
		return object{"zoneName": zone, "zoneState": object{"available": s.settings.Storage.Faults[zone] != BackendDisabled}}
	})})
}

func (s *Server) showVolumeLimits(c *call) reply {
	absolute := object{"maxTotalVolumes": cmp.Or(s.settings.Storage.Quota, -1), "totalVolumesUsed": s.volumesUsed(c)}
	return jsonReply(http.StatusOK, object{"limits": object{"rate": []object{}, "absolute": absolute}})
}

func (s *Server) volumesUsed(c *call) int {
	return len(slices.DeleteFunc(slices.Clone(s.disks), func(d *Disk) bool { return d.Owner != c.owner }))
}

func (s *Server) createVolume(c *call) reply {
	var body struct {
		Volume struct {
			Name, ImageRef string
			Size           int
			Zone           string `json:"availability_zone"`
			Type           string `json:"volume_type"`
			Metadata       map[string]string
		}
	}
	c.decode(&body)
	asked := body.Volume
	quota := s.settings.Storage.Quota
	kind, hasType := findNamed(s.settings.VolumeTypes, cmp.Or(asked.Type, s.settings.VolumeTypes[0].ID))
	image, hasImage := find(s.settings.Images, func(i Image) bool { return i.ID == asked.ImageRef })
	zone := s.zoneForVolume(c.world, asked.Zone, kind.Name)
	switch {
	case !hasType:
		return *novaError(http.StatusNotFound, "Volume type with name %s could not be found.", asked.Type)
	case !hasImage && asked.ImageRef != "":
		return *badRequest("Invalid image identifier or unable to access requested image.")
	case asked.Size < max(1, image.MinDiskGiB):
		return *badRequest("Invalid input received: Volume size %dGB cannot be smaller than the image minDisk size %dGB.",
			asked.Size, image.MinDiskGiB)
	case zone == "":
		return *badRequest("Availability zone '%s' is invalid.", asked.Zone)
	case quota > 0 && s.volumesUsed(c) >= quota:
		return jsonReply(http.StatusRequestEntityTooLarge, object{"overLimit": object{
			"code": 413, "retryAfter": "0",
			"message": fmt.Sprintf("VolumeLimitExceeded: Maximum number of volumes allowed (%d) exceeded for quota 'volumes'.",
				quota),
		}})
	}
	d := s.newDisk(Disk{
		Name: asked.Name, Owner: c.owner, Zone: zone, Type: kind.Name, SizeGiB: asked.Size,
		Metadata: orEmpty(asked.Metadata), imageID: image.ID,
	})
	if asked.ImageRef == "" {
		d.data = &sim.Volume{ID: d.ID, Zone: zone, Owner: c.owner, Meta: d.Metadata, SizeGiB: int64(asked.Size)}
		c.world.Volumes = append(c.world.Volumes, d.data)
	}
	view := d.view()
	view["updated_at"] = nil
	return jsonReply(http.StatusAccepted, object{"volume": view})
}

// view shows no attachment for a volume that is only reserved.
func (d *Disk) view() object {
	const layout = "2006-01-02T15:04:05"
	const noFraction = ".000000" // The database keeps whole seconds.
	view := object{
		"id": d.ID, "name": d.Name, "status": d.Status, "size": d.SizeGiB, "availability_zone": d.Zone,
		"volume_type": d.Type, "metadata": d.Metadata, "attachments": []object{},
		"created_at": d.created.UTC().Format(layout) + noFraction, "updated_at": d.updated.UTC().Format(layout) + noFraction,
	}
	view["bootable"] = strconv.FormatBool(d.imageID != "" && d.Status != "creating")
	view["source_volid"] = nil
	if d.SourceID != "" {
		view["source_volid"] = d.SourceID
	}
	if d.Status != "creating" && d.data == nil {
		view["volume_image_metadata"] = object{"image_id": d.imageID}
	}
	if d.Status != "reserved" && d.Status != "available" && d.server != nil {
		view["attachments"] = []object{{"server_id": d.server.ID, "volume_id": d.ID, "device": cmp.Or(d.device, "/dev/vda")}}
	}
	return view
}

// listVolumes compares metadata without case, as Cinder's database does.
func (s *Server) listVolumes(c *call) reply {
	var wanted map[string]string
	_ = json.Unmarshal([]byte(c.URL.Query().Get("metadata")), &wanted)
	return linkedPage(c, "volumes", s.disks, func(d *Disk) string { return d.ID }, func(d *Disk) bool {
		for key, value := range wanted {
			if !strings.EqualFold(d.Metadata[key], value) {
				return false
			}
		}
		return d.Owner == c.owner
	}, (*Disk).view)
}

func (s *Server) onVolume(handle func(*call, *Disk) reply) func(*call) reply {
	return func(c *call) reply {
		d, found := s.disk(c, c.PathValue("id"))
		if !found {
			return *novaError(http.StatusNotFound, "Volume %s could not be found.", c.PathValue("id"))
		}
		return handle(c, d)
	}
}

func showVolume(_ *call, d *Disk) reply { return jsonReply(http.StatusOK, object{"volume": d.view()}) }

// updateVolumeMetadata leaves the volume's updated_at as it is.
func updateVolumeMetadata(c *call, d *Disk) reply {
	var body struct{ Metadata map[string]string }
	c.decode(&body)
	maps.Copy(d.Metadata, body.Metadata)
	return jsonReply(http.StatusOK, object{"metadata": d.Metadata})
}

func deleteVolumeMetadata(c *call, d *Disk) reply {
	key := c.PathValue("key")
	if _, found := d.Metadata[key]; !found {
		return *novaError(http.StatusNotFound, "Volume %s has no metadata with key %s.", d.ID, key)
	}
	delete(d.Metadata, key)
	return reply{status: http.StatusOK}
}

func deleteVolume(c *call, d *Disk) reply {
	isAttached := d.data != nil && d.server != nil
	isAtRest := d.Status == "available" || d.Status == "error"
	if d.Snapshots > 0 || isAttached || !isAtRest {
		return *badRequest("Invalid volume: Volume status must be available or error or error_restoring " +
			"or error_extending or " +
			"error_managing and must not be migrating, attached, belong to a group, have snapshots, awaiting a transfer, " +
			"or be disassociated from snapshots after volume transfer.")
	}
	if d.data != nil {
		c.world.DeleteVolume(d.data)
	}
	d.become("deleting")
	return reply{status: http.StatusAccepted}
}

// resolveDisk is for a server that boots from a volume which exists.
func (s *Server) resolveDisk(c *call, o *order, device blockDevice) *reply {
	d, refusal := s.reservable(c, o, device)
	if refusal != nil {
		return refusal
	}
	o.disk = d
	o.Server.ImageRef = d.imageID
	o.creation.Volume = &Volume{d.SizeGiB, d.Type, device.DeleteOnTermination}
	o.creation.VolumeZone = d.Zone
	return nil
}

// reservable finds a volume that a create names.
func (s *Server) reservable(c *call, o *order, device blockDevice) (*Disk, *reply) {
	d, found := s.disk(c, device.UUID)
	switch {
	case !found:
		return nil, badRequest("Block Device Mapping is Invalid: failed to get volume %s.", device.UUID)
	case device.Type != "":
		return nil, badRequest("Specifying a volume_type with an existing volume is not supported.")
	case d.Status != "available":
		return nil, cannotReserve(d)
	case s.settings.Storage.SameZoneOnly && d.Zone != o.Server.Zone:
		return nil, badRequest("The availability zone between the server and its attached volumes do not match: Server and "+
			"volumes are not in the same availability zone. Server is in: %s. Volumes are in: %s.", o.Server.Zone, d.Zone)
	}
	return d, nil
}

func cannotReserve(d *Disk) *reply {
	return badRequest("Invalid volume: Invalid input received: Invalid volume: Volume %s status must be available or "+
		"downloading to reserve, but the current status is %s. (HTTP 400) (Request-ID: req-0)", d.ID, d.Status)
}
