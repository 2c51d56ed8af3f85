package placement

import "slices"

// A spotIndex is a Spot in the model's terms.
type spotIndex struct {
	bucket int // none for a machine that stays, or is unplaced
	host   int // none also if hosts are not listed
}

func (spot spotIndex) exists() bool { return spot.bucket != none }

// namedSpot returns the Spot for one that exists.
func (m *model) namedSpot(spot spotIndex) Spot {
	zone := &m.zones[m.buckets[spot.bucket].zone]
	if spot.host == none {
		return Spot{Zone: zone.name}
	}
	return Spot{Zone: zone.name, Host: zone.hosts[spot.host].id}
}

// chooseSpots gives each machine in turn the best spot that sol has left for its set.
// So early machines are spread as if later ones did not exist, and the last ones are
// those that get no spot.
func (m *model) chooseSpots(sol *solution) []spotIndex {
	t := m.newTally()
	for b, n := range sol.staying {
		t.add(b, n)
	}
	hostsLeft := slices.Clone(sol.hosts)
	arrived := m.emptySolution().arrivals
	spots := make([]spotIndex, m.machineCount())
	for i, s := range m.setOf {
		spot := t.cheapestSpot(s, func(z, ln int) (int, bool) {
			hasRoom := arrived[s][z] < sol.arrivals[s][z]
			if len(hostsLeft[ln]) == 0 {
				return none, hasRoom
			}
			return hostsLeft[ln][0], hasRoom
		})
		spots[i] = spot
		if !spot.exists() {
			continue
		}
		t.add(spot.bucket, 1)
		z := m.buckets[spot.bucket].zone
		arrived[s][z]++
		if spot.host != none {
			ln := m.sets[s].laneIn[z]
			hostsLeft[ln] = hostsLeft[ln][1:]
		}
	}
	return spots
}
