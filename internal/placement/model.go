package placement

import (
	"fmt"
	"slices"
)

// none stands for a missing index.
const none = -1

// A model is a problem in canonical form: whatever the order of the input, equal
// problems give equal models. Its parts refer to each other by index.
type model struct {
	listsHosts bool
	zones      []zone
	shares     []share
	cohorts    []cohort
	cohortOf   []int // by machine
}

// A share is the machines of one kind in one zone.
type share struct {
	zone      int
	fixed     int
	residents int     // movable machines that start here
	fits      hostSet // empty unless hosts are listed
}

// A cohort is the machines that are interchangeable, whatever *Class they came with.
type cohort struct {
	machines []int // ascending
	shares   []int // by zone; none where the zone is closed or no host fits
	counting []int // the zones that count toward MaxSkew
	home     int   // the share that its machines are in now; none for new machines
}

// pinnedTo returns the cohort's only usable zone, or none if it has more or fewer.
func (c *cohort) pinnedTo() int {
	only := none
	for z, s := range c.shares {
		if s == none {
			continue
		}
		if only != none {
			return none
		}
		only = z
	}
	return only
}

type kindInZone struct{ kind, zone string }

type shareKey struct {
	kindInZone
	fits string
}

// A builder makes a model, interning shares and cohorts as it meets them.
type builder struct {
	*model
	berths    []berth
	fixed     map[kindInZone]int
	shareFor  map[shareKey]int
	anyShare  map[kindInZone]int
	cohortFor map[string]int
}

// newModel numbers machines in the order given. homes has the zone of each if
// they are movable, and is nil if they are new.
func newModel(p Problem, fixed []Placed, machines []Machine, homes []string) *model {
	b := newBuilder(p, fixed, homes)
	// Every share that takes arrivals must exist before residents are filed under one.
	described := map[*Class]cohort{}
	for _, machine := range machines {
		if _, ok := described[machine.Class]; !ok {
			described[machine.Class] = b.describe(machine.Class)
		}
	}
	type origin struct {
		class *Class
		home  int
	}
	known := map[origin]int{}
	b.cohortOf = make([]int, len(machines))
	for i, machine := range machines {
		from := origin{machine.Class, none}
		if homes != nil {
			from.home = b.lodge(machine.Class.Kind, homes[i])
		}
		c, ok := known[from]
		if !ok {
			c = b.intern(described[from.class], from.home)
			known[from] = c
		}
		b.cohortOf[i] = c
		b.cohorts[c].machines = append(b.cohorts[c].machines, i)
	}
	return b.model
}

func newBuilder(p Problem, fixed []Placed, homes []string) *builder {
	residents := map[string]int{}
	for _, name := range homes {
		residents[name]++
	}
	b := &builder{
		model:     &model{listsHosts: p.ListsHosts, zones: newZones(p, fixed, residents)},
		fixed:     map[kindInZone]int{},
		shareFor:  map[shareKey]int{},
		anyShare:  map[kindInZone]int{},
		cohortFor: map[string]int{},
	}
	if p.ListsHosts {
		b.berths = fileHosts(b.zones, p.Hosts)
	}
	for _, machine := range fixed {
		b.fixed[kindInZone{machine.Kind, machine.Zone}]++
	}
	return b
}

// describe returns a cohort that has only the class's shares and counting zones.
func (b *builder) describe(class *Class) cohort {
	c := cohort{shares: slices.Repeat([]int{none}, len(b.zones))}
	for z, fits := range b.fitsByZone(class) {
		if !b.zones[z].listed {
			continue
		}
		access := class.Zones[b.zones[z].name]
		if access.Counts {
			c.counting = append(c.counting, z)
		}
		if access.Closed == "" && (!b.listsHosts || fits.size() > 0) {
			c.shares[z] = b.share(class.Kind, z, fits)
		}
	}
	return c
}

func (b *builder) fitsByZone(class *Class) []hostSet {
	fits := make([]hostSet, len(b.zones))
	if !b.listsHosts {
		return fits
	}
	for z := range fits {
		fits[z] = newHostSet(len(b.zones[z].hosts))
	}
	for _, h := range class.Hosts {
		if at := b.berths[h]; at.zone != none {
			fits[at.zone].add(at.index)
		}
	}
	return fits
}

// share keeps apart classes of one kind that fit different hosts of the zone,
// since machines of one share may swap hosts freely.
func (b *builder) share(kind string, z int, fits hostSet) int {
	key := shareKey{kindInZone{kind, b.zones[z].name}, fits.key()}
	s, ok := b.shareFor[key]
	if !ok {
		s = len(b.shares)
		b.shares = append(b.shares, share{zone: z, fixed: b.fixed[key.kindInZone], fits: fits})
		b.shareFor[key], b.anyShare[key.kindInZone] = s, s
	}
	return s
}

// lodge counts a movable machine in the share that it starts in, and returns that.
func (b *builder) lodge(kind, zoneName string) int {
	s, ok := b.anyShare[kindInZone{kind, zoneName}]
	if !ok {
		z, _ := findZone(b.zones, zoneName)
		s = b.share(kind, z, newHostSet(len(b.zones[z].hosts)))
	}
	b.shares[s].residents++
	return s
}

func (b *builder) intern(c cohort, home int) int {
	if c.home = home; home != none {
		c.shares = slices.Clone(c.shares)
		c.shares[b.shares[home].zone] = none
	}
	key := fmt.Sprint(c.shares, c.counting, c.home)
	i, ok := b.cohortFor[key]
	if !ok {
		i = len(b.cohorts)
		b.cohorts = append(b.cohorts, c)
		b.cohortFor[key] = i
	}
	return i
}
