package provision

import (
	"context"
	"time"
)

// This file has the loop, and the ways in which a run makes calls. A call runs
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
