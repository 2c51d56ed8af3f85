package placement

import (
	"maps"
	"slices"
)

// limits narrow a model, to shut out plans that break a rule which a flow cannot express.
type limits struct {
	least, most []int          // by zone: machines of the whole group
	barred      map[entry]bool // where no machine may arrive
	ceilings    map[int]int64  // by skew rule: how full its emptiest zone is taken to end, at most

	leastStaying, mostReused []int // by share
}

type entry struct{ cohort, zone int }

// widestLimits shuts out nothing. A zone's maximum is as low as is easy to see,
// which saves the search from trying to fill zones that have no room.
func (m *model) widestLimits() limits {
	l := limits{
		least:        make([]int, len(m.zones)),
		most:         make([]int, len(m.zones)),
		barred:       map[entry]bool{},
		ceilings:     map[int]int64{},
		leastStaying: make([]int, len(m.shares)),
	}
	wanted := make([]int, len(m.shares))
	for _, c := range m.cohorts {
		for _, s := range c.shares {
			if s != none {
				wanted[s] += len(c.machines)
			}
		}
	}
	for i, s := range m.shares {
		if m.listsHosts {
			wanted[i] = min(wanted[i], s.fits.size())
		}
		l.most[s.zone] += wanted[i] + s.residents
		l.mostReused = append(l.mostReused, s.residents)
	}
	for i, z := range m.zones {
		l.most[i] += z.fixed
	}
	return l
}

func (l limits) clone() limits {
	return limits{
		least: slices.Clone(l.least), most: slices.Clone(l.most),
		barred: maps.Clone(l.barred), ceilings: maps.Clone(l.ceilings),
		leastStaying: slices.Clone(l.leastStaying), mostReused: slices.Clone(l.mostReused),
	}
}

// A splitter returns nothing if p, made under l, is valid. Otherwise it returns
// narrower limits that each shut out p, and between them keep every valid plan.
type splitter func(l limits, p *plan) []limits

// searchBudget bounds the work of a search that could take exponential time, to
// around a second. It is not a deadline because results must be repeatable.
const searchBudget = 5_000_000

// A search is a branch and bound for the cheapest valid plan.
type search struct {
	model  *model
	split  splitter
	budget int
	best   *plan
}

// cheapestValid returns the best plan that split accepts. If the budget runs out
// it returns the best so far, which may be nil.
func (m *model) cheapestValid(split splitter, budget int) *plan {
	s := search{model: m, split: split, budget: budget}
	s.explore([]limits{m.widestLimits()})
	return s.best
}

func (s *search) explore(choices []limits) {
	type branch struct {
		limits limits
		plan   *plan
	}
	var branches []branch
	for _, l := range choices {
		if s.budget <= 0 {
			break
		}
		p, work := s.model.solve(l)
		if s.budget -= work; p != nil {
			branches = append(branches, branch{l, p})
		}
	}
	slices.SortStableFunc(branches, func(a, b branch) int { return a.plan.cost.compare(&b.plan.cost) })
	for _, b := range branches {
		if s.best != nil && !b.plan.cost.less(&s.best.cost) {
			return
		}
		if narrower := s.split(b.limits, b.plan); len(narrower) > 0 {
			s.explore(narrower)
		} else {
			s.best = b.plan
		}
	}
}
