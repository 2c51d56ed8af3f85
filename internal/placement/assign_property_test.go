package placement

import (
	"maps"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestAssignMatchesBruteForce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := smallSamples().Draw(t, "sample")
		r := Assign(s.Problem, s.Existing, s.Machines)
		checkSound(t, s, r)
		j := newJudge(s)
		got := j.assignment(r.Spots)
		mayContest := s.mayContest()
		s.eachWay(func(spots map[string]Spot) {
			if len(spots) < len(r.Spots) || s.skewed(spots) {
				return
			}
			score := j.assignment(spots)
			if mayContest && !maps.EqualFunc(spots, r.Spots, func(a, b Spot) bool { return a.Zone == b.Zone }) {
				last := len(score) - 1
				score[last] = got[last] // the size of hosts need not decide between zones
			}
			if slices.Compare(score, got) < 0 {
				t.Fatalf("%v scores %v, but %v scores %v", r.Spots, got, spots, score)
			}
		})
	})
}

func TestAssignIsSoundHoweverShortTheSearch(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := samples(medium).Draw(t, "sample")
		r, _ := assign(s.Problem, s.Existing, s.Machines, pick(t, []int{0, 1, 2000, searchBudget}))
		checkSound(t, s, r)
	})
}

// checkSound checks all that holds of a result whether or not it is the best.
func checkSound(t *rapid.T, s sample, r Result) {
	if err := s.misfit(r.Spots); err != nil {
		t.Fatal(err)
	}
	if s.skewed(r.Spots) {
		t.Fatalf("%v exceeds MaxSkew", r.Spots)
	}
	if len(r.Spots)+len(r.Unplaced) != len(s.Machines) {
		t.Fatalf("%v does not have each machine once", r)
	}
	leftOver := map[*Class]bool{}
	for _, machine := range s.Machines {
		if _, ok := r.Spots[machine.Key]; !ok {
			leftOver[machine.Class] = true
			checkNoRoom(t, s, r, machine)
		} else if leftOver[machine.Class] {
			t.Fatalf("%s was placed, but a lower key of its class was not", machine.Key)
		}
	}
}

func checkNoRoom(t *rapid.T, s sample, r Result, machine Machine) {
	reasons := r.Unplaced[machine.Key]
	if !slices.EqualFunc(reasons, s.Zones, func(r Reason, z Zone) bool { return r.Zone == z.Name && r.Text != "" }) {
		t.Fatalf("%s has reasons %q; want one for each zone", machine.Key, reasons)
	}
	more := maps.Clone(r.Spots)
	for _, spot := range s.options(machine.Class) {
		more[machine.Key] = spot
		if !s.skewed(more) && s.misfit(more) == nil {
			t.Fatalf("%s was left unplaced, but could have %v", machine.Key, spot)
		}
	}
}

func TestAssignIgnoresTheOrderOfItsInput(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := samples(medium).Draw(t, "sample")
		other := reordered(t, s)
		want := Assign(s.Problem, s.Existing, s.Machines)
		if got := Assign(other.Problem, other.Existing, shuffle(t, other.Machines)); !reflect.DeepEqual(got, want) {
			t.Fatalf("got %v; in another order, %v", got, want)
		}
	})
}

func TestAssignMovesNoKeyWhenAHigherOneIsAdded(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := samples(medium).Draw(t, "sample")
		s.MaxSkew = 0
		machines := like("web", medium.machines, drawClasses(t, s.Problem, 1)[0])
		fewer := machines[:upTo(t, len(machines))]
		before, after := Assign(s.Problem, s.Existing, fewer), Assign(s.Problem, s.Existing, machines)
		for _, machine := range fewer {
			if was, is := before.Spots[machine.Key], after.Spots[machine.Key]; was != is {
				t.Fatalf("%s went from %v to %v", machine.Key, was, is)
			}
		}
	})
}
