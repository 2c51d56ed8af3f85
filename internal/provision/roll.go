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
	keys := slices.Concat(r.unreadyToRoll, r.plan.Replace)
	if len(keys) == 0 {
		return
	}
	r.awaitAnswersToDeletes(ctx)
	if len(r.report.Undrained) > 0 {
		return
	}
	// What this run has built already is as untried as a batch. Without the pause, each apply
	// would repair the last batch of a bad image, and take another before that failed again.
	if len(r.launchesIn(up)) > 0 {
		r.pause(ctx, r.desired.Pace().Pause)
	}
	r.confirmRoomFor(ctx, keys)
	gate, open := r.passGate(ctx)
	if !open {
		return
	}
	queue := r.queueOf(keys, r.state.MayRebalance(r.desired, r.zones()))
	for open {
		queue = failingFirst(r.withoutPointless(queue, gate), gate)
		batch := r.nextRollBatch(ctx, queue, gate)
		if len(batch) == 0 {
			return
		}
		r.confine(batch)
		if r.reserve(ctx, batch) == waitedTooLong {
			gate, open = r.passGateAgain(ctx)
			continue
		}
		queue = queue[len(batch):]
		if !r.rollBatch(ctx, batch) || len(queue) == 0 {
			return
		}
		r.pause(ctx, r.desired.Pace().Pause)
		gate, open = r.passGate(ctx)
	}
}

// failingFirst puts the machines that fail their checks at the head of the queue, since they serve least.
func failingFirst(queue []schedule.Replacement, gate gate) []schedule.Replacement {
	failing := cloud.SetOf(gate.Failing)
	goesFirst := func(next schedule.Replacement) bool { return failing[next.Key] && !next.Move }
	others := cloud.Keep(queue, func(next schedule.Replacement) bool { return !goesFirst(next) })
	return slices.Concat(cloud.Keep(queue, goesFirst), others)
}

// withoutPointless drops from the queue the machines that have been stopped since the
// plan, and the moves that have nowhere to go.
func (r *run) withoutPointless(queue []schedule.Replacement, gate gate) []schedule.Replacement {
	isStopped := cloud.SetOf(gate.Stopped)
	var kept []schedule.Replacement
	for _, next := range queue {
		if why := r.whyMoveIsBlocked(next); why != "" {
			r.report.Unmoved = append(r.report.Unmoved, Shortfall{Key: next.Key, Problems: []Problem{{Text: why}}})
		} else if !isStopped[next.Key] {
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

// awaitAnswersToDeletes waits until it is known which drains have failed, and which deletes are refused.
func (r *run) awaitAnswersToDeletes(ctx context.Context) {
	mayBeRefused := func(rm *removal) bool {
		isOpen := rm.phase == deleting || rm.mayBeKept()
		return isOpen && !group.Doomed(rm.sighting) && !r.isBeingLeft(rm.Key, rm.Machine.Zone)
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
func (r *run) nextRollBatch(ctx context.Context, queue []schedule.Replacement, gate gate) []*replacement {
	pace := r.desired.Pace()
	extra := r.extraMachines()
	maySurge := pace.BatchSize - len(extra)
	mayTakeDown := gate.MayTakeDown()
	isFailing := cloud.SetOf(gate.Failing)
	var batch []*replacement
	var hold Hold
	for _, next := range queue[:nextBatchSize(queue, pace.BatchSize)] {
		isSurged := pace.Surge || next.Move
		if isSurged && maySurge <= 0 {
			hold.Extra = len(extra)
			break
		}
		if isSurged {
			maySurge--
			batch = append(batch, r.newReplacement(next, surging, "it was outdated"))
			continue
		}
		if len(gate.Failing) > 0 && !r.checksAreSound && !r.isStillBooting(next.Key) {
			r.report.NonePass = r.shortfallsOfCheck(gate.Failing, gate.verdicts)
			return nil
		}
		if !isFailing[next.Key] {
			mayTakeDown--
		}
		if mayTakeDown < 0 {
			hold = Hold{Running: len(gate.Running), Failing: r.shortfallsOfCheck(gate.Failing, gate.verdicts)}
			break
		}
		batch = append(batch, r.newReplacement(next, inPlace, "it was outdated"))
	}
	if len(batch) == 0 && len(queue) > 0 {
		tflog.Info(ctx, "the roll can take no machine", map[string]any{
			"running": len(gate.Running), "floor": gate.Floor, "extra": len(extra),
		})
		r.report.RollHeld = &hold
	}
	return batch
}

// isStillBooting reports whether the key's machine has yet to run, and so fails its checks whatever the route.
func (r *run) isStillBooting(key string) bool {
	member := r.state.Members[key]
	return !member.HasRun() && r.state.LastSeen(member, r.listing).State == cloud.Building
}

// rollBatch reports whether the roll goes on.
func (r *run) rollBatch(ctx context.Context, batch []*replacement) bool {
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
