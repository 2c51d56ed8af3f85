package provider

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-testing/helper/resource"
	"github.com/hashicorp/terraform-plugin-testing/statecheck"

	"github.com/zoned/terraform-provider-zoned/internal/testing/clitest"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/ec2api"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

// members writes the members argument, with keys "0", "1" and so on.
func members(constraints ...string) string {
	var entries []string
	for i, c := range constraints {
		entries = append(entries, fmt.Sprintf(`"%d" = { constraints = %q }`, i, c))
	}
	return "members = {\n" + strings.Join(entries, "\n") + "\n}"
}

func TestMissingTagTaintsOneMachineAndTheNextApplyBuildsOnlyThat(t *testing.T) {
	r := newRig(t, simtest.Roomy(simtest.MAAS, 2))
	var pins []string
	for i := range 6 {
		pins = append(pins, fmt.Sprintf("tags=compute zones=z%d", i%3+1))
	}
	config := r.group(members(pins...))
	r.run(resource.TestStep{
		PreConfig: r.world(func(w *sim.World) { w.Host("z3-node1").Tags = nil }),
		Config:    config, ExpectNonEmptyPlan: true,
		ConfigStateChecks: r.check(func(g clitest.Group) {
			equal(t, "tainted", g.Keys("tainted"), []string{"5"})
			equal(t, "the spread", g.Spread("z1", "z2", "z3"), "2/2/1")
			equal(t, "healthy", g.Healthy, false)
			equal(t, "planned_zone", g.Machines["5"].PlannedZone, "z3")
			contains(t, "the error", g.Machines["5"].Error, "z3: ", "no other Ready machine has tag compute", "z3-node1 is Ready without it")
		}),
	}, resource.TestStep{
		PreConfig: r.world(func(w *sim.World) { w.Host("z3-node1").Tags = []string{"compute"} }),
		Config:    config,
		ConfigStateChecks: append(r.spread("2/2/2"), attributes(web, func(clitest.Group) {
			calls := r.TakeCalls()
			equal(t, "allocations and releases", []int{sim.Count(calls, sim.Launch), sim.Count(calls, sim.Delete)}, []int{1, 0})
		})),
	})
}

func TestExactFitBundleLandsInItsZonesWithItsTags(t *testing.T) {
	for _, pinned := range []bool{true, false} {
		t.Run(fmt.Sprint("pinned=", pinned), func(t *testing.T) {
			r := newRig(t, simtest.New(simtest.MAAS, "default", "zone2", "zone3"))
			bundle := simtest.LoggingBundle()
			yaml := "machines:\n"
			for i, m := range bundle {
				r.AddHosts(m.Zone, 1, m.Tag)
				yaml += fmt.Sprintf("  %d:\n    constraints: %s\n", i, m.Constraints(pinned))
				if i%2 == 0 {
					yaml += "    series: bionic\n"
				}
			}
			r.run(resource.TestStep{
				Config: r.group("members = yamldecode(<<-EOT\n" + yaml + "EOT\n).machines"),
				ConfigStateChecks: r.check(func(g clitest.Group) {
					var got, want []string
					for i, m := range bundle {
						built := g.Machines[fmt.Sprint(i)]
						r.Do(func(w *sim.World) { equal(t, "the host's tags", w.Host(built.ID).Tags, []string{m.Tag}) })
						equal(t, "the image", r.machine(built.ID).Image, []string{"bionic", "jammy"}[i%2])
						got, want = append(got, m.Tag+"@"+built.Zone), append(want, m.Tag+"@"+m.Zone)
					}
					if !pinned {
						slices.Sort(got)
						slices.Sort(want)
					}
					equal(t, "the roles by zone", got, want)
				}),
			})
		})
	}
}

func TestNoVMIsComposedAndAnExcludedZoneIsUsedOnlyWhenNamed(t *testing.T) {
	r := newRig(t, simtest.New(simtest.MAAS, "default", "pod", "z1", "z2"))
	r.AddHosts("z1", 2)
	r.AddHosts("z2", 2)
	r.MAAS.AddVMHost("pod")
	inZones := func(want string) []statecheck.StateCheck {
		return r.check(func(g clitest.Group) {
			equal(t, "the spread", g.Spread("z1", "z2", "pod"), want)
			equal(t, "VMs composed", r.MAAS.Composed(), 0)
		})
	}
	open := r.group("size = 5")
	r.defaults = "zones=^pod"
	r.run(
		resource.TestStep{Config: open, ExpectNonEmptyPlan: true, ConfigStateChecks: inZones("2/2/0")},
		resource.TestStep{
			PreConfig: func() { r.AddHosts("pod", 3) },
			Config:    r.group("size = 5", "min_healthy = 4"), ExpectNonEmptyPlan: true, ConfigStateChecks: inZones("2/2/0"),
		},
		resource.TestStep{Config: r.group("size = 5", `zones = ["z1", "z2", "pod"]`), ConfigStateChecks: inZones("2/2/1")},
	)
}

func TestMachinesConfinedToAZoneNeverGoElsewhere(t *testing.T) {
	onEveryCloud(t, func(r *rig) {
		confined := func(size int) string { return r.group(fmt.Sprint("size = ", size), `constraints = "zones=z2"`) }
		inZ2 := func(want string, tainted ...string) []statecheck.StateCheck {
			return r.check(func(g clitest.Group) {
				equal(r, "the spread", g.Spread("z1", "z2", "z3"), want)
				equal(r, "tainted", g.Keys("tainted"), tainted)
			})
		}
		full := func(is bool) func() { return r.world(func(w *sim.World) { w.Zone("z2").Full = is }) }
		r.run(
			resource.TestStep{PreConfig: full(true), Config: confined(1), ExpectError: says("No machine could be built", "z2:", "z1, z3: not among zones=z2")},
			resource.TestStep{PreConfig: full(false), Config: confined(1), ConfigStateChecks: inZ2("0/1/0")},
			resource.TestStep{PreConfig: full(true), Config: confined(3), ExpectError: says("Some machines are not running", "web-1, web-2:", "z2:")},
			resource.TestStep{PreConfig: full(false), Config: confined(3), ConfigStateChecks: inZ2("0/3/0")},
		)
	})
}

func TestZoneNamesMayHoldSlashesAndSpaces(t *testing.T) {
	for _, kind := range []simtest.Kind{simtest.MAAS, simtest.OpenStack} {
		t.Run(string(kind), func(t *testing.T) {
			const zone = "Cluster/Parent/Child 1"
			r := newRig(t, simtest.New(kind, zone, "other"))
			r.AddHosts(zone, 2)
			r.AddHosts("other", 2)
			r.run(resource.TestStep{
				Config:            r.group("size = 2", `constraints = "zones=Cluster/Parent/Child\\ 1"`),
				ConfigStateChecks: r.check(func(g clitest.Group) { equal(t, "the spread", g.Spread(zone, "other"), "2/0") }),
			})
		})
	}
}

func TestGroupGrownOneAtATimeIsNeverOffByMoreThanOne(t *testing.T) {
	r := roomy(t, simtest.MAAS)
	var steps []resource.TestStep
	for i, want := range []string{"1", "1/1", "1/1/1", "2/1/1", "2/2/1", "2/2/2", "3/2/2", "3/3/2", "3/3/3"} {
		steps = append(steps, resource.TestStep{
			Config: r.group(fmt.Sprint("size = ", i+1)),
			ConfigStateChecks: append(r.spread(want), attributes(web, func(g clitest.Group) {
				newest := g.Machines[fmt.Sprint("web-", i)]
				equal(t, "planned_zone", newest.PlannedZone, newest.Zone)
			})),
		})
	}
	r.run(steps...)
}

func TestLeastLoadedBreaksTiesAndGroupsSeeEachOther(t *testing.T) {
	t.Parallel()
	for _, kind := range simtest.Kinds() {
		t.Run(string(kind), func(t *testing.T) {
			r := newRig(t, simtest.Roomy(kind, 101))
			config := r.provider()
			for zone, n := range map[string]int{"z1": 99, "z2": 67, "z3": 54} {
				config += r.resource(zone, fmt.Sprint("size = ", n), fmt.Sprintf("zones = [%q]", zone))
			}
			after := "depends_on = [zoned_machine_group.z1, zoned_machine_group.z2, zoned_machine_group.z3]"
			config += r.resource("web", "size = 1", `tie_break = "least_loaded"`, after)
			// Twelve more level z3 with z2, and the last four must then be shared.
			config += r.resource("more", `name = "more${count.index}"`, "count = 16", "size = 1", `tie_break = "least_loaded"`, "depends_on = [zoned_machine_group.web]")
			r.run(resource.TestStep{Config: config, ConfigStateChecks: []statecheck.StateCheck{attributes(web, func(g clitest.Group) {
				equal(t, "the zone", g.Machines["web-0"].Zone, "z3")
				loads := map[string]int{}
				for _, m := range r.Machines() {
					loads[m.Zone]++
				}
				equal(t, "the loads", loads, map[string]int{"z1": 99, "z2": 69, "z3": 69})
			})}})
		})
	}
}

func TestTenGroupsInOneApplyShareAnExactFitPool(t *testing.T) {
	r := newRig(t, simtest.Roomy(simtest.MAAS, 10))
	var checks []statecheck.StateCheck
	for i := range 10 {
		checks = append(checks, attributes(fmt.Sprintf("%s[%d]", web, i), func(g clitest.Group) {
			equal(t, "the spread", g.Spread(), "1/1/1")
			equal(t, "healthy", g.Healthy, true)
		}))
	}
	r.run(resource.TestStep{Config: r.group("count = 10", `name = "g${count.index}"`, "size = 3"), ConfigStateChecks: checks})
	equal(t, "allocations", sim.Count(r.TakeCalls(), sim.Launch), 30)
}

func TestFlexibleMachineLeavesTheOnlyFittingHostToTheFussyOne(t *testing.T) {
	r := newRig(t, simtest.New(simtest.MAAS, "z1"))
	r.Do(func(w *sim.World) {
		w.Hosts = []*sim.Host{
			{ID: "a", Name: "a", Zone: "z1", Cores: 2, MemMiB: 2048, DiskGB: 50, Tags: []string{"compute", "gpu"}},
			{ID: "b", Name: "b", Zone: "z1", Cores: 8, MemMiB: 8192, DiskGB: 50, Tags: []string{"compute"}},
		}
	})
	r.run(resource.TestStep{
		Config: r.group(`members = { x = { constraints = "tags=compute" }, y = { constraints = "tags=gpu" } }`),
		ConfigStateChecks: r.check(func(g clitest.Group) {
			equal(t, "the hosts of x and y", []string{g.Machines["x"].ID, g.Machines["y"].ID}, []string{"b", "a"})
		}),
	})
}

func TestEveryCreateNamesAZoneAndGrowthMovesNothing(t *testing.T) {
	r := roomy(t, simtest.OpenStack)
	r.run(
		resource.TestStep{Config: r.group("size = 3"), ConfigStateChecks: r.spread("1/1/1")},
		resource.TestStep{Config: r.group("size = 4"), ConfigStateChecks: r.spread("2/1/1")},
		resource.TestStep{Config: r.group("size = 7"), ConfigStateChecks: append(r.spread("3/2/2"), attributes(web, func(g clitest.Group) {
			for key, m := range g.Machines {
				created, _ := r.Nova.Created(m.ID)
				equal(t, "the zone asked for "+key, created.Zone, m.Zone)
			}
		}))},
	)
}

func TestUnavailableZoneIsSkippedAndAFlipDestroysNothing(t *testing.T) {
	r := roomy(t, simtest.OpenStack)
	check := r.check(func(g clitest.Group) {
		equal(t, "the spread", g.Spread("z1", "z2", "z3"), "2/0/2")
		equal(t, "rebuilt", r.rebuilt(g), nil)
		for _, call := range r.TakeCalls() {
			if call.Op == sim.Launch && strings.Contains(call.Text, `"z2"`) || call.Op == sim.Delete {
				t.Errorf("unwanted call: %+v", call)
			}
		}
	})
	config := r.group("size = 4", "rolling_update {}")
	r.run(
		resource.TestStep{PreConfig: r.world(func(w *sim.World) { w.Zone("z2").Disabled = true }), Config: config, ConfigStateChecks: check},
		resource.TestStep{
			PreConfig: r.world(func(w *sim.World) { w.Zone("z2").Disabled, w.Zone("z1").Disabled = false, true }),
			Config:    config, ConfigStateChecks: check,
		},
	)
}

func TestZoneWithoutTheTypeDoesNotCountTowardMaxSkew(t *testing.T) {
	r := newRig(t, simtest.New(simtest.AWS, "a", "b", "e"))
	r.EC2.Withhold("t3.micro", "e")
	r.run(resource.TestStep{
		Config:            r.group("size = 4", "max_skew = 1", `constraints = "instance-type=t3.micro"`),
		ConfigStateChecks: append(r.spread("2/2"), attributes(web, func(g clitest.Group) { equal(t, "e", g.ZoneCounts["e"], 0) })),
	})
}

func TestSoldOutZoneSpillsAtTheCostOfOneCall(t *testing.T) {
	r := roomy(t, simtest.AWS)
	r.run(resource.TestStep{
		PreConfig: r.world(func(w *sim.World) { w.Zone("z1").Full = true }),
		Config:    r.group("size = 3"),
		ConfigStateChecks: append(r.spread("2/1"), attributes(web, func(clitest.Group) {
			equal(t, "RunInstances calls", sim.Count(r.TakeCalls(), sim.Launch), 4)
		})),
	})
}

func TestMaxSkewTaintsRatherThanSpills(t *testing.T) {
	for kind, message := range map[simtest.Kind]string{simtest.AWS: "InsufficientInstanceCapacity", simtest.OpenStack: "No valid host"} {
		for _, size := range []int{3, 9} {
			t.Run(fmt.Sprint(kind, "/", size), func(t *testing.T) {
				r := roomy(t, kind)
				r.Do(func(w *sim.World) { w.Zones = append(w.Zones, &sim.Zone{Name: "z4"}) })
				config := r.group(fmt.Sprint("size = ", size), "max_skew = 1", `zones = ["^z4"]`, "zone_weights = { z1 = 10, z2 = 10, z3 = 10 }")
				r.run(resource.TestStep{
					PreConfig: r.world(func(w *sim.World) { w.Zone("z1").Full = true }),
					Config:    config, ExpectNonEmptyPlan: true,
					ConfigStateChecks: r.check(func(g clitest.Group) {
						equal(t, "the spread", g.Spread("z1", "z2", "z3"), "0/1/1")
						contains(t, "the error", g.Machines[g.Keys("tainted")[0]].Error, message, "max_skew")
					}),
				}, resource.TestStep{
					PreConfig: r.world(func(w *sim.World) { w.Zone("z1").Full = false }),
					Config:    config, ConfigStateChecks: r.spread(fmt.Sprintf("%d/%[1]d/%[1]d", size/3)),
				})
			})
		}
	}
}

func TestWeightsShareOutTheGroupAndZonesMayBeNamedByID(t *testing.T) {
	r := roomy(t, simtest.AWS)
	r.run(resource.TestStep{
		Config:            r.group("size = 8", fmt.Sprintf(`zones = ["^%s"]`, ec2api.ZoneID(2)), fmt.Sprintf(`zone_weights = { %s = 1.5, z2 = 0.5 }`, ec2api.ZoneID(0))),
		ConfigStateChecks: r.check(func(g clitest.Group) { equal(t, "the spread", g.Spread("z1", "z2", "z3"), "6/2/0") }),
	})
}

func TestMinZonesRefusesToBuild(t *testing.T) {
	r := newRig(t, simtest.New(simtest.MAAS, "z1", "z2", "z3"))
	r.AddHosts("z1", 2)
	r.AddHosts("z2", 2)
	config := r.group("size = 3", "min_zones = 3")
	r.run(
		resource.TestStep{Config: config, PlanOnly: true, ExpectError: says("Too few eligible zones", "z1, z2", "z3: no machine is Ready")},
		resource.TestStep{PreConfig: func() { r.AddHosts("z3", 1) }, Config: config, ConfigStateChecks: r.spread("1/1/1")},
	)
}
