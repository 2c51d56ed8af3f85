package schedule

import (
	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/placement"
)

// Want is the hosts that one group has yet to find. Nothing changes it once it is made.
type Want struct {
	Group Group
	// Staying has the zone of each key that keeps its place.
	Staying  map[string]string
	Requests []Request
	// Own has the hosts that the group's own removals free for it.
	Own []placement.Spot
	// ImageLimits are those of the group's own survey.
	ImageLimits map[string]cloud.ImageLimit
}

// Scheduler returns the group's scheduler, under an inventory that any group has taken.
func (w Want) Scheduler(inventory Inventory) *Scheduler {
	inventory.ImageLimits = w.ImageLimits
	return New(w.Group, inventory.Freed(w.Own))
}

// party heeds none of the requests' wishes, which never cost a machine its place.
func (w Want) party(inventory Inventory) placement.Party {
	s := w.Scheduler(inventory)
	party := placement.Party{Problem: s.problem, Existing: s.placed(w.Staying)}
	for _, request := range w.Requests {
		class := s.classOf(request.Key, request.Closed, hostSet{})
		party.Machines = append(party.Machines, placement.Machine{Key: request.Key, Class: class})
	}
	return party
}

// Share divides the free hosts of the inventory among the wants, as placement.Share does. It maps
// each host that is needed to the name of its group.
func Share(inventory Inventory, wants []Want) map[string]string {
	parties := make([]placement.Party, len(wants))
	for i, want := range wants {
		parties[i] = want.party(inventory)
	}
	groupOn := map[string]string{}
	for i, result := range placement.Share(parties) {
		for _, spot := range result.Spots {
			groupOn[spot.Host] = wants[i].Group.Name
		}
	}
	return groupOn
}

// Shortfall explains, by key, the machines of the want that would find a host if it were alone,
// and find none among those that Share leaves it.
func (w Want) Shortfall(inventory Inventory, groupOn map[string]string) map[string]Reasons {
	alone := w.Scheduler(inventory).Place(w.Staying, w.Requests, nil)
	s := w.Scheduler(inventory.HeldBy(groupOn, w.Group.Name, Wanted))
	together := s.Place(w.Staying, w.Requests, nil)
	if len(together.Unplaced) <= len(alone.Unplaced) {
		return nil
	}
	short := map[string]Reasons{}
	for key, found := range together.Unplaced {
		short[key] = s.Explain(key, found)
	}
	return short
}
