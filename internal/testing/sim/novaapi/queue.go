package novaapi

import "github.com/zoned/terraform-provider-zoned/internal/testing/sim"

// startQueuedBuilds gives the free build slots of each zone to its oldest queued
// servers. It runs on every call, so a slot that falls free is taken at the next one.
func (s *Server) startQueuedBuilds(w *sim.World) {
	if len(s.queued) == 0 {
		return
	}
	building := map[string]int{}
	for _, m := range w.Machines {
		if m.Phase == sim.Booting && !s.record(m).neverScheduled() {
			building[m.Zone]++
		}
	}
	var waiting []*record
	for _, r := range s.queued {
		switch limit := s.settings.ConcurrentBuilds; {
		case r.Phase != sim.Held:
			// It was deleted while it waited.
		case limit > 0 && building[r.Zone] >= limit:
			waiting = append(waiting, r)
		default:
			building[r.Zone]++
			w.Boot(r.Machine)
		}
	}
	s.queued = waiting
}
