package maasapi

import (
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

// RealCost is the time that MAAS 3.4 was measured to spend on each machine in a reply.
const RealCost = 22 * time.Millisecond

// SetCost makes each machine in a reply take that long from now on. At first it takes none.
//
// The server is one process, so replies that hold machines queue. As in MAAS, a request
// that its client has abandoned is still worked on to the end, and keeps the others waiting.
func (s *Server) SetCost(perMachine time.Duration) {
	s.fleet.Do(func(*sim.World) { s.cost = perMachine })
}

// TakeListed returns how often each system ID has been in the reply to a listing since it was last called.
func (s *Server) TakeListed() (listed map[string]int) {
	s.fleet.Do(func(*sim.World) {
		listed = s.listed
		s.listed = map[string]int{}
	})
	return listed
}

// charge queues the work on a reply that holds that many machines, and returns how long it is until that is done.
func (s *Server) charge(machines int) time.Duration {
	work := time.Duration(machines) * s.cost
	if work == 0 {
		return 0
	}
	wait := max(0, time.Until(s.busyUntil)) + work
	s.busyUntil = time.Now().Add(wait)
	return wait
}
