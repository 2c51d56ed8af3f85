package group

import (
	"maps"
	"slices"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// An import recovers the hash of each machine's spec, and not the spec. If the configuration
// then gives another hash, the user may mean that, or an argument may be missing. So the key is
// unconfirmed, and gets no machine, until its spec is one that a machine was built from. Listing
// a machine in taint_ids builds one, and so shows that a new spec is meant.
//
// An argument that ignore_changes hides is sure to be missing, since it keeps the null that the
// import gave it. That holds every key, and nothing but taking it out of ignore_changes helps.

// MarkImported makes each key whose machine tells its spec unconfirmed, and forgets the
// triggers, since the resources that fed them may have been lost with the state.
func (s *State) MarkImported() {
	s.Imported = true
	for _, member := range s.Members {
		member.Machine.Trigger = ""
		member.ImportedSpec = member.Machine.SpecHash
		member.Unconfirmed = member.ImportedSpec != ""
		s.Put(member)
	}
}

// LacksIgnoredArguments reports whether ignore_changes has kept some argument out of the
// state ever since the import.
func (s State) LacksIgnoredArguments(d Desired) bool { return s.Imported && len(d.Ignored) > 0 }

// ConfirmUnchanged confirms each key whose own machine was built from its spec. It is for a
// refresh, whose arguments may still be the import's nulls. If those are all that the user
// wrote, no update follows to confirm them.
func (s *State) ConfirmUnchanged(d Desired) {
	for key, member := range s.Members {
		if member.ImportedSpec == d.SpecOf(key).Hash {
			s.Put(member.confirmed())
		}
	}
}

// confirm ends the doubts that an apply of d has settled.
func (s *State) confirm(d Desired) {
	if s.LacksIgnoredArguments(d) {
		return
	}
	s.Imported = false
	unconfirmed := cloud.SetOf(s.unconfirmed(d, slices.Collect(maps.Keys(s.Members))))
	for key, member := range s.Members {
		if !unconfirmed[key] {
			s.Put(member.confirmed())
		}
	}
}

func (member Member) confirmed() Member {
	member.Unconfirmed = false
	member.ImportedSpec = ""
	return member
}

// unconfirmed lists those of the keys that must get no machine under d. A key that came after
// the import may well have a spec of its own, so it waits only while all the others do.
func (s State) unconfirmed(d Desired, keys []string) []string {
	if s.LacksIgnoredArguments(d) {
		return keys
	}
	unmatched := s.unmatched(d, keys)
	imported := cloud.Keep(unmatched, func(key string) bool { return s.Members[key].ImportedSpec != "" })
	if len(imported) == 0 {
		return nil
	}
	allMembersWait := len(cloud.Keep(unmatched, s.Has)) == len(cloud.Keep(keys, s.Has))
	if allMembersWait {
		return unmatched
	}
	return imported
}

// unmatched lists those of the keys that are new or unconfirmed, and whose spec no machine was
// built from. A spec that is not known yet may turn out to match.
func (s State) unmatched(d Desired, keys []string) []string {
	inDoubt := cloud.Keep(keys, func(key string) bool { return s.Members[key].Unconfirmed || !s.Has(key) })
	if len(inDoubt) == 0 {
		return nil
	}
	builtFrom := map[string]bool{}
	for _, member := range s.Members {
		builtFrom[member.ImportedSpec] = true
	}
	for _, machine := range s.Machines() {
		builtFrom[machine.SpecHash] = true
	}
	return cloud.Keep(inDoubt, func(key string) bool {
		spec := d.SpecOf(key)
		return !spec.SpecUnknown && !builtFrom[spec.Hash]
	})
}

// isHeldAfterImport reports whether the member's spec is unconfirmed, and that matters.
func (p *planner) isHeldAfterImport(member Member, step Step) bool {
	d := p.desired
	mayBeListed := member.HasMachine() && (d.TaintIDsUnknown || step.Reason == ListedAsTainted || d.Taints(member.Machine))
	mayBeMeant := mayBeListed && !p.state.LacksIgnoredArguments(d)
	staysAnyway := step.Action == Keep && d.IsPinned(member.Key)
	return p.unconfirmed[member.Key] && !mayBeMeant && !staysAnyway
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
