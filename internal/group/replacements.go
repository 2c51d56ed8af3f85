package group

import (
	"cmp"
	"slices"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/placement"
	"github.com/zoned/terraform-provider-zoned/internal/schedule"
)

// chooseZonesAndReplacements picks the rolls, the moves, and the first choice of zone
// for every new machine. A plan that adopts picks none, since it cannot know the spread.
func (p *planner) chooseZonesAndReplacements() {
	if len(p.Keys(Adopt)) > 0 {
		return
	}
	rebalances := p.state.MayRebalance(p.desired, p.zones)
	candidates := cloud.Keep(p.keys, func(key string) bool {
		hasReason := rebalances || p.Steps[key].Outdated
		return hasReason && p.isReplaceable(key) && !p.mayBeInRenamedZone(key)
	})
	if len(candidates) > 0 && p.leavesSomeUnsound() {
		candidates = nil
	}
	rolled := cloud.Keep(candidates, func(key string) bool { return p.Steps[key].Outdated && p.rollsIfOutdated(key) })
	if len(p.Launches()) == 0 && len(rolled) == 0 && !rebalances {
		return
	}

	zoneByKey, moves := p.forecastFromSnapshot(candidates, rolled)
	for _, key := range p.Launches() {
		step := p.Steps[key]
		step.Zone = cmp.Or(p.state.TieOf(p.desired, key).Zone, zoneByKey[key], p.onlyZone(key))
		p.Steps[key] = step
	}

	steps := map[string]Step{}
	for _, key := range rolled {
		steps[key] = Step{Action: Roll, Zone: zoneByKey[key]}
	}
	for _, move := range moves {
		steps[move.Key] = Step{Action: cmp.Or(steps[move.Key].Action, Move), Zone: move.To.Zone}
	}

	p.Replace = p.inRollOrder(steps)
	if limit := p.desired.Pace().MaxPerApply; limit > 0 {
		// A repair is built from the new spec too, so it counts, or a canary would not be one.
		allowed := min(len(p.Replace), max(0, limit-len(p.Repairs(p.state))))
		p.Deferred = len(p.Replace) - allowed
		p.Replace = p.Replace[:allowed]
	}
	for _, key := range p.Replace {
		p.Steps[key] = steps[key]
	}
}

// forecastFromSnapshot returns the zone that each key is expected in, and the moves that rebalance asks for.
// It returns neither if the snapshot's hosts were read for other constraints. The next refresh reads them for these.
func (p *planner) forecastFromSnapshot(candidates, rolled []string) (map[string]string, []placement.Move) {
	snapshot := p.state.Snapshot
	if snapshot.ListsHosts && !snapshot.Covers(p.desired.DistinctDemands(p.keys)) {
		return nil, nil
	}
	forecast := p.Forecast(p.desired, p.state, snapshot)
	forecast.Relocate(p.Requests(p.desired, p.state, slices.Concat(p.Keys(Evacuate), rolled)))
	if !p.state.MayRebalance(p.desired, p.zones) {
		return forecast.ZoneByKey, nil
	}
	return forecast.ZoneByKey, forecast.Moves(p.movable(forecast, candidates))
}

// leavesSomeUnsound reports whether the plan keeps a member as it is that would hold back a roll.
func (p *planner) leavesSomeUnsound() bool {
	blocked := cloud.Keep(p.Keys(Keep), func(key string) bool {
		return p.isBlocked(key) && !p.isUnevacuated[key]
	})
	heldDown := cloud.Keep(slices.Concat(p.Unconfirmed, blocked), func(key string) bool {
		return !p.state.Members[key].HasRun()
	})
	return len(slices.Concat(p.Stuck, p.Postponed, p.Halting, heldDown)) > 0
}

// onlyZone returns the one zone that the configuration allows the key, if it names just one.
func (p *planner) onlyZone(key string) string {
	include := p.desired.SpecOf(key).Zones.Include
	if len(include) != 1 {
		return ""
	}
	zone, listed := p.zones.Find(include[0])
	mayBeAlias := !listed && slices.Contains(p.desired.ZoneAliases, zone.Name)
	if mayBeAlias || p.desired.Evacuates(zone.Name, p.zones) {
		return ""
	}
	return zone.Name
}

// movable lists the candidates that may stay where they are, the cheapest to move
// first: one whose replacement exists, then an outdated one, then the highest key.
func (p *planner) movable(forecast *schedule.Forecast, candidates []string) []string {
	movable := cloud.Keep(candidates, func(key string) bool {
		machine := p.state.Members[key].Machine
		return forecast.ZoneByKey[key] == machine.Zone && !p.desired.SpecOf(key).excludesZoneOf(machine, p.zones)
	})
	slices.Reverse(movable)
	slices.SortStableFunc(movable, func(a, b string) int {
		return cmp.Or(
			cloud.TrueFirst(p.hasSpare(a), p.hasSpare(b)),
			cloud.TrueFirst(p.Steps[a].Outdated, p.Steps[b].Outdated),
		)
	})
	return movable
}

// inRollOrder lists the keys of the steps a zone at a time. Within a zone, those
// whose replacement has begun come first, and then rolls, and then moves.
func (p *planner) inRollOrder(steps map[string]Step) []string {
	keys := placement.SortedKeys(steps)
	zoneOf := func(key string) string { return p.state.Members[key].Machine.Zone }
	rank := p.rankZones(keys)
	slices.SortStableFunc(keys, func(a, b string) int {
		return cmp.Or(
			cmp.Compare(rank[zoneOf(a)], rank[zoneOf(b)]),
			cloud.TrueFirst(p.hasBegun(a), p.hasBegun(b)),
			cloud.TrueFirst(steps[a].Action == Roll, steps[b].Action == Roll),
		)
	})
	return keys
}

// hasBegun reports whether an earlier apply was cut short while it replaced the key's machine.
func (p *planner) hasBegun(key string) bool {
	return p.hasSpare(key) || p.state.Members[key].Readiness == Unchecked
}

// rankZones orders the zones of the keys. A zone where a replacement has begun goes first,
// and then the excluded ones. The order is otherwise the group's tie order, which does not
// change as a roll goes on, so that one which takes several applies still finishes a zone
// before it starts the next.
func (p *planner) rankZones(keys []string) map[string]int {
	begun := map[string]bool{}
	excluded := map[string]bool{}
	for _, key := range keys {
		machine := p.state.Members[key].Machine
		begun[machine.Zone] = begun[machine.Zone] || p.hasBegun(key)
		excluded[machine.Zone] = excluded[machine.Zone] || p.desired.SpecOf(key).excludesZoneOf(machine, p.zones)
	}
	zones := p.desired.ForScheduling(p.state).InTieOrder(placement.SortedKeys(begun))
	slices.SortStableFunc(zones, func(a, b string) int {
		return cmp.Or(cloud.TrueFirst(begun[a], begun[b]), cloud.TrueFirst(excluded[a], excluded[b]))
	})
	rank := map[string]int{}
	for i, zone := range zones {
		rank[zone] = i
	}
	return rank
}
