package provision

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/group"
)

// Create builds a new group. An error means that nothing was changed.
func (p *Provisioner) Create(ctx context.Context, d group.Desired) (group.State, Report, error) {
	if !p.broker.claimName(d.Name) {
		return group.State{}, Report{}, ErrNameRepeated
	}
	return p.apply(ctx, d, group.State{Name: d.Name, ID: newID()}, true)
}

// Update carries out group.Decide(d, s). An error means that nothing was changed.
// The members that the plan keeps come back as they were, whatever has happened
// to them since, because Terraform holds an apply to its plan.
func (p *Provisioner) Update(ctx context.Context, d group.Desired, s group.State) (group.State, Report, error) {
	return p.apply(ctx, d, s, false)
}

func (p *Provisioner) apply(ctx context.Context, d group.Desired, prior group.State, creating bool) (group.State, Report, error) {
	plan, err := group.Decide(d, prior)
	if err != nil {
		return prior, Report{}, err
	}
	r, ctx := p.newRun(ctx, d, prior)
	defer r.stop(nil)
	if err := r.preflight(ctx, plan, creating); err != nil {
		return prior, Report{}, err
	}

	r.relabel(ctx, plan)
	r.repair(ctx, plan)
	r.replace(ctx, plan)
	r.tidy(ctx, !creating && plan.Touches())
	return r.conclude(ctx, plan, prior), r.report, nil
}

// preflight finds what would make the whole apply pointless, before anything is destroyed.
func (r *run) preflight(ctx context.Context, plan group.Plan, creating bool) error {
	if _, err := r.driver.Account(ctx); err != nil {
		return err
	}
	opened := r.state
	for key := range plan.Steps {
		if r.state.Members[key].Status == "" {
			r.state.Members[key] = group.Member{Status: group.Tainted}
		}
	}
	launches := plan.Keys(group.Build, group.Rebuild, group.Roll, group.Move)

	reads, ctx := errgroup.WithContext(ctx)
	reads.Go(func() (err error) {
		r.listing, err = r.open(ctx, &opened)
		return err
	})
	reads.Go(func() error {
		if len(launches) == 0 {
			return nil
		}
		_, err := r.Check(ctx, r.desired.Wants(launches))
		return err
	})
	reads.Go(func() error {
		if len(plan.Building()) == 0 {
			return nil
		}
		return r.resurvey(ctx)
	})
	if err := reads.Wait(); err != nil {
		return err
	}
	r.state.Account, r.state.Unsettled = opened.Account, opened.Unsettled

	if others := group.Namesakes(r.state.Name, "", r.listing); creating && len(others) > 0 {
		return &NameInUse{others}
	}
	if len(launches) == 0 {
		return nil
	}
	return group.NewLayout(r.desired, r.state, r.facts).CheckMinZones(plan.Keys())
}

// repair removes what the plan removes, and builds what is missing. Removals go
// first, since the hosts and quota that they free may be needed.
func (r *run) repair(ctx context.Context, plan group.Plan) {
	r.takeInStrays(ctx)
	r.state.Retiring = slices.DeleteFunc(r.state.Retiring, func(left group.Leftover) bool {
		named := slices.ContainsFunc(plan.Retire, func(l group.Leftover) bool { return l.ID == left.ID && l.Serial == left.Serial })
		if named {
			r.removeListed(ctx, left.Key, left.Record, "it is left over")
		}
		return named
	})
	for _, key := range plan.Remove {
		if m := r.state.Members[key]; m.ID != "" {
			r.removeListed(ctx, key, m.Record, "the group no longer has its key")
		}
		delete(r.state.Members, key)
	}
	builds := slices.DeleteFunc(plan.Keys(group.Build), func(key string) bool { return !r.clear(ctx, key) })
	rebuilds, refusals := r.evict(ctx, plan.Keys(group.Rebuild), "its trigger changed")
	r.report.Unremoved = append(r.report.Unremoved, refusals...)

	for _, key := range slices.Concat(builds, rebuilds) {
		r.build(ctx, r.state.FirstOrder(r.desired, key), false)
	}
	for _, key := range plan.Keys(group.Resume) {
		j := r.addJob(r.state.FirstOrder(r.desired, key), false)
		r.inherit(ctx, j, r.state.Members[key].Record)
		j.resumed = true
	}
	r.await(ctx)
	r.settleJobs(ctx)
}

// clear begins removing what is left of a tainted member. It returns false, and
// keeps the machine, if that has recovered since the plan was made.
func (r *run) clear(ctx context.Context, key string) bool {
	member := r.state.Members[key]
	if member.ID == "" {
		return true
	}
	m, _ := r.state.Sight(member.Record, r.listing)
	if m.State == cloud.Running || m.State == cloud.Stopped {
		member.Record, member.Status, member.Error = member.Updated(m), group.Running, ""
		if m.State == cloud.Stopped {
			member.Status = group.Stopped
		}
		r.state.Members[key] = member
		return false
	}
	if r.facts.ListsHosts && (m.State == cloud.Failed || m.State == cloud.Building) {
		r.state.NoteHost(member.ID, true)
	}
	r.removeListed(ctx, key, member.Record, "it is tainted")
	r.state.Members[key] = member.Taint(member.Error)
	return true
}

// evict removes the keys' machines, and waits for those and the other removals
// just begun, though for no more than half of the time left. It returns the keys
// that can now be built again. A machine that the cloud would not remove stays
// with its key, so that the key never has two; refusals says why.
func (r *run) evict(ctx context.Context, keys []string, why string) (cleared, refusals []string) {
	evictions := make([]*removal, len(keys))
	for i, key := range keys {
		evictions[i] = r.removeListed(ctx, key, r.state.Members[key].Record, why)
	}
	begun := slices.DeleteFunc(slices.Clone(r.removals), func(rm *removal) bool {
		return rm.due == nil && !slices.Contains(evictions, rm) || rm.accepted
	})
	var until time.Time
	if deadline, ok := ctx.Deadline(); ok {
		until = time.Now().Add(time.Until(deadline) / 2)
	}
	r.drive(ctx, until, func() bool { return !slices.ContainsFunc(begun, (*removal).active) })
	r.drive(ctx, time.Time{}, func() bool {
		return !slices.ContainsFunc(evictions, func(rm *removal) bool { return rm.active() && !rm.accepted })
	})

	for _, rm := range evictions {
		if rm.done || rm.accepted {
			r.state.Members[rm.Key] = r.state.Members[rm.Key].Taint("it was removed because " + why)
			cleared = append(cleared, rm.Key)
		} else {
			r.removals = slices.DeleteFunc(r.removals, func(other *removal) bool { return other == rm })
			refusals = append(refusals, fmt.Sprintf("%s, %s: %s", rm.Key, rm.Describe(), rm.problem(ctx)))
		}
	}
	return cleared, refusals
}

// build starts a job, with a spare if the group has one that will do.
func (r *run) build(ctx context.Context, order group.Order, surge bool) {
	j := r.addJob(order, surge)
	for i, left := range r.state.Retiring {
		if left.Spare && left.Key == order.Key && order.Closed[left.Zone] == "" && j.want.Accepts(left.Record, r.facts.Zones) {
			r.state.Retiring = slices.Delete(r.state.Retiring, i, i+1)
			r.inherit(ctx, j, left.Record)
			return
		}
	}
}

// await drives the jobs to their end. One that has no place waits for as long as
// a removal under way might free one.
func (r *run) await(ctx context.Context) {
	r.drive(ctx, time.Time{}, func() bool { return !r.anyJob(waiting, launching, booting) })
}

// takeInStrays accounts for the group's machines in the latest listing that it
// does not know. One that may be sound is only removed once a plan has named it,
// unless it is the twin of a machine that this run launched.
func (r *run) takeInStrays(ctx context.Context) {
	for _, m := range r.strays() {
		left := group.NewLeftover(m, r.listing.At)
		member := r.state.Members[left.Key]
		twin := m.Serial != "" && m.Serial == member.Serial && !member.Since.Before(r.began)
		if left.Spare && !twin {
			r.state.Retiring = append(r.state.Retiring, left)
		} else {
			r.removeListed(ctx, left.Key, left.Record, "no member has it")
		}
	}
}

// tidy sees the removals out, and deals with whatever failed launches left. A sweep
// stays owed until one has succeeded with no removal under way.
func (r *run) tidy(ctx context.Context, sweep bool) {
	r.drive(ctx, time.Time{}, never)
	if !r.troubled || r.relist(ctx) == nil {
		r.takeInStrays(ctx)
		r.drive(ctx, time.Time{}, never)
	}
	r.report.Unremoved = append(r.report.Unremoved, r.unremoved(ctx)...)
	r.state.Unswept = r.state.Unswept || slices.ContainsFunc(r.removals, func(rm *removal) bool { return rm.PublicIP != "" })
	if (sweep || r.freed > 0 || r.state.Unswept) && ctx.Err() == nil {
		problems := r.sweep(ctx)
		r.state.Unswept = len(problems) > 0 || r.state.Unswept && len(r.report.Unremoved) > 0
		r.report.Unremoved = append(r.report.Unremoved, problems...)
	}
}

// conclude returns the state to store.
func (r *run) conclude(ctx context.Context, plan group.Plan, prior group.State) group.State {
	r.report.Stopped = context.Cause(ctx)
	s := r.current()
	facts := r.facts.Reserving(r.broker.holds)
	if len(plan.Building()) > 0 {
		s.Snapshot = facts.Snapshot(s.FailedHosts)
	}
	s.Conclude(r.desired, plan, prior)
	if len(plan.Keys(group.Build, group.Rebuild, group.Resume, group.Roll)) > 0 && len(r.report.Unfinished) == 0 && r.report.MovesBlocked == "" {
		r.report.Uneven = group.NewLayout(r.desired, s, facts).Unevenness(s, func(key string) map[string]string {
			return r.closed[r.desired.Want(key).Shape]
		})
	}
	return s
}
