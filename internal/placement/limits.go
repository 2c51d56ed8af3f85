package placement

import (
	"maps"
	"slices"
)

// limits narrow a model, to shut out solutions that break a rule which a flow cannot express.
type limits struct {
	// For MaxSkew.
	minInZone, maxInZone []int              // by zone: machines of the whole group
	forbidden            map[setInZone]bool // where no machine may arrive
	// maxLowLevel has, by skew rule, the highest level that the rule's emptiest zone is
	// assumed to end at. The flow ignores it. It lets the search skip levels that it has
	// left to another branch.
	maxLowLevel map[int]int64

	// For vacated hosts, by bucket. They bound the solution's staying and reusing.
	minStaying, maxReusing []int

	// For contested buckets. At least so many machines arrive, and are sure to get hosts that
	// fit them; and at most so many arrive, where there is an entry.
	committed, maxArriving map[setInZone]int
}

// widestLimits shuts out nothing. A zone's maximum is the most that could arrive or
// stay there, which saves the search from trying to fill zones that have no room.
func (m *model) widestLimits() limits {
	l := limits{
		minInZone:   make([]int, len(m.zones)),
		maxInZone:   make([]int, len(m.zones)),
		forbidden:   map[setInZone]bool{},
		maxLowLevel: map[int]int64{},
		committed:   map[setInZone]int{},
		maxArriving: map[setInZone]int{},
		minStaying:  make([]int, len(m.buckets)),
	}
	mayArrive := make([]int, len(m.buckets))
	for _, set := range m.sets {
		for _, b := range set.bucketIn {
			if b != none {
				mayArrive[b] += len(set.machines)
			}
		}
	}
	for b, bucket := range m.buckets {
		if m.listsHosts {
			mayArrive[b] = min(mayArrive[b], bucket.fits.size())
		}
		l.maxInZone[bucket.zone] += mayArrive[b] + bucket.movable
		l.maxReusing = append(l.maxReusing, bucket.movable)
	}
	for z, zone := range m.zones {
		l.maxInZone[z] += zone.fixed
	}
	return l
}

func (l limits) clone() limits {
	return limits{
		minInZone:   slices.Clone(l.minInZone),
		maxInZone:   slices.Clone(l.maxInZone),
		forbidden:   maps.Clone(l.forbidden),
		maxLowLevel: maps.Clone(l.maxLowLevel),
		minStaying:  slices.Clone(l.minStaying),
		maxReusing:  slices.Clone(l.maxReusing),
		committed:   maps.Clone(l.committed),
		maxArriving: maps.Clone(l.maxArriving),
	}
}
