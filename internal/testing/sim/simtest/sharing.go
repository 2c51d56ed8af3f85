package simtest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// SharingTrial is a MAAS, and two or three groups that fit on it together with at most one host to spare.
type SharingTrial struct {
	*Cloud
	Groups []SharingGroup
}

// SharingGroup is one group of a trial.
type SharingGroup struct {
	Name string
	// Constraints has those of each member.
	Constraints []string
	MaxSkew     int
}

// NewSharingTrial makes each host for one machine, so that a placement is known to exist. A host may
// have tags that its machine does not need, which makes it fit others.
func NewSharingTrial(seed uint64) SharingTrial {
	random := rand.New(rand.NewPCG(seed, 0))
	zones := []string{"z1", "z2", "z3"}
	trial := SharingTrial{Cloud: New(MAAS, zones...)}
	for n := range 2 + random.IntN(2) {
		g := SharingGroup{Name: fmt.Sprintf("group%d", n), MaxSkew: random.IntN(3) / 2}
		tags := someTags(random)
		first := random.IntN(len(zones))
		for i := range 1 + random.IntN(5) {
			zone := zones[(first+i)%len(zones)]
			var terms []string
			if g.MaxSkew == 0 {
				zone = zones[random.IntN(len(zones))]
				if random.IntN(4) == 0 {
					tags = someTags(random)
				}
				if random.IntN(3) == 0 {
					terms = append(terms, "zones="+zone)
				}
			}
			if len(tags) > 0 {
				terms = append(terms, "tags="+strings.Join(tags, ","))
			}
			g.Constraints = append(g.Constraints, strings.Join(terms, " "))
			trial.AddHosts(zone, 1, slices.Compact(slices.Sorted(slices.Values(slices.Concat(tags, someTags(random)))))...)
		}
		trial.Groups = append(trial.Groups, g)
	}
	trial.AddHosts(zones[random.IntN(len(zones))], random.IntN(2), someTags(random)...)
	return trial
}

func someTags(random *rand.Rand) []string {
	return slices.DeleteFunc([]string{"gpu", "nvme", "sriov"}, func(string) bool { return random.IntN(3) > 0 })
}
