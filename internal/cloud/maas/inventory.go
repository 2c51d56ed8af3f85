package maas

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/terraform-plugin-log/tflog"
	"golang.org/x/sync/semaphore"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// MAAS spends about 22 ms on each host that it lists, so the surveys of all groups share one inventory:
// seenHosts has the hosts, and listings says which sets of them are complete. A survey lists only what
// they lack, or have from too long ago for its caller.

// gatherTime is how long the first listing waits for the groups that Terraform starts at the same moment.
const gatherTime = 200 * time.Millisecond

// inventory is the state of the surveys' listings.
type inventory struct {
	// turn is held while listing, so that a group waits for another's listing and does not repeat it.
	turn     *semaphore.Weighted
	listings listings // guarded by turn

	mu       sync.Mutex
	hardware map[cloud.HostStatus]sharedHardware
}

func newInventory() *inventory {
	return &inventory{turn: semaphore.NewWeighted(1), hardware: map[cloud.HostStatus]sharedHardware{}}
}

// announce makes the shared listings serve the filter too.
func (inv *inventory) announce(f hostFilter) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	inv.hardware[f.status] = inv.hardware[f.status].including(f.hardware)
}

// widened returns an announced filter with the shared hardware.
func (inv *inventory) widened(f hostFilter) hostFilter {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	shared := inv.hardware[f.status]
	shared.use = listedWith
	inv.hardware[f.status] = shared
	f.hardware = shared.hardware
	return f
}

// listSelection sees to it that d.seen has every host of the selection's filters. It returns when the
// oldest listing began that this rests on.
func (d *Driver) listSelection(
	ctx context.Context, selection cloud.HostSelection, filters []hostFilter, allZones []string,
) (time.Time, error) {
	inv := d.inventory
	if isShared(selection) {
		for _, f := range filters {
			inv.announce(f)
		}
	}
	if err := inv.turn.Acquire(ctx, 1); err != nil {
		return time.Time{}, cloud.Classified(err)
	}
	defer inv.turn.Release(1)
	if len(inv.listings) == 0 {
		if err := cloud.Sleep(ctx, gatherTime); err != nil {
			return time.Time{}, cloud.Classified(err)
		}
	}

	oldest := time.Now()
	for _, f := range filters {
		rest, at := inv.listings.lacking(f, selection.After, time.Now())
		if len(rest) > 0 && isShared(selection) {
			f = inv.widened(f)
			rest, at = inv.listings.lacking(f, selection.After, time.Now())
		}
		for _, piece := range rest {
			if err := d.listHosts(ctx, piece, allZones); err != nil {
				return time.Time{}, err
			}
		}
		if len(rest) > 0 {
			inv.listings = inv.listings.with(listing{filter: f, at: at})
		}
		oldest = earlier(oldest, at)
	}
	return oldest, nil
}

// listHosts makes one listing, and doubts the hosts that it no longer has.
func (d *Driver) listHosts(ctx context.Context, f hostFilter, allZones []string) error {
	began := d.seen.now()
	query := f.query(allZones)
	nodes, err := d.listNodes(ctx, query)
	refused := maasRefusal(err)
	switch {
	case namesNothing(query, refused):
		err = nil
	case len(refused.parameters) > 0:
		tflog.Info(ctx, "listing again without the filters that MAAS refused", map[string]any{"why": refused.text})
		for _, parameter := range refused.parameters {
			query.Del(parameter)
		}
		nodes, err = d.listNodes(ctx, query)
	}
	if err != nil {
		return err
	}
	tflog.Debug(ctx, "listed MAAS machines", map[string]any{"filter": query.Encode(), "machines": len(nodes)})
	d.seen.distrust(began, doubted, d.seen.idsWhere(func(h seenHost) bool { return f.has(h.Host) })...)
	return nil
}

// namesNothing says whether MAAS refused the query for a tag, pool, architecture or space that does
// not exist, and so that no host has. Check reports those.
func namesNothing(query url.Values, refused *refusal) bool {
	isSetting := func(parameter string) bool { return allocateFields[parameter] != "" }
	lacksSpace := refused.status == http.StatusNotFound && query.Has("interfaces")
	return lacksSpace || slices.ContainsFunc(refused.parameters, isSetting)
}

// rereadHosts reads the hosts by their IDs.
func (d *Driver) rereadHosts(ctx context.Context, ids []string) error {
	began := d.seen.now()
	_, err := retried(ctx, func() (nodesByID, error) { return d.listIDs(ctx, ids, url.Values{}) })
	if err != nil {
		return err
	}
	d.seen.distrust(began, unseen, ids...)
	return nil
}
