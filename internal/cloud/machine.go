package cloud

import (
	"fmt"
	"regexp"
)

// Marks tie a machine to its group, so that it can be found without state. How
// each driver stores them is a format that later releases must still read.
type Marks struct {
	Group   string // case matters
	GroupID string
	Key     string
	Spec    string // Spec.Hash of what it was built from: 12 hex digits
	Trigger string // hash of its replace trigger: 8 hex digits, or empty
}

// Limits on what goes into Marks.
const (
	MaxNameLength = 48
	MaxKeyLength  = 63
)

// The forms of the marks that say whose a machine is.
var (
	GroupPattern   = regexp.MustCompile(fmt.Sprintf(`^[A-Za-z0-9._-]{1,%d}$`, MaxNameLength))
	GroupIDPattern = regexp.MustCompile(`^[0-9a-f]{16}$`)
	KeyPattern     = regexp.MustCompile(fmt.Sprintf(`^[A-Za-z0-9._/-]{1,%d}$`, MaxKeyLength))
)

// State is where a machine is in its life.
type State string

// The states. Whatever a driver does not recognise is Stopped, which is left alone.
const (
	Building State = "building" // on its first boot
	Booted   State = "booted"   // up, and waiting for Finisher.Finish
	Running  State = "running"
	Stopped  State = "stopped"
	Failed   State = "failed" // will not run, and exists until deleted; also after a failed removal
	// Claimed is a host taken in the group's name by a launch that was cut short
	// before it could add the other marks. It has never been deployed.
	Claimed State = "claimed"
	Dying   State = "dying" // being removed
	Gone    State = "gone"
)

// Machine is what the cloud shows of one machine.
type Machine struct {
	ID string
	// Serial tells one launch from another, where the cloud reuses IDs or a
	// repeated launch can make a twin. The driver picks it, and reports the same
	// from Launch and List. It is empty if the machine has none.
	Serial string
	Marks  Marks // zero where the machine bears none
	State  State
	// Scheduled says that the cloud has found room for the machine, so that a
	// refusal for capacity is no longer to be expected. It matters while Building.
	Scheduled bool
	// Fault says why a machine is Failed and, where known, why it is Dying or Gone.
	// Its kind is NoCapacity, BootFailed, Quota or Invalid.
	Fault *Error

	Hostname  string
	Zone      string // where it is or, if the cloud no longer says, where it was sent
	Subnet    string // AWS only
	PrivateIP string
	PublicIP  string
	Labels    Labels // everything label-like on it but the marks
}
