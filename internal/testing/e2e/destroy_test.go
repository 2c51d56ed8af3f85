package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/novaapi"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

// Terraform makes an ordinary plan before it destroys, so an error about
// something that the cloud has dropped would leave the group impossible to destroy.

func TestDroppedZoneOnlyWarns(t *testing.T) {
	r := roomy(t, simtest.OpenStack)
	r.declare("size = 3", `zones = ["z1", "z2", "z3"]`, postcondition).Apply().WantExit(0)
	r.Do(func(w *sim.World) { w.Zones = w.Zones[:2] })

	r.Run("plan", "-detailed-exitcode").WantExit(0).Want("Warning: The cloud no longer has a zone", `"z3"`)
	r.wantCleanDestroy()
}

func TestDroppedZoneOnlyWarnsThoughNoUpdateHasSeenItNamed(t *testing.T) {
	r := roomy(t, simtest.OpenStack)
	group := r.resource("size = 1", `zones = ["z1"]`)
	r.Configure(r.provider() + group).Apply().WantExit(0)
	r.Configure(strings.Replace(r.provider(), "{", "{\ndefault_constraints = \"zones=^z3\"", 1) + group).
		Apply().WantExit(0).Want("No changes")
	r.Do(func(w *sim.World) { w.Zones = w.Zones[:2] })

	r.Run("plan", "-detailed-exitcode").WantExit(0).Want("Warning: The cloud no longer has a zone", `"z3"`)
}

func TestDestroyWorksWhenATaintedMachineCannotBeRebuilt(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct {
		kind simtest.Kind
		line string
		drop func(r *rig)
	}{
		"its tag is gone":   {simtest.MAAS, `constraints = "tags=compute"`, (*rig).dropTags},
		"its image is gone": {simtest.OpenStack, `image = "jammy"`, (*rig).dropJammy},
	} {
		t.Run(name, func(t *testing.T) {
			r := roomy(t, tt.kind)
			r.declare("size = 2", tt.line, postcondition).Apply().WantExit(0)
			r.setPhase(r.Machines()[0].ID, sim.Failed)
			tt.drop(r)

			r.wantOnlyReads(func() { r.Apply().WantExit(1).Want("Error: The cloud cannot build this") })
			r.wantCleanDestroy()
		})
	}
}

func TestDestroyWorksWhenOnlyTheMachinesCanBeRead(t *testing.T) {
	r := roomy(t, simtest.AWS)
	r.declare("size = 2", postcondition).Apply().WantExit(0)
	r.setPhase(r.Machines()[0].ID, sim.Gone)
	r.EC2.Deny("DescribeAvailabilityZones")

	r.wantOnlyReads(func() { r.Apply().WantExit(1).Want("Error: Cannot read the cloud") })
	r.wantCleanDestroy()
}

func TestDestroyThatTimesOutKeepsWhatIsLeft(t *testing.T) {
	r := roomy(t, simtest.OpenStack)
	r.declare("size = 3", `timeouts { delete = "10s" }`).Apply().WantExit(0)
	r.hang("z2")
	r.Apply("-destroy").WantExit(1).Want("The group was not wholly destroyed", "the timeout was reached")
	equal(t, "the machines left in z2", r.saved().Spread("z2"), "1")
}

// A tainted group plans as a create, and one that cannot be built has to be
// refused: an apply would destroy the old machines first.
func TestTaintedGroupThatCannotBeRebuiltIsKeptUntilUntainted(t *testing.T) {
	r := roomy(t, simtest.MAAS)
	r.declare("size = 2", `constraints = "tags=compute"`).Apply().WantExit(0)
	r.Run("taint", web).WantExit(0)
	r.dropTags()

	r.wantOnlyReads(func() { r.Apply().WantExit(1).Want("Error: The cloud cannot build this") })
	r.Run("untaint", web).WantExit(0)
	r.wantCleanDestroy()
}

func (r *rig) dropTags() {
	r.Do(func(w *sim.World) {
		for _, host := range w.Hosts {
			host.Tags = nil
		}
	})
}

func (r *rig) dropJammy() {
	r.Nova.Configure(func(s *novaapi.Settings) {
		s.Images = slices.DeleteFunc(s.Images, func(image novaapi.Image) bool { return image.Name == "jammy" })
	})
}
