package provider

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/hashicorp/terraform-plugin-testing/helper/resource"
	"github.com/hashicorp/terraform-plugin-testing/statecheck"

	"github.com/zoned/terraform-provider-zoned/internal/testing/clitest"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

// watch returns a PreConfig, and a check that from then on, at every call, the
// fewest machines running and the most in existence were as given.
func (r *rig) watch(fewest, most int) (func(), statecheck.StateCheck) {
	var mu sync.Mutex
	low, high := 1<<30, 0
	start := func() {
		r.SetScript(func(sim.Call) sim.Fault {
			all := r.Machines()
			mu.Lock()
			defer mu.Unlock()
			high = max(high, len(all))
			low = min(low, len(slices.DeleteFunc(all, func(m sim.Machine) bool { return m.Phase != sim.Running })))
			return sim.None
		})
	}
	return start, attributes(web, func(clitest.Group) {
		mu.Lock()
		defer mu.Unlock()
		equal(r, "the fewest running and the most in existence", []int{low, high}, []int{fewest, most})
	})
}

func (r *rig) images(want ...string) statecheck.StateCheck {
	return attributes(web, func(g clitest.Group) {
		var got []string
		for _, key := range g.Keys("running") {
			got = append(got, r.machine(g.Machines[key].ID).Image)
		}
		equal(r, "the images", got, want)
	})
}

func TestRollSurgesOneAtATimeAndKeepsTheSpread(t *testing.T) {
	onEveryCloud(t, func(r *rig) {
		start, held := r.watch(3, 4)
		r.run(resource.TestStep{Config: r.group("size = 3"), ConfigStateChecks: r.spread("1/1/1")}, resource.TestStep{
			PreConfig: start, Config: r.group("size = 3", `image = "noble"`, `rolling_update { pause = "10ms" }`),
			ConfigStateChecks: append(r.spread("1/1/1", "web-0", "web-1", "web-2"), held, r.images("noble", "noble", "noble")),
		})
	})
}

func TestExactFitRollsOnlyWithoutSurge(t *testing.T) {
	r := newRig(t, simtest.Roomy(simtest.MAAS, 2))
	start, held := r.watch(4, 6)
	r.run(
		resource.TestStep{Config: r.group("size = 6"), ConfigStateChecks: r.spread("2/2/2")},
		resource.TestStep{Config: r.group("size = 6", `image = "noble"`, "rolling_update {}"), ExpectError: says("The roll stopped", "2 that fit are Deployed", "surge = false")},
		resource.TestStep{
			Config:      r.group("size = 6", `constraints = "mem=1T"`, "rolling_update { surge = false }"),
			ExpectError: says("web-0 was kept", "1024G of memory"),
		},
		resource.TestStep{
			PreConfig: start, Config: r.group("size = 6", `image = "noble"`, "rolling_update {\n surge = false\n batch_size = 2\n}"),
			ConfigStateChecks: append(r.spread("2/2/2", "web-0", "web-1", "web-2", "web-3", "web-4", "web-5"), held),
		},
	)
}

func TestMaxPerApplyRollsAFewAndRepairsComeFirst(t *testing.T) {
	r := roomy(t, simtest.AWS)
	config := r.group("size = 4", `image = "noble"`, "rolling_update { max_per_apply = 3 }")
	r.run(resource.TestStep{Config: r.group("size = 4"), ConfigStateChecks: r.spread("2/1/1")}, resource.TestStep{
		PreConfig: r.setPhase(map[string]sim.Phase{"web-3": sim.Gone}), Config: config, ExpectNonEmptyPlan: true,
		ConfigStateChecks: append(r.spread("2/1/1", "web-0", "web-1", "web-3"), r.images("noble", "noble", "jammy", "noble"), attributes(web, func(g clitest.Group) {
			equal(t, "the repair came first", r.machine(g.Machines["web-3"].ID).Serial, 5)
		})),
	}, resource.TestStep{Config: config, ConfigStateChecks: r.spread("2/1/1", "web-2")})
}

func TestBadImageCostsAtMostOneBatch(t *testing.T) {
	for surge, fewest := range map[bool]int{true: 3, false: 2} {
		t.Run(fmt.Sprint("surge=", surge), func(t *testing.T) {
			r := roomy(t, simtest.OpenStack)
			rolling := fmt.Sprintf("rolling_update { surge = %v }", surge)
			bad := r.group("size = 3", `image = "broken"`, rolling)
			running := func() {
				equal(t, "machines left", len(r.Machines()), fewest)
			}
			rebuilt := []string{"web-0"}[:3-fewest]
			r.run(
				resource.TestStep{Config: r.group("size = 3"), ConfigStateChecks: r.spread("1/1/1")},
				resource.TestStep{Config: bad, ExpectError: says("The roll stopped", "web-0")},
				resource.TestStep{PreConfig: running, Config: bad, ExpectError: says("web-0")},
				resource.TestStep{PreConfig: running, Config: r.group("size = 3", rolling), ConfigStateChecks: r.spread("1/1/1", rebuilt...)},
			)
		})
	}
}

func TestExcludingAZoneOutdatesItsMachinesAndARollEvacuatesIt(t *testing.T) {
	onEveryCloud(t, func(r *rig) {
		var inZ1 []string
		r.run(
			resource.TestStep{Config: r.group("size = 6"), ConfigStateChecks: r.spread("2/2/2")},
			resource.TestStep{Config: r.group("size = 6", `zones = ["^z1"]`), ConfigStateChecks: r.check(func(g clitest.Group) {
				for _, key := range g.Keys("") {
					if equal(r, key+" is outdated", g.Machines[key].Outdated, g.Machines[key].Zone == "z1"); g.Machines[key].Outdated {
						inZ1 = append(inZ1, key)
					}
				}
			})},
			resource.TestStep{Config: r.group("size = 6", `zones = ["^z1"]`, "rolling_update {}"), ConfigStateChecks: r.check(func(g clitest.Group) {
				equal(r, "the spread", g.Spread("z1", "z2", "z3"), "0/3/3")
				equal(r, "rebuilt", r.rebuilt(g), inZ1)
			})},
		)
	})
}

func TestRebalanceWaitsForRoomAndThenMakesTheFewestMoves(t *testing.T) {
	onEveryCloud(t, func(r *rig) {
		full := func(is bool) func() { return r.world(func(w *sim.World) { w.Zone("z1").Full = is }) }
		config := r.group("size = 6", "rebalance = true")
		start, held := r.watch(6, 7)
		r.run(
			resource.TestStep{PreConfig: full(true), Config: r.group("size = 6"), ConfigStateChecks: r.spread("3/3")},
			// Only MAAS tells beforehand that the zone is still full.
			resource.TestStep{Config: config, ExpectNonEmptyPlan: r.Kind != simtest.MAAS, ConfigStateChecks: r.spread("3/3")},
			resource.TestStep{
				PreConfig: func() { full(false)(); start() }, Config: config,
				ConfigStateChecks: append(r.check(func(g clitest.Group) {
					equal(r, "the spread", g.Spread(), "2/2/2")
					equal(r, "machines moved", len(r.rebuilt(g)), 2)
				}), held),
			},
		)
	})
}
