package placement

import (
	"cmp"
	"strings"
)

// CompareKeys orders keys naturally, so that web-2 comes before web-10. Keys
// that differ only in leading zeros go by their bytes, which makes the order total.
func CompareKeys(a, b string) int {
	i, j := 0, 0
	for i < len(a) && j < len(b) {
		if !isDigit(a[i]) || !isDigit(b[j]) {
			if a[i] != b[j] {
				return cmp.Compare(a[i], b[j])
			}
			i, j = i+1, j+1
			continue
		}
		var x, y string
		x, i = number(a, i)
		y, j = number(b, j)
		if len(x) != len(y) {
			return cmp.Compare(len(x), len(y))
		}
		if order := strings.Compare(x, y); order != 0 {
			return order
		}
	}
	return cmp.Or(cmp.Compare(len(a)-i, len(b)-j), strings.Compare(a, b))
}

// number returns the run of digits at start, less leading zeros, and where it ends.
func number(s string, start int) (digits string, end int) {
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
