package placement

import "slices"

// Hosts are not nodes of the network, since there may be many thousands. A path
// through a host does one of three things, and for each only one host is worth trying:
//
//   - a bucket takes the best free host that fits it;
//   - a bucket takes from another bucket any host that fits it;
//   - a bucket releases the worst host that it holds.

// A zoneHosts tracks all the hosts of one zone, at that zone's node.
type zoneHosts struct {
	node     *node
	hosts    []host
	taken    hostSet
	holders  []*bucketHosts // the buckets that hold a host
	holderOf []*node        // by host, for those that are taken

	// unreached is the holders that are still worth trying in round unreachedIn. Every
	// other holder is settled, or has a path no longer than reachedWithin.
	unreached     []*bucketHosts
	unreachedIn   int
	reachedWithin cost

	// unsettled has, in round unsettledIn, the hosts whose holder is not settled. The zone holds the free ones.
	unsettled   hostSet
	unsettledIn int
	untried     untriedHosts
}

// A bucketHosts tracks the hosts that one bucket holds, at a node between the bucket's
// and the zone's. A lane that is kept apart has one of its own.
type bucketHosts struct {
	node *node
	zone *zoneHosts
	fits hostSet
	held []int // sorted, so best first
	// heldSet is held as a set. It is nil until there are so many that the set is the quicker to search.
	heldSet hostSet
}

func newZoneHosts(n *node, hosts []host) *zoneHosts {
	return &zoneHosts{
		node:      n,
		hosts:     hosts,
		taken:     newHostSet(len(hosts)),
		holderOf:  make([]*node, len(hosts)),
		unsettled: newHostSet(len(hosts)),
		untried:   untriedHosts{hosts: newHostSet(len(hosts))},
	}
}

// newBucketHosts adds a node that holds no host yet.
func (net *network) newBucketHosts(zone *zoneHosts, fits hostSet) *bucketHosts {
	hosts := &bucketHosts{node: net.newNode(), zone: zone, fits: fits}
	hosts.node.bucketHosts = hosts
	return hosts
}

// unsettledHosts returns the hosts of the zone through which a path may still lead in this round.
func (net *network) unsettledHosts(zone *zoneHosts) hostSet {
	if zone.unsettledIn != net.round {
		zone.unsettledIn = net.round
		zone.unsettled.fill()
	}
	return zone.unsettled
}

// settleHosts notes that no path need lead through the hosts of n any more.
func (net *network) settleHosts(n *node) {
	holder := n.bucketHosts
	switch {
	case n.zoneHosts != nil:
		net.unsettledHosts(n.zoneHosts).keepFrom(0, n.zoneHosts.taken)
	case holder != nil && holder.heldSet != nil:
		net.unsettledHosts(holder.zone).removeAll(holder.heldSet)
	case holder != nil:
		for _, h := range holder.held {
			net.unsettledHosts(holder.zone).remove(h)
		}
	}
}

// reachByFreeHost reaches the zone, if it has a free host that fits taker.
func (net *network) reachByFreeHost(taker *bucketHosts) {
	zone := taker.zone
	if h, ok := taker.fits.firstNotIn(zone.taken); ok {
		hostCost := zone.hosts[h].cost()
		net.reach(zone.node, hop{from: taker.node, host: h}, &hostCost)
	}
}

// reachByHeldHosts reaches the buckets that hold a host which fits taker.
//
// Such a hop costs nothing, so only a nearer taker can find a cheaper path to a holder
// that was already reached. Until one comes, that holder is not tried again. Otherwise
// a round among a thousand kinds would try every pair of them.
func (net *network) reachByHeldHosts(taker *bucketHosts) {
	zone := taker.zone
	if !meet(taker.fits, zone.taken, net.unsettledHosts(zone)) {
		return
	}
	newRound := zone.unreachedIn != net.round
	if newRound || taker.node.distance.less(&zone.reachedWithin) {
		zone.unreached = append(zone.unreached[:0], zone.holders...)
		zone.unreachedIn = net.round
	}
	zone.reachedWithin = taker.node.distance

	var nothing cost
	stillUnreached := zone.unreached[:0]
	for _, holder := range zone.unreached {
		if net.isSettled(holder.node) {
			continue
		}
		if h, ok := holder.bestHeldAmong(taker.fits); ok {
			net.reach(holder.node, hop{from: taker.node, host: h}, &nothing)
		} else {
			stillUnreached = append(stillUnreached, holder)
		}
	}
	zone.unreached = stillUnreached
}

// reachByReleasedHosts reaches each bucket that holds a host, for a refund of its worst.
func (net *network) reachByReleasedHosts(zone *zoneHosts) {
	for _, holder := range zone.holders {
		worst := holder.held[len(holder.held)-1]
		refund := zone.hosts[worst].cost()
		refund.negate()
		net.reach(holder.node, hop{from: zone.node, host: worst}, &refund)
	}
}

// transferHost passes host h between two nodes. Each has either a bucket's hosts or,
// standing for the free ones, the zone's.
func transferHost(h int, giver, taker *node) {
	if giver.bucketHosts != nil {
		giver.bucketHosts.release(h)
	} else {
		giver.zoneHosts.taken.add(h)
	}
	if taker.bucketHosts != nil {
		taker.bucketHosts.hold(h)
	} else {
		taker.zoneHosts.taken.remove(h)
	}
}

func (bh *bucketHosts) bestHeldAmong(hosts hostSet) (h int, ok bool) {
	if bh.heldSet != nil {
		return bh.heldSet.firstIn(hosts)
	}
	if i := slices.IndexFunc(bh.held, hosts.has); i >= 0 {
		return bh.held[i], true
	}
	return none, false
}

func (bh *bucketHosts) hold(h int) {
	bh.zone.holderOf[h] = bh.node
	if len(bh.held) == 0 {
		bh.zone.holders = append(bh.zone.holders, bh)
	}
	i, _ := slices.BinarySearch(bh.held, h)
	bh.held = slices.Insert(bh.held, i, h)
	switch {
	case bh.heldSet != nil:
		bh.heldSet.add(h)
	case len(bh.held) > len(bh.fits):
		bh.heldSet = newHostSet(len(bh.zone.hosts))
		for _, held := range bh.held {
			bh.heldSet.add(held)
		}
	}
}

func (bh *bucketHosts) release(h int) {
	i, _ := slices.BinarySearch(bh.held, h)
	bh.held = slices.Delete(bh.held, i, i+1)
	if bh.heldSet != nil {
		bh.heldSet.remove(h)
	}
	if len(bh.held) == 0 {
		bh.zone.holders = slices.DeleteFunc(bh.zone.holders, func(other *bucketHosts) bool { return other == bh })
	}
}
