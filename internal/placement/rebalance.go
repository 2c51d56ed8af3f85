package placement

import "slices"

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
	startOf := func(machine int) int { return m.sets[m.setOf[machine]].start }
	stays := func(machine int) bool { return !spots[machine].exists() }

	waiting := slices.DeleteFunc(indexes(len(spots)), stays)
	var order []int
	for len(waiting) > 0 {
		best := none // a position in waiting
		var leastAdded cost
		for i, machine := range waiting {
			added := t.unevennessAdded(startOf(machine), spots[machine].bucket)
			if best == none || added.less(&leastAdded) {
				best = i
				leastAdded = added
			}
		}
		machine := waiting[best]
		t.add(startOf(machine), -1)
		t.add(spots[machine].bucket, 1)
		order = append(order, machine)
		waiting = slices.Delete(waiting, best, best+1)
	}
	return order
}
