package maas

import (
	"maps"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/maasapi"
)

// repair has an operator mark h1 Broken and commission it, which leaves it Ready with its annotations.
func (r *rig) repair() {
	r.byHand(machinePath("h1"), "mark_broken", nil)
	admin := &rig{T: r.T, Driver: r.driverFor("admin")}
	admin.byHand(machinePath("h1"), "commission", nil)
}

// repaired runs a labelled machine on h1, and has its host repaired. It returns the machine as it ran.
func (r *rig) repaired() cloud.Machine {
	r.Helper()
	req := requestFor("h1")
	req.Marks.Trigger = "11223344"
	req.Labels = cloud.Labels{"role": "db"}
	if _, err := r.launch(req); err != nil {
		r.Fatal(err)
	}
	time.Sleep(bootTime)
	m := r.want("h1", cloud.Running)
	r.repair()
	r.Driver = r.driverFor(maasapi.User)
	return m
}

// failRelease has a release of h1 by hand fail: at once if the quirks see to that, or else later.
func (r *rig) failRelease(quirks maasapi.Quirks) {
	r.front.SetQuirks("h1", quirks)
	r.edit("h1", func(m *sim.Machine) { m.FailDeletes = 1 })
	_, _ = r.api.post(r.Context(), machinePath("h1"), opRelease, nil)
	time.Sleep(deleteTime)
	r.front.SetQuirks("h1", maasapi.Quirks{})
}

// runningWithoutComments is running for a machine of a provider that sent no comments.
func (r *rig) runningWithoutComments() cloud.Machine {
	r.claim("h1", "web")
	r.byHand(machinePath("h1"), opSetAnnotations, annotationsFor(requestFor("h1").Marks, "old", nil).form())
	r.byHand(machinePath("h1"), opDeploy, nil)
	time.Sleep(bootTime)
	return r.want("h1", cloud.Running)
}

func TestRepairedHostInOtherUseIsLeftAlone(t *testing.T) {
	allocate := func(agent string) func(*rig) {
		return func(r *rig) {
			r.byHand(machinesPath, "allocate", url.Values{"system_id": {"h1"}, "agent_name": {agent}})
		}
	}
	deploy := func(agent string, then sim.Phase) func(*rig) {
		return func(r *rig) {
			r.byHand(machinePath("h1"), "deploy", url.Values{"distro_series": {"focal"}, "agent_name": {agent}})
			r.setPhase("h1", then)
		}
	}
	failsToGo := func(use func(*rig), quirks maasapi.Quirks) func(*rig) {
		return func(r *rig) {
			use(r)
			r.failRelease(quirks)
		}
	}
	badPower := maasapi.Quirks{BadPower: true, Power: "error"}
	uses := map[string]func(*rig){
		"deployed, and its release refused":  failsToGo(deploy("", sim.Running), badPower),
		"allocated, and its release refused": failsToGo(allocate(""), badPower),
		"Juju's, and its release failed":     failsToGo(deploy("juju-model-1234", sim.Running), maasapi.Quirks{}),

		"allocated by hand":     allocate(""),
		"allocated by Juju":     allocate("juju-model-1234"),
		"claimed by a group":    allocate(agentName("db")),
		"deployed on a claim":   func(r *rig) { allocate(agentName("db"))(r); deploy("", sim.Running)(r) },
		"deploying by hand":     deploy("", sim.Booting),
		"deployed by hand":      deploy("", sim.Running),
		"deployed by Juju":      deploy("juju-model-1234", sim.Running),
		"failed by hand":        deploy("", sim.Failed),
		"allocated a while ago": func(r *rig) { allocate("")(r); r.front.SetQuirks("h1", maasapi.Quirks{PowerQueries: 2500}) },
		"being commissioned":    func(r *rig) { allocate("")(r); r.front.SetQuirks("h1", maasapi.Quirks{Status: 1}) },
	}
	for name, use := range uses {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(r *rig) {
				m := r.repaired()
				use(r)
				r.wantLeftAlone(m)
			})
		})
	}
}

func TestOtherDeploymentThatIsMarkedBrokenIsNoStray(t *testing.T) {
	simulateVersion(t, maasapi.V37, func(r *rig) {
		r.repaired()
		r.byHand(machinePath("h1"), "deploy", nil)
		time.Sleep(bootTime)
		r.byHand(machinePath("h1"), "mark_broken", nil)
		if got := r.list(); len(got) > 0 {
			r.Errorf("the group has %+v", got)
		}
		r.byHand(machinePath("h1"), "mark_fixed", nil)
		if got := r.list(); len(got) > 0 {
			r.Errorf("once it is fixed, the group has %+v", got)
		}
	})
}

func TestOurMachineOutlivesBeingMarkedBrokenAndFixed(t *testing.T) {
	for name, build := range map[string]func(*rig) cloud.Machine{
		"on a new host":      func(r *rig) cloud.Machine { return r.running("h1") },
		"without comments":   (*rig).runningWithoutComments,
		"on a repaired host": func(r *rig) cloud.Machine { r.repaired(); return r.running("h1") },
	} {
		t.Run(name, func(t *testing.T) {
			simulateVersion(t, maasapi.V37, func(r *rig) {
				m := build(r)
				r.byHand(machinePath("h1"), "mark_broken", nil)
				r.byHand(machinePath("h1"), "mark_fixed", nil)
				if got := r.want("h1", cloud.Running); got.Marks != m.Marks {
					r.Errorf("List = %+v", got)
				}
				r.wantRemovable(m)
			})
		})
	}
}

func TestMachineWithoutCommentsOnARepairedHostOutlivesOurFailedRelease(t *testing.T) {
	simulate(t, func(r *rig) {
		r.repaired()
		m := r.runningWithoutComments()
		r.front.SetQuirks("h1", maasapi.Quirks{BadPower: true})
		wantError(r.T, r.delete(m), cloud.Transient, "", "check its BMC")
		r.front.SetQuirks("h1", maasapi.Quirks{})
		r.Driver = r.driverFor(maasapi.User)
		r.wantRemovable(m)
	})
}

func TestMachineThatIsExaminedAfterAFailedReleaseIsNotForgotten(t *testing.T) {
	const beingTested, failedTesting = 21, 22
	for _, status := range []maasapi.Status{maasapi.RescueMode, beingTested, failedTesting} {
		t.Run(status.String(), func(t *testing.T) {
			simulate(t, func(r *rig) {
				m := r.running("h1")
				r.failRelease(maasapi.Quirks{BadPower: true})
				r.front.SetQuirks("h1", maasapi.Quirks{Status: status})
				if got := r.want("h1", cloud.Stopped); got.Marks != m.Marks {
					r.Errorf("List = %+v", got)
				}
				wantError(r.T, r.delete(m), cloud.Denied, "", "bring it out of that state")
			})
		})
	}
}

func TestKilledLaunchOnAHostOfAnOlderNamesakeIsAClaim(t *testing.T) {
	simulate(t, func(r *rig) {
		r.repaired()
		req := requestFor("h1")
		req.Marks.GroupID = "fedcba9876543210"
		r.byHand(machinesPath, "allocate", allocateForm(req))
		m := r.want("h1", cloud.Claimed)
		if m.Marks != (cloud.Marks{Group: "web"}) || len(m.Labels) > 0 {
			r.Errorf("List = %+v", m)
		}
		r.wantRemovable(m)
	})
}

func TestMachineThatNoListOfAgentNamesShowsKeepsItsMarksAndIsNotChanged(t *testing.T) {
	for name, before := range map[string]func(*rig){
		"a new host":      func(*rig) {},
		"a released host": func(r *rig) { r.wantRemovable(r.running("h1")) },
		"a repaired host": func(r *rig) { r.repaired() },
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(r *rig) {
				before(r)
				m := r.running("h1")
				r.fleet.SetScript(func(c sim.Call) sim.Fault {
					return map[bool]sim.Fault{true: sim.Empty}[strings.Contains(c.Text, "agent_name=zoned")]
				})
				got, err := r.List(r.Context(), cloud.Query{Group: "web", IDs: []string{"h1"}, Poll: true})
				if err != nil || len(got) != 1 || got[0].Marks != m.Marks {
					r.Errorf("List = %+v, %v", got, err)
				}
				wantError(r.T, r.delete(m), cloud.Transient, "", "agent name zoned:web")
				r.wantPhase("h1", sim.Running)
			})
		})
	}
}

func TestMachineWhoseAnnotationNamesAnotherGroupIsNotListed(t *testing.T) {
	simulate(t, func(r *rig) {
		r.running("h1")
		r.edit("h1", func(m *sim.Machine) { m.Meta[markGroup] = "other" })
		if got := r.list(); len(got) > 0 {
			r.Errorf("the group has %+v", got)
		}
	})
}

func TestFixedHostThatNobodyOwnsIsGone(t *testing.T) {
	simulateVersion(t, maasapi.V34, func(r *rig) {
		m := r.running("h1")
		r.byHand(machinePath("h1"), "mark_broken", nil)
		r.byHand(machinePath("h1"), "mark_fixed", nil)
		r.want("h1", cloud.Gone)
		if err := r.delete(m); err != nil || sim.Count(r.fleet.TakeCalls(), sim.Delete) > 0 {
			r.Errorf("Delete = %v, or it sent a release", err)
		}
	})
}

func TestBrokenMachineThatKeepsItsOwnerIsStopped(t *testing.T) {
	simulateVersion(t, maasapi.V37, func(r *rig) {
		m := r.running("h1")
		r.byHand(machinePath("h1"), "mark_broken", nil)
		if got := r.want("h1", cloud.Stopped); got.Marks != m.Marks || got.Fault != nil {
			r.Errorf("List = %+v", got)
		}
	})
}

func TestLaunchOnARepairedHostLeavesOnlyItsOwnAnnotations(t *testing.T) {
	for _, group := range []string{"web", "other"} {
		eachFault(t, launchOps, func(r *rig, op sim.Op, fault sim.Fault) {
			r.repaired()
			r.survey(hostsNow(cloud.FreeHosts))
			req := requestFor("h1")
			req.Marks.Group = group
			r.fleet.SetScript(sim.FirstCalls(1, op, fault))
			m, err := r.launch(req)
			if err != nil || m.Marks != req.Marks {
				r.Fatalf("Launch = %+v, %v", m, err)
			}
			if got, want := r.fleet.Machines()[0].Meta, annotationsFor(req.Marks, m.Serial, nil); !maps.Equal(got, want) {
				r.Errorf("the annotations are %v, want %v", got, want)
			}
		})
	}
}

func TestClaimOnARepairedHostIsTheClaimants(t *testing.T) {
	simulate(t, func(r *rig) {
		r.repaired()
		r.claim("h1", "db")
		list := func() cloud.Machine {
			got, err := r.List(r.Context(), cloud.Query{Group: "db"})
			if err != nil || len(got) != 1 || got[0].State != cloud.Claimed || got[0].Marks != (cloud.Marks{Group: "db"}) {
				r.Fatalf("List = %+v, %v", got, err)
			}
			return got[0]
		}
		r.front.SetQuirks("h1", maasapi.Quirks{BadPower: true, Power: "error"})
		wantError(r.T, r.delete(list()), cloud.Transient, "")
		r.front.SetQuirks("h1", maasapi.Quirks{})
		r.wantRemovable(list())
	})
}

func TestWhatAFailedReleaseLeavesIsFoundAndReleased(t *testing.T) {
	for _, phase := range []sim.Phase{sim.Held, sim.Booting, sim.Running, sim.Failed} {
		t.Run(string(phase), func(t *testing.T) {
			simulate(t, func(r *rig) {
				m := r.running("h1")
				r.fleet.Do(func(w *sim.World) { w.Zone("z1").Hung = true })
				r.setPhase("h1", phase)
				r.front.SetQuirks("h1", maasapi.Quirks{BadPower: true, Power: "error", PowerQueries: 2500})
				wantError(r.T, r.delete(m), cloud.Transient, "", "release node-h1", "check its BMC")

				r.Driver = r.driverFor(maasapi.User)
				left := r.list()
				if len(left) != 1 || left[0].Marks != m.Marks || left[0].Serial != m.Serial {
					r.Fatalf("List = %+v", left)
				}
				r.want("h1", left[0].State)
				r.fleet.Do(func(w *sim.World) { w.Zone("z1").Hung = false })
				r.front.SetQuirks("h1", maasapi.Quirks{})
				r.wantRemovable(left[0])
			})
		})
	}
}

// wantLeftAlone checks that h1, on which the group had m, shows no marks and is not changed.
func (r *rig) wantLeftAlone(m cloud.Machine) {
	r.Helper()
	r.fleet.TakeCalls()
	if got := r.list(); len(got) > 0 {
		r.Errorf("the group has %+v", got)
	}
	for _, poll := range []bool{true, false} {
		got, err := r.List(r.Context(), cloud.Query{Group: "web", IDs: []string{"h1"}, Poll: poll})
		if err != nil || len(got) != 1 || got[0].Marks != (cloud.Marks{}) || got[0].Serial != "" || got[0].Adopted {
			r.Errorf("List(poll %t) = %+v, %v; want h1 without marks", poll, got, err)
		}
	}
	labelled := r.Relabel(r.Context(), []cloud.Machine{m}, cloud.Labels{"a": "b"}, nil)[0]
	deleted := r.delete(m)
	if changes := sim.Count(r.fleet.TakeCalls(), sim.Mark, sim.Delete); labelled != nil || deleted != nil || changes > 0 {
		r.Errorf("Relabel = %v and Delete = %v made %d changes", labelled, deleted, changes)
	}
}
