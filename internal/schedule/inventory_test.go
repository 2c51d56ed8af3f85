package schedule

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/constraints"
)

func TestASurveyAsksOncePerShape(t *testing.T) {
	large := demandOf(constraints.Value{Cores: 8})
	demands := []Demand{within("a"), NewDemand(cloud.Spec{UserData: "x"}), large}
	request := Group{MaxSkew: 1, LeastLoaded: true}.SurveyRequest(demands, false)
	equal(t, "request", request, cloud.SurveyRequest{Specs: []cloud.Spec{{}, large.Spec}, BusyHosts: true, Census: true})

	inv := NewInventory(request, cloud.Survey{
		Zones:  zonesOnly().Zones,
		Unfit:  []map[string]string{nil, {"a": "too large", "b": "too large"}},
		Census: map[string]string{"x": "a", "y": "a"},
	})
	equal(t, "loads", inv.Loads, map[string]int{"a": 2})
	equal(t, "with a zone that fits", inv.Nowhere(large), nil)
	large.Zones.Exclude = []string{"c"}
	equal(t, "with none", inv.Nowhere(large).String(), "a, b: too large")
	equal(t, "clone", inv.Clone(), inv)
}

func TestASnapshotCountsLikeHostsAndNamesOnlyFailedOnes(t *testing.T) {
	inv := withHosts("a1 a2 a3 a4")
	inv.Hosts[3].Busy = "Deployed"
	got := map[[2]string]int{}
	for _, class := range inv.Snapshot([]string{"a2"}).Hosts {
		got[[2]string{class.ID + class.Name, class.Busy}] = class.Count
	}
	equal(t, "counts", got, map[[2]string]int{{"", ""}: 2, {"a2", ""}: 1, {"", "Deployed"}: 1})
}

func TestAStoredSnapshotPlacesLikeItsSurvey(t *testing.T) {
	host := rapid.Custom(func(t *rapid.T) cloud.Host {
		id := rapid.StringMatching("[abc][0-9]").Draw(t, "id")
		return cloud.Host{
			ID: id, Name: id, Zone: id[:1],
			Cores: rapid.Int64Range(1, 3).Draw(t, "cores"), Busy: rapid.SampledFrom([]string{"", "", "Deployed"}).Draw(t, "busy"),
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		hosts := rapid.SliceOfNDistinct(host, 0, 10, func(h cloud.Host) string { return h.ID }).Draw(t, "hosts")
		inv := NewInventory(cloud.SurveyRequest{}, cloud.Survey{Zones: zonesOnly().Zones, ListsHosts: true, Hosts: hosts})
		text, err := json.Marshal(inv.Snapshot(nil))
		if err != nil {
			t.Fatal(err)
		}
		var stored Inventory
		if err := json.Unmarshal(text, &stored); err != nil {
			t.Fatal(err)
		}
		group := Group{DemandOf: func(string) Demand { return demandOf(constraints.Value{Cores: 2}) }}
		requests := requestsFor(rapid.IntRange(1, 6).Draw(t, "keys"), Request{})
		want := zonesOf(New(group, inv).Place(nil, requests, nil))
		if got := zonesOf(New(group, stored).Place(nil, requests, nil)); got != want {
			t.Fatalf("the snapshot gives %q, and the survey %q", got, want)
		}
	})
}

func TestADamagedCountOfHostsIsBounded(t *testing.T) {
	inv := withHosts("a1")
	inv.Hosts[0].Count = 5 * mostFreeHosts
	equal(t, "free", New(groupOf(nil), inv).Verdicts(within())[0].Free, mostFreeHosts)
}

func TestSuggest(t *testing.T) {
	busy := withHosts("a1 a2 b1")
	busy.Hosts[2].Busy = "Deployed"
	tests := map[string]struct {
		inventory             Inventory
		keys                  string
		existing              map[string]string
		want, beyond, nowhere string
	}{
		"evenly":                        {zonesOnly(), "x y z", nil, "a b c", "", ""},
		"existing keys stay as written": {zonesOnly(), "x y", map[string]string{"x": "id-a", "other": "b"}, "c id-a", "", ""},
		"busy hosts count as room":      {busy, "x y z", nil, "a a b", "", ""},
		"existing keys use up hosts":    {withHosts("a1 b1 b2 b3"), "z", map[string]string{"v": "b", "w": "b", "x": "a"}, "b", "", ""},
		"beyond the hosts":              {busy, "z y x w", nil, "a a b b", "w", ""},
		"no zone is eligible":           {withHosts(""), "x", nil, "", "", "a, b, c: no machine is free"},
	}
	for name, tt := range tests {
		got := Suggest(Group{}, within(), tt.inventory, strings.Fields(tt.keys), tt.existing)
		equal(t, name, strings.Join(slices.Sorted(maps.Values(got.ZoneByKey)), " "), tt.want)
		equal(t, name+", overflow", strings.Join(got.Overflow, " "), tt.beyond)
		equal(t, name+", nowhere", got.Nowhere.String(), tt.nowhere)
	}
}

func TestAddingAKeyToASuggestionMovesNoEarlierOne(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		hosts := rapid.SliceOfNDistinct(rapid.StringMatching("[abc][0-9]"), 0, 6, rapid.ID).Draw(t, "hosts")
		inv := withHosts(strings.Join(hosts, " "))
		inv.ListsHosts = len(hosts) > 0
		keys := rapid.SliceOfNDistinct(rapid.StringMatching("[a-z]"), 2, 12, rapid.ID).Draw(t, "keys")
		last := len(keys) - 1
		before := Suggest(Group{}, within(), inv, keys[:last], nil).ZoneByKey
		after := Suggest(Group{}, within(), inv, keys, nil).ZoneByKey
		delete(after, keys[last])
		if len(before) != last || !maps.Equal(before, after) {
			t.Fatalf("the zones went from %v to %v", before, after)
		}
	})
}
