package aws

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

// firstOfEach scripts a fault for the first n calls of each action.
func firstOfEach(n int, fault sim.Fault) sim.Script {
	var mu sync.Mutex
	seen := map[string]int{}
	return func(c sim.Call) sim.Fault {
		mu.Lock()
		defer mu.Unlock()
		seen[c.Name]++
		if seen[c.Name] <= n {
			return fault
		}
		return sim.None
	}
}

func TestTargetGroupsAndStatusChecksOutlastPassingFaults(t *testing.T) {
	faults := map[string]sim.Fault{}
	passing := []sim.Fault{sim.Throttle, sim.Outage, sim.Drop, sim.LostReply, sim.LateError, sim.SlowLost, sim.Stall}
	for _, fault := range append(passing, sim.SpoiltReplies()...) {
		faults[string(fault)] = fault
	}
	simulateEach(t, faults, func(r *rig, fault sim.Fault) {
		machines, query := r.beside(3)
		r.fleet.SetScript(firstOfEach(2, fault))
		r.succeed(r.driver.CheckBalancer(r.Context(), query.Balancer, jammy(), []string{"z1"}))
		r.succeed(r.driver.Register(r.Context(), query.Balancer, machines)...)
		time.Sleep(healthTime)
		r.wantTargets(query, tally{cloud.Healthy: 3})
		r.wantStatus(query.IDs, tally{cloud.Healthy: 3})

		r.fleet.SetScript(firstOfEach(2, fault))
		r.wantDrain(query, drainTime)
		r.wantTargets(query, tally{})
	})
}

func TestASpoiltReplyIsNeverTakenForNoTargets(t *testing.T) {
	faults := map[string]sim.Fault{}
	for _, fault := range sim.SpoiltReplies() {
		faults[string(fault)] = fault
	}
	simulateEach(t, faults, func(r *rig, fault sim.Fault) {
		_, query := r.serving(2)
		r.fleet.SetScript(func(sim.Call) sim.Fault { return fault })
		if fault == sim.Empty {
			r.wantTargets(query, tally{cloud.Healthy: 2})
			r.wantDrain(query, drainTime)
			return
		}
		_, readErr := r.driver.Targets(r.Context(), query)
		_, statusErr := r.driver.StatusChecks(r.Context(), query.IDs)
		for _, err := range []error{readErr, statusErr, r.driver.Drain(r.Context(), query)} {
			wantError(r, err, cloud.Transient, "", "no usable answer")
		}
	})
}

// useTargetGroup makes every call about target groups.
func (r *rig) useTargetGroup(ctx context.Context, machines []cloud.Machine, query cloud.TargetQuery) []error {
	_, findErr := r.driver.FindBalancer(ctx, query.Balancer)
	checkErr := r.driver.CheckBalancer(ctx, query.Balancer, jammy(), nil)
	_, readErr := r.driver.Targets(ctx, query)
	errs := append(r.driver.Register(ctx, query.Balancer, machines), findErr, checkErr, readErr)
	return append(errs, r.driver.Drain(ctx, query), r.driver.Deregister(ctx, query))
}

func TestADeniedCallNamesItsPermission(t *testing.T) {
	actions := map[string]string{}
	for action, service := range optionalActions {
		if service == elbService {
			actions[action] = action
		}
	}
	simulateEach(t, actions, func(r *rig, action string) {
		machines, query := r.beside(8)
		r.front.Deny(action)
		err := errors.Join(r.useTargetGroup(r.Context(), machines, query)...)
		wantError(r, err, cloud.Denied, "", "grant the permission elasticloadbalancing:"+action)
		if n := r.calls()[action]; n > 7 {
			r.Errorf("the denied call was made %d times", n)
		}
	})
}

func TestCallsAboutTargetGroupsEndWithTheirContext(t *testing.T) {
	simulateEach(t, map[string]sim.Fault{"stall": sim.Stall, "throttle": sim.Throttle}, func(r *rig, fault sim.Fault) {
		machines, query := r.serving(2)
		r.fleet.SetScript(func(sim.Call) sim.Fault { return fault })
		ctx, cancel := context.WithTimeout(r.Context(), 10*time.Second)
		defer cancel()
		began := time.Now()
		for _, err := range r.useTargetGroup(ctx, machines, query) {
			if !cloud.MayPass(err) {
				r.Errorf("a call ended with %v", err)
			}
		}
		if took := time.Since(began); took > 10*time.Second {
			r.Errorf("the calls took %s", took)
		}
	})
}
