package maasapi

import (
	"maps"
	"slices"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

// Method is how a machine came to be Deployed.
type Method int

// The methods. Only an installed machine has an installation result. The others follow MAAS's source.
const (
	Installed Method = iota
	Ephemeral        // deployed to memory
	Enrolled         // added to MAAS while it ran, so with no events either
)

// Foreign is a machine that another tool, or a person, has deployed.
type Foreign struct {
	Owner, Zone string
	Image       string // may be empty for one that is Enrolled
	AgentName   string
	Annotations map[string]string
	Method      Method
}

// AddForeign deploys a free host of the zone as another tool would, with its own agent name and one annotation.
func (s *Server) AddForeign(owner, zone, image string) (id string) {
	return s.Deploy(Foreign{
		Owner: owner, Zone: zone, Image: image,
		AgentName: "another-tool", Annotations: map[string]string{"team": "blue"},
	})
}

// Deploy puts a running machine on a free host of its zone, and returns its ID. It panics if there is none.
func (s *Server) Deploy(f Foreign) (id string) {
	s.fleet.Do(func(w *sim.World) {
		i := slices.IndexFunc(w.Hosts, func(h *sim.Host) bool {
			return h.Zone == f.Zone && h.Holder() == nil && s.quirks[h.ID].Status == 0
		})
		if i < 0 {
			panic("maasapi: zone " + f.Zone + " has no free host")
		}
		h := w.Hosts[i]
		m := w.Add(sim.Machine{Owner: f.Owner, Image: f.Image, Meta: s.leftovers[h.ID]}, h)
		delete(s.leftovers, h.ID)
		maps.Copy(m.Meta, f.Annotations)
		m.Phase = sim.Running
		m.Ran = true
		m.IP = s.addressOf(m)

		a := s.allocationOf(m)
		a.AgentName = f.AgentName
		a.method = f.Method
		if img, known := s.image(f.Image); known {
			m.Image = img.series
			a.Kernel = img.kernels()[0]
		}
		id = m.ID
	})
	return id
}
