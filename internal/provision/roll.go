package provision

import (
	"context"
	"slices"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/failover"
	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/schedule"
)

// roll carries out the plan's rolls and moves, a batch at a time. Each batch passes the
// gate, is reserved for, and then goes through the stages of stages.go.
func (r *run) roll(ctx context.Context) {
	if len(r.plan.Replace) == 0 {
		return
	}
	r.awaitAnswersToDeletes(ctx)
	// What this run has built already is as untried as a batch. Without the pause, each apply
	// would repair the last batch of a bad image, and take another before that failed again.
	if len(r.launchesIn(up)) > 0 {
		r.pause(ctx, r.desired.Pace().Pause)
	}
	gate, open := r.passGate(ctx)
	if !open {
		return
	}
	queue := r.queueOf(r.plan.Replace, r.state.MayRebalance(r.desired, r.zones()))
	for {
		queue = r.withoutPointless(queue, gate)
		batch := r.nextRollBatch(ctx, queue, gate)
		if len(batch) == 0 || !r.rollBatch(ctx, batch) {
			return
		}
		queue = queue[len(batch):]
		if len(queue) == 0 {
			return
		}

		r.pause(ctx, r.desired.Pace().Pause)
		gate, open = r.passGate(ctx)
		if !open {
			return
		}
	}
}

// passGate reads the group again, and reports whether every machine is sound.
func (r *run) passGate(ctx context.Context) (gate group.Gate, open bool) {
	r.report.Roll = r.reread(ctx)
	if len(r.report.Roll) == 0 {
		r.report.Roll = r.stoppedAgain(r.launchesIn(up))
	}
	if len(r.report.Roll) > 0 {
		return group.Gate{}, false
	}
	gate = group.NewGate(r.desired, r.state, r.listing, r.plan.Unevacuated)
	if len(gate.Unsound) > 0 {
		tflog.Info(ctx, "the roll waits for unsound machines", map[string]any{"keys": gate.Unsound})
		r.report.RollHeld = &Hold{Unsound: gate.Unsound}
		return gate, false
	}
	return gate, true
}

// withoutPointless drops from the queue the machines that have been stopped since the
// plan, and the moves that have nowhere to go.
func (r *run) withoutPointless(queue []schedule.Replacement, gate group.Gate) []schedule.Replacement {
	var kept []schedule.Replacement
	for _, next := range queue {
		if why := r.whyMoveIsBlocked(next); why != "" {
			r.report.Unmoved = append(r.report.Unmoved, Shortfall{Key: next.Key, Problems: []Problem{{Text: why}}})
		} else if !slices.Contains(gate.Stopped, next.Key) {
			kept = append(kept, next)
		}
	}
	return kept
}

func (r *run) whyMoveIsBlocked(next schedule.Replacement) string {
	if !next.Move {
		return ""
	}
	if next.Target == "" {
		return r.plan.Steps[next.Key].Zone + " has no room for it, or the move no longer evens the spread"
	}
	if why := r.zonesPassedOver(next.Key)[next.Target]; why != "" {
		return next.Target + ": " + why
	}
	return ""
}

// awaitAnswersToDeletes waits until extraMachines can tell which deletes are refused.
func (r *run) awaitAnswersToDeletes(ctx context.Context) {
	mayBeRefused := func(rm *removal) bool {
		return rm.phase == deleting && !group.Doomed(rm.sighting) && !r.isBeingLeft(rm.Key, rm.Machine.Zone)
	}
	r.loop(ctx, func() bool { return !slices.ContainsFunc(r.removals, mayBeRefused) })
}

// extraMachines lists the machines that have not failed, and that the cloud would not remove.
// Each takes the place of a surge, or a roll whose old machines are locked would add a batch at
// every apply. A zone that is being left may be down, so its silence does not count.
func (r *run) extraMachines() []*removal {
	return cloud.Keep(r.removals, func(rm *removal) bool {
		zoneMayBeDown := failover.CauseOf(rm.err) == failover.Unanswered && r.isBeingLeft(rm.Key, rm.Machine.Zone)
		return rm.phase == refused && !group.Doomed(rm.sighting) && !zoneMayBeDown
	})
}

// nextRollBatch takes a batch from the head of the queue. It shrinks to keep the floor, and
// to keep the group within one batch of its size. It is empty if no machine may go.
func (r *run) nextRollBatch(ctx context.Context, queue []schedule.Replacement, gate group.Gate) []*replacement {
	pace := r.desired.Pace()
	extra := r.extraMachines()
	maySurge := pace.BatchSize - len(extra)
	mayTakeDown := gate.MayTakeDown()
	var batch []*replacement
	var hold Hold
	for _, next := range queue[:nextBatchSize(queue, pace.BatchSize)] {
		isSurged := pace.Surge || next.Move
		if isSurged && maySurge <= 0 {
			hold.Extra = len(extra)
			break
		}
		if !isSurged && mayTakeDown == 0 {
			hold = Hold{Running: len(gate.Running)}
			break
		}
		if isSurged {
			maySurge--
			batch = append(batch, r.newReplacement(next, surging, "it was outdated"))
		} else {
			mayTakeDown--
			batch = append(batch, r.newReplacement(next, inPlace, "it was outdated"))
		}
	}
	if len(batch) == 0 && len(queue) > 0 {
		tflog.Info(ctx, "the roll can take no machine", map[string]any{
			"running": len(gate.Running), "floor": gate.Floor, "extra": len(extra),
		})
		r.report.RollHeld = &hold
	}
	return batch
}

// rollBatch reports whether the roll goes on.
func (r *run) rollBatch(ctx context.Context, batch []*replacement) bool {
	r.confine(batch)
	for _, rep := range r.runBatch(ctx, batch) {
		if rep.isMoveWithoutRoom() {
			r.report.Unmoved = append(r.report.Unmoved, rep.failure.Shortfall)
		} else {
			r.report.Roll = append(r.report.Roll, *rep.failure)
		}
	}
	r.report.Roll = append(r.report.Roll, r.stoppedAgain(r.launchesIn(up))...)
	return len(r.report.Roll) == 0
}

// isMoveWithoutRoom reports whether a failed replacement is a move that only found its
// target full or down. That is no failure of the roll.
func (rep *replacement) isMoveWithoutRoom() bool {
	if !rep.Move || rep.failure.Setback != NotUp || rep.launch.machine.ID != "" {
		return false
	}
	lacksRoom := false
	for _, problem := range rep.failure.Problems {
		switch problem.Cause {
		case failover.NoRoom, failover.Unavailable, failover.Unscheduled:
			lacksRoom = true
		case "":
		default:
			return false
		}
	}
	return lacksRoom
}
