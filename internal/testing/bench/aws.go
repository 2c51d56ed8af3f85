package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/testing/clitest"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/ec2api"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

const (
	peerVersion = "6.46.0"
	motoImage   = "ami-785db401"
)

// ourInstances and peerInstances put like instances in the same three zones.
func ourInstances(size int) string {
	return groups{
		size: size, image: motoImage,
		arguments: `constraints = "instance-type=t3.micro zones=us-east-1a,us-east-1b,us-east-1c"`,
	}.config(simtest.AWS)
}

func peerInstances(size int) string {
	return fmt.Sprintf(`
terraform {
  required_providers { aws = { source = "hashicorp/aws" } }
}
resource "aws_instance" "web" {
  count             = %d
  ami               = %q
  instance_type     = "t3.micro"
  availability_zone = element(["us-east-1a", "us-east-1b", "us-east-1c"], count.index)
}
`, size, motoImage)
}

// motoTargets are by the command of a cycle.
var motoTargets = []struct {
	calls int
	aim   float64 // for the ratio to the peer
}{{calls: 25, aim: 100}, {calls: 5, aim: 20}, {calls: 20, aim: 100}}

func (s *section) aws(ctx context.Context) error {
	const mostMiB = 60
	size := s.sized(100)
	baseline, err := s.baseline()
	if err != nil {
		return err
	}
	var peer []measure
	if s.awsProvider != "" {
		peer, err = s.peerCycle(ctx, size)
		if err != nil {
			return err
		}
	}

	s.beginAlone()
	var runsNow, runsBefore [][]measure
	for range s.runs {
		now, err := s.ourCycle(ctx, s.current, size)
		if err != nil {
			return err
		}
		before, err := s.ourCycle(ctx, baseline, size)
		if err != nil {
			return err
		}
		runsNow = append(runsNow, now)
		runsBefore = append(runsBefore, before)
	}
	now := medians(runsNow)
	before := medians(runsBefore)

	s.table(fmt.Sprintf("%d machines on moto (medians)", size),
		"Command", "Time", "At "+baselineCommit, "CLI's CPU", "Provider's CPU", "Calls", "MiB")
	for i, m := range now {
		s.row(cycle[i].name, seconds(m.wall), seconds(before[i].wall), seconds(m.cliCPU), seconds(m.providerCPU),
			atMost(m.calls, motoTargets[i].calls), atMost(m.providerMiB, mostMiB))
	}
	if peer != nil {
		s.compareWithPeer(peer, now, before)
	}
	return nil
}

func (s *section) compareWithPeer(peer, now, before []measure) {
	s.table("Beside terraform-provider-aws "+peerVersion,
		"Command", "Peer's time", "Of which waiting", "Peer's calls", "Peer's MiB",
		"Ratio at "+baselineCommit, "Ratio", "Aim")
	for i, m := range peer {
		ratioNow := ratio(m.wall, now[i].wall)
		ratioBefore := ratio(m.wall, before[i].wall)
		aim := fmt.Sprint(motoTargets[i].aim, "x")
		if ratioNow < motoTargets[i].aim {
			aim += ": **missed**"
		}
		s.row(cycle[i].name, seconds(m.wall), seconds(m.waited), number(m.calls), number(m.providerMiB),
			times(ratioBefore), against(times(ratioNow), "no worse", ratioNow >= ratioBefore), aim)
	}
}

func (s *section) ourCycle(ctx context.Context, mirror clitest.Mirror, size int) ([]measure, error) {
	w, stop, err := s.onMoto(ctx, mirror, ourInstances(size))
	if err != nil {
		return nil, err
	}
	defer stop()
	return w.runEach(ctx, cycle...)
}

// peerCycle times the peer's apply and destroy, which mostly sleep, beside the other sections.
// Its plan does not sleep, so that is timed alone, on a second set of instances.
func (s *section) peerCycle(ctx context.Context, size int) ([]measure, error) {
	if err := s.current.Add("hashicorp/aws", peerVersion, s.awsProvider); err != nil {
		return nil, err
	}
	forChanges, stopFirst, err := s.onMoto(ctx, s.current, peerInstances(size))
	if err != nil {
		return nil, err
	}
	defer stopFirst()
	forPlan, stopSecond, err := s.onMoto(ctx, s.current, peerInstances(size))
	if err != nil {
		return nil, err
	}
	defer stopSecond()
	applyAtOnce := command{apply.name, slices.Concat(apply.args, []string{fmt.Sprint("-parallelism=", size)})}
	if _, err := forPlan.run(ctx, applyAtOnce); err != nil {
		return nil, err
	}

	s.beginWaiting()
	changes, err := forChanges.runEach(ctx, apply, destroy)
	if err != nil {
		return nil, err
	}
	s.beginAlone()
	plan, err := forPlan.run(ctx, noChangePlan)
	return []measure{changes[0], plan, changes[1]}, err
}

// onMoto returns a workspace on a moto of its own, since moto slows with every instance that it has ever had.
func (s *section) onMoto(
	ctx context.Context, mirror clitest.Mirror, config string,
) (_ workspace, stop func(), err error) {
	url, stop, err := s.startMoto(ctx)
	if err != nil {
		return workspace{}, nil, err
	}
	defer func(stopMoto func()) {
		if err != nil {
			stopMoto()
		}
	}(stop)
	counter := newCounter(ctx, loopbackProxy())
	env := ec2api.Environment(throughProxy(counter.URL, url))

	// moto loads its catalogues on first use, which is no client's cost.
	warmUp, err := newWorkspace(ctx, mirror, counter, env, ourInstances(1))
	if err != nil {
		return workspace{}, nil, err
	}
	if _, err := warmUp.runEach(ctx, apply, destroy); err != nil {
		return workspace{}, nil, err
	}
	w, err := newWorkspace(ctx, mirror, counter, env, config)
	return w, stop, err
}

func (s *section) buckets(ctx context.Context) error {
	s.beginAlone()
	s.table("Apply with EC2's request buckets enforced", "Groups", "Time", "Calls", "RunInstances", "Throttled")
	for _, shape := range []struct {
		groups, size int
		target       time.Duration // 0 if there is none
	}{{1, 100, 10 * time.Second}, {1, 1000, 0}, {10, 100, 0}} {
		c := roomFor(simtest.AWS, 0)
		c.EC2.EnforceBuckets()
		size := s.sized(shape.size)
		w, err := onSimulator(ctx, s.current, c, groups{count: shape.groups, size: size})
		if err != nil {
			return err
		}
		m, err := w.run(ctx, apply)
		if err != nil {
			return err
		}
		took := seconds(m.wall)
		if shape.target > 0 {
			took = timeUnder(m.wall, shape.target)
		}
		s.row(fmt.Sprint(shape.groups, " of ", number(size)), took, number(m.calls),
			number(sim.Count(c.TakeCalls(), sim.Launch)), number(c.EC2.Throttled()))
	}
	return nil
}
