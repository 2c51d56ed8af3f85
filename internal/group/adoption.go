package group

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/placement"
)

// Marks alone never make an adopted machine the group's: a saved state must say so too. Otherwise an
// adoption that was killed, and then thought better of, would leave a machine for a shrink to destroy.

// Adoptee is what tells an adopted machine from a later adoption of its ID. It is stored in private state.
type Adoptee struct {
	Key    string `json:"key"`
	Serial string `json:"serial,omitempty"`
}

func adopteeOf(m cloud.Machine) Adoptee { return Adoptee{Key: m.Marks.Key, Serial: m.Serial} }

// AdoptionError says, by key, why machines cannot be adopted. Each reason is a clause.
type AdoptionError struct{ Reasons map[string][]string }

func (e *AdoptionError) Error() string {
	var lines []string
	for _, key := range placement.SortedKeys(e.Reasons) {
		lines = append(lines, key+": "+strings.Join(e.Reasons[key], "; "))
	}
	return strings.Join(lines, "\n")
}

// refuseAdoption returns nil if there is no reason.
func refuseAdoption(reasons map[string][]string) error {
	maps.DeleteFunc(reasons, func(_ string, found []string) bool { return len(found) == 0 })
	if len(reasons) == 0 {
		return nil
	}
	return &AdoptionError{Reasons: reasons}
}

// AppliedEntries lists the keys whose entry in adopt has done its work. Such an entry never acts
// again, whatever has become of its machine.
func (s State) AppliedEntries(d Desired) []string {
	return cloud.Keep(placement.SortedKeys(d.Adopt), func(key string) bool { return s.hasApplied(d, key) })
}

func (s State) hasApplied(d Desired, key string) bool {
	id := d.Adopt[key]
	return id == s.AppliedAdopt[key] || id == s.Members[key].Machine.ID
}

func (p *planner) adopts(key string) bool {
	return p.desired.Adopt[key] != "" && !p.state.hasApplied(p.desired, key)
}

// checkAdoptions refuses the entries that the state alone rules out.
func (p *planner) checkAdoptions(keys []string) error {
	if len(p.desired.Adopt) == 0 {
		return nil
	}
	isKey := cloud.SetOf(keys)
	isRecorded := p.state.recordedIDs()
	reasons := map[string][]string{}
	for _, key := range cloud.Keep(placement.SortedKeys(p.desired.Adopt), p.adopts) {
		member := p.state.Members[key]
		var why string
		switch {
		case !isKey[key]:
			why = "the group has no such key; correct it, raise size or add the member. The keys are: " +
				cloud.Choices(keys)
		case member.HasMachine():
			why = fmt.Sprintf("the key has the machine %s already; give %s a key that has none, or remove the entry",
				member.Machine.Describe(), p.desired.Adopt[key])
		case isRecorded[p.desired.Adopt[key]]:
			why = p.desired.Adopt[key] + " is a machine of this group already, and keeps its key"
		case p.unconfirmed[key]:
			why = "the configuration matches no machine since the group was imported; settle that first"
		default:
			continue
		}
		reasons[key] = []string{why}
	}
	return refuseAdoption(reasons)
}

// TakeAdopted makes a machine that has just been marked its key's.
func (s *State) TakeAdopted(m cloud.Machine, at time.Time) {
	s.noteAdoptee(m)
	member := s.Members[m.Marks.Key].Taint("").given(m, at)
	member.PlannedZone = m.Zone
	member.Strikes = nil
	s.Put(member)
}

// AcceptAdoptees lets the adopted machines that bear the group's marks count as its own. It is for an import.
func (s *State) AcceptAdoptees(l Listing) {
	for _, m := range l.Machines {
		if m.Adopted && s.Owns(m) {
			s.noteAdoptee(m)
		}
	}
}

// recallAdoptees notes the recorded machines that were adopted, in case private state has been lost.
func (s *State) recallAdoptees(l Listing) {
	if !slices.ContainsFunc(l.Machines, func(m cloud.Machine) bool { return m.Adopted }) {
		return
	}
	for _, record := range s.Machines() {
		if m, _ := l.Lookup(*s, record); m.Adopted {
			s.noteAdoptee(m)
		}
	}
}

func (s *State) noteAdoptee(m cloud.Machine) {
	if s.Adoptees == nil {
		s.Adoptees = map[string]Adoptee{}
	}
	s.Adoptees[m.ID] = adopteeOf(m)
}

// forgetAdoptees forgets those that have left the group with their keys.
func (s *State) forgetAdoptees() {
	isRecorded := s.recordedIDs()
	maps.DeleteFunc(s.Adoptees, func(id string, a Adoptee) bool { return !s.Has(a.Key) && !isRecorded[id] })
}

func (s State) hasAdopted(id string) bool {
	_, found := s.Adoptees[id]
	return found
}

// isHalfAdopted reports whether an adoption that no state knows of has marked the machine.
func (s State) isHalfAdopted(m cloud.Machine) bool {
	return m.Adopted && (!s.hasAdopted(m.ID) || s.Adoptees[m.ID] != adopteeOf(m))
}

// HalfAdopted lists the machines that an adoption has marked for the group, and no state has taken in.
func (s State) HalfAdopted(l Listing) []cloud.Machine {
	marked := cloud.Keep(l.Machines, func(m cloud.Machine) bool {
		return s.isHalfAdopted(m) && s.Owns(m) && !isLeaving(m)
	})
	if len(marked) == 0 {
		return nil
	}
	isRecorded := s.recordedIDs()
	return cloud.Keep(marked, func(m cloud.Machine) bool { return !isRecorded[m.ID] })
}
