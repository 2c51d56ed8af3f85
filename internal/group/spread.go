package group

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/zoned/terraform-provider-zoned/internal/placement"
)

func (l *Layout) weight(zone string) float64 {
	for _, z := range l.problem.Zones {
		if z.Name == zone {
			return cmp.Or(z.Weight, 1)
		}
	}
	return 1
}

// gain is above 0 if moving one machine between the zones would make the counts
// more even, 0 if it would make no difference, and below 0 otherwise.
func (l *Layout) gain(counts map[string]int, from, to string) float64 {
	gain := float64(2*counts[from]-1)/l.weight(from) - float64(2*counts[to]+1)/l.weight(to)
	if math.Abs(gain) < 1e-9 {
		return 0
	}
	return gain
}

// Replacement is a running machine that is to give way to a new one.
type Replacement struct {
	Key    string
	From   string // its zone
	Target string // the zone meant for the new one, or "" for wherever is best
	// Move says that the only point is to reach Target.
	Move bool
}

// evicts reports whether the zone can no longer serve the key.
func (l *Layout) evicts(key, zone string) bool {
	z, listed := l.facts.Zones.Find(zone)
	return !listed || l.never(l.desired.Want(key), z) != ""
}

// Targets returns the zones meant for those of the plan's replacements that are to
// change zone. Machines that cannot stay are placed first and together, as in the
// plan, so that no choice counts a machine in a zone that it is about to leave.
func (l *Layout) Targets(zoneByKey map[string]string, plan Plan) map[string]string {
	f := Forecast{Layout: l, ZoneByKey: maps.Clone(zoneByKey), Unplaced: map[string]string{}, taken: map[string]bool{}}
	evicted := f.rehouse(slices.DeleteFunc(slices.Clone(plan.Replace), func(key string) bool { return plan.Steps[key].Action != Roll }))
	targets := map[string]string{}
	for _, key := range evicted {
		targets[key] = f.ZoneByKey[key]
	}
	if l.desired.Rebalance {
		movable := slices.DeleteFunc(slices.Clone(plan.Replace), func(key string) bool { return slices.Contains(evicted, key) })
		for _, move := range l.Moves(f.ZoneByKey, movable, f.taken) {
			targets[move.Key] = move.To.Zone
		}
	}
	return targets
}

// ReplacementOrders confines one batch of new machines, so that replacing them
// cannot worsen the spread. A move goes to its target or nowhere. A roll goes to
// its target and, if that has no room, to its own zone or one that is as good.
// zoneByKey is the whole group, the batch included.
func (l *Layout) ReplacementOrders(zoneByKey map[string]string, batch []Replacement) []Order {
	all, kinds := map[string]int{}, map[string]map[string]int{}
	for key, zone := range zoneByKey {
		kind := l.desired.Want(key).Kind
		if kinds[kind] == nil {
			kinds[kind] = map[string]int{}
		}
		all[zone]++
		kinds[kind][zone]++
	}

	orders := make([]Order, len(batch))
	for i, r := range batch {
		w := l.desired.Want(r.Key)
		orders[i] = Order{Key: r.Key, Closed: map[string]string{}}
		if !r.Move && l.evicts(r.Key, r.From) {
			if r.Target != "" {
				orders[i].Avoid = slices.DeleteFunc(l.facts.Zones.Names(), func(zone string) bool { return zone == r.Target })
			}
			continue
		}
		var others []string
		for _, zone := range l.facts.Zones.Names() {
			switch {
			case zone == cmp.Or(r.Target, r.From):
			case r.Move:
				orders[i].Closed[zone] = "not the zone that the move is for"
			case zone == r.From:
				orders[i].Avoid = append(orders[i].Avoid, zone)
			case l.gain(all, r.From, zone) >= 0 && l.gain(kinds[w.Kind], r.From, zone) >= 0:
				orders[i].Avoid, others = append(orders[i].Avoid, zone), append(others, zone)
			default:
				orders[i].Closed[zone] = "a replacement here would worsen the spread"
			}
		}
		// The rest of the batch must allow for wherever this one may end up.
		for _, counts := range []map[string]int{all, kinds[w.Kind]} {
			counts[r.From] -= min(1, len(others))
			for _, zone := range others {
				counts[zone]++
			}
		}
	}
	return orders
}

// Moves returns the fewest moves among the candidates, given in order of
// preference, that restore the spread of zoneByKey. Taken hosts are not used.
func (l *Layout) Moves(zoneByKey map[string]string, candidates []string, taken map[string]bool) []placement.Move {
	movable := make([]placement.Movable, len(candidates))
	isCandidate := map[string]bool{}
	for i, key := range candidates {
		class := l.class(l.desired.Want(key), nil, taken)
		movable[i] = placement.Movable{Machine: placement.Machine{Key: key, Class: class}, Zone: zoneByKey[key]}
		isCandidate[key] = true
	}
	fixed := slices.DeleteFunc(l.placed(zoneByKey), func(p placement.Placed) bool { return isCandidate[p.Key] })
	return placement.Rebalance(l.problem, fixed, movable)
}

// Wave returns the keys of spots that can be launched now without exceeding
// max_skew, whichever zones go on to refuse theirs. Where capacity is learnt only
// from refusals, launching everything at once would leave the other zones too
// far ahead, and only destroying sound machines could mend that.
func (l *Layout) Wave(staying map[string]string, spots map[string]placement.Spot) []string {
	keys := SortedKeys(spots)
	if l.desired.MaxSkew == 0 || l.facts.ListsHosts {
		return keys
	}
	counts := map[string]int{}
	for _, zone := range staying {
		counts[zone]++
	}
	level := func(zone string, n int) float64 { return float64(n) / l.weight(zone) }
	floor, lightest := math.Inf(1), math.Inf(1)
	for _, spot := range spots {
		floor, lightest = min(floor, level(spot.Zone, counts[spot.Zone])), min(lightest, l.weight(spot.Zone))
	}
	return slices.DeleteFunc(keys, func(key string) bool {
		zone := spots[key].Zone
		counts[zone]++
		return level(zone, counts[zone]) > floor+float64(l.desired.MaxSkew)/lightest+1e-9
	})
}
