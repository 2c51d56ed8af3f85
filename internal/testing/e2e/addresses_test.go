package e2e

import (
	"regexp"
	"strings"
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

// runAdvice runs each terraform command that the output has on a line of its own.
func (r *rig) runAdvice(output string) {
	r.t.Helper()
	commands := regexp.MustCompile(`(?m)^ +terraform (.+)$`).FindAllStringSubmatch(output, -1)
	if len(commands) == 0 {
		r.t.Fatalf("no command is advised:\n%s", output)
	}
	for _, command := range commands {
		r.Run(strings.Fields(command[1])...).WantExit(0)
	}
}

func TestNewAddressIsAdvisedToMoveAndOneGroupAtTwoAddressesIsRefused(t *testing.T) {
	r := roomy(t, simtest.OpenStack)
	group := r.resource("size = 2", `pinned = ["web-0"]`)
	r.Configure(r.provider() + strings.Replace(group, `"web" {`, `"old" {`, 1)).Apply().WantExit(0)
	before := r.MustGroup("old")

	r.wantOnlyReads(func() {
		r.Configure(r.provider()+group).Run("plan").WantExit(0).Want("moved {").
			Want(timelessVictimsWarning, before.Machines["web-0"].ID, before.Machines["web-1"].ID, "it is pinned")

		r.Write("step.tf", importByName)
		r.Apply().WantExit(1).Want("Error: One group is at two addresses", "terraform state rm")

		r.Write("step.tf", "moved {\nfrom = zoned_machine_group.old\nto = zoned_machine_group.web\n}\n")
		r.Apply().WantExit(0).WantNo(timelessVictimsWarning)
	})
	equal(t, "the keys with another machine", r.saved().Changed(before), nil)

	r.Write("step.tf", strings.Replace(group, `"web" {`, `"copy" {`, 1))
	r.Run("import", "zoned_machine_group.copy", "web").WantExit(0)
	r.Run("plan").WantExit(1).Want("Error: One group is at two addresses")
}

func TestAdviceLeadsBackFromARenameThatCameUpShort(t *testing.T) {
	r := roomy(t, simtest.OpenStack)
	buildFirst := strings.Replace(postcondition, "{", "{\ncreate_before_destroy = true", 1)
	config := r.provider() + r.resource("size = 2", buildFirst)
	r.Configure(config).Apply().WantExit(0)
	before := r.saved()
	r.Do(func(w *sim.World) { w.Quota = 3 })
	r.Configure(strings.Replace(config, `name = "web"`, `name = "next"`, 1)).Apply().WantExit(1)
	equal(t, "the machines running", r.count(sim.Running), 3)

	r.runAdvice(r.Configure(config).Run("plan").WantExit(1).Want("Error: The group's name is in use").Output)
	r.Run("plan", "-out="+savedPlan).WantExit(0).Want(timelessVictimsWarning + " (group next)")
	r.Apply(savedPlan).WantExit(0)
	equal(t, "the keys with another machine", r.wantSettled("1/1", 3).Changed(before), nil)
}

// Terraform plans the old group's destruction again while it applies.
func TestRenameThatBuildsFirstDoesNotForetellWhatItHasDone(t *testing.T) {
	r := roomy(t, simtest.OpenStack)
	config := r.provider() + r.resource("size = 1", "lifecycle { create_before_destroy = true }")
	r.Configure(config).Apply().WantExit(0)
	r.Configure(strings.Replace(config, `name = "web"`, `name = "next"`, 1))
	r.Run("plan", "-out="+savedPlan).WantExit(0).Want(victimsWarning)
	r.Apply(savedPlan).WantExit(0).WantNo("will be destroyed")
	r.wantSettled("1", 2)
}
