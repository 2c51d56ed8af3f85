package provision_test

import (
	"strings"
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

func TestFloatingIPThatWasNotReleasedForcesAnUpdate(t *testing.T) {
	simulate(t, simtest.Roomy(simtest.OpenStack, 0), func(r rig) {
		d := r.sized("web", 2)
		spec := d.Base.Spec
		spec = simtest.WithFloatingIP(spec)
		d.Base = group.NewMemberSpec(spec)
		s, _ := r.create(d)

		r.SetScript(func(c sim.Call) sim.Fault {
			if c.Op == sim.Delete && strings.Contains(c.Text, "floatingips") {
				return sim.Outage
			}
			return sim.None
		})
		d.Size = 1
		s, report := r.apply(d, s)
		r.SetScript(nil)
		if len(r.Nova.Leftovers()) != 1 || len(report.Unremoved) == 0 || !r.needsApply(d, s) {
			r.Fatalf("with %v left over, the report is %+v and the state %+v", r.Nova.Leftovers(), report, s)
		}
		if s, _ = r.apply(d, s); len(r.Nova.Leftovers()) > 0 || r.needsApply(d, s) {
			r.Errorf("the next apply left %v and %+v", r.Nova.Leftovers(), s)
		}
	})
}

func TestDestroyThatFallsShortKeepsWhatIsLeft(t *testing.T) {
	onEveryCloud(t, 1, func(r rig) {
		s, _ := r.create(r.sized("web", 3))
		lock := func(locked bool) {
			r.Do(func(w *sim.World) { w.Machine(s.Members["web-1"].Machine.ID).Locked = locked })
		}
		lock(true)
		left, err := r.process().Destroy(r.hour(), s, nil)
		if err == nil || len(left.Members) != 1 || left.Members["web-1"].Status != group.Running || len(r.Remains()) != 1 {
			r.Fatalf("got %+v, %v, with %v in the cloud", left, err, r.Remains())
		}
		lock(false)
		if _, err := r.process().Destroy(r.hour(), left, nil); err != nil || len(r.Remains()) > 0 {
			r.Errorf("the second destroy gave %v and left %v", err, r.Remains())
		}
	})
}
