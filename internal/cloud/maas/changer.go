package maas

import (
	"context"
	"sync/atomic"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// changer makes the changes of one call of the driver. It is safe for concurrent use.
type changer struct {
	*Driver
	username string // our user
	// stopped holds the error of all changes that have not begun, once MAAS as a
	// whole has failed. Otherwise each of them would wait out the same outage again.
	stopped atomic.Pointer[error]
}

// newChanger returns a changer for a number of changes. For none, it sends no request.
func (d *Driver) newChanger(ctx context.Context, changes int) *changer {
	c := &changer{Driver: d}
	if changes == 0 {
		return c
	}
	username, err := d.user(ctx)
	if err != nil {
		c.stopped.Store(&err)
	}
	c.username = username
	return c
}

// run makes one change with its host locked, unless the changer has stopped.
func (c *changer) run(ctx context.Context, hostID string, change func() error) error {
	if err := c.stopped.Load(); err != nil {
		return *err
	}
	unlock, err := c.activity.lockHost(ctx, hostID)
	if err != nil {
		return err
	}
	defer unlock()

	err = change()
	kind := cloud.KindOf(err)
	if kind == cloud.Transient || kind == cloud.Unsettled {
		c.stopIfMAASIsDown(ctx)
	}
	return err
}

// stopIfMAASIsDown stops the changer if a request that concerns no host fails too.
// A failure that concerns one host must not stop the changes of the others.
func (c *changer) stopIfMAASIsDown(ctx context.Context) {
	_, err := c.askUser(ctx)
	if cloud.KindOf(err) == cloud.Transient {
		c.stopped.Store(&err)
	}
}

// reread tries once to read a node, and says whether our user owns it.
func (c *changer) reread(ctx context.Context, id, group string) (n node, owned bool, err error) {
	found, err := c.readIDs(ctx, c.username, group, []string{id})
	n = found[id]
	return n, n.Owner.name == c.username, err
}

// sameLaunch says whether a node of our user's is the machine that was seen
// earlier, and not a later allocation of the same host.
func sameLaunch(m cloud.Machine, n node) bool {
	if m.State != cloud.Claimed {
		return n.marks() == m.Marks && n.serial() == m.Serial
	}
	if n.serial() != "" {
		// The marks have been written since, and the serial says by which launch.
		return n.serial() == m.Serial
	}
	// Without a serial, two allocations for one group look alike. But a Claimed
	// machine was never deployed, so a node that has been is in other use.
	undeployed := n.Status == statusAllocated || n.Status.failedRemoval()
	return n.marks() == m.Marks && undeployed
}
