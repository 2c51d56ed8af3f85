// Package constraints parses, merges and compares machine constraints written
// in Juju's grammar. It does no I/O.
package constraints

import (
	"slices"
	"strconv"
	"strings"
)

// Key names one constraint.
type Key string

// The keys of the grammar.
const (
	AllocatePublicIP Key = "allocate-public-ip"
	Arch             Key = "arch"
	Cores            Key = "cores"
	ImageID          Key = "image-id"
	InstanceRole     Key = "instance-role"
	InstanceType     Key = "instance-type"
	Mem              Key = "mem"
	RootDisk         Key = "root-disk"
	RootDiskSource   Key = "root-disk-source"
	Spaces           Key = "spaces"
	Tags             Key = "tags"
	VirtType         Key = "virt-type"
	Zones            Key = "zones"
)

// AllKeys lists every key in the order that Value.String writes them.
func AllKeys() []Key {
	return []Key{
		AllocatePublicIP, Arch, Cores, ImageID, InstanceRole, InstanceType,
		Mem, RootDisk, RootDiskSource, Spaces, Tags, VirtType, Zones,
	}
}

// Filter is a list of wanted and unwanted names, each sorted and without repeats.
type Filter struct {
	Include []string
	Exclude []string
}

// Names lists every name that the filter mentions.
func (f Filter) Names() []string { return slices.Concat(f.Include, f.Exclude) }

// String writes the filter as the grammar does.
func (f Filter) String() string {
	items := slices.Clone(f.Include)
	for _, name := range f.Exclude {
		items = append(items, "^"+name)
	}
	return strings.Join(items, ",")
}

// Switch is a yes or no that may be left unsaid.
type Switch string

// The values of a Switch.
const (
	Unsaid Switch = ""
	Yes    Switch = "true"
	No     Switch = "false"
)

// Value is a set of constraints in canonical form. A zero field constrains nothing.
type Value struct {
	Zones  Filter // any of Include, none of Exclude
	Tags   Filter // all of Include, none of Exclude
	Spaces Filter // all of Include, none of Exclude

	Arch        string // Debian's name, such as amd64
	Cores       int64  // minimum
	MemMiB      int64  // minimum
	RootDiskMiB int64  // minimum

	InstanceType     string
	ImageID          string
	InstanceRole     string
	RootDiskSource   string
	VirtType         string
	AllocatePublicIP Switch
}

// Get returns the canonical text of one key, or "" if it is not constrained.
func (v Value) Get(key Key) string {
	switch key {
	case Zones, Tags, Spaces:
		return v.filter(key).String()
	case Cores:
		return unlessZero(v.Cores, strconv.FormatInt(v.Cores, 10))
	case Mem:
		return unlessZero(v.MemMiB, FormatSize(v.MemMiB))
	case RootDisk:
		return unlessZero(v.RootDiskMiB, FormatSize(v.RootDiskMiB))
	case AllocatePublicIP:
		return string(v.AllocatePublicIP)
	default:
		return *v.text(key)
	}
}

// Keys lists the keys that constrain something.
func (v Value) Keys() []Key {
	return slices.DeleteFunc(AllKeys(), func(key Key) bool { return v.Get(key) == "" })
}

// String is equal for two values exactly when they mean the same. Machines
// carry a hash of it, so its output for a given value must never change.
func (v Value) String() string {
	var terms []string
	for _, key := range AllKeys() {
		text := v.Get(key)
		if text != "" {
			terms = append(terms, string(key)+"="+strings.ReplaceAll(text, " ", `\ `))
		}
	}
	return strings.Join(terms, " ")
}

// WithoutZones returns what makes two machines alike, wherever they may go.
func (v Value) WithoutZones() Value {
	v.Zones = Filter{}
	return v
}

func (v Value) hasCoresOrMem() bool { return v.Cores > 0 || v.MemMiB > 0 }

// filter returns the field of a key that holds a list.
func (v *Value) filter(key Key) *Filter {
	switch key {
	case Tags:
		return &v.Tags
	case Spaces:
		return &v.Spaces
	default:
		return &v.Zones
	}
}

// text returns the field of a key that holds plain text.
func (v *Value) text(key Key) *string {
	switch key {
	case Arch:
		return &v.Arch
	case ImageID:
		return &v.ImageID
	case InstanceRole:
		return &v.InstanceRole
	case InstanceType:
		return &v.InstanceType
	case RootDiskSource:
		return &v.RootDiskSource
	case VirtType:
		return &v.VirtType
	default:
		panic("constraints: " + string(key) + " is not a text key")
	}
}

// unlessZero returns text, or "" if n is 0.
func unlessZero(n int64, text string) string {
	if n == 0 {
		return ""
	}
	return text
}
