package faulttest

import (
	"fmt"
	"slices"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

const (
	// badImageApplies is how often the same roll is applied.
	badImageApplies = 5
	// betweenApplies outlasts every machine of a bad image.
	betweenApplies = 2 * time.Minute
)

// badImage rolls to an image whose machines boot and then die, applies that again and
// again as an unattended pipeline would, and then reverts.
type badImage struct {
	size  int
	pace  group.Pace
	death sim.Death
}

// badImage lets the machines die before the next batch is due. No roll can tell one
// that lives longer from a sound one.
func (d dice) badImage() badImage {
	b := badImage{size: 4 + d.IntN(2), pace: *d.pace()}
	b.death.Phase = pick(d, sim.Stopped, sim.Stopped, sim.Failed)
	switch d.IntN(3) {
	case 0: // It is never seen to run.
	case 1: // It dies during the pause.
		b.death.After = 20 * time.Second
		b.pace.Pause = time.Minute
	case 2: // It is a canary, and dies between two applies.
		b.death.After = time.Minute
		b.pace.MaxPerApply = b.pace.BatchSize
	}
	return b
}

func (b badImage) String() string {
	return fmt.Sprintf("scenario: an image whose machines are %s %v after they boot", b.death.Phase, b.death.After)
}

func (b badImage) run(t *trial) error {
	t.tally.add("scenario: bad image", 1)
	good := plainGroup(b.size)
	if err := t.settleOn(good); err != nil {
		return err
	}
	good.rolling = &b.pace
	bad := good
	bad.image = otherImage[good.image]
	t.Do(func(fleet *sim.World) { fleet.Deaths = map[string]sim.Death{bad.image: b.death} })
	if err := t.do(edit{bad}); err != nil {
		return err
	}
	for range badImageApplies {
		if err := t.planAndApply(conditions{}); err != nil {
			return err
		}
		if err := t.do(pause(betweenApplies)); err != nil {
			return err
		}
		if lost := b.size - t.countRunning(); lost > b.pace.BatchSize {
			return fmt.Errorf("%w: %d are down, with batches of %d", errBadImage, lost, b.pace.BatchSize)
		}
	}
	return b.revert(t, good)
}

// revert demands that one apply of the old image brings every machine back, with no other help.
func (b badImage) revert(t *trial, good config) error {
	if err := t.do(edit{good}); err != nil {
		return err
	}
	if err := t.planAndApply(conditions{}); err != nil {
		return err
	}
	if running := t.countRunning(); running != b.size {
		return fmt.Errorf("%w: %d of %d run", errNoRecovery, running, b.size)
	}
	return nil
}

func (t *trial) countRunning() int {
	return len(slices.DeleteFunc(t.own(), func(m machine) bool { return m.Phase != sim.Running }))
}
