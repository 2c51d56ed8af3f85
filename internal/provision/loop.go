package provision

import (
	"context"
	"time"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/group"
)

// This file has the loop, and the calls that a run makes about machines. A call runs
// in a goroutine of its own and touches nothing of the run: it posts its result.

// callLimit is the deadline of one call for so many machines. It outlasts every
// retry that ends by itself, and so ends only throttling that never lets up.
func callLimit(machines int) time.Duration {
	return 30*time.Minute + time.Duration(machines)*10*time.Second
}

// driverLoop is the part of a run that belongs to the loop.
type driverLoop struct {
	inbox        *inbox
	pacer        pacer
	attachQueues map[string]*attachQueue // by zone
	// stop ends the run's context, with a cause.
	stop context.CancelCauseFunc
}

// loop moves every launch, removal and replacement on, until done says so or ctx
// ends. When ctx has ended, no call is under way, every result has been taken in,
// and every launch and replacement has come to an end.
func (r *run) loop(ctx context.Context, done func() bool) {
	r.pacer.restart()
	for ctx.Err() == nil {
		r.step(ctx)
		if done() {
			break
		}
		select {
		case <-ctx.Done():
		case <-r.inbox.ready:
		case <-r.nextPoll():
			r.callPoll(ctx)
		case <-r.nextCheck():
			r.checkLaunches(ctx)
		case <-r.nextProgress():
		}
	}
	if ctx.Err() != nil {
		r.windDown(ctx)
	}
}

// step does all that can be done without waiting.
func (r *run) step(ctx context.Context) {
	r.inbox.drain()
	r.checkDeadlines(ctx)
	r.advanceBatch(ctx)
	r.dispatch(ctx)
	for r.advanceBatch(ctx) {
		r.dispatch(ctx)
	}
	// A host is held before its machine is deleted, so that no other group sees it free first.
	if r.holdsAreStale {
		r.holdsAreStale = false
		r.broker.hold(r.state.ID, r.hostsToHold())
	}
	r.callDrain(ctx)
	r.callDelete(ctx)
	r.showProgressIfDue(ctx)
}

// windDown ends all that is under way, once ctx has ended.
func (r *run) windDown(ctx context.Context) {
	r.inbox.calls.Wait()
	r.inbox.drain()
	r.giveUpCensusTurn()
	r.cutLaunchesShort(ctx)
	r.cutDrainsShort(ctx)
	for r.advanceBatch(ctx) {
		r.cutLaunchesShort(ctx)
		r.cutDrainsShort(ctx)
	}
}

// finish ends the run, and whatever calls it no longer waits for.
func (r *run) finish(ctx context.Context) {
	r.report.Stopped = context.Cause(ctx)
	if r.report.Stopped != nil {
		r.report.whyStopped = whyStopped(ctx)
	}
	r.stop(nil)
	r.windDown(ctx)
	r.broker.hold(r.state.ID, nil)
}

// call runs work beside the loop, with a deadline, and posts the result that it returns.
func (r *run) call(ctx context.Context, limit time.Duration, work func(context.Context) (result func())) {
	r.inbox.calls.Go(func() {
		ctx, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		r.inbox.post(work(ctx))
	})
}

// callAndWait keeps the loop going until work has returned. work may write to
// variables of the caller.
func (r *run) callAndWait(ctx context.Context, limit time.Duration, work func(context.Context)) {
	returned := false
	r.call(ctx, limit, func(ctx context.Context) func() {
		work(ctx)
		return func() { returned = true }
	})
	r.loop(ctx, func() bool { return returned })
}

// pause keeps the loop going for a while.
func (r *run) pause(ctx context.Context, d time.Duration) {
	if d > 0 {
		r.callAndWait(ctx, d, func(ctx context.Context) { <-ctx.Done() })
	}
}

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

// nextPoll returns a channel that fires when a poll is due. It never does while one
// is under way, or while there is nothing to wait for.
func (r *run) nextPoll() <-chan time.Time {
	awaitsMachines := r.anyLaunch(polled...) || r.removalsToPoll > 0
	// With no machine to read, a poll makes no call, and only wakes the loop.
	hasWork := awaitsMachines || r.replan || len(r.batch) > 0
	if r.pacer.isPolling() || !hasWork {
		return nil
	}
	return time.After(r.pacer.untilNext(r.anyLaunch(launching)))
}

// callPoll reads the machines that are being waited for.
func (r *run) callPoll(ctx context.Context) {
	awaited := r.awaited()
	name := r.state.Name
	r.pacer.pollBegan()
	r.call(ctx, callLimit(0), func(callCtx context.Context) func() {
		var poll group.Poll
		var err error
		if len(awaited.machines) > 0 {
			poll, err = r.poll(callCtx, name, awaited.machines)
		}
		return func() { r.pollAnswered(ctx, awaited, poll, err) }
	})
}

func (r *run) pollAnswered(ctx context.Context, asked awaited, poll group.Poll, err error) {
	r.pacer.pollEnded()
	r.polledSinceSolve = true
	r.wholeBatchMayMove = true
	if err == nil {
		r.takePoll(ctx, asked, poll)
		return
	}
	tflog.Warn(ctx, "could not poll the group", map[string]any{"error": err.Error()})
	kind := cloud.KindOf(err)
	mayPass := kind == cloud.Transient || kind == cloud.Throttled
	if !mayPass || cloud.IsFinal(err) {
		r.stop(err)
	}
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
