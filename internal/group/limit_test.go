package group

import (
	"errors"
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

func taintIDs(ids ...string) change { return func(f *fixture) { f.d.TaintIDs = cloud.SetOf(ids) } }
func maxDestroy(n int) change       { return func(f *fixture) { f.d.MaxDestroy = &n } }

func stoppedOnTrial(n int) change {
	return editMember(n, func(m *Member) {
		m.Status = Stopped
		m.OnTrial = true
	})
}

func TestWhatGoesAndWhatWaits(t *testing.T) {
	tests := map[string]struct {
		changes                      changes
		destroys, postponed, halting string
	}{
		"a listed machine is rebuilt, even stopped and pinned": {
			changes: changes{taintIDs("m1"), status(1, Stopped), pinned(1)}, destroys: "m1 listed in taint_ids"},
		"an ID that has gone does nothing": {changes: changes{taintIDs("m9")}},
		"a listed spare is not used": {
			changes: changes{lost(0), spare(0, "a"), taintIDs("s0")}, destroys: "s0 left over"},
		"unknown IDs put even a pinned machine at stake": {
			changes:  changes{size(2), pinned(0), func(f *fixture) { f.d.TaintIDsUnknown = true }},
			destroys: "m0 may be removed, m1 may be removed, m2 may be removed, m3 may be removed"},

		"a shrink takes stopped machines before outdated ones": {
			changes:  changes{size(2), status(0, Stopped), status(1, Stopped), outdated(2)},
			destroys: "m0 key removed, m1 key removed"},
		"a shrink takes listed machines before stopped ones": {
			changes: changes{size(3), status(0, Stopped), taintIDs("m1")}, destroys: "m1 key removed"},

		"repairs beyond max_destroy wait, and hold a roll": {
			changes:  changes{maxDestroy(1), status(0, Tainted), status(1, Tainted), outdated(2), rolling(0)},
			destroys: "m0 tainted", postponed: "web-1"},
		"an edit uses up max_destroy first": {
			changes:  changes{maxDestroy(1), status(0, Tainted), trigger(1, "1", "2")},
			destroys: "m1 trigger changed", postponed: "web-0"},
		"a key with no machine costs nothing": {changes: changes{maxDestroy(0), lost(0), size(5)}},
		"max_destroy limits neither a roll nor an evacuation": {
			changes:  changes{maxDestroy(0), outdated(0), rolling(0), evacuate("c"), status(2, Tainted)},
			destroys: "m0 outdated, m2 tainted, m3 zone evacuated"},

		"a repair counts towards max_per_apply": {
			changes: changes{newImage, rolling(1), status(0, Tainted)}, destroys: "m0 tainted"},
		"a machine that stopped on trial halts the roll": {
			changes: changes{stoppedOnTrial(2), outdated(1), rolling(0)}, halting: "web-2"},
		"and is rebuilt once the spec changes": {
			changes: changes{stoppedOnTrial(0), outdated(0)}, destroys: "m0 stopped during a roll"},
		"that rebuild is a repair, for max_per_apply": {
			changes: changes{stoppedOnTrial(0), newImage, rolling(1)}, destroys: "m0 stopped during a roll"},
		"and for max_destroy": {
			changes: changes{stoppedOnTrial(0), outdated(0), maxDestroy(0)}, postponed: "web-0"},
		"a pinned one is not rebuilt":             {changes: changes{stoppedOnTrial(0), outdated(0), pinned(0)}},
		"any other stopped machine is left alone": {changes: changes{status(0, Stopped), outdated(0), rolling(0)}},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			f := newFixture("abcc", tt.changes...)
			plan := f.plan(t)
			equal(t, "victims", describeVictims(plan.Destroys(f.s)), tt.destroys)
			sameWords(t, "postponed", plan.Postponed, tt.postponed)
			sameWords(t, "halting", plan.Halting, tt.halting)
		})
	}
}

func TestEditThatExceedsMaxDestroyIsRefusedByName(t *testing.T) {
	f := newFixture("abcc", maxDestroy(2), size(3), trigger(0, "1", "2"), taintIDs("m2", "m1"))
	_, err := Decide(f.d, f.s)
	refusal, ok := errors.AsType[*TooManyDestroyed](err)
	if !ok {
		t.Fatalf("got %v; want a refusal", err)
	}
	equal(t, "victims", describeVictims(refusal.Victims), "m0 trigger changed, m1 listed in taint_ids, m2 key removed")
}
