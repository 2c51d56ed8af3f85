package cloud

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

// cached is one value read from a cloud. Callers take turns at it, so that when
// several need it at once, only the first sends a request.
type cached[V any] struct {
	turn  *semaphore.Weighted // guards the other fields
	known bool
	value V
	// partial is what the last look-up that failed gave beside its error.
	partial V
}

func newCached[V any]() *cached[V] {
	return &cached[V]{turn: semaphore.NewWeighted(1)}
}

// lock waits for the caller's turn. It gives a Transient error if ctx ends first.
func (c *cached[V]) lock(ctx context.Context) error {
	return Classified(c.turn.Acquire(ctx, 1))
}

func (c *cached[V]) unlock() { c.turn.Release(1) }

// load remembers what fetch gives, unless that fails. The caller holds the lock.
func (c *cached[V]) load(fetch func() (V, error)) (V, error) {
	value, err := fetch()
	if err != nil {
		return value, err
	}
	c.value = value
	c.known = true
	return value, nil
}

// Memo remembers look-ups that succeeded, for the life of a driver. Concurrent
// callers for one key wait for the first, each under its own context. The zero
// value is ready for use.
type Memo[K comparable, V any] struct {
	mu      sync.Mutex // guards the map, and is never held during a look-up
	entries map[K]*cached[V]
}

// Get returns the value remembered for key, or else what fetch gives.
func (m *Memo[K, V]) Get(ctx context.Context, key K, fetch func() (V, error)) (V, error) {
	entry := m.entry(key)
	if err := entry.lock(ctx); err != nil {
		var none V
		return none, err
	}
	defer entry.unlock()
	if entry.known {
		return entry.value, nil
	}
	if err := missesOf(ctx).earlier(entry); err != nil {
		return entry.partial, err
	}
	value, err := entry.load(fetch)
	if err != nil {
		entry.partial = value
		missesOf(ctx).record(entry, err)
	}
	return value, err
}

func (m *Memo[K, V]) entry(key K) *cached[V] {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.entries == nil {
		m.entries = map[K]*cached[V]{}
	}
	if m.entries[key] == nil {
		m.entries[key] = newCached[V]()
	}
	return m.entries[key]
}

// Once returns a function that calls fetch once, and gives every caller its outcome, even a failure.
// Unlike with sync.OnceValues, a caller's wait for the first ends with ctx.
func Once[V any](ctx context.Context, fetch func() (V, error)) func() (V, error) {
	outcome := newCached[V]()
	var failure error
	return func() (V, error) {
		if err := outcome.lock(ctx); err != nil {
			var none V
			return none, err
		}
		defer outcome.unlock()
		if !outcome.known {
			outcome.value, failure = fetch()
			outcome.known = true
		}
		return outcome.value, failure
	}
}

// Catalog remembers one of a cloud's lists, such as its networks, and reads it
// again whenever it lacks what a caller wants. It is safe for concurrent use.
type Catalog[T any] struct {
	fetch func(context.Context) ([]T, error)
	list  *cached[[]T]
}

// NewCatalog returns a catalog that is read with fetch when it is first needed.
func NewCatalog[T any](fetch func(context.Context) ([]T, error)) *Catalog[T] {
	return &Catalog[T]{fetch: fetch, list: newCached[[]T]()}
}

// Verify runs test on the remembered list. If that fails, it reads the list again
// and returns what test says of the fresh one.
func (c *Catalog[T]) Verify(ctx context.Context, test func([]T) error) error {
	if err := c.list.lock(ctx); err != nil {
		return err
	}
	defer c.list.unlock()
	if c.list.known {
		err := test(c.list.value)
		if err == nil || missesOf(ctx).earlier(c) != nil {
			return err
		}
	}
	items, err := c.load(ctx)
	if err != nil {
		return err
	}
	err = test(items)
	missesOf(ctx).record(c, err)
	return err
}

// Choose returns what pick finds in the remembered list or, failing that, in a fresh one.
func (c *Catalog[T]) Choose(ctx context.Context, pick func([]T) (T, error)) (T, error) {
	var chosen T
	err := c.Verify(ctx, func(items []T) (err error) {
		chosen, err = pick(items)
		return err
	})
	return chosen, err
}

// Refresh returns a fresh list, which the caller must not change, and remembers it.
func (c *Catalog[T]) Refresh(ctx context.Context) ([]T, error) {
	if err := c.list.lock(ctx); err != nil {
		return nil, err
	}
	defer c.list.unlock()
	return c.load(ctx)
}

func (c *Catalog[T]) load(ctx context.Context) ([]T, error) {
	return c.list.load(func() ([]T, error) { return c.fetch(ctx) })
}
