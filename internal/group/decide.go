package group

import (
	"cmp"
	"slices"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/schedule"
)

// Decide plans the change from s to d, knowing of the cloud only the state's snapshot.
// Whatever it decides while an input is unknown, it decides the same way once the
// input is known. Its error is a *PinnedError, an *AdoptionError, an *ExistingError or a *TooManyDestroyed.
func Decide(d Desired, s State) (Plan, error) {
	s = s.WithTiesUndone(d)
	keys, known := chooseKeys(d, s)
	if !known {
		return Plan{KeysUnknown: true, Provisional: true, DeleteVolumes: s.DeletedOnDestroy(d)}, nil
	}
	p := planner{
		Plan:        Plan{Steps: make(map[string]Step, len(keys)), keys: keys},
		desired:     d,
		state:       s,
		zones:       s.Snapshot.Zones,
		newZones:    s.NewZones(d, s.Snapshot.Zones),
		unconfirmed: cloud.SetOf(s.unconfirmed(d, keys)),
	}
	for _, key := range keys {
		p.decideKey(key)
	}
	p.isUnevacuated = cloud.SetOf(p.Unevacuated)
	p.Remove = s.KeysWhere(func(member Member) bool { return !p.Has(member.Key) })
	if pinned := cloud.Keep(p.Remove, d.IsPinned); len(pinned) > 0 {
		return Plan{}, &PinnedError{pinned}
	}

	if err := cmp.Or(p.checkAdoptions(keys), p.checkExisting(keys), p.checkDestroyLimit()); err != nil {
		return Plan{}, err
	}

	p.Provisional = d.HasUnknownPolicy() || slices.ContainsFunc(keys, p.dependsOnUnknown)
	if p.Provisional {
		p.markUndecided()
	} else {
		p.postponeExcessRepairs()
		p.chooseZonesAndReplacements()
		p.resumeUnrolled()
	}
	p.shareOutSpares()
	p.decideBelongings()
	return p.Plan, nil
}

// planner is a plan in the making.
type planner struct {
	Plan
	desired Desired
	state   State
	zones   schedule.Zones
	// newZones lists those that may be a missing zone under a new name.
	newZones      []string
	unconfirmed   map[string]bool
	isUnevacuated map[string]bool
}

// decideKey decides what the key needs by itself, rolls and moves aside.
func (p *planner) decideKey(key string) {
	member := p.state.Members[key]
	member.Key = key
	if p.adopts(key) {
		p.Steps[key] = Step{Action: Adopt, Adoptee: p.desired.Adopt[key]}
		return
	}
	evacuation := p.evacuationOf(member)
	step := p.stepFor(member, p.desired.SpecOf(key), evacuation)
	if p.isHeldAfterImport(member, step) {
		p.Steps[key] = p.keep(member)
		p.Unconfirmed = append(p.Unconfirmed, key)
		return
	}
	p.Steps[key] = step

	// A pinned machine that is rebuilt leaves the zone after all.
	leavesAnyway := step.Action == Rebuild && p.mayUseAnotherZone(key)
	switch {
	case evacuation == mustStay && !leavesAnyway:
		p.Unevacuated = append(p.Unevacuated, key)
	case p.isBlocked(key): // It is listed as hindered.
	case step.Action == Keep && member.Status == Tainted:
		p.Stuck = append(p.Stuck, key)
	case step.Action == Keep && member.stoppedOnTrial() && !step.Outdated:
		p.Halting = append(p.Halting, key)
	}
}

func (p *planner) stepFor(member Member, spec MemberSpec, evacuation evacuation) Step {
	d := p.desired
	mayAbandonVolume := d.BelongingsUnknown && slices.ContainsFunc(p.state.Volumes[member.Key], d.givesUpVolume)
	mayBeNamed := d.TaintIDsUnknown || mayAbandonVolume || (spec.TriggerUnknown && member.Machine.Trigger != "")
	needsOnlyAttachment := member.Status == Pending && member.AwaitsAttachment
	failedItsTrial := member.stoppedOnTrial() && !d.IsPinned(member.Key)
	switch {
	case p.isBlocked(member.Key):
		return p.keep(member)
	case !member.HasMachine():
		return Step{Action: Build}
	case member.mayServe() && evacuation == mustLeave:
		return Step{Action: Evacuate}
	case member.mayServe() && evacuation == mayLeave:
		return Step{Action: Undecided}
	case d.Taints(member.Machine) || p.state.AbandonsVolume(d, member.Key):
		return Step{Action: Rebuild, Reason: ListedAsTainted}
	case mayBeNamed:
		return Step{Action: Undecided}
	case spec.triggers(member.Machine):
		return Step{Action: Rebuild, Reason: TriggerChanged}
	case evacuation == mustStay && !needsOnlyAttachment:
		return p.keep(member)
	case p.isRolledUnchecked(member):
		return p.keep(member)
	case member.Status == Pending, member.Readiness == Unready && d.IsPinned(member.Key):
		return Step{Action: Resume, Zone: member.Machine.Zone}
	case member.Status == Tainted && !d.IsPinned(member.Key):
		return Step{Action: Build}
	case failedItsTrial && spec.SpecUnknown:
		return Step{Action: Undecided}
	case failedItsTrial && spec.outdates(member.Machine, p.zones):
		return Step{Action: Rebuild, Reason: StoppedInRoll}
	default:
		return p.keep(member)
	}
}

// isRolledUnchecked reports whether a machine that awaits its checks is, or may be, outdated. It is then
// rolled like a running one. Waiting for it would make reverting a bad image take two applies.
func (p *planner) isRolledUnchecked(member Member) bool {
	awaitsChecks := member.Status == Pending && member.Readiness == Unchecked
	if !awaitsChecks || p.desired.Rolling == nil || p.mustNotRoll(member.Key) {
		return false
	}
	kept := p.keep(member)
	return kept.Outdated || kept.OutdatedUnknown
}

// resumeUnrolled waits after all for the unchecked machines that this apply does not roll.
func (p *planner) resumeUnrolled() {
	for key, member := range p.state.Members {
		if member.Status == Pending && p.isReplaceable(key) {
			p.Steps[key] = Step{Action: Resume, Zone: member.Machine.Zone}
		}
	}
}

func (p *planner) keep(member Member) Step {
	spec := p.desired.SpecOf(member.Key)
	if !member.HasMachine() {
		return Step{Action: Keep}
	}
	if spec.SpecUnknown && !spec.isSureToAllow(member.Machine, p.zones) {
		return Step{Action: Keep, OutdatedUnknown: true}
	}
	return Step{Action: Keep, Outdated: spec.outdates(member.Machine, p.zones)}
}

// evacuation is what the evacuate argument means for one member.
type evacuation int

const (
	notEvacuated evacuation = iota
	mustLeave
	mayLeave // depending on an input that is not known yet
	mustStay // it is pinned or tied in an evacuated zone, or may use no other
)

func (p *planner) evacuationOf(member Member) evacuation {
	d := p.desired
	spec := d.SpecOf(member.Key)
	isEvacuated := d.Evacuates(member.Machine.Zone, p.zones)
	switch {
	case !member.HasMachine() && len(d.Evacuate) > 0 && !spec.SpecUnknown && !p.mayUseAnotherZone(member.Key):
		return mustStay
	case !isEvacuated && !d.EvacuateUnknown:
		return notEvacuated
	case d.IsPinned(member.Key) && isEvacuated:
		return mustStay
	case d.IsPinned(member.Key):
		return notEvacuated
	case d.EvacuateUnknown || d.PolicyUnknown || spec.SpecUnknown || d.mayChangeBelongings():
		return mayLeave
	case !p.mayUseAnotherZone(member.Key):
		return mustStay
	default:
		return mustLeave
	}
}

// mayUseAnotherZone reports whether the key's spec and its tie allow a zone that is not evacuated.
// Without a snapshot, only a spec that names its zones can be known not to.
func (p *planner) mayUseAnotherZone(key string) bool {
	if tie := p.state.TieOf(p.desired, key); tie.Holds() {
		return !p.desired.Evacuates(tie.Zone, p.zones)
	}
	spec := p.desired.SpecOf(key)
	allowed := spec.Zones.Include
	if len(p.zones) > 0 {
		allowed = p.zones.Allowed(spec.Zones)
	} else if len(allowed) == 0 {
		return true
	}
	return slices.ContainsFunc(allowed, func(zone string) bool { return !p.desired.Evacuates(zone, p.zones) })
}

// dependsOnUnknown reports whether the key's spec is unknown, or its trigger where
// that can matter. It cannot for a new key or an imported machine, which has no
// earlier value to compare it with.
func (p *planner) dependsOnUnknown(key string) bool {
	spec := p.desired.SpecOf(key)
	if spec.SpecUnknown || !spec.TriggerUnknown {
		return spec.SpecUnknown
	}
	retireeHasTrigger := slices.ContainsFunc(p.state.Retiring, func(retiree Retiree) bool {
		return retiree.Key == key && retiree.Machine.Trigger != ""
	})
	return p.state.Members[key].Machine.Trigger != "" || retireeHasTrigger
}

// markUndecided marks every machine that the unknown inputs could have rolled or moved.
func (p *planner) markUndecided() {
	for _, key := range cloud.Keep(p.keys, p.isReplaceable) {
		step := p.Steps[key]
		mayBeRolled := (step.Outdated || step.OutdatedUnknown) && p.rollsIfOutdated(key)
		if mayBeRolled || p.desired.Rebalance {
			p.Steps[key] = Step{Action: Undecided}
		}
	}
	for _, key := range p.Keys(Resume) {
		p.Steps[key] = Step{Action: Resume}
	}
}

// isReplaceable reports whether a roll or a move may take the key's machine. A stopped machine
// was stopped by someone, and is left alone.
func (p *planner) isReplaceable(key string) bool {
	if p.Steps[key].Action != Keep || p.isUnevacuated[key] || p.unconfirmed[key] {
		return false
	}
	member := p.state.Members[key]
	return (member.Status == Running || p.isRolledUnchecked(member)) && !p.mustNotRoll(key)
}

// mustNotRoll reports whether the key is pinned, or could be given no successor.
func (p *planner) mustNotRoll(key string) bool {
	return p.desired.IsPinned(key) || p.hindranceOf(key) != "" || p.state.isTiedToExcludedZone(p.desired, key)
}

// rollsIfOutdated is true also of a key whose replacement exists already, since one
// of the two machines has to go either way.
func (p *planner) rollsIfOutdated(key string) bool {
	return p.desired.Rolling != nil || p.hasSpare(key)
}

func (p *planner) hasSpare(key string) bool {
	_, found := p.state.SpareFor(p.desired, key, p.zones)
	return found
}

// shareOutSpares gives spares to the keys that need a machine, and retires the
// other retirees. While an input is unknown any spare may yet be ruled out, so the
// plan names them all.
func (p *planner) shareOutSpares() {
	for _, retiree := range p.state.Retiring {
		if !p.serves(retiree) {
			p.Retire = append(p.Retire, retiree)
			continue
		}
		step := p.Steps[retiree.Key]
		step.Spare = retiree.Machine.ID
		p.Steps[retiree.Key] = step
	}
}

// serves reports whether the retiree is sure to become its key's new machine.
func (p *planner) serves(retiree Retiree) bool {
	spare, found := p.state.SpareFor(p.desired, retiree.Key, p.zones)
	if !found || spare != retiree || p.Provisional {
		return false
	}
	step := p.Steps[retiree.Key]
	switch step.Action {
	case Build, Rebuild, Evacuate, Roll:
		return true
	case Move:
		return step.Zone == retiree.Machine.Zone
	default:
		return false
	}
}
