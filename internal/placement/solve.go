package placement

// A modelNetwork is a model drawn as a network, in which each machine is one unit of
// flow. A machine takes one of three routes:
//
//	arriving:  set → bucket → host → zone → sink
//	staying:   set → stay node → bucket → zone → sink
//	unplaced:  set → sink
//
// The arcs out of a bucket and a zone charge for unevenness. If hosts are not listed,
// an arriving machine passes through none. A bucket of several lanes is drawn otherwise; see
// solve_lanes.go. A private bucket needs no node, since the one arc into it can make
// its charge. That halves the network where every machine is of its own kind.
type modelNetwork struct {
	*model
	*network
	limits limits
	lanesOfNetwork

	zoneNodes []*node

	// By bucket.
	bucketNodes   []*node        // where its arrivals go; nil if its lanes are kept apart
	stayNodes     []*node        // nil if no movable machine starts there
	bucketStaying []*arc         // from the stay node; nil if there is none
	bucketHosts   []*bucketHosts // nil unless hosts are listed and the bucket has a node
	reusing       []*arc         // to the zone, past the free hosts; nil where no machine may

	// By machine set.
	setNodes   []*node
	setStaying []*arc // nil for new machines
	unplaced   []*arc
	arriving   [][]*arc // then by zone; nil where the set may not go
}

// solve returns the cheapest solution within the limits, or nil if there is none,
// and the work that it took. The lanes of contested buckets are pooled.
func (m *model) solve(l limits) (sol *solution, work int) { return m.solveWith(guide{}, l) }

// solveWith is solve, but treats contested buckets as g says.
func (m *model) solveWith(g guide, l limits) (sol *solution, work int) {
	net := &modelNetwork{model: m, network: newNetwork(), limits: l, lanesOfNetwork: m.newLanesOfNetwork(g, l)}
	defer func() { m.workDone += net.work }()
	for z := range m.zones {
		net.addZone(z)
	}
	for b := range m.buckets {
		net.addBucket(b)
	}
	for s := range m.sets {
		net.addSet(s)
	}
	total, sent := net.sendCommitted()
	for _, s := range m.setOf {
		if sent[s] > 0 {
			sent[s]--
			continue
		}
		added := net.send(net.setNodes[s])
		total.add(&added)
	}
	sol = net.readSolution()
	if !net.meetsLimits(sol) {
		return nil, net.work
	}
	sol.cost = total
	sol.cost[aimLimits] = 0                           // so that solutions made under different limits compare
	sol.cost[aimEvenKinds] = m.unevennessOfKinds(sol) // which contested buckets are not charged exactly
	return sol, net.work
}

func (m *model) unevennessOfKinds(sol *solution) int64 {
	var sum int64
	for b, n := range m.bucketCounts(sol) {
		sum += m.zones[m.buckets[b].zone].step.level(n * n)
	}
	return sum
}

func costsNothing(int) cost { return cost{} }

// costOfMove is the price of a movable machine's arrival. Like a machine that stays
// beyond its bucket's minimum, one that leaves does not help to reach that minimum.
func costOfMove(int) cost { return cost{aimLimits: 1, aimFewMoves: 1} }

func (net *modelNetwork) addZone(z int) {
	zone := &net.zones[z]
	zoneNode := net.newNode()
	if net.listsHosts {
		zoneNode.zoneHosts = newZoneHosts(zoneNode, zone.hosts)
	}
	room := net.limits.maxInZone[z] - zone.fixed
	minimum := net.limits.minInZone[z]
	net.connect(zoneNode, net.sink, room, func(added int) cost {
		count := zone.fixed + added
		price := zone.costOfNext(count)
		price[aimLimits] = oneIf(count >= minimum)
		if b := net.aloneIn[z]; b != none {
			price[aimEvenKinds] = zone.step.costOfNext(net.buckets[b].fixed + added)
		}
		return price
	})
	net.zoneNodes = append(net.zoneNodes, zoneNode)
}

func (net *modelNetwork) addBucket(b int) {
	bucket := &net.buckets[b]
	zoneNode := net.zoneNodes[bucket.zone]

	var bucketNode *node
	var hosts *bucketHosts
	var reusing *arc
	afterStaying := zoneNode
	if !net.keepsLanesApart(b) {
		bucketNode = zoneNode
		if net.listsHosts {
			hosts = net.newBucketHosts(zoneNode.zoneHosts, bucket.fits)
			bucketNode = hosts.node
		}
		if net.listsHosts && net.limits.maxReusing[b] > 0 {
			reusing = net.connect(hosts.node, zoneNode, net.limits.maxReusing[b], costsNothing)
		}
		if !bucket.isPrivate() {
			next := bucketNode
			bucketNode = net.newNode()
			net.connect(bucketNode, next, net.machineCount(), net.withUnevenness(b, costsNothing))
		}
		afterStaying = bucketNode
	}

	var stayNode *node
	var staying *arc
	if bucket.movable > 0 {
		stayNode = net.newNode()
		minimum := net.limits.minStaying[b]
		staying = net.connect(stayNode, afterStaying, bucket.movable, func(n int) cost {
			return cost{aimLimits: oneIf(n >= minimum)}
		})
	}

	net.bucketNodes = append(net.bucketNodes, bucketNode)
	net.stayNodes = append(net.stayNodes, stayNode)
	net.bucketStaying = append(net.bucketStaying, staying)
	net.bucketHosts = append(net.bucketHosts, hosts)
	net.reusing = append(net.reusing, reusing)
}

// withUnevenness adds to base the charge for each machine that passes through bucket b.
func (net *modelNetwork) withUnevenness(b int, base price) price {
	step := net.zones[net.buckets[b].zone].step
	before := net.buckets[b].fixed + net.committedTo[b]
	return func(added int) cost {
		price := base(added)
		price[aimEvenKinds] = step.costOfNext(before + added)
		return price
	}
}

func (net *modelNetwork) addSet(s int) {
	set := &net.sets[s]
	setNode := net.newNode()
	size := len(set.machines)
	total := int64(net.machineCount())

	// The set's last machine is the first to stay or to be unplaced. earliness says how
	// near the front of all machines the next one is, once n have done so.
	earliness := func(n int) int64 { return total - int64(set.machines[size-1-n]) }

	costOfArrival := costsNothing
	var staying *arc
	if set.isMovable() {
		costOfArrival = costOfMove
		costOfStaying := func(n int) cost { return cost{aimMoveOrder: earliness(n)} }
		at := setInZone{set: s, zone: net.buckets[set.start].zone}
		staying = net.connect(setNode, net.stayNodes[set.start], size, net.guided(at, set.start, costOfStaying))
	}

	arriving := make([]*arc, len(net.zones))
	for z, b := range set.bucketIn {
		at := setInZone{set: s, zone: z}
		if b == none || net.limits.forbidden[at] {
			continue
		}
		price := net.guided(at, b, costOfArrival)
		if net.buckets[b].isPrivate() {
			price = net.withUnevenness(b, price)
		}
		to, capacity := net.entrance(at)
		arriving[z] = net.connect(setNode, to, capacity, price)
	}

	// All else being equal, a machine with a choice of zones yields to one without.
	pinnedPenalty := total * oneIf(set.pinnedTo() != none)
	unplaced := net.connect(setNode, net.sink, size, func(n int) cost {
		return cost{aimPlaced: 1, aimUnplacedOrder: pinnedPenalty + earliness(n)}
	})

	net.setNodes = append(net.setNodes, setNode)
	net.setStaying = append(net.setStaying, staying)
	net.unplaced = append(net.unplaced, unplaced)
	net.arriving = append(net.arriving, arriving)
}

// readSolution returns the solution that the flow stands for, without its cost.
func (net *modelNetwork) readSolution() *solution {
	sol := net.emptySolution()
	for s, set := range net.sets {
		for z, a := range net.arriving[s] {
			sol.arrivals[s][z] = flowOn(a)
			sol.counts[z] += flowOn(a)
		}
		sol.unplaced[s] = flowOn(net.unplaced[s])
		if set.isMovable() {
			z := net.buckets[set.start].zone
			sol.counts[z] += flowOn(net.setStaying[s])
		}
	}
	for b, hosts := range net.bucketHosts {
		sol.staying[b] = flowOn(net.bucketStaying[b])
		sol.reusing[b] = flowOn(net.reusing[b])
		bucket := &net.buckets[b]
		switch {
		case hosts == nil:
		case bucket.mix == contested:
			sol.pooledHosts[b] = hosts.held
		case len(bucket.lanes) > 0:
			sol.hosts[bucket.lanes[0]] = hosts.held
		}
	}
	for z, zoneNode := range net.zoneNodes {
		if zoneNode.zoneHosts != nil {
			sol.taken[z] = zoneNode.zoneHosts.taken
		}
	}
	net.readLanes(sol)
	return sol
}

func flowOn(a *arc) int {
	if a == nil {
		return 0
	}
	return a.flow
}

// meetsLimits checks the minimums, and that every movable machine ends in some zone.
// A maximum is an arc's capacity and always holds, but these are only costs to the flow.
func (net *modelNetwork) meetsLimits(sol *solution) bool {
	for z, minimum := range net.limits.minInZone {
		if sol.counts[z] < minimum {
			return false
		}
	}
	for b, minimum := range net.limits.minStaying {
		if sol.staying[b] < minimum {
			return false
		}
	}
	for s, set := range net.sets {
		if set.isMovable() && sol.unplaced[s] > 0 {
			return false
		}
	}
	return net.keepsCommitments()
}
