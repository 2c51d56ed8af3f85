package provision

import (
	"context"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// attachWidth is how many machines of one zone are given their attachments and volumes at once. Thousands
// can boot together, and their calls would use up memory and their deadlines waiting for the cloud's rate.
const attachWidth = 128

// attachQueue has the machines of one zone that have booted, so that a zone which hangs holds up no other.
type attachQueue struct {
	waiting  []bootedMachine
	underWay int
}

type bootedMachine struct {
	launch  *launch
	machine cloud.Machine
}

// queueAttach has a machine that has booted given its attachments, and then its key's volumes.
func (r *run) queueAttach(ctx context.Context, l *launch, m cloud.Machine) {
	queue := r.attachQueues[l.spot.Zone]
	if queue == nil {
		queue = &attachQueue{}
		r.attachQueues[l.spot.Zone] = queue
	}
	queue.waiting = append(queue.waiting, bootedMachine{launch: l, machine: m})
	r.callNextAttach(ctx, queue)
}

func (r *run) callNextAttach(ctx context.Context, queue *attachQueue) {
	if len(queue.waiting) == 0 || queue.underWay >= attachWidth || ctx.Err() != nil {
		return
	}
	l := queue.waiting[0].launch
	m := queue.waiting[0].machine
	queue.waiting = queue.waiting[1:]
	queue.underWay++

	equipment := r.equipmentOf(l.key(), l.machine)
	r.call(ctx, callLimit(1), func(callCtx context.Context) func() {
		attached := m
		var err error
		if m.State == cloud.Booted {
			attached, err = r.driver.Attach(callCtx, m)
		}
		if err == nil {
			err = r.equip(callCtx, equipment)
		}
		return func() {
			queue.underWay--
			r.advanceLaunch(ctx, l, attachAnswered{before: m, after: attached, err: err})
			r.callNextAttach(ctx, queue)
		}
	})
}
