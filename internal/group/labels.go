package group

import (
	"maps"
	"slices"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// AskLabels records the labels that the group should bear, and remembers the
// keys dropped, since only those may be taken off machines.
func (s *State) AskLabels(labels cloud.Labels) {
	old := slices.DeleteFunc(slices.Concat(s.OldLabels, slices.Collect(maps.Keys(s.Labels))), func(key string) bool {
		_, wanted := labels[key]
		return wanted
	})
	s.Labels, s.OldLabels = labels, slices.Compact(slices.Sorted(slices.Values(old)))
}

// ToRelabel lists the members' machines whose labels are not as asked. Those
// that are building or failed are left out, since some clouds refuse them.
func (s State) ToRelabel(l Listing) []cloud.Machine {
	var machines []cloud.Machine
	for _, key := range s.Keys() {
		if m, ok := s.labellable(s.Members[key], l); ok && s.mislabels(m) {
			machines = append(machines, m)
		}
	}
	return machines
}

func (s State) mislabels(m cloud.Machine) bool {
	for key, want := range s.Labels {
		if got, ok := m.Labels[key]; !ok || got != want {
			return true
		}
	}
	return slices.ContainsFunc(s.OldLabels, func(key string) bool {
		_, ok := m.Labels[key]
		return ok
	})
}

// AllLabellable reports whether ToRelabel looks at every machine of the group.
func (s State) AllLabellable(l Listing) bool {
	for _, member := range s.Members {
		if _, ok := s.labellable(member, l); !ok && member.ID != "" {
			return false
		}
	}
	return len(s.Retiring) == 0
}

func (s State) labellable(member Member, l Listing) (cloud.Machine, bool) {
	m, seen := s.Sight(member.Record, l)
	hasRun := member.Status == Running || member.Status == Stopped
	return m, hasRun && seen && !Doomed(m) && m.State != cloud.Building
}
