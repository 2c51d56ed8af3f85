package openstack

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/novaapi"
)

func TestLaunchPutsEverythingInTheCreate(t *testing.T) {
	run(t, func(r *rig) {
		r.fleet.Do(func(w *sim.World) { w.BootTime = time.Minute })
		req := member(0, func(req *cloud.Request) {
			req.Zone, req.Labels, req.Marks.Trigger = "az2", cloud.Labels{"team": "a, b/é", "empty": ""}, "0badcafe"
			req.Spec.UserData = "#cloud-config\n"
			req.Spec.Settings = Settings{
				Networks: []string{"private", novaapi.ID("network", "cramped")}, SecurityGroups: []string{"lab", novaapi.ID("security group", "lab")},
				KeyPair: "lab", ServerGroup: "lab", ConfigDrive: true,
			}
		})
		launched := r.startAll(req)[0]
		equal(t, "calls that write", sim.Count(r.fleet.TakeCalls(), sim.Launch, sim.Mark, sim.Start), 1)
		equal(t, "launched", launched, cloud.Machine{
			ID: launched.ID, Serial: launched.Serial, Marks: req.Marks, State: cloud.Building, Hostname: "web-0", Zone: "az2", Labels: req.Labels,
		})
		equal(t, "creation", r.created(launched), novaapi.Creation{
			Zone: "az2", Flavor: "small", Networks: []string{"private", "cramped"}, SecurityGroups: []string{"lab"},
			KeyPair: "lab", ServerGroup: "lab", ConfigDrive: true, Tags: []string{groupTag("web"), serialTag(launched.Serial)},
		})
		equal(t, "user data", r.fleet.Machines()[0].UserData, req.Spec.UserData)
		equal(t, "scheduled", r.wantState(launched, cloud.Building).Scheduled, true)

		time.Sleep(time.Minute)
		want := launched
		want.State, want.Scheduled, want.PrivateIP = cloud.Running, true, r.fleet.Machines()[0].IP
		want.Addresses = []string{want.PrivateIP, "10.20.0.4"}
		want.InstanceType, want.ImageID = "small", novaapi.ID("image", "debian")
		equal(t, "listed", r.look(launched), want)
	})
}

func TestLaunchSettlesWhatItDoesNotHear(t *testing.T) {
	for fault, creates := range map[sim.Fault]int{
		sim.LostReply: 1, sim.LateError: 1, sim.SlowLost: 1, sim.Stall: 1, sim.Drop: 2, sim.Outage: 2, sim.Throttle: 2,
	} {
		t.Run(string(fault), func(t *testing.T) {
			run(t, func(r *rig) {
				r.fleet.SetScript(sim.FirstCalls(1, sim.Launch, fault))
				m := r.startAll(member(0))[0]
				time.Sleep(time.Minute)
				r.wantServers(1)
				equal(t, "serial", r.wantState(m, cloud.Running).Serial, m.Serial)
				equal(t, "creates", sim.Count(r.fleet.TakeCalls(), sim.Launch), creates)
			})
		})
	}
}

// delayFirstCreate drops the first create's connection, and lets it take effect later.
func (r *rig) delayFirstCreate(by time.Duration) {
	var done atomic.Bool
	r.intercept = func(_ http.ResponseWriter, req *http.Request) bool {
		if !strings.HasSuffix(req.URL.Path, "/servers") || done.Swap(true) {
			return false
		}
		late := req.Clone(context.WithoutCancel(req.Context()))
		time.AfterFunc(by, func() {
			if resp, err := r.transport().RoundTrip(late); err == nil {
				_ = resp.Body.Close()
			}
		})
		panic(http.ErrAbortHandler)
	}
}

func TestLateTwinSharesTheSerial(t *testing.T) {
	run(t, func(r *rig) {
		r.delayFirstCreate(time.Minute)
		m := r.startAll(member(0))[0]
		time.Sleep(time.Minute)
		listed := r.list()
		equal(t, "servers", len(listed), 2)
		equal(t, "serials", []string{listed[0].Serial, listed[1].Serial}, []string{m.Serial, m.Serial})
		if other := r.start(member(0)); other.Serial == m.Serial {
			t.Errorf("another launch has the serial %s too", m.Serial)
		}
	})
}

func TestRepeatRefusedForQuotaFindsTheServerThatTookIt(t *testing.T) {
	run(t, func(r *rig) {
		r.fleet.Do(func(w *sim.World) { w.Quota = 1 })
		r.delayFirstCreate(7501 * time.Millisecond)
		m := r.startAll(member(0))[0]
		equal(t, "ID", m.ID, r.fleet.Machines()[0].ID)
		equal(t, "creates", sim.Count(r.fleet.TakeCalls(), sim.Launch), 2)
	})
}

func TestLaunchIsUnsettledIfItCannotLook(t *testing.T) {
	run(t, func(r *rig) {
		r.fleet.SetScript(func(c sim.Call) sim.Fault {
			return map[string]sim.Fault{"create server": sim.LostReply, "list servers": sim.Outage}[c.Name]
		})
		_, err := r.try(member(0))
		wantError(t, err, cloud.Unsettled, "zoned-serial-")
		r.wantServers(1)
	})
}

func TestLaunchThatNeverWorks(t *testing.T) {
	for status, kind := range map[int]cloud.ErrorKind{http.StatusServiceUnavailable: cloud.Transient, http.StatusGatewayTimeout: cloud.Unsettled} {
		run(t, func(r *rig) {
			r.answer(http.MethodPost, "/servers", status, "<html>")
			m, err := r.try(member(0))
			wantError(t, err, kind, "create server web-0 in zone az1")
			equal(t, "ID", m.ID, "")
		})
	}
}

func TestSettlingTakesNoOtherServerIfTheFilterIsDropped(t *testing.T) {
	run(t, func(r *rig) {
		first := r.start(member(0))
		r.intercept = func(_ http.ResponseWriter, req *http.Request) bool {
			req.URL.RawQuery = ""
			return false
		}
		r.fleet.SetScript(sim.FirstCalls(1, sim.Launch, sim.Drop))
		if second := r.start(member(0)); second.ID == first.ID {
			t.Error("the launch took an earlier server for its own")
		}
	})
}

func TestLostReplyInAFullZoneStillEndsAsNoCapacity(t *testing.T) {
	run(t, func(r *rig) {
		r.fleet.Do(func(w *sim.World) { w.Zone("az1").Full = true })
		r.fleet.SetScript(sim.FirstCalls(1, sim.Launch, sim.LostReply))
		m := r.startAll(member(0))[0]
		equal(t, "state", m.State, cloud.Building)
		wantError(t, r.look(m).Fault, cloud.NoCapacity)
	})
}

func TestCancelledLaunch(t *testing.T) {
	tests := map[string]struct {
		delay time.Duration
		fault sim.Fault
		want  cloud.ErrorKind
	}{
		"learns the ID within the grace": {delay: 2 * time.Second},
		"settles within the grace":       {fault: sim.SlowLost},
		"is unsettled after it":          {fault: sim.Stall, want: cloud.Unsettled},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			run(t, func(r *rig) {
				ctx, cancel := context.WithTimeout(r.Context(), 100*time.Millisecond)
				defer cancel()
				r.fleet.SetScript(func(c sim.Call) sim.Fault {
					if c.Op != sim.Launch {
						return sim.None
					}
					time.Sleep(tt.delay)
					return tt.fault
				})
				var underWay, notBegun atomic.Int64
				r.Launch(ctx, members(batchWidth+5), func(_ int, m cloud.Machine, err error) {
					if kind := cloud.KindOf(err); kind == tt.want && (m.ID != "") == (err == nil) {
						underWay.Add(1)
					} else if kind == cloud.Transient {
						notBegun.Add(1)
					}
				})
				equal(t, "under way, not begun", []int64{underWay.Load(), notBegun.Load()}, []int64{batchWidth, 5})
				r.wantServers(batchWidth)
			})
		})
	}
}

func TestLaunchRefusesAZoneThatIsNotOffered(t *testing.T) {
	for zone, creates := range map[string]int{"az3": 1, "internal": 0, "AZ1": 0, "az1:host": 0, "": 0} {
		run(t, func(r *rig) {
			r.fleet.Do(func(w *sim.World) { w.Zone("az3").Disabled = true })
			_, err := r.try(member(0, func(req *cloud.Request) { req.Zone = zone }))
			wantError(t, err, cloud.NoCapacity, "availability zone")
			equal(t, "creates for "+zone, sim.Count(r.fleet.TakeCalls(), sim.Launch), creates)
			r.wantServers(0)
		})
	}
}

func TestQuotaStopsTheBatch(t *testing.T) {
	run(t, func(r *rig) {
		r.fleet.Do(func(w *sim.World) { w.Quota = 2 })
		machines, errs := r.tryAll(members(100)...)
		for i, err := range errs {
			if machines[i].ID == "" {
				wantError(t, err, cloud.Quota, "already used 2 of 2 instances")
			}
		}
		r.wantServers(2)
		if creates := sim.Count(r.fleet.TakeCalls(), sim.Launch); creates > 2+batchWidth {
			t.Errorf("sent %d creates after the quota was reached", creates-2)
		}
	})
}

func TestPortQuotaIsQuota(t *testing.T) {
	run(t, func(r *rig) {
		r.front.Configure(func(s *novaapi.Settings) { s.OutOfPorts = true })
		_, err := r.try(member(0))
		wantError(t, err, cloud.Quota, "Maximum number of ports exceeded")
	})
}

func TestInvalidSpecIsLookedUpOncePerBatch(t *testing.T) {
	run(t, func(r *rig) {
		_, errs := r.tryAll(members(50, func(req *cloud.Request) { editSettings(&req.Spec, func(s *Settings) { s.KeyPair = "lost" }) })...)
		wantError(t, errs[49], cloud.Invalid, `key pair "lost"`)
		equal(t, "calls", len(r.fleet.TakeCalls()), 5)
	})
}

func TestSchemaErrorDoesNotQuoteUserData(t *testing.T) {
	run(t, func(r *rig) {
		r.intercept = func(_ http.ResponseWriter, req *http.Request) bool {
			req.Header.Set("OpenStack-API-Version", "compute 2.1")
			return false
		}
		_, err := r.try(member(0, func(req *cloud.Request) { req.Spec.UserData = "secret" }))
		equal(t, "error", wantError(t, err, cloud.Invalid).Err.Error(),
			"cannot create server web-0 in zone az1: Invalid input for field/attribute server (HTTP 400)")
	})
}

func TestRequestsAreBoundedAcrossBatches(t *testing.T) {
	run(t, func(r *rig) {
		var mu sync.Mutex
		var inFlight, most int
		count := func(n int) {
			mu.Lock()
			defer mu.Unlock()
			inFlight += n
			most = max(most, inFlight)
		}
		r.fleet.SetScript(func(sim.Call) sim.Fault {
			count(1)
			time.Sleep(time.Second)
			count(-1)
			return sim.None
		})
		var groups sync.WaitGroup
		for range 5 {
			groups.Go(func() { r.tryAll(members(20)...) })
		}
		groups.Wait()
		equal(t, "most requests in flight", most, maxRequests)
		r.wantServers(100)
	})
}

func TestCallsForThirtyServers(t *testing.T) {
	run(t, func(r *rig) {
		r.fleet.Do(func(w *sim.World) { w.DeleteTime = time.Minute })
		requests := members(30, func(req *cloud.Request) {
			editSettings(&req.Spec, func(s *Settings) {
				s.SecurityGroups, s.KeyPair = []string{"lab"}, "lab"
			})
		})
		step := func(what string, calls int, do func()) {
			do()
			equal(t, "calls to "+what, len(r.fleet.TakeCalls()), calls)
		}
		var machines []cloud.Machine
		poll := func(want cloud.State) func() {
			return func() {
				listed, err := r.List(r.Context(), cloud.Query{Group: "web", IDs: idsIn(machines), Poll: true})
				r.ok(err)
				equal(t, "polled", []any{len(listed), listed[0].State, listed[29].State}, []any{30, want, want})
			}
		}
		step("log in and survey", 2, func() {
			_, err := r.Survey(r.Context(), cloud.SurveyRequest{Specs: []cloud.Spec{requests[0].Spec}})
			r.ok(err)
		})
		step("check", 5, func() { r.ok(r.Check(r.Context(), requests[0].Spec)) })
		step("launch", 30, func() { machines = r.startAll(requests...) })
		step("poll", 1, poll(cloud.Running))
		step("delete", 30, func() { r.remove(machines...) })
		step("poll", 1, poll(cloud.Dying))
		time.Sleep(time.Minute)
		step("poll", 1, poll(cloud.Gone))
		step("sweep", 3, func() { r.ok(r.Release(r.Context(), testGroupID)) })
	})
}
