package placement

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestShrink(t *testing.T) {
	in := func(zone string, keys ...string) []Placed {
		var out []Placed
		for _, key := range keys {
			out = append(out, Placed{Key: key, Zone: zone})
		}
		return out
	}
	tier := func(parts ...[]Placed) [][]Placed { return [][]Placed{slices.Concat(parts...)} }
	tests := map[string]struct {
		weights map[string]float64
		tiers   [][]Placed
		n       int
		want    []string
	}{
		"takes nothing when asked for none": {tiers: tier(in("a", "0"))},
		"takes all when there are too few":  {tiers: tier(in("a", "0", "1")), n: 5, want: []string{"1", "0"}},
		"takes from the fullest zone":       {tiers: tier(in("a", "0", "1"), in("b", "2")), n: 1, want: []string{"1"}},
		"breaks ties by the highest key":    {tiers: tier(in("a", "w-2", "w-10"), in("b", "w-9", "w-3")), n: 3, want: []string{"w-10", "w-9", "w-3"}},
		"counts machines that stay":         {tiers: append(tier(in("a", "0"), in("b", "1", "2")), in("a", "7", "8")), n: 1, want: []string{"0"}},
		"takes machines with no zone first": {tiers: tier(in("a", "2", "3", "4"), in("", "0", "1")), n: 3, want: []string{"1", "0", "4"}},
		"exhausts a tier before the next":   {tiers: [][]Placed{in("b", "0"), nil, in("a", "1", "2"), in("", "3")}, n: 2, want: []string{"0", "2"}},
		"counts later tiers":                {tiers: [][]Placed{slices.Concat(in("a", "0"), in("b", "1")), in("a", "2")}, n: 1, want: []string{"0"}},
		"follows weights": {
			weights: map[string]float64{"a": 1, "b": 3}, tiers: tier(in("a", "0", "1"), in("b", "2", "3", "4")), n: 1, want: []string{"1"},
		},
		"gives an unlisted zone weight 1": {
			weights: map[string]float64{"a": 0.25}, tiers: tier(in("a", "0"), in("gone", "1", "2", "3")), n: 2, want: []string{"3", "0"},
		},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			if got := Shrink(weighted(tt.weights), tt.tiers, tt.n); !slices.Equal(got, tt.want) {
				t.Errorf("got %v; want %v", got, tt.want)
			}
		})
	}
}

func TestShrinkLeavesTheMostEvenGroup(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := samples(medium).Draw(t, "sample")
		cut, n := upTo(t, len(s.Existing)), upTo(t, medium.machines)
		stay, candidates := s.Existing[:cut], s.Existing[cut:]
		n = min(n, len(candidates))
		keys := Shrink(s.Problem, [][]Placed{candidates, stay}, n)
		if other := Shrink(s.Problem, [][]Placed{shuffle(t, candidates), shuffle(t, stay)}, n); !slices.Equal(keys, other) {
			t.Fatalf("got %v; in another order, %v", keys, other)
		}
		kept := slices.DeleteFunc(slices.Clone(candidates), func(m Placed) bool { return slices.Contains(keys, m.Key) })
		if len(keys) != n || len(candidates)-len(kept) != n {
			t.Fatalf("got %v; want %d different candidates", keys, n)
		}
		// The measure is convex, so a choice that no single exchange improves is the best.
		_, got := s.unevenness(slices.Concat(stay, kept))
		for _, removed := range candidates {
			for i := range kept {
				_, other := s.unevenness(slices.Concat(stay, kept[:i], []Placed{removed}, kept[i+1:]))
				if other < got && slices.Contains(keys, removed.Key) {
					t.Fatalf("removing %v instead of %v would be more even", kept[i], removed)
				}
			}
		}
	})
}
