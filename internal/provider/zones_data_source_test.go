package provider

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-testing/helper/resource"
	"github.com/hashicorp/terraform-plugin-testing/statecheck"

	"github.com/zoned/terraform-provider-zoned/internal/schedule"
	"github.com/zoned/terraform-provider-zoned/internal/testing/clitest"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/ec2api"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

type zonesResult struct {
	Names   []string
	Details map[string]struct {
		Available, Eligible bool
		Reason              string
		Free                *int
	}
	Assignments map[string]string
}

func (z zonesResult) zones() []string { return slices.Sorted(maps.Values(z.Assignments)) }

func (r *rig) zones(lines ...string) string {
	return r.provider() + "data \"zoned_zones\" \"it\" {\n" + strings.Join(lines, "\n") + "\n}\n"
}

func zonesCheck(inspect func(zonesResult)) []statecheck.StateCheck {
	return []statecheck.StateCheck{attributes("data.zoned_zones.it", inspect)}
}

func TestZonesSayWhyAndHowManyHostsAreFree(t *testing.T) {
	r := newRig(t, simtest.New(simtest.MAAS, "default", "pod", "z1", "z2", "z3"))
	r.AddHosts("pod", 1, "compute")
	r.AddHosts("z1", 3, "compute")
	r.AddHosts("z2", 1, "compute")
	r.AddHosts("z3", 1)
	r.Do(func(w *sim.World) { w.Add(sim.Machine{Owner: r.Owner}, w.Host("z2-node0")) })
	r.defaults = "zones=^pod"
	r.runCase(resource.TestCase{Steps: []resource.TestStep{{
		Config: r.zones(`constraints = "tags=compute"`, `name = "web"`, "size = 4"),
		ConfigStateChecks: zonesCheck(func(z zonesResult) {
			equal(t, "names", z.Names, []string{"z1", "z2"})
			equal(t, "free", []int{*z.Details["z1"].Free, *z.Details["z2"].Free}, []int{3, 0})
			equal(t, "z3", z.Details["z3"].Reason, "no Ready machine has tag compute; z3-node0 is Ready without it")
			equal(t, "pod", z.Details["pod"].Reason, "excluded by zones=^pod")
			equal(t, "default is available, not eligible", []bool{z.Details["default"].Available, z.Details["default"].Eligible}, []bool{true, false})
			equal(t, "the zones assigned", z.zones(), []string{"z1", "z1", "z1", "z2"})
		}),
	}}})
	equal(t, "writes", sim.Count(r.TakeCalls(), sim.Launch, sim.Start, sim.Mark, sim.Delete), 0)
}

func TestAssignmentsStayPutAsSizeGrowsAndAgreeWithAGroup(t *testing.T) {
	onEveryCloud(t, func(r *rig) {
		var first map[string]string
		r.run(resource.TestStep{
			Config: r.zones(`name = "web"`, "size = 4") + r.resource("web", "size = 4"),
			ConfigStateChecks: append(zonesCheck(func(z zonesResult) { first = z.Assignments }), attributes(web, func(g clitest.Group) {
				for key, m := range g.Machines {
					equal(r, "the zone of "+key, m.Zone, first[key])
				}
			})),
		}, resource.TestStep{
			Config: r.zones(`name = "web"`, "size = 11") + r.resource("web", "size = 4"),
			ConfigStateChecks: zonesCheck(func(z zonesResult) {
				equal(r, "keys", len(z.Assignments), 11)
				for key, zone := range first {
					equal(r, "the zone of "+key, z.Assignments[key], zone)
				}
			}),
		})
	})
}

func TestADisabledZoneMovesOnlyItsOwnKey(t *testing.T) {
	r := roomy(t, simtest.OpenStack)
	config := r.zones(`name = "web"`, "size = 3")
	var usual map[string]string
	r.run(resource.TestStep{
		Config:            config,
		ConfigStateChecks: zonesCheck(func(z zonesResult) { usual = z.Assignments }),
	}, resource.TestStep{
		PreConfig: r.world(func(w *sim.World) { w.Zone(usual["web-0"]).Disabled = true }),
		Config:    config,
		ConfigStateChecks: zonesCheck(func(z zonesResult) {
			equal(t, "web-0 is in an eligible zone", slices.Contains(z.Names, z.Assignments["web-0"]), true)
			equal(t, "the zone of web-1", z.Assignments["web-1"], usual["web-1"])
			equal(t, "the zone of web-2", z.Assignments["web-2"], usual["web-2"])
		}),
	})
}

func TestGrowingToAnExistingKeyMovesNoEarlierOne(t *testing.T) {
	r := roomy(t, simtest.OpenStack)
	var steps []resource.TestStep
	for size, want := range [][]string{{"z2", "z3"}, {"z1", "z2", "z3"}} {
		steps = append(steps, resource.TestStep{
			Config:            r.zones(`name = "web"`, fmt.Sprint("size = ", size+2), `existing = { web-2 = "z1", old = "z1" }`),
			ConfigStateChecks: zonesCheck(func(z zonesResult) { equal(t, "the zones assigned", z.zones(), want) }),
		})
	}
	r.run(steps...)
}

func TestZonesOnAWSFollowSubnetsOfferingsWeightsAndExistingMachines(t *testing.T) {
	r := newRig(t, simtest.New(simtest.AWS, "a", "b", "c", "d", "e"))
	r.EC2.Withhold("t3.micro", "e")
	r.Do(func(w *sim.World) { w.Zone("c").Disabled = true })
	subnets := fmt.Sprintf("subnet_ids = [%q, %q, %q, %q]", ec2api.SubnetID("a"), ec2api.SubnetID("b"), ec2api.SubnetID("c"), ec2api.SubnetID("e"))
	r.run(resource.TestStep{
		Config: r.zones(`constraints = "instance-type=t3.micro"`, subnets, `name = "db"`,
			`keys = ["x", "m", "k", "j", "i"]`, `existing = { m = "e", k = "a" }`, "zone_weights = { b = 3 }"),
		ConfigStateChecks: zonesCheck(func(z zonesResult) {
			equal(t, "names", z.Names, []string{"a", "b"})
			equal(t, "assignments", z.Assignments, map[string]string{"m": "e", "k": "a", "x": "b", "j": "b", "i": "b"})
			equal(t, "c is available", z.Details["c"].Available, false)
			equal(t, "free", z.Details["a"].Free, nil)
			contains(t, "d", z.Details["d"].Reason, "subnet")
			contains(t, "e", z.Details["e"].Reason, "does not offer instance type t3.micro")
		}),
	})
}

func TestZonesRefuseWhatTheCloudLacks(t *testing.T) {
	r := roomy(t, simtest.OpenStack)
	r.refuses(
		refusal{r.zones(`zones = ["z4"]`), "zones", []string{"z1, z2, z3"}},
		refusal{r.zones(`constraints = "tags=a"`), "constraints", []string{"cannot honour"}},
		refusal{r.zones(`constraints = "instance-type=smol"`), "constraints", []string{"small"}},
		refusal{r.zones(`subnet_ids = ["subnet-1"]`), "subnet_ids", []string{"is for AWS"}},
		refusal{r.zones("size = 2"), "", []string{`"name" must be specified`}},
	)
}

func TestExistingKeysInUnknownZonesShareOneWarning(t *testing.T) {
	zones := schedule.Zones{{Name: "z1"}}
	equal(t, "warnings with no such key", len(unknownExistingZones(map[string]string{"a": "z1"}, zones)), 0)
	warnings := unknownExistingZones(map[string]string{"a": "z1", "b": "z8", "c": "z9", "d": "z9"}, zones)
	equal(t, "warnings", len(warnings), 1)
	contains(t, "the warning", warnings[0].Detail(), `b stays in "z8", but the cloud has only z1.`, "c, d")
}
