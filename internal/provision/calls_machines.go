package provision

import (
	"context"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/group"
)

// This file has the calls that list, relabel and remove a run's machines.

// callDelete sends, in one call, every delete that is due. It refuses one that would cost a data volume.
func (r *run) callDelete(ctx context.Context) {
	if r.dueDeletes == 0 {
		return
	}
	guard := r.state.GuardVolumes(r.desired)
	var removals []*removal
	deletions := make([]cloud.Deletion, 0, r.dueDeletes)
	for _, rm := range r.removals {
		if rm.delete != due {
			continue
		}
		if err := guard.CheckDelete(rm.sighting); err != nil {
			r.advanceRemoval(ctx, rm, deleteSent{})
			r.inbox.post(func() { r.advanceRemoval(ctx, rm, deleteAnswered{err: err}) })
		} else {
			removals = append(removals, rm)
			deletions = append(deletions, cloud.Deletion{Machine: rm.sighting, Why: rm.why, Fence: r.mustFence(rm, guard)})
		}
	}
	if len(removals) == 0 {
		return
	}
	limit := callLimit(len(deletions))
	for _, rm := range removals {
		r.advanceRemoval(ctx, rm, deleteSent{limit: limit})
	}
	r.call(ctx, limit, func(callCtx context.Context) func() {
		errs := r.driver.Delete(callCtx, deletions, r.desired.Settings)
		cutShort := ctx.Err() != nil
		return func() {
			for i, rm := range removals {
				r.advanceRemoval(ctx, rm, deleteAnswered{err: errs[i], cutShort: cutShort})
			}
		}
	})
}

// relist replaces the latest listing with a fresh one.
func (r *run) relist(ctx context.Context) error {
	var listing group.Listing
	var err error
	name := r.state.Name
	known := r.stateWithRemovals().Machines()
	r.callAndWait(ctx, callLimit(0), func(ctx context.Context) {
		listing, err = r.list(ctx, name, known)
	})
	if err == nil {
		r.takeListing(listing)
	}
	return err
}

// relistIfStale is for a caller that is about to delete machines on the word of the latest
// listing, and may have waited since.
func (r *run) relistIfStale(ctx context.Context) error {
	const staleAfter = 30 * time.Second
	if time.Since(r.listing.At) < staleAfter {
		return nil
	}
	return r.relist(ctx)
}

// callRelabel returns one error, or nil, for each machine of each labelling.
func (r *run) callRelabel(ctx context.Context, labellings []labelling) [][]error {
	const mostAtOnce = 8
	if len(labellings) == 0 {
		return nil
	}
	errs := make([][]error, len(labellings))
	remove := r.state.OldLabels
	r.callAndWait(ctx, callLimit(len(r.state.Members)), func(ctx context.Context) {
		cloud.EachIndex(len(labellings), mostAtOnce, func(i int) error {
			errs[i] = r.driver.Relabel(ctx, labellings[i].machines, labellings[i].labels, remove)
			return nil
		})
	})
	return errs
}

// callRelease removes the attachments of the machines that have gone.
func (r *run) callRelease(ctx context.Context) error {
	var err error
	groupID := r.state.ID
	r.callAndWait(ctx, callLimit(len(r.removals)), func(ctx context.Context) {
		err = r.driver.Release(ctx, groupID)
	})
	return err
}
