package cloud

import (
	"context"

	"golang.org/x/sync/semaphore"
)

// Catalog caches one of a cloud's lists, such as its flavors, for as long as it has
// what is asked of it. It is safe for concurrent use.
type Catalog[T any] struct {
	fetch func(context.Context) ([]T, error)
	turn  *semaphore.Weighted // guards items
	items []T
}

// NewCatalog returns a catalog that is read with fetch when it is first needed.
func NewCatalog[T any](fetch func(context.Context) ([]T, error)) *Catalog[T] {
	return &Catalog[T]{fetch: fetch, turn: semaphore.NewWeighted(1)}
}

// Verify runs test on the list. It believes a pass on the list as last read, and
// a failure only on a fresh one.
func (c *Catalog[T]) Verify(ctx context.Context, test func([]T) error) (err error) {
	if err = c.turn.Acquire(ctx, 1); err != nil {
		return Classified(err)
	}
	defer c.turn.Release(1)
	if c.items != nil && test(c.items) == nil {
		return nil
	}
	if c.items, err = c.fetch(ctx); err != nil {
		c.items = nil
		return err
	}
	return test(c.items)
}

// Choose returns what pick finds in the cached list or, failing that, in a fresh one.
func (c *Catalog[T]) Choose(ctx context.Context, pick func([]T) (T, error)) (chosen T, err error) {
	err = c.Verify(ctx, func(items []T) (err error) {
		chosen, err = pick(items)
		return err
	})
	return chosen, err
}

// Refresh returns a fresh list, which the caller must not change, and caches it.
func (c *Catalog[T]) Refresh(ctx context.Context) ([]T, error) {
	if err := c.turn.Acquire(ctx, 1); err != nil {
		return nil, Classified(err)
	}
	defer c.turn.Release(1)
	items, err := c.fetch(ctx)
	if err == nil {
		c.items = items
	}
	return items, err
}
