// Package provision carries out what package group decides, through a driver: it
// launches, waits, fails over, replaces and deletes. Whatever goes wrong, the state
// that it returns accounts for every machine that it knows to exist.
//
// To follow an apply, start at apply.go. launch.go and removal.go are the two state
// machines, ledger.go counts them, stages.go has the steps of a replacement, and loop.go drives them all.
package provision

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/placeholder"
	"github.com/zoned/terraform-provider-zoned/internal/probe"
)

// Provisioner works on the groups of one account. It is safe for concurrent use,
// and groups that share one do not race for hosts.
type Provisioner struct {
	driver cloud.Driver
	broker *broker
	prober Prober
	// watcher is nil unless someone follows the progress of runs.
	watcher func(line string)
}

// Prober runs the user's health checks and drain commands. probe.Runner has the contracts.
type Prober interface {
	Check(ctx context.Context, check group.HealthCheck, machine placeholder.Values) error
	Drain(ctx context.Context, drain group.Drain, machine placeholder.Values) error
	Find(command []string) error
}

// Option changes a provisioner that is being made.
type Option func(*Provisioner)

// WithProber has checks and drains run by another prober than the real one.
func WithProber(prober Prober) Option { return func(p *Provisioner) { p.prober = prober } }

// WithWatcher has a line of progress passed on, now and then, from any goroutine.
func WithWatcher(watcher func(line string)) Option {
	return func(p *Provisioner) { p.watcher = watcher }
}

// New returns a provisioner that works through the driver.
func New(driver cloud.Driver, options ...Option) *Provisioner {
	p := &Provisioner{driver: driver, broker: newBroker(), prober: probe.New()}
	for _, option := range options {
		option(p)
	}
	return p
}

// MissingCommand says that the program of a health check or a drain cannot be run here.
type MissingCommand struct {
	// IsDrain is false for the health check's.
	IsDrain bool
	Err     error
}

func (e *MissingCommand) Error() string { return e.Err.Error() }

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
