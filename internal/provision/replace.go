package provision

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/group"
)

// replace carries out the plan's rolls and moves, a batch at a time.
func (r *run) replace(ctx context.Context, plan group.Plan) {
	if len(plan.Replace) == 0 {
		return
	}
	pace := r.desired.Pace()
	var queue []group.Replacement
	for first := true; first || len(queue) > 0; first = false {
		if !first {
			_ = cloud.Sleep(ctx, pace.Pause) // The next line notices an end of ctx.
		}
		if !r.readyToReplace(ctx) {
			return
		}
		if first {
			queue = r.replacements(plan)
		}
		queue = slices.DeleteFunc(queue, r.pointless)
		batch := queue[:min(pace.BatchSize, len(queue))]
		queue = queue[len(batch):]
		if r.report.RollFailure = r.replaceBatch(ctx, batch, pace.Surge); r.report.RollFailure != "" {
			return
		}
	}
}

// readyToReplace reads the group and the cloud again, and reports whether every
// machine is sound. Taking out one more while another is down could end the service.
func (r *run) readyToReplace(ctx context.Context) bool {
	r.stale = true
	err := context.Cause(ctx)
	if err == nil {
		err = r.relist(ctx)
	}
	if err == nil {
		err = r.resurvey(ctx)
	}
	if ctx.Err() != nil {
		r.report.RollFailure = "machines were still to be replaced when " + whyStopped(ctx)
		return false
	} else if err != nil {
		r.report.RollFailure = "the cloud could not be read: " + err.Error()
		return false
	}
	if r.report.RollFailure = strings.Join(r.halted(), "\n"); r.report.RollFailure != "" {
		return false
	}

	var unsound []string
	for _, key := range r.state.Keys() {
		member := r.state.Members[key]
		m, _ := r.state.Sight(member.Record, r.listing)
		if member.Status == group.Tainted || member.Status == group.Pending || group.Doomed(m) {
			unsound = append(unsound, key)
		}
	}
	if len(unsound) > 0 {
		r.report.RollPostponed = "these machines are not sound: " + cloud.Choices(unsound)
	}
	return len(unsound) == 0
}

// halted has a line for each machine that this run built and that has stopped. An
// older one was stopped by someone; a new one may have been stopped by its image.
func (r *run) halted() []string {
	var lines []string
	for _, key := range r.built {
		member := r.state.Members[key]
		if m, _ := r.state.Sight(member.Record, r.listing); m.State == cloud.Stopped || member.Status == group.Stopped {
			lines = append(lines, fmt.Sprintf("%s: %s stopped soon after it was built; start it, or delete it in the cloud to have it built again", key, member.Describe()))
			r.report.Causes[cloud.BootFailed] = true
		}
	}
	return lines
}

// replacements lists what the plan replaces. Its moves are worked out again, among
// the machines that it named, since repairs and the cloud may have changed the case for them.
func (r *run) replacements(plan group.Plan) []group.Replacement {
	var spares []group.Record
	for _, left := range r.state.Retiring {
		if plan.Steps[left.Key].Spare == left.ID {
			spares = append(spares, left.Record)
		}
	}
	targets := group.NewLayout(r.desired, r.state, r.facts.Vacating(spares)).Targets(r.zoneByKey(), plan)

	var queue []group.Replacement
	for _, key := range plan.Replace {
		step := plan.Steps[key]
		next := group.Replacement{Key: key, From: r.state.Members[key].Zone, Target: targets[key], Move: step.Action == group.Move}
		if i := slices.IndexFunc(spares, func(s group.Record) bool { return s.ID == step.Spare }); i >= 0 {
			next.Target = spares[i].Zone
		}
		if next.Move && next.Target == "" {
			r.blockMove(key, step.Zone+" has no room for it, or the move no longer evens the spread")
		} else {
			queue = append(queue, next)
		}
	}
	return queue
}

// pointless reports whether a replacement is to be skipped: its machine has been
// stopped since the plan, or it is a move to a zone already found full.
func (r *run) pointless(next group.Replacement) bool {
	if why := r.closed[r.desired.Want(next.Key).Shape][next.Target]; next.Move && why != "" {
		r.blockMove(next.Key, next.Target+": "+why)
		return true
	}
	m, _ := r.state.Sight(r.state.Members[next.Key].Record, r.listing)
	return m.State == cloud.Stopped
}

func (r *run) blockMove(key, why string) {
	r.report.MovesBlocked = strings.TrimSpace(r.report.MovesBlocked + "\n" + key + ": " + why)
}

// replaceBatch returns why the batch failed, or "".
func (r *run) replaceBatch(ctx context.Context, batch []group.Replacement, surge bool) string {
	orders := group.NewLayout(r.desired, r.state, r.facts).ReplacementOrders(r.zoneByKey(), batch)
	moves := map[string]bool{}
	var inPlace []group.Order
	for i, next := range batch {
		tflog.Info(ctx, "replacing a machine", map[string]any{"key": next.Key, "from": next.From, "to": next.Target})
		if moves[next.Key] = next.Move; !surge && !next.Move {
			inPlace = append(inPlace, orders[i])
		}
	}
	before := len(r.removals)
	cleared, failures := r.makeWay(ctx, inPlace)
	for i, next := range batch {
		if slices.Contains(cleared, next.Key) {
			r.build(ctx, orders[i], false)
		} else if (surge || next.Move) && len(failures) == 0 {
			r.build(ctx, orders[i], true)
		}
	}
	r.await(ctx)

	for _, j := range r.settleJobs(ctx) {
		if moves[j.order.Key] && j.cause == cloud.NoCapacity && j.record.ID == "" && j.boots == 0 {
			r.blockMove(j.order.Key, strings.ReplaceAll(j.reason(ctx), "\n", "; "))
		} else {
			failures = append(failures, beneath("the replacement of "+j.order.Key+" did not come up", j.reason(ctx)))
			r.report.Causes[j.cause] = true
		}
	}
	own := r.removals[min(before, len(r.removals)):]
	r.drive(ctx, time.Time{}, func() bool { return !slices.ContainsFunc(own, (*removal).active) })
	for _, rm := range own {
		if !rm.done {
			failures = append(failures, fmt.Sprintf("%s: %s was not removed", rm.Key, rm.Describe()))
		}
	}
	return strings.Join(append(failures, r.halted()...), "\n")
}

// makeWay removes the machines that are replaced without a surge, provided that
// every one of their successors would find a place.
func (r *run) makeWay(ctx context.Context, orders []group.Order) (cleared, failures []string) {
	if len(orders) == 0 {
		return nil, nil
	}
	var keys []string
	var leaving []group.Record
	staying := r.zoneByKey()
	for _, o := range orders {
		keys, leaving = append(keys, o.Key), append(leaving, r.state.Members[o.Key].Record)
		delete(staying, o.Key)
	}
	for _, left := range r.state.Retiring {
		if slices.Contains(keys, left.Key) {
			leaving = append(leaving, left.Record)
		}
	}
	layout := group.NewLayout(r.desired, r.state, r.facts.Vacating(leaving))
	unplaced := layout.Place(staying, orders, nil).Unplaced
	for _, key := range group.SortedKeys(unplaced) {
		failures = append(failures, beneath(key+" was kept, since its replacement would find no place", layout.Explain(key, unplaced[key])))
	}
	if len(failures) > 0 {
		return nil, failures
	}
	return r.evict(ctx, keys, "it was outdated")
}

func beneath(heading, lines string) string {
	return heading + ":\n  " + strings.ReplaceAll(lines, "\n", "\n  ")
}
