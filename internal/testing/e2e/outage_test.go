package e2e

import (
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/testing/clitest"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

const (
	evacuateZ3 = `evacuate = ["z3"]`
	evacuated  = "its zone is evacuated"
)

// keysInZ3 lists, sorted, the keys whose machines are in z3.
func keysInZ3(g clitest.Group) (keys []string) {
	for _, key := range g.Keys("") {
		if g.Machines[key].Zone == "z3" {
			keys = append(keys, key)
		}
	}
	return keys
}

// wantMovedOut checks that a group of three has left z3, and built nothing else.
func (r *rig) wantMovedOut(before clitest.Group) {
	r.t.Helper()
	after := r.wantSettled("2/1", 4)
	equal(r.t, "the keys in z3", keysInZ3(after), nil)
	equal(r.t, "the keys with another machine", after.Changed(before), keysInZ3(before))
}

func TestEvacuateEmptiesAPoweredOffZoneDespiteThePostcondition(t *testing.T) {
	onEveryCloud(t, func(r *rig) {
		r.declare("size = 3", postcondition).Apply().WantExit(0)
		before := r.saved()
		r.BreakZone("z3", simtest.PoweredOff)

		r.declare("size = 3", evacuateZ3, postcondition).Apply().WantExit(0).
			Want(victimsWarning, victim(before, keysInZ3(before)[0], evacuated)).
			WantNo("Some machines are stopped")
		r.wantMovedOut(before)
	})
}

func TestExcludingAPoweredOffZoneNamesEvacuateWhichThenWorks(t *testing.T) {
	r := roomy(t, simtest.OpenStack)
	r.declare("size = 3").Apply().WantExit(0)
	before := r.saved()
	r.BreakZone("z3", simtest.PoweredOff)
	const excluded = "size = 3\nzones = [\"^z3\"]\nrolling_update {}\n" + postcondition

	r.declare(excluded).Apply().WantExit(1).
		Want("Warning: Machines stay in an excluded zone", victim(before, keysInZ3(before)[0], "stopped"), evacuateZ3)
	r.declare(excluded, evacuateZ3).Apply().WantExit(0).WantNo("Machines stay in an excluded zone")
	r.wantMovedOut(before)
}

func TestEvacuateRefusesAMisspeltZoneButNotOneThatTheCloudHasDropped(t *testing.T) {
	r := roomy(t, simtest.OpenStack)
	r.declare("size = 3").Apply().WantExit(0)
	before := r.saved()
	r.declare("size = 3", `evacuate = ["Z3"]`).Run("plan").WantExit(1).
		Want("Error: Unknown availability zone", `evacuate = ["Z3"]`, `Case matters: write "z3"`)

	r.Do(func(w *sim.World) { w.Zones = w.Zones[:2] })
	r.declare("size = 3", evacuateZ3).Apply().WantExit(0).Want(evacuated)
	r.wantMovedOut(before)
	r.WantEmptyPlan() // Now the zone has no machine either.
}

func TestEvacuateThatIsUnknownAtPlanPutsEveryMachineAtStakeAndMovesOne(t *testing.T) {
	r := roomy(t, simtest.MAAS)
	r.declare("size = 3").Apply().WantExit(0)
	before := r.saved()

	group := r.resource("size = 3", "evacuate = terraform_data.late.output", postcondition)
	applied := r.Configure(r.provider() + late(`["z3"]`) + group).Apply().WantExit(0)
	for _, key := range before.Keys("") {
		applied.Want(victim(before, key, "it may be replaced"))
	}
	r.wantMovedOut(before)
}

func TestUnreadableZoneWarnsAndAPinnedMachineWouldStayInIt(t *testing.T) {
	r := roomy(t, simtest.AWS)
	r.declare("size = 3").Apply().WantExit(0)
	before := r.saved()
	key := keysInZ3(before)[0]
	r.BreakZone("z3", simtest.Unreadable)

	r.declare("size = 3", evacuateZ3, `pinned = ["`+key+`"]`).Run("plan").WantExit(0).
		Want("Warning: Part of the cloud cannot be read", "kept as they were last seen", "set "+evacuateZ3).
		Want("Warning: Some machines stay in an evacuated zone", victim(before, key, "it is pinned")).
		WantNo(victimsWarning)
}

func TestRollInPlaceSaysWhyItSparesTheLastRunningMachine(t *testing.T) {
	r := roomy(t, simtest.OpenStack)
	r.declare("size = 2").Apply().WantExit(0)
	before := r.saved()
	r.setPhase(before.Machines["web-1"].ID, sim.Stopped)

	r.declare("size = 2", `image = "noble"`, "rolling_update { surge = false }").Apply().WantExit(0).
		Want("Warning: The roll will wait").
		Want("Warning: Rolls and moves were put off", "has 1 machine running", "never takes the last one", "start web-1")
	equal(t, "the machine that ran", r.saved().Machines["web-0"].ID, before.Machines["web-0"].ID)
}

func TestLaunchThatFailsEverywhereGivesEachZonesReason(t *testing.T) {
	r := roomy(t, simtest.OpenStack)
	r.declare("size = 1", `zones = ["z2"]`).Apply().WantExit(0)
	r.BreakZone("z1", simtest.FailingBoots)
	r.Do(func(w *sim.World) {
		w.Zone("z2").Full = true
		w.Zone("z3").Disabled = true
	})

	r.declare("size = 2").Apply().WantExit(1).
		Want("Error: Some machines are not running", "1 of 2 machines running").
		Want("in z1: the server is in ERROR", "z2: the scheduler found no room", "z3: Nova lists it as not available").
		Want("Add or free capacity", "Wait for the unavailable zones", "Boots failed only in z1").
		WantNo("Check the image")
}

func TestDeploymentThatFailedIsReportedThoughTheNextHostWorked(t *testing.T) {
	c := simtest.New(simtest.MAAS, "z1", "z2")
	c.AddHosts("z1", 1)
	c.AddHosts("z2", 1)
	c.Do(func(w *sim.World) { w.Host("z1-node0").FailBoots = 1 })
	r := newRig(t, c)

	r.declare("size = 1", "zone_weights = { z1 = 9, z2 = 1 }", postcondition).Apply().WantExit(0).
		Want("Warning: Some machines needed another try", "z1-node0 failed to deploy", "timed out")
	equal(t, "the host", r.wantSettled("1", 2).Machines["web-0"].Hostname, "z2-node0")
}
