package openstack

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/novaapi"
)

func triggered(req *cloud.Request) { req.Marks.Trigger = "01234567" }

func inOtherGroup(req *cloud.Request) { req.Marks.Group, req.Marks.GroupID = "db", otherGroupID }

func TestAdoptionMarksAreAStoredFormat(t *testing.T) {
	run(t, func(r *rig) {
		id := r.byHand(r.onRootVolume(10, true), func(b *createBody) {
			b.Server.Tags, b.Server.Metadata = []string{"pet"}, map[string]string{"team": "shop"}
		})
		perZone := withSettings(func(s *Settings) { *s = Settings{ZoneNetworks: map[string][]string{"az1": {"private"}}} })
		c := candidate(id, triggered, perZone)
		subnet := r.appraise(c).Machine.Subnet
		adopted := r.adopt(c)

		s := r.read(id)
		equal(t, "tags", s.Tags, []string{"pet", "zoned-group-4b5e57f6eb2f42b9039b3d1e13929295"})
		equal(t, "metadata", s.Metadata, map[string]string{
			"team": "shop", "zoned:adopted": id, "zoned:group": "web", "zoned:group_id": testGroupID, "zoned:key": "web-0",
			"zoned:spec": "0123456789ab", "zoned:trigger": "01234567", "zoned:zone": "az1",
			"zoned:image": novaapi.ID("image", "debian"), "zoned:networks": networksFingerprint("az1", []string{"private"}),
		})
		equal(t, "how many marks it has", len(s.Metadata)-1, maxMarks)

		r.Driver = r.newDriver(novaapi.User)
		equal(t, "the group in another process", r.list(), []cloud.Machine{adopted})
		equal(t, "marks", adopted.Marks, c.Marks)
		equal(t, "what it is", []any{adopted.Adopted, adopted.Serial, adopted.State, adopted.ImageID, adopted.Subnet},
			[]any{true, id, cloud.Running, novaapi.ID("image", "debian"), subnet})
		moved := Settings{ZoneNetworks: map[string][]string{"az1": {"cramped"}}}
		equal(t, "its subnet is allowed before and after an edit",
			[]bool{c.Spec.AllowsSubnet(subnet), moved.AllowsSubnet(subnet)}, []bool{true, false})
	})
}

func TestAdoptedServersAreRelabelledFencedAndDeleted(t *testing.T) {
	run(t, func(r *rig) {
		r.adopt(candidate(r.foreign()))
		r.Driver = r.newDriver(novaapi.User)
		r.ok(r.Relabel(r.Context(), r.list(), cloud.Labels{"env": "prod"}, nil)...)
		m := r.list()[0]
		equal(t, "labels", m.Labels, cloud.Labels{"env": "prod", "team": "shop"})
		r.ok(r.Delete(r.Context(), []cloud.Deletion{{Machine: m, Fence: true}}, nil)...)
		r.wantEmpty()
	})
}

func TestWhatCameWithAnAdoptedServerOutlivesIt(t *testing.T) {
	run(t, func(r *rig) {
		var made portReply
		body := portBody{Port: portFields{NetworkID: novaapi.ID("network", "private"), Name: "legacy"}}
		r.ok(r.api.do(r.Context(), request{service: neutron, method: http.MethodPost, path: "ports", body: body, reply: &made}))
		id := r.byHand(r.onRootVolume(10, false), func(b *createBody) { b.Server.Networks = []networkChoice{{Port: made.Port.ID}} })
		r.giveFloatingIP(id)
		c := candidate(id, withFloatingIP, r.constrained("root-disk-source=volume"))
		r.wantClauses("caveats", r.appraise(c).Caveats,
			"root volume does not go with it", "floating IP stays yours", "port that was made apart")

		m := r.adopt(c)
		equal(t, "attachments", m.Attachments, nil)
		r.remove(m)
		r.ExpectLeftovers(testGroupID)
		r.ok(r.Release(r.Context(), testGroupID))
		r.wantClauses("leftovers", r.front.Leftovers(), "floating IP "+m.PublicIP, "ready-made port", "available")
	})
}

func TestAnAdoptedServerIsOwedNoFloatingIP(t *testing.T) {
	run(t, func(r *rig) {
		r.wantState(r.adopt(candidate(r.foreign(), withFloatingIP)), cloud.Running)
	})
}

func TestAdoptReplacesEarlierMarks(t *testing.T) {
	t.Run("of an adoption", func(t *testing.T) {
		run(t, func(r *rig) {
			id := r.foreign()
			r.adopt(candidate(id, inOtherGroup, triggered))
			equal(t, "marks", r.adopt(candidate(id)).Marks, member(0).Marks)
			equal(t, "tags", r.read(id).Tags, []string{novaapi.ForeignTag, groupTag("web")})
			r.ok(r.Disown(r.Context(), testGroupID, []string{id})...)
			r.wantAsForeign(id)
		})
	})
	t.Run("of a launch", func(t *testing.T) {
		run(t, func(r *rig) {
			launched, err := r.Attach(r.Context(), r.startAll(member(0, inOtherGroup, withFloatingIP))[0])
			r.ok(err)
			m := r.adopt(candidate(launched.ID))
			s := r.read(m.ID)
			equal(t, "tags", s.Tags, []string{groupTag("web")})
			equal(t, "marks of the launch", s.Metadata[markSerial]+s.Metadata[markFloatingNetwork]+s.Metadata[markFloatingIP], "")
			r.remove(m)
			equal(t, "leftovers", r.front.Leftovers(), []string{"floating IP " + launched.PublicIP})
		})
	})
}

func TestACopyOfAnAdoptedServerIsNobodys(t *testing.T) {
	run(t, func(r *rig) {
		original := r.read(r.adopt(candidate(r.foreign())).ID)
		id := r.byHand(func(b *createBody) { b.Server.Metadata, b.Server.Tags = original.Metadata, original.Tags })
		equal(t, "the group", idsIn(r.list()), []string{original.ID})
		m := r.look(cloud.Machine{ID: id})
		equal(t, "the copy", []any{m.Marks, m.Adopted, m.Serial}, []any{cloud.Marks{}, false, ""})
		equal(t, "the copy is adopted", r.adopt(candidate(id)).Adopted, true)
	})
}

func TestDisownLeavesOthersAlone(t *testing.T) {
	run(t, func(r *rig) {
		ids := []string{
			r.start(member(0)).ID, r.adopt(candidate(r.foreign(), inOtherGroup)).ID, r.foreign(),
			novaapi.ID("server", "gone"), "../flavors",
		}
		r.fleet.TakeCalls()
		r.ok(r.Disown(r.Context(), testGroupID, ids)...)
		equal(t, "changes", sim.Count(r.fleet.TakeCalls(), sim.Mark, sim.Delete), 0)
	})
}

func TestDisownGoesOnPastACellThatIsDown(t *testing.T) {
	run(t, func(r *rig) {
		ids := []string{r.front.AddForeign(novaapi.User, "az2", "debian"), r.foreign()}
		r.adopt(candidate(ids[0]))
		r.adopt(candidate(ids[1]))
		r.front.Configure(func(s *novaapi.Settings) { s.CellDown["az2"] = true })
		errs := r.Disown(r.Context(), testGroupID, ids)
		wantError(t, errs[0], cloud.Transient, "cell")
		r.ok(errs[1])
		r.wantAsForeign(ids[1])

		_, err := r.Appraise(r.Context(), []cloud.Candidate{candidate(ids[0])})
		wantError(t, err, cloud.Transient, "cell")
	})
}

func TestAKillAtAnyWriteOfAnAdoptionCanBeMended(t *testing.T) {
	const writes = 2 + 8 // of Adopt, and then of Disown
	for n := range writes {
		for _, next := range []string{"adopt", "disown"} {
			t.Run(fmt.Sprint(next, " after ", n), func(t *testing.T) {
				run(t, func(r *rig) {
					id := r.foreign()
					c := candidate(id, triggered)
					ctx, kill := context.WithCancel(r.Context())
					defer kill()
					seen := 0
					r.fleet.SetScript(func(call sim.Call) sim.Fault {
						if call.Op == sim.Mark {
							seen++
						}
						if seen > n {
							kill()
							return sim.Drop
						}
						return sim.None
					})
					r.Adopt(ctx, []cloud.Candidate{c}, func(int, cloud.Machine, error) {})
					wantError(t, r.Disown(ctx, testGroupID, []string{id})[0], cloud.Transient)
					r.fleet.SetScript(nil)

					r.Driver = r.newDriver(novaapi.User)
					a := r.appraise(c)
					equal(t, "it passes for launched", a.Machine.Marks != cloud.Marks{} && !a.Machine.Adopted, false)
					equal(t, "refusals", a.Refusals, nil)
					if next == "adopt" {
						adopted := r.adopt(c)
						equal(t, "the group", r.list(), []cloud.Machine{adopted})
					}
					r.ok(r.Disown(r.Context(), testGroupID, []string{id})...)
					r.wantAsForeign(id)
				})
			})
		}
	}
}

func TestAdoptionOutlastsAFaultInAnyCall(t *testing.T) {
	for _, fault := range append(sim.SpoiltReplies(), sim.Throttle, sim.Outage, sim.LostReply, sim.LateError) {
		t.Run(string(fault), func(t *testing.T) {
			run(t, func(r *rig) {
				r.appraise(candidate(r.foreign())) // The catalogs have tests of their own.
				for n := 1; ; n++ {
					id := r.foreign()
					reached := r.spoilCall(n, fault)
					a := r.appraise(candidate(id))
					equal(t, "refusals and caveats", slices.Concat(a.Refusals, a.Caveats), nil)
					equal(t, "adopted", r.adopt(candidate(id)).Adopted, true)
					r.ok(r.Disown(r.Context(), testGroupID, []string{id})...)
					r.fleet.SetScript(nil)
					r.wantAsForeign(id)
					if !reached.Load() {
						return
					}
				}
			})
		})
	}
}

func tagged(n int) func(*createBody) {
	return func(b *createBody) {
		for i := range n {
			b.Server.Tags = append(b.Server.Tags, fmt.Sprint("tag", i))
		}
	}
}

func TestTheLastTagIsAddedThoughItsReplyIsLost(t *testing.T) {
	run(t, func(r *rig) {
		c := candidate(r.byHand(tagged(maxTags - 1)))
		r.spoilFirst("add tag", sim.LostReply)
		r.adopt(c)
		equal(t, "refusals of a repeat", r.appraise(c).Refusals, nil)
	})
}

func TestAdoptReportsWhatHappensMeanwhile(t *testing.T) {
	for name, test := range map[string]struct {
		before string // the call
		change func(*sim.Machine)
		kind   cloud.ErrorKind
		text   string
	}{
		"locked":  {"update metadata", func(m *sim.Machine) { m.Locked = true }, cloud.Denied, "server unlock"},
		"deleted": {"show server", func(m *sim.Machine) { m.Phase = sim.Gone }, cloud.Invalid, "no longer has"},
		"wiped":   {"add tag", func(m *sim.Machine) { clear(m.Meta) }, cloud.Transient, "does not show the marks"},
		"taken": {"add tag", func(m *sim.Machine) {
			maps.Copy(m.Meta, map[string]string{markGroup: "db", markGroupID: otherGroupID})
		}, cloud.Denied, "of the group db"},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(r *rig) {
				id, sound := r.foreign(), r.foreign()
				r.fleet.SetScript(func(c sim.Call) sim.Fault {
					if c.Name == test.before && strings.Contains(c.Text, id) {
						r.edit(cloud.Machine{ID: id}, test.change)
					}
					return sim.None
				})
				_, errs := r.tryAdopting(candidate(id), candidate(sound))
				wantError(t, errs[0], test.kind, test.text)
				r.ok(errs[1])
				equal(t, "it keeps the tag", slices.Contains(r.read(id).Tags, groupTag("web")), false)
			})
		})
	}
}

func TestManyServersAreReadInBulk(t *testing.T) {
	run(t, func(r *rig) {
		candidates := make([]cloud.Candidate, 100)
		for i := range candidates {
			candidates[i] = candidate(r.byHand(r.onRootVolume(10, true)))
		}
		wantFewReads := func(what string, most int) {
			t.Helper()
			if reads := sim.Count(r.fleet.TakeCalls(), sim.Read); reads > most {
				t.Errorf("%s took %d reads; want at most %d", what, reads, most)
			}
		}
		r.fleet.TakeCalls()
		_, err := r.Appraise(r.Context(), candidates)
		r.ok(err)
		wantFewReads("Appraise", 15)
		machines, errs := r.tryAdopting(candidates...)
		r.ok(errs...)
		wantFewReads("Adopt", 3)
		r.ok(r.Disown(r.Context(), testGroupID, idsIn(machines[:20]))...)
		wantFewReads("Disown", 1)

		r.remove(machines[20:]...)
		polled, err := r.List(r.Context(), cloud.Query{Group: "web", IDs: idsIn(machines[20:]), Poll: true})
		r.ok(err)
		equal(t, "the last is", polled[79].State, cloud.Gone)
		wantFewReads("deleting, though the names are not the group's,", 1)
	})
}

func TestRetainVolume(t *testing.T) {
	setUp := func(r *rig) (cloud.Volume, cloud.Machine) {
		v := r.makeData()
		m := r.adopt(candidate(r.byHand(withDevice(v.ID, notBootable, true))))
		equal(r.T, "doomed volumes", m.DoomedVolumes, []string{v.ID})
		return v, m
	}
	t.Run("keeps it", func(t *testing.T) {
		run(t, func(r *rig) {
			v, m := setUp(r)
			r.spoilFirst("update attachment", sim.LostReply)
			r.ok(r.RetainVolume(r.Context(), v, m.ID))
			r.fleet.TakeCalls()
			r.ok(r.RetainVolume(r.Context(), v, m.ID))
			equal(t, "changes by a repeat", r.sent("update attachment"), 0)
			equal(t, "doomed volumes", r.look(m).DoomedVolumes, nil)
			r.remove(m)
			equal(t, "the volume", r.dataVolumes(v.ID)[0].State, cloud.BelongingFree)
		})
	})
	t.Run("before Ussuri", func(t *testing.T) {
		run(t, func(r *rig) {
			v, m := setUp(r)
			r.front.Configure(func(s *novaapi.Settings) { s.MaxVersion = 79 })
			wantError(t, r.RetainVolume(r.Context(), v, m.ID), cloud.Denied, "Ussuri", "attach it again")
		})
	})
	t.Run("to no effect", func(t *testing.T) {
		run(t, func(r *rig) {
			v, m := setUp(r)
			r.answer(http.MethodPut, "os-volume_attachments", http.StatusAccepted, "")
			wantError(t, r.RetainVolume(r.Context(), v, m.ID), cloud.Transient, "still shows it as on")
		})
	})
}

func TestAnAdoptedServersPoolMemberIsTakenOver(t *testing.T) {
	runWithPool(t, 0, func(r *poolRig) {
		inPools := withSettings(func(s *Settings) { s.Pools = []cloud.Balancer{{Name: "web", Port: 80}, {Name: "later", Port: 80}} })
		serving, shadowed := candidate(r.foreign(), inPools), candidate(r.foreign(), inPools)
		own := r.addByHand("by-hand", r.appraise(serving).Machine.PrivateIP, 80)
		r.setByHand(own, fields{"weight": 5})
		othersMark := memberMark{groupID: otherGroupID, serverID: novaapi.ID("server", "other")}
		others := r.addByHand(othersMark.String(), r.appraise(shadowed).Machine.PrivateIP, 80)
		r.wantClauses("caveats", r.appraise(serving).Caveats, "has a member in the pool web")
		r.wantClauses("caveats", r.appraise(shadowed).Caveats)

		m := r.adopt(serving)
		errs := r.register(m, r.adopt(shadowed))
		r.ok(errs[0])
		wantError(t, errs[1], cloud.Invalid, "not this server's")
		taken := r.members()[0]
		equal(t, "its member", []any{taken.ID, taken.Name, taken.Weight}, []any{own.ID, markFor(m).String(), 5})
		r.ok(r.Deregister(r.Context(), r.query(m)))
		equal(t, "members", r.members(), []novaapi.Member{others})
	})
}
