package schedule

import (
	"slices"
	"strconv"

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
func Suggest(group Group, demand Demand, inventory Inventory, keys []string, existing map[string]string) Suggestion {
	group.DemandOf = func(string) Demand { return demand }
	staying := map[string]string{}
	usedIn := map[string]int{}
	for key, name := range existing {
		zone, _ := inventory.Zones.Find(name)
		staying["existing "+key] = zone.Name
		usedIn[zone.Name]++
	}

	// The solver fills zones in the order of its keys, so it is given each key's position.
	suggestion := Suggestion{ZoneByKey: map[string]string{}}
	keyAt := map[string]string{}
	var requests []Request
	for i, key := range keys {
		if name, exists := existing[key]; exists {
			suggestion.ZoneByKey[key] = name
			continue
		}
		position := strconv.Itoa(i)
		keyAt[position] = key
		requests = append(requests, Request{Key: position})
	}

	onHosts := New(group, inventory.allFreeBut(usedIn, demand)).Place(staying, requests, nil)
	for position, spot := range onHosts.Spots {
		suggestion.ZoneByKey[keyAt[position]] = spot.Zone
		staying[position] = spot.Zone
	}
	var overflow []Request
	for _, position := range placement.SortedKeys(onHosts.Unplaced) {
		overflow = append(overflow, Request{Key: position})
		suggestion.Overflow = append(suggestion.Overflow, keyAt[position])
	}
	if len(overflow) == 0 {
		return suggestion
	}

	unlimited := New(group, inventory)
	unlimited.problem.ListsHosts = false
	beyondHosts := unlimited.Place(staying, overflow, nil)
	if reasons, unplaced := beyondHosts.Unplaced[overflow[0].Key]; unplaced {
		return Suggestion{Nowhere: unlimited.Explain(overflow[0].Key, reasons)}
	}
	for position, spot := range beyondHosts.Spots {
		suggestion.ZoneByKey[keyAt[position]] = spot.Zone
	}
	return suggestion
}

// allFreeBut returns the inventory with every host free, but for so many in each zone
// of those that fit the demand.
func (inv Inventory) allFreeBut(usedIn map[string]int, demand Demand) Inventory {
	needs := demand.Spec.Needs()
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
