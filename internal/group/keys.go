package group

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/zoned/terraform-provider-zoned/internal/placement"
)

// NumberedKey returns the key of a sized group's n-th member.
func NumberedKey(name string, n int) string { return name + "-" + strconv.Itoa(n) }

// IsNumbered reports whether the key is one that a sized group could have.
func IsNumbered(name, key string) bool {
	n, err := strconv.Atoi(strings.TrimPrefix(key, name+"-"))
	return err == nil && n >= 0 && key == NumberedKey(name, n)
}

// PinnedError says that the configuration would remove pinned members.
type PinnedError struct{ Keys []string }

func (e *PinnedError) Error() string {
	return fmt.Sprintf("the change would remove pinned machines: %s", strings.Join(e.Keys, ", "))
}

// chooseKeys returns the keys that the group will have. known is false if they
// depend on an input that is unknown.
func chooseKeys(d Desired, s State) (keys []string, known bool) {
	if d.KeysUnknown {
		return nil, false
	}
	if !d.Sized {
		return SortedKeys(d.ByKey), true
	}
	keys = slices.DeleteFunc(s.Keys(), func(key string) bool { return !IsNumbered(d.Name, key) })
	if excess := len(keys) - d.Size; excess > 0 {
		if d.Size > 0 && (d.PolicyUnknown || slices.ContainsFunc(keys, func(key string) bool { return d.Want(key).SpecUnknown })) {
			return nil, false
		}
		victims := shrink(d, s, keys, excess)
		return slices.DeleteFunc(keys, func(key string) bool { return slices.Contains(victims, key) }), true
	}
	for n := 0; len(keys) < d.Size; n++ {
		if key := NumberedKey(d.Name, n); s.Members[key].Status == "" {
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, placement.CompareKeys)
	return keys, true
}

// shrink picks n of the keys to remove. Pinned ones come last, so that a size too
// small for them is noticed by name.
func shrink(d Desired, s State, keys []string, n int) []string {
	const chosen, tainted, outdated, plain, pinned = 0, 1, 2, 3, 4
	tiers := make([][]placement.Placed, pinned+1)
	for _, key := range keys {
		m, w, tier := s.Members[key], d.Want(key), plain
		switch {
		case d.pinned(key):
			tier = pinned
		case slices.Contains(d.RemoveFirst, key):
			tier = chosen
		case m.Status == Tainted:
			tier = tainted
		case w.outdates(m.Record, s.Snapshot.Zones):
			tier = outdated
		}
		placed := placement.Placed{Key: key, Kind: w.Kind}
		if m.counts() {
			placed.Zone = m.Zone
		}
		tiers[tier] = append(tiers[tier], placed)
	}
	return placement.Shrink(NewLayout(d, s, Facts{Zones: s.Snapshot.Zones}).problem, nil, tiers, n)
}
