package placement

import "slices"

// Hosts are not nodes of the network, since there may be many thousands. A path
// through a host does one of three things, and for each only one host is worth
// trying: a pool takes the best free host that fits it, takes any that fits from
// another pool, or gives up its worst.

// A stock is the hosts of one zone, at that zone's node.
type stock struct {
	node  *node
	hosts []host
	taken hostSet
	pools []*pool

	rivals   []*pool // those that hold a host and were not yet settled, in round rivalsIn
	rivalsIn int
}

// A pool is the hosts held for like machines in one zone.
type pool struct {
	node  *node
	stock *stock
	fits  hostSet
	held  []int // sorted, so best first
}

func newStock(n *node, hosts []host) *stock {
	n.stock = &stock{node: n, hosts: hosts, taken: newHostSet(len(hosts))}
	return n.stock
}

func (s *stock) newPool(n *node, fits hostSet) *pool {
	n.pool = &pool{node: n, stock: s, fits: fits}
	s.pools = append(s.pools, n.pool)
	return n.pool
}

func (g *network) expandPool(p *pool) {
	s := p.stock
	if h, ok := p.fits.firstNotIn(s.taken); ok {
		c := s.hosts[h].cost()
		g.reach(s.node, hop{from: p.node, host: h}, &c)
	}
	var nothing cost
	for _, rival := range g.rivals(s) {
		if i := slices.IndexFunc(rival.held, p.fits.has); i >= 0 {
			g.reach(rival.node, hop{from: p.node, host: rival.held[i]}, &nothing)
		}
	}
}

func (g *network) expandStock(s *stock) {
	for _, p := range g.rivals(s) {
		worst := p.held[len(p.held)-1]
		paid, refund := s.hosts[worst].cost(), cost{}
		refund.subtract(&paid)
		g.reach(p.node, hop{from: s.node, host: worst}, &refund)
	}
}

// rivals returns the pools that a path may still take a host from.
func (g *network) rivals(s *stock) []*pool {
	if s.rivalsIn != g.round {
		s.rivals, s.rivalsIn = append(s.rivals[:0], s.pools...), g.round
	}
	s.rivals = slices.DeleteFunc(s.rivals, func(p *pool) bool { return len(p.held) == 0 || g.isSettled(p.node) })
	return s.rivals
}

// handOver passes host h between two nodes, each a pool or the zone's stock.
func handOver(h int, giver, taker *node) {
	if p := giver.pool; p != nil {
		i, _ := slices.BinarySearch(p.held, h)
		p.held = slices.Delete(p.held, i, i+1)
	} else {
		giver.stock.taken.add(h)
	}
	if p := taker.pool; p != nil {
		i, _ := slices.BinarySearch(p.held, h)
		p.held = slices.Insert(p.held, i, h)
	} else {
		taker.stock.taken.remove(h)
	}
}
