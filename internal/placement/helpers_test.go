package placement

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

type counts = map[string]int

func problem(zones ...string) Problem {
	p := Problem{Seed: "seed"}
	for _, name := range zones {
		p.Zones = append(p.Zones, Zone{Name: name})
	}
	return p
}

func weighted(weights map[string]float64) Problem {
	p := problem(slices.Sorted(maps.Keys(weights))...)
	for i, z := range p.Zones {
		p.Zones[i].Weight = weights[z.Name]
	}
	return p
}

func (p Problem) withSkew(n int) Problem {
	p.MaxSkew = n
	return p
}

func (p Problem) withHosts(hosts ...Host) Problem {
	p.ListsHosts, p.Hosts = true, hosts
	return p
}

// withFree lists so many like hosts in each zone.
func (p Problem) withFree(free counts) Problem {
	var hosts []Host
	for _, machine := range placed("host", free) {
		hosts = append(hosts, Host{ID: machine.Key, Zone: machine.Zone})
	}
	return p.withHosts(hosts...)
}

// newClass fits every host. The zones named, or else all, are open and count.
func newClass(p Problem, kind string, zones ...string) *Class {
	c := &Class{Kind: kind, Zones: map[string]Access{}, Hosts: indexes(len(p.Hosts))}
	for _, z := range p.Zones {
		if len(zones) == 0 || slices.Contains(zones, z.Name) {
			c.Zones[z.Name] = Access{Counts: true}
		} else {
			c.Zones[z.Name] = Access{Closed: "excluded"}
		}
	}
	return c
}

// full closes a zone that still counts.
func (c *Class) full(zone string) *Class {
	c.Zones[zone] = Access{Closed: "out of capacity", Counts: true}
	return c
}

func (c *Class) fitting(hosts ...int) *Class {
	c.Hosts = hosts
	return c
}

// like returns n machines keyed prefix-0, prefix-1, and so on.
func like(prefix string, n int, c *Class) []Machine {
	machines := make([]Machine, n)
	for i := range machines {
		machines[i] = Machine{Key: fmt.Sprintf("%s-%d", prefix, i), Class: c}
	}
	return machines
}

// placed returns machines keyed kind-zone-0, kind-zone-1, and so on.
func placed(kind string, in counts) []Placed {
	var out []Placed
	for _, zone := range slices.Sorted(maps.Keys(in)) {
		for _, machine := range like(kind+"-"+zone, in[zone], nil) {
			out = append(out, Placed{Key: machine.Key, Kind: kind, Zone: zone})
		}
	}
	return out
}

// spread counts by zone the placed machines whose keys start with prefix.
func spread(r Result, prefix string) counts {
	got := counts{}
	for key, spot := range r.Spots {
		if strings.HasPrefix(key, prefix) {
			got[spot.Zone]++
		}
	}
	return got
}

func unplaced(r Result) []string { return slices.SortedFunc(maps.Keys(r.Unplaced), CompareKeys) }

// tieOrder returns the zones in the order that the seed alone fills them.
func tieOrder(seed string, zones ...string) []string {
	p := problem(zones...)
	p.Seed = seed
	machines := like("m", len(zones), newClass(p, "m"))
	result := Assign(p, nil, machines)
	order := make([]string, len(machines))
	for i, machine := range machines {
		order[i] = result.Spots[machine.Key].Zone
	}
	return order
}

func zoneNames(p Problem) []string {
	names := make([]string, len(p.Zones))
	for i, z := range p.Zones {
		names[i] = z.Name
	}
	return names
}
