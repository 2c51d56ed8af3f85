package aws

import (
	"sync"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// lagLimit is how long after an instance was seen a "not found" can only mean that
// EC2's reads lag its writes: even a terminated instance stays listed for about an hour.
const lagLimit = 10 * time.Minute

// lastSeen remembers when each instance was last known to exist.
type lastSeen struct {
	mu    sync.Mutex
	times map[string]time.Time // by instance ID
}

func (s *lastSeen) record(m cloud.Machine) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.times == nil {
		s.times = map[string]time.Time{}
	}
	if m.State == cloud.Gone {
		delete(s.times, m.ID)
	} else {
		s.times[m.ID] = time.Now()
	}
}

// isRecent reports whether the instance was seen within lagLimit.
func (s *lastSeen) isRecent(id string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Since(s.times[id]) < lagLimit
}
