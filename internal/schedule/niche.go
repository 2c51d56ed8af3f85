package schedule

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// Hosts are costly to read, so an inventory begins with only the free ones that fit. This file
// says where that is not enough.

// Niche is the hosts of one zone that fit one shape.
type Niche struct{ Shape, Zone string }

// Niches is a set of niches, each with a demand of its shape.
type Niches map[Niche]*Demand

// Niches returns those that the configuration lets the demands use.
func (g Group) Niches(zones Zones, demands []Demand) Niches {
	niches := Niches{}
	for i := range demands {
		demand := &demands[i]
		for _, zone := range zones.Allowed(demand.Zones) {
			if !zones.Among(g.Evacuate, zone) {
				niches[Niche{Shape: demand.Shape, Zone: zone}] = demand
			}
		}
	}
	return niches
}

// EmptierNiches returns the niches that have fewer of the machines than some other zone. In those that
// are short, one free host would let a move even the spread.
func (s *Scheduler) EmptierNiches(zoneByKey map[string]string) (emptier, short Niches) {
	counts := s.spreadOf(zoneByKey)
	emptier = Niches{}
	short = Niches{}
	isJudged := map[[4]string]bool{}
	for key, from := range zoneByKey {
		demand := s.group.DemandOf(key)
		likeness := [4]string{demand.Shape, demand.SpreadKey, demand.Zones.String(), from}
		if isJudged[likeness] {
			continue
		}
		isJudged[likeness] = true
		for niche, ofNiche := range s.group.Niches(s.inventory.Zones, []Demand{demand}) {
			likeGain := s.gain(counts.like[demand.SpreadKey], from, niche.Zone)
			groupGain := s.gain(counts.all, from, niche.Zone)
			if likeGain > 0 || (likeGain == 0 && groupGain > 0) {
				short[niche] = ofNiche
			}
			if likeGain > 0 || (likeGain == 0 && groupGain >= 0) {
				emptier[niche] = ofNiche
			}
		}
	}
	return emptier, short
}

// Lacking returns those of the niches in which the inventory has no host of the status.
func (inv Inventory) Lacking(niches Niches, status cloud.HostStatus) Niches {
	return inv.WithFewerThan(1, niches, status)
}

// WithFewerThan returns those of the niches in which the inventory has fewer than n hosts of the status.
func (inv Inventory) WithFewerThan(n int, niches Niches, status cloud.HostStatus) Niches {
	short := Niches{}
	for niche, hosts := range inv.hostsOf(niches, status) {
		found := 0
		for class := range hosts {
			found += class.Count
			if found >= n {
				break
			}
		}
		if found < n {
			short[niche] = niches[niche]
		}
	}
	return short
}

// FreeHostsOf lists, by zone and sorted, the IDs of the free hosts that are in any of the niches.
func (inv Inventory) FreeHostsOf(niches Niches) map[string][]string {
	ids := map[string][]string{}
	for class := range inv.freeClassesOf(niches) {
		ids[class.Zone] = append(ids[class.Zone], class.ID)
	}
	for _, ofZone := range ids {
		slices.Sort(ofZone)
	}
	return ids
}

func (inv Inventory) freeClassesOf(niches Niches) map[*HostClass]bool {
	found := map[*HostClass]bool{}
	for _, hosts := range inv.hostsOf(niches, cloud.FreeHosts) {
		for class := range hosts {
			found[class] = true
		}
	}
	return found
}

// hostsOf yields each niche with its hosts of the status. Those point into inv.Hosts.
func (inv Inventory) hostsOf(niches Niches, status cloud.HostStatus) iter.Seq2[Niche, iter.Seq[*HostClass]] {
	hostsIn := map[string][]*HostClass{}
	for i := range inv.Hosts {
		class := &inv.Hosts[i]
		if !class.unsurveyed && (status == cloud.FreeAndBusyHosts || class.Busy == "") {
			hostsIn[class.Zone] = append(hostsIn[class.Zone], class)
		}
	}
	needsOf := map[string][]cloud.Need{}
	return func(yield func(Niche, iter.Seq[*HostClass]) bool) {
		for niche, demand := range niches {
			if _, isKnown := needsOf[niche.Shape]; !isKnown {
				needsOf[niche.Shape] = inv.needs(*demand)
			}
			if !yield(niche, meeting(hostsIn[niche.Zone], needsOf[niche.Shape])) {
				return
			}
		}
	}
}

func meeting(hosts []*HostClass, needs []cloud.Need) iter.Seq[*HostClass] {
	return func(yield func(*HostClass) bool) {
		for _, class := range hosts {
			if class.Meets(needs) && !yield(class) {
				return
			}
		}
	}
}

// In returns the niches of the zones.
func (ns Niches) In(zones map[string]bool) Niches {
	kept := maps.Clone(ns)
	maps.DeleteFunc(kept, func(niche Niche, _ *Demand) bool { return !zones[niche.Zone] })
	return kept
}

// Without returns the niches that others lacks.
func (ns Niches) Without(others Niches) Niches {
	left := Niches{}
	for niche, demand := range ns {
		if others[niche] == nil {
			left[niche] = demand
		}
	}
	return left
}

// With returns the niches of both.
func (ns Niches) With(others Niches) Niches {
	both := Niches{}
	maps.Copy(both, ns)
	maps.Copy(both, others)
	return both
}

// Zones lists the zones of the niches, sorted.
func (ns Niches) Zones() []string {
	zones := map[string]bool{}
	for niche := range ns {
		zones[niche.Zone] = true
	}
	return slices.Sorted(maps.Keys(zones))
}

// mostSelections bounds how many selections ask for a set of niches, since each can cost requests of its own.
const mostSelections = 8

// Selections asks for the hosts of the niches. Where they are very unlike, it asks for others too.
func (ns Niches) Selections(status cloud.HostStatus, after time.Time) []cloud.HostSelection {
	zonesOf := map[string][]string{}
	specOf := map[string]cloud.Spec{}
	for niche, demand := range ns {
		zonesOf[niche.Shape] = append(zonesOf[niche.Shape], niche.Zone)
		specOf[niche.Shape] = demand.Spec
	}
	var selections []cloud.HostSelection
	all := cloud.HostSelection{Zones: ns.Zones(), Status: status, After: after}
	positionOf := map[string]int{} // by the zones
	for _, shape := range slices.Sorted(maps.Keys(zonesOf)) {
		zones := slices.Sorted(slices.Values(zonesOf[shape]))
		text := fmt.Sprintf("%q", zones)
		if _, isListed := positionOf[text]; !isListed {
			positionOf[text] = len(selections)
			selections = append(selections, cloud.HostSelection{Zones: zones, Status: status, After: after})
		}
		selection := &selections[positionOf[text]]
		selection.Specs = append(selection.Specs, specOf[shape])
		all.Specs = append(all.Specs, specOf[shape])
	}
	if len(selections) > mostSelections {
		return []cloud.HostSelection{all}
	}
	return selections
}
