package placement

import (
	"fmt"
	"slices"
)

// A modelBuilder makes a model. It adds a bucket or a machine set when first asked
// for it, and returns the same index from then on.
type modelBuilder struct {
	*model
	hostIndexes []hostIndex // by position in Problem.Hosts
	fixedIn     map[kindInZone]int
	bucketFor   map[bucketKey]int
	lastBucket  map[kindInZone]int // the one added last, whichever hosts it fits
	setFor      map[string]int
}

type kindInZone struct{ kind, zone string }

// A bucketKey keeps apart classes of one kind that fit different hosts of a zone,
// since the machines of one bucket may swap hosts freely.
type bucketKey struct {
	kindInZone
	fits string
}

// newModel numbers machines in the order given. startZones has the zone of each if
// they are movable, and is nil if they are new.
func newModel(p Problem, fixed []Placed, machines []Machine, startZones []string) *model {
	mb := newModelBuilder(p, fixed, startZones)

	// The buckets that machines may arrive in are added first, so that a movable machine
	// is counted in the same bucket as the like machines that arrive beside it.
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
	return mb.model
}

func newModelBuilder(p Problem, fixed []Placed, startZones []string) *modelBuilder {
	movableIn := map[string]int{}
	for _, name := range startZones {
		movableIn[name]++
	}
	mb := &modelBuilder{
		model:      &model{listsHosts: p.ListsHosts, zones: newZones(p, fixed, movableIn)},
		fixedIn:    map[kindInZone]int{},
		bucketFor:  map[bucketKey]int{},
		lastBucket: map[kindInZone]int{},
		setFor:     map[string]int{},
	}
	if p.ListsHosts {
		mb.hostIndexes = addHostsToZones(mb.zones, p.Hosts)
	}
	for _, machine := range fixed {
		mb.fixedIn[kindInZone{kind: machine.Kind, zone: machine.Zone}]++
	}
	return mb
}

// setTemplate returns a machine set with only what the class decides: bucketIn and skewZones.
func (mb *modelBuilder) setTemplate(class *Class) machineSet {
	set := machineSet{bucketIn: slices.Repeat([]int{none}, len(mb.zones))}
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
			set.bucketIn[z] = mb.findOrAddBucket(class.Kind, z, fits)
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
	for z := range fits {
		fits[z] = newHostSet(len(mb.zones[z].hosts))
	}
	for _, i := range class.Hosts {
		index := mb.hostIndexes[i]
		if index.zone != none {
			fits[index.zone].add(index.host)
		}
	}
	return fits
}

func (mb *modelBuilder) findOrAddBucket(kind string, z int, fits hostSet) int {
	where := kindInZone{kind: kind, zone: mb.zones[z].name}
	key := bucketKey{kindInZone: where, fits: fits.key()}
	if b, ok := mb.bucketFor[key]; ok {
		return b
	}
	b := len(mb.buckets)
	mb.buckets = append(mb.buckets, bucket{zone: z, fixed: mb.fixedIn[where], fits: fits})
	mb.bucketFor[key] = b
	mb.lastBucket[where] = b
	return b
}

// startBucket returns the bucket of a movable machine. If no machine of the kind may
// arrive in its zone, that is a new bucket which no host fits.
func (mb *modelBuilder) startBucket(kind, zoneName string) int {
	if b, ok := mb.lastBucket[kindInZone{kind: kind, zone: zoneName}]; ok {
		return b
	}
	z, _ := findZone(mb.zones, zoneName)
	noHosts := newHostSet(len(mb.zones[z].hosts))
	return mb.findOrAddBucket(kind, z, noHosts)
}

// findOrAddSet returns the set of the machines that match template and begin in bucket start.
func (mb *modelBuilder) findOrAddSet(template machineSet, start int) int {
	set := template
	set.start = start
	if set.isMovable() {
		// A machine cannot arrive in the zone that it is already in.
		set.bucketIn = slices.Clone(set.bucketIn)
		set.bucketIn[mb.buckets[start].zone] = none
	}
	key := fmt.Sprint(set.bucketIn, set.skewZones, set.start)
	if s, ok := mb.setFor[key]; ok {
		return s
	}
	s := len(mb.sets)
	mb.sets = append(mb.sets, set)
	mb.setFor[key] = s
	return s
}
