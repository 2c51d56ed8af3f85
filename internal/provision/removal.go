package provision

import (
	"fmt"
	"slices"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/failover"
	"github.com/zoned/terraform-provider-zoned/internal/group"
)

// A removal takes one machine out of the cloud. This file is its state machine, which
// does no I/O: advance takes an event and the time.
//
//	draining -> undrained
//	   ^ |
//	   | v
//	unseen -> deleting -> dying -> overdue or erasing -> stuck
//	   |         ^
//	   v         |
//	unreachable -+
//
// Any phase can end in gone or refused. A machine is drained or deleted only just after
// a read has shown it with the group's marks, so after a drain it is unseen again.
type removal struct {
	group.Retiree
	departure
	// heldRoom says that the machine has a place in its zone, which its going frees.
	heldRoom bool
	// overdueLimit is how long the phase overdue lasts.
	overdueLimit time.Duration

	phase removalPhase
	// deadline is when the phase ends by itself. It is zero for one that does not.
	deadline time.Time

	// drain is the state of the drain, which is never repeated.
	drain callState
	// delete is the state of the delete call, which is repeated for a machine that
	// will not go. sighting is the machine as last seen, and is what that call is given.
	delete     callState
	sighting   cloud.Machine
	answeredAt time.Time
	tries      int

	err error // why it was refused, or is undrained
	// goneAt is the epoch that began when the machine went.
	goneAt failover.Epoch
	// isStruckOut says that the run has given the machine back to the state.
	isStruckOut bool
}

type removalPhase int

const (
	unseen      removalPhase = iota // no read has shown the machine yet
	unreachable                     // none has for too long, so nothing waits for it
	draining                        // it is leaving its load balancers, or the drain command runs
	deleting                        // the cloud has not accepted a delete yet
	dying                           // it has, and the machine should soon be gone
	overdue                         // only a launch with no other place still waits for it
	erasing                         // overdue, because the cloud is wiping its disks
	stuck                           // nothing waits for it
	gone
	refused
	undrained // the drain has failed, so the machine stays
)

var (
	// onTime has the phases in which the machine is expected to go soon.
	onTime = []removalPhase{unseen, draining, deleting, dying}
	// unaccepted has those in which the cloud is soon to say whether it will remove the machine.
	unaccepted = []removalPhase{unseen, draining, deleting}
	// late has those in which it may yet.
	late = []removalPhase{overdue, erasing}
)

type callState int

const (
	idle callState = iota
	due
	sent
	over // only of a drain
)

const (
	// unseenLimit lets a new machine, which reads may miss, be shown or proved gone.
	unseenLimit       = group.LagWindow + time.Minute
	dyingLimit        = 5 * time.Minute
	usualOverdueLimit = 10 * time.Minute
	// longestWait is for a removal that is known to be slow, or that a key is down for.
	longestWait = 3 * time.Hour

	// nudgeEvery is how often a delete is repeated for a machine that will not go. A
	// cloud may finish one that is stuck on a dead host only when it is sent again.
	nudgeEvery = 30 * time.Second
	// mostDeletes is how many accepted deletes may end in failure, or be undone.
	mostDeletes = 3
	// retryAfter is the wait before repeating a delete that has ended in failure.
	retryAfter = time.Second
)

// removalEvent is something that happens to a removal.
type removalEvent interface{ isRemovalEvent() }

type (
	retireeSeen struct {
		machine cloud.Machine
		// marked says that it still bears the group's marks. A removal can clear them.
		marked bool
	}
	// retireeUnreadable says that the machine is in a part of the cloud that does not answer.
	retireeUnreadable struct{}
	drainSent         struct{}
	drainAnswered     struct {
		err error
		// keepsMachine ends the removal. With no error, it is the end of the run that does.
		keepsMachine bool
	}
	deleteSent     struct{ limit time.Duration }
	deleteAnswered struct {
		err error
		// cutShort says that the run had ended, so that an error is not the cloud's refusal.
		cutShort bool
	}
)

func (retireeSeen) isRemovalEvent()       {}
func (retireeUnreadable) isRemovalEvent() {}
func (drainSent) isRemovalEvent()         {}
func (drainAnswered) isRemovalEvent()     {}
func (deleteSent) isRemovalEvent()        {}
func (deleteAnswered) isRemovalEvent()    {}
func (timePassed) isRemovalEvent()        {}

func newRemoval(retiree group.Retiree, now time.Time) *removal {
	return &removal{
		Retiree:      retiree,
		heldRoom:     true,
		overdueLimit: usualOverdueLimit,
		phase:        unseen,
		deadline:     now.Add(unseenLimit),
	}
}

func (rm *removal) in(phases ...removalPhase) bool { return slices.Contains(phases, rm.phase) }

// isAccepted reports whether the cloud has agreed to remove the machine.
func (rm *removal) isAccepted() bool { return rm.in(dying, overdue, erasing, stuck, gone) }

// mayBeKept reports whether the machine is to be drained, and no delete is due for it yet.
func (rm *removal) mayBeKept() bool { return rm.drainRule != noDrain && rm.in(unseen, draining) }

func (rm *removal) needsPoll() bool { return !rm.in(draining, gone, refused) && rm.delete == idle }

// advance moves the removal on. It is the only way in which its phase changes.
// Afterwards a drain or a delete may be due, which the loop then sends.
func (rm *removal) advance(event removalEvent, now time.Time) {
	if rm.in(gone, refused, undrained) {
		return
	}
	switch e := event.(type) {
	case retireeSeen:
		rm.onSeen(e, now)
	case retireeUnreadable:
		if rm.phase == unseen {
			rm.enter(unreachable, time.Time{})
		}
	case drainSent:
		rm.drain = sent
	case drainAnswered:
		rm.onDrainAnswered(e, now)
	case deleteSent:
		rm.delete = sent
		if rm.phase == deleting {
			rm.deadline = now.Add(e.limit)
		}
	case deleteAnswered:
		rm.onDeleteAnswered(e, now)
	case timePassed:
		rm.onTimePassed(now)
	}
}

func (rm *removal) enter(phase removalPhase, deadline time.Time) {
	rm.phase = phase
	rm.deadline = deadline
}

func (rm *removal) onSeen(e retireeSeen, now time.Time) {
	m := e.machine
	cameBack := rm.sighting.State == cloud.Dying && m.State != cloud.Failed
	rm.sighting = m
	sinceAnswer := now.Sub(rm.answeredAt)
	deleteFailed := m.State == cloud.Failed && sinceAnswer >= retryAfter
	switch {
	case m.State == cloud.Gone:
		rm.enter(gone, time.Time{})
	case m.State == cloud.Dying:
		rm.accept(now)
		if e.marked && sinceAnswer >= nudgeEvery {
			rm.delete = due
		}
	case rm.drainRule != noDrain && rm.drain == idle && !rm.isAccepted():
		rm.enter(draining, time.Time{})
		rm.drain = due
	case deleteFailed && rm.tries >= mostDeletes:
		rm.refuse(withFault(fmt.Errorf("the cloud failed to remove it %d times", rm.tries), m))
	case cameBack && rm.tries >= mostDeletes:
		rm.refuse(withFault(fmt.Errorf("the cloud began to remove it %d times, and it came back as %s; "+
			"check that the cloud can power it off, as through its BMC", rm.tries, m.State), m))
	case deleteFailed || sinceAnswer >= nudgeEvery:
		rm.delete = due
		rm.tries++
		if !rm.isAccepted() {
			rm.enter(deleting, time.Time{})
		}
	}
}

// withFault adds what the cloud says of the machine, if anything.
func withFault(err error, m cloud.Machine) error {
	if m.Fault == nil {
		return err
	}
	return fmt.Errorf("%w: %w", err, m.Fault)
}

func (rm *removal) onDrainAnswered(e drainAnswered, now time.Time) {
	rm.drain = over
	if e.keepsMachine {
		rm.enter(undrained, time.Time{})
		rm.err = e.err
	} else {
		rm.enter(unseen, now.Add(unseenLimit))
	}
}

func (rm *removal) onDeleteAnswered(e deleteAnswered, now time.Time) {
	rm.delete = idle
	rm.answeredAt = now
	// The cloud is removing the machine already, so an outage costs only a nudge.
	lostNudge := rm.sighting.State == cloud.Dying && cloud.KindOf(e.err) == cloud.Transient
	switch {
	case e.err == nil:
		rm.accept(now)
	case !e.cutShort && !lostNudge:
		rm.refuse(e.err)
	}
}

// timesOutAt returns when the passing of time next matters, or zero. The deadlines of draining and deleting
// are left to the contexts of their calls.
func (rm *removal) timesOutAt() time.Time {
	if !rm.in(unseen, dying, overdue, erasing) {
		return time.Time{}
	}
	return rm.deadline
}

func (rm *removal) onTimePassed(now time.Time) {
	if now.Before(rm.deadline) {
		return
	}
	switch rm.phase {
	case unseen:
		rm.enter(unreachable, time.Time{})
	case dying:
		if rm.sighting.Erasing {
			rm.enter(erasing, now.Add(longestWait))
		} else {
			rm.enter(overdue, now.Add(rm.overdueLimit))
		}
	case overdue, erasing:
		rm.enter(stuck, time.Time{})
	default:
	}
}

func (rm *removal) accept(now time.Time) {
	if !rm.isAccepted() {
		rm.enter(dying, now.Add(dyingLimit))
	}
}

func (rm *removal) refuse(err error) {
	rm.enter(refused, time.Time{})
	rm.err = err
}
