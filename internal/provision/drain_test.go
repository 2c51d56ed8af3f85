package provision_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

// removers are the edits that remove at least one running machine of three.
var removers = map[string]func(*service){
	"a surged roll":   func(sv *service) { sv.rollTo("noble", surged) },
	"a roll in place": func(sv *service) { sv.rollTo("noble", oneInPlace) },
	"a shrink":        func(sv *service) { sv.d.Size = 2 },
}

func TestFailedDrainKeepsTheMachine(t *testing.T) {
	for name, edit := range removers {
		t.Run(name, func(t *testing.T) {
			onEveryCloud(t, 2, func(r rig) {
				sv := r.checked(3)
				before := sv.s
				sv.prober.DrainErr = errors.New("pods remain")
				edit(sv)
				for range 2 {
					sv.apply().wantFailure("pods remain").wantNoneLost().wantCount(group.Running, 3)
				}
				for key, member := range before.Members {
					if sv.s.Members[key].Machine.ID != member.Machine.ID || r.launches() > 4 {
						r.Errorf("%s lost its machine, or more than one was built: %+v", key, sv.s)
					}
				}
				sv.prober.DrainErr = nil
				sv.apply().wantSuccess()
			})
		})
	}
}

func TestFailedDrainOfATriggeredMachineKeepsIt(t *testing.T) {
	onClouds(t, onlyMAAS, 2, func(r rig) {
		sv := r.checked(1)
		sv.d.Base.Trigger = group.HashTrigger("1")
		sv.apply().wantSuccess()
		sv.prober.DrainErr = errors.New("pods remain")
		sv.d.Base.Trigger = group.HashTrigger("2")
		sv.apply().wantFailure("pods remain").wantLaunches(1)
		sv.prober.DrainErr = nil
		sv.apply().wantSuccess().wantLaunches(2)
	})
}

func TestFailedDrainOnlyWarnsWhereTheMachineMayBeDead(t *testing.T) {
	edits := map[string]func(*service){
		"evacuate":  func(sv *service) { sv.d.Evacuate = []string{"z1"} },
		"taint_ids": func(sv *service) { sv.d.TaintIDs = cloud.SetOf(sv.s.MachineIDs()[:1]) },
	}
	for name, edit := range edits {
		t.Run(name, func(t *testing.T) {
			onEveryCloud(t, 2, func(r rig) {
				sv := r.checked(3)
				sv.prober.DrainErr = errors.New("pods remain")
				edit(sv)
				sv.apply().wantSuccess().wantLaunches(4)
				if len(sv.report.RemovedUndrained) != 1 {
					r.Errorf("the report does not name the machine: %+v", sv.report)
				}
			})
		})
	}
}

func TestRefreshAndDestroyRunNoCommand(t *testing.T) {
	onClouds(t, onlyMAAS, 1, func(r rig) {
		sv := r.checked(3)
		checks := sv.prober.Checks()
		_, refreshErr := sv.process().Refresh(r.hour(), sv.d, sv.s)
		_, destroyErr := sv.process().Destroy(r.hour(), sv.s, nil)
		if err := errors.Join(refreshErr, destroyErr); err != nil || sv.prober.Checks() > checks || sv.prober.Drained() != nil {
			r.Errorf("error %v, %d checks and the drains %v", err, sv.prober.Checks()-checks, sv.prober.Drained())
		}
	})
}

// forbidEarlyDeletes fails the test if a machine goes while front may still have its requests.
func (sv *service) forbidEarlyDeletes() {
	lastInService := map[string]time.Time{}
	sv.SetScript(func(sim.Call) sim.Fault {
		sv.Do(func(w *sim.World) {
			for _, m := range w.InService(w.Balancer(front)) {
				lastInService[m.ID] = time.Now()
			}
		})
		return sim.None
	})
	sv.Do(func(w *sim.World) {
		w.OnDelete = func(_ *sim.World, m *sim.Machine) {
			if since := time.Since(lastInService[m.ID]); since < requestsLast {
				sv.Errorf("%s was deleted %v after it was last sent requests", m.ID, since)
			}
		}
	})
}

func TestBalancerAlwaysHasTheWholeGroup(t *testing.T) {
	onClouds(t, elastic, 0, func(r rig) {
		sv := r.balanced(6)
		sv.forbidEarlyDeletes()
		sv.rollTo("noble", group.Pace{BatchSize: 2, Surge: true})
		sv.apply().wantSuccess().wantFewest(6).wantLaunches(12)

		sv.d.Evacuate = []string{"z1"}
		sv.apply().wantSuccess().wantFewest(6)
		sv.d.Size = 4
		sv.apply().wantSuccess().wantFewest(4)

		sv.setAilment("jammy", neverServes)
		sv.rollTo("jammy", surged)
		sv.apply().wantFailure("calls it unhealthy").wantFewest(4)
		if got := sv.targetsOf(front); got != 4 {
			r.Errorf("%d targets are left; want 4", got)
		}

		if _, err := sv.process().Destroy(r.hour(), sv.s, sv.d.Settings); err != nil || sv.targetsOf(front) > 0 {
			r.Errorf("destroy gave %v, and left %d targets", err, sv.targetsOf(front))
		}
	})
}

func TestMemberThatWasDeregisteredAndNotRemovedIsPutBack(t *testing.T) {
	for name, edit := range removers {
		for cut, isKilled := range cuts {
			t.Run(name+", "+cut, func(t *testing.T) {
				onClouds(t, elastic, 0, func(r rig) {
					sv := r.balanced(3)
					original := sv.d
					ids := sv.s.MachineIDs()
					edit(sv)
					if isKilled {
						sv.killWhen(sv.isDraining)
					} else {
						sv.applyUntil(sv.isDraining).wantFailure("it was being drained when the apply was interrupted")
					}

					sv.d = original
					if missing := sv.refresh(sv.d, sv.s).Unregistered; len(missing) != 1 {
						r.Errorf("a refresh misses %v; want one member", missing)
					}
					before := sv.serving()
					sv.apply().wantSuccess().wantFewest(before)
					time.Sleep(time.Minute)
					if !slices.Equal(sv.s.MachineIDs(), ids) || sv.serving() != 3 || sv.targetsOf(front) != 3 {
						r.Errorf("%d serve, of %d targets and the machines %v", sv.serving(), sv.targetsOf(front), sv.s.MachineIDs())
					}
				})
			})
		}
	}
}

func TestTargetOfAMachineThatHasGoneIsRemoved(t *testing.T) {
	onClouds(t, elastic, 0, func(r rig) {
		sv := r.balanced(3)
		r.setPhase(sim.Gone, sv.s, "web-0")
		r.setPhase(sim.Failed, sv.s, "web-1")
		sv.apply().wantSuccess()
		if got := sv.targetsOf(front); got != 3 {
			r.Errorf("%d targets are left; want 3", got)
		}
	})
}

func TestBalancersAreAddedSwappedAndDroppedWithNoRebuild(t *testing.T) {
	onClouds(t, elastic, 0, func(r rig) {
		sv := r.newService(3).begin()
		sv.addBalancer(front)
		sv.addBalancer("back")
		sv.join(front)
		sv.apply().wantSuccess()
		time.Sleep(time.Minute)

		sv.join("back")
		sv.applyUntil(func() bool {
			r.Do(func(w *sim.World) {
				if max(len(w.InService(w.Balancer(front))), len(w.InService(w.Balancer("back")))) < 3 {
					r.Error("the old load balancer was left before the new one had the members")
				}
			})
			return false
		}).wantSuccess()
		swapped := []int{sv.targetsOf(front), sv.targetsOf("back")}

		sv.join()
		sv.apply().wantSuccess().wantLaunches(3)
		if !slices.Equal(swapped, []int{0, 3}) || sv.targetsOf("back") > 0 {
			r.Errorf("the swap left %v targets, and the drop %d", swapped, sv.targetsOf("back"))
		}
	})
}

func TestDeniedBalancerCallCostsNoServingMachine(t *testing.T) {
	for _, action := range []string{"RegisterTargets", "DeregisterTargets", "DescribeTargetHealth"} {
		for name, pace := range map[string]group.Pace{"with a surge": surged, "in place": oneInPlace} {
			t.Run(action+" "+name, func(t *testing.T) {
				onClouds(t, onlyAWS, 0, func(r rig) {
					sv := r.balanced(3)
					r.EC2.Deny(action)
					sv.rollTo("noble", pace)
					for range 2 {
						sv.apply().wantFailure(action).wantNoneLost()
					}
				})
			})
		}
	}
}

func TestFailedCheckExcusesAFailedDrainOnlyWhileOthersPass(t *testing.T) {
	onClouds(t, onlyMAAS, 3, func(r rig) {
		sv := r.checked(3)
		sv.prober.DrainErr = errors.New("pods remain")
		sv.rollTo("noble", surged)
		sv.apply().wantFailure("pods remain")

		sv.rollTo("jammy", surged)
		sv.prober.NoRoute = true
		sv.apply().wantFailure("pods remain").wantFewest(4)

		sv.prober.NoRoute = false
		r.Do(func(w *sim.World) { w.Machine(sv.s.Retiring[0].Machine.ID).Ailment = neverServes })
		sv.apply().wantSuccess()
	})
}

func TestLoadBalancersVerdictExcusesAFailedDrain(t *testing.T) {
	onClouds(t, onlyAWS, 0, func(r rig) {
		sv := r.balanced(3)
		sv.d.Drain = &group.Drain{Command: []string{"drain"}, Timeout: time.Minute}
		sv.setAilment("noble", neverServes)
		sv.rollTo("noble", oneInPlace)
		sv.apply().wantFailure("calls it unhealthy")
		sv.prober.DrainErr = errors.New("no such node")
		sv.rollTo("jammy", oneInPlace)
		sv.apply().wantSuccess()
	})
}

func TestFormerBalancerIsKeptUntilTheMembersServeInTheNewOne(t *testing.T) {
	onClouds(t, elastic, 0, func(r rig) {
		sv := r.balanced(3)
		sv.addBalancer("back")
		r.Do(func(w *sim.World) { w.Balancer("back").Zones = []string{"z1"} })
		sv.join("back")
		sv.apply().wantFailure("was not left, since").wantFewest(3)
		r.Do(func(w *sim.World) { w.Balancer("back").Zones = nil })
		sv.apply().wantSuccess().wantFewest(0)
	})
}

func TestUnmonitoredPoolGetsOnlyStableMachines(t *testing.T) {
	onClouds(t, []simtest.Kind{simtest.OpenStack}, 0, func(r rig) {
		sv := r.checked(1)
		sv.addBalancer(front)
		r.Do(func(w *sim.World) { w.Balancer(front).Unmonitored = true })
		sv.join(front)
		sv.d.HealthCheck.StableFor = 2 * time.Minute
		sv.d.Size = 2
		sv.apply().wantSuccess()

		sv.setAilment("jammy", sim.Ailment{Sickness: sim.ServiceDown, After: 2 * time.Minute})
		sv.d.Size = 3
		sv.apply().wantFailure("connection refused")
		if got := sv.targetsOf(front); got != 2 {
			r.Errorf("the pool has %d members; want 2", got)
		}
	})
}

func TestDestroyOutlivesABalancerThatRefuses(t *testing.T) {
	onClouds(t, onlyAWS, 0, func(r rig) {
		sv := r.balanced(2)
		r.EC2.Deny("DeregisterTargets")
		_, err := sv.process().Destroy(r.hour(), sv.s, sv.d.Settings)
		if _, isGone := errors.AsType[*cloud.LeftBehind](err); !isGone || len(r.Remains()) > 0 {
			r.Errorf("destroy gave %v, and left %v", err, r.Remains())
		}
	})
}
