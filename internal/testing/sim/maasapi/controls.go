package maasapi

import (
	"slices"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

// Quirks are the traits and faults of one host that only MAAS has.
type Quirks struct {
	Virtual    bool // a VM that an admin made, which outlives its release
	FullSubnet bool // deploy answers 503
	NoRack     bool // deploy answers 400, as if the image were at fault
	ViewOnly   bool // in a pool whose machines the user may see, and not allocate
	// PreseedClash makes deploy answer 400, as the first ones on a new database can when they race.
	PreseedClash bool
	// BadPower is a BMC that refuses to power on or off. See Version for what MAAS makes of that.
	BadPower bool
	// PowerFailsAfter is how long MAAS keeps trying such a BMC, from 3.5.
	PowerFailsAfter time.Duration
	// UnroutableBMC is one that no connected rack controller reaches.
	UnroutableBMC bool
	PowerQueries  int      // how many events of routine power checks follow those of each allocation
	MoreAddresses []string // those of its other interfaces, once it is deployed
	MinKernel     string   // min_hwe_kernel, such as hwe-22.04
	InstallLog    string   // what the installer prints; if set, it is the installer that fails a boot
	// Power, if set, is the power_state whatever the machine is doing.
	Power string
	// Status, if not zero, is shown in place of the host's own until it is released.
	Status Status
}

// SetQuirks replaces the quirks of the host with that ID.
func (s *Server) SetQuirks(id string, quirks Quirks) {
	s.fleet.Do(func(*sim.World) { s.quirks[id] = quirks })
}

// Reuse does what marking a running host Broken, commissioning it and deploying it by hand
// comes to. The new machine has the old one's owner and annotations, and the given agent name.
// Unlike the other controls, it must be called inside Fleet.Do.
func (s *Server) Reuse(w *sim.World, h *sim.Host, agentName string) *sim.Machine {
	user := owner(h)
	s.disown(h)
	m := w.Add(sim.Machine{Owner: user, Meta: s.leftovers[h.ID], Image: "focal"}, h)
	delete(s.leftovers, h.ID)
	m.Phase = sim.Running
	s.allocationOf(m).AgentName = agentName
	return m
}

// EraseOnEveryRelease turns on the server's setting enable_disk_erasing_on_release.
func (s *Server) EraseOnEveryRelease() {
	s.fleet.Do(func(*sim.World) { s.alwaysErases = true })
}

// WithholdSettings makes get_config answer 403, as a proxy may. MAAS 3.4 itself lets every user read them.
func (s *Server) WithholdSettings() {
	s.fleet.Do(func(*sim.World) { s.settingsWithheld = true })
}

// DefineTags makes tags exist without being on any host.
func (s *Server) DefineTags(names ...string) {
	s.fleet.Do(func(*sim.World) { s.tags = append(s.tags, names...) })
}

// AddImage adds an image that names no kernel, such as centos/centos70 or custom/rocky9.
func (s *Server) AddImage(os, release string) {
	s.fleet.Do(func(*sim.World) { s.images = append(slices.Clip(s.images), image{os: os, series: release}) })
}

// LimitImage leaves an image only these of its kernels for an architecture. With none, the image
// is not there for it. Otherwise every image is there for the architecture of every host.
func (s *Server) LimitImage(series, arch string, kernels ...string) {
	s.fleet.Do(func(*sim.World) { s.imported[imageFor{series, arch}] = kernels })
}

// Options is what MAAS was told about one allocation beyond what sim.Machine holds.
type Options struct {
	AgentName string // as sent, even after a release has cleared it
	Kernel    string // the one in use, which is the default if a nonsense name was sent
	Erase     bool   // of the latest release
	Wipe      string // how that erased: secure, quick or full

	AllocateComment, DeployComment, ReleaseComment string
}

// Options returns those of the latest allocation of the host with that ID,
// released or not.
func (s *Server) Options(id string) (options Options) {
	s.fleet.Do(func(w *sim.World) {
		if m := w.Machine(id); m != nil {
			options = s.allocationOf(m).Options
		}
	})
	return options
}

// allocation is the front's own record of a sim.Machine.
type allocation struct {
	Options
	method                      Method
	agentCleared, seriesCleared bool
	releasedUninstalled         bool    // its latest release came before its installer had finished
	disowned                    bool    // it ended without a finished release
	message                     string  // status_message while Allocated
	past                        []entry // the events of its releases, and of the failures that those put behind it
	// interim is shown until interimEnds, while MAAS tries a BMC that will not obey.
	interim     Status
	interimEnds time.Time
}

// allocationOf also serves machines that a test added to the world directly.
func (s *Server) allocationOf(m *sim.Machine) *allocation {
	a := s.allocations[m.Serial]
	if a == nil {
		a = &allocation{}
		s.allocations[m.Serial] = a
	}
	return a
}
