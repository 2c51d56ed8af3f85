package placement

// none stands for a missing index.
const none = -1

// A model is a problem in canonical form: whatever the order of the input, equal
// problems give equal models.
//
// Its parts refer to each other by index. Throughout the package z is the index of a
// zone, b of a bucket, s of a machine set, and h of a host within its zone.
type model struct {
	listsHosts bool
	zones      []zone
	buckets    []bucket
	sets       []machineSet
	setOf      []int // by machine
}

// machineCount is the number of new or movable machines.
func (m *model) machineCount() int { return len(m.setOf) }

// A bucket is the machines of one kind in one zone.
type bucket struct {
	zone    int
	fixed   int     // how many fixed machines are here
	movable int     // how many movable machines start here
	fits    hostSet // empty unless hosts are listed
}

// A machineSet is machines that are interchangeable, whatever *Class they came with.
type machineSet struct {
	machines  []int // ascending
	bucketIn  []int // by zone: the bucket that they may arrive in, or none
	skewZones []int // the zones that count toward MaxSkew
	start     int   // the bucket that they are in now; none for new machines
}

func (set *machineSet) isMovable() bool { return set.start != none }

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
