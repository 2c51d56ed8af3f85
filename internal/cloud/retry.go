package cloud

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/hashicorp/terraform-plugin-log/tflog"
)

const (
	// OutageLimit is how long Retry waits out one call's Transient failures.
	OutageLimit = 2 * time.Minute
	// GracePeriod is how long a launch under way may go on after cancellation.
	GracePeriod = 5 * time.Second

	firstRetry   = 100 * time.Millisecond
	longestRetry = 10 * time.Second
)

// Retry repeats try, with back-off and jitter, while it fails as Throttled and,
// for up to OutageLimit, as Transient. It returns the last error, also when ctx
// ends. Repeating try must be safe.
func Retry(ctx context.Context, try func() error) error {
	var outageSince time.Time
	for delay := firstRetry; ; delay = min(2*delay, longestRetry) {
		err := try()
		switch KindOf(err) {
		case Throttled:
			outageSince = time.Time{}
		case Transient:
			if outageSince.IsZero() {
				outageSince = time.Now()
			} else if time.Since(outageSince) > OutageLimit {
				return err
			}
		default:
			return err
		}
		wait := Jitter(delay)
		if e, ok := errors.AsType[*Error](err); ok {
			wait = max(wait, e.RetryAfter)
		}
		tflog.Debug(ctx, "waiting to repeat a cloud call",
			map[string]any{"error": err.Error(), "wait": wait.String()})
		if Sleep(ctx, wait) != nil {
			return err
		}
	}
}

// Jitter returns between three quarters of d and d, so that callers drift apart.
func Jitter(d time.Duration) time.Duration { return d - rand.N(d/4+1) }

// Sleep waits for d, or returns the context's error if that ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

// Grace returns a context that ends GracePeriod after ctx does. A call that
// creates a machine runs under it, since hanging up would not stop the cloud,
// only lose the ID.
func Grace(ctx context.Context) (context.Context, context.CancelFunc) {
	graced, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		_ = Sleep(graced, GracePeriod)
		cancel()
	})
	return graced, func() {
		stop()
		cancel()
	}
}
