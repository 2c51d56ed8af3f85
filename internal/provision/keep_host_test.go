package provision_test

import (
	"slices"
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/cloud/maas"
	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

func TestAKeptHostIsDeployedAgainOrWaitedFor(t *testing.T) {
	simulate(t, simtest.Roomy(simtest.MAAS, 3), func(r rig) {
		sv := r.newService(3)
		sv.d.Settings = maas.Settings{KeepHost: true}
		before := sv.begin().s
		sv.rollTo("noble", group.DefaultPace())
		sv.apply().wantSuccess()
		if !slices.Equal(sv.s.MachineIDs(), before.MachineIDs()) || r.launches() != 6 {
			r.Fatalf("the roll used %v in %d launches; want %v again", sv.s.MachineIDs(), r.launches(), before.MachineIDs())
		}

		host := sv.s.Members["web-0"].Machine.ID
		r.setPhase(sim.Gone, sv.s, "web-0")
		var taker *sim.Machine
		r.Do(func(w *sim.World) { taker = w.Add(sim.Machine{Owner: "someone"}, w.Host(host)) })
		sv.apply().wantFailure("waits for its host", host)
		r.Do(func(*sim.World) { taker.Phase = sim.Gone })
		sv.apply().wantSuccess()
		if got := sv.s.Members["web-0"].Machine.ID; got != host {
			r.Errorf("the key is on %s; want %s", got, host)
		}

		sv.d.TaintIDs = cloud.SetOf([]string{host})
		sv.apply().wantSuccess()
		if sv.s.Members["web-0"].Machine.ID == host {
			r.Error("the key is still on the host that taint_ids lists")
		}
	})
}
