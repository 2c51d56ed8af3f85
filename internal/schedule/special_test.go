package schedule

import (
	"fmt"
	"strings"
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/placement"
)

// hostsLike has the hosts in the zones that their IDs start with.
func hostsLike(hosts ...cloud.Host) Inventory {
	inv := withHosts("")
	for _, host := range hosts {
		host.Zone = host.ID[:1]
		inv.Hosts = append(inv.Hosts, HostClass{Host: host, Count: 1})
	}
	return inv
}

func tagged(id string, tags ...string) cloud.Host { return cloud.Host{ID: id, Tags: tags} }

func sized(id string, cores, memMiB int64) cloud.Host {
	return cloud.Host{ID: id, Cores: cores, MemMiB: memMiB}
}

// firstChoices lists the spots that the one machine of many differently named groups gets.
func firstChoices(inv Inventory, part func(placement.Spot) string) string {
	chosen := map[string]bool{}
	for i := range 40 {
		group := groupOf(nil)
		group.Name = fmt.Sprint("group", i)
		chosen[part(New(group, inv).Place(nil, requestsFor(1, Request{}), nil).Spots["0"])] = true
	}
	return strings.Join(placement.SortedKeys(chosen), " ")
}

func hostOf(spot placement.Spot) string { return spot.Host }
func zoneOf(spot placement.Spot) string { return spot.Zone }

func TestAFlexibleMachineTakesTheLeastSpecialHost(t *testing.T) {
	type hosts = []cloud.Host
	tests := map[string]struct {
		hosts hosts
		want  string
	}{
		"one more tag":    {hosts{tagged("a1", "x", "gpu"), tagged("b1", "x"), tagged("c1", "x")}, "b1 c1"},
		"within a zone":   {hosts{tagged("a1", "gpu"), sized("a2", 8, 0)}, "a2"},
		"a scarcer tag":   {hosts{tagged("a1", "gpu"), tagged("a2", "x"), tagged("b1", "x")}, "a2 b1"},
		"a tag most have": {hosts{tagged("a1", "gpu"), tagged("b1", "gpu"), tagged("b2")}, "b2"},
		"a space":         {hosts{{ID: "a1", Spaces: []string{"dmz"}}, {ID: "b1"}}, "b1"},
		"an architecture": {hosts{{ID: "a1", Arch: "arm64"}, {ID: "a2", Arch: "amd64"}, {ID: "b1", Arch: "amd64"}}, "a2 b1"},
		"a pool":          {hosts{{ID: "a1", Pool: "lab"}, {ID: "a2", Pool: "all"}, {ID: "b1", Pool: "all"}}, "a2 b1"},
		"far more cores":  {hosts{sized("a1", 24, 8000), sized("b1", 8, 8000)}, "b1"},
		"far more memory": {hosts{sized("a1", 8, 64000), sized("b1", 8, 8000), sized("c1", 8, 16000)}, "b1 c1"},
		"a tag besides the rack's": {
			hosts{tagged("a1", "rack-a", "gpu"), tagged("b1", "rack-b"), tagged("c1", "rack-c")}, "b1 c1",
		},

		"twice the size ties":     {hosts{sized("a1", 16, 32000), sized("b1", 8, 16000), sized("c1", 8, 15900)}, "a1 b1 c1"},
		"an unknown size ties":    {hosts{sized("a1", 0, 0), sized("a2", 0, 0), sized("b1", 8, 16000)}, "a1 b1"},
		"a much smaller one ties": {hosts{sized("a1", 1, 1000), sized("b1", 8, 16000), sized("c1", 8, 16000)}, "a1 b1 c1"},
		"nearly equal large ones tie": {
			hosts{sized("a1", 8, 1000), sized("a2", 8, 1000), sized("b1", 8, 2990), sized("c1", 8, 3010)}, "a1 b1 c1",
		},
		"racks tie, however large": {
			hosts{tagged("a1", "ra"), tagged("a2", "ra"), tagged("a3", "ra"), tagged("b1", "rb"), tagged("c1", "rc")}, "a1 b1 c1",
		},
		"halls that span zones tie": {hosts{tagged("a1", "east"), tagged("b1", "east"), tagged("c1", "west")}, "a1 b1 c1"},
	}
	for name, tt := range tests {
		inv := hostsLike(tt.hosts...)
		equal(t, name, firstChoices(inv, hostOf), tt.want)

		inv.Hosts = append(inv.Hosts, HostClass{Host: cloud.Host{ID: "c9", Zone: "c", Busy: "Deployed", Cores: 1}, Count: 9})
		equal(t, name+", by a snapshot that has busy hosts too",
			firstChoices(inv.Snapshot(nil), zoneOf), firstChoices(hostsLike(tt.hosts...), zoneOf))
	}
}

func TestSpecialHostsYieldToEvennessAndCauseNoMove(t *testing.T) {
	s := New(groupOf(nil), hostsLike(tagged("a1", "gpu"), tagged("b1"), tagged("b2"), tagged("c1"), tagged("c2")))
	equal(t, "the zones of three", zonesOf(s.Place(nil, requestsFor(3, Request{}), nil)), "abc")
	equal(t, "the moves", s.Forecast(machinesIn("aabc")).Moves([]string{"m0", "m1", "m2", "m3"}), nil)
}

func TestAPlainHostThatIsNotFreeYetComesLastInItsZone(t *testing.T) {
	inv := hostsLike(tagged("a1"), tagged("a2", "gpu")).Vacating([]placement.Spot{{Zone: "a", Host: "a1"}})
	equal(t, "the host", firstChoices(inv, hostOf), "a2")
}

func TestAHostThatIsKnownOnlyByItsIDDoesNotFavourItsZone(t *testing.T) {
	inv := hostsLike(tagged("b1", "rb"), tagged("c1", "rc")).Freed([]placement.Spot{{Zone: "a", Host: "a1"}})
	equal(t, "the hosts", firstChoices(inv, hostOf), "a1 b1 c1")
}

func TestANewTagChangesNoSuggestion(t *testing.T) {
	suggest := func(inv Inventory) Suggestion { return Suggest(groupOf(nil), within(), inv, []string{"0"}, nil) }
	want := suggest(withHosts("a1 b1 c1"))
	for i := range 3 {
		inv := withHosts("a1 b1 c1")
		inv.Hosts[i].Tags = []string{"gpu"}
		equal(t, "the suggestion", suggest(inv), want)
	}
}
