package placement

import (
	"math"
	"slices"
)

// skewRules is MaxSkew applied to a model of new machines. Machine sets may differ in
// the zones that count for them, and each such list of zones is one rule.
type skewRules struct {
	*model
	maxSkew int
	rules   []skewRule
	ruleOf  []int // by machine set; none for one that cannot exceed MaxSkew
}

// A skewRule says that a machine may only arrive in a zone whose level ends at most
// maxGap above that of the emptiest of zones.
type skewRule struct {
	zones  []int
	maxGap int64
}

func newSkewRules(m *model, maxSkew int) *skewRules {
	sr := &skewRules{model: m, maxSkew: maxSkew}
	for s := range m.sets {
		rule := none
		if sr.canExceed(&m.sets[s]) {
			rule = sr.findOrAddRule(m.sets[s].skewZones)
		}
		sr.ruleOf = append(sr.ruleOf, rule)
	}
	return sr
}

// canExceed reports whether the machines of a set could exceed MaxSkew at all.
func (sr *skewRules) canExceed(set *machineSet) bool {
	if sr.maxSkew <= 0 || len(set.skewZones) == 0 {
		return false
	}
	canArrive := slices.ContainsFunc(set.bucketIn, func(b int) bool { return b != none })
	onlyOwnZoneCounts := slices.Equal(set.skewZones, []int{set.pinnedTo()})
	return canArrive && !onlyOwnZoneCounts
}

func (sr *skewRules) findOrAddRule(zones []int) int {
	for i, rule := range sr.rules {
		if slices.Equal(rule.zones, zones) {
			return i
		}
	}
	sr.rules = append(sr.rules, skewRule{zones: zones, maxGap: sr.maxGapAmong(zones)})
	return len(sr.rules) - 1
}

// maxGapAmong converts MaxSkew, which counts machines in the zone of least weight, to
// a difference in level.
func (sr *skewRules) maxGapAmong(zones []int) int64 {
	var largest step
	for _, z := range zones {
		largest = max(largest, sr.zones[z].step)
	}
	// A gap above the highest level that any zone could reach allows nothing more, and could overflow.
	var highestLevel int64
	for _, zone := range sr.zones {
		highestLevel = max(highestLevel, zone.step.level(zone.fixed+sr.machineCount()))
	}
	return largest.level(min(sr.maxSkew, largest.machinesToReach(highestLevel)))
}

// bestSolution returns the cheapest solution that keeps to MaxSkew. If the search gives
// up, the solution still keeps to it, and has no room for any one more machine.
func (sr *skewRules) bestSolution(budget int) *solution {
	if sr.sameForAllMachines() {
		// The search then only bisects one level, which is always quick.
		budget = math.MaxInt
	}
	var sol *solution
	if len(sr.rules) > 0 || !sr.leavesNoChoice() {
		sol = sr.cheapestValid(sr.split, budget)
	}
	if sol == nil {
		sol = sr.emptySolution()
	}
	sr.addWhatStillFits(sol)
	return sol
}

// sameForAllMachines reports whether there is no rule, or one that binds every machine
// that can be placed.
func (sr *skewRules) sameForAllMachines() bool {
	if len(sr.rules) == 0 {
		return true
	}
	for z := range sr.zones {
		if !sr.bindsAllIn(0, z) {
			return false
		}
	}
	return true
}

// bindsAllIn reports whether the rule binds every machine that can go to zone z.
func (sr *skewRules) bindsAllIn(rule, z int) bool {
	for s, set := range sr.sets {
		if set.bucketIn[z] != none && sr.ruleOf[s] != rule {
			return false
		}
	}
	return true
}

// emptiest returns the least full of a rule's zones, and its level.
func (sr *skewRules) emptiest(rule int, counts []int) (zone int, lowLevel int64) {
	zone = none
	lowLevel = math.MaxInt64
	for _, z := range sr.rules[rule].zones {
		level := sr.zones[z].step.level(counts[z])
		if level < lowLevel {
			zone = z
			lowLevel = level
		}
	}
	return zone, lowLevel
}

// excess is how far the counts put the level of zone z above what the rule of set s
// allows. It is above zero only if the rule is broken.
func (sr *skewRules) excess(s, z int, counts []int) int64 {
	rule := sr.ruleOf[s]
	if rule == none {
		return 0
	}
	_, lowLevel := sr.emptiest(rule, counts)
	gap := sr.zones[z].step.level(counts[z]) - lowLevel
	return gap - sr.rules[rule].maxGap
}

// setSkewedByAdding returns a set whose rule would be broken if one more machine of set s
// arrived in zone z. That is s itself, another set that sol puts there, or none.
func (sr *skewRules) setSkewedByAdding(sol *solution, s, z int) int {
	if len(sr.rules) == 0 {
		return none
	}
	counts := sol.countsWithOneMore(z)
	if sr.excess(s, z, counts) > 0 {
		return s
	}
	for other, arrivals := range sol.arrivals {
		if arrivals[z] > 0 && sr.excess(other, z, counts) > 0 {
			return other
		}
	}
	return none
}

// addWhatStillFits adds unplaced machines to sol one at a time, for as long as any
// fits. It finds nothing to add after a search that ran to its end.
func (sr *skewRules) addWhatStillFits(sol *solution) {
	t := sr.newTally()
	for s, arrivals := range sol.arrivals {
		for z, n := range arrivals {
			if n > 0 {
				t.add(sr.sets[s].bucketIn[z], n)
			}
		}
	}
	for {
		added := sr.addOneOfEachSet(sol, t)
		if added == 0 {
			return
		}
	}
}

// addOneOfEachSet adds to sol and to t an unplaced machine of each set that has room
// for one. It returns how many it added.
func (sr *skewRules) addOneOfEachSet(sol *solution, t tally) int {
	added := 0
	for s := range sr.sets {
		if sol.unplaced[s] == 0 {
			continue
		}
		spot := t.cheapestSpot(s, func(z, ln int) (int, bool) {
			h, hasRoom := sr.freeHost(sol, ln)
			return h, hasRoom && sr.setSkewedByAdding(sol, s, z) == none
		})
		if spot.exists() {
			t.add(spot.bucket, 1)
			sr.addArrival(sol, s, spot)
			added++
		}
	}
	return added
}
