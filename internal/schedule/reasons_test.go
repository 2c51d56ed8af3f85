package schedule

import (
	"strings"
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/constraints"
)

func whyUnplaced(group Group, inv Inventory, closed map[string]string) Reasons {
	f := New(group, inv).Forecast(nil)
	f.Add([]Request{{Key: "0", Closed: closed}})
	return f.Unplaced["0"]
}

func TestExplainPutsRuledOutZonesLast(t *testing.T) {
	inv := zonesOnly()
	inv.Zones[2].Unavailable = "disabled"
	group := groupOf(map[string]Demand{"0": within("a", "b", "c", "x")})
	group.Evacuate = []string{"a"}
	equal(t, "reasons", whyUnplaced(group, inv, map[string]string{"b": "full"}), Reasons{
		{[]string{"b"}, NoRoom, "full"},
		{[]string{"c"}, Unavailable, "disabled"},
		{[]string{"x"}, Unavailable, "the cloud no longer has this zone"},
		{[]string{"a"}, RuledOut, "listed in evacuate"},
	})
}

func TestExplainJoinsZonesThatShareAReason(t *testing.T) {
	reasons := whyUnplaced(groupOf(map[string]Demand{"0": within("c")}), withHosts(""), nil)
	equal(t, "reasons", reasons.String(), "c: no machine is free\na, b: not among zones=c")
	equal(t, "with no zones", whyUnplaced(groupOf(nil), Inventory{}, nil).String(), "the cloud lists no zones")
}

func TestExplainNamesTheNearestHostsAndCountsTheBusyOnes(t *testing.T) {
	inv := withHosts("a1 a2 a3 b1 b2 c1 c2")
	inv.FreeStatus = "Ready"
	for _, i := range []int{1, 2, 3, 4, 5} {
		inv.Hosts[i].Tags = []string{"gpu"}
	}
	for _, i := range []int{2, 3, 4, 5} {
		inv.Hosts[i].Cores = 8
	}
	for _, i := range []int{2, 3, 4} {
		inv.Hosts[i].Busy = "Deployed"
	}
	demand := demandOf(constraints.Value{Cores: 8, Tags: constraints.Filter{Include: []string{"gpu"}}})
	reasons := whyUnplaced(groupOf(map[string]Demand{"0": demand}), inv, map[string]string{"c": "refused"})
	equal(t, "reasons", reasons.Lines(), []string{
		"a: no Ready machine has tag gpu and 8 cores; a2 is Ready with 4 cores; 1 that fits is Deployed",
		"b: no machine is Ready; 2 that fit are Deployed",
		"c: refused, and no other Ready machine has tag gpu and 8 cores; c2 is Ready without tag gpu and with 4 cores",
	})
}

func TestObstacles(t *testing.T) {
	s := New(groupOf(nil), withHosts("a1 b1"))
	reasons, open := s.Obstacles(Request{Key: "0", Closed: map[string]string{"b": "full"}}, []string{"a", "b", "c"})
	equal(t, "reasons", reasons.String(), "b: full\nc: no machine is free")
	equal(t, "open", open, []string{"a"})
	reasons, _ = s.Obstacles(Request{Key: "0", Avoid: []string{"a"}}, []string{"a"})
	equal(t, "reasons against an avoided zone", reasons, nil)
}

func TestUnevenness(t *testing.T) {
	tests := map[string]struct {
		zones    string
		evacuate []string
		want     string
	}{
		"even":                   {"aabc", nil, ""},
		"a zone was full":        {"aabb", nil, "a, b: has 2\nc: has 0; full"},
		"a zone is evacuated":    {"aabb", []string{"c"}, ""},
		"the others are unequal": {"aaab", []string{"c"}, "a: has 3\nb: has 1"},
	}
	closed := func(string) map[string]string { return map[string]string{"c": "full"} }
	for name, tt := range tests {
		group := groupOf(nil)
		group.Evacuate = tt.evacuate
		equal(t, name, New(group, zonesOnly()).Unevenness(machinesIn(tt.zones), closed).String(), tt.want)
	}
}

func TestVerdicts(t *testing.T) {
	inv := withHosts("a1 a2 b1 c1")
	inv.Zones[1].NamedOnly = true
	demand := demandOf(constraints.Value{Zones: constraints.Filter{Exclude: []string{"id-c"}}})
	equal(t, "verdicts", New(groupOf(nil), inv).Verdicts(demand), []Verdict{
		{inv.Zones[0], "", 2},
		{inv.Zones[1], "used only when named in zones", 1},
		{inv.Zones[2], "excluded by zones=^id-c", 1},
	})
}

func TestMustLeave(t *testing.T) {
	group := groupOf(nil)
	group.Occupied = map[string]int{"a": 1}
	inv := withHosts("b1")
	inv.Zones[1].Unavailable = "disabled"
	equal(t, "a zone that is only unavailable", New(group, inv).MustLeave("0", "b"), false)
	equal(t, "a zone whose busy hosts are not known", New(group, inv).MustLeave("0", "a"), false)
	inv.BusyHosts = true
	equal(t, "a zone where no host fits", New(group, inv).MustLeave("0", "a"), true)
}

func TestZones(t *testing.T) {
	zones := zonesOnly().Zones
	equal(t, "among, by ID", zones.Among([]string{"id-a"}, "a"), true)
	equal(t, "among none", zones.Among(nil, "a"), false)
	equal(t, "among, though no longer listed", zones.Among([]string{"x"}, "x"), true)
	equal(t, "an empty ID names nothing", zones.Among([]string{""}, "x"), false)
	equal(t, "permits a zone no longer listed", zones.Permits(constraints.Filter{}, "x"), true)
	equal(t, "permits another than is named", zones.Permits(within("id-a").Zones, "b"), false)
}

func TestExplainJoinsManyZonesThatDifferOnlyInDetail(t *testing.T) {
	// Each zone has a small host. Those from b to m have a large one too, and from n to y that is busy.
	inv := Inventory{ListsHosts: true}
	for i, name := range strings.Split("abcdefghijklmnopqrstuvwxy", "") {
		inv.Zones = append(inv.Zones, cloud.Zone{Name: name})
		small := cloud.Host{ID: name + "1", Name: name + "1", Zone: name, Cores: 2}
		large := cloud.Host{ID: name + "2", Zone: name, Cores: 8}
		if name >= "n" {
			large.Busy = "Deployed"
		}
		inv.Hosts = append(inv.Hosts, HostClass{Host: small, Count: 1})
		if i > 0 {
			inv.Hosts = append(inv.Hosts, HostClass{Host: large, Count: 1})
		}
	}
	demand := demandOf(constraints.Value{Cores: 8})
	f := New(Group{DemandOf: func(string) Demand { return demand }}, inv).Forecast(nil)
	f.Add(requestsFor(13, Request{}))
	equal(t, "reasons", f.Unplaced["12"].Lines(), []string{
		"a: no free machine has 8 cores; a1 is free with 2 cores",
		"b, c, d, e, f, g, h, i, j, k, l, m: the free hosts that fit are needed by other machines of the group, " +
			"and no other free machine has 8 cores; in b, for example, b1 is free with 2 cores",
		"n, o, p, q, r, s, t, u, v, w, x, y: no free machine has 8 cores; some that fit are Deployed; " +
			"in n, for example, n1 is free with 2 cores",
	})
}

func TestReachesListsEachSetOfZonesOnce(t *testing.T) {
	group := groupOf(map[string]Demand{"1": demandOf(constraints.Value{Cores: 2}), "2": within("b")})
	var zones [][]string
	for _, reach := range New(group, zonesOnly()).Reaches([]string{"0", "1", "2"}) {
		zones = append(zones, reach.Zones)
	}
	equal(t, "zones", zones, [][]string{{"a", "b", "c"}, {"b"}})
}

func TestHostsFitTheSameAfterManyNeedsHaveBeenAsked(t *testing.T) {
	inv := withHosts("a1 a2 b1 b2")
	for i, mem := range []int64{1000, 2000, 2000, 1000} {
		inv.Hosts[i].MemMiB = mem
	}
	s := New(groupOf(nil), inv)
	for mem := int64(1001); mem < 1001+2*manyNeeds; mem++ {
		equal(t, "the hosts that fit", s.fit(demandOf(constraints.Value{MemMiB: mem})).free, []int{1, 2})
	}
}
