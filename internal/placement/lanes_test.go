package placement

import (
	"fmt"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"
)

// planted returns kinds that each can have one machine in every zone, on exactly the hosts that there are.
// Each host has some of so many features, and a machine needs some of those of the host that was made for it.
func planted(seed uint64, kinds, zones, features int) sample {
	random := rand.New(rand.NewPCG(seed, 0))
	s := sample{Problem: Problem{Seed: fmt.Sprint(seed), ListsHosts: true}}
	for z := range zones {
		s.Zones = append(s.Zones, Zone{Name: fmt.Sprint("z", z)})
	}
	has := make([]uint, kinds*zones)
	for h := range has {
		has[h] = random.UintN(1 << features)
		s.Hosts = append(s.Hosts, Host{
			ID: fmt.Sprint("h", h), Zone: s.Zones[h%zones].Name, Specialness: bits.OnesCount(has[h]),
		})
	}
	for i, own := range random.Perm(len(has)) {
		needs := has[own] & (random.Uint() | random.Uint())
		fits := slices.DeleteFunc(indexes(len(has)), func(h int) bool { return has[h]&needs != needs })
		class := newClass(s.Problem, fmt.Sprint(own/zones)).fitting(fits...)
		s.Machines = append(s.Machines, Machine{fmt.Sprint("m", i), class})
	}
	return s
}

// doubledUp counts the machines that share a zone with an earlier one of their kind.
func (s sample) doubledUp(spots map[string]Spot) int {
	used := map[Placed]bool{}
	all := s.group(spots)
	for _, machine := range all {
		used[Placed{Kind: machine.Kind, Zone: machine.Zone}] = true
	}
	return len(all) - len(used)
}

func TestAssignFindsTheEvenPlacementOfAnExactFit(t *testing.T) {
	for name, size := range map[string]struct{ kinds, zones, features int }{
		"one kind":   {1, 60, 6},
		"few kinds":  {4, 3, 3},
		"many kinds": {20, 3, 5},
	} {
		for seed := range uint64(5) {
			s := planted(seed, size.kinds, size.zones, size.features)
			r := Assign(s.Problem, nil, s.Machines)
			if err := s.misfit(r.Spots); err != nil || len(r.Unplaced) > 0 || s.doubledUp(r.Spots) > 0 {
				t.Errorf("%s, seed %d: got %v; %v", name, seed, r, err)
			}
		}
	}
}

func TestAssignPlacesEveryMachineWhenTheSearchForLanesIsCutShort(t *testing.T) {
	uneven := 0
	for seed := range uint64(5) {
		s := planted(seed, 20, 3, 5)
		m := newModel(s.Problem, nil, s.Machines, nil)
		spots := map[string]Spot{}
		for i, spot := range m.chooseSpots(m.cheapestValid(newSkewRules(m, 0).split, 1)) {
			if spot.exists() {
				spots[s.Machines[i].Key] = m.namedSpot(spot)
			}
		}
		if err := s.misfit(spots); err != nil || len(spots) != len(s.Machines) {
			t.Errorf("seed %d: got %v; %v", seed, spots, err)
		}
		uneven += s.doubledUp(spots)
	}
	if uneven == 0 {
		t.Error("no search was cut short")
	}
}
