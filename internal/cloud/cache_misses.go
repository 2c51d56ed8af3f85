package cloud

import (
	"context"
	"sync"
)

// A Memo or a Catalog forgets a miss, since another resource of the apply may yet create what was
// missing. But one call of a driver may be about thousands of specs that all name the same thing.

// misses is what the look-ups of one call have not found, by the address of what each looked in.
// A nil *misses remembers nothing.
type misses struct {
	mu      sync.Mutex
	byPlace map[any]error
}

type missesKey struct{}

// RememberingMisses returns a context for one call of a driver. Under it, a Memo does not repeat a
// look-up that was refused as Invalid, and a Catalog is read again for only one miss.
func RememberingMisses(ctx context.Context) context.Context {
	return context.WithValue(ctx, missesKey{}, &misses{byPlace: map[any]error{}})
}

func missesOf(ctx context.Context) *misses {
	m, _ := ctx.Value(missesKey{}).(*misses)
	return m
}

// earlier returns the error of a miss in that place, or nil if there has been none.
func (m *misses) earlier(place any) error {
	if m == nil {
		return nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.byPlace[place]
}

// record passes over any outcome but a miss.
func (m *misses) record(place any, outcome error) {
	if m == nil || KindOf(outcome) != Invalid {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.byPlace[place] = outcome
}
