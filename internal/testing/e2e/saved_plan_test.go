package e2e

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/testing/clitest"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/ec2api"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

// The CLI plans again as it applies, and clitest fails any command in which the
// provider contradicts its first plan.

func TestSavedPlanAppliesAfterTheCloudHasChanged(t *testing.T) {
	r := roomy(t, simtest.MAAS)
	fill := func(zone string, full bool) { r.Do(func(w *sim.World) { w.Zone(zone).Full = full }) }
	r.declare("size = 2").Run("plan", "-out=plan").WantExit(0)
	fill("z1", true)
	r.Apply("plan").WantExit(0)
	equal(t, "the spread", r.saved().Spread("z1", "z2", "z3"), "0/1/1")

	fill("z1", false)
	r.declare("size = 3").Run("plan", "-out=plan").WantExit(0).Want(`planned_zone = "z1"`)
	fill("z1", true)
	r.setPhase(r.Machines()[0].ID, sim.Failed)
	r.Apply("plan").WantExit(0)
	g := r.saved()
	equal(t, "the first choice", g.Machines["web-2"].PlannedZone, "z1")
	equal(t, "the machines in z1", g.ZoneCounts["z1"], 0)
	equal(t, "the failed machines, which the plan did not name", r.count(sim.Failed), 1)
}

func TestSavedPlanAppliesWithUnknownInputs(t *testing.T) {
	r := roomy(t, simtest.OpenStack)
	r.Write("group.tf", r.resource(
		"size = terraform_data.late.output.size", "image = terraform_data.late.output.image",
		"zones = terraform_data.late.output.zones", "labels = { image = terraform_data.late.output.image }",
		"rolling_update {}", postcondition))
	apply := func(size int, image string) {
		t.Helper()
		r.Configure(r.provider() + late(fmt.Sprintf(`{ size = %d, image = %q, zones = ["z1", "z2"] }`, size, image)))
		r.Run("plan", "-out=plan").WantExit(0)
		r.Apply("plan").WantExit(0)
	}

	apply(1, "jammy")
	r.wantSettled("1", 1)
	apply(2, "noble")
	r.wantSettled("1/1", 3)
}

func TestSavedPlanAppliesWithUnknownProviderSettings(t *testing.T) {
	r := roomy(t, simtest.MAAS)
	r.Write("provider.tf", `provider "zoned" {
  default_constraints = terraform_data.late.output.defaults
  maas { api_url = terraform_data.late.output.url }
}`)
	apply := func(size int) {
		t.Helper()
		r.Configure(r.resource(fmt.Sprintf("size = %d", size), postcondition) +
			late(fmt.Sprintf(`{ url = "%s/MAAS", defaults = "zones=^z3", revision = %d }`, r.URL, size)))
		r.TakeCalls()
		r.Run("plan", "-out=plan").WantExit(0)
		equal(t, "the calls of a plan that knows no cloud", r.TakeCalls(), nil)
		r.Apply("plan").WantExit(0)
	}

	apply(2)
	r.wantSettled("1/1", 2)
	apply(4)
	equal(t, "the machines in z3", r.wantSettled("2/2", 4).ZoneCounts["z3"], 0)
}

// late returns a resource whose output is the value, and is unknown in a plan that changes it.
func late(value string) string {
	return fmt.Sprintf("resource \"terraform_data\" \"late\" {\ninput = %s\n}\n", value)
}

func TestOnlyMachinesThatAnUnknownValueCouldOutdateAreAtStake(t *testing.T) {
	r := roomy(t, simtest.AWS)
	config := func(zones, subnets string) *clitest.Workspace {
		return r.declare("size = 2", "rolling_update {}", fmt.Sprintf(`zones = [%s]
			aws {
				subnet_ids              = [%s]
				fallback_instance_types = timestamp() == "" ? ["t3.small"] : null
			}`, zones, subnets))
	}
	unknown := func(value string) string { return fmt.Sprintf(`timestamp() == "" ? "" : %q`, value) }
	z1 := strconv.Quote(ec2api.SubnetID("z1"))
	z2 := strconv.Quote(ec2api.SubnetID("z2"))
	z3 := unknown(ec2api.SubnetID("z3"))
	config(`"z1", "z2"`, z1+","+z2).Apply().WantExit(0)
	g := r.saved()
	idIn := map[string]string{}
	for _, m := range g.Machines {
		idIn[m.Zone] = m.ID
	}

	config(`"z1", "z2", `+unknown("z3"), z1+","+z2+","+z3).Apply().WantExit(0).WantNo(victimsWarning)
	config(`"z1", "z2"`, z1+","+z3).Run("plan").WantExit(0).Want(victimsWarning, idIn["z2"]).WantNo(idIn["z1"])
	config(`"z1", "z2"`, z3).Run("plan").WantExit(0).Want(idIn["z1"], idIn["z2"])
	config(`"^z3", `+unknown("^z1"), z1+","+z2).Apply().WantExit(0)
	equal(t, "the spread", r.saved().Spread("z1", "z2"), "0/2")
}
