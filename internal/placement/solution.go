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

	// By lane: the free hosts taken for its arrivals, best first.
	hosts [][]int

	// By bucket.
	pooledHosts [][]int // the free hosts taken for a contested bucket as a whole, which may not fit its arrivals
	staying     []int   // movable machines that do not move
	reusing     []int   // machines that take no free host, and so need one that the bucket already had
}

// emptySolution places nothing.
func (m *model) emptySolution() *solution {
	sol := &solution{
		hosts:       make([][]int, len(m.lanes)),
		pooledHosts: make([][]int, len(m.buckets)),
		staying:     make([]int, len(m.buckets)),
		reusing:     make([]int, len(m.buckets)),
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

// bucketCounts returns how many machines each bucket ends with, the fixed ones included.
func (m *model) bucketCounts(sol *solution) []int {
	counts := slices.Clone(sol.staying)
	for b := range m.buckets {
		counts[b] += m.buckets[b].fixed
	}
	for s, arrivals := range sol.arrivals {
		for z, n := range arrivals {
			if n > 0 {
				counts[m.sets[s].bucketIn[z]] += n
			}
		}
	}
	return counts
}

// endingIn returns how many machines of a set arrive in a zone, or stay in it.
func (m *model) endingIn(sol *solution, at setInZone) int {
	set := &m.sets[at.set]
	if !set.isMovable() || m.buckets[set.start].zone != at.zone {
		return sol.arrivals[at.set][at.zone]
	}
	staying := len(set.machines) - sol.unplaced[at.set]
	for _, n := range sol.arrivals[at.set] {
		staying -= n
	}
	return staying
}

// freeHost returns the best host that sol leaves free for lane ln, and whether the
// lane has room. If hosts are not listed, there is always room and the host is none.
func (m *model) freeHost(sol *solution, ln int) (h int, ok bool) {
	if !m.listsHosts {
		return none, true
	}
	lane := &m.lanes[ln]
	return lane.fits.firstNotIn(sol.taken[m.buckets[lane.bucket].zone])
}

// addArrival changes sol so that one unplaced machine of set s arrives at spot.
func (m *model) addArrival(sol *solution, s int, spot spotIndex) {
	z := m.buckets[spot.bucket].zone
	sol.unplaced[s]--
	sol.arrivals[s][z]++
	sol.counts[z]++
	if spot.host != none {
		sol.taken[z].add(spot.host)
		ln := m.sets[s].laneIn[z]
		sol.hosts[ln] = append(sol.hosts[ln], spot.host)
		slices.Sort(sol.hosts[ln])
	}
}
