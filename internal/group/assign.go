package group

import "strconv"

// Suggest assigns keys to zones for machines that something else will build. Keys
// in existing stay put, and count whether or not they are among the keys, so that
// adding keys at the end moves no earlier one.
//
// A change of zone replaces such a machine, so the answer must not depend on what
// is free just now: hosts in use count as room, since they may be these very
// machines. Keys beyond all the hosts are spread over the eligible zones and
// listed as overflow. unplaced explains, if there is no eligible zone, why.
func Suggest(d Desired, account string, facts Facts, keys []string, existing map[string]string) (zones map[string]string, overflow []string, unplaced string) {
	zones = map[string]string{}
	spoken := map[string]int{}
	// The solver fills zones in the order of the keys, so it is given their positions.
	staying, keyAt := map[string]string{}, map[string]string{}
	var orders []Order
	for key, name := range existing {
		zone, _ := facts.Zones.Find(name)
		staying["existing "+key] = zone.Name
		spoken[zone.Name]++
	}
	for i, key := range keys {
		if name, ok := existing[key]; ok {
			zones[key] = name
		} else {
			at := strconv.Itoa(i)
			keyAt[at], orders = key, append(orders, Order{Key: at})
		}
	}

	s := State{Account: account}
	layout := NewLayout(d, s, facts.allFreeBut(spoken, d.Base))
	first := layout.Place(staying, orders, nil)
	orders = nil
	for at, spot := range first.Spots {
		zones[keyAt[at]], staying[at] = spot.Zone, spot.Zone
	}
	for _, at := range SortedKeys(first.Unplaced) {
		orders, overflow = append(orders, Order{Key: at}), append(overflow, keyAt[at])
	}
	if len(orders) == 0 {
		return zones, nil, ""
	}

	layout = NewLayout(d, s, facts)
	layout.problem.ListsHosts = false
	rest := layout.Place(staying, orders, nil)
	for at, spot := range rest.Spots {
		zones[keyAt[at]] = spot.Zone
	}
	if reasons, ok := rest.Unplaced[orders[0].Key]; ok {
		return nil, nil, layout.Explain(orders[0].Key, reasons)
	}
	return zones, overflow, ""
}

// allFreeBut returns the facts with every host free, but for so many per zone of
// those that fit the want.
func (f Facts) allFreeBut(taken map[string]int, w Want) Facts {
	needs := w.Spec.Needs()
	hosts := make([]Hosts, len(f.Hosts))
	for i, h := range f.Hosts {
		if h.Busy = ""; taken[h.Zone] > 0 && h.Meets(needs) {
			taken[h.Zone]--
			h.Busy = "assigned"
		}
		hosts[i] = h
	}
	f.Hosts = hosts
	return f
}
