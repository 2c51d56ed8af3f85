package group

import "cmp"

// Reason is why a plan destroys a machine. Users' policies read these texts in the
// removals attribute, so they must not change.
type Reason string

// The reasons.
const (
	KeyRemoved      Reason = "key removed"
	WasTainted      Reason = "tainted"
	TriggerChanged  Reason = "trigger changed"
	ListedAsTainted Reason = "listed in taint_ids"
	StoppedInRoll   Reason = "stopped during a roll"
	ZoneEvacuated   Reason = "zone evacuated"
	WasOutdated     Reason = "outdated"
	Rebalanced      Reason = "rebalanced"
	LeftOver        Reason = "left over"
	// DeletedWithKey is the only reason for a volume.
	DeletedWithKey Reason = "volume deleted with its key"
	// MayBeReplaced and MayBeRemoved depend on an input that is not known yet.
	MayBeReplaced Reason = "may be replaced"
	MayBeRemoved  Reason = "may be removed"
)

var reasonByAction = map[Action]Reason{
	Build:     WasTainted,
	Evacuate:  ZoneEvacuated,
	Roll:      WasOutdated,
	Move:      Rebalanced,
	Undecided: MayBeReplaced,
}

// Victim is an existing machine that a plan destroys, or may.
type Victim struct {
	Key     string // empty for a retiree
	Machine Record
	Reason  Reason
}

// Destroys lists every machine of the state that the plan puts at stake: members in
// the order of their keys, and then retirees. An apply destroys no other that has run.
func (p Plan) Destroys(s State) []Victim {
	var victims []Victim
	isAtStake := func(member Member) bool { return member.HasMachine() && p.reasonFor(member.Key) != "" }
	for _, key := range s.KeysWhere(isAtStake) {
		victims = append(victims, Victim{Key: key, Machine: s.Members[key].Machine, Reason: p.reasonFor(key)})
	}
	retirees := p.Retire
	if p.KeysUnknown {
		retirees = s.Retiring
	}
	for _, retiree := range retirees {
		victims = append(victims, Victim{Machine: retiree.Machine, Reason: LeftOver})
	}
	return victims
}

// reasonFor is empty if the key's machine is not at stake.
func (p Plan) reasonFor(key string) Reason {
	switch {
	case p.KeysUnknown:
		return MayBeRemoved
	case !p.Has(key):
		return KeyRemoved
	default:
		return cmp.Or(p.Steps[key].Reason, reasonByAction[p.Steps[key].Action])
	}
}
