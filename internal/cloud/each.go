package cloud

import (
	"context"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// Each runs do on every machine, at most limit at once, and returns its errors in order.
func Each(machines []Machine, limit int, do func(Machine) error) []error {
	errs := make([]error, len(machines))
	var workers errgroup.Group
	workers.SetLimit(limit)
	for i, m := range machines {
		workers.Go(func() error {
			errs[i] = do(m)
			return nil
		})
	}
	_ = workers.Wait()
	return errs
}

// LaunchEach implements Driver.Launch for a cloud that takes one machine per
// call. Once ctx ends, or a launch is refused in a way that every other would be
// too, the requests not yet begun are reported with that error.
func LaunchEach(ctx context.Context, requests []Request, limit int,
	launch func(Request) (Machine, error), report func(int, Machine, error),
) {
	var refusal atomic.Pointer[error]
	launchUnlessStopped := func(req Request) (Machine, error) {
		if err := ctx.Err(); err != nil {
			return Machine{}, Errorf(Transient, "the launch was not begun: %w", err)
		}
		if earlier := refusal.Load(); earlier != nil {
			return Machine{}, *earlier
		}
		m, err := launch(req)
		if kind := KindOf(err); kind == Quota || kind == Denied {
			refusal.Store(&err)
		}
		return m, err
	}

	var workers errgroup.Group
	workers.SetLimit(limit)
	for i, req := range requests {
		workers.Go(func() error {
			m, err := launchUnlessStopped(req)
			report(i, m, err)
			return nil
		})
	}
	_ = workers.Wait()
}
