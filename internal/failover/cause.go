// Package failover remembers what failed where, and decides from that where a
// machine should not go next and when to give up on it. It does no I/O and reads
// no clock.
package failover

import "github.com/zoned/terraform-provider-zoned/internal/cloud"

// Cause is why a key did not get a running machine.
type Cause string

// The causes.
const (
	NoRoom      Cause = "no room"     // the zone is full
	Unavailable Cause = "unavailable" // the cloud says that the zone takes no machines
	HostTaken   Cause = "host taken"  // someone else got the host first
	BootFailed  Cause = "boot failed"
	Unscheduled Cause = "unscheduled" // the cloud accepted the machine, and found it no host in time
	Hung        Cause = "hung"        // the boot did not end in time
	Unanswered  Cause = "unanswered"  // the cloud failed the launch, and no machine came of it
	Unsettled   Cause = "unsettled"   // the cloud went silent, and a machine may exist
	Throttled   Cause = "throttled"
	Quota       Cause = "quota"
	Invalid     Cause = "invalid" // the cloud refuses the spec
	Denied      Cause = "denied"
	Unready     Cause = "unready"   // the machine runs, and does not pass its checks
	Undrained   Cause = "undrained" // the key's old machine could not be drained
)

// CauseOf classifies a driver's error.
func CauseOf(err error) Cause {
	switch cloud.KindOf(err) {
	case cloud.NoCapacity:
		return NoRoom
	case cloud.HostTaken:
		return HostTaken
	case cloud.BootFailed:
		return BootFailed
	case cloud.Unsettled:
		return Unsettled
	case cloud.Throttled:
		return Throttled
	case cloud.Quota:
		return Quota
	case cloud.Invalid:
		return Invalid
	case cloud.Denied:
		return Denied
	default:
		return Unanswered
	}
}

// HeldRoom reports whether a machine that failed for this cause had been given room
// in its zone, so that removing it frees some.
func (c Cause) HeldRoom() bool {
	return c != NoRoom && c != Unscheduled && c != Quota
}

// IsLasting reports whether the cloud has refused for a reason that waiting does not cure.
func (c Cause) IsLasting() bool { return c == Denied || c == Invalid }
