package cloud

import (
	"slices"
	"strconv"

	"github.com/zoned/terraform-provider-zoned/internal/constraints"
)

// Host is a computer that exists before a machine is launched on it. It is stored
// in private state.
type Host struct {
	ID   string `json:"id,omitempty"`
	Name string `json:"name,omitempty"`
	Zone string `json:"zone"`
	// Busy is the host's status in the cloud's own words. It is empty if the host is free.
	Busy string `json:"busy,omitempty"`
	// Group names the group whose marks a busy host bears, if any. It is only for messages, and is not stored.
	Group string `json:"-"`

	Arch        string   `json:"arch,omitempty"` // Debian's name
	Cores       int64    `json:"cores,omitempty"`
	MemMiB      int64    `json:"mem,omitempty"`
	RootDiskMiB int64    `json:"disk,omitempty"`
	Tags        []string `json:"tags,omitempty"`
	Spaces      []string `json:"spaces,omitempty"`
	Pool        string   `json:"pool,omitempty"` // the named set of hosts that it belongs to, if any
	Virtual     bool     `json:"virtual,omitempty"`
	MinKernel   string   `json:"min_kernel,omitempty"` // the oldest kernel that it may be given, if any
	// MayVanish says that the cloud may delete the host itself, disks and all, when its machine is removed.
	MayVanish bool `json:"may_vanish,omitempty"`
}

// Platform is all that decides which images a host can run.
type Platform struct {
	Arch      string `json:"arch"`
	MinKernel string `json:"min_kernel,omitempty"`
}

// Platform returns the host's platform.
func (h Host) Platform() Platform { return Platform{Arch: h.Arch, MinKernel: h.MinKernel} }

// ImageLimit says which hosts cannot run a spec's image. It is stored in private state.
type ImageLimit struct {
	Image  string     `json:"image"` // for messages
	Unable []Platform `json:"unable"`
}

// Need is the limit as something to ask of a host.
func (l ImageLimit) Need() Need {
	return Need{
		Text: "can run " + l.Image,
		Lack: func(h Host) string {
			if h.MinKernel == "" {
				return "with architecture " + h.Arch
			}
			return "with architecture " + h.Arch + " and minimum kernel " + h.MinKernel
		},
		Met: func(h Host) bool { return !slices.Contains(l.Unable, h.Platform()) },
	}
}

// VirtualMachine is the virt-type that asks for a host that is an existing VM.
const VirtualMachine = "virtual-machine"

// Need is one thing that a spec asks of a host.
type Need struct {
	// Text completes "no free host ...", as in "has tag compute". Needs that have the same Text ask the same.
	// No need depends on a host's ID, name or zone.
	Text string
	// Lack completes "node7 is free ...", as in "without tag compute".
	Lack func(Host) string
	// ShortLack, if set, does for Lack where a message names no other need, as in "without it".
	ShortLack string
	Met       func(Host) bool
}

// Meets reports whether the host meets every need.
func (h Host) Meets(needs []Need) bool {
	for _, need := range needs {
		if !need.Met(h) {
			return false
		}
	}
	return true
}

// Needs lists what the spec asks of a host, in the order that messages name them.
func (s Spec) Needs() []Need {
	c := s.Constraints
	needs := filterNeeds("tag", c.Tags, func(h Host) []string { return h.Tags })
	needs = append(needs, filterNeeds("space", c.Spaces, func(h Host) []string { return h.Spaces })...)
	if s.Settings != nil {
		needs = append(needs, s.Settings.HostNeeds()...)
	}
	if c.Arch != "" {
		needs = append(needs, Need{
			Text: "has architecture " + c.Arch,
			Lack: func(h Host) string { return "with architecture " + h.Arch },
			Met:  func(h Host) bool { return h.Arch == c.Arch },
		})
	}
	if c.Cores > 0 {
		needs = append(needs, atLeast(c.Cores, describeCores, func(h Host) int64 { return h.Cores }))
	}
	if c.MemMiB > 0 {
		needs = append(needs, sizeAtLeast(c.MemMiB, "memory", func(h Host) int64 { return h.MemMiB }))
	}
	if c.RootDiskMiB > 0 {
		needs = append(needs, sizeAtLeast(c.RootDiskMiB, "root disk", func(h Host) int64 { return h.RootDiskMiB }))
	}
	if c.VirtType == VirtualMachine {
		needs = append(needs, Need{
			Text: "is a virtual machine",
			Lack: func(Host) string { return "as bare metal" },
			Met:  func(h Host) bool { return h.Virtual },
		})
	}
	return needs
}

// filterNeeds gives a need for each name that the filter includes or excludes.
func filterNeeds(noun string, filter constraints.Filter, namesOf func(Host) []string) []Need {
	var needs []Need
	for _, name := range filter.Include {
		needs = append(needs, Need{
			Text:      "has " + noun + " " + name,
			Lack:      func(Host) string { return "without " + noun + " " + name },
			ShortLack: "without it",
			Met:       func(h Host) bool { return slices.Contains(namesOf(h), name) },
		})
	}
	for _, name := range filter.Exclude {
		needs = append(needs, Need{
			Text:      "is without " + noun + " " + name,
			Lack:      func(Host) string { return "with " + noun + " " + name },
			ShortLack: "with it",
			Met:       func(h Host) bool { return !slices.Contains(namesOf(h), name) },
		})
	}
	return needs
}

func atLeast(wanted int64, describe func(int64) string, amountOf func(Host) int64) Need {
	return Need{
		Text: "has " + describe(wanted),
		Lack: func(h Host) string { return "with " + describe(amountOf(h)) },
		Met:  func(h Host) bool { return amountOf(h) >= wanted },
	}
}

func sizeAtLeast(wantedMiB int64, noun string, sizeOf func(Host) int64) Need {
	unit := constraints.UnitFor(wantedMiB)
	describe := func(mib int64) string { return unit.Format(mib) + " of " + noun }
	return atLeast(wantedMiB, describe, sizeOf)
}

func describeCores(n int64) string {
	if n == 1 {
		return "1 core"
	}
	return strconv.FormatInt(n, 10) + " cores"
}
