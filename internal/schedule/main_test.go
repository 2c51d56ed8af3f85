package schedule

import (
	"flag"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/constraints"
	"github.com/zoned/terraform-provider-zoned/internal/placement"
)

// TestMain seeds the property tests, unless RAPID_SEED or -rapid.seed does.
func TestMain(m *testing.M) {
	if os.Getenv("RAPID_SEED") == "" {
		_ = flag.Set("rapid.seed", "1")
	}
	if os.Getenv("RAPID_CHECKS") == "" {
		_ = flag.Set("rapid.checks", "500")
	}
	os.Exit(m.Run())
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v; want %+v", what, got, want)
	}
}

// zonesOnly is a cloud with the zones a, b and c that lists no hosts.
func zonesOnly() Inventory {
	return Inventory{Zones: Zones{{Name: "a", ID: "id-a"}, {Name: "b", ID: "id-b"}, {Name: "c", ID: "id-c"}}}
}

// withHosts has a free host for each word, in the zone that the word starts with.
func withHosts(ids string) Inventory {
	inv := zonesOnly()
	inv.ListsHosts = true
	for id := range strings.FieldsSeq(ids) {
		inv.Hosts = append(inv.Hosts, HostClass{Host: cloud.Host{ID: id, Name: id, Zone: id[:1], Cores: 4}, Count: 1})
	}
	return inv
}

func demandOf(v constraints.Value) Demand { return NewDemand(cloud.Spec{Constraints: v}) }

func within(zones ...string) Demand {
	return demandOf(constraints.Value{Zones: constraints.Filter{Include: zones}})
}

// groupOf is a group whose keys demand nothing, but for those given.
func groupOf(demands map[string]Demand) Group {
	plain := within()
	return Group{Name: "web", DemandOf: func(key string) Demand {
		if demand, ok := demands[key]; ok {
			return demand
		}
		return plain
	}}
}

// machinesIn has the keys m0, m1 and so on, one for each letter of zones.
func machinesIn(zones string) map[string]string {
	zoneByKey := map[string]string{}
	for n, zone := range strings.Split(zones, "") {
		zoneByKey[fmt.Sprint("m", n)] = zone
	}
	return zoneByKey
}

// requestsFor asks for the keys 0, 1 and so on, all with the same wishes.
func requestsFor(n int, wishes Request) []Request {
	requests := slices.Repeat([]Request{wishes}, n)
	for i := range requests {
		requests[i].Key = fmt.Sprint(i)
	}
	return requests
}

// zonesOf has the zone of each spot, sorted, as in "aab".
func zonesOf(result placement.Result) string {
	var zones []string
	for _, spot := range result.Spots {
		zones = append(zones, spot.Zone)
	}
	slices.Sort(zones)
	return strings.Join(zones, "")
}
