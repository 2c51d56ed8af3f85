package maas

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// seenHosts is what the driver's reads have shown of each host, whichever group they were for. It tells
// what to read, and what to try. No node is changed on its word. It is safe for concurrent use.
type seenHosts struct {
	mu    sync.Mutex
	hosts map[string]seenHost
	// steps counts the stamps that have been given out.
	steps uint64
}

// stamp is when a read began. Its step orders two reads, which a coarse clock could not.
type stamp struct {
	at   time.Time
	step uint64
}

// seenHost is one host as the latest read to begin has shown it.
type seenHost struct {
	cloud.Host
	read  stamp
	trust trust

	status status
	owner  string
	// markedGroup is the group that its annotations name, leftovers or not, if it has an owner.
	markedGroup string
}

// trust says how far a seenHost holds.
type trust int

const (
	asRead  trust = iota
	doubted       // it may have changed since, and is read again before it is used
	unseen        // a read by its ID has not shown it
)

func (h seenHost) isInService() bool { return h.trust != unseen && !h.status.outOfService() }

func (h seenHost) hasLiveMachine() bool { return h.isInService() && h.owner != "" && !h.status.dying() }

// now returns the stamp of a read that is about to begin.
func (s *seenHosts) now() stamp {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.steps++
	return stamp{at: time.Now(), step: s.steps}
}

// note takes in the reply to a read.
func (s *seenHosts) note(read stamp, nodes []node) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, n := range nodes {
		if s.hosts[n.ID].read.step > read.step {
			continue
		}
		host := seenHost{Host: n.host(), read: read, status: n.Status, owner: n.Owner.name}
		if n.Status != statusReady {
			host.Busy = cmp.Or(n.StatusName, "in an unknown state")
			host.Group = n.holder()
		}
		if host.owner != "" {
			host.markedGroup = n.marks().Group
		}
		s.hosts[n.ID] = host
	}
}

// noteMarking doubts a host that the driver has just tried to launch on, or to adopt, for the group.
func (s *seenHosts) noteMarking(id, group string) {
	s.distrust(s.now(), doubted, id)
	s.mu.Lock()
	defer s.mu.Unlock()
	if host := s.hosts[id]; host.trust == doubted {
		host.markedGroup = group
		s.hosts[id] = host
	}
}

// distrust lowers the trust in those of the hosts that no read has shown since the stamp.
func (s *seenHosts) distrust(since stamp, to trust, ids ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, id := range ids {
		if host := s.hosts[id]; host.read.step < since.step {
			host.ID = id
			host.read = since
			host.trust = to
			s.hosts[id] = host
		}
	}
}

// lookup returns a host that was never seen as a doubted one.
func (s *seenHosts) lookup(id string) seenHost {
	s.mu.Lock()
	defer s.mu.Unlock()
	host, known := s.hosts[id]
	if !known {
		host.ID = id
		host.trust = doubted
	}
	return host
}

// where returns the hosts that pass the test, sorted by ID.
func (s *seenHosts) where(test func(seenHost) bool) []seenHost {
	s.mu.Lock()
	defer s.mu.Unlock()
	var found []seenHost
	for _, host := range s.hosts {
		if host.trust != unseen && test(host) {
			found = append(found, host)
		}
	}
	slices.SortFunc(found, func(a, b seenHost) int { return cmp.Compare(a.ID, b.ID) })
	return found
}

// idsWhere is where for the IDs alone.
func (s *seenHosts) idsWhere(test func(seenHost) bool) []string {
	return collect(s.where(test), func(host seenHost) string { return host.ID })
}
