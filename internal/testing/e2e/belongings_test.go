package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/testing/clitest"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

func dataVolume(lines ...string) string {
	return "data_volume {\nname = \"data\"\n" + strings.Join(lines, "\n") + "\n}"
}

func volumesByKey(g clitest.Group) map[string]string {
	ids := map[string]string{}
	for key, m := range g.Machines {
		ids[key] = m.Volumes["data"]
	}
	return ids
}

func (r *rig) liveVolumes() (ids []string) {
	r.Do(func(w *sim.World) {
		for _, v := range w.Volumes {
			if !v.Deleted {
				ids = append(ids, v.ID)
			}
		}
	})
	return slices.Sorted(slices.Values(ids))
}

func TestOnlyAShrinkAndARealDestroyDeleteAVolumeWithItsKey(t *testing.T) {
	r := roomy(t, simtest.AWS)
	volume := dataVolume("size = 10", "delete_with_key = true")
	r.declare("size = 2", "keep_address = true", volume).Apply().WantExit(0)
	had := volumesByKey(r.MustGroup("web"))

	r.Apply("-replace=zoned_machine_group.web").WantExit(0).Want("Volumes are kept (group web)")
	equal(t, "after -replace", volumesByKey(r.MustGroup("web")), had)
	r.Run("taint", "zoned_machine_group.web").WantExit(0)
	r.Apply().WantExit(0).Want("Keys get their earlier volumes back")
	equal(t, "after taint", volumesByKey(r.MustGroup("web")), had)

	r.declare("size = 1", `remove_first = ["web-1"]`, "keep_address = true", volume).
		Apply().WantExit(0).Want("This change deletes volumes", had["web-1"], "volume deleted with its key")
	equal(t, "after the shrink", r.liveVolumes(), []string{had["web-0"]})

	r.Run("plan", "-destroy", "-out=destroy.plan").WantExit(0).Want("This change deletes volumes", had["web-0"])
	r.Run("apply", "destroy.plan").WantExit(0).WantNo("Volumes are kept")
	equal(t, "after the destroy", r.liveVolumes(), nil)
	equal(t, "what remains", r.Remains(), nil)
}

func TestADestroyThatFailsLeavesNoLicenceToDeleteVolumes(t *testing.T) {
	r := roomy(t, simtest.AWS)
	r.declare("size = 1", dataVolume("size = 10", "delete_with_key = true")).Apply().WantExit(0)
	had := r.liveVolumes()
	lock := func(isLocked bool) { r.Do(func(w *sim.World) { w.Machines[0].Locked = isLocked }) }

	lock(true)
	r.Run("destroy", "-auto-approve").WantExit(1)
	lock(false)
	r.Apply("-replace=zoned_machine_group.web", "-refresh=false").WantExit(0)
	equal(t, "the volumes", r.liveVolumes(), had)
}

func TestARenameIsRefusedUntilExistingNamesTheVolumes(t *testing.T) {
	r := roomy(t, simtest.OpenStack)
	named := func(name string, lines ...string) {
		text := r.resource("size = 1", dataVolume(append(lines, "size = 10", "delete_with_key = true")...))
		r.Configure(r.provider() + strings.Replace(text, `name = "web"`, fmt.Sprintf("name = %q", name), 1))
	}
	named("web")
	r.Apply().WantExit(0)
	id := r.liveVolumes()[0]

	named("db")
	r.wantOnlyReads(func() { r.Apply().WantExit(1).Want("Error: The new group would start on empty disks", id) })
	named("db", fmt.Sprintf(`existing = { db-1 = %q }`, id))
	r.wantOnlyReads(func() { r.Apply().WantExit(1).Want("Error: Invalid data volume", "db-1") })
	named("db", fmt.Sprintf(`existing = { db-0 = " %s " }`, id))
	r.Apply().WantExit(0)
	equal(t, "the new group's", volumesByKey(r.MustGroup("web")), map[string]string{"db-0": id})
	r.WantEmptyPlan()

	r.Run("destroy", "-auto-approve").WantExit(0).Want("Volumes are kept", id)
	equal(t, "after the destroy", r.liveVolumes(), []string{id})
}

func TestEditsOfADataVolumeRebuildNothingAndDeleteNothing(t *testing.T) {
	r := roomy(t, simtest.AWS)
	r.declare("size = 2").Apply().WantExit(0)
	before := r.MustGroup("web")

	r.declare("size = 2", "keep_address = true", dataVolume("size = 10")).
		Apply().WantExit(0).Want("Keys get new, empty volumes", "Addresses will change once more")
	had := volumesByKey(r.MustGroup("web"))
	r.declare("size = 2", dataVolume("size = 5")).Apply().WantExit(1).Want("Error: A volume cannot shrink")
	r.declare("size = 2", dataVolume("size = 20", `type = "gp2"`), "rebalance = true").
		Apply().WantExit(0).Want("Existing volumes stay as they were made", "Keys with belongings are not surged")
	swap := fmt.Sprintf(`existing = { web-0 = %q }`, had["web-1"])
	r.declare("size = 2", dataVolume("size = 20", swap)).Apply().WantExit(1).Want("is in use")
	r.declare("size = 2").Apply().WantExit(0).Want("Volumes are kept", had["web-0"])

	r.WantEmptyPlan()
	equal(t, "the machines", r.MustGroup("web").IDs(), before.IDs())
	equal(t, "the volumes", r.liveVolumes(), slices.Sorted(maps.Values(had)))
}

func TestKeptValuesStayKnownWhileTheImageIsNotAndWhileTheKeyIsDown(t *testing.T) {
	r := roomy(t, simtest.AWS)
	configure := func(image string) {
		r.Configure(r.provider() + r.resource("size = 1", "keep_address = true", "min_healthy = 0", "rolling_update {}",
			"image = terraform_data.image.output", dataVolume("size = 10")) + fmt.Sprintf(`
			resource "terraform_data" "image" { input = %q }
			resource "terraform_data" "dns" {
			  triggers_replace = [for m in zoned_machine_group.web.machines : [m.zone, m.private_ip, m.volumes]]
			}`, image))
	}
	configure("jammy")
	r.Apply().WantExit(0)
	before := r.MustGroup("web").Machines["web-0"]

	configure("noble")
	r.Apply().WantExit(0).WantNo("terraform_data.dns must be replaced")
	r.setPhase(r.MustGroup("web").Machines["web-0"].ID, sim.Gone)
	r.Do(func(w *sim.World) { w.Zone(before.Zone).Full = true })
	r.Apply().WantExit(0).Want("is tied to", "taint_ids").WantNo("terraform_data.dns must be replaced")

	r.Do(func(w *sim.World) { w.Volume(before.Volumes["data"]).Deleted = true })
	r.Run("plan", "-detailed-exitcode").WantExit(0).Want("Some keys lack their volumes", before.Volumes["data"])
}

func TestImportRecoversVolumesAndAddresses(t *testing.T) {
	r := roomy(t, simtest.OpenStack)
	r.declare("size = 2", "keep_address = true", dataVolume("size = 10")).Apply().WantExit(0)
	before := r.MustGroup("web")
	r.loseState()

	r.Run("import", "zoned_machine_group.web", "web").WantExit(0)
	equal(t, "the volumes", volumesByKey(r.MustGroup("web")), volumesByKey(before))
	r.Apply().WantExit(0).WantNo("empty volumes", "Addresses will change")
	r.WantEmptyPlan()
	equal(t, "the machines", r.MustGroup("web").IDs(), before.IDs())
}

func TestBelongingsThatCannotBeHadAreRefusedAtPlan(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct {
		kind        simtest.Kind
		lines, want string
	}{
		"a volume on MAAS":      {simtest.MAAS, dataVolume("size = 1"), "keep_host"},
		"an address on MAAS":    {simtest.MAAS, "keep_address = true", "keep_host"},
		"iops on OpenStack":     {simtest.OpenStack, dataVolume("size = 1", "iops = 3000"), "iops"},
		"two of one name":       {simtest.AWS, dataVolume("size = 1") + "\n" + dataVolume("size = 2"), "Two data_volume"},
		"no such volume":        {simtest.AWS, dataVolume("size = 1", `existing = { web-0 = "vol-0123abcd" }`), "is gone"},
		"peers with no address": {simtest.AWS, "placeholders = true\nuser_data = \"{zoned.peers}\"", "with keep_address"},
	} {
		t.Run(name, func(t *testing.T) {
			roomy(t, tt.kind).declare("size = 1", tt.lines).Run("plan").WantExit(1).Want(tt.want)
		})
	}
}

func TestAReplacementThatWouldLeaveDataBehindIsRefused(t *testing.T) {
	const refusal = "Error: The new group would start on empty disks"
	const replace = "-replace=zoned_machine_group.web"
	r := roomy(t, simtest.AWS)
	r.declare("size = 2", dataVolume("size = 10")).Apply().WantExit(0)
	had := volumesByKey(r.MustGroup("web"))

	r.declare("size = 1", `remove_first = ["web-0"]`, dataVolume("size = 10")).Apply().WantExit(0)
	r.Run("plan", replace).WantExit(1).Want(refusal, had["web-1"])

	r.declare("size = 2", dataVolume("size = 10")).Apply().WantExit(0)
	r.Do(func(w *sim.World) { w.Volume(had["web-0"]).Deleted = true })
	r.Run("plan", replace).WantExit(1).Want(refusal, had["web-0"])
	r.declare("size = 2", fmt.Sprintf("taint_ids = [%q]", had["web-0"]), dataVolume("size = 10")).
		Run("plan", replace).WantExit(0)
}
