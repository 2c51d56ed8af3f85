package group

import (
	"cmp"
	"slices"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/failover"
	"github.com/zoned/terraform-provider-zoned/internal/schedule"
)

// Action is what an apply does for one key.
type Action string

// The actions. After any but Keep, little of the machine is known until apply.
const (
	Keep     Action = "keep"
	Build    Action = "build"    // a new key, or a tainted one: what is left of it is removed
	Adopt    Action = "adopt"    // a key that has no machine takes the one that adopt names
	Resume   Action = "resume"   // go on waiting for a pending machine, or check an unready one again
	Rebuild  Action = "rebuild"  // remove it, then build, for the step's Reason
	Evacuate Action = "evacuate" // its zone is to be emptied
	Roll     Action = "roll"     // it is outdated
	Move     Action = "move"     // it is in too full a zone
	// Undecided is a machine that an input not yet known may cause to be replaced.
	Undecided Action = "undecided"
)

// Step is the plan for one key.
type Step struct {
	Action Action
	// Reason says why a machine is rebuilt. Every other action has only one.
	Reason Reason
	// Zone is the first choice for the new machine. It is empty if that is unknown.
	Zone string
	// Spare is the ID of a retiree that will serve as the new machine.
	Spare string
	// Adoptee is the ID of the machine that is adopted.
	Adoptee string
	// Outdated is whether a machine that is kept is outdated, unless OutdatedUnknown.
	Outdated, OutdatedUnknown bool
	// Equip says that a machine that is kept or adopted gets the volumes which it lacks.
	Equip bool
	// Shown is what the key's belongings are sure to show afterwards. Its Volumes say nothing if VolumesUnknown.
	Shown          Shown
	VolumesUnknown bool
}

// Plan is what an apply will do.
type Plan struct {
	// KeysUnknown says that not even the keys can be told yet. The rest is then empty,
	// but for Provisional.
	KeysUnknown bool
	Steps       map[string]Step // one for each key that the group will have
	Remove      []string        // the keys that it will no longer have
	Retire      []Retiree       // the retirees that will be removed
	Replace     []string        // the keys of the Roll and Move steps, in order
	// Deferred counts the replacements that max_per_apply leaves for later applies.
	Deferred int
	// Stuck lists the tainted machines that are pinned, and so not rebuilt. They
	// hold back every roll and move.
	Stuck []string
	// Postponed lists the repairs that max_destroy leaves for later applies. They
	// hold back every roll and move.
	Postponed []string
	// Halting lists the stopped machines that an unfinished roll built. So do they.
	Halting []string
	// Provisional says that an input which is not known yet may change what is destroyed.
	Provisional bool
	// Unevacuated lists the keys that stay in an evacuated zone, because they are
	// pinned, tied or may use no other. They hold nothing back.
	Unevacuated []string
	// Unconfirmed lists the keys that are kept as they are, because no machine matches
	// their spec since an import. Those that are down hold back every roll and move.
	Unconfirmed []string

	// Hindered has the keys that get no new machine, because a volume is lost or out of reach.
	// Those that are down hold back every roll and move.
	Hindered []Hindrance
	// DeleteVolumes lists those that go with their keys. An apply deletes no other.
	DeleteVolumes []Volume
	// TendsBelongings says that volumes are to be grown, marked, retained or deleted, or addresses released.
	TendsBelongings bool

	// keys has those of Steps, in order.
	keys []string
}

// Keys lists, in order, the keys whose action is one of those given, or all keys if none is.
func (p Plan) Keys(actions ...Action) []string {
	if len(actions) == 0 {
		return slices.Clone(p.keys)
	}
	var keys []string
	for _, key := range p.keys {
		if slices.Contains(actions, p.Steps[key].Action) {
			keys = append(keys, key)
		}
	}
	return keys
}

// Has reports whether the group will have the key.
func (p Plan) Has(key string) bool {
	_, ok := p.Steps[key]
	return ok
}

// Launches lists the keys that get a new machine.
func (p Plan) Launches() []string { return p.Keys(Build, Rebuild, Evacuate, Roll, Move) }

// Awaits is Launches with the keys whose pending machine is waited for, and
// replaced if it fails.
func (p Plan) Awaits() []string { return p.Keys(Build, Rebuild, Evacuate, Roll, Move, Resume) }

// Newcomers is Launches with the keys that adopt a machine.
func (p Plan) Newcomers() []string { return p.Keys(Build, Rebuild, Evacuate, Roll, Move, Adopt) }

// NeedsSurvey reports whether any machine is awaited or adopted, which takes fresh facts of the zones.
func (p Plan) NeedsSurvey() bool { return len(p.Awaits()) > 0 || len(p.Keys(Adopt)) > 0 }

// Repairs lists the keys that the group has already, and that are built again because they
// failed, or stopped during a roll.
func (p Plan) Repairs(s State) []string {
	return cloud.Keep(p.Keys(Build, Rebuild), func(key string) bool {
		step := p.Steps[key]
		return s.Has(key) && (step.Action == Build || step.Reason == StoppedInRoll)
	})
}

// Touches reports whether any machine may be built, adopted, awaited or removed.
func (p Plan) Touches() bool {
	for _, step := range p.Steps {
		if step.Action != Keep {
			return true
		}
	}
	return p.KeysUnknown || len(p.Remove) > 0 || len(p.Retire) > 0
}

// NeedsApply reports whether the plan differs from the state, or leaves work to do.
func (p Plan) NeedsApply(s State) bool {
	for key, step := range p.Steps {
		if !s.Has(key) || step.Equip || step.OutdatedUnknown || step.Outdated != s.Members[key].Outdated {
			return true
		}
	}
	owesTargets := s.TargetsOwed || len(s.FormerBalancers) > 0
	return p.Touches() || s.Mislabelled || s.ReleaseOwed || owesTargets || p.TendsBelongings
}

// StartsAtFloor reports whether the plan rolls in place, and no machine will be free to
// go unless a stopped one is started first.
func (p Plan) StartsAtFloor(d Desired, s State) bool {
	if d.Pace().Surge || len(p.Keys(Roll)) == 0 {
		return false
	}
	stayStopped := cloud.Keep(p.Keys(Keep), func(key string) bool { return s.Members[key].Status == Stopped })
	return len(p.Steps)-len(stayStopped) <= d.floor(len(p.Steps), len(p.Unevacuated))
}

// Stranded lists the keys whose machine is in a zone that the configuration
// excludes, and that no roll will take out of it.
func (p Plan) Stranded(d Desired, s State) []string {
	isUnevacuated := cloud.SetOf(p.Unevacuated)
	return cloud.Keep(p.Keys(Keep), func(key string) bool {
		member := s.Members[key]
		spec := d.SpecOf(key)
		isExcluded := !spec.SpecUnknown && spec.excludesZoneOf(member.Machine, s.Snapshot.Zones)
		mustStay := d.IsPinned(key) || s.isTiedToExcludedZone(d, key)
		willBeRolled := d.Rolling != nil && member.Status == Running && !mustStay
		return isExcluded && !willBeRolled && !isUnevacuated[key]
	})
}

// Forecast places the plan's new and repaired machines under an inventory, counting
// on the hosts that its removals will free.
func (p Plan) Forecast(d Desired, s State, inventory schedule.Inventory) *schedule.Forecast {
	built := p.Keys(Build, Rebuild)
	leaving := slices.Concat(p.Remove, built)
	inventory = inventory.Freed(s.spotsFreed(leaving, s.Retiring))
	forecast := schedule.New(d.ForScheduling(s.WithTiesUndone(d)), inventory).Forecast(s.zoneByKeyWithout(leaving))
	forecast.Add(p.Requests(d, s, built))
	return forecast
}

// Requests says how the keys are first placed: away from the zones where earlier
// applies failed.
func (p Plan) Requests(d Desired, s State, keys []string) []schedule.Request {
	history := failover.New(failover.Policy{}, s.Memory(d, p.Awaits()))
	requests := make([]schedule.Request, len(keys))
	for i, key := range keys {
		requests[i] = s.Wishing(d, history.Exclusions(key, d.SpecOf(key).Shape).Request(key))
	}
	return requests
}

// Conclude completes the state that carrying out the plan from prior has led to.
func (s *State) Conclude(d Desired, p Plan, prior State) {
	s.noteRuns(prior)
	for key, step := range p.Steps {
		member := s.Members[key]
		spec := d.SpecOf(key)
		member.Shown = s.show(d, key).after(step)
		if step.Action == Keep {
			member.Outdated = step.Outdated
		} else {
			member.Outdated = d.Outdates(member, s.Snapshot.Zones)
			member.PlannedZone = cmp.Or(step.Zone, member.PlannedZone, prior.Members[key].PlannedZone)
		}
		// A machine that was to be rebuilt and was not keeps its old trigger, and so the request.
		if member.HasMachine() && !spec.triggers(member.Machine) {
			member.Machine.Trigger = spec.Trigger
		}
		s.Put(member)
	}
	s.beginTrials(d, p, prior)
	s.EndTrials(d)
	s.confirm(d)
	s.AppliedAdopt = d.Adopt
	s.forgetAdoptees()
	s.NamedZones = d.NamedZones
	s.SpecHashes = nil
	for _, spec := range d.DistinctSpecs(p.Keys()) {
		s.SpecHashes = append(s.SpecHashes, spec.Hash)
	}
}
