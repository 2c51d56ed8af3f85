package faulttest

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/novaapi"
)

// terraform runs commands on one state: the real CLI, or a model of it. A command
// that fails says so in its outcome, and an error is a fault of the product.
type terraform interface {
	refresh(config, *process) (outcome, error)
	// plan saves a plan, which apply carries out.
	plan(config, plan, *process) (proposal, error)
	apply(*process) (outcome, error)
	destroy(config, *process) (outcome, error)
	// importGroup imports it by its name and, if it is not empty, its ID.
	importGroup(c config, id string, p *process) (outcome, error)
	state() stored
}

// stored is what the state accounts for. It is zero if it has no group.
type stored struct {
	id         string
	machineIDs []string
	members    map[string]string // each key's machine ID, which is empty if it has none
	running    []string          // the IDs of the members that it calls running

	// Only the model gives the rest.
	keeps                           keeping
	taintIDs, volumeIDs, addressIDs []string
	shown                           map[string]group.Shown // by key
}

type outcome struct {
	ok        bool
	nameInUse bool
	unsettled bool
	killed    bool
	blinding  blinding
	probes    int // checks and drain commands
	// ran says that an apply did its work, and stored the result. It may have stoppedEarly, as at
	// its timeout.
	ran, stoppedEarly bool
	// abandoned says that it warned of something that it leaves to the user.
	abandoned bool
	// idle is the longest that it had nothing to wait for but deletes.
	idle time.Duration

	// The rest is what an apply set out to do, if that is known.
	replaced  []string // the IDs of the machines to roll, move or evacuate
	surged    []string // those of them whose successor comes first
	triggered []string // the IDs of the machines whose trigger changed
	built     []string // the keys that are new or tainted
	keys      []string // all that the group is to have

	// doomed has the IDs of the volumes that a destroy's plan named, and kept the lines in which it named others.
	doomed, kept []string
	// advice has what a create that built nothing said of its keys.
	advice []string
}

type proposal struct {
	ok, empty bool
	// pinsInTheWay says that the plan asks for a machine to be unpinned.
	pinsInTheWay bool
	// halted says that the plan asks for a machine that stopped during a roll to be started.
	halted bool
	// superseded says that the apply will be refused: the group has no machine left, and a namesake has.
	superseded bool
	// unconfirmed lists the keys that the plan holds because no imported machine matches their spec.
	unconfirmed []string
	// names says whether the plan names the machine as one that it may destroy.
	names func(id string) bool
	// reasonsUnknown says that the apply's outcome will not tell which machines it replaces.
	reasonsUnknown bool
	// members has the status of each member's machine, by ID, as the plan saw it.
	members map[string]group.Status
	// advice has what the plan says of volumes that hinder it, and hindered the IDs of their keys' machines.
	advice, hindered []string
	// doomed has the IDs of the volumes that it deletes, and promised what it gives as known, by key.
	doomed   []string
	promised map[string]group.Shown
}

// trial is one sequence being run.
type trial struct {
	oracle
	terraform terraform
	config    config
	// proposal is the latest plan, and saved is what applying it may do.
	proposal proposal
	saved    *allowance
	applied  outcome // of the latest apply
	// groupIDs has the IDs whose volumes the product must find: those that the state has held.
	groupIDs map[string]bool
	// savedBalancers has the load balancers that it must look after, whatever the configuration says.
	savedBalancers map[string]bool
}

func newTrial(w *world, tf terraform) *trial {
	o := oracle{
		world: w, name: groupName, lost: map[int]bool{}, launchedBy: map[int]*config{},
		ready: map[int]bool{}, removedCalmly: map[int]bool{},
	}
	if w.vault != nil {
		o.ledger = newLedger()
	}
	return &trial{oracle: o, terraform: tf, groupIDs: map[string]bool{}}
}

// play runs the steps, and then lets the group converge and destroys it.
func (t *trial) play(steps []step) error {
	t.tally.add("sequences", 1)
	if err := t.do(steps...); err != nil {
		return err
	}
	converge := t.converge
	if t.ledger != nil {
		converge = t.convergeStateful
	}
	if err := converge(); err != nil {
		return err
	}
	return t.tearDown()
}

func (t *trial) do(steps ...step) error {
	for _, s := range steps {
		t.log("%v", s)
		t.tally.add("steps", 1)
		if err := s.run(t); err != nil {
			return err
		}
		if err := t.judge(allowance{}, t.terraform.state()); err != nil {
			return err
		}
	}
	return nil
}

// command runs one process that is no apply, under the conditions.
func (t *trial) command(under conditions, run func(*process) (outcome, error)) (outcome, error) {
	out, err := t.runProcess(under, run)
	if out.probes > 0 {
		err = errors.Join(err, fmt.Errorf("%w: %d times", errProbed, out.probes))
	}
	return out, err
}

func (t *trial) runProcess(under conditions, run func(*process) (outcome, error)) (out outcome, err error) {
	t.endLagOfBelongings(longestLag)
	p := t.start(under)
	t.groupIDs[t.terraform.state().id] = true
	p.emptiness.known = t.terraform.state().machineIDs
	out, err = run(p)
	dead, runaway := p.end()
	if dead {
		out = outcome{
			replaced: out.replaced, surged: out.surged, built: out.built, keys: out.keys, doomed: out.doomed, killed: true,
		}
	}
	out.probes = p.probes
	out.idle = p.idle.longest
	out.blinding = p.emptiness.blinding(t.world)
	return out, errors.Join(err, runaway)
}

// edit changes every argument but taint_ids and existing, whose IDs are not known when a sequence is made.
type edit struct{ config }

func (e edit) String() string { return "edit " + e.config.String() }

func (e edit) run(t *trial) error {
	e.taintIDs = t.config.taintIDs
	e.existing = t.config.existing
	t.config = e.config
	return nil
}

type refresh struct{ conditions conditions }

func (r refresh) String() string { return "refresh: " + r.conditions.String() }

func (r refresh) run(t *trial) error {
	out, err := t.command(r.conditions, func(p *process) (outcome, error) { return t.terraform.refresh(t.config, p) })
	if err != nil {
		return err
	}
	s := t.terraform.state()
	// Round a zone that cannot be read, one more fault leaves the listing partial.
	isPartial := t.unreadable != "" && r.conditions.severs()
	listed := out.ok && s.id != "" && !isPartial
	if listed && out.blinding != notBlinded {
		t.tally.add("excused: left to a later refresh by an empty listing", t.excuseUnlisted())
	}
	return t.judge(allowance{listed: listed}, s)
}

type plan struct {
	conditions conditions
	unknown    []input
	noRefresh  bool
}

func (p plan) String() string {
	return fmt.Sprintf("plan: refresh=%t unknown=%q %v", !p.noRefresh, p.unknown, p.conditions)
}

func (p plan) run(t *trial) error {
	t.saved = nil
	out, err := t.command(p.conditions, func(proc *process) (_ outcome, err error) {
		t.proposal, err = t.terraform.plan(t.config, p, proc)
		return outcome{ok: t.proposal.ok}, err
	})
	if !out.ok {
		return err
	}
	t.saved = &allowance{
		builds: new(t.config), named: t.mayDestroy(t.proposal.names),
		members: t.proposal.members, reasonsUnknown: t.proposal.reasonsUnknown,
		keeps: t.config.keeps, taintIDs: t.config.taintIDs, doomed: t.proposal.doomed, promised: t.proposal.promised,
	}
	return errors.Join(err, checkTaintsPlanned(t.config, t.proposal))
}

// apply carries out the saved plan, if planning succeeded.
type apply struct{ conditions conditions }

func (a apply) String() string { return "apply: " + a.conditions.String() }

func (a apply) run(t *trial) error {
	if t.saved == nil {
		return nil
	}
	creating := t.terraform.state().id == ""
	t.writeOffUnsavedBalancers(t.saved.builds.service)
	t.setTaintIDs(t.saved.builds.taintIDs)
	out, err := t.runProcess(a.conditions, t.terraform.apply)
	t.setTaintIDs(nil)
	if err != nil {
		return err
	}
	return a.judge(t, out, creating)
}

// judge holds an apply to the saved plan, and uses that up.
func (a apply) judge(t *trial, out outcome, creating bool) (err error) {
	l := *t.saved
	t.saved = nil
	t.applied = out
	t.tally.add("applies", 1)
	if out.unsettled {
		t.tally.add("unsettled applies", 1)
	}
	s := t.terraform.state()
	l.unsure = out.killed || out.unsettled
	l.listed = creating && s.id != ""
	l.calm = a.conditions.calm()
	l.replaced = out.replaced
	l.surged = out.surged
	l.built = out.built
	l.mayBeDown = l.builds.inPlaceBatch()
	l.changes = true
	l.ran = out.ran
	l.metEmptyLists = a.conditions.emptiesLists()
	l.keys = out.keys
	if unmarked := t.unmarked(); a.conditions.severs() && len(unmarked) > 0 {
		t.tally.add("excused: unmarked", len(unmarked))
		err = t.clearOut(unmarked)
	}
	if creating && out.blinding != notBlinded && (l.listed || out.killed) {
		t.excuseUnlisted()
	}
	if l.listed {
		err = errors.Join(err, t.writeOff(s.id))
	}
	// A create that found the name free and was then killed has passed over the same machines.
	if own := t.own(); creating && out.killed && len(own) > 0 {
		if newest := own[len(own)-1]; newest.Serial > len(t.before) && newest.groupID != "" {
			err = errors.Join(err, t.writeOff(newest.groupID))
		}
	}
	err = errors.Join(err, t.judge(l, s))
	if err == nil && out.ran {
		err = t.judgeTargets(l, s)
	}
	if err == nil && out.nameInUse {
		err = t.recover()
	}
	return err
}

type destroy struct{ conditions conditions }

func (d destroy) String() string { return "destroy: " + d.conditions.String() }

func (d destroy) run(t *trial) error {
	l := allowance{named: t.mayDestroy(func(string) bool { return true }), calm: d.conditions.calm()}
	was := t.terraform.state()
	id := was.id
	if id != "" {
		t.writeOffUnsavedBalancers(service{})
	}
	// With no server to tell of volumes, the product does not wait for a Cinder that fails.
	mayMissVolumes := d.conditions.severs() && len(t.own()) == 0
	out, err := t.command(d.conditions, func(p *process) (outcome, error) { return t.terraform.destroy(t.config, p) })
	s := t.terraform.state()
	l.changes = true
	l.keeps = was.keeps
	l.taintIDs = was.taintIDs
	l.doomed = out.doomed
	if err == nil && id != "" && s.id == "" {
		t.savedBalancers = nil
		t.imported = importRecord{}
		if out.blinding == blindedThroughout {
			t.excuseUnlisted()
		}
		if mayMissVolumes {
			clear(t.groupIDs)
		}
		t.writeOffVolumes()
		err = t.writeOff("")
		if err == nil {
			t.noteCalmRemovals(l)
			t.writeOffDeniedTargets(out, service{})
			err = errors.Join(t.checkNoDeadTarget(id), t.checkNothingLeft(), t.checkLetGo(d.conditions, out, was))
		}
	}
	return errors.Join(err, t.judge(l, s))
}

// writeOff removes what no product could have found: the orphans, and the floating
// IPs of a create that was killed, once none of its machines is left to import.
func (t *trial) writeOff(id string) error {
	orphans := t.orphans(id)
	for _, m := range orphans {
		t.log("  written off: %v", m)
		t.tally.add("excused: orphaned by "+string(t.hidden[m.Serial]), 1)
	}
	var lostGroups []string
	for _, m := range t.before {
		if id != "" && t.lost[m.Serial] && m.groupID != id && !slices.Contains(lostGroups, m.groupID) {
			lostGroups = append(lostGroups, m.groupID)
		}
	}
	return t.clearOut(orphans, lostGroups...)
}

// writeOffVolumes removes the idle root volumes of a create that was killed and never imported. They are
// a namesake's to the product, which removes them only if it sweeps when they are an hour old.
func (t *trial) writeOffVolumes() {
	if t.Nova == nil {
		return
	}
	t.Nova.EditDisks(func(d *novaapi.Disk) {
		groupID, isRoot := d.Metadata["zoned:group_id"]
		if isRoot && d.Status == "available" && !t.groupIDs[groupID] {
			t.tally.add("excused: volume that could not be found", 1)
			d.Status = "deleting"
		}
	})
}

// recover does what a user does whose create is refused for its name: import the
// machines of a create that was killed, or have the owner of a namesake remove it.
func (t *trial) recover() error {
	own := slices.DeleteFunc(t.own(), func(m machine) bool { return m.Phase == sim.Deleting || m.lagging })
	var id string
	for _, m := range own {
		if m.groupID != "" {
			id = m.groupID
		}
	}
	if id == "" {
		if err := t.clearOut(t.namesakes()); err != nil || len(own) == 0 {
			return err
		}
	}
	t.log("import %q", id)
	t.tally.add("imports", 1)
	out, err := t.command(conditions{}, func(p *process) (outcome, error) {
		return t.terraform.importGroup(t.config, id, p)
	})
	if s := t.terraform.state(); err == nil && out.ok {
		t.noteImport(s)
		return errors.Join(t.writeOff(s.id), t.judge(allowance{listed: true}, s))
	}
	return err
}

func (t *trial) namesakes() []machine {
	return slices.DeleteFunc(t.census(), func(m machine) bool {
		return !m.foreign || m.Phase == sim.Gone || m.Meta[markNames[t.Kind].group] != t.name
	})
}

// renameNamesakes has their owner give up the name. It makes no call, so a broken zone cannot refuse it.
func (t *trial) renameNamesakes() {
	namesakes := t.namesakes()
	t.Do(func(fleet *sim.World) {
		for _, namesake := range namesakes {
			m := fleet.Machines[namesake.Serial-1]
			m.Meta[markNames[t.Kind].group] = "other"
			t.foreign[m.Serial] = sim.Machine{Phase: m.Phase, Meta: maps.Clone(m.Meta)}
		}
	})
}

// converge ends the faults, and demands that two applies are enough.
func (t *trial) converge() error {
	if err := t.calmDown(); err != nil {
		return err
	}
	for applies := 0; ; applies++ {
		if err := t.planCalmly(); err != nil {
			return err
		}
		switch {
		case t.saved == nil:
			return fmt.Errorf("%w: the plan failed", errUnsettled)
		case t.proposal.empty:
			t.tally.add(fmt.Sprintf("settled: after %d applies", applies), 1)
			return errors.Join(t.checkConverged(t.config), t.checkTargetsConverged())
		case applies == 2:
			return fmt.Errorf("%w: the plan after two applies is not empty", errUnsettled)
		}
		if err := t.do(apply{}); err != nil {
			return err
		}
	}
}

// calmDown mends the cloud, and takes out of the configuration what cannot be met
// or is meant to take many applies.
func (t *trial) calmDown() error {
	c := t.config.clone()
	if c.image == sim.BrokenImage {
		c.image = "noble"
	}
	c.maxDestroy = nil
	c.service = c.service.patient()
	if c.rolling != nil {
		c.rolling = new(*c.rolling)
		c.rolling.MaxPerApply = 0
	}
	for _, m := range c.members {
		if m.zone != "" {
			c.maxSkew = 0
		}
	}
	t.makeRoom(c)
	if err := t.do(edit{c}); err != nil {
		return err
	}
	if err := t.mendAll(); err != nil {
		return err
	}
	t.lowerFloor(&c)
	if !t.confinedKeysAreSettled(c) {
		c.evacuate = nil
	}
	return t.do(edit{c})
}

// lowerFloor lets a roll go on that stopped machines would hold at its floor for ever.
func (t *trial) lowerFloor(c *config) {
	running := c.count()
	for _, m := range t.own() {
		if m.Phase == sim.Stopped {
			running--
		}
	}
	if running <= c.floor() {
		c.minHealthy = nil
	}
	mayUseUpBatch := c.service.isChecked() && c.minHealthy == nil && running < c.count()
	if (running <= c.floor() || mayUseUpBatch) && c.rolling != nil {
		c.rolling = new(*c.rolling)
		c.rolling.Surge = true
	}
}

// confinedKeysAreSettled says that no key whose zones are all evacuated can need a
// new machine. Such a key may keep the machine that it has, but could not get another.
func (t *trial) confinedKeysAreSettled(c config) bool {
	if !slices.ContainsFunc(c.placementKeys(), c.confined) {
		return true
	}
	own := t.own()
	members := t.terraform.state().members
	if c.rolling != nil || len(c.triggers) > 0 || len(own) != c.count() || len(members) != c.count() {
		return false
	}
	for _, m := range own {
		_, wanted := c.members[m.key]
		if !m.up() || m.harmed || c.taints(m.ID) || members[m.key] != m.ID || (c.members != nil && !wanted) {
			return false
		}
	}
	return true
}

// mendAll ends every fault, and imports the group if a create that was killed left one.
func (t *trial) mendAll() error {
	t.endLag(0)
	t.endLagOfBelongings(0)
	t.unreadable = ""
	steps := []step{incident{kind: cloudMended}}
	if !t.realTime {
		steps = append(steps, pause(time.Second))
	}
	if err := t.do(steps...); err != nil {
		return err
	}
	if t.terraform.state().id == "" {
		return t.recover()
	}
	return nil
}

// planCalmly plans, and does all that the plan asks of the user.
func (t *trial) planCalmly() error {
	if err := t.planUnhindered(); err != nil {
		return err
	}
	if err := t.confirmSpecs(); err != nil || t.saved == nil {
		return err
	}
	return t.checkEvacuationPlanned(t.config, t.proposal, t.terraform.state())
}

// planUnhindered plans. If the plan asks for that, it has namesakes renamed, and unpins or starts machines.
func (t *trial) planUnhindered() error {
	if err := t.do(plan{}); err != nil {
		return err
	}
	if t.proposal.superseded {
		t.tally.add("namesakes taken for successors", 1)
		t.renameNamesakes()
		if err := t.do(plan{}); err != nil {
			return err
		}
	}
	if t.proposal.pinsInTheWay {
		c := t.config.clone()
		c.pinned = nil
		if err := t.do(edit{c}, plan{}); err != nil {
			return err
		}
	}
	if t.proposal.halted {
		t.startStoppedMachines()
		return t.do(plan{})
	}
	return nil
}

func (t *trial) tearDown() error {
	if err := t.do(destroy{}); err != nil {
		return err
	}
	if t.terraform.state().id != "" {
		return fmt.Errorf("%w: destroy failed", errUnsettled)
	}
	t.writeOffVolumes()
	return t.checkNothingLeft()
}
