// Package cloud is what the rest of the provider knows of a cloud: one Driver
// interface that works on batches, neutral types, and kinds of error.
package cloud

import (
	"context"
	"time"
)

// Driver is one account on one cloud. Making a driver sends no request. It is
// safe for concurrent use, and all the groups of a run share it, so its limits
// on rate and concurrency hold for them together.
//
// A driver repeats a call where that is safe (see Retry), and returns *Error.
// It never picks another zone or host: that is the caller's decision.
type Driver interface {
	Adoption
	Attachments
	Balancers
	Belongings

	// Account names the account in words fit for a message. It is the same for
	// all credentials that reach the same machines, and is asked for once.
	Account(ctx context.Context) (string, error)

	// Check reports the first thing in the spec that the cloud cannot honour or
	// does not have, as an Invalid error with its Field and the choices. It only
	// reads. What it finds is cached; what it misses is not.
	Check(ctx context.Context, spec Spec) error

	// Warnings lists what the cloud will do with the spec that its user may not expect.
	// It is for a spec that Check has passed. It only reads, and leaves out whatever it
	// cannot find out.
	Warnings(ctx context.Context, spec Spec) []Warning

	// CheckLabels reports labels that the cloud would refuse or that collide with
	// the marks, as an Invalid error. It sends no request.
	CheckLabels(labels Labels) error

	// Survey reads the zones and the room in them. It only reads, and does not
	// fail for a spec that Check would refuse.
	Survey(ctx context.Context, req SurveyRequest) (Survey, error)

	// List returns the account's machines that are marked with the query's group
	// name, whatever their group ID, and those of the query's IDs, whatever their
	// marks. An ID that the cloud proves gone, or no longer the account's, comes
	// back as Gone. One that it merely does not show is left out, since reads can
	// lag writes. Neither is done because a listing lacks the ID, but only after a
	// read by that ID. A poll may skip that read for a machine just launched.
	//
	// A listing that lacks one of the group's machines which a read by ID then finds
	// may lack others too. Unless lag explains that, it is repeated, or is partial.
	//
	// When only part of the cloud cannot be read, such as one zone, List returns
	// the machines that it could read beside a *PartialListing. With any other
	// error it returns none.
	List(ctx context.Context, query Query) ([]Machine, error)

	// Launch starts one machine per request, in exactly its zone and on exactly
	// its host, and does not wait for boots. It calls report once per request, as
	// soon as that outcome is known and from any goroutine, and returns after the
	// last. Each machine is marked by the call that creates it.
	//
	// A machine with an ID exists and must be tracked, even beside an error. With
	// no ID nothing exists, unless the error is Unsettled: a lost reply is settled
	// here, so that the caller can safely try elsewhere. Once ctx ends no launch
	// begins, and those under way have until Grace ends to learn their outcome.
	// Attachments on the machine, even one with no ID, say that a Release is due.
	Launch(ctx context.Context, requests []Request, report func(index int, m Machine, err error))

	// Relabel sets and removes labels on machines that List just returned, and
	// returns one error, or nil, per machine.
	Relabel(ctx context.Context, machines []Machine, set Labels, remove []string) []error

	// Delete starts removing machines that List just returned, and returns one
	// error, or nil, per machine. It waits only for a Fence. Repeating it is safe, and is
	// how a stuck removal is pushed on. A machine that is already gone is a
	// success. Where IDs are reused, it confirms that the marks and serial are
	// still the same before every try, and otherwise leaves the machine alone.
	// The settings are the group's, and may be nil.
	Delete(ctx context.Context, deletions []Deletion, settings Settings) []error

	// BootLimit is how long a first boot may take before it counts as hung.
	BootLimit() time.Duration
}

// Query selects the machines of a group.
type Query struct {
	Group string
	IDs   []string
	// Thorough asks for adopted machines that are not among IDs, even where only a slow search of the whole
	// account finds them. A query with no IDs is always thorough, and a poll never.
	Thorough bool
	// Zones has the zone last known for each of IDs, so that a driver can tell
	// which of them lie in a part of the cloud that it cannot read. It may be nil.
	Zones map[string]string
	// Poll says that the caller is waiting on IDs and will ask again soon. The
	// driver should spend little on it, and may leave other machines out. It
	// may return a machine that it cannot read just now as it last saw it.
	Poll bool
}

// PartialListing is the error of a List that could read only part of the cloud.
// The machines returned beside it are as true as those of any listing, but
// machines that were not asked for by ID may be missing.
type PartialListing struct {
	// Unread has the query's IDs of which nothing could be learnt. It may be empty.
	Unread []string
	// Err says what could not be read, and why.
	Err error
}

func (p *PartialListing) Error() string { return p.Err.Error() }

// Unwrap gives a Transient error, whatever the kind of Err.
func (p *PartialListing) Unwrap() error { return &Error{Kind: Transient, Err: p.Err} }

// Request asks for one machine.
type Request struct {
	Marks  Marks
	Spec   Spec
	Labels Labels
	Zone   string
	Host   string // a Host.ID, where the survey lists hosts
	// Compromise lets the machine depend on another zone for what its own has just failed to give.
	Compromise bool

	// Address is the key's kept address, which the machine gets in place of its own. Its ID is empty if there is none.
	Address Address
	// Volumes are those that the key has already, which a read has just shown free. A cloud that can
	// attaches them by the call that launches, in order. The caller attaches the rest once the machine is up.
	Volumes []Volume
}

// Deletion asks for one machine to be removed.
type Deletion struct {
	Machine Machine
	// Why is for the cloud's own log, where it keeps one. It is a clause, such as
	// "the group is being destroyed", and may be long.
	Why string
	// Fence says that the machine may have a data volume, which another is to get. A cloud that would
	// free it while the machine may still write first has the machine seen powered off. If that does
	// not happen within minutes, nothing is deleted, and the error names taint_ids.
	Fence bool
}

// MachinesOf returns the machine of each deletion.
func MachinesOf(deletions []Deletion) []Machine {
	machines := make([]Machine, len(deletions))
	for i, deletion := range deletions {
		machines[i] = deletion.Machine
	}
	return machines
}

// Warning is something about a spec that does not stop a launch.
type Warning struct {
	Field Field // empty if it is about no one setting
	// Zone is set if the warning matters only to machines that may go there.
	Zone Zone
	// Summary is a short title that stays the same. Detail is whole sentences that say why, and what to do.
	Summary, Detail string
}

// Labels are the user's own keys and values on a machine.
type Labels map[string]string
