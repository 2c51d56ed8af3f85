package faulttest

import (
	"fmt"
	"slices"

	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

// lockedRoll applies a surged roll again and again while the old machines refuse to be deleted.
type lockedRoll struct {
	size    int
	locked  int // how many of the machines
	pace    group.Pace
	applies []conditions
}

func (d dice) lockedRoll() lockedRoll {
	r := lockedRoll{size: 3 + d.IntN(3), pace: *d.pace()}
	r.locked = pick(d, r.size, r.size, 1+d.IntN(r.size))
	r.pace.Surge = true
	for range 4 {
		r.applies = append(r.applies, pick(d, conditions{}, conditions{}, d.callFaults()))
	}
	return r
}

// callFaults is conditions in which only calls and the command itself go wrong.
func (d dice) callFaults() conditions {
	c := d.conditions()
	c.events = slices.DeleteFunc(c.events, func(e event) bool { return e.kind == interference })
	return c
}

func (r lockedRoll) String() string {
	return fmt.Sprintf("scenario: a roll of %d machines, of which %d are locked", r.size, r.locked)
}

func (r lockedRoll) run(t *trial) error {
	t.tally.add("scenario: locked roll", 1)
	c := plainGroup(r.size)
	if err := t.settleOn(c); err != nil {
		return err
	}
	old := t.own()
	t.Do(func(fleet *sim.World) {
		for _, m := range old[:r.locked] {
			fleet.Machines[m.Serial-1].Locked = true
		}
	})
	c.image = otherImage[c.image]
	c.rolling = &r.pace
	if err := t.do(edit{c}); err != nil {
		return err
	}
	for _, under := range r.applies {
		if err := t.planAndApply(under); err != nil {
			return err
		}
		alive := slices.DeleteFunc(t.own(), func(m machine) bool { return !m.sound() || m.leaving() })
		if extra := len(alive) - r.size; extra > r.pace.BatchSize {
			return fmt.Errorf("%w: %d extra, with batches of %d: %v", errSurplus, extra, r.pace.BatchSize, alive)
		}
	}
	return nil
}
