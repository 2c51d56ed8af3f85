package provision

import (
	"context"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/failover"
)

// backOff spaces the looks at something that is soon to change. Its pauses double, from first to longest.
type backOff struct{ first, longest, limit time.Duration }

// await calls look until that reports the wait over, the limit has passed or ctx has ended. It looks at least once.
func (b backOff) await(ctx context.Context, look func() (isOver bool)) {
	deadline := time.Now().Add(b.limit)
	for pause := b.first; ; pause = min(2*pause, b.longest) {
		isOver := look()
		if isOver || time.Now().After(deadline) {
			return
		}
		if err := cloud.Sleep(ctx, pause); err != nil {
			return
		}
	}
}

// isLasting reports whether an error is one that waiting does not cure.
func isLasting(err error) bool { return failover.CauseOf(err).IsLasting() }
