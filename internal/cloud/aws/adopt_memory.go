package aws

import (
	"maps"
	"sync"
	"time"
)

// adoptions remembers the marks that this process has sent to instances, for as long as reads may lack them.
type adoptions struct {
	mu   sync.Mutex
	byID map[string]adoption
}

type adoption struct {
	tags   map[string]string
	sentAt time.Time
}

func (a *adoptions) record(id string, tags map[string]string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.byID == nil {
		a.byID = map[string]adoption{}
	}
	a.byID[id] = adoption{tags: tags, sentAt: time.Now()}
}

func (a *adoptions) forget(id string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.byID, id)
}

// written returns a copy of the tags that were sent to the instance lately, or nil.
func (a *adoptions) written(id string) map[string]string {
	a.mu.Lock()
	defer a.mu.Unlock()
	if time.Since(a.byID[id].sentAt) > longestSearchLag {
		return nil
	}
	return maps.Clone(a.byID[id].tags)
}

func (a *adoptions) isRecent(id string) bool { return a.written(id) != nil }
