package aws

import (
	"cmp"
	"context"
	"slices"
	"time"

	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

const (
	// longestDrain is the longest deregistration delay that a target group can have, and time for reads to show its end.
	longestDrain = time.Hour + 5*time.Minute

	firstDrainPoll   = 100 * time.Millisecond
	longestDrainPoll = 5 * time.Second
)

// Drain implements cloud.Balancers. A target drains from its deregistration, for as long as its target group says.
func (d *Driver) Drain(ctx context.Context, query cloud.TargetQuery) error {
	err := d.Deregister(ctx, query)
	switch {
	case err == nil:
		return unlessMissing(d.awaitDrained(ctx, query))
	case isInvalidTarget(err):
		// The caller may remove the machines in spite of a refusal, so those that did begin to drain get their time.
		return cmp.Or(unlessMissing(d.awaitThoseDraining(ctx, query)), err)
	default:
		return err
	}
}

func (d *Driver) awaitThoseDraining(ctx context.Context, query cloud.TargetQuery) error {
	targets, err := d.Targets(ctx, query)
	if err != nil {
		return err
	}
	query.IDs = cloud.Keep(query.IDs, func(id string) bool { return targets[id].Health == cloud.Draining })
	return d.awaitDrained(ctx, query)
}

func (d *Driver) awaitDrained(ctx context.Context, query cloud.TargetQuery) error {
	if len(query.IDs) == 0 {
		return nil
	}
	name := nameInARN(query.Balancer.Name)
	began := time.Now()
	for wait := firstDrainPoll; ; wait = nextDrainPoll(wait, time.Since(began)) {
		targets, err := d.Targets(ctx, query)
		if err != nil {
			return err
		}
		left := cloud.Keep(query.IDs, func(id string) bool { return mayHaveRequests(targets[id]) })
		if len(left) == 0 {
			return nil
		}
		if time.Since(began) > longestDrain {
			return cloud.Errorf(cloud.Transient,
				"target group %s still has %s after %s, which is longer than any deregistration delay; "+
					"check that nothing else registers the group's machines", name, cloud.Choices(left), longestDrain)
		}
		// Either the read lags, or the target has been registered again.
		if err := d.deregister(ctx, query.Balancer, cloud.Keep(left, targets.TakesRequests)); err != nil {
			return err
		}
		if err := cloud.Sleep(ctx, cloud.Jitter(wait)); err != nil {
			return cloud.Errorf(cloud.Transient,
				"stopped waiting for target group %s to drain %s: %w", name, cloud.Choices(left), err)
		}
	}
}

// nextDrainPoll keeps the wait small beside the drain so far, since each batch of a roll loses half of it.
func nextDrainPoll(last, draining time.Duration) time.Duration {
	return min(2*last, max(time.Second, draining/20), longestDrainPoll)
}

// mayHaveRequests takes the zero condition for a machine that has no target.
func mayHaveRequests(target cloud.Condition) bool {
	return target.Health != "" && target.Health != cloud.Unused
}

// Deregister implements cloud.Balancers. AWS lists a target as draining until its delay is over.
func (d *Driver) Deregister(ctx context.Context, query cloud.TargetQuery) error {
	return unlessMissing(d.deregister(ctx, query.Balancer, query.IDs))
}

// deregister does not read first, since a read may not yet show a new target. A target
// that is refused keeps no other registered.
func (d *Driver) deregister(ctx context.Context, b cloud.Balancer, ids []string) error {
	var refused error
	for batch := range slices.Chunk(slices.Compact(slices.Sorted(slices.Values(ids))), maxTargets) {
		err := d.deregisterAtOnce(ctx, b.Name, batch)
		if isInvalidTarget(err) {
			err = d.deregisterListed(ctx, cloud.TargetQuery{Balancer: b, IDs: batch})
		}
		if err != nil && !isInvalidTarget(err) {
			return err
		}
		refused = cmp.Or(refused, err)
	}
	return refused
}

// deregisterListed follows a refusal of the whole request, which one instance that no longer exists can cause.
// A further refusal counts only if its target is still there.
func (d *Driver) deregisterListed(ctx context.Context, query cloud.TargetQuery) error {
	targets, err := d.Targets(ctx, query)
	if err != nil {
		return err
	}
	failed := isolateTargets(cloud.Keep(query.IDs, targets.TakesRequests), func(ids []string) error {
		return d.deregisterAtOnce(ctx, query.Balancer.Name, ids)
	})
	if len(failed) == 0 {
		return nil
	}
	targets, err = d.Targets(ctx, query)
	if err != nil {
		return err
	}
	for _, id := range cloud.Keep(query.IDs, targets.TakesRequests) {
		if failed[id] != nil {
			return failed[id]
		}
	}
	return nil
}

func (d *Driver) deregisterAtOnce(ctx context.Context, groupARN string, ids []string) error {
	port, err := d.targetPort(ctx, groupARN)
	if err != nil {
		return err
	}
	in := &elb.DeregisterTargetsInput{TargetGroupArn: &groupARN, Targets: targetsOf(ids, port)}
	_, err = call(ctx, d, d.limits.register, d.elb.DeregisterTargets, in)
	return aboutTargetGroup(groupARN, err)
}

// unlessMissing drops the error that a target group does not exist.
func unlessMissing(err error) error {
	if cloud.IsMissing(err) {
		return nil
	}
	return err
}
