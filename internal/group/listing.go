package group

import (
	"cmp"
	"slices"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// LagWindow is how long a cloud may take to show a new machine in every read.
const LagWindow = 5 * time.Minute

// Read is one answer of the cloud. Callers use it as a Listing or a Poll.
type Read struct {
	// At is when the read began.
	At time.Time
	// Asked has the IDs that it named. It proves nothing about a machine outside them.
	Asked    []string
	Machines []cloud.Machine
	// Incomplete, if it is not nil, says which part of the cloud did not answer. Unread
	// then has those of Asked that are there, and any machine not asked for may be missing.
	Incomplete error
	Unread     []string
}

// Listing is a full read of a group. Only a listing can update the state as a whole.
type Listing struct{ index }

// Poll is a read of the machines that are being waited for. It may lack all others.
type Poll struct{ index }

// NewListing indexes a full read.
func NewListing(read Read) Listing { return Listing{newIndex(read)} }

// NewPoll indexes a read of the awaited machines.
func NewPoll(read Read) Poll { return Poll{newIndex(read)} }

// With returns the listing with the machines as they have since been read.
func (l Listing) With(machines []cloud.Machine) Listing {
	isNewer := map[string]bool{}
	for _, m := range machines {
		isNewer[m.ID] = true
	}
	read := l.Read
	read.Machines = append(cloud.Keep(l.Machines, func(m cloud.Machine) bool { return !isNewer[m.ID] }), machines...)
	return NewListing(read)
}

type index struct {
	Read
	position      map[string]int // in Machines, by ID
	asked, unread map[string]bool
}

func newIndex(read Read) index {
	position := make(map[string]int, len(read.Machines))
	for i, m := range read.Machines {
		position[m.ID] = i
	}
	return index{Read: read, position: position, asked: cloud.SetOf(read.Asked), unread: cloud.SetOf(read.Unread)}
}

// Evidence is what a read tells of one machine.
type Evidence int

// The kinds of evidence.
const (
	// NoEvidence is for a machine that is absent, and was not asked for or is too
	// new for its absence to mean anything.
	NoEvidence Evidence = iota
	// Unreadable is for a machine in a part of the cloud that did not answer.
	Unreadable
	// Seen says that the machine's state is known. It may be Gone.
	Seen
)

// Lookup returns what the read shows of one of the group's recorded machines. One
// that is no longer the group's comes back as Gone, so that it is never touched again.
func (x index) Lookup(s State, record Record) (cloud.Machine, Evidence) {
	i, listed := x.position[record.ID]
	if !listed {
		return x.lookupAbsent(record)
	}
	m := x.Machines[i]
	switch {
	case m.State == cloud.Gone:
		return m, Seen
	case record.Is(m) && (s.Owns(m) || lostMarksWhileLeaving(m, s.Name)):
		return m, Seen
	case s.Owns(m):
		return gone(record, "its host has been allocated again"), Seen
	case s.hasAdopted(m.ID) && m.UniqueID && x.isTooNew(record):
		return cloud.Machine{}, NoEvidence // The read may be older than its marks.
	default:
		return gone(record, "it no longer bears this group's mark, so it is left alone"), Seen
	}
}

func (x index) isTooNew(record Record) bool { return x.At.Sub(record.Since) < LagWindow }

func (x index) lookupAbsent(record Record) (cloud.Machine, Evidence) {
	switch {
	case x.unread[record.ID]:
		return cloud.Machine{}, Unreadable
	case x.isTooNew(record) || !x.asked[record.ID]:
		return cloud.Machine{}, NoEvidence
	default:
		return gone(record, "the cloud no longer lists it"), Seen
	}
}

func gone(record Record, why string) cloud.Machine {
	return cloud.Machine{ID: record.ID, State: cloud.Gone, Fault: cloud.Errorf(cloud.BootFailed, "%s", why)}
}

// lostMarksWhileLeaving recognises a machine whose marks its removal has cleared,
// and which is still going or has failed to go.
func lostMarksWhileLeaving(m cloud.Machine, groupName string) bool {
	failedToGo := m.State == cloud.Failed && m.Marks.Group == groupName
	return m.Marks.GroupID == "" && (m.State == cloud.Dying || failedToGo)
}

// listedMachines returns what the listing shows of the machine of each key.
func (s State) listedMachines(l Listing, keys []string) []cloud.Machine {
	var machines []cloud.Machine
	for _, key := range keys {
		m, _ := l.Lookup(s, s.Members[key].Machine)
		machines = append(machines, m)
	}
	return machines
}

// Owns reports whether the machine is the group's. The name alone proves that
// only for a claim, which bears nothing else and has never run.
func (s State) Owns(m cloud.Machine) bool {
	isOurClaim := m.State == cloud.Claimed && m.Marks.Group == s.Name
	return m.Marks.GroupID == s.ID || isOurClaim
}

// Doomed reports whether the machine will never run again.
func Doomed(m cloud.Machine) bool {
	return m.State == cloud.Failed || m.State == cloud.Claimed || m.State == cloud.Dying || m.State == cloud.Gone
}

func isLeaving(m cloud.Machine) bool { return m.State == cloud.Dying || m.State == cloud.Gone }

var soundestFirst = []cloud.State{
	cloud.Running, cloud.Booted, cloud.Stopped, cloud.Building, cloud.Failed, cloud.Claimed, cloud.Dying,
}

// Strays lists those of the machines that are the group's and that the state lacks,
// the soundest first. One that is only half adopted is not the group's.
func (s State) Strays(machines []cloud.Machine) []cloud.Machine {
	// Nearly every machine is that of the key in its marks, and so needs no index.
	strays := cloud.Keep(machines, func(m cloud.Machine) bool {
		isMembers := s.Members[m.Marks.Key].Machine.Is(m)
		return m.State != cloud.Gone && s.Owns(m) && !s.isHalfAdopted(m) && !isMembers
	})
	if len(strays) == 0 {
		return nil
	}
	recorded := map[string][]Record{}
	for _, record := range s.Machines() {
		recorded[record.ID] = append(recorded[record.ID], record)
	}
	strays = slices.DeleteFunc(strays, func(m cloud.Machine) bool {
		return slices.ContainsFunc(recorded[m.ID], func(record Record) bool { return record.Is(m) })
	})
	slices.SortFunc(strays, func(a, b cloud.Machine) int {
		bySoundness := slices.Index(soundestFirst, a.State) - slices.Index(soundestFirst, b.State)
		return cmp.Or(bySoundness, cmp.Compare(a.ID, b.ID))
	})
	return strays
}

// Namesakes lists the machines that bear the name and are not on their way out,
// apart from those of the group with the given ID, if any.
func (l Listing) Namesakes(name, exceptID string) []cloud.Machine {
	excepted := State{Name: name, ID: exceptID}
	return cloud.Keep(l.Machines, func(m cloud.Machine) bool {
		isExcepted := exceptID != "" && excepted.Owns(m)
		return m.Marks.Group == name && !isLeaving(m) && !isExcepted
	})
}

// Successors lists the machines of another group of the name, if this one has none of its
// own. The group has then most likely been replaced since the state was saved.
func (l Listing) Successors(s State) []cloud.Machine {
	others := cloud.Keep(l.Namesakes(s.Name, s.ID), func(m cloud.Machine) bool { return m.Marks.GroupID != "" })
	if len(others) == 0 || len(Observe(s, l).Machines()) > 0 {
		return nil
	}
	return others
}

// Unreadable lists the group's machines that the listing could not read, by ID.
func (l Listing) Unreadable(s State) []Record {
	if len(l.unread) == 0 {
		return nil
	}
	unread := cloud.Keep(s.Machines(), func(record Record) bool { return l.unread[record.ID] })
	slices.SortFunc(unread, func(a, b Record) int { return cmp.Compare(a.ID, b.ID) })
	return unread
}
