package cloud

import (
	"context"
	"fmt"
)

// Adoption is the part of a Driver that takes in machines which something else built. None of
// its calls stops, restarts or deletes a machine, and each is safe to repeat, also from another
// process after a kill.
//
// To the rest of the Driver an adopted machine is like one that it launched, and has Adopted set.
// Its marks count only on the very machine that they were written to: not on a copy of it, nor on
// a later use of its host. What came with it, such as a public address, is never released.
type Adoption interface {
	// Appraise returns one appraisal per candidate, whose spec Check has passed. It only reads.
	// Its error says that the cloud could not be read, and is never about one candidate.
	Appraise(ctx context.Context, candidates []Candidate) ([]Appraisal, error)

	// Adopt marks candidates that Appraise has just passed, in place of any marks that they have, and
	// changes nothing else. It calls report once per candidate, from any goroutine, and returns after
	// the last. A machine is reported as List would show it, once a read has shown its new marks.
	// It is an error if that read shows other marks, as when two groups race for a machine.
	// After an error the machine may bear some of the marks. Once ctx ends no more are begun.
	Adopt(ctx context.Context, candidates []Candidate, report func(index int, m Machine, err error))

	// Disown takes off the machines whatever Adopt has written for the group of that ID, even in part,
	// and returns one error, or nil, per machine. One that is gone, has no marks, has another group
	// ID or was launched by a group is left alone, and is a success.
	Disown(ctx context.Context, groupID string, ids []string) []error
}

// Candidate is a machine that the user has named for a key.
type Candidate struct {
	// ID is what the user wrote, in lower case and without spaces around it. It may be any text.
	ID string
	// Marks are those that it is to get. Their GroupID is empty in the plan of a new group.
	Marks Marks
	// Spec is what it will count as built from. Its UserData may be missing.
	Spec Spec
	// Labels are those that it will get afterwards, for which it must have room.
	Labels Labels
}

// IDsOf returns the ID of each candidate.
func IDsOf(candidates []Candidate) []string {
	ids := make([]string, len(candidates))
	for i, c := range candidates {
		ids[i] = c.ID
	}
	return ids
}

// Appraisal is what the cloud shows of a candidate. Its texts are clauses, such as "it has 2 cores, and
// the constraints ask for 4; lower them".
type Appraisal struct {
	// Machine is as List would show it, with whatever marks it has. It is Gone, with the reason and what to
	// do as its Fault, if the account has no such machine. Its ID is in the cloud's own spelling.
	Machine Machine
	// Refusals has each constraint that it provably breaks, the image among them, and whatever else forbids
	// adopting it, such as a lock or another owner. The caller judges its marks, state, zone and Subnet.
	Refusals []string
	// Caveats has what could not be checked or will stand in the way of a rebuild, and how a machine that
	// is built from the spec will differ from it. User data, which is never checked, is left out.
	Caveats []string
	// Disks lists the volumes that are attached to it. Machine.DoomedVolumes says which go with it.
	Disks []Disk
}

// Refusef adds a refusal.
func (a *Appraisal) Refusef(format string, args ...any) {
	a.Refusals = append(a.Refusals, fmt.Sprintf(format, args...))
}

// Warnf adds a caveat.
func (a *Appraisal) Warnf(format string, args ...any) {
	a.Caveats = append(a.Caveats, fmt.Sprintf(format, args...))
}

// Disk is a volume as one machine has it.
type Disk struct {
	ID string
	// Device is its name on the machine, where the cloud says.
	Device string
	IsRoot bool
}
