package cloudtest_test

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

// rig is a driver on a simulated cloud, on a fake clock, with one running machine.
type rig struct {
	*testing.T
	cloud   *simtest.Cloud
	driver  cloud.Driver
	machine cloud.Machine
	spec    cloud.Spec
	// answer, once set, answers every request in place of the cloud.
	answer http.HandlerFunc
}

func onEachCloud(t *testing.T, test func(*rig)) {
	for _, kind := range simtest.Kinds() {
		t.Run(string(kind), func(t *testing.T) { onCloud(t, kind, test) })
	}
}

func onCloud(t *testing.T, kind simtest.Kind, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, cloud: simtest.Roomy(kind, 2)}
		r.spec = r.cloud.Spec("jammy")
		usual := r.cloud.Handler
		r.cloud.Handler = http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			if r.answer != nil {
				r.answer(w, req)
				return
			}
			usual.ServeHTTP(w, req)
		})
		r.restart()
		launched, err := r.launch("0", "h00000")
		r.must(err)
		r.machine = launched
		time.Sleep(time.Hour)
		r.machine = r.read()
		test(r)
	})
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// restart replaces the driver with one that has not logged in.
func (r *rig) restart() {
	driver, err := r.cloud.Driver(r.Context())
	r.must(err)
	r.driver = driver
}

func (r *rig) launch(key, host string) (cloud.Machine, error) {
	return r.launchUnder(r.Context(), key, host)
}

func (r *rig) launchUnder(ctx context.Context, key, host string) (launched cloud.Machine, err error) {
	spec := r.spec
	req := cloud.Request{
		Marks: cloud.Marks{Group: "web", GroupID: "0123456789abcdef", Key: key, Spec: spec.Hash()},
		Spec:  spec, Zone: "z1",
	}
	if r.cloud.Kind == simtest.MAAS {
		req.Host = host
	}
	r.driver.Launch(ctx, []cloud.Request{req}, func(_ int, m cloud.Machine, failure error) {
		launched = m
		err = failure
	})
	return launched, err
}

func (r *rig) query() cloud.Query { return cloud.Query{Group: "web", IDs: []string{r.machine.ID}} }

func (r *rig) read() cloud.Machine {
	r.Helper()
	listed, err := r.driver.List(r.Context(), r.query())
	if err != nil || len(listed) != 1 {
		r.Fatalf("listed %+v, %v; want one machine", listed, err)
	}
	return listed[0]
}

func TestStoppedMachineSaysWhy(t *testing.T) {
	reasons := map[simtest.Kind]string{
		simtest.MAAS:      "powered off",
		simtest.OpenStack: "SHUTOFF",
		simtest.AWS:       "Client.UserInitiatedShutdown: User initiated shutdown",
	}
	onEachCloud(t, func(r *rig) {
		if r.machine.State != cloud.Running || r.machine.StopReason != "" {
			r.Errorf("the running machine is %+v", r.machine)
		}
		r.cloud.Do(func(w *sim.World) { w.Machines[0].Phase = sim.Stopped })
		for range 2 {
			if got := r.read().StopReason; got != reasons[r.cloud.Kind] {
				r.Errorf("the reason is %q; want %q", got, reasons[r.cloud.Kind])
			}
			time.Sleep(time.Hour)
		}
	})
}

func (r *rig) spoil(fault sim.Fault, op sim.Op, howLong time.Duration) {
	end := time.Now().Add(howLong)
	r.cloud.SetScript(func(c sim.Call) sim.Fault {
		if c.Op == op && time.Now().Before(end) {
			return fault
		}
		return sim.None
	})
}

func forEachSpoiltReply(t *testing.T, test func(*rig, sim.Fault)) {
	for _, fault := range sim.SpoiltReplies() {
		t.Run(string(fault), func(t *testing.T) { onEachCloud(t, func(r *rig) { test(r, fault) }) })
	}
}

func (r *rig) wantError(err error, says string) {
	r.Helper()
	if err == nil || !strings.Contains(err.Error(), says) {
		r.Errorf("the error is %v; want one that says %q", err, says)
	}
}

func TestSpoiltReadsNeverMisreportAMachine(t *testing.T) {
	forEachSpoiltReply(t, func(r *rig, fault sim.Fault) {
		for _, howLong := range []time.Duration{3 * time.Second, time.Hour} {
			for _, poll := range []bool{false, true} {
				r.spoil(fault, sim.Read, howLong)
				query := r.query()
				query.Poll = poll
				listed, err := r.driver.List(r.Context(), query)
				if err != nil && howLong == time.Hour && len(listed) == 0 {
					continue
				}
				if len(listed) != 1 || listed[0].State != cloud.Running || listed[0].Marks != r.machine.Marks {
					r.Errorf("spoilt for %s, with poll %t, List gave %+v, %v", howLong, poll, listed, err)
				}
			}
		}
	})
}

func TestUnusableListingIsAnError(t *testing.T) {
	forEachSpoiltReply(t, func(r *rig, fault sim.Fault) {
		if fault == sim.Empty {
			return // It is usable: only a machine's ID can show it to be wrong.
		}
		r.restart()
		_, err := r.driver.Account(r.Context())
		r.must(err)
		r.spoil(fault, sim.Read, 24*time.Hour)
		if listed, err := r.driver.List(r.Context(), cloud.Query{Group: "web"}); cloud.KindOf(err) != cloud.Transient {
			r.Errorf("List gave %+v, %v", listed, err)
		}
		survey, err := r.driver.Survey(r.Context(), cloud.SurveyRequest{Census: true})
		if cloud.KindOf(err) != cloud.Transient {
			r.Errorf("Survey gave %+v, %v", survey, err)
		}
		if err := r.driver.Check(r.Context(), r.cloud.Spec("jammy")); cloud.KindOf(err) == cloud.Invalid {
			r.Errorf("Check blames the spec: %v", err)
		}
	})
}

func TestSpoiltLaunchReplyIsALostReply(t *testing.T) {
	forEachSpoiltReply(t, func(r *rig, fault sim.Fault) {
		r.cloud.SetScript(sim.FirstCalls(1, sim.Launch, fault))
		m, err := r.launch("1", "h00001")
		built := r.cloud.Machines()
		alive := m.State == cloud.Building || m.State == cloud.Running
		if err != nil || len(built) != 2 || m.ID != built[1].ID || !alive {
			r.Errorf("Launch gave %+v, %v, and there are %d machines", m, err, len(built))
		}
	})
}

func TestLostLaunchIsFoundDespiteEmptyListings(t *testing.T) {
	onEachCloud(t, func(r *rig) {
		lost := sim.FirstCalls(1, sim.Launch, sim.LostReply)
		end := time.Now().Add(5 * time.Second)
		r.cloud.SetScript(func(c sim.Call) sim.Fault {
			if c.Op == sim.Read && time.Now().Before(end) {
				return sim.Empty
			}
			return lost(c)
		})
		if m, err := r.launch("1", "h00001"); err != nil || len(r.cloud.Machines()) != 2 {
			r.Errorf("Launch gave %+v, %v, and there are %d machines", m, err, len(r.cloud.Machines()))
		}
	})
}

func TestDeleteIsNotSkippedForASpoiltRead(t *testing.T) {
	forEachSpoiltReply(t, func(r *rig, fault sim.Fault) {
		r.spoil(fault, sim.Read, 3*time.Second)
		r.must(r.driver.Delete(r.Context(), sim.Deletions(r.machine), nil)[0])
		time.Sleep(time.Minute)
		if remains := r.cloud.Remains(); len(remains) > 0 {
			r.Errorf("Delete succeeded and left %v", remains)
		}
	})
}

func TestSpoiltLoginNeverNamesAnotherAccount(t *testing.T) {
	forEachSpoiltReply(t, func(r *rig, fault sim.Fault) {
		want, err := r.driver.Account(r.Context())
		r.must(err)
		r.restart()
		r.spoil(fault, sim.Auth, time.Hour)
		if got, err := r.driver.Account(r.Context()); err == nil && got != want {
			r.Errorf("the account is %q; want %q", got, want)
		}
	})
}

func TestSpoiltFloatingIPReplyIsALostReply(t *testing.T) {
	onCloud(t, simtest.OpenStack, func(r *rig) {
		r.spec = simtest.WithFloatingIP(r.spec)
		m, err := r.launch("1", "")
		r.must(err)
		time.Sleep(time.Minute)
		r.cloud.SetScript(sim.FirstCalls(1, sim.Start, sim.Hollow))
		if m, err := r.driver.Attach(r.Context(), m); err != nil || m.PublicIP == "" {
			r.Errorf("Attach gave %+v, %v", m, err)
		}
	})
}
