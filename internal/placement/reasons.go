package placement

import (
	"cmp"
	"fmt"
	"slices"
)

// reasons says why each zone has no room in sol for another machine of set s.
// The wording of a closure comes from the machine's own class.
func (sr *skewRules) reasons(sol *solution, s int, class *Class) []Reason {
	reasons := make([]Reason, len(sr.zones))
	for z := range sr.zones {
		name := sr.zones[z].name
		reasons[z] = sr.reason(sol, s, z, class.Zones[name])
		reasons[z].Zone = name
	}
	return reasons
}

func (sr *skewRules) reason(sol *solution, s, z int, access Access) Reason {
	ln := sr.sets[s].laneIn[z]
	if ln == none {
		return Reason{Text: cmp.Or(access.Closed, NoHostFits)}
	}
	if _, ok := sr.freeHost(sol, ln); !ok {
		return Reason{
			Text: hostsTakenReason(sr.lanes[ln].fits.size()),
			Gist: "the free hosts that fit are needed by other machines of the group",
		}
	}
	return Reason{Text: sr.maxSkewReason(sol, s, z), Gist: fmt.Sprintf("max_skew = %d would be exceeded", sr.maxSkew)}
}

func hostsTakenReason(fitting int) string {
	if fitting == 1 {
		return "the 1 free host that fits is needed by another machine of the group"
	}
	return fmt.Sprintf("the %d free hosts that fit are needed by other machines of the group", fitting)
}

func (sr *skewRules) maxSkewReason(sol *solution, s, z int) string {
	skewed := sr.setSkewedByAdding(sol, s, z)
	counts := sol.countsWithOneMore(z)
	emptiest, _ := sr.emptiest(sr.ruleOf[skewed], counts)

	var whose, weighted string
	if skewed != s {
		whose = " for other new machines here"
	}
	weightsDiffer := slices.ContainsFunc(sr.zones, func(other zone) bool { return other.step != sr.zones[z].step })
	if weightsDiffer {
		weighted = ", before weighting"
	}
	return fmt.Sprintf("max_skew = %d would be exceeded%s, with %d machines here against %d in %s%s",
		sr.maxSkew, whose, counts[z], counts[emptiest], sr.zones[emptiest].name, weighted)
}
