package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/testing/clitest"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

const (
	web                    = "zoned_machine_group.web"
	victimsWarning         = "Warning: Machines will be destroyed"
	timelessVictimsWarning = "Warning: This change destroys machines"

	postcondition = `lifecycle {
  postcondition {
    condition     = self.healthy
    error_message = "Some machines are tainted."
  }
}`
	// triggerResources and triggers give each of three machines a trigger of its own.
	triggerResources = `resource "terraform_data" "machine" { for_each = toset(["web-0", "web-1", "web-2"]) }` + "\n"
	triggers         = `replace_triggers = { for key, trigger in terraform_data.machine : key => trigger.id }`
)

// rig is one test's simulated cloud, and a workspace whose environment reaches it.
type rig struct {
	*simtest.Cloud
	*clitest.Workspace
	t *testing.T
	// background is the script that stays in force around applyUntil.
	background sim.Script
}

func newRig(t *testing.T, c *simtest.Cloud) *rig {
	t.Parallel()
	c.Listen(t)
	return &rig{
		Cloud: c, Workspace: newWorkspace(t, c.Env()), t: t, background: func(sim.Call) sim.Fault { return sim.None },
	}
}

func roomy(t *testing.T, kind simtest.Kind) *rig { return newRig(t, simtest.Roomy(kind, 3)) }

func onEveryCloud(t *testing.T, test func(r *rig)) {
	t.Parallel()
	for _, kind := range simtest.Kinds() {
		t.Run(string(kind), func(t *testing.T) { test(roomy(t, kind)) })
	}
}

func (r *rig) provider() string { return fmt.Sprintf("provider \"zoned\" {\n%s {}\n}\n", r.Kind) }

// resource returns the group web, with the given lines and whatever else the cloud needs.
func (r *rig) resource(lines ...string) string {
	if !slices.ContainsFunc(lines, func(line string) bool { return strings.HasPrefix(line, "image ") }) {
		lines = append(slices.Clip(lines), `image = "jammy"`)
	}
	return fmt.Sprintf("resource \"zoned_machine_group\" \"web\" {\nname = \"web\"\n%s\n%s\n}\n",
		r.GroupBlock(), strings.Join(lines, "\n"))
}

// declare makes that group the whole configuration.
func (r *rig) declare(lines ...string) *clitest.Workspace {
	r.t.Helper()
	return r.Configure(r.provider() + r.resource(lines...))
}

func (r *rig) setScript(script sim.Script) {
	r.background = script
	r.SetScript(script)
}

// applyUntil applies, and signals the CLI's process group as the first call
// arrives for which due is true.
func (r *rig) applyUntil(signal syscall.Signal, due func(sim.Call) bool, args ...string) clitest.Result {
	r.t.Helper()
	started := make(chan *clitest.Process, 1)
	var sent atomic.Bool
	r.SetScript(func(call sim.Call) sim.Fault {
		if !sent.Load() && due(call) && !sent.Swap(true) {
			(<-started).Signal(signal)
		}
		return r.background(call)
	})
	defer r.SetScript(r.background)
	process := r.Start(append([]string{"apply", "-auto-approve"}, args...)...)
	started <- process
	result := process.Wait()
	if !sent.Load() {
		r.t.Fatalf("the apply ended before it was due a signal:\n%s", result.Output)
	}
	return result
}

// has returns a condition for applyUntil: so many machines run, and so many boot.
func (r *rig) has(running, booting int) func(sim.Call) bool {
	return func(sim.Call) bool { return r.count(sim.Running) == running && r.count(sim.Booting) == booting }
}

// hang makes boots and deletes stick in these zones, and in no other.
func (r *rig) hang(zones ...string) {
	r.Do(func(w *sim.World) {
		for _, zone := range w.Zones {
			zone.Hung = slices.Contains(zones, zone.Name)
		}
	})
}

func (r *rig) setPhase(id string, phase sim.Phase) {
	r.Do(func(w *sim.World) { w.Machine(id).Phase = phase })
}

func (r *rig) count(phase sim.Phase) int {
	return len(slices.DeleteFunc(r.Machines(), func(m sim.Machine) bool { return m.Phase != phase }))
}

// launches counts the machines that the cloud has ever had.
func (r *rig) launches() (n int) {
	r.Do(func(w *sim.World) { n = len(w.Machines) })
	return n
}

func (r *rig) loseState() {
	r.t.Helper()
	if err := os.Remove(filepath.Join(r.Dir, "terraform.tfstate")); err != nil {
		r.t.Fatal(err)
	}
}

// saved returns the group web, having checked that Terraform has not tainted it,
// and that it accounts for exactly the machines that the cloud has.
func (r *rig) saved() clitest.Group {
	r.t.Helper()
	g := r.MustGroup("web")
	var exist []string
	for _, m := range r.Machines() {
		exist = append(exist, m.ID)
	}
	slices.Sort(exist)
	equal(r.t, "the machines in state", g.IDs(), exist)
	equal(r.t, "the whole group is tainted", g.WhollyTainted, false)
	return g
}

// wantSettled is saved for a group that runs in full, with that spread, after so
// many launches in all.
func (r *rig) wantSettled(spread string, launches int) clitest.Group {
	r.t.Helper()
	g := r.saved()
	equal(r.t, "the running keys", g.Keys("running"), g.Keys(""))
	equal(r.t, "retiring", g.Retiring, nil)
	equal(r.t, "the spread", g.Spread(), spread)
	equal(r.t, "the launches", r.launches(), launches)
	return g
}

// wantOnlyReads fails the test if the cloud is asked to change while do runs.
func (r *rig) wantOnlyReads(do func()) {
	r.t.Helper()
	r.TakeCalls()
	do()
	changes := slices.DeleteFunc(r.TakeCalls(), func(c sim.Call) bool { return c.Op == sim.Auth || c.Op == sim.Read })
	equal(r.t, "the calls that change the cloud", changes, nil)
}

func (r *rig) wantCleanDestroy() {
	r.t.Helper()
	r.Apply("-destroy").WantExit(0)
	equal(r.t, "what destroy left", r.Remains(), nil)
}

// equal compares by how the values print, so that nil and empty are the same.
func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("%s: got %v; want %v", what, got, want)
	}
}

func readFile(t testing.TB, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func decodeJSON[T any](t testing.TB, what, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("read %s: %v", what, err)
	}
	return value
}

// zonesUsed counts the different zones of the keys' machines.
func zonesUsed(g clitest.Group, keys ...string) int {
	zones := map[string]bool{}
	for _, key := range keys {
		zones[g.Machines[key].Zone] = true
	}
	return len(zones)
}
