package schedule

import (
	"fmt"
	"hash/fnv"
	"maps"
	"slices"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// This file has what only the inventory in private state needs.

// Snapshot returns the inventory in a size fit for state. Like hosts become a
// count, but for the failed ones, which placement tells apart.
func (inv Inventory) Snapshot(failedHosts []string) Inventory {
	classes := map[string]HostClass{}
	for _, class := range inv.Hosts {
		class.Name = ""
		class.Group = ""
		if !slices.Contains(failedHosts, class.ID) {
			class.ID = ""
		}
		likeness := fmt.Sprintf("%#v", class.Host)
		class.Count += classes[likeness].Count
		classes[likeness] = class
	}
	inv.HostsReadAt = time.Time{}
	inv.PartlyRead = nil
	inv.Hosts = nil
	for _, likeness := range slices.Sorted(maps.Keys(classes)) {
		inv.Hosts = append(inv.Hosts, classes[likeness])
	}
	return inv
}

// WithHostsOf is for an inventory that has no hosts. It returns it with those of an earlier one.
func (inv Inventory) WithHostsOf(earlier Inventory) Inventory {
	isListed := cloud.SetOf(inv.Zones.Names())
	inv.Hosts = cloud.Keep(earlier.Hosts, func(class HostClass) bool { return isListed[class.Zone] })
	inv.ImageLimits = earlier.ImageLimits
	inv.BusyHosts = earlier.BusyHosts
	inv.ReadFor = earlier.ReadFor
	inv.Loads = earlier.Loads
	return inv
}

// WithNichesOf returns the inventory with the free hosts of the niches as a later one has them.
func (inv Inventory) WithNichesOf(later Inventory, niches Niches) Inventory {
	isOutdated := inv.freeClassesOf(niches)
	var hosts []HostClass
	for i, class := range inv.Hosts {
		if !isOutdated[&inv.Hosts[i]] {
			hosts = append(hosts, class)
		}
	}
	for class := range later.freeClassesOf(niches) {
		hosts = append(hosts, *class)
	}
	inv.Hosts = hosts
	return inv
}

// Covers reports whether the inventory's hosts were read for each of the demands. For any other,
// it cannot tell a zone that has no such host from one whose hosts were not asked for.
func (inv Inventory) Covers(demands []Demand) bool {
	if len(inv.ReadFor) == 0 {
		return len(inv.Hosts) > 0
	}
	wasRead := cloud.SetOf(inv.ReadFor)
	return wasRead[needsKey(cloud.Spec{})] ||
		!slices.ContainsFunc(demands, func(demand Demand) bool { return !wasRead[needsKey(demand.Spec)] })
}

// needsKey is equal for specs that ask the same of a host. If it changes, a plan only shows fewer zones.
func needsKey(spec cloud.Spec) string {
	hash := fnv.New32a()
	for _, need := range spec.Needs() {
		_, _ = fmt.Fprintln(hash, need.Text) // A hash never fails.
	}
	return fmt.Sprintf("%x", hash.Sum32())
}

func needsKeys(specs []cloud.Spec) []string {
	keys := make([]string, len(specs))
	for i, spec := range specs {
		keys[i] = needsKey(spec)
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}
