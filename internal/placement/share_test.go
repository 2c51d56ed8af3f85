package placement

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// drawParties gives two or three groups the same zones and hosts. They have no weights, so that their
// sums of n² add up as they are.
func drawParties(t *rapid.T, b bounds) []sample {
	shared := Problem{ListsHosts: true}
	for i := range b.zones - upTo(t, b.zones-1) {
		shared.Zones = append(shared.Zones, Zone{Name: fmt.Sprintf("z%d", i)})
	}
	for i := range b.hosts - upTo(t, b.hosts/2) {
		shared.Hosts = append(shared.Hosts, Host{ID: fmt.Sprintf("h%d", i), Zone: pick(t, shared.Zones).Name})
	}
	parties := make([]sample, 2+upTo(t, 1))
	for i := range parties {
		s := sample{Problem: shared}
		s.Seed = fmt.Sprint(i)
		s.MaxSkew = upTo(t, 1)
		for n := range upTo(t, 2) {
			s.Existing = append(s.Existing, Placed{fmt.Sprintf("old-%d", n), pick(t, kinds), pick(t, s.Zones).Name})
		}
		classes := drawClasses(t, s.Problem, 1+upTo(t, b.classes-1))
		for n := range b.machines - upTo(t, b.machines-1) {
			s.Machines = append(s.Machines, Machine{fmt.Sprintf("new-%d", n), pick(t, classes)})
		}
		parties[i] = s
	}
	return parties
}

func shareSamples(t *rapid.T, samples []sample) []map[string]Spot {
	var parties []Party
	for _, s := range samples {
		parties = append(parties, Party{s.Problem, s.Existing, s.Machines})
	}
	var all []map[string]Spot
	isUsed := map[string]bool{}
	for i, result := range Share(parties) {
		if err := samples[i].misfit(result.Spots); err != nil || samples[i].skewed(result.Spots) {
			t.Fatalf("party %d may not have %v: %v", i, result.Spots, err)
		}
		for _, spot := range result.Spots {
			if isUsed[spot.Host] {
				t.Fatalf("%s is given twice", spot.Host)
			}
			isUsed[spot.Host] = true
		}
		all = append(all, result.Spots)
	}
	return all
}

func scoreDivision(samples []sample, spots []map[string]Spot) []int {
	score := []int{-len(spots[0]), 0, 0, 0}
	for i, s := range samples {
		amongLike, overall := s.unevenness(s.group(spots[i]))
		score[1] -= len(spots[i])
		score[2] += amongLike
		score[3] += overall
	}
	return score
}

// eachDivision visits every way to give spots to the parties after those that have theirs.
func eachDivision(samples []sample, given []map[string]Spot, visit func([]map[string]Spot)) {
	if len(given) == len(samples) {
		visit(given)
		return
	}
	isUsed := map[string]bool{}
	for _, spots := range given {
		for _, spot := range spots {
			isUsed[spot.Host] = true
		}
	}
	s := samples[len(given)]
	s.eachWay(func(spots map[string]Spot) {
		for _, spot := range spots {
			if isUsed[spot.Host] {
				return
			}
		}
		if !s.skewed(spots) {
			eachDivision(samples, append(slices.Clip(given), spots), visit)
		}
	})
}

func TestShareMatchesBruteForce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		samples := drawParties(t, bounds{zones: 3, hosts: 5, classes: 2, machines: 2})
		spots := shareSamples(t, samples)
		got := scoreDivision(samples, spots)
		eachDivision(samples, nil, func(other []map[string]Spot) {
			if score := scoreDivision(samples, other); slices.Compare(score, got) < 0 {
				t.Fatalf("of %#v, %v scores %v, but %v scores %v", samples, spots, got, other, score)
			}
		})
	})
}

// The search cannot do this in time: every host that the first group would take alone is the second's.
func TestSharePlacesLargeGroupsThatFitExactly(t *testing.T) {
	const size = 300
	p := Problem{ListsHosts: true, Zones: []Zone{{Name: "z1"}, {Name: "z2"}, {Name: "z3"}}}
	for i := range 2 * size {
		p.Hosts = append(p.Hosts, Host{ID: fmt.Sprintf("h%d", i), Zone: p.Zones[i%3].Name, Size: int64(i)})
	}
	partyOf := func(class *Class) Party {
		party := Party{Problem: p}
		for n := range size {
			party.Machines = append(party.Machines, Machine{fmt.Sprint(n), class})
		}
		return party
	}
	small := indexes(size)
	inZ1 := slices.DeleteFunc(indexes(2*size), func(h int) bool { return h%3 != 0 && h >= 150 })
	for name, fits := range map[string][]int{"other hosts": small, "other zones": inZ1} {
		flexible := partyOf(newClass(p, "").fitting(indexes(2 * size)...))
		for i, result := range Share([]Party{flexible, partyOf(newClass(p, "").fitting(fits...))}) {
			if len(result.Unplaced) > 0 {
				t.Errorf("where the first group must take %s, party %d is %d short", name, i, len(result.Unplaced))
			}
		}
	}
}
