package e2e

import (
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/testing/clitest"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

var examplesDir = filepath.Join(clitest.Root(), "examples")

// exampleTests has a test for each folder of examples, which it is given.
var exampleTests = map[string]func(t *testing.T, folder string){
	"maas":                          testCloudExample,
	"openstack":                     testCloudExample,
	"aws":                           testCloudExample,
	"resources/zoned_machine_group": testResourceExample,
	"data-sources/zoned_zones":      testDataSourceExample,
	"retry-one-machine":             testTriggerRebuildsExactlyOneMachine,
	"juju-bundle":                   testBundleExample,
	"juju-bundle/adopt":             testRunningModelExample,
	"functions/bundle":              testBundleFunctionExample,
	"zone-assignments":              testAssignmentsExample,
	"large-group":                   testLargeGroupExample,
	"terraform-test":                testTerraformTestExample,
	"rolling-maas":                  testRollingHAProxyExample,
	"rolling-aws":                   testRollingTargetGroupExample,
	"rolling-openstack":             testRollingPoolExample,
	"rolling-kubernetes":            testRollingKubernetesExample,
}

func TestExamples(t *testing.T) {
	t.Parallel()
	for folder, test := range exampleTests {
		t.Run(folder, func(t *testing.T) { test(t, folder) })
	}
}

func TestEveryExampleIsAppliedAndChecksItsHealth(t *testing.T) {
	// The provider example is applied with each fragment, etcd and adopt-aws by make testacc, and the others by make demo.
	appliedElsewhere := []string{
		"provider", "etcd", "demo", "zone-outage", "adopt-aws", "adopt-aws/before", "adopt-aws/leaving",
	}
	err := fs.WalkDir(os.DirFS(examplesDir), ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || path.Ext(name) != ".tf" {
			return err
		}
		if folder := path.Dir(name); exampleTests[folder] == nil && !slices.Contains(appliedElsewhere, folder) {
			t.Errorf("no test applies examples/%s; add one to exampleTests", folder)
		}
		text := readFile(t, examplesDir, name)
		if strings.Count(text, `resource "zoned_machine_group"`) > strings.Count(text, "= self.healthy") {
			t.Errorf("examples/%s has a group without the postcondition on self.healthy", name)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestExamplesAreFormatted(t *testing.T) {
	t.Parallel()
	newWorkspace(t, nil).Run("fmt", "-check", "-recursive", examplesDir).WantExit(0)
}

// example returns a rig whose workspace has the files that the patterns match
// under examples, and is initialised.
func example(t *testing.T, kind simtest.Kind, patterns ...string) *rig {
	t.Helper()
	r := roomy(t, kind)
	r.copyExamples(patterns...)
	r.Run("init").WantExit(0)
	return r
}

func (r *rig) copyExamples(patterns ...string) {
	r.t.Helper()
	for _, pattern := range patterns {
		names, err := fs.Glob(os.DirFS(examplesDir), pattern)
		if err != nil || len(names) == 0 {
			r.t.Fatalf("no example matches %s: %v", pattern, err)
		}
		for _, name := range names {
			r.Write(path.Base(name), readFile(r.t, examplesDir, name))
		}
	}
}

func output[T any](r *rig, name string) T {
	r.t.Helper()
	return decodeJSON[T](r.t, "the output "+name, r.Run("output", "-json", name).WantExit(0).Output)
}

func testCloudExample(t *testing.T, folder string) {
	r := example(t, simtest.Kind(folder), folder+"/*.tf")
	r.Apply().WantExit(0).WantNo("Warning:")
	r.wantSettled("1/1/1", 3)
	r.wantCleanDestroy()
}

func testResourceExample(t *testing.T, folder string) {
	t.Parallel()
	for _, file := range []string{"import.sh", "import-by-string-id.tf", "import-with-identity.tf"} {
		t.Run(file, func(t *testing.T) {
			r := example(t, simtest.MAAS, "provider/*.tf", folder+"/resource.tf")
			if file == "import-with-identity.tf" {
				r.needIdentity()
			}
			r.Apply().WantExit(0).WantNo("Warning:")
			r.loseState()

			r.copyExamples(folder + "/" + file)
			for line := range strings.Lines(readFile(t, r.Dir, file)) {
				if command, ok := strings.CutPrefix(line, "terraform "); ok {
					r.Run(strings.Fields(command)...).WantExit(0)
				}
			}
			r.Apply().WantExit(0).WantNo("Warning:")
			r.wantSettled("2/2/2", 6)
		})
	}
}

func testDataSourceExample(t *testing.T, folder string) {
	r := example(t, simtest.MAAS, "provider/*.tf", folder+"/*.tf")
	r.wantOnlyReads(func() { r.Apply().WantExit(0) })
	equal(t, "the eligible zones", output[[]string](r, "eligible_zones"), []string{"z1", "z2", "z3"})
}

func testAssignmentsExample(t *testing.T, folder string) {
	r := example(t, simtest.AWS, folder+"/*.tf")
	r.Apply().WantExit(0).Want("3 added")
	zones := slices.Sorted(maps.Values(output[map[string]string](r, "zones")))
	equal(t, "the zones", zones, []string{"z1", "z2", "z3"})

	r.Apply("-var=size=5").WantExit(0).Want("2 added, 0 changed, 0 destroyed")
}

func testLargeGroupExample(t *testing.T, folder string) {
	r := example(t, simtest.AWS, folder+"/*.tf")
	r.Apply("-var=size=6").WantExit(0).Want("7 added")

	r.setPhase(r.Machines()[0].ID, sim.Gone)
	r.Apply("-var=size=6").WantExit(0).Want("1 added, 1 changed, 1 destroyed")
	r.wantSettled("2/2/2", 7)
}

func testTerraformTestExample(t *testing.T, folder string) {
	r := example(t, simtest.MAAS, folder+"/*.tf", folder+"/*.tftest.hcl")
	r.Run("test").WantExit(0).Want("2 passed, 0 failed")
	equal(t, "the launches", r.launches(), 4)
	equal(t, "what the tests left", r.Remains(), nil)
}
