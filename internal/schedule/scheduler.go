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
	hosts     *hostTable
	// zoneIndex has, by name and by ID, where each zone is in the inventory and in the problem.
	zoneIndex map[string]int
	// newZones lists the zones that are not among the group's KnownZones.
	newZones []string
	// keptHosts serve no key but their own.
	keptHosts map[string]bool

	fits      map[string]*fit // by Demand.Shape
	classes   map[classKey]*placement.Class
	confined  map[classInZone]*placement.Class
	explained map[explainedKey]explanation
}

// New prepares scheduling for a group.
func New(group Group, inventory Inventory) *Scheduler {
	inventory = inventory.without(group.BannedHosts)
	s := &Scheduler{
		group:     group,
		inventory: inventory,
		newZones:  inventory.Zones.NewSince(group.KnownZones),
		keptHosts: group.keptHosts(),
		hosts:     newHostTable(inventory.Hosts),
		zoneIndex: inventory.Zones.index(),
		fits:      map[string]*fit{},
		explained: map[explainedKey]explanation{},
		classes:   map[classKey]*placement.Class{},
		confined:  map[classInZone]*placement.Class{},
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
	hasFailed := cloud.SetOf(group.FailedHosts)
	s.problem.Hosts = make([]placement.Host, 0, len(inventory.Hosts))
	for i, class := range inventory.Hosts {
		for n := range class.free() {
			id := class.ID
			if id == "" {
				id = strconv.Itoa(i) + "#" + strconv.Itoa(n)
			}
			s.problem.Hosts = append(s.problem.Hosts, placement.Host{
				ID:          id,
				Zone:        class.Zone,
				Size:        class.size(),
				Failed:      hasFailed[class.ID],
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

// findZone is Zones.Find.
func (s *Scheduler) findZone(name string) (cloud.Zone, bool) {
	if z, listed := s.zoneIndex[name]; listed {
		return s.inventory.Zones[z], true
	}
	return cloud.Zone{Name: name}, false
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
// or is empty. The text is yet to be spelt out.
func (s *Scheduler) whyNever(demand Demand, zone cloud.Zone) string {
	reason := cmp.Or(s.whyRuledOut(demand, zone), s.inventory.Unfit[demand.Shape][zone.Name])
	if reason != "" {
		return reason
	}
	// An inventory without the busy hosts may lack some that fit. A machine of the
	// group in the zone is the only sign of those.
	mayLackHosts := !s.inventory.BusyHosts && s.group.Occupied[zone.Name] > 0
	if s.inventory.ListsHosts && s.fit(demand).in(zone.Name).total == 0 && !mayLackHosts {
		return placement.NoHostFits
	}
	return ""
}

// MustLeave reports whether the zone can no longer serve the key.
func (s *Scheduler) MustLeave(key, zone string) bool {
	listed, ok := s.findZone(zone)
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
		without:   without.text,
	}
	if len(closed) > 0 {
		key.closed = fmt.Sprintf("%q", closed)
	}
	if class, ok := s.classes[key]; ok {
		return class
	}
	f := s.fit(demand)
	class := &placement.Class{
		Kind:  demand.SpreadKey,
		Zones: make(map[string]placement.Access, len(s.inventory.Zones)),
		Hosts: f.free,
	}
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
			Closed: cmp.Or(never, zone.Unavailable, closed[zone.Name]),
			Counts: never == "" || askedFor,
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
