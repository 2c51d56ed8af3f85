package provider

import (
	"fmt"
	"strconv"
	"strings"
)

// This file lays out lists from which nothing may be left out.

// mostAtStake is how many stakes get a line each.
const mostAtStake = 100

// A stake is a machine or a volume that must be named, however many there are.
type stake struct {
	line string
	// In a long list it has only its name, among those that have the same remark.
	name, remark string
}

// stakeList gives the first stakes a line each, and names the rest.
func stakeList(stakes []stake) string {
	var lines, remarks []string
	namesByRemark := map[string][]string{}
	for i, s := range stakes {
		if i < mostAtStake {
			lines = append(lines, s.line)
			continue
		}
		if namesByRemark[s.remark] == nil {
			remarks = append(remarks, s.remark)
		}
		namesByRemark[s.remark] = append(namesByRemark[s.remark], s.name)
	}
	for _, remark := range remarks {
		names := namesByRemark[remark]
		rest := fmt.Sprintf("and %d more, %s", len(names), strings.Join(inRanges(names), ", "))
		if remark != "" {
			rest += ": " + remark
		}
		lines = append(lines, wrapped([]string{rest})...)
	}
	return indented(lines)
}

// inRanges writes three or more names that count up as one, as in "web-4 to web-9".
func inRanges(names []string) []string {
	var ranges []string
	for len(names) > 0 {
		n := 1
		for n < len(names) && names[n] == successor(names[n-1]) {
			n++
		}
		if n >= 3 {
			ranges = append(ranges, names[0]+" to "+names[n-1])
		} else {
			ranges = append(ranges, names[:n]...)
		}
		names = names[n:]
	}
	return ranges
}

// successor adds one to the number that ends the name. It is empty if none does.
func successor(name string) string {
	stem := strings.TrimRight(name, "0123456789")
	digits := name[len(stem):]
	number, err := strconv.Atoi(digits)
	if err != nil {
		return ""
	}
	return fmt.Sprintf("%s%0*d", stem, len(digits), number+1)
}
