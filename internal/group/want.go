package group

import (
	"slices"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/placement"
	"github.com/zoned/terraform-provider-zoned/internal/schedule"
)

// NeedingHosts lists the keys that need a host beyond those that the group has. A roll or a move needs
// one only for a while, and a rebuild can have its own again, unless taint_ids lists that.
func (p Plan) NeedingHosts() []string {
	return cloud.Keep(p.Keys(Build, Evacuate, Rebuild), func(key string) bool {
		step := p.Steps[key]
		return step.Spare == "" && (step.Action != Rebuild || step.Reason == ListedAsTainted)
	})
}

// Want says what those keys ask of an inventory.
func (p Plan) Want(d Desired, s State, inventory schedule.Inventory) schedule.Want {
	keys := p.NeedingHosts()
	return schedule.Want{
		Group:    d.ForScheduling(s.WithTiesUndone(d)),
		Staying:  s.zoneByKeyWithout(slices.Concat(p.Remove, keys)),
		Requests: p.Requests(d, s, keys),
		Own:      s.spotsFreed(slices.Concat(p.Remove, p.Keys(Build)), p.Retire),
		Surveyed: inventory,
	}
}

func (s State) zoneByKeyWithout(keys []string) map[string]string {
	zones := s.ZoneByKey()
	for _, key := range keys {
		delete(zones, key)
	}
	return zones
}

// spotsFreed lists where the machines of the keys, and the retirees, are.
func (s State) spotsFreed(keys []string, retirees []Retiree) []placement.Spot {
	var spots []placement.Spot
	for _, key := range keys {
		if member := s.Members[key]; member.HasMachine() {
			spots = append(spots, member.Machine.Spot())
		}
	}
	for _, retiree := range retirees {
		spots = append(spots, retiree.Machine.Spot())
	}
	return spots
}

// KeptHostIDs lists the hosts that keys are tied to.
func (s State) KeptHostIDs(d Desired) []string {
	var ids []string
	for _, tie := range s.ties(d) {
		if tie.Host != "" {
			ids = append(ids, tie.Host)
		}
	}
	return ids
}
