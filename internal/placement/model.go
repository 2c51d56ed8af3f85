package placement

import (
	"cmp"
	"encoding/binary"
	"slices"
)

// none stands for a missing index.
const none = -1

// A model is a problem in canonical form: whatever the order of the input, equal
// problems give equal models.
//
// Its parts refer to each other by index. Throughout the package z is the index of a
// zone, b of a bucket, ln of a lane, s of a machine set, and h of a host within its zone.
type model struct {
	listsHosts bool
	zones      []zone
	buckets    []bucket
	lanes      []lane
	sets       []machineSet
	setOf      []int // by machine
	// workDone adds up the work of all its solves.
	workDone int
}

// machineCount is the number of new or movable machines.
func (m *model) machineCount() int { return len(m.setOf) }

// A bucket is the machines of one kind in one zone.
type bucket struct {
	zone    int
	fixed   int     // how many fixed machines are here
	movable int     // how many movable machines start here
	sets    int     // how many machine sets may arrive
	lanes   []int   // none if no machine may arrive
	fits    hostSet // the hosts that fit any of its lanes
	mix     mix
}

// isPrivate reports whether all the machines that can end in the bucket are arrivals of one set.
func (b *bucket) isPrivate() bool { return b.sets == 1 && b.movable == 0 && b.mix == uniform }

// A mix says whether the machines that may arrive in a bucket fit the same hosts, and so
// how the flow can charge for the bucket's unevenness.
type mix int

const (
	// uniform is a bucket of at most one lane. The charge is made on the way to the hosts.
	uniform mix = iota
	// mixedAlone is a bucket of several lanes, and the only one of its zone. All that passes
	// through the zone is the bucket's, so the charge is made there.
	mixedAlone
	// contested is a bucket of several lanes in a zone that has other buckets. No flow can
	// both charge for it and keep its lanes apart; see laneSearch.
	contested
)

// A lane is those machines arriving in one bucket that fit the same hosts, and so may swap them freely.
type lane struct {
	bucket int
	fits   hostSet // empty unless hosts are listed
}

// laneOf returns the lane of set s in zone z, which must have one.
func (m *model) laneOf(s, z int) *lane { return &m.lanes[m.sets[s].laneIn[z]] }

// A machineSet is machines that are interchangeable, whatever *Class they came with.
type machineSet struct {
	machines  []int // ascending
	bucketIn  []int // by zone: the bucket that they may arrive in, or none
	laneIn    []int // by zone: their lane in that bucket, or none
	skewZones []int // the zones that count toward MaxSkew
	start     int   // the bucket that they are in now; none for new machines
}

func (set *machineSet) isMovable() bool { return set.start != none }

// key is equal for sets of one model whose machines are interchangeable.
func (set *machineSet) key() string {
	key := binary.AppendVarint(nil, int64(set.start))
	for _, n := range slices.Concat(set.laneIn, set.skewZones) {
		key = binary.AppendVarint(key, int64(n))
	}
	return string(key)
}

// pinnedTo returns the set's only usable zone, or none if it has more or fewer.
func (set *machineSet) pinnedTo() int {
	only := none
	for z, b := range set.bucketIn {
		if b == none {
			continue
		}
		if only != none {
			return none
		}
		only = z
	}
	return only
}

// A setInZone stands for the machines of one set that arrive in one zone.
type setInZone struct{ set, zone int }

func (at setInZone) compare(other setInZone) int {
	return cmp.Or(cmp.Compare(at.set, other.set), cmp.Compare(at.zone, other.zone))
}

// leavesNoChoice reports whether each machine fits at most one host, and no other fits that one, as
// when every key keeps its host. A flow would take time that grows with the square of their number.
func (m *model) leavesNoChoice() bool {
	if !m.listsHosts {
		return false
	}
	isWanted := map[hostIndex]bool{}
	for _, set := range m.sets {
		choices := 0
		for z, ln := range set.laneIn {
			if ln == none {
				continue
			}
			fits := m.lanes[ln].fits
			choices += fits.size() * len(set.machines)
			h, _ := fits.firstIn(fits)
			host := hostIndex{zone: z, host: h}
			if choices > 1 || isWanted[host] {
				return false
			}
			isWanted[host] = true
		}
	}
	return true
}
