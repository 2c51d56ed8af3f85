package schedule

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/zoned/terraform-provider-zoned/internal/constraints"
	"github.com/zoned/terraform-provider-zoned/internal/placement"
)

// inSpreadGroups is a group whose keys m0, m1 and so on are in the spread groups named by the letters.
// Every second key needs 8 cores.
func inSpreadGroups(letters string) Group {
	demands := map[string]Demand{}
	for n, name := range strings.Split(letters, "") {
		demands[fmt.Sprint("m", n)] = demandOf(constraints.Value{Cores: int64(n % 2 * 8)}).InSpreadGroup(name)
	}
	return groupOf(demands)
}

// smallAndLarge has, in each zone, so many hosts of 4 cores and as many of 8.
func smallAndLarge(n int) Inventory {
	inv := withHosts("")
	for _, zone := range inv.Zones.Names() {
		for i := range 2 * n {
			inv.Hosts = append(inv.Hosts, hostsLike(sized(fmt.Sprint(zone, i), int64(4+i%2*4), 0)).Hosts...)
		}
	}
	return inv
}

// wantEven fails unless each spread group's counts differ by at most one.
func wantEven(t rapid.TB, s *Scheduler, zoneByKey map[string]string) {
	t.Helper()
	for name, in := range s.spreadOf(zoneByKey).like {
		if isUneven(in) {
			t.Fatalf("%s is spread as %v", name, in)
		}
	}
}

func TestASpreadGroupIsNeverTakenForEqualConstraints(t *testing.T) {
	unnamed := demandOf(constraints.Value{Cores: 8})
	named := unnamed.InSpreadGroup(unnamed.SpreadKey)
	equal(t, "the keys are equal", named.SpreadKey == unnamed.SpreadKey, false)
	equal(t, "the shape", named.Shape, unnamed.Shape)
	equal(t, "with no name", unnamed.InSpreadGroup(""), unnamed)
}

func TestWavesKeepEachSpreadGroupEven(t *testing.T) {
	group := inSpreadGroups("xyzxyzxyz")
	group.MaxSkew = 1
	s := New(group, zonesOnly())
	built := map[string]string{}
	for range 3 {
		var requests []Request
		for key := range machinesIn("---------") {
			if built[key] == "" {
				requests = append(requests, Request{Key: key})
			}
		}
		spots := s.Place(built, requests, nil).Spots
		for _, key := range s.Wave(built, spots) {
			built[key] = spots[key].Zone
		}
		wantEven(t, s, built)
	}
	equal(t, "the machines built", len(built), 9)
}

func TestARepairAndAnEvacuationGoByTheSpreadGroup(t *testing.T) {
	group := inSpreadGroups("xxyyyx")
	repair := New(group, smallAndLarge(2)).Place(machinesIn("abccc"), []Request{{Key: "m5"}}, nil)
	equal(t, "the zone of the repair, though it is the fullest", zonesOf(repair), "c")

	group = inSpreadGroups("xyxy")
	group.Evacuate = []string{"c"}
	forecast := New(group, smallAndLarge(2)).Forecast(machinesIn("abcc"))
	forecast.Relocate([]Request{{Key: "m2"}, {Key: "m3"}})
	equal(t, "the zones after evacuating", forecast.ZoneByKey, machinesIn("abba"))
}

func TestASurgeMayNotJoinItsSpreadGroupInAnotherZone(t *testing.T) {
	// m0 and m2 are alike but for their spread groups, and only b has a host.
	group := inSpreadGroups("xxy")
	group.Occupied = map[string]int{"a": 2, "b": 1}
	forecast := New(group, withHosts("b1")).Forecast(machinesIn("aba"))
	equal(t, "the keys that find no host", placement.SortedKeys(forecast.SurgeShortage([]string{"m0", "m2"})),
		[]string{"m0"})
}

func TestUnevennessNamesTheSpreadGroups(t *testing.T) {
	unevenness := func(groups, zones string) string {
		nothingClosed := func(string) map[string]string { return nil }
		return New(inSpreadGroups(groups), zonesOnly()).Unevenness(machinesIn(zones), nothingClosed).String()
	}
	equal(t, "with equal constraints together", unevenness("xxyy", "abab"), "")
	equal(t, "with even totals", unevenness("xxyzyz", "aabbcc"),
		"a: has 2\nb, c: has 2, with too few of spread_group \"x\"")
	equal(t, "with many", unevenness("vvwwxxyyzz", "aaaaaaaaaa"),
		"a: has 10\nb, c: has 0, with too few of spread_group \"v\", \"w\", \"x\" and 2 more")
}

func TestRebalancingAfterKeysAreRemovedEvensEachSpreadGroupWithTheFewestMoves(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		letters := rapid.StringMatching("[xyz]{9}").Draw(t, "spread groups")
		s := New(inSpreadGroups(letters), smallAndLarge(3))
		var requests []Request
		for key := range machinesIn(letters) {
			requests = append(requests, Request{Key: key})
		}
		built := s.Forecast(nil)
		built.Add(requests)
		wantEven(t, s, built.ZoneByKey)

		left := built.ZoneByKey
		for _, n := range rapid.SliceOfNDistinct(rapid.IntRange(0, 8), 4, 7, rapid.ID).Draw(t, "removed") {
			delete(left, fmt.Sprint("m", n))
		}
		moves := s.Forecast(left).Moves(placement.SortedKeys(left))
		moved := maps.Clone(left)
		for _, move := range moves {
			moved[move.Key] = move.To.Zone
		}
		wantEven(t, s, moved)
		if len(moves) > 0 && s.isEvenWithin(len(moves)-1, left) {
			t.Fatalf("%v needs fewer moves than %v", left, moves)
		}
	})
}

// isEvenWithin reports whether so many moves can make every spread group even, and the whole group.
func (s *Scheduler) isEvenWithin(moves int, zoneByKey map[string]string) bool {
	counts := s.spreadOf(zoneByKey)
	if !isUneven(counts.all) && !slices.ContainsFunc(slices.Collect(maps.Values(counts.like)), isUneven) {
		return true
	}
	if moves == 0 {
		return false
	}
	for key := range zoneByKey {
		for _, zone := range s.inventory.Zones.Names() {
			moved := maps.Clone(zoneByKey)
			moved[key] = zone
			if s.isEvenWithin(moves-1, moved) {
				return true
			}
		}
	}
	return false
}

func isUneven(in map[string]int) bool {
	return max(in["a"], in["b"], in["c"])-min(in["a"], in["b"], in["c"]) > 1
}
