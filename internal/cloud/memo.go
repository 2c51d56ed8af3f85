package cloud

import (
	"context"
	"sync"
)

// Memo remembers look-ups that succeeded, for the life of a driver. Concurrent
// callers for one key wait for the first, each under its own context. The zero
// value is ready for use.
type Memo[K comparable, V any] struct {
	mu      sync.Mutex
	entries map[K]*memoEntry[V]
}

type memoEntry[V any] struct {
	turn  chan struct{}
	known bool
	value V
}

// Get returns the value remembered for key, or else what fetch gives.
func (m *Memo[K, V]) Get(ctx context.Context, key K, fetch func() (V, error)) (value V, err error) {
	m.mu.Lock()
	if m.entries == nil {
		m.entries = map[K]*memoEntry[V]{}
	}
	e := m.entries[key]
	if e == nil {
		e = &memoEntry[V]{turn: make(chan struct{}, 1)}
		m.entries[key] = e
	}
	m.mu.Unlock()

	select {
	case e.turn <- struct{}{}:
		defer func() { <-e.turn }()
	case <-ctx.Done():
		return value, ctx.Err()
	}
	if !e.known {
		if value, err = fetch(); err != nil {
			return value, err
		}
		e.value, e.known = value, true
	}
	return e.value, nil
}
