package provision

import (
	"context"
	"time"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/failover"
	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/placement"
	"github.com/zoned/terraform-provider-zoned/internal/schedule"
)

// replacement is one machine giving way to a new one. A batch passes the gate and is
// reserved for as a whole (see roll.go and reserve.go). Each of its replacements then
// goes through a list of stages by itself, so that the room which one frees can serve
// another.
type replacement struct {
	schedule.Replacement
	request schedule.Request
	// old is the key's member as the batch found it.
	old group.Member
	// oldHasFailed says that the old machine is past serving. As in a repair, its delete is not waited for.
	oldHasFailed bool
	// why completes "it was removed because ...".
	why     string
	purpose purpose // surging or inPlace
	// reserved is the spot kept for the new machine, if the old one goes first.
	reserved placement.Spot

	// stages has those that are left. stageBegan is zero until the first of them has begun.
	stages     []stage
	stageBegan time.Time

	launch  *launch
	removal *removal
	failure *FailedReplacement
}

// stage is one step of a replacement. Neither function may wait, and either may be nil.
type stage struct {
	name  string
	begin func(*run, context.Context, *replacement)
	// isOver reports whether the stage has ended. One that fails calls replacement.fail.
	isOver func(*run, context.Context, *replacement) bool
}

// stagesFor lists the stages of a replacement. build ends when the new machine has been registered and
// has passed its checks. remove begins by draining the old one.
func stagesFor(p purpose) []stage {
	build := stage{name: "build", begin: (*run).beginBuild, isOver: (*run).isBuilt}
	if p == surging {
		return []stage{
			build,
			{name: "hand over", begin: (*run).handOver},
			{name: "remove", begin: (*run).beginRemoveAfterSurge, isOver: (*run).isRemovedAfterSurge},
			{name: "see out", isOver: (*run).isSeenOut},
		}
	}
	return []stage{
		{name: "remove", begin: (*run).beginRemoveInPlace, isOver: (*run).isRemovedInPlace},
		{name: "make way", begin: (*run).leaveKeyEmpty, isOver: (*run).isWayMade},
		build,
	}
}

func (rep *replacement) isOver() bool { return len(rep.stages) == 0 }

func (rep *replacement) retiree() group.Retiree {
	return group.Retiree{Key: rep.Key, Machine: rep.old.Machine}
}

// holdsReservation reports whether a spot is being kept for a launch that has not begun.
func (rep *replacement) holdsReservation() bool {
	return rep.reserved.Zone != "" && rep.launch == nil && !rep.isOver()
}

// fail ends the replacement.
func (rep *replacement) fail(setback Setback, problems ...Problem) {
	rep.failure = &FailedReplacement{Shortfall: Shortfall{Key: rep.Key, Problems: problems}, Setback: setback}
	rep.stages = nil
}

// advanceBatch moves each replacement through the stages that have ended, and reports
// whether any moved.
func (r *run) advanceBatch(ctx context.Context) (moved bool) {
	for _, rep := range r.takeMovable(ctx) {
		for !rep.isOver() && r.advanceReplacement(ctx, rep) {
			moved = true
			r.holdsAreStale = true
		}
	}
	return moved
}

// takeMovable returns the replacements whose stage may have ended since it was last called. A batch can
// be the whole group, and most steps of the loop are for one machine.
func (r *run) takeMovable(ctx context.Context) []*replacement {
	keys := r.movedKeys
	r.movedKeys = nil
	if r.wholeBatchMayMove || ctx.Err() != nil {
		r.wholeBatchMayMove = false
		return r.batch
	}
	var movable []*replacement
	for _, key := range keys {
		if rep := r.batchByKey[key]; rep != nil {
			movable = append(movable, rep)
		}
	}
	return movable
}

// advanceReplacement begins or ends one stage, and reports whether it did.
func (r *run) advanceReplacement(ctx context.Context, rep *replacement) bool {
	current := rep.stages[0]
	if rep.stageBegan.IsZero() {
		tflog.Info(ctx, "a replacement enters a stage", map[string]any{"key": rep.Key, "stage": current.name})
		rep.stageBegan = time.Now()
		if !r.anyLaunch(underWay...) {
			r.pacer.restart()
		}
		if current.begin != nil {
			current.begin(r, ctx, rep)
		}
		return true
	}
	if current.isOver != nil && !current.isOver(r, ctx, rep) {
		return false
	}
	rep.stageBegan = time.Time{}
	if rep.failure == nil {
		rep.stages = rep.stages[1:]
	}
	return true
}

func (r *run) beginBuild(ctx context.Context, rep *replacement) {
	rep.launch = r.startLaunch(ctx, rep.request, rep.purpose)
	if rep.purpose == inPlace {
		rep.launch.heldHosts = []string{rep.old.Machine.ID, rep.reserved.Host}
	}
}

func (r *run) isBuilt(_ context.Context, rep *replacement) bool {
	if rep.launch.phase == failed {
		rep.fail(NotUp, rep.launch.problems()...)
	}
	return rep.launch.in(up, failed)
}

// handOver gives the key its new machine. The attachments that it had go with the old one.
func (r *run) handOver(_ context.Context, rep *replacement) {
	r.state.GiveUpAttachments(rep.Key)
	r.state.Put(rep.launch.member(group.Running))
}

func (r *run) beginRemoveAfterSurge(ctx context.Context, rep *replacement) {
	rep.removal = r.startRemoval(ctx, rep.retiree(), departureOf(rep.old, "its replacement is running"))
}

// evacuationPatience is how long an evacuation waits for a delete to be accepted before
// it goes on with the next batch.
const evacuationPatience = 5 * time.Second

// isRemovedAfterSurge waits for the cloud to accept the delete. A delete that is
// not accepted ends a roll, or the group would grow by a batch at a time. But a zone
// that is being emptied may be down, and that must not stop the others from leaving.
func (r *run) isRemovedAfterSurge(ctx context.Context, rep *replacement) bool {
	rm := rep.removal
	if rm.phase == undrained {
		rep.fail(NotDrained, r.removalProblem(ctx, rm))
		return true
	}
	if rm.awaitsDrain(ctx) {
		return false
	}
	isUnanswered := rm.in(unaccepted...) && ctx.Err() == nil
	if r.desired.Evacuates(rep.From, r.zones()) {
		return !isUnanswered || time.Since(rep.stageBegan) >= evacuationPatience
	}
	if isUnanswered {
		return false
	}
	problem := r.removalProblem(ctx, rm)
	zoneMayBeDown := problem.Cause == failover.Unanswered && r.isLeavingZone(rep)
	if !rm.isAccepted() && !zoneMayBeDown {
		rep.fail(NotRemoved, problem)
	}
	return true
}

func (r *run) beginRemoveInPlace(ctx context.Context, rep *replacement) {
	rep.removal = r.startRemovalFromListing(ctx, rep.retiree(), departureOf(rep.old, rep.why))
	state := rep.removal.sighting.State
	rep.oldHasFailed = r.state.Members[rep.Key].Status == group.Tainted && state != cloud.Running && state != cloud.Stopped
	// The key is down until its successor has a place, so there is nothing better to do than wait.
	rep.removal.overdueLimit = longestWait
}

// isRemovedInPlace waits for the cloud to accept the delete. If it does not, the machine
// stays with its key, so that the key never has two that run.
func (r *run) isRemovedInPlace(ctx context.Context, rep *replacement) bool {
	if rep.oldHasFailed {
		return true
	}
	rm := rep.removal
	if rm.phase == undrained {
		rep.fail(NotDrained, r.removalProblem(ctx, rm))
		return true
	}
	if rm.awaitsDrain(ctx) || (rm.in(unaccepted...) && ctx.Err() == nil) {
		return false
	}
	if !rm.isAccepted() {
		rep.fail(NotRemoved, r.removalProblem(ctx, rm))
		r.cancelRemoval(rm)
	}
	return true
}

// awaitsDrain reports whether the drain is under way or, once ctx has ended, is about to be cut short.
func (rm *removal) awaitsDrain(ctx context.Context) bool {
	return rm.phase == draining || (ctx.Err() != nil && rm.mayBeKept())
}

func (r *run) removalProblem(ctx context.Context, rm *removal) Problem {
	if ctx.Err() != nil {
		return rm.problem(whyStopped(ctx))
	}
	return rm.problem("")
}

func (r *run) leaveKeyEmpty(_ context.Context, rep *replacement) {
	r.state.GiveUpAttachments(rep.Key)
	r.state.Put(r.state.Members[rep.Key].Taint("it was removed because " + rep.why))
}

// isSeenOut waits for the old machine to go, so that a surge has only one batch of extra
// machines. It does not wait for a delete that hangs, nor in a zone that is being left.
func (r *run) isSeenOut(ctx context.Context, rep *replacement) bool {
	if ctx.Err() != nil || rep.removal.phase != dying {
		return true
	}
	return r.isLeavingZone(rep) || r.hasHungDelete(rep.From)
}

// isWayMade is isSeenOut for a machine whose room the new one is to have. That is worth
// waiting for while the cloud erases its disks.
func (r *run) isWayMade(ctx context.Context, rep *replacement) bool {
	if rep.oldHasFailed {
		return true
	}
	if ctx.Err() == nil && rep.removal.phase == erasing {
		return r.isLeavingZone(rep)
	}
	return r.isSeenOut(ctx, rep)
}

// isLeavingZone reports whether the old machine's zone may be down, or its room is not needed.
func (r *run) isLeavingZone(rep *replacement) bool {
	hasOtherTarget := rep.purpose == inPlace && rep.Target != "" && rep.Target != rep.From
	return hasOtherTarget || r.isBeingLeft(rep.Key, rep.From)
}

// isBeingLeft reports whether the key's machines are kept out of the zone, by the user or by its failures.
func (r *run) isBeingLeft(key, zone string) bool {
	isExcluded := !r.zones().Permits(r.desired.SpecOf(key).Zones, zone)
	return isExcluded || r.desired.Evacuates(zone, r.zones()) || r.history.WhyAvoided(zone) != ""
}
