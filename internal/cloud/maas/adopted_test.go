package maas

import (
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/maasapi"
)

func withAgent(name string) func(*maasapi.Foreign) {
	return func(f *maasapi.Foreign) { f.AgentName = name }
}

func by(method maasapi.Method) func(*maasapi.Foreign) {
	return func(f *maasapi.Foreign) { f.Method = method }
}

// onEachAdopted runs a test on each kind of machine that can be adopted, which is on h1.
func onEachAdopted(t *testing.T, test func(*rig, cloud.Machine)) {
	for name, kind := range map[string]func(*maasapi.Foreign){
		"another agent name": withAgent("other"),
		"no agent name":      withAgent(""),
		"our agent name":     withAgent(agentName("web")),
		"ephemeral":          by(maasapi.Ephemeral),
		"enrolled":           by(maasapi.Enrolled),
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(r *rig) {
				r.front.Lean = true
				test(r, r.adopted(kind))
			})
		})
	}
}

// wantStillOurs checks that a search by name, a poll and a listing all show the machine, with no wait.
func (r *rig) wantStillOurs(m cloud.Machine, state cloud.State) {
	r.Helper()
	began := time.Now()
	found := append(r.list(), r.want(m.ID, state))
	for _, got := range found {
		if got.Marks != m.Marks || got.Serial != m.Serial || !got.Adopted || got.State != state {
			r.Errorf("List = %+v, want %+v", got, m)
		}
	}
	if len(found) != 2 || time.Since(began) > 0 {
		r.Errorf("found %+v in %s", found, time.Since(began))
	}
}

func TestAdoptedMachineIsAFullMember(t *testing.T) {
	onEachAdopted(t, func(r *rig, m cloud.Machine) {
		r.wantStillOurs(m, cloud.Running)
		err := r.Relabel(r.Context(), []cloud.Machine{m}, cloud.Labels{"role": "db"}, nil)[0]
		if got := r.want("h1", cloud.Running).Labels; err != nil || got["role"] != "db" || got["team"] != "blue" {
			r.Errorf("Relabel = %v, and left %v", err, got)
		}
		r.setPhase("h1", sim.Stopped)
		r.wantStillOurs(m, cloud.Stopped)

		if err := r.Delete(r.Context(), sim.Deletions(m), Settings{Erase: true})[0]; err != nil {
			r.Fatal(err)
		}
		r.wantStillOurs(m, cloud.Dying)
		time.Sleep(deleteTime)
		r.want("h1", cloud.Gone)
		if got := r.front.Options("h1").Wipe; got != "secure" {
			r.Errorf("it was erased as %q", got)
		}
	})
}

func TestAdoptedMachineStaysOursUntilItsReleaseEnds(t *testing.T) {
	failLater := func(settings Settings) func(*rig, cloud.Machine) {
		return func(r *rig, m cloud.Machine) {
			r.edit("h1", func(m *sim.Machine) { m.FailDeletes = 1 })
			if err := r.Delete(r.Context(), sim.Deletions(m), settings)[0]; err != nil {
				r.Fatal(err)
			}
			time.Sleep(deleteTime)
		}
	}
	for name, tt := range map[string]struct {
		fail  func(*rig, cloud.Machine)
		state cloud.State
	}{
		"failed release": {failLater(Settings{}), cloud.Failed},
		"failed erase":   {failLater(Settings{Erase: true}), cloud.Failed},
		"refused": {func(r *rig, m cloud.Machine) {
			r.front.SetQuirks("h1", maasapi.Quirks{BadPower: true})
			wantError(r.T, r.delete(m), cloud.Transient, "", "check its BMC")
			r.front.SetQuirks("h1", maasapi.Quirks{})
		}, cloud.Running},
		"refused by hand": {func(r *rig, _ cloud.Machine) {
			r.failRelease(maasapi.Quirks{BadPower: true})
			r.edit("h1", func(m *sim.Machine) { m.FailDeletes = 0 })
		}, cloud.Running},
	} {
		t.Run(name, func(t *testing.T) {
			onEachAdopted(t, func(r *rig, m cloud.Machine) {
				tt.fail(r, m)
				r.Driver = r.driverFor(maasapi.User)
				r.wantStillOurs(m, tt.state)
				r.wantRemovable(m)
			})
		})
	}
}

func TestAdoptedMachineThatIsMarkedBrokenAndKeepsItsOwnerIsStopped(t *testing.T) {
	onEachAdopted(t, func(r *rig, m cloud.Machine) {
		r.byHand(machinePath("h1"), "mark_broken", nil)
		if r.front.Version < maasapi.V37 {
			r.want("h1", cloud.Gone)
			return
		}
		r.wantStillOurs(m, cloud.Stopped)
		r.byHand(machinePath("h1"), "mark_fixed", nil)
		r.wantStillOurs(m, cloud.Running)
	})
}

func TestAdoptedHostInOtherUseAfterARepairIsLeftAlone(t *testing.T) {
	deploy := func(edit func(*maasapi.Foreign)) func(*rig) { return func(r *rig) { r.foreign(edit) } }
	for name, use := range map[string]func(*rig){
		"deployed by hand":         deploy(withAgent("")),
		"deployed by the old tool": deploy(withAgent("other")),
		"deployed in our name":     deploy(withAgent(agentName("web"))),
		"deployed to memory":       deploy(by(maasapi.Ephemeral)),
		"allocated by hand":        func(r *rig) { r.byHand(machinesPath, "allocate", url.Values{"system_id": {"h1"}}) },
		"its release refused":      func(r *rig) { r.foreign(); r.failRelease(maasapi.Quirks{BadPower: true}) },
		"its release failed":       func(r *rig) { r.foreign(); r.failRelease(maasapi.Quirks{}) },
		"marked Broken again":      func(r *rig) { r.foreign(); r.byHand(machinePath("h1"), "mark_broken", nil) },
	} {
		t.Run(name, func(t *testing.T) {
			onEachAdopted(t, func(r *rig, m cloud.Machine) {
				r.repair()
				use(r)
				r.wantLeftAlone(m)
			})
		})
	}
}

func TestLaunchOnAHostThatWasAdoptedIsNoAdoption(t *testing.T) {
	simulate(t, func(r *rig) {
		r.adopted()
		r.repair()
		r.claim("h1", "web")
		if claim := r.want("h1", cloud.Claimed); claim.Adopted || len(r.list()) != 1 {
			r.Errorf("List = %+v", claim)
		}
	})
	simulate(t, func(r *rig) {
		r.adopted()
		r.repair()
		m := r.running("h1")
		r.wantAnnotations(annotationsFor(m.Marks, m.Serial, nil))
	})
}

func TestAdoptedMachineWhoseEventsDoNotReachBackIsKeptAndNotReleased(t *testing.T) {
	simulateVersion(t, maasapi.V34, func(r *rig) {
		m := r.adopted(by(maasapi.Ephemeral))
		r.front.SetQuirks("h1", maasapi.Quirks{PowerQueries: eventsPerPage * mostEventPages})
		if got := r.list("h1"); len(got) != 1 || got[0].Marks != m.Marks {
			r.Errorf("List = %+v", got)
		}
		wantError(r.T, r.delete(m), cloud.Denied, "", "do not reach back to its adoption")
		r.wantPhase("h1", sim.Running)
	})
}

func TestOnlyAThoroughQueryListsAllTheUsersMachines(t *testing.T) {
	simulate(t, func(r *rig) {
		r.adopted()
		r.running("h3")
		r.want("h1", cloud.Running)
		r.list("h1", "h3")
		for _, call := range r.fleet.TakeCalls() {
			if !strings.Contains(call.Text, "agent_name=") && !strings.Contains(call.Text, "?id=") {
				r.Errorf("sent %s", call.Text)
			}
		}
		for _, query := range []cloud.Query{{Group: "web"}, {Group: "web", IDs: []string{"h3"}, Thorough: true}} {
			if got, err := r.List(r.Context(), query); err != nil || len(got) != 2 {
				r.Errorf("List(%+v) = %+v, %v", query, got, err)
			}
		}
		listsAll := func(call sim.Call) bool { return strings.Contains(call.Text, "?owner=") }
		if sweeps := cloud.Keep(r.fleet.TakeCalls(), listsAll); len(sweeps) != 1 {
			r.Errorf("two thorough queries sent %v; want one list of all the user's machines", sweeps)
		}
	})
}

func TestSurveySaysWhichGroupHoldsABusyHost(t *testing.T) {
	simulate(t, func(r *rig) {
		holders := func() string {
			hosts := r.survey(hostsNow(cloud.FreeAndBusyHosts)).Hosts
			return strings.Join(collect(hosts, func(h cloud.Host) string { return h.Group }), ",")
		}
		r.adopted()
		r.foreign()
		r.running("h3")
		before := holders()
		r.repair()
		r.foreign()
		if after := holders(); before != "web,,web" || after != ",,web" {
			r.Errorf("the holders are %q, and %q once h1 is in other use", before, after)
		}
	})
}

func TestEventsSinceAnAdoptionTellWhoseTheMarksAre(t *testing.T) {
	removal := event{ID: 9, Type: eventReleasing, Description: releaseComment(cloud.Marks{Group: "web"}, "")}
	for name, tt := range map[string]struct {
		mark   string
		events []event
		want   origin
	}{
		"nothing since":       {"7", []event{{ID: 7, Type: eventAllocating}}, thisAllocation},
		"powered on again":    {"7", []event{{ID: 8, Type: eventDeploying}, {ID: 7}}, thisAllocation},
		"commissioned":        {"7", []event{{ID: 8, Type: eventCommissioning}, {ID: 7}}, earlierAllocation},
		"our removal":         {"7", []event{removal}, thisAllocation},
		"allocated after it":  {"7", []event{{ID: 10, Type: eventAllocating}, removal}, earlierAllocation},
		"a release by hand":   {"7", []event{{ID: 9, Type: eventReleasing}}, unknownOrigin},
		"a mark that is text": {"yes", []event{{ID: 7}}, unknownOrigin},
	} {
		n := node{Annotations: annotations{markAdopted: tt.mark}}
		if got := n.originByEvents(tt.events); got != tt.want {
			t.Errorf("%s: origin %d, want %d", name, got, tt.want)
		}
	}
}
