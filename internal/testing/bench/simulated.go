package main

import (
	"context"
	"fmt"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

func (b bench) buckets(ctx context.Context) error {
	heading("Apply with EC2's request buckets enforced", "Groups", "Time", "Calls", "RunInstances", "Throttled")
	for i, shape := range [...]struct{ groups, size int }{{1, 100}, {1, 1000}, {10, 100}} {
		c, counter := simulate(simtest.AWS, 0)
		defer counter.Close()
		c.EC2.EnforceBuckets()
		w, err := b.simulated(ctx, c, counter, shape.groups, shape.size)
		if err != nil {
			return err
		}
		m, err := w.run(ctx, "apply", "-auto-approve")
		if err != nil {
			return err
		}
		took := seconds(m.wall)
		if i == 0 {
			took = against(took, "10 s", m.wall < 10*time.Second)
		}
		row(fmt.Sprint(shape.groups, " of ", shape.size), took, fmt.Sprint(m.calls), fmt.Sprint(sim.Count(c.TakeCalls(), sim.Launch)), fmt.Sprint(c.EC2.Throttled()))
	}
	return nil
}

func (b bench) maas(ctx context.Context) error {
	const size = 100
	c, counter := simulate(simtest.MAAS, size)
	defer counter.Close()
	w, err := b.simulated(ctx, c, counter, 1, size)
	if err != nil {
		return err
	}
	cycle, err := w.cycle(ctx, b.runs)
	if err != nil {
		return err
	}
	heading("100 machines on the simulated MAAS", "Command", "Time", "Calls", "Peak MiB")
	for step, m := range cycle {
		row(stepNames[step], seconds(m.wall), fmt.Sprint(m.calls), fmt.Sprint(m.providerMiB))
	}
	return nil
}

func (b bench) boots(ctx context.Context) error {
	const boot = 30 * time.Second
	heading("Applying a saved plan, with simulated boots of 30 s", "Cloud", "Machines", "Time", "Last boot ended at", "Overrun", "Calls", "Peak MiB")
	for _, kind := range simtest.Kinds() {
		for _, size := range []int{10, 500} {
			c, counter := simulate(kind, size)
			defer counter.Close()
			c.Do(func(w *sim.World) { w.BootTime = boot })
			w, err := b.simulated(ctx, c, counter, 1, size)
			if err == nil {
				_, err = w.run(ctx, "plan", "-out=saved")
			}
			if err != nil {
				return err
			}
			m, err := w.run(ctx, "apply", "saved")
			if err != nil {
				return err
			}
			machines := c.Machines()
			overrun := m.ended.Sub(machines[len(machines)-1].Launched.Add(boot))
			row(string(kind), fmt.Sprint(size), seconds(m.wall), seconds(m.wall-overrun),
				against(seconds(overrun), "3 s", overrun <= boot/10), fmt.Sprint(m.calls), fmt.Sprint(m.providerMiB))
		}
	}
	return nil
}
