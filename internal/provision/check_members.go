package provision

import (
	"context"
	"slices"
	"time"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/group"
)

// This file checks the machines that a group has already.

// memberTries is how often in a row such a machine must fail before that is believed.
const memberTries = 3

// verdicts has how members did, by key. It lacks those that the latest listing does not show to be up.
type verdicts map[string]verdict

func (v verdicts) passed() map[string]bool {
	passed := map[string]bool{}
	for key, ofKey := range v {
		if ofKey.standing == passes {
			passed[key] = true
		}
	}
	return passed
}

// checkBeforeRemovals is for the drains that begin as the run does. A member that has only just been
// registered cannot yet take over, and a machine that is not ready need not be drained with success.
func (r *run) checkBeforeRemovals(ctx context.Context) {
	removals := len(r.plan.Retire) + len(r.plan.Remove) + len(r.plan.Keys(group.Rebuild))
	drains := r.desired.Drain != nil || len(r.state.Balancers) > 0
	if (removals > 0 && drains) || len(r.state.FormerBalancers) > 0 {
		r.checkMembers(ctx, r.checklist.Timeout)
	}
}

// checkMembers checks the members that are up, and the retirees that the plan removes. It waits until
// the limit for a member on which the cloud has yet to decide.
func (r *run) checkMembers(ctx context.Context, limit time.Duration) verdicts {
	r.pause(ctx, min(limit, time.Until(r.joinedAt.Add(r.checklist.presumption()))))
	subjects := r.retireesToCheck()
	upMembers := map[string]string{} // machine IDs by key
	r.failedLastCheck = map[string]bool{}
	for _, key := range r.state.Keys() {
		member := r.state.Members[key]
		m := r.state.LastSeen(member, r.listing)
		if !group.IsUp(m) {
			r.failedLastCheck[member.Machine.ID] = true
			continue
		}
		upMembers[key] = m.ID
		if !r.isCheckedAgain(member) {
			continue
		}
		s := r.subjectOf(key, m)
		if member.Readiness != group.Accepted {
			s.joins = joinsMonitored
		}
		subjects = append(subjects, s)
	}

	byID := r.examinePatiently(ctx, subjects, time.Now().Add(limit))
	for id, v := range byID {
		r.failedLastCheck[id] = v.standing == fails
		r.outwaited[id] = v.standing == undecided && (limit > 0 || r.outwaited[id])
	}
	found := verdicts{}
	for key, id := range upMembers {
		found[key] = byID[id] // One that is not checked again passes.
	}
	r.checksAreSound = !r.desired.HasChecks() || len(found.passed()) > 0
	tflog.Debug(ctx, "checked the members", map[string]any{"up": len(found), "passed": len(found.passed())})
	return found
}

func (r *run) retireesToCheck() []subject {
	isRemoved := map[group.Retiree]bool{}
	for _, retiree := range r.plan.Retire {
		isRemoved[retiree] = true
	}
	var subjects []subject
	for _, retiree := range r.state.Retiring {
		m, _ := r.listing.Lookup(r.state, retiree.Machine)
		if group.IsUp(m) && isRemoved[retiree] {
			s := r.subjectOf(retiree.Key, m)
			s.joins = joinsNone
			subjects = append(subjects, s)
		}
	}
	return subjects
}

// examinePatiently returns verdicts by machine ID. A machine that does not pass is asked again: a few
// times, or until the deadline if the cloud has yet to decide.
func (r *run) examinePatiently(ctx context.Context, toAsk []subject, deadline time.Time) map[string]verdict {
	byID := map[string]verdict{}
	for try := 1; len(toAsk) > 0 && ctx.Err() == nil; try++ {
		if try > 1 {
			r.pause(ctx, r.checklist.Interval)
		}
		answered := false
		r.callExamine(ctx, toAsk, func(latest map[string]verdict) {
			answered = true
			for _, id := range idsOf(toAsk) {
				byID[id] = latest[id]
			}
		})
		r.loop(ctx, func() bool { return answered })

		toAsk = cloud.Keep(toAsk, func(s subject) bool {
			v := byID[s.machine.ID]
			isAwaited := s.joins != joinsNone && !r.outwaited[s.machine.ID] && time.Now().Before(deadline)
			hasTriesLeft := v.standing != passes && !v.isRefusal() && try < memberTries
			return (v.standing == undecided && isAwaited) || hasTriesLeft
		})
	}
	return byID
}

// isCheckedAgain reports whether the member is checked along with the others. The cloud's status
// checks were not asked for, so they judge only what a roll has built.
func (r *run) isCheckedAgain(member group.Member) bool {
	isNew := member.Readiness != group.Accepted || r.isOnTrial(member)
	return r.desired.HasChecks() || (r.checklist.status != nil && isNew)
}

// isOnTrial reports whether the member's machine was built by this run, or by a roll that is not finished.
func (r *run) isOnTrial(member group.Member) bool {
	builtIt := func(l *launch) bool { return l.machine == member.Machine }
	return member.OnTrial || slices.ContainsFunc(r.launchesByKey[member.Key], builtIt)
}

// shortfallsOfCheck says how each key's machine did.
func (r *run) shortfallsOfCheck(keys []string, found verdicts) []Shortfall {
	var shortfalls []Shortfall
	for _, key := range keys {
		machine := r.state.Members[key].Machine
		v, isUp := found[key]
		if !isUp {
			v.answer = "it is not up"
		}
		problem := Problem{Zone: machine.Zone, Cause: v.cause, Text: machine.Describe() + ": " + v.answer}
		shortfalls = append(shortfalls, Shortfall{Key: key, Problems: []Problem{problem}})
	}
	return shortfalls
}
