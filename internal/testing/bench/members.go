package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

// members measures groups whose machines all differ, or have no place.
func (s *section) members(ctx context.Context) error {
	if err := s.callsOfChecks(ctx); err != nil {
		return err
	}
	if err := s.bytesOfReasons(ctx); err != nil {
		return err
	}
	s.beginAlone()
	return s.placeDistinct(ctx)
}

// callsOfChecks compares a plan with one of a few members that has the same images and instance types.
func (s *section) callsOfChecks(ctx context.Context) error {
	images := []string{"jammy", "noble"}
	// A member asks for more than half of one of these, so that all such members fit the same type best.
	typeCores := []int{2, 4, 8, 32}
	few := len(images) * len(typeCores)
	member := func(i int) string {
		most := typeCores[i/len(images)%len(typeCores)]
		cores := most - i/few%(most/2)
		return fmt.Sprintf(`image = %q, constraints = "cores=%d mem=%dM"`, images[i%len(images)], cores, 1025+i)
	}
	many := s.sized(1000)

	s.table("Calls of a plan of distinct members, with two images and four sizes of type",
		"Cloud", number(few)+" members", number(many)+" members")
	for _, kind := range []simtest.Kind{simtest.AWS, simtest.OpenStack} {
		ofFew, err := s.firstPlan(ctx, roomFor(kind, few), groups{size: few, member: member})
		if err != nil {
			return err
		}
		ofMany, err := s.firstPlan(ctx, roomFor(kind, many), groups{size: many, member: member})
		if err != nil {
			return err
		}
		s.row(string(kind), number(ofFew.calls), atMost(ofMany.calls, ofFew.calls))
	}
	return nil
}

func (s *section) firstPlan(ctx context.Context, c *simtest.Cloud, g groups) (measure, error) {
	w, err := onSimulator(ctx, s.current, c, g)
	if err != nil {
		return measure{}, err
	}
	return w.run(ctx, savePlan)
}

// bytesOfReasons has one host in each zone. Only one of them suits the group, which lets it be created.
func (s *section) bytesOfReasons(ctx context.Context) error {
	const mostBytes = 1000
	size := s.sized(1000)
	zones := s.sized(100)
	distinct := func(i int) string { return fmt.Sprintf(`constraints = "mem=%dM"`, 1024+i) }

	s.table(fmt.Sprintf("Bytes for each of %s machines, all but one with no place in %d zones", number(size), zones),
		"Given by", "First plan's text", "State", "Next plan's text")
	for _, shape := range []shape{{"`size`", nil}, {"distinct `members`", distinct}} {
		c := maasOf(zones, zones)
		tagFirst(c, 1)
		g := groups{size: size, member: shape.member, arguments: wantsTag, mayFallShort: true}
		w, err := onSimulator(ctx, s.current, c, g)
		if err != nil {
			return err
		}
		measures, err := w.runEach(ctx, savePlan, applySaved, savePlan)
		if err != nil {
			return err
		}
		state, err := w.stateBytes()
		if err != nil {
			return err
		}
		perMachine := func(bytes int) string { return under(bytes/size, mostBytes) }
		s.row(shape.name, perMachine(measures[0].outputBytes), perMachine(state), perMachine(measures[2].outputBytes))
	}
	return nil
}

func (s *section) placeDistinct(ctx context.Context) error {
	const mostCPU = 5 * time.Second
	size := s.sized(1000)
	hosts := s.sized(10_000)
	zones := s.sized(100)
	c := maasOf(hosts, zones)
	c.Do(varyHosts)
	member := func(i int) string {
		return fmt.Sprintf(`constraints = "cores=%d mem=%dM root-disk=%dG"`, 2<<(i%5), 4096+100*i, 50+100*(i%7))
	}

	s.table(fmt.Sprintf("A plan of %s distinct members on %s hosts in %d zones", number(size), number(hosts), zones),
		"Setting", "Provider's CPU", "CLI's CPU", "MB read", "MiB")
	for _, setting := range []struct{ name, argument string }{{"none", ""}, {"`max_skew = 1`", "max_skew = 1"}} {
		m, err := s.firstPlan(ctx, c, groups{size: size, member: member, arguments: setting.argument})
		if err != nil {
			return err
		}
		s.row(setting.name, timeUnder(m.providerCPU, mostCPU), seconds(m.cliCPU), megabytes(m.replyBytes),
			number(m.providerMiB))
	}
	return nil
}

// varyHosts gives each host one of 1,600 sizes, the same in every run.
func varyHosts(w *sim.World) {
	random := rand.New(rand.NewPCG(1, 1))
	for _, h := range w.Hosts {
		h.Cores = 4 << random.IntN(5)
		h.MemMiB = (1 + random.Int64N(32)) * (8 << 10)
		h.DiskGB = (1 + random.Int64N(10)) * 200
	}
}
