package novaapi

import (
	"fmt"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

// ForeignTag is the tag that AddForeign gives a server.
const ForeignTag = "pet"

// AddForeign adds a running server as another tool would have made it: a small one on the network
// private, with ForeignTag and one item of metadata. It must not be called inside Fleet.Do.
func (s *Server) AddForeign(owner, zone, image string) (id string) {
	s.fleet.Do(func(w *sim.World) {
		id = nextServerID(w)
		r := s.record(w.Add(sim.Machine{
			ID: id, Name: fmt.Sprintf("legacy-%d", len(w.Machines)), Zone: zone, Owner: owner,
			Meta: map[string]string{"team": "shop"}, Image: image,
		}, nil))
		r.flavor, _ = find(s.settings.Flavors, func(f Flavor) bool { return f.Name == "small" })
		network, _ := find(s.settings.Networks, func(n Network) bool { return n.Name == "private" })
		r.tags = []string{ForeignTag}
		r.creation = Creation{Zone: zone, Flavor: r.flavor.Name, Networks: []string{network.Name}, Tags: r.tags}
		r.ports = []*port{s.newPort(network, r)}
		r.IP = r.ports[0].address
		r.Phase = sim.Running
		r.Ran = true
		s.record(r.Machine)
	})
	return id
}
