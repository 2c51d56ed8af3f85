package placement

import "slices"

// Assign places machines, whose keys must differ, beside the existing ones. In order
// of importance, it:
//
//  1. places as many as it can;
//  2. spreads like machines evenly, by the least sum of n²/weight over kinds and zones;
//  3. spreads the whole group evenly, by the same measure;
//  4. uses the fewest failed hosts;
//  5. uses the least special hosts, by the sum of their Specialness;
//  6. follows the tie order: load, then hash;
//  7. uses the smallest hosts, then the lowest IDs.
//
// Within a class, keys in natural order get zones in the order that the zones fill,
// and the highest keys are the ones left unplaced. So with one class and no MaxSkew,
// adding a higher key moves no other.
//
// MaxSkew is never exceeded. The result is optimal without it, and when the same
// zones count for every class. With other classes, such as those pinned to one zone,
// it is optimal unless a search runs out of a fixed amount of work, which takes a
// large group over many zones; even then no machine is left unplaced that could
// simply be added.
//
// Classes of one kind may fit different hosts. That changes nothing above unless other
// kinds may use the same zones, which takes another search with a fixed amount of work.
// Should it run out, as many machines are placed as without it, but less evenly than they
// might be. Aims 4 to 6 get only a small part of that work, and aim 7 then decides only
// among the hosts of the zones chosen.
func Assign(p Problem, existing []Placed, machines []Machine) Result {
	result, _ := assign(p, existing, machines, searchBudget)
	return result
}

// assign is Assign with a given budget for the search. It also returns the work that it took.
func assign(p Problem, existing []Placed, machines []Machine, budget int) (Result, int) {
	machines = slices.Clone(machines)
	slices.SortFunc(machines, func(a, b Machine) int { return CompareKeys(a.Key, b.Key) })
	m := newModel(p, existing, machines, nil)
	rules := newSkewRules(m, p.MaxSkew)
	best := rules.bestSolution(budget)

	result := Result{Spots: make(map[string]Spot, len(machines)), Unplaced: map[string][]Reason{}}
	reasons := map[*Class][]Reason{}
	for i, spot := range m.chooseSpots(best) {
		machine := machines[i]
		if spot.exists() {
			result.Spots[machine.Key] = m.namedSpot(spot)
			continue
		}
		if reasons[machine.Class] == nil {
			reasons[machine.Class] = rules.reasons(best, m.setOf[i], machine.Class)
		}
		result.Unplaced[machine.Key] = reasons[machine.Class]
	}
	return result, m.workDone
}
