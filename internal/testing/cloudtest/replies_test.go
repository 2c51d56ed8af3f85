package cloudtest_test

import (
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
}

func onEachCloud(t *testing.T, test func(*rig)) {
	for _, kind := range simtest.Kinds() {
		t.Run(string(kind), func(t *testing.T) { onCloud(t, kind, test) })
	}
}

func onCloud(t *testing.T, kind simtest.Kind, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, cloud: simtest.Roomy(kind, 2)}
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

func (r *rig) launch(key, host string) (launched cloud.Machine, err error) {
	spec := r.cloud.Spec("jammy")
	req := cloud.Request{
		Marks: cloud.Marks{Group: "web", GroupID: "0123456789abcdef", Key: key, Spec: spec.Hash()},
		Spec:  spec, Zone: "z1",
	}
	if r.cloud.Kind == simtest.MAAS {
		req.Host = host
	}
	r.driver.Launch(r.Context(), []cloud.Request{req}, func(_ int, m cloud.Machine, failure error) {
		launched, err = m, failure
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
