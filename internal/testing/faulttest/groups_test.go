package faulttest

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/provision"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

// contest is a sequence in which several groups are applied together, through one
// provisioner, on a MAAS that has barely enough hosts. Calls are slow, and none fails.
type contest struct {
	sequence // its steps are not used
	rounds   []round
}

// round is some incidents, and then one apply of every group.
type round struct {
	incidents  []step
	configs    []config // by group
	conditions conditions
}

func generateContest(seed uint64) contest {
	d := dice{Rand: rand.New(rand.NewPCG(seed, uint64(len(simtest.Kinds())))), kind: simtest.MAAS}
	s := contest{sequence: sequence{kind: d.kind, bootTime: d.delay()}}
	s.deleteTime = pick(d, 0, time.Second, 5*time.Second, 20*time.Second)

	zones := allZones[:pick(d, 1, 1, 2)]
	var configs []config
	for i, name := range []string{groupName, "db", "cache"}[:2+d.IntN(2)] {
		// The first group takes any host, and the second only a big one.
		c := config{name: name, size: 1 + d.IntN(2), image: "jammy", triggers: map[string]string{}}
		c.big = i == 1 || (i == 2 && d.chance(50))
		c.rolling = d.pace()
		c.rolling.Surge = d.chance(20)
		c.minHealthy = pick(d, nil, new(0), new(0))
		for n := range c.size {
			c.triggers[fmt.Sprint(name, "-", n)] = "0"
			s.hosts = append(s.hosts, host{zone: pick(d, zones...), big: c.big || d.chance(50)})
		}
		configs = append(configs, c)
	}
	if d.chance(20) {
		s.hosts = append(s.hosts, host{zone: pick(d, allZones...), big: d.chance(50)})
	}

	for n := range 3 + d.IntN(2) {
		latency := pick(d, 50*time.Millisecond, time.Second, time.Second)
		r := round{conditions: conditions{seed: d.Uint64(), latency: latency}}
		if n > 0 {
			configs = slices.Clone(configs)
			for i := range configs {
				configs[i] = d.editContestant(configs[i], n)
			}
			for _, kind := range some(d, 6, deleted, failed, stopped, bootsFail, takenInAccount, strangerLaunched) {
				r.incidents = append(r.incidents, incident{kind: kind, zone: pick(d, zones...), n: 1 + d.IntN(4)})
			}
		}
		r.configs = configs
		s.rounds = append(s.rounds, r)
	}
	return s
}

// editContestant never changes what hosts a group needs, so a vacated host always fits the successor.
func (d dice) editContestant(c config, round int) config {
	c = c.clone()
	switch d.IntN(8) {
	case 0, 1, 2, 3:
		c.image = otherImage[c.image]
	case 4, 5:
		c.triggers[fmt.Sprint(c.name, "-", d.IntN(2))] = fmt.Sprint(round)
	case 6:
		c.size++
	case 7:
		c.size = max(1, c.size-1)
	}
	return c
}

// contestant is one of a contest's groups. To its oracle, the other groups' machines are someone else's.
type contestant struct {
	*trial
	model *model
}

func simulateContest(t *testing.T, s contest, counts *tally) (err error) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t.Context(), s.sequence, counts)
		err = s.play(w)
		if err != nil {
			err = fmt.Errorf("%w\n%s", err, w.story())
		}
	})
	return err
}

func (s contest) play(w *world) error {
	w.tally.add("sequences", 1)
	var groups []contestant
	for _, c := range s.rounds[0].configs {
		m := &model{world: w}
		g := contestant{newTrial(w, m), m}
		g.name = c.name
		groups = append(groups, g)
	}
	for _, r := range s.rounds {
		if err := r.play(w, groups); err != nil {
			return err
		}
	}
	for _, g := range groups {
		if err := g.converge(); err != nil {
			return err
		}
	}
	for _, g := range groups {
		if err := g.tearDown(); err != nil {
			return err
		}
	}
	return nil
}

func (r round) play(w *world, groups []contestant) error {
	if err := groups[0].do(r.incidents...); err != nil {
		return err
	}
	for i, g := range groups {
		if err := g.do(edit{r.configs[i]}, plan{}); err != nil {
			return err
		}
		if g.saved == nil {
			return fmt.Errorf("%w: the plan of %s failed", errUnsettled, g.name)
		}
	}
	return r.applyTogether(w, groups)
}

func (r round) applyTogether(w *world, groups []contestant) error {
	w.log("apply together: %v", r.conditions)
	driver, err := w.Driver(w.ctx)
	if err != nil {
		return err
	}
	shared := provision.New(driver)
	p := w.start(r.conditions)
	outcomes := make([]outcome, len(groups))
	errs := make([]error, len(groups))
	creating := make([]bool, len(groups))
	var applies sync.WaitGroup
	for i, g := range groups {
		creating[i] = g.model.state().id == ""
		applies.Go(func() {
			g.model.shared = shared
			outcomes[i], errs[i] = g.model.apply(p)
			g.model.shared = nil
		})
	}
	applies.Wait()
	_, runaway := p.end()
	errs = append(errs, runaway)

	for i, g := range groups {
		errs = append(errs, g.checkHostsKept(outcomes[i]))
		errs = append(errs, apply{r.conditions}.judge(g.trial, outcomes[i], creating[i]))
	}
	return errors.Join(errs...)
}

// checkHostsKept looks for a key that gave up its running machine, and was never
// launched because another group took the host.
func (g contestant) checkHostsKept(out outcome) error {
	now := g.census()
	born := now[len(g.before):]
	vacated := map[string]string{} // host by key
	for _, d := range g.takedowns(now, slices.Concat(out.replaced, out.triggered)) {
		if d.wasRunning && !d.runningKeys()[d.old.key] {
			vacated[d.old.key] = d.old.ID
			g.tally.add("hosts vacated", 1)
		}
	}
	for key, host := range vacated {
		if slices.ContainsFunc(born, func(m machine) bool { return m.key == key }) {
			continue
		}
		// A key of the same group may have taken the host, and so left its own to this key.
		for range vacated {
			i := slices.IndexFunc(born, func(m machine) bool { return m.ID == host })
			if i < 0 {
				break
			}
			if born[i].foreign {
				return fmt.Errorf("%w: %s has no machine, and its host went to %v", errHostLost, key, born[i])
			}
			host = vacated[born[i].key]
		}
	}
	return nil
}
