package placement

import "slices"

// A splitter checks sol, made under l, against a rule, and returns nothing if it is valid.
// Otherwise it returns narrower limits that each shut out sol, and that between them
// keep every valid solution.
type splitter func(l limits, sol *solution) []limits

// searchBudget bounds the work of a search that could take exponential time, to
// around a second. It is not a deadline because results must be repeatable.
const searchBudget = 5_000_000

// A solver returns the cheapest solution within the limits, or nil, and the work that it took.
type solver func(limits) (*solution, int)

// A search is a branch and bound for the cheapest valid solution.
type search struct {
	solve  solver
	split  splitter
	budget int // the work that it may still do
	best   *solution
}

// A branch is some limits, with the cheapest solution within them, valid or not.
type branch struct {
	limits   limits
	solution *solution
}

// cheapestValid returns the best solution that split accepts. If the budget runs out
// it returns the best so far, which may be nil.
func (m *model) cheapestValid(split splitter, budget int) *solution {
	if slices.ContainsFunc(m.buckets, func(b bucket) bool { return b.mix == contested }) {
		return m.searchLanes(split, budget)
	}
	run := search{solve: m.solve, split: split, budget: budget}
	run.explore([]limits{m.widestLimits()})
	return run.best
}

// explore looks within each of choices for a valid solution that beats the best so far.
func (run *search) explore(choices []limits) {
	for _, next := range run.branches(choices) {
		// Narrower limits never make a solution cheaper, and later branches cost no less.
		if !run.beatsBest(next.solution) {
			return
		}
		narrower := run.split(next.limits, next.solution)
		if len(narrower) == 0 {
			run.best = next.solution
		} else {
			run.explore(narrower)
		}
	}
}

func (run *search) beatsBest(sol *solution) bool {
	return run.best == nil || sol.cost.less(&run.best.cost)
}

// branches solves as many of choices as the budget allows, and returns those that have a solution, cheapest first.
func (run *search) branches(choices []limits) []branch {
	var branches []branch
	for _, l := range choices {
		if run.budget <= 0 {
			break
		}
		sol, work := run.solve(l)
		run.budget -= work
		if sol != nil {
			branches = append(branches, branch{limits: l, solution: sol})
		}
	}
	slices.SortStableFunc(branches, func(a, b branch) int { return a.solution.cost.compare(&b.solution.cost) })
	return branches
}
