package provision

import (
	"context"
	"fmt"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/failover"
	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/placeholder"
)

// This file has one round of checks. It runs beside the loop, and touches nothing of the run.

// checklist is what a machine must pass to count as ready.
type checklist struct {
	groupID   string
	probe     *group.HealthCheck
	balancers []cloud.Balancer
	// status is nil unless the cloud's own checks stand in for the other two.
	status cloud.StatusChecker
	group.Patience
}

func (c checklist) isEmpty() bool { return c.probe == nil && len(c.balancers) == 0 && c.status == nil }

// presumption is how long a load balancer may call a new target healthy without having checked it.
func (c checklist) presumption() (longest time.Duration) {
	for _, b := range c.balancers {
		longest = max(longest, b.Presumption)
	}
	return longest
}

// subject is a machine to check or drain, as a read has shown it.
type subject struct {
	machine cloud.Machine
	values  placeholder.Values
	joins   joining
}

// joining says with which load balancers a round registers a machine that they lack.
type joining int

const (
	joinsAll joining = iota
	// joinsMonitored is for a machine that has yet to prove itself. A load balancer that checks nothing
	// would send it requests all the same.
	joinsMonitored
	joinsNone
)

// mayJoin reports whether the machine is registered, given how it has done in this round so far. A load
// balancer that sends requests before it has checked must not get a machine that would drop them.
func (s subject) mayJoin(b cloud.Balancer, soFar verdict) bool {
	switch {
	case s.joins == joinsNone:
		return false
	case b.Unmonitored:
		return s.joins == joinsAll && soFar.standing != fails
	default:
		return b.Presumption == 0 || soFar.standing != fails
	}
}

// standing is how a machine did in a round. The worst of its checks counts.
type standing int

const (
	passes    standing = iota
	undecided          // the cloud has no verdict yet
	fails
	unasked // a call to the cloud failed, which says nothing of the machine
)

// verdict is a machine's standing, and the answer that it rests on.
type verdict struct {
	standing standing
	// answer is a clause. It is empty if the machine passes.
	answer string
	cause  failover.Cause
}

func unaskedFor(err error) verdict {
	return verdict{standing: unasked, answer: err.Error(), cause: failover.CauseOf(err)}
}

// isRefusal reports whether asking again would be of no use.
func (v verdict) isRefusal() bool {
	return v.standing == unasked && v.cause != failover.Unanswered && v.cause != failover.Throttled
}

// round is the outcome of checking some machines once.
type round struct {
	verdicts map[string]verdict // by machine ID
	// statusDenial, unless it is nil, says why the cloud's own checks were left out.
	statusDenial error
}

func (rd round) note(id string, v verdict) {
	if v.standing > rd.verdicts[id].standing {
		rd.verdicts[id] = v
	}
}

// examine checks each machine once. It registers those that a load balancer lacks.
func (p *Provisioner) examine(ctx context.Context, list checklist, subjects []subject) round {
	rd := round{verdicts: map[string]verdict{}}
	if list.probe != nil {
		for i, err := range p.probeAll(ctx, *list.probe, subjects) {
			if err != nil {
				rd.note(subjects[i].machine.ID, verdict{standing: fails, answer: err.Error(), cause: failover.Unready})
			}
		}
	}
	for _, balancer := range list.balancers {
		p.askBalancer(ctx, cloud.TargetQuery{Balancer: balancer, GroupID: list.groupID}, subjects, rd)
	}
	if list.status != nil {
		rd.statusDenial = askStatus(ctx, list.status, idsOf(subjects), rd)
	}
	if err := ctx.Err(); err != nil {
		for _, id := range idsOf(subjects) {
			rd.note(id, unaskedFor(cloud.Classified(err)))
		}
	}
	return rd
}

// proberWidth is how many checks or drain commands of one call wait for the prober, which runs fewer at once.
const proberWidth = 64

// probeAll returns one error, or nil, for each machine.
func (p *Provisioner) probeAll(ctx context.Context, check group.HealthCheck, subjects []subject) []error {
	return cloud.EachIndex(len(subjects), proberWidth, func(i int) error {
		return p.prober.Check(ctx, check, subjects[i].values)
	})
}

func (p *Provisioner) askBalancer(ctx context.Context, query cloud.TargetQuery, subjects []subject, rd round) {
	query.IDs = idsOf(subjects)
	name := "the load balancer " + query.Balancer.Name
	targets, err := p.driver.Targets(ctx, query)

	var absent []cloud.Machine
	for _, s := range subjects {
		id := s.machine.ID
		switch {
		case err != nil:
			rd.note(id, unaskedFor(err))
		case targets.TakesRequests(id):
			rd.note(id, verdictOf(name, targets[id]))
		case s.mayJoin(query.Balancer, rd.verdicts[id]):
			absent = append(absent, s.machine)
		}
	}
	if len(absent) == 0 {
		return
	}
	for i, err := range p.driver.Register(ctx, query.Balancer, absent) {
		if err != nil {
			rd.note(absent[i].ID, unaskedFor(fmt.Errorf("it could not be registered: %w", err)))
		} else if !query.Balancer.Unmonitored {
			rd.note(absent[i].ID, verdictOf(name, cloud.Condition{Health: cloud.Starting}))
		}
	}
}

// askStatus returns a denial, which counts against no machine: the call is newer than the
// permissions that some users have.
func askStatus(ctx context.Context, checker cloud.StatusChecker, ids []string, rd round) (denial error) {
	conditions, err := checker.StatusChecks(ctx, ids)
	if cloud.KindOf(err) == cloud.Denied {
		return err
	}
	for _, id := range ids {
		if err != nil {
			rd.note(id, unaskedFor(err))
		} else {
			rd.note(id, verdictOf("the cloud's status check", conditions[id]))
		}
	}
	return nil
}

// verdictOf words what the judge says of a machine.
func verdictOf(judge string, condition cloud.Condition) verdict {
	detail := ""
	if condition.Detail != "" {
		detail = ": " + condition.Detail
	}
	switch condition.Health {
	case cloud.Healthy:
		return verdict{}
	case cloud.Unhealthy:
		return verdict{standing: fails, answer: judge + " calls it unhealthy" + detail, cause: failover.Unready}
	case cloud.Unused:
		return unaskedFor(cloud.Errorf(cloud.Invalid, "%s will never send it a request%s", judge, detail))
	default:
		return verdict{standing: undecided, answer: judge + " has no verdict yet" + detail, cause: failover.Unready}
	}
}

func idsOf(subjects []subject) []string {
	ids := make([]string, len(subjects))
	for i, s := range subjects {
		ids[i] = s.machine.ID
	}
	return ids
}
