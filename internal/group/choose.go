package group

import (
	"cmp"
	"slices"
)

// strikeLimit is how many applies must end with a key failing in a zone before it
// starts elsewhere. One failure may be chance, and is not worth an uneven spread.
const strikeLimit = 2

// FirstOrder is how a key that needs a machine is first placed.
func (s State) FirstOrder(d Desired, key string) Order {
	order := Order{Key: key}
	strikes := s.Strikes(key, d.Want(key))
	for _, zone := range SortedKeys(strikes) {
		if strikes[zone] >= strikeLimit {
			order.Avoid = append(order.Avoid, zone)
		}
	}
	return order
}

// Forecast is where the machines that a plan builds would go under some facts.
type Forecast struct {
	*Layout
	// ZoneByKey is the whole group once they are built.
	ZoneByKey map[string]string
	// Unplaced explains, by key, the machines that would find no place.
	Unplaced map[string]string
	taken    map[string]bool
}

// Forecast places the plan's new and repaired machines, counting on the hosts
// that its removals will free.
func (p Plan) Forecast(d Desired, s State, facts Facts) Forecast {
	f := Forecast{ZoneByKey: map[string]string{}, Unplaced: map[string]string{}, taken: map[string]bool{}}
	var leaving []Record
	for _, key := range slices.Concat(p.Remove, p.Keys(Build, Rebuild)) {
		if m := s.Members[key]; m.ID != "" {
			leaving = append(leaving, m.Record)
		}
	}
	for _, left := range s.Retiring {
		leaving = append(leaving, left.Record)
	}
	f.Layout = NewLayout(d, s, facts.Vacating(leaving))

	var orders []Order
	for _, key := range p.Keys() {
		if action := p.Steps[key].Action; action == Build || action == Rebuild {
			orders = append(orders, s.FirstOrder(d, key))
		} else if m := s.Members[key]; m.counts() {
			f.ZoneByKey[key] = m.Zone
		}
	}
	f.place(orders)
	return f
}

func (f Forecast) place(orders []Order) {
	if len(orders) == 0 {
		return
	}
	result := f.Place(f.ZoneByKey, orders, f.taken)
	for key, spot := range result.Spots {
		f.ZoneByKey[key] = spot.Zone
		if spot.Host != "" {
			f.taken[spot.Host] = true
		}
	}
	for key, reasons := range result.Unplaced {
		f.Unplaced[key] = f.Explain(key, reasons)
	}
}

// rehouse places afresh, and together, those of the keys whose zones can no longer
// serve them, and returns them.
func (f Forecast) rehouse(keys []string) (evicted []string) {
	var orders []Order
	for _, key := range keys {
		if f.evicts(key, f.ZoneByKey[key]) {
			evicted, orders = append(evicted, key), append(orders, Order{Key: key})
			delete(f.ZoneByKey, key)
		}
	}
	f.place(orders)
	return evicted
}

// choose picks the rolls, the moves and the first choice of zone for every new machine.
func (p *planner) choose() {
	candidates := p.replaceable()
	if len(p.Stuck) > 0 {
		candidates = nil
	}
	rolled := slices.DeleteFunc(slices.Clone(candidates), func(key string) bool {
		return !p.Steps[key].Outdated || !p.rolls(key)
	})
	built := p.Keys(Build, Rebuild)
	if len(built) == 0 && len(rolled) == 0 && !p.d.Rebalance {
		return
	}

	f := p.Forecast(p.d, p.s, p.s.Snapshot)
	for _, key := range built {
		p.Steps[key] = Step{Action: p.Steps[key].Action, Zone: cmp.Or(f.ZoneByKey[key], p.onlyZone(key))}
	}
	steps := p.planRolls(f, rolled)
	order := rolled
	if p.d.Rebalance {
		order = append(order, p.planMoves(f, candidates, steps)...)
	}
	slices.SortStableFunc(order, p.begunFirst)
	if limit := p.d.Pace().MaxPerApply; limit > 0 && len(order) > limit {
		order, p.Deferred = order[:limit], len(order)-limit
	}
	p.Replace = order
	for _, key := range order {
		p.Steps[key] = steps[key]
	}
}

// onlyZone returns the one zone that the configuration allows the key, if it names just one.
func (p *planner) onlyZone(key string) string {
	if include := p.d.Want(key).Zones.Include; len(include) == 1 {
		if zone, listed := p.s.Snapshot.Zones.Find(include[0]); listed || !slices.Contains(p.d.ZoneAliases, zone.Name) {
			return zone.Name
		}
	}
	return ""
}

// planRolls keeps each machine's zone, unless that can no longer serve it.
func (p *planner) planRolls(f Forecast, keys []string) map[string]Step {
	f.rehouse(keys)
	steps := map[string]Step{}
	for _, key := range keys {
		steps[key] = Step{Action: Roll, Zone: f.ZoneByKey[key]}
	}
	return steps
}

// planMoves adds the moves to steps, and returns the keys that were not there yet.
// A machine that is rolled anyway is the cheapest to move, and an outdated one the next.
func (p *planner) planMoves(f Forecast, candidates []string, steps map[string]Step) (moved []string) {
	candidates = slices.DeleteFunc(slices.Clone(candidates), func(key string) bool {
		zone := p.s.Members[key].Zone
		return f.ZoneByKey[key] != zone || !f.facts.Zones.permits(p.d.Want(key).Zones, zone)
	})
	slices.Reverse(candidates)
	slices.SortStableFunc(candidates, func(a, b string) int {
		return cmp.Or(p.begunFirst(a, b), trueFirst(p.Steps[a].Outdated, p.Steps[b].Outdated))
	})
	for _, move := range f.Moves(f.ZoneByKey, candidates, f.taken) {
		if steps[move.Key].Action == "" {
			moved = append(moved, move.Key)
		}
		steps[move.Key] = Step{Action: cmp.Or(steps[move.Key].Action, Move), Zone: move.To.Zone}
	}
	return moved
}

// begunFirst orders the keys whose replacement exists ahead of the others.
func (p *planner) begunFirst(a, b string) int {
	_, aBegun := p.spare(a)
	_, bBegun := p.spare(b)
	return trueFirst(aBegun, bBegun)
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	default:
		return 1
	}
}
