package provision

import (
	"context"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/failover"
)

// attachWidth is how many machines of one zone are given their attachments and volumes at once. Thousands
// can boot together, and their calls would use up memory and their deadlines waiting for the cloud's rate.
const attachWidth = 128

// attachQueue has the machines of one zone that have booted, so that a zone which hangs holds up no other.
type attachQueue struct {
	waiting  []bootedMachine
	underWay int
	// unanswered counts the calls in a row that the zone has not answered.
	unanswered int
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
			r.giveUpOnSilentZone(ctx, queue, err)
			r.callNextAttach(ctx, queue)
		}
	})
}

// giveUpOnSilentZone counts how a call ended. Once a zone has left a whole width of them unanswered, the machines
// that wait stay pending, or each width of them would wait out the same outage.
func (r *run) giveUpOnSilentZone(ctx context.Context, queue *attachQueue, err error) {
	if err == nil || failover.CauseOf(err) != failover.Unanswered {
		queue.unanswered = 0
		return
	}
	queue.unanswered++
	if queue.unanswered < attachWidth || ctx.Err() != nil {
		return
	}
	waiting := queue.waiting
	queue.waiting = nil
	notTried := cloud.Errorf(cloud.Transient, "it was not tried, since many others failed alike: %w", err)
	for _, booted := range waiting {
		r.advanceLaunch(ctx, booted.launch, attachAnswered{before: booted.machine, after: booted.machine, err: notTried})
	}
}
