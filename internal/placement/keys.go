package placement

import (
	"cmp"
	"strings"
)

// CompareKeys orders keys naturally, so that web-2 comes before web-10. Keys
// that differ only in leading zeros go by their bytes, which makes the order total.
func CompareKeys(a, b string) int {
	var i, j int // how much of a and of b has been compared
	for i < len(a) && j < len(b) {
		if !isDigit(a[i]) || !isDigit(b[j]) {
			if a[i] != b[j] {
				return cmp.Compare(a[i], b[j])
			}
			i++
			j++
			continue
		}
		// Numbers are compared as text, since they may be too long for an int.
		numberA, endA := numberAt(a, i)
		numberB, endB := numberAt(b, j)
		if len(numberA) != len(numberB) {
			return cmp.Compare(len(numberA), len(numberB))
		}
		if order := strings.Compare(numberA, numberB); order != 0 {
			return order
		}
		i = endA
		j = endB
	}
	return cmp.Or(cmp.Compare(len(a)-i, len(b)-j), strings.Compare(a, b))
}

// numberAt returns the run of digits at start, without leading zeros, and where it ends.
func numberAt(s string, start int) (digits string, end int) {
	for start < len(s) && s[start] == '0' {
		start++
	}
	end = start
	for end < len(s) && isDigit(s[end]) {
		end++
	}
	return s[start:end], end
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
