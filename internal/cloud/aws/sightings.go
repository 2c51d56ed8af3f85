package aws

import (
	"sync"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// lagLimit is how long after an instance was seen that "not found" can only be
// lag: even a terminated one stays listed for about an hour.
const lagLimit = 10 * time.Minute

// sightings remembers how and when each instance was last known to exist.
type sightings struct {
	mu   sync.Mutex
	last map[string]sighting
}

type sighting struct {
	cloud.Machine
	at time.Time
}

func (s *sightings) record(m cloud.Machine) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.last == nil {
		s.last = map[string]sighting{}
	}
	if m.State == cloud.Gone {
		delete(s.last, m.ID)
	} else {
		s.last[m.ID] = sighting{m, time.Now()}
	}
}

// of returns the zero sighting for an instance that was never seen.
func (s *sightings) of(id string) sighting {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.last[id]
}

func (s *sightings) recent(id string) bool { return time.Since(s.of(id).at) < lagLimit }
