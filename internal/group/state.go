// Package group decides what a machine group needs: given what is wanted and
// what was observed, which machines to keep, build, replace and remove, and
// where. It does no I/O and reads no clock, so that plan and apply agree.
package group

import (
	"maps"
	"slices"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/placement"
)

// Status is a member's condition as users see it.
type Status string

// The statuses.
const (
	Running Status = "running"
	Stopped Status = "stopped"
	Pending Status = "pending"
	Tainted Status = "tainted"
)

// AnySerial stands for the serial of a machine of which only the ID was stored.
const AnySerial = "*"

// Record is what is remembered of one machine. The zero Record is no machine.
type Record struct {
	ID, Serial string
	Hostname   string
	Zone       string
	Subnet     string
	PrivateIP  string
	PublicIP   string

	Spec    string // the hash of what it was built from
	Trigger string // the hash of the trigger that it answers to, if any
	// Since is when it was launched or taken in. Until LagWindow has passed, a
	// listing that lacks it proves nothing.
	Since time.Time
}

// Member is one key of the group, and the machine that it has, if any.
type Member struct {
	Record
	Status      Status
	Error       string
	PlannedZone string
	Outdated    bool
	// Strikes counts, by zone, the applies that ended with its boot failing there.
	Strikes map[string]int
}

// Leftover is a machine of the group that no member has.
type Leftover struct {
	Record
	Key string
	// Spare marks a machine that may be sound and whose removal no plan has named,
	// such as the replacement that an interrupted roll left. The next plan either
	// gives it to its key or names it for removal.
	Spare bool
}

// State is what is known of a group between runs.
type State struct {
	Name, ID, Account string
	Members           map[string]Member
	Retiring          []Leftover

	// FailedHosts lists the hosts on which a boot failed, oldest first.
	FailedHosts []string
	// Unsettled is when a launch last ended with its outcome unknown.
	Unsettled time.Time
	// Unswept says that removed machines may have left floating IPs behind.
	Unswept bool

	Labels      cloud.Labels // as last asked for
	OldLabels   []string     // keys no longer asked for, which machines may still bear
	Mislabelled bool         // some machine's labels differ from these

	// Specs and NamedZones are the spec hashes and zone names of the last apply.
	// They tell a mistake just made from something that the cloud has since dropped.
	Specs, NamedZones []string

	// Snapshot is the cloud as the last refresh saw it.
	Snapshot Facts
}

// Clone returns a state that can be changed without affecting s.
func (s State) Clone() State {
	members := make(map[string]Member, len(s.Members))
	maps.Copy(members, s.Members)
	s.Members, s.Retiring, s.FailedHosts = members, slices.Clone(s.Retiring), slices.Clone(s.FailedHosts)
	return s
}

// Keys lists the members in natural order.
func (s State) Keys() []string { return SortedKeys(s.Members) }

// SortedKeys lists the keys of a map in natural order.
func SortedKeys[V any](m map[string]V) []string {
	return slices.SortedFunc(maps.Keys(m), placement.CompareKeys)
}

// MachineIDs lists the ID of every machine that the group knows of.
func (s State) MachineIDs() []string {
	var ids []string
	for _, m := range s.Members {
		if m.ID != "" {
			ids = append(ids, m.ID)
		}
	}
	for _, l := range s.Retiring {
		ids = append(ids, l.ID)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// Count returns how many members have the status.
func (s State) Count(status Status) (n int) {
	for _, m := range s.Members {
		if m.Status == status {
			n++
		}
	}
	return n
}

// Healthy reports whether enough members run. A nil minimum means all of them.
func (s State) Healthy(minimum *int) bool {
	need := len(s.Members)
	if minimum != nil {
		need = min(need, *minimum)
	}
	return s.Count(Running) >= need
}

// ZoneCounts counts the members that are not tainted, by zone.
func (s State) ZoneCounts() map[string]int {
	counts := map[string]int{}
	for _, m := range s.Members {
		if m.counts() {
			counts[m.Zone]++
		}
	}
	return counts
}

func (m Member) counts() bool { return m.Status != Tainted && m.Zone != "" }

// Taint returns the member with no machine, and the reason.
func (m Member) Taint(reason string) Member {
	m.Record, m.Status, m.Error, m.Outdated = Record{}, Tainted, reason, false
	return m
}

// Strikes returns a copy of the key's strikes. A changed spec has none, since the
// old one may have been to blame.
func (s State) Strikes(key string, w Want) map[string]int {
	strikes := map[string]int{}
	if slices.Contains(s.Specs, w.Hash) {
		maps.Copy(strikes, s.Members[key].Strikes)
	}
	return strikes
}

// AcceptZones adds to NamedZones those of the names that the cloud lists. A name
// can come into the provider's defaults without any update to record it.
func (s *State) AcceptZones(names []string, listed Zones) {
	for _, name := range names {
		if _, ok := listed.Find(name); ok && !slices.Contains(s.NamedZones, name) {
			s.NamedZones = append(slices.Clip(s.NamedZones), name)
		}
	}
}

// NoteHost remembers whether the host's last boot failed.
func (s *State) NoteHost(id string, failed bool) {
	const most = 1000
	s.FailedHosts = slices.DeleteFunc(s.FailedHosts, func(h string) bool { return h == id })
	if failed {
		s.FailedHosts = append(s.FailedHosts[max(0, len(s.FailedHosts)-most+1):], id)
	}
}
