package group

import (
	"slices"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// Gate is the group's condition just before a batch of a roll. It says whether a
// machine may be taken down.
type Gate struct {
	// Unsound lists the keys that are tainted, pending, unreadable, or stopped on trial.
	// Taking out another machine meanwhile could end the service, so they hold the roll.
	Unsound []string
	// Running and Stopped list the keys whose machine is so.
	Running, Stopped []string
	// Failing lists the keys whose machine did not pass its checks just now. They are in no other list.
	Failing []string
	// Floor is the fewest machines that the roll must leave running.
	Floor int
}

// NewGate judges the group by a fresh listing. Members that stay in an evacuated zone
// hold nothing back.
func NewGate(d Desired, s State, l Listing, unevacuated []string) Gate {
	var gate Gate
	isUnevacuated := cloud.SetOf(unevacuated)
	leftBehind := 0
	for _, key := range s.Keys() {
		status := s.statusNow(s.Members[key], l)
		if status != Running && isUnevacuated[key] {
			leftBehind++
		}
		switch status {
		case Running:
			gate.Running = append(gate.Running, key)
		case Stopped:
			gate.Stopped = append(gate.Stopped, key)
			if member := s.Members[key]; member.OnTrial && !member.Outdated && !isUnevacuated[key] {
				gate.Unsound = append(gate.Unsound, key)
			}
		default:
			if !isUnevacuated[key] {
				gate.Unsound = append(gate.Unsound, key)
			}
		}
	}
	gate.Floor = d.floor(len(s.Members), leftBehind)
	return gate
}

// Checked returns the gate once the machines have been checked, and those of the keys in passed have passed.
func (g Gate) Checked(d Desired, s State, passed map[string]bool) Gate {
	isStopped := cloud.SetOf(g.Stopped)
	isRolledAnyway := func(key string) bool {
		return !isStopped[key] && d.IsUnprovenAndOutdated(s.Members[key], s.Snapshot.Zones)
	}
	checked := slices.Concat(g.Running, cloud.Keep(g.Unsound, isRolledAnyway))
	g.Unsound = cloud.Keep(g.Unsound, func(key string) bool { return !isRolledAnyway(key) })
	g.Running = cloud.Keep(checked, func(key string) bool { return passed[key] })
	g.Failing = cloud.Keep(checked, func(key string) bool { return !passed[key] })
	return g
}

// statusNow is the worse of what the state and the listing say of the member. One that
// cannot be read counts as tainted.
func (s State) statusNow(member Member, l Listing) Status {
	if !member.HasRun() {
		return member.Status
	}
	m, evidence := l.Lookup(s, member.Machine)
	switch evidence {
	case Seen:
		return member.Observed(m, l.At).Status
	case Unreadable:
		return Tainted
	default:
		return member.Status
	}
}

// SeenDown lists those of the keys that the state has as running, and the listing shows are not.
func (s State) SeenDown(keys []string, l Listing) []string {
	return cloud.Keep(keys, func(key string) bool {
		member := s.Members[key]
		m, evidence := l.Lookup(s, member.Machine)
		return member.Status == Running && evidence == Seen && member.Observed(m, l.At).Status != Running
	})
}

// Floor returns the fewest machines that a roll must leave running in a group of the
// given size: min_healthy if that is set, and otherwise one. It is below the size,
// or nothing could be rolled in place.
func Floor(minHealthy *int, size int) int {
	floor := 1
	if minHealthy != nil {
		floor = *minHealthy
	}
	return max(0, min(floor, size-1))
}

// floor is Floor, but where there are checks or belongings, and no min_healthy. Machines that are down
// already then use up the batch, except those that an evacuation has left behind.
func (d Desired) floor(size, leftBehind int) int {
	if d.MinHealthy == nil && (d.HasChecks() || d.KeepsBelongings()) {
		return Floor(new(max(1, size-leftBehind-d.Pace().BatchSize)), size)
	}
	return Floor(d.MinHealthy, size)
}

// MayTakeDown returns how many running machines may go before their successors run.
func (g Gate) MayTakeDown() int { return max(0, len(g.Running)-g.Floor) }
