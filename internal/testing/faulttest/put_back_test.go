package faulttest

import (
	"encoding/json"
	"errors"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/testing/clitest"
)

var putBack = flag.Bool("put-back", false, "compile each known bug back into the engine, and expect the sequences to fail")

// patch replaces one piece of text in a file under internal/.
type patch struct{ file, old, new string }

// knownBugs are ways in which an engine fails in a zone outage, and how the oracle must say so.
var knownBugs = map[string]struct {
	patches []patch
	want    error
}{
	"a stuck delete holds every launch": {
		[]patch{{
			"provision/apply.go", "\tr.startRepairs(ctx)\n",
			"\tr.awaitRemovals(ctx, []removalPhase{unseen, deleting, dying, overdue, stuck})\n\tr.startRepairs(ctx)\n",
		}},
		errHeldUp,
	},
	"a zone where boots hang is chosen for ever": {
		[]patch{
			{"provision/launch.go", "return l.failTry(failover.Hung, err, e.machine)", "_ = err\n\treturn nil"},
			{"failover/history.go", "recordHang(f Failure) {\n", "recordHang(f Failure) {\n\treturn\n"},
		},
		errHungZone,
	},
	"a zone that answers 503 is chosen for ever": {
		[]patch{
			{"failover/history.go", "recordSilence(f Failure) {\n", "recordSilence(f Failure) {\n\treturn\n"},
			{"failover/history.go", "h.recordSilence(f)\n\t\treturn TryAgain", "return GiveUp"},
		},
		errErroringZone,
	},
	"another group takes a vacated host": {
		[]patch{{"provision/broker.go", "b.holds[group] = slices.Clone(hosts)", "_ = slices.Clone(hosts)"}},
		errHostLost,
	},
	"a roll takes the last running machine": {
		[]patch{{"group/gate.go", "max(0, len(g.Running)-g.Floor)", "MaxMachines"}},
		errFloor,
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
			selection := []string{"-run", "^TestRandomSequences$"}
			if errors.Is(bug.want, errHostLost) {
				// Losing a host takes a race, which the usual number of sequences wins only once or twice.
				selection = []string{"-run", "^TestRandomSequences$/several-groups", "-args", "-sequences=1000"}
			}
			args := append([]string{"test", "-overlay", patched, "-vet=off", "-count=1", "."}, selection...)
			command := exec.CommandContext(t.Context(), "go", args...)
			output, err := command.CombinedOutput()
			caught := strings.Count(string(output), ": "+bug.want.Error())
			if err == nil || caught == 0 {
				t.Fatalf("no sequence found that %v:\n%.2000s", bug.want, output)
			}
			t.Logf("caught by %d sequences", caught)
		})
	}
}
