package failover

import "slices"

// strikeLimit is how many strikes make a zone avoided. A failed boot may be chance
// and is not worth an uneven spread, so it earns one. A hang earns them all.
const strikeLimit = 2

// mostFailedHosts bounds what a group stores of its hosts.
const mostFailedHosts = 1000

// Strikes counts, by zone, what went wrong for one key in earlier applies. A hang earns
// more than any zone had before, so that the zone which hung last is avoided most.
type Strikes map[string]int

// Memory is what one apply passes on to the next.
type Memory struct {
	// Strikes has the keys that are still waiting for a new machine.
	Strikes map[string]Strikes
	// FailedHosts lists the hosts whose last boot failed, oldest first.
	FailedHosts []string
}

// worst has each zone's most strikes: one key's experience of a zone is enough for the others.
func (m Memory) worst() Strikes {
	worst := Strikes{}
	for _, strikes := range m.Strikes {
		for zone, n := range strikes {
			worst[zone] = max(worst[zone], n)
		}
	}
	return worst
}

// FailedHosts lists the hosts whose last boot failed, oldest first.
func (h *History) FailedHosts() []string { return slices.Clone(h.failedHosts) }

// HostFailed notes that the host's last boot failed.
func (h *History) HostFailed(host string) {
	h.forgetHost(host)
	h.failedHosts = append(h.failedHosts, host)
	excess := max(0, len(h.failedHosts)-mostFailedHosts)
	h.failedHosts = h.failedHosts[excess:]
}

func (h *History) forgetHost(host string) {
	h.failedHosts = slices.DeleteFunc(h.failedHosts, func(failed string) bool { return failed == host })
}

// Strikes returns what the next apply should know of a key that got no new machine.
func (h *History) Strikes(key string) Strikes {
	strikes := Strikes{}
	for zone, n := range h.remembered[key] {
		if !h.provenZones[zone] {
			strikes[zone] = n
		}
	}
	record := h.recordOf(key)
	for zone := range record.failedBoots {
		strikes[zone]++
	}
	for zone := range record.unanswered {
		// Silence in several zones more likely comes from the cloud as a whole. Taking
		// it for their outage would crowd the group into the zones that are left.
		if len(h.silentZones) == 1 {
			strikes[zone] = h.newestStrikes
		} else {
			strikes[zone]++
		}
	}
	for zone := range record.hung {
		strikes[zone] = h.newestStrikes
	}
	return strikes
}
