package maasapi

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

const vmHostType = "lxd"

// vmHost is a hypervisor that MAAS composes VMs on. It never runs out of room.
type vmHost struct {
	pod
	zone string
	tags []string
}

func newVMHost(id int, zone string, tags []string) *vmHost {
	return &vmHost{pod{id, fmt.Sprintf("host%d", id), fmt.Sprintf("%spods/%d/", base, id)}, zone, tags}
}

// AddVMHost puts a VM host in a zone. An allocate that names no system_id and
// matches no Ready machine then composes a VM, which gets the VM host's tags.
func (s *Server) AddVMHost(zone string, tags ...string) {
	s.fleet.Do(func(*sim.World) {
		s.vmHosts = append(s.vmHosts, newVMHost(len(s.vmHosts)+1, zone, tags))
		s.tags = append(s.tags, tags...)
	})
}

// Composed returns how many VMs have been composed, deleted ones included.
func (s *Server) Composed() (n int) {
	s.fleet.Do(func(*sim.World) { n = len(s.composed) })
	return n
}

// compose adds a VM to the world's hosts, or returns nil if no VM host will do.
// Whatever zone was asked for, the VM is in "default".
func (c *call) compose() *sim.Host {
	i := slices.IndexFunc(c.vmHosts, c.mayComposeOn)
	if i < 0 {
		return nil
	}
	if c.world.Zone("default") == nil {
		c.world.Zones = append(c.world.Zones, &sim.Zone{Name: "default"})
	}
	cores, _ := strconv.ParseInt(c.form.Get("cpu_count"), 10, 64)
	mem, _ := strconv.ParseInt(c.form.Get("mem"), 10, 64)
	id := fmt.Sprintf("vm%04d", len(c.composed)+1)
	h := &sim.Host{
		ID: id, Name: "composed-" + id, Zone: "default", Tags: slices.Clone(c.vmHosts[i].tags),
		Cores: cmp.Or(cores, 1), MemMiB: cmp.Or(mem, 2048), DiskGB: 8,
	}
	c.world.Hosts = append(c.world.Hosts, h)
	c.composed[id] = c.vmHosts[i]
	c.indexed = nil
	return h
}

// mayComposeOn ignores name, pool, not_in_zone and subnets, and lets not_tags
// exclude only a VM host that has all of them.
func (c *call) mayComposeOn(v *vmHost) bool {
	allows := func(key, value string) bool {
		return (!c.form.Has(key) || slices.Contains(c.form[key], value)) && !slices.Contains(c.form["not_"+key], value)
	}
	return allows("zone", v.zone) && allows("pod", v.Name) && allows("pod_type", vmHostType) &&
		hasAll(v.tags, splitTags(c.form["tags"])) && (!c.form.Has("not_tags") || !hasAll(v.tags, c.form["not_tags"]))
}

func (c *call) podOf(h *sim.Host) *pod {
	if v := c.composed[h.ID]; v != nil {
		return &v.pod
	}
	if c.quirks[h.ID].Virtual {
		return &newVMHost(0, h.Zone, nil).pod
	}
	return nil
}

func podName(c *call, h *sim.Host) string {
	if p := c.podOf(h); p != nil {
		return p.Name
	}
	return ""
}

func podType(c *call, h *sim.Host) string {
	if c.podOf(h) != nil {
		return vmHostType
	}
	return ""
}
