package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/maasapi"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

// deployByOtherTools deploys machines across the zones, by each of three tools in turn.
// It returns their IDs by key, and the argument that adopts them.
func (r *rig) deployByOtherTools(n int) (ids map[string]string, adopt string) {
	const model = "6d1c9f0e-3b7a-4c52-8e41-0a5f2d9b7c13"
	tools := []maasapi.Foreign{
		{AgentName: model, Annotations: map[string]string{"juju-model-uuid": model, "juju-units-deployed": "web/0"}},
		{},
		{AgentName: "metal-tool", Annotations: map[string]string{"team": "blue"}},
	}
	ids = map[string]string{}
	inOrder := make([]string, n)
	for i := range n {
		f := tools[(i+i/3)%len(tools)]
		f.Owner = r.Owner
		f.Zone = fmt.Sprintf("z%d", i%3+1)
		f.Image = "jammy"
		inOrder[i] = r.MAAS.Deploy(f)
		ids[fmt.Sprintf("web-%d", i)] = inOrder[i]
	}
	return ids, adopting(inOrder...)
}

func (r *rig) hostsByKey() map[string]string {
	ids := map[string]string{}
	for key, m := range r.saved().Machines {
		ids[key] = m.ID
	}
	return ids
}

// annotationsButMarks returns, by host, the annotations that are not the provider's own.
func (r *rig) annotationsButMarks() map[string]map[string]string {
	byHost := map[string]map[string]string{}
	for _, m := range r.Machines() {
		maps.DeleteFunc(m.Meta, func(key, _ string) bool { return strings.HasPrefix(key, "zoned-") })
		byHost[m.ID] = m.Meta
	}
	return byHost
}

func (r *rig) hostsRunning(image string) (ids []string) {
	for _, m := range r.Machines() {
		if m.Image == image && m.Phase == sim.Running {
			ids = append(ids, m.ID)
		}
	}
	slices.Sort(ids)
	return ids
}

const rollByZone = "rolling_update { batch_size = 4 }"

func TestTwelveMAASMachinesOfOtherToolsMoveInWithOneApply(t *testing.T) {
	r := newRig(t, simtest.Roomy(simtest.MAAS, 8))
	ids, adopt := r.deployByOtherTools(12)
	annotations := r.annotationsButMarks()
	const size, tags = "size = 12", `constraints = "tags=compute cores=8"`

	r.declare(size, tags, rollByZone, adopt).Apply().WantExit(0).
		Want("Juju allocated it, and can still release it").WantNo(victimsWarning)
	equal(t, "the allocations, deploys and releases", sim.Count(r.TakeCalls(), sim.Launch, sim.Start, sim.Delete), 0)
	group := r.wantSettled("4/4/4", 12)
	equal(t, "the hosts", r.hostsByKey(), ids)
	equal(t, "the annotations", r.annotationsButMarks(), annotations)
	r.WantEmptyPlan()

	r.loseState()
	r.declare(size, tags, rollByZone, `labels = { role = "web" }`).Run("import", web, "web").WantExit(0)
	r.Apply().WantExit(0).WantNo(victimsWarning)
	equal(t, "the ID of the imported group", r.wantSettled("4/4/4", 12).ID, group.ID)
	equal(t, "its hosts", r.hostsByKey(), ids)
	for _, own := range annotations {
		own["role"] = "web"
	}
	equal(t, "the annotations with a label", r.annotationsButMarks(), annotations)

	r.declare(size, tags, rollByZone, `image = "noble"`).Apply().WantExit(0)
	equal(t, "the hosts that run noble", r.hostsRunning("noble"), r.wantSettled("4/4/4", 24).IDs())
	r.wantCleanDestroy()
}

func TestAdoptedMAASMachinesAreRolledOnTheHostsThatTheyKeep(t *testing.T) {
	r := roomy(t, simtest.MAAS)
	ids, adopt := r.deployByOtherTools(3)
	r.declare("size = 3", "rolling_update {}", keepHost, adopt).Apply().WantExit(0)

	// The entries stay, and name hosts that come to have machines of the group's own.
	r.declare("size = 3", "rolling_update {}", keepHost, adopt, `image = "noble"`).Apply().WantExit(0)
	equal(t, "the hosts that run noble", r.hostsRunning("noble"), r.wantSettled("1/1/1", 6).IDs())
	equal(t, "the hosts", r.hostsByKey(), ids)
	r.WantEmptyPlan()
}

func TestAdoptedMAASHostThatIsRepairedAndDeployedByHandIsLeftAlone(t *testing.T) {
	r := roomy(t, simtest.MAAS)
	ids, adopt := r.deployByOtherTools(3)
	r.declare("size = 3", adopt).Apply().WantExit(0)
	reuse := func(key, agentName string) {
		r.Do(func(w *sim.World) { r.MAAS.Reuse(w, w.Host(ids[key]), agentName) })
	}

	// With the entry still there and the image the same, only the state says not to adopt the host again.
	reuse("web-0", "")
	r.Do(func(w *sim.World) { w.Machine(ids["web-0"]).Image = "jammy" })
	r.Apply().WantExit(0).WantNo(victimsWarning)
	equal(t, "web-0 has its old host", r.MustGroup("web").Machines["web-0"].ID == ids["web-0"], false)

	reuse("web-2", "metal-tool")
	r.Apply("-destroy", "-refresh=false").WantExit(0)
	equal(t, "the hosts left", slices.Concat(r.hostsRunning("jammy"), r.hostsRunning("focal")),
		[]string{ids["web-0"], ids["web-2"]})
	equal(t, "the machines left", len(r.Machines()), 2)
}
