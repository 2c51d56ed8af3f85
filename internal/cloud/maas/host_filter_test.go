package maas

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

var filterZones = []string{"z1", "z2", "z3"}

func someOf(t *rapid.T, names ...string) []string {
	return cloud.Keep(names, func(name string) bool { return rapid.IntRange(0, 2).Draw(t, name) == 0 })
}

func drawSelection(t *rapid.T) cloud.HostSelection {
	spec := rapid.Custom(func(t *rapid.T) cloud.Spec {
		tags := someOf(t, "a", "b", "c")
		return cloud.Spec{
			Settings: Settings{Pool: rapid.SampledFrom([]string{"", "", "p", "q"}).Draw(t, "pool")},
			Constraints: value{
				Tags:  filter{Include: tags, Exclude: notIn(someOf(t, "a", "b", "c"), tags)},
				Cores: rapid.SampledFrom([]int64{0, 0, 0, 2}).Draw(t, "cores"),
			},
		}
	})
	return cloud.HostSelection{
		Specs:  rapid.SliceOfN(spec, 0, 20).Draw(t, "specs"),
		Zones:  someOf(t, filterZones...),
		Status: cloud.HostStatus(rapid.IntRange(0, 1).Draw(t, "status")),
	}
}

// everyKindOfHost has all that the drawn selections can tell apart.
func everyKindOfHost() (hosts []cloud.Host) {
	for bits := range 64 {
		bit := func(i int) int { return bits >> i & 1 }
		host := cloud.Host{Pool: []string{"p", "q"}[bit(3)], Cores: int64(1 + bit(4)), Busy: []string{"", "Deployed"}[bit(5)]}
		for i, tag := range []string{"a", "b", "c"} {
			if bit(i) == 1 {
				host.Tags = append(host.Tags, tag)
			}
		}
		for _, host.Zone = range filterZones {
			hosts = append(hosts, host)
		}
	}
	return hosts
}

func TestListingsNeverLoseAHostThatIsAskedFor(t *testing.T) {
	hosts := everyKindOfHost()
	now := time.Unix(1, 0)
	rapid.Check(t, func(t *rapid.T) {
		var done listings
		var sent []hostFilter
		for range 4 {
			selection := drawSelection(t)
			for _, f := range filtersFor(selection, filterZones) {
				rest, at := done.lacking(f, time.Time{}, now)
				sent = append(sent, rest...)
				done = done.with(listing{filter: f, at: at})
			}
			for _, host := range hosts {
				fits := len(selection.Specs) == 0 ||
					slices.ContainsFunc(selection.Specs, func(spec cloud.Spec) bool { return host.Meets(spec.Needs()) })
				hasStatus := selection.Status == cloud.FreeAndBusyHosts || host.Busy == ""
				isInZone := len(selection.Zones) == 0 || slices.Contains(selection.Zones, host.Zone)
				wasListed := slices.ContainsFunc(sent, func(f hostFilter) bool { return f.has(host) })
				if fits && hasStatus && isInZone && !wasListed {
					t.Fatalf("%+v was never listed, in %+v", host, sent)
				}
			}
		}
	})
}

func TestAListingServesOnlyThoseWhoAskedBeforeItBegan(t *testing.T) {
	all := hostFilter{zones: filterZones}
	done := listings{{filter: all, at: time.Unix(10, 0)}}
	for asked, want := range map[int64]int{9: 0, 10: 1} {
		if rest, _ := done.lacking(all, time.Unix(asked, 0), time.Unix(20, 0)); len(rest) != want {
			t.Errorf("asked at %d, it takes %d listings; want %d", asked, len(rest), want)
		}
	}
}
