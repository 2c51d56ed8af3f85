package maasapi

import (
	"maps"
	"slices"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

// inventory is what the database would have an index for, so that a call need not scan the hosts.
// A call that adds, removes or tags a host drops it.
type inventory struct {
	edits    int            // the world's, when this was made
	position map[string]int // in World.Hosts, by ID

	// Each is sorted. The architectures are those that there are images for.
	tags, spaces, pools, arches []string
}

func (c *call) inventory() *inventory {
	if c.indexed != nil && c.indexed.edits == c.world.Edits() {
		return c.indexed
	}
	c.indexed = &inventory{
		edits:    c.world.Edits(),
		position: make(map[string]int, len(c.world.Hosts)),
		tags:     c.gather(tagsOf, c.tags...),
		spaces:   c.gather(spacesOf),
		pools:    c.gather(single(poolOf), "default"),
		arches:   c.gather(single(arch), "amd64"),
	}
	for i, h := range c.world.Hosts {
		c.indexed.position[h.ID] = i
	}
	return c.indexed
}

// gather returns, sorted and once each, the given names and those that hosts have.
func (c *call) gather(of func(*sim.Host) []string, names ...string) []string {
	seen := map[string]bool{}
	for _, name := range names {
		seen[name] = true
	}
	for _, h := range c.world.Hosts {
		for _, name := range of(h) {
			seen[name] = true
		}
	}
	return slices.Sorted(maps.Keys(seen))
}

func tagsOf(h *sim.Host) []string { return h.Tags }

func single(of func(*sim.Host) string) func(*sim.Host) []string {
	return func(h *sim.Host) []string { return []string{of(h)} }
}

// hostsNamedBy returns, oldest first, the hosts whose IDs the parameter gives, or all if there is no such parameter.
func (c *call) hostsNamedBy(parameter string) []*sim.Host {
	if !c.form.Has(parameter) {
		return c.world.Hosts
	}
	var positions []int
	for _, id := range c.form[parameter] {
		if i, exists := c.inventory().position[id]; exists {
			positions = append(positions, i)
		}
	}
	slices.Sort(positions)
	var hosts []*sim.Host
	for _, i := range slices.Compact(positions) {
		hosts = append(hosts, c.world.Hosts[i])
	}
	return hosts
}
