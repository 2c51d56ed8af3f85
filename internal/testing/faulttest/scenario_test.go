package faulttest

import (
	"fmt"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

// A scenario ends a sequence with a story that random steps would seldom tell. It
// starts from a group that has settled after whatever came before.

// scenario picks one.
func (d dice) scenario() step {
	scenarios := []step{d.unlistedStray(), d.lockedRoll(), d.badImage(), d.misimport()}
	// EC2 never renames a zone.
	if d.kind != simtest.AWS {
		scenarios = append(scenarios, d.renaming(), d.renaming())
	}
	return pick(d, scenarios...)
}

// plainGroup has nothing that could hold up a roll.
func plainGroup(size int) config {
	return config{size: size, image: "jammy", rolling: new(group.DefaultPace())}
}

// settleOn ends the faults, and leaves the group as c describes it, with every machine running.
func (t *trial) settleOn(c config) error {
	if err := t.mendAll(); err != nil {
		return err
	}
	t.startStoppedMachines()
	if err := t.do(edit{c}); err != nil {
		return err
	}
	return t.converge()
}

// planAndApply runs a calm plan, which must succeed, and applies it under the conditions.
func (t *trial) planAndApply(under conditions) error {
	if err := t.do(plan{}); err != nil {
		return err
	}
	if t.saved == nil {
		return fmt.Errorf("%w: the plan failed", errUnsettled)
	}
	return t.do(apply{under})
}

// unlistedStray loses a new machine by killing its apply, and then empties the first
// listings of the next command. Unless size is 0, that has older machines to tell it by.
type unlistedStray struct {
	size int
	next step
}

func (d dice) unlistedStray() unlistedStray {
	under := during(event{kind: spell, fault: sim.Empty, lasts: pick(d, 50*time.Millisecond, longestSpell)})
	if d.chance(50) {
		under = conditions{seed: d.Uint64(), percent: 60, faults: []sim.Fault{sim.Empty}}
	}
	return unlistedStray{size: pick(d, 0, 1, 1, 2, 2), next: pick[step](d, refresh{under}, destroy{under})}
}

func (u unlistedStray) String() string { return "scenario: a stray behind an empty listing" }

func (u unlistedStray) run(t *trial) error {
	t.tally.add("scenario: unlisted stray", 1)
	if err := t.settleOn(plainGroup(u.size)); err != nil {
		return err
	}
	kill := during(killAfterLaunch(t.Kind))
	return t.do(edit{plainGroup(u.size + 1)}, plan{}, apply{kill}, pause(group.LagWindow+time.Minute), u.next)
}

// killAfterLaunch kills a command as its first launch takes full effect.
func killAfterLaunch(kind simtest.Kind) event {
	kill := event{kind: killed, write: 1, fault: sim.LostReply}
	if kind == simtest.MAAS {
		kill.write = deployWrite
	}
	return kill
}
