package placement

import (
	"cmp"
	"slices"
	"strings"
)

// A host is a Host as the model holds it.
type host struct {
	id       string
	failed   bool
	sizeRank int64 // among the hosts of all zones, by size and then ID
}

func (h host) cost() cost {
	return cost{aimSoundHosts: oneIf(h.failed), aimSmallHosts: h.sizeRank}
}

// A hostIndex locates a host in the model, at zones[zone].hosts[host].
type hostIndex struct{ zone, host int }

// addHostsToZones gives each zone its hosts, best first: those that have not failed,
// and then the smaller. It returns where each of hosts went. The zone is none for a
// host whose zone the problem does not list.
func addHostsToZones(zones []zone, hosts []Host) []hostIndex {
	bySize := indexes(len(hosts))
	slices.SortFunc(bySize, func(a, b int) int {
		if hosts[a].Size != hosts[b].Size {
			return cmp.Compare(hosts[a].Size, hosts[b].Size)
		}
		return strings.Compare(hosts[a].ID, hosts[b].ID)
	})
	indexOf := make([]hostIndex, len(hosts))
	for _, failed := range []bool{false, true} {
		for rank, i := range bySize {
			if hosts[i].Failed != failed {
				continue
			}
			z, ok := findZone(zones, hosts[i].Zone)
			if !ok || !zones[z].listed {
				indexOf[i].zone = none
				continue
			}
			indexOf[i] = hostIndex{zone: z, host: len(zones[z].hosts)}
			zones[z].hosts = append(zones[z].hosts, host{id: hosts[i].ID, failed: failed, sizeRank: int64(rank)})
		}
	}
	return indexOf
}
