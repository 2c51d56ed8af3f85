package provision_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

const pause = 5 * time.Minute

// rolling is a group of three that is rolled to noble, one machine at a time.
func (r rig) rolling(surge bool) group.Desired {
	d := r.sized("web", 3)
	d.Base, d.Rolling = r.want("noble", ""), &group.Pace{BatchSize: 1, Surge: surge, Pause: pause}
	return d
}

func TestRollPausesBetweenBatches(t *testing.T) {
	simulate(t, simtest.Roomy(simtest.AWS, 0), func(r rig) {
		s, _ := r.create(r.sized("web", 3))
		began := time.Now()
		r.apply(r.rolling(true), s)
		for i, m := range r.Machines() {
			if pauses := int(m.Launched.Sub(began) / pause); pauses != i || m.Image != "noble" {
				r.Errorf("machine %d is %s, launched after %d pauses", i, m.Image, pauses)
			}
		}
	})
}

func TestImageThatPowersOffCostsOneBatch(t *testing.T) {
	for _, surge := range []bool{true, false} {
		for _, lasts := range []time.Duration{0, time.Minute} {
			t.Run(fmt.Sprintf("surge=%v,lasts=%v", surge, lasts), func(t *testing.T) {
				simulate(t, simtest.Roomy(simtest.OpenStack, 0), func(r rig) {
					s, _ := r.create(r.sized("web", 3))
					r.SetScript(func(sim.Call) sim.Fault {
						r.Do(func(w *sim.World) {
							for _, m := range w.Machines {
								if m.Image == "noble" && m.Phase == sim.Running && time.Since(m.Launched) >= lasts {
									m.Phase = sim.Stopped
								}
							}
						})
						return sim.None
					})
					s, report := r.apply(r.rolling(surge), s)
					if !strings.Contains(told(report.Roll), "stopped") || !s.Members["web-1"].Outdated || !s.Members["web-2"].Outdated {
						r.Errorf("the roll ended with %q and %+v", told(report.Roll), s.Members)
					}
				})
			})
		}
	}
}
