package schedule

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/constraints"
	"github.com/zoned/terraform-provider-zoned/internal/placement"
)

// A fleet describes a benchmark's group and cloud.
type fleet struct {
	machines, kinds, zones int
	hosts                  int // 0 for a cloud that lists none
	maxSkew                int
	extraMemMiB            int64 // added to what each kind asks for
	busyZones              int   // so many zones have only a few hosts that are free
}

// inventory has hosts that vary in every way that the kinds ask about.
func (f fleet) inventory() Inventory {
	random := rand.New(rand.NewPCG(1, 2))
	inv := Inventory{ListsHosts: f.hosts > 0, BusyHosts: f.maxSkew > 0}
	for z := range f.zones {
		inv.Zones = append(inv.Zones, cloud.Zone{Name: fmt.Sprintf("z%03d", z)})
	}
	for i := range f.hosts {
		host := cloud.Host{
			ID:          fmt.Sprint("id", i),
			Name:        fmt.Sprint("node", i),
			Zone:        inv.Zones[random.IntN(f.zones)].Name,
			Arch:        "amd64",
			Cores:       4 << random.IntN(5),
			MemMiB:      (1 + random.Int64N(32)) * 8192,
			RootDiskMiB: (1 + random.Int64N(10)) * 200_000,
		}
		if host.Zone < fmt.Sprintf("z%03d", f.busyZones) && random.IntN(10) > 0 {
			host.Busy = "Deployed"
		}
		inv.Hosts = append(inv.Hosts, HostClass{Host: host, Count: 1})
	}
	return inv
}

// group has the keys 0, 1 and so on, which are dealt out to the kinds.
func (f fleet) group() Group {
	demands := make([]Demand, f.kinds)
	for i := range demands {
		demands[i] = demandOf(constraints.Value{
			Cores:       2 << (i % 5),
			MemMiB:      4096 + f.extraMemMiB + int64(i)*100_000/int64(f.kinds),
			RootDiskMiB: 50_000 + int64(i%7)*100_000,
		})
	}
	return Group{Name: "web", MaxSkew: f.maxSkew, DemandOf: func(key string) Demand {
		n, _ := strconv.Atoi(key)
		return demands[n%f.kinds]
	}}
}

// BenchmarkPlan asks what the plan of a new group does, if it has no other to share hosts with.
func BenchmarkPlan(b *testing.B) {
	for _, bench := range []struct {
		name string
		fleet
	}{
		{"1000 kinds", fleet{machines: 1000, kinds: 1000, zones: 100, hosts: 10_000}},
		{"1000 kinds, skew", fleet{machines: 1000, kinds: 1000, zones: 100, hosts: 10_000, maxSkew: 1}},
		{"1000 kinds, skew, a busy zone", fleet{machines: 1000, kinds: 1000, zones: 100, hosts: 10_000, maxSkew: 1, busyZones: 1}},
		{"1000 kinds, no place", fleet{machines: 1000, kinds: 1000, zones: 100, hosts: 10_000, extraMemMiB: 1 << 20}},
		{"1000 kinds, 3 zones", fleet{machines: 1000, kinds: 1000, zones: 3, hosts: 10_000}},
		{"2000 kinds, 3 zones", fleet{machines: 2000, kinds: 2000, zones: 3, hosts: 10_000}},
		{"1000 kinds, no hosts", fleet{machines: 1000, kinds: 1000, zones: 3}},
		{"10000 kinds, no hosts", fleet{machines: 10_000, kinds: 10_000, zones: 3}},
	} {
		b.Run(bench.name, func(b *testing.B) {
			inv := bench.inventory()
			want := Want{Group: bench.group(), Requests: requestsFor(bench.machines, Request{})}
			b.ReportAllocs()
			placed := 0
			for b.Loop() {
				placed = plan(inv, want)
			}
			b.ReportMetric(float64(placed), "placed")
		})
	}
}

func plan(inv Inventory, want Want) (placed int) {
	for _, request := range want.Requests {
		inv.Nowhere(want.Group.DemandOf(request.Key))
	}
	forecast := New(want.Group, inv).Forecast(nil)
	forecast.Add(want.Requests)
	return len(forecast.ZoneByKey)
}

// BenchmarkGrowth shows how each question's cost grows with a group of few kinds, and with its cloud.
func BenchmarkGrowth(b *testing.B) {
	for _, question := range growthQuestions {
		for _, kinds := range []int{1, 5} {
			for _, hostsEach := range []int{0, 1} {
				for _, n := range []int{1000, 10_000} {
					f := fleet{machines: n, kinds: kinds, zones: 3, hosts: n * hostsEach}
					b.Run(fmt.Sprintf("%s/kinds=%d/hosts=%d/machines=%d", question.name, kinds, f.hosts, n), func(b *testing.B) {
						g := f.lopsided()
						for b.Loop() {
							question.ask(g)
						}
					})
				}
			}
		}
	}
}

// A lopsidedGroup has all its machines in the first two zones.
type lopsidedGroup struct {
	group     Group
	inventory Inventory
	keys      []string
	zoneByKey map[string]string
}

func (f fleet) lopsided() lopsidedGroup {
	g := lopsidedGroup{group: f.group(), inventory: f.inventory(), zoneByKey: map[string]string{}}
	for i := range f.machines {
		key := strconv.Itoa(i)
		g.keys = append(g.keys, key)
		g.zoneByKey[key] = g.inventory.Zones[i%2].Name
	}
	return g
}

func (g lopsidedGroup) scheduler() *Scheduler { return New(g.group, g.inventory) }

func (g lopsidedGroup) requests() []Request { return requestsFor(len(g.keys), Request{}) }

var growthQuestions = []struct {
	name string
	ask  func(lopsidedGroup)
}{
	{"plan", func(g lopsidedGroup) { plan(g.inventory, Want{Group: g.group, Requests: g.requests()}) }},
	{"share", func(g lopsidedGroup) {
		if g.inventory.ListsHosts {
			half := len(g.keys) / 2
			requests := g.requests()
			Share(g.inventory, []Want{{Group: g.group, Requests: requests[:half]}, {Group: g.group, Requests: requests[half:]}})
		}
	}},
	{"skew", func(g lopsidedGroup) {
		g.group.MaxSkew = 1
		full := Request{Closed: map[string]string{g.inventory.Zones[2].Name: "full"}}
		g.scheduler().Forecast(nil).Add(requestsFor(len(g.keys), full))
	}},
	{"kept hosts", func(g lopsidedGroup) {
		g.group.Ties = map[string]Tie{}
		for i, host := range g.inventory.Hosts {
			g.group.Ties[g.keys[i]] = Tie{Zone: host.Zone, Host: host.ID, By: "its host"}
		}
		g.scheduler().Forecast(nil).Add(g.requests())
	}},
	{"shrink", func(g lopsidedGroup) { g.scheduler().Shrink([][]string{g.keys}, g.zoneByKey, len(g.keys)/2) }},
	{"moves", func(g lopsidedGroup) { g.scheduler().Forecast(g.zoneByKey).Moves(g.keys) }},
	{"surge", func(g lopsidedGroup) { g.scheduler().Forecast(g.zoneByKey).SurgeShortage(g.keys) }},
	{"unevenness", func(g lopsidedGroup) {
		g.scheduler().Unevenness(g.zoneByKey, func(string) map[string]string { return nil })
	}},
	{"wave", func(g lopsidedGroup) {
		g.group.MaxSkew = 1
		spots := map[string]placement.Spot{}
		for key, zone := range g.zoneByKey {
			spots[key] = placement.Spot{Zone: zone}
		}
		g.scheduler().Wave(nil, spots)
	}},
	{"replace", func(g lopsidedGroup) {
		var batch []Replacement
		for _, key := range g.keys {
			batch = append(batch, Replacement{Key: key, From: g.zoneByKey[key]})
		}
		s := g.scheduler()
		s.Place(nil, s.ReplacementRequests(g.zoneByKey, batch), nil)
	}},
	{"suggest", func(g lopsidedGroup) {
		g.inventory = g.inventory.Clone()
		g.inventory.Zones[0].Unavailable = "down"
		Suggest(g.group, g.group.DemandOf("0"), g.inventory, g.keys, nil)
	}},
}
