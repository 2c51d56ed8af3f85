package placement

// A tally counts the group's machines as they are added or moved one at a time, and
// says what the next would cost.
type tally struct {
	*model
	inZone, inBucket []int
}

// newTally starts from the fixed machines.
func (m *model) newTally() tally {
	t := tally{model: m}
	for _, zone := range m.zones {
		t.inZone = append(t.inZone, zone.fixed)
	}
	for _, bucket := range m.buckets {
		t.inBucket = append(t.inBucket, bucket.fixed)
	}
	return t
}

// add counts n more machines in bucket b.
func (t tally) add(b, n int) {
	t.inBucket[b] += n
	t.inZone[t.buckets[b].zone] += n
}

// costOfNext is the cost of one more machine at spot.
func (t tally) costOfNext(spot spotIndex) cost {
	z := t.buckets[spot.bucket].zone
	zone := &t.zones[z]
	total := zone.costOfNext(t.inZone[z])
	total[aimEvenKinds] = zone.step.costOfNext(t.inBucket[spot.bucket])
	if spot.host != none {
		hostCost := zone.hosts[spot.host].cost()
		total.add(&hostCost)
	}
	return total
}

// unevennessAdded is what moving a machine between two buckets adds to unevenness.
// It is below zero if the move does good.
func (t tally) unevennessAdded(from, to int) cost {
	fromZone := t.buckets[from].zone
	toZone := t.buckets[to].zone
	fromStep := t.zones[fromZone].step
	toStep := t.zones[toZone].step
	return cost{
		aimEvenKinds: toStep.costOfNext(t.inBucket[to]) - fromStep.costOfNext(t.inBucket[from]-1),
		aimEvenGroup: toStep.costOfNext(t.inZone[toZone]) - fromStep.costOfNext(t.inZone[fromZone]-1),
	}
}

// cheapestSpot returns the best spot for one more machine of set s, which may not exist.
// roomIn says whether lane ln of zone z can take the machine, and on which host.
func (t tally) cheapestSpot(s int, roomIn func(z, ln int) (h int, ok bool)) spotIndex {
	best := spotIndex{bucket: none, host: none}
	var bestCost cost
	for z, b := range t.sets[s].bucketIn {
		if b == none {
			continue
		}
		h, ok := roomIn(z, t.sets[s].laneIn[z])
		if !ok {
			continue
		}
		spot := spotIndex{bucket: b, host: h}
		spotCost := t.costOfNext(spot)
		if !best.exists() || spotCost.less(&bestCost) {
			best = spot
			bestCost = spotCost
		}
	}
	return best
}
