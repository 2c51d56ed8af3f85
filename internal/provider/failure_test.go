package provider

import (
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/hashicorp/terraform-plugin-testing/helper/resource"
	"github.com/hashicorp/terraform-plugin-testing/statecheck"

	"github.com/zoned/terraform-provider-zoned/internal/testing/clitest"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/maasapi"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/novaapi"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

func TestOutageForOneNewMachineCostsOnlyThatMachine(t *testing.T) {
	r := newRig(t, simtest.Roomy(simtest.MAAS, 1))
	pins := []string{"zones=z1", "zones=z2", "zones=z3"}
	grown := func(timeout string) string { return r.group(members(pins...), `timeouts { update = "`+timeout+`" }`) }
	r.run(
		resource.TestStep{Config: r.group(members(pins[0])), ConfigStateChecks: r.spread("1")},
		resource.TestStep{
			PreConfig: func() {
				r.SetScript(func(c sim.Call) sim.Fault {
					if c.Op != sim.Read && strings.Contains(c.Text, "h00002") {
						return sim.Outage
					}
					return sim.None
				})
			},
			Config: grown("10s"), ExpectError: says("has 2 of 3 machines running", "2:", "503"),
		},
		resource.TestStep{
			PreConfig: func() {
				r.SetScript(nil)
				r.TakeCalls()
			},
			Config: grown("5m"),
			ConfigStateChecks: append(r.spread("1/1/1"), attributes(web, func(clitest.Group) {
				calls := r.TakeCalls()
				equal(t, "allocations and releases", []int{sim.Count(calls, sim.Launch), sim.Count(calls, sim.Delete)}, []int{1, 0})
			})),
		},
	)
}

func TestLaunchWhoseReplyIsLostBuildsNoSecondMachine(t *testing.T) {
	onEveryCloud(t, func(r *rig) {
		r.SetScript(sim.FirstCalls(2, sim.Launch, sim.LostReply))
		r.run(resource.TestStep{Config: r.group("size = 3"), ConfigStateChecks: append(r.spread("1/1/1"), attributes(web, func(clitest.Group) {
			r.Do(func(w *sim.World) { equal(r, "machines ever launched", len(w.Machines), 3) })
		}))})
	})
}

func TestOnlyAFailedMachineIsRebuiltAndDestroyRemovesAll(t *testing.T) {
	onEveryCloud(t, func(r *rig) {
		config := r.group("size = 3")
		r.run(resource.TestStep{Config: config, ConfigStateChecks: r.spread("1/1/1")}, resource.TestStep{
			PreConfig: r.setPhase(map[string]sim.Phase{"web-0": sim.Failed, "web-1": sim.Stopped, "web-2": sim.Odd}),
			Config:    config,
			ConfigStateChecks: r.check(func(g clitest.Group) {
				equal(r, "rebuilt", r.rebuilt(g), []string{"web-0"})
				equal(r, "stopped", g.Keys("stopped"), []string{"web-1", "web-2"})
				equal(r, "healthy", g.Healthy, false)
			}),
		})
	})
}

func TestInstanceThatReadsDoNotShowYetIsAwaited(t *testing.T) {
	r := roomy(t, simtest.AWS)
	r.Do(func(w *sim.World) { w.LagReads = 3 })
	r.run(resource.TestStep{Config: r.group("size = 3"), ConfigStateChecks: append(r.spread("1/1/1"), attributes(web, func(clitest.Group) {
		equal(t, "RunInstances calls", sim.Count(r.TakeCalls(), sim.Launch), 3)
	}))})
}

func TestTokenThatExpiresInMidApplyIsRenewed(t *testing.T) {
	r := roomy(t, simtest.OpenStack)
	var once sync.Once
	r.SetScript(func(c sim.Call) sim.Fault {
		if c.Op == sim.Launch {
			once.Do(func() {
				r.Nova.ExpireTokens()
				r.TakeCalls()
			})
		}
		return sim.None
	})
	r.run(resource.TestStep{Config: r.group("size = 3"), ConfigStateChecks: append(r.spread("1/1/1"), attributes(web, func(clitest.Group) {
		equal(t, "logins since the first launch", sim.Count(r.TakeCalls(), sim.Auth), 1)
	}))})
}

func TestWaitThatEndsLeavesAPendingMachineAndTheNextApplyResumes(t *testing.T) {
	r := roomy(t, simtest.MAAS)
	r.Do(func(w *sim.World) { w.Zone("z3").Hung = true })
	config := func(update string) string {
		return r.group(members("zones=z1", "zones=z3"), "timeouts {\n create = \"10s\"\n update = \""+update+"\"\n}")
	}
	r.run(resource.TestStep{
		Config: config("5m"), ExpectNonEmptyPlan: true,
		ConfigStateChecks: r.check(func(g clitest.Group) {
			equal(t, "pending", g.Keys("pending"), []string{"1"})
			contains(t, "the error", g.Machines["1"].Error, g.Machines["1"].ID, "still building")
		}),
	}, resource.TestStep{
		// The boot ends only once the apply is polling for it.
		PreConfig: func() {
			r.TakeCalls()
			r.SetScript(func(c sim.Call) sim.Fault {
				if strings.Contains(c.Text, "id="+r.previous.Machines["1"].ID) && !strings.Contains(c.Text, r.previous.Machines["0"].ID) {
					r.Do(func(w *sim.World) { w.Zone("z3").Hung = false })
				}
				return sim.None
			})
		},
		Config: config("5m"),
		ConfigStateChecks: append(r.spread("1/1"), attributes(web, func(clitest.Group) {
			equal(t, "writes", sim.Count(r.TakeCalls(), sim.Launch, sim.Start, sim.Delete), 0)
		})),
	})
}

func TestFailedBootIsRemovedAndTriedElsewhere(t *testing.T) {
	onEveryCloud(t, func(r *rig) {
		r.Do(func(w *sim.World) { w.Zone("z1").FailBoots = 100 })
		r.run(resource.TestStep{Config: r.group("size = 3"), ConfigStateChecks: append(r.spread("2/1"), attributes(web, func(g clitest.Group) {
			equal(r, "machines in z1", g.ZoneCounts["z1"], 0)
			equal(r, "one was planned for z1", slices.ContainsFunc(g.Keys(""), func(key string) bool { return g.Machines[key].PlannedZone == "z1" }), true)
		}))})
	})
}

func TestHostThatFailedIsSteeredRoundInTheNextApply(t *testing.T) {
	r := roomy(t, simtest.MAAS)
	r.Do(func(w *sim.World) { w.Host("z1-node2").Cores, w.Host("z1-node2").FailBoots = 2, 100 })
	config := r.group(members("zones=z1", "zones=z2"), "max_attempts = 1", "min_healthy = 1")
	r.run(resource.TestStep{
		Config: config, ExpectNonEmptyPlan: true,
		ConfigStateChecks: r.check(func(g clitest.Group) {
			equal(t, "tainted", g.Keys("tainted"), []string{"0"})
			equal(t, "healthy", g.Healthy, true)
			contains(t, "the error", g.Machines["0"].Error, "z1-node2", "in z1", "timed out")
		}),
	}, resource.TestStep{Config: config, ConfigStateChecks: r.spread("1/1")})
}

func TestCreateThatBuildsNothingSavesNothing(t *testing.T) {
	onEveryCloud(t, func(r *rig) {
		r.run(resource.TestStep{Config: r.group("size = 2", `image = "broken"`, "max_attempts = 2"), ExpectError: says("No machine could be built", "web-0:", " in z")},
			resource.TestStep{
				PreConfig: func() {
					equal(r, "what is left", r.Remains(), nil)
					r.Do(func(w *sim.World) { equal(r, "boots", len(w.Machines), 4) })
				},
				Config: r.group("size = 2"), ConfigStateChecks: r.spread("1/1"),
			})
	})
}

func TestQuotaStopsWithTheCloudsMessageAndLosesNothing(t *testing.T) {
	for kind, message := range map[simtest.Kind]string{simtest.OpenStack: "Quota exceeded for instances", simtest.AWS: "LimitExceeded"} {
		t.Run(string(kind), func(t *testing.T) {
			r := roomy(t, kind)
			config := r.group("size = 3")
			r.run(resource.TestStep{
				PreConfig: r.world(func(w *sim.World) { w.Quota = 2 }), Config: config, ExpectNonEmptyPlan: true,
				ConfigStateChecks: r.check(func(g clitest.Group) {
					equal(t, "launches", sim.Count(r.TakeCalls(), sim.Launch), 3)
					equal(t, "running", len(g.Keys("running")), 2)
					contains(t, "the error", g.Machines[g.Keys("tainted")[0]].Error, message)
				}),
			}, resource.TestStep{PreConfig: r.world(func(w *sim.World) { w.Quota = 0 }), Config: config, ConfigStateChecks: r.spread("1/1/1")})
		})
	}
}

func TestServerThatLandsInTheWrongZoneIsNotKept(t *testing.T) {
	r := roomy(t, simtest.OpenStack)
	r.Nova.Configure(func(s *novaapi.Settings) { s.LandsIn = map[string]string{"z1": "z3"} })
	r.run(resource.TestStep{Config: r.group("size = 2", `zones = ["^z3"]`), ConfigStateChecks: r.check(func(g clitest.Group) {
		equal(t, "the spread", g.Spread("z1", "z2", "z3"), "0/2/0")
	})})
}

func TestRemovalThatFailsIsRetiringUntilAnApplyFinishesIt(t *testing.T) {
	r := roomy(t, simtest.MAAS)
	power := func(bad bool) func() {
		return func() { r.MAAS.SetQuirks(r.previous.Machines["web-1"].ID, maasapi.Quirks{BadPower: bad}) }
	}
	retiring := func(want ...string) []statecheck.StateCheck {
		return []statecheck.StateCheck{attributes(web, func(g clitest.Group) { equal(t, "retiring", g.Retiring, want) })}
	}
	shrunk := func(timeout string) string { return r.group("size = 1", `timeouts { update = "`+timeout+`" }`) }
	r.run(
		resource.TestStep{Config: r.group("size = 2"), ConfigStateChecks: r.spread("1/1")},
		resource.TestStep{PreConfig: power(true), Config: shrunk("8s"), ExpectError: says("Some machines were not removed")},
		resource.TestStep{RefreshState: true, ExpectNonEmptyPlan: true, Check: resource.TestCheckResourceAttr(web, "retiring.#", "1")},
		resource.TestStep{PreConfig: power(false), Config: shrunk("5m"), ConfigStateChecks: append(retiring(), r.spread("1")...)},
	)
}

func TestHostTakenByAnotherUserIsLeftAlone(t *testing.T) {
	r := roomy(t, simtest.MAAS)
	r.Owner = "admin" // An admin's key could release it.
	config := r.group("size = 2")
	r.run(resource.TestStep{Config: config, ConfigStateChecks: r.spread("1/1")}, resource.TestStep{
		PreConfig: r.world(func(w *sim.World) {
			id := r.previous.Machines["web-0"].ID
			w.Machine(id).Phase = sim.Gone
			w.Boot(w.Add(sim.Machine{Owner: "bob"}, w.Host(id)))
		}),
		Config: config, ConfigStateChecks: r.spread("1/1", "web-0"),
	})
	equal(t, "what bob has", len(r.As("bob").Remains()), 1)
}
