package placement

import (
	"slices"
)

// A modelBuilder makes a model. It adds a bucket or a machine set when first asked
// for it, and returns the same index from then on.
type modelBuilder struct {
	*model
	hostIndexes []hostIndex // by position in Problem.Hosts
	fixedIn     map[kindInZone]int
	bucketFor   map[kindInZone]int
	laneFor     map[laneKey]int // but for the first of each bucket, which most often is the only one
	setFor      map[string]int
}

type kindInZone struct{ kind, zone string }

type laneKey struct {
	bucket int
	fits   string
}

// newModel numbers machines in the order given. startZones has the zone of each if
// they are movable, and is nil if they are new.
func newModel(p Problem, fixed []Placed, machines []Machine, startZones []string) *model {
	mb := newModelBuilder(p, fixed, startZones)
	mb.makeRoomFor(machines)

	templates := map[*Class]machineSet{}
	for _, machine := range machines {
		if _, ok := templates[machine.Class]; !ok {
			templates[machine.Class] = mb.setTemplate(machine.Class)
		}
	}

	type classAndStart struct {
		class *Class
		start int
	}
	known := map[classAndStart]int{} // saves building a set's key for every machine
	mb.setOf = make([]int, len(machines))
	for i, machine := range machines {
		start := none
		if startZones != nil {
			start = mb.startBucket(machine.Class.Kind, startZones[i])
			mb.buckets[start].movable++
		}
		key := classAndStart{class: machine.Class, start: start}
		s, ok := known[key]
		if !ok {
			s = mb.findOrAddSet(templates[machine.Class], start)
			known[key] = s
		}
		mb.setOf[i] = s
		mb.sets[s].machines = append(mb.sets[s].machines, i)
	}
	mb.setMixes()
	return mb.model
}

func newModelBuilder(p Problem, fixed []Placed, startZones []string) *modelBuilder {
	movableIn := map[string]int{}
	for _, name := range startZones {
		movableIn[name]++
	}
	mb := &modelBuilder{
		model:     &model{listsHosts: p.ListsHosts, zones: newZones(p, fixed, movableIn)},
		fixedIn:   map[kindInZone]int{},
		bucketFor: map[kindInZone]int{},
		laneFor:   map[laneKey]int{},
		setFor:    map[string]int{},
	}
	if p.ListsHosts {
		mb.hostIndexes = addHostsToZones(mb.zones, p.Hosts)
	}
	for _, machine := range fixed {
		mb.fixedIn[kindInZone{kind: machine.Kind, zone: machine.Zone}]++
	}
	return mb
}

// makeRoomFor saves copying the buckets and lanes as they grow, since there may be 100,000 of each.
func (mb *modelBuilder) makeRoomFor(machines []Machine) {
	kinds := map[string]bool{}
	for _, machine := range machines {
		kinds[machine.Class.Kind] = true
	}
	mostBuckets := len(kinds) * len(mb.zones)
	mb.buckets = make([]bucket, 0, mostBuckets)
	mb.lanes = make([]lane, 0, mostBuckets)
}

// setTemplate returns a machine set with only what the class decides: bucketIn, laneIn and skewZones.
func (mb *modelBuilder) setTemplate(class *Class) machineSet {
	set := machineSet{bucketIn: slices.Repeat([]int{none}, len(mb.zones))}
	set.laneIn = slices.Clone(set.bucketIn)
	for z, fits := range mb.fitsByZone(class) {
		if !mb.zones[z].listed {
			continue
		}
		access := class.Zones[mb.zones[z].name]
		if access.Counts {
			set.skewZones = append(set.skewZones, z)
		}
		open := access.Closed == ""
		hasRoom := !mb.listsHosts || fits.size() > 0
		if open && hasRoom {
			set.bucketIn[z] = mb.findOrAddBucket(class.Kind, z)
			set.laneIn[z] = mb.findOrAddLane(set.bucketIn[z], fits)
		}
	}
	return set
}

// fitsByZone returns the hosts of each zone that fit the class.
func (mb *modelBuilder) fitsByZone(class *Class) []hostSet {
	fits := make([]hostSet, len(mb.zones))
	if !mb.listsHosts {
		return fits
	}
	// The sets lie side by side, since the solver reads them in turn.
	words := 0
	for z := range fits {
		words += wordsFor(len(mb.zones[z].hosts))
	}
	unused := make(hostSet, words)
	for z := range fits {
		n := wordsFor(len(mb.zones[z].hosts))
		fits[z] = unused[:n:n]
		unused = unused[n:]
	}
	for _, i := range class.Hosts {
		index := mb.hostIndexes[i]
		if index.zone != none {
			fits[index.zone].add(index.host)
		}
	}
	return fits
}

func (mb *modelBuilder) findOrAddBucket(kind string, z int) int {
	where := kindInZone{kind: kind, zone: mb.zones[z].name}
	if b, ok := mb.bucketFor[where]; ok {
		return b
	}
	b := len(mb.buckets)
	mb.buckets = append(mb.buckets, bucket{zone: z, fixed: mb.fixedIn[where]})
	mb.bucketFor[where] = b
	return b
}

func (mb *modelBuilder) findOrAddLane(b int, fits hostSet) int {
	bucket := &mb.buckets[b]
	if len(bucket.lanes) == 0 {
		bucket.fits = fits
		return mb.addLane(b, fits)
	}
	if first := bucket.lanes[0]; slices.Equal(mb.lanes[first].fits, fits) {
		return first
	}
	key := laneKey{bucket: b, fits: fits.key()}
	if _, ok := mb.laneFor[key]; !ok {
		bucket.fits = bucket.fits.union(fits)
		mb.laneFor[key] = mb.addLane(b, fits)
	}
	return mb.laneFor[key]
}

func (mb *modelBuilder) addLane(b int, fits hostSet) int {
	ln := len(mb.lanes)
	mb.lanes = append(mb.lanes, lane{bucket: b, fits: fits})
	mb.buckets[b].lanes = append(mb.buckets[b].lanes, ln)
	return ln
}

// startBucket returns the bucket of a movable machine. If no machine of the kind may
// arrive in its zone, no host fits that bucket.
func (mb *modelBuilder) startBucket(kind, zoneName string) int {
	z, _ := findZone(mb.zones, zoneName)
	b := mb.findOrAddBucket(kind, z)
	if len(mb.buckets[b].lanes) == 0 {
		mb.buckets[b].fits = newHostSet(len(mb.zones[z].hosts))
	}
	return b
}

// setMixes needs every bucket and lane to have been added.
func (mb *modelBuilder) setMixes() {
	bucketsIn := make([]int, len(mb.zones))
	for _, bucket := range mb.buckets {
		bucketsIn[bucket.zone]++
	}
	for b := range mb.buckets {
		bucket := &mb.buckets[b]
		switch {
		case len(bucket.lanes) <= 1:
			bucket.mix = uniform
		case bucketsIn[bucket.zone] == 1:
			bucket.mix = mixedAlone
		default:
			bucket.mix = contested
		}
	}
}

// findOrAddSet returns the set of the machines that match template and begin in bucket start.
func (mb *modelBuilder) findOrAddSet(template machineSet, start int) int {
	set := template
	set.start = start
	if set.isMovable() {
		// A machine cannot arrive in the zone that it is already in.
		set.bucketIn = slices.Clone(set.bucketIn)
		set.bucketIn[mb.buckets[start].zone] = none
		set.laneIn = slices.Clone(set.laneIn)
		set.laneIn[mb.buckets[start].zone] = none
	}
	key := set.key()
	if s, ok := mb.setFor[key]; ok {
		return s
	}
	s := len(mb.sets)
	mb.sets = append(mb.sets, set)
	mb.setFor[key] = s
	for _, b := range set.bucketIn {
		if b != none {
			mb.buckets[b].sets++
		}
	}
	return s
}
