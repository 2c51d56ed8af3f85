package e2e

import (
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

func TestAReplacementThatItsOwnHostsDoNotFitIsRefusedAtPlan(t *testing.T) {
	r := newRig(t, simtest.Roomy(simtest.MAAS, 1))
	r.declare("size = 3").Apply().WantExit(0)
	r.declare("size = 3", `constraints = "cores=640"`, "min_zones = 3").
		Run("plan", "-replace="+web).WantExit(1).Want("min_zones")
}
