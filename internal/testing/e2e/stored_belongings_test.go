package e2e

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/testing/clitest"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/ec2api"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

// belongingsFolder is for a group that has adopted web-0 and launched web-1, and whose keys keep all that they can.
const belongingsFolder = "belongings"

func TestWhatEarlierReleasesStoredOfBelongingsOpensWhole(t *testing.T) {
	if *record != "" {
		for _, kind := range simtest.Kinds() {
			recordBelongings(t, kind, filepath.Join("testdata", "stored", *record, string(kind), belongingsFolder))
		}
	}
	t.Parallel()
	dirs, _ := filepath.Glob(filepath.Join("testdata", "stored", "*", "*", belongingsFolder))
	if len(dirs) < len(simtest.Kinds()) {
		t.Fatalf("the stored folders are %v", dirs)
	}
	for _, dir := range dirs {
		t.Run(dir, func(t *testing.T) {
			r := roomy(t, simtest.Kind(filepath.Base(filepath.Dir(dir))))
			r.prepareForBelongings()
			for line := range strings.Lines(readFile(t, dir, "requests.jsonl")) {
				var stored storedRequest
				if err := json.Unmarshal([]byte(line), &stored); err != nil {
					t.Fatal(err)
				}
				r.replay(stored)
			}
			config := readFile(t, dir, "group.tf")
			r.Configure(config)

			// The marks alone.
			r.Run("import", web, "web").WantExit(0)
			r.wantOnlyReads(func() { r.Apply().WantExit(0) })
			imported := r.wantSettled("1/1", 2)

			r.loseState()
			r.Write("terraform.tfstate", readFile(t, dir, "state.json"))
			stored := r.MustGroup("web")
			equal(t, "what the import found", r.keptByKey(imported), r.keptByKey(stored))
			r.WantEmptyPlan()

			// Without a refresh, only the private state knows that web-0 is the group's, and what web-1 keeps.
			r.Configure(strings.ReplaceAll(config, `"first"`, `"second"`)).Apply("-refresh=false").WantExit(0)
			rebuilt := r.wantSettled("1/1", 4)
			equal(t, "what web-1 has", r.keptByKey(rebuilt)["web-1"], r.keptByKey(stored)["web-1"])
			equal(t, "the volumes", volumesByKey(rebuilt), volumesByKey(stored))
			r.wantCleanDestroy()
		})
	}
}

// prepareForBelongings adds what was there before the group, and returns the ID of the machine to adopt.
func (r *rig) prepareForBelongings() string {
	if r.Kind == simtest.AWS {
		r.Do(func(w *sim.World) { w.Balancers = append(w.Balancers, &sim.Balancer{Name: "front"}) })
	}
	return r.AddForeign("z1", "jammy")
}

// keptByKey describes what outlives each key's machine.
func (r *rig) keptByKey(g clitest.Group) map[string]string {
	kept := map[string]string{}
	for key, m := range g.Machines {
		kept[key] = m.PrivateIP + " " + m.Volumes["data"]
		if r.Kind == simtest.MAAS {
			kept[key] = m.ID
		}
	}
	return kept
}

func recordBelongings(t *testing.T, kind simtest.Kind, dir string) {
	c := simtest.Roomy(kind, 3)
	recorder := &changeRecorder{fleet: c.Fleet, next: c.Handler}
	c.Handler = recorder
	c.Listen(t)
	r := &rig{Cloud: c, Workspace: newWorkspace(t, c.Env()), t: t}
	lines := []string{
		"size = 2",
		"placeholders = true",
		`labels = { member = "{zoned.key}" }`,
		`replace_triggers = { web-0 = "first", web-1 = "first" }`,
		"rolling_update {}",
	}
	switch kind {
	case simtest.MAAS:
		lines = append(lines, keepHost)
	case simtest.OpenStack:
		lines = append(lines, "keep_address = true", dataVolume("size = 10"))
	case simtest.AWS:
		lines = append(lines, "keep_address = true", dataVolume("size = 10"), joining(ec2api.TargetGroupARN("front")))
	}
	adoption := adopting(r.prepareForBelongings())
	r.declare(append([]string{adoption}, lines...)...).Apply().WantExit(0)
	config := r.provider() + r.resource(lines...)
	r.Configure(config).Apply().WantExit(0)
	r.store(dir, config, "requests.jsonl", recorder.lines)
}
