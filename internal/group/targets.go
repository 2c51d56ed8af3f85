package group

import (
	"maps"
	"slices"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/placement"
)

// AskBalancers records the load balancers that the group should be in, and remembers
// those that it has still to leave.
func (s *State) AskBalancers(balancers []cloud.Balancer) {
	s.FormerBalancers = cloud.Keep(s.AllBalancers(), func(earlier cloud.Balancer) bool {
		return !slices.ContainsFunc(balancers, earlier.Is)
	})
	s.Balancers = balancers
}

// AllBalancers lists the load balancers in which the group may have targets.
func (s State) AllBalancers() []cloud.Balancer { return slices.Concat(s.Balancers, s.FormerBalancers) }

// ToRegister lists the machines of the running members to which a load balancer sends no
// requests, given its targets.
func (s State) ToRegister(l Listing, targets cloud.Conditions) []cloud.Machine {
	return s.listedMachines(l, s.KeysWhere(func(member Member) bool {
		m, _ := l.Lookup(s, member.Machine)
		return member.Status == Running && IsUp(m) && !targets.TakesRequests(m.ID)
	}))
}

// StrayTargets lists the machine IDs of the targets that lead to no machine of the state.
func (s State) StrayTargets(targets cloud.Conditions) []string {
	known := s.recordedIDs()
	strays := cloud.Keep(slices.Collect(maps.Keys(targets)), func(id string) bool { return !known[id] })
	slices.SortFunc(strays, placement.CompareKeys)
	return strays
}

// IsUp reports whether the machine has booted, and may be serving.
func IsUp(m cloud.Machine) bool { return m.State == cloud.Running || m.State == cloud.Booted }
