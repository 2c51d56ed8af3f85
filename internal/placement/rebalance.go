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
// which weighs 1. Among equal choices, machines earlier in movable move, and the
// tie order picks their targets.
//
// When hosts are listed and like machines must both enter and leave one zone, the
// moves come from a search with a fixed amount of work. Should that run out, they
// are valid but may not be the best.
func Rebalance(p Problem, fixed []Placed, movable []Movable) []Move {
	machines, homes := make([]Machine, len(movable)), make([]string, len(movable))
	for i, machine := range movable {
		machines[i], homes[i] = machine.Machine, machine.Zone
	}
	m := newModel(p, fixed, machines, homes)
	best := m.cheapestValid(splitOnVacatedHosts, searchBudget)
	if best == nil {
		return nil
	}
	seats := m.deal(best)
	var moves []Move
	for _, i := range m.moversByUse(seats) {
		moves = append(moves, Move{Key: movable[i].Key, To: m.spot(seats[i])})
	}
	return moves
}

// splitOnVacatedHosts is a splitter. A flow cannot tell the machines of one share
// apart, so it may let an arrival use the host of one that leaves. Then either more
// must stay, or fewer may go without a free host.
func splitOnVacatedHosts(l limits, p *plan) []limits {
	for s, reused := range p.reused {
		if reused > p.staying[s] {
			middle := (p.staying[s] + reused) / 2
			fewerReused, moreStaying := l.clone(), l.clone()
			fewerReused.mostReused[s], moreStaying.leastStaying[s] = middle, middle+1
			return []limits{fewerReused, moreStaying}
		}
	}
	return nil
}

// moversByUse orders the machines that have a seat so that each, in its turn, is
// the one whose move improves evenness most.
func (m *model) moversByUse(seats []seat) []int {
	t := m.newTally()
	for s := range m.shares {
		t.add(s, m.shares[s].residents)
	}
	home := func(i int) int { return m.cohorts[m.cohortOf[i]].home }
	waiting := slices.DeleteFunc(indexes(len(seats)), func(i int) bool { return seats[i].share == none })
	var order []int
	for len(waiting) > 0 {
		best, lowest := none, cost{}
		for at, i := range waiting {
			if change := t.change(home(i), seats[i].share); best == none || change.less(&lowest) {
				best, lowest = at, change
			}
		}
		i := waiting[best]
		t.add(home(i), -1)
		t.add(seats[i].share, 1)
		order, waiting = append(order, i), slices.Delete(waiting, best, best+1)
	}
	return order
}

// change is what moving a machine between two shares adds to unevenness.
func (t tally) change(from, to int) cost {
	source, target := t.shares[from].zone, t.shares[to].zone
	out, in := t.zones[source].step, t.zones[target].step
	return cost{
		aimKind:  in.rise(t.inShare[to]) - out.rise(t.inShare[from]-1),
		aimGroup: in.rise(t.inZone[target]) - out.rise(t.inZone[source]-1),
	}
}
