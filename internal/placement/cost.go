package placement

import "slices"

// The aims of placement, most important first. No gain in one makes up for a
// loss in an earlier one.
const (
	aimPlaced        = iota // machines left unplaced
	aimLimits               // machines that do not help to reach a minimum set by the search
	aimEvenKinds            // n²/weight among like machines
	aimEvenGroup            // n²/weight over the group
	aimFewMoves             // machines moved
	aimAgreement            // how far a pooled solution strays from its guide; 0 in any other
	aimSoundHosts           // failed hosts used
	aimMoveOrder            // how early in the caller's list the machines that stay come
	aimPlainHosts           // the hosts' specialness
	aimLoad                 // the zones' loads
	aimHash                 // the zones' ranks by hash
	aimSmallHosts           // the hosts' ranks by size and ID
	aimUnplacedOrder        // how low the unplaced keys are, and whether they are pinned to a zone
	aimCount
)

// A cost has one amount per aim, and is compared aim by aim. Less is better.
type cost [aimCount]int64

func (c *cost) add(other *cost) {
	for i := range c {
		c[i] += other[i]
	}
}

func (c *cost) subtract(other *cost) {
	for i := range c {
		c[i] -= other[i]
	}
}

func (c *cost) negate() {
	for i := range c {
		c[i] = -c[i]
	}
}

func (c *cost) compare(other *cost) int {
	for i := range c {
		if c[i] < other[i] {
			return -1
		}
		if c[i] > other[i] {
			return 1
		}
	}
	return 0
}

func (c *cost) less(other *cost) bool { return c.compare(other) < 0 }

// lessBefore is less, but heeds only the aims that come before the given one.
func (c *cost) lessBefore(aim int, other *cost) bool { return slices.Compare(c[:aim], other[:aim]) < 0 }

func oneIf(condition bool) int64 {
	if condition {
		return 1
	}
	return 0
}
