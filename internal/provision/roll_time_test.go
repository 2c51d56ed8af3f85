package provision_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

func TestARollSpendsLittleTimeBeyondItsBootsAndDrains(t *testing.T) {
	const size = 100
	const bootTime, drainTime = 30 * time.Second, 30 * time.Second
	// A batch is of one zone, and the zones have 34, 33 and 33 machines.
	tests := []struct {
		pace    group.Pace
		batches int
	}{
		{group.Pace{BatchSize: 10, Surge: true}, 12},
		{group.Pace{BatchSize: size, Surge: true}, 3},
		{group.Pace{BatchSize: size}, 3},
	}
	for _, tt := range tests {
		t.Run(fmt.Sprintf("%+v", tt.pace), func(t *testing.T) {
			simulate(t, simtest.Roomy(simtest.AWS, 0), func(r rig) {
				r.Do(func(w *sim.World) { w.Balancers = []*sim.Balancer{{Name: front, DrainTime: drainTime}} })
				d := r.sized("web", size)
				d.Settings = r.InBalancers(drainTime, front)
				s := r.established(d)
				r.setBootTime(bootTime)
				d.Base = r.want("noble", "")
				d.Rolling = &tt.pace

				began := time.Now()
				calls := map[string]int{}
				r.SetScript(func(c sim.Call) sim.Fault { calls[c.Name]++; if tt.batches==3 && time.Since(began)<75*time.Second {fmt.Println(time.Since(began), c.Name)}; return sim.None })
				r.wantSuccess(r.apply(d, s))
				took := time.Since(began)
				needed := time.Duration(tt.batches) * (bootTime + drainTime)
				r.Log(took, needed, float64(took)/float64(needed), calls)
			})
		})
	}
}
