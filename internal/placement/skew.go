package placement

import (
	"math"
	"slices"
)

// A skew enforces MaxSkew on a model of new machines.
type skew struct {
	*model
	maxSkew    int
	rules      [][]int // the distinct sets of counting zones
	allowances []int64 // by rule: MaxSkew as a difference in level
	ruleOf     []int   // by cohort; none for one that cannot be skewed
}

func newSkew(m *model, maxSkew int) *skew {
	k := &skew{model: m, maxSkew: maxSkew}
	for i := range m.cohorts {
		k.ruleOf = append(k.ruleOf, k.ruleFor(&m.cohorts[i]))
	}
	total := len(m.cohortOf)
	for _, z := range m.zones {
		total += z.fixed
	}
	for _, rule := range k.rules {
		longest := step(0)
		for _, z := range rule {
			longest = max(longest, m.zones[z].step)
		}
		k.allowances = append(k.allowances, longest.level(min(maxSkew, total)))
	}
	return k
}

func (k *skew) ruleFor(c *cohort) int {
	usable := slices.ContainsFunc(c.shares, func(s int) bool { return s != none })
	if k.maxSkew <= 0 || !usable || len(c.counting) == 0 || slices.Equal(c.counting, []int{c.pinnedTo()}) {
		return none
	}
	rule := slices.IndexFunc(k.rules, func(zones []int) bool { return slices.Equal(zones, c.counting) })
	if rule == none {
		rule, k.rules = len(k.rules), append(k.rules, c.counting)
	}
	return rule
}

// bestPlan returns the cheapest plan that keeps to MaxSkew. If the search gives up,
// the plan still keeps to it, and has no room for any one more machine.
func (k *skew) bestPlan(budget int) *plan {
	if k.uniform() {
		budget = math.MaxInt
	}
	p := k.cheapestValid(k.split, budget)
	if p == nil {
		p = k.emptyPlan()
	}
	k.topUp(p)
	return p
}

// uniform reports whether one rule binds every machine that can be placed. Then the
// search only bisects that rule's level, and needs no budget.
func (k *skew) uniform() bool {
	for z := range k.zones {
		if len(k.rules) > 0 && !k.governs(0, z) {
			return false
		}
	}
	return true
}

// governs reports whether the rule binds every machine that can go to zone z.
func (k *skew) governs(rule, z int) bool {
	for i, c := range k.cohorts {
		if c.shares[z] != none && k.ruleOf[i] != rule {
			return false
		}
	}
	return true
}

// emptiest returns the least full of a rule's zones, and its level.
func (k *skew) emptiest(rule int, counts []int) (zone int, level int64) {
	zone, level = none, math.MaxInt64
	for _, z := range k.rules[rule] {
		if l := k.zones[z].step.level(counts[z]); l < level {
			zone, level = z, l
		}
	}
	return zone, level
}

// excess is how far beyond the allowance the counts put zone z for a cohort.
func (k *skew) excess(c, z int, counts []int) int64 {
	if k.ruleOf[c] == none {
		return 0
	}
	_, low := k.emptiest(k.ruleOf[c], counts)
	return k.zones[z].step.level(counts[z]) - low - k.allowances[k.ruleOf[c]]
}

// split is a splitter. A zone is too far ahead of a rule's emptiest zone, so either
// all of the rule's zones reach some level in between, or that zone must give way.
func (k *skew) split(l limits, p *plan) []limits {
	worst, excess := entry{}, int64(0)
	for c, arrivals := range p.arrivals {
		for z, n := range arrivals {
			if n > 0 {
				if e := k.excess(c, z, p.counts); e > excess {
					worst, excess = entry{c, z}, e
				}
			}
		}
	}
	if excess == 0 {
		return nil
	}
	rule := k.ruleOf[worst.cohort]
	_, low := k.emptiest(rule, p.counts)
	_, ceiling := k.emptiest(rule, l.most)
	if assumed, ok := l.ceilings[rule]; ok {
		ceiling = min(ceiling, assumed)
	}
	if low+excess > ceiling {
		return k.atMost(l, rule, ceiling, worst.zone)
	}
	middle := low + (excess+1)/2
	return append(k.atMost(l, rule, middle-1, worst.zone), k.atLeast(l, rule, middle))
}

// atLeast narrows l to plans in which all of the rule's zones reach level.
func (k *skew) atLeast(l limits, rule int, level int64) limits {
	l = l.clone()
	for _, z := range k.rules[rule] {
		step := int64(k.zones[z].step)
		l.least[z] = max(l.least[z], int((level+step-1)/step))
	}
	return l
}

// atMost narrows l to plans in which the rule's emptiest zone does not pass level.
// Zone full is then either capped, or left to machines that the rule does not bind.
func (k *skew) atMost(l limits, rule int, level int64, full int) []limits {
	l = l.clone()
	l.ceilings[rule] = level
	limit := func(z int) int {
		return min(l.most[z], max(k.zones[z].fixed, int((level+k.allowances[rule])/int64(k.zones[z].step))))
	}
	for z := range k.zones {
		if k.governs(rule, z) {
			l.most[z] = limit(z)
		}
	}
	if k.governs(rule, full) {
		return []limits{l}
	}
	barred := l.clone()
	for c, r := range k.ruleOf {
		if r == rule {
			barred.barred[entry{c, full}] = true
		}
	}
	l.most[full] = limit(full)
	return []limits{l, barred}
}

// objector returns a cohort for which zone z would be too far ahead, were a machine
// of cohort c added to it: c itself, one that the plan puts there, or none.
func (k *skew) objector(p *plan, c, z int) int {
	if len(k.rules) == 0 {
		return none
	}
	counts := slices.Clone(p.counts)
	counts[z]++
	if k.excess(c, z, counts) > 0 {
		return c
	}
	for other, arrivals := range p.arrivals {
		if arrivals[z] > 0 && k.excess(other, z, counts) > 0 {
			return other
		}
	}
	return none
}

// topUp adds machines to p one at a time for as long as any fits. It finds nothing
// to add after a search that ran to its end.
func (k *skew) topUp(p *plan) {
	t := k.newTally()
	for c, arrivals := range p.arrivals {
		for z, n := range arrivals {
			if n > 0 {
				t.add(k.cohorts[c].shares[z], n)
			}
		}
	}
	for added := true; added; {
		added = false
		for c := range k.cohorts {
			if p.leftOver[c] > 0 && k.addOne(p, t, c) {
				added = true
			}
		}
	}
}

func (k *skew) addOne(p *plan, t tally, c int) bool {
	at := t.cheapest(c, func(z, s int) (int, bool) {
		h, ok := k.freeHost(p, s)
		return h, ok && k.objector(p, c, z) == none
	})
	if at.share == none {
		return false
	}
	t.add(at.share, 1)
	k.admit(p, c, at)
	return true
}
