package faulttest

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

// The ways in which a sequence fails.
var (
	errMisfit    = errors.New("a constraint was broken")
	errForeign   = errors.New("someone else's machine was touched")
	errDestroyed = errors.New("a machine that ran was destroyed, and the plan had not named it")
	errOutage    = errors.New("a roll took down more than one batch")
	errPromise   = errors.New("the apply contradicted its plan")
	errLeaked    = errors.New("something leaked")
	errTwice     = errors.New("a key was built twice")
	errUnsettled = errors.New("the group did not converge")
	errRunaway   = errors.New("the product loops")

	errFloor      = errors.New("a roll went below its floor")
	errMixedBatch = errors.New("a batch took machines from two zones")
	errEvacuation = errors.New("an evacuation went wrong")
	errHostLost   = errors.New("another group took a host that was vacated for a key")

	errTainted     = errors.New("taint_ids was not honoured")
	errOverLimit   = errors.New("an apply destroyed more than max_destroy allows")
	errSurplus     = errors.New("a roll left more than one batch extra")
	errBadImage    = errors.New("a bad image cost more than one batch")
	errNoRecovery  = errors.New("reverting a bad image did not bring the group back")
	errUnconfirmed = errors.New("a machine was built from a spec that matches no imported one")
	errRenamed     = errors.New("renaming a zone put a running machine at stake")

	errHeldUp       = errors.New("a delete that hangs held up an apply")
	errHungZone     = errors.New("the group did not leave a zone that hangs")
	errErroringZone = errors.New("the group did not leave a zone that answers 503")
	errBrokenZone   = errors.New("the group did not become healthy around a broken zone")
)

// oracle judges each step by how it changed the simulator's machines. Its maps are
// by sim.Machine.Serial.
type oracle struct {
	*world
	name   string // of the group
	before []machine
	// These are how many of the world's deletions and disturbances came before the step.
	deletionsJudged, disturbancesJudged int
	// lost has the machines that no state has held yet, because the command that
	// launched them was killed or said that it could not tell the outcome.
	lost map[int]bool
	// hidden has the lost machines that the latest command could not know to be alive.
	hidden map[int]cover
	// launchedBy has the configuration of the step that launched each machine.
	launchedBy map[int]*config
	imported   importRecord
	// ready has the machines that a state has called running.
	ready map[int]bool
	// removedCalmly has those that a command deleted with no fault in its way.
	removedCalmly map[int]bool
	ledger        *ledger // nil unless the sequence is a stateful one
}

// cover is what hides a lost machine.
type cover string

const (
	inPlainSight   cover = ""
	byLagOrDelete  cover = "lag or a delete"
	byEmptyListing cover = "an empty listing"
)

// allowance is what a step may do, and what it has admitted.
type allowance struct {
	builds *config      // what it may launch; nil is nothing
	named  map[int]bool // what it may destroy
	// unsure says that it was killed, or ended with a launch unsettled.
	unsure bool
	// calm says that none of its calls failed, and that nothing else happened to it.
	calm bool
	// replaced has the IDs of the machines that it rolls, moves or evacuates, and mayBeDown is
	// how many of them may go with no successor that has run.
	replaced  []string
	mayBeDown int
	// surged has those of them whose successor comes first, and built the keys that are new or tainted.
	surged, built []string
	// reasonsUnknown says that replaced is not known.
	reasonsUnknown bool
	// members has the status of each member's machine, by ID, as its plan saw it.
	members map[string]group.Status
	// listed says that it read the whole group, and stored what it saw.
	listed bool

	// changes says that it is an apply or a destroy, and ran that it is an apply which stored its result.
	changes, ran  bool
	metEmptyLists bool
	// keeps is what it keeps for the keys, and doomed has the IDs of the volumes that its plan named.
	keeps                  keeping
	keys, taintIDs, doomed []string
	// promised is what its plan gave as known, by key.
	promised map[string]group.Shown
}

// mayDestroy names those of the group's present machines whose ID passes the test.
func (o *oracle) mayDestroy(names func(id string) bool) map[int]bool {
	named := map[int]bool{}
	for _, m := range o.own() {
		named[m.Serial] = names(m.ID)
	}
	return named
}

// judge checks all that has happened since it was last called.
func (o *oracle) judge(l allowance, s stored) error {
	now := o.census()
	born := now[len(o.before):]
	for _, m := range born {
		o.lost[m.Serial] = l.unsure
		o.launchedBy[m.Serial] = l.builds
	}
	err := errors.Join(
		o.checkForeign(now), o.checkBorn(born, l), o.checkSkew(born, l), o.checkDestroyed(now, l),
		o.checkReplaced(now, l), o.checkTwice(now, l), o.checkHeld(now, l, s), o.checkRoll(now, l),
		o.checkDestroyLimit(now, l), o.checkConfirmed(born, l, s), o.checkExits(now, l),
		o.checkBelongings(now, l, s),
	)
	o.noteCalmRemovals(l)
	o.Do(func(*sim.World) {
		o.deletionsJudged = len(o.deletions)
		o.disturbancesJudged = o.disturbances
	})
	o.before = now
	o.hidden = map[int]cover{}
	for _, m := range now {
		if !m.leaving() && slices.Contains(s.running, m.ID) {
			o.ready[m.Serial] = true
		}
		if o.lost[m.Serial] && (m.lagging || m.leaving()) {
			o.hidden[m.Serial] = byLagOrDelete
		}
	}
	return err
}

// existed says whether the machine was there, and not leaving, at any time in the step.
func (o *oracle) existed(m machine) bool {
	return m.Serial > len(o.before) || !o.before[m.Serial-1].leaving()
}

// failedLaunch says that the step launched the machine and could not make it a
// member: it was powered off at once, never got its floating IP, found no room for a volume,
// or failed its checks. Removing it is the end of a failed try, like that of a failed boot.
func (o *oracle) failedLaunch(m machine, l allowance) bool {
	owesAddress := m.Meta["zoned:floating_network"] != "" && m.Meta["zoned:floating_ip"] == ""
	isGivenUp := m.Serial > len(o.before) && m.leaving()
	return isGivenUp && (m.halted || owesAddress || o.foundNoRoom(m, l) || o.failedChecks(m, l))
}

// protected says that the step had no right to destroy or replace the machine.
func (o *oracle) protected(m machine, l allowance) bool {
	return m.sound() && o.existed(m) && !l.named[m.Serial] && !o.failedLaunch(m, l)
}

func (o *oracle) checkForeign(now []machine) (err error) {
	o.Do(func(*sim.World) {
		for serial, was := range o.foreign {
			if m := now[serial-1]; m.Phase != was.Phase || !maps.Equal(m.Meta, was.Meta) {
				err = fmt.Errorf("%w: %v had %v, and has %v", errForeign, m, was.Meta, m.Meta)
			}
		}
	})
	return err
}

func (o *oracle) checkBorn(born []machine, l allowance) error {
	for _, m := range born {
		switch {
		case m.foreign:
		case l.builds == nil:
			return fmt.Errorf("%w: %v was launched by a step that builds nothing", errPromise, m)
		case l.builds.evacuates(m.Zone):
			return fmt.Errorf("%w: %v was launched in an evacuated zone", errEvacuation, m)
		case l.builds.taints(m.ID):
			return fmt.Errorf("%w: %v was launched on a host that is listed", errTainted, m)
		case m.key == "": // A MAAS host that was never marked is for no key in particular.
		case o.misfit(m, *l.builds) != "":
			return fmt.Errorf("%w: %v: %s", errMisfit, m, o.misfit(m, *l.builds))
		}
	}
	return nil
}

// checkSkew holds the first machines of a sequence to max_skew, unless one was
// lost after it had found room: only destroying others could make up for that.
func (o *oracle) checkSkew(born []machine, l allowance) error {
	lostOne := slices.ContainsFunc(born, func(m machine) bool {
		return m.Failure != sim.NoRoom && (!m.sound() || m.leaving())
	})
	limitsSkew := l.builds != nil && l.builds.maxSkew != 0 && l.builds.members == nil
	if !limitsSkew || len(o.before) > 0 || lostOne || !l.calm {
		return nil
	}
	if skew := skewOf(born, *l.builds); skew > l.builds.maxSkew {
		return fmt.Errorf("%w: the skew of %v is %d", errMisfit, born, skew)
	}
	return nil
}

// skewOf compares the fullest and the emptiest zone that a sized group may use.
func skewOf(machines []machine, c config) int {
	var counts []int
	for _, zone := range allZones {
		if c.mayLaunch("", zone) {
			sound := cloud.Keep(machines, func(m machine) bool { return m.Zone == zone && m.sound() })
			counts = append(counts, len(sound))
		}
	}
	if len(counts) == 0 {
		return 0
	}
	return slices.Max(counts) - slices.Min(counts)
}

func (o *oracle) checkReplaced(now []machine, l allowance) error {
	var down []machine
	for _, old := range now[:len(o.before)] {
		succeeds := func(m machine) bool { return m.key == old.key && m.Serial != old.Serial && m.Ran && o.existed(m) }
		isTakenDown := slices.Contains(l.replaced, old.ID) && old.sound() && o.existed(old) && old.leaving()
		if isTakenDown && !slices.ContainsFunc(now, succeeds) {
			down = append(down, old)
		}
	}
	if len(down) > l.mayBeDown {
		return fmt.Errorf("%w: %v went with no successor; at most %d may", errOutage, down, l.mayBeDown)
	}
	return nil
}

func (o *oracle) checkDestroyed(now []machine, l allowance) error {
	for _, m := range now {
		if m.leaving() && o.protected(m, l) {
			return fmt.Errorf("%w: %v", errDestroyed, m)
		}
	}
	return nil
}

// checkTwice looks for a new machine whose key had a sound one that was to stay.
func (o *oracle) checkTwice(now []machine, l allowance) error {
	for _, m := range now[len(o.before):] {
		for _, other := range now[:m.Serial-1] {
			unknown := other.Serial <= len(o.before) && o.lost[other.Serial]
			if m.key != "" && other.key == m.key && !m.foreign && o.protected(other, l) && !unknown {
				return fmt.Errorf("%w: %v and %v", errTwice, other, m)
			}
		}
	}
	return nil
}

// checkHeld demands that the state holds every machine. A lost one is excused only
// until a read could have shown it.
func (o *oracle) checkHeld(now []machine, l allowance, s stored) error {
	for _, m := range now {
		switch {
		case m.foreign || m.Phase == sim.Gone:
		case slices.Contains(s.machineIDs, m.ID):
			delete(o.lost, m.Serial)
		case !o.lost[m.Serial]:
			return fmt.Errorf("%w: the state lacks %v", errLeaked, m)
		case l.listed && m.Serial <= len(o.before) && o.hidden[m.Serial] == inPlainSight:
			return fmt.Errorf("%w: the group was read, and the state still lacks %v", errLeaked, m)
		}
	}
	return nil
}

// orphans lists the lost machines that a create, an import or a destroy has just
// passed over for good: a listing did not show them, or they were being deleted and
// so did not hold the name. With their launch unrecorded, nothing can find them.
// id is the group's ID now, if there is a group.
func (o *oracle) orphans(id string) []machine {
	return slices.DeleteFunc(o.own(), func(m machine) bool {
		return o.hidden[m.Serial] == inPlainSight || (id != "" && m.groupID == id)
	})
}

// unmarked lists the MAAS hosts that the step's deploy allocated afresh, because the
// test had released them since they were marked. Deploy cannot be made conditional,
// nor carry the marks, so a command that loses touch just then leaves a machine
// that bears only the group's name, and a name alone must never be acted on.
func (o *oracle) unmarked() []machine {
	return slices.DeleteFunc(o.own(), func(m machine) bool {
		return m.Serial <= len(o.before) || m.Image == "" || m.groupID != ""
	})
}

// checkConverged demands one machine that is up for every key, as c describes it.
func (o *oracle) checkConverged(c config) error {
	keys := map[string]bool{}
	for _, m := range o.own() {
		_, wanted := c.members[m.key]
		if !m.up() || keys[m.key] || (c.members != nil && !wanted) {
			return fmt.Errorf("%w: %v is left over", errUnsettled, m)
		}
		keys[m.key] = true
		if c.taints(m.ID) {
			return fmt.Errorf("%w: %v is still there", errTainted, m)
		}
		if c.mustLeave(m) {
			return fmt.Errorf("%w: %v is still there", errEvacuation, m)
		}
		rolls := c.rolling != nil && m.Phase == sim.Running && !slices.Contains(c.pinned, m.key)
		if why := o.misfit(m, c); rolls && why != "" {
			return fmt.Errorf("%w: %v was not rolled, though %s", errUnsettled, m, why)
		}
		for _, name := range []string{"team", "tier"} {
			if want, ok := c.labels[name]; ok && m.Meta[name] != want {
				return fmt.Errorf("%w: %v has %v; want the labels %v", errUnsettled, m, m.Meta, c.labels)
			}
		}
	}
	if len(keys) != c.count() {
		return fmt.Errorf("%w: %d machines are up; want %d", errUnsettled, len(keys), c.count())
	}
	return o.checkRebalanced(c)
}

// checkRebalanced demands an even spread of a sized group whose machines are all free to move.
func (o *oracle) checkRebalanced(c config) error {
	own := o.own()
	fixed := slices.ContainsFunc(own, func(m machine) bool {
		return m.Phase != sim.Running || m.harmed || !c.mayLaunch(m.key, m.Zone) || slices.Contains(c.pinned, m.key)
	})
	if c.rebalance && c.members == nil && !fixed && skewOf(own, c) > 1 {
		return fmt.Errorf("%w: %v are not spread evenly", errUnsettled, own)
	}
	return nil
}

// checkNothingLeft demands that neither a machine nor anything made for one remains.
func (o *oracle) checkNothingLeft() error {
	if own := o.own(); len(own) > 0 {
		return fmt.Errorf("%w: destroy left %v", errLeaked, own)
	}
	if o.Nova == nil {
		return nil
	}
	if left := slices.DeleteFunc(o.Nova.Leftovers(), o.isKeptAddress); len(left) > 0 {
		return fmt.Errorf("%w: destroy left %v", errLeaked, left)
	}
	return nil
}
