package placement

import "slices"

// Reorder rearranges filled, the zones that Assign gave to like machines in the order of
// their keys, so that as many machines as possible have their zone in wanted, which is
// at least as long. The existing machines must be of the same kind.
//
// Only zones that tie change places, so the first n machines, for every n, are spread as
// evenly as before. A tie has each zone at most once. The first n zones of the result
// therefore depend only on the first n + len(p.Zones) of filled and of wanted.
func Reorder(p Problem, existing []Placed, filled, wanted []string) []string {
	reordered := make([]string, 0, len(filled))
	for _, tie := range splitIntoTies(p, existing, filled) {
		start := len(reordered)
		reordered = append(reordered, shareOut(tie, wanted[start:start+len(tie)])...)
	}
	return reordered
}

// splitIntoTies cuts filled into stretches in which each machine adds the same to unevenness.
func splitIntoTies(p Problem, existing []Placed, filled []string) [][]string {
	stepOf := stepsByName(p, nil)
	counts := map[string]int{}
	for _, machine := range existing {
		counts[machine.Zone]++
	}
	var ties [][]string
	var costOfTie int64
	for _, zone := range filled {
		added := stepOf[zone].costOfNext(counts[zone])
		counts[zone]++
		if len(ties) == 0 || added != costOfTie {
			ties = append(ties, nil)
			costOfTie = added
		}
		last := len(ties) - 1
		ties[last] = append(ties[last], zone)
	}
	return ties
}

// shareOut gives each zone to the first machine that wants it, and the zones that are
// left, in their order, to the other machines.
func shareOut(zones, wanted []string) []string {
	given := make([]string, len(wanted))
	left := slices.Clone(zones)
	for i, zone := range wanted {
		if at := slices.Index(left, zone); at >= 0 {
			given[i] = zone
			left = slices.Delete(left, at, at+1)
		}
	}
	for i := range given {
		if given[i] == "" {
			given[i] = left[0]
			left = left[1:]
		}
	}
	return given
}
