package provision_test

import (
	"testing"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

func TestARollSpendsLittleTimeBeyondItsBootsAndDrains(t *testing.T) {
	const bootTime, drainTime = 30 * time.Second, 30 * time.Second
	// A batch is of one zone. The time beyond is lost batch by batch, so a small group shows as much as a large one.
	const batches = 3
	for name, surge := range map[string]bool{"with a surge": true, "in place": false} {
		t.Run(name, func(t *testing.T) {
			simulate(t, simtest.Roomy(simtest.AWS, 0), func(r rig) {
				r.Do(func(w *sim.World) { w.Balancers = []*sim.Balancer{{Name: front, DrainTime: drainTime}} })
				d := r.sized("web", 10*batches)
				d.Settings = r.InBalancers(drainTime, front)
				s := r.established(d)
				r.setBootTime(bootTime)
				d.Base = r.want("noble", "")
				d.Rolling = &group.Pace{BatchSize: 10, Surge: surge}

				began := time.Now()
				r.TakeCalls()
				r.wantSuccess(r.apply(d, s))
				took := time.Since(began)
				calls := len(r.TakeCalls())

				needed := batches * (bootTime + drainTime)
				r.Logf("it took %v and %d calls, for %v of boots and drains", took, calls, needed)
				if took < needed || took > needed+needed/10 {
					r.Errorf("it took %v; want less than 10%% above %v", took, needed)
				}
				if most := 2 * int(took.Seconds()); calls > most {
					r.Errorf("it made %d calls; want at most %d, which is two a second", calls, most)
				}
			})
		})
	}
}
