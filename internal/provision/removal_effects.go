package provision

import (
	"cmp"
	"context"
	"time"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/failover"
	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/placement"
)

// startRemoval begins removing a machine. Nothing is sent until a read has shown it.
func (r *run) startRemoval(ctx context.Context, retiree group.Retiree, how departure) *removal {
	fields := machineFields(retiree.Key, retiree.Machine)
	fields["why"] = how.why
	tflog.Info(ctx, "removing a machine", fields)

	rm := newRemoval(retiree, time.Now())
	rm.departure = how
	rm.drainRule = r.ruleInForce(how.drainRule, retiree.Machine)
	r.enterRemoval(rm)
	if !r.plan.Has(rm.Key) {
		r.keylessRemovals = append(r.keylessRemovals, rm)
	}
	r.broker.unclaim(r.state.ID, retiree.Machine.ID)
	r.replan = true
	if _, evidence := r.listing.Lookup(r.state, retiree.Machine); evidence == group.Unreadable {
		r.advanceRemoval(ctx, rm, retireeUnreadable{})
	}
	return rm
}

// startRemovalFromListing is startRemoval without the wait for a poll. It is for a
// machine that the plan named, when the run has waited for no machine since the latest listing.
func (r *run) startRemovalFromListing(ctx context.Context, retiree group.Retiree, how departure) *removal {
	rm := r.startRemoval(ctx, retiree, how)
	if m, evidence := r.listing.Lookup(r.state, retiree.Machine); evidence == group.Seen {
		r.showRemoval(ctx, rm, m)
	}
	return rm
}

// showRemoval tells the removal how its machine was just seen.
func (r *run) showRemoval(ctx context.Context, rm *removal, m cloud.Machine) {
	if len(m.Attachments) > 0 {
		r.state.ReleaseOwed = true
	}
	r.advanceRemoval(ctx, rm, retireeSeen{machine: m, marked: r.state.Owns(m)})
}

// advanceRemoval gives the removal an event, and passes on what that means for the launches.
func (r *run) advanceRemoval(ctx context.Context, rm *removal, event removalEvent) {
	before := rm.phase
	r.moveRemoval(rm, event)
	isAccepted := before == deleting && rm.phase == dying
	if isAccepted && r.desired.KeepsBelongings() {
		r.replan = true
	}
	if rm.phase == before || rm.in(onTime...) {
		return
	}
	r.replan = true
	if rm.phase != gone {
		tflog.Warn(ctx, "a removal is not going to plan", machineFields(rm.Key, rm.Machine))
		return
	}
	tflog.Debug(ctx, "the machine is gone", machineFields(rm.Key, rm.Machine))
	r.history.Removed(rm.Machine.Zone, rm.heldRoom)
	rm.goneAt = r.history.Epoch()
	r.broker.forget(rm.Machine.ID)
}

// cancelRemoval forgets a removal that the cloud did not accept, for a caller that keeps its machine.
func (r *run) cancelRemoval(rm *removal) {
	r.strikeOutRemoval(rm)
	r.replan = true
}

// pendingRemovals returns the removals that should soon free their room, and those
// that may yet. Once one delete has hung in a zone, none there is expected to end soon.
func (r *run) pendingRemovals() (expected, doubtful []*removal) {
	for _, rm := range r.removals {
		if rm.in(onTime...) && !r.hasHungDelete(rm.Machine.Zone) {
			expected = append(expected, rm)
		} else if rm.in(onTime...) || rm.in(late...) {
			doubtful = append(doubtful, rm)
		}
	}
	return expected, doubtful
}

// freedSinceSurvey lists the hosts that the survey may still show as busy.
func (r *run) freedSinceSurvey() []placement.Spot {
	return spotsOf(cloud.Keep(r.removals, func(rm *removal) bool { return rm.goneAt > r.survey.epoch }))
}

func spotsOf(removals []*removal) []placement.Spot {
	spots := make([]placement.Spot, len(removals))
	for i, rm := range removals {
		spots[i] = rm.Machine.Spot()
	}
	return spots
}

// reportRemovals reports those that have not finished. A delete that hangs is no failure
// of the apply, and nor is one that an evacuated zone does not answer.
func (r *run) reportRemovals() {
	for _, rm := range r.removals {
		problem := rm.problem(r.report.whyStopped)
		isEvacuated := r.desired.Evacuates(rm.Machine.Zone, r.zones())
		switch {
		case rm.phase == gone:
		case rm.isAccepted(), rm.phase == unreachable, isEvacuated && problem.Cause == failover.Unanswered:
			r.report.Lingering = append(r.report.Lingering, problem)
		default:
			r.report.Unremoved = append(r.report.Unremoved, problem)
		}
	}
}

// problem says why the machine has not gone. whyStopped is empty unless the run was cut short.
func (rm *removal) problem(whyStopped string) Problem {
	problem := Problem{Zone: rm.Machine.Zone}
	var why string
	switch {
	case rm.phase == refused:
		problem.Cause = failover.CauseOf(rm.err)
		why = rm.err.Error()
	case rm.phase == undrained && rm.err == nil:
		why = "it was being drained when " + whyStopped
	case rm.phase == undrained:
		problem.Cause = failover.Undrained
		why = rm.err.Error()
	case rm.phase == unreachable:
		problem.Cause = failover.Unanswered
		why = "it cannot be read, so no delete was sent"
	case rm.sighting.Erasing:
		why = "the cloud is still erasing its disks"
	case rm.phase == dying && whyStopped != "":
		why = "it was still being removed when " + whyStopped
	case rm.isAccepted():
		problem.Cause = failover.Hung
		why = "the cloud accepted the delete, and has not finished it"
	default:
		why = "its removal had not begun when " + cmp.Or(whyStopped, "the apply ended")
	}
	problem.Text = rm.Machine.Describe() + ": " + why
	return problem
}
