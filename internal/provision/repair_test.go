package provision_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/provision"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

// The state is as a refresh leaves it when the cloud wrongly says that the machines are gone.
func TestKeyGetsItsOwnMachineBackThoughThatIsOutdated(t *testing.T) {
	for _, refresh := range []bool{true, false} {
		t.Run(fmt.Sprint("refresh=", refresh), func(t *testing.T) {
			onEveryCloud(t, 2, func(r rig) {
				s := r.established(r.sized("web", 3))
				r.setPhase(sim.Stopped, s, "web-2")
				for _, member := range s.Members {
					s.Put(member.Taint("it is gone"))
				}
				d := r.rolling(true)
				d.Pinned = cloud.SetOf([]string{"web-0", "web-1"})
				if refresh {
					s = r.refresh(d, s).State
				}
				s, _, err := r.process().Update(r.hour(), d, s)
				if err != nil {
					r.Fatal(err)
				}
				s, _ = r.apply(d, s)
				if r.launches() != 3 || len(s.Machines()) != 3 || len(outdated(s)) != 3 {
					r.Errorf("after %d launches, the members are %+v", r.launches(), s.Members)
				}
			})
		})
	}
}

func TestGroupIsNotBuiltAgainFromAStateThatPredatesItsReplacement(t *testing.T) {
	for _, size := range []int{0, 2} {
		simulate(t, simtest.Roomy(simtest.OpenStack, 0), func(r rig) {
			old := r.established(r.sized("web", size))
			if _, err := r.process().Destroy(r.hour(), old, nil); err != nil {
				r.Fatal(err)
			}
			d := r.sized("web", 2)
			r.established(d)
			_, _, err := r.process().Update(r.hour(), d, r.refresh(d, old).State)
			if _, refused := errors.AsType[*provision.Superseded](err); !refused || len(r.Machines()) != 2 {
				r.Errorf("from a size of %d there are %d machines, and the error %v", size, len(r.Machines()), err)
			}
		})
	}
}

func TestListedMachineWhoseRebuildFailsHasConfirmedItsKeysSpec(t *testing.T) {
	simulate(t, simtest.Roomy(simtest.OpenStack, 0), func(r rig) {
		r.established(r.sized("web", 2))
		s, err := r.process().Import(r.hour(), "web", "")
		if err != nil {
			r.Fatal(err)
		}
		d := r.sized("web", 2)
		d.Base = r.want("noble", "zones=z1")
		d.TaintIDs = cloud.SetOf([]string{s.Members["web-0"].Machine.ID})
		r.Do(func(w *sim.World) { w.Zone("z1").FailBoots = d.MaxAttempts })
		if s, _ = r.apply(d, s); s.Members["web-0"].HasMachine() {
			r.Fatalf("the first rebuild gave %+v", s.Members["web-0"])
		}
		s, _ = r.apply(d, s)
		r.wantSuccess(s, provision.Report{})
	})
}
