package acceptance

import (
	"context"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/testing/clitest"
)

// lab runs one of the lab's verbs. It also works while the test cleans up.
func lab(t *testing.T, args ...string) {
	t.Helper()
	script := filepath.Join(clitest.Root(), "labs", "openstack", "lab")
	out, err := exec.CommandContext(context.WithoutCancel(t.Context()), script, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("lab %v: %v\n%s", args, err, out)
	}
}

// breakZone gives a zone one of the lab's faults, until mend is called or the test
// ends. Call it after making the rig, which can clean up only in a sound zone.
func breakZone(t *testing.T, zone, fault string) (mend func()) {
	t.Helper()
	mend = func() { lab(t, "zone-up", zone) }
	t.Cleanup(mend)
	lab(t, fault, zone)
	return mend
}

// tinyEnvironment logs in to the project whose quota is two instances and two volumes.
func tinyEnvironment() map[string]string { return environmentOf("tiny") }

func wantStatus(t *testing.T, m clitest.Machine, status, reason string) {
	t.Helper()
	if m.Status != status || !strings.Contains(m.Error, reason) {
		t.Fatalf("the machine is %+v; want it %s, with %q in its error", m, status, reason)
	}
}

func TestLabBrokenZoneIsAvoidedInOneApply(t *testing.T) {
	needLocal(t, onOpenStack)
	for _, fault := range []string{"zone-full", "zone-down", "zone-fail", "zone-disable"} {
		t.Run(fault, func(t *testing.T) {
			r := newRig(t)
			breakZone(t, "az2", fault)
			g := r.declare("size = 3").converge(3)
			equal(t, "the machines in az2", g.ZoneCounts["az2"], 0)
			equal(t, "the fewer machines of az1 and az3", min(g.ZoneCounts["az1"], g.ZoneCounts["az3"]), 1)
			r.WantEmptyPlan()
			r.destroy()
		})
	}
}

func TestLabMemberBoundToAFullZoneComesUpOnTheNextApply(t *testing.T) {
	needLocal(t, onOpenStack)
	r := newRig(t)
	mend := breakZone(t, "az2", "zone-full")
	r.declare(`members = { free = {}, bound = { constraints = "zones=az2" } }`).apply().WantExit(0).
		Want("az2", "No valid host")
	before := r.accounted()
	wantStatus(t, before.Machines["bound"], "tainted", "No valid host")
	equal(t, "the machines that exist", before.IDs(), []string{before.Machines["free"].ID})
	equal(t, "healthy, and tainted as a whole", []bool{before.Healthy, before.WhollyTainted}, []bool{false, false})

	mend()
	after := r.converge(2)
	equal(t, "the zone of the bound member", after.Machines["bound"].Zone, "az2")
	equal(t, "the keys with another machine", after.Changed(before), []string{"bound"})
	r.destroy()
}

// Both mostly wait for timeouts, so they run together, each with a project and a hung zone of its own.
func TestLabHungZoneLosesNothing(t *testing.T) {
	needLocal(t, onOpenStack)
	t.Run("growing", growIntoAHungZone)
	t.Run("creating and destroying", createAndDestroyInAHungZone)
}

func growIntoAHungZone(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.constraints = "instance-type=small zones=az1"
	before := r.declare("size = 1").converge(1)

	mend := breakZone(t, "az2", "zone-hang")
	r.constraints = "instance-type=small zones=az1,az2"
	r.doomed = "update"
	r.declare("size = 2").apply().WantExit(1).Want("still building")
	stuck := r.accounted()
	equal(t, "the pending keys", stuck.Keys("pending"), []string{r.key(1)})
	equal(t, "the keys with another machine", stuck.Changed(before), nil)

	mend()
	r.doomed = ""
	equal(t, "the machines once the host is back", r.declare("size = 2").converge(2).IDs(), stuck.IDs())
	r.destroy()
}

func createAndDestroyInAHungZone(t *testing.T) {
	t.Parallel()
	r := newRigFor(t, uniqueName(), tinyEnvironment())
	mend := breakZone(t, "az3", "zone-hang")
	r.constraints = "instance-type=small zones=az3"
	r.doomed = "create"
	r.declare("size = 1").apply().WantExit(0).Want("still building")
	stuck := r.accounted()
	equal(t, "the pending keys", stuck.Keys("pending"), []string{r.key(0)})

	mend()
	r.doomed = "delete"
	equal(t, "the machines once the host is back", r.declare("size = 1").converge(1).IDs(), stuck.IDs())

	id := stuck.Machines[r.key(0)].ID
	mend = breakZone(t, "az3", "zone-hang")
	r.run("destroy", "-auto-approve").WantExit(1).Want(id)
	equal(t, "the machines left", r.accounted().IDs(), []string{id})

	mend()
	r.awaitGone(id) // The state still has the short timeout.
	r.destroy()
}

func TestLabQuotaCostsOnlyTheMachineBeyondIt(t *testing.T) {
	needLocal(t, onOpenStack)
	r := newParallelRig(t, "tiny")
	r.declare("size = 3").apply().WantExit(0).Want("Quota exceeded")
	first := r.accounted()
	equal(t, "how many machines run and exist", []int{len(first.Keys("running")), len(first.IDs())}, []int{2, 2})
	for _, key := range first.Keys("tainted") {
		wantStatus(t, first.Machines[key], "tainted", "Quota exceeded")
	}

	r.apply().WantExit(1).Want("Quota exceeded")
	equal(t, "the machines after a retry", r.accounted().IDs(), first.IDs())
	equal(t, "the machines after shrinking to fit", r.declare("size = 2").converge(2).IDs(), first.IDs())
	r.destroy()
}

// The server that az2 refuses holds half of the quota until it has been deleted.
func TestLabFailedServerGivesItsQuotaBack(t *testing.T) {
	needLocal(t, onOpenStack)
	r := newRigFor(t, uniqueName(), tinyEnvironment())
	breakZone(t, "az2", "zone-full")
	r.constraints += " zones=az1,az2"
	equal(t, "the spread", r.declare("size = 2").converge(2).Spread("az1", "az2"), "2/0")
	r.destroy()
}

// Nova deletes a server by itself once it knows that the host is dead. With a frozen
// host that takes a minute, and only a delete that is sent again after that succeeds.
// It is the one parallel test that may use az2.
func TestLabEvacuateEmptiesABrokenZoneInOneApply(t *testing.T) {
	needLocal(t, onOpenStack)
	t.Parallel()
	// The long wait comes first, while the other tests have work to do.
	for _, fault := range []string{"zone-hang", "zone-down"} {
		t.Run(fault, func(t *testing.T) {
			r := newRigFor(t, uniqueName(), environmentOf(evacuatingUser))
			before := r.declare("size = 3").converge(3)
			equal(t, "the spread", before.Spread("az1", "az2", "az3"), "1/1/1")
			keys := before.Keys("")
			key := keys[slices.IndexFunc(keys, func(key string) bool { return before.Machines[key].Zone == "az2" })]

			breakZone(t, "az2", fault)
			equal(t, "Nova still shows the machine as running", r.machines()[before.Machines[key].ID].running, true)
			start := time.Now()
			after := r.declare("size = 3", `evacuate = ["az2"]`).converge(3)
			t.Logf("the evacuation took %s", time.Since(start).Round(time.Second))

			equal(t, "the keys with another machine", after.Changed(before), []string{key})
			for id, server := range r.machines() {
				if server.zone == "az2" {
					t.Errorf("Nova still has %s in az2", id)
				}
			}
			r.WantEmptyPlan()
			r.destroy()
		})
	}
}
