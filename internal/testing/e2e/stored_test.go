package e2e

import (
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

// Each folder of testdata/stored is what one format of a release left behind, per
// cloud: its configuration, its state, and the requests that made and marked its
// machines. From format 2 on, each cloud's folder has another, for a group with belongings.
// Add a folder when a format changes, and never edit one.
var record = flag.String("record", "", "write a new folder of this name in testdata/stored")

const storedGroup = `size = 4
constraints = "cores=1 mem=1G"
user_data = "#cloud-config\n"
labels = { team = "a b" }
replace_triggers = { web-1 = "first" }
rolling_update {}`

func TestWhatEarlierReleasesStoredOpensWhole(t *testing.T) {
	if *record != "" {
		for _, kind := range simtest.Kinds() {
			recordStored(t, kind, filepath.Join("testdata", "stored", *record, string(kind)))
		}
	}
	t.Parallel()
	dirs, _ := filepath.Glob(filepath.Join("testdata", "stored", "*", "*"))
	if len(dirs) < len(simtest.Kinds()) {
		t.Fatalf("the stored folders are %v", dirs)
	}
	for _, dir := range dirs {
		t.Run(dir, func(t *testing.T) {
			r := roomy(t, simtest.Kind(filepath.Base(dir)))
			for line := range strings.Lines(readFile(t, dir, "requests.txt")) {
				uri, body, _ := strings.Cut(strings.TrimSpace(line), " ")
				r.replay(storedRequest{Method: http.MethodPost, URI: uri, Body: body, Version: "compute 2.61"})
			}
			config := readFile(t, dir, "group.tf")
			r.Configure(config)

			// The marks alone: with rolling_update, a misread one would cost a machine.
			r.Run("import", web, "web").WantExit(0)
			r.wantOnlyReads(func() { r.Apply().WantExit(0) })
			imported := r.wantSettled("2/1/1", 4)

			r.loseState()
			r.Write("terraform.tfstate", readFile(t, dir, "state.json"))
			stored := r.MustGroup("web")
			equal(t, "the ID and the keys whose machines differ",
				[]string{imported.ID, fmt.Sprint(imported.Changed(stored))}, []string{stored.ID, "[]"})
			r.WantEmptyPlan()

			// Only the private state knows, without a refresh, what the trigger was.
			r.Configure(strings.Replace(config, `"first"`, `"second"`, 1)).Apply("-refresh=false").WantExit(0).
				Want(timelessVictimsWarning, "web-1, ")
			r.wantSettled("2/1/1", 5)
			r.wantCleanDestroy()
		})
	}
}

func recordStored(t *testing.T, kind simtest.Kind, dir string) {
	c := simtest.Roomy(kind, 3).Listen(t)
	r := &rig{Cloud: c, Workspace: newWorkspace(t, c.Env()), t: t}
	config := r.provider() + r.resource(storedGroup)
	r.Configure(config).Apply().WantExit(0)

	// IDs follow the order in which launches took effect, so that is the order to keep.
	calls := r.TakeCalls()
	var requests []string
	seen := map[string]bool{}
	for _, m := range r.Machines() {
		for _, call := range calls {
			about := strings.Contains(call.Text, m.ID) ||
				(kind == simtest.OpenStack && strings.Contains(call.Text, `"`+m.Name+`"`)) ||
				(kind == simtest.AWS && strings.Contains(call.Text, "AvailabilityZone="+m.Zone))
			if about && !seen[call.Text] && call.Op != sim.Auth && call.Op != sim.Read {
				requests = append(requests, strings.TrimSpace(call.Text))
				seen[call.Text] = true
			}
		}
	}
	r.store(dir, config, "requests.txt", requests)
}

// store writes the configuration, the state and the lines of the requests.
func (r *rig) store(dir, config, requestsFile string, requests []string) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		r.t.Fatal(err)
	}
	for name, text := range map[string]string{
		"group.tf":   config,
		"state.json": readFile(r.t, r.Dir, "terraform.tfstate"),
		requestsFile: strings.Join(requests, "\n") + "\n",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			r.t.Fatal(err)
		}
	}
}
