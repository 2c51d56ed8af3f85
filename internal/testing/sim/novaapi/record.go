package novaapi

import (
	"slices"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

// Creation is what a server was created with. References are names.
type Creation struct {
	Zone           string // as asked
	Flavor         string
	Networks       []string
	SecurityGroups []string
	// PortSecurityGroups are those of its ready-made ports.
	PortSecurityGroups []string
	KeyPair            string
	ServerGroup        string
	ConfigDrive        bool
	Tags               []string
	Volume             *Volume // nil if it boots from a local disk
	VolumeZone         string
}

// Volume is a root volume.
type Volume struct {
	SizeGiB             int
	Type                string
	DeleteOnTermination bool
}

// record is what Nova knows of a server beyond the sim.Machine.
type record struct {
	*sim.Machine
	creation Creation
	flavor   Flavor
	imageID  string
	tags     []string
	ports    []*port
	disk     *Disk  // nil unless it boots from a volume that a user made
	fault    string // the message of a failure that Failure alone does not tell

	description string
	actions     []action // oldest first
	// stopping says that a stop has been accepted, and has not been carried out.
	stopping bool

	softDeleted bool
	// unlisted is a server that was deleted before it reached a cell, which leaves no row.
	unlisted bool

	updated time.Time
	// latest and previous are the last two phases in which a call found it.
	latest, previous sim.Phase
}

// record returns the machine's record, making one for a machine that a test added.
func (s *Server) record(m *sim.Machine) *record {
	r := s.records[m.ID]
	if r == nil || r.Machine != m {
		r = &record{Machine: m, imageID: ID("image", m.Image)}
		r.act("create")
		s.records[m.ID] = r
	}
	if r.latest != m.Phase {
		r.logPowerChange()
		r.previous = r.latest
		r.latest = m.Phase
		r.updated = time.Now()
	}
	return r
}

// livePorts leaves out the ports that Nova removed with the server or its failed build.
func (r *record) livePorts() []*port {
	hasFailed := r.Failure != "" && r.Phase != sim.Booting
	if r.Phase == sim.Gone || hasFailed {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(r.ports), func(p *port) bool {
		return p.kept != nil && (p.kept.Deleted || !p.isBound || p.server != r)
	})
}

// neverScheduled reports whether the server was refused before it reached a host.
func (r *record) neverScheduled() bool { return r.Failure == sim.NoRoom || r.Failure == sim.OverQuota }

// Created returns what the server was created with, also once it is gone. It must
// not be called inside Fleet.Do.
func (s *Server) Created(id string) (creation Creation, found bool) {
	s.fleet.Do(func(*sim.World) {
		if r := s.records[id]; r != nil {
			creation = r.creation
			found = true
		}
	})
	return creation, found
}

// Leftovers describes the ports, floating IPs, root volumes and marked pool members that have no
// server, or one that is gone or soft-deleted. It must not be called inside Fleet.Do.
func (s *Server) Leftovers() []string {
	var left []string
	s.fleet.Do(func(w *sim.World) {
		for _, r := range s.records {
			soft := r.softDeleted && r.Phase != sim.Gone
			volume := r.creation.Volume
			if soft {
				left = append(left, views(r.ports, func(p *port) string { return "port " + p.address + " of server " + r.ID })...)
			}
			hasVolumeFromNova := volume != nil && r.disk == nil && !r.neverScheduled()
			if hasVolumeFromNova && (soft || (r.Phase == sim.Gone && !volume.DeleteOnTermination)) {
				left = append(left, "volume of server "+r.ID)
			}
		}
		s.advancePorts(w)
		for _, p := range s.readyPorts {
			if p.isIdle() {
				left = append(left, "ready-made port "+p.address)
			}
		}
		left = append(left, s.leftoverDisks(w)...)
		left = append(left, s.leftoverMembers(w)...)
		for _, ip := range s.floatingIPs {
			if ip.isIdle() {
				left = append(left, "floating IP "+ip.address)
			}
		}
	})
	slices.Sort(left)
	return left
}
