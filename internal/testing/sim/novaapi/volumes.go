package novaapi

import (
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

// Storage is how Cinder, and Nova's use of it, are set up.
type Storage struct {
	// Zones are Cinder's zones, of which the first is its default. Nil is the zones of the fleet.
	Zones []string
	// Faults has the zones whose backend is not sound.
	Faults map[string]BackendFault
	// TypeZones has, by name, the volume types that are limited to some zones.
	TypeZones map[string][]string
	// HideTypeZones keeps those limits from users, as Cinder did before Xena.
	HideTypeZones bool
	// TypeBackends has, by name, the volume types that have a backend in only some zones and
	// do not say so. A volume of one in another zone ends in error, as if that zone were full.
	TypeBackends map[string][]string
	// ZoneFallback is allow_availability_zone_fallback: a volume for a zone that
	// cannot take it goes to the default zone.
	ZoneFallback bool
	// SameZoneOnly is Nova's cross_az_attach turned off.
	SameZoneOnly bool
	// Quota is how many volumes a project may have, those being deleted included. 0 is no limit.
	Quota int
	// Forbidden has the names of the calls that policy refuses, such as "create volume".
	Forbidden []string
	// NovaFails says what goes wrong when Nova cleans up after a server. Nova only logs it.
	NovaFails CleanupFault

	CreateTime, DeleteTime time.Duration
	// AttachTime is how long a data volume stays reserved at least.
	AttachTime time.Duration
}

// BackendFault is what is wrong with the storage of a zone.
type BackendFault string

// The faults of a backend.
const (
	BackendDisabled BackendFault = "disabled" // listed as not available; new volumes end in error
	BackendFull     BackendFault = "full"     // or down: new volumes end in error
	BackendFrozen   BackendFault = "frozen"   // creates and deletes stick
)

// CleanupFault is a step that Nova fails to take for the volume of a deleted server.
type CleanupFault string

// The faults of a cleanup.
const (
	ToDelete CleanupFault = "delete"
	ToDetach CleanupFault = "detach"
)

// Disk is a volume that a user made through Cinder.
type Disk struct {
	ID, Name, Owner, Zone, Type string
	Status                      string
	SizeGiB                     int
	Metadata                    map[string]string
	Snapshots                   int
	// SourceID is the volume that it is a clone of, if any.
	SourceID string
	// DeleteOnTermination is Nova's setting, which a user can change while the server exists.
	DeleteOnTermination bool
	// Tag is the device tag with which it was last attached.
	Tag string

	imageID          string
	device           string  // of a data volume that has a holder
	server           *record // that holds it
	created, updated time.Time
	stalled          bool // its backend was frozen while it was being made

	data            *sim.Volume // nil if it was made from an image
	extendTo        int64
	beforeExtending string // its status
}

func (d *Disk) become(status string) {
	if d.Status != status {
		d.Status = status
		d.updated = time.Now()
	}
}

// Disks returns copies of the volumes, oldest first. It must not be called inside Fleet.Do.
func (s *Server) Disks() (disks []Disk) {
	s.fleet.Do(func(w *sim.World) {
		s.advanceDisks(w)
		for _, d := range s.disks {
			disk := *d
			disk.Metadata = maps.Clone(d.Metadata)
			disks = append(disks, disk)
		}
	})
	return disks
}

// EditDisks changes every volume. It must not be called inside Fleet.Do.
func (s *Server) EditDisks(change func(*Disk)) {
	s.fleet.Do(func(w *sim.World) {
		s.advanceDisks(w)
		for _, d := range s.disks {
			change(d)
		}
	})
}

// CloneDisk copies a volume with all its metadata, as Cinder does for its cache of images and
// for an image that it stores. It must not be called inside Fleet.Do.
func (s *Server) CloneDisk(of Disk) { s.copyDisk(of, of.ID) }

// RestoreDisk makes a volume from a backup of another. It gets the name and all the metadata,
// and nothing shows that it is a copy. It must not be called inside Fleet.Do.
func (s *Server) RestoreDisk(of Disk) { s.copyDisk(of, "") }

func (s *Server) copyDisk(d Disk, sourceID string) {
	d.Metadata = maps.Clone(d.Metadata)
	d.SourceID = sourceID
	d.server = nil
	d.data = nil
	s.fleet.Do(func(*sim.World) { s.newDisk(d).become("available") })
}

// advanceDisks brings the volumes up to the present.
func (s *Server) advanceDisks(w *sim.World) {
	s.adoptVolumes(w)
	storage := s.settings.Storage
	for _, d := range s.disks {
		fault := storage.Faults[d.Zone]
		switch {
		case d.data != nil && d.Status != "creating":
			s.followData(w, d)
		case d.server != nil:
			d.followServer(storage.NovaFails)
		case d.Status != "creating":
		case fault == BackendFrozen:
			d.stalled = true
		case s.isFull(w, d):
			d.become("error")
			if d.data != nil {
				d.data.Broken = true
			}
		case time.Since(d.created) >= storage.CreateTime:
			d.become("available")
			if !d.stalled {
				d.updated = d.created.Add(storage.CreateTime) // It did not wait for someone to look.
			}
		}
	}
	s.disks = slices.DeleteFunc(s.disks, func(d *Disk) bool {
		isDue := time.Since(d.updated) >= storage.DeleteTime && storage.Faults[d.Zone] != BackendFrozen
		if d.Status == "deleting" {
			return isDue
		}
		return d.data != nil && d.data.Deleted
	})
}

// isFull reports whether Cinder's scheduler finds no room for the volume in its zone.
func (s *Server) isFull(w *sim.World, d *Disk) bool {
	storage := s.settings.Storage
	zone := w.Zone(d.Zone)
	backends, limited := storage.TypeBackends[d.Type]
	hasNoBackend := limited && !slices.Contains(backends, d.Zone)
	refusesData := d.data != nil && zone != nil && zone.VolumesFull
	fault := storage.Faults[d.Zone]
	return fault == BackendFull || fault == BackendDisabled || hasNoBackend || refusesData
}

// followServer leaves the volume of a server that found no host reserved, and frees
// that of one that failed on its hosts. Either still goes with its server.
func (d *Disk) followServer(fault CleanupFault) {
	switch {
	case d.server.Phase != sim.Gone && d.server.Ran:
		d.become("in-use")
	case d.server.Phase == sim.Failed && d.server.Failure == sim.BadBoot:
		d.become("available")
	case d.server.Phase != sim.Gone || fault == ToDetach:
	case d.DeleteOnTermination && d.Snapshots == 0 && fault != ToDelete:
		d.server = nil
		d.become("deleting")
	default:
		d.server = nil
		d.become("available")
	}
}

func (s *Server) storageZones(w *sim.World) []string {
	if zones := s.settings.Storage.Zones; zones != nil {
		return zones
	}
	return views(w.Zones, func(z *sim.Zone) string { return z.Name })
}

// zoneForVolume returns where Cinder puts a volume of the type, or "" if it refuses.
func (s *Server) zoneForVolume(w *sim.World, asked, typeName string) string {
	storage := s.settings.Storage
	zones := s.storageZones(w)
	typeZones, limited := storage.TypeZones[typeName]
	usable := slices.DeleteFunc(slices.Clone(zones), func(zone string) bool {
		return limited && !slices.Contains(typeZones, zone)
	})
	switch {
	case len(usable) == 0:
		return ""
	case asked == "":
		return usable[0]
	case slices.Contains(usable, asked):
		return asked
	case storage.ZoneFallback:
		return zones[0]
	default:
		return ""
	}
}

func (s *Server) newDisk(d Disk) *Disk {
	d.ID = ID("volume", strconv.Itoa(s.nextNumber()))
	d.Status = "creating"
	d.created = time.Now()
	d.updated = time.Now()
	s.disks = append(s.disks, &d)
	return &d
}

func (s *Server) disk(c *call, id string) (*Disk, bool) {
	return find(s.disks, func(d *Disk) bool { return d.ID == id && d.Owner == c.owner })
}

// leftoverDisks describes the root volumes that no server will remove.
func (s *Server) leftoverDisks(w *sim.World) (left []string) {
	s.advanceDisks(w)
	for _, d := range s.disks {
		hasNoServer := d.server == nil || d.server.Phase == sim.Gone || d.server.softDeleted
		if d.data == nil && d.Status != "deleting" && hasNoServer {
			left = append(left, "volume "+d.Name+", "+d.Status)
		}
	}
	return left
}
