package maas

import (
	"strings"
	"testing"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/constraints"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/maasapi"
)

func (r *rig) appraise(c cloud.Candidate) cloud.Appraisal {
	r.Helper()
	appraisals, err := r.Appraise(r.Context(), []cloud.Candidate{c})
	if err != nil {
		r.Fatal(err)
	}
	return appraisals[0]
}

// wantOne checks that there is one text and that it has the words or, for no words, that there is none.
func (r *rig) wantOne(noun string, texts []string, words string) {
	r.Helper()
	if len(texts) != min(len(words), 1) || !strings.Contains(strings.Join(texts, ""), words) {
		r.Errorf("the %s are %q, want %q", noun, texts, words)
	}
}

func TestAppraiseComparesAMachineWithItsSpec(t *testing.T) {
	quirks := func(q maasapi.Quirks) func(*rig) { return func(r *rig) { r.front.SetQuirks(r.foreign(), q) } }
	deployed := func(edit func(*maasapi.Foreign)) func(*rig) { return func(r *rig) { r.foreign(edit) } }
	running := func(image string) func(*rig) { return deployed(func(f *maasapi.Foreign) { f.Image = image }) }
	const jammy = "image-id=jammy "
	for name, tt := range map[string]struct {
		build           func(*rig)
		constraints     string
		settings        Settings
		refusal, caveat string
	}{
		"all met": {
			constraints: "image-id=22.04 tags=compute spaces=internal arch=amd64 cores=4 mem=8G root-disk=90G",
			settings:    Settings{Pool: "default", HWEKernel: "ga-22.04", KeepHost: true},
		},
		"cores":      {constraints: jammy + "cores=8", refusal: "with 4 cores, and the group asks for a host that has 8"},
		"tag":        {constraints: jammy + "tags=^compute", refusal: "with tag compute"},
		"space":      {constraints: jammy + "spaces=dmz", refusal: "without space dmz"},
		"pool":       {constraints: jammy, settings: Settings{Pool: "gold"}, refusal: "in pool default"},
		"image":      {constraints: "image-id=noble", refusal: "runs ubuntu/jammy, and the group asks for noble"},
		"kernel":     {constraints: jammy, settings: Settings{HWEKernel: "hwe-22.04"}, caveat: "its kernel is ga-22.04"},
		"default":    {},
		"no default": {build: running("focal"), caveat: "runs ubuntu/focal, and the group names no image"},
		"custom": {
			build:       func(r *rig) { r.front.AddImage("custom", "rocky9"); running("rocky9")(r) },
			constraints: "image-id=rocky",
		},
		"locked": {
			build:   func(r *rig) { r.edit(r.foreign(), func(m *sim.Machine) { m.Locked = true }) },
			refusal: "locked",
		},
		"powered off": {build: func(r *rig) { r.setPhase(r.foreign(), sim.Stopped) }},
		"rescue mode": {build: quirks(maasapi.Quirks{Status: maasapi.RescueMode}), refusal: "its status is Rescue mode"},
		"VM":          {build: quirks(maasapi.Quirks{Virtual: true}), caveat: "deletes on release"},
		"ephemeral":   {build: deployed(by(maasapi.Ephemeral)), caveat: "runs from memory"},
		"enrolled":    {build: deployed(by(maasapi.Enrolled)), caveat: "may need commissioning"},
		"Juju's": {
			build:  deployed(func(f *maasapi.Foreign) { f.Annotations = map[string]string{"juju-model-uuid": "1234"} }),
			caveat: "Juju allocated it, and can still release it",
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulateVersion(t, maasapi.V34, func(r *rig) {
				if tt.build == nil {
					r.front.AddForeign(maasapi.User, "z1", "jammy")
				} else {
					tt.build(r)
				}
				wanted, err := constraints.Parse(tt.constraints)
				if err != nil {
					r.Fatal(err)
				}
				began := time.Now()
				a := r.appraise(cloud.Candidate{ID: "h1", Spec: cloud.Spec{Constraints: wanted.Value(), Settings: tt.settings}})
				r.wantOne("refusals", a.Refusals, tt.refusal)
				r.wantOne("caveats", a.Caveats, tt.caveat)
				if a.Machine.Zone != "z1" || a.Machine.Marks != (cloud.Marks{}) || time.Since(began) > 0 {
					r.Errorf("Appraise = %+v after %s", a.Machine, time.Since(began))
				}
			})
		})
	}
}

func TestAppraiseDoesNotRefuseAnImageThatMAASDoesNotKnow(t *testing.T) {
	simulate(t, func(r *rig) {
		a := r.appraise(candidateFor(r.foreign(by(maasapi.Enrolled), func(f *maasapi.Foreign) { f.Image = "" })))
		if len(a.Refusals) > 0 || !strings.Contains(strings.Join(a.Caveats, ""), "does not say which image") {
			r.Errorf("Appraise = %+v", a)
		}
	})
}

func TestAppraiseTakesIDsAsPeopleTypeThem(t *testing.T) {
	const oldID = "node-0c9a3b52-7d1e-11e5-8f4a-00163e7b1c2d"
	simulate(t, func(r *rig) {
		r.foreign()
		r.foreign(func(f *maasapi.Foreign) { f.Owner = "bob" })
		r.fleet.Do(func(w *sim.World) { w.Hosts = append(w.Hosts, newHost(oldID, "z1")) })
		r.foreign()
		for written, id := range map[string]string{"h1": "h1", oldID: oldID} {
			if m := r.appraise(candidateFor(written)).Machine; m.ID != id || m.State != cloud.Running {
				r.Errorf("Appraise(%q) = %+v", written, m)
			}
		}

		wantGone := func(written, says string) {
			m := r.appraise(candidateFor(written)).Machine
			if m.State != cloud.Gone || !strings.Contains(m.Fault.Error(), says) {
				r.Errorf("Appraise(%.20q) = %+v, want it to say %q", written, m, says)
			}
		}
		wantGone("node-h1", "use its system ID, h1")
		wantGone("node-h1.maas", "use its system ID, h1")
		wantGone("h2", "that user's API key")
		wantGone("h3", "nobody owns node-h3, which is Ready")
		for _, written := range []string{"", ".", "../zones", "h1&id=h2", "h1,h2", "*", "\x00", strings.Repeat("x", 9000)} {
			wantGone(written, "no machine with that system ID")
		}
		r.Driver = r.driverFor("admin")
		wantGone("h2", "belongs to bob")
	})
}

func TestAppraiseShowsTheMarksThatCountAndOnlyReads(t *testing.T) {
	simulate(t, func(r *rig) {
		for _, m := range []cloud.Machine{r.running("h3"), r.adopted()} {
			got := r.appraise(candidateFor(m.ID)).Machine
			if got.Marks != m.Marks || got.Serial != m.Serial || got.Adopted != m.Adopted {
				r.Errorf("Appraise = %+v, want %+v", got, m)
			}
		}
		if calls := r.fleet.TakeCalls(); sim.Count(calls, sim.Read) != len(calls) {
			r.Errorf("calls = %v", calls)
		}
	})
}

func TestAppraiseFailsAsAWholeInAnOutage(t *testing.T) {
	simulate(t, func(r *rig) {
		c := candidateFor(r.foreign())
		r.fleet.SetScript(always(sim.Outage, sim.Read))
		_, err := r.Appraise(r.Context(), []cloud.Candidate{c})
		wantError(r.T, err, cloud.Transient, "", "read the machines to adopt")
	})
}
