package provision

import (
	"context"
	"slices"
	"time"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/placeholder"
)

// This file says what a run checks, and has the rounds for its new machines. examine.go has one round.

// checker is the part of a run that checks machines.
type checker struct {
	checklist checklist
	// lastRoundEnded and lastRoundTook are of the new machines' checks. newestRanAt is when the last of
	// those machines was first seen to run.
	lastRoundEnded, newestRanAt time.Time
	lastRoundTook               time.Duration
	roundUnderWay               bool
	// checksAreSound says that a failed check can be blamed on its machine: some machine passed when
	// the members were last checked, or has since, or the verdicts are the cloud's own.
	checksAreSound bool
	// failedLastCheck has the IDs of the machines that failed then, or were not up.
	failedLastCheck map[string]bool
	// joinedAt is when a member was last put into a load balancer that lacked it.
	joinedAt time.Time
	// outwaited has the IDs of those on which the cloud reached no verdict in time. None is waited for twice.
	outwaited map[string]bool
}

// newChecklist returns what the user asks of a new machine or, failing that, what the cloud can tell.
func (r *run) newChecklist() checklist {
	list := checklist{
		groupID:   r.state.ID,
		probe:     r.desired.HealthCheck,
		balancers: r.state.Balancers,
		Patience:  group.DefaultPatience(),
	}
	list.StableFor = 0 // The cloud reaches its verdicts over a time of its own.
	if list.probe != nil {
		list.Patience = list.probe.Patience
	}
	list.StableFor = max(list.StableFor, list.presumption())
	if !r.desired.HasChecks() && r.mayReplaceServingMachines() {
		list.status, _ = r.driver.(cloud.StatusChecker)
		list.Timeout = r.bootLimit()
	}
	return list
}

// mayReplaceServingMachines reports whether the run, or a later one, will take a machine
// down on the strength of one that this run builds.
func (r *run) mayReplaceServingMachines() bool {
	isUnproven := func(key string) bool { return r.state.Members[key].Readiness != group.Accepted }
	replaces := len(r.plan.Keys(group.Roll, group.Move, group.Evacuate)) > 0
	drainsSpares := len(r.plan.Retire) > 0 && r.desired.Drain != nil
	return replaces || drainsSpares || r.plan.Deferred > 0 || slices.ContainsFunc(r.plan.Awaits(), isUnproven)
}

func (r *run) subjectOf(key string, m cloud.Machine) subject {
	return subject{machine: m, values: placeholder.Values{
		Group: r.state.Name, Key: key, Zone: m.Zone,
		ID: m.ID, Hostname: m.Hostname, PrivateIP: m.PrivateIP, PublicIP: m.PublicIP,
	}}
}

// nextCheck returns a channel that fires when the new machines are due to be checked.
func (r *run) nextCheck() <-chan time.Time {
	if r.roundUnderWay || !r.anyLaunch(checking) {
		return nil
	}
	return time.After(time.Until(r.lastRoundEnded.Add(r.roundGap())))
}

// roundGap is the user's interval, if there is a health check. The cloud's verdicts are read sooner while
// a machine is new, since a whole interval lost in every batch would add up over a roll.
func (c *checker) roundGap() time.Duration {
	// roundShare keeps the gap to a fixed part of the time for which the newest machine has run.
	const roundShare = 4
	if c.checklist.probe != nil {
		return c.checklist.Interval
	}
	share := c.lastRoundEnded.Sub(c.newestRanAt) / roundShare
	return min(max(steadyPoll, share, c.lastRoundTook), c.checklist.Interval)
}

// checkLaunches checks all the new machines in one round, so that a load balancer is read once for them.
func (r *run) checkLaunches(ctx context.Context) {
	launches := r.launchesIn(checking)
	askedAt := time.Now()
	subjects := make([]subject, len(launches))
	for i, l := range launches {
		subjects[i] = r.subjectOf(l.key(), l.sighting)
		if !l.isStableAt(askedAt) {
			subjects[i].joins = joinsMonitored
		}
	}
	r.roundUnderWay = true
	r.callExamine(ctx, subjects, func(verdicts map[string]verdict) {
		r.roundUnderWay = false
		r.lastRoundEnded = time.Now()
		r.lastRoundTook = time.Since(askedAt)
		for i, l := range launches {
			m := subjects[i].machine
			isSameMachine := l.phase == checking && l.machine.Is(m)
			if isSameMachine && ctx.Err() == nil {
				tflog.Debug(ctx, "checked a new machine", map[string]any{"key": l.key(), "answer": verdicts[m.ID].answer})
				r.advanceLaunch(ctx, l, checkAnswered{verdict: verdicts[m.ID], askedAt: askedAt})
			}
		}
	})
}

// giveUpStatusChecks goes on as releases without them did.
func (r *run) giveUpStatusChecks(ctx context.Context, denial error) {
	tflog.Warn(ctx, "going on without the cloud's status checks", map[string]any{"error": denial.Error()})
	r.checklist.status = nil
	r.report.StatusDenial = denial
}
