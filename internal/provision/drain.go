package provision

import (
	"context"
	"slices"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/group"
)

// A machine is drained before it is deleted: it leaves its load balancers, and then the
// user's command runs.

// drainRule says what a failed drain means for a removal.
type drainRule int

const (
	noDrain drainRule = iota
	// drainMayFail is for a machine that may be dead, or is known not to be ready.
	drainMayFail
	// drainUnlessFailing is for one whose image may be bad, so that its command may be bound to fail.
	// It is drainMayFail if the machine is believed to fail its checks, and otherwise drainMustSucceed.
	drainUnlessFailing
	// drainUnlessRefused is for a destroy. Only a failure that may pass keeps the machine, or a load
	// balancer that is broken for good would leave the group impossible to destroy.
	drainUnlessRefused
	drainMustSucceed
)

// departure says why a machine is removed, and how.
type departure struct {
	// why is the reason that the cloud is given.
	why       string
	drainRule drainRule
	// member is the one that had the machine, and gets it back if the drain fails. It is zero for a retiree.
	member group.Member
}

// departureOf is that of a member's machine.
func departureOf(member group.Member, why string) departure {
	rule := drainMustSucceed
	if member.Readiness != group.Accepted || member.OnTrial {
		rule = drainUnlessFailing
	}
	return departure{why: why, drainRule: rule, member: member}
}

// ruleInForce eases the rule for a machine that the user has given up, that fails its checks, or that has
// nothing to be drained of.
func (r *run) ruleInForce(rule drainRule, machine group.Record) drainRule {
	switch {
	case r.desired.Drain == nil && len(r.state.AllBalancers()) == 0:
		return noDrain
	case r.desired.GivesUp(machine, r.zones()):
		return min(rule, drainMayFail)
	case rule == drainUnlessFailing && r.checksAreSound && r.failedLastCheck[machine.ID]:
		return drainMayFail
	default:
		return rule
	}
}

// drainJob is one machine's drain. It runs beside the loop, and touches nothing of the run.
type drainJob struct {
	subject
	rule    drainRule
	command *group.Drain
}

// drainAll drains the machines, and calls report for each, from any goroutine.
func (p *Provisioner) drainAll(
	ctx context.Context, groupID string, balancers []cloud.Balancer, jobs []drainJob,
	report func(index int, answer drainAnswered),
) {
	var all, serving []string
	for _, job := range jobs {
		all = append(all, job.machine.ID)
		if group.IsUp(job.machine) {
			serving = append(serving, job.machine.ID)
		}
	}
	leaveErr := p.leave(ctx, groupID, balancers, serving, all)

	var up []int
	for i, job := range jobs {
		if group.IsUp(job.machine) {
			up = append(up, i)
		} else {
			report(i, drainAnswered{}) // If its target is left, the end of the run sees to that.
		}
	}
	cloud.EachIndex(len(up), proberWidth, func(n int) error {
		i := up[n]
		report(i, p.drainOne(ctx, jobs[i], leaveErr))
		return nil
	})
}

func (p *Provisioner) drainOne(ctx context.Context, job drainJob, leaveErr error) drainAnswered {
	mustSucceed := job.rule != drainMayFail
	isExcused := job.rule == drainUnlessRefused && isLasting(leaveErr)
	if leaveErr != nil && mustSucceed && !isExcused {
		return drainAnswered{err: leaveErr, keepsMachine: true}
	}
	if job.command == nil {
		return drainAnswered{err: leaveErr}
	}
	if err := p.prober.Drain(ctx, *job.command, job.values); err != nil {
		return drainAnswered{err: err, keepsMachine: mustSucceed}
	}
	return drainAnswered{err: leaveErr}
}

// onDrainAnswered passes the answer on, unless the run has ended. The removal is then still draining.
func (r *run) onDrainAnswered(ctx context.Context, rm *removal, answer drainAnswered) {
	if ctx.Err() != nil {
		return
	}
	r.advanceRemoval(ctx, rm, answer)
	// The deletes wait for a read, which the long wait for the drains must not put off.
	if !r.anyRemoval(draining) && !r.anyLaunch(underWay...) {
		r.pacer.restart()
	}
	switch {
	case answer.keepsMachine:
		r.keepUndrained(ctx, rm)
	case answer.err != nil:
		tflog.Warn(ctx, "a drain failed, and the machine goes anyway", machineFields(rm.Key, rm.Machine))
		problem := Problem{Zone: rm.Machine.Zone, Text: rm.Machine.Describe() + ": " + answer.err.Error()}
		r.report.RemovedUndrained = append(r.report.RemovedUndrained, problem)
	}
}

// cutDrainsShort keeps the machines for which no delete has been sent when ctx has ended.
func (r *run) cutDrainsShort(ctx context.Context) {
	for _, rm := range slices.Clone(r.removals) {
		if rm.mayBeKept() {
			r.moveRemoval(rm, drainAnswered{keepsMachine: true})
			r.keepUndrained(ctx, rm)
		}
	}
}

// keepUndrained gives the machine its place in the state back. Its successor, if it has one, becomes a spare.
func (r *run) keepUndrained(ctx context.Context, rm *removal) {
	tflog.Warn(ctx, "a machine was not drained, and stays", machineFields(rm.Key, rm.Machine))
	r.cancelRemoval(rm)
	successor := r.state.Members[rm.Key]
	switch {
	case !rm.member.HasMachine():
		r.state.Retiring = append(r.state.Retiring, rm.Retiree)
	case successor.HasMachine() && successor.Machine != rm.Machine:
		r.state.Retiring = append(r.state.Retiring, group.Retiree{Key: rm.Key, Machine: successor.Machine, Spare: true})
		r.state.Put(rm.member)
	default:
		r.state.Put(rm.member)
	}
	rep := r.batchByKey[rm.Key]
	isOfReplacement := rep != nil && rep.removal == rm && !rep.isOver()
	if !isOfReplacement {
		r.report.Undrained = append(r.report.Undrained, r.removalProblem(ctx, rm))
	}
}
