package placement

// split is the splitter for MaxSkew.
//
// It takes the zone that is furthest ahead of its rule's emptiest zone, whose level is
// the rule's low level. It then picks a middle level, halfway to the low level that
// would keep the rule. In a valid solution, either all of the rule's zones reach the
// middle level, or the low level ends below it and the zone that is ahead gets less.
func (sr *skewRules) split(l limits, sol *solution) []limits {
	worst, excess := sr.worstExcess(sol)
	if excess == 0 {
		return nil
	}
	rule := sr.ruleOf[worst.set]
	_, lowLevel := sr.emptiest(rule, sol.counts)
	_, maxLowLevel := sr.emptiest(rule, l.maxInZone)
	if assumed, ok := l.maxLowLevel[rule]; ok {
		maxLowLevel = min(maxLowLevel, assumed)
	}
	canCatchUp := lowLevel+excess <= maxLowLevel
	if !canCatchUp {
		return sr.withLowLevelAtMost(l, rule, maxLowLevel, worst.zone)
	}
	middle := lowLevel + (excess+1)/2
	below := sr.withLowLevelAtMost(l, rule, middle-1, worst.zone)
	return append(below, sr.withLowLevelAtLeast(l, rule, middle))
}

// worstExcess returns the arrivals that break their rule by most, and by how much.
// That is 0 if sol keeps every rule.
func (sr *skewRules) worstExcess(sol *solution) (worst setInZone, largest int64) {
	for s, arrivals := range sol.arrivals {
		for z, n := range arrivals {
			if n == 0 {
				continue
			}
			excess := sr.excess(s, z, sol.counts)
			if excess > largest {
				worst = setInZone{set: s, zone: z}
				largest = excess
			}
		}
	}
	return worst, largest
}

// withLowLevelAtLeast narrows l to solutions in which all of the rule's zones reach level.
func (sr *skewRules) withLowLevelAtLeast(l limits, rule int, level int64) limits {
	l = l.clone()
	for _, z := range sr.rules[rule].zones {
		l.minInZone[z] = max(l.minInZone[z], sr.zones[z].step.machinesToReach(level))
	}
	return l
}

// withLowLevelAtMost narrows l to solutions in which the rule's emptiest zone does not
// pass level. That caps every zone in which the rule binds all machines.
//
// If zoneAhead is not such a zone, there are two choices. Either it is capped too, or
// it is left to the machines that the rule does not bind.
func (sr *skewRules) withLowLevelAtMost(l limits, rule int, level int64, zoneAhead int) []limits {
	highLevel := level + sr.rules[rule].maxGap
	capped := l.clone()
	capped.maxLowLevel[rule] = level
	for z := range sr.zones {
		if sr.bindsAllIn(rule, z) {
			sr.capZone(&capped, z, highLevel)
		}
	}
	if sr.bindsAllIn(rule, zoneAhead) {
		return []limits{capped}
	}

	leftToOthers := capped.clone()
	for s := range sr.sets {
		if sr.ruleOf[s] == rule {
			leftToOthers.forbidden[setInZone{set: s, zone: zoneAhead}] = true
		}
	}
	sr.capZone(&capped, zoneAhead, highLevel)
	return []limits{capped, leftToOthers}
}

// capZone changes l so that no arrival takes zone z above level. Its fixed machines
// may already do so.
func (sr *skewRules) capZone(l *limits, z int, level int64) {
	zone := &sr.zones[z]
	allowed := max(zone.fixed, zone.step.machinesWithin(level))
	l.maxInZone[z] = min(l.maxInZone[z], allowed)
}
