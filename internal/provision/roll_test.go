package provision_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/provision"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

func TestRollInPlaceKeepsItsFloor(t *testing.T) {
	tests := map[string]struct {
		minHealthy         *int
		batchSize, stopped int
		// launches has the minute of each, with a pause of ten between batches.
		launches []int
		fewest   int
		hold     *provision.Hold
	}{
		"unset, one machine is left":    {batchSize: 4, launches: []int{0, 0, 0, 10}, fewest: 1},
		"unset, the last one is kept":   {batchSize: 1, stopped: 3, hold: &provision.Hold{Running: 1}},
		"zero lets all go":              {minHealthy: new(0), batchSize: 4, launches: []int{0, 0, 0, 0}, fewest: 0},
		"batches shrink":                {minHealthy: new(2), batchSize: 3, launches: []int{0, 0, 10, 10}, fewest: 2},
		"batches do not grow":           {minHealthy: new(1), batchSize: 2, launches: []int{0, 0, 10, 10}, fewest: 2},
		"stopped machines do not count": {minHealthy: new(1), batchSize: 2, stopped: 2, launches: []int{0, 10}, fewest: 1},
		"capped at one below the size":  {minHealthy: new(9), batchSize: 4, launches: []int{0, 10, 20, 30}, fewest: 3},
		"set, and reached by a stopped one": {
			minHealthy: new(3), batchSize: 1, stopped: 1, hold: &provision.Hold{Running: 3},
		},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			onEveryCloud(t, 4, func(r rig) {
				d, s := r.inPlaceInOneZone(4)
				d.MinHealthy = tt.minHealthy
				d.Rolling.BatchSize = tt.batchSize
				r.setPhase(sim.Stopped, s, s.Keys()[:tt.stopped]...)
				d.Rolling.Pause = 10 * time.Minute
				r.setBootTime(time.Second)

				j := r.beginJournal()
				_, report := r.apply(d, s)
				j.wantLaunchesAt(tt.launches...)
				if !reflect.DeepEqual(report.RollHeld, tt.hold) || report.Failed(true) {
					r.Errorf("the roll is held by %+v, with the report %+v; want %+v", report.RollHeld, report, tt.hold)
				}
				if tt.hold == nil {
					j.wantFewestRunning(tt.fewest)
				} else if len(j.deletes) > 0 {
					r.Errorf("a held roll deleted %+v", j.deletes)
				}
			})
		})
	}
}

func TestGroupOfOneIsRolledInPlace(t *testing.T) {
	onEveryCloud(t, 1, func(r rig) {
		d, s := r.inPlaceInOneZone(1)
		d.MinHealthy = new(1)
		s, report := r.apply(d, s)
		r.wantRolled(s, report)
	})
}

func (r rig) wantRolled(s group.State, report provision.Report) {
	r.Helper()
	r.wantSuccess(s, report)
	if len(outdated(s)) > 0 || len(r.Remains()) != len(s.Members) {
		r.Errorf("%v are outdated, and the cloud has %v", outdated(s), r.Remains())
	}
}

func TestFloorDoesNotHoldASurge(t *testing.T) {
	onEveryCloud(t, 2, func(r rig) {
		s := r.established(r.sized("web", 3))
		r.setPhase(sim.Stopped, s, "web-1", "web-2")
		j := r.beginJournal()
		s, report := r.apply(r.rolling(true), s)
		j.wantFewestRunning(1)
		if report.RollHeld != nil || s.Members["web-0"].Outdated {
			r.Errorf("%v are outdated, with the report %+v", outdated(s), report)
		}
	})
}

func TestMachineThatFailsDuringARollHoldsIt(t *testing.T) {
	onEveryCloud(t, 2, func(r rig) {
		before := r.established(r.sized("web", 3))
		time.AfterFunc(pause/2, func() { r.setPhase(sim.Failed, before, "web-2") })
		s, report := r.apply(r.rolling(false), before)
		if !reflect.DeepEqual(report.RollHeld, &provision.Hold{Unsound: []string{"web-2"}}) || len(outdated(s)) != 2 {
			r.Errorf("the roll is held by %+v, with %v outdated", report.RollHeld, outdated(s))
		}
	})
}

func TestRollTakesOneZoneAtATime(t *testing.T) {
	onEveryCloud(t, 5, func(r rig) {
		s := r.established(r.sized("web", 9))
		d := r.rolling(true)
		d.Size = 9
		d.Rolling.BatchSize = 2
		j := r.beginJournal()
		r.wantRolled(r.apply(d, s))
		j.wantLaunchesAt(0, 0, 5, 10, 10, 15, 20, 20, 25)
		for i, deleted := range j.deletes {
			if firstOfZone := j.deletes[i-i%3]; deleted.zone != firstOfZone.zone {
				r.Fatalf("the deletes were %+v", j.deletes)
			}
		}
	})
}

func TestSurgeWithRoomForOneMoreRollsAWholeBatch(t *testing.T) {
	for _, batchSize := range []int{2, 3} {
		t.Run(fmt.Sprint("batch_size=", batchSize), func(t *testing.T) {
			onEveryCloud(t, 7, func(r rig) {
				d, s := r.inPlaceInOneZone(6)
				d.Rolling = &group.Pace{BatchSize: batchSize, Surge: true}
				r.Do(func(w *sim.World) { w.Quota = 7 })
				r.setBootTime(time.Second)
				r.setDeleteTime(time.Second)
				j := r.beginJournal()
				r.wantRolled(r.apply(d, s))
				j.wantFewestRunning(6)
			})
		})
	}
}

func TestSurgeStopsAtABrokenZoneAndKeepsTheOldMachine(t *testing.T) {
	onEveryCloud(t, 4, func(r rig) {
		before := r.established(r.sized("web", 3))
		r.BreakZone("z1", simtest.FailingBoots)
		s, report := r.apply(r.rolling(true), before)
		r.wantSpread(s, 1, 1, 1)
		if len(report.Roll) != 1 || !slices.Contains(outdated(s), keysIn(before, "z1")[0]) {
			r.Errorf("%v are outdated, with the report %+v", outdated(s), report)
		}
	})
}

func TestSuccessorInPlaceLeavesABrokenZone(t *testing.T) {
	onEveryCloud(t, 4, func(r rig) {
		s := r.established(r.sized("web", 3))
		r.BreakZone("z1", simtest.FailingBoots)
		s, report := r.apply(r.rolling(false), s)
		r.wantRolled(s, report)
		if len(keysIn(s, "z1")) > 0 {
			r.Errorf("the group is spread %v", s.ZoneCounts())
		}
	})
}

func triggered(spec group.MemberSpec, value string) group.MemberSpec {
	spec.Trigger = group.HashTrigger(value)
	return spec
}

// Only one of the two hosts suits db, and either suits web.
func TestVacatedHostIsHeldAgainstOtherGroups(t *testing.T) {
	changes := map[string]func(r rig, d *group.Desired, constraints string){
		"roll": func(r rig, d *group.Desired, constraints string) {
			d.Base = r.want("noble", constraints)
			d.Rolling = &group.Pace{BatchSize: 1}
		},
		"trigger": func(_ rig, d *group.Desired, _ string) { d.Base = triggered(d.Base, "new") },
	}
	for name, change := range changes {
		for seed := range uint64(20) {
			t.Run(fmt.Sprintf("%s/%d", name, seed), func(t *testing.T) {
				c := simtest.New(simtest.MAAS, "z1")
				c.AddHosts("z1", 1, "ssd")
				c.AddHosts("z1", 1)
				simulate(t, c, func(r rig) {
					p := r.process()
					var updates []func()
					for _, g := range []struct{ name, constraints string }{{"db", "tags=ssd"}, {"web", ""}} {
						d := r.sized(g.name, 1)
						d.Base = triggered(r.want("jammy", g.constraints), "old")
						s := r.established(d)
						change(r, &d, g.constraints)
						s = r.refresh(d, s).State
						updates = append(updates, func() {
							s, report, err := p.Update(r.Context(), d, s)
							if err != nil {
								r.Error(err)
							}
							r.wantSuccess(s, report)
						})
					}
					r.setDeleteTime(5 * time.Second)
					r.SetScript(latency(rand.New(rand.NewPCG(seed, 0))))

					var groups sync.WaitGroup
					for _, update := range updates {
						groups.Go(update)
					}
					groups.Wait()
					if r.launches() != 4 {
						r.Errorf("%d launches; want two for each group", r.launches())
					}
				})
			})
		}
	}
}

func TestTriggerKeepsAMachineWhoseSuccessorHasNoPlace(t *testing.T) {
	simulate(t, simtest.Roomy(simtest.MAAS, 1), func(r rig) {
		r.MAAS.DefineTags("ssd")
		d := r.sized("web", 1)
		d.Base = triggered(d.Base, "old")
		before := r.established(d)
		d.Base = triggered(r.want("jammy", "tags=ssd"), "new")

		j := r.beginJournal()
		s, report := r.apply(d, before)
		if len(report.Rebuild) != 1 || report.Rebuild[0].Setback != provision.NoPlace || !report.Failed(true) {
			r.Errorf("the report is %+v", report)
		}
		if len(j.deletes) > 0 || s.Members["web-0"].Machine != before.Members["web-0"].Machine {
			r.Errorf("after the deletes %+v the member is %+v", j.deletes, s.Members["web-0"])
		}

		r.AddHosts("z2", 1, "ssd")
		s, report = r.apply(d, s)
		r.wantRolled(s, report)
		r.wantSpread(s, 0, 1, 0)
	})
}

func TestSurgeHasOnlyOneBatchOfExtraMachinesWhileDeletesAreSlow(t *testing.T) {
	simulate(t, simtest.Roomy(simtest.AWS, 0), func(r rig) {
		s, _ := r.create(r.sized("web", 3))
		most := 0
		r.Do(func(w *sim.World) {
			w.DeleteTime = time.Minute
			w.OnDelete = func(w *sim.World, _ *sim.Machine) { most = max(most, w.Used(r.Owner)) }
		})
		d := r.rolling(true)
		d.Rolling.Pause = 0
		s, _ = r.apply(d, s)
		r.wantSpread(s, 1, 1, 1)
		if most != 4 {
			r.Errorf("%d machines existed at once; want 4", most)
		}
	})
}

func TestRollWhoseOldMachinesAreLockedAddsOneBatchHoweverOftenItIsApplied(t *testing.T) {
	for batchSize := 1; batchSize <= 2; batchSize++ {
		t.Run(fmt.Sprint("batch_size=", batchSize), func(t *testing.T) {
			onEveryCloud(t, 4, func(r rig) {
				s := r.established(r.sized("web", 6))
				setLocks := func(locked bool) {
					r.Do(func(w *sim.World) {
						for _, m := range w.Machines[:6] {
							m.Locked = locked
						}
					})
				}
				setLocks(true)
				d := r.rolling(true)
				d.Size = 6
				d.Rolling.BatchSize = batchSize
				for range 5 {
					s, _ = r.apply(d, s)
				}
				if got := len(r.Machines()); got != 6+batchSize {
					r.Errorf("there are %d machines after five applies; want %d", got, 6+batchSize)
				}

				setLocks(false)
				s, report := r.apply(d, s)
				r.wantSuccess(s, report)
				if len(r.Machines()) != 6 || len(outdated(s)) > 0 {
					r.Errorf("once unlocked, there are %d machines, and %v are outdated", len(r.Machines()), outdated(s))
				}
			})
		})
	}
}

func TestRepairsGetThePauseBeforeARollGoesOn(t *testing.T) {
	onEveryCloud(t, 4, func(r rig) {
		s := r.established(r.sized("web", 3))
		r.Do(func(w *sim.World) { w.Deaths = map[string]sim.Death{"noble": {After: pause / 2, Phase: sim.Failed}} })
		for range 3 {
			s, _ = r.apply(r.rolling(true), s)
			time.Sleep(pause)
		}
		if left := outdated(s); len(left) != 2 {
			r.Errorf("only %v have the old image; want all but one batch", left)
		}
	})
}
