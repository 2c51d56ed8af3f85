package aws

import (
	"sync"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// lagLimit is how long after an instance was seen a "not found" can only mean that
// EC2's reads lag its writes: even a terminated instance stays listed for about an hour.
const lagLimit = 10 * time.Minute

// usualLag is how long after its launch it is no surprise that a search lacks an instance.
const usualLag = 30 * time.Second

// longestSearchLag is how long after its launch lag can explain that a read lacks an instance or its tags.
const longestSearchLag = 5 * time.Minute

// lastSeen remembers when each instance was last known to exist, and which network
// interfaces are too new to have been read.
type lastSeen struct {
	mu       sync.Mutex
	times    map[string]time.Time // by instance ID
	unlisted map[string]bool      // the instances that only their launch has shown
}

// recordLaunch is record for an instance that no read has shown yet.
func (s *lastSeen) recordLaunch(m cloud.Machine) {
	s.record(m)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unlisted[m.ID] = true
}

// recordMade is recordLaunch for a network interface.
func (s *lastSeen) recordMade(id string) { s.recordLaunch(cloud.Machine{ID: id}) }

// recordShown says that lag no longer explains the absence of a network interface.
func (s *lastSeen) recordShown(id string) { s.record(cloud.Machine{ID: id, State: cloud.Gone}) }

// isUnlisted reports whether the instance was launched within that time, and has not been listed since.
func (s *lastSeen) isUnlisted(id string, within time.Duration) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.unlisted[id] && time.Since(s.times[id]) < within
}

func (s *lastSeen) record(m cloud.Machine) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.times == nil {
		s.times = map[string]time.Time{}
		s.unlisted = map[string]bool{}
	}
	delete(s.unlisted, m.ID)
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

// count returns how many instances are known to exist, in all the groups.
func (s *lastSeen) count() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.times)
}
