package main

import (
	"os/exec"
	"runtime"
	"testing"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

func TestAChildsCPUIsCountedToItsEnd(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("it reads /proc")
	}
	// The subshell spins until it has used five ticks, and then ends at once.
	const script = `(while read -r stat </proc/self/stat; set -- $stat; [ $((${14} + ${15})) -lt 5 ]; do :; done); echo ok`
	used, output, err := runWatched(exec.CommandContext(t.Context(), "sh", "-c", script))
	if err != nil || string(output) != "ok\n" {
		t.Fatalf("got %q, %v", output, err)
	}
	// User and system time are each rounded down.
	if used.providerCPU < 40*time.Millisecond {
		t.Errorf("the child used %v, want about 50ms", used.providerCPU)
	}
}

func TestLaunchesDuringABootAreOneBatch(t *testing.T) {
	var machines []sim.Machine
	for _, second := range []int64{0, 1, 29, 62, 63, 125} {
		machines = append(machines, sim.Machine{Launched: time.Unix(second, 0)})
	}
	if got := countBatches(machines, 30*time.Second); got != 3 {
		t.Errorf("got %d batches, want 3", got)
	}
}
