package group

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/schedule"
)

// Candidate is a machine that adopt names for a key, as the cloud shows it.
type Candidate struct {
	Key string
	cloud.Appraisal
}

// Describe names the machine for a message.
func (c Candidate) Describe() string { return NewRecord(c.Machine, time.Time{}).Describe() }

// WasMarkedBefore reports whether an adoption has given the machine to this key of a group of the name. To
// a new group that is the work of its own first apply, which was killed before it could save the group's ID.
func (c Candidate) WasMarkedBefore(name string) bool {
	m := c.Machine
	return m.Adopted && m.Marks.Group == name && m.Marks.Key == c.Key
}

// NotAmong returns those of the machines that are no candidate's.
func NotAmong(machines []cloud.Machine, candidates []Candidate) []cloud.Machine {
	isCandidate := map[string]bool{}
	for _, c := range candidates {
		isCandidate[c.Machine.ID] = true
	}
	return cloud.Keep(machines, func(m cloud.Machine) bool { return !isCandidate[m.ID] })
}

// MarksOf returns the marks of a machine that is built for the key now.
func (s State) MarksOf(d Desired, key string) cloud.Marks {
	spec := d.SpecOf(key)
	return cloud.Marks{Group: d.Name, GroupID: s.ID, Key: key, Spec: spec.Hash, Trigger: spec.Trigger}
}

// CheckCandidates returns an *AdoptionError unless all may be adopted. The state has the volumes that
// the cloud has now. Its ID is empty if the group is new.
func (s State) CheckCandidates(d Desired, candidates []Candidate, zones schedule.Zones) error {
	reasons := map[string][]string{}
	after := s.WithCandidates(d, candidates)
	for _, c := range candidates {
		objections := s.objections(d, c, zones)
		if obstacle := cmp.Or(after.Obstacle(d, c.Key), after.HeldElsewhere(d, c.Key)); obstacle != "" {
			objections = append(objections, obstacle)
		}
		reasons[c.Key] = objections
	}
	return refuseAdoption(reasons)
}

func (s State) objections(d Desired, c Candidate, zones schedule.Zones) []string {
	m := c.Machine
	if m.State == cloud.Gone {
		return []string{"the account has no machine " + d.Adopt[c.Key] + because(m.Fault)}
	}
	if why := s.whyTaken(d, c); why != "" {
		return []string{why}
	}
	objections := slices.Clone(c.Refusals)
	object := func(applies bool, format string, args ...any) {
		if applies {
			objections = append(objections, fmt.Sprintf(format, args...))
		}
	}
	spec := d.SpecOf(c.Key)
	record := NewRecord(m, time.Time{})
	isSettled := m.State == cloud.Running || m.State == cloud.Stopped
	object(m.ID != d.Adopt[c.Key], "the plan promises the ID as it is written, so write it as %s", m.ID)
	object(!isSettled, "it is %s, and only a machine that is running or stopped is adopted", m.State)
	object(!spec.permitsZoneOf(record, zones), "its zone %s is not one that the key may use; add it to zones", m.Zone)
	object(d.Evacuates(m.Zone, zones), "its zone is listed in evacuate; adopt it first, and evacuate in a later apply")
	object(d.Taints(record), "it is listed in taint_ids, which would destroy it")
	object(m.Subnet != "" && !spec.Spec.AllowsSubnet(m.Subnet),
		"it is on a subnet or network that the group's cloud block does not name (%s)", m.Subnet)
	return append(objections, s.objectionsOfBelongings(d, c)...)
}

// whyTaken says whose the machine is. It is empty if its marks do not stand in the way. Decide has
// refused a machine that the state records.
func (s State) whyTaken(d Desired, c Candidate) string {
	marks := c.Machine.Marks
	isOurs := s.ID != "" && marks.GroupID == s.ID
	switch {
	case marks.Group == "", isOurs && c.Machine.Adopted, s.ID == "" && c.WasMarkedBefore(d.Name):
		return ""
	case isOurs:
		return "it is this group's machine of " + marks.Key + " already"
	case marks.Group == d.Name:
		return "it belongs to another group of this name; if that is this resource's, import it"
	default:
		return fmt.Sprintf("it belongs to the group %q; if that group has been given up, take its marks off first",
			marks.Group)
	}
}

// objectionsOfBelongings refuses a machine that could not have what its key keeps.
func (s State) objectionsOfBelongings(d Desired, c Candidate) []string {
	var objections []string
	tie := s.TieOf(d, c.Key)
	isOnOtherHost := tie.Host != "" && tie.Host != c.Machine.ID
	if isOnOtherHost || (tie.Holds() && tie.Zone != c.Machine.Zone) {
		objections = append(objections, fmt.Sprintf("the key is tied to %s by %s", tie.Zone, tie.By))
	}
	if address := s.AddressOf(d, c.Key); address.Use == Used {
		objections = append(objections, fmt.Sprintf("the key keeps the address %s, which only a new machine can "+
			"be given; list it in taint_ids to do without it", address.ID))
	}
	return objections
}

// WithCandidates returns the state as it will be once they have been adopted.
func (s State) WithCandidates(d Desired, candidates []Candidate) State {
	s = s.Clone()
	for _, c := range candidates {
		c.Machine.Marks = s.MarksOf(d, c.Key)
		s.TakeAdopted(c.Machine, time.Time{})
	}
	return s
}

// UnkeptDisks lists the candidate's disks that its key's next machine will not get.
func (s State) UnkeptDisks(d Desired, c Candidate) []cloud.Disk {
	kept := VolumeIDs(s.VolumesOf(d, c.Key))
	return cloud.Keep(c.Disks, func(disk cloud.Disk) bool { return !slices.Contains(kept, disk.ID) })
}

// ToRetain lists the volumes that existing names, and that the cloud would delete with an adopted machine.
func (s State) ToRetain(l Listing) []Volume {
	return cloud.Keep(s.AllVolumes(), func(v Volume) bool {
		m, _ := l.Lookup(s, s.Members[v.Key].Machine)
		return m.Adopted && v.Existing && v.Holder == m.ID && slices.Contains(m.DoomedVolumes, v.ID)
	})
}
