package group

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// LagWindow is how long a cloud may take to show a new machine in every read.
const LagWindow = 5 * time.Minute

// Listing is the answer to one cloud.Query.
type Listing struct {
	Machines []cloud.Machine
	At       time.Time
	byID     map[string]cloud.Machine
}

// NewListing indexes the machines that were listed at the given time.
func NewListing(machines []cloud.Machine, at time.Time) Listing {
	l := Listing{Machines: machines, At: at, byID: make(map[string]cloud.Machine, len(machines))}
	for _, m := range machines {
		l.byID[m.ID] = m
	}
	return l
}

// Owns reports whether the machine is the group's. The name alone proves that
// only for a claim, which bears nothing else and has never run.
func (s State) Owns(m cloud.Machine) bool {
	return m.Marks.GroupID == s.ID || m.State == cloud.Claimed && m.Marks.Group == s.Name
}

// Is reports whether m is the very launch that the record describes.
func (r Record) Is(m cloud.Machine) bool {
	return r.ID == m.ID && (r.Serial == m.Serial || r.Serial == AnySerial)
}

// Sight returns what the listing shows of a recorded machine. One that is no
// longer the group's comes back as Gone, so that it is never touched again. seen
// is false while the machine is too new for its absence to mean anything.
func (s State) Sight(r Record, l Listing) (m cloud.Machine, seen bool) {
	m, listed := l.byID[r.ID]
	gone := func(why string) (cloud.Machine, bool) {
		return cloud.Machine{ID: r.ID, State: cloud.Gone, Fault: cloud.Errorf(cloud.BootFailed, "%s", why)}, true
	}
	leaving := m.Marks.GroupID == "" && (m.State == cloud.Dying || m.State == cloud.Failed && m.Marks.Group == s.Name)
	switch {
	case !listed && l.At.Sub(r.Since) < LagWindow:
		return m, false
	case !listed:
		return gone("the cloud no longer lists it")
	case m.State == cloud.Gone, r.Is(m) && (s.Owns(m) || leaving):
		return m, true
	case s.Owns(m):
		return gone("its host has been allocated again")
	default:
		return gone("it no longer bears this group's mark, so it is left alone")
	}
}

// NewRecord describes a machine that was launched or taken in at the given time.
func NewRecord(m cloud.Machine, at time.Time) Record {
	return Record{ID: m.ID, Trigger: m.Marks.Trigger, Since: at}.Updated(m)
}

// Updated returns the record with what the cloud now shows of the machine.
func (r Record) Updated(m cloud.Machine) Record {
	r.Serial, r.PrivateIP, r.PublicIP = m.Serial, m.PrivateIP, m.PublicIP
	r.Hostname, r.Zone = cmp.Or(m.Hostname, r.Hostname), cmp.Or(m.Zone, r.Zone)
	r.Subnet, r.Spec = cmp.Or(m.Subnet, r.Subnet), cmp.Or(r.Spec, m.Marks.Spec)
	return r
}

// Observe returns the state after a full listing: drift is recorded, and machines
// of the group that the state lacks are taken in.
func Observe(prior State, l Listing) State {
	s := prior.Clone()
	s.Retiring = nil
	for _, left := range prior.Retiring {
		m, seen := s.Sight(left.Record, l)
		if !seen || m.State != cloud.Gone && !left.Spare { // A spare that is seen is taken in afresh.
			s.Retiring = append(s.Retiring, left)
		}
	}
	for _, key := range prior.Keys() {
		s.observeMember(key, l)
	}
	for _, m := range s.Strays(l) {
		if key := m.Marks.Key; key != "" && m.State != cloud.Dying && s.Members[key].ID == "" {
			member := s.Members[key]
			member.Record, member.Status, member.Error = NewRecord(m, l.At), Pending, ""
			s.Members[key] = member.observed(m, l.At)
		} else {
			// A machine that is powered off can replace only one that is lost.
			left := NewLeftover(m, l.At)
			left.Spare = left.Spare && (m.State != cloud.Stopped || s.Members[key].Status == Tainted)
			s.Retiring = append(s.Retiring, left)
		}
	}
	s.Mislabelled = len(s.ToRelabel(l)) > 0
	return s
}

func (s *State) observeMember(key string, l Listing) {
	member := s.Members[key]
	if member.ID == "" {
		return
	}
	m, seen := s.Sight(member.Record, l)
	switch {
	case !seen:
	case member.Status == Pending && Misplaced(member.Record, m) != nil:
		s.Retiring = append(s.Retiring, Leftover{Record: member.Updated(m), Key: key})
		s.Members[key] = member.Taint(member.Describe() + ": " + Misplaced(member.Record, m).Error())
	default:
		s.Members[key] = member.observed(m, l.At)
	}
}

// Misplaced returns an error if a machine on its first boot is not in the zone
// that it was sent to.
func Misplaced(r Record, m cloud.Machine) *cloud.Error {
	if m.Zone == "" || r.Zone == "" || m.Zone == r.Zone || m.State == cloud.Gone {
		return nil
	}
	return cloud.Errorf(cloud.BootFailed, "the cloud put it in zone %s instead", m.Zone)
}

func (member Member) observed(m cloud.Machine, at time.Time) Member {
	if m.State == cloud.Gone {
		return member.Taint(member.Describe() + " is gone" + because(m.Fault))
	}
	member.Record = member.Updated(m)
	hasRun := member.Status == Running || member.Status == Stopped
	switch m.State {
	case cloud.Running:
		member.Status, member.Error, member.Strikes = Running, "", nil
	case cloud.Booted:
		// One that has run has only lost its floating IP, which is no reason to rebuild it.
		if member.Status = Pending; hasRun {
			member.Status = Running
		}
	case cloud.Building:
		// One that has run is restarting, unless the read is stale.
		if hasRun && at.Sub(member.Since) >= LagWindow {
			member.Status = Stopped
		}
	case cloud.Failed, cloud.Claimed:
		member.Status, member.Error = Tainted, member.Describe()+" has failed"+because(m.Fault)
	case cloud.Dying:
		member.Status, member.Error = Tainted, member.Describe()+" is being removed"+because(m.Fault)
	default:
		member.Status, member.Error = Stopped, ""
	}
	return member
}

// Describe names the machine for a message, as in "node7 (abc123) in z3".
func (r Record) Describe() string {
	text := r.ID
	if r.Hostname != "" && r.Hostname != r.ID {
		text = fmt.Sprintf("%s (%s)", r.Hostname, r.ID)
	}
	if r.Zone != "" {
		text += " in " + r.Zone
	}
	return text
}

func because(fault *cloud.Error) string {
	if fault == nil {
		return ""
	}
	return ": " + fault.Error()
}

// Strays lists the group's machines that the state lacks, the soundest first.
func (s State) Strays(l Listing) []cloud.Machine {
	known := map[string][]Record{}
	for _, member := range s.Members {
		known[member.ID] = append(known[member.ID], member.Record)
	}
	for _, left := range s.Retiring {
		known[left.ID] = append(known[left.ID], left.Record)
	}
	strays := slices.DeleteFunc(slices.Clone(l.Machines), func(m cloud.Machine) bool {
		return m.State == cloud.Gone || !s.Owns(m) || slices.ContainsFunc(known[m.ID], func(r Record) bool { return r.Is(m) })
	})
	soundness := []cloud.State{cloud.Running, cloud.Booted, cloud.Stopped, cloud.Building, cloud.Failed, cloud.Claimed, cloud.Dying}
	slices.SortFunc(strays, func(a, b cloud.Machine) int {
		return cmp.Or(slices.Index(soundness, a.State)-slices.Index(soundness, b.State), cmp.Compare(a.ID, b.ID))
	})
	return strays
}

// NewLeftover describes a stray. It is a spare unless it is past saving.
func NewLeftover(m cloud.Machine, at time.Time) Leftover {
	return Leftover{Record: NewRecord(m, at), Key: m.Marks.Key, Spare: !Doomed(m)}
}

// Doomed reports whether the machine will never run again.
func Doomed(m cloud.Machine) bool {
	return m.State == cloud.Failed || m.State == cloud.Claimed || m.State == cloud.Dying || m.State == cloud.Gone
}

// Namesakes lists the machines that bear the name and are not on their way out,
// apart from those of the group with the given ID, if any.
func Namesakes(name, exceptID string, l Listing) []cloud.Machine {
	own := State{Name: name, ID: exceptID}
	return slices.DeleteFunc(slices.Clone(l.Machines), func(m cloud.Machine) bool {
		return m.Marks.Group != name || m.State == cloud.Gone || m.State == cloud.Dying || exceptID != "" && own.Owns(m)
	})
}
