package provision

import (
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/failover"
	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/placement"
)

// This file has what goes into a launch's state machine, and what comes out.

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
