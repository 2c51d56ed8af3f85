package e2e

import (
	"flag"
	"fmt"
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

func groupOf(name, lines string) string {
	return fmt.Sprintf("resource \"zoned_machine_group\" %q {\nname = %[1]q\n%s\n%s\n}\n", name, lines, postcondition)
}

// sixHosts has no host that is special, so that only solving together keeps a flexible group out of z1.
func sixHosts(t *testing.T) *rig { return newRig(t, simtest.Roomy(simtest.MAAS, 2)) }

func TestGroupsThatFitExactlyAreBuiltInOneApply(t *testing.T) {
	r := sixHosts(t)
	r.Configure(r.provider() + groupOf("any", "size = 4") + groupOf("db", "size = 2\nzones = [\"z1\"]"))
	r.Apply().WantExit(0).WantNo("want more hosts")
	equal(t, "the flexible group", r.MustGroup("any").Spread("z1", "z2", "z3"), "0/2/2")
}

func TestGroupsThatWantTooMuchAreWarnedAndToldWhoHasTheHosts(t *testing.T) {
	r := sixHosts(t)
	r.Configure(r.provider() + groupOf("left", "size = 4") + groupOf("right", "size = 3"))
	r.Run("plan").WantExit(0).Want("The groups together want more hosts than there are", "needed for the group")

	r.Apply().WantExit(1).Want("for the group")
	equal(t, "the machines", len(r.Machines()), 6)
	short := "left"
	holder := "right"
	if len(r.MustGroup("right").Keys("tainted")) > 0 {
		short = "right"
		holder = "left"
	}
	r.Run("plan").WantExit(0).
		Want(fmt.Sprintf("1 machine of %q cannot be placed", short), "Deployed for the group "+holder)
}

var sharingTrials = flag.Int("sharing-trials", 4, "how many sets of groups that share hosts to apply")

func TestRandomGroupsThatFitTogetherAreAllBuiltInOneApply(t *testing.T) {
	t.Parallel()
	for seed := range *sharingTrials {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			trial := simtest.NewSharingTrial(uint64(seed))
			r := newRig(t, trial.Cloud)
			config := r.provider()
			for _, g := range trial.Groups {
				lines := "members = {\n"
				for i, text := range g.Constraints {
					lines += fmt.Sprintf("%d = { constraints = %q }\n", i, text)
				}
				lines += "}\n"
				if g.MaxSkew > 0 {
					lines += fmt.Sprintf("max_skew = %d", g.MaxSkew)
				}
				config += groupOf(g.Name, lines)
			}
			r.Configure(config).Apply().WantExit(0).WantNo("want more hosts")
		})
	}
}
