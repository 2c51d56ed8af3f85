package provision

import (
	"context"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/failover"
	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/placement"
	"github.com/zoned/terraform-provider-zoned/internal/schedule"
)

// This file has what triggers, evacuations and rolls share: choosing and running a batch.

func (r *run) newReplacement(next schedule.Replacement, p purpose, why string) *replacement {
	return &replacement{
		Replacement: next,
		request:     schedule.Request{Key: next.Key},
		old:         r.state.Members[next.Key],
		why:         why,
		purpose:     p,
		stages:      stagesFor(p),
	}
}

// confine gives each replacement of the batch the zones that keep the group's spread. That of
// a machine which has never run may go anywhere, like a repair, since its zone may be one that hangs.
func (r *run) confine(batch []*replacement) {
	planned := make([]schedule.Replacement, len(batch))
	for i, rep := range batch {
		planned[i] = rep.Replacement
	}
	for i, request := range r.scheduler(r.survey.inventory).ReplacementRequests(r.zoneByKey(), planned) {
		if batch[i].Move || !r.isStillBooting(request.Key) {
			batch[i].request = request
		}
	}
}

// runUngatedBatch reserves for a batch that no gate holds back, and runs it.
func (r *run) runUngatedBatch(ctx context.Context, batch []*replacement) []*replacement {
	for r.reserve(ctx, batch) == waitedTooLong {
		if failures := notBegun(ctx, r.relist(ctx)); len(failures) > 0 {
			failUnreserved(batch, failures[0])
		}
	}
	return r.runBatch(ctx, batch)
}

// runBatch takes a batch that has been reserved for through its stages, and returns the replacements that failed.
func (r *run) runBatch(ctx context.Context, batch []*replacement) []*replacement {
	r.progress.batches++
	r.showProgress(ctx)
	rest := batch // from the first that is not over
	r.loop(ctx, func() bool {
		for len(rest) > 0 && rest[0].isOver() {
			rest = rest[1:]
		}
		return len(rest) == 0
	})
	r.setBatch(nil)
	failures := cloud.Keep(batch, func(rep *replacement) bool { return rep.failure != nil })
	r.progress.replaced += len(batch) - len(failures)
	return failures
}

func (r *run) setBatch(batch []*replacement) {
	r.batch = batch
	r.batchByKey = make(map[string]*replacement, len(batch))
	for _, rep := range batch {
		r.batchByKey[rep.Key] = rep
	}
	r.wholeBatchMayMove = true
}

// reread reads the cloud and the group again before a batch. It returns a failure if it cannot.
func (r *run) reread(ctx context.Context) []FailedReplacement {
	// The listing comes last, since machines are deleted on its word.
	err := ctx.Err()
	if err == nil {
		err = r.resurvey(ctx, r.newInquiry())
	}
	if err == nil && r.desired.KeepsBelongings() {
		err = r.rereadBelongings(ctx, r.plan.Keys())
	}
	if err == nil {
		err = r.relist(ctx)
	}
	return notBegun(ctx, err)
}

// notBegun returns a failure if ctx has ended, or err says that the cloud could not be read.
func notBegun(ctx context.Context, err error) []FailedReplacement {
	var problem Problem
	switch {
	case ctx.Err() != nil:
		problem = Problem{Text: "machines were still to be replaced when " + whyStopped(ctx)}
	case err != nil:
		problem = Problem{Cause: failover.CauseOf(err), Text: "the cloud could not be read: " + err.Error()}
	default:
		return nil
	}
	return []FailedReplacement{{Setback: NotBegun, Shortfall: Shortfall{Problems: []Problem{problem}}}}
}

// stoppedAgain reports those of the launches whose machine has stopped since it came up.
// An older machine was stopped by someone, but a new one may have been stopped by its image.
func (r *run) stoppedAgain(launches []*launch) []FailedReplacement {
	var failures []FailedReplacement
	for _, l := range launches {
		m, _ := r.listing.Lookup(r.state, l.machine)
		if m.State == cloud.Stopped || r.state.Members[l.key()].Status == group.Stopped {
			problem := l.problem(failover.BootFailed, l.machine.Describe()+" stopped soon after it was built")
			shortfall := Shortfall{Key: l.key(), Problems: []Problem{problem}}
			failures = append(failures, FailedReplacement{Shortfall: shortfall, Setback: StoppedAgain})
		}
	}
	return failures
}

// queueOf says where the keys' new machines are meant to go. The zones are worked out
// again, among the machines that the plan named, since repairs and the cloud may have
// changed the case for them.
func (r *run) queueOf(keys []string, rebalance bool) []schedule.Replacement {
	targets := map[string]string{}
	var spareSpots []placement.Spot
	for _, retiree := range r.state.Retiring {
		if r.plan.Steps[retiree.Key].Spare == retiree.Machine.ID {
			spareSpots = append(spareSpots, retiree.Machine.Spot())
			targets[retiree.Key] = retiree.Machine.Zone
		}
	}
	expected, _ := r.pendingRemovals()
	forecast := r.scheduler(r.inventoryAfter(expected, nil).Freed(spareSpots)).Forecast(r.zoneByKey())

	var requests []schedule.Request
	for _, key := range keys {
		if r.plan.Steps[key].Action != group.Move {
			requests = append(requests, r.history.Exclusions(key, r.desired.SpecOf(key).Shape).Request(key))
		}
	}
	relocated := cloud.SetOf(forecast.Relocate(requests))
	moved := map[string]string{}
	if rebalance {
		for _, move := range forecast.Moves(cloud.Keep(keys, func(key string) bool { return !relocated[key] })) {
			moved[move.Key] = move.To.Zone
		}
	}

	queue := make([]schedule.Replacement, len(keys))
	for i, key := range keys {
		next := schedule.Replacement{Key: key, From: r.state.Members[key].Machine.Zone}
		next.Move = r.plan.Steps[key].Action == group.Move
		switch {
		case targets[key] != "":
			next.Target = targets[key]
		case relocated[key]:
			next.Target = forecast.ZoneByKey[key]
		default:
			next.Target = moved[key]
		}
		queue[i] = next
	}
	return queue
}

// nextBatchSize returns how many from the head of the queue make a batch: at most limit,
// and all from one zone.
func nextBatchSize(queue []schedule.Replacement, limit int) int {
	n := 0
	for n < min(limit, len(queue)) && queue[n].From == queue[0].From {
		n++
	}
	return n
}
