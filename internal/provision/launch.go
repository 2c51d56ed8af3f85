package provision

import (
	"slices"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/failover"
	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/placement"
	"github.com/zoned/terraform-provider-zoned/internal/schedule"
)

// A launch gets one key a running machine. It is a state machine that does no I/O: advance, in
// launch_advance.go, takes an event and the time, and returns what the run must do.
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

func (l *launch) key() string { return l.request.Key }

func (l *launch) in(phases ...launchPhase) bool { return slices.Contains(phases, l.phase) }

func (l *launch) hasStepsAfterBoot() bool { return l.patience != nil || l.needsVolumes }

func (l *launch) problem(cause failover.Cause, text string) Problem {
	return Problem{Zone: l.spot.Zone, Cause: cause, Text: text}
}

// problems says why the launch has no running machine.
func (l *launch) problems() []Problem { return slices.Concat(l.failures, l.obstacles) }
