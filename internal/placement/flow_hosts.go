package placement

import "slices"

// Hosts are not nodes of the network, since there may be many thousands. A path
// through a host does one of three things, and for each only one host is worth
// trying: a pool takes the best free host that fits it, takes any that fits from
// another pool, or gives up its worst.

// A stock is the hosts of one zone, at that zone's node.
type stock struct {
	node    *node
	hosts   []host
	taken   hostSet
	holders []*pool // the pools that hold a host

	// In round rivalsIn, every pool that holds a host is among rivals, or is settled,
	// or has a path no longer than beaten.
	rivals   []*pool
	rivalsIn int
	beaten   cost
}

// A pool is the hosts held for like machines in one zone.
type pool struct {
	node  *node
	stock *stock
	fits  hostSet
	held  []int // sorted, so best first
}

func addStock(n *node, hosts []host) {
	n.stock = &stock{node: n, hosts: hosts, taken: newHostSet(len(hosts))}
}

func (s *stock) newPool(n *node, fits hostSet) *pool {
	n.pool = &pool{node: n, stock: s, fits: fits}
	return n.pool
}

func (g *network) expandPool(p *pool) {
	s := p.stock
	if h, ok := p.fits.firstNotIn(s.taken); ok {
		c := s.hosts[h].cost()
		g.reach(s.node, hop{from: p.node, host: h}, &c)
	}
	g.takeFromRivals(p)
}

// takeFromRivals reaches the pools that hold a host which fits p. That costs nothing,
// so a rival reached once is struck off until a nearer pool comes along. Otherwise
// a search among a thousand kinds would try every pair of them.
func (g *network) takeFromRivals(p *pool) {
	s := p.stock
	if s.rivalsIn != g.round || p.node.distance.less(&s.beaten) {
		s.rivals, s.rivalsIn = append(s.rivals[:0], s.holders...), g.round
	}
	s.beaten = p.node.distance
	var nothing cost
	remaining := s.rivals[:0]
	for _, rival := range s.rivals {
		if g.isSettled(rival.node) {
			continue
		}
		if i := slices.IndexFunc(rival.held, p.fits.has); i >= 0 {
			g.reach(rival.node, hop{from: p.node, host: rival.held[i]}, &nothing)
		} else {
			remaining = append(remaining, rival)
		}
	}
	s.rivals = remaining
}

func (g *network) expandStock(s *stock) {
	for _, p := range s.holders {
		worst := p.held[len(p.held)-1]
		paid, refund := s.hosts[worst].cost(), cost{}
		refund.subtract(&paid)
		g.reach(p.node, hop{from: s.node, host: worst}, &refund)
	}
}

// handOver passes host h between two nodes, each a pool or the zone's stock.
func handOver(h int, giver, taker *node) {
	if giver.pool != nil {
		giver.pool.drop(h)
	} else {
		giver.stock.taken.add(h)
	}
	if taker.pool != nil {
		taker.pool.hold(h)
	} else {
		taker.stock.taken.remove(h)
	}
}

func (p *pool) hold(h int) {
	if len(p.held) == 0 {
		p.stock.holders = append(p.stock.holders, p)
	}
	i, _ := slices.BinarySearch(p.held, h)
	p.held = slices.Insert(p.held, i, h)
}

func (p *pool) drop(h int) {
	i, _ := slices.BinarySearch(p.held, h)
	if p.held = slices.Delete(p.held, i, i+1); len(p.held) == 0 {
		p.stock.holders = slices.DeleteFunc(p.stock.holders, func(other *pool) bool { return other == p })
	}
}
