package openstack

import (
	"context"
	"net/url"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// Neutron filters only by whole values, so it cannot list the ports of one key. Listing the group for
// each key would be quadratic. So the keys share a listing, and use it only to learn which parts to read.

// indexLife is how long a listing is trusted to name every part of a key that this process has left alone.
const indexLife = time.Minute

// keptIndex is the last listing of one group's kept addresses.
type keptIndex struct {
	turn     *semaphore.Weighted // guards the next three, and is held during a listing
	byOwner  map[cloud.Owner]keptParts
	listedAt time.Time
	// covers is the number of changes that had ended when the listing began.
	covers int

	mu      sync.Mutex // guards the rest
	changes int
	// lastChange has the number of each key's last change.
	lastChange map[cloud.Owner]int
	// unsettled has the keys whose last change may yet take effect.
	unsettled map[cloud.Owner]bool
}

func (d *Driver) keptIndexOf(ctx context.Context, group string) (*keptIndex, error) {
	return d.keptIndexes.Get(ctx, group, func() (*keptIndex, error) {
		return &keptIndex{
			turn:       semaphore.NewWeighted(1),
			lastChange: map[cloud.Owner]int{},
			unsettled:  map[cloud.Owner]bool{},
		}, nil
	})
}

// noteChange is for after a call that may have made or moved parts. One that only removes some needs none.
func (x *keptIndex) noteChange(owner cloud.Owner, outcome error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.changes++
	x.lastChange[owner] = x.changes
	x.unsettled[owner] = cloud.MayPass(outcome)
}

func (x *keptIndex) countChanges() int {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.changes
}

// namesAllOf reports whether the listing can be trusted for the key. The caller holds the turn.
func (x *keptIndex) namesAllOf(owner cloud.Owner) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	hasChanged := x.unsettled[owner] || x.lastChange[owner] > x.covers
	return time.Since(x.listedAt) < indexLife && !hasChanged
}

// lookUp returns the key's parts as a listing showed them, and whether it made that listing itself.
func (x *keptIndex) lookUp(
	ctx context.Context, owner cloud.Owner, list func() (keptParts, error),
) (parts keptParts, isFresh bool, err error) {
	if err := x.turn.Acquire(ctx, 1); err != nil {
		return keptParts{}, false, cloud.Classified(err)
	}
	defer x.turn.Release(1)
	if x.namesAllOf(owner) {
		return x.byOwner[owner], false, nil
	}
	covers := x.countChanges()
	all, err := list()
	if err != nil {
		return keptParts{}, false, err
	}
	x.byOwner = all.byOwner()
	x.listedAt = time.Now()
	x.covers = covers
	return x.byOwner[owner], true, nil
}

// readPartsOf returns what Neutron shows now of a key's addresses, and of the one of that ID if it is the key's.
func (d *Driver) readPartsOf(ctx context.Context, owner cloud.Owner, id string) (keptParts, error) {
	index, err := d.keptIndexOf(ctx, owner.Group)
	if err != nil {
		return keptParts{}, err
	}
	listGroup := func() (keptParts, error) { return d.readKeptParts(ctx, owner.Group, id) }
	listed, isFresh, err := index.lookUp(ctx, owner, listGroup)
	if err != nil || isFresh {
		return listed.clone(), err
	}
	now, err := d.rereadParts(ctx, owner, listed, id)
	if err != nil {
		return keptParts{}, err
	}
	// Only the project's list shows what has become of a floating IP that leads to none of the ports.
	shown := cloud.SetOf(now.floatingIDs())
	isHidden := func(id string) bool { return !shown[id] }
	isUnexpected := id != "" && len(now.byID(id).ports) > 0 && len(listed.byID(id).ports) == 0
	if !isUnexpected && !slices.ContainsFunc(listed.floatingIDs(), isHidden) {
		return now, nil
	}
	all, err := listGroup()
	return all.byOwner()[owner], err
}

// rereadParts reads the ports that were listed and the one of that ID, and the floating IPs that lead to them.
func (d *Driver) rereadParts(ctx context.Context, owner cloud.Owner, listed keptParts, id string) (keptParts, error) {
	ports, err := readUnlisted(ctx, append(listed.portIDs(), id), nil, func(p port) string { return p.ID }, d.getPort)
	ports = cloud.Keep(ports, func(p port) bool { return p.mark().owner == owner })
	if err != nil || len(ports) == 0 {
		return keptParts{}, err
	}
	filter := url.Values{}
	for _, p := range ports {
		filter.Add("port_id", p.ID)
	}
	ips, err := d.listFloatingIPs(ctx, filter)
	if err := unlessForbidden(err); err != nil {
		return keptParts{}, err
	}
	return assemble(ports, ips), nil
}
