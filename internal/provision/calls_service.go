package provision

import (
	"context"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// This file has the calls that a run makes to probes, drain commands and load balancers. Each runs
// in a goroutine of its own and posts its result.

// callExamine checks the machines once, and gives their verdicts, by ID, to take.
func (r *run) callExamine(ctx context.Context, subjects []subject, take func(map[string]verdict)) {
	list := r.checklist
	r.call(ctx, callLimit(len(subjects)), func(callCtx context.Context) func() {
		rd := r.examine(callCtx, list, subjects)
		return func() {
			if rd.statusDenial != nil {
				r.giveUpStatusChecks(ctx, rd.statusDenial)
			}
			take(rd.verdicts)
		}
	})
}

// callDrain begins, in one call, every drain that is due. Each part of it has its own deadline.
func (r *run) callDrain(ctx context.Context) {
	if r.dueDrains == 0 {
		return
	}
	removals := cloud.Keep(r.removals, func(rm *removal) bool { return rm.drain == due })
	jobs := make([]drainJob, len(removals))
	for i, rm := range removals {
		r.advanceRemoval(ctx, rm, drainSent{})
		jobs[i] = drainJob{subject: r.subjectOf(rm.Key, rm.sighting), rule: rm.drainRule, command: r.desired.Drain}
	}
	groupID := r.state.ID
	balancers := r.state.AllBalancers()
	r.inbox.calls.Go(func() {
		r.drainAll(ctx, groupID, balancers, jobs, func(i int, answer drainAnswered) {
			r.inbox.post(func() { r.onDrainAnswered(ctx, removals[i], answer) })
		})
	})
}

// callTargets reads the targets of the members, the retirees and the machines that the run has removed.
func (r *run) callTargets(ctx context.Context, b cloud.Balancer) (targets cloud.Conditions, err error) {
	query := cloud.TargetQuery{Balancer: b, GroupID: r.state.ID, IDs: r.state.MachineIDs()}
	for _, rm := range r.removals {
		query.IDs = append(query.IDs, rm.Machine.ID)
	}
	r.callAndWait(ctx, callLimit(0), func(ctx context.Context) { targets, err = r.driver.Targets(ctx, query) })
	return targets, err
}

// callRegister returns one error, or nil, for each machine.
func (r *run) callRegister(ctx context.Context, b cloud.Balancer, machines []cloud.Machine) (errs []error) {
	r.callAndWait(ctx, callLimit(len(machines)), func(ctx context.Context) { errs = r.driver.Register(ctx, b, machines) })
	return errs
}

func (r *run) callLeave(ctx context.Context, b cloud.Balancer, serving, all []string) (err error) {
	groupID := r.state.ID
	r.callAndWait(ctx, leaveLimit(b, len(all)), func(ctx context.Context) {
		err = r.leave(ctx, groupID, []cloud.Balancer{b}, serving, all)
	})
	return err
}

func (r *run) callProvedGone(ctx context.Context, ids []string) (gone []string, err error) {
	if len(ids) == 0 {
		return nil, nil
	}
	s := r.state.Clone()
	r.callAndWait(ctx, callLimit(0), func(ctx context.Context) { gone, err = r.provedGone(ctx, s, ids) })
	return gone, err
}
