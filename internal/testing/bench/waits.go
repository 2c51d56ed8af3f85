package main

import (
	"context"
	"fmt"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/ec2api"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

// simulatedWait is how long a boot takes, and a drain.
const simulatedWait = 30 * time.Second

func (s *section) boots(ctx context.Context) error {
	type planned struct {
		workspace
		cloud *simtest.Cloud
	}
	boot := s.timed(simulatedWait)
	var cases []planned
	for _, kind := range simtest.Kinds() {
		for _, size := range []int{s.sized(10), s.sized(500)} {
			c := roomFor(kind, size)
			c.Do(func(w *sim.World) { w.BootTime = boot })
			w, err := onSimulator(ctx, s.current, c, groups{size: size})
			if err != nil {
				return err
			}
			if _, err := w.run(ctx, savePlan); err != nil {
				return err
			}
			cases = append(cases, planned{w, c})
		}
	}

	s.beginWaiting()
	s.table(fmt.Sprintf("Applying a saved plan, with boots of %v s", boot.Seconds()),
		"Cloud", "Machines", "Time", "After the last boot", "Calls", "MiB")
	for _, c := range cases {
		m, err := c.run(ctx, applySaved)
		if err != nil {
			return err
		}
		machines := c.cloud.Machines()
		lastBootEnded := machines[len(machines)-1].Launched.Add(boot)
		s.row(string(c.cloud.Kind), number(len(machines)), seconds(m.wall),
			timeUnder(m.ended.Sub(lastBootEnded), boot/10), number(m.calls), number(m.providerMiB))
	}
	return nil
}

// roll replaces a group a zone at a time, which keeps it to four batches.
func (s *section) roll(ctx context.Context) error {
	const (
		zones       = 4
		mostPercent = 10
	)
	batchSize := s.sized(100 / zones)
	wait := s.timed(simulatedWait)
	c := simtest.New(simtest.AWS, zoneNames(zones)...)
	balancer := &sim.Balancer{Name: "web", DrainTime: wait}
	c.Do(func(w *sim.World) { w.Balancers = append(w.Balancers, balancer) })

	g := groups{size: zones * batchSize, arguments: fmt.Sprintf(`rolling_update { batch_size = %d }
  aws { target_group_arns = [%q] }`, batchSize, ec2api.TargetGroupARN(balancer.Name))}
	w, err := onSimulator(ctx, s.current, c, g)
	if err != nil {
		return err
	}
	if _, err := w.run(ctx, apply); err != nil {
		return err
	}
	g.image = "noble"
	if err := w.configure(g.on(c)); err != nil {
		return err
	}
	if _, err := w.run(ctx, savePlan); err != nil {
		return err
	}
	c.Do(func(w *sim.World) { w.BootTime = wait })

	s.beginWaiting()
	m, err := w.run(ctx, applySaved)
	if err != nil {
		return err
	}
	machines := c.Machines()
	for _, machine := range machines {
		if machine.Image != g.image {
			return fmt.Errorf("the roll left %s", machine.ID)
		}
	}

	// In each batch the new machines boot, and only then may the old ones drain.
	batches := countBatches(machines, wait)
	unavoidable := time.Duration(batches) * 2 * wait
	percent := 100 * ratio(m.wall-unavoidable, unavoidable)
	s.table(fmt.Sprintf("A roll behind a target group, with boots and drains of %v s", wait.Seconds()),
		"Machines", "Batch size", "Batches", "Boots and drains", "Time", "Beyond them", "Calls")
	s.row(number(len(machines)), number(batchSize), number(batches), seconds(unavoidable), seconds(m.wall),
		against(fmt.Sprintf("%.1f%%", percent), fmt.Sprint(mostPercent, "%"), percent < mostPercent), number(m.calls))
	return nil
}

// countBatches takes machines oldest first. One that is launched while the first of a batch boots is of that batch.
func countBatches(machines []sim.Machine, boot time.Duration) (batches int) {
	var firstBootEnds time.Time
	for _, m := range machines {
		if m.Launched.After(firstBootEnds) {
			batches++
			firstBootEnds = m.Launched.Add(boot)
		}
	}
	return batches
}
