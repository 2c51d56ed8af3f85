package placement

import (
	"fmt"
	"maps"
	"slices"
)

// A lot is hosts that no party tells apart: they are in one zone, and fit the same classes.
//
// If the parties together want more of a lot than it has, then in any valid division one of them
// gets less than it wants now. So the search tries each party in turn with one host fewer.

// shareBudget is lower than searchBudget, since every group of an apply may have to spend it in turn.
const shareBudget = searchBudget / 4

// A lotSearch is a branch and bound for the cheapest valid division.
type lotSearch struct {
	*sharing
	lots  [][]string // host IDs
	place map[string]placeInLot
	tried map[string]bool // by the text of the caps
	best  division
}

type placeInLot struct{ lot, position int }

// A share is what one party has of one lot.
type share struct{ party, lot int }

// An option is the cheapest division, valid or not, in which no share exceeds its cap.
type option struct {
	caps map[share]int
	division
}

// search returns the cheapest valid division that it finds, which is best if there is no cheaper one.
func (s *sharing) search(alone, best division) division {
	run := lotSearch{sharing: s, place: map[string]placeInLot{}, tried: map[string]bool{}, best: best}
	run.findLots()
	run.explore(option{caps: map[share]int{}, division: alone})
	return run.best
}

func (run *lotSearch) findLots() {
	likeness := map[string]string{} // by host ID
	number := map[*Class]int{}
	for i, party := range run.parties {
		clear(number)
		for _, machine := range party.Machines {
			if _, isSeen := number[machine.Class]; isSeen {
				continue
			}
			number[machine.Class] = len(number)
			mark := fmt.Sprintf(" %d.%d", i, number[machine.Class])
			for _, h := range machine.Class.Hosts {
				host := party.Problem.Hosts[h]
				if likeness[host.ID] == "" {
					likeness[host.ID] = host.Zone
				}
				likeness[host.ID] += mark
			}
		}
	}
	lotOf := map[string]int{} // by likeness
	for _, id := range SortedKeys(likeness) {
		lot, isKnown := lotOf[likeness[id]]
		if !isKnown {
			lot = len(run.lots)
			lotOf[likeness[id]] = lot
			run.lots = append(run.lots, nil)
		}
		run.place[id] = placeInLot{lot: lot, position: len(run.lots[lot])}
		run.lots[lot] = append(run.lots[lot], id)
	}
}

func (run *lotSearch) explore(o option) {
	wanted := map[share]int{}
	total := make([]int, len(run.lots))
	for i, portion := range o.division {
		for _, id := range portion.hosts() {
			wanted[share{party: i, lot: run.place[id].lot}]++
			total[run.place[id].lot]++
		}
	}
	lot := slices.IndexFunc(indexes(len(total)), func(lot int) bool { return total[lot] > len(run.lots[lot]) })
	if lot == none {
		run.best = cheaper(run.best, run.inTurn(run.handOut(wanted)))
		return
	}

	var options []option
	for i := range run.parties {
		if next, ok := run.withOneFewer(o, share{party: i, lot: lot}, wanted); ok {
			options = append(options, next)
		}
	}
	slices.SortStableFunc(options, func(a, b option) int { return a.cost().compare(b.cost()) })
	for _, next := range options {
		// Lower caps never make a division cheaper.
		if next.cost().less(run.best.cost()) {
			run.explore(next)
		}
	}
}

// withOneFewer caps the share below what is wanted of it. It returns false if that need not or cannot be tried.
func (run *lotSearch) withOneFewer(o option, capped share, wanted map[share]int) (option, bool) {
	if wanted[capped] == 0 || run.work > shareBudget {
		return option{}, false
	}
	next := option{caps: maps.Clone(o.caps), division: slices.Clone(o.division)}
	next.caps[capped] = wanted[capped] - 1
	text := fmt.Sprint(next.caps)
	if run.tried[text] {
		return option{}, false
	}
	run.tried[text] = true
	next.division[capped.party] = run.solve(capped.party, func(id string) bool {
		most, isCapped := next.caps[share{party: capped.party, lot: run.place[id].lot}]
		return !isCapped || run.place[id].position < most
	})
	return next, true
}

// handOut allots each party as many hosts of each lot as it wants.
func (run *lotSearch) handOut(wanted map[share]int) (allotted [][]string) {
	allotted = make([][]string, len(run.parties))
	for lot, left := range run.lots {
		for i := range run.parties {
			n := wanted[share{party: i, lot: lot}]
			allotted[i] = append(allotted[i], left[:n]...)
			left = left[n:]
		}
	}
	return allotted
}
