package placement

import (
	"cmp"
	"maps"
	"slices"
)

// Shrink returns the keys of n machines to remove, or of every candidate if there
// are fewer, in the order chosen. It exhausts each tier before the next. Within a
// tier, machines with no zone go first; then it takes from the fullest zone,
// counting the candidates of all tiers that are not yet removed. The highest key breaks ties.
// Of p it uses only the weights; a zone that p does not list weighs 1.
// It takes the machines to be of one kind.
func Shrink(p Problem, tiers [][]Placed, n int) []string {
	counts := map[string]int{}
	for _, machine := range slices.Concat(tiers...) {
		counts[machine.Zone]++
	}
	stepOf := stepsByName(p, slices.Collect(maps.Keys(counts)))

	var removed []string
	for _, tier := range tiers {
		keys := keysByZone(tier)
		for len(removed) < n && len(keys) > 0 {
			zone := nextToShrink(keys, counts, stepOf)
			removed = append(removed, keys[zone][0])
			counts[zone]--
			keys[zone] = keys[zone][1:]
			if len(keys[zone]) == 0 {
				delete(keys, zone)
			}
		}
	}
	return removed
}

// keysByZone lists each zone's keys from the highest down.
func keysByZone(machines []Placed) map[string][]string {
	keys := map[string][]string{}
	for _, machine := range machines {
		keys[machine.Zone] = append(keys[machine.Zone], machine.Key)
	}
	for _, list := range keys {
		slices.SortFunc(list, func(a, b string) int { return CompareKeys(b, a) })
	}
	return keys
}

// nextToShrink returns the zone to take a machine from, among those that have keys.
func nextToShrink(keys map[string][]string, counts map[string]int, stepOf map[string]step) string {
	if len(keys[""]) > 0 {
		return ""
	}
	return slices.MaxFunc(slices.Collect(maps.Keys(keys)), func(a, b string) int {
		savedInA := stepOf[a].costOfNext(counts[a] - 1)
		savedInB := stepOf[b].costOfNext(counts[b] - 1)
		return cmp.Or(
			cmp.Compare(savedInA, savedInB),
			CompareKeys(keys[a][0], keys[b][0]),
		)
	})
}
