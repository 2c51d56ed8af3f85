package e2e

import (
	"strings"
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

func TestIgnoredSizeDoesNotEmptyAGroupThatHadMembers(t *testing.T) {
	r := roomy(t, simtest.OpenStack)
	r.declare("members = { a = {} }").Apply().WantExit(0)
	r.declare("size = 3", "lifecycle { ignore_changes = [size] }").Apply().WantExit(1).
		Want("Neither size nor members is set", "ignore_changes")
	equal(t, "the machines running", r.count(sim.Running), 1)
}

func TestNewTriggerSaysThatItRebuildsNothing(t *testing.T) {
	r := roomy(t, simtest.OpenStack)
	r.declare("size = 1").Apply().WantExit(0)
	r.declare("size = 2", `replace_triggers = { web-0 = "1", web-1 = "1" }`).Run("plan").WantExit(0).
		Want("A new trigger rebuilds nothing", "recorded for web-0,", "taint_ids")
}

func TestDestroyThatFallsShortIsNotHealthy(t *testing.T) {
	r := roomy(t, simtest.OpenStack)
	r.declare("size = 2").Apply().WantExit(0)
	locked := r.saved().Machines["web-0"].ID
	r.Do(func(w *sim.World) { w.Machine(locked).Locked = true })
	r.Run("destroy", "-auto-approve").WantExit(1)
	equal(t, "healthy", r.saved().Healthy, false)
}

func TestNegativeTimeoutIsRefused(t *testing.T) {
	r := roomy(t, simtest.OpenStack)
	r.declare("size = 1", `timeouts { create = "-1s" }`).Run("validate").WantExit(1).
		Want("Invalid duration", "timeouts.create")
}

func TestSavedShrinkIsNotHealthyIfASurvivorHasDied(t *testing.T) {
	r := roomy(t, simtest.OpenStack)
	r.declare("size = 2").Apply().WantExit(0)
	w := r.declare("size = 1", `remove_first = ["web-1"]`, postcondition)
	w.Run("plan", "-out="+savedPlan).WantExit(0)
	r.setPhase(r.saved().Machines["web-0"].ID, sim.Gone)
	w.Run("apply", savedPlan).WantExit(1).Want("Some machines went down after the plan", "web-0")
	equal(t, "healthy", w.MustGroup("web").Healthy, false)
}

func TestRenameSaysWhenTheNewGroupCannotBeChecked(t *testing.T) {
	r := roomy(t, simtest.MAAS)
	r.declare("size = 1").Apply().WantExit(0)
	r.Configure(`provider "zoned" {
		maas { insecure = timestamp() == "" }
	}
	resource "zoned_machine_group" "web" {
		name = "renamed"
		size = 1
	}`).Run("plan").WantExit(0).Want("The new group cannot be checked yet")
}

func TestRenamedZoneWarnsOfWhatIsHeld(t *testing.T) {
	r := roomy(t, simtest.OpenStack)
	r.declare("size = 2", `evacuate = ["z3"]`).Apply().WantExit(0)
	r.Do(func(w *sim.World) { w.Zone("z3").Name = "z4" })
	const warning = "Warning: The cloud no longer has a zone"
	r.Apply().WantExit(0).Want(warning, `"z3" may have been renamed to z4`)
	r.declare("size = 3", `evacuate = ["z3"]`).Apply().WantExit(0).Want(warning)
	equal(t, "the machines in z4", r.saved().Spread("z4"), "0")
}

func TestApplyDoesNotForetellWhatItHasDone(t *testing.T) {
	r := roomy(t, simtest.OpenStack)
	r.declare("size = 2").Apply().WantExit(0)
	gone := r.saved().Machines["web-1"].ID
	w := r.declare("size = 1", `remove_first = ["web-1"]`)
	w.Run("plan", "-refresh=false").WantExit(0).Want(timelessVictimsWarning, gone)
	w.Run("plan", "-out="+savedPlan).WantExit(0).Want(victimsWarning, gone)
	w.Run("apply", savedPlan).WantExit(0).WantNo("will be destroyed")
}

func TestRenameSaysWhenAnArgumentOfTheNewGroupIsUnknown(t *testing.T) {
	r := roomy(t, simtest.MAAS)
	r.declare("size = 1").Apply().WantExit(0)
	renamed := strings.Replace(r.resource("size = 1", "image = timestamp()"), `name = "web"`, `name = "next"`, 1)
	r.Configure(r.provider() + renamed).Run("plan").WantExit(0).Want("The new group cannot be checked yet")
}

func TestRenameWarnsOfWhatTheNewGroupLacks(t *testing.T) {
	r := roomy(t, simtest.AWS)
	r.declare("size = 1").Apply().WantExit(0)
	renamed := strings.Replace(r.resource("size = 1", `aws { key_name = "lost" }`), `name = "web"`, `name = "next"`, 1)
	r.Configure(r.provider()+renamed).Run("plan").WantExit(0).Want("Not found in the cloud", "lost")
}
