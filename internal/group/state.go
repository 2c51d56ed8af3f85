// Package group decides what a machine group needs: given what is wanted and
// what was observed, which machines to keep, build, replace and remove. It does no
// I/O and reads no clock, so that plan and apply agree.
package group

import (
	"maps"
	"slices"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/failover"
	"github.com/zoned/terraform-provider-zoned/internal/placement"
	"github.com/zoned/terraform-provider-zoned/internal/schedule"
)

// State is what is known of a group between runs.
type State struct {
	Name, ID, Account string
	Members           map[string]Member // by key
	Retiring          []Retiree

	// Volumes and Addresses are by key, members or not. A key's own address is its first.
	Volumes   map[string][]Volume
	Addresses map[string][]KeptAddress
	// Hosts has, where the cloud lists them, the last host of each member whose machine has not run.
	Hosts map[string]KeptHost

	// AppliedAdopt is adopt as of the last apply.
	AppliedAdopt map[string]string
	// Adoptees has, by ID, each machine that was adopted, for as long as the group has it or its key.
	Adoptees map[string]Adoptee
	// RetainOwed says that the cloud would delete a volume that existing names with an adopted machine.
	RetainOwed bool

	// FailedHosts lists the hosts whose last boot failed, oldest first.
	FailedHosts []string
	// Unsettled is when a launch last ended with its outcome unknown.
	Unsettled time.Time
	// ReleaseOwed says that removed machines may have left attachments behind.
	ReleaseOwed bool

	Labels       cloud.Labels // as last asked for
	Placeholders bool         // says that those in the values of Labels are filled in
	OldLabels    []string     // keys no longer asked for, which machines may still bear
	Mislabelled  bool         // some machine's labels differ from these

	// Balancers are those of the last apply, as the cloud found them. FormerBalancers are no
	// longer asked for, and may still have targets.
	Balancers, FormerBalancers []cloud.Balancer
	// TargetsOwed says that some load balancer may lack a member, or have a dead target.
	TargetsOwed bool

	// Imported says that no apply has stored all of the arguments since an import.
	Imported bool

	// SpecHashes and NamedZones are those of the last apply. They tell a mistake
	// just made from something that the cloud has since dropped.
	SpecHashes, NamedZones []string

	// Snapshot is the cloud as the last refresh saw it.
	Snapshot schedule.Inventory
	// FormerZones is empty unless the snapshot lacks a zone that the configuration names.
	// It then lists the zones that there were before that.
	FormerZones []string
}

// Clone returns a state that shares nothing with s.
func (s State) Clone() State {
	members := make(map[string]Member, len(s.Members))
	for key, member := range s.Members {
		member.Strikes = maps.Clone(member.Strikes)
		member.Attachments = slices.Clone(member.Attachments)
		member.Shown.Volumes = maps.Clone(member.Shown.Volumes)
		members[key] = member
	}
	s.Members = members
	s.Retiring = slices.Clone(s.Retiring)
	s.Volumes = cloneLists(s.Volumes)
	s.Addresses = cloneLists(s.Addresses)
	s.Hosts = maps.Clone(s.Hosts)
	s.AppliedAdopt = maps.Clone(s.AppliedAdopt)
	s.Adoptees = maps.Clone(s.Adoptees)
	s.FailedHosts = slices.Clone(s.FailedHosts)
	s.Labels = maps.Clone(s.Labels)
	s.OldLabels = slices.Clone(s.OldLabels)
	s.Balancers = slices.Clone(s.Balancers)
	s.FormerBalancers = slices.Clone(s.FormerBalancers)
	s.SpecHashes = slices.Clone(s.SpecHashes)
	s.NamedZones = slices.Clone(s.NamedZones)
	s.Snapshot = s.Snapshot.Clone()
	s.FormerZones = slices.Clone(s.FormerZones)
	return s
}

// Keys lists the members in natural order.
func (s State) Keys() []string { return placement.SortedKeys(s.Members) }

// KeysWhere lists, in natural order, the members that are wanted.
func (s State) KeysWhere(wanted func(Member) bool) []string {
	var keys []string
	for key, member := range s.Members {
		if wanted(member) {
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, placement.CompareKeys)
	return keys
}

// Has reports whether the key is a member's.
func (s State) Has(key string) bool {
	_, ok := s.Members[key]
	return ok
}

// Put adds the member, or replaces the one of its key.
func (s *State) Put(member Member) { s.Members[member.Key] = member }

// Machines lists every machine that the group knows of, retirees included.
func (s State) Machines() []Record {
	machines := make([]Record, 0, len(s.Members)+len(s.Retiring))
	for _, member := range s.Members {
		if member.HasMachine() {
			machines = append(machines, member.Machine)
		}
	}
	for _, retiree := range s.Retiring {
		machines = append(machines, retiree.Machine)
	}
	return machines
}

// MachineIDs lists the IDs of Machines, in order.
func (s State) MachineIDs() []string { return slices.Sorted(maps.Keys(s.recordedIDs())) }

// recordedIDs has the IDs of Machines.
func (s State) recordedIDs() map[string]bool {
	ids := make(map[string]bool, len(s.Members)+len(s.Retiring))
	for _, member := range s.Members {
		if member.HasMachine() {
			ids[member.Machine.ID] = true
		}
	}
	for _, retiree := range s.Retiring {
		ids[retiree.Machine.ID] = true
	}
	return ids
}

// HasNothingInTheCloud reports whether the state could be dropped without leaking anything.
// Volumes do not count, since they outlive a group anyway.
func (s State) HasNothingInTheCloud() bool {
	return len(s.Machines()) == 0 && len(s.Addresses) == 0 && s.Unsettled.IsZero() && !s.ReleaseOwed
}

// Count returns how many members have the status.
func (s State) Count(status Status) int {
	n := 0
	for _, member := range s.Members {
		if member.Status == status {
			n++
		}
	}
	return n
}

// Healthy reports whether enough members run. A nil minimum means all of them.
func (s State) Healthy(minimum *int) bool { return s.HealthyWithout(0, minimum) }

// HealthyWithout is Healthy if so many of the running members are in fact down.
func (s State) HealthyWithout(down int, minimum *int) bool {
	need := len(s.Members)
	if minimum != nil {
		need = min(need, *minimum)
	}
	return s.Count(Running)-down >= need
}

// ZoneByKey returns the zones of the members that are not tainted, or only by a check.
func (s State) ZoneByKey() map[string]string {
	zones := make(map[string]string, len(s.Members))
	for key, member := range s.Members {
		if member.countsInSpread() {
			zones[key] = member.Machine.Zone
		}
	}
	return zones
}

// ZoneCounts counts the members that are not tainted, by zone.
func (s State) ZoneCounts() map[string]int {
	counts := map[string]int{}
	for _, member := range s.Members {
		if member.countsInSpread() && member.Status != Tainted {
			counts[member.Machine.Zone]++
		}
	}
	return counts
}

// Memory returns what earlier applies learnt that bears on launching the keys. A
// key whose spec has changed has no strikes, since the old spec may have been to blame.
func (s State) Memory(d Desired, keys []string) failover.Memory {
	memory := failover.Memory{Strikes: map[string]failover.Strikes{}, FailedHosts: s.FailedHosts}
	wasApplied := cloud.SetOf(s.SpecHashes)
	for _, key := range keys {
		strikes := s.Members[key].Strikes
		if len(strikes) > 0 && wasApplied[d.SpecOf(key).Hash] {
			memory.Strikes[key] = strikes
		}
	}
	return memory
}

// NewestByZone has, for each zone, when the newest machine that runs there was launched.
type NewestByZone map[string]time.Time

// NewestRunning looks at the members' machines.
func (s State) NewestRunning() NewestByZone {
	newest := NewestByZone{}
	for _, member := range s.Members {
		if member.Status == Running {
			newest.Note(member.Machine)
		}
	}
	return newest
}

// Note takes in a machine that runs.
func (n NewestByZone) Note(running Record) {
	if since, found := n[running.Zone]; !found || running.Since.After(since) {
		n[running.Zone] = running.Since
	}
}

// Overtook reports whether a machine that was launched at about the same time as the
// given one, or later, is running in another zone. That tells a hang from a slow cloud.
func (n NewestByZone) Overtook(slow Record) bool {
	const sameTime = time.Minute
	for zone, since := range n {
		if zone != slow.Zone && !since.Before(slow.Since.Add(-sameTime)) {
			return true
		}
	}
	return false
}

// AcceptZones adds to NamedZones those of the names that the cloud lists. A name
// can come into the provider's defaults without any update to record it.
func (s *State) AcceptZones(names []string, listed schedule.Zones) {
	for _, name := range names {
		_, isListed := listed.Find(name)
		if isListed && !slices.Contains(s.NamedZones, name) {
			s.NamedZones = append(s.NamedZones, name)
		}
	}
}

// SpareFor returns a spare that can serve as the key's new machine.
func (s State) SpareFor(d Desired, key string, zones schedule.Zones) (Retiree, bool) {
	spec := d.SpecOf(key)
	for _, spare := range s.sparesOf(d, key, zones) {
		if spec.SpecUnknown || spec.accepts(spare.Machine, zones) {
			return spare, true
		}
	}
	return Retiree{}, false
}

// sparesOf lists the key's spares, but for those that the user has asked to be rid of, or that its tie rules out.
func (s State) sparesOf(d Desired, key string, zones schedule.Zones) []Retiree {
	var spares []Retiree
	for i := range s.Retiring {
		retiree := &s.Retiring[i] // Copying each for every key would cost more than all the rest.
		isKeysSpare := retiree.Spare && retiree.Key == key
		if isKeysSpare && !d.GivesUp(retiree.Machine, zones) && s.suitsTie(d, *retiree) {
			spares = append(spares, *retiree)
		}
	}
	return spares
}

// DropRetiree takes the retiree out of the state, for a caller that now accounts for it.
func (s *State) DropRetiree(machine Record) {
	s.Retiring = slices.DeleteFunc(s.Retiring, func(r Retiree) bool {
		return r.Machine.ID == machine.ID && r.Machine.Serial == machine.Serial
	})
}

// GiveUpAttachments notes that the member's attachments go with its present machine.
func (s *State) GiveUpAttachments(key string) {
	member := s.Members[key]
	if len(member.Attachments) > 0 {
		s.ReleaseOwed = true
		member.Attachments = nil
		s.Put(member)
	}
}
