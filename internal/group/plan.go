package group

import (
	"cmp"
	"slices"
)

// Action is what an apply does for one key.
type Action string

// The actions. After any but Keep, nothing of the machine is known until apply.
const (
	Keep    Action = "keep"
	Build   Action = "build"   // a new key, or a tainted one: what is left of it goes first
	Resume  Action = "resume"  // go on waiting for a pending machine
	Rebuild Action = "rebuild" // its trigger changed: remove it, then build
	Roll    Action = "roll"    // it is outdated
	Move    Action = "move"    // it is in too full a zone
	// Undecided is a machine that an input not yet known may cause to be replaced.
	Undecided Action = "undecided"
)

// Step is the plan for one key.
type Step struct {
	Action Action
	// Zone is the first choice for the new machine. It is empty if that is unknown.
	Zone string
	// Spare is the ID of a leftover that will serve as the new machine.
	Spare string
	// Outdated is whether a machine that is kept is outdated, unless OutdatedUnknown.
	Outdated, OutdatedUnknown bool
}

// Plan is what an apply will do.
type Plan struct {
	// KeysUnknown says that not even the keys can be told yet. The rest is then empty.
	KeysUnknown bool
	Steps       map[string]Step // one for each key that the group will have
	Remove      []string        // the keys that it will no longer have
	Retire      []Leftover      // the leftovers that will be removed
	Replace     []string        // the keys of the Roll and Move steps, in order
	// Deferred counts the replacements that max_per_apply leaves for later applies.
	Deferred int
	// Stuck lists the tainted machines that are pinned, and so not rebuilt. They
	// hold back every roll and move.
	Stuck []string
}

// Keys lists the keys whose action is one of those given, or all keys if none is.
func (p Plan) Keys(actions ...Action) []string {
	return slices.DeleteFunc(SortedKeys(p.Steps), func(key string) bool {
		return len(actions) > 0 && !slices.Contains(actions, p.Steps[key].Action)
	})
}

// Building lists the keys for which a machine may be launched.
func (p Plan) Building() []string { return p.Keys(Build, Resume, Rebuild, Roll, Move) }

// Touches reports whether any machine may be built, awaited or removed.
func (p Plan) Touches() bool {
	return p.KeysUnknown || len(p.Remove) > 0 || len(p.Retire) > 0 || len(p.Keys(Keep)) < len(p.Steps)
}

// NeedsApply reports whether the plan differs from the state, or leaves work to do.
func (p Plan) NeedsApply(s State) bool {
	for key, step := range p.Steps {
		if step.OutdatedUnknown || step.Outdated != s.Members[key].Outdated {
			return true
		}
	}
	return p.Touches() || s.Mislabelled || s.Unswept
}

// Decide plans the change from s to d, using no facts but the state's snapshot.
// Whatever it settles while an input is unknown, it settles the same way once the
// input is known. Its error is a *PinnedError.
func Decide(d Desired, s State) (Plan, error) {
	keys, known := chooseKeys(d, s)
	if !known {
		return Plan{KeysUnknown: true}, nil
	}
	p := planner{Plan: Plan{Steps: make(map[string]Step, len(keys))}, d: d, s: s, unsure: d.PolicyUnknown}
	for _, key := range keys {
		p.Steps[key] = p.step(key)
	}
	p.Remove = slices.DeleteFunc(s.Keys(), func(key string) bool { return p.Steps[key].Action != "" })
	if pinned := slices.DeleteFunc(slices.Clone(p.Remove), func(key string) bool { return !d.pinned(key) }); len(pinned) > 0 {
		return Plan{}, &PinnedError{pinned}
	}

	if p.unsure {
		p.doubt()
	} else {
		p.choose()
	}
	p.shareOutSpares()
	return p.Plan, nil
}

type planner struct {
	Plan
	d Desired
	s State
	// unsure says that some input that placement or replacement depends on is unknown.
	unsure bool
}

// step decides what the key needs by itself, rolls and moves aside.
func (p *planner) step(key string) Step {
	m, w := p.s.Members[key], p.d.Want(key)
	p.unsure = p.unsure || w.SpecUnknown || w.TriggerUnknown && p.answersToTrigger(key)
	switch {
	case m.ID == "":
		return Step{Action: Build}
	case w.TriggerUnknown && m.Trigger != "":
		return Step{Action: Undecided}
	case w.triggered(m.Record):
		return Step{Action: Rebuild}
	case m.Status == Pending:
		return Step{Action: Resume, Zone: m.Zone}
	case m.Status == Tainted && !p.d.pinned(key):
		return Step{Action: Build}
	case m.Status == Tainted:
		p.Stuck = append(p.Stuck, key)
	}
	return Step{
		Action: Keep, OutdatedUnknown: w.SpecUnknown,
		Outdated: !w.SpecUnknown && w.outdates(m.Record, p.s.Snapshot.Zones),
	}
}

// answersToTrigger reports whether the value of the key's trigger can matter. It
// cannot for a new key or an imported machine, which has none to compare it with.
func (p *planner) answersToTrigger(key string) bool {
	return p.s.Members[key].Trigger != "" ||
		slices.ContainsFunc(p.s.Retiring, func(left Leftover) bool { return left.Key == key && left.Trigger != "" })
}

// replaceable lists the machines that a roll or a move may take. A stopped machine
// was stopped by someone, and is left alone.
func (p *planner) replaceable() []string {
	return slices.DeleteFunc(p.Keys(Keep), func(key string) bool {
		return p.s.Members[key].Status != Running || p.d.pinned(key)
	})
}

// spare returns a leftover that can serve as the key's new machine.
func (p *planner) spare(key string) (Leftover, bool) {
	w := p.d.Want(key)
	for _, left := range p.s.Retiring {
		if left.Spare && left.Key == key && (w.SpecUnknown || w.Accepts(left.Record, p.s.Snapshot.Zones)) {
			return left, true
		}
	}
	return Leftover{}, false
}

// rolls reports whether the key is rolled if it is outdated. One whose replacement
// exists already is, since one of the two machines has to go either way.
func (p *planner) rolls(key string) bool {
	_, begun := p.spare(key)
	return p.d.Rolling != nil || begun
}

// doubt marks every machine that the unknown inputs could make a victim.
func (p *planner) doubt() {
	for _, key := range p.replaceable() {
		if step := p.Steps[key]; p.d.Rebalance || (step.Outdated || step.OutdatedUnknown) && p.rolls(key) {
			p.Steps[key] = Step{Action: Undecided}
		}
	}
	for _, key := range p.Keys(Resume) {
		p.Steps[key] = Step{Action: Resume}
	}
}

// shareOutSpares gives spares to the keys that need a machine, and retires the
// leftovers that remain. One that an unknown input may yet rule out is among
// those, so that the plan names it.
func (p *planner) shareOutSpares() {
	for _, left := range p.s.Retiring {
		step := p.Steps[left.Key]
		spare, ok := p.spare(left.Key)
		wanted := step.Action == Build || step.Action == Rebuild || step.Action == Roll ||
			step.Action == Move && step.Zone == left.Zone
		w := p.d.Want(left.Key)
		doubtful := w.SpecUnknown || w.TriggerUnknown && left.Trigger != ""
		if ok && wanted && !doubtful && spare.ID == left.ID {
			step.Spare = left.ID
			p.Steps[left.Key] = step
		} else {
			p.Retire = append(p.Retire, left)
		}
	}
}

// Conclude completes the state that carrying out the plan from prior has led to.
func (s *State) Conclude(d Desired, p Plan, prior State) {
	for key, step := range p.Steps {
		m, w := s.Members[key], d.Want(key)
		if step.Action == Keep {
			m.Outdated = step.Outdated
		} else {
			m.Outdated = m.ID != "" && w.outdates(m.Record, s.Snapshot.Zones)
			m.PlannedZone = cmp.Or(step.Zone, m.PlannedZone, prior.Members[key].PlannedZone)
		}
		// A machine that was to be rebuilt and was not keeps its old trigger, and so the request.
		if m.ID != "" && !w.triggered(m.Record) {
			m.Trigger = w.Trigger
		}
		s.Members[key] = m
	}
	s.NamedZones, s.Specs = d.NamedZones, nil
	for _, w := range d.Wants(p.Keys()) {
		s.Specs = append(s.Specs, w.Hash)
	}
}
