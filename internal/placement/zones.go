package placement

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"maps"
	"slices"
	"strings"
)

type zone struct {
	name     string
	listed   bool // by the problem; otherwise machines can only stay or leave
	step     step
	hashRank int64
	// With n machines of the group here, the zone's load is loadBase+n*loadRate.
	loadBase, loadRate int64

	fixed int    // machines that are not being placed
	hosts []host // best first
}

// cost is that of adding a machine when the group has n here.
func (z *zone) cost(n int) cost {
	return cost{aimGroup: z.step.rise(n), aimLoad: z.loadBase + int64(n)*z.loadRate, aimHash: z.hashRank}
}

type host struct {
	id       string
	failed   bool
	sizeRank int64
}

func (h host) cost() cost { return cost{aimSound: oneIf(h.failed), aimSmall: h.sizeRank} }

// newZones returns, sorted by name, the zones of the problem and of the movable
// machines, which residents counts by zone.
func newZones(p Problem, fixed []Placed, residents map[string]int) []zone {
	stepOf := stepsByName(p, slices.Collect(maps.Keys(residents)))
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
			z.loadBase, z.loadRate = int64(given.Load-z.fixed-residents[z.name]), 1
		}
	}
	rankByHash(zones, p.Seed)
	return zones
}

func findZone(zones []zone, name string) (int, bool) {
	return slices.BinarySearchFunc(zones, name, func(z zone, name string) int { return strings.Compare(z.name, name) })
}

func rankByHash(zones []zone, seed string) {
	hashes := make([][sha256.Size]byte, len(zones))
	for z := range zones {
		hashes[z] = sha256.Sum256([]byte(seed + "\x00" + zones[z].name))
	}
	order := indexes(len(zones))
	slices.SortFunc(order, func(a, b int) int { return bytes.Compare(hashes[a][:], hashes[b][:]) })
	for rank, z := range order {
		zones[z].hashRank = int64(rank)
	}
}

// A berth says where in the zones one of the problem's hosts was filed.
type berth struct{ zone, index int }

// fileHosts gives each zone its hosts. A host of no listed zone gets zone none.
func fileHosts(zones []zone, hosts []Host) []berth {
	order := indexes(len(hosts))
	slices.SortFunc(order, func(a, b int) int {
		if hosts[a].Size != hosts[b].Size {
			return cmp.Compare(hosts[a].Size, hosts[b].Size)
		}
		return strings.Compare(hosts[a].ID, hosts[b].ID)
	})
	berths := make([]berth, len(hosts))
	for _, failed := range []bool{false, true} {
		for rank, i := range order {
			if hosts[i].Failed != failed {
				continue
			}
			z, ok := findZone(zones, hosts[i].Zone)
			if !ok || !zones[z].listed {
				berths[i].zone = none
				continue
			}
			berths[i] = berth{zone: z, index: len(zones[z].hosts)}
			zones[z].hosts = append(zones[z].hosts, host{id: hosts[i].ID, failed: failed, sizeRank: int64(rank)})
		}
	}
	return berths
}

func indexes(n int) []int {
	out := make([]int, n)
	for i := range out {
		out[i] = i
	}
	return out
}
