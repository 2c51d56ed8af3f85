package e2e

import (
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/maasapi"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

func TestRepairedMAASHostInOtherUseIsReplacedAndNeverReleased(t *testing.T) {
	r := roomy(t, simtest.MAAS)
	r.declare("size = 1").Apply().WantExit(0)
	reuse := func() string {
		id := r.MustGroup("web").Machines["web-0"].ID
		r.Do(func(w *sim.World) { r.MAAS.Reuse(w, w.Host(id), "") })
		return id
	}

	first := reuse()
	r.Apply().WantExit(0).WantNo(victimsWarning)
	r.WantEmptyPlan()
	second := reuse()
	r.Apply("-destroy", "-refresh=false").WantExit(0)

	var left []string
	for _, m := range r.Machines() {
		left = append(left, m.ID+" "+m.Image+" "+string(m.Phase))
	}
	equal(t, "the machines left", left, []string{first + " focal running", second + " focal running"})
}

func TestMAASMachineWithTwoInterfacesHasBothAddresses(t *testing.T) {
	type node struct {
		Addresses []string `json:"ip_addresses"`
	}
	host := decodeJSON[node](t, "the host", readFile(t, "testdata", "maas-two-nics.json"))
	r := roomy(t, simtest.MAAS)
	r.Do(func(w *sim.World) { w.Host("h00004").Spaces = []string{"boot", "front"} })
	r.MAAS.SetQuirks("h00004", maasapi.Quirks{MoreAddresses: host.Addresses[1:]})
	r.declare("size = 1", `constraints = "spaces=front"`, `image = "22.04"`).Apply().WantExit(0)
	r.Do(func(w *sim.World) { w.Machine("h00004").IP = host.Addresses[0] })
	r.Apply("-refresh-only").WantExit(0)

	m := r.saved().Machines["web-0"]
	equal(t, "the addresses", m.Addresses, host.Addresses)
	equal(t, "the private address and the image", []string{m.PrivateIP, m.ImageID},
		[]string{host.Addresses[0], "ubuntu/jammy"})
	r.WantEmptyPlan()
}

func TestMAASErasesAsAskedAndOnlyWhatItDeployed(t *testing.T) {
	c := simtest.Roomy(simtest.MAAS, 1)
	c.MAAS.Version = maasapi.V37
	r := newRig(t, c)
	const bad = "h00000"
	r.Do(func(w *sim.World) {
		w.Host(bad).FailBoots = 1
		w.Host(bad).Cores = 1
		w.Host("h00001").Zone = "z1"
	})
	r.MAAS.SetQuirks(bad, maasapi.Quirks{InstallLog: "Stderr: /dev/sda is read-only\n"})

	r.declare("size = 1", `maas { erase_mode = "fast" }`).Run("plan").WantExit(1).Want("secure", "quick", "full")
	r.declare("size = 1", "maas {\nerase = false\nerase_mode = \"quick\"\n}").Run("plan").WantExit(1).
		Want("Error: Conflicting erase settings")

	r.declare("size = 1", `zones = ["z1"]`, "maas { erase = true }", "rolling_update {}").Apply().WantExit(0).
		Want("z1-node0", "/dev/sda is read-only")
	equal(t, "how the host that failed was erased", r.MAAS.Options(bad).Wipe, "")

	r.wantOnlyReads(func() {
		r.declare("size = 1", `zones = ["z1"]`, `maas { erase_mode = "Quick" }`, "rolling_update {}").Apply().WantExit(0)
	})
	r.wantCleanDestroy()
	got := r.MAAS.Options("h00001")
	equal(t, "how the host that ran was erased", got.Wipe, "quick")
	equal(t, "the comment", got.ReleaseComment, "zoned: removing web-0 of group web: the group is being destroyed")
}
