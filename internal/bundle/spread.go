package bundle

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"unique"
)

// usualZones is how many zones most clouds have. So few machines can all be kept apart at once.
const usualZones = 3

// largestQuorum is the most machines that an application is taken to need a majority of.
const largestQuorum = 5

// turn says when an application takes its machines.
type turn int

const (
	single turn = iota // It has nothing to keep apart, and only names a machine that is left.
	quorum
	innerPair // Each larger application has both its machines or neither.
	pool
	straddlingPair
)

// spreadGroups returns the spread group of each machine that hosts a unit, given each application's machines.
//
// A machine can be in only one group, and applications overlap. Grouping by the exact set of applications
// would part a cluster as soon as one of its machines had a dashboard too. Joining all the machines that
// share an application would lose three database hosts among thirty that also compute. So applications
// take their machines in turn, starting with the quorums, which stop if one zone has most of them.
// Machines that host the same applications are always taken together.
//
// A group has the name of the application that began it.
func spreadGroups(machinesOf map[string][]string) map[string]string {
	distinct := map[string][]string{}
	for name, machines := range machinesOf {
		distinct[name] = slices.Compact(slices.Sorted(slices.Values(machines)))
	}
	turnOf := turns(distinct)
	overlapOf := quorumOverlaps(distinct, turnOf)
	names := sortedKeys(distinct)
	slices.SortStableFunc(names, func(a, b string) int {
		return cmp.Or(
			cmp.Compare(turnOf[a], turnOf[b]),
			cmp.Compare(len(distinct[a]), len(distinct[b])),
			cmp.Compare(overlapOf[a], overlapOf[b]))
	})

	groupOf := map[string]string{}
	sizes := map[string]int{}
	// A quorum that can still be whole goes before one that has already lost a machine.
	for _, name := range names {
		if free, met := splitByGroup(distinct[name], groupOf); turnOf[name] == quorum && len(met) == 0 {
			for _, key := range free {
				groupOf[key] = name
			}
			sizes[name] = len(free)
		}
	}
	for _, name := range names {
		free, met := splitByGroup(distinct[name], groupOf)
		group := name
		if len(met) == 1 && sizes[met[0]]+len(free) <= usualZones {
			group = met[0]
		} else if len(free) < 2 {
			// One machine has nothing to be kept apart from, so a larger application may have it.
			continue
		}
		for _, key := range free {
			groupOf[key] = group
		}
		sizes[group] += len(free)
	}
	// No application of a machine that is left has begun a group, or has another such machine.
	for _, name := range names {
		free, _ := splitByGroup(distinct[name], groupOf)
		for _, key := range free {
			groupOf[key] = name
		}
	}
	return groupOf
}

// turns needs each application's machines to be distinct.
func turns(machinesOf map[string][]string) map[string]turn {
	largerOn := largerApplications(machinesOf)
	turnOf := map[string]turn{}
	for name, machines := range machinesOf {
		switch {
		case len(machines) < 2:
			turnOf[name] = single
		case len(machines) > largestQuorum:
			turnOf[name] = pool
		case len(machines) > 2:
			turnOf[name] = quorum
		case largerOn[machines[0]] == largerOn[machines[1]]:
			turnOf[name] = innerPair
		default:
			turnOf[name] = straddlingPair
		}
	}
	return turnOf
}

// largerApplications gives each machine a value that is equal where machines host the same applications
// of more than two machines. Comparing two takes no longer if there are thousands of those.
func largerApplications(machinesOf map[string][]string) map[string]unique.Handle[string] {
	namesOn := map[string][]string{}
	for _, name := range sortedKeys(machinesOf) {
		if machines := machinesOf[name]; len(machines) > 2 {
			for _, key := range machines {
				namesOn[key] = append(namesOn[key], name)
			}
		}
	}
	largerOn := map[string]unique.Handle[string]{}
	for key, names := range namesOn {
		largerOn[key] = unique.Make(strings.Join(names, " "))
	}
	return largerOn
}

// quorumOverlaps counts, for each quorum, the machines that it would take from quorums that have other
// machines than its own. It needs each application's machines to be distinct and sorted.
func quorumOverlaps(machinesOf map[string][]string, turnOf map[string]turn) map[string]int {
	quorums := maps.Clone(machinesOf)
	maps.DeleteFunc(quorums, func(name string, _ []string) bool { return turnOf[name] != quorum })
	onMachine := map[string]int{}
	onSet := map[string]int{}
	for _, machines := range quorums {
		onSet[strings.Join(machines, " ")]++
		for _, key := range machines {
			onMachine[key]++
		}
	}
	overlapOf := map[string]int{}
	for name, machines := range quorums {
		for _, key := range machines {
			overlapOf[name] += onMachine[key] - onSet[strings.Join(machines, " ")]
		}
	}
	return overlapOf
}

// splitByGroup returns the machines that have no group, and the groups of the others.
func splitByGroup(machines []string, groupOf map[string]string) (free, groups []string) {
	for _, key := range machines {
		if group, ok := groupOf[key]; ok {
			groups = append(groups, group)
		} else {
			free = append(free, key)
		}
	}
	slices.Sort(groups)
	return free, slices.Compact(groups)
}
