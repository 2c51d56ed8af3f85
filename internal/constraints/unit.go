package constraints

import (
	"fmt"
	"strings"
)

// Unit is the unit in which a message gives sizes that it compares. Its value is its size in MiB.
// Nothing that is stored or hashed may use it: FormatSize is for that.
type Unit int64

const (
	mebibytes Unit = 1
	gibibytes Unit = 1024
)

// UnitFor returns the unit for a minimum, and for the sizes that are compared with it.
// The minimum is a whole number of that unit.
func UnitFor(minimumMiB int64) Unit {
	if minimumMiB%int64(gibibytes) == 0 {
		return gibibytes
	}
	return mebibytes
}

// Format writes MiB in the unit, with up to two decimals. It rounds down, so that a size
// below the minimum never looks like enough.
func (u Unit) Format(mib int64) string {
	if u == mebibytes {
		return fmt.Sprintf("%dM", mib)
	}
	whole := mib / int64(gibibytes)
	hundredths := mib % int64(gibibytes) * 100 / int64(gibibytes)
	if hundredths <= 0 {
		return fmt.Sprintf("%dG", whole)
	}
	decimals := strings.TrimSuffix(fmt.Sprintf("%02d", hundredths), "0")
	return fmt.Sprintf("%d.%sG", whole, decimals)
}
