package placement

import (
	"cmp"
	"math"
	"slices"
)

// Party is one group's part in sharing hosts: what it would pass to Assign. Its problem
// lists hosts, and the same ID is the same host in every party's.
type Party struct {
	Problem  Problem
	Existing []Placed
	Machines []Machine
}

// Share places the machines of several groups, so that no two get one host. Each result is one that
// Assign gives its party on some of its hosts. In order of importance, Share:
//
//  1. places as many of the first party's machines as Assign would with no other party there;
//  2. places as many machines as it can;
//  3. spreads like machines evenly, and then whole groups, by the sum over the parties.
//
// If all the machines fit together and no party has a MaxSkew, all are placed. Otherwise, and as to
// evenness, the result is optimal unless a search runs out of a fixed amount of work.
func Share(parties []Party) []Result {
	s := &sharing{parties: parties, unhindered: map[int]solved{}}
	alone := make(division, len(parties))
	for i := range parties {
		alone[i] = s.solve(i, func(string) bool { return true })
	}

	// Each of these is tried only if those before it leave some party worse off than it is alone.
	best := s.inTurn(make([][]string, len(parties)))
	for _, zones := range []zoneChoice{zonesAsAlone, anyZones} {
		if alone.cost().less(best.cost()) {
			best = cheaper(best, s.inTurn(s.matchTogether(alone, zones)))
		}
	}
	if alone.cost().less(best.cost()) {
		best = s.search(alone, best)
	}

	results := make([]Result, len(parties))
	for i, portion := range best {
		results[i] = portion.Result
	}
	return results
}

// A sharing is one call of Share.
type sharing struct {
	parties []Party
	// work counts what the solves have taken so far, in the units of searchBudget.
	work int
	// unhindered has, by party, the solve in which it may use all its hosts.
	unhindered map[int]solved
}

// solved is a portion, and the work that it took.
type solved struct {
	portion
	work int
}

// A portion is one party's result, and what that costs.
type portion struct {
	Result
	unplaced int64
	// unevenKinds and unevenGroup are in millionths, at a mean weight of 1, so that those of parties add up.
	unevenKinds, unevenGroup int64
}

func (p portion) hosts() []string {
	ids := make([]string, 0, len(p.Spots))
	for _, key := range SortedKeys(p.Spots) {
		ids = append(ids, p.Spots[key].Host)
	}
	return ids
}

// A division has a portion for each party. It is valid if no two have one host.
type division []portion

// A divisionCost has one amount for each aim of Share, in order. Less is better.
type divisionCost [4]int64

func (c divisionCost) compare(other divisionCost) int { return slices.Compare(c[:], other[:]) }

func (c divisionCost) less(other divisionCost) bool { return c.compare(other) < 0 }

func (d division) cost() divisionCost {
	var unplaced, unevenKinds, unevenGroups int64
	for _, p := range d {
		unplaced += p.unplaced
		unevenKinds += p.unevenKinds
		unevenGroups += p.unevenGroup
	}
	return divisionCost{d[0].unplaced, unplaced, unevenKinds, unevenGroups}
}

func cheaper(first, second division) division {
	if second.cost().less(first.cost()) {
		return second
	}
	return first
}

// inTurn lets each party choose among the hosts that no other has been allotted or has chosen.
func (s *sharing) inTurn(allotted [][]string) division {
	holder := map[string]int{}
	for i, ids := range allotted {
		for _, id := range ids {
			holder[id] = i
		}
	}
	d := make(division, len(s.parties))
	for i := range s.parties {
		for _, id := range allotted[i] {
			delete(holder, id)
		}
		d[i] = s.solve(i, func(id string) bool {
			_, isHeld := holder[id]
			return !isHeld
		})
		for _, id := range d[i].hosts() {
			holder[id] = i
		}
	}
	return d
}

// solve places party i by itself, on the hosts that it may use.
func (s *sharing) solve(i int, mayUse func(hostID string) bool) portion {
	party := s.parties[i]
	isBarred := make([]bool, len(party.Problem.Hosts))
	for h, host := range party.Problem.Hosts {
		isBarred[h] = !mayUse(host.ID)
	}
	if slices.Contains(isBarred, true) {
		return s.charge(party.without(isBarred).solve())
	}
	if _, isKnown := s.unhindered[i]; !isKnown {
		s.unhindered[i] = party.solve()
	}
	return s.charge(s.unhindered[i])
}

func (s *sharing) charge(result solved) portion {
	s.work += result.work
	return result.portion
}

// without returns the party with classes that none of the barred hosts fits.
func (party Party) without(isBarred []bool) Party {
	narrowed := map[*Class]*Class{}
	party.Machines = slices.Clone(party.Machines)
	for n, machine := range party.Machines {
		if narrowed[machine.Class] == nil {
			class := *machine.Class
			class.Hosts = slices.DeleteFunc(slices.Clone(class.Hosts), func(h int) bool { return isBarred[h] })
			narrowed[machine.Class] = &class
		}
		party.Machines[n].Class = narrowed[machine.Class]
	}
	return party
}

func (party Party) solve() solved {
	result, work := assign(party.Problem, party.Existing, party.Machines, searchBudget)
	classes := map[*Class]bool{}
	for _, machine := range party.Machines {
		classes[machine.Class] = true
	}
	// Making the model counts too, since a small one takes longer to make than to solve.
	const workOfModel = 300
	work += workOfModel + len(classes)*len(party.Problem.Hosts)
	return solved{portion: party.portionOf(result), work: work}
}

func (party Party) portionOf(result Result) portion {
	ofKind := map[kindInZone]int{}
	inZone := map[string]int{}
	for _, machine := range party.Existing {
		ofKind[kindInZone{kind: machine.Kind, zone: machine.Zone}]++
		inZone[machine.Zone]++
	}
	for _, machine := range party.Machines {
		if spot, isPlaced := result.Spots[machine.Key]; isPlaced {
			ofKind[kindInZone{kind: machine.Class.Kind, zone: spot.Zone}]++
			inZone[spot.Zone]++
		}
	}

	p := portion{Result: result, unplaced: int64(len(result.Unplaced))}
	steps := stepsAtMeanWeight(party.Problem.Zones)
	for where, n := range ofKind {
		p.unevenKinds += steps[where.zone].level(n * n)
	}
	for zone, n := range inZone {
		p.unevenGroup += steps[zone].level(n * n)
	}
	return p
}

// stepsAtMeanWeight gives a zone of mean weight a step of a million.
func stepsAtMeanWeight(zones []Zone) map[string]step {
	var mean float64
	for _, zone := range zones {
		mean += cmp.Or(zone.Weight, 1) / float64(len(zones))
	}
	steps := make(map[string]step, len(zones))
	for _, zone := range zones {
		steps[zone.Name] = step(math.Round(1e6 * mean / cmp.Or(zone.Weight, 1)))
	}
	return steps
}
