package provision_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

func TestListedMachineIsRebuiltOnceAndItsHostIsNotUsedAgain(t *testing.T) {
	onEveryCloud(t, 2, func(r rig) {
		d := r.sized("web", 3)
		s := r.established(d)
		bad := s.Members["web-1"].Machine.ID
		d.TaintIDs = cloud.SetOf([]string{bad})
		for range 2 {
			s, _ = r.apply(d, s)
		}
		r.wantSpread(s, 1, 1, 1)
		if s.Members["web-1"].Machine.ID == bad || r.launches() != 4 {
			r.Errorf("after %d launches, web-1 is %+v", r.launches(), s.Members["web-1"])
		}

		d.Size = 6
		r.apply(d, s)
		for _, m := range r.Machines() {
			if m.ID == bad {
				r.Errorf("%s was used again", bad)
			}
		}
	})
}

func TestImageThatPowersOffCostsOneBatchHoweverOftenItIsApplied(t *testing.T) {
	for _, surge := range []bool{true, false} {
		t.Run(fmt.Sprint("surge=", surge), func(t *testing.T) {
			onClouds(t, []simtest.Kind{simtest.OpenStack, simtest.AWS}, 0, func(r rig) {
				good := r.sized("web", 3)
				s := r.established(good)
				r.SetScript(func(sim.Call) sim.Fault {
					r.Do(func(w *sim.World) {
						for _, m := range w.Machines {
							if m.Image == "noble" && m.Phase == sim.Running && time.Since(m.Launched) >= time.Minute {
								m.Phase = sim.Stopped
							}
						}
					})
					return sim.None
				})
				for range 4 {
					s, _ = r.apply(r.rolling(surge), s)
				}
				if running := r.refresh(good, s).State.Count(group.Running); running != 2 {
					r.Errorf("%d machines run after four applies; want 2", running)
				}
				s, _ = r.apply(good, s)
				r.wantSpread(s, 1, 1, 1)
			})
		})
	}
}

func TestMachineStoppedAfterItsRollFinishedIsLeftAlone(t *testing.T) {
	simulate(t, simtest.Roomy(simtest.AWS, 0), func(r rig) {
		s := r.established(r.sized("web", 3))
		d := r.rolling(true)
		d.Rolling.MaxPerApply = 2
		for range 2 {
			s, _ = r.apply(d, s)
		}
		stopped := s.Members["web-0"].Machine.ID
		r.Do(func(w *sim.World) { w.Machine(stopped).Phase = sim.Stopped })
		s, _ = r.apply(r.sized("web", 3), s)
		if got := s.Members["web-0"]; got.Machine.ID != stopped || got.Status != group.Stopped {
			r.Errorf("web-0 became %+v", got)
		}
	})
}

func TestCanaryOfARollThatWasGivenUpIsLeftAloneWhenStopped(t *testing.T) {
	simulate(t, simtest.Roomy(simtest.AWS, 0), func(r rig) {
		old := r.sized("web", 3)
		d := r.rolling(true)
		d.Rolling.MaxPerApply = 1
		s, _ := r.apply(d, r.established(old))
		s, _ = r.apply(old, s)
		r.Do(func(w *sim.World) { w.Machines[3].Phase = sim.Stopped })
		r.apply(old, s)
		if r.launches() != 4 {
			r.Errorf("the stopped machine was rebuilt")
		}
	})
}

func TestRollHaltsOnAStoppedMachineThatAKilledApplyBuilt(t *testing.T) {
	simulate(t, simtest.Roomy(simtest.AWS, 0), func(r rig) {
		good := r.sized("web", 3)
		saved := r.established(good)
		d := r.rolling(true)
		d.Rolling.MaxPerApply = 1
		r.apply(d, saved) // Its state is lost.
		r.Do(func(w *sim.World) { w.Machines[3].Phase = sim.Stopped })
		time.Sleep(time.Hour)

		s, _ := r.apply(d, saved)
		if running := s.Count(group.Running); running != 2 || r.launches() != 4 {
			r.Errorf("%d machines run after %d launches; want 2 after 4", running, r.launches())
		}
		s, _ = r.apply(good, s)
		r.wantSpread(s, 1, 1, 1)
	})
}

func TestStoppedMachineThatAnOldStateLacksIsLeftAloneUnlessARollIsUnfinished(t *testing.T) {
	for _, hasRoll := range []bool{false, true} {
		t.Run(fmt.Sprint("rolling_update=", hasRoll), func(t *testing.T) {
			simulate(t, simtest.Roomy(simtest.AWS, 0), func(r rig) {
				old := r.established(r.sized("web", 3))
				d := r.rolling(true)
				if !hasRoll {
					d.Rolling = nil
					d.TaintIDs = cloud.SetOf([]string{old.Members["web-0"].Machine.ID})
				}
				latest, _ := r.apply(d, old)
				r.setPhase(sim.Stopped, latest, "web-0")
				time.Sleep(time.Hour)

				s, _ := r.apply(d, old)
				d.Base = r.want("noble", "cores=2")
				s, _ = r.apply(d, s)
				if got := s.Members["web-0"]; got.Machine.ID != latest.Members["web-0"].Machine.ID {
					r.Errorf("web-0 became %+v", got)
				}
			})
		})
	}
}
