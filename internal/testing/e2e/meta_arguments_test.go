package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/testing/clitest"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

// These tests, with those of addresses, imports and taints, back the manual's table of what
// Terraform's own settings do to a group.

func TestIgnoredEditsDoNothingAndRepairsUseTheOldValues(t *testing.T) {
	r := roomy(t, simtest.MAAS)
	r.declare("size = 2", `zones = ["z1"]`, "rolling_update {}").Apply().WantExit(0)
	before := r.saved()
	edits := map[string]string{
		"name": `= "other"`, "size": "= 1", "image": `= "noble"`, "constraints": `= "cores=2"`, "zones": `= ["z2"]`,
		"labels": `= { a = "b" }`, "user_data": `= "new"`, "member_user_data": `= { web-0 = "new" }`,
		"max_skew": "= 1", "min_zones": "= 3", "zone_weights": "= { z2 = 9 }", "tie_break": `= "least_loaded"`,
		"min_healthy": "= 1", "max_attempts": "= 1", "replace_triggers": `= { web-0 = "1" }`, "rebalance": "= true",
		"evacuate": `= ["z1"]`, "remove_first": `= ["web-0"]`, "pinned": `= ["web-0"]`, "max_destroy": "= 0",
		"taint_ids":      fmt.Sprintf("= [%q]", before.Machines["web-1"].ID),
		"rolling_update": "{ surge = false }", "timeouts": `{ update = "1s" }`, "maas": `{ pool = "other" }`,
	}
	ignoring := func(ignored string) string {
		var lines []string
		for argument, value := range edits {
			lines = append(lines, argument+" "+value)
		}
		return r.provider() + fmt.Sprintf(
			"resource \"zoned_machine_group\" \"web\" {\n%s\nlifecycle { ignore_changes = %s }\n}",
			strings.Join(lines, "\n"), ignored)
	}

	each := "[" + strings.Join(slices.Collect(maps.Keys(edits)), ", ") + "]"
	for n, ignored := range []string{each, "all"} {
		r.Configure(ignoring(ignored)).WantEmptyPlan()
		r.setPhase(r.Machines()[1].ID, sim.Failed)
		r.Apply().WantExit(0)
		equal(t, "the machines in z1", r.wantSettled("2", 3+n).Spread("z1"), "2")
		equal(t, "the image of the repair", r.Machines()[1].Image, "jammy")
	}

	r.Configure(strings.Replace(ignoring("all"), "{", "{\ndefault_constraints = \"cores=2\"", 1))
	r.Run("plan").WantExit(0).Want(victimsWarning, "it is outdated")
}

func TestPreventDestroyStopsOnlyWhatDestroysTheWholeGroup(t *testing.T) {
	r := roomy(t, simtest.OpenStack)
	const guard = "lifecycle { prevent_destroy = true }"
	r.declare("size = 1", guard).Apply().WantExit(0)
	r.Run("plan", "-destroy").WantExit(1).Want("prevent_destroy")
	r.Run("plan", "-replace="+web).WantExit(1).Want("prevent_destroy")
	r.declare("size = 0", guard).Run("plan").WantExit(0).Want(victimsWarning)
	r.Configure(r.provider()).Run("plan").WantExit(0).Want("Destroying the group")
}

func TestReplaceTriggeredByReplacesTheWholeGroupAndThePolicySeesIt(t *testing.T) {
	r := roomy(t, simtest.OpenStack)
	group := r.resource("size = 2", "max_destroy = 0", "lifecycle { replace_triggered_by = [terraform_data.late] }")
	r.Configure(r.provider() + group + late("1")).Apply().WantExit(0)
	w := r.Configure(r.provider() + group + late("2"))
	w.Run("plan", "-out="+savedPlan).WantExit(0)
	equal(t, "the verdict", policyVerdict(t, w), web+": the whole group is destroyed")
	w.Apply(savedPlan).WantExit(0)
	r.wantSettled("1/1", 4)
}

func TestRemovedGroupRunsOnAndCanBeImportedAgain(t *testing.T) {
	r := roomy(t, simtest.OpenStack)
	r.declare("size = 2").Apply().WantExit(0)
	before := r.saved()
	r.wantOnlyReads(func() {
		r.Configure(r.provider() + "removed {\nfrom = " + web + "\nlifecycle { destroy = false }\n}")
		r.Apply().WantExit(0).WantNo(timelessVictimsWarning)
		r.Write("import.tf", importByName)
		r.declare("size = 2").Apply().WantExit(0)
	})
	equal(t, "the keys with another machine", r.wantSettled("1/1", 2).Changed(before), nil)
}

func TestTargetingADependentAppliesTheGroupsWholeChange(t *testing.T) {
	r := roomy(t, simtest.OpenStack)
	shrink := func() {
		r.declare("size = 1", `remove_first = ["web-1"]`)
		r.Apply("-target=terraform_data.late").WantExit(0).Want(victimsWarning)
	}
	r.Write("dependent.tf", late(web+`.machines["web-0"].id`))
	r.declare("size = 2").Apply().WantExit(0)

	// OpenTofu plans the group's change, but skips it while the target has none of its own.
	shrink()
	if clitest.IsOpenTofu(mirror.CLI) {
		r.wantSettled("1/1", 2)
		r.Write("dependent.tf", late(web+`.machines["web-0"].zone`))
		shrink()
	}
	r.wantSettled("1", 2)
}

func TestPlanWithoutARefreshSparesWhatHasRecoveredOrChangedHands(t *testing.T) {
	r := roomy(t, simtest.OpenStack)
	r.declare("size = 2").Apply().WantExit(0)
	before := r.saved()
	r.setPhase(before.Machines["web-0"].ID, sim.Failed)
	r.Apply("-refresh-only").WantExit(0)
	r.setPhase(before.Machines["web-0"].ID, sim.Running)
	r.Do(func(w *sim.World) { clear(w.Machine(before.Machines["web-1"].ID).Meta) })

	r.declare("size = 1", `remove_first = ["web-1"]`).Apply("-refresh=false").WantExit(0)
	equal(t, "the machines running", r.count(sim.Running), 2)
	equal(t, "the launches", r.launches(), 2)
}

func TestOldStateCatchesUpOrIsRefused(t *testing.T) {
	r := roomy(t, simtest.MAAS)
	r.declare("size = 1").Apply().WantExit(0)
	old := readFile(t, r.Dir, "terraform.tfstate")
	r.declare("size = 2", `image = "noble"`, "rolling_update {}").Apply().WantExit(0)
	latest := r.saved()

	r.Write("terraform.tfstate", old)
	r.wantOnlyReads(func() { r.Apply().WantExit(0).WantNo(victimsWarning) })
	equal(t, "the keys with another machine", r.wantSettled("1/1", 3).Changed(latest), nil)

	r.Apply("-replace=" + web).WantExit(0)
	r.Write("terraform.tfstate", old)
	r.wantOnlyReads(func() {
		r.runAdvice(r.Apply().WantExit(1).Want("Error: The state may be out of date").WantNo("by hand").Output)
		r.Apply().WantExit(0)
	})
	r.wantSettled("1/1", 5)
}

func TestDependentsMayMergeAMachineThatIsNotBuiltYet(t *testing.T) {
	r := roomy(t, simtest.OpenStack)
	r.Write("dependent.tf", `resource "terraform_data" "listener" {
		for_each = {
			for listener in [for key, m in zoned_machine_group.web.machines : merge(m, { key = key, port = 80 })] :
			"${listener.key}:${listener.port}" => listener
		}
	}`)
	r.declare("size = 1").Run("plan").WantExit(0).Want(`listener["web-0:80"]`)
}
