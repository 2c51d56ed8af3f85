package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

// mostListings is how often one command may list a host that is outside the groups.
const mostListings = 3

// listingStep is one command, and the most times that it may list a free host.
type listingStep struct {
	command
	most int
	// image, if set, is given to the groups first.
	image string
}

// listings only counts, so it needs no quiet. The groups have no constraint, so that every host is of use to them.
func (s *section) listings(ctx context.Context) error {
	hosts := s.sized(1000)
	s.table(fmt.Sprintf("Listings of hosts outside the groups, on a MAAS of %s", number(hosts)),
		"Case", "Command", "Most listings of one host", "Hosts listed", "Calls", "MB read")

	ten := groups{count: 10, size: s.sized(10)}
	err := s.countListings(ctx, fmt.Sprint("Ten groups of ", ten.size), hosts, ten, nil, []listingStep{
		{command: savePlan, most: mostListings},
		{command: applySaved, most: mostListings},
		{command: noChangePlan},
		{command: destroy},
		{command: apply, most: mostListings},
	})
	if err != nil {
		return err
	}

	rolled := groups{size: s.sized(100), arguments: "rolling_update {}"}
	return s.countListings(ctx, fmt.Sprint("Roll of ", rolled.size), hosts, rolled, []command{apply}, []listingStep{
		{command: savePlan, most: mostListings, image: "noble"},
		{command: applySaved, most: mostListings},
		{command: apply, most: mostListings, image: "jammy"},
		{command: noChangePlan},
		{command: destroy},
	})
}

func (s *section) countListings(
	ctx context.Context, name string, hosts int, g groups, setUp []command, steps []listingStep,
) error {
	c := maasOf(max(hosts, 20), 3)
	w, err := onSimulator(ctx, s.current, c, g)
	if err != nil {
		return err
	}
	if _, err := w.runEach(ctx, setUp...); err != nil {
		return err
	}
	for _, step := range steps {
		if step.image != "" {
			g.image = step.image
			if err := w.configure(g.on(c)); err != nil {
				return err
			}
		}
		m, listed, err := runListing(ctx, w, c, step.command)
		if err != nil {
			return err
		}
		most := 0
		for _, listings := range listed {
			most = max(most, listings)
		}
		s.row(name, step.name, atMost(most, step.most), number(len(listed)), number(m.calls), megabytes(m.replyBytes))
	}
	return nil
}

// runListing also returns how often each host was listed that no group held before the command or after it.
func runListing(ctx context.Context, w workspace, c *simtest.Cloud, cmd command) (measure, map[string]int, error) {
	heldBefore := c.Machines()
	c.MAAS.TakeListed()
	m, err := w.run(ctx, cmd)
	listed := c.MAAS.TakeListed()
	for _, held := range slices.Concat(heldBefore, c.Machines()) {
		delete(listed, held.ID)
	}
	return m, listed, err
}
