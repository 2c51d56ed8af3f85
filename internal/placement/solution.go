package placement

import "slices"

// A solution is a placement in numbers. It does not say which machine goes where.
type solution struct {
	cost cost

	// By machine set.
	arrivals [][]int // then by zone
	unplaced []int

	// By zone.
	counts []int // machines of the whole group
	taken  []hostSet

	// By bucket.
	hosts   [][]int // the free hosts taken for its arrivals, best first
	staying []int   // movable machines that do not move
	reusing []int   // machines that take no free host, and so need one that the bucket already had
}

// emptySolution places nothing.
func (m *model) emptySolution() *solution {
	sol := &solution{
		hosts:   make([][]int, len(m.buckets)),
		staying: make([]int, len(m.buckets)),
		reusing: make([]int, len(m.buckets)),
	}
	for _, set := range m.sets {
		sol.arrivals = append(sol.arrivals, make([]int, len(m.zones)))
		sol.unplaced = append(sol.unplaced, len(set.machines))
	}
	for _, zone := range m.zones {
		sol.counts = append(sol.counts, zone.fixed)
		sol.taken = append(sol.taken, newHostSet(len(zone.hosts)))
	}
	return sol
}

// countsWithOneMore returns the counts that one more machine in zone z would give.
func (sol *solution) countsWithOneMore(z int) []int {
	counts := slices.Clone(sol.counts)
	counts[z]++
	return counts
}

// freeHost returns the best host that sol leaves free for bucket b, and whether the
// bucket has room. If hosts are not listed, there is always room and the host is none.
func (m *model) freeHost(sol *solution, b int) (h int, ok bool) {
	if !m.listsHosts {
		return none, true
	}
	bucket := &m.buckets[b]
	return bucket.fits.firstNotIn(sol.taken[bucket.zone])
}

// addArrival changes sol so that one unplaced machine of set s arrives at spot.
func (m *model) addArrival(sol *solution, s int, spot spotIndex) {
	z := m.buckets[spot.bucket].zone
	sol.unplaced[s]--
	sol.arrivals[s][z]++
	sol.counts[z]++
	if spot.host != none {
		sol.taken[z].add(spot.host)
		sol.hosts[spot.bucket] = append(sol.hosts[spot.bucket], spot.host)
		slices.Sort(sol.hosts[spot.bucket])
	}
}
