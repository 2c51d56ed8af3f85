package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/ec2api"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

const (
	importByName     = "import {\nto = zoned_machine_group.web\nid = \"web\"\n}\n"
	importByIdentity = "import {\nto = zoned_machine_group.web\nidentity = { name = \"web\" }\n}\n"
)

// The triggers are lost with the state, so each comes back with a new value.
func TestImportRebuildsNothingDespiteRollsAndTriggers(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct {
		kind  simtest.Kind
		block string
	}{
		"by command":  {simtest.AWS, ""},
		"by block":    {simtest.OpenStack, importByName},
		"by identity": {simtest.MAAS, importByIdentity},
	} {
		t.Run(name, func(t *testing.T) {
			r := roomy(t, tt.kind)
			if tt.block == importByIdentity {
				r.needIdentity()
			}
			r.Write("triggers.tf", triggerResources)
			r.declare("size = 3", `user_data = "#cloud-config"`, "rolling_update {}",
				"rebalance = true", triggers, postcondition).Apply().WantExit(0)
			before := r.saved()
			r.loseState()

			r.wantOnlyReads(func() {
				r.Write("import.tf", tt.block)
				if tt.block == "" {
					r.Run("import", web, "web").WantExit(0)
				}
				r.Apply().WantExit(0).WantNo(victimsWarning)
			})
			after := r.wantSettled("1/1/1", 3)
			equal(t, "the group's ID", after.ID, before.ID)
			equal(t, "the keys with another machine", after.Changed(before), nil)
			r.WantEmptyPlan()
		})
	}
}

func TestGeneratedConfigurationKeepsTheMachines(t *testing.T) {
	t.Parallel()
	for name, keys := range map[string]string{"size": "size = 3", "members": "members = { a = {}, b = {}, c = {} }"} {
		t.Run(name, func(t *testing.T) {
			r := roomy(t, simtest.MAAS)
			r.declare(keys).Apply().WantExit(0)
			r.loseState()

			r.Configure(r.provider() + importByName)
			r.wantOnlyReads(func() {
				r.Run("plan", "-generate-config-out=generated.tf").WantExit(0)
				r.Apply().WantExit(0).WantNo(victimsWarning)
			})
			r.wantSettled("1/1/1", 3)
		})
	}
}

// needIdentity skips the test on a CLI older than 1.12, which cannot import by identity.
func (r *rig) needIdentity() {
	r.t.Helper()
	version := regexp.MustCompile(`v1\.(\d+)\.`).FindStringSubmatch(r.Run("version").WantExit(0).Output)
	if version == nil {
		return
	}
	if minor, _ := strconv.Atoi(version[1]); minor < 12 {
		r.t.Skip("this CLI cannot import by identity")
	}
}

func TestImportBuildsNothingWhileIgnoreChangesHidesAnArgument(t *testing.T) {
	t.Parallel()
	const held = "Warning: Ignored arguments were not imported"
	subnets := fmt.Sprintf("aws { subnet_ids = [%q] }", ec2api.SubnetID("z1"))
	for ignored, tt := range map[string]struct {
		kind  simtest.Kind
		lines []string
	}{
		"[user_data]": {simtest.OpenStack, []string{`zones = ["z1"]`, `user_data = "#cloud-config"`}},
		"[zones]":     {simtest.MAAS, []string{`zones = ["z1"]`, "rebalance = true"}},
		"[aws]":       {simtest.AWS, []string{subnets}},
		"all":         {simtest.AWS, []string{`zones = ["z1"]`, `image = "noble"`}},
	} {
		t.Run(ignored, func(t *testing.T) {
			r := roomy(t, tt.kind)
			built := slices.Clip(slices.Concat(tt.lines, []string{"size = 2", "rolling_update {}"}))
			r.declare(append(built, "lifecycle { ignore_changes = "+ignored+" }")...).Apply().WantExit(0)
			before := r.saved()
			r.loseState()

			r.wantOnlyReads(func() {
				r.Run("import", web, "web").WantExit(0)
				r.setPhase(before.Machines["web-0"].ID, sim.Failed)
				r.Apply().WantExit(0).Want(held).WantNo(victimsWarning)
			})

			r.declare(built...).Apply().WantExit(0).WantNo(held)
			equal(t, "the keys with another machine", r.wantSettled("2", 3).Changed(before), []string{"web-0"})
		})
	}
}

// The machine of a matches what ignore_changes makes of b, so the hashes alone would allow a roll.
func TestImportRollsNothingWhileIgnoreChangesHidesAMembersSettings(t *testing.T) {
	r := roomy(t, simtest.MAAS)
	w := r.declare(`members = { a = {}, b = { image = "noble" } }`, "rolling_update {}",
		"lifecycle { ignore_changes = [members] }")
	w.Apply().WantExit(0)
	r.loseState()
	r.Write("import.tf", importByName)
	r.wantOnlyReads(func() { w.Apply().WantExit(0).Want("ignore_changes hides members") })
}

func TestListedMachineConfirmsANewSpecAfterAnImport(t *testing.T) {
	r := roomy(t, simtest.OpenStack)
	r.declare("size = 2").Apply().WantExit(0)
	before := r.saved()
	r.loseState()
	r.Write("import.tf", importByName)
	changed := []string{"size = 3", `image = "noble"`, "rolling_update {}"}
	r.wantOnlyReads(func() {
		r.declare(changed...).Apply().WantExit(0).Want("The configuration matches no imported machine", "web-0, web-1, web-2")
	})

	w := r.declare(append(changed, fmt.Sprintf("taint_ids = [%q]", before.Machines["web-1"].ID))...)
	w.Apply().WantExit(0)
	equal(t, "the launches", r.launches(), 3)
	w.Apply().WantExit(0)
	r.wantSettled("1/1/1", 5)
}
