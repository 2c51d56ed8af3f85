package maas

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/constraints"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/maasapi"
)

type filter = constraints.Filter

var (
	faults    = []sim.Fault{sim.Throttle, sim.Outage, sim.Drop, sim.LostReply, sim.LateError, sim.SlowLost, sim.Stall}
	launchOps = []sim.Op{sim.Launch, sim.Mark, sim.Start}
)

func TestLaunchTakesThreeCalls(t *testing.T) {
	simulate(t, func(r *rig) {
		req := requestFor("h2")
		req.Labels = cloud.Labels{"team": "a&b=c, d+é"}
		req.Spec = cloud.Spec{
			UserData: "dGV4dA==", // MAAS would decode this if it were sent as it is.
			Settings: Settings{Pool: "default", HWEKernel: "hwe-20.04"},
			Constraints: constraints.Value{
				Tags: filter{Include: []string{"compute"}, Exclude: []string{"gpu", "old"}}, Spaces: filter{Include: []string{"internal"}},
				Arch: "amd64", Cores: 4, MemMiB: 8192, RootDiskMiB: 50 << 10, ImageID: "ubuntu@20.04",
			},
		}
		m, err := r.launch(req)
		if err != nil || m.ID != "h2" || m.State != cloud.Building || m.Marks != req.Marks || m.Serial == "" || m.Zone != "z1" {
			r.Fatalf("Launch = %+v, %v", m, err)
		}
		r.wantCalls("allocate", "set_workload_annotations", "deploy")
		if got := r.fleet.Machines()[0]; got.Image != "focal" || got.UserData != req.Spec.UserData || r.front.Options("h2").Kernel != "hwe-20.04" {
			r.Errorf("deployed %+v with %+v", got, r.front.Options("h2"))
		}

		r.want("h2", cloud.Building)
		time.Sleep(bootTime)
		got := r.want("h2", cloud.Running)
		if got.Serial != m.Serial || got.Marks != req.Marks || !maps.Equal(got.Labels, req.Labels) || got.PrivateIP == "" || got.Hostname != "node-h2" {
			r.Errorf("List = %+v after Launch = %+v", got, m)
		}
	})
}

func TestLaunchNeverComposes(t *testing.T) {
	simulate(t, func(r *rig) {
		r.front.AddVMHost("z1")
		r.claim("h1", "db")
		for host, kind := range map[string]cloud.ErrorKind{"h1": cloud.HostTaken, "deleted": cloud.HostTaken, "": cloud.Invalid} {
			m, err := r.launch(requestFor(host))
			wantError(r.T, err, kind, "")
			if m.ID != "" {
				r.Errorf("Launch(%q) reported %+v", host, m)
			}
		}
		if _, err := r.Survey(r.Context(), hostsNow(cloud.FreeHosts, cloud.Spec{Constraints: constraints.Value{Cores: 99}})); err != nil || r.front.Composed() != 0 {
			r.Errorf("Survey = %v, and %d VMs were composed", err, r.front.Composed())
		}
	})
}

func TestLaunchRefusesHostThatChangedSinceSurvey(t *testing.T) {
	tests := map[string]struct {
		change func(*sim.Host)
		kind   cloud.ErrorKind
	}{
		"zone":         {func(h *sim.Host) { h.Zone = "z2" }, cloud.HostTaken},
		"pool":         {func(h *sim.Host) { h.Pool = "other" }, cloud.HostTaken},
		"arch":         {func(h *sim.Host) { h.Arch = "arm64" }, cloud.HostTaken},
		"cores":        {func(h *sim.Host) { h.Cores-- }, cloud.HostTaken},
		"memory":       {func(h *sim.Host) { h.MemMiB-- }, cloud.HostTaken},
		"disk":         {func(h *sim.Host) { h.DiskGB = 90 }, cloud.HostTaken},
		"wanted tag":   {func(h *sim.Host) { h.Tags = nil }, cloud.HostTaken},
		"excluded tag": {func(h *sim.Host) { h.Tags = []string{"compute", "old"} }, cloud.HostTaken},
		"wanted space": {func(h *sim.Host) { h.Spaces = nil }, cloud.HostTaken},
		// MAAS cannot be told of these two, so they show only in its reply.
		"excluded space":       {func(h *sim.Host) { h.Spaces = []string{"internal", "dmz"} }, cloud.BootFailed},
		"disk, by under one G": {func(h *sim.Host) { h.DiskGB = 99 }, cloud.BootFailed},
	}
	req := requestFor("h1")
	editSettings(&req.Spec, func(s *Settings) { s.Pool = "default" })
	req.Spec.Constraints = constraints.Value{
		Tags:   filter{Include: []string{"compute"}, Exclude: []string{"gpu", "old"}},
		Spaces: filter{Include: []string{"internal"}, Exclude: []string{"dmz"}},
		Arch:   "amd64", Cores: 4, MemMiB: 8192, RootDiskMiB: 93 << 10,
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(r *rig) {
				r.fleet.Do(func(w *sim.World) { tt.change(w.Host("h1")) })
				m, err := r.launch(req)
				wantError(r.T, err, tt.kind, "")
				r.wantCalls("allocate")
				r.wantRemovable(m)
			})
		})
	}
}

func TestLaunchReportsVMThatAnOldMAASComposed(t *testing.T) {
	simulate(t, func(r *rig) {
		r.front.AddVMHost("z1")
		r.fleet.Do(func(w *sim.World) { w.Hosts = nil })
		r.intercept = func(_ http.ResponseWriter, req *http.Request) bool {
			if req.URL.Query().Get("op") == "allocate" {
				req.Body = bodyOf("zone=z1&agent_name=zoned:web")
			}
			return false
		}
		m, err := r.launch(requestFor("h1"))
		wantError(r.T, err, cloud.BootFailed, "", "before 3.3")
		if m.Zone != "default" || m.State != cloud.Claimed {
			r.Errorf("Launch reported %+v", m)
		}
		r.wantRemovable(m)
	})
}

func TestLaunchReportsFailedDeploy(t *testing.T) {
	tests := map[string]struct {
		quirks maasapi.Quirks
		image  string
		kind   cloud.ErrorKind
		field  cloud.Field
		says   string
	}{
		"full subnet": {quirks: maasapi.Quirks{FullSubnet: true}, kind: cloud.BootFailed, says: "No more IPs"},
		"power":       {quirks: maasapi.Quirks{BadPower: true}, kind: cloud.BootFailed, says: "BMC"},
		"no rack":     {quirks: maasapi.Quirks{NoRack: true}, kind: cloud.BootFailed, says: "is unavailable"},
		"bad series":  {image: "nope", kind: cloud.Invalid, field: cloud.Field(constraints.ImageID), says: "ubuntu/jammy"},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			simulateVersion(t, maasapi.V34, func(r *rig) {
				r.front.SetQuirks("h1", tt.quirks)
				req := requestFor("h1")
				req.Spec.Constraints.ImageID = tt.image
				_ = r.Check(r.Context(), req.Spec)
				r.fleet.TakeCalls()
				m, err := r.launch(req)
				wantError(r.T, err, tt.kind, tt.field, tt.says, "node-h1")
				if m.State != cloud.Failed || m.Marks != req.Marks {
					r.Errorf("Launch reported %+v", m)
				}
				r.wantCalls("allocate", "set_workload_annotations", "deploy", "machines")
				wantError(r.T, r.want("h1", cloud.Failed).Fault, cloud.BootFailed, "", "never deployed")
				r.wantRemovable(m)
			})
		})
	}
}

func eachFault(t *testing.T, ops []sim.Op, test func(*rig, sim.Op, sim.Fault)) {
	for _, op := range ops {
		for _, fault := range faults {
			t.Run(fmt.Sprintf("%s %s", op, fault), func(t *testing.T) { simulate(t, func(r *rig) { test(r, op, fault) }) })
		}
	}
}

func TestLaunchSurvivesPassingFaults(t *testing.T) {
	eachFault(t, launchOps, func(r *rig, op sim.Op, fault sim.Fault) {
		r.fleet.SetScript(sim.FirstCalls(2, op, fault))
		m, err := r.launch(requestFor("h1"))
		if err != nil || m.State != cloud.Building {
			r.Fatalf("Launch = %+v, %v", m, err)
		}
		r.wantPhase("h1", sim.Booting)
		r.wantRemovable(m)
	})
}

// Whatever is left when a call never gets an answer, the report must account for it.
func TestLaunchAccountsForLastingFaults(t *testing.T) {
	for _, reads := range []sim.Op{"no other op", sim.Read} {
		eachFault(t, launchOps, func(r *rig, op sim.Op, fault sim.Fault) {
			ctx, cancel := context.WithTimeout(r.Context(), time.Hour)
			defer cancel()
			r.fleet.SetScript(always(fault, op, reads))
			machines, errs := r.launchAll(ctx, requestFor("h1"))
			time.Sleep(sim.LateBy * 2)
			r.fleet.SetScript(nil)
			m := machines[0]
			if cloud.KindOf(errs[0]) == cloud.Unsettled {
				if left := r.list(); len(left) > 0 {
					m = r.want("h1", cloud.Claimed)
				}
			} else if errs[0] == nil && m.State != cloud.Building && m.State != cloud.Running {
				r.Errorf("Launch = %+v without an error", m)
			}
			r.wantRemovable(m)
		})
	}
}

func TestLaunchSaysNothingExistsOnlyWhenItKnows(t *testing.T) {
	for fault, kind := range map[sim.Fault]cloud.ErrorKind{sim.Outage: cloud.Transient, sim.Drop: cloud.Unsettled} {
		simulate(t, func(r *rig) {
			r.fleet.SetScript(always(fault, sim.Launch))
			_, err := r.launch(requestFor("h1"))
			wantError(r.T, err, kind, "", "h1")
		})
	}
}

func TestLostReplyDoesNotAdoptEarlierLaunch(t *testing.T) {
	earlier := map[string]func(*rig){
		"running": func(r *rig) { r.running("h1") },
		"never deployed": func(r *rig) {
			r.running("h1")
			r.setPhase("h1", sim.Held)
		},
		"another's claim": func(r *rig) { r.claim("h1", "db") },
	}
	for name, setUp := range earlier {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(r *rig) {
				setUp(r)
				r.fleet.TakeCalls()
				r.fleet.SetScript(sim.FirstCalls(1, sim.Launch, sim.LostReply))
				m, err := r.launch(requestFor("h1"))
				wantError(r.T, err, cloud.HostTaken, "")
				if m.ID != "" {
					r.Errorf("Launch reported %+v", m)
				}
				want := []string{"allocate", "allocate", "machines"}
				if name == "another's claim" {
					// It has no annotations, and no list of agent names shows it, so all four reads are made five times.
					want = append(want, slices.Repeat([]string{"machines"}, 4*5-1)...)
				}
				r.wantCalls(want...)
			})
		})
	}
}

func TestLateAllocateDoesNotRetakeReleasedHost(t *testing.T) {
	simulate(t, func(r *rig) {
		r.front.SetQuirks("h1", maasapi.Quirks{FullSubnet: true})
		r.fleet.SetScript(sim.FirstCalls(1, sim.Launch, sim.SlowLost))
		m, err := r.launch(requestFor("h1"))
		wantError(r.T, err, cloud.BootFailed, "")
		r.wantRemovable(m)
	})
}

func TestLaunchLeavesHostThatChangedHands(t *testing.T) {
	for _, op := range []sim.Op{sim.Mark, sim.Start} {
		for _, owner := range []string{"bob", "admin"} {
			simulate(t, func(r *rig) {
				r.Driver = r.driverFor("admin")
				var once sync.Once
				r.fleet.SetScript(func(c sim.Call) (fault sim.Fault) {
					if c.Op == op {
						once.Do(func() {
							r.handOver("h1", owner)
							fault = sim.Outage
						})
					}
					return fault
				})
				m, err := r.launch(requestFor("h1"))
				wantError(r.T, err, cloud.HostTaken, "")
				if left := r.fleet.Machines()[0]; m.ID != "" || left.Phase != sim.Held || len(left.Meta) > 0 {
					r.Errorf("%s: Launch reported %+v and left %+v", op, m, left)
				}
			})
		}
	}
}

// handOver releases a host and allocates it afresh, without marks.
func (r *rig) handOver(id, owner string) {
	r.fleet.Do(func(w *sim.World) {
		w.Machine(id).Phase = sim.Gone
		w.Add(sim.Machine{Owner: owner}, w.Host(id))
	})
}

func TestLaunchMarksHostThatDeployAllocatedAgain(t *testing.T) {
	simulate(t, func(r *rig) {
		r.fleet.SetScript(func(c sim.Call) sim.Fault {
			if c.Op == sim.Start {
				r.setPhase("h1", sim.Gone)
			}
			return sim.None
		})
		m, err := r.launch(requestFor("h1"))
		if err != nil || m.Marks != requestFor("h1").Marks {
			r.Errorf("Launch reported %+v, %v; want the machine with its marks", m, err)
		}
		r.wantRemovable(m)
	})
}

func TestCancelledLaunchFinishesWhatItBegan(t *testing.T) {
	simulate(t, func(r *rig) {
		requests := r.addHosts(3 * workers)
		r.fleet.SetScript(func(sim.Call) sim.Fault {
			time.Sleep(time.Second)
			return sim.None
		})
		ctx, cancel := context.WithTimeout(r.Context(), time.Second/2)
		defer cancel()
		machines, errs := r.launchAll(ctx, requests...)
		for i, m := range machines {
			if begun := i < workers; begun != (m.State == cloud.Building) || begun == errors.Is(errs[i], context.DeadlineExceeded) {
				r.Errorf("request %d: %+v, %v", i, m, errs[i])
			}
		}
		if n := len(r.fleet.Machines()); n != workers {
			r.Errorf("%d machines exist, want %d", n, workers)
		}
	})
}

func TestCancelledLaunchGivesUpAfterGrace(t *testing.T) {
	for _, op := range launchOps {
		simulate(t, func(r *rig) {
			r.fleet.SetScript(sim.FirstCalls(1, op, sim.Stall))
			ctx, cancel := context.WithTimeout(r.Context(), time.Second)
			defer cancel()
			start := time.Now()
			machines, errs := r.launchAll(ctx, requestFor("h1"))
			if waited := time.Since(start); errs[0] == nil || waited != time.Second+cloud.GracePeriod {
				r.Fatalf("%s: Launch = %v after %v", op, errs[0], waited)
			}
			if op == sim.Launch {
				wantError(r.T, errs[0], cloud.Unsettled, "")
				machines[0] = r.want("h1", cloud.Claimed)
			}
			r.wantRemovable(machines[0])
		})
	}
}

func TestFaultOfOneHostCostsOnlyThatHost(t *testing.T) {
	simulate(t, func(r *rig) {
		requests := r.addHosts(20)
		// Enough hosts fail to keep every worker waiting.
		r.fleet.SetScript(func(c sim.Call) sim.Fault {
			if strings.Contains(c.Text, "x0000") {
				return sim.Outage
			}
			return sim.None
		})
		_, errs := r.launchAll(r.Context(), requests...)
		for i, err := range errs {
			if (err != nil) != (i < 10) {
				r.Errorf("request %d: %v", i, err)
			}
		}
	})
}

func TestLaunchWaitsOutAnOutageOnce(t *testing.T) {
	simulate(t, func(r *rig) {
		r.fleet.SetScript(func(sim.Call) sim.Fault { return sim.Outage })
		_, errs := r.launchAll(r.Context(), r.addHosts(100)...)
		for _, err := range errs[workers:] {
			wantError(r.T, err, cloud.Transient, "", "503")
		}
	})
}

func TestGroupsShareTheLimitOnRequests(t *testing.T) {
	simulate(t, func(r *rig) {
		var busy, excess atomic.Int64
		r.fleet.SetScript(func(sim.Call) sim.Fault {
			if busy.Add(1) > maxRequests {
				excess.Add(1)
			}
			time.Sleep(time.Second)
			busy.Add(-1)
			return sim.None
		})
		var groups sync.WaitGroup
		for _, req := range r.addHosts(50) {
			groups.Go(func() { _, _ = r.launch(req) })
		}
		groups.Wait()
		if excess.Load() > 0 || len(r.fleet.Machines()) != 50 {
			r.Errorf("%d requests were over the limit, and %d machines exist", excess.Load(), len(r.fleet.Machines()))
		}
	})
}
