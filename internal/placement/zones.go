package placement

import (
	"bytes"
	"crypto/sha256"
	"maps"
	"slices"
	"strings"
)

// A zone is a Zone as the model holds it.
type zone struct {
	name     string
	listed   bool // by the problem; otherwise machines can only stay or leave
	step     step
	hashRank int64

	// Both are 0 when ties go by hash alone.
	otherLoad      int64 // the load without the group's own machines
	loadPerMachine int64

	fixed int    // how many fixed machines are here
	hosts []host // best first
}

// costOfNext is the cost of adding a machine when the group has n here.
func (z *zone) costOfNext(n int) cost {
	return cost{
		aimEvenGroup: z.step.costOfNext(n),
		aimLoad:      z.otherLoad + int64(n)*z.loadPerMachine,
		aimHash:      z.hashRank,
	}
}

// newZones returns, sorted by name, the zones of the problem and of the movable
// machines, which movableIn counts by zone.
func newZones(p Problem, fixed []Placed, movableIn map[string]int) []zone {
	stepOf := stepsByName(p, slices.Collect(maps.Keys(movableIn)))
	names := slices.Sorted(maps.Keys(stepOf))
	zones := make([]zone, len(names))
	for z, name := range names {
		zones[z] = zone{name: name, step: stepOf[name]}
	}
	for _, machine := range fixed {
		if z, ok := findZone(zones, machine.Zone); ok {
			zones[z].fixed++
		}
	}
	byLoad := slices.ContainsFunc(p.Zones, func(z Zone) bool { return z.Load != 0 })
	for _, given := range p.Zones {
		i, _ := findZone(zones, given.Name)
		z := &zones[i]
		z.listed = true
		if byLoad {
			z.otherLoad = int64(given.Load - z.fixed - movableIn[z.name])
			z.loadPerMachine = 1
		}
	}
	rankByHash(zones, p.Seed)
	return zones
}

func findZone(zones []zone, name string) (int, bool) {
	return slices.BinarySearchFunc(zones, name, func(z zone, name string) int { return strings.Compare(z.name, name) })
}

// rankByHash sets each zone's hashRank.
func rankByHash(zones []zone, seed string) {
	names := make([]string, len(zones))
	for z := range zones {
		names[z] = zones[z].name
	}
	for rank, name := range HashOrder(seed, names) {
		z, _ := findZone(zones, name)
		zones[z].hashRank = int64(rank)
	}
}

// HashOrder returns the zones in the order that breaks ties. Every seed gives an order of
// its own, so that many small groups do not all start in the same zone.
func HashOrder(seed string, zones []string) []string {
	hashes := make(map[string][]byte, len(zones))
	for _, name := range zones {
		hash := sha256.Sum256([]byte(seed + "\x00" + name))
		hashes[name] = hash[:]
	}
	return slices.SortedFunc(slices.Values(zones), func(a, b string) int { return bytes.Compare(hashes[a], hashes[b]) })
}

// indexes returns the numbers from 0 to n-1.
func indexes(n int) []int {
	out := make([]int, n)
	for i := range out {
		out[i] = i
	}
	return out
}
