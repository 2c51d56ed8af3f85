package provision

import (
	"context"
	"time"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/group"
)

// awaited is what one poll asks about. A poll takes time, so its answer is applied
// only to the launches and removals that have not changed meanwhile.
type awaited struct {
	machines []group.Record
	launches []awaitedLaunch
	removals []awaitedRemoval
}

type awaitedLaunch struct {
	*launch
	asked group.Record
}

type awaitedRemoval struct {
	*removal
	lastAnswer time.Time
}

func (r *run) awaited() awaited {
	launches := r.launchesIn(polled...)
	a := awaited{
		machines: make([]group.Record, 0, len(launches)+r.removalsToPoll),
		launches: make([]awaitedLaunch, 0, len(launches)),
	}
	for _, l := range launches {
		a.launches = append(a.launches, awaitedLaunch{launch: l, asked: l.machine})
		a.machines = append(a.machines, l.machine)
	}
	for _, rm := range r.removals {
		if rm.needsPoll() {
			a.removals = append(a.removals, awaitedRemoval{removal: rm, lastAnswer: rm.answeredAt})
			a.machines = append(a.machines, rm.Machine)
		}
	}
	return a
}

// takePoll shows each launch and removal what the poll saw of its machine.
func (r *run) takePoll(ctx context.Context, asked awaited, poll group.Poll) {
	if len(asked.machines) == 0 {
		return
	}
	r.lastRead = poll.Read

	seen := make([]awaitedLaunch, 0, len(asked.launches))
	for _, l := range asked.launches {
		m, evidence := poll.Lookup(r.state, l.asked)
		unchanged := l.in(polled...) && l.machine == l.asked
		if evidence == group.Seen && unchanged {
			seen = append(seen, l)
			r.noteBuildSlot(l.launch, m)
		}
	}
	for _, l := range seen {
		m, _ := poll.Lookup(r.state, l.asked)
		r.advanceLaunch(ctx, l.launch, machineSeen{machine: m, queueMoved: r.broker.lastBuilding(l.spot.Zone)})
	}

	for _, rm := range asked.removals {
		m, evidence := poll.Lookup(r.state, rm.Machine)
		unchanged := rm.needsPoll() && rm.answeredAt.Equal(rm.lastAnswer)
		if evidence == group.Seen && unchanged {
			r.showRemoval(ctx, rm.removal, m)
		} else if evidence == group.Unreadable {
			r.advanceRemoval(ctx, rm.removal, retireeUnreadable{})
		}
	}
}

// noteBuildSlot tells the broker of a machine that has been given a host. A cloud builds
// only so many at once, so one that has none yet may simply be queued behind it.
func (r *run) noteBuildSlot(l *launch, m cloud.Machine) {
	if m.Scheduled && !group.Doomed(m) && l.phase != checking {
		r.broker.sawBuilding(l.spot.Zone, time.Now())
	}
}

// checkDeadlines tells each launch and removal that time has passed, if that may matter to one.
func (r *run) checkDeadlines(ctx context.Context) {
	if r.nextDeadline.IsZero() || time.Now().Before(r.nextDeadline) {
		return
	}
	r.nextDeadline = time.Time{} // Each notes its own again.
	for _, l := range r.launches {
		r.advanceLaunch(ctx, l, timePassed{})
	}
	for _, rm := range r.removals {
		r.advanceRemoval(ctx, rm, timePassed{})
	}
}

// nextPoll returns a channel that fires when a poll is due. It never does while one
// is under way, or while there is nothing to wait for.
func (r *run) nextPoll() <-chan time.Time {
	awaitsMachines := r.anyLaunch(polled...) || r.removalsToPoll > 0
	// With no machine to read, a poll makes no call, and only wakes the loop.
	hasWork := awaitsMachines || r.replan || len(r.batch) > 0
	if r.pacer.isPolling() || !hasWork {
		return nil
	}
	return time.After(r.pacer.untilNext(r.anyLaunch(launching)))
}

// callPoll reads the machines that are being waited for.
func (r *run) callPoll(ctx context.Context) {
	awaited := r.awaited()
	name := r.state.Name
	r.pacer.pollBegan(r.anyLaunch(launching))
	r.call(ctx, callLimit(0), func(callCtx context.Context) func() {
		var poll group.Poll
		var err error
		if len(awaited.machines) > 0 {
			poll, err = r.poll(callCtx, name, awaited.machines)
		}
		return func() { r.pollAnswered(ctx, awaited, poll, err) }
	})
}

func (r *run) pollAnswered(ctx context.Context, asked awaited, poll group.Poll, err error) {
	r.pacer.pollEnded()
	r.polledSinceSolve = true
	r.wholeBatchMayMove = true
	if err == nil {
		r.takePoll(ctx, asked, poll)
		return
	}
	tflog.Warn(ctx, "could not poll the group", map[string]any{"error": err.Error()})
	if !cloud.MayPass(err) || cloud.IsFinal(err) {
		r.stop(err)
	}
}
