package aws

import (
	"cmp"
	"context"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// This file has the ways in which a request is repeated.

// request sends one request, under the context that it is given.
type request func(context.Context) error

// retrier sends a request, and decides how often to repeat it.
type retrier func(context.Context, request) error

// patiently is the retrier that waits out an outage as any call does.
func patiently(ctx context.Context, try request) error {
	return cloud.Retry(ctx, func() error { return try(ctx) })
}

// briefly is the retrier for a call whose failure is no surprise.
func briefly(ctx context.Context, try request) error {
	return retryFor(ctx, shortPatience, withSuspectTimeout(try))
}

// inCase is the retrier for a call that the group may not need, and that waits out not even throttling.
func inCase(ctx context.Context, try request) error {
	const limit = 30 * time.Second
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return briefly(ctx, try)
}

// retryFor is cloud.Retry, except that it returns the first Transient failure
// that comes once patience has run out.
func retryFor(ctx context.Context, patience time.Duration, try request) error {
	start := time.Now()
	var pastPatience error
	err := cloud.Retry(ctx, func() error {
		err := try(ctx)
		if isOutage(ctx, err) && time.Since(start) >= patience {
			pastPatience = err
			return nil
		}
		return err
	})
	return cmp.Or(pastPatience, err)
}

func withSuspectTimeout(try request) request {
	return func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, suspectTimeout)
		defer cancel()
		return try(ctx)
	}
}

// pollFor calls check until it is done or fails, or the limit has passed. It reports whether it was done.
func pollFor(ctx context.Context, limit time.Duration, check func() (done bool, err error)) (bool, error) {
	const firstPause, longestPause = 100 * time.Millisecond, 3 * time.Second
	// Only the pauses count, or one slow read would use up the wait for a lagging one.
	var paused time.Duration
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		done, err := check()
		if done || err != nil || paused >= limit {
			return done && err == nil, err
		}
		wait := cloud.Jitter(pause)
		paused += wait
		if err := cloud.Sleep(ctx, wait); err != nil {
			return false, cloud.Classified(err)
		}
	}
}
