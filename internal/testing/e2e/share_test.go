package e2e

import (
	"fmt"
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

func groupOf(name string, size int, lines string) string {
	return fmt.Sprintf("resource \"zoned_machine_group\" %q {\nname = %[1]q\nsize = %d\n%s\n%s\n}\n",
		name, size, lines, postcondition)
}

// sixHosts has no host that is special, so that only solving together keeps a flexible group out of z1.
func sixHosts(t *testing.T) *rig { return newRig(t, simtest.Roomy(simtest.MAAS, 2)) }

func TestGroupsThatFitExactlyAreBuiltInOneApply(t *testing.T) {
	r := sixHosts(t)
	r.Configure(r.provider() + groupOf("any", 4, "") + groupOf("db", 2, `zones = ["z1"]`))
	r.Apply().WantExit(0).WantNo("want more hosts")
	equal(t, "the flexible group", r.MustGroup("any").Spread("z1", "z2", "z3"), "0/2/2")
}

func TestGroupsThatWantTooMuchAreWarnedAndToldWhoHasTheHosts(t *testing.T) {
	r := sixHosts(t)
	r.Configure(r.provider() + groupOf("left", 4, "") + groupOf("right", 3, ""))
	r.Run("plan").WantExit(0).Want("The groups together want more hosts than there are", "needed for the group")

	r.Apply().WantExit(1).Want("for the group")
	equal(t, "the machines", len(r.Machines()), 6)
	short, holder := "left", "right"
	if len(r.MustGroup("right").Keys("tainted")) > 0 {
		short, holder = holder, short
	}
	r.Run("plan").WantExit(0).Want(fmt.Sprintf("1 machine of %q cannot be placed", short), "Deployed for the group "+holder)
}
