package cloud

// Keep returns a new list of the items that are wanted, with no room to spare. It is nil only if items is.
func Keep[T any](items []T, wanted func(T) bool) []T {
	if items == nil {
		return nil
	}
	positions := make([]int, 0, 16)
	for i, item := range items {
		if wanted(item) {
			positions = append(positions, i)
		}
	}
	kept := make([]T, len(positions))
	for i, at := range positions {
		kept[i] = items[at]
	}
	return kept
}

// SetOf indexes IDs.
func SetOf(ids []string) map[string]bool {
	set := make(map[string]bool, len(ids))
	for _, id := range ids {
		set[id] = true
	}
	return set
}

// TrueFirst compares two conditions for a sort.
func TrueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	default:
		return 1
	}
}

// FalseFirst is the reverse of TrueFirst.
func FalseFirst(a, b bool) int { return TrueFirst(b, a) }
