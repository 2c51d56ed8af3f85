package e2e

import (
	"fmt"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

const (
	adoptionRefused = "Error: Some machines cannot be adopted"
	adoptionWarning = "Warning: Machines will be adopted"
)

// addForeign adds a machine in each zone, and returns their IDs.
func (r *rig) addForeign(zones ...string) (ids []string) {
	for _, zone := range zones {
		ids = append(ids, r.AddForeign(zone, "jammy"))
	}
	return ids
}

// adopting gives the machines to the keys from web-0 on.
func adopting(ids ...string) string {
	var entries []string
	for i, id := range ids {
		entries = append(entries, fmt.Sprintf(`"web-%d" = %q`, i, id))
	}
	return "adopt = {" + strings.Join(entries, ", ") + "}"
}

func (r *rig) wantMachines(ids ...string) {
	r.t.Helper()
	g := r.MustGroup("web")
	for i, id := range ids {
		equal(r.t, "an adopted machine", g.Machines[fmt.Sprintf("web-%d", i)].ID, id)
	}
}

func TestAdoptedMachinesAreFullMembers(t *testing.T) {
	onEveryCloud(t, func(r *rig) {
		ids := r.addForeign("z1", "z2")
		r.declare("size = 3", adopting(" "+ids[0]+" ", strings.ToUpper(ids[1])), `labels = { team = "a" }`, postcondition)
		r.Apply().WantExit(0).Want(adoptionWarning, "destroy = false", fmt.Sprintf("+ id = %q", ids[1]))
		r.wantSettled("1/1/1", 3)
		r.wantMachines(ids...)
		r.Run("plan", "-detailed-exitcode").WantExit(0).Want("Entries of adopt can be removed")
		r.Run("plan", "-replace="+web).WantExit(1).Want(adoptionRefused, "is being replaced")

		// The entries stay, and must not act again.
		r.declare("size = 3", adopting(ids...), `image = "noble"`, "rolling_update {}").Apply().WantExit(0)
		r.wantSettled("1/1/1", 6)
		r.WantEmptyPlan()
		r.wantCleanDestroy()
	})
}

func TestAMistakenAdoptionIsRefusedAtPlan(t *testing.T) {
	r := roomy(t, simtest.AWS)
	ids := r.addForeign("z1", "z2")
	r.declare("size = 1").Apply().WantExit(0)
	own := r.MustGroup("web").Machines["web-0"].ID
	other := fmt.Sprintf("resource \"zoned_machine_group\" \"db\" {\nname = \"db\"\nimage = \"jammy\"\nsize = 1\n"+
		"adopt = { db-0 = %q }\n}\n", own)
	r.wantOnlyReads(func() {
		for text, config := range map[string]string{
			"the key has the machine":        r.resource("size = 1", adopting(ids[0])),
			"the group has no such key":      r.resource("size = 1", fmt.Sprintf("adopt = { web-1 = %q }", ids[0])),
			"A machine has one key":          r.resource("size = 3", adopting(own, ids[0], ids[0])),
			"the account has no machine i-0": r.resource("size = 3", adopting(own, ids[0], "i-0")),
			"its zone z2 is not one":         r.resource("size = 2", `zones = ["^z2"]`, adopting(own, ids[1])),
			`it belongs to the group "web"`:  r.resource("size = 1") + other,
		} {
			r.Configure(r.provider()+config).Apply().WantExit(1).Want(adoptionRefused, text)
		}
	})
}

func TestIDsThatAreNotKnownAtPlanAreAdopted(t *testing.T) {
	r := roomy(t, simtest.OpenStack)
	ids := r.addForeign("z1")
	source := fmt.Sprintf("resource \"terraform_data\" \"id\" { input = %q }\n", ids[0])
	r.Configure(r.provider() + source + r.resource("size = 2", "adopt = { web-0 = terraform_data.id.output }"))
	r.Apply().WantExit(0).Want("The adoption cannot be checked yet")
	r.wantMachines(ids...)
	equal(t, "the launches", r.launches(), 2)
	r.WantEmptyPlan()
}

func TestAFirstApplyThatIsKilledWhileItAdoptsIsRepeated(t *testing.T) {
	onEveryCloud(t, func(r *rig) {
		ids := r.addForeign("z1", "z2", "z3")
		r.declare("size = 3", adopting(ids...))
		var isMarking atomic.Bool
		r.applyUntil(syscall.SIGKILL, func(call sim.Call) bool {
			if call.Op == sim.Mark {
				isMarking.Store(true)
			}
			return isMarking.Load() && call.Op == sim.Read
		})
		r.Apply().WantExit(0)
		r.wantSettled("1/1/1", 3)
		r.wantMachines(ids...)
	})
}

func TestAPlanNamesTheDisksThatARebuildWouldLose(t *testing.T) {
	const kept, lost = "vol-0123456789abcdef0", "vol-0123456789abcdef1"
	r := roomy(t, simtest.AWS)
	ids := r.addForeign("z1")
	r.GiveDisk(ids[0], kept)
	r.GiveDisk(ids[0], lost)
	volume := fmt.Sprintf("data_volume {\nname = \"data\"\nsize = 10\nexisting = { web-0 = %q }\n}", kept)
	r.declare("size = 1", adopting(ids...), volume).Apply().WantExit(0).
		Want("loses what is on the root volume: vol-", "A rebuild would lose these volumes", lost+", at /dev/").
		WantNo(kept+", at /dev/", "is attached to", "empty")
	r.WantEmptyPlan()
}

func TestAGroupThatWouldBeDestroyedCannotBeAdoptedFrom(t *testing.T) {
	r := roomy(t, simtest.OpenStack)
	entries := adopting(r.addForeign("z1")...)
	r.declare("size = 1", entries).Apply().WantExit(0)

	moved := strings.Replace(r.resource("size = 1", entries), `"web" {`, `"moved" {`, 1)
	r.Configure(r.provider()+moved).Run("plan", "-parallelism=1").WantExit(1).Want("is being replaced")

	unknown := `resource "terraform_data" "text" { input = "x" }` + "\n"
	r.Configure(r.provider() + unknown + r.resource("size = 1", entries, "user_data = terraform_data.text.output"))
	r.Run("taint", web).WantExit(0)
	r.Run("plan").WantExit(1).Want("is being replaced")
	r.declare("size = 1", entries).Run("plan", "-refresh=false").Want("Another group of this name loses its machines")
}
