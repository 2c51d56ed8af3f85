// Package provision carries out what package group decides, through a driver: it
// launches, waits, fails over, replaces and deletes. Whatever goes wrong, the state
// that it returns accounts for every machine that it knows to exist.
//
// To follow an apply, start at apply.go. launch.go and removal.go are the two state
// machines, stages.go has the steps of a replacement, and loop.go drives them all.
package provision

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// Provisioner works on the groups of one account. It is safe for concurrent use,
// and groups that share one do not race for hosts.
type Provisioner struct {
	driver cloud.Driver
	broker *broker
}

// New returns a provisioner that works through the driver.
func New(driver cloud.Driver) *Provisioner {
	return &Provisioner{driver: driver, broker: newBroker()}
}

// WrongAccount says that the credentials are not for the account that holds the
// group. Going on would make every machine look deleted.
type WrongAccount struct{ Group, Credentials string }

func (e *WrongAccount) Error() string {
	return fmt.Sprintf("the group is in %s, but the credentials are for %s", e.Group, e.Credentials)
}

// NameInUse says that machines of another group bear the name.
type NameInUse struct{ Machines []cloud.Machine }

func (e *NameInUse) Error() string {
	return fmt.Sprintf("%d machines already bear the name", len(e.Machines))
}

// Superseded says that the group has no machine left, and another has taken its name.
// Building it again would double the fleet.
type Superseded struct{ Machines []cloud.Machine }

func (e *Superseded) Error() string {
	return fmt.Sprintf("the group has no machine left, and %d of another group bear its name", len(e.Machines))
}

// ErrNameRepeated says that this provisioner was already asked to create a group of the name.
var ErrNameRepeated = errors.New("another group in this apply has the name")

func newGroupID() string {
	var id [8]byte
	_, _ = rand.Read(id[:]) // It never fails.
	return hex.EncodeToString(id[:])
}
