package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/ec2api"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

const (
	dependentsNote = "Terraform cannot keep other resources in step with the batches"
	quickChecks    = "interval = \"20ms\"\nstable_for = \"0s\"\ntimeout = \"300ms\"\n"
	// loggedDrain fails while the workspace has a file named refuse.
	loggedDrain = `drain {
  command = ["sh", "-c", "! cat refuse && echo \"$0\" >>drained", "{zoned.key} {zoned.private_ip}"]
}`
)

// healthServer answers for every machine, as the simulated world says, and returns a block that asks it.
func (r *rig) healthServer() (block string, asked *atomic.Int64) {
	asked = &atomic.Int64{}
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		asked.Add(1)
		r.Do(func(world *sim.World) {
			if !world.Serves(world.Machine(req.URL.Query().Get("id"))) {
				http.Error(w, "the database is not migrated", http.StatusServiceUnavailable)
			}
		})
	}))
	r.t.Cleanup(server.Close)
	return fmt.Sprintf("health_check {\nhttp = \"%s/?id={zoned.id}&token=hunter2\"\ninsecure = true\n%s}",
		server.URL, quickChecks), asked
}

func (r *rig) spoilImage(image string) {
	r.Do(func(w *sim.World) { w.Ailments = map[string]sim.Ailment{image: {Sickness: sim.ServiceDown}} })
}

func TestImageThatIsNeverReadyIsStoppedAndReverted(t *testing.T) {
	onEveryCloud(t, func(r *rig) {
		check, asked := r.healthServer()
		r.spoilImage("noble")
		r.declare("size = 3", check, loggedDrain, postcondition).Apply().WantExit(0)

		const inPlace = "rolling_update { surge = false }"
		r.declare("size = 3", check, loggedDrain, postcondition, inPlace, `image = "noble"`)
		before := asked.Load()
		r.Run("plan", "-out=plan").WantExit(0).Want(dependentsNote)
		equal(r.t, "the checks at plan", asked.Load()-before, 0)
		r.Apply("plan").WantExit(1).
			Want("Error: The roll stopped", "was not ready after 300ms", "503", "the database is not migrated")
		r.Apply().WantExit(1).Want("Error: Some machines are not running", "is checked again before it is rebuilt")
		g := r.saved()
		tainted := g.Machines[g.Keys("tainted")[0]]
		tellsOnlyTheCause := strings.Contains(tainted.Error, "not migrated") && !strings.Contains(tainted.Error, "hunter2")
		if len(g.Keys("running")) != 2 || !tellsOnlyTheCause {
			r.t.Errorf("the group is %+v", g)
		}

		r.declare("size = 3", check, loggedDrain, postcondition, inPlace).Apply().WantExit(0)
		r.wantSettled("1/1/1", 6)
		drains := readFile(r.t, r.Dir, "drained")
		before = asked.Load()
		r.wantCleanDestroy()
		equal(r.t, "the checks and drains at destroy",
			[]any{asked.Load(), readFile(r.t, r.Dir, "drained")}, []any{before, drains})
	})
}

func TestUnreachableMachinesAreKept(t *testing.T) {
	r := roomy(t, simtest.MAAS)
	const closedPort = "health_check {\ntcp = \"127.0.0.1:1\"\n" + quickChecks + "}"
	r.declare("size = 2", closedPort).Apply().WantExit(0).Want("Warning: Some machines are not running", "refused")
	r.Apply().WantExit(1).Want("Error: No machine passes its checks", "taint_ids = [")

	r.declare("size = 2", "health_check {\ncommand = [\"true\"]\n"+quickChecks+"}").Apply().WantExit(0)
	equal(t, "the running machines, and the launches", []int{len(r.saved().Keys("running")), r.launches()}, []int{2, 2})
}

func TestShrinkKeepsAMachineThatIsNotDrained(t *testing.T) {
	r := roomy(t, simtest.OpenStack)
	r.declare("size = 3").Apply().WantExit(0)
	last := r.saved().Machines["web-2"]
	shrink := []string{"size = 2", `remove_first = ["web-2"]`}

	r.declare(append(shrink, `drain { command = ["./no-such-program"] }`)...)
	r.Apply().WantExit(1).Want("Error: The command cannot be run", "no-such-program").WantNo(dependentsNote)
	r.declare(append(shrink, "drain {\ncommand = [\"sleep\", \"30\"]\ntimeout = \"100ms\"\n}")...)
	r.Apply().WantExit(1).Want("Error: Some machines were not drained", "timed out after 100ms")
	r.Write("refuse", "two pods remain")
	r.declare(append(shrink, loggedDrain)...).Apply().WantExit(1).
		Want("Error: Some machines were not drained", "two pods remain", "taint_ids")
	r.wantSettled("1/1/1", 3)

	if err := os.Remove(filepath.Join(r.Dir, "refuse")); err != nil {
		t.Fatal(err)
	}
	r.Apply().WantExit(0)
	equal(t, "the drains", readFile(t, r.Dir, "drained"), "web-2 "+last.PrivateIP+"\n")
	equal(t, "the keys", r.saved().Keys(""), []string{"web-0", "web-1"})
}

func TestLoadBalancerIsCheckedAtPlanAndMendedAtApply(t *testing.T) {
	r := roomy(t, simtest.AWS)
	front := &sim.Balancer{Name: "front", Zones: []string{"z1", "z2"}}
	r.Do(func(w *sim.World) { w.Balancers = []*sim.Balancer{front} })
	block := fmt.Sprintf("aws { target_group_arns = [%q] }", ec2api.TargetGroupARN("front"))
	const check = "health_check {\ncommand = [\"true\"]\n" + quickChecks + "}"
	r.declare("size = 2", block).Run("plan").WantExit(1).Want("Error: The load balancer cannot serve the group", "z3")
	r.declare("size = 2", block, check, `evacuate = ["z3"]`).Apply().WantExit(0)

	r.Do(func(*sim.World) { front.Targets = front.Targets[:1] })
	r.Apply().WantExit(0).Want("Warning: Some machines are missing from a load balancer").WantNo(victimsWarning)
	r.Do(func(w *sim.World) { equal(t, "the machines in service", len(w.InService(front)), 2) })
	r.WantEmptyPlan()
}

func TestPlaceholdersNeedTheirFlag(t *testing.T) {
	r := roomy(t, simtest.MAAS)
	const warning = "Warning: Placeholders are not filled in"
	const group = "members = { a = {}, b = {} }\nmember_user_data = { a = \"{zoned.key} {zoned.nothing}\" }"
	r.declare(group).Apply().WantExit(0).Want(warning)
	r.Do(func(w *sim.World) {
		equal(t, "the user data", w.Machine(r.MustGroup("web").Machines["a"].ID).UserData, "{zoned.key} {zoned.nothing}")
	})
	r.declare(group, "placeholders = false").Run("plan").WantExit(0).WantNo(warning, "will be outdated")

	const known = "members = { a = {}, b = {} }\nmember_user_data = { a = \"{zoned.key}\" }"
	r.declare(known, "rolling_update {}").Apply().WantExit(0)
	r.declare(known, "placeholders = true").Run("plan").WantExit(0).Want("as they were built: a.")
}
