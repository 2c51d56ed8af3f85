package group

import (
	"slices"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// An import recovers the hash of each machine's spec, and not the spec. If the configuration
// then gives another hash, the user may mean that, or an argument may be missing:
// ignore_changes keeps one null for good. So the key is unconfirmed, and gets no machine,
// until its spec is one that a machine was built from. Listing a machine in taint_ids builds
// one, and so shows that a new spec is meant.

// MarkImported makes each key whose machine tells its spec unconfirmed, and forgets the
// triggers, since the resources that fed them may have been lost with the state.
func (s *State) MarkImported() {
	for _, member := range s.Members {
		member.Machine.Trigger = ""
		member.ImportedSpec = member.Machine.SpecHash
		member.Unconfirmed = member.ImportedSpec != ""
		s.Put(member)
	}
}

// Confirm ends the doubt about each member whose spec a machine was built from.
func (s *State) Confirm(d Desired) {
	unconfirmed := s.unconfirmed(d, s.Keys())
	for key, member := range s.Members {
		if member.Unconfirmed && !unconfirmed[key] && !d.SpecOf(key).SpecUnknown {
			member.Unconfirmed = false
			member.ImportedSpec = ""
			s.Put(member)
		}
	}
}

// unconfirmed has those of the keys that must get no machine under d. A key that came after
// the import may well have a spec of its own, so it waits only while all the others do.
// A spec that is not known yet may turn out right.
func (s State) unconfirmed(d Desired, keys []string) map[string]bool {
	builtFrom := map[string]bool{}
	for _, member := range s.Members {
		builtFrom[member.ImportedSpec] = true
	}
	for _, machine := range s.Machines() {
		builtFrom[machine.SpecHash] = true
	}
	isInDoubt := func(key string) bool {
		spec := d.SpecOf(key)
		mayBeUnconfirmed := s.Members[key].Unconfirmed || !s.Has(key)
		return mayBeUnconfirmed && !spec.SpecUnknown && !builtFrom[spec.Hash]
	}
	wasImported := func(key string) bool { return s.Members[key].ImportedSpec != "" }

	inDoubt := cloud.Keep(keys, isInDoubt)
	imported := cloud.Keep(inDoubt, wasImported)
	someAreConfirmed := slices.ContainsFunc(keys, func(key string) bool { return s.Has(key) && !isInDoubt(key) })
	if len(imported) == 0 || someAreConfirmed {
		return cloud.SetOf(imported)
	}
	return cloud.SetOf(inDoubt)
}

// isHeldAfterImport reports whether the member's spec is unconfirmed, and that matters.
func (p *planner) isHeldAfterImport(member Member, step Step) bool {
	d := p.desired
	mayBeListed := member.HasMachine() && (d.TaintIDsUnknown || d.Taints(member.Machine))
	staysAnyway := step.Action == Keep && d.IsPinned(member.Key)
	return p.unconfirmed[member.Key] && !mayBeListed && !staysAnyway
}

// Kept returns the key's member as a Keep step leaves it. Only a key that is unconfirmed can
// be kept before it is a member.
func (s State) Kept(key string) Member {
	if member, ok := s.Members[key]; ok {
		return member
	}
	const why = "it was not built, since the configuration matched no imported machine"
	return Member{Key: key, Unconfirmed: true}.Taint(why)
}
