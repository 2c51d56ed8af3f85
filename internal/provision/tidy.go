package provision

import (
	"context"
	"errors"
	"slices"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/group"
)

// tidy sees the removals out, for as long as they are on time, and then deals with
// whatever failed launches and removed machines have left behind.
func (r *run) tidy(ctx context.Context, op operation) {
	r.awaitTimelyRemovals(ctx)
	if r.mayHaveStrays && ctx.Err() == nil {
		// If this fails, the last poll is the best that is known, and the next refresh finds the rest.
		_ = r.relist(ctx)
	}
	for _, retiree := range r.takeInStrays() {
		r.startRemoval(ctx, retiree, departure{why: "no member has it"})
	}
	r.awaitTimelyRemovals(ctx)
	r.tidyTargets(ctx)

	// A machine that someone else deleted may have left attachments too.
	mayHaveLeftSome := r.state.ReleaseOwed || r.anyRemoval(gone) || (op == updating && r.plan.Touches())
	if mayHaveLeftSome && ctx.Err() == nil {
		r.releaseAttachments(ctx)
	}
}

// awaitTimelyRemovals waits until every delete that can be sent has been answered, and the
// machines that are expected to go soon have gone.
func (r *run) awaitTimelyRemovals(ctx context.Context) {
	r.loop(ctx, func() bool {
		if r.anyRemoval(unaccepted...) {
			return false
		}
		expected, _ := r.pendingRemovals()
		return len(expected) == 0
	})
}

// releaseAttachments releases those of the machines that have gone. A release stays
// owed if it fails, and while a machine that may have attachments has still to go.
func (r *run) releaseAttachments(ctx context.Context) {
	allGone := !slices.ContainsFunc(r.removals, func(rm *removal) bool { return rm.phase != gone })
	err := r.callRelease(ctx)
	left, didItsBest := errors.AsType[*cloud.LeftBehind](err)
	r.report.LeftBehind = left
	switch {
	case err != nil && !didItsBest:
		r.state.ReleaseOwed = true
		r.report.Unremoved = append(r.report.Unremoved, releaseProblem(err))
	case didItsBest && left.Unfinished:
		r.state.ReleaseOwed = true
	case allGone:
		r.state.ReleaseOwed = false
	}
}

func releaseProblem(err error) Problem {
	return Problem{Text: "the resources of removed machines: " + err.Error()}
}

// strays lists the group's machines in the latest read that the run knows nothing of.
// A stale read of one that it has seen go is no stray.
func (r *run) strays() []cloud.Machine {
	known := r.state
	known.Retiring = slices.Grow(slices.Clone(known.Retiring), len(r.removals))
	for _, rm := range r.removals {
		known.Retiring = append(known.Retiring, rm.Retiree)
	}
	return known.Strays(r.lastRead.Machines)
}

// takeInStrays keeps as spares the strays that may be sound, since only a plan can
// name those for removal. It returns the others, for the caller to remove.
func (r *run) takeInStrays() (unwanted []group.Retiree) {
	for _, stray := range r.strays() {
		retiree := group.NewRetiree(stray, r.lastRead.At)
		if retiree.Spare && !r.isTwin(stray) {
			r.state.Retiring = append(r.state.Retiring, retiree)
		} else {
			retiree.Spare = false
			unwanted = append(unwanted, retiree)
		}
	}
	return unwanted
}

// isTwin reports whether the cloud made the machine from a repeat of one of this run's launch calls.
func (r *run) isTwin(m cloud.Machine) bool {
	return m.Serial != "" && slices.ContainsFunc(r.launchesByKey[m.Marks.Key], func(l *launch) bool {
		return l.origin == launchedHere && l.machine.Serial == m.Serial
	})
}
