package provision

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/failover"
	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/schedule"
)

// startLaunch begins getting the key a machine, with a spare if the group has one that will do.
func (r *run) startLaunch(ctx context.Context, request schedule.Request, why purpose) *launch {
	l := r.addLaunch(request, why)
	spare, found := r.state.SpareFor(r.desired, request.Key, r.survey.inventory.Zones)
	if found && request.Closed[spare.Machine.Zone] == "" {
		r.state.DropRetiree(spare.Machine)
		r.inherit(ctx, l, spare.Machine)
	}
	return l
}

func (r *run) addLaunch(request schedule.Request, why purpose) *launch {
	l := &launch{
		request:    request,
		spec:       r.desired.SpecOf(request.Key),
		purpose:    why,
		bootLimit:  r.bootLimit(),
		queueLimit: cmp.Or(r.desired.LongestQueue, usualQueueLimit),

		needsVolumes: len(r.desired.Volumes) > 0,
	}
	if !r.checklist.isEmpty() {
		l.patience = &r.checklist.Patience
	}
	r.enterLaunch(l)
	r.replan = true
	return l
}

func (r *run) bootLimit() time.Duration { return max(r.driver.BootLimit(), r.desired.LongestBoot) }

// inherit makes the launch wait for a machine that an earlier apply left building. If
// another zone has been quicker, it gets only half of this apply's time, so that the
// apply can still leave a zone that hangs, however short its timeout.
func (r *run) inherit(ctx context.Context, l *launch, machine group.Record) {
	tflog.Info(ctx, "waiting for a machine launched earlier", machineFields(l.key(), machine))
	event := machineInherited{machine: machine}
	if deadline, ok := ctx.Deadline(); ok && r.newestRunning.Overtook(machine) {
		event.bootBy = time.Now().Add(time.Until(deadline) / 2)
	}
	r.advanceLaunch(ctx, l, event)
}

// advanceLaunch gives the launch an event, and carries out the effect.
func (r *run) advanceLaunch(ctx context.Context, l *launch, event launchEvent) {
	hadRun := l.sighting.ID != ""
	effect := r.moveLaunch(l, event)
	if !hadRun && l.sighting.ID != "" {
		r.state.NoteRun(r.desired, l.key(), l.machine)
		r.newestRanAt = time.Now()
	}
	switch effect := effect.(type) {
	case needsAttachments:
		r.queueAttach(ctx, l, effect.machine)
	case cameUp:
		r.onCameUp(ctx, l, effect.status)
	case tryFailed:
		r.onTryFailed(ctx, l, effect)
	case provedUnready:
		r.onUnready(ctx, l)
	case wentSilent:
		r.history.Record(l.failure(failover.Unanswered, nil))
		r.onEnded(ctx, l, group.Pending)
	case ended:
		r.onEnded(ctx, l, group.Pending)
	}
}

func (r *run) onCameUp(ctx context.Context, l *launch, status group.Status) {
	tflog.Info(ctx, "the machine is up", machineFields(l.key(), l.machine))
	r.history.CameUp(l.machine.Spot())
	if status == group.Running {
		r.checksAreSound = true
		r.newestRunning.Note(l.machine)
	}
	if quota, _ := r.history.Quota(); quota != failover.QuotaOpen {
		r.replan = true
	}
	if len(l.failures) > 0 {
		r.report.Overcome = append(r.report.Overcome, Shortfall{Key: l.key(), Problems: l.failures})
	}
	if l.caveat != "" {
		r.report.Caveats = append(r.report.Caveats, l.problem("", l.machine.Describe()+": "+l.caveat))
	}
	// A surge's machine becomes the member's in a later stage of its replacement.
	if l.purpose != surging {
		r.state.Put(l.member(status))
	}
}

// member returns the key's member with the launch's machine. It is not unconfirmed, even if the
// launch has failed: only a spec that is meant gets this far.
func (l *launch) member(status group.Status) group.Member {
	member := group.Member{
		Key:         l.key(),
		PlannedZone: l.firstZone,
		Attachments: l.attachments,
		Status:      status,
		Machine:     l.machine,
	}
	if l.hasStepsAfterBoot() && status != group.Running && member.HasMachine() {
		member.Readiness = group.Unchecked
	}
	return member
}

func (l *launch) failure(cause failover.Cause, err error) failover.Failure {
	return failover.Failure{
		Key:      l.key(),
		Shape:    l.spec.Shape,
		SpecHash: l.spec.Hash,
		Spot:     l.spot,
		Began:    l.began,
		Cause:    cause,
		Err:      err,
	}
}

func (r *run) onTryFailed(ctx context.Context, l *launch, try tryFailed) {
	r.replan = true
	what := "launching in " + l.spot.Zone
	if try.discard.ID != "" {
		what = try.discard.Describe()
		retiree := group.Retiree{Key: l.key(), Machine: try.discard}
		rm := r.startRemoval(ctx, retiree, departure{why: try.err.Error(), drainRule: try.drainRule})
		rm.heldRoom = try.cause.HeldRoom()
		r.showRemoval(ctx, rm, try.sighting)
	}
	neverSent := try.cause == failover.Unanswered && errors.Is(try.err, ctx.Err())
	if neverSent {
		return
	}
	tflog.Warn(ctx, "a machine did not come up", map[string]any{
		"key": l.key(), "what": what, "cause": string(try.cause), "error": try.err.Error(),
	})

	// A lack of room, host or quota is explained when the launch next looks for a place.
	if !slices.Contains([]failover.Cause{failover.NoRoom, failover.HostTaken, failover.Quota}, try.cause) {
		l.failures = append(l.failures, l.problem(try.cause, fmt.Sprintf("%s: %v", what, try.err)))
	}
	if try.cause == failover.Unsettled {
		r.state.Unsettled = time.Now()
	}
	// A zone is not to blame for a call that the user cut short.
	cutShort := interrupted(ctx) && (try.cause == failover.Unanswered || try.cause == failover.Unsettled)
	if cutShort || r.history.Record(l.failure(try.cause, try.err)) == failover.GiveUp {
		r.advanceLaunch(ctx, l, givenUp{obstacles: r.whyNotElsewhere(l, try.cause)})
	}
}

// whyNotElsewhere explains why a launch that is given up does not try another zone.
func (r *run) whyNotElsewhere(l *launch, cause failover.Cause) []Problem {
	if cause == failover.Unsettled {
		return []Problem{{Text: "if the machine was launched after all, the next refresh will find it"}}
	}
	if cause != failover.BootFailed && cause != failover.Hung {
		return nil
	}
	untried := cloud.Keep(r.survey.inventory.Zones.Names(), func(zone string) bool {
		return !slices.ContainsFunc(l.failures, func(p Problem) bool { return p.Zone == zone })
	})
	reasons, open := r.scheduler(r.survey.inventory).Obstacles(r.requestFor(l, nil, keepSpread), untried)
	problems := r.problemsOf(l, reasons)
	if len(open) > 0 {
		text := fmt.Sprintf("%s: not tried within max_attempts = %d", cloud.Choices(open), r.desired.MaxAttempts)
		problems = append(problems, Problem{Text: text})
	}
	return problems
}

// onEnded writes a failed launch into the state. If it keeps a machine, withMachine says
// whether the next apply waits for that (Pending) or removes it (Tainted).
func (r *run) onEnded(ctx context.Context, l *launch, withMachine group.Status) {
	tflog.Warn(ctx, "a key got no running machine", map[string]any{"key": l.key(), "why": Lines(l.problems())})
	if l.purpose == surging {
		if l.machine.ID != "" {
			retiree := group.Retiree{Key: l.key(), Machine: l.machine, Spare: withMachine == group.Pending}
			r.state.Retiring = append(r.state.Retiring, retiree)
		}
		return
	}
	member := l.member(group.Tainted)
	member.Error = Lines(l.problems())
	if member.HasMachine() {
		member.Status = withMachine
	}
	r.state.Put(member)
	r.report.Unfinished = append(r.report.Unfinished, Shortfall{Key: l.key(), Problems: l.problems()})
}

// onUnready deals with a machine that has not passed its checks in time. Only a surge of this very run
// is removed. Any other may be serving, and no plan has named it.
func (r *run) onUnready(ctx context.Context, l *launch) {
	if r.survey.inventory.ListsHosts && r.checksAreSound {
		r.history.HostFailed(l.machine.ID)
	}
	switch {
	case l.purpose != surging:
		r.onEnded(ctx, l, group.Tainted)
		member := r.state.Members[l.key()]
		member.Readiness = group.Unready
		r.state.Put(member)
	case l.origin == launchedHere:
		retiree := group.Retiree{Key: l.key(), Machine: l.machine}
		r.startRemoval(ctx, retiree, departure{why: "it never became ready", drainRule: drainMayFail})
	case r.checksAreSound:
		r.onEnded(ctx, l, group.Tainted)
	default:
		r.onEnded(ctx, l, group.Pending)
	}
}

// cutLaunchesShort ends the launches that are unfinished when ctx has ended.
func (r *run) cutLaunchesShort(ctx context.Context) {
	for _, l := range r.launches {
		switch {
		case l.in(up, failed):
		case l.in(unplaced...) && len(l.obstacles) > 0:
			r.advanceLaunch(ctx, l, givenUp{obstacles: l.obstacles})
		case l.in(unplaced...):
			problem := Problem{Text: "it had not been launched when " + whyStopped(ctx)}
			r.advanceLaunch(ctx, l, givenUp{obstacles: []Problem{problem}})
		case l.phase == checking:
			text := fmt.Sprintf("%s was not ready when %s: %s", l.machine.Describe(), whyStopped(ctx), l.lastAnswer)
			r.advanceLaunch(ctx, l, givenUp{obstacles: []Problem{{Text: text}}})
		case l.phase == attaching:
			text := l.machine.Describe() + " had yet to get its attachments and volumes when " + whyStopped(ctx)
			r.advanceLaunch(ctx, l, givenUp{obstacles: []Problem{{Text: text}}})
		case l.origin == inherited && l.seenBuilding && timedOut(ctx):
			r.endSecondWait(ctx, l)
		default:
			problem := Problem{Text: l.machine.Describe() + " was still building when " + whyStopped(ctx)}
			r.advanceLaunch(ctx, l, givenUp{obstacles: []Problem{problem}})
		}
	}
}

// endSecondWait taints a machine that has outlasted two applies. It counts as hung, so
// that the next apply builds the key in another zone.
func (r *run) endSecondWait(ctx context.Context, l *launch) {
	r.history.Record(l.failure(failover.Hung, nil))
	problem := l.problem(failover.Hung, l.machine.Describe()+" was still building at the end of a second wait")
	r.moveLaunch(l, givenUp{obstacles: []Problem{problem}})
	r.onEnded(ctx, l, group.Tainted)
}

// awaitLaunches waits for every launch to come up or fail.
func (r *run) awaitLaunches(ctx context.Context) {
	r.loop(ctx, func() bool { return !r.anyLaunch(unplaced...) && !r.anyLaunch(underWay...) })
}

func machineFields(key string, machine group.Record) map[string]any {
	return map[string]any{"key": key, "machine": machine.Describe()}
}
