package maas

import (
	"context"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/maasapi"
)

var usersOwn = map[string]string{"team": "blue"}

// foreign deploys jammy on the first free host of z1 as another tool would, unless edits say otherwise.
func (r *rig) foreign(edits ...func(*maasapi.Foreign)) string {
	f := maasapi.Foreign{Owner: maasapi.User, Zone: "z1", Image: "jammy", AgentName: "other", Annotations: usersOwn}
	for _, edit := range edits {
		edit(&f)
	}
	return r.front.Deploy(f)
}

func candidateFor(id string) cloud.Candidate {
	c := cloud.Candidate{ID: id, Marks: requestFor(strings.ToLower(id)).Marks}
	c.Spec.Constraints.ImageID = "jammy"
	return c
}

func (r *rig) adoptAll(ctx context.Context, candidates ...cloud.Candidate) ([]cloud.Machine, []error) {
	machines := make([]cloud.Machine, len(candidates))
	errs := make([]error, len(candidates))
	r.Adopt(ctx, candidates, func(i int, m cloud.Machine, err error) {
		machines[i] = m
		errs[i] = err
	})
	return machines, errs
}

func (r *rig) adopt(c cloud.Candidate) (cloud.Machine, error) {
	machines, errs := r.adoptAll(r.Context(), c)
	return machines[0], errs[0]
}

// adopted adopts a foreign machine, and goes on as a new process.
func (r *rig) adopted(edits ...func(*maasapi.Foreign)) cloud.Machine {
	r.Helper()
	m, err := r.adopt(candidateFor(r.foreign(edits...)))
	if err != nil {
		r.Fatal(err)
	}
	r.Driver = r.driverFor(maasapi.User)
	return m
}

func (r *rig) disown(m cloud.Machine) error {
	return r.Disown(r.Context(), m.Marks.GroupID, []string{m.ID})[0]
}

// annotations returns those of h1.
func (r *rig) annotations() (a map[string]string) {
	r.edit("h1", func(m *sim.Machine) { a = maps.Clone(m.Meta) })
	return a
}

// wantAnnotations checks those of h1.
func (r *rig) wantAnnotations(want map[string]string) {
	r.Helper()
	if got := r.annotations(); !maps.Equal(got, want) {
		r.Errorf("the annotations are %v, want %v", got, want)
	}
}

// Machines outlive releases of the provider, so this format must never change.
func TestStoredMarksOfAnAdoption(t *testing.T) {
	simulate(t, func(r *rig) {
		c := candidateFor(r.foreign())
		c.Marks.Trigger = "11223344"
		m, err := r.adopt(c)
		if err != nil || m.ID != "h1" || m.Marks != c.Marks || !m.Adopted || m.State != cloud.Running {
			r.Fatalf("Adopt = %+v, %v", m, err)
		}
		r.wantCalls("machines", "events", "set_workload_annotations", "machines")
		r.wantAnnotations(map[string]string{
			"zoned-group": "web", "zoned-id": "0123456789abcdef", "zoned-key": "web-h1", "zoned-spec": "0123456789ab",
			"zoned-trigger": "11223344", "zoned-serial": m.Serial, "zoned-adopted": "1000001", "zoned-installation": "1",
			"team": "blue",
		})
	})
}

func TestAdoptingAgainReplacesTheMarksAndKeepsTheSerial(t *testing.T) {
	simulate(t, func(r *rig) {
		c := candidateFor(r.foreign())
		c.Marks.Trigger = "11223344"
		first, _ := r.adopt(c)
		c.Marks = cloud.Marks{Group: "web", GroupID: "fedcba9876543210", Key: "other", Spec: "aabbccddeeff"}
		if m, err := r.adopt(c); err != nil || m.Marks != c.Marks || m.Serial != first.Serial {
			r.Errorf("Adopt = %+v, %v after %+v", m, err, first)
		}
	})
}

func TestAdoptingOnARepairedHostReplacesTheOldMarks(t *testing.T) {
	for name, before := range map[string]func(*rig) cloud.Machine{
		"launched": (*rig).repaired,
		"adopted":  func(r *rig) cloud.Machine { m := r.adopted(); r.repair(); return m },
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(r *rig) {
				old := before(r)
				c := candidateFor(r.foreign())
				if a := r.appraise(c); a.Machine.Marks != (cloud.Marks{}) || a.Machine.Adopted || len(a.Refusals) > 0 {
					r.Errorf("Appraise = %+v", a)
				}
				if m, err := r.adopt(c); err != nil || m.Marks != c.Marks || m.Serial == old.Serial {
					r.Errorf("Adopt = %+v, %v", m, err)
				}
			})
		})
	}
}

func TestAdoptAndDisownSurvivePassingFaults(t *testing.T) {
	eachFault(t, []sim.Op{sim.Read, sim.Mark}, func(r *rig, op sim.Op, fault sim.Fault) {
		c := candidateFor(r.foreign())
		r.fleet.SetScript(sim.FirstCalls(2, op, fault))
		m, err := r.adopt(c)
		if err != nil || m.Marks != c.Marks || m.Serial != r.annotations()[markSerial] {
			r.Fatalf("Adopt = %+v, %v", m, err)
		}
		r.fleet.SetScript(sim.FirstCalls(2, op, fault))
		if err := r.disown(m); err != nil {
			r.Error(err)
		}
		time.Sleep(time.Minute)
		r.wantAnnotations(usersOwn)
	})
}

func TestAdoptDoesNotBelieveThatAnInstalledMachineHasNoEvents(t *testing.T) {
	simulate(t, func(r *rig) {
		c := candidateFor(r.foreign())
		asked := 0
		r.fleet.SetScript(func(call sim.Call) sim.Fault {
			if call.Name == "events" {
				asked++
			}
			return map[bool]sim.Fault{true: sim.Empty}[call.Name == "events" && asked == 1]
		})
		if _, err := r.adopt(c); err != nil || r.annotations()[markAdopted] == "0" {
			r.Errorf("Adopt = %v, and stored %v", err, r.annotations())
		}
	})
}

func TestAdoptionWhoseRepliesAreAllLostCanBeUndone(t *testing.T) {
	simulate(t, func(r *rig) {
		c := candidateFor(r.foreign())
		r.fleet.SetScript(always(sim.LostReply, sim.Mark))
		_, err := r.adopt(c)
		wantError(r.T, err, cloud.Transient, "", "adopt h1")
		r.fleet.SetScript(nil)
		if err := r.disown(cloud.Machine{ID: "h1", Marks: c.Marks}); err != nil {
			r.Error(err)
		}
		r.wantAnnotations(usersOwn)
	})
}

func TestAdoptNoticesWhatHappensMeanwhile(t *testing.T) {
	redeploy := func(r *rig) { r.fleet.Do(func(w *sim.World) { r.front.Reuse(w, w.Host("h1"), "") }) }
	for name, tt := range map[string]struct {
		happen func(*rig)
		says   string
	}{
		"locked":     {func(r *rig) { r.edit("h1", func(m *sim.Machine) { m.Locked = true }) }, "unlock it"},
		"released":   {func(r *rig) { r.setPhase("h1", sim.Gone) }, "was released while"},
		"redeployed": {redeploy, "lost its new marks"},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(r *rig) {
				c := candidateFor(r.foreign())
				r.onFirst(sim.Mark, func() { tt.happen(r) })
				_, err := r.adopt(c)
				wantError(r.T, err, cloud.Denied, "", tt.says)
				if got := r.list(); len(got) > 0 {
					r.Errorf("the group has %+v", got)
				}
			})
		})
	}
}

func TestAdoptLosesARaceToALaterWrite(t *testing.T) {
	simulate(t, func(r *rig) {
		c := candidateFor(r.foreign())
		r.fleet.SetScript(func(sim.Call) sim.Fault {
			if r.annotations()[markGroup] != "" {
				r.edit("h1", func(m *sim.Machine) { m.Meta[markGroup], m.Meta[markGroupID] = "db", "fedcba9876543210" })
			}
			return sim.None
		})
		_, err := r.adopt(c)
		wantError(r.T, err, cloud.Denied, "", "of group db at the same time")
		if err := r.disown(cloud.Machine{ID: "h1", Marks: c.Marks}); err != nil || r.annotations()[markGroup] != "db" {
			r.Errorf("Disown = %v, and left %v", err, r.annotations())
		}
	})
}

func TestAdoptReadsInBulkAndBeginsNoMoreOnceCancelled(t *testing.T) {
	simulateVersion(t, maasapi.V34, func(r *rig) {
		r.front.Lean = true
		var candidates []cloud.Candidate
		for range r.addHosts(3 * adoptionBatch) {
			candidates = append(candidates, candidateFor(r.foreign()))
		}
		if _, err := r.Appraise(r.Context(), candidates); err != nil {
			r.Fatal(err)
		}
		r.wantCalls("machines", "boot-resources")

		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		r.onFirst(sim.Mark, cancel)
		machines, errs := r.adoptAll(ctx, candidates...)
		adopted := cloud.Keep(machines, func(m cloud.Machine) bool { return m.Adopted })
		if len(adopted) == 0 || len(adopted) > workers || len(r.list()) != len(adopted) || errs[len(errs)-1] == nil {
			r.Errorf("%d were adopted, and %d are listed", len(adopted), len(r.list()))
		}

		r.fleet.TakeCalls()
		r.adoptAll(r.Context(), candidates...)
		lists := cloud.Keep(r.fleet.TakeCalls(), func(c sim.Call) bool { return c.Name == "machines" })
		if len(lists) != 6 || len(r.list()) != len(candidates) {
			r.Errorf("%d lists adopted %d machines", len(lists), len(r.list()))
		}
	})
}

func TestDisownLeavesAloneWhatTheGroupDidNotAdopt(t *testing.T) {
	simulate(t, func(r *rig) {
		launched := r.running("h3")
		m := r.adopted()
		unmarked := r.foreign()
		errs := r.Disown(r.Context(), m.Marks.GroupID, []string{launched.ID, unmarked, "gone", "a&b=%"})
		errs = append(errs, r.Disown(r.Context(), "fedcba9876543210", []string{m.ID})...)
		failures := cloud.Keep(errs, func(err error) bool { return err != nil })
		if writes := sim.Count(r.fleet.TakeCalls(), sim.Mark, sim.Delete); len(failures) > 0 || writes > 0 {
			r.Errorf("Disown = %v, with %d writes", errs, writes)
		}
	})
}

func TestDisownSaysThatAMachineIsLocked(t *testing.T) {
	simulate(t, func(r *rig) {
		m := r.adopted()
		r.onFirst(sim.Mark, func() { r.edit("h1", func(m *sim.Machine) { m.Locked = true }) })
		wantError(r.T, r.disown(m), cloud.Denied, "", "machine unlock h1")
	})
}
