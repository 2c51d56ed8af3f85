package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

// inSpreadGroups writes members with the keys 0, 1 and so on, and these expressions as their spread groups.
func inSpreadGroups(names ...string) string {
	var entries []string
	for i, name := range names {
		entries = append(entries, fmt.Sprintf(`"%d" = { spread_group = %s }`, i, name))
	}
	return "members = {\n" + strings.Join(entries, "\n") + "\n}"
}

func TestEachSpreadGroupIsSpreadHoweverItsNameIsTyped(t *testing.T) {
	r := roomy(t, simtest.MAAS)
	// Were the six spread as one, the keys that are three apart would share a zone.
	r.declare(inSpreadGroups(`"db"`, `7`, `null`, `" db "`, `"7"`, `" "`)).Apply().WantExit(0).WantNo("Warning:")
	g := r.wantSettled("2/2/2", 6)
	equal(t, "the zones of each pair", []int{zonesUsed(g, "0", "3"), zonesUsed(g, "1", "4"), zonesUsed(g, "2", "5")},
		[]int{2, 2, 2})

	r.declare(inSpreadGroups(fmt.Sprintf("%q", strings.Repeat("é", 129)))).Run("plan").WantExit(1).
		Want("Invalid spread group", `member "0" has 258 bytes, and the limit is 256`)
}

func TestANewSpreadGroupOutdatesNobodyAndRebalanceMovesTheFewest(t *testing.T) {
	r := roomy(t, simtest.AWS)
	r.declare(inSpreadGroups(`""`, `""`, `""`, `""`), "rolling_update {}").Apply().WantExit(0)
	before := r.wantSettled("2/1/1", 4)
	equal(t, "the zones of the pair", zonesUsed(before, "0", "3"), 1)

	// The name is known only at apply, and still what depends on a machine stays as it is.
	paired := inSpreadGroups("terraform_data.late.output", `""`, `""`, `"db"`)
	late := `resource "terraform_data" "late" { input = "db" }` + "\n"
	r.Configure(r.provider() + late + r.resource(paired, "rolling_update {}"))
	r.wantOnlyReads(func() { r.Apply().WantExit(0).WantNo("outdated", "private_ip") })

	r.Configure(r.provider() + late + r.resource(paired, "rebalance = true")).Apply().WantExit(0)
	equal(t, "the zones of the pair", zonesUsed(r.wantSettled("2/1/1", 5), "0", "3"), 2)
	r.WantEmptyPlan()
}

func TestASpreadGroupOfUnlikeMembersIsSpreadAndSparesTheSpecialHost(t *testing.T) {
	r := newRig(t, simtest.New(simtest.MAAS, "z1", "z2"))
	r.AddHosts("z1", 1, "gpu")
	r.AddHosts("z1", 2, "ssd")
	r.AddHosts("z1", 1)
	r.AddHosts("z2", 1, "gpu")
	r.AddHosts("z2", 2)
	r.declare(`members = {
		a = { spread_group = "db" }
		b = { spread_group = "db", constraints = "tags=ssd" }
		c = { spread_group = "api" }
		d = { spread_group = "api", constraints = "zones=z2" }
	}`).Apply().WantExit(0).WantNo("Warning:")
	g := r.wantSettled("2/2", 4)
	equal(t, "the zones of each pair", []int{zonesUsed(g, "a", "b"), zonesUsed(g, "c", "d")}, []int{2, 2})
	r.Do(func(w *sim.World) {
		for _, host := range w.Hosts {
			if slices.Contains(host.Tags, "gpu") && slices.Contains(g.IDs(), host.ID) {
				t.Errorf("%s was taken", host.Name)
			}
		}
	})
}
