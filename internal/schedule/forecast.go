package schedule

import (
	"maps"
	"slices"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/placement"
)

// Forecast is where a group's machines would be after some launches. Each of its
// methods builds on what the earlier ones placed.
type Forecast struct {
	*Scheduler
	ZoneByKey map[string]string
	// Unplaced explains, by key, the machines that would find no place.
	Unplaced map[string]Reasons

	usedHosts []string
}

// Forecast starts from the zones of the machines that exist.
func (s *Scheduler) Forecast(zoneByKey map[string]string) *Forecast {
	f := &Forecast{Scheduler: s, ZoneByKey: map[string]string{}, Unplaced: map[string]Reasons{}}
	maps.Copy(f.ZoneByKey, zoneByKey)
	return f
}

// Add places new machines, all together.
func (f *Forecast) Add(requests []Request) {
	if len(requests) == 0 {
		return
	}
	result := f.Place(f.ZoneByKey, requests, f.usedHosts)
	for key, spot := range result.Spots {
		f.ZoneByKey[key] = spot.Zone
		if spot.Host != "" {
			f.usedHosts = append(f.usedHosts, spot.Host)
		}
	}
	for key, reasons := range result.Unplaced {
		f.Unplaced[key] = f.Explain(key, reasons)
	}
}

// Relocate places afresh the machines whose zones can no longer serve them, and
// returns their keys. They are placed together, so that no choice counts a machine
// in a zone that it is about to leave.
func (f *Forecast) Relocate(requests []Request) []string {
	leaving := cloud.Keep(requests, func(r Request) bool { return f.MustLeave(r.Key, f.ZoneByKey[r.Key]) })
	var keys []string
	for _, request := range leaving {
		keys = append(keys, request.Key)
		delete(f.ZoneByKey, request.Key)
	}
	f.Add(leaving)
	return keys
}

// Moves returns the fewest moves that restore the spread. The candidates are given
// in order of preference.
func (f *Forecast) Moves(candidates []string) []placement.Move {
	used := newHostSet(f.usedHosts)
	movable := make([]placement.Movable, len(candidates))
	for i, key := range candidates {
		machine := placement.Machine{Key: key, Class: f.class(f.group.DemandOf(key), nil, used)}
		movable[i] = placement.Movable{Machine: machine, Zone: f.ZoneByKey[key]}
	}
	isCandidate := cloud.SetOf(candidates)
	fixed := slices.DeleteFunc(f.placed(f.ZoneByKey), func(p placement.Placed) bool { return isCandidate[p.Key] })
	return placement.Rebalance(f.problem, fixed, movable)
}

// surgeQuestion holds all that decides whether a machine can be surged.
type surgeQuestion struct{ shape, spreadKey, zones, from string }

// SurgeShortage explains, by key, the replacements whose new machine would find no
// host while the old one still runs, even if it were the only one to look.
func (f *Forecast) SurgeShortage(keys []string) map[string]Reasons {
	short := map[string]Reasons{}
	if !f.inventory.ListsHosts {
		return short
	}
	answers := map[surgeQuestion]Reasons{}
	for _, key := range keys {
		demand := f.group.DemandOf(key)
		question := surgeQuestion{
			shape: demand.Shape, spreadKey: demand.SpreadKey, zones: demand.Zones.String(), from: f.ZoneByKey[key],
		}
		if _, answered := answers[question]; !answered {
			answers[question] = f.whyNoSurge(key)
		}
		if len(answers[question]) > 0 {
			short[key] = answers[question]
		}
	}
	return short
}

// hasSpareHost reports whether the key's own zone is sure to take its next machine, which saves a solve.
func (f *Forecast) hasSpareHost(key string) bool {
	if f.group.MaxSkew > 0 || len(f.group.Ties) > 0 {
		return false
	}
	demand := f.group.DemandOf(key)
	zone, listed := f.findZone(f.ZoneByKey[key])
	return listed && f.whyIneligible(demand, zone) == "" && !f.lacksFreeHost(demand, f.ZoneByKey[key])
}

func (f *Forecast) whyNoSurge(key string) Reasons {
	if f.hasSpareHost(key) {
		return nil
	}
	requests := f.ReplacementRequests(f.ZoneByKey, []Replacement{{Key: key, From: f.ZoneByKey[key]}})
	others := maps.Clone(f.ZoneByKey)
	delete(others, key)
	reasons, unplaced := f.Place(others, requests, nil).Unplaced[key]
	if !unplaced {
		return nil
	}
	return f.Explain(key, reasons)
}
