package provision

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/failover"
	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/placement"
	"github.com/zoned/terraform-provider-zoned/internal/schedule"
)

// A launch gets one key a running machine. This file is its state machine, which does
// no I/O: advance takes an event and the time, and returns what the run must do.
//
//	waiting <-> awaitingRoom or awaitingPredecessor
//	   |  ^
//	   v  +-------------------- a try fails ---------------------+
//	launching -> scheduling -> booting -> attaching -> checking -+-> up
//
// Any phase can end in failed.
type launch struct {
	request schedule.Request
	spec    group.MemberSpec
	purpose purpose
	// bootLimit is how long a boot may take.
	bootLimit time.Duration
	// queueLimit is how long the cloud may take to find a host for a machine that it
	// accepted, while nothing else is being built in the zone.
	queueLimit time.Duration
	// patience is nil if the machine has no checks to pass.
	patience *group.Patience
	// needsVolumes says that each machine must be given the key's data volumes once it has booted.
	needsVolumes bool

	phase launchPhase
	// deadline is when the phase must be over. The phases that have no place yet
	// have none of their own: they end with the launches and removals that they wait for.
	// Nor has attaching, which ends with its call.
	deadline time.Time

	// These describe the present try.
	origin      origin
	spot        placement.Spot
	began       failover.Epoch
	machine     group.Record
	attachments []cloud.Attachment
	caveat      string
	// queuedFrom and bootFrom are when the clocks of scheduling and booting started.
	queuedFrom, bootFrom time.Time
	// equipped is the ID of the machine that has been given the volumes, if any.
	equipped string
	// seenBuilding says that a poll of this run has shown the machine still building.
	seenBuilding bool
	// bootBy, unless it is zero, cuts the wait for an inherited machine short.
	bootBy time.Time
	// sighting is the machine as last seen running. It is zero until then.
	sighting cloud.Machine
	// passingSince is zero unless the machine passed its last check. lastAnswer says why it is not up yet.
	passingSince time.Time
	lastAnswer   string

	// mayCompromise says that no zone could give it all that it needs; see offerCompromises.
	mayCompromise bool

	firstZone string
	// heldHosts are kept from other groups until the launch is sent: those that the key's
	// earlier machines are vacating, and the one that was reserved for it.
	heldHosts []string
	// failures has the tries that failed, and obstacles what stands in the way now.
	failures, obstacles []Problem
}

type launchPhase int

const (
	waiting             launchPhase = iota // for a place
	awaitingRoom                           // for the place or quota that a removal is to free
	awaitingPredecessor                    // for the key's earlier machine to go, and leave its belongings
	launching                              // the launch call is unanswered
	scheduling                             // the cloud is finding it a host
	booting
	attaching
	checking // it runs, and has yet to pass its checks
	up
	failed
)

var (
	unplaced = []launchPhase{waiting, awaitingRoom, awaitingPredecessor}
	underWay = []launchPhase{launching, scheduling, booting, attaching, checking}
	polled   = []launchPhase{scheduling, booting, checking}
)

const (
	usualQueueLimit = 5 * time.Minute
	// blindLimit is how long past its deadline a machine is waited for when no read
	// shows it. It is then left pending, since only a machine that was seen is removed.
	blindLimit = group.LagWindow + time.Minute
)

// purpose is what the new machine is for.
type purpose int

const (
	filling    purpose = iota // the key has no sound machine
	inPlace                   // the key's machine was removed to make way for it
	surging                   // the key keeps its machine until the new one runs
	rechecking                // there is none: the key's unready machine is checked again, and the plan does not let it go
)

// origin is where the machine of the present try came from.
type origin int

const (
	launchedHere origin = iota
	inherited           // an earlier apply launched it, and left it pending or as a spare
)

// launchEvent is something that happens to a launch.
type launchEvent interface{ isLaunchEvent() }

type (
	// noPlaceFound says what keeps the launch waiting.
	noPlaceFound struct{ obstacles []Problem }
	// roomExpected says that a removal is to free the spot, or quota if that is zero.
	roomExpected struct{ spot placement.Spot }
	// predecessorAwaited has the zone to which the key is tied, if any.
	predecessorAwaited struct{ zone string }
	launchSent         struct {
		spot  placement.Spot
		epoch failover.Epoch
		limit time.Duration
	}
	launchAnswered struct {
		machine cloud.Machine
		err     error
	}
	// machineInherited gives the launch a machine that an earlier apply launched.
	machineInherited struct {
		machine group.Record
		bootBy  time.Time
	}
	machineSeen struct {
		machine cloud.Machine
		// queueMoved is when a machine of this apply was last seen building in the zone.
		queueMoved time.Time
	}
	attachAnswered struct {
		before, after cloud.Machine
		err           error
	}
	checkAnswered struct {
		verdict verdict
		askedAt time.Time
	}
	timePassed struct{}
	// givenUp ends the launch, for these reasons.
	givenUp struct{ obstacles []Problem }
)

func (noPlaceFound) isLaunchEvent()       {}
func (roomExpected) isLaunchEvent()       {}
func (predecessorAwaited) isLaunchEvent() {}
func (launchSent) isLaunchEvent()         {}
func (launchAnswered) isLaunchEvent()     {}
func (machineInherited) isLaunchEvent()   {}
func (machineSeen) isLaunchEvent()        {}
func (attachAnswered) isLaunchEvent()     {}
func (checkAnswered) isLaunchEvent()      {}
func (timePassed) isLaunchEvent()         {}
func (givenUp) isLaunchEvent()            {}

// launchEffect is what the run must do after an event. Nil is nothing.
type launchEffect interface{ isLaunchEffect() }

type (
	needsAttachments struct{ machine cloud.Machine }
	cameUp           struct{ status group.Status }
	// tryFailed leaves the launch waiting, for failover to decide whether it tries again.
	tryFailed struct {
		cause failover.Cause
		err   error
		// discard is the machine to remove, if there is one, and sighting how it was last seen.
		discard  group.Record
		sighting cloud.Machine
		// drainRule is noDrain, unless the machine has run.
		drainRule drainRule
	}
	// provedUnready says that the launch has failed, since its machine has run and not passed its checks.
	provedUnready struct{}
	// wentSilent says that the launch has failed, and keeps a machine that cannot be read.
	wentSilent struct{}
	// ended says that the launch has failed. It may keep a machine.
	ended struct{}
)

func (needsAttachments) isLaunchEffect() {}
func (cameUp) isLaunchEffect()           {}
func (tryFailed) isLaunchEffect()        {}
func (provedUnready) isLaunchEffect()    {}
func (wentSilent) isLaunchEffect()       {}
func (ended) isLaunchEffect()            {}

func (l *launch) key() string { return l.request.Key }

func (l *launch) in(phases ...launchPhase) bool { return slices.Contains(phases, l.phase) }

func (l *launch) hasStepsAfterBoot() bool { return l.patience != nil || l.needsVolumes }

// advance moves the launch on. It is the only way in which its phase changes.
func (l *launch) advance(event launchEvent, now time.Time) launchEffect {
	if l.in(up, failed) {
		return nil
	}
	switch e := event.(type) {
	case noPlaceFound:
		l.enter(waiting, time.Time{})
		l.obstacles = e.obstacles
	case roomExpected:
		l.enter(awaitingRoom, time.Time{})
		l.spot = e.spot
	case predecessorAwaited:
		l.enter(awaitingPredecessor, time.Time{})
		l.spot = placement.Spot{Zone: e.zone}
	case launchSent:
		l.enter(launching, now.Add(e.limit))
		l.spot = e.spot
		l.began = e.epoch
		l.heldHosts = nil
		l.firstZone = cmp.Or(l.firstZone, e.spot.Zone)
	case machineInherited:
		// The first poll tells whether it has a host, and how long it has left.
		l.enter(scheduling, now)
		l.origin = inherited
		l.machine = e.machine
		l.spot = e.machine.Spot()
		l.firstZone = e.machine.Zone
		l.queuedFrom = now
		l.bootFrom = e.machine.Since
		if l.hasStepsAfterBoot() {
			l.bootFrom = now // It may have run long ago, and only be restarting.
		}
		l.bootBy = e.bootBy
	case launchAnswered:
		return l.onLaunchAnswered(e, now)
	case machineSeen:
		return l.onMachineSeen(e, now)
	case attachAnswered:
		return l.onAttachAnswered(e, now)
	case checkAnswered:
		return l.onCheckAnswered(e, now)
	case timePassed:
		return l.onTimePassed(now)
	case givenUp:
		return l.fail(e.obstacles...)
	}
	return nil
}

func (l *launch) enter(phase launchPhase, deadline time.Time) {
	l.phase = phase
	l.deadline = deadline
	l.obstacles = nil
}

func (l *launch) onLaunchAnswered(e launchAnswered, now time.Time) launchEffect {
	m := e.machine
	if m.ID == "" && e.err == nil {
		e.err = cloud.Errorf(cloud.Unsettled, "the cloud's answer to the launch names no machine")
	}
	if m.ID == "" {
		return l.failTry(failover.CauseOf(e.err), e.err, m)
	}
	l.machine = group.NewRecord(m, now)
	l.machine.Zone = l.spot.Zone
	l.machine.SpecHash = l.spec.Hash
	l.machine.Trigger = l.spec.Trigger
	l.caveat = m.Caveat
	l.queuedFrom = now
	l.bootFrom = now

	// A machine whose last call went unanswered may well be booting. The polls will tell.
	kind := cloud.KindOf(e.err)
	mayBeBooting := kind == cloud.Unsettled || (kind == cloud.Transient && m.State == cloud.Building)
	switch {
	case e.err != nil && !mayBeBooting:
		return l.failTry(failover.CauseOf(e.err), e.err, m)
	case m.Scheduled:
		l.enter(booting, now.Add(l.bootLimit))
	default:
		l.enter(scheduling, now.Add(l.queueLimit))
	}
	return nil
}

func (l *launch) onMachineSeen(e machineSeen, now time.Time) launchEffect {
	m := e.machine
	if err := group.Misplaced(l.machine, m); err != nil {
		// One that came up before this apply may be in use, and no plan has named it.
		mayBeInUse := l.origin == inherited && !group.Doomed(m) && m.State != cloud.Building
		if !mayBeInUse {
			return l.failTry(failover.BootFailed, err, m)
		}
		if l.purpose == surging {
			l.machine = l.machine.Updated(m)
			return l.fail(l.problem("", l.machine.Describe()+", which an earlier apply built to replace it, has changed zone"))
		}
	}
	if group.Doomed(m) {
		err := cmp.Or(m.Fault, cloud.Errorf(cloud.BootFailed, "it was %s before it had booted", m.State))
		return l.failTry(failover.CauseOf(err), err, m)
	}

	l.machine = l.machine.Updated(m)
	l.attachments = m.Attachments
	lacksVolumes := l.needsVolumes && l.equipped != m.ID
	switch {
	case m.State == cloud.Running && !lacksVolumes:
		return l.onRunning(m, now)
	case group.IsUp(m):
		l.enter(attaching, time.Time{})
		return needsAttachments{machine: m}
	case m.State == cloud.Stopped:
		return l.onStopped(m)
	default:
		return l.onStillBuilding(e, now)
	}
}

func (l *launch) onStopped(m cloud.Machine) launchEffect {
	switch {
	case l.purpose != surging:
		return l.succeed(group.Stopped)
	case l.origin == launchedHere:
		return l.failTry(failover.BootFailed, cloud.Errorf(cloud.BootFailed, "it stopped instead of running"), m)
	default:
		// It may have run, and no plan has named it: it stays, for the next plan to name.
		return l.fail(l.problem("", l.machine.Describe()+", which an earlier apply built to replace it, is stopped"))
	}
}

func (l *launch) onStillBuilding(e machineSeen, now time.Time) launchEffect {
	if l.phase == checking {
		return nil // It is restarting, or the read is stale. Its checks will tell.
	}
	l.seenBuilding = true
	if e.machine.Scheduled {
		l.enter(booting, l.bootFrom.Add(l.bootLimit))
	} else {
		if e.queueMoved.After(l.queuedFrom) {
			l.queuedFrom = e.queueMoved
		}
		l.bootFrom = now
		l.enter(scheduling, l.queuedFrom.Add(l.queueLimit))
	}
	// A queue that is moving is no hang, however quick the other zones were.
	isQueued := l.phase == scheduling && !e.queueMoved.IsZero()
	if !isQueued && !l.bootBy.IsZero() && l.bootBy.Before(l.deadline) {
		l.deadline = l.bootBy
	}
	if now.Before(l.deadline) {
		return nil
	}

	if l.phase == scheduling {
		waited := now.Sub(l.machine.Since).Round(time.Second)
		err := cloud.Errorf(cloud.NoCapacity, "the cloud found no host for it in %s", waited)
		return l.failTry(failover.Unscheduled, err, e.machine)
	}
	err := cloud.Errorf(cloud.BootFailed, "it was still booting after %s", now.Sub(l.bootFrom).Round(time.Second))
	return l.failTry(failover.Hung, err, e.machine)
}

func (l *launch) onAttachAnswered(e attachAnswered, now time.Time) launchEffect {
	if e.err == nil {
		l.machine = l.machine.Updated(e.after)
		l.attachments = e.after.Attachments
		l.equipped = l.machine.ID
		return l.onRunning(e.after, now)
	}
	if lack, ok := errors.AsType[unequipped](e.err); ok {
		return l.fail(l.problem("", l.machine.Describe()+": "+lack.text))
	}
	cause := failover.CauseOf(e.err)
	mayPass := cause == failover.Unanswered || cause == failover.Unsettled || cause == failover.Throttled
	if mayPass || l.origin != launchedHere {
		// The machine is up, and may be in use: it stays, as pending.
		return l.fail(l.problem(cause, e.err.Error()))
	}
	return l.failTry(cause, e.err, e.before)
}

// timesOutAt returns when a machine that no read shows is no longer waited for, or zero. The deadline of
// one that is seen is checked then, and that of a call is its context's.
func (l *launch) timesOutAt() time.Time {
	if !l.in(scheduling, booting) {
		return time.Time{}
	}
	return l.deadline.Add(blindLimit)
}

func (l *launch) onTimePassed(now time.Time) launchEffect {
	if limit := l.timesOutAt(); limit.IsZero() || now.Before(limit) {
		return nil
	}
	l.fail(l.problem(failover.Unanswered, l.machine.Describe()+" could not be read, so it may still be building"))
	return wentSilent{}
}

func (l *launch) succeed(status group.Status) launchEffect {
	l.enter(up, time.Time{})
	return cameUp{status: status}
}

// failTry lets go of the present machine, if any, and waits for another place.
func (l *launch) failTry(cause failover.Cause, err error, sighting cloud.Machine) launchEffect {
	if l.purpose == rechecking {
		l.fail(l.problem(cause, l.machine.Describe()+": "+err.Error()))
		return provedUnready{}
	}
	effect := tryFailed{cause: cause, err: err, discard: l.machine, sighting: sighting}
	if l.sighting.ID != "" {
		effect.drainRule = drainMayFail
	}
	l.sighting = cloud.Machine{}
	l.enter(waiting, time.Time{})
	l.origin = launchedHere
	l.machine = group.Record{}
	l.attachments = nil
	l.bootBy = time.Time{}
	l.seenBuilding = false
	l.heldHosts = append(l.heldHosts, effect.discard.ID)
	return effect
}

func (l *launch) fail(obstacles ...Problem) launchEffect {
	l.enter(failed, time.Time{})
	l.obstacles = obstacles
	return ended{}
}

func (l *launch) problem(cause failover.Cause, text string) Problem {
	return Problem{Zone: l.spot.Zone, Cause: cause, Text: text}
}

// problems says why the launch has no running machine.
func (l *launch) problems() []Problem { return slices.Concat(l.failures, l.obstacles) }
