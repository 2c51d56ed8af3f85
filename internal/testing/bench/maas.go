package main

import (
	"context"
	"fmt"

	"github.com/zoned/terraform-provider-zoned/internal/testing/clitest"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/maasapi"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

// maasCase is some commands on a MAAS that charges what a real one does. Each release has a MAAS of its own.
type maasCase struct {
	name          string
	hosts, tagged int
	groups        groups
	// setUp runs before the server begins to charge.
	setUp, timed []command
	// speedUp is the target for each timed command, or 0 if there is none.
	speedUp float64

	current, baseline workspace
	now, before       []measure
}

func (s *section) maasCases() []*maasCase {
	const (
		tagged    = 30
		fewTagged = 9
	)
	small := max(fewTagged, s.sized(256))
	large := max(tagged, s.sized(2000))
	return []*maasCase{
		{
			name: "Five of 3, by tag", hosts: large, tagged: tagged,
			groups: groups{count: 5, size: 3, arguments: wantsTag},
			setUp:  []command{apply}, timed: []command{noChangePlan}, speedUp: 20,
		},
		{
			name: "Five of 3, unconstrained", hosts: large, tagged: tagged,
			groups: groups{count: 5, size: 3},
			setUp:  []command{apply}, timed: []command{noChangePlan},
		},
		{
			name: "Five of 1, by tag", hosts: small, tagged: fewTagged,
			groups: groups{count: 5, size: 1, arguments: wantsTag},
			timed:  []command{savePlan, apply, noChangePlan, destroy},
		},
		{
			name: "Five of 1, unconstrained", hosts: small, tagged: fewTagged,
			groups: groups{count: 5, size: 1},
			timed:  []command{savePlan, apply},
		},
	}
}

func (s *section) maas(ctx context.Context) error {
	baseline, err := s.baseline()
	if err != nil {
		return err
	}
	cases := s.maasCases()
	var baselineRuns []func() error
	for _, c := range cases {
		c.current, err = c.prepare(ctx, s.current)
		if err != nil {
			return err
		}
		c.baseline, err = c.prepare(ctx, baseline)
		if err != nil {
			return err
		}
		baselineRuns = append(baselineRuns, func() (err error) {
			c.before, err = c.baseline.runEach(ctx, c.timed...)
			return err
		})
	}

	s.beginWaiting()
	if err := sideBySide(baselineRuns...); err != nil {
		return err
	}

	s.beginAlone()
	s.table("Small groups on a MAAS that takes 22 ms for each machine in a reply",
		"Groups", "Hosts (tagged)", "Command", "Time", "At "+baselineCommit, "Ratio", "MB read", "At "+baselineCommit)
	for _, c := range cases {
		c.now, err = c.current.runEach(ctx, c.timed...)
		if err != nil {
			return err
		}
		c.addRows(&s.report)
	}
	return s.oneGroupOnMAAS(ctx)
}

func (c *maasCase) prepare(ctx context.Context, mirror clitest.Mirror) (workspace, error) {
	server := maasOf(c.hosts, 3)
	tagFirst(server, c.tagged)
	w, err := onSimulator(ctx, mirror, server, c.groups)
	if err != nil {
		return workspace{}, err
	}
	_, err = w.runEach(ctx, c.setUp...)
	server.MAAS.SetCost(maasapi.RealCost)
	return w, err
}

func (c *maasCase) addRows(r *report) {
	for i, now := range c.now {
		before := c.before[i]
		speedUp := times(ratio(before.wall, now.wall))
		if c.speedUp > 0 {
			speedUp = timesAtLeast(ratio(before.wall, now.wall), c.speedUp)
		}
		r.row(c.name, fmt.Sprintf("%s (%d)", number(c.hosts), c.tagged), c.timed[i].name,
			seconds(now.wall), seconds(before.wall), speedUp, megabytes(now.replyBytes), megabytes(before.replyBytes))
	}
}

func (s *section) oneGroupOnMAAS(ctx context.Context) error {
	size := s.sized(100)
	w, err := onSimulator(ctx, s.current, roomFor(simtest.MAAS, size), groups{size: size})
	if err != nil {
		return err
	}
	measures, err := w.repeat(ctx, s.runs, cycle...)
	if err != nil {
		return err
	}
	s.table(fmt.Sprintf("%d machines on a MAAS that answers at once (medians)", size),
		"Command", "Time", "Calls", "MB read", "MiB")
	for i, m := range measures {
		s.row(cycle[i].name, seconds(m.wall), number(m.calls), megabytes(m.replyBytes), number(m.providerMiB))
	}
	return nil
}
