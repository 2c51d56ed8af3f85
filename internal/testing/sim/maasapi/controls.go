package maasapi

import "github.com/zoned/terraform-provider-zoned/internal/testing/sim"

// Quirks are the traits and faults of one host that only MAAS has.
type Quirks struct {
	Virtual    bool // a VM that an admin made, which outlives its release
	FullSubnet bool // deploy answers 503
	NoRack     bool // deploy answers 400, as if the image were at fault
	BadPower   bool // deploy, and release while it is on, answer 503
	// Power, if set, is the power_state whatever the machine is doing.
	Power string
	// Status, if not zero, is shown in place of the host's own until it is released.
	Status Status
}

// SetQuirks replaces the quirks of the host with that ID.
func (s *Server) SetQuirks(id string, quirks Quirks) {
	s.fleet.Do(func(*sim.World) { s.quirks[id] = quirks })
}

// DefineTags makes tags exist without being on any host.
func (s *Server) DefineTags(names ...string) {
	s.fleet.Do(func(*sim.World) { s.tags = append(s.tags, names...) })
}

// Options is what MAAS was told about one allocation beyond what sim.Machine holds.
type Options struct {
	AgentName string // as sent, even after a release has cleared it
	Kernel    string // the one in use, which is the default if a bad one was sent
	Erase     bool   // of the latest release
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
	agentCleared bool
	message      string   // status_message while Allocated
	failures     []string // those that a release has since put behind it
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
