package schedule

import (
	"maps"
	"math"
	"slices"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// A trait is something that a host has, and that a group may ask for by name.
type trait struct {
	sort traitSort
	name string
}

type traitSort int

const (
	tagTrait traitSort = iota
	spaceTrait
	archTrait
	poolTrait
)

func traitsOf(host cloud.Host) []trait {
	traits := make([]trait, 0, len(host.Tags)+len(host.Spaces)+2)
	for _, tag := range host.Tags {
		traits = append(traits, trait{sort: tagTrait, name: tag})
	}
	for _, space := range host.Spaces {
		traits = append(traits, trait{sort: spaceTrait, name: space})
	}
	return append(traits, trait{sort: archTrait, name: host.Arch}, trait{sort: poolTrait, name: host.Pool})
}

// The points that make up a host's specialness. They do not depend on how scarce a trait is, or a tag
// that names a rack would count for more in a small zone than in a large one.
const (
	commonTraitPoints = 1
	scarceTraitPoints = 2
	farLargerPoints   = 2
)

// specialness rates each free one of inv.Hosts, from 0 for the plainest. It heeds only the free hosts, and
// not their names, so that an inventory and its snapshot agree.
func (inv Inventory) specialness() []int {
	isRated := func(class HostClass) bool { return class.free() > 0 && !class.unsurveyed }
	rated := cloud.Keep(inv.Hosts, isRated)
	ratings := make([]int, len(inv.Hosts))
	if len(rated) == 0 {
		return ratings
	}
	usual := usualAmong(rated)
	fewest := math.MaxInt
	for i, class := range inv.Hosts {
		if isRated(class) {
			ratings[i] = usual.points(class.Host)
			fewest = min(fewest, ratings[i])
		}
	}
	highestIn := map[string]int{}
	for i, class := range inv.Hosts {
		if isRated(class) {
			ratings[i] -= fewest
			highestIn[class.Zone] = max(highestIn[class.Zone], ratings[i])
		}
	}
	// However plain it is, a host that is not free yet must not come before another of its zone.
	for i, class := range inv.Hosts {
		if class.vacating {
			ratings[i] = highestIn[class.Zone]
		}
	}
	return ratings
}

// usualHost is what a fleet's hosts are measured against.
type usualHost struct {
	// isCommon has the traits that most hosts have, and some host of every zone.
	isCommon map[trait]bool
	// A host with more than either is far larger.
	mostCores, mostMemMiB int64
}

func usualAmong(hosts []HostClass) usualHost {
	return usualHost{
		isCommon:   commonTraits(hosts),
		mostCores:  largestUsual(hosts, func(h cloud.Host) int64 { return h.Cores }),
		mostMemMiB: largestUsual(hosts, func(h cloud.Host) int64 { return h.MemMiB }),
	}
}

func (usual usualHost) points(host cloud.Host) int {
	points := 0
	for _, t := range traitsOf(host) {
		if usual.isCommon[t] {
			points += commonTraitPoints
		} else {
			points += scarceTraitPoints
		}
	}
	if host.Cores > usual.mostCores || host.MemMiB > usual.mostMemMiB {
		points += farLargerPoints
	}
	return points
}

func commonTraits(hosts []HostClass) map[trait]bool {
	total := 0
	zones := map[string]bool{}
	hostsWith := map[trait]int{}
	for _, class := range hosts {
		total += class.free()
		zones[class.Zone] = true
		for _, t := range traitsOf(class.Host) {
			hostsWith[t] += class.free()
		}
	}
	zonesWith := map[trait]map[string]bool{}
	for t, n := range hostsWith {
		if 2*n > total {
			zonesWith[t] = map[string]bool{}
		}
	}
	for _, class := range hosts {
		for _, t := range traitsOf(class.Host) {
			if found, mostHaveIt := zonesWith[t]; mostHaveIt {
				found[class.Zone] = true
			}
		}
	}
	isCommon := map[trait]bool{}
	for t, found := range zonesWith {
		isCommon[t] = len(found) == len(zones)
	}
	return isCommon
}

const (
	// farLarger is how many times the median a size must be to count as special.
	farLarger = 3.0
	// clearlyLarger is the least ratio of two sizes that are told apart.
	clearlyLarger = 1.25
)

// largestUsual returns the largest size that is not far above the median. It draws the line only at
// a clear gap, so that hosts which report nearly the same size are never on different sides.
func largestUsual(hosts []HostClass, sizeOf func(cloud.Host) int64) int64 {
	total := 0
	hostsOfSize := map[int64]int{}
	for _, class := range hosts {
		// A size of 0 is one that the cloud does not know.
		if size := sizeOf(class.Host); size > 0 {
			hostsOfSize[size] += class.free()
			total += class.free()
		}
	}
	var median, largest int64
	smaller := 0
	for _, size := range slices.Sorted(maps.Keys(hostsOfSize)) {
		if 2*smaller < total {
			median = size
		}
		if float64(size) >= farLarger*float64(median) && float64(size) >= clearlyLarger*float64(largest) {
			break
		}
		largest = size
		smaller += hostsOfSize[size]
	}
	return largest
}
