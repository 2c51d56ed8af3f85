package placement

import (
	"testing"

	"pgregory.net/rapid"
)

func TestUneven(t *testing.T) {
	ab := []string{"a", "b"}
	tests := map[string]struct {
		weights map[string]float64
		counts  counts
		zones   []string
		want    bool
	}{
		"no zones":                     {counts: counts{"a": 5}},
		"no machines":                  {zones: ab},
		"one zone":                     {counts: counts{"a": 5}, zones: []string{"a"}},
		"one apart":                    {counts: counts{"a": 2, "b": 1}, zones: ab},
		"two apart":                    {counts: counts{"a": 2}, zones: ab, want: true},
		"apart only from another zone": {counts: counts{"a": 1, "b": 1, "c": 9}, zones: ab},
		"in the ratio of the weights":  {weights: map[string]float64{"a": 3}, counts: counts{"a": 6, "b": 2}, zones: ab},
		"equal despite the weights":    {weights: map[string]float64{"a": 3}, counts: counts{"a": 4, "b": 4}, zones: ab, want: true},
		"a tie that floats would miss": {weights: map[string]float64{"a": 0.1, "b": 0.3}, counts: counts{"a": 1, "b": 1}, zones: ab},
		"that tie from the other side": {weights: map[string]float64{"a": 0.1, "b": 0.3}, counts: counts{"b": 2}, zones: ab},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			if got := Uneven(weighted(tt.weights), tt.counts, tt.zones); got != tt.want {
				t.Errorf("got %v; want %v", got, tt.want)
			}
		})
	}
}

func TestUnevenAgreesWithRebalance(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := drawProblem(t, medium)
		p.ListsHosts, p.Hosts = false, nil
		have := counts{}
		for _, z := range p.Zones {
			have[z.Name] = upTo(t, 4)
		}
		moves := Rebalance(p, nil, living(newClass(p, "web"), have))
		if got := Uneven(p, have, zoneNames(p)); got != (len(moves) > 0) {
			t.Fatalf("Uneven(%v) = %v, but the moves are %v", have, got, moves)
		}
	})
}
