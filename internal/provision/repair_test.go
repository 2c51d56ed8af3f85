package provision_test

import (
	"fmt"
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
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
				d.Pinned = []string{"web-0", "web-1"}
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
