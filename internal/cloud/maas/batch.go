package maas

import (
	"context"
	"sync/atomic"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// batch runs the changes of one call of the driver, each alone on its host.
type batch struct {
	*Driver
	user string
	// halt is why no more changes begin. Without it, every few machines of a large
	// batch would wait out the same outage in turn.
	halt atomic.Pointer[error]
}

func (d *Driver) newBatch(ctx context.Context, size int) *batch {
	b := &batch{Driver: d}
	if size > 0 {
		var err error
		if b.user, err = d.user(ctx); err != nil {
			b.halt.Store(&err)
		}
	}
	return b
}

func (b *batch) run(ctx context.Context, host string, change func() error) error {
	if err := b.halt.Load(); err != nil {
		return *err
	}
	done, err := b.hosts.hold(ctx, host)
	if err != nil {
		return err
	}
	defer done()
	err = change()
	if kind := cloud.KindOf(err); kind == cloud.Transient || kind == cloud.Unsettled {
		// Calls that fail for one host must not cost the others their turn.
		if _, down := b.askUser(ctx); cloud.KindOf(down) == cloud.Transient {
			b.halt.Store(&down)
		}
	}
	return err
}

// reread tries once to read a machine, and says whether our user owns it.
func (b *batch) reread(ctx context.Context, id, group string) (n node, owned bool, err error) {
	found, err := b.readIDs(ctx, b.user, group, []string{id})
	return found[id], found[id].Owner == b.user, err
}
