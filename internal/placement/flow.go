package placement

import "container/heap"

// A network finds a flow of least cost by the method of successive shortest paths:
// it sends one unit at a time along a cheapest path to its sink. A path may run
// backward along an arc, which reroutes an earlier unit and refunds its cost.
//
// Paths are found by Dijkstra's algorithm. That cannot handle negative costs such as
// refunds, so it orders nodes by their distance less a potential, which is kept such
// that this reduced distance never falls along a path.
type network struct {
	sink  *node
	work  int // nodes made and visited, as a repeatable measure of time spent
	costs map[cost]*cost
	// hasRunShort says that some node's potential may make up for the cost of an unplaced machine.
	hasRunShort bool

	// A round is one search for a path. In it, a node is reached once some path to it
	// is known, and settled once that path is known to be the cheapest.
	round       int
	frontier    frontier
	settled     []visit // in order
	measured    []*node // those of them whose distance is set, which is all but some idle ones
	lastSettled cost    // the reduced distance of the node settled last
	beforeIdle  *cost   // the distance of the node whose idle ones were expanded last
}

// A visit is a settled node, or else the idle ones that a range of its arcs lead to; see flow_idle.go.
type visit struct {
	node                 *node
	firstIdle, endOfIdle int
}

func (v visit) isOfIdle() bool { return v.endOfIdle > 0 }

type node struct {
	reachedIn int // a round
	settledIn int // a round

	arcs     []*arc    // in both directions
	idleEnds []idleEnd // by arc; nil until one leads to an idle node
	// At most one is set. They stand in for the arcs that would pass through hosts.
	bucketHosts *bucketHosts
	zoneHosts   *zoneHosts

	potential       cost
	distance        cost // from the round's source
	reducedDistance cost // distance less potential
	via             hop
	position        int // in the frontier
}

// A hop is the last leg of a path: along an arc or, if that is nil, through a host.
type hop struct {
	from *node
	arc  *arc
	host int
}

// A price gives the cost of one more unit on an arc that carries n. It is never
// below zero and never falls as n grows.
type price func(n int) cost

type arc struct {
	from, to       *node
	flow, capacity int
	position       int   // in from.arcs
	next           *cost // of one unit more
	refund         *cost // of one unit fewer, so never above zero
	price          price
}

func newNetwork() *network { return &network{sink: &node{}, costs: map[cost]*cost{}} }

// shared returns the network's one copy of c, which must not be changed. Most arcs cost
// the same as many others, and a round is far quicker over small ones.
func (net *network) shared(c cost) *cost {
	if known, ok := net.costs[c]; ok {
		return known
	}
	net.costs[c] = new(c)
	return net.costs[c]
}

func (net *network) newNode() *node {
	net.work++
	return &node{}
}

// connect returns a new arc. One with no capacity is left out of the network.
func (net *network) connect(from, to *node, capacity int, p price) *arc {
	a := &arc{from: from, to: to, capacity: capacity, price: p}
	if capacity > 0 {
		a.next = net.shared(p(0))
		a.position = len(from.arcs)
		from.arcs = append(from.arcs, a)
		to.arcs = append(to.arcs, a)
	}
	return a
}

func (net *network) setFlow(a *arc, flow int) {
	a.flow = flow
	if a.from.idleEnds != nil {
		a.from.idleEnds[a.position] = idleEnd{}
	}
	if flow < a.capacity {
		a.next = net.shared(a.price(flow))
	}
	if flow > 0 {
		refund := a.price(flow - 1)
		refund.negate()
		a.refund = net.shared(refund)
	}
}

// send routes one more unit from source, which must have a path to the sink, and
// returns what that adds to the cost of the flow.
func (net *network) send(source *node) cost {
	net.raiseSink()
	net.findPath(source)
	// The potentials are offset so that the nodes which were not settled can keep theirs.
	for _, n := range net.measured {
		n.potential = n.distance
		n.potential.subtract(&net.sink.reducedDistance)
		n.noteIfIdle()
		if n.potential[aimPlaced] != 0 {
			net.hasRunShort = true
		}
	}
	for n := net.sink; n != source; n = n.via.from {
		a := n.via.arc
		switch {
		case a == nil: // A host passes in the opposite direction to the unit.
			transferHost(n.via.host, n, n.via.from)
		case a.to == n:
			net.setFlow(a, a.flow+1)
		default:
			net.setFlow(a, a.flow-1)
		}
	}
	return net.sink.distance
}

// raiseSink gives the sink the highest potential that its arcs allow. Those grow dearer with every unit,
// and a round would otherwise settle each node that is nearer than the difference, which is most of them.
func (net *network) raiseSink() {
	isFirst := true
	for _, a := range net.sink.arcs {
		if a.flow == a.capacity {
			continue
		}
		// The arcs that leave a machine unplaced come last, and there is one for each set.
		restAreDearer := !isFirst && !net.hasRunShort && a.next[aimPlaced] > net.sink.potential[aimPlaced]
		if restAreDearer {
			return
		}
		allowed := a.from.potential
		allowed.add(a.next)
		if isFirst || allowed.less(&net.sink.potential) {
			net.sink.potential = allowed
			isFirst = false
		}
	}
}

// findPath runs one round. The path can then be read backward from the sink, through via.
func (net *network) findPath(source *node) {
	net.round++
	net.frontier = net.frontier[:0]
	net.settled = net.settled[:0]
	net.measured = net.measured[:0]
	net.beforeIdle = nil

	source.distance = cost{}
	source.reducedDistance = source.potential
	source.reducedDistance.negate()
	source.reachedIn = net.round
	net.settle(source)

	expanded := 0
	for !net.isSettled(net.sink) {
		if expanded == len(net.settled) {
			nearest := heap.Pop(&net.frontier).(*node)
			net.settle(nearest)
			continue
		}
		if next := net.settled[expanded]; next.isOfIdle() {
			net.expandIdle(next)
		} else {
			net.expand(next.node)
		}
		expanded++
	}
}

func (net *network) settle(n *node) {
	net.work++
	n.settledIn = net.round
	net.settleHosts(n)
	net.lastSettled = n.reducedDistance
	net.settled = append(net.settled, visit{node: n})
	net.measured = append(net.measured, n)
}

func (net *network) isSettled(n *node) bool { return n.settledIn == net.round }

// expand reaches the nodes that are one hop from n.
func (net *network) expand(n *node) {
	for i := 0; i < len(n.arcs); {
		if n.leadsToIdle(i) {
			i = net.settleIdle(n, i)
			continue
		}
		a := n.arcs[i]
		i++
		switch {
		case a.from == n && a.flow < a.capacity:
			net.reach(a.to, hop{from: n, arc: a}, a.next)
		case a.to == n && a.flow > 0:
			net.reach(a.from, hop{from: n, arc: a}, a.refund)
		}
		if net.isSettled(net.sink) {
			return
		}
	}
	switch {
	case n.bucketHosts != nil:
		net.reachByFreeHost(n.bucketHosts)
		net.reachByHeldHosts(n.bucketHosts)
	case n.zoneHosts != nil:
		net.reachByReleasedHosts(n.zoneHosts)
	}
}

// reach records a path to n that ends with the given hop, if no path as cheap is known.
func (net *network) reach(n *node, via hop, hopCost *cost) {
	if net.isSettled(n) {
		return
	}
	distance := via.from.distance
	distance.add(hopCost)
	inFrontier := n.reachedIn == net.round
	if inFrontier && !distance.less(&n.distance) {
		return
	}
	n.distance = distance
	n.reducedDistance = distance
	n.reducedDistance.subtract(&n.potential)
	n.via = via
	n.reachedIn = net.round
	switch {
	case n.reducedDistance == net.lastSettled:
		// No node can be nearer, so n is settled at once. Most nodes skip the heap this way.
		if inFrontier {
			heap.Remove(&net.frontier, n.position)
		}
		net.settle(n)
	case inFrontier:
		heap.Fix(&net.frontier, n.position)
	default:
		heap.Push(&net.frontier, n)
	}
}
