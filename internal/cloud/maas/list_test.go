package maas

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/maasapi"
)

func TestEveryStatusHasAState(t *testing.T) {
	states := map[maasapi.Status]cloud.State{
		6: cloud.Running, 9: cloud.Building, 12: cloud.Dying, 14: cloud.Dying,
		10: cloud.Failed, 11: cloud.Failed, 13: cloud.Failed, 15: cloud.Failed,
	}
	simulate(t, func(r *rig) {
		r.running("h1")
		for status := maasapi.Status(1); status < 25; status++ {
			r.front.SetQuirks("h1", maasapi.Quirks{Status: status})
			want, known := states[status]
			if !known {
				want = cloud.Stopped
			}
			m := r.want("h1", want)
			if (m.Fault != nil) != (want == cloud.Failed) {
				r.Errorf("status %d has fault %v", status, m.Fault)
			}
			if m.Erasing != (status == 14) {
				r.Errorf("status %d has Erasing %t", status, m.Erasing)
			}
		}
	})
}

func TestPoweredOffIsStoppedUnlessJustDeployed(t *testing.T) {
	simulate(t, func(r *rig) {
		r.front.SetQuirks("h1", maasapi.Quirks{Power: "off"})
		r.running("h1")
		r.running("h2")
		r.setPhase("h2", sim.Stopped)
		r.want("h2", cloud.Stopped)
		time.Sleep(powerLag)
		r.want("h1", cloud.Stopped)
		r.front.SetQuirks("h1", maasapi.Quirks{Power: "error"})
		r.want("h1", cloud.Running)
	})
}

func TestOnlyAnUndeployedMachineWithOurAgentNameIsClaimed(t *testing.T) {
	simulate(t, func(r *rig) {
		r.claim("h1", "web")
		r.claim("h2", "web2")
		r.byHand(machinesPath, "allocate", url.Values{"system_id": {"h3"}, "agent_name": {"web"}})
		if got := r.list(); len(got) != 1 || got[0].ID != "h1" {
			r.Errorf("List = %+v, want only h1", got)
		}
		if m := r.want("h1", cloud.Claimed); m.Marks != (cloud.Marks{Group: "web"}) || m.Serial != "" {
			r.Errorf("claim = %+v", m)
		}
		for _, id := range []string{"h2", "h3"} {
			if m := r.want(id, cloud.Stopped); m.Marks != (cloud.Marks{}) {
				r.Errorf("%s has marks %+v", id, m.Marks)
			}
		}
		r.byHand(machinePath("h1"), "deploy", nil)
		r.want("h1", cloud.Building)
	})
}

func TestOwnLaunchUnderWayIsBuilding(t *testing.T) {
	for op, toOthers := range map[sim.Op]cloud.State{sim.Mark: cloud.Claimed, sim.Start: cloud.Failed} {
		simulate(t, func(r *rig) {
			other := &rig{T: r.T, Driver: r.driverFor(maasapi.User)}
			r.launchPausedAt(op)
			r.want("h1", cloud.Building)
			other.want("h1", toOthers)
			time.Sleep(time.Minute)
		})
	}
}

// launchPausedAt begins a launch on h1, whose call of that op takes ten seconds to arrive.
func (r *rig) launchPausedAt(op sim.Op) {
	r.fleet.SetScript(func(c sim.Call) sim.Fault {
		if c.Op == op {
			time.Sleep(10 * time.Second)
		}
		return sim.None
	})
	go func() {
		if _, err := r.launch(requestFor("h1")); err != nil {
			r.Error(err)
		}
	}()
	synctest.Wait()
}

func TestSlowListOfOwnLaunchIsBuilding(t *testing.T) {
	simulate(t, func(r *rig) {
		r.intercept = func(w http.ResponseWriter, req *http.Request) bool {
			if req.Method == http.MethodGet {
				r.front.ServeHTTP(w, req)
				time.Sleep(30 * time.Second)
			}
			return req.Method == http.MethodGet
		}
		r.launchPausedAt(sim.Start)
		r.want("h1", cloud.Building)
	})
}

func TestGoneSaysWhy(t *testing.T) {
	tests := map[string]struct {
		user   string
		change func(*rig)
		says   string
	}{
		"released":             {maasapi.User, func(r *rig) { r.setPhase("h1", sim.Gone) }, "is now Ready"},
		"deleted":              {maasapi.User, func(r *rig) { r.fleet.Do(func(w *sim.World) { w.Hosts = w.Hosts[1:] }) }, "deleted"},
		"another's":            {maasapi.User, func(r *rig) { r.handOver("h1", "bob") }, "another user"},
		"another's, for admin": {"admin", func(r *rig) { r.handOver("h1", "bob") }, "another user, bob"},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(r *rig) {
				r.Driver = r.driverFor(tt.user)
				r.running("h1")
				tt.change(r)
				wantError(r.T, r.want("h1", cloud.Gone).Fault, cloud.BootFailed, "", tt.says)
			})
		})
	}
}

func TestAdminDoesNotListAnotherUsersGroup(t *testing.T) {
	simulate(t, func(r *rig) {
		r.running("h1")
		r.Driver = r.driverFor("admin")
		if got := r.list(); len(got) > 0 {
			r.Errorf("List = %+v", got)
		}
		if m := r.want("h1", cloud.Gone); m.Marks != (cloud.Marks{}) {
			r.Errorf("another user's marks were reported: %+v", m)
		}
	})
}

func TestListGivesTheMarksOfAnIDThatAnotherGroupTook(t *testing.T) {
	simulate(t, func(r *rig) {
		req := requestFor("h1")
		req.Marks.Group = "db"
		_, err := r.launch(req)
		if got := r.want("h1", cloud.Building); err != nil || got.Marks != req.Marks || len(r.list()) > 0 {
			r.Errorf("List = %+v after %v", got, err)
		}
	})
}

func TestListFindsMachinesThatLostTheirAgentName(t *testing.T) {
	simulate(t, func(r *rig) {
		machines := []cloud.Machine{r.running("h1"), r.running("h2")}
		r.edit("h1", func(m *sim.Machine) { m.FailDeletes = 1 })
		r.front.SetQuirks("h2", maasapi.Quirks{BadPower: true})
		errs := r.Delete(r.Context(), sim.Deletions(machines...), nil)
		wantError(r.T, errs[1], cloud.Transient, "", "release node-h2", "BMC")

		got := r.list()
		if len(got) != 2 || got[0].State != cloud.Failed || got[1].State != cloud.Running || got[1].Marks != machines[1].Marks {
			r.Fatalf("List = %+v", got)
		}
		wantError(r.T, got[0].Fault, cloud.BootFailed, "", "failed to release node-h1", "Power off timed out")
	})
}

func TestFailureReasonIsReadOncePerFailure(t *testing.T) {
	simulate(t, func(r *rig) {
		r.list()
		for range 2 {
			r.running("h1")
			r.setPhase("h1", sim.Failed)
			m := r.want("h1", cloud.Failed)
			wantError(r.T, m.Fault, cloud.BootFailed, "", "node-h1 failed to deploy: Node operation 'Deploying' timed out")
			r.wantRemovable(m)
			r.wantCalls("machines", "events", "download", "machines", "machines", "release")
		}
	})
}

func TestFailureIsReportedWithoutEvents(t *testing.T) {
	simulate(t, func(r *rig) {
		r.running("h1")
		r.setPhase("h1", sim.Failed)
		r.fleet.SetScript(func(c sim.Call) sim.Fault { return map[string]sim.Fault{"events": sim.Outage}[c.Name] })
		wantError(r.T, r.want("h1", cloud.Failed).Fault, cloud.BootFailed, "", "Marking node failed - Node operation")
	})
}

func TestAPollTakesOneCallForAllTheIDsThatAURLHolds(t *testing.T) {
	for _, size := range []int{maxIDsInURL, 1000} {
		simulate(t, func(r *rig) {
			r.front.Lean = true
			machines, _ := r.launchAll(r.Context(), r.addHosts(size)...)
			ids := collect(machines, func(m cloud.Machine) string { return m.ID })
			r.claim("h1", "db")
			r.Driver = mustNew(r.T, r.config(maasapi.APIKey))
			r.fleet.TakeCalls()

			if _, err := r.Account(r.Context()); err != nil || len(r.list(ids...)) != size {
				r.Fatalf("Account = %v, or machines are missing", err)
			}
			r.survey(hostsNow(cloud.FreeHosts))
			r.wantCalls("whoami", "machines", "machines", "zones", "machines")

			poll := cloud.Query{Group: "web", IDs: ids, Poll: true}
			if _, err := r.List(r.Context(), poll); err != nil {
				r.Fatal(err)
			}
			urls := (size + maxIDsInURL - 1) / maxIDsInURL
			r.wantCalls(slices.Repeat([]string{"machines"}, urls)...)

			r.setPhase(ids[0], sim.Gone)
			polled, err := r.List(r.Context(), poll)
			if err != nil || len(polled) != size || polled[0].State != cloud.Gone || polled[1].State != cloud.Building {
				r.Fatalf("poll gave %d of %d machines, %v", len(polled), size, err)
			}
			wantCalls := urls + 1 // The first ones show only the machines that have the agent name.
			if calls := r.fleet.TakeCalls(); len(calls) != wantCalls || len(calls[0].Text) > 4000 {
				r.Errorf("poll took %d calls, the first of %d bytes", len(calls), len(calls[0].Text))
			}
		})
	}
}

func TestBadListIsNeverTakenForAnEmptyOne(t *testing.T) {
	bodies := map[string]func(whole string) string{
		"cut before its end": func(whole string) string { return strings.TrimSuffix(whole, "]") },
		"cut at its start":   func(string) string { return "[" },
		"empty":              func(string) string { return "" },
		"null":               func(string) string { return "null" },
		"not machines":       func(string) string { return `[{"name":"x"}]` },
		"a login page":       func(string) string { return "<html>" },
	}
	for name, spoil := range bodies {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(r *rig) {
				m := r.running("h1")
				r.intercept = func(w http.ResponseWriter, req *http.Request) bool {
					whole := httptest.NewRecorder()
					r.front.ServeHTTP(whole, req)
					_, _ = io.WriteString(w, spoil(whole.Body.String()))
					return true
				}
				for _, poll := range []bool{true, false} {
					_, err := r.List(r.Context(), cloud.Query{Group: "web", IDs: []string{"h1"}, Poll: poll})
					wantError(r.T, err, cloud.Transient, "")
				}
				wantError(r.T, r.delete(m), cloud.Transient, "")
			})
		})
	}
}

func TestListObeysItsContext(t *testing.T) {
	simulate(t, func(r *rig) {
		r.fleet.SetScript(always(sim.Stall, sim.Read))
		ctx, cancel := context.WithTimeout(r.Context(), time.Second)
		defer cancel()
		start := time.Now()
		_, err := r.List(ctx, cloud.Query{Group: "web"})
		wantError(r.T, err, cloud.Transient, "")
		if time.Since(start) != time.Second {
			r.Errorf("List took %v", time.Since(start))
		}
	})
}
