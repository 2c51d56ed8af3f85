package schedule

import (
	"slices"
	"strconv"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/placement"
)

// Suggestion is zones for machines that something else will build.
type Suggestion struct {
	ZoneByKey map[string]string
	// Overflow lists the keys beyond all the hosts. They are spread over the eligible zones.
	Overflow []string
	// Nowhere says why no zone is eligible. If it is set, nothing else is.
	Nowhere Reasons
}

// Suggest assigns zones to keys that all have the same demand. Keys in existing stay
// put, and count whether or not they are among the keys, so that adding keys at the
// end moves no earlier one.
//
// A change of zone replaces such a machine, so the answer must not depend on what
// is free just now. Hosts in use count as room, since they may be these very machines.
// For the same reason, while a zone is unavailable, as many keys as evenness allows
// keep the zone that they would have if it were available.
func Suggest(group Group, demand Demand, inventory Inventory, keys []string, existing map[string]string) Suggestion {
	group.DemandOf = func(string) Demand { return demand }
	suggestion := Suggestion{ZoneByKey: map[string]string{}}
	var newKeys []string
	for _, key := range keys {
		if name, exists := existing[key]; exists {
			suggestion.ZoneByKey[key] = name
		} else {
			newKeys = append(newKeys, key)
		}
	}
	if len(newKeys) == 0 {
		return suggestion
	}

	// The zones of keys that may be added later are worked out too, so that no earlier
	// key takes one of them and then has to give it up.
	positions := len(newKeys) + len(inventory.Zones)
	filled := fill(group, demand, inventory, existing, positions)
	if len(filled.nowhere) > 0 {
		return Suggestion{Nowhere: filled.nowhere}
	}
	zones := filled.zones()
	if slices.ContainsFunc(inventory.Zones, isUnavailable) {
		usual := fill(group, demand, inventory.allAvailable(), existing, positions)
		zones = filled.zonesNearestTo(usual.zones())
	}
	for i, key := range newKeys {
		suggestion.ZoneByKey[key] = zones[i]
		if i >= len(filled.onHosts) {
			suggestion.Overflow = append(suggestion.Overflow, key)
		}
	}
	return suggestion
}

// filling is the zones of new machines, in the order that the solver fills them.
type filling struct {
	problem  placement.Problem
	existing []placement.Placed
	// onHosts is for the first machines, and beyondHosts for those that find no host left.
	onHosts, beyondHosts []string
	// nowhere says why no zone is eligible. If it is set, nothing else is.
	nowhere Reasons
}

// fill finds zones for n new machines.
func fill(group Group, demand Demand, inventory Inventory, existing map[string]string, n int) filling {
	staying := map[string]string{}
	usedIn := map[string]int{}
	for key, name := range existing {
		zone, _ := inventory.Zones.Find(name)
		staying["existing "+key] = zone.Name
		usedIn[zone.Name]++
	}
	// The solver fills zones in the order of its keys, so it is given positions for keys.
	requests := make([]Request, n)
	for i := range requests {
		requests[i].Key = strconv.Itoa(i)
	}

	limited := New(group, inventory.allFreeBut(usedIn, demand))
	// Were special hosts spared, a new tag on one of them could change a key's zone.
	for i := range limited.problem.Hosts {
		limited.problem.Hosts[i].Specialness = 0
	}
	filled := filling{problem: limited.problem, existing: limited.placed(staying)}
	filled.onHosts = zonesInOrder(limited.Place(staying, requests, nil))
	for i, zone := range filled.onHosts {
		staying[requests[i].Key] = zone
	}
	overflow := requests[len(filled.onHosts):]
	if len(overflow) == 0 {
		return filled
	}

	unlimited := New(group, inventory)
	unlimited.problem.ListsHosts = false
	result := unlimited.Place(staying, overflow, nil)
	if reasons, unplaced := result.Unplaced[overflow[0].Key]; unplaced {
		return filling{nowhere: unlimited.Explain(overflow[0].Key, reasons)}
	}
	filled.beyondHosts = zonesInOrder(result)
	return filled
}

func zonesInOrder(result placement.Result) []string {
	var zones []string
	for _, key := range placement.SortedKeys(result.Spots) {
		zones = append(zones, result.Spots[key].Zone)
	}
	return zones
}

func (f filling) zones() []string { return slices.Concat(f.onHosts, f.beyondHosts) }

// zonesNearestTo returns the zones in the equally even order that agrees most with wanted.
// The two parts are kept apart, or a machine might go beyond the hosts while one is left.
func (f filling) zonesNearestTo(wanted []string) []string {
	onHosts := placement.Reorder(f.problem, f.existing, f.onHosts, wanted)
	placed := slices.Clone(f.existing)
	for _, zone := range onHosts {
		placed = append(placed, placement.Placed{Zone: zone})
	}
	beyondHosts := placement.Reorder(f.problem, placed, f.beyondHosts, wanted[len(onHosts):])
	return slices.Concat(onHosts, beyondHosts)
}

func isUnavailable(zone cloud.Zone) bool { return zone.Unavailable != "" }

// allAvailable returns the inventory as it would be if no zone were unavailable.
func (inv Inventory) allAvailable() Inventory {
	inv.Zones = slices.Clone(inv.Zones)
	for i := range inv.Zones {
		inv.Zones[i].Unavailable = ""
	}
	return inv
}

// allFreeBut returns the inventory with every host free, but for so many in each zone
// of those that fit the demand.
func (inv Inventory) allFreeBut(usedIn map[string]int, demand Demand) Inventory {
	needs := inv.needs(demand)
	marked := map[string]int{}
	inv.Hosts = slices.Clone(inv.Hosts)
	for i, class := range inv.Hosts {
		inv.Hosts[i].Busy = ""
		if marked[class.Zone] < usedIn[class.Zone] && class.Meets(needs) {
			marked[class.Zone]++
			inv.Hosts[i].Busy = "assigned"
		}
	}
	return inv
}
