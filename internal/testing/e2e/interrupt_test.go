package e2e

import (
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

func TestInterruptedCreateAndUpdateSaveEveryMachine(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct {
		kind   simtest.Kind
		signal syscall.Signal
	}{
		"SIGINT on MAAS":       {simtest.MAAS, syscall.SIGINT},
		"SIGTERM on OpenStack": {simtest.OpenStack, syscall.SIGTERM},
	} {
		t.Run(name, func(t *testing.T) {
			r := roomy(t, tt.kind)
			r.declare("size = 3", postcondition)
			r.hang("z3")
			r.applyUntil(tt.signal, r.has(2, 1)).WantExit(1).Want("when the apply was interrupted")
			equal(t, "the tainted keys after the create", r.saved().Keys("tainted"), nil)

			r.declare("size = 6", postcondition)
			r.applyUntil(tt.signal, r.has(4, 2)).WantExit(1).Want("when the apply was interrupted")
			equal(t, "the tainted keys after the update", r.saved().Keys("tainted"), nil)

			r.hang()
			r.Apply().WantExit(0).WantNo(victimsWarning)
			r.wantSettled("2/2/2", 6)
		})
	}
}

func TestInterruptWhileLaunchesAreUnansweredLeaksNothing(t *testing.T) {
	r := roomy(t, simtest.OpenStack)
	r.declare("size = 1")
	r.setScript(sim.FirstCalls(1, sim.Launch, sim.Stall))
	r.applyUntil(syscall.SIGINT, nthCall(1, sim.Launch)).WantExit(1)

	r.Apply().WantExit(0)
	r.wantSettled("1", 1)
}

func TestInterruptedRollResumes(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct {
		kind   simtest.Kind
		signal syscall.Signal
	}{
		"SIGINT on AWS":   {simtest.AWS, syscall.SIGINT},
		"SIGKILL on MAAS": {simtest.MAAS, syscall.SIGKILL},
	} {
		t.Run(name, func(t *testing.T) {
			r := roomy(t, tt.kind)
			r.declare("size = 3").Apply().WantExit(0)
			r.setScript(func(call sim.Call) sim.Fault {
				if running := r.count(sim.Running); running < 3 {
					t.Errorf("only %d machines ran at %s", running, call.Name)
				}
				return sim.None
			})

			r.declare("size = 3", `image = "noble"`, "rolling_update {}")
			secondBatch := nthCall(2, sim.Launch)
			r.applyUntil(tt.signal, func(call sim.Call) bool {
				if secondBatch(call) {
					r.hang("z1", "z2", "z3")
				}
				return r.launches() == 5 && r.count(sim.Booting) == 1
			})
			if tt.signal != syscall.SIGKILL {
				equal(t, "the replacements that no key has yet", len(r.saved().Retiring), 1)
			}

			r.hang()
			r.Apply().WantExit(0)
			r.wantSettled("1/1/1", 6)
			for _, m := range r.Machines() {
				equal(t, "the image of "+m.ID, m.Image, "noble")
			}
			r.WantEmptyPlan()
		})
	}
}

// nthCall returns a condition that is true once, for the n-th call of the op.
func nthCall(n int64, op sim.Op) func(sim.Call) bool {
	var seen atomic.Int64
	return func(call sim.Call) bool { return call.Op == op && seen.Add(1) == n }
}
