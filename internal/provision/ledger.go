package provision

import (
	"slices"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// ledger is the part of a run that has its launches and removals. The loop takes a step for each answer of
// the cloud, so what every step asks of them is counted as they change, and never found by looking at all.
// They must therefore be added and moved only through its methods.
type ledger struct {
	launches []*launch
	removals []*removal

	launchesByKey map[string][]*launch
	removalsByKey map[string][]*removal

	launchCounts  [failed + 1]int    // by phase
	removalCounts [undrained + 1]int // by phase
	// hungDeletes counts, by zone, the removals that have missed their deadline.
	hungDeletes                           map[string]int
	removalsToPoll, dueDrains, dueDeletes int

	// nextDeadline is no later than any deadline that passes by itself. It is zero if there is none.
	nextDeadline time.Time
	// holdsAreStale says that the hosts which the run should hold may have changed.
	holdsAreStale bool
	// movedKeys lists the keys whose launches or removals have had an event since the batch was last advanced.
	movedKeys []string
}

func newLedger() ledger {
	return ledger{
		launchesByKey: map[string][]*launch{},
		removalsByKey: map[string][]*removal{},
		hungDeletes:   map[string]int{},
	}
}

func (g *ledger) enterLaunch(l *launch) {
	g.launches = append(g.launches, l)
	g.launchesByKey[l.key()] = append(g.launchesByKey[l.key()], l)
	g.countLaunch(l, +1)
}

// moveLaunch gives the launch an event. The caller carries out the effect.
func (g *ledger) moveLaunch(l *launch, event launchEvent) launchEffect {
	g.countLaunch(l, -1)
	effect := l.advance(event, time.Now())
	g.countLaunch(l, +1)
	g.noteDeadline(l.timesOutAt())
	g.movedKeys = append(g.movedKeys, l.key())
	return effect
}

func (g *ledger) countLaunch(l *launch, n int) {
	g.launchCounts[l.phase] += n
	if l.in(unplaced...) {
		g.holdsAreStale = true
	}
}

func (g *ledger) enterRemoval(rm *removal) {
	g.removals = append(g.removals, rm)
	g.removalsByKey[rm.Key] = append(g.removalsByKey[rm.Key], rm)
	g.countRemoval(rm, +1)
	g.noteDeadline(rm.timesOutAt())
}

// moveRemoval gives the removal an event, unless it has been struck out while a call about it was under way.
func (g *ledger) moveRemoval(rm *removal, event removalEvent) {
	if rm.isStruckOut {
		return
	}
	g.countRemoval(rm, -1)
	rm.advance(event, time.Now())
	g.countRemoval(rm, +1)
	g.noteDeadline(rm.timesOutAt())
	g.movedKeys = append(g.movedKeys, rm.Key)
}

func (g *ledger) strikeOutRemoval(rm *removal) {
	if rm.isStruckOut {
		return
	}
	rm.isStruckOut = true
	isIt := func(other *removal) bool { return other == rm }
	g.removals = slices.DeleteFunc(g.removals, isIt)
	g.removalsByKey[rm.Key] = slices.DeleteFunc(g.removalsByKey[rm.Key], isIt)
	g.countRemoval(rm, -1)
}

func (g *ledger) countRemoval(rm *removal, n int) {
	g.removalCounts[rm.phase] += n
	if rm.in(overdue, stuck) {
		g.hungDeletes[rm.Machine.Zone] += n
	}
	if rm.needsPoll() {
		g.removalsToPoll += n
	}
	if rm.drain == due {
		g.dueDrains += n
	}
	if rm.delete == due {
		g.dueDeletes += n
	}
}

func (g *ledger) noteDeadline(deadline time.Time) {
	if !deadline.IsZero() && (g.nextDeadline.IsZero() || deadline.Before(g.nextDeadline)) {
		g.nextDeadline = deadline
	}
}

func (g *ledger) anyLaunch(phases ...launchPhase) bool {
	return slices.ContainsFunc(phases, func(phase launchPhase) bool { return g.launchCounts[phase] > 0 })
}

func (g *ledger) anyRemoval(phases ...removalPhase) bool {
	return slices.ContainsFunc(phases, func(phase removalPhase) bool { return g.removalCounts[phase] > 0 })
}

func (g *ledger) launchesIn(phases ...launchPhase) []*launch {
	if !g.anyLaunch(phases...) {
		return nil
	}
	return cloud.Keep(g.launches, func(l *launch) bool { return l.in(phases...) })
}

// removalsOf lists those of the key's machines that have not gone yet.
func (g *ledger) removalsOf(key string) []*removal {
	return cloud.Keep(g.removalsByKey[key], func(rm *removal) bool { return rm.phase != gone })
}

// hasHungDelete reports whether a removal in the zone has missed its deadline.
func (g *ledger) hasHungDelete(zone string) bool { return g.hungDeletes[zone] > 0 }
