package placement

// The aims of placement, most important first. No gain in one makes up for a
// loss in an earlier one.
const (
	aimPlaced    = iota // machines left over
	aimLimits           // machines that do not help to reach a minimum set by the search
	aimKind             // n²/weight among like machines
	aimGroup            // n²/weight over the group
	aimMoves            // machines moved
	aimSound            // failed hosts used
	aimMovers           // how late in the order of preference the moved machines come
	aimLoad             // the zones' loads
	aimHash             // the zones' places in hash order
	aimSmall            // the hosts' places by size and ID
	aimLeftovers        // how much the machines left over should have been placed
	aims
)

// A cost has one amount per aim, and is compared aim by aim.
type cost [aims]int64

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

func oneIf(condition bool) int64 {
	if condition {
		return 1
	}
	return 0
}
