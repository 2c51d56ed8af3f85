package constraints

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

const (
	units      = "MGTP"  // each is 2¹⁰ times the one before
	maxSizeMiB = 1 << 40 // 1024P
)

// sizePattern captures the number, and the first letter of the unit if there is one.
var sizePattern = regexp.MustCompile(`^(\d+\.?\d*|\.\d+)(?:([MGTP])(?:I?B|I)?)?$`)

// parseSize reads a size such as 512, 8g or 1.5GiB as MiB, rounding up.
func parseSize(text string) (int64, error) {
	match := sizePattern.FindStringSubmatch(strings.ToUpper(text))
	if match == nil {
		return 0, fmt.Errorf("%q is not a size; write MiB as a plain number, or add M, G, T or P, as in 8G or 1.5T", text)
	}
	number, err := strconv.ParseFloat(match[1], 64)
	unit := strings.Index(units, match[2]) // 0, as for M, if there is none
	mib := math.Ceil(math.Ldexp(number, 10*unit))
	if err != nil || mib > maxSizeMiB {
		return 0, fmt.Errorf("%q is over the limit of %s", text, FormatSize(maxSizeMiB))
	}
	return int64(mib), nil
}

// FormatSize writes MiB in the largest unit that keeps the number whole.
func FormatSize(mib int64) string {
	unit := 0
	for mib != 0 && mib%1024 == 0 && unit < len(units)-1 {
		mib /= 1024
		unit++
	}
	return strconv.FormatInt(mib, 10) + units[unit:unit+1]
}
