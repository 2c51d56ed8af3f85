package provision

import (
	"cmp"
	"context"
	"slices"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/schedule"
)

// evacuate builds the machines of the evacuated zones again elsewhere: first, all at
// once, those that are not running, and then the others a batch at a time. Each is
// surged, so nothing that serves is lost, and the state of the other members is no
// reason to wait. Only one whose successor needs its belongings goes first.
func (r *run) evacuate(ctx context.Context) {
	keys := r.evacuees()
	if len(keys) == 0 {
		return
	}
	// An earlier apply's successor that fails its checks is given up only while other machines pass.
	hasSpare := func(key string) bool { return r.plan.Steps[key].Spare != "" }
	if slices.ContainsFunc(keys, hasSpare) {
		r.checkMembers(ctx, 0)
	}
	r.confirmRoomFor(ctx, keys)
	if !r.mayEvacuate(ctx) {
		return
	}
	gate := group.NewGate(r.desired, r.state, r.listing, nil)
	down, serving := r.splitEvacuees(r.queueOf(keys, false), gate)
	if len(down) > 0 && !r.evacuateBatch(ctx, down) {
		return
	}

	pace := r.desired.Pace()
	for isFirst := true; len(serving) > 0; isFirst = false {
		if !isFirst {
			r.pause(ctx, pace.Pause)
		}
		followsABatch := !isFirst || len(down) > 0
		if followsABatch && !r.mayEvacuate(ctx) {
			return
		}
		n := r.aboveFloor(ctx, serving[:nextBatchSize(serving, pace.BatchSize)])
		if n == 0 || !r.evacuateBatch(ctx, serving[:n]) {
			return
		}
		serving = serving[n:]
	}
}

// aboveFloor returns how many of the evacuees may go now, counting those that must go before their successors run.
func (r *run) aboveFloor(ctx context.Context, evacuees []schedule.Replacement) int {
	goesFirst := func(next schedule.Replacement) bool { return r.state.HandsOver(r.desired, next.Key) }
	if !slices.ContainsFunc(evacuees, goesFirst) {
		return len(evacuees)
	}
	verdicts := r.checkMembers(ctx, r.checklist.Timeout)
	if failures := notBegun(ctx, r.relistIfStale(ctx)); len(failures) > 0 {
		r.report.Evacuation = append(r.report.Evacuation, failures...)
		return 0
	}
	gate := group.NewGate(r.desired, r.state, r.listing, r.plan.Unevacuated)
	gate = gate.Checked(r.desired, r.state, verdicts.passed())
	if len(gate.Failing) > 0 && !r.checksAreSound {
		r.report.NonePass = r.shortfallsOfCheck(gate.Failing, verdicts)
		return 0
	}
	mayTakeDown := gate.MayTakeDown()
	isRunning := cloud.SetOf(gate.Running)
	n := 0
	for _, next := range evacuees {
		if goesFirst(next) && isRunning[next.Key] {
			mayTakeDown--
		}
		if mayTakeDown >= 0 {
			n++
		}
	}
	if n == 0 {
		r.report.RollHeld = &Hold{Running: len(gate.Running), Failing: r.shortfallsOfCheck(gate.Failing, verdicts)}
	}
	return n
}

// mayEvacuate reads the cloud again, and reports whether the next batch may begin. It may
// not if a successor has stopped, since the image may stop them all.
func (r *run) mayEvacuate(ctx context.Context) bool {
	failures := r.reread(ctx)
	if len(failures) == 0 {
		successors := cloud.Keep(r.launchesIn(up), func(l *launch) bool {
			return l.purpose == surging || l.purpose == inPlace
		})
		failures = r.stoppedAgain(successors)
	}
	r.report.Evacuation = append(r.report.Evacuation, failures...)
	return len(failures) == 0
}

// evacuees lists the keys to evacuate. A tainted machine that has recovered since the
// plan is among them, since the plan named it too.
func (r *run) evacuees() []string {
	return cloud.Keep(r.plan.Keys(group.Evacuate, group.Build), func(key string) bool {
		member := r.state.Members[key]
		recovered := member.HasRun() && r.desired.Evacuates(member.Machine.Zone, r.zones())
		return r.plan.Steps[key].Action == group.Evacuate || recovered
	})
}

// splitEvacuees returns the machines that are down, and by zone those that may be serving.
// One that cannot be read may be.
func (r *run) splitEvacuees(queue []schedule.Replacement, gate group.Gate) (down, serving []schedule.Replacement) {
	running := cloud.SetOf(gate.Running)
	for _, next := range queue {
		member := r.state.Members[next.Key]
		_, evidence := r.listing.Lookup(r.state, member.Machine)
		if running[next.Key] || (evidence == group.Unreadable && member.Status == group.Running) {
			serving = append(serving, next)
		} else {
			down = append(down, next)
		}
	}
	slices.SortStableFunc(serving, func(a, b schedule.Replacement) int { return cmp.Compare(a.From, b.From) })
	return down, serving
}

// evacuateBatch reports whether the evacuation goes on. A key that finds no room holds
// back no other, but a machine whose boots all fail, or that is never ready, speaks for the rest.
func (r *run) evacuateBatch(ctx context.Context, evacuees []schedule.Replacement) (goOn bool) {
	batch := make([]*replacement, len(evacuees))
	for i, next := range evacuees {
		why := surging
		if r.state.HandsOver(r.desired, next.Key) {
			why = inPlace
		}
		batch[i] = r.newReplacement(next, why, "its zone is evacuated")
		batch[i].request.Prefer = next.Target
	}
	goOn = true
	for _, rep := range r.runUngatedBatch(ctx, batch) {
		if rep.failure.Setback == NotRemoved && rep.purpose == inPlace {
			rep.failure.Problems = append(rep.failure.Problems, r.awaitedPredecessor(rep.Key, rep.retiree()))
		}
		r.report.Evacuation = append(r.report.Evacuation, *rep.failure)
		ranAndFailed := rep.failure.Setback == NotUp && rep.launch.sighting.ID != ""
		leftKeyDown := rep.failure.Setback == NotUp && rep.purpose == inPlace
		if r.history.IsOutOfAttempts(rep.Key) || ranAndFailed || leftKeyDown {
			goOn = false
		}
	}
	return goOn
}
