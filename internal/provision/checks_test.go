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

var (
	surged      = group.Pace{BatchSize: 1, Surge: true}
	oneInPlace  = group.Pace{BatchSize: 1}
	neverServes = sim.Ailment{Sickness: sim.ServiceDown}
	cuts        = map[string]bool{"interrupted": false, "killed": true}
	onlyAWS     = []simtest.Kind{simtest.AWS}
	onlyMAAS    = []simtest.Kind{simtest.MAAS}
)

func TestCheckedRollKeepsTheService(t *testing.T) {
	onEveryCloud(t, 2, func(r rig) {
		sv := r.checked(3)
		old := sv.s.MachineIDs()
		sv.rollTo("noble", surged)
		sv.apply().wantSuccess().wantFewest(3).wantLaunches(6)
		if drained := slices.Sorted(slices.Values(sv.prober.Drained())); !slices.Equal(drained, old) {
			r.Errorf("%v were drained; want %v", drained, old)
		}

		sv.rollTo("jammy", oneInPlace)
		sv.apply().wantSuccess().wantFewest(2).wantLaunches(9)
	})
}

func TestImageThatIsNeverReadyCostsAtMostABatch(t *testing.T) {
	tests := map[string]struct {
		pace   group.Pace
		fewest int
	}{
		"with a surge": {group.Pace{BatchSize: 2, Surge: true}, 6},
		"in place":     {group.Pace{BatchSize: 2}, 4},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			onEveryCloud(t, 4, func(r rig) {
				sv := r.checked(6)
				sv.setAilment("noble", neverServes)
				sv.rollTo("noble", tt.pace)
				for range 3 {
					sv.apply().wantFailure("was not ready after 3m0s: connection refused").wantFewest(tt.fewest)
				}
				sv.rollTo("jammy", tt.pace)
				sv.apply().wantSuccess().wantFewest(tt.fewest)
			})
		})
	}
}

func TestRevertRecoversInOneApplyAfterACutDuringTheCheck(t *testing.T) {
	for name, pace := range map[string]group.Pace{"with a surge": surged, "in place": oneInPlace} {
		for cut, isKilled := range cuts {
			t.Run(name+", "+cut, func(t *testing.T) {
				onClouds(t, onlyMAAS, 2, func(r rig) {
					sv := r.checked(3)
					sv.setAilment("noble", neverServes)
					sv.rollTo("noble", pace)
					due := after(time.Minute)
					if isKilled {
						sv.killWhen(due)
					} else {
						sv.applyUntil(due).wantFailure("was not ready when the apply was interrupted")
					}

					sv.rollTo("jammy", pace)
					before := sv.serving()
					sv.apply().wantSuccess().wantFewest(before)
				})
			})
		}
	}
}

func TestImageThatFailsAfterPassingEndsTheRoll(t *testing.T) {
	onClouds(t, onlyMAAS, 3, func(r rig) {
		sv := r.checked(6)
		sv.setAilment("noble", sim.Ailment{Sickness: sim.ServiceDown, After: 3 * time.Minute})
		pace := group.Pace{BatchSize: 1, Surge: true, Pause: 5 * time.Minute}
		sv.rollTo("noble", pace)
		for range 2 {
			sv.apply().wantFailure("connection refused").wantFewest(5).wantLaunches(7)
		}

		// Its drain fails too, as that of a node which has dropped out would.
		sv.prober.DrainErr = errors.New("no such node")
		sv.rollTo("jammy", pace)
		sv.apply().wantSuccess().wantLaunches(8)
	})
}

func TestMachineMustPassForAWhile(t *testing.T) {
	onClouds(t, onlyMAAS, 1, func(r rig) {
		sv := r.checked(1)
		sv.d.HealthCheck.StableFor = 2 * time.Minute
		sv.setAilment("jammy", sim.Ailment{Sickness: sim.ServiceDown, After: 2 * time.Minute})
		sv.d.Size = 2
		sv.apply().wantFailure("was not ready").wantCount(group.Tainted, 1)
	})
}

func TestNoRouteCostsNoMachine(t *testing.T) {
	onEveryCloud(t, 2, func(r rig) {
		sv := r.checked(3)
		sv.prober.NoRoute = true
		sv.rollTo("noble", oneInPlace)
		sv.apply().wantFailure("no route to host").wantFewest(3).wantLaunches(3).wantCount(group.Running, 3)
		if len(sv.report.NonePass) != 3 {
			r.Errorf("the report does not say that none passes: %+v", sv.report)
		}
		sv.rollTo("noble", surged)
		sv.apply().wantFailure("no route to host").wantFewest(3).wantLaunches(4).wantCount(group.Running, 3)

		sv.rollTo("jammy", surged)
		sv.d.Size = 4
		sv.apply().wantFailure("no route to host").wantCount(group.Tainted, 1)
		sv.apply().wantFailure("no route to host").wantCount(group.Tainted, 1).wantLaunches(5)

		sv.prober.NoRoute = false
		sv.apply().wantSuccess().wantLaunches(5)
	})
}

func TestUnreadyMachineIsRebuiltOnlyAfterASecondCheck(t *testing.T) {
	tests := map[string]struct {
		change   func(*service)
		launches int
	}{
		"it still fails":                {func(*service) {}, 3},
		"it has become ready":           {func(sv *service) { sv.setSickness("", "web-1") }, 2},
		"the check is removed":          {func(sv *service) { sv.d.HealthCheck = nil }, 2},
		"it is pinned, and ready":       {func(sv *service) { sv.setSickness("", "web-1"); sv.d.Pinned = cloud.SetOf([]string{"web-1"}) }, 2},
		"no repair is allowed, nor due": {func(sv *service) { sv.setSickness("", "web-1"); sv.d.MaxDestroy = new(0) }, 2},
		"its zone is evacuated": {func(sv *service) {
			sv.d.Evacuate = []string{sv.s.Members["web-1"].Machine.Zone}
		}, 3},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			onClouds(t, onlyMAAS, 2, func(r rig) {
				sv := r.checked(1)
				sv.setAilment("jammy", neverServes)
				sv.d.Size = 2
				sv.apply().wantFailure("connection refused").wantCount(group.Tainted, 1)

				sv.setAilment("jammy", sim.Ailment{})
				tt.change(sv)
				sv.apply().wantSuccess().wantLaunches(tt.launches)
			})
		})
	}
}

func TestGroupOfWhichNoneWasEverReadyIsMendedByASurge(t *testing.T) {
	onClouds(t, onlyMAAS, 2, func(r rig) {
		sv := r.checked(0)
		sv.setAilment("jammy", neverServes)
		sv.d.Size = 3
		sv.apply().wantCount(group.Tainted, 3)

		sv.rollTo("noble", oneInPlace)
		sv.apply().wantFailure("connection refused").wantLaunches(3)
		sv.rollTo("noble", surged)
		sv.apply().wantSuccess().wantLaunches(6)
	})
}

func TestFailingMachinesGoFirstAndUseUpTheBatch(t *testing.T) {
	onClouds(t, onlyMAAS, 1, func(r rig) {
		sv := r.checked(3)
		for i, image := range []string{"noble", "jammy", "noble"} {
			sv.setSickness(sim.ServiceDown, sv.s.Keys()[i])
			sv.rollTo(image, oneInPlace)
			sv.apply().wantSuccess().wantFewest(2)
		}

		sv.setSickness(sim.ServiceDown, "web-0")
		sv.d.Pinned = cloud.SetOf([]string{"web-0"})
		sv.rollTo("jammy", oneInPlace)
		sv.apply().wantLaunches(12).wantCount(group.Running, 3)
		if hold := sv.report.RollHeld; hold == nil || len(hold.Failing) != 1 {
			r.Errorf("the roll is held by %+v; want the machine that fails", hold)
		}
		sv.d.MinHealthy = new(1)
		sv.apply().wantLaunches(14).wantFewest(1)
	})
}

func TestMissingCommandChangesNothing(t *testing.T) {
	onClouds(t, onlyMAAS, 2, func(r rig) {
		sv := r.checked(3)
		sv.prober.Missing = true
		for size, isDrain := range map[int]bool{2: true, 4: false} {
			sv.d.Size = size
			_, _, err := sv.process().Update(r.hour(), sv.d, sv.s)
			if missing, ok := errors.AsType[*provision.MissingCommand](err); !ok || missing.IsDrain != isDrain {
				r.Errorf("at size %d the error is %v", size, err)
			}
		}
		sv.wantLaunches(3)
	})
}

func TestRollAwaitsStatusChecks(t *testing.T) {
	for fewest, pace := range map[int]group.Pace{3: surged, 2: oneInPlace} {
		onClouds(t, onlyAWS, 0, func(r rig) {
			sv := r.newService(3).begin()
			sv.setAilment("noble", sim.Ailment{Sickness: sim.GuestHung})
			sv.rollTo("noble", pace)
			for range 2 {
				sv.apply().wantFailure("the cloud's status check calls it unhealthy").wantFewest(fewest)
			}
			sv.rollTo("jammy", pace)
			sv.apply().wantSuccess().wantFewest(fewest)
		})
	}
}

func TestRollGoesOnWhereStatusChecksAreDenied(t *testing.T) {
	onClouds(t, onlyAWS, 0, func(r rig) {
		r.EC2.Deny("DescribeInstanceStatus")
		sv := r.newService(3).begin()
		sv.rollTo("noble", surged)
		sv.apply().wantSuccess().wantLaunches(6)
		if sv.report.StatusDenial == nil {
			r.Error("the report does not say that the call was denied")
		}
	})
}

func TestShrinkTakesTheMachinesThatNeverPassed(t *testing.T) {
	onClouds(t, onlyMAAS, 3, func(r rig) {
		sv := r.checked(3)
		sv.setAilment("noble", neverServes)
		sv.d.Base = sv.want("noble", "")
		sv.d.Size = 6
		sv.applyUntil(after(2*time.Minute)).wantCount(group.Pending, 3)
		sv.d.Size = 3
		sv.apply().wantSuccess().wantFewest(3)
	})
}

func TestKillOfTheApplyThatAddsTheRollCostsNoSecondBatch(t *testing.T) {
	check := &group.HealthCheck{Command: []string{"ready"}, Patience: group.DefaultPatience()}
	for _, check := range []*group.HealthCheck{nil, check} {
		onClouds(t, onlyAWS, 0, func(r rig) {
			sv := r.newService(4).begin()
			sv.setAilment("noble", sim.Ailment{Sickness: sim.GuestHung})
			sv.rollTo("noble", oneInPlace)
			sv.d.HealthCheck = check
			sv.d.MinHealthy = new(1)
			sv.killWhen(after(3 * time.Minute))
			sv.apply().wantFailure().wantFewest(3)
			sv.rollTo("jammy", oneInPlace)
			sv.apply().wantSuccess().wantFewest(3)
		})
	}
}

func TestUnreadyMachineThatIsRestartingIsNoHungBoot(t *testing.T) {
	onClouds(t, onlyAWS, 0, func(r rig) {
		sv := r.checked(1)
		sv.prober.NoRoute = true
		sv.d.Size = 2
		sv.apply().wantCount(group.Tainted, 1)

		time.Sleep(24 * time.Hour)
		r.setBootTime(30 * time.Second)
		r.Do(func(w *sim.World) { w.Boot(w.Machine(sv.s.Members["web-1"].Machine.ID)) })
		sv.prober.NoRoute = false
		sv.d.Pinned = cloud.SetOf([]string{"web-1"})
		sv.apply().wantSuccess().wantLaunches(2)
	})
}

func TestUnreadyMachineThatNoPlanNamedIsKeptThoughItFails(t *testing.T) {
	holds := map[string]func(*service){
		"pinned":      func(sv *service) { sv.d.Pinned = cloud.SetOf([]string{"web-1"}) },
		"max_destroy": func(sv *service) { sv.d.MaxDestroy = new(0) },
	}
	for name, hold := range holds {
		t.Run(name, func(t *testing.T) {
			onClouds(t, onlyMAAS, 2, func(r rig) {
				sv := r.checked(1)
				sv.setAilment("jammy", neverServes)
				sv.d.Size = 2
				sv.apply().wantCount(group.Tainted, 1)

				hold(sv)
				failsAt := after(time.Minute)
				sv.applyUntil(func() bool {
					if failsAt() {
						r.setPhase(sim.Failed, sv.s, "web-1")
					}
					return false
				}).wantFailure("failed to deploy").wantCount(group.Tainted, 1).wantLaunches(2)
			})
		})
	}
}
