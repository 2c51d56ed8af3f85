package placement

import "math/bits"

// With a thousand kinds in a hundred zones, nearly every node is idle: it may take hosts, holds none, and
// has one arc, which leads to it. A round may visit them all, and nearly all can only try again the hosts
// that others have tried. This file passes over those without touching their nodes, and so saves most
// of the time. It changes no path.
//
// Once an idle node has been settled, its reduced distance is that of the node before it in every later
// round. So it is settled whenever that node is expanded, and needs no potential until it is woken.

// An idleEnd is the little that a round reads of an arc that leads to an idle node. Those of one
// node lie side by side, since fetching them from memory is most of a round's time.
type idleEnd struct {
	zone *zoneHosts // nil unless the node is known to be idle
	fits hostSet
	next *cost
}

func (n *node) leadsToIdle(i int) bool { return n.idleEnds != nil && n.idleEnds[i].zone != nil }

// noteIfIdle needs n to have been settled in the round that has just ended, and its path not yet taken.
func (n *node) noteIfIdle() {
	if n.bucketHosts == nil || len(n.bucketHosts.held) > 0 || len(n.arcs) != 1 {
		return
	}
	a := n.arcs[0]
	if a.to != n {
		return
	}
	if a.from.idleEnds == nil {
		a.from.idleEnds = make([]idleEnd, len(a.from.arcs))
	}
	a.from.idleEnds[a.position] = idleEnd{zone: n.bucketHosts.zone, fits: n.bucketHosts.fits, next: a.next}
}

// settleIdle settles the idle nodes that n's arcs lead to, from the first given until one leads to
// another sort. It returns that one's position.
func (net *network) settleIdle(n *node, first int) (end int) {
	end = first
	for end < len(n.arcs) && n.leadsToIdle(end) {
		end++
	}
	net.settled = append(net.settled, visit{node: n, firstIdle: first, endOfIdle: end})
	net.work += end - first
	return end
}

// untriedHosts has the hosts of a zone through which an idle node could still find a cheaper path, in
// one round, if its distance is at least beyond.
type untriedHosts struct {
	round  int
	beyond cost
	hosts  hostSet
	// farEnough is the last distance that was found to be at least beyond. Most often the next is the same.
	farEnough twoLegs
}

// twoLegs is a distance, as that of a node and the cost of one of its arcs.
type twoLegs struct{ toNode, alongArc *cost }

// expandIdle is expand for the idle nodes of a visit.
func (net *network) expandIdle(v visit) {
	if net.beforeIdle == nil || *net.beforeIdle != v.node.distance {
		net.beforeIdle = &v.node.distance
	}
	for i := v.firstIdle; i < v.endOfIdle; i++ {
		idle := &v.node.idleEnds[i]
		untried := &idle.zone.untried
		distance := twoLegs{toNode: net.beforeIdle, alongArc: idle.next}
		if untried.round != net.round || untried.farEnough != distance {
			untried.admit(net.round, distance)
		}
		if meet(idle.fits, untried.hosts, net.unsettledHosts(idle.zone)) {
			net.tryIdle(v.node, i)
		}
	}
}

// admit makes the untried hosts hold for a node at the given distance.
func (u *untriedHosts) admit(round int, distance twoLegs) {
	sum := *distance.toNode
	sum.add(distance.alongArc)
	if u.round != round || sum.less(&u.beyond) {
		u.round = round
		u.beyond = sum
		u.hosts.fill()
	}
	u.farEnough = distance
}

// tryIdle wakes the idle node that arc i of n leads to, if it would find a cheaper path to some node.
func (net *network) tryIdle(n *node, i int) {
	idle := &n.idleEnds[i]
	zone := idle.zone
	distance := n.distance
	distance.add(idle.next)

	improves := net.improvesOnHolder(idle, &distance)
	if h, ok := idle.fits.firstNotIn(zone.taken); ok {
		toZone := zone.hosts[h].cost()
		toZone.add(&distance)
		improves = improves || net.improves(zone.node, &toZone)
		// The free hosts after h are dearer.
		zone.untried.hosts.keepFrom(h, zone.taken)
	}
	zone.untried.hosts.removeAll(idle.fits)
	zone.untried.beyond = distance
	if !improves {
		return
	}
	woken := n.arcs[i].to
	woken.distance = distance
	woken.via = hop{from: n, arc: n.arcs[i]}
	net.measured = append(net.measured, woken)
	net.expand(woken)
}

// improvesOnHolder reports whether the distance is less than that of some holder of a host that fits.
func (net *network) improvesOnHolder(idle *idleEnd, distance *cost) bool {
	zone := idle.zone
	unsettled := net.unsettledHosts(zone)
	for w, fits := range idle.fits {
		for left := fits & zone.taken[w] & unsettled[w] & zone.untried.hosts[w]; left != 0; left &= left - 1 {
			if net.improves(zone.holderOf[w*64+bits.TrailingZeros64(left)], distance) {
				return true
			}
		}
	}
	return false
}

// improves reports whether a path of the given distance is the cheapest known to n.
func (net *network) improves(n *node, distance *cost) bool {
	return n.reachedIn != net.round || distance.less(&n.distance)
}
