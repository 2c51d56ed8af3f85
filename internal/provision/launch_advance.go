package provision

import (
	"cmp"
	"errors"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/failover"
	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/placement"
)

// This file has the transitions of a launch's state machine. It does no I/O.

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
