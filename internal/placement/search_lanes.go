package placement

import "slices"

// laneBudget bounds the work of a laneSearch, once it has a first solution, to around a second.
const laneBudget = 1_500_000

// polishBudget is the part of a laneSearch's work in which it still looks for solutions that are better only
// in their hosts or in the tie order. Proving that there is none can take far longer than finding the best.
const polishBudget = 200_000

// A laneSearch is the search for a model that has contested buckets.
//
// Such a model can be solved in two ways. With its lanes pooled, the cost is one that no valid solution
// beats, but a machine may count on a host that fits only others of its kind. With the lanes kept apart and
// a pooled solution as the guide, every host fits, but a more even solution may exist. The search ends
// when the two agree, which they do at once where hosts are plentiful. Otherwise it first negotiates,
// which soon finds most answers but proves nothing, and then branches, which misses none.
type laneSearch struct {
	*model
	search
	// polishesAbove is the budget that is left when polishBudget is spent.
	polishesAbove int
}

// searchLanes is cheapestValid for a model that has contested buckets. The first guide, and the
// first solution near it, each have the whole budget, so that as many machines are placed as ever.
func (m *model) searchLanes(split splitter, budget int) *solution {
	run := laneSearch{model: m, search: search{split: split, budget: min(budget, laneBudget)}}
	run.search.solve = m.solverWith(guide{})
	run.polishesAbove = run.budget - polishBudget
	if m.sets[0].isMovable() {
		run.offer(m.withoutMoves())
	}

	widest := m.widestLimits()
	bound := run.cheapestWith(guide{}, widest, budget)
	if bound == nil {
		run.offer(run.cheapestWith(guide{lanes: apart, solution: m.emptySolution()}, widest, budget))
		return run.best
	}
	first := run.cheapestWith(guide{lanes: apart, solution: bound}, widest, budget)
	run.offer(first)
	run.negotiate(bound, first)
	if run.mayImprove(bound) {
		run.exploreLanes([]limits{widest})
	}
	return run.best
}

// solverWith counts the arcs out of the sets as work, since few nodes stand for them when lanes are pooled.
func (m *model) solverWith(g guide) solver {
	return func(l limits) (*solution, int) {
		sol, work := m.solveWith(g, l)
		return sol, work + len(m.sets)*len(m.zones)
	}
}

// withoutMoves is the solution in which every movable machine stays. Moves must improve on it.
func (m *model) withoutMoves() *solution {
	l := m.widestLimits()
	for s := range m.sets {
		for z := range m.zones {
			l.forbidden[setInZone{set: s, zone: z}] = true
		}
	}
	sol, _ := m.solve(l)
	return sol
}

// cheapestWith returns what a plain search finds with the given guide, and charges its work to run.
func (run *laneSearch) cheapestWith(g guide, l limits, budget int) *solution {
	plain := search{solve: run.solverWith(g), split: run.split, budget: budget}
	plain.explore([]limits{l})
	run.budget -= budget - plain.budget
	return plain.best
}

// offer takes nil, or a valid solution in which every host fits.
func (run *laneSearch) offer(sol *solution) {
	if sol != nil && run.beatsBest(sol) {
		run.best = sol
	}
}

// mayImprove reports whether it is worth looking among solutions that cost at least as much as bound.
func (run *laneSearch) mayImprove(bound *solution) bool {
	firstIgnored := aimAgreement
	if run.budget > run.polishesAbove {
		firstIgnored = aimSmallHosts
	}
	return run.best == nil || bound.cost.lessBefore(firstIgnored, &run.best.cost)
}

const (
	// roundsPerMachine ends a negotiation over few machines long before the budget would. There may
	// be nothing to find, which only branching can show.
	roundsPerMachine = 10
	// roundsPerToll is how long tolls last. Once all are high, one more changes little.
	roundsPerToll = 25
)

// negotiate looks for a solution as even as bound, with up to three quarters of the budget. It solves
// with lanes pooled and apart by turns, each near the other's last solution. Whichever has more machines
// in a place than the other pays a higher toll there from then on, so that neither can insist for ever.
func (run *laneSearch) negotiate(bound, first *solution) {
	reserve := run.budget / 4
	widest := run.widestLimits()
	even := bound
	fitting := first
	evenTolls := map[setInZone]int64{}
	fittingTolls := map[setInZone]int64{}
	for round := range roundsPerMachine * run.machineCount() {
		if fitting == nil || !bound.cost.lessBefore(aimAgreement, &run.best.cost) {
			return
		}
		if round%roundsPerToll == 0 {
			clear(evenTolls)
			clear(fittingTolls)
		}
		run.raiseTolls(evenTolls, even, fitting)
		even = run.cheapestWith(guide{lanes: pooled, solution: fitting, tolls: evenTolls}, widest, run.budget-reserve)
		if even == nil {
			return
		}
		run.raiseTolls(fittingTolls, fitting, even)
		fitting = run.cheapestWith(guide{lanes: apart, solution: even, tolls: fittingTolls}, widest, run.budget-reserve)
		run.offer(fitting)
	}
}

// raiseTolls adds one wherever sol has more machines than other.
func (m *model) raiseTolls(tolls map[setInZone]int64, sol, other *solution) {
	for s := range m.sets {
		for z := range m.zones {
			at := setInZone{set: s, zone: z}
			if m.endingIn(sol, at) > m.endingIn(other, at) {
				tolls[at]++
			}
		}
	}
}

// exploreLanes is explore, for solutions that must also give each machine a host that fits it.
func (run *laneSearch) exploreLanes(choices []limits) {
	for _, next := range run.branches(choices) {
		if !run.mayImprove(next.solution) {
			return
		}
		narrower := run.split(next.limits, next.solution)
		if len(narrower) == 0 {
			narrower = run.tryLanes(next.limits, next.solution)
		}
		run.exploreLanes(narrower)
	}
}

// tryLanes offers the solution that is nearest to a pooled one. If a better one may exist
// within l, it returns narrower limits, as a splitter does.
func (run *laneSearch) tryLanes(l limits, bound *solution) []limits {
	unsure := run.uncommitted(l, bound)
	if len(unsure) == 0 {
		run.offer(bound)
		return nil
	}
	near, work := run.solverWith(guide{lanes: apart, solution: bound})(l)
	run.budget -= work
	if near != nil && len(run.split(l, near)) == 0 {
		run.offer(near)
	}
	if !run.mayImprove(bound) {
		return nil
	}

	if near != nil {
		if short := run.shortfalls(l, bound, near); len(short) > 0 {
			at := short[0]
			return splitOnArrivals(l, at, max(near.arrivals[at.set][at.zone], l.committed[at])+1)
		}
	}
	misfit := slices.IndexFunc(unsure, func(at setInZone) bool { return run.lacksFittingHosts(l, bound, at) })
	at := unsure[max(misfit, 0)]
	return splitOnArrivals(l, at, bound.arrivals[at.set][at.zone])
}

// splitOnArrivals returns the limits under which at least n machines arrive, and those under which fewer do.
func splitOnArrivals(l limits, at setInZone, n int) []limits {
	atLeast := l.clone()
	atLeast.committed[at] = n
	fewer := l.clone()
	fewer.maxArriving[at] = n - 1
	return []limits{atLeast, fewer}
}

// uncommitted lists where a pooled solution has arrivals whose hosts may not fit them.
func (m *model) uncommitted(l limits, bound *solution) []setInZone {
	var unsure []setInZone
	for s, arrivals := range bound.arrivals {
		for z, n := range arrivals {
			at := setInZone{set: s, zone: z}
			if n > 0 && m.buckets[m.sets[s].bucketIn[z]].mix == contested && n > l.committed[at] {
				unsure = append(unsure, at)
			}
		}
	}
	return unsure
}

// shortfalls is those of uncommitted where near has fewer arrivals than the pooled solution.
func (m *model) shortfalls(l limits, bound, near *solution) []setInZone {
	return slices.DeleteFunc(m.uncommitted(l, bound), func(at setInZone) bool {
		return near.arrivals[at.set][at.zone] >= bound.arrivals[at.set][at.zone]
	})
}

// lacksFittingHosts reports whether too few of the pooled hosts fit the uncommitted arrivals.
func (m *model) lacksFittingHosts(l limits, bound *solution, at setInZone) bool {
	lane := m.laneOf(at.set, at.zone)
	lacking := bound.arrivals[at.set][at.zone] - l.committed[at]
	for _, h := range bound.pooledHosts[lane.bucket] {
		if lane.fits.has(h) {
			lacking--
		}
	}
	return lacking > 0
}
