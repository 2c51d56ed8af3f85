package placement

import (
	"maps"
	"slices"
)

// SortedKeys lists the keys of a map in the natural order of CompareKeys.
func SortedKeys[V any](m map[string]V) []string {
	return slices.SortedFunc(maps.Keys(m), CompareKeys)
}
