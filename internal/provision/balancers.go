package provision

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/placement"
	"github.com/zoned/terraform-provider-zoned/internal/schedule"
)

// This file has the calls about load balancers that take more than one step. None touches a run.

// FindBalancers returns the group's load balancers, each once, under the cloud's IDs.
func (p *Provisioner) FindBalancers(ctx context.Context, d group.Desired) ([]cloud.Balancer, error) {
	return p.findBalancers(ctx, d, func(error) bool { return false })
}

// balancersToLeave lists the load balancers in which the group may have targets. Without private
// state, only the arguments tell, and one that is gone for good must not stop a destroy.
func (p *Provisioner) balancersToLeave(ctx context.Context, d group.Desired, s group.State) ([]cloud.Balancer, error) {
	if balancers := s.AllBalancers(); len(balancers) > 0 {
		return balancers, nil
	}
	return p.findBalancers(ctx, d, isLasting)
}

// findBalancers leaves out those whose error is excused.
func (p *Provisioner) findBalancers(
	ctx context.Context, d group.Desired, isExcused func(error) bool,
) ([]cloud.Balancer, error) {
	var found []cloud.Balancer
	for _, named := range d.Balancers() {
		balancer, err := p.driver.FindBalancer(ctx, named)
		if err != nil && !isExcused(err) {
			return nil, err
		}
		if err == nil && !slices.ContainsFunc(found, balancer.Is) {
			found = append(found, balancer)
		}
	}
	return found, nil
}

// CheckBalancers reports the first load balancer that could not serve a machine somewhere within its reach.
func (p *Provisioner) CheckBalancers(ctx context.Context, balancers []cloud.Balancer, reaches []schedule.Reach) error {
	for _, balancer := range balancers {
		for _, reach := range reaches {
			if err := p.driver.CheckBalancer(ctx, balancer, reach.Spec, reach.Zones); err != nil {
				return err
			}
		}
	}
	return nil
}

// leaveLimit is the deadline for so many machines to leave a load balancer. None that
// sets the time itself drains for more than an hour.
func leaveLimit(b cloud.Balancer, machines int) time.Duration {
	return callLimit(machines) + max(b.DrainTime, time.Hour)
}

// leave drains the machines that may be serving, and then removes the targets of all. The
// load balancers drain side by side.
func (p *Provisioner) leave(
	ctx context.Context, groupID string, balancers []cloud.Balancer, serving, all []string,
) error {
	errs := make([]error, len(balancers))
	var leaving sync.WaitGroup
	for i, balancer := range balancers {
		leaving.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, leaveLimit(balancer, len(all)))
			defer cancel()
			if len(serving) > 0 {
				errs[i] = p.driver.Drain(ctx, cloud.TargetQuery{Balancer: balancer, GroupID: groupID, IDs: serving})
			}
			if errs[i] == nil {
				errs[i] = p.driver.Deregister(ctx, cloud.TargetQuery{Balancer: balancer, GroupID: groupID, IDs: all})
			}
		})
	}
	leaving.Wait()
	if err := cmp.Or(errs...); err != nil {
		return fmt.Errorf("could not leave a load balancer: %w", err)
	}
	return nil
}

// refreshTargets notes whether the load balancers need an apply, and returns the keys that some lack.
func (p *Provisioner) refreshTargets(ctx context.Context, s *group.State, l group.Listing) ([]string, error) {
	unregistered := map[string]bool{}
	hasStrays := false
	for _, balancer := range s.Balancers {
		targets, err := p.driver.Targets(ctx, cloud.TargetQuery{Balancer: balancer, GroupID: s.ID, IDs: s.MachineIDs()})
		if err != nil {
			// Another may have taken its name, which only an apply looks for.
			s.TargetsOwed = s.TargetsOwed || cloud.IsMissing(err)
			return nil, err
		}
		for _, m := range s.ToRegister(l, targets) {
			unregistered[m.Marks.Key] = true
		}
		hasStrays = hasStrays || len(s.StrayTargets(targets)) > 0
	}
	s.TargetsOwed = len(unregistered) > 0 || hasStrays
	return cloud.Keep(placement.SortedKeys(unregistered), s.Has), nil
}

// provedGone returns those of the IDs that a read shows to be no machine of the group. A target that
// the state cannot explain may lead to a machine that a listing has missed.
func (p *Provisioner) provedGone(ctx context.Context, s group.State, ids []string) ([]string, error) {
	records := make([]group.Record, len(ids))
	for i, id := range ids {
		records[i] = group.Record{ID: id, Serial: group.AnySerial}
	}
	listing, err := p.list(ctx, s.Name, records)
	if err != nil {
		return nil, err
	}
	return cloud.Keep(ids, func(id string) bool {
		m, _ := listing.Lookup(s, group.Record{ID: id, Serial: group.AnySerial})
		return group.Doomed(m)
	}), nil
}
