package group

import (
	"flag"
	"fmt"
	"os"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/constraints"
	"github.com/zoned/terraform-provider-zoned/internal/schedule"
)

func TestMain(m *testing.M) {
	if os.Getenv("RAPID_SEED") == "" {
		_ = flag.Set("rapid.seed", "1")
	}
	_ = flag.Set("rapid.checks", "1000")
	os.Exit(m.Run())
}

var testZones = schedule.Zones{{Name: "a"}, {Name: "b"}, {Name: "c"}}

func testSpec(image, trigger string, exclude ...string) MemberSpec {
	w := NewMemberSpec(cloud.Spec{Constraints: constraints.Value{ImageID: image, Zones: constraints.Filter{Exclude: exclude}}})
	w.Trigger = trigger
	return w
}

func drawSpec(t *rapid.T) MemberSpec {
	return testSpec(
		rapid.SampledFrom([]string{"old", "new"}).Draw(t, "image"),
		rapid.SampledFrom([]string{"", "1", "2"}).Draw(t, "trigger"),
		rapid.SampledFrom([][]string{nil, nil, {"a"}}).Draw(t, "excluded")...)
}

func drawState(t *rapid.T) State {
	s := State{Name: "web", ID: "id", Members: map[string]Member{}, Snapshot: schedule.Inventory{Zones: testZones}}
	record := func(id string) Record {
		w := drawSpec(t)
		return Record{ID: id, Zone: rapid.SampledFrom(testZones.Names()).Draw(t, "zone"), SpecHash: w.Hash, Trigger: w.Trigger}
	}
	for n := range rapid.IntRange(0, 6).Draw(t, "members") {
		key := NumberedKey("web", n)
		s.Members[key] = Member{
			Key:     key,
			Machine: record("m" + key),
			OnTrial: rapid.Bool().Draw(t, "on trial"),
			Status:  rapid.SampledFrom([]Status{Running, Running, Running, Stopped, Pending, Tainted}).Draw(t, "status"),
		}
		if member := s.Members[key]; !member.HasRun() && rapid.Bool().Draw(t, "unproven") {
			member.Readiness = map[Status]Readiness{Pending: Unchecked, Tainted: Unready}[member.Status]
			s.Put(member)
		}
		if rapid.IntRange(0, 5).Draw(t, "spare") == 0 {
			s.Retiring = append(s.Retiring, Retiree{Machine: record("s" + key), Key: key, Spare: true})
		}
	}
	if rapid.IntRange(0, 3).Draw(t, "imported") == 0 {
		s.MarkImported()
	}
	return s
}

func drawDesired(t *rapid.T) Desired {
	d := Desired{Name: "web", Sized: true, Size: rapid.IntRange(0, 7).Draw(t, "size"), Base: drawSpec(t), ByKey: map[string]MemberSpec{}}
	key := rapid.Custom(func(t *rapid.T) string { return NumberedKey("web", rapid.IntRange(0, 6).Draw(t, "n")) })
	d.ByKey[key.Draw(t, "special")] = drawSpec(t)
	d.Pinned = cloud.SetOf(rapid.SliceOfN(key, 0, 1).Draw(t, "pinned"))
	d.RemoveFirst = cloud.SetOf(rapid.SliceOfN(key, 0, 1).Draw(t, "first"))
	d.Evacuate = rapid.SampledFrom([][]string{nil, nil, {"b"}, {"b", "c"}}).Draw(t, "evacuate")
	d.TaintIDs = cloud.SetOf(rapid.SampledFrom([][]string{nil, nil, nil, {"mweb-1"}, {"sweb-0"}}).Draw(t, "taint_ids"))
	d.MaxDestroy = rapid.SampledFrom([]*int{nil, nil, new(0), new(2)}).Draw(t, "max_destroy")
	d.Rebalance = rapid.Bool().Draw(t, "rebalance")
	if rapid.Bool().Draw(t, "rolling") {
		d.Rolling = &Pace{BatchSize: 1, MaxPerApply: rapid.IntRange(0, 2).Draw(t, "most")}
	}
	return d
}

// blur returns d as it is read while some of its inputs are unknown.
func blur(t *rapid.T, d Desired) Desired {
	unknown := func(w MemberSpec) MemberSpec {
		if rapid.Bool().Draw(t, "spec unknown") {
			w = testSpec("", w.Trigger)
			w.SpecUnknown = true
		} else if !w.SpecUnknown && rapid.Bool().Draw(t, "zones partly known") {
			w.Zones = constraints.Filter{Include: []string{"b"}}
			w.SpecUnknown = true
			w.OnlyWidens = true
		}
		if rapid.Bool().Draw(t, "trigger unknown") {
			w.Trigger, w.TriggerUnknown = "", true
		}
		return w
	}
	byKey := map[string]MemberSpec{}
	for key, w := range d.ByKey {
		byKey[key] = unknown(w)
	}
	if d.ByKey = byKey; rapid.Bool().Draw(t, "base unknown") {
		d.Base = unknown(d.Base)
	}
	d.EvacuateUnknown = rapid.IntRange(0, 3).Draw(t, "evacuate unknown") == 0
	if d.EvacuateUnknown {
		d.Evacuate = nil
	}
	d.TaintIDsUnknown = rapid.IntRange(0, 5).Draw(t, "taint_ids unknown") == 0
	if d.TaintIDsUnknown {
		d.TaintIDs = nil
	}
	if d.PolicyUnknown = rapid.Bool().Draw(t, "policy unknown"); d.PolicyUnknown {
		d.MaxDestroy = nil
		d.Pinned, d.RemoveFirst, d.Rebalance, d.Rolling = nil, nil, true, new(DefaultPace())
	}
	return d
}

func TestWhatAPlanSettlesDespiteUnknownsHoldsOnceTheyAreKnown(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, d := drawState(t), drawDesired(t)
		early, _ := Decide(blur(t, d), s)
		final, err := Decide(d, s)
		if err != nil || early.KeysUnknown {
			return
		}
		if !slices.Equal(early.Keys(), final.Keys()) {
			t.Fatalf("the keys went from %v to %v", early.Keys(), final.Keys())
		}
		for _, victim := range final.Destroys(s) {
			if !slices.ContainsFunc(early.Destroys(s), func(v Victim) bool { return v.Machine == victim.Machine }) {
				t.Fatalf("the early plan did not name %+v", victim)
			}
		}
		if !early.Provisional && !reflect.DeepEqual(early.Destroys(s), final.Destroys(s)) {
			t.Fatalf("the victims went from %+v to %+v", early.Destroys(s), final.Destroys(s))
		}
		for key, was := range early.Steps {
			is := final.Steps[key]
			if was.Action == Keep && (is.Action != Keep || !was.OutdatedUnknown && was.Outdated != is.Outdated) || was.Zone != "" && was.Zone != is.Zone {
				t.Fatalf("%s went from %+v to %+v", key, was, is)
			}
		}
	})
}

func TestPlanIsRepeatableAndDestroysOnlyForAReason(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, d := drawState(t), drawDesired(t)
		plan, err := Decide(d, s)
		if again, _ := Decide(d, s); !reflect.DeepEqual(plan, again) {
			t.Fatalf("two plans differ:\n%+v\n%+v", plan, again)
		}
		if err != nil {
			return
		}
		if len(plan.Steps) != d.Size || len(plan.Remove) != max(0, len(s.Members)-d.Size) || slices.ContainsFunc(plan.Remove, d.IsPinned) {
			t.Fatalf("the plan has %v and removes %v", plan.Keys(), plan.Remove)
		}
		if limit := d.Pace().MaxPerApply; limit > 0 && len(plan.Replace) > limit {
			t.Fatalf("it replaces %v, beyond max_per_apply", plan.Replace)
		}
		for key, step := range plan.Steps {
			m, w := s.Members[key], d.SpecOf(key)
			free := (m.Status == Running || m.Readiness == Unchecked) && !d.IsPinned(key)
			triggered := m.Machine.Trigger != "" && w.Trigger != "" && m.Machine.Trigger != w.Trigger
			justified := map[Action]bool{
				Keep: true, Resume: m.Status == Pending || m.Readiness == Unready,
				Rebuild:  triggered || d.Taints(m.Machine) || (m.stoppedOnTrial() && !d.IsPinned(key)),
				Build:    m.Machine.ID == "" || m.Status == Tainted && !d.IsPinned(key),
				Roll:     free && (m.Machine.SpecHash != w.Hash || slices.Contains(w.Zones.Exclude, m.Machine.Zone)) && (d.Rolling != nil || step.Spare != ""),
				Evacuate: (m.Status != Tainted || m.Readiness == Unready) && !d.IsPinned(key) && slices.Contains(d.Evacuate, m.Machine.Zone),
				Move:     free && d.Rebalance && step.Zone != m.Machine.Zone,
			}
			if step.Action != Keep && step.Action != Resume && slices.Contains(d.Evacuate, step.Zone) {
				t.Fatalf("%s is planned for %s, which is evacuated", key, step.Zone)
			}
			if !justified[step.Action] {
				t.Fatalf("%s, which is %+v, gets %+v", key, m, step)
			}
		}
	})
}

func TestShrinkOrder(t *testing.T) {
	current := testSpec("new", "")
	s := State{Name: "web", Members: map[string]Member{}, Snapshot: schedule.Inventory{Zones: testZones}}
	for n, zone := range []string{"a", "b", "c", "a", "a", "b", "c"} {
		s.Members[NumberedKey("web", n)] = Member{Key: NumberedKey("web", n), Machine: Record{ID: fmt.Sprint(n), Zone: zone, SpecHash: current.Hash}, Status: Running}
	}
	s.Members["web-2"] = s.Members["web-2"].Taint("gone")
	s.Members["web-1"] = Member{Key: "web-1", Machine: Record{ID: "1", Zone: "b", SpecHash: "older"}, Status: Running}

	order := []string{"web-5", "web-2", "web-1", "web-4", "web-3", "web-6"}
	for n := range order {
		plan, err := Decide(Desired{Name: "web", Sized: true, Size: 6 - n, Base: current, RemoveFirst: cloud.SetOf([]string{"web-5"})}, s)
		if want := slices.Sorted(slices.Values(order[:n+1])); err != nil || !slices.Equal(plan.Remove, want) {
			t.Errorf("size %d removes %v, %v; want %v", 6-n, plan.Remove, err, want)
		}
	}
}
