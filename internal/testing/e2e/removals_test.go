package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/itchyny/gojq"

	"github.com/zoned/terraform-provider-zoned/internal/testing/clitest"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

const savedPlan = "saved.tfplan"

// policyVerdict runs the example policy on the saved plan.
func policyVerdict(t *testing.T, w *clitest.Workspace) string {
	t.Helper()
	plan := decodeJSON[any](t, "the plan", w.Run("show", "-json", savedPlan).WantExit(0).Output)
	policy, err := gojq.Parse(readFile(t, examplesDir, "plan-policy", "removals.jq"))
	if err != nil {
		t.Fatal(err)
	}
	verdict, _ := policy.Run(plan).Next()
	if halt, ok := verdict.(*gojq.HaltError); ok {
		verdict = halt.Value()
	}
	return strings.TrimSpace(fmt.Sprint(verdict))
}

func TestSavedPlanTellsAPolicyWhatItDestroys(t *testing.T) {
	r := roomy(t, simtest.OpenStack)
	r.declare("size = 3").Apply().WantExit(0)
	before := r.saved()
	r.setPhase(before.Machines["web-0"].ID, sim.Failed)
	verdict := func(w *clitest.Workspace, flags ...string) string {
		w.Run(append([]string{"plan", "-out=" + savedPlan}, flags...)...).WantExit(0)
		return policyVerdict(t, w)
	}
	const web = "zoned_machine_group.web: "

	equal(t, "a repair", verdict(r.declare("size = 3")), "passed")
	equal(t, "a replacement", verdict(r.declare("size = 3"), "-replace=zoned_machine_group.web"),
		web+"the whole group is destroyed")
	unknown := `taint_ids = timestamp() == "" ? ["x"] : []`
	equal(t, "an unknown input", verdict(r.declare("size = 3", unknown)),
		web+"what is destroyed is not known until apply")

	w := r.declare("size = 2", `remove_first = ["web-2"]`, fmt.Sprintf("taint_ids = [%q]", before.Machines["web-1"].ID))
	equal(t, "a shrink", verdict(w), web+"web-1: listed in taint_ids\n"+web+"web-2: key removed")
	w.Run("apply", savedPlan).WantExit(0)
	equal(t, "the keys with another machine", r.saved().Changed(before), []string{"web-0", "web-1"})
	w.Run("plan", "-detailed-exitcode", "-out="+savedPlan).WantExit(0).WantNo("An ID names no machine")
	equal(t, "an empty plan", policyVerdict(t, w), "passed")
}

func TestEveryGroupsWarningIsShown(t *testing.T) {
	r := roomy(t, simtest.AWS)
	groups := func(size int) string {
		return r.provider() + fmt.Sprintf(`resource "zoned_machine_group" "g" {
			count = 3
			name  = "g${count.index}"
			size  = %d
			image = "jammy"
		}`, size)
	}
	r.Configure(groups(1)).Apply().WantExit(0)
	r.Configure(groups(0)).Run("plan").WantExit(0).WantNo("similar warning").
		Want(victimsWarning + " (group g0)").Want(victimsWarning + " (group g1)").Want(victimsWarning + " (group g2)")
}

func TestMaxDestroyRefusesAnEditAndMakesRepairsWait(t *testing.T) {
	r := roomy(t, simtest.OpenStack)
	r.declare("size = 3", "max_destroy = 1").Apply().WantExit(0)
	before := r.saved()
	r.declare("size = 1", "max_destroy = 1").Run("plan").WantExit(1).
		Want("Too many machines would be destroyed", "would destroy 2 machines")

	r.setPhase(before.Machines["web-0"].ID, sim.Failed)
	r.setPhase(before.Machines["web-1"].ID, sim.Failed)
	r.declare("size = 3", "max_destroy = 1", `taint_ids = ["web-2"]`).Apply().WantExit(0).
		Want("Some repairs must wait", "web-1").
		Want("An ID names no machine", "this is a name; the machine's ID is", before.Machines["web-2"].ID)
	equal(t, "the keys with another machine", r.saved().Changed(before), []string{"web-0"})
}

func TestStoppedMachinesWarningSaysWhyAndHowToRebuildThem(t *testing.T) {
	r := roomy(t, simtest.OpenStack)
	r.declare("size = 1").Apply().WantExit(0)
	id := r.saved().Machines["web-0"].ID
	r.setPhase(id, sim.Stopped)
	r.Run("plan").WantExit(0).Want("Some machines are stopped", "SHUTOFF", fmt.Sprintf("taint_ids = [%q]", id))
}

func TestLastApplysRemovalsNeitherChangeNorContradictAPlan(t *testing.T) {
	r := roomy(t, simtest.OpenStack)
	config := func(defaults string, size int) *clitest.Workspace {
		return r.Configure(fmt.Sprintf(`provider "zoned" {
			default_constraints = %s
			openstack {}
		}
		output "whole" {
			value     = zoned_machine_group.web
			sensitive = true
		}
		`, defaults) + r.resource(fmt.Sprint("size = ", size)))
	}
	config("null", 2).Apply().WantExit(0)
	config("null", 1).Apply().WantExit(0)
	r.WantEmptyPlan()
	config(`timestamp() == "" ? "cores=2" : ""`, 1).Apply().WantExit(0)
}

func TestUnknownSizeThatChangesNothingKeepsTheLastApplysRemovals(t *testing.T) {
	r := roomy(t, simtest.OpenStack)
	r.declare("size = 1").Apply().WantExit(0)
	r.declare("size = 0").Apply().WantExit(0)
	r.declare(`size = timestamp() == "" ? 1 : 0`).Apply().WantExit(0)
}
