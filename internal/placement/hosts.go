package placement

import (
	"cmp"
	"slices"
	"strings"
)

// A host is a Host as the model holds it.
type host struct {
	id          string
	failed      bool
	specialness int64
	sizeRank    int64 // among the hosts of all zones, by size and then ID
}

func (h host) cost() cost {
	return cost{aimSoundHosts: oneIf(h.failed), aimPlainHosts: h.specialness, aimSmallHosts: h.sizeRank}
}

// compare orders hosts as their costs do.
func (h host) compare(other host) int {
	return cmp.Or(
		cmp.Compare(oneIf(h.failed), oneIf(other.failed)),
		cmp.Compare(h.specialness, other.specialness),
		cmp.Compare(h.sizeRank, other.sizeRank),
	)
}

// A hostIndex locates a host in the model, at zones[zone].hosts[host].
type hostIndex struct{ zone, host int }

// addHostsToZones gives each zone its hosts, best first: those that have not failed,
// then the less special, then the smaller. It returns where each of hosts went. The zone
// is none for a host whose zone the problem does not list.
func addHostsToZones(zones []zone, hosts []Host) []hostIndex {
	bySize := indexes(len(hosts))
	slices.SortFunc(bySize, func(a, b int) int {
		if hosts[a].Size != hosts[b].Size {
			return cmp.Compare(hosts[a].Size, hosts[b].Size)
		}
		return strings.Compare(hosts[a].ID, hosts[b].ID)
	})
	ranked := make([]host, len(hosts))
	for rank, i := range bySize {
		given := hosts[i]
		ranked[i] = host{
			id: given.ID, failed: given.Failed, specialness: int64(given.Specialness), sizeRank: int64(rank),
		}
	}
	bestFirst := bySize
	slices.SortFunc(bestFirst, func(a, b int) int { return ranked[a].compare(ranked[b]) })

	indexOf := make([]hostIndex, len(hosts))
	for _, i := range bestFirst {
		z, ok := findZone(zones, hosts[i].Zone)
		if !ok || !zones[z].listed {
			indexOf[i].zone = none
			continue
		}
		indexOf[i] = hostIndex{zone: z, host: len(zones[z].hosts)}
		zones[z].hosts = append(zones[z].hosts, ranked[i])
	}
	return indexOf
}
