package schedule

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/constraints"
	"github.com/zoned/terraform-provider-zoned/internal/placement"
)

func TestPlaceGivesUpWishesOnlyAsNeeded(t *testing.T) {
	type list = []string
	closedA := map[string]string{"a": "full"}
	ranked := Request{Avoid: list{"b", "c"}, AvoidMost: list{"b"}}
	tests := map[string]struct {
		hosts  string
		n      int
		wishes Request
		want   string
	}{
		"no wishes":                      {"a1 a2 b1 b2 c1 c2", 3, Request{}, "abc"},
		"a preferred zone":               {"a1 a2 b1 c1", 2, Request{Prefer: "a"}, "aa"},
		"a preferred zone that fills":    {"a1 b1 c1 c2", 3, Request{Prefer: "a", Avoid: list{"b"}}, "acc"},
		"avoiding outranks preferring":   {"a1 b1", 1, Request{Prefer: "a", Avoid: list{"a"}}, "b"},
		"closing outranks preferring":    {"a1 b1", 1, Request{Prefer: "a", Closed: closedA}, "b"},
		"an avoided zone":                {"a1 a2 b1 c1", 3, Request{Avoid: list{"b"}}, "aac"},
		"an avoided zone takes the rest": {"a1 a2 a3 b1 b2 b3", 4, Request{Avoid: list{"b"}}, "aaab"},
		"the less avoided zone first":    {"a1 b1 b2 c1 c2", 3, ranked, "acc"},
		"the most avoided zone last":     {"a1 b1 b2 c1 c2", 4, ranked, "abcc"},
		"a closed zone never":            {"a1 b1", 2, Request{Avoid: list{"b"}, Closed: closedA}, "b"},
	}
	for name, tt := range tests {
		result := New(groupOf(nil), withHosts(tt.hosts)).Place(nil, requestsFor(tt.n, tt.wishes), nil)
		equal(t, name, zonesOf(result), tt.want)
		equal(t, name+", unplaced", len(result.Unplaced), tt.n-len(tt.want))
	}
}

func TestOneKeysTroubleSendsNoOtherToAnAvoidedZone(t *testing.T) {
	for onlyZone, want := range map[string]string{"nowhere": "aacc", "b": "aabcc"} {
		s := New(groupOf(map[string]Demand{"0": within(onlyZone)}), zonesOnly())
		equal(t, "one confined to "+onlyZone, zonesOf(s.Place(nil, requestsFor(5, Request{Avoid: []string{"b"}}), nil)), want)
	}
}

func TestAWishGivesWayToAKeyWithNoOtherPlace(t *testing.T) {
	s := New(groupOf(map[string]Demand{"confined": within("a")}), withHosts("a1 b1"))
	result := s.Place(nil, []Request{{Key: "0", Prefer: "a"}, {Key: "confined"}}, nil)
	equal(t, "spots", result.Spots,
		map[string]placement.Spot{"0": {Zone: "b", Host: "b1"}, "confined": {Zone: "a", Host: "a1"}})
}

func TestWishesNeverCostAPlaceAndRulesAlwaysHold(t *testing.T) {
	zone := rapid.SampledFrom([]string{"a", "b", "c"})
	someZones := rapid.SliceOfNDistinct(zone, 0, 2, rapid.ID)
	rapid.Check(t, func(t *rapid.T) {
		var hosts []string
		for n, in := range rapid.SliceOfN(zone, 0, 8).Draw(t, "hosts") {
			hosts = append(hosts, fmt.Sprint(in, n))
		}
		demands := map[string]Demand{}
		group := groupOf(demands)
		group.Evacuate = someZones.Draw(t, "evacuate")
		plain := requestsFor(rapid.IntRange(1, 6).Draw(t, "keys"), Request{})
		wishful := slices.Clone(plain)
		for i, request := range plain {
			demands[request.Key] = within(someZones.Draw(t, "zones")...)
			plain[i].Closed = map[string]string{rapid.StringMatching("[a-f]").Draw(t, "closed"): "full"}
			avoid := someZones.Draw(t, "avoid")
			wishful[i] = Request{
				Key: request.Key, Closed: plain[i].Closed, Prefer: rapid.StringMatching("[abc]?").Draw(t, "prefer"),
				Avoid: avoid, AvoidMost: avoid[:len(avoid)/2],
			}
		}

		s := New(group, withHosts(strings.Join(hosts, " ")))
		result := s.Place(nil, wishful, hosts[:len(hosts)/3])
		if most := len(s.Place(nil, plain, nil).Spots); len(result.Spots) != most {
			t.Fatalf("%d have a place; with no wishes, %d do", len(result.Spots), most)
		}
		used := map[string]bool{}
		for _, request := range wishful {
			spot, placed := result.Spots[request.Key]
			if !placed {
				continue
			}
			include := demands[request.Key].Zones.Include
			allowed := len(include) == 0 || slices.Contains(include, spot.Zone)
			if !allowed || used[spot.Host] || request.Closed[spot.Zone] != "" || slices.Contains(group.Evacuate, spot.Zone) {
				t.Fatalf("%+v got %+v", request, spot)
			}
			used[spot.Host] = true
		}
	})
}

func firstHost(s *Scheduler, avoided ...string) string {
	return s.Place(nil, requestsFor(1, Request{}), avoided).Spots["0"].Host
}

func TestOneSchedulerTellsSetsOfAvoidedHostsApart(t *testing.T) {
	s := New(groupOf(nil), withHosts("a1 a2"))
	equal(t, "avoiding a1", firstHost(s, "a1"), "a2")
	equal(t, "avoiding a2", firstHost(s, "a2"), "a1")
	equal(t, "avoiding both finds one", firstHost(s, "a1", "a2") != "", true)
}

// poolSettings asks for a host of one pool.
type poolSettings struct {
	cloud.Settings
	pool string
}

func (p poolSettings) HashFields() []cloud.HashField {
	return []cloud.HashField{cloud.HashText("pool", p.pool)}
}

func (p poolSettings) HostNeeds() []cloud.Need {
	return []cloud.Need{{
		Text: "is in pool " + p.pool,
		Lack: func(h cloud.Host) string { return "in pool " + h.Pool },
		Met:  func(h cloud.Host) bool { return h.Pool == p.pool },
	}}
}

func TestOneSchedulerTellsTheHostNeedsOfSettingsApart(t *testing.T) {
	inv := withHosts("a1 a2")
	inv.Hosts[0].Pool = "blue"
	inv.Hosts[1].Pool = "red"
	s := New(groupOf(map[string]Demand{
		"0": NewDemand(cloud.Spec{Settings: poolSettings{pool: "red"}}),
		"1": NewDemand(cloud.Spec{Settings: poolSettings{pool: "blue"}}),
	}), inv)
	equal(t, "spots", s.Place(nil, requestsFor(2, Request{}), nil).Spots,
		map[string]placement.Spot{"0": {Zone: "a", Host: "a2"}, "1": {Zone: "a", Host: "a1"}})
}

func TestWhichHostIsUsed(t *testing.T) {
	inv := withHosts("a1 a2")
	inv.Hosts[0].Busy = "Deployed"
	inv.Hosts[1].Cores = 512
	small := []placement.Spot{{Zone: "a", Host: "a1"}}
	hostIn := func(inv Inventory) string { return firstHost(New(groupOf(nil), inv)) }
	isLarge := func(id string) bool { return id == "a2" }

	equal(t, "the smallest that is free", hostIn(inv.Freed(small)), "a1")
	equal(t, "any before a vacating one", hostIn(inv.Vacating(small)), "a2")
	equal(t, "a vacating one, if the rest are reserved", hostIn(inv.Reserving(isLarge).Vacating(small)), "a1")
	equal(t, "a vacating one that was not surveyed", hostIn(withHosts("").Vacating(small)), "a1")
	equal(t, "the inventory itself is unchanged", hostIn(inv), "a2")

	group := groupOf(nil)
	group.FailedHosts = []string{"a1"}
	equal(t, "any before a failed one", firstHost(New(group, inv.Freed(small))), "a2")
}

func TestWeightsAndLoads(t *testing.T) {
	group := groupOf(nil)
	group.ZoneWeights = map[string]float64{"a": 2, "id-b": 3}
	equal(t, "weights", zonesOf(New(group, zonesOnly()).Place(nil, requestsFor(6, Request{}), nil)), "aabbbc")

	group = groupOf(nil)
	group.LeastLoaded = true
	inv := zonesOnly()
	inv.Loads = map[string]int{"a": 5, "b": 1, "c": 5}
	equal(t, "loads", zonesOf(New(group, inv).Place(nil, requestsFor(1, Request{}), nil)), "b")
}

func TestAnEvacuatedZoneDoesNotCountTowardsMaxSkew(t *testing.T) {
	group := groupOf(map[string]Demand{"0": within("a", "b", "c")})
	group.MaxSkew = 1
	requests := requestsFor(6, Request{Closed: map[string]string{"c": "full"}})
	equal(t, "a full zone counts", zonesOf(New(group, zonesOnly()).Place(nil, requests, nil)), "ab")
	group.Evacuate = []string{"id-c"}
	equal(t, "an evacuated one", zonesOf(New(group, zonesOnly()).Place(machinesIn("c"), requests, nil)), "aaabbb")
}

func TestCheckMinZones(t *testing.T) {
	group := groupOf(map[string]Demand{"in a": within("a"), "in b": within("b")})
	group.Evacuate = []string{"c"}
	group.MinZones = 2
	equal(t, "between the keys", New(group, zonesOnly()).CheckMinZones([]string{"in a", "in b"}), nil)
	group.MinZones = 3
	equal(t, "with no keys", New(group, zonesOnly()).CheckMinZones(nil), nil)

	err := New(group, zonesOnly()).CheckMinZones([]string{"0"})
	tooFew, ok := errors.AsType[*TooFewZones](err)
	if !ok {
		t.Fatalf("got %v; want too few zones", err)
	}
	equal(t, "error", err.Error(), "min_zones is 3, but the eligible zones are: a, b")
	equal(t, "others", tooFew.Others.String(), "c: listed in evacuate")
}

func TestReplacementRequests(t *testing.T) {
	tests := map[string]struct {
		zones  string
		batch  []Replacement
		prefer string
		closed []string // for each of the batch
	}{
		"an even group stays put":  {"abc", []Replacement{{Key: "m0", From: "a"}}, "a", []string{"bc"}},
		"a zone as good is open":   {"aabbc", []Replacement{{Key: "m0", From: "a"}}, "a", []string{"b"}},
		"a target and its own":     {"abc", []Replacement{{Key: "m0", From: "a", Target: "b"}}, "b", []string{"c"}},
		"a move has only a target": {"aa", []Replacement{{Key: "m0", From: "a", Target: "b", Move: true}}, "", []string{"ac"}},
		"out of a vanished zone":   {"xabc", []Replacement{{Key: "m0", From: "x", Target: "b"}}, "b", []string{""}},
		"only one may take the zone as good": {
			"aabbc", []Replacement{{Key: "m0", From: "a"}, {Key: "m2", From: "b"}}, "a", []string{"b", "c"}},
	}
	for name, tt := range tests {
		requests := New(groupOf(nil), zonesOnly()).ReplacementRequests(machinesIn(tt.zones), tt.batch)
		var closed []string
		for _, request := range requests {
			closed = append(closed, strings.Join(slices.Sorted(maps.Keys(request.Closed)), ""))
		}
		equal(t, name+", preferred", requests[0].Prefer, tt.prefer)
		equal(t, name+", closed", closed, tt.closed)
	}
}

func TestAReplacementKeepsLikeMachinesEven(t *testing.T) {
	large := demandOf(constraints.Value{Cores: 8})
	s := New(groupOf(map[string]Demand{"m0": large, "m2": large}), zonesOnly())
	request := s.ReplacementRequests(machinesIn("aab"), []Replacement{{Key: "m0", From: "a"}})[0]
	equal(t, "closed", slices.Sorted(maps.Keys(request.Closed)), []string{"b"})
}

func TestABatchOfOneZoneCannotWorsenTheSpread(t *testing.T) {
	sumOfSquares := func(zoneByKey map[string]string) int {
		counts := map[string]int{}
		for _, zone := range zoneByKey {
			counts[zone]++
		}
		return counts["a"]*counts["a"] + counts["b"]*counts["b"] + counts["c"]*counts["c"]
	}
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.IntRange(1, 4).Draw(t, "batch size")
		before := machinesIn(strings.Repeat("a", n) + rapid.StringMatching("[abc]{0,8}").Draw(t, "others"))
		var batch []Replacement
		for i := range n {
			batch = append(batch, Replacement{Key: fmt.Sprint("m", i), From: "a"})
		}
		after := maps.Clone(before)
		for _, request := range New(groupOf(nil), zonesOnly()).ReplacementRequests(before, batch) {
			open := cloud.Keep([]string{"a", "b", "c"}, func(zone string) bool { return request.Closed[zone] == "" })
			after[request.Key] = rapid.SampledFrom(open).Draw(t, "zone")
		}
		if sumOfSquares(after) > sumOfSquares(before) {
			t.Fatalf("the group went from %v to %v", before, after)
		}
	})
}

func TestWave(t *testing.T) {
	tests := map[string]struct {
		maxSkew                int
		inventory              Inventory
		weights                map[string]float64
		staying, planned, want string
	}{
		"no limit":         {0, zonesOnly(), nil, "", "aabb", "m0 m1 m2 m3"},
		"hosts are listed": {1, withHosts(""), nil, "", "aabb", "m0 m1 m2 m3"},
		"one in each zone": {1, zonesOnly(), nil, "", "aabb", "m0 m2"},
		"two in each":      {2, zonesOnly(), nil, "", "aaabbb", "m0 m1 m3 m4"},
		"the lowest first": {1, zonesOnly(), nil, "a", "abb", "m1"},
		"by weight":        {1, zonesOnly(), map[string]float64{"a": 2}, "", "aaaabb", "m0 m1 m4"},
	}
	for name, tt := range tests {
		group := groupOf(nil)
		group.MaxSkew = tt.maxSkew
		group.ZoneWeights = tt.weights
		spots := map[string]placement.Spot{}
		for key, zone := range machinesIn(tt.planned) {
			spots[key] = placement.Spot{Zone: zone}
		}
		equal(t, name, strings.Join(New(group, tt.inventory).Wave(machinesIn(tt.staying), spots), " "), tt.want)
	}
}

func TestShrinkUsesUpEachTierAndThenTheFullestZone(t *testing.T) {
	going := New(groupOf(nil), zonesOnly()).Shrink([][]string{{"m0"}, {"m1", "m2", "m3"}}, machinesIn("abbc"), 2)
	equal(t, "going", slices.Sorted(slices.Values(going)), []string{"m0", "m2"})
}

func TestAForecastBuildsOnWhatItPlacedBefore(t *testing.T) {
	group := groupOf(nil)
	group.Evacuate = []string{"c"}
	f := New(group, withHosts("a1 b1 c1")).Forecast(machinesIn("ac"))
	f.Add(nil)
	f.Add([]Request{{Key: "new"}})
	equal(t, "relocated", f.Relocate([]Request{{Key: "m0"}, {Key: "m1"}}), []string{"m1"})
	equal(t, "zones", f.ZoneByKey, map[string]string{"m0": "a", "new": "b", "m1": "a"})
	equal(t, "unplaced", len(f.Unplaced), 0)
}

func TestMovesTakeTheFirstCandidateThatHelps(t *testing.T) {
	f := New(groupOf(nil), withHosts("b1 c1")).Forecast(machinesIn("aab"))
	equal(t, "moves", f.Moves([]string{"m2", "m0", "m1"}),
		[]placement.Move{{Key: "m0", To: placement.Spot{Zone: "c", Host: "c1"}}})
}

func TestSurgeShortage(t *testing.T) {
	keys := []string{"m0", "m1", "m2", "m3"}
	group := groupOf(nil)
	group.Occupied = map[string]int{"a": 2, "b": 1, "c": 1}
	short := New(group, withHosts("a1")).Forecast(machinesIn("aabc")).SurgeShortage(keys)
	equal(t, "short", slices.Sorted(maps.Keys(short)), []string{"m2", "m3"})
	short = New(group, zonesOnly()).Forecast(machinesIn("aabc")).SurgeShortage(keys)
	equal(t, "short where no hosts are listed", len(short), 0)
}
