package placement

import (
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// living returns movable machines keyed like those of placed.
func living(c *Class, in counts) []Movable {
	var out []Movable
	for _, machine := range placed(c.Kind, in) {
		out = append(out, Movable{Machine{machine.Key, c}, machine.Zone})
	}
	return out
}

func TestRebalance(t *testing.T) {
	ab, abc := problem("a", "b"), problem("a", "b", "c")
	web := newClass(abc, "web")
	oneHost := abc.withFree(counts{"c": 1})
	twoHosts := abc.withFree(counts{"b": 1, "c": 1})
	heavy := weighted(map[string]float64{"a": 1, "b": 3})
	loaded := Problem{Zones: []Zone{{"a", 1, 2}, {"b", 1, 9}, {"c", 1, 5}}}
	chain := func(p Problem) []Movable {
		return slices.Concat(living(newClass(p, "web", "a", "b"), counts{"a": 2}), living(newClass(p, "web", "b", "c"), counts{"b": 1}))
	}
	tests := map[string]struct {
		p       Problem
		fixed   []Placed
		movable []Movable
		want    []Move
	}{
		"has nothing to move":         {p: abc, fixed: placed("web", counts{"a": 3})},
		"leaves an even group alone":  {p: abc, movable: living(web, counts{"a": 2, "b": 1, "c": 1})},
		"makes no move for tie order": {p: loaded, movable: living(web, counts{"a": 1, "b": 2, "c": 1})},
		"keeps out of a closed zone":  {p: abc, movable: living(newClass(abc, "web").full("c"), counts{"a": 2, "b": 2})},
		"lets machines stay in closed and unlisted zones": {
			p: ab, movable: living(newClass(ab, "web").full("a"), counts{"a": 1, "b": 1, "gone": 1}),
		},
		"moves the earliest of equal choices": {
			p: abc, movable: slices.Concat(living(web, counts{"b": 2}), living(web, counts{"a": 2})),
			want: []Move{{"web-b-0", Spot{Zone: "c"}}},
		},
		"picks among equal targets by tie order": {
			p: loaded, movable: living(web, counts{"a": 2}), want: []Move{{"web-a-0", Spot{Zone: "c"}}},
		},
		"counts fixed machines": {
			p: ab, fixed: placed("web", counts{"a": 5}), movable: living(newClass(ab, "web"), counts{"a": 1, "b": 1}),
			want: []Move{{"web-a-0", Spot{Zone: "b"}}},
		},
		"follows weights": {
			p: heavy, movable: living(newClass(heavy, "web"), counts{"a": 2, "b": 2}), want: []Move{{"web-a-0", Spot{Zone: "b"}}},
		},
		"spreads like machines in an even group": {
			p: ab, movable: slices.Concat(living(newClass(ab, "db"), counts{"a": 2}), living(newClass(ab, "web"), counts{"b": 2})),
			want: []Move{{"db-a-0", Spot{Zone: "b"}}, {"web-b-0", Spot{Zone: "a"}}},
		},
		"puts the most useful move first": {
			p: ab, movable: slices.Concat(living(newClass(ab, "db"), counts{"a": 2}), living(newClass(ab, "web"), counts{"a": 4})),
			want: []Move{{"web-a-0", Spot{Zone: "b"}}, {"db-a-0", Spot{Zone: "b"}}, {"web-a-1", Spot{Zone: "b"}}},
		},
		"goes only as far as free hosts allow": {
			p: oneHost, movable: living(newClass(oneHost, "web"), counts{"a": 6}), want: []Move{{"web-a-0", Spot{"c", "host-c-0"}}},
		},
		"moves one machine to make way for another": {
			p: twoHosts, movable: chain(twoHosts),
			want: []Move{{"web-a-0", Spot{"b", "host-b-0"}}, {"web-b-0", Spot{"c", "host-c-0"}}},
		},
		"does not count on a host that a move vacates": {p: oneHost, movable: chain(oneHost)},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			if got := Rebalance(tt.p, tt.fixed, tt.movable); !slices.Equal(got, tt.want) {
				t.Errorf("got %v; want %v", got, tt.want)
			}
		})
	}
}

func targets(moves []Move) map[string]Spot {
	spots := map[string]Spot{}
	for _, move := range moves {
		spots[move.Key] = move.To
	}
	return spots
}

func TestRebalanceMatchesBruteForce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := smallSamples().Draw(t, "sample")
		movable := drawStartZones(t, s)
		moves := Rebalance(s.Problem, s.Existing, movable)
		if err := s.misfit(targets(moves)); err != nil || len(targets(moves)) != len(moves) {
			t.Fatalf("%v are not valid moves: %v", moves, err)
		}
		j := newJudge(s)
		got := j.moves(movable, targets(moves))
		s.eachWay(func(spots map[string]Spot) {
			if score := j.moves(movable, spots); slices.Compare(score, got) < 0 {
				t.Fatalf("%v scores %v, but %v scores %v", moves, got, spots, score)
			}
		})
	})
}

func TestRebalanceSettlesInOneRound(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := samples(medium).Draw(t, "sample")
		movable := drawStartZones(t, s)
		moved := targets(Rebalance(s.Problem, s.Existing, movable))
		if err := s.misfit(moved); err != nil {
			t.Fatal(err)
		}
		used := slices.Collect(maps.Values(moved))
		for i, machine := range movable {
			class := *machine.Class
			class.Hosts = slices.DeleteFunc(slices.Clone(class.Hosts), func(h int) bool {
				return slices.Contains(used, Spot{s.Hosts[h].Zone, s.Hosts[h].ID})
			})
			movable[i].Class = &class
			if to, ok := moved[machine.Key]; ok {
				movable[i].Zone = to.Zone
			}
		}
		if again := Rebalance(s.Problem, s.Existing, movable); len(again) > 0 {
			t.Fatalf("after %v it still wants %v", moved, again)
		}
	})
}

func TestRebalanceHeedsOnlyTheOrderOfMovable(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := samples(medium).Draw(t, "sample")
		movable := drawStartZones(t, s)
		want := Rebalance(s.Problem, s.Existing, movable)
		other := reordered(t, s)
		for i := range movable {
			movable[i].Machine = other.Machines[i]
		}
		if got := Rebalance(other.Problem, other.Existing, movable); !slices.Equal(got, want) {
			t.Fatalf("got %v; in another order, %v", got, want)
		}
	})
}
