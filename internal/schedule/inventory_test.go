package schedule

import (
	"encoding/json"
	"testing"

	"pgregory.net/rapid"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/constraints"
)

func TestASurveyAsksOncePerShape(t *testing.T) {
	large := demandOf(constraints.Value{Cores: 8})
	demands := []Demand{within("a"), NewDemand(cloud.Spec{UserData: "x"}), large}
	request := Group{LeastLoaded: true}.SurveyRequest(demands)
	equal(t, "request", request, cloud.SurveyRequest{Specs: []cloud.Spec{{}, large.Spec}, Census: true})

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
