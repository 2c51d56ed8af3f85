package cloud

import (
	"iter"
	"slices"
	"strconv"

	"github.com/zoned/terraform-provider-zoned/internal/constraints"
)

// VirtualMachine is the virt-type that asks for a host that is an existing VM.
const VirtualMachine = "virtual-machine"

// Need is one thing that a spec asks of a host.
type Need struct {
	// Text completes "no Ready machine ...", as in "has tag compute".
	Text string
	// Lack completes "node7 is Ready ...", as in "without it".
	Lack func(Host) string
	Met  func(Host) bool
}

// Needs lists what the spec asks of a host. A host fits if it meets them all.
func (s Spec) Needs() []Need {
	c := s.Constraints
	needs := slices.Concat(
		slices.Collect(filterNeeds("tag", c.Tags, func(h Host) []string { return h.Tags })),
		slices.Collect(filterNeeds("space", c.Spaces, func(h Host) []string { return h.Spaces })),
	)
	equal := func(text, want, prefix string, of func(Host) string) {
		if want != "" {
			needs = append(needs, Need{
				Text: text + want,
				Lack: func(h Host) string { return prefix + of(h) },
				Met:  func(h Host) bool { return of(h) == want },
			})
		}
	}
	atLeast := func(want int64, unit string, format func(int64) string, of func(Host) int64) {
		if want > 0 {
			needs = append(needs, Need{
				Text: "has " + format(want) + unit,
				Lack: func(h Host) string { return "with " + format(of(h)) + unit },
				Met:  func(h Host) bool { return of(h) >= want },
			})
		}
	}
	count := func(n int64) string { return strconv.FormatInt(n, 10) }

	equal("is in pool ", s.MAAS.Pool, "in pool ", func(h Host) string { return h.Pool })
	equal("has architecture ", c.Arch, "with ", func(h Host) string { return h.Arch })
	atLeast(c.Cores, " cores", count, func(h Host) int64 { return h.Cores })
	atLeast(c.MemMiB, " of memory", constraints.FormatSize, func(h Host) int64 { return h.MemMiB })
	atLeast(c.RootDiskMiB, " of root disk", constraints.FormatSize, func(h Host) int64 { return h.RootDiskMiB })
	if c.VirtType == VirtualMachine {
		needs = append(needs, Need{"is a virtual machine", says("as bare metal"), func(h Host) bool { return h.Virtual }})
	}
	return needs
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

func filterNeeds(noun string, f constraints.Filter, of func(Host) []string) iter.Seq[Need] {
	return func(yield func(Need) bool) {
		for i, name := range f.Names() {
			wanted := i < len(f.Include)
			need := Need{"has " + noun + " " + name, says("without it"), func(h Host) bool {
				return slices.Contains(of(h), name) == wanted
			}}
			if !wanted {
				need.Text, need.Lack = "is without "+noun+" "+name, says("with it")
			}
			if !yield(need) {
				return
			}
		}
	}
}

func says(text string) func(Host) string { return func(Host) string { return text } }
