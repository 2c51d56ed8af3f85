package provision_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud/maas"
	"github.com/zoned/terraform-provider-zoned/internal/failover"
	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/provision"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

// This file has the table "Deletes that hang" of the guide to zone outages.

// sixHours is the default timeout of an update.
const sixHours = 6 * time.Hour

// withKeys is a group of the given members, all of one spec.
func withKeys(spec group.MemberSpec, keys ...string) group.Desired {
	d := group.Desired{Name: "web", Base: spec, ByKey: map[string]group.MemberSpec{}, MaxAttempts: group.DefaultAttempts}
	for _, key := range keys {
		d.ByKey[key] = spec
	}
	return d
}

// wantLingering checks that so many deletes are unfinished, which is a warning and no error.
func (r rig) wantLingering(s group.State, report provision.Report, n int) {
	r.Helper()
	if len(s.Retiring) != n || len(report.Lingering) != n || len(report.Unremoved) > 0 {
		r.Errorf("retiring %+v, with the report %+v; want %d lingering", s.Retiring, report, n)
	}
}

func TestHungDeleteHoldsNoLaunchThatDoesNotNeedItsRoom(t *testing.T) {
	onEveryCloud(t, 4, func(r rig) {
		s := r.established(r.sized("web", 3))
		r.BreakZone("z1", simtest.Hanging)
		keys := slices.Concat(keysIn(s, "z2"), keysIn(s, "z3"), []string{"new-a", "new-b"})
		d := withKeys(r.want("jammy", "zones=^z1"), keys...)

		j := r.beginJournal()
		s, report := r.applyWithin(sixHours, d, s)
		j.wantLaunchesAt(0, 0)
		j.wantEndAt(5)
		r.wantSuccess(s, report)
		r.wantLingering(s, report, 1)
		if !r.needsApply(d, s) {
			r.Error("the plan is empty while a machine is retiring")
		}

		r.MendZone("z1")
		s, report = r.apply(d, s)
		r.wantLingering(s, report, 0)
		if r.needsApply(d, s) || len(r.Remains()) != 4 {
			r.Errorf("once the zone is back, the cloud has %v and the state %+v", r.Remains(), s)
		}
	})
}

func TestFailedMachineInADeadZoneIsRepairedAtOnce(t *testing.T) {
	onEveryCloud(t, 4, func(r rig) {
		d := r.sized("web", 3)
		s := r.established(d)
		r.BreakZone("z1", simtest.Hanging)
		r.setPhase(sim.Failed, s, keysIn(s, "z1")...)
		d.Base = r.want("jammy", "zones=^z1")

		j := r.beginJournal()
		s, report := r.applyWithin(sixHours, d, s)
		j.wantLaunchesAt(0)
		r.wantSuccess(s, report)
		if j.minutes() > 5 || len(keysIn(s, "z1")) > 0 {
			r.Errorf("after %d minutes the group is spread %v", j.minutes(), s.ZoneCounts())
		}
	})
}

func TestLaunchWaitsForTheHostOfARemoval(t *testing.T) {
	const never = 99 * time.Hour
	tests := map[string]struct {
		deleteTime         time.Duration
		erase, hostToSpare bool
		launches           []int
		end                int
		zone               string
	}{
		"the best place, freed in time": {
			deleteTime: 3 * time.Minute, hostToSpare: true, launches: []int{3}, end: 3, zone: "z1",
		},
		"the best place, for 5 minutes":  {deleteTime: never, hostToSpare: true, launches: []int{5}, end: 5, zone: "z2"},
		"the only place, freed late":     {deleteTime: 12 * time.Minute, launches: []int{12}, end: 12, zone: "z1"},
		"the only place, for 15 minutes": {deleteTime: never, end: 15},
		"the best place, being erased": {
			deleteTime: time.Hour, erase: true, hostToSpare: true, launches: []int{5}, end: 5, zone: "z2",
		},
		"the only place, being erased": {
			deleteTime: 20 * time.Minute, erase: true, launches: []int{20}, end: 20, zone: "z1",
		},
		"the only place, erased for ever": {deleteTime: never, erase: true, end: 185},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			simulate(t, simtest.Roomy(simtest.MAAS, 1), func(r rig) {
				spec := r.want("jammy", "")
				s := r.established(withKeys(spec, "a", "b", "c"))
				if tt.hostToSpare {
					r.AddHosts("z2", 1)
				}
				r.setDeleteTime(tt.deleteTime)
				d := withKeys(spec, slices.Concat(keysIn(s, "z2"), keysIn(s, "z3"), []string{"new"})...)
				d.Settings = maas.Settings{Erase: tt.erase}

				j := r.beginJournal()
				s, report := r.applyWithin(sixHours, d, s)
				j.wantLaunchesAt(tt.launches...)
				j.wantEndAt(tt.end)
				if s.Members["new"].Machine.Zone != tt.zone || report.Failed(s.Healthy(nil)) != (tt.zone == "") {
					r.Errorf("the new member is %+v, and the report %+v", s.Members["new"], report)
				}
			})
		})
	}
}

func TestLaunchWaitsFifteenMinutesForTheQuotaOfARemoval(t *testing.T) {
	for deleteTime, end := range map[time.Duration]int{12 * time.Minute: 12, 99 * time.Hour: 15} {
		t.Run(deleteTime.String(), func(t *testing.T) {
			onClouds(t, elastic, 0, func(r rig) {
				spec := r.want("jammy", "")
				s := r.established(withKeys(spec, "a", "b"))
				r.Do(func(w *sim.World) { w.Quota = 2 })
				r.setDeleteTime(deleteTime)

				j := r.beginJournal()
				s, report := r.applyWithin(sixHours, withKeys(spec, "a", "new"), s)
				j.wantEndAt(end)
				if end < 15 {
					r.wantSuccess(s, report)
				} else if !slices.Contains(causesOf(report.Unfinished), failover.Quota) {
					r.Errorf("the report is %+v", report)
				}
			})
		})
	}
}

// inPlaceInOneZone returns a group in z1, and the configuration that rolls it with no surge.
func (r rig) inPlaceInOneZone(size int) (group.Desired, group.State) {
	d := r.sized("web", size)
	d.Base = r.want("jammy", "zones=z1")
	s := r.established(d)
	d.Base = r.want("noble", "zones=z1")
	d.Rolling = &group.Pace{BatchSize: 1}
	return d, s
}

func TestReplacementInPlaceWaitsForOnlyTheFirstHungDeleteOfAZone(t *testing.T) {
	onEveryCloud(t, 6, func(r rig) {
		d, s := r.inPlaceInOneZone(3)
		r.BreakZone("z1", simtest.NeverDeleting)
		j := r.beginJournal()
		s, report := r.applyWithin(sixHours, d, s)
		j.wantLaunchesAt(5, 5, 5)
		r.wantSuccess(s, report)
		r.wantLingering(s, report, 3)
	})
}

func TestReplacementInPlaceWaitsWhileItsHostIsErased(t *testing.T) {
	simulate(t, simtest.Roomy(simtest.MAAS, 2), func(r rig) {
		d, s := r.inPlaceInOneZone(1)
		d.Settings = maas.Settings{Erase: true}
		r.setDeleteTime(20 * time.Minute)
		j := r.beginJournal()
		s, report := r.applyWithin(sixHours, d, s)
		j.wantLaunchesAt(20)
		r.wantSuccess(s, report)
	})
}

func TestRollEmptiesAnExcludedZoneWhoseDeletesHang(t *testing.T) {
	for _, surge := range []bool{true, false} {
		t.Run(fmt.Sprint("surge=", surge), func(t *testing.T) {
			onEveryCloud(t, 4, func(r rig) {
				d := r.sized("web", 6)
				s := r.established(d)
				r.BreakZone("z1", simtest.Hanging)
				d.Base = r.want("jammy", "zones=^z1")
				d.Rolling = &group.Pace{BatchSize: 1, Surge: surge}

				j := r.beginJournal()
				s, report := r.applyWithin(sixHours, d, s)
				j.wantLaunchesAt(0, 0)
				j.wantEndAt(5)
				r.wantSpread(s, 0, 3, 3)
				r.wantSuccess(s, report)
				r.wantLingering(s, report, 2)
			})
		})
	}
}

func TestUnansweredDeleteIsAnErrorOutsideAnEvacuation(t *testing.T) {
	onEveryCloud(t, 1, func(r rig) {
		spec := r.want("jammy", "")
		s := r.established(withKeys(spec, "a", "b", "c"))
		r.BreakZone("z1", simtest.DeleteErrors)
		s, report := r.apply(withKeys(spec, keysIn(s, "z2")...), s)
		if len(report.Unremoved) != 1 || len(s.Retiring) != 1 || !report.Failed(true) {
			r.Errorf("retiring %+v, with the report %+v", s.Retiring, report)
		}
	})
}

func TestDestroyWaitsForAHungDeleteUntilItsTimeout(t *testing.T) {
	onEveryCloud(t, 1, func(r rig) {
		s := r.established(r.sized("web", 3))
		r.BreakZone("z1", simtest.NeverDeleting)
		j := r.beginJournal()
		left, err := r.process().Destroy(r.within(20*time.Minute), s, nil)
		j.wantEndAt(20)
		if err == nil || len(left.Machines()) != 1 || len(r.Remains()) != 1 {
			r.Errorf("got %+v, %v, with %v in the cloud", left, err, r.Remains())
		}
	})
}

func TestDestroyWithAnUnreadableZoneRemovesWhatItCanAndFails(t *testing.T) {
	onClouds(t, elastic, 0, func(r rig) {
		s := r.established(r.withAttachments(r.sized("web", 3)))
		r.BreakZone("z1", simtest.Unreadable)
		j := r.beginJournal()
		left, err := r.process().Destroy(r.hour(), s, nil)
		if _, ok := errors.AsType[*provision.NotDestroyed](err); !ok || j.minutes() > 6 {
			r.Errorf("after %d minutes the error is %v", j.minutes(), err)
		}
		if !slices.Equal(left.Keys(), keysIn(s, "z1")) || len(r.Machines()) != 1 {
			r.Errorf("the state has %v, and the cloud %v", left.Keys(), r.Remains())
		}

		r.MendZone("z1")
		if _, err := r.process().Destroy(r.hour(), left, nil); err != nil || len(r.Remains()) > 0 {
			r.Errorf("the second destroy gave %v and left %v", err, r.Remains())
		}
	})
}

func TestEndOfTheApplyDoesNotWaitInAZoneWhereADeleteHasHung(t *testing.T) {
	onEveryCloud(t, 6, func(r rig) {
		d, s := r.inPlaceInOneZone(2)
		r.BreakZone("z1", simtest.NeverDeleting)
		j := r.beginJournal()
		r.applyWithin(sixHours, d, s)
		j.wantEndAt(5)
	})
}

func TestHungDeleteHoldsNoLaunchThatALooseMaxSkewAllows(t *testing.T) {
	simulate(t, simtest.Roomy(simtest.MAAS, 1), func(r rig) {
		spec := r.want("jammy", "")
		s := r.established(withKeys(spec, "a", "b", "c"))
		r.AddHosts("z2", 1)
		r.BreakZone("z1", simtest.NeverDeleting)
		d := withKeys(spec, slices.Concat(keysIn(s, "z2"), keysIn(s, "z3"), []string{"new-a", "new-b"})...)
		d.MaxSkew = 5
		j := r.beginJournal()
		r.applyWithin(sixHours, d, s)
		j.wantLaunchesAt(0)
	})
}

func TestKeyThatIsDownWaitsOutItsOwnSlowDelete(t *testing.T) {
	onEveryCloud(t, 1, func(r rig) {
		d := r.sized("web", 1)
		d.Base = r.want("jammy", "zones=z1")
		s, _ := r.create(d)
		r.Do(func(w *sim.World) {
			w.DeleteTime = 20 * time.Minute
			w.Quota = 1
		})
		d.Base = r.want("noble", "zones=z1")
		d.Rolling = &group.Pace{BatchSize: 1}
		s, _ = r.apply(d, s)
		r.wantSpread(s, 1, 0, 0)
	})
}

func TestFailedMachineWithAChangedTriggerDoesNotWaitForItsDelete(t *testing.T) {
	onClouds(t, []simtest.Kind{simtest.MAAS, simtest.OpenStack}, 2, func(r rig) {
		d := r.sized("web", 3)
		d.Base = triggered(d.Base, "old")
		s := r.established(d)
		key := keysIn(s, "z1")[0]
		r.Do(func(w *sim.World) { w.Machine(s.Members[key].Machine.ID).Phase = sim.Failed })
		r.BreakZone("z1", simtest.DeleteErrors)
		d.ByKey = map[string]group.MemberSpec{key: triggered(d.Base, "new")}
		d.Evacuate = []string{"z1"}
		j := r.beginJournal()
		s, report := r.apply(d, s)
		r.wantSuccess(s, report)
		j.wantLaunchesAt(0)
	})
}
