package faulttest

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/testing/clitest"
)

var putBack = flag.Bool("put-back", false,
	"compile each known bug back into the engine, and expect the sequences to fail")

// patch replaces one piece of text in a file under internal/.
type patch struct{ file, old, new string }

// These select the sequences that must catch a bug. Some bugs take a race or a
// rare story, which the usual number of sequences would meet only once or twice.
var (
	usualRun   = []string{"-run", "^TestRandomSequences$", "-args"}
	contestRun = []string{"-run", "^TestRandomSequences$/several-groups", "-args", "-sequences=1000"}
	maasRun    = []string{"-run", "^TestRandomSequences$/maas", "-args", "-sequences=1000"}
	servingRun = []string{"-run", "^TestRandomSequences$/aws", "-args", "-serving"}
	cliRun     = []string{"-run", "^TestSequencesThroughCLI$/openstack", "-args", "-cli-sequences=4"}
)

// knownBugs are ways in which the provider could fail, and how the oracle must say so.
var knownBugs = map[string]struct {
	patches []patch
	want    error
	run     []string
}{
	"a stuck delete holds every launch": {
		[]patch{{
			"provision/apply.go", "\tr.startRepairs(ctx)\n",
			"\tr.awaitRemovals(ctx, []removalPhase{unseen, deleting, dying, overdue, stuck})\n\tr.startRepairs(ctx)\n",
		}},
		errHeldUp, maasRun,
	},
	"a zone where boots hang is chosen for ever": {
		[]patch{
			{"provision/launch_advance.go", "return l.failTry(failover.Hung, err, e.machine)", "_ = err\n\treturn nil"},
			{"failover/history.go", "recordHang(f Failure) {\n", "recordHang(f Failure) {\n\treturn\n"},
		},
		errHungZone, usualRun,
	},
	"a zone that answers 503 is chosen for ever": {
		[]patch{
			{"failover/history.go", "recordSilence(f Failure) {\n", "recordSilence(f Failure) {\n\treturn\n"},
			{"failover/history.go", "h.recordSilence(f)\n\t\treturn TryAgain", "return GiveUp"},
		},
		errErroringZone, usualRun,
	},
	"another group takes a vacated host": {
		[]patch{{"provision/broker.go", "b.holds[group] = slices.Clone(hosts)", "_ = slices.Clone(hosts)"}},
		errHostLost, contestRun,
	},
	"a roll takes the last running machine": {
		[]patch{{"group/gate.go", "max(0, len(g.Running)-g.Floor)", "MaxMachines"}},
		errFloor, usualRun,
	},
	"an empty list is believed": {
		[]patch{{"cloud/doubt.go", "belief, err := read()\n", "_, err := read()\n\t\tbelief := Believed\n"}},
		errLeaked, maasRun,
	},
	"annotations that outlive a repair are believed": {
		[]patch{{"cloud/maas/ownership.go", "if !awaited {", "if !awaited && false {"}},
		errForeign, maasRun,
	},
	"a host in taint_ids is used again": {
		[]patch{{"group/desired.go", "slices.Collect(maps.Keys(d.TaintIDs)),", "slices.Collect(maps.Keys(d.TaintIDs))[:0],"}},
		errTainted, maasRun,
	},
	"max_destroy does not limit an edit": {
		[]patch{{"group/limit.go", "len(victims) > *limit", "len(victims) > MaxMachines"}},
		errOverLimit, maasRun,
	},
	"a roll surges past locked machines": {
		[]patch{{"provision/roll.go", "pace.BatchSize - len(extra)", "pace.BatchSize"}},
		errSurplus, maasRun,
	},
	"a machine that stops during a roll does not halt it": {
		[]patch{{"group/plan.go", "\ts.beginTrials(d, p, prior)\n", ""}},
		errBadImage, maasRun,
	},
	"a forbidden zone is used under its new name": {
		[]patch{{"schedule/scheduler.go", "inventory.Zones.NewSince(group.KnownZones)", "nil"}},
		errMisfit, maasRun,
	},
	"machines are rolled out of a renamed zone": {
		[]patch{{"group/missing_zones.go", "len(zones.Missing(ms.Zones.Include)) > 0", "false"}},
		errRenamed, maasRun,
	},
	"an import is followed by a roll to any spec": {
		[]patch{{"group/imported.go", `member.Unconfirmed = member.ImportedSpec != ""`, `member.ImportedSpec = ""`}},
		errUnconfirmed, maasRun,
	},
	"a machine is deleted without its drain command": {
		[]patch{{"provision/drain.go", "if job.command == nil {", "if true {"}},
		errUndrained, servingRun,
	},
	"a load balancer is given no time to drain": {
		[]patch{{"provision/balancers.go", "if len(serving) > 0 {", "if false {"}},
		errDropped, servingRun,
	},
	"the verdict on a new machine is ignored": {
		[]patch{{"provision/launch_checks.go", "if v.standing == passes {", "if true {"}},
		errServiceFell, servingRun,
	},
	"a machine is rebuilt while none passes": {
		[]patch{{"provision/recheck.go", "case r.checksAreSound:", "case true:"}},
		errBlamed, servingRun,
	},
	"a member that was drained and kept is not put back": {
		[]patch{{"provision/tidy.go", "\tr.tidyTargets(ctx)\n", ""}},
		errOutOfService, servingRun,
	},
	"removals lacks the machines that go": {
		[]patch{{"provider/machine_group_model.go", "range victims {", "range victims[:0] {"}},
		errDestroyed, cliRun,
	},
}

// overlay writes the patched files to a folder of the test's, and returns the file
// that makes the compiler use them.
func overlay(t *testing.T, patches []patch) string {
	t.Helper()
	dir := t.TempDir()
	texts := map[string]string{}
	for _, p := range patches {
		source := filepath.Join(clitest.Root(), "internal", p.file)
		if texts[source] == "" {
			data, err := os.ReadFile(source)
			if err != nil {
				t.Fatal(err)
			}
			texts[source] = string(data)
		}
		if strings.Count(texts[source], p.old) != 1 {
			t.Fatalf("%s must have %q exactly once; bring the patch up to date", p.file, p.old)
		}
		texts[source] = strings.Replace(texts[source], p.old, p.new, 1)
	}

	write := func(name string, data []byte) string {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	var settings struct{ Replace map[string]string }
	settings.Replace = map[string]string{}
	for source, text := range texts {
		settings.Replace[source] = write(filepath.Base(source), []byte(text))
	}
	data, err := json.Marshal(settings)
	if err != nil {
		t.Fatal(err)
	}
	return write("overlay.json", data)
}

func TestKnownBugsAreCaught(t *testing.T) {
	for name, bug := range knownBugs {
		t.Run(name, func(t *testing.T) {
			// Every run checks that the patches still apply.
			patched := overlay(t, bug.patches)
			if !*putBack {
				t.Skip("compiling and running it takes -put-back")
			}
			args := append([]string{"test", "-vet=off", "-count=1", "."}, bug.run...)
			args = append(args, "-until="+bug.want.Error())
			command := exec.CommandContext(t.Context(), "go", args...)
			// In the environment, the overlay also reaches the provider that is built for the CLI.
			command.Env = append(os.Environ(), "GOFLAGS="+os.Getenv("GOFLAGS")+" -overlay="+patched)
			output, err := command.CombinedOutput()
			if err == nil || !strings.Contains(string(output), bug.want.Error()) {
				t.Fatalf("no sequence found that %v:\n%.2000s", bug.want, output)
			}
		})
	}
}
