package schedule

import (
	"fmt"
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

// ShortNiches returns the niches in which one free host would let a move even the spread.
func (s *Scheduler) ShortNiches(zoneByKey map[string]string) Niches {
	counts := s.spreadOf(zoneByKey)
	short := Niches{}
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
		}
	}
	return short
}

// Lacking returns those of the niches in which the inventory has no host of the status.
func (inv Inventory) Lacking(niches Niches, status cloud.HostStatus) Niches {
	hostsIn := map[string][]*HostClass{}
	for i := range inv.Hosts {
		class := &inv.Hosts[i]
		if !class.unsurveyed && (status == cloud.FreeAndBusyHosts || class.Busy == "") {
			hostsIn[class.Zone] = append(hostsIn[class.Zone], class)
		}
	}
	needsOf := map[string][]cloud.Need{}
	lacking := Niches{}
	for niche, demand := range niches {
		needs, isKnown := needsOf[niche.Shape]
		if !isKnown {
			needs = inv.needs(*demand)
			needsOf[niche.Shape] = needs
		}
		if !slices.ContainsFunc(hostsIn[niche.Zone], func(class *HostClass) bool { return class.Meets(needs) }) {
			lacking[niche] = demand
		}
	}
	return lacking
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
	both := ns.Without(others)
	for niche, demand := range others {
		both[niche] = demand
	}
	return both
}

// Zones lists the zones of the niches, sorted.
func (ns Niches) Zones() []string {
	isListed := map[string]bool{}
	var zones []string
	for niche := range ns {
		if !isListed[niche.Zone] {
			isListed[niche.Zone] = true
			zones = append(zones, niche.Zone)
		}
	}
	slices.Sort(zones)
	return zones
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
