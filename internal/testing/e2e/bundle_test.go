package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/testing/clitest"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

func testBundleExample(t *testing.T, folder string) {
	r := example(t, simtest.MAAS, folder+"/*.tf", folder+"/*.yaml")
	r.Apply().WantExit(0).WantNo("Warning:")
	equal(t, "the images", r.imagesByKey(),
		map[string]string{"0": "jammy", "1": "jammy", "2": "jammy", "shop/0": "noble", "shop/1": "noble"})
	r.wantApart("0", "1", "2")
	r.wantApart("shop/0", "shop/1")

	r.Write("bundle.yaml", readFile(t, examplesDir, folder, "bundle.yaml")+"---\napplications: {shop: {num_units: 3}}\n")
	r.Apply().WantExit(0).WantNo("Warning:")
	r.wantSettled("2/2/2", 6)
}

func testRunningModelExample(t *testing.T, folder string) {
	r := example(t, simtest.MAAS, folder+"/*.tf")
	first := r.AddForeign("z1", "jammy")
	second := r.AddForeign("z2", "jammy")
	idle := r.AddForeign("z3", "jammy")
	r.Write("exported.yaml", `default-base: ubuntu@22.04/stable
applications:
  mysql: {charm: mysql, num_units: 2, to: ["4", "lxd:7"], constraints: arch=amd64}
machines:
  "4": {constraints: arch=amd64}
  "7": {}
`)
	r.Write("status.json", fmt.Sprintf(`{"machines": {
  "4": {"instance-id": %q},
  "7": {"instance-id": %q, "containers": {"7/lxd/0": {"instance-id": "juju-0a1b2c-7-lxd-0"}}},
  "9": {"instance-id": %q}
}}`, first, second, idle))
	r.Apply().WantExit(0)
	g := r.MustGroup("web")
	equal(t, "the running keys", g.Keys("running"), []string{"4", "7"})
	equal(t, "their machines", []string{g.Machines["4"].ID, g.Machines["7"].ID}, []string{first, second})
	equal(t, "the launches", r.launches(), 3)

	guide := readFile(t, clitest.Root(), "templates", "guides", "moving-in.md.tmpl")
	_, rest, _ := strings.Cut(guide, "```terraform\nremoved {")
	body, _, _ := strings.Cut(rest, "```")
	r.wantOnlyReads(func() { r.Configure(r.provider() + "removed {" + body).Apply().WantExit(0) })
	_, isKept := r.Group("web")
	equal(t, "the group is in the state", isKept, false)
}

func testBundleFunctionExample(t *testing.T, folder string) {
	r := example(t, simtest.MAAS, "provider/*.tf", folder+"/*.tf", "juju-bundle/bundle.yaml")
	r.Apply().WantExit(0).WantNo("Warning:")
	r.wantSettled("2/2/2", 6)
}

func TestEachPairOfABundleGetsTwoZones(t *testing.T) {
	r := roomy(t, simtest.AWS)
	// The machines are alike, so only their applications can keep the pairs apart.
	r.Write("bundle.yaml", `machines: {0: , 1: , 2: , 3: , 4: , 5: }
applications:
  db: {num_units: 2, to: [0, 3]}
  queue: {num_units: 2, to: [1, lxd:4]}
  proxy: {num_units: 2, to: [2, 5]}
  dashboard: {num_units: 1, to: [lxd:db/0]}
  agent: {num_units: 6, to: [0, 1, 2, 3, 4, 5]}
`)
	r.declare(`members = provider::zoned::bundle(file("bundle.yaml"))`).Apply().WantExit(0).WantNo("Warning:")
	r.wantSettled("2/2/2", 6)
	for _, pair := range []string{"0 3", "1 4", "2 5"} {
		r.wantApart(strings.Fields(pair)...)
	}
}

func TestAPairDoesNotPartTheQuorumsOfABundle(t *testing.T) {
	r := roomy(t, simtest.MAAS)
	r.Write("bundle.yaml", `machines: {0: , 1: , 2: , 3: , 4: , 5: }
applications:
  db: {num_units: 3, to: [0, 1, 2]}
  mq: {num_units: 3, to: [3, 4, 5]}
  dash: {num_units: 2, to: [lxd:0, lxd:3]}
`)
	r.declare(`members = provider::zoned::bundle(file("bundle.yaml"))`).Apply().WantExit(0).WantNo("Warning:")
	r.wantApart("0", "1", "2")
	r.wantApart("3", "4", "5")
}

func TestBundleFunctionBlamesTheRightArgument(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, nil)
	w.Write("bundle.yaml", "applications: {db: {num_units: 1, options: {password: hunter2}}}")
	w.Configure(`
output "text" { value = provider::zoned::bundle("bundle: kubernetes", "series: noble") }
output "overlay" {
  value = provider::zoned::bundle(
    file("bundle.yaml"),
    null,
    "applications: {db: {to: [7]}}",
    "series: noble",
  )
}`).Run("plan").WantExit(1).WantNo("hunter2").Want(
		`"text" parameter: at line 1, in the bundle: this is a Kubernetes bundle`,
		`"overlays" parameter: at line 1, in overlay 2: the application db is placed on "7"`,
		fmt.Sprintf(`on main.tf line %d, in output "overlay"`, strings.Count(clitest.Requirements, "\n")+7))
}

// handWrittenRecipe is how configurations read a bundle without the function.
const handWrittenRecipe = `
locals {
  documents = split("\n---", file("${path.module}/bundle.yaml"))
  bundle    = yamldecode([for text in local.documents : text if strcontains(text, "machines:")][0])
}

resource "zoned_machine_group" "web" {
  name  = "web"
  image = try(local.bundle["default-base"], local.bundle.series, null)
  members = {
    for key, machine in local.bundle.machines :
    key => { for name, value in merge(machine, {}) : name => value if name != "annotations" }
  }
}`

func TestSwitchingToTheBundleFunctionOutdatesNothing(t *testing.T) {
	r := roomy(t, simtest.MAAS)
	const function = `
resource "zoned_machine_group" "web" {
  name    = "web"
  members = provider::zoned::bundle(file("bundle.yaml"))
  rolling_update {}
}`
	r.Write("bundle.yaml", `default-base: ubuntu@22.04
applications:
  mysql: {charm: mysql, num_units: 3, to: [0, 1, 2], constraints: mem=1G, bindings: {"": internal}}
machines:
  "0": {constraints: tags=compute cores=4 mem=8G}
  "1": {constraints: tags=compute cores=4 mem=8G}
  "2": {constraints: tags=compute cores=4 mem=8G}
  "3": {base: ubuntu@24.04}
  "4":
  "5": {constraints: image-id=focal}
  named: {image: focal}
`)
	r.Configure(r.provider() + handWrittenRecipe).Apply().WantExit(0).WantNo("Warning:")
	equal(t, "the images", r.imagesByKey(), map[string]string{
		"0": "jammy", "1": "jammy", "2": "jammy", "3": "noble", "4": "jammy", "5": "focal", "named": "focal",
	})
	r.wantOnlyReads(func() { r.Configure(r.provider() + function).Apply().WantExit(0).WantNo("Warning:") })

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
  4: {}
  5: {constraints: image-id=ubuntu@20.04}
  named: {series: focal}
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
  "4": {}
  "5": {base: ubuntu@20.04/stable}
  named: {base: ubuntu@20.04/stable}
--- # overlay.yaml
applications:
  mysql:
    offers: {db: {endpoints: [db]}}
`,
	} {
		t.Log("applying the bundle", name)
		r.Write("bundle.yaml", bundle)
		for _, config := range []string{handWrittenRecipe, function} {
			r.wantOnlyReads(func() { r.Configure(r.provider() + config).Apply().WantExit(0).WantNo("Warning:") })
		}
	}
}

func TestBundleMachinesFitMembersAsTheyAre(t *testing.T) {
	r := roomy(t, simtest.MAAS)
	r.Write("bundle.yaml", "machines:\r\n  0:\r\n  1: {}\r\n  '2': {series: focal, constraints: }\r\n"+
		"  10: {base: ubuntu@24.04, constraints: tags=compute}\r\n")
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

func (r *rig) wantApart(keys ...string) {
	r.t.Helper()
	equal(r.t, fmt.Sprint("the number of zones of ", keys), zonesUsed(r.saved(), keys...), len(keys))
}
