package placement

import "container/heap"

// A network finds a flow of least cost by sending one unit at a time along a
// cheapest path to its sink, which may reroute earlier units.
type network struct {
	sink *node
	work int // nodes made and visited, as a repeatable measure of time spent

	// The state of the current path search, which is Dijkstra's algorithm on
	// costs that the nodes' potentials keep from being negative.
	round    int
	frontier frontier
	settled  []*node
	horizon  cost // the key of the node settled last
}

type node struct {
	arcs []*arc // in both directions
	// At most one is set. They supply the arcs that pass through hosts.
	pool  *pool
	stock *stock

	potential cost
	distance  cost
	key       cost // distance less potential
	via       hop
	reachedIn int // a round
	settledIn int // a round
	position  int // in the frontier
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
	price          price
	next, refund   cost // of one unit more, and of one fewer
}

func newNetwork() *network { return &network{sink: &node{}} }

func (g *network) newNode() *node {
	g.work++
	return &node{}
}

func connect(from, to *node, capacity int, p price) *arc {
	a := &arc{from: from, to: to, capacity: capacity, price: p}
	if capacity > 0 {
		a.next = p(0)
		from.arcs, to.arcs = append(from.arcs, a), append(to.arcs, a)
	}
	return a
}

func (a *arc) carry(flow int) {
	a.flow, a.refund = flow, cost{}
	if flow < a.capacity {
		a.next = a.price(flow)
	}
	if flow > 0 {
		last := a.price(flow - 1)
		a.refund.subtract(&last)
	}
}

// send routes one more unit from source, which must have a path to the sink, and
// returns what that adds to the cost of the flow.
func (g *network) send(source *node) cost {
	g.findPath(source)
	for _, n := range g.settled {
		n.potential = n.distance
		n.potential.subtract(&g.sink.key)
	}
	for n := g.sink; n != source; n = n.via.from {
		switch a := n.via.arc; {
		case a == nil:
			handOver(n.via.host, n, n.via.from)
		case a.to == n:
			a.carry(a.flow + 1)
		default:
			a.carry(a.flow - 1)
		}
	}
	g.work += len(g.settled)
	return g.sink.distance
}

func (g *network) findPath(source *node) {
	g.round++
	g.frontier, g.settled = g.frontier[:0], g.settled[:0]
	source.distance, source.key, source.reachedIn = cost{}, cost{}, g.round
	source.key.subtract(&source.potential)
	g.settle(source)
	for next := 0; !g.isSettled(g.sink); {
		if next == len(g.settled) {
			g.settle(heap.Pop(&g.frontier).(*node))
			continue
		}
		g.expand(g.settled[next])
		next++
	}
}

func (g *network) settle(n *node) {
	n.settledIn, g.horizon = g.round, n.key
	g.settled = append(g.settled, n)
}

func (g *network) isSettled(n *node) bool { return n.settledIn == g.round }

func (g *network) expand(n *node) {
	for _, a := range n.arcs {
		switch {
		case a.from == n && a.flow < a.capacity:
			g.reach(a.to, hop{from: n, arc: a}, &a.next)
		case a.to == n && a.flow > 0:
			g.reach(a.from, hop{from: n, arc: a}, &a.refund)
		}
		if g.isSettled(g.sink) {
			return
		}
	}
	switch {
	case n.pool != nil:
		g.expandPool(n.pool)
	case n.stock != nil:
		g.expandStock(n.stock)
	}
}

// reach offers n a path that ends with the given hop.
func (g *network) reach(n *node, via hop, c *cost) {
	if g.isSettled(n) {
		return
	}
	distance := via.from.distance
	distance.add(c)
	queued := n.reachedIn == g.round
	if queued && !distance.less(&n.distance) {
		return
	}
	n.distance, n.key, n.via, n.reachedIn = distance, distance, via, g.round
	n.key.subtract(&n.potential)
	switch {
	case n.key == g.horizon: // Nothing can be nearer, and most nodes are spared the heap.
		if queued {
			heap.Remove(&g.frontier, n.position)
		}
		g.settle(n)
	case queued:
		heap.Fix(&g.frontier, n.position)
	default:
		heap.Push(&g.frontier, n)
	}
}

// A frontier is a heap of the nodes reached but not settled.
type frontier []*node

func (f frontier) Len() int           { return len(f) }
func (f frontier) Less(i, j int) bool { return f[i].key.less(&f[j].key) }

func (f frontier) Swap(i, j int) {
	f[i], f[j] = f[j], f[i]
	f[i].position, f[j].position = i, j
}

func (f *frontier) Push(x any) {
	n := x.(*node)
	n.position = len(*f)
	*f = append(*f, n)
}

func (f *frontier) Pop() any {
	last := len(*f) - 1
	n := (*f)[last]
	*f = (*f)[:last]
	return n
}
