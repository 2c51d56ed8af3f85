package e2e

import (
	"strings"
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

func testBundleExample(t *testing.T, folder string) {
	r := example(t, simtest.MAAS, folder+"/*.tf", folder+"/*.yaml")
	r.Apply().WantExit(0).WantNo("Warning:")
	equal(t, "the spread", r.saved().Spread(), "2/1/1")
	equal(t, "the images", r.imagesByKey(), map[string]string{"0": "jammy", "1": "jammy", "2": "jammy", "3": "noble"})

	// The same machines, as other people and tools write them.
	for name, bundle := range map[string]string{
		"typed on Windows": "\ufeff" + strings.ReplaceAll(`---
series: jammy
machines:
  0: &compute {constraints: "cores=4  mem=8192M tags=compute"}
  1: *compute
  2:
    <<: *compute
  3:
    series: noble
`, "\n", "\r\n"),
		"exported": `default-base: ubuntu@22.04/stable
machines:
  "0":
    annotations:
      gui-x: "300"
    constraints: cores=4 mem=8192 tags=compute
  "1":
    constraints: cpu-cores=4 mem=8192 tags=compute
    base: ubuntu@22.04/stable
  "2":
    constraints: cores=4 mem=8192 tags=compute
  "3":
    series: noble
    base: ubuntu@24.04/stable
--- # overlay.yaml
applications:
  mysql:
    offers: {db: {endpoints: [db]}}
`,
	} {
		t.Log("applying the bundle", name)
		r.Write("bundle.yaml", bundle)
		r.wantOnlyReads(func() { r.Apply().WantExit(0).WantNo("Warning:") })
	}

	r.Write("bundle.yaml", readFile(t, examplesDir, folder, "bundle.yaml")+"  4:\n  5: {}\n")
	r.Apply().WantExit(0).WantNo("Warning:")
	r.wantSettled("2/2/2", 6)
}

func TestBundleMachinesFitMembersAsTheyAre(t *testing.T) {
	r := roomy(t, simtest.MAAS)
	r.Write("bundle.yaml", "machines:\r\n  0:\r\n  1: {}\r\n  '2': {series: focal, constraints: }\r\n  10: {base: ubuntu@24.04, constraints: tags=compute}\r\n")
	r.declare(`members = yamldecode(file("bundle.yaml")).machines`).Apply().WantExit(0)
	equal(t, "the images", r.imagesByKey(), map[string]string{"0": "jammy", "1": "jammy", "2": "focal", "10": "noble"})
	r.WantEmptyPlan()
}

func (r *rig) imagesByKey() map[string]string {
	images := map[string]string{}
	for _, m := range r.Machines() {
		images[m.Meta["zoned-key"]] = m.Image
	}
	return images
}
