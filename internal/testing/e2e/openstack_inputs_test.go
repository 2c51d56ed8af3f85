package e2e

import (
	"fmt"
	"slices"
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/novaapi"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

func TestReleaseBootsItsNewestStockImageAndNeverASnapshot(t *testing.T) {
	r := roomy(t, simtest.OpenStack)
	type recording struct{ Old, New, Snapshot map[string]string }
	glance := decodeJSON[recording](t, "the images", readFile(t, "testdata/openstack/glance-images.json"))
	offer := func(images ...map[string]string) {
		r.Nova.Configure(func(s *novaapi.Settings) {
			s.Images = nil
			for _, fields := range images {
				name := fields["name"]
				s.Images = append(s.Images, novaapi.Image{ID: novaapi.ID("image", name), Name: name, Properties: fields})
			}
		})
	}
	r.Configure(r.provider() + r.resource("size = 1") + `output "built_from" {
  value = join(" ", [
    for m in zoned_machine_group.web.machines : "${m.instance_type} ${m.image_id} ${length(m.addresses)}"
  ])
}`)
	offer(glance.Snapshot)
	r.Run("plan").WantExit(1).Want("snapshots", "payroll-db-backup")

	offer(glance.Old, glance.Snapshot, glance.New)
	r.Apply().WantExit(0).Want("tiny " + novaapi.ID("image", "Ubuntu 22.04 (March)") + " 1")
	equal(t, "the image", r.Machines()[0].Image, "Ubuntu 22.04 (March)")

	offer(glance.Old)
	r.Run("plan", "-detailed-exitcode").WantExit(0)
}

// withNetworkPerZone has the zones az1 to az3, each with a network such as net-az1.
func withNetworkPerZone(t *testing.T) *rig {
	zones := []string{"az1", "az2", "az3"}
	r := newRig(t, simtest.New(simtest.OpenStack, zones...))
	r.Nova.Configure(func(s *novaapi.Settings) {
		for i, zone := range zones {
			name := "net-" + zone
			s.Networks = append(s.Networks,
				novaapi.Network{ID: novaapi.ID("network", name), Name: name, Prefix: fmt.Sprint("10.", i)})
		}
	})
	return r
}

func (r *rig) declareNetworks(settings string, lines ...any) {
	r.Configure(r.provider() + fmt.Sprintf(`resource "zoned_machine_group" "web" {
name = "web"
image = "jammy"
openstack {
%s
}
%s}`, settings, fmt.Sprintln(lines...)))
}

func (r *rig) wantNetworks(want ...string) {
	r.t.Helper()
	var got []string
	for _, m := range r.Machines() {
		created, _ := r.Nova.Created(m.ID)
		got = append(got, fmt.Sprint(m.Zone, created.Networks))
	}
	slices.Sort(got)
	equal(r.t, "the zones and networks", got, want)
}

func TestEachServerJoinsItsZonesNetwork(t *testing.T) {
	r := withNetworkPerZone(t)
	r.Configure(r.provider() + readFile(t, "testdata/openstack/network-per-zone.tf")).
		Apply().WantExit(0).WantNo("Warning:")
	r.wantNetworks("az1[net-az1]", "az1[net-az1]", "az2[net-az2]", "az2[net-az2]")
	r.Run("plan", "-detailed-exitcode").WantExit(0)
	r.wantCleanDestroy()
}

func TestEditOfZoneNetworksTouchesOnlyItsZone(t *testing.T) {
	r := withNetworkPerZone(t)
	const rolling = "\nrolling_update {}"
	r.declareNetworks(`zone_networks = { az1 = ["net-az1"], az2 = ["net-az2"] }`, "size = 2", rolling)
	r.Apply().WantExit(0)

	r.declareNetworks(`zone_networks = { az1 = ["net-az1"], az2 = ["net-az2"], az3 = ["net-az3"] }`, "size = 3", rolling)
	r.Apply().WantExit(0).WantNo(victimsWarning)
	r.wantSettled("1/1/1", 3)

	r.declareNetworks(`zone_networks = { az1 = ["net-az1", "private"], az2 = ["net-az2"], az3 = ["net-az3"] }`,
		"size = 3", rolling)
	r.Apply().WantExit(0)
	r.wantSettled("1/1/1", 4)
	r.wantNetworks("az1[net-az1 private]", "az2[net-az2]", "az3[net-az3]")

	r.declareNetworks(`zone_networks = { az2 = ["net-az2"] }`, "size = 3", rolling)
	r.Apply().WantExit(0)
	r.wantNetworks("az2[net-az2]", "az2[net-az2]", "az2[net-az2]")
	equal(t, "the launches", r.launches(), 6)
}

func TestZoneNetworksMayBeUnknownAtPlan(t *testing.T) {
	r := withNetworkPerZone(t)
	r.Write("network.tf", `resource "terraform_data" "network" { input = "net-az2" }`)
	r.declareNetworks(`zone_networks = { az1 = ["net-az1"], az2 = [terraform_data.network.output] }`, "size = 2")
	r.Apply().WantExit(0)
	r.wantNetworks("az1[net-az1]", "az2[net-az2]")
}

func TestMistakesInZoneNetworksAreRefusedAtPlan(t *testing.T) {
	r := withNetworkPerZone(t)
	for settings, refusal := range map[string]string{
		`zone_networks = { az1 = ["net-az1"], az9 = ["net-az2"] }`:          `"az9"`,
		`zone_networks = { az1 = ["net-az1"], az2 = [] }`:                   "no network for az2",
		"zone_networks = { az1 = [\"net-az1\"] }\nnetworks = [\"private\"]": "takes the place of networks",
	} {
		r.declareNetworks(settings, "size = 2")
		r.Run("plan").WantExit(1).Want(refusal)
	}
}

func TestFullSegmentOfARoutedNetworkSpillsToOtherZones(t *testing.T) {
	r := roomy(t, simtest.OpenStack)
	r.Nova.Configure(func(s *novaapi.Settings) {
		s.Networks = []novaapi.Network{{ID: "n", Name: "private", Prefix: "10.10", FullSegments: []string{"z1"}}}
	})
	r.declare("size = 3").Apply().WantExit(0).Want("no address left")
	equal(t, "the running keys", len(r.saved().Keys("running")), 3)
}
