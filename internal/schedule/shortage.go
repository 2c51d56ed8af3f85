package schedule

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/placement"
)

// mostNearMisses is how many hosts a message names as nearly fitting.
const mostNearMisses = 3

func (inv Inventory) freeStatus() string { return cmp.Or(inv.FreeStatus, "free") }

// shortage says why no free host of the zone meets the needs of the group of that name.
func (inv Inventory) shortage(name, zone string, needs []cloud.Need) string {
	text := "no machine is " + inv.freeStatus()
	if misses := inv.nearMisses(zone, needs); misses != "" {
		text = "no " + inv.freeStatus() + " machine " + misses
	}
	return text + inv.busyHosts(name, func(class HostClass) bool { return class.Zone == zone && class.Meets(needs) })
}

// heldByOthers continues a reason with the hosts of the zone that meet the needs, and that other groups hold.
func (inv Inventory) heldByOthers(name, zone string, needs []cloud.Need) string {
	return inv.busyHosts(name, func(class HostClass) bool {
		return class.isOfOtherGroup(name) && class.Zone == zone && class.Meets(needs)
	})
}

func (c HostClass) isOfOtherGroup(name string) bool { return c.Group != "" && c.Group != name }

// busyHosts continues a reason by counting the hosts that fit, by their status and any other group that holds them.
func (inv Inventory) busyHosts(name string, fits func(HostClass) bool) (text string) {
	busy := map[string]int{}
	for _, class := range cloud.Keep(inv.Hosts, fits) {
		status := class.Busy
		if class.isOfOtherGroup(name) {
			status += " for the group " + class.Group
		}
		busy[status] += class.Count
	}
	for _, status := range placement.SortedKeys(busy) {
		if busy[status] == 1 {
			text += "; 1 that fits is " + status
		} else {
			text += fmt.Sprintf("; %d that fit are %s", busy[status], status)
		}
	}
	return text
}

// nearMisses completes "no free machine ..." with the needs, and names the free
// hosts of the zone that come nearest to them. It is empty if none falls short.
func (inv Inventory) nearMisses(zone string, needs []cloud.Need) string {
	var nearest []string
	fewestUnmet := len(needs) + 1
	for _, class := range inv.Hosts {
		if class.Zone != zone || class.Busy != "" || class.unsurveyed {
			continue
		}
		unmet := cloud.Keep(needs, func(need cloud.Need) bool { return !need.Met(class.Host) })
		if len(unmet) > 0 && len(unmet) < fewestUnmet {
			fewestUnmet = len(unmet)
			nearest = nil
		}
		if len(unmet) == fewestUnmet {
			nearest = append(nearest, inv.nearMiss(class.Host, needs, unmet))
		}
	}
	if nearest == nil {
		return ""
	}
	wanted := make([]string, len(needs))
	for i, need := range needs {
		wanted[i] = need.Text
	}
	slices.Sort(nearest)
	nearest = nearest[:min(mostNearMisses, len(nearest))]
	return joinPhrases(wanted, "has ") + "; " + strings.Join(nearest, "; ")
}

// nearMiss names the host, and says how it falls short of the unmet ones among the needs.
func (inv Inventory) nearMiss(host cloud.Host, needs, unmet []cloud.Need) string {
	lacks := make([]string, len(unmet))
	for i, need := range unmet {
		lacks[i] = need.Lack(host)
		if len(needs) == 1 {
			lacks[i] = cmp.Or(need.ShortLack, lacks[i])
		}
	}
	return cmp.Or(host.Name, "one") + " is " + inv.freeStatus() + " " + joinPhrases(lacks, "with ")
}

// joinPhrases lists the phrases, and says a prefix that several share only once, where the first
// of them stood: "has tag gpu and 8 cores, and is in pool lab".
func joinPhrases(phrases []string, prefix string) string {
	var clauses, shared []string
	sharedAt := 0
	for _, phrase := range phrases {
		rest, hasPrefix := strings.CutPrefix(phrase, prefix)
		if !hasPrefix {
			clauses = append(clauses, phrase)
			continue
		}
		if len(shared) == 0 {
			sharedAt = len(clauses)
		}
		shared = append(shared, rest)
	}
	if len(shared) > 0 {
		clauses = slices.Insert(clauses, sharedAt, prefix+joinList(shared, " and "))
	}
	if len(shared) > 1 {
		return joinList(clauses, ", and ")
	}
	return joinList(clauses, " and ")
}

// joinList gives the likes of "a, b and c".
func joinList(items []string, lastSeparator string) string {
	last := len(items) - 1
	if last < 1 {
		return strings.Join(items, "")
	}
	return strings.Join(items[:last], ", ") + lastSeparator + items[last]
}
