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

// shortage says why no free host of the zone meets the needs.
func (inv Inventory) shortage(zone string, needs []cloud.Need) string {
	text := "no machine is " + inv.freeStatus()
	if misses := inv.nearMisses(zone, needs); misses != "" {
		text = "no " + inv.freeStatus() + " machine " + misses
	}
	busy := map[string]int{}
	for _, class := range inv.Hosts {
		if class.Zone == zone && class.Meets(needs) {
			busy[class.Busy] += class.Count
		}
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
			nearest = append(nearest, inv.nearMiss(class.Host, unmet))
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
	return strings.Join(wanted, " and ") + "; " + strings.Join(nearest, "; ")
}

func (inv Inventory) nearMiss(host cloud.Host, unmet []cloud.Need) string {
	lacks := make([]string, len(unmet))
	for i, need := range unmet {
		lacks[i] = need.Lack(host)
	}
	return cmp.Or(host.Name, "one") + " is " + inv.freeStatus() + " " + strings.Join(lacks, " and ")
}
