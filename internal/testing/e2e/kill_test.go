package e2e

import (
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

func TestKilledUpdateConvergesByItself(t *testing.T) {
	r := roomy(t, simtest.OpenStack)
	r.declare("size = 3").Apply().WantExit(0)
	r.declare("size = 6")
	r.hang("z3")
	r.applyUntil(syscall.SIGKILL, r.has(5, 1))

	r.hang()
	r.Apply().WantExit(0).WantNo(victimsWarning)
	r.wantSettled("2/2/2", 6)
}

func TestKilledFirstApplyIsRecoveredByThePrintedCommand(t *testing.T) {
	onEveryCloud(t, func(r *rig) {
		r.declare("size = 3", postcondition)
		r.hang("z3")
		r.applyUntil(syscall.SIGKILL, r.has(2, 1))

		r.importAsAdvised()
		equal(r.t, "the pending machines", len(r.saved().Keys("pending")), 1)

		r.hang()
		r.Apply().WantExit(0).WantNo(victimsWarning)
		r.wantSettled("1/1/1", 3)
	})
}

func TestKilledFirstApplyRecoversAHostAllocatedButNotAnnotated(t *testing.T) {
	r := roomy(t, simtest.MAAS)
	r.declare("size = 3", postcondition)
	r.setScript(func(call sim.Call) sim.Fault {
		if call.Op == sim.Mark && strings.Contains(call.Text, "web-2") {
			return sim.Drop
		}
		return sim.None
	})
	r.applyUntil(syscall.SIGKILL, func(sim.Call) bool { return r.count(sim.Running) == 2 && r.count(sim.Held) == 1 })

	r.importAsAdvised()
	equal(t, "the hosts that no key has", len(r.saved().Retiring), 1)

	r.SetScript(nil)
	r.Apply().WantExit(0)
	r.wantSettled("1/1/1", 4)
	r.wantCleanDestroy()
}

// importAsAdvised checks that an apply is refused, and runs the command that the refusal prints.
func (r *rig) importAsAdvised() {
	r.t.Helper()
	const refusal = "Error: The group's name is in use"
	_, advice, _ := strings.Cut(r.Apply().WantExit(1).Want(refusal).Output, refusal)
	command := regexp.MustCompile(`(?m)^\s*terraform (import .*)$`).FindStringSubmatch(advice)
	if command == nil {
		r.t.Fatalf("the refusal has no import command:\n%s", advice)
	}
	r.Run(strings.Fields(command[1])...).WantExit(0)
}
