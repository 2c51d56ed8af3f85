package e2e

import (
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

const keepHost = "maas { keep_host = true }"

func TestKeepHostRebuildsEachKeyOnItsHost(t *testing.T) {
	r := roomy(t, simtest.MAAS)
	r.declare("size = 2", "rolling_update {}").Apply().WantExit(0)
	before := r.saved()
	r.wantOnlyReads(func() { r.declare("size = 2", "rolling_update {}", keepHost).Apply().WantExit(0) })

	rolled := []string{"size = 2", "rolling_update {}", keepHost, `image = "noble"`}
	r.declare(rolled...).Apply().WantExit(0)
	equal(t, "the keys on another host", r.wantSettled("1/1", 4).Changed(before), nil)

	host := before.Machines["web-0"].ID
	r.Do(func(w *sim.World) {
		w.Machine(host).Phase = sim.Failed
		w.Host(host).FailBoots = 100
	})
	r.Apply().Want("web-0")
	equal(t, "the keys that wait", r.saved().Keys("tainted"), []string{"web-0"})

	r.declare(append(rolled, `taint_ids = ["`+host+`"]`)...).Apply().WantExit(0)
	equal(t, "the keys on another host", r.saved().Changed(before), []string{"web-0"})
	r.wantCleanDestroy()
}

func TestKeepHostIsRefusedWhereDisksWouldBeLost(t *testing.T) {
	r := roomy(t, simtest.MAAS)
	r.declare("size = 1", "maas {\nkeep_host = true\nerase = true\n}").Run("validate").WantExit(1).
		Want("would wipe the disks")

	r.declare("size = 1").Apply().WantExit(0)
	r.MAAS.EraseOnEveryRelease()
	r.declare("size = 1", keepHost).Run("plan").Want("erases the disks at every release").WantExit(1)
}
