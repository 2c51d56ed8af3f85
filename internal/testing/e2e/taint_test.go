package e2e

import (
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

// The hosts fit exactly, so each new group must get those that the old one frees.
func TestReplacingTheWholeGroupWarnsAndLeaksNothing(t *testing.T) {
	r := newRig(t, simtest.Roomy(simtest.MAAS, 1))
	r.declare("size = 3", postcondition).Apply().WantExit(0)

	r.Run("taint", web).WantExit(0)
	r.Apply().WantExit(0).
		Want("Warning: A group of this name already has machines", "z1-node0",
			"z2-node0", "z3-node0", "terraform untaint", "replace_triggers").
		WantNo("will find no place")
	r.wantSettled("1/1/1", 6)

	r.Apply("-replace=" + web).WantExit(0)
	r.wantSettled("1/1/1", 9)
}

func TestCreateBeforeDestroyUnderOneNameKeepsTheOldGroup(t *testing.T) {
	r := roomy(t, simtest.MAAS)
	r.declare("size = 3", "lifecycle { create_before_destroy = true }").Apply().WantExit(0)

	r.wantOnlyReads(func() { r.Apply("-replace=" + web).WantExit(1).Want("Error: The group's name is in use") })
	r.wantSettled("1/1/1", 3)
}

func testTriggerRebuildsExactlyOneMachine(t *testing.T, folder string) {
	r := example(t, simtest.MAAS, folder+"/*.tf")
	r.Apply().WantExit(0)
	first := r.wantSettled("1/1/1", 3)

	r.Run("taint", `terraform_data.machine["web-1"]`).WantExit(0)
	r.Apply().WantExit(0).Want(victim(first, "web-1", "")).WantNo(victim(first, "web-0", ""), victim(first, "web-2", ""))
	r.wantSettled("1/1/1", 4)
	equal(t, "the key of the newest machine", r.Machines()[2].Meta["zoned-key"], "web-1")

	r.Apply(`-replace=terraform_data.machine["web-2"]`).WantExit(0)
	r.wantSettled("1/1/1", 5)
	equal(t, "the key of the newest machine", r.Machines()[2].Meta["zoned-key"], "web-2")
}

// A machine that the plan left unknown would have its dependents replaced.
func TestNewTriggerPutsNoMachineInDoubt(t *testing.T) {
	r := roomy(t, simtest.OpenStack)
	r.declare("size = 2", "rebalance = true").Apply().WantExit(0)

	r.Write("triggers.tf", triggerResources)
	r.declare("size = 3", "rebalance = true", triggers).Apply().WantExit(0).
		Want("2 unchanged elements hidden").WantNo(victimsWarning)
	r.wantSettled("1/1/1", 3)
}
