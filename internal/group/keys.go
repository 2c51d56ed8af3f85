package group

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/placement"
	"github.com/zoned/terraform-provider-zoned/internal/schedule"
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
		return placement.SortedKeys(d.ByKey), true
	}
	keys = cloud.Keep(s.Keys(), func(key string) bool { return IsNumbered(d.Name, key) })
	if len(keys) > d.Size {
		return shrink(d, s, keys)
	}
	// A key that has left data behind comes back before a new one is taken.
	for _, key := range placement.SortedKeys(s.Volumes) {
		if len(keys) < d.Size && IsNumbered(d.Name, key) && !s.Has(key) {
			keys = append(keys, key)
		}
	}
	for n := 0; len(keys) < d.Size; n++ {
		if key := NumberedKey(d.Name, n); !s.Has(key) && len(s.Volumes[key]) == 0 {
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, placement.CompareKeys)
	return keys, true
}

// shrinkTier orders the members of a group that shrinks: the lowest go first.
type shrinkTier int

const (
	chosenTier shrinkTier = iota
	taintedTier
	stoppedTier // with the machines that have yet to pass their checks
	evacuatedTier
	outdatedTier
	plainTier
	// pinnedTier is reached only by a size too small for them, which is then refused by name.
	pinnedTier
)

// shrink returns those of the keys that stay.
func shrink(d Desired, s State, keys []string) (staying []string, known bool) {
	specUnknown := slices.ContainsFunc(keys, func(key string) bool { return d.SpecOf(key).SpecUnknown })
	tiersUnknown := d.HasUnknownPolicy() || specUnknown
	if d.Size > 0 && tiersUnknown {
		return nil, false
	}
	tiers := make([][]string, pinnedTier+1)
	for _, key := range keys {
		tier := tierOf(d, s, s.Members[key])
		tiers[tier] = append(tiers[tier], key)
	}
	scheduler := schedule.New(d.ForScheduling(s), schedule.Inventory{Zones: s.Snapshot.Zones})
	going := cloud.SetOf(scheduler.Shrink(tiers, s.ZoneByKey(), len(keys)-d.Size))
	return cloud.Keep(keys, func(key string) bool { return !going[key] }), true
}

func tierOf(d Desired, s State, member Member) shrinkTier {
	switch {
	case d.IsPinned(member.Key):
		return pinnedTier
	case d.RemoveFirst[member.Key]:
		return chosenTier
	case member.Status == Tainted || d.Taints(member.Machine):
		return taintedTier
	case member.Status == Stopped || member.Readiness == Unchecked:
		return stoppedTier
	case d.Evacuates(member.Machine.Zone, s.Snapshot.Zones):
		return evacuatedTier
	case d.SpecOf(member.Key).outdates(member.Machine, s.Snapshot.Zones):
		return outdatedTier
	default:
		return plainTier
	}
}
