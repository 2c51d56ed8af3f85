package main

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/zoned/terraform-provider-zoned/internal/testing/clitest"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

// The targets for a group that is ten times as large.
const (
	mostGrowth   = 12
	mostLargeMiB = 300
)

// plan compares no-change plans with the baseline's, turn about.
func (s *section) plan(ctx context.Context) error {
	const leastSaving = 4
	size := s.sized(1000)
	baseline, err := s.baseline()
	if err != nil {
		return err
	}
	var sides []workspace
	for _, mirror := range []clitest.Mirror{s.current, baseline} {
		w, err := onSimulator(ctx, mirror, roomFor(simtest.AWS, size), groups{size: size})
		if err != nil {
			return err
		}
		if _, err := w.run(ctx, apply); err != nil {
			return err
		}
		sides = append(sides, w)
	}

	s.beginAlone()
	runs := make([][]measure, len(sides))
	for range s.runs {
		for i, w := range sides {
			m, err := w.run(ctx, noChangePlan)
			if err != nil {
				return err
			}
			runs[i] = append(runs[i], m)
		}
	}
	now := median(runs[0])
	before := median(runs[1])
	s.table(fmt.Sprintf("A no-change plan of %s on the simulated EC2 (medians)", number(size)),
		"Figure", "Now", "At "+baselineCommit, "Ratio")
	s.row("Provider's CPU", seconds(now.providerCPU), seconds(before.providerCPU),
		timesAtLeast(ratio(before.providerCPU, now.providerCPU), leastSaving))
	s.row("CLI's CPU", seconds(now.cliCPU), seconds(before.cliCPU), times(ratio(before.cliCPU, now.cliCPU)))
	s.row("Time", seconds(now.wall), seconds(before.wall), times(ratio(before.wall, now.wall)))
	s.row("MiB", number(now.providerMiB), number(before.providerMiB), times(ratio(before.providerMiB, now.providerMiB)))
	return nil
}

func (s *section) scale(ctx context.Context) error {
	mirror, err := buildUnpaced(ctx, filepath.Join(s.current.Dir, "unpaced"))
	if err != nil {
		return err
	}

	s.beginAlone()
	small := s.sized(1000)
	large := 10 * small
	if err := s.scaleWithoutCLI(ctx, small, large); err != nil {
		return err
	}

	s.table(fmt.Sprintf("From %s to %s machines, through the CLI", number(small), number(large)),
		"Cloud", "Given by", "Command", "CPU", "Growth", "MiB", "Growth", "CLI's CPU")
	for _, kind := range s.scaleClouds {
		for _, shape := range []shape{{"`size`", nil}, {"`members`", memberOfTenKinds}} {
			from, err := wholeLife(ctx, mirror, kind, groups{size: small, member: shape.member})
			if err != nil {
				return err
			}
			to, err := wholeLife(ctx, mirror, kind, groups{size: large, member: shape.member})
			if err != nil {
				return err
			}
			for i, step := range lifeSteps {
				cells := append([]string{string(kind), shape.name, step}, growth(from[i].usage, to[i].usage)...)
				s.row(append(cells, seconds(from[i].cliCPU)+" to "+seconds(to[i].cliCPU))...)
			}
		}
	}
	return nil
}

// growth returns the cells for CPU, its growth, memory and its growth.
func growth(from, to usage) []string {
	return []string{
		seconds(from.providerCPU) + " to " + seconds(to.providerCPU),
		timesAtMost(ratio(to.providerCPU, from.providerCPU), mostGrowth),
		number(from.providerMiB) + " to " + under(to.providerMiB, mostLargeMiB),
		timesAtMost(ratio(to.providerMiB, from.providerMiB), mostGrowth),
	}
}

func memberOfTenKinds(index int) string { return fmt.Sprintf(`constraints = "mem=%dG"`, 1+index%10) }

// lifeSteps names what wholeLife measures.
var lifeSteps = []string{"create", noChangePlan.name, "one repair", destroy.name}

func wholeLife(ctx context.Context, mirror clitest.Mirror, kind simtest.Kind, g groups) ([]measure, error) {
	ctx, closeServer := context.WithCancel(ctx)
	defer closeServer()
	c := roomFor(kind, g.size)
	w, err := onSimulator(ctx, mirror, c, g)
	if err != nil {
		return nil, err
	}
	healthy, err := w.runEach(ctx, apply, noChangePlan)
	if err != nil {
		return nil, err
	}
	failOne(c)
	repaired, err := w.runEach(ctx, apply, destroy)
	if err != nil {
		return nil, err
	}
	return append(healthy, repaired...), checkOneRepair(c, g.size)
}

func failOne(c *simtest.Cloud) {
	c.Do(func(w *sim.World) { w.Machines[0].Phase = sim.Failed })
}

// checkOneRepair makes sure that the figures are those of a repair.
func checkOneRepair(c *simtest.Cloud, size int) error {
	var launches int
	c.Do(func(w *sim.World) { launches = len(w.Machines) })
	if launches != size+1 {
		return fmt.Errorf("%d machines and one repair took %d launches", size, launches)
	}
	return nil
}
