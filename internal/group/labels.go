package group

import (
	"maps"
	"slices"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/placeholder"
)

// AskLabels records the labels that the group should bear, and remembers the
// keys dropped, since only those may be taken off machines.
func (s *State) AskLabels(labels cloud.Labels) {
	earlier := slices.AppendSeq(slices.Clone(s.OldLabels), maps.Keys(s.Labels))
	dropped := cloud.Keep(earlier, func(key string) bool {
		_, wanted := labels[key]
		return !wanted
	})
	slices.Sort(dropped)
	s.Labels = labels
	s.OldLabels = slices.Compact(dropped)
}

// ToRelabel lists the members' machines whose labels are not as asked. Those
// that are building or failed are left out, since some clouds refuse them.
func (s State) ToRelabel(l Listing) []cloud.Machine {
	return s.listedMachines(l, s.KeysWhere(func(member Member) bool {
		m, ok := s.labellable(member, l)
		return ok && s.isMislabelled(m)
	}))
}

// LabelsOf returns the labels that the key's machine in the zone should bear.
func (s State) LabelsOf(key, zone string) cloud.Labels {
	if !s.Placeholders {
		return s.Labels
	}
	values := placeholder.Values{Group: s.Name, Key: key, Zone: zone, PrivateIP: s.Members[key].Machine.PrivateIP}
	if s.LabelsNamePeers() {
		values.Peers = s.Peers(s.Keys())
	}
	return FillLabels(s.Labels, values)
}

// LabelsNamePeers reports whether some label is filled in with {zoned.peers}.
func (s State) LabelsNamePeers() bool {
	for _, text := range s.Labels {
		if s.Placeholders && placeholder.Has(text, placeholder.Peers) {
			return true
		}
	}
	return false
}

// FillLabels returns the labels with the placeholders in their values filled in.
func FillLabels(labels cloud.Labels, values placeholder.Values) cloud.Labels {
	filled := make(cloud.Labels, len(labels))
	for name, text := range labels {
		filled[name] = values.Fill(text)
	}
	return filled
}

func (s State) isMislabelled(m cloud.Machine) bool {
	for key, want := range s.LabelsOf(m.Marks.Key, m.Zone) {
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
		if _, ok := s.labellable(member, l); member.HasMachine() && !ok {
			return false
		}
	}
	return len(s.Retiring) == 0
}

func (s State) labellable(member Member, l Listing) (cloud.Machine, bool) {
	m, evidence := l.Lookup(s, member.Machine)
	isUp := evidence == Seen && !Doomed(m) && m.State != cloud.Building
	return m, member.HasRun() && isUp
}
