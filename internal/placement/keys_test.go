package placement

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestCompareKeysOrdersNaturally(t *testing.T) {
	huge := strings.Repeat("9", 100)
	ascending := []string{
		"", "0", "00", "01", "1", "1a", "2", "10", "db-9", "web", "web-", "web-02", "web-2", "web-2-9", "web-2-10",
		"web-10", "web-" + huge + "8", "web-" + huge + "9", "web-10" + huge, "web-a", "wéb",
	}
	for i, a := range ascending {
		for j, b := range ascending {
			if got, want := cmp.Compare(CompareKeys(a, b), 0), cmp.Compare(i, j); got != want {
				t.Errorf("CompareKeys(%q, %q) has sign %d; want %d", a, b, got, want)
			}
		}
	}
}

func TestCompareKeysIsATotalOrder(t *testing.T) {
	key := rapid.StringOfN(rapid.RuneFrom([]rune("0019-:a")), 0, 5, -1)
	rapid.Check(t, func(t *rapid.T) {
		keys := rapid.SliceOfNDistinct(key, 3, 12, rapid.ID).Draw(t, "keys")
		slices.SortFunc(keys, CompareKeys)
		for i, a := range keys {
			for _, b := range keys[i+1:] {
				if CompareKeys(a, b) >= 0 || CompareKeys(b, a) <= 0 {
					t.Fatalf("%q is sorted, but %q is not below %q", keys, a, b)
				}
			}
		}
	})
}
