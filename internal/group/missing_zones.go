package group

import (
	"slices"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/schedule"
)

// A zone that the configuration names can go missing from the cloud's list. It may be down or
// gone, or it may live on under a new name, and the cloud does not say which. So whatever
// would be wrong after a renaming is held until the configuration is corrected. The rest goes
// on, since an outage is when repairs are needed most.

// TakeSnapshot stores the inventory as the snapshot. While it lacks one of the zones that d
// names, the state remembers which zones there were before.
func (s *State) TakeSnapshot(d Desired, inventory schedule.Inventory) {
	known := s.knownZones()
	s.Snapshot = inventory.Snapshot(s.FailedHosts)
	s.FormerZones = nil
	if len(inventory.Zones.Missing(d.NamedZones)) > 0 {
		s.FormerZones = known
	}
}

// KeepZoneNames is for a refresh that could take no new snapshot. It gives back its prior zone to
// each machine that now shows in one that the old snapshot lacks. The plan would otherwise see
// the new name, and not that the old one has gone missing.
func (s *State) KeepZoneNames(prior State) {
	for key, member := range s.Members {
		before := prior.Members[key].Machine
		if member.HasMachine() && member.Machine.ID == before.ID && !s.listsZone(member.Machine.Zone) {
			member.Machine.Zone = before.Zone
			s.Put(member)
		}
	}
}

func (s State) listsZone(zone string) bool { return len(s.Snapshot.Zones.Missing([]string{zone})) == 0 }

// knownZones lists the zones that the cloud had when no name was last missing.
func (s State) knownZones() []string {
	if len(s.FormerZones) > 0 {
		return s.FormerZones
	}
	return s.Snapshot.Zones.Names()
}

// NewZones lists those of the zones that may be a missing one under a new name: they have
// appeared since, and the configuration does not mention them.
func (s State) NewZones(d Desired, zones schedule.Zones) []string {
	if len(zones.Missing(d.NamedZones)) == 0 {
		return nil
	}
	appeared := zones.NewSince(s.knownZones())
	return cloud.Keep(appeared, func(zone string) bool { return !zones.Among(d.NamedZones, zone) })
}

// MayRebalance reports whether moves are asked for, and no new zone makes the right spread doubtful.
// A move is a surge, so keys that have belongings never make one.
func (s State) MayRebalance(d Desired, zones schedule.Zones) bool {
	return d.Rebalance && !d.KeepsBelongings() && len(s.NewZones(d, zones)) == 0
}

// mayIncludeByOldName reports whether the spec includes a missing zone, which may be the
// machine's. That one need not be new: a cloud can merge a zone that is deleted into another.
func (ms MemberSpec) mayIncludeByOldName(machine Record, zones schedule.Zones) bool {
	isNamed := zones.Among(ms.Zones.Names(), machine.Zone)
	return !isNamed && len(zones.Missing(ms.Zones.Include)) > 0
}

// mayBeInRenamedZone reports whether a missing name may say where the key's machine belongs.
func (p *planner) mayBeInRenamedZone(key string) bool {
	machine := p.state.Members[key].Machine
	spec := p.desired.SpecOf(key)
	forbidsMissingZone := len(p.zones.Missing(slices.Concat(spec.Zones.Exclude, p.desired.Evacuate))) > 0
	isInNewZone := slices.Contains(p.newZones, machine.Zone)
	return spec.mayIncludeByOldName(machine, p.zones) || (forbidsMissingZone && isInNewZone)
}
