package provision_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/provision"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

// withAttachments gives each machine a floating IP, on the cloud that has them.
func (r rig) withAttachments(d group.Desired) group.Desired {
	if r.Kind == simtest.OpenStack {
		d.Base = group.NewMemberSpec(simtest.WithFloatingIP(d.Base.Spec))
	}
	return d
}

// evacuating returns a group that is spread evenly, and the configuration that empties z1.
func (r rig) evacuating(size int) (group.Desired, group.State) {
	d := r.withAttachments(r.sized("web", size))
	s := r.established(d)
	d.Evacuate = []string{"z1"}
	return d, s
}

// wantNothingLeftOver checks that the cloud has only the members' machines, and that the plan is empty.
func (r rig) wantNothingLeftOver(d group.Desired, s group.State) {
	r.Helper()
	if len(r.Remains()) != len(s.Members) || len(s.Retiring) > 0 || r.needsApply(d, s) {
		r.Errorf("the cloud has %v, and the state %+v", r.Remains(), s)
	}
}

func TestEvacuationPace(t *testing.T) {
	tests := map[string]struct {
		pace    *group.Pace
		stopped int
		// launches has the time of each, counted in boots.
		launches []int
	}{
		"running ones go one by one":   {launches: []int{0, 1, 2}},
		"stopped ones go all at once":  {stopped: 3, launches: []int{0, 0, 0}},
		"stopped ones go first":        {stopped: 2, launches: []int{0, 0, 1}},
		"batches have a pause between": {pace: &group.Pace{BatchSize: 2, Pause: pause}, launches: []int{0, 0, 31}},
		"max_per_apply is no limit":    {pace: &group.Pace{BatchSize: 1, MaxPerApply: 1}, launches: []int{0, 1, 2}},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			onEveryCloud(t, 5, func(r rig) {
				d, s := r.evacuating(9)
				d.Rolling = tt.pace
				r.setPhase(sim.Stopped, s, keysIn(s, "z1")[3-tt.stopped:]...)
				r.setBootTime(10 * time.Second)

				j := r.beginJournal()
				j.unit = 10 * time.Second
				s, report := r.apply(d, s)
				j.wantLaunchesAt(tt.launches...)
				r.wantSuccess(s, report)
				r.wantNothingLeftOver(d, s)
				for i, deleted := range j.deletes {
					// One more successor runs at each delete, beside the six in the other zones.
					if deleted.zone != "z1" || deleted.running <= 6+i {
						r.Errorf("delete %d came before its successor ran: %+v", i, j.deletes)
					}
				}
				if tt.stopped == 0 {
					j.wantFewestRunning(9)
				}
			})
		})
	}
}

func TestEvacuationEmptiesABrokenZoneInOneApply(t *testing.T) {
	lingering := map[simtest.Breakage]int{
		simtest.PoweredOff: 0, simtest.Hanging: 2, simtest.NeverDeleting: 2, simtest.DeleteErrors: 2,
	}
	for how, n := range lingering {
		t.Run(string(how), func(t *testing.T) {
			onEveryCloud(t, 3, func(r rig) {
				d, s := r.evacuating(6)
				r.BreakZone("z1", how)
				j := r.beginJournal()
				s, report := r.applyWithin(sixHours, d, s)
				j.wantLaunchesAt(0, 0)
				r.wantSpread(s, 0, 3, 3)
				r.wantSuccess(s, report)
				r.wantLingering(s, report, n)
				if j.minutes() > 5 {
					r.Errorf("the apply took %d minutes", j.minutes())
				}

				r.MendZone("z1")
				s, report = r.apply(d, s)
				r.wantSuccess(s, report)
				r.wantNothingLeftOver(d, s)
			})
		})
	}
}

func TestUnreadableZoneIsEvacuatedAndClearedWhenItReturns(t *testing.T) {
	onClouds(t, elastic, 0, func(r rig) {
		d, before := r.evacuating(6)
		r.BreakZone("z1", simtest.Unreadable)
		fresh := r.refresh(d, before)
		r.wantSpread(fresh.State, 2, 2, 2)
		if fresh.Incomplete == nil || len(fresh.Unreadable) != 2 {
			r.Errorf("the refresh could not read %v, because of %v", fresh.Unreadable, fresh.Incomplete)
		}

		j := r.beginJournal()
		s := before
		// The second apply finds the zone still down.
		for range 2 {
			var report provision.Report
			s, report = r.applyWithin(sixHours, d, s)
			r.wantSpread(s, 0, 3, 3)
			r.wantSuccess(s, report)
			r.wantLingering(s, report, 2)
		}
		if len(j.deletes) > 0 || r.launches() != 8 || j.minutes() > 10 {
			r.Errorf("%d launches and the deletes %+v, in %d minutes", r.launches(), j.deletes, j.minutes())
		}

		r.MendZone("z1")
		d.Evacuate = nil
		s, report := r.apply(d, s)
		r.wantSpread(s, 0, 3, 3)
		r.wantSuccess(s, report)
		r.wantNothingLeftOver(d, s)
	})
}

func TestGroupGrowsAwayFromAnUnreadableZone(t *testing.T) {
	onClouds(t, elastic, 0, func(r rig) {
		d := r.sized("web", 3)
		s := r.established(d)
		r.BreakZone("z1", simtest.Unreadable)
		d.Size = 7
		s, report := r.apply(d, s)
		r.wantSpread(s, 1, 3, 3)
		r.wantSuccess(s, report)
		if r.launches() != 7 {
			r.Errorf("%d launches for 7 machines", r.launches())
		}
	})
}

func TestMachineThatMustStayHoldsNobodyBack(t *testing.T) {
	reasons := map[string]func(r rig, d *group.Desired, key string){
		"pinned": func(_ rig, d *group.Desired, key string) { d.Pinned = cloud.SetOf([]string{key}) },
		"tied to the zone": func(r rig, d *group.Desired, key string) {
			d.ByKey = map[string]group.MemberSpec{key: r.want("jammy", "zones=z1")}
		},
	}
	for name, keep := range reasons {
		t.Run(name, func(t *testing.T) {
			onEveryCloud(t, 4, func(r rig) {
				d, s := r.evacuating(6)
				staying := keysIn(s, "z1")[:1]
				r.BreakZone("z1", simtest.PoweredOff)
				d.Base = r.want("noble", "")
				d.Rolling = new(group.DefaultPace())
				keep(r, &d, staying[0])

				s, report := r.apply(d, s)
				notRolled := slices.DeleteFunc(outdated(s), func(key string) bool { return key == staying[0] })
				if !slices.Equal(keysIn(s, "z1"), staying) || len(notRolled) > 0 || report.Failed(true) {
					r.Errorf("z1 has %v, and %v were not rolled: %+v", keysIn(s, "z1"), notRolled, report)
				}
			})
		})
	}
}

func TestEvacueeThatFindsNoRoomStaysAndTheOthersGo(t *testing.T) {
	c := simtest.New(simtest.MAAS, "z1", "z2")
	c.AddHosts("z1", 1, "ssd")
	c.AddHosts("z1", 2)
	simulate(t, c, func(r rig) {
		d := withKeys(r.want("jammy", ""), "a", "b", "c")
		d.ByKey["a"] = r.want("jammy", "tags=ssd")
		before := r.established(d)
		r.AddHosts("z2", 3)
		d.Evacuate = []string{"z1"}

		s, report := r.apply(d, before)
		r.wantSpread(s, 1, 2, 0)
		if len(report.Evacuation) != 1 || report.Evacuation[0].Key != "a" || !report.Failed(true) {
			r.Errorf("the report is %+v", report)
		}
		if s.Members["a"].Machine != before.Members["a"].Machine {
			r.Errorf("the member became %+v", s.Members["a"])
		}
	})
}

func TestEvacuationWithRoomForOneMovesOne(t *testing.T) {
	onEveryCloud(t, 3, func(r rig) {
		d, s := r.evacuating(6)
		r.Do(func(w *sim.World) {
			w.Zone("z2").Limit = 3
			w.Zone("z3").Full = true
		})
		s, report := r.apply(d, s)
		r.wantSpread(s, 1, 3, 2)
		if len(report.Evacuation) != 1 || len(r.Remains()) != 6 {
			r.Errorf("the cloud has %v, with the report %+v", r.Remains(), report)
		}
	})
}

func TestEvacuationEndsWhenEveryBootOfAMachineFails(t *testing.T) {
	onEveryCloud(t, 4, func(r rig) {
		d, s := r.evacuating(6)
		d.Base = r.want(sim.BrokenImage, "")
		s, report := r.apply(d, s)
		r.wantSpread(s, 2, 2, 2)
		if len(report.Evacuation) != 1 || r.launches() != 6+d.MaxAttempts || len(r.Remains()) != 6 {
			r.Errorf("after %d launches the cloud has %v, with the report %+v", r.launches(), r.Remains(), report)
		}
	})
}

func TestInterruptedEvacuationIsFinishedByTheNextApply(t *testing.T) {
	// Each returns a script that interrupts the apply.
	atCall := func(op sim.Op, fault sim.Fault) func(context.CancelFunc) sim.Script {
		return func(interrupt context.CancelFunc) sim.Script {
			return func(c sim.Call) sim.Fault {
				if c.Op != op {
					return sim.None
				}
				time.AfterFunc(time.Millisecond, interrupt)
				return fault
			}
		}
	}
	after := func(d time.Duration) func(context.CancelFunc) sim.Script {
		return func(interrupt context.CancelFunc) sim.Script {
			time.AfterFunc(d, interrupt)
			return nil
		}
	}
	stages := map[string]func(context.CancelFunc) sim.Script{
		"launch throttled":      atCall(sim.Launch, sim.Throttle),
		"launch unanswered":     atCall(sim.Launch, sim.Stall),
		"booting":               after(2 * time.Second),
		"delete throttled":      atCall(sim.Delete, sim.Throttle),
		"delete unanswered":     atCall(sim.Delete, sim.Stall),
		"old machine is dying":  after(8 * time.Second),
		"pause":                 after(13 * time.Second),
		"second batch, booting": after(17 * time.Second),
		"last delete":           after(23 * time.Second),
	}
	for name, script := range stages {
		t.Run(name, func(t *testing.T) {
			onEveryCloud(t, 4, func(r rig) {
				d, s := r.evacuating(6)
				d.Rolling = &group.Pace{BatchSize: 1, Pause: 10 * time.Second}
				r.setBootTime(4 * time.Second)
				r.setDeleteTime(6 * time.Second)
				s = r.refresh(d, s).State

				j := r.beginJournal()
				ctx, interrupt := context.WithCancel(r.Context())
				defer interrupt()
				r.SetScript(script(interrupt))
				s, report, err := r.process().Update(ctx, d, s)
				r.SetScript(nil)
				if err != nil || !errors.Is(report.Stopped, context.Canceled) || !s.Healthy(nil) {
					r.Fatalf("the interrupted apply gave %+v, %+v, %v", s.Members, report, err)
				}

				r.setBootTime(0)
				r.setDeleteTime(0)
				s, report = r.apply(d, s)
				r.wantSpread(s, 0, 3, 3)
				r.wantSuccess(s, report)
				r.wantNothingLeftOver(d, s)
				j.wantFewestRunning(6)
			})
		})
	}
}

func TestStoppedEvacueesAllLeaveWithQuotaForOneMore(t *testing.T) {
	onClouds(t, elastic, 0, func(r rig) {
		d, s := r.evacuating(15)
		r.BreakZone("z1", simtest.PoweredOff)
		r.Do(func(w *sim.World) { w.Quota = 16 })
		r.setDeleteTime(time.Second)
		s, report := r.apply(d, s)
		r.wantSuccess(s, report)
	})
}

func TestEvacuatedZoneDoesNotCountTowardsTheSkew(t *testing.T) {
	onEveryCloud(t, 5, func(r rig) {
		d, s := r.evacuating(6)
		d.MaxSkew = 1
		s, report := r.apply(d, s)
		r.wantSpread(s, 0, 3, 3)
		r.wantSuccess(s, report)
	})
}

func TestEvacuationEndsWhenEveryBootOfAMachineHangs(t *testing.T) {
	onClouds(t, []simtest.Kind{simtest.AWS}, 0, func(r rig) {
		d, s := r.evacuating(6)
		r.setBootTime(99 * time.Hour)
		j := r.beginJournal()
		_, report := r.applyWithin(sixHours, d, s)
		if len(report.Evacuation) != 1 {
			r.Errorf("after %d minutes and %d launches: %s", j.minutes(), r.launches()-6, told(report.Evacuation))
		}
	})
}

func TestEvacueeWithOneFailedBootAndThenNoRoomHoldsNobodyBack(t *testing.T) {
	simulate(t, simtest.Roomy(simtest.AWS, 0), func(r rig) {
		d, s := r.evacuating(6)
		r.setBootTime(10 * time.Second)
		r.Do(func(w *sim.World) {
			w.Zone("z2").FailBoots = 1
			w.Zone("z3").Full = true
		})
		time.AfterFunc(5*time.Second, func() { r.Do(func(w *sim.World) { w.Zone("z2").Full = true }) })
		_, report := r.apply(d, s)
		if len(report.Evacuation) != 2 {
			r.Errorf("both machines should have been tried: %s", told(report.Evacuation))
		}
	})
}

func TestTriggerDoesNotDelayAnEvacuation(t *testing.T) {
	simulate(t, simtest.Roomy(simtest.AWS, 0), func(r rig) {
		d := r.sized("web", 3)
		d.Base = triggered(d.Base, "old")
		s := r.established(d)
		r.BreakZone("z1", simtest.PoweredOff)
		r.setBootTime(10 * time.Minute)
		d.Evacuate = []string{"z1"}
		d.ByKey = map[string]group.MemberSpec{keysIn(s, "z2")[0]: triggered(d.Base, "new")}
		j := r.beginJournal()
		evacuee := keysIn(s, "z1")[0]
		began := time.Now()
		s, _ = r.apply(d, s)
		j.wantLaunchesAt(0, 10)
		if waited := s.Members[evacuee].Machine.Since.Sub(began); waited > time.Minute {
			r.Errorf("the evacuee was launched after %v", waited)
		}
	})
}

func TestFailedKeyThatCannotLeaveAnEvacuatedZoneIsKeptAndHoldsNoRoll(t *testing.T) {
	simulate(t, simtest.Roomy(simtest.OpenStack, 0), func(r rig) {
		d := r.sized("web", 2)
		d.Base = r.want("jammy", "zones=z1")
		d.ByKey = map[string]group.MemberSpec{"web-1": r.want("jammy", "zones=z3")}
		s, _ := r.create(d)
		failed := s.Members["web-1"].Machine.ID
		confined := failed
		r.Do(func(w *sim.World) { w.Machine(confined).Phase = sim.Failed })
		d.Evacuate = []string{"z3"}
		d.Rolling = new(group.DefaultPace())

		for _, image := range []string{"noble", "jammy"} {
			d.Base = r.want(image, "zones=z1")
			s, _ = r.apply(d, s)
			if s.Members["web-0"].Outdated || s.Members["web-1"].Machine.ID != confined {
				r.Errorf("after the roll to %s: %+v", image, s.Members)
			}
			// The second time it has no machine at all.
			r.Do(func(w *sim.World) { w.Machine(failed).Phase = sim.Gone })
			confined = ""
		}
	})
}

// slowListings answers a listing some time after it was read.
type slowListings struct{ cloud.Driver }

func (s slowListings) List(ctx context.Context, query cloud.Query) ([]cloud.Machine, error) {
	machines, err := s.Driver.List(ctx, query)
	if !query.Poll {
		_ = cloud.Sleep(ctx, 2*time.Minute)
	}
	return machines, err
}

func TestMachineThatComesUpDuringAListingDoesNotEndAnEvacuation(t *testing.T) {
	simulate(t, simtest.Roomy(simtest.AWS, 0), func(r rig) {
		d := r.sized("web", 6)
		s, _ := r.create(d)
		// The new key, which is launched first, comes up during the listing before the second batch.
		r.SetScript(func(sim.Call) sim.Fault {
			r.Do(func(w *sim.World) {
				w.BootTime = 7 * time.Minute
				if len(w.Machines) == 6 {
					w.BootTime = 10*time.Minute + 30*time.Second
				}
			})
			return sim.None
		})
		d.Size = 7
		d.Evacuate = []string{"z3"}
		driver, err := r.Driver(r.Context())
		if err != nil {
			r.Fatal(err)
		}
		s, report, err := provision.New(slowListings{driver}).Update(r.hour(), d, r.refresh(d, s).State)
		if err != nil || len(report.Evacuation) > 0 || s.ZoneCounts()["z3"] > 0 {
			r.Errorf("the evacuation left %v, with %q", s.ZoneCounts(), told(report.Evacuation))
		}
	})
}

func TestPinnedMachineInAnEvacuatedZoneGetsTheAddressThatItAwaits(t *testing.T) {
	onClouds(t, []simtest.Kind{simtest.OpenStack}, 0, func(r rig) {
		d := r.withAttachments(r.sized("web", 1))
		r.setBootTime(time.Minute)
		s, _ := r.createWithin(time.Second, d)
		time.Sleep(time.Hour)
		d.Pinned = cloud.SetOf([]string{"web-0"})
		d.Evacuate = []string{s.Members["web-0"].Machine.Zone}
		after, _ := r.apply(d, s)
		member := after.Members["web-0"]
		if member.Status != group.Running || member.Machine.ID != s.Members["web-0"].Machine.ID {
			r.Errorf("the member is %+v; want the same machine, running", member)
		}
	})
}
