package e2e

import (
	"flag"
	"fmt"
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

var unplacedMachines = flag.Int("unplaced-machines", 60, "how many machines find no place in 100 zones")

// groupBytes allows for what does not grow with the machines: the snapshot, and one list of reasons.
const groupBytes = 40 << 10

// crampedZones has 100 zones. Each has hosts of its own sizes, and only one host of all has 64 cores.
func crampedZones() *simtest.Cloud {
	var zones []string
	for z := range 100 {
		zones = append(zones, fmt.Sprint("zone-", z))
	}
	c := simtest.New(simtest.MAAS, zones...)
	for _, zone := range zones[:90] {
		c.AddHosts(zone, 2)
	}
	c.Do(func(w *sim.World) {
		for i, host := range w.Hosts {
			host.Cores = int64(1 + i%7)
		}
		w.Hosts[0].Cores = 64
	})
	return c
}

func TestManyUnplacedMachinesTakeUnderAKilobyteEach(t *testing.T) {
	t.Parallel()
	n := *unplacedMachines
	distinct := "members = {\n"
	for i := range n {
		distinct += fmt.Sprintf("%d = { constraints = \"cores=64 mem=%dM\" }\n", i, 1+i)
	}
	for name, lines := range map[string]string{
		"like":     fmt.Sprintf("size = %d\nconstraints = \"cores=64\"", n),
		"distinct": distinct + "}",
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, crampedZones())
			apply := r.declare(lines).Apply().WantExit(0)
			plan := r.Run("plan").WantExit(0)
			for what, text := range map[string]string{
				"the apply's text": apply.Output,
				"the state":        readFile(t, r.Dir, "terraform.tfstate"),
				"the plan's text":  plan.Output,
			} {
				t.Logf("%s has %d bytes a machine", what, len(text)/n)
				if len(text) >= groupBytes+1024*n {
					t.Errorf("%s is too long", what)
				}
			}
			apply.Want("zone-57", "zone-99", "no Ready machine has 64 cores", "no machine is Ready", "Add or free capacity")
			plan.Want("zone-57", "zone-99", "no Ready machine has 64 cores", "no machine is Ready", "Make room")
		})
	}
}
