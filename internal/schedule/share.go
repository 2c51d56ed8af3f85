package schedule

import (
	"slices"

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
	// Surveyed is the group's own inventory. Another group's may lack the hosts that fit this one.
	Surveyed Inventory
}

// scheduler returns the group's scheduler, under an inventory that any group has taken.
func (w Want) scheduler(inventory Inventory) *Scheduler {
	inventory.ImageLimits = w.Surveyed.ImageLimits
	return New(w.Group, inventory.Freed(w.Own))
}

// WithHostsFor returns the inventory with those hosts of the wants' own inventories that it lacks. Those
// may be older, so the ones that groups are known to have taken are held.
func (inv Inventory) WithHostsFor(wants []Want, taken map[string]string) Inventory {
	isListed := map[string]bool{}
	for _, class := range inv.Hosts {
		isListed[class.ID] = true
	}
	var added Inventory
	for _, want := range wants {
		for _, class := range want.Surveyed.Hosts {
			if !isListed[class.ID] {
				isListed[class.ID] = true
				added.Hosts = append(added.Hosts, class)
			}
		}
	}
	inv.Hosts = slices.Concat(inv.Hosts, added.HeldBy(taken, BeingAllocated).Hosts)
	return inv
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

// Allotment says, by host, which machine is to have it.
type Allotment map[string]Taker

// Taker is a key of a group.
type Taker struct{ Group, Key string }

// Share divides the free hosts of the inventory among the wants, as placement.Share does.
func Share(inventory Inventory, wants []Want) Allotment {
	parties := make([]placement.Party, len(wants))
	for i, want := range wants {
		parties[i] = want.party(inventory)
	}
	allotment := Allotment{}
	for i, result := range placement.Share(parties) {
		for key, spot := range result.Spots {
			allotment[spot.Host] = Taker{Group: wants[i].Group.Name, Key: key}
		}
	}
	return allotment
}

// Except returns the name of the group that is to have each host, but for those of the requests.
func (a Allotment) Except(name string, requests []Request) map[string]string {
	isExcepted := map[Taker]bool{}
	for _, request := range requests {
		isExcepted[Taker{Group: name, Key: request.Key}] = true
	}
	groupOn := map[string]string{}
	for host, taker := range a {
		if !isExcepted[taker] {
			groupOn[host] = taker.Group
		}
	}
	return groupOn
}

// Shortfall explains, by key, the want's unplaced machines, if the allotment leaves it more of those than it has alone.
func (a Allotment) Shortfall(inventory Inventory, w Want) map[string]Reasons {
	ofOthers := a.Except(w.Group.Name, w.Requests)
	if len(a)-len(ofOthers) == len(w.Requests) {
		return nil
	}
	together := w.forecast(inventory.HeldBy(ofOthers, Needed))
	if len(together.Unplaced) <= len(w.forecast(inventory).Unplaced) {
		return nil
	}
	return together.Unplaced
}

func (w Want) forecast(inventory Inventory) *Forecast {
	f := w.scheduler(inventory).Forecast(w.Staying)
	f.Add(w.Requests)
	return f
}
