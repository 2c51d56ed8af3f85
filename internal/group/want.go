package group

import (
	"slices"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/placement"
	"github.com/zoned/terraform-provider-zoned/internal/schedule"
)

// Want says which hosts the plan needs beyond those that the group has. A roll or a move needs one only
// for a while, and a rebuild can have its own again, so neither counts.
func (p Plan) Want(d Desired, s State, inventory schedule.Inventory) schedule.Want {
	keys := cloud.Keep(p.Keys(Build, Evacuate), func(key string) bool { return p.Steps[key].Spare == "" })
	staying := s.ZoneByKey()
	for _, key := range slices.Concat(p.Remove, keys) {
		delete(staying, key)
	}
	return schedule.Want{
		Group:       d.ForScheduling(s.WithTiesUndone(d)),
		Staying:     staying,
		Requests:    p.Requests(d, s, keys),
		Own:         s.spotsFreed(slices.Concat(p.Remove, p.Keys(Build)), p.Retire),
		ImageLimits: inventory.ImageLimits,
	}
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
