package schedule

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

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

// suggestCase is the input of Suggest, with whole weights.
type suggestCase struct {
	Name        string
	Weights     map[string]int // has every zone
	Hosts       map[string]int // by zone; nil if the cloud lists none
	Unavailable []string
	Existing    map[string]string
	Keys        []string
}

// drawSuggestCase leaves at least one zone eligible.
func drawSuggestCase(t *rapid.T) suggestCase {
	zones := strings.Split("abcdef", "")[:rapid.IntRange(2, 6).Draw(t, "zones")]
	anyKey := rapid.StringMatching("[a-z]")
	c := suggestCase{
		Name:        rapid.StringMatching("[a-z]{3}").Draw(t, "name"),
		Weights:     map[string]int{},
		Unavailable: rapid.SliceOfNDistinct(rapid.SampledFrom(zones[1:]), 0, len(zones)-1, rapid.ID).Draw(t, "unavailable"),
		Existing:    rapid.MapOfN(anyKey, rapid.SampledFrom(zones), 0, 4).Draw(t, "existing"),
		Keys:        rapid.SliceOfNDistinct(anyKey, 1, 20, rapid.ID).Draw(t, "keys"),
	}
	heaviest := rapid.IntRange(1, 5).Draw(t, "heaviest")
	for _, zone := range zones {
		c.Weights[zone] = rapid.IntRange(1, heaviest).Draw(t, "weight")
	}
	if rapid.Bool().Draw(t, "lists hosts") {
		c.Hosts = map[string]int{}
		for _, zone := range zones {
			c.Hosts[zone] = len(c.Existing) + rapid.IntRange(1, 4).Draw(t, "hosts")
		}
	}
	return c
}

func (c suggestCase) suggest() map[string]string {
	group := Group{Name: c.Name, ZoneWeights: map[string]float64{}}
	inv := Inventory{ListsHosts: c.Hosts != nil}
	for _, name := range slices.Sorted(maps.Keys(c.Weights)) {
		group.ZoneWeights[name] = float64(c.Weights[name])
		zone := cloud.Zone{Name: name}
		if slices.Contains(c.Unavailable, name) {
			zone.Unavailable = "disabled"
		}
		inv.Zones = append(inv.Zones, zone)
		for n := range c.Hosts[name] {
			inv.Hosts = append(inv.Hosts, HostClass{Host: cloud.Host{ID: fmt.Sprint(name, n), Zone: name}, Count: 1})
		}
	}
	return Suggest(group, within(), inv, c.Keys, c.Existing).ZoneByKey
}

func (c suggestCase) allAvailable() suggestCase {
	c.Unavailable = nil
	return c
}

func (c suggestCase) newKeys() []string {
	return cloud.Keep(c.Keys, func(key string) bool { return c.Existing[key] == "" })
}

func (c suggestCase) existingCounts() map[string]int {
	counts := map[string]int{}
	for _, zone := range c.Existing {
		counts[zone]++
	}
	return counts
}

// bestZones lists, in tie order, the zones in which one more key adds least to the sum of n²/weight.
func (c suggestCase) bestZones(counts map[string]int) []string {
	zones := Group{Name: c.Name}.InTieOrder(slices.Collect(maps.Keys(c.Weights)))
	zones = cloud.Keep(zones, func(zone string) bool { return !slices.Contains(c.Unavailable, zone) })
	if withRoom := cloud.Keep(zones, func(zone string) bool { return counts[zone] < c.Hosts[zone] }); len(withRoom) > 0 {
		zones = withRoom
	}
	compare := func(a, b string) int { return (2*counts[a]+1)*c.Weights[b] - (2*counts[b]+1)*c.Weights[a] }
	best := slices.MinFunc(zones, compare)
	return cloud.Keep(zones, func(zone string) bool { return compare(zone, best) == 0 })
}

// Users' instances are in these zones, so no release may change the rule.
func TestWithEveryZoneAvailableEachKeyGetsTheFirstOfTheBestZones(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := drawSuggestCase(t).allAvailable()
		got := c.suggest()
		counts := c.existingCounts()
		for _, key := range c.newKeys() {
			if want := c.bestZones(counts)[0]; got[key] != want {
				t.Fatalf("%s is in %q; want %s", key, got[key], want)
			}
			counts[got[key]]++
		}
	})
}

func TestAddingKeysToASuggestionMovesNoEarlierOne(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := drawSuggestCase(t)
		after := c.suggest()
		c.Keys = c.Keys[:rapid.IntRange(1, len(c.Keys)).Draw(t, "keys before")]
		before := c.suggest()
		for _, key := range c.Keys {
			if before[key] == "" || before[key] != after[key] {
				t.Fatalf("the zones went from %v to %v", before, after)
			}
		}
	})
}

func TestEachKeyGetsOneOfTheBestZones(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := drawSuggestCase(t)
		got := c.suggest()
		counts := c.existingCounts()
		for _, key := range c.newKeys() {
			if best := c.bestZones(counts); !slices.Contains(best, got[key]) {
				t.Fatalf("%s is in %q; want one of %v", key, got[key], best)
			}
			counts[got[key]]++
		}
	})
}

func TestAmongEqualZonesOnlyTheKeysOfUnavailableOnesMove(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := drawSuggestCase(t)
		c.Existing = nil
		c.Hosts = nil
		for zone := range c.Weights {
			c.Weights[zone] = 1
		}
		got := c.suggest()
		for key, usual := range c.allAvailable().suggest() {
			if got[key] != usual && !slices.Contains(c.Unavailable, usual) {
				t.Fatalf("%s moved from %s to %s", key, usual, got[key])
			}
		}
	})
}

// mostThatCanStay tries every way of giving each key in turn one of the best zones.
func (c suggestCase) mostThatCanStay(keys []string, usual map[string]string, counts, known map[string]int) int {
	if len(keys) == 0 {
		return 0
	}
	state := fmt.Sprint(counts)
	if most, ok := known[state]; ok {
		return most
	}
	for _, zone := range c.bestZones(counts) {
		next := maps.Clone(counts)
		next[zone]++
		staying := c.mostThatCanStay(keys[1:], usual, next, known)
		if zone == usual[keys[0]] {
			staying++
		}
		known[state] = max(known[state], staying)
	}
	return known[state]
}

func TestAsManyKeysStayAsBalanceAllows(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := drawSuggestCase(t)
		usual := c.allAvailable().suggest()
		got := c.suggest()
		stayed := cloud.Keep(c.newKeys(), func(key string) bool { return got[key] == usual[key] })
		if most := c.mostThatCanStay(c.newKeys(), usual, c.existingCounts(), map[string]int{}); len(stayed) != most {
			t.Fatalf("%d keys stayed, and %d could: the zones went from %v to %v", len(stayed), most, usual, got)
		}
	})
}
