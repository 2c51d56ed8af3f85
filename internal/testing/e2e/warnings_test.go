package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/testing/clitest"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

func TestPlanPredictsAShortageAndNamesTheHostThatLacksTheTag(t *testing.T) {
	c := simtest.Roomy(simtest.MAAS, 2)
	c.Do(func(w *sim.World) { w.Host("z3-node1").Tags = nil })
	r := newRig(t, c)
	r.declare(`members = { for n in range(6) : n => { constraints = "tags=compute zones=z${n % 3 + 1}" } }`, postcondition)
	why := []string{"z3:", "has tag compute", "z3-node1 is Ready without"}

	r.Run("plan", "-out=plan").WantExit(0).Want("Warning: Some machines will find no place", "1 machine of").Want(why...)
	r.Apply("plan").WantExit(1).
		Want("Warning: Some machines are not running", "5 of 6", "Resource postcondition failed").Want(why...)
	equal(t, "the running machines", len(r.saved().Keys("running")), 5)
}

func TestPlanPredictsThatASurgeHasNoHost(t *testing.T) {
	c := simtest.Roomy(simtest.MAAS, 1)
	c.AddHosts("z1", 1)
	r := newRig(t, c)
	const members = `members = { a = { constraints = "zones=z1" }, b = { constraints = "zones=z2" } }`
	const warning = "Warning: The roll will find no spare host"
	r.declare(members).Apply().WantExit(0)
	r.declare(members, `image = "noble"`, "rolling_update {}").Run("plan").WantExit(0).
		Want(warning, "machine b: z2: no machine is Ready").WantNo("machine a:")
	r.declare(members, `image = "noble"`, "rolling_update { surge = false }").Run("plan").WantExit(0).WantNo(warning)
}

func TestPlanNamesEveryMachineThatItDestroysAndNoOther(t *testing.T) {
	r := roomy(t, simtest.OpenStack)
	r.declare(
		`members = { kept = {}, dropped = {}, failed = {}, rolled = {}, triggered = {} }`,
		`replace_triggers = { triggered = "1" }`,
	).Apply().WantExit(0)
	before := r.saved()
	r.setPhase(before.Machines["failed"].ID, sim.Failed)

	r.declare(
		`members = { kept = {}, failed = {}, rolled = { image = "noble" }, triggered = {} }`,
		`replace_triggers = { triggered = "2" }`, "rolling_update {}",
	)
	r.Run("plan", "-out=plan").WantExit(0).Want("0 to destroy", victimsWarning,
		victim(before, "dropped", "the group no longer has its key"),
		victim(before, "failed", "it is tainted"),
		victim(before, "rolled", "it is outdated"),
		victim(before, "triggered", "its trigger changed"),
	).WantNo(victim(before, "kept", ""))

	r.Apply("plan").WantExit(0)
	equal(t, "the keys with another machine", r.saved().Changed(before), []string{"failed", "rolled", "triggered"})
}

// victim returns the line with which a plan says that it destroys the key's machine.
func victim(g clitest.Group, key, why string) string {
	m := g.Machines[key]
	if m.Hostname == key {
		return fmt.Sprintf("%s, %s in %s: %s", key, m.ID, m.Zone, why)
	}
	return fmt.Sprintf("%s, %s (%s) in %s: %s", key, m.Hostname, m.ID, m.Zone, why)
}

func TestSpillFromASoldOutZoneWarns(t *testing.T) {
	r := roomy(t, simtest.AWS)
	r.EC2.SellOut("t3.micro", "z1")
	r.declare("size = 3", `constraints = "instance-type=t3.micro"`, postcondition).Apply().WantExit(0).
		Want("Warning: The group is spread unevenly", "z1: has 0", "InsufficientInstanceCapacity", "rebalance = true")
	equal(t, "the machines in z1", r.wantSettled("2/1", 3).ZoneCounts["z1"], 0)
}

func TestStoppedMachineExplainsTheFailedPostcondition(t *testing.T) {
	r := roomy(t, simtest.OpenStack)
	r.declare("size = 2", postcondition).Apply().WantExit(0)
	stopped := r.saved().Machines["web-1"].ID
	r.setPhase(stopped, sim.Stopped)

	r.Run("plan").WantExit(1).
		Want("Warning: Some machines are stopped", stopped, "min_healthy", "Resource postcondition failed")
	r.declare("size = 2", "min_healthy = 1", postcondition).Apply().WantExit(0).WantNo("Warning:")
}

func TestTriggerThatNamesNoMachineWarns(t *testing.T) {
	r := roomy(t, simtest.MAAS)
	r.declare("size = 2", `replace_triggers = { web-7 = "1" }`).Run("plan").WantExit(0).
		Want("Warning: A key names no machine", "web-7", "web-0, web-1")
}

func TestNamesakeWarnsAndIsLeftAlone(t *testing.T) {
	r := roomy(t, simtest.OpenStack)
	r.declare("size = 1").Apply().WantExit(0)
	ours := r.saved()
	namesake := r.launchNamesake()

	r.Run("plan", "-detailed-exitcode").WantExit(0).Want("Warning: Other machines bear this group's name", namesake.ID)

	r.loseState()
	r.Run("import", web, "web").WantExit(1).Want("Several groups are named", ours.ID, namesake.Marks.GroupID)
	r.Run("import", web, "web/"+ours.ID).WantExit(0)
	r.Apply("-destroy").WantExit(0)
	if left := r.Remains(); len(left) != 1 || !strings.HasPrefix(left[0], namesake.ID) {
		t.Errorf("destroy left %v; want only %s", left, namesake.ID)
	}
}

// launchNamesake builds a machine as another workspace's group named web would.
func (r *rig) launchNamesake() (namesake cloud.Machine) {
	r.t.Helper()
	driver, err := r.Driver(r.t.Context())
	if err != nil {
		r.t.Fatal(err)
	}
	spec := r.Spec("jammy")
	marks := cloud.Marks{Group: "web", GroupID: "0123456789abcdef", Key: "web-0", Spec: spec.Hash()}
	request := cloud.Request{Marks: marks, Spec: spec, Zone: "z1"}
	driver.Launch(r.t.Context(), []cloud.Request{request}, func(_ int, m cloud.Machine, launchErr error) {
		namesake = m
		err = launchErr
	})
	if err != nil {
		r.t.Fatal(err)
	}
	return namesake
}
