package provision_test

import (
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

func TestPendingMachineThatCameUpInAnotherZoneIsNotDestroyedUnnamed(t *testing.T) {
	onEveryCloud(t, 2, func(r rig) {
		r.setBootTime(10 * time.Minute)
		d := r.sizedInOneZone("web", 1)
		s, _, _ := r.process().Create(r.within(time.Minute), d)
		s = r.refresh(d, s).State
		id := s.Members["web-0"].Machine.ID

		time.Sleep(time.Hour)
		r.Do(func(w *sim.World) {
			w.Machine(id).Zone = "z2"
			if host := w.Host(id); host != nil {
				host.Zone = "z2"
			}
		})
		s, _, err := r.process().Update(r.hour(), d, s)
		got := s.Members["web-0"]
		if err != nil || got.Machine.ID != id || got.Status != group.Running || !got.Outdated || r.launches() != 1 {
			r.Errorf("after %d launches: %+v, %v", r.launches(), got, err)
		}
	})
}

func TestHealthyIsOnlyWhatTheApplyJustSaw(t *testing.T) {
	onEveryCloud(t, 1, func(r rig) {
		s := r.established(r.sized("web", 3))
		d := r.sized("web", 2)
		d.RemoveFirst = cloud.SetOf([]string{"web-2"})
		r.Do(func(w *sim.World) { w.Machine(s.Members["web-0"].Machine.ID).Phase = sim.Gone })
		s, report, err := r.process().Update(r.hour(), d, s)
		if err != nil || s.Count(group.Running) != 2 || !slices.Equal(report.Down, []string{"web-0"}) {
			r.Errorf("the plan's %d machines are kept, and %v were seen down: %v", s.Count(group.Running), report.Down, err)
		}
	})
}

func TestOnlyAGroupWithNothingToLoseMayChangeAccount(t *testing.T) {
	for size, refused := range map[int]bool{0: false, 1: true} {
		simulate(t, simtest.Roomy(simtest.MAAS, 1), func(r rig) {
			d := r.sized("web", size)
			s, _ := r.create(d)
			_, err := rig{r.T, r.As("bob")}.process().Refresh(r.hour(), d, s)
			if _, wrongAccount := errors.AsType[*provision.WrongAccount](err); wrongAccount != refused {
				r.Errorf("with %d machines, the refresh gave %v", size, err)
			}
		})
	}
}

func TestMachinesThatDieBeforeTheirRollAreNotHealthy(t *testing.T) {
	simulate(t, simtest.Roomy(simtest.AWS, 0), func(r rig) {
		s := r.established(r.sized("web", 3))
		r.BreakZone("z1", simtest.PoweredOff)
		_, report, err := r.process().Update(r.hour(), r.rolling(true), s)
		if err != nil || !slices.Equal(report.Down, keysIn(s, "z1")) {
			r.Errorf("%v were seen down: %v", report.Down, err)
		}
	})
}
