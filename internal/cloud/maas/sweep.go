package maas

import (
	"context"
	"net/url"

	"golang.org/x/sync/semaphore"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// No filter selects on annotations. So a machine that has a group's marks and not its agent name is
// found only by a sweep: a listing that has many machines of no group too. One sweep serves all the groups
// of a command. After it, a machine comes to lack the agent name only by an adoption, which this driver
// makes and reads, or by a release, and then it has been seen with the name or the next command finds it.

// sweepDepth says which of our user's nodes a sweep lists. Each has those of the ones before.
type sweepDepth int

const (
	unswept sweepDepth = iota
	agentless
	allOwned
)

// sweeps remembers the deepest sweep so far.
type sweeps struct {
	turn  *semaphore.Weighted // guards depth
	depth sweepDepth
}

// sweep makes sure that d.seen has had the nodes of that depth.
func (d *Driver) sweep(ctx context.Context, user string, depth sweepDepth) error {
	if err := d.sweeps.turn.Acquire(ctx, 1); err != nil {
		return cloud.Classified(err)
	}
	defer d.sweeps.turn.Release(1)
	if d.sweeps.depth >= depth {
		return nil
	}
	filter := url.Values{}
	if depth == agentless {
		filter = noAgentFilter()
	}
	if _, err := d.listNodes(ctx, ownedBy(user, filter)); err != nil {
		return err
	}
	d.sweeps.depth = depth
	return nil
}

// forgetSweeps is for when MAAS has been seen to leave nodes out of a list.
func (d *Driver) forgetSweeps(ctx context.Context) error {
	if err := d.sweeps.turn.Acquire(ctx, 1); err != nil {
		return cloud.Classified(err)
	}
	defer d.sweeps.turn.Release(1)
	d.sweeps.depth = unswept
	return nil
}
