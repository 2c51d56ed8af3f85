package placement

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

const benchMachines = 1000

// A fleet describes a benchmark's problem.
type fleet struct {
	hosts, kinds, maxSkew int
	zones                 int // 3 if 0
	spreadGroups          int // if set, the kinds are classes, and are dealt out to so many kinds
	weighted              bool
	pins                  bool // half the kinds are pinned to the first zone
	full                  bool // the last zone is closed, but counts
}

// sample gives each kind about half of the hosts, chosen independently.
func (f fleet) sample() sample {
	random := rand.New(rand.NewPCG(1, 2))
	s := sample{Problem: problem("a", "b", "c")}
	if f.weighted {
		s.Problem = weighted(map[string]float64{"a": 1, "b": 2.5, "c": 0.333})
	}
	if f.zones > 0 {
		s.Zones = nil
		for z := range f.zones {
			s.Zones = append(s.Zones, Zone{Name: fmt.Sprint("z", z)})
		}
	}
	s.ListsHosts, s.MaxSkew = f.hosts > 0, f.maxSkew
	for i := range f.hosts {
		s.Hosts = append(s.Hosts, Host{
			ID: fmt.Sprintf("host-%d", i), Zone: s.Zones[random.IntN(len(s.Zones))].Name,
			Size: random.Int64N(64), Failed: random.IntN(50) == 0,
		})
	}
	classes := make([]*Class, f.kinds)
	for i := range classes {
		c := newClass(s.Problem, fmt.Sprint(i%cmp.Or(f.spreadGroups, f.kinds)))
		if f.pins && i%2 == 0 {
			c = newClass(s.Problem, c.Kind, "a")
		}
		if f.full {
			c.full("c")
		}
		classes[i] = c.fitting(slices.DeleteFunc(c.Hosts, func(int) bool { return random.IntN(2) == 0 })...)
	}
	for i := range benchMachines {
		s.Machines = append(s.Machines, Machine{fmt.Sprintf("web-%d", i), classes[i%f.kinds]})
	}
	return s
}

func BenchmarkAssign(b *testing.B) {
	for _, bench := range []struct {
		name string
		fleet
	}{
		{"no hosts/1 kind", fleet{kinds: 1}},
		{"no hosts/1 kind, skew, full zone", fleet{kinds: 1, maxSkew: 1, full: true}},
		{"no hosts/10 kinds", fleet{kinds: 10}},
		{"no hosts/1000 kinds", fleet{kinds: 1000}},
		{"10000 hosts/10 kinds", fleet{hosts: 10_000, kinds: 10}},
		{"10000 hosts/10 kinds, weights", fleet{hosts: 10_000, kinds: 10, weighted: true}},
		{"10000 hosts/10 kinds, skew, pins", fleet{hosts: 10_000, kinds: 10, maxSkew: 1, pins: true}},
		{"10000 hosts/1000 kinds", fleet{hosts: 10_000, kinds: 1000}},
		{"10000 hosts/1000 kinds, weights", fleet{hosts: 10_000, kinds: 1000, weighted: true}},
		{"10000 hosts/1000 kinds, 100 zones", fleet{hosts: 10_000, kinds: 1000, zones: 100}},
		{"10000 hosts/1000 classes in 1 kind", fleet{hosts: 10_000, kinds: 1000, spreadGroups: 1}},
		{"10000 hosts/1000 classes in 333 kinds", fleet{hosts: 10_000, kinds: 1000, spreadGroups: 333}},
		{"10000 hosts/1000 classes in 1 kind, 100 zones", fleet{hosts: 10_000, kinds: 1000, spreadGroups: 1, zones: 100}},
		{"10000 hosts/1000 classes in 10 kinds, 100 zones", fleet{hosts: 10_000, kinds: 1000, spreadGroups: 10, zones: 100}},
		{"10000 hosts/1000 classes in 333 kinds, 100 zones", fleet{hosts: 10_000, kinds: 1000, spreadGroups: 333, zones: 100}},
		{"900 hosts/100 classes in 10 kinds", fleet{hosts: 900, kinds: 100, spreadGroups: 10}},
		{"900 hosts/100 classes in 10 kinds, skew", fleet{hosts: 900, kinds: 100, spreadGroups: 10, maxSkew: 1}},
		{"900 hosts/10 kinds", fleet{hosts: 900, kinds: 10}},
		{"900 hosts/10 kinds, skew", fleet{hosts: 900, kinds: 10, maxSkew: 1}},
	} {
		b.Run(bench.name, func(b *testing.B) {
			s := bench.sample()
			var r Result
			for b.Loop() {
				r = Assign(s.Problem, nil, s.Machines)
			}
			b.ReportMetric(float64(len(r.Spots)), "placed")
		})
	}
}

func BenchmarkRebalance(b *testing.B) {
	s := fleet{hosts: 10_000, kinds: 10}.sample()
	var movable []Movable
	for _, machine := range s.Machines {
		movable = append(movable, Movable{machine, "a"})
	}
	var moves []Move
	for b.Loop() {
		moves = Rebalance(s.Problem, nil, movable)
	}
	b.ReportMetric(float64(len(moves)), "moves")
}

// BenchmarkShare divides the machines among ten groups.
func BenchmarkShare(b *testing.B) {
	for _, hosts := range []int{10_000, 1_000, 900} {
		b.Run(fmt.Sprint(hosts, " hosts"), func(b *testing.B) {
			s := fleet{hosts: hosts, kinds: 10}.sample()
			parties := slices.Repeat([]Party{{Problem: s.Problem}}, 10)
			for i, machine := range s.Machines {
				parties[i%10].Machines = append(parties[i%10].Machines, machine)
			}
			placed := 0
			for b.Loop() {
				placed = 0
				for _, result := range Share(parties) {
					placed += len(result.Spots)
				}
			}
			b.ReportMetric(float64(placed), "placed")
		})
	}
}
