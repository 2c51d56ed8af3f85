package placement

import "slices"

// lanesOfNetwork is the part of a modelNetwork that draws buckets of several lanes.
//
// Lanes that are kept apart each hold their own hosts, and their bucket has no node:
//
//	arriving:  set → lane → host → zone → sink
//	staying:   set → stay node → zone → sink
//
// Lanes that are pooled are drawn as one, which fits any host that one of them does. Only
// the machines that the limits commit to a lane pass through it, and they start there.
type lanesOfNetwork struct {
	laneHosts []*bucketHosts // by lane; nil until some machine needs it
	aloneIn   []int          // by zone: its mixedAlone bucket, or none

	guide       guide
	guideCounts []int // by bucket

	commitments []commitment // empty unless contested buckets are pooled
	committedTo []int        // by bucket
}

// A guide says how to solve contested buckets. The zero guide pools their lanes, and steers nothing.
type guide struct {
	lanes laneUse
	// solution is the one to stay near. Where lanes are pooled it may be nil, and only chooses among
	// the most even solutions with the fewest moves.
	solution *solution
	// tolls make it dearer still to have more machines in some places than that solution has.
	tolls map[setInZone]int64
}

type laneUse int

const (
	pooled laneUse = iota
	apart
)

// A commitment is some machines of one set that must arrive in one zone.
type commitment struct {
	setInZone
	machines int
	broken   *arc // carries those that find no host
}

func (m *model) newLanesOfNetwork(g guide, l limits) lanesOfNetwork {
	lanes := lanesOfNetwork{
		laneHosts:   make([]*bucketHosts, len(m.lanes)),
		aloneIn:     slices.Repeat([]int{none}, len(m.zones)),
		guide:       g,
		committedTo: make([]int, len(m.buckets)),
	}
	for b := range m.buckets {
		if m.buckets[b].mix == mixedAlone {
			lanes.aloneIn[m.buckets[b].zone] = b
		}
	}
	if g.lanes == apart {
		lanes.guideCounts = m.bucketCounts(g.solution)
		return lanes
	}
	for at, machines := range l.committed {
		lanes.commitments = append(lanes.commitments, commitment{setInZone: at, machines: machines})
		lanes.committedTo[m.sets[at.set].bucketIn[at.zone]] += machines
	}
	slices.SortFunc(lanes.commitments, func(a, b commitment) int { return a.compare(b.setInZone) })
	return lanes
}

func (net *modelNetwork) keepsLanesApart(b int) bool {
	mix := net.buckets[b].mix
	return mix == mixedAlone || (mix == contested && net.guide.lanes == apart)
}

func (net *modelNetwork) hostsOfLane(at setInZone) *bucketHosts {
	ln := net.sets[at.set].laneIn[at.zone]
	if net.laneHosts[ln] == nil {
		net.laneHosts[ln] = net.newBucketHosts(net.zoneNodes[at.zone].zoneHosts, net.lanes[ln].fits)
	}
	return net.laneHosts[ln]
}

// entrance returns the node that arrivals go to, and how many may, beyond those that are committed.
func (net *modelNetwork) entrance(at setInZone) (to *node, capacity int) {
	set := &net.sets[at.set]
	b := set.bucketIn[at.zone]
	if net.buckets[b].mix == uniform {
		return net.bucketNodes[b], len(set.machines)
	}
	if net.keepsLanesApart(b) {
		return net.hostsOfLane(at).node, len(set.machines)
	}
	most := net.laneOf(at.set, at.zone).fits.size()
	if limit, ok := net.limits.maxArriving[at]; ok {
		most = min(most, limit)
	}
	return net.bucketNodes[b], most - net.limits.committed[at]
}

// guided adds to base what the guide charges the machines that arrive or stay in bucket b. As many as
// its solution has there pay nothing. With lanes apart, the rest pay as if they came on top of the whole
// bucket, and a little more, so that the guide wins ties.
func (net *modelNetwork) guided(at setInZone, b int, base price) price {
	if net.guide.solution == nil || net.buckets[b].mix != contested {
		return base
	}
	quota := net.endingIn(net.guide.solution, at)
	toll := net.guide.tolls[at]
	return func(n int) cost {
		price := base(n)
		switch {
		case n < quota:
		case net.guide.lanes == apart:
			step := net.zones[at.zone].step
			price[aimEvenKinds] = step.costOfNext(net.guideCounts[b]+n-quota+int(toll)) + 1
		default:
			price[aimAgreement] = 1 + toll
		}
		return price
	}
}

// sendCommitted must come before any other sending. It returns the cost, and the machines sent by set.
func (net *modelNetwork) sendCommitted() (total cost, sent []int) {
	for i, c := range net.commitments {
		start := net.hostsOfLane(c.setInZone).node
		net.commitments[i].broken = net.connect(start, net.sink, c.machines, costOfBreaking)
	}
	sent = make([]int, len(net.sets))
	for _, c := range net.commitments {
		for range c.machines {
			added := net.send(net.hostsOfLane(c.setInZone).node)
			total.add(&added)
			total[aimFewMoves] += oneIf(net.sets[c.set].isMovable())
		}
		sent[c.set] += c.machines
	}
	return total, sent
}

// costOfBreaking makes a committed machine the last to be left unplaced.
func costOfBreaking(int) cost { return cost{aimPlaced: 1, aimLimits: 1} }

func (net *modelNetwork) keepsCommitments() bool {
	return !slices.ContainsFunc(net.commitments, func(c commitment) bool {
		return c.broken.flow > 0 || net.limits.forbidden[c.setInZone]
	})
}

// readLanes adds to sol the committed machines, and the hosts that lanes hold.
func (net *modelNetwork) readLanes(sol *solution) {
	for _, c := range net.commitments {
		sol.arrivals[c.set][c.zone] += c.machines
		sol.counts[c.zone] += c.machines
	}
	for ln, hosts := range net.laneHosts {
		if hosts != nil {
			sol.hosts[ln] = hosts.held
		}
	}
}
