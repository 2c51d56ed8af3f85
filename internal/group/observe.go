package group

import (
	"slices"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/placement"
)

// Observe returns the state after a listing: drift is recorded, and strays are taken
// in. A machine that the listing could not read stays as it was.
func Observe(prior State, l Listing) State {
	s := prior.Clone()
	s.recallAdoptees(l)
	s.Retiring = cloud.Keep(prior.Retiring, func(retiree Retiree) bool {
		m, evidence := l.Lookup(s, retiree.Machine)
		// A spare that is seen is dropped here, and taken in afresh as a stray.
		stillLeaving := m.State != cloud.Gone && !retiree.Spare
		return evidence != Seen || stillLeaving
	})
	retireesBefore := len(s.Retiring)
	for _, member := range s.Members {
		s.observeMember(member, l)
	}
	misplaced := s.Retiring[retireesBefore:]
	slices.SortFunc(misplaced, func(a, b Retiree) int { return placement.CompareKeys(a.Key, b.Key) })
	for _, stray := range s.Strays(l.Machines) {
		s.takeIn(stray, l.At)
	}
	s.Mislabelled = len(s.ToRelabel(l)) > 0
	return s
}

func (s *State) observeMember(member Member, l Listing) {
	if !member.HasMachine() {
		return
	}
	m, evidence := l.Lookup(*s, member.Machine)
	if evidence != Seen {
		return
	}
	misplaced := Misplaced(member.Machine, m)
	// A zone that the cloud no longer lists may have been renamed.
	if member.Status == Pending && misplaced != nil && s.listsZone(member.Machine.Zone) {
		s.Retiring = append(s.Retiring, Retiree{Key: member.Key, Machine: member.Machine.Updated(m)})
		s.Put(member.Taint(member.Machine.Describe() + ": " + misplaced.Error()))
		return
	}
	s.Put(member.Observed(m, l.At))
}

// takeIn gives a stray to its key if that has no machine, and otherwise retires it.
func (s *State) takeIn(stray cloud.Machine, at time.Time) {
	member := s.Members[stray.Marks.Key]
	if stray.Marks.Key != "" && stray.State != cloud.Dying && !member.HasMachine() {
		s.Put(member.given(stray, at))
		return
	}
	retiree := NewRetiree(stray, at)
	// A machine that is powered off is no successor for one that is still sound.
	if stray.State == cloud.Stopped && member.Status != Tainted {
		retiree.Spare = false
	}
	s.Retiring = append(s.Retiring, retiree)
}

// given returns the member with a stray of its key as its machine.
func (member Member) given(stray cloud.Machine, at time.Time) Member {
	member.Key = stray.Marks.Key
	member.Machine = NewRecord(stray, at)
	return member.with(Pending, "").Observed(stray, at)
}

// LostAndFound returns a member that has no machine with an outdated spare of its key, if the
// listing shows one that has run. A refresh would have given it that machine too, had it seen
// it, and building another would leave it to be destroyed, even if it is pinned.
func (s State) LostAndFound(d Desired, member Member, l Listing) (Member, bool) {
	_, hasFittingSpare := s.SpareFor(d, member.Key, s.Snapshot.Zones)
	if member.HasMachine() || hasFittingSpare {
		return Member{}, false
	}
	for _, spare := range s.sparesOf(d, member.Key, s.Snapshot.Zones) {
		m, _ := l.Lookup(s, spare.Machine)
		if m.State == cloud.Running || m.State == cloud.Stopped {
			return member.given(m, l.At), true
		}
	}
	return Member{}, false
}

// Misplaced returns an error if a machine on its first boot is not in the zone
// that it was sent to.
func Misplaced(record Record, m cloud.Machine) *cloud.Error {
	if m.Zone == "" || record.Zone == "" || m.Zone == record.Zone || m.State == cloud.Gone {
		return nil
	}
	return cloud.Errorf(cloud.BootFailed, "the cloud put it in zone %s instead", m.Zone)
}

// Observed returns the member after its machine was seen as m, at the given time.
func (member Member) Observed(m cloud.Machine, at time.Time) Member {
	if m.State == cloud.Gone {
		return member.Taint(member.Machine.Describe() + " is gone" + because(m.Fault))
	}
	member.Machine = member.Machine.Updated(m)
	member.Attachments = m.Attachments
	member.AwaitsAttachment = m.State == cloud.Booted && !member.HasRun()

	if member.Readiness != Accepted && IsUp(m) {
		return member.observedUp()
	}
	if member.Readiness == Unready && m.State != cloud.Building {
		member.Readiness = Unchecked // The cloud now has something worse to say of it.
	}

	switch m.State {
	case cloud.Running:
		if !member.HasRun() {
			member.Strikes = nil
		}
		return member.with(Running, "")
	case cloud.Booted:
		// One that has run has only lost an attachment, which is no reason to rebuild it.
		if member.HasRun() {
			return member.with(Running, member.Error)
		}
		return member.with(Pending, member.Error)
	case cloud.Building:
		// One that has run is restarting, unless the read is stale.
		if member.HasRun() && at.Sub(member.Machine.Since) >= LagWindow {
			return member.with(Stopped, member.Error)
		}
		return member
	case cloud.Failed, cloud.Claimed:
		return member.with(Tainted, member.Machine.Describe()+" has failed"+because(m.Fault))
	case cloud.Dying:
		return member.with(Tainted, member.Machine.Describe()+" is being removed"+because(m.Fault))
	default:
		return member.with(Stopped, m.StopReason)
	}
}

func (member Member) with(status Status, reason string) Member {
	member.Status = status
	member.Error = reason
	return member
}

func because(fault *cloud.Error) string {
	if fault == nil {
		return ""
	}
	return ": " + fault.Error()
}

// NoteAttachments records the attachments that the listing shows, and nothing else.
func (s *State) NoteAttachments(l Listing) {
	for _, member := range s.Members {
		if m, evidence := l.Lookup(*s, member.Machine); evidence == Seen {
			member.Attachments = m.Attachments
			s.Put(member)
		}
	}
}
