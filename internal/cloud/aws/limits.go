package aws

import (
	"context"
	"time"

	"golang.org/x/time/rate"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// concurrency bounds the requests that one driver method has under way.
const concurrency = 8

// limits mirrors EC2's default buckets, so that the groups of a run do not get
// each other throttled.
type limits struct {
	describe, run, terminate, tag bucket // a token per request
	launched, terminated          bucket // a token per instance
}

func newLimits() limits {
	sized := func(capacity int, refill rate.Limit) bucket { return bucket{rate.NewLimiter(refill, capacity)} }
	return limits{
		describe: sized(100, 20), run: sized(5, 2), terminate: sized(100, 5), tag: sized(100, 10),
		launched: sized(1000, 2), terminated: sized(1000, 20),
	}
}

type bucket struct{ tokens *rate.Limiter }

// take waits for a token. Unlike Limiter.Wait, it fails only once ctx has ended.
func (b bucket) take(ctx context.Context) error {
	turn := b.tokens.Reserve()
	err := cloud.Sleep(ctx, turn.Delay())
	if err != nil {
		turn.Cancel()
	}
	return err
}

// await waits until there are n tokens, and leaves them: how many instances a
// request costs is known only from its answer.
func (b bucket) await(ctx context.Context, n int) error {
	seconds := (float64(n) - b.tokens.Tokens()) / float64(b.tokens.Limit())
	return cloud.Sleep(ctx, time.Duration(seconds*float64(time.Second)))
}

func (b bucket) spend(n int) { b.tokens.ReserveN(time.Now(), n) }
