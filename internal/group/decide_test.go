package group

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/constraints"
	"github.com/zoned/terraform-provider-zoned/internal/failover"
	"github.com/zoned/terraform-provider-zoned/internal/schedule"
)

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v; want %+v", what, got, want)
	}
}

// sameWords compares a list with one that is written with spaces.
func sameWords(t *testing.T, what string, got []string, want string) {
	t.Helper()
	equal(t, what, strings.Join(got, " "), want)
}

// fixture is a group whose keys are web-0, web-1 and so on, with machines m0, m1 and so on.
type fixture struct {
	d Desired
	s State
}

// newFixture has one running, up-to-date machine for each letter of zones, in a cloud with
// the zones a, b and c.
func newFixture(zones string, changes ...change) *fixture {
	spec := testSpec("new", "")
	listed := schedule.Zones{{Name: "a", ID: "id-a"}, {Name: "b", ID: "id-b"}, {Name: "c", ID: "id-c"}}
	f := &fixture{
		d: Desired{Name: "web", Sized: true, Size: len(zones), Base: spec, ByKey: map[string]MemberSpec{}},
		s: State{
			Name: "web", ID: "ours", Members: map[string]Member{},
			SpecHashes: []string{spec.Hash}, Snapshot: schedule.Inventory{Zones: listed},
		},
	}
	for n, zone := range strings.Split(zones, "") {
		machine := Record{ID: fmt.Sprint("m", n), Zone: zone, SpecHash: spec.Hash}
		f.s.Put(Member{Key: web(n), PlannedZone: zone, Status: Running, Machine: machine})
	}
	for _, apply := range changes {
		apply(f)
	}
	return f
}

func (f *fixture) plan(t rapid.TB) Plan {
	t.Helper()
	plan, err := Decide(f.d, f.s)
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

func web(n int) string { return NumberedKey("web", n) }

type (
	change  func(*fixture)
	changes []change
)

func editMember(n int, edit func(*Member)) change {
	return func(f *fixture) {
		member := f.s.Members[web(n)]
		edit(&member)
		f.s.Put(member)
	}
}

func editSpec(n int, edit func(*MemberSpec)) change {
	return func(f *fixture) {
		spec := f.d.SpecOf(web(n))
		edit(&spec)
		f.d.ByKey[web(n)] = spec
	}
}

func status(n int, s Status) change { return editMember(n, func(m *Member) { m.Status = s }) }
func lost(n int) change             { return editMember(n, func(m *Member) { *m = m.Taint("gone") }) }
func outdated(n int) change         { return editMember(n, func(m *Member) { m.Machine.SpecHash = "older" }) }
func size(n int) change             { return func(f *fixture) { f.d.Size = n } }
func pinned(n int) change {
	return func(f *fixture) { f.d.Pinned = cloud.SetOf(append(slices.Collect(maps.Keys(f.d.Pinned)), web(n))) }
}
func evacuate(z ...string) change { return func(f *fixture) { f.d.Evacuate = z } }
func exclude(z ...string) change  { return func(f *fixture) { f.d.Base.Zones.Exclude = z } }
func rebalance(f *fixture)        { f.d.Rebalance = true }
func newImage(f *fixture)         { f.d.Base = testSpec("newer", "") }
func noSnapshot(f *fixture)       { f.s.Snapshot = schedule.Inventory{} }
func evacuateUnknown(f *fixture)  { f.d.EvacuateUnknown = true }

func rolling(maxPerApply int) change {
	return func(f *fixture) { f.d.Rolling = &Pace{BatchSize: 1, Surge: true, MaxPerApply: maxPerApply} }
}

func confined(n int, zones ...string) change {
	return editSpec(n, func(spec *MemberSpec) { spec.Zones = constraints.Filter{Include: zones} })
}

func trigger(n int, was, is string) change {
	return func(f *fixture) {
		editMember(n, func(m *Member) { m.Machine.Trigger = was })(f)
		editSpec(n, func(spec *MemberSpec) { spec.Trigger = is })(f)
	}
}

func struck(n int, zone string) change {
	return editMember(n, func(m *Member) { m.Strikes = failover.Strikes{zone: 2} })
}

// spare adds an up-to-date spare for the n-th key, with the ID s0, s1 and so on.
func spare(n int, zone string) change {
	return func(f *fixture) {
		machine := Record{ID: fmt.Sprint("s", n), Zone: zone, SpecHash: f.d.Base.Hash}
		f.s.Retiring = append(f.s.Retiring, Retiree{Key: web(n), Machine: machine, Spare: true})
	}
}

// describeSteps words each step but Keep as "number:action>zone+spare".
func describeSteps(plan Plan) string {
	var words []string
	for _, key := range plan.Keys() {
		step := plan.Steps[key]
		if step.Action == Keep {
			continue
		}
		word := strings.TrimPrefix(key, "web-") + ":" + string(step.Action)
		if step.Zone != "" {
			word += ">" + step.Zone
		}
		if step.Spare != "" {
			word += "+" + step.Spare
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func describeVictims(victims []Victim) string {
	var words []string
	for _, victim := range victims {
		words = append(words, victim.Machine.ID+" "+string(victim.Reason))
	}
	return strings.Join(words, ", ")
}

func TestDecide(t *testing.T) {
	tests := map[string]struct {
		zones                               string
		changes                             changes
		steps, destroys, stuck, unevacuated string
		deferred                            int
	}{
		"a sound group is kept": {zones: "abc"},
		"a new key goes to the emptiest zone": {
			zones: "ac", changes: changes{size(3)}, steps: "2:build>b"},
		"a new key keeps away from a zone that another has strikes for": {
			zones: "acb", changes: changes{lost(2), struck(2, "b"), confined(2, "a", "b"), size(4)},
			steps: "2:build>a 3:build>c"},
		"with no snapshot, only a named zone is known": {
			changes: changes{noSnapshot, size(2), confined(1, "b")}, steps: "0:build 1:build>b"},
		"a name that may be an alias is not promised": {
			changes: changes{noSnapshot, size(1), confined(0, "id-b"), func(f *fixture) { f.d.ZoneAliases = []string{"id-b"} }},
			steps:   "0:build"},
		"a tainted machine is built again": {
			zones: "abc", changes: changes{status(1, Tainted)}, steps: "1:build>b", destroys: "m1 tainted"},
		"a pinned key with no machine is built": {
			zones: "abc", changes: changes{lost(1), pinned(1)}, steps: "1:build>b"},
		"a pending machine is awaited": {
			zones: "abc", changes: changes{status(1, Pending)}, steps: "1:resume>b"},
		"a changed trigger rebuilds": {
			zones: "abc", changes: changes{trigger(1, "1", "2")}, steps: "1:rebuild>b", destroys: "m1 trigger changed"},
		"a trigger that is added or removed does not": {
			zones: "abc", changes: changes{trigger(0, "", "1"), trigger(1, "1", "")}},
		"nothing is rolled unasked": {zones: "abc", changes: changes{newImage}},
		"a roll leaves stopped and pinned machines": {
			zones: "abc", changes: changes{newImage, rolling(0), status(0, Stopped), pinned(1)},
			steps: "2:roll>c", destroys: "m2 outdated"},
		"max_per_apply defers the rest": {
			zones: "bca", changes: changes{newImage, rolling(1)}, steps: "0:roll>b", destroys: "m0 outdated", deferred: 2},
		"a roll leaves an excluded zone": {
			zones: "aabc", changes: changes{exclude("c"), rolling(0)}, steps: "3:roll>b", destroys: "m3 outdated"},
		"a pinned, tainted machine holds back a roll": {
			zones: "abc", changes: changes{newImage, rolling(0), status(0, Tainted), pinned(0)}, stuck: "web-0"},
		"a spare finishes a roll unasked": {
			zones: "abc", changes: changes{outdated(1), spare(1, "b")}, steps: "1:roll>b+s1", destroys: "m1 outdated"},
		"a spare that is not needed goes": {
			zones: "abc", changes: changes{spare(1, "b")}, destroys: "s1 left over"},
		"nothing is moved unasked": {zones: "aab"},
		"the highest key moves": {
			zones: "aab", changes: changes{rebalance}, steps: "1:move>c", destroys: "m1 rebalanced"},
		"an outdated machine moves before it": {
			zones: "aab", changes: changes{rebalance, outdated(0)}, steps: "0:move>c", destroys: "m0 rebalanced"},
		"one with a spare moves before that": {
			zones: "aab", changes: changes{rebalance, spare(0, "c")}, steps: "0:move>c+s0", destroys: "m0 rebalanced"},
		"a zone that may yet be excluded is not sure to keep its machine": {
			zones: "ab", changes: changes{rolling(0), func(f *fixture) {
				f.d.Base.Zones.Include = []string{"a", "missing"}
				f.d.Base.SpecUnknown = true
				f.d.Base.OnlyWidens = true
			}},
			steps: "1:undecided", destroys: "m1 may be replaced"},
		"unknown keys put everything at stake": {
			zones: "a", changes: changes{spare(0, "b"), func(f *fixture) { f.d.KeysUnknown = true }},
			destroys: "m0 may be removed, s0 left over"},

		"evacuate a running machine": {
			zones: "aabc", changes: changes{evacuate("c")}, steps: "3:evacuate>b", destroys: "m3 zone evacuated"},
		"evacuate a stopped machine": {
			zones: "aabc", changes: changes{evacuate("c"), status(3, Stopped)},
			steps: "3:evacuate>b", destroys: "m3 zone evacuated"},
		"evacuate a pending machine": {
			zones: "aabc", changes: changes{evacuate("c"), status(3, Pending)},
			steps: "3:evacuate>b", destroys: "m3 zone evacuated"},
		"evacuate a tainted machine": {
			zones: "aabc", changes: changes{evacuate("c"), status(3, Tainted)}, steps: "3:build>b", destroys: "m3 tainted"},
		"evacuate by zone ID": {
			zones: "aabc", changes: changes{evacuate("id-c")}, steps: "3:evacuate>b", destroys: "m3 zone evacuated"},
		"evacuate with no snapshot": {
			zones: "abc", changes: changes{evacuate("c"), noSnapshot}, steps: "2:evacuate", destroys: "m2 zone evacuated"},
		"evacuate keeps new keys out": {
			zones: "aab", changes: changes{evacuate("c"), size(4)}, steps: "3:build>b"},
		"evacuate keeps moves out": {zones: "aabb", changes: changes{evacuate("c"), rebalance}},
		"evacuate leaves a pinned machine": {
			zones: "abc", changes: changes{evacuate("c"), pinned(2)}, unevacuated: "web-2"},
		"evacuate leaves a confined machine": {
			zones: "abc", changes: changes{evacuate("c"), confined(2, "id-c"), outdated(2), rolling(0)}, unevacuated: "web-2"},
		"evacuate leaves a confined machine with no snapshot": {
			zones: "abc", changes: changes{evacuate("c"), confined(2, "c"), noSnapshot}, unevacuated: "web-2"},
		"evacuate does not await a pending machine that stays": {
			zones: "abc", changes: changes{evacuate("c"), pinned(2), status(2, Pending)}, unevacuated: "web-2"},
		"evacuate everywhere moves nothing": {
			zones: "ab", changes: changes{evacuate("a", "b", "c")}, unevacuated: "web-0 web-1"},
		"a machine that stays holds back no roll": {
			zones: "abc", changes: changes{evacuate("c"), pinned(2), status(2, Tainted), outdated(0), rolling(0)},
			steps: "0:roll>a", destroys: "m0 outdated", unevacuated: "web-2"},
		"a stuck machine holds back no evacuation": {
			zones: "abc", changes: changes{evacuate("c"), pinned(0), status(0, Tainted), confined(2, "b", "c")},
			steps: "2:evacuate>b", destroys: "m2 zone evacuated", stuck: "web-0"},
		"max_per_apply neither limits nor counts an evacuation": {
			zones: "aabc", changes: changes{evacuate("a", "b"), outdated(3), rolling(1)},
			steps:    "0:evacuate>c 1:evacuate>c 2:evacuate>c 3:roll>c",
			destroys: "m0 zone evacuated, m1 zone evacuated, m2 zone evacuated, m3 outdated"},
		"evacuate uses a spare elsewhere": {
			zones: "aabc", changes: changes{evacuate("c"), spare(3, "b")},
			steps: "3:evacuate>b+s3", destroys: "m3 zone evacuated"},
		"evacuate removes a spare in the zone": {
			zones: "aabc", changes: changes{evacuate("c"), spare(3, "c")},
			steps: "3:evacuate>b", destroys: "m3 zone evacuated, s3 left over"},
		"evacuate builds first, also for a changed trigger": {
			zones: "aabc", changes: changes{evacuate("c"), trigger(3, "1", "2")},
			steps: "3:evacuate>b", destroys: "m3 zone evacuated"},
		"a shrink takes the evacuated zone first": {
			zones: "caab", changes: changes{evacuate("c"), outdated(1), size(3)}, destroys: "m0 key removed"},
		"an unknown evacuate puts all but pinned machines at stake": {
			zones: "abc", changes: changes{evacuateUnknown, pinned(0), status(1, Stopped), spare(2, "a")},
			steps: "1:undecided 2:undecided", destroys: "m1 may be replaced, m2 may be replaced, s2 left over"},
		"an unknown evacuate promises no zone": {
			changes: changes{evacuateUnknown, size(1)}, steps: "0:build"},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			f := newFixture(tt.zones, tt.changes...)
			before := f.s.Clone()
			plan := f.plan(t)
			equal(t, "steps", describeSteps(plan), tt.steps)
			equal(t, "victims", describeVictims(plan.Destroys(f.s)), tt.destroys)
			sameWords(t, "stuck", plan.Stuck, tt.stuck)
			sameWords(t, "unevacuated", plan.Unevacuated, tt.unevacuated)
			equal(t, "deferred", plan.Deferred, tt.deferred)
			equal(t, "touches", plan.Touches(), tt.steps != "" || tt.destroys != "")
			equal(t, "state after planning", f.s, before)
		})
	}
}

func TestRemovingAPinnedKeyIsRefusedByName(t *testing.T) {
	f := newFixture("abc", pinned(0), func(f *fixture) {
		f.d.Sized = false
		f.d.ByKey[web(1)] = f.d.Base
	})
	_, err := Decide(f.d, f.s)
	refusal, ok := errors.AsType[*PinnedError](err)
	if !ok || !strings.Contains(err.Error(), "web-0") {
		t.Fatalf("got %v; want a refusal that names web-0", err)
	}
	sameWords(t, "keys", refusal.Keys, "web-0")
}

func TestStranded(t *testing.T) {
	tests := map[string]struct {
		changes changes
		want    string
	}{
		"with no roll":            {nil, "web-2 web-3"},
		"with a roll":             {changes{rolling(0)}, ""},
		"with a deferred roll":    {changes{rolling(1)}, ""},
		"stopped":                 {changes{rolling(0), status(2, Stopped)}, "web-2"},
		"pinned":                  {changes{rolling(0), pinned(3)}, "web-3"},
		"tainted":                 {changes{status(2, Tainted)}, "web-3"},
		"evacuated already":       {changes{evacuate("c"), pinned(3)}, ""},
		"with its spec not known": {changes{func(f *fixture) { f.d.Base.SpecUnknown = true }}, ""},
	}
	for name, tt := range tests {
		f := newFixture("abcc", append(tt.changes, exclude("c"))...)
		sameWords(t, name, f.plan(t).Stranded(f.d, f.s), tt.want)
	}
}

func TestNeedsApply(t *testing.T) {
	tests := map[string]struct {
		changes changes
		want    bool
	}{
		"nothing changed":     {nil, false},
		"newly outdated":      {changes{outdated(0)}, true},
		"known as outdated":   {changes{outdated(0), editMember(0, func(m *Member) { m.Outdated = true })}, false},
		"a spec is unknown":   {changes{func(f *fixture) { f.d.Base.SpecUnknown = true }}, true},
		"a retiree is left":   {changes{spare(0, "a")}, true},
		"labels differ":       {changes{func(f *fixture) { f.s.Mislabelled = true }}, true},
		"attachments to free": {changes{func(f *fixture) { f.s.ReleaseOwed = true }}, true},
	}
	for name, tt := range tests {
		f := newFixture("a", tt.changes...)
		equal(t, name, f.plan(t).NeedsApply(f.s), tt.want)
	}
}

func TestRollOrder(t *testing.T) {
	tests := map[string]struct {
		changes changes
		want    string
	}{
		"zones go in the tie order, here b, c, a": {nil, "web-0 web-3 web-2 web-5 web-1 web-4"},
		"an excluded zone goes first":             {changes{exclude("c")}, "web-2 web-5 web-0 web-3 web-1 web-4"},
		"a begun replacement leads":               {changes{spare(4, "a")}, "web-4 web-1 web-0 web-3 web-2 web-5"},
	}
	for name, tt := range tests {
		f := newFixture("bacbac", append(changes{newImage, rolling(0)}, tt.changes...)...)
		sameWords(t, name, f.plan(t).Replace, tt.want)
	}
}

func TestARollOverSeveralAppliesFinishesAZoneBeforeTheNext(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		zones := rapid.StringMatching("[abc]{1,9}").Draw(t, "zones")
		maxPerApply := rapid.IntRange(0, 3).Draw(t, "max_per_apply")
		f := newFixture(zones, newImage, rolling(maxPerApply))
		exclude(rapid.SampledFrom([][]string{nil, {"b"}, {"b", "c"}}).Draw(t, "excluded")...)(f)
		for n := range len(zones) {
			planned := rapid.SampledFrom([]string{"", "a", "b", "c"}).Draw(t, "planned zone")
			editMember(n, func(m *Member) { m.PlannedZone = planned })(f)
		}

		var visited []string
		for range len(zones) {
			plan := f.plan(t)
			prior := f.s.Clone()
			for _, key := range plan.Replace {
				member := f.s.Members[key]
				visited = append(visited, member.Machine.Zone)
				member.Machine = Record{ID: "new " + key, Zone: plan.Steps[key].Zone, SpecHash: f.d.Base.Hash}
				f.s.Put(member)
			}
			f.s.Conclude(f.d, plan, prior)
		}

		if len(visited) != len(zones) || f.plan(t).NeedsApply(f.s) {
			t.Fatalf("the roll took machines from %v; want each of %s once", visited, zones)
		}
		if len(slices.Compact(slices.Clone(visited))) != len(cloud.SetOf(visited)) {
			t.Fatalf("the roll came back to a zone: %v", visited)
		}
	})
}

func TestForecastCountsOnTheHostsThatThePlanFrees(t *testing.T) {
	f := newFixture("ab", status(1, Tainted), size(3))
	f.s.Snapshot.ListsHosts = true
	forecast := f.plan(t).Forecast(f.d, f.s, f.s.Snapshot)
	equal(t, "zones", forecast.ZoneByKey, map[string]string{"web-0": "a", "web-1": "b"})
	equal(t, "unplaced", len(forecast.Unplaced), 1)
}

func TestConclude(t *testing.T) {
	f := newFixture("abca", outdated(0), struck(0, "c"), trigger(0, "", "added"),
		trigger(1, "1", "2"), outdated(1), lost(2), struck(2, "a"), trigger(3, "removed", ""))
	f.d.NamedZones = []string{"a"}
	f.s.SpecHashes = append(f.s.SpecHashes, "older")
	f.s.Conclude(f.d, f.plan(t), f.s.Clone()) // The apply achieved nothing.

	members := f.s.Members
	equal(t, "a kept machine is outdated", members[web(0)].Outdated, true)
	equal(t, "its strikes", members[web(0)].Strikes, failover.Strikes{"c": 2})
	equal(t, "an added trigger", members[web(0)].Machine.Trigger, "added")
	equal(t, "the trigger of a machine still to rebuild", members[web(1)].Machine.Trigger, "1")
	equal(t, "that machine is outdated", members[web(1)].Outdated, true)
	equal(t, "a key with no machine", members[web(2)],
		Member{Key: web(2), PlannedZone: "c", Status: Tainted, Error: "gone", Strikes: failover.Strikes{"a": 2}})
	equal(t, "a removed trigger", members[web(3)].Machine.Trigger, "")
	sameWords(t, "named zones", f.s.NamedZones, "a")
	sameWords(t, "spec hashes", f.s.SpecHashes, f.d.Base.Hash)
}

func TestAnEmptyGroupSurveysForItsBaseSpec(t *testing.T) {
	d := newFixture("").d
	equal(t, "demands", d.DistinctDemands(nil), []schedule.Demand{d.Base.Demand})
}

func TestHashTriggerIsTheStartOfSHA256(t *testing.T) {
	equal(t, "hash", HashTrigger("abc"), "ba7816bf")
}
