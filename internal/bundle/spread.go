package bundle

import (
	"cmp"
	"slices"
)

// usualZones is how many zones most clouds have. So few machines can all be kept apart at once.
const usualZones = 3

// spreadGroups returns the spread group of each machine that hosts a unit, given each application's machines.
//
// A machine can be in only one group, and applications overlap. Grouping by the exact set of applications
// would part a cluster as soon as one of its machines had a dashboard too. Joining all the machines that
// share an application would lose three database hosts among thirty that also compute. So applications
// take their machines in turn, the smallest first, since it is the likeliest to end up in one zone.
// Machines that host the same applications are always taken together.
//
// A group has the name of the application that began it.
func spreadGroups(machinesOf map[string][]string) map[string]string {
	distinct := map[string][]string{}
	for name, machines := range machinesOf {
		distinct[name] = slices.Compact(slices.Sorted(slices.Values(machines)))
	}
	names := sortedKeys(distinct)
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(len(distinct[a]), len(distinct[b])) })

	groupOf := map[string]string{}
	sizes := map[string]int{}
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
