package provider

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-testing/helper/resource"
	"github.com/hashicorp/terraform-plugin-testing/plancheck"
	"github.com/hashicorp/terraform-plugin-testing/statecheck"

	"github.com/zoned/terraform-provider-zoned/internal/testing/clitest"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

const dependents = `resource "terraform_data" "dns" {
  for_each         = zoned_machine_group.web.machines
  triggers_replace = each.value
}
`

func untouchedDependents(keys ...string) resource.ConfigPlanChecks {
	var checks []plancheck.PlanCheck
	for _, key := range keys {
		checks = append(checks, plancheck.ExpectResourceAction(fmt.Sprintf("terraform_data.dns[%q]", key), plancheck.ResourceActionNoop))
	}
	return resource.ConfigPlanChecks{PreApply: checks}
}

// setPhase returns a PreConfig that puts the machine of each key in a phase.
func (r *rig) setPhase(phases map[string]sim.Phase) func() {
	return r.world(func(w *sim.World) {
		for key, phase := range phases {
			w.Machine(r.previous.Machines[key].ID).Phase = phase
		}
	})
}

func TestGrowRepairAndShrinkLeaveOtherMachinesDependentsAlone(t *testing.T) {
	onEveryCloud(t, func(r *rig) {
		sized := func(n int) string { return r.group(fmt.Sprint("size = ", n)) + dependents }
		r.run(
			resource.TestStep{Config: sized(3), ConfigStateChecks: r.spread("1/1/1")},
			resource.TestStep{Config: sized(5), ConfigPlanChecks: untouchedDependents("web-0", "web-1", "web-2"), ConfigStateChecks: r.spread("2/2/1")},
			resource.TestStep{
				PreConfig: r.setPhase(map[string]sim.Phase{"web-1": sim.Gone}),
				Config:    sized(5), ConfigPlanChecks: untouchedDependents("web-0", "web-2", "web-3", "web-4"), ConfigStateChecks: r.spread("2/2/1", "web-1"),
			},
			resource.TestStep{Config: sized(3), ConfigPlanChecks: untouchedDependents("web-0", "web-1", "web-2"), ConfigStateChecks: r.spread("1/1/1")},
			resource.TestStep{Config: sized(0), ConfigStateChecks: r.spread("")},
		)
	})
}

func TestChangedSpecOutdatesAndAShrinkRemovesTheOutdated(t *testing.T) {
	r := roomy(t, simtest.MAAS)
	outdated := func(spread string, keys ...string) []statecheck.StateCheck {
		return append(r.spread(spread), attributes(web, func(g clitest.Group) {
			equal(t, "outdated", slices.DeleteFunc(g.Keys(""), func(key string) bool { return !g.Machines[key].Outdated }), keys)
		}))
	}
	r.run(
		resource.TestStep{Config: r.group("size = 3", `constraints = "mem=4G cores=2"`), ConfigStateChecks: outdated("1/1/1")},
		resource.TestStep{
			Config:            r.group("size = 3", "constraints = <<-EOT\n CPU-Cores=2\n mem=4096\nEOT", `image = "ubuntu@22.04"`),
			ConfigStateChecks: outdated("1/1/1"),
		},
		resource.TestStep{Config: r.group("size = 6", `constraints = "mem=8G"`), ConfigStateChecks: outdated("2/2/2", "web-0", "web-1", "web-2")},
		resource.TestStep{Config: r.group("size = 3", `constraints = "mem=8G"`), ConfigStateChecks: append(outdated("1/1/1"), attributes(web, func(g clitest.Group) {
			equal(t, "the keys", g.Keys(""), []string{"web-3", "web-4", "web-5"})
		}))},
		resource.TestStep{
			Config:            r.group(`members = { web-3 = {}, web-4 = null, web-5 = { constraints = "mem=8GiB" } }`, `constraints = "mem=8G"`),
			ConfigStateChecks: outdated("1/1/1"),
		},
		resource.TestStep{Config: r.group("size = 4", `constraints = "mem=8G"`), ConfigStateChecks: append(outdated("2/1/1"), attributes(web, func(g clitest.Group) {
			equal(t, "the keys", g.Keys(""), []string{"web-0", "web-3", "web-4", "web-5"})
		}))},
	)
}

func TestRemoveFirstGoesFirstAndPinnedNeverGoes(t *testing.T) {
	r := roomy(t, simtest.OpenStack)
	keys := func(want ...string) []statecheck.StateCheck {
		return r.check(func(g clitest.Group) {
			equal(t, "the keys", g.Keys(""), want)
			equal(t, "rebuilt", r.rebuilt(g), nil)
		})
	}
	const pinned = `pinned = ["web-3"]`
	r.run(
		resource.TestStep{Config: r.group("size = 4"), ConfigStateChecks: r.spread("2/1/1")},
		resource.TestStep{Config: r.group("size = 3", `remove_first = ["web-1"]`), ConfigStateChecks: keys("web-0", "web-2", "web-3")},
		resource.TestStep{Config: r.group("size = 1", pinned), ConfigStateChecks: keys("web-3")},
		resource.TestStep{Config: r.group("size = 0", pinned), ExpectError: says("Pinned machines would be removed", "web-3")},
		resource.TestStep{Config: r.group("size = 1", pinned, `image = "noble"`, "rolling_update {}"), ConfigStateChecks: keys("web-3")},
		resource.TestStep{
			PreConfig: r.setPhase(map[string]sim.Phase{"web-3": sim.Failed}),
			Config:    r.group("size = 1", pinned, `replace_triggers = { web-3 = "1" }`), ConfigStateChecks: keys("web-3"),
		},
		resource.TestStep{Config: r.group("size = 1", pinned, `replace_triggers = { web-3 = "2" }`), ConfigStateChecks: r.spread("1", "web-3")},
	)
}

func TestTriggerRebuildsOneMachineAndARefusedRequestIsNotLost(t *testing.T) {
	onEveryCloud(t, func(r *rig) {
		triggered := func(values string) string { return r.group("size = 3", "replace_triggers = {"+values+"}") }
		lock := func(locked bool) func() {
			return r.world(func(w *sim.World) { w.Machine(r.previous.Machines["web-1"].ID).Locked = locked })
		}
		r.run(
			resource.TestStep{Config: triggered(`web-0 = "a"`), ConfigStateChecks: r.spread("1/1/1")},
			resource.TestStep{Config: triggered(`web-1 = "a"`), ConfigStateChecks: r.spread("1/1/1")},
			resource.TestStep{PreConfig: lock(true), Config: triggered(`web-0 = "b", web-1 = "b"`), ExpectError: says("Some machines were not removed", "web-1")},
			resource.TestStep{PreConfig: lock(false), Config: triggered(`web-0 = "b", web-1 = "b"`), ConfigStateChecks: r.spread("1/1/1", "web-1")},
		)
	})
}

func TestLabelsChangeInPlaceAndDriftIsMended(t *testing.T) {
	onEveryCloud(t, func(r *rig) {
		labelled := func(want map[string]string) []statecheck.StateCheck {
			return append(r.spread("1/1"), attributes(web, func(clitest.Group) {
				for _, m := range r.Machines() {
					for key, value := range want {
						equal(r, "label "+key, m.Meta[key], value)
					}
				}
			}))
		}
		second := r.group("size = 2", `labels = { team = "b & c", cost = "7" }`)
		r.run(
			resource.TestStep{Config: r.group("size = 2", `labels = { team = "a", old = "1" }`), ConfigStateChecks: labelled(map[string]string{"team": "a", "old": "1"})},
			resource.TestStep{Config: second, ConfigStateChecks: labelled(map[string]string{"team": "b & c", "cost": "7", "old": ""})},
			resource.TestStep{
				PreConfig: r.world(func(w *sim.World) {
					for _, m := range w.Machines {
						m.Meta["team"], m.Meta["theirs"] = "edited", "kept"
					}
				}),
				Config: second, ConfigStateChecks: labelled(map[string]string{"team": "b & c", "theirs": "kept"}),
			},
		)
	})
}

func TestUserDataReachesEachMachineAsText(t *testing.T) {
	onEveryCloud(t, func(r *rig) {
		config := func(own string) string {
			return r.group("size = 2", `user_data = "#cloud-config\nruncmd: [é]\n"`, fmt.Sprintf("member_user_data = { web-1 = %q }", own))
		}
		r.run(resource.TestStep{Config: config("YWJj"), ConfigStateChecks: r.check(func(g clitest.Group) {
			equal(r, "the shared user data", r.machine(g.Machines["web-0"].ID).UserData, "#cloud-config\nruncmd: [é]\n")
			equal(r, "the member's user data", r.machine(g.Machines["web-1"].ID).UserData, "YWJj")
		})}, resource.TestStep{Config: config("other"), ConfigStateChecks: r.check(func(g clitest.Group) {
			equal(r, "outdated", []bool{g.Machines["web-0"].Outdated, g.Machines["web-1"].Outdated}, []bool{false, true})
		})})
	})
}

func TestNameInUseIsRefusedAndRecreationGivesNewMachines(t *testing.T) {
	onEveryCloud(t, func(r *rig) {
		first := r.group("size = 2")
		var id string
		r.run(
			resource.TestStep{Config: first, ConfigStateChecks: append(r.spread("1/1"), attributes(web, func(g clitest.Group) { id = g.ID }))},
			resource.TestStep{
				PreConfig:   r.world(func(*sim.World) {}),
				Config:      first + r.resource("rival", `name = "web"`, "size = 1"),
				ExpectError: says("name is in use", "2 machines", "untaint", "terraform import zoned_machine_group.web web", "another name"),
			},
			resource.TestStep{
				PreConfig: func() { equal(r, "the rival's writes", sim.Count(r.TakeCalls(), sim.Launch, sim.Mark, sim.Delete), 0) },
				Config:    r.provider(),
			},
			resource.TestStep{Config: first, ConfigStateChecks: append(r.spread("1/1", "web-0", "web-1"), attributes(web, func(g clitest.Group) {
				equal(r, "the ID is the old one", g.ID == id, false)
			}))},
		)
	})
}

func TestOfTwoGroupsWithOneNameInOneApplyOnlyOneIsBuilt(t *testing.T) {
	r := roomy(t, simtest.AWS)
	r.run(resource.TestStep{Config: r.group("count = 2", "size = 2"), ExpectError: says("Two groups have one name")})
	equal(t, "machines launched", sim.Count(r.TakeCalls(), sim.Launch), 2)
}

func TestMembersThatAreUnknownOrNoneNeedNoImageOfTheGroups(t *testing.T) {
	r := roomy(t, simtest.OpenStack)
	bundle := `resource "terraform_data" "bundle" { input = { a = { series = "jammy" } } }`
	r.run(
		resource.TestStep{Config: r.group("image = null", "members = {}")},
		resource.TestStep{Config: r.group("image = null", "members = terraform_data.bundle.output") + bundle, ConfigStateChecks: r.spread("1")},
	)
}

func TestRenamingReplacesTheGroupUnlessTheNameIsTaken(t *testing.T) {
	r := roomy(t, simtest.AWS)
	other := r.resource("db", "size = 1")
	r.run(
		resource.TestStep{Config: r.group("size = 2") + other},
		resource.TestStep{Config: r.group(`name = "db"`, "size = 2") + other, PlanOnly: true, ExpectError: says("name is in use")},
		resource.TestStep{Config: r.group(`name = "www"`, "size = 2"), ConfigStateChecks: r.check(func(g clitest.Group) {
			equal(t, "the keys", g.Keys("running"), []string{"www-0", "www-1"})
		})},
	)
}

func TestImportByNameRebuildsTheGroupFromItsMarks(t *testing.T) {
	onEveryCloud(t, func(r *rig) {
		ignored := []string{"image", "openstack"}
		for i := range 3 {
			ignored = append(ignored, fmt.Sprintf("machines.web-%d.planned_zone", i))
		}
		r.run(
			resource.TestStep{Config: r.group("size = 3")},
			resource.TestStep{ResourceName: web, ImportState: true, ImportStateId: "web", ImportStateVerify: true, ImportStateVerifyIgnore: ignored},
			resource.TestStep{ResourceName: web, ImportState: true, ImportStateId: "wbe", ExpectError: says(`marked as of a group named "wbe"`)},
		)
	})
}

func TestCredentialsForAnotherAccountAreRefused(t *testing.T) {
	onEveryCloud(t, func(r *rig) {
		own := r.group("size = 1")
		r.run(
			resource.TestStep{Config: own, ConfigStateChecks: r.spread("1")},
			resource.TestStep{Config: strings.Replace(own, r.Login(), r.As("999900001111").Login(), 1), ExpectError: says("Credentials for another account")},
			resource.TestStep{Config: own, ConfigStateChecks: r.spread("1")},
		)
	})
}

func TestNoChangePlanOfAHundredMachinesMakesFewCalls(t *testing.T) {
	t.Parallel()
	for _, kind := range simtest.Kinds() {
		t.Run(string(kind), func(t *testing.T) {
			r := newRig(t, simtest.Roomy(kind, 40))
			r.run(resource.TestStep{Config: r.group("size = 100"), ConfigPlanChecks: resource.ConfigPlanChecks{
				PostApplyPreRefresh: []plancheck.PlanCheck{afterPlan(func() { r.TakeCalls() })},
				PostApplyPostRefresh: []plancheck.PlanCheck{afterPlan(func() {
					if calls := r.TakeCalls(); len(calls) == 0 || len(calls) > 8 || sim.Count(calls, sim.Auth, sim.Read) != len(calls) {
						t.Errorf("want 1 to 8 calls, all reads; got %+v", calls)
					}
				})},
			}})
		})
	}
}
