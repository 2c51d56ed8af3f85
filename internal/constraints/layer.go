package constraints

import (
	"fmt"
	"slices"
	"strings"
)

// Layer is the constraints written at one level: provider, group or member.
// Unlike a Value, it tells a key left out from one given as empty.
type Layer struct {
	value Value
	keys  []Key
}

// Value returns what the layer constrains by itself.
func (l Layer) Value() Value { return l.value }

// Sets reports whether the layer gives the key, even as empty.
func (l Layer) Sets(key Key) bool { return slices.Contains(l.keys, key) }

// With returns the layer with one key read from text, which has no escapes.
func (l Layer) With(key Key, text string) (Layer, error) {
	if err := l.value.set(key, text); err != nil {
		return Layer{}, fmt.Errorf("%s: %w", key, err)
	}
	return l.alsoSetting(key), nil
}

// WithImage returns the layer with an image name taken as it is, since image
// names may hold characters that the grammar reserves.
func (l Layer) WithImage(name string) Layer {
	l.value.ImageID = strings.TrimSpace(name)
	return l.alsoSetting(ImageID)
}

// alsoSetting returns the layer with key among those that it gives.
func (l Layer) alsoSetting(key Key) Layer {
	// Clip makes append copy, since other layers may hold the same slice.
	l.keys = append(slices.Clip(l.keys), key)
	return l
}

// Merge combines layers given from the farthest to the nearest. A nearer layer
// overrides key by key, and an empty value clears the key. There are two exceptions:
//
//   - Zone exclusions add up. Each lasts until a layer wants that zone or clears zones.
//   - An instance-type clears inherited cores and mem, and either of those clears an
//     inherited instance-type.
func Merge(layers ...Layer) Value {
	var merged Value
	var excluded []string
	for _, layer := range layers {
		near := layer.value
		if near.InstanceType != "" {
			merged.Cores = 0
			merged.MemMiB = 0
		}
		if near.hasCoresOrMem() {
			merged.InstanceType = ""
		}
		if layer.Sets(Zones) {
			excluded = stillExcluded(excluded, near.Zones)
		}
		// A list of wanted zones already leaves out the inherited exclusions.
		if len(near.Zones.Include) == 0 {
			near.Zones.Exclude = excluded
		}
		for _, key := range layer.keys {
			merged.copyKey(key, near)
		}
	}
	return merged
}

// stillExcluded returns the zones excluded once a layer has given its own filter.
func stillExcluded(inherited []string, near Filter) []string {
	if len(near.Names()) == 0 {
		return nil
	}
	wanted := func(zone string) bool { return slices.Contains(near.Include, zone) }
	return sortedSet(slices.DeleteFunc(slices.Concat(inherited, near.Exclude), wanted))
}

// copyKey sets one key to what it is in from.
func (v *Value) copyKey(key Key, from Value) {
	switch key {
	case Zones, Tags, Spaces:
		*v.filter(key) = *from.filter(key)
	case Cores:
		v.Cores = from.Cores
	case Mem:
		v.MemMiB = from.MemMiB
	case RootDisk:
		v.RootDiskMiB = from.RootDiskMiB
	case AllocatePublicIP:
		v.AllocatePublicIP = from.AllocatePublicIP
	default:
		*v.text(key) = *from.text(key)
	}
}
