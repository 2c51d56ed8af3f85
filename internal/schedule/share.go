package schedule

import (
	"maps"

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

// scheduler returns the group's scheduler, under an inventory that any group has taken.
func (w Want) scheduler(inventory Inventory) *Scheduler {
	inventory.ImageLimits = w.ImageLimits
	return New(w.Group, inventory.Freed(w.Own))
}

// party heeds none of the requests' wishes, which never cost a machine its place.
func (w Want) party(inventory Inventory) placement.Party {
	s := w.scheduler(inventory)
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

// Shortfalls explains, by group and key, the unplaced machines of each want that Share leaves
// with more of those than it has alone.
func Shortfalls(inventory Inventory, wants []Want) map[string]map[string]Reasons {
	groupOn := Share(inventory, wants)
	hostsOf := map[string]int{}
	for _, name := range groupOn {
		hostsOf[name]++
	}
	short := map[string]map[string]Reasons{}
	for _, w := range wants {
		name := w.Group.Name
		if hostsOf[name] == len(w.Requests) {
			continue
		}
		ofOthers := maps.Clone(groupOn)
		maps.DeleteFunc(ofOthers, func(_, other string) bool { return other == name })
		together := w.forecast(inventory.HeldBy(ofOthers, Needed))
		if len(together.Unplaced) > len(w.forecast(inventory).Unplaced) {
			short[name] = together.Unplaced
		}
	}
	return short
}

func (w Want) forecast(inventory Inventory) *Forecast {
	f := w.scheduler(inventory).Forecast(w.Staying)
	f.Add(w.Requests)
	return f
}
