package placement

import (
	"cmp"
	"fmt"
	"slices"
)

// reasons says why each zone has no room under p for another machine of cohort c.
// The wording of a closure or shortage comes from the machine's own class.
func (k *skew) reasons(p *plan, c int, class *Class) []Reason {
	reasons := make([]Reason, len(k.zones))
	for z := range k.zones {
		name := k.zones[z].name
		reasons[z] = Reason{Zone: name, Text: k.reason(p, c, z, class.Zones[name])}
	}
	return reasons
}

func (k *skew) reason(p *plan, c, z int, access Access) string {
	s := k.cohorts[c].shares[z]
	if s == none {
		return cmp.Or(access.Closed, access.Shortage, "no free host fits")
	}
	if _, ok := k.freeHost(p, s); !ok {
		return hostsNeeded(k.shares[s].fits.size())
	}
	return k.tooFarAhead(p, c, z)
}

func hostsNeeded(fitting int) string {
	if fitting == 1 {
		return "the 1 free host that fits is needed by another machine of the group"
	}
	return fmt.Sprintf("the %d free hosts that fit are needed by other machines of the group", fitting)
}

func (k *skew) tooFarAhead(p *plan, c, z int) string {
	objector := k.objector(p, c, z)
	counts := slices.Clone(p.counts)
	counts[z]++
	low, _ := k.emptiest(k.ruleOf[objector], counts)

	var whose, weighted string
	if objector != c {
		whose = " for other new machines here"
	}
	if slices.ContainsFunc(k.zones, func(other zone) bool { return other.step != k.zones[z].step }) {
		weighted = ", before weighting"
	}
	return fmt.Sprintf("max_skew = %d would be exceeded%s, with %d machines here against %d in %s%s",
		k.maxSkew, whose, counts[z], counts[low], k.zones[low].name, weighted)
}
