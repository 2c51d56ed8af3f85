package faulttest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

// The test knows a zone by its first name, whatever the cloud and the configuration call it.

// newZoneName is what a zone is renamed to. It sorts before the other names.
const newZoneName = "moved"

// nameOf returns what the cloud now calls the zone.
func (w *world) nameOf(zone string) string {
	if zone == w.renamed {
		return newZoneName
	}
	return zone
}

// zoneCalled undoes nameOf.
func (w *world) zoneCalled(name string) string {
	if name == newZoneName {
		return w.renamed
	}
	return name
}

// rename gives a zone its new name.
type rename string

func (r rename) String() string { return fmt.Sprintf("rename %s to %s", string(r), newZoneName) }

func (r rename) run(t *trial) error {
	t.renamed = string(r)
	t.Do(func(fleet *sim.World) { fleet.RenameZone(string(r), newZoneName) })
	return nil
}

// renaming renames a zone, leaves the configuration behind for some applies, and then corrects it.
type renaming struct {
	config config
	zone   string
	// afterPlan says that the renaming comes between the first round's plan and its apply.
	afterPlan bool
	rounds    []renamingRound
}

// renamingRound is one edit or incident, and an apply.
type renamingRound struct {
	work       work // empty for none
	conditions conditions
}

func (d dice) renaming() renaming {
	r := renaming{config: plainGroup(2 + d.IntN(3)), zone: pick(d, allZones...), afterPlan: d.chance(30)}
	other := allZones[(slices.Index(allZones, r.zone)+1)%len(allZones)]
	r.config.zones = pick(d, "", "^"+r.zone, "^"+r.zone, "^"+other, r.zone, r.zone+","+other, r.zone+","+other)
	r.config.rebalance = d.chance(60)
	if r.config.zones != r.zone && d.chance(30) {
		r.config.evacuate = []string{r.zone}
	}
	for range 2 + d.IntN(2) {
		round := renamingRound{work: pick(d, "", "", growing, repairing, rolling)}
		round.conditions = pick(d, conditions{}, conditions{}, d.callFaults())
		r.rounds = append(r.rounds, round)
	}
	return r
}

func (r renaming) String() string { return "scenario: " + r.zone + " is renamed" }

func (r renaming) run(t *trial) error {
	t.tally.add("scenario: renaming", 1)
	if err := t.settleOn(r.config); err != nil {
		return err
	}
	var done []work
	for i, round := range r.rounds {
		if round.work != "" {
			done = append(done, round.work)
		}
		steps := append(round.steps(t.config), plan{})
		switch {
		case i > 0:
		case r.afterPlan:
			steps = append(steps, rename(r.zone))
		default:
			steps = slices.Insert(steps, 0, step(rename(r.zone)))
		}
		if err := t.do(steps...); err != nil {
			return err
		}
		plannedBeforeRenaming := i == 0 && r.afterPlan
		if err := r.checkPlan(t, done); err != nil && !plannedBeforeRenaming {
			return err
		}
		if err := t.do(apply{round.conditions}); err != nil {
			return err
		}
	}

	corrected := t.config
	corrected.respelt = r.zone
	if err := t.do(edit{corrected}, plan{}); err != nil || len(done) > 0 {
		return err
	}
	return r.checkPlan(t, nil)
}

func (r renamingRound) steps(c config) []step {
	switch r.work {
	case growing:
		c.size += 2
	case rolling:
		c.image = otherImage[c.image]
	case repairing:
		return []step{incident{kind: deleted, n: 1}}
	default:
		return nil
	}
	return []step{edit{c}}
}

// checkPlan demands that the latest plan names no running member which the work done
// since the renaming does not account for. An apply may destroy only what its plan names.
func (r renaming) checkPlan(t *trial, done []work) error {
	nameIsMissing := strings.Contains(r.config.zones, r.zone) || r.config.evacuates(r.zone)
	for _, m := range t.own() {
		_, isMember := t.proposal.members[m.ID]
		if !isMember || m.Phase != sim.Running || !t.proposal.names(m.ID) {
			continue
		}
		mayBeRolled := slices.Contains(done, rolling) && (!nameIsMissing || m.Zone != r.zone)
		mayBeMoved := len(done) > 0 && !nameIsMissing
		if !mayBeRolled && !mayBeMoved {
			return fmt.Errorf("%w: the plan names %v", errRenamed, m)
		}
	}
	return nil
}
