package schedule

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/placement"
)

// Scheduler answers questions about one group under one inventory. It caches what
// it works out, and so is not safe for concurrent use.
type Scheduler struct {
	group     Group
	inventory Inventory
	problem   placement.Problem
	// firstHost[i] is the index in problem.Hosts of the first host of inventory.Hosts[i].
	firstHost []int
	// newZones lists the zones that are not among the group's KnownZones.
	newZones []string
	// keptHosts serve no key but their own.
	keptHosts map[string]bool

	fits     map[string]fit // by Demand.Shape
	classes  map[classKey]*placement.Class
	confined map[confinement]*placement.Class
}

// New prepares scheduling for a group.
func New(group Group, inventory Inventory) *Scheduler {
	inventory = inventory.without(group.BannedHosts)
	s := &Scheduler{
		group:     group,
		inventory: inventory,
		newZones:  inventory.Zones.NewSince(group.KnownZones),
		keptHosts: group.keptHosts(),
		fits:      map[string]fit{},
		classes:   map[classKey]*placement.Class{},
		confined:  map[confinement]*placement.Class{},
		problem: placement.Problem{
			ListsHosts: inventory.ListsHosts,
			MaxSkew:    group.MaxSkew,
			Seed:       group.seed(),
		},
	}
	for _, listed := range inventory.Zones {
		zone := placement.Zone{
			Name:   listed.Name,
			Weight: cmp.Or(group.ZoneWeights[listed.Name], group.ZoneWeights[listed.ID]),
		}
		if group.LeastLoaded {
			zone.Load = inventory.Loads[listed.Name]
		}
		s.problem.Zones = append(s.problem.Zones, zone)
	}
	specialness := inventory.specialness()
	for i, class := range inventory.Hosts {
		s.firstHost = append(s.firstHost, len(s.problem.Hosts))
		for n := range class.free() {
			s.problem.Hosts = append(s.problem.Hosts, placement.Host{
				ID:          cmp.Or(class.ID, strconv.Itoa(i)+"#"+strconv.Itoa(n)),
				Zone:        class.Zone,
				Size:        class.size(),
				Failed:      slices.Contains(group.FailedHosts, class.ID),
				Specialness: specialness[i],
			})
		}
	}
	return s
}

// size orders the equally special hosts of a zone, since the solver uses the smallest first.
// A core weighs as much as a GiB, and a host that is not free yet outweighs any that is.
func (c HostClass) size() int64 {
	const vacatingWeight = 1 << 32
	size := c.Cores*1024 + c.MemMiB
	if c.vacating {
		size += vacatingWeight
	}
	return size
}

// fit is how the hosts suit one shape. Its maps are by zone.
type fit struct {
	free    []int // indexes into problem.Hosts
	freeIn  map[string]int
	totalIn map[string]int // busy ones too
	// shortage explains each zone that has no free host that fits.
	shortage map[string]string
	// nearMisses describes, for each other zone, the free hosts that do not fit.
	nearMisses map[string]string
}

func (s *Scheduler) fit(demand Demand) fit {
	if f, ok := s.fits[demand.Shape]; ok {
		return f
	}
	f := fit{
		freeIn:     map[string]int{},
		totalIn:    map[string]int{},
		shortage:   map[string]string{},
		nearMisses: map[string]string{},
	}
	needs := s.inventory.needs(demand)
	for i, class := range s.inventory.Hosts {
		if !class.unsurveyed && !class.Meets(needs) {
			continue
		}
		f.totalIn[class.Zone] += class.Count
		f.freeIn[class.Zone] += class.free()
		for n := range class.free() {
			f.free = append(f.free, s.firstHost[i]+n)
		}
	}
	for _, zone := range s.inventory.Zones {
		if s.inventory.ListsHosts && f.freeIn[zone.Name] == 0 {
			f.shortage[zone.Name] = s.inventory.shortage(s.group.Name, zone.Name, needs)
		} else {
			f.nearMisses[zone.Name] = s.inventory.nearMisses(zone.Name, needs)
		}
	}
	s.fits[demand.Shape] = f
	return f
}

// whyRuledOut says why the configuration keeps the demand out of the zone, or is empty.
func (s *Scheduler) whyRuledOut(demand Demand, zone cloud.Zone) string {
	if isNamed(zone, s.group.Evacuate) {
		return "listed in evacuate"
	}
	return cmp.Or(whyFiltered(demand.Zones, zone), s.whyMayBeForbidden(demand, zone))
}

// whyMayBeForbidden keeps the demand out of a zone that has appeared while one that it must
// not use has gone missing, unless it asks for the new one by name.
func (s *Scheduler) whyMayBeForbidden(demand Demand, zone cloud.Zone) string {
	if !slices.Contains(s.newZones, zone.Name) || isNamed(zone, demand.Zones.Include) {
		return ""
	}
	missing := s.inventory.Zones.Missing(slices.Concat(demand.Zones.Exclude, s.group.Evacuate))
	if len(missing) == 0 {
		return ""
	}
	return fmt.Sprintf("may be %s under a new name; correct or remove the old one in the configuration", missing[0])
}

// whyNever says why the zone could not take the demand however much room it had,
// or is empty.
func (s *Scheduler) whyNever(demand Demand, zone cloud.Zone) string {
	reason := cmp.Or(s.whyRuledOut(demand, zone), s.inventory.Unfit[demand.Shape][zone.Name])
	if reason != "" {
		return reason
	}
	// An inventory without the busy hosts may lack some that fit. A machine of the
	// group in the zone is the only sign of those.
	mayLackHosts := !s.inventory.BusyHosts && s.group.Occupied[zone.Name] > 0
	f := s.fit(demand)
	if f.totalIn[zone.Name] == 0 && !mayLackHosts {
		return f.shortage[zone.Name]
	}
	return ""
}

// MustLeave reports whether the zone can no longer serve the key.
func (s *Scheduler) MustLeave(key, zone string) bool {
	listed, ok := s.inventory.Zones.Find(zone)
	return !ok || s.whyNever(s.group.DemandOf(key), listed) != ""
}

// hostSet is a set of host IDs, with a text that is equal for equal sets.
type hostSet struct {
	has  map[string]bool
	text string
}

func newHostSet(ids []string) hostSet {
	if len(ids) == 0 {
		return hostSet{}
	}
	return hostSet{has: cloud.SetOf(ids), text: fmt.Sprintf("%q", slices.Sorted(slices.Values(ids)))}
}

// classKey holds all that a class depends on, since machines that share a class are
// interchangeable to the solver.
type classKey struct{ shape, spreadKey, zones, closed, without string }

// class puts the demand in the solver's terms, with more zones closed and some
// hosts left out.
func (s *Scheduler) class(demand Demand, closed map[string]string, without hostSet) *placement.Class {
	key := classKey{
		shape:     demand.Shape,
		spreadKey: demand.SpreadKey,
		zones:     demand.Zones.String(),
		closed:    fmt.Sprintf("%q", closed),
		without:   without.text,
	}
	if class, ok := s.classes[key]; ok {
		return class
	}
	f := s.fit(demand)
	class := &placement.Class{Kind: demand.SpreadKey, Zones: map[string]placement.Access{}, Hosts: f.free}
	if len(without.has)+len(s.keptHosts) > 0 {
		class.Hosts = cloud.Keep(f.free, func(i int) bool {
			id := s.problem.Hosts[i].ID
			return !without.has[id] && !s.keptHosts[id]
		})
	}
	for _, zone := range s.inventory.Zones {
		never := s.whyNever(demand, zone)
		askedFor := isNamed(zone, demand.Zones.Include) && s.whyRuledOut(demand, zone) == ""
		class.Zones[zone.Name] = placement.Access{
			Closed:   cmp.Or(never, zone.Unavailable, closed[zone.Name]),
			Shortage: f.shortage[zone.Name],
			Counts:   never == "" || askedFor,
		}
	}
	s.classes[key] = class
	return class
}

// placed puts the machines that have a zone in the solver's terms.
func (s *Scheduler) placed(zoneByKey map[string]string) []placement.Placed {
	placed := make([]placement.Placed, 0, len(zoneByKey))
	for key, zone := range zoneByKey {
		placed = append(placed, placement.Placed{Key: key, Kind: s.group.DemandOf(key).SpreadKey, Zone: zone})
	}
	return placed
}

// Shrink picks n keys to remove. It uses up each tier before the next. Within a
// tier, keys with no zone go first, and then those of the fullest zone. The keys
// must have one SpreadKey, as those of a sized group do.
func (s *Scheduler) Shrink(tiers [][]string, zoneByKey map[string]string, n int) []string {
	candidates := make([][]placement.Placed, len(tiers))
	for i, keys := range tiers {
		for _, key := range keys {
			candidates[i] = append(candidates[i], placement.Placed{Key: key, Zone: zoneByKey[key]})
		}
	}
	return placement.Shrink(s.problem, candidates, n)
}
