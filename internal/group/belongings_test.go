package group

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// stateful gives each member a volume v0, v1 and so on, and a zonal address a0, a1 and so on.
func stateful(f *fixture) {
	f.d.Volumes = []DataVolume{{VolumeSpec: cloud.VolumeSpec{Name: "data", SizeGiB: 10}}}
	f.d.KeepAddress = true
	for n, key := range f.s.Keys() {
		ip := fmt.Sprint("10.0.0.", n)
		editMember(n, func(m *Member) { m.Machine.PrivateIP = ip })(f)
		machine := f.s.Members[key].Machine
		held := cloud.Belonging{Zone: machine.Zone, State: cloud.BelongingHeld, Holder: machine.ID}
		held.ID = fmt.Sprint("a", n)
		held.Owner = cloud.Owner{Group: "web", Key: key}
		f.s.putAddress(KeptAddress{Address: cloud.Address{Belonging: held, PrivateIP: ip}, Key: key, Use: Used})
		held.ID = fmt.Sprint("v", n)
		held.Owner.Name = "data"
		f.s.PutVolume(Volume{Volume: cloud.Volume{Belonging: held, SizeGiB: 10}, Key: key, Name: "data"})
	}
}

func editVolume(n int, edit func(*Volume)) change {
	return func(f *fixture) { edit(&f.s.Volumes[web(n)][0]) }
}

func volumeIs(n int, state cloud.BelongingState, holder string) change {
	return editVolume(n, func(v *Volume) {
		v.State = state
		v.Holder = holder
	})
}

func listing(ids ...string) change { return func(f *fixture) { f.d.TaintIDs = cloud.SetOf(ids) } }
func deleteWithKey(f *fixture)     { f.d.Volumes[0].DeleteWithKey = true }
func noVolumes(f *fixture)         { f.d.Volumes = nil }

func secondVolumeIn(zone string) change {
	return func(f *fixture) {
		f.d.Volumes = append(f.d.Volumes, DataVolume{VolumeSpec: cloud.VolumeSpec{Name: "log"}})
		free := cloud.Belonging{ID: "w0", Zone: zone, State: cloud.BelongingFree}
		f.s.PutVolume(Volume{Volume: cloud.Volume{Belonging: free}, Key: web(0), Name: "log"})
	}
}

func existing(n int, id string) change {
	return func(f *fixture) { f.d.Volumes[0].Existing = map[string]string{web(n): id} }
}

func TestWhatBecomesOfKeysWithBelongings(t *testing.T) {
	gone := volumeIs(0, cloud.BelongingGone, "")
	for name, tt := range map[string]struct {
		changes changes
		want    Action // for web-0, which is in a
		holds   bool   // that web-1 is not rolled
	}{
		"a repair":                   {changes{lost(0)}, Build, false},
		"no evacuation":              {changes{evacuate("a")}, Keep, false},
		"no roll out of its zone":    {changes{exclude("a")}, Keep, false},
		"no repair on an empty disk": {changes{lost(0), gone}, Keep, true},
		"no roll onto an empty disk": {changes{outdated(0), gone}, Keep, false},
		"not even for taint_ids":     {changes{listing("m0"), gone}, Keep, false},
		"unless it lists the volume": {changes{lost(0), gone, listing("v0")}, Build, false},
		"or a copy is named":         {changes{lost(0), gone, existing(0, "copy")}, Build, false},
		"no roll while another has its volume": {
			changes{outdated(0), volumeIs(0, cloud.BelongingHeld, "other")}, Keep, false,
		},
		"nor one whose volumes are in two zones": {changes{outdated(0), secondVolumeIn("b")}, Keep, false},
		"a listed volume rebuilds":               {changes{listing("v0")}, Rebuild, false},
		"and unties":                             {changes{listing("v0"), evacuate("a")}, Evacuate, false},
		"an address ties too":                    {changes{noVolumes, evacuate("a")}, Keep, false},
		"until it is listed":                     {changes{noVolumes, evacuate("a"), listing("a0")}, Evacuate, false},
		"which does not untie from volumes":      {changes{evacuate("a"), listing("a0")}, Keep, false},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture("abc", append(changes{stateful, rolling(0), outdated(1)}, tt.changes...)...)
			plan := f.plan(t)
			equal(t, "web-0", plan.Steps[web(0)].Action, tt.want)
			equal(t, "the roll is held", plan.Steps[web(1)].Action == Keep, tt.holds)
		})
	}
}

func TestKeysWithBelongingsAreNeitherMovedNorSurged(t *testing.T) {
	f := newFixture("aaa", stateful, rebalance, rolling(0))
	sameWords(t, "moves", f.plan(t).Keys(Move), "")
	equal(t, "surge", f.d.Pace().Surge, false)
}

func TestWhichVolumesGoInAShrink(t *testing.T) {
	for name, tt := range map[string]struct {
		changes changes
		want    string
	}{
		"none by default":    {nil, ""},
		"with their keys":    {changes{deleteWithKey}, "v0 v1"},
		"not the user's own": {changes{deleteWithKey, editVolume(0, func(v *Volume) { v.Existing = true })}, "v1"},
		"nor one just named": {changes{deleteWithKey, existing(5, "v0")}, "v1"},
		"nor one given up":   {changes{deleteWithKey, listing("v0")}, "v1"},
		"nor one unmarked":   {changes{deleteWithKey, editVolume(0, func(v *Volume) { v.Owner = cloud.Owner{} })}, "v1"},
		"nor a rival":        {changes{deleteWithKey, editVolume(0, func(v *Volume) { v.Standing = Rival })}, "v1"},
		"nor another name's": {changes{deleteWithKey, func(f *fixture) { f.d.Volumes[0].Name = "log" }}, ""},
		"nor one kept earlier": {
			changes{deleteWithKey, func(f *fixture) { delete(f.s.Members, web(0)) }}, "v1",
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture("ab", append(changes{stateful, size(0)}, tt.changes...)...)
			sameWords(t, "deleted", VolumeIDs(f.plan(t).DeleteVolumes), tt.want)
		})
	}
}

func TestWhatAPlanPromisesOfARolledKey(t *testing.T) {
	all := Shown{Zone: "a", PrivateIP: "10.0.0.0", Volumes: map[string]string{"data": "v0"}}
	noAddress := Shown{Zone: "a", Volumes: all.Volumes}
	for name, tt := range map[string]struct {
		change change
		want   Shown
	}{
		"all that it keeps":            {newImage, all},
		"whatever the image":           {editSpec(0, func(spec *MemberSpec) { spec.SpecUnknown = true }), all},
		"no address on other networks": {func(f *fixture) { f.d.NetworkUnknown = true }, noAddress},
		"nor one that it runs without": {editMember(0, func(m *Member) { m.Machine.PrivateIP = "10.9.9.9" }), noAddress},
		"nothing once it is untied":    {listing("v0"), Shown{}},
	} {
		t.Run(name, func(t *testing.T) {
			step := newFixture("a", stateful, rolling(0), outdated(0), tt.change).plan(t).Steps[web(0)]
			if step.VolumesUnknown {
				step.Shown.Volumes = nil
			}
			equal(t, "promised", step.Shown, tt.want)
		})
	}
}

func TestExistingNeverDisplacesAVolumeSilently(t *testing.T) {
	for _, id := range []string{"v1", "copy"} {
		f := newFixture("ab", stateful, existing(0, id))
		_, err := Decide(f.d, f.s)
		if _, ok := errors.AsType[*ExistingError](err); !ok {
			t.Errorf("for %s, got %v; want a refusal", id, err)
		}
	}
	plan := newFixture("ab", stateful, existing(0, "copy"), listing("v0")).plan(t)
	equal(t, "once the old one is listed", plan.Steps[web(0)].Action, Rebuild)
}

func TestWhichOfSeveralMarkedVolumesAKeyGets(t *testing.T) {
	marked := func(id, holder string) cloud.Volume {
		owner := cloud.Owner{Group: "web", Key: web(0), Name: "data"}
		return cloud.Volume{Belonging: cloud.Belonging{ID: id, Owner: owner, State: cloud.BelongingFree, Holder: holder}}
	}
	forget := func(f *fixture) { f.s.Volumes = nil }
	for name, tt := range map[string]struct {
		changes changes
		found   []cloud.Volume
		want    string // empty if it gets none until the user says
	}{
		"the one that it had":          {changes{lost(0)}, []cloud.Volume{marked("u", ""), marked("v0", "")}, "v0"},
		"the one that its machine has": {changes{forget}, []cloud.Volume{marked("u", ""), marked("w", "m0")}, "w"},
		"no guess":                     {changes{forget}, []cloud.Volume{marked("u", ""), marked("w", "")}, ""},
		"the one that is not listed":   {changes{forget, listing("u")}, []cloud.Volume{marked("u", ""), marked("w", "")}, "w"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture("a", append(changes{stateful}, tt.changes...)...)
			f.s.ObserveBelongings(f.d, f.s.Keys(), cloud.BelongingsList{Volumes: tt.found})
			slot := f.s.Slots(f.d, web(0))[0]
			if slot.Obstacle != "" {
				slot.Volume.ID = ""
			}
			equal(t, "the volume", slot.Volume.ID, tt.want)
		})
	}
}

func TestGrowingTakesBackAKeyThatHasData(t *testing.T) {
	f := newFixture("abc", stateful, size(2))
	delete(f.s.Members, web(1))
	delete(f.s.Members, web(2))
	delete(f.s.Volumes, web(1))
	sameWords(t, "the keys", f.plan(t).Keys(), "web-0 web-2")
}

func TestAPendingMachineInAnotherZoneThanItsVolumeIsToldWhatToDo(t *testing.T) {
	elsewhere := editVolume(0, func(v *Volume) { v.Zone = "b" })
	plan := newFixture("a", stateful, status(0, Pending), volumeIs(0, cloud.BelongingFree, ""), elsewhere).plan(t)
	if len(plan.Hindered) != 1 || !strings.Contains(plan.Hindered[0].Text, "list m0 in taint_ids") {
		t.Errorf("the plan says %+v", plan.Hindered)
	}
}

func TestAHostIsForgottenOnceAnotherKeyHasIt(t *testing.T) {
	prior := newFixture("ab").s
	prior.Snapshot.ListsHosts = true
	s := prior.Clone()
	s.Put(s.Members[web(0)].Taint("gone"))
	s.noteRuns(prior)
	equal(t, "while it is free", s.Hosts[web(0)].ID, "m0")

	s.Put(Member{Key: web(2), Status: Running, Machine: Record{ID: "m0", Zone: "a"}})
	s.noteRuns(prior)
	equal(t, "afterwards", len(s.Hosts), 0)
}

func TestAVolumeGrowsWhileExistingNamesOneThatIsGivenUp(t *testing.T) {
	f := newFixture("a", stateful, existing(0, "old"), listing("old"))
	f.d.Volumes[0].SizeGiB = 20
	equal(t, "the volumes to grow", len(f.s.ToGrow(f.d)), 1)
}

func TestExistingIsNotAttachedBesideAVolumeThatTheStateLacked(t *testing.T) {
	f := newFixture("a", stateful, existing(0, "copy"))
	found := []cloud.Volume{f.s.Volumes[web(0)][0].Volume, {Belonging: cloud.Belonging{ID: "copy", State: cloud.BelongingFree}}}
	f.s.Volumes = nil
	f.s.ObserveBelongings(f.d, f.s.Keys(), cloud.BelongingsList{Volumes: found})
	if plan := f.plan(t); plan.Steps[web(0)].Equip || !strings.Contains(fmt.Sprint(plan.Hindered), "list v0 in taint_ids") {
		t.Errorf("the plan is %+v", plan)
	}
}

func TestAMemberMissesAVolumeThatADestroyHadNamed(t *testing.T) {
	f := newFixture("a", stateful, lost(0), editVolume(0, func(v *Volume) { v.Standing = Condemned }))
	gone := cloud.Volume{Belonging: cloud.Belonging{ID: "v0", State: cloud.BelongingGone}}
	f.s.ObserveBelongings(f.d, f.s.Keys(), cloud.BelongingsList{Volumes: []cloud.Volume{gone}})
	equal(t, "the action", f.plan(t).Steps[web(0)].Action, Keep)
}
