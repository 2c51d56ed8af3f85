package placement

import (
	"cmp"
	"slices"
)

// Movable is a machine that has a zone and may be rebuilt in another.
type Movable struct {
	Machine
	Zone string
}

// Move says where to rebuild a machine.
type Move struct {
	Key string
	To  Spot
}

// Rebalance returns the fewest moves that reach the best evenness, among like
// machines and then over the group, that open zones and free hosts allow. MaxSkew
// plays no part. The moves that do most good come first.
//
// A move needs a free host, and the hosts that moves vacate do not count as free.
// A machine may always stay, even in a zone that is closed or that p does not list,
// which weighs 1. Among equal choices, machines earlier in movable move, to the
// least special hosts and then by the tie order. Neither is ever a reason to move.
//
// When hosts are listed and like machines must both enter and leave one zone, or fit
// different hosts beside other kinds, the moves come from a search with a fixed amount
// of work. Should that run out, they are valid but may not be the best.
func Rebalance(p Problem, fixed []Placed, movable []Movable) []Move {
	machines := make([]Machine, len(movable))
	startZones := make([]string, len(movable))
	for i, machine := range movable {
		machines[i] = machine.Machine
		startZones[i] = machine.Zone
	}
	m := newModel(p, fixed, machines, startZones)
	best := m.cheapestValid(splitOnVacatedHosts, searchBudget)
	if best == nil {
		return nil
	}
	spots := m.chooseSpots(best)
	var moves []Move
	for _, i := range m.orderMoves(spots) {
		moves = append(moves, Move{Key: movable[i].Key, To: m.namedSpot(spots[i])})
	}
	return moves
}

// splitOnVacatedHosts is the splitter for the rule that a move needs a free host.
//
// A flow cannot tell the machines of one bucket apart, so it may let an arrival reuse
// the host of a machine that leaves. That shows as more machines reusing a host than
// staying. For any number between the two, a valid solution has either no more than
// that number reusing, or more than that number staying.
func splitOnVacatedHosts(l limits, sol *solution) []limits {
	for b, reusing := range sol.reusing {
		staying := sol.staying[b]
		if reusing <= staying {
			continue
		}
		middle := (staying + reusing) / 2
		fewerReusing := l.clone()
		fewerReusing.maxReusing[b] = middle
		moreStaying := l.clone()
		moreStaying.minStaying[b] = middle + 1
		return []limits{fewerReusing, moreStaying}
	}
	return nil
}

// orderMoves returns the machines that have a spot to move to. Each, in its turn, is
// the one whose move improves evenness most.
func (m *model) orderMoves(spots []spotIndex) []int {
	t := m.newTally()
	for b, bucket := range m.buckets {
		t.add(b, bucket.movable)
	}
	routes := m.routesOf(spots)
	var order []int
	for len(routes) > 0 {
		best := 0
		leastAdded := t.unevennessAdded(routes[best].from, routes[best].to)
		for i, r := range routes {
			added := t.unevennessAdded(r.from, r.to)
			if cmp.Or(added.compare(&leastAdded), cmp.Compare(r.waiting[0], routes[best].waiting[0])) < 0 {
				best = i
				leastAdded = added
			}
		}
		taken := routes[best]
		t.add(taken.from, -1)
		t.add(taken.to, 1)
		order = append(order, taken.waiting[0])
		taken.waiting = taken.waiting[1:]
		if len(taken.waiting) == 0 {
			routes = slices.Delete(routes, best, best+1)
		}
	}
	return order
}

// A route is the machines that move between the same two buckets, and so do equal good.
type route struct {
	from, to int
	waiting  []int // ascending
}

func (m *model) routesOf(spots []spotIndex) []*route {
	var routes []*route
	between := map[[2]int]*route{}
	for machine, spot := range spots {
		if !spot.exists() {
			continue
		}
		from := m.sets[m.setOf[machine]].start
		ends := [2]int{from, spot.bucket}
		if between[ends] == nil {
			between[ends] = &route{from: from, to: spot.bucket}
			routes = append(routes, between[ends])
		}
		between[ends].waiting = append(between[ends].waiting, machine)
	}
	return routes
}
