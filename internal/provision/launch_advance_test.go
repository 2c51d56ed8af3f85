package provision

import (
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/failover"
	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/placement"
)

// at returns the time so long after a test's start.
func at(d time.Duration) time.Time { return time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC).Add(d) }

// deadlineAt is at, with 0 for no deadline.
func deadlineAt(d time.Duration) time.Time {
	if d == 0 {
		return time.Time{}
	}
	return at(d)
}

func failure(kind cloud.ErrorKind) *cloud.Error { return cloud.Errorf(kind, "the cloud says no") }

func shown(state cloud.State) cloud.Machine {
	return cloud.Machine{ID: "m1", Zone: "z1", State: state, Scheduled: true}
}

func faulty(state cloud.State, kind cloud.ErrorKind) cloud.Machine {
	m := shown(state)
	m.Fault = failure(kind)
	return m
}

var queued = cloud.Machine{ID: "m1", Zone: "z1", State: cloud.Building}

type launchStep struct {
	when  time.Duration
	event launchEvent
}

func (h launchHistory) then(when time.Duration, event launchEvent) launchHistory {
	return append(slices.Clone(h), launchStep{when, event})
}

type launchHistory []launchStep

// replay returns a launch whose boot limit is an hour, and the effect of its last event.
func (h launchHistory) replay(why purpose) (*launch, launchEffect) {
	l := &launch{
		purpose: why, bootLimit: time.Hour, queueLimit: usualQueueLimit,
		spec: group.MemberSpec{Hash: "spec", Trigger: "trigger"},
	}
	var effect launchEffect
	for _, step := range h {
		effect = l.advance(step.event, at(step.when))
	}
	return l, effect
}

// The ways into each phase.
var (
	toWaiting    = launchHistory{}
	toAwaiting   = toWaiting.then(0, roomExpected{})
	toLaunching  = toWaiting.then(0, sendTo("z1"))
	toScheduling = toLaunching.then(0, launchAnswered{machine: queued})
	toBooting    = toLaunching.then(0, launchAnswered{machine: shown(cloud.Building)})
	toAttaching  = toBooting.then(0, sees(cloud.Booted))
	toUp         = toBooting.then(0, sees(cloud.Running))
	toFailed     = toWaiting.then(0, givenUp{})
)

func sendTo(zone string) launchSent {
	return launchSent{spot: placement.Spot{Zone: zone}, limit: 30 * time.Minute}
}

func sees(state cloud.State) machineSeen { return machineSeen{machine: shown(state)} }

// inheriting takes over, at ten minutes, a machine that was launched at the start.
func inheriting(bootBy time.Duration) launchHistory {
	machine := group.NewRecord(queued, at(0))
	return toWaiting.then(10*time.Minute, machineInherited{machine: machine, bootBy: deadlineAt(bootBy)})
}

func describeEffect(effect launchEffect) string {
	switch e := effect.(type) {
	case nil:
		return ""
	case needsAttachments:
		return "attach to " + e.machine.ID
	case cameUp:
		return "came up " + string(e.status)
	case tryFailed:
		if e.discard.ID == "" {
			return string(e.cause)
		}
		return fmt.Sprintf("%s, discard %s", e.cause, e.discard.ID)
	case wentSilent:
		return "went silent"
	case ended:
		return "ended"
	default:
		return fmt.Sprintf("%T", effect)
	}
}

func TestLaunchAdvance(t *testing.T) {
	const minute = time.Minute
	building := shown(cloud.Building)
	elsewhere := shown(cloud.Running)
	elsewhere.Zone = "z2"
	answers := func(m cloud.Machine, kind cloud.ErrorKind) launchHistory {
		return toLaunching.then(0, launchAnswered{machine: m, err: failure(kind)})
	}
	refuses := func(kind cloud.ErrorKind) launchHistory { return answers(cloud.Machine{}, kind) }
	attachFails := func(h launchHistory, kind cloud.ErrorKind) launchHistory {
		return h.then(11*minute, attachAnswered{before: shown(cloud.Booted), err: failure(kind)})
	}

	tests := map[string]struct {
		history  launchHistory
		purpose  purpose
		phase    launchPhase
		deadline time.Duration
		effect   string
		// machine is the ID of the one that the launch is left with.
		machine string
	}{
		"no place is found":      {history: toWaiting.then(0, noPlaceFound{}), phase: waiting},
		"room is expected":       {history: toAwaiting, phase: awaitingRoom},
		"the room does not come": {history: toAwaiting.then(0, noPlaceFound{}), phase: waiting},
		"the room comes":         {history: toAwaiting.then(minute, sendTo("z1")), phase: launching, deadline: 31 * minute},
		"it is sent":             {history: toLaunching, phase: launching, deadline: 30 * minute},
		"it is given up":         {history: toFailed, phase: failed, effect: "ended"},

		"accepted with no host": {history: toScheduling, phase: scheduling, deadline: 5 * minute, machine: "m1"},
		"accepted with a host":  {history: toBooting, phase: booting, deadline: time.Hour, machine: "m1"},
		"refused for room":      {history: refuses(cloud.NoCapacity), phase: waiting, effect: "no room"},
		"refused for quota":     {history: refuses(cloud.Quota), phase: waiting, effect: "quota"},
		"refused the host":      {history: refuses(cloud.HostTaken), phase: waiting, effect: "host taken"},
		"refused the spec":      {history: refuses(cloud.Invalid), phase: waiting, effect: "invalid"},
		"denied":                {history: refuses(cloud.Denied), phase: waiting, effect: "denied"},
		"throttled":             {history: refuses(cloud.Throttled), phase: waiting, effect: "throttled"},
		"unanswered":            {history: refuses(cloud.Transient), phase: waiting, effect: "unanswered"},
		"unsettled":             {history: refuses(cloud.Unsettled), phase: waiting, effect: "unsettled"},
		"an unsettled machine is waited for": {
			history: answers(building, cloud.Unsettled), phase: booting, deadline: time.Hour, machine: "m1",
		},
		"a building machine outlasts an outage": {
			history: answers(building, cloud.Transient), phase: booting, deadline: time.Hour, machine: "m1",
		},
		"a claimed host does not": {
			history: answers(shown(cloud.Claimed), cloud.Transient), phase: waiting, effect: "unanswered, discard m1",
		},
		"a refusal that leaves a machine": {
			history: answers(building, cloud.Invalid), phase: waiting, effect: "invalid, discard m1",
		},

		"no host just before the deadline": {
			history: toScheduling.then(5*minute-1, machineSeen{machine: queued}),
			phase:   scheduling, deadline: 5 * minute, machine: "m1",
		},
		"no host at the deadline": {
			history: toScheduling.then(5*minute, machineSeen{machine: queued}),
			phase:   waiting, effect: "unscheduled, discard m1",
		},
		"a queue that moves puts the deadline off": {
			history: toScheduling.then(20*minute, machineSeen{machine: queued, queueMoved: at(19 * minute)}),
			phase:   scheduling, deadline: 24 * minute, machine: "m1",
		},
		"a queue that has stopped does not": {
			history: toScheduling.then(24*minute, machineSeen{machine: queued, queueMoved: at(19 * minute)}),
			phase:   waiting, effect: "unscheduled, discard m1",
		},
		"time in the queue is not time booting": {
			history: toScheduling.then(4*minute, machineSeen{machine: queued}).then(5*minute, sees(cloud.Building)),
			phase:   booting, deadline: 64 * minute, machine: "m1",
		},
		"the scheduler finds no host": {
			history: toScheduling.then(0, machineSeen{machine: faulty(cloud.Failed, cloud.NoCapacity)}),
			phase:   waiting, effect: "no room, discard m1",
		},

		"booting just before the deadline": {
			history: toBooting.then(time.Hour-1, sees(cloud.Building)), phase: booting, deadline: time.Hour, machine: "m1",
		},
		"booting at the deadline": {
			history: toBooting.then(time.Hour, sees(cloud.Building)), phase: waiting, effect: "hung, discard m1",
		},
		"running": {history: toUp, phase: up, effect: "came up running", machine: "m1"},
		"running after the deadline": {
			history: toBooting.then(2*time.Hour, sees(cloud.Running)), phase: up, effect: "came up running", machine: "m1",
		},
		"running in another zone": {
			history: toBooting.then(0, machineSeen{machine: elsewhere}), phase: waiting, effect: "boot failed, discard m1",
		},
		"failed": {history: toBooting.then(0, sees(cloud.Failed)), phase: waiting, effect: "boot failed, discard m1"},
		"dying":  {history: toBooting.then(0, sees(cloud.Dying)), phase: waiting, effect: "boot failed, discard m1"},
		"gone":   {history: toBooting.then(0, sees(cloud.Gone)), phase: waiting, effect: "boot failed, discard m1"},
		"given up while booting": {
			history: toBooting.then(0, givenUp{}), phase: failed, effect: "ended", machine: "m1",
		},

		"stopped, for an empty key": {
			history: toBooting.then(0, sees(cloud.Stopped)), phase: up, effect: "came up stopped", machine: "m1",
		},
		"stopped, in place": {
			history: toBooting.then(0, sees(cloud.Stopped)), purpose: inPlace,
			phase: up, effect: "came up stopped", machine: "m1",
		},
		"stopped, in a surge": {
			history: toBooting.then(0, sees(cloud.Stopped)), purpose: surging,
			phase: waiting, effect: "boot failed, discard m1",
		},
		"a stopped spare is kept": {
			history: inheriting(0).then(10*minute, sees(cloud.Stopped)), purpose: surging,
			phase: failed, effect: "ended", machine: "m1",
		},

		"booted": {history: toAttaching, phase: attaching, effect: "attach to m1", machine: "m1"},
		"attached": {
			history: toAttaching.then(0, attachAnswered{after: shown(cloud.Running)}),
			phase:   up, effect: "came up running", machine: "m1",
		},
		"attaching is refused": {
			history: attachFails(toAttaching, cloud.Quota), phase: waiting, effect: "quota, discard m1",
		},
		"attaching is unanswered": {
			history: attachFails(toAttaching, cloud.Transient), phase: failed, effect: "ended", machine: "m1",
		},
		"attaching is unsettled": {
			history: attachFails(toAttaching, cloud.Unsettled), phase: failed, effect: "ended", machine: "m1",
		},
		"attaching is throttled": {
			history: attachFails(toAttaching, cloud.Throttled), phase: failed, effect: "ended", machine: "m1",
		},
		"attaching to an inherited machine is refused": {
			history: attachFails(inheriting(0).then(10*minute, sees(cloud.Booted)), cloud.Quota),
			phase:   failed, effect: "ended", machine: "m1",
		},

		"an inherited boot counts from its launch": {
			history: inheriting(0).then(11*minute, sees(cloud.Building)),
			phase:   booting, deadline: time.Hour, machine: "m1",
		},
		"an overtaken boot ends sooner": {
			history: inheriting(20*minute).then(11*minute, sees(cloud.Building)),
			phase:   booting, deadline: 20 * minute, machine: "m1",
		},
		"an overtaken boot never ends later": {
			history: inheriting(3*time.Hour).then(11*minute, sees(cloud.Building)),
			phase:   booting, deadline: time.Hour, machine: "m1",
		},
		"an overtaken boot at its deadline": {
			history: inheriting(20*minute).then(20*minute, sees(cloud.Building)),
			phase:   waiting, effect: "hung, discard m1",
		},

		"waiting has no deadline":       {history: toWaiting.then(99*time.Hour, timePassed{}), phase: waiting},
		"awaiting room has no deadline": {history: toAwaiting.then(99*time.Hour, timePassed{}), phase: awaitingRoom},
		"a launch call ends by its context": {
			history: toLaunching.then(99*time.Hour, timePassed{}), phase: launching, deadline: 30 * minute,
		},
		"an attach call ends by its context": {
			history: toAttaching.then(99*time.Hour, timePassed{}), phase: attaching, machine: "m1",
		},
		"unread, just before the limit": {
			history: toBooting.then(66*minute-1, timePassed{}), phase: booting, deadline: time.Hour, machine: "m1",
		},
		"unread while booting": {
			history: toBooting.then(66*minute, timePassed{}), phase: failed, effect: "went silent", machine: "m1",
		},
		"unread while scheduling": {
			history: toScheduling.then(11*minute, timePassed{}), phase: failed, effect: "went silent", machine: "m1",
		},
		"unread since it was inherited": {
			history: inheriting(0).then(16*minute, timePassed{}), phase: failed, effect: "went silent", machine: "m1",
		},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			l, effect := tt.history.replay(tt.purpose)
			if l.phase != tt.phase || !l.deadline.Equal(deadlineAt(tt.deadline)) {
				t.Errorf("phase %d until %v; want %d until %v", l.phase, l.deadline, tt.phase, deadlineAt(tt.deadline))
			}
			if got := describeEffect(effect); got != tt.effect || l.machine.ID != tt.machine {
				t.Errorf("effect %q with machine %q; want %q with %q", got, l.machine.ID, tt.effect, tt.machine)
			}
		})
	}
}

func TestLaunchThatHasEndedIgnoresEveryEvent(t *testing.T) {
	events := []launchEvent{
		noPlaceFound{}, roomExpected{}, sendTo("z2"), launchAnswered{machine: queued}, machineInherited{},
		sees(cloud.Failed), attachAnswered{}, timePassed{}, givenUp{},
	}
	for _, history := range []launchHistory{toUp, toFailed} {
		want, _ := history.replay(filling)
		for _, event := range events {
			got, effect := history.then(99*time.Hour, event).replay(filling)
			if effect != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("%T turned %+v into %+v, with the effect %v", event, want, got, effect)
			}
		}
	}
}

func TestSecondTryKeepsOnlyTheFirstZone(t *testing.T) {
	second := cloud.Machine{ID: "m2", State: cloud.Building, Scheduled: true}
	l, _ := inheriting(20*time.Minute).
		then(20*time.Minute, sees(cloud.Building)).
		then(21*time.Minute, sendTo("z2")).
		then(22*time.Minute, launchAnswered{machine: second}).
		then(23*time.Minute, machineSeen{machine: second}).
		replay(filling)

	want := group.Record{ID: "m2", Zone: "z2", SpecHash: "spec", Trigger: "trigger", Since: at(22 * time.Minute)}
	if l.machine != want || l.firstZone != "z1" || l.origin != launchedHere || !l.deadline.Equal(at(82*time.Minute)) {
		t.Errorf("the launch is %+v", l)
	}
}

func TestLaunchReportsOnlyWhatStandsInItsWayNow(t *testing.T) {
	full := []Problem{{Zone: "z1", Cause: failover.NoRoom, Text: "z1 is full"}}
	blocked := toWaiting.then(0, noPlaceFound{obstacles: full})
	if l, _ := blocked.replay(filling); !slices.Equal(l.problems(), full) {
		t.Errorf("with no place, the problems are %v", l.problems())
	}
	if l, _ := blocked.then(0, sendTo("z2")).replay(filling); len(l.problems()) > 0 {
		t.Errorf("once it is sent, the problems are %v", l.problems())
	}
	if l, _ := toBooting.then(0, givenUp{obstacles: full}).replay(filling); !slices.Equal(l.problems(), full) {
		t.Errorf("once it is given up, the problems are %v", l.problems())
	}
}

func TestLaunchHoldsItsHostsUntilItIsSent(t *testing.T) {
	l := &launch{heldHosts: []string{"h1"}}
	l.advance(roomExpected{}, at(0))
	l.advance(noPlaceFound{}, at(0))
	if len(l.heldHosts) != 1 {
		t.Errorf("while it waits, it holds %v", l.heldHosts)
	}
	l.advance(sendTo("z1"), at(0))
	if len(l.heldHosts) != 0 {
		t.Errorf("once it is sent, it holds %v", l.heldHosts)
	}
}
