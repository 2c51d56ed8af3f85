package group

import "testing"

func imported(f *fixture) { f.s.MarkImported() }

func ignored(f *fixture) { f.d.Ignored = []string{"zones"} }

func ownImage(n int) change {
	return editSpec(n, func(spec *MemberSpec) { *spec = testSpec("own", "") })
}

func TestNothingIsBuiltFromAnUnconfirmedSpec(t *testing.T) {
	tests := map[string]struct {
		changes            changes
		steps, unconfirmed string
	}{
		"a configuration that matches is confirmed": {
			changes: changes{imported, status(0, Tainted)}, steps: "0:build>c"},
		"also when every machine has gone since": {
			changes: changes{imported, lost(0), lost(1)}, steps: "0:build>b 1:build>c"},
		"one machine that matches lets a roll go on": {
			changes: changes{outdated(0), imported, rolling(0)}, steps: "0:roll>a"},
		"no roll, move or growth": {
			changes: changes{imported, newImage, rolling(0), rebalance, size(3)}, unconfirmed: "web-0 web-1 web-2"},
		"no repair, and no wait that could end in one": {
			changes: changes{imported, newImage, lost(0), status(1, Pending)}, unconfirmed: "web-0 web-1"},
		"no evacuation or trigger": {
			changes: changes{imported, newImage, evacuate("a"), trigger(1, "1", "2")}, unconfirmed: "web-0 web-1"},
		"a listed machine is rebuilt, and only that": {
			changes: changes{imported, newImage, rolling(0), taintIDs("m0")}, steps: "0:rebuild>c", unconfirmed: "web-1"},
		"a pinned machine that stays anyway is no cause for a warning": {
			changes: changes{imported, ownImage(0), pinned(0)}},
		"one key's doubt holds no other": {
			changes: changes{imported, ownImage(0), status(1, Tainted)}, steps: "1:build>b", unconfirmed: "web-0"},
		"unless it is down": {
			changes:     changes{imported, ownImage(0), status(0, Tainted), exclude("b"), rolling(0)},
			unconfirmed: "web-0"},
		"an ignored argument holds every key, listed or not": {
			changes:     changes{imported, ignored, taintIDs("m0"), lost(1), size(3)},
			unconfirmed: "web-0 web-1 web-2"},
		"but only after an import":             {changes: changes{ignored, size(3)}, steps: "2:build>c"},
		"a new key may have a spec of its own": {changes: changes{imported, size(3), ownImage(2)}, steps: "2:build>c"},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			f := newFixture("ab", tt.changes...)
			plan := f.plan(t)
			equal(t, "steps", describeSteps(plan), tt.steps)
			sameWords(t, "unconfirmed", plan.Unconfirmed, tt.unconfirmed)
		})
	}
}

func TestRefreshConfirmsOnlyTheKeysWhoseOwnMachineMatches(t *testing.T) {
	f := newFixture("ab", outdated(0), imported)
	f.s.ConfirmUnchanged(f.d)
	newImage(f)
	sameWords(t, "unconfirmed", f.plan(t).Unconfirmed, "web-0")
}

func TestConfirmedKeysTakeLaterEditsAsUsual(t *testing.T) {
	f := newFixture("ab", imported)
	f.s.Conclude(f.d, f.plan(t), f.s.Clone())
	ignored(f)
	newImage(f)
	rolling(0)(f)
	equal(t, "steps", describeSteps(f.plan(t)), "0:roll>a 1:roll>b")
}
