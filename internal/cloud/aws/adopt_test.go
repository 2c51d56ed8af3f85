package aws

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/ec2api"
)

const (
	otherGroupID = "fedcba9876543210"
	marketParam  = "InstanceMarketOptions.MarketType"
)

type texts = map[string]string

func (r *rig) addForeign(foreign ec2api.Foreign) string {
	return r.front.AddForeignWith(ec2api.Account, "z1", "jammy", foreign)
}

// asWeb names the instances for web-0, web-1 and so on.
func asWeb(spec cloud.Spec, ids ...string) []cloud.Candidate {
	candidates := make([]cloud.Candidate, len(ids))
	for i, req := range web(len(ids), spec, "z1") {
		candidates[i] = cloud.Candidate{ID: ids[i], Marks: req.Marks, Spec: spec}
	}
	return candidates
}

// tryAdopt checks that each candidate is reported once.
func (r *rig) tryAdopt(ctx context.Context, candidates []cloud.Candidate) ([]cloud.Machine, []error) {
	r.Helper()
	return r.reported(len(candidates), func(report func(int, cloud.Machine, error)) { r.driver.Adopt(ctx, candidates, report) })
}

func (r *rig) adopt(candidates []cloud.Candidate) []cloud.Machine {
	r.Helper()
	machines, errs := r.tryAdopt(r.Context(), candidates)
	r.succeed(errs...)
	return machines
}

func (r *rig) tagsOf(id string) (tags texts) {
	r.change(id, func(m *sim.Machine) { tags = maps.Clone(m.Meta) })
	return tags
}

func (r *rig) wantTags(id string, want texts) {
	r.Helper()
	if got := r.tagsOf(id); !maps.Equal(got, want) {
		r.Errorf("%s has the tags %v, want %v", id, got, want)
	}
}

func TestAdoptionMarksAreAStoredFormat(t *testing.T) {
	simulate(t, func(r *rig) {
		// It was launched as the fourth of a call, with copies of another group's marks.
		id := r.addForeign(ec2api.Foreign{Index: 3, Tags: texts{
			"zoned:group": "db", "zoned:group-id": otherGroupID, "zoned:keys:0": "db-0 +1x9", "zoned:keys:10": "db-10",
		}})
		candidates := asWeb(jammy(), id)
		candidates[0].Marks.Trigger = "0a1b2c3d"
		adopted := r.adopt(candidates)
		if m := adopted[0]; !m.Adopted || m.Marks != candidates[0].Marks || m.State != cloud.Running {
			r.Errorf("adopted %+v", m)
		}
		r.wantListed(adopted)
		r.wantTags(id, texts{
			"team": "shop", "zoned:group": "web", "zoned:group-id": testGroupID, "zoned:spec": jammy().Hash(),
			"zoned:keys:3": "web-0=0a1b2c3d", "zoned:adopted": id + " " + testGroupID,
		})
	})
}

func TestCopyOfAnAdoptedInstanceIsNobodys(t *testing.T) {
	simulateEach(t, map[string]texts{
		"with a token":    nil,
		"without a token": {"ClientToken": ""},
		"Spot":            {marketParam: "spot"},
	}, func(r *rig, params texts) {
		original := r.adopt(asWeb(jammy(), r.addForeign(ec2api.Foreign{Params: params})))
		tags := r.tagsOf(original[0].ID)
		copied := r.addForeign(ec2api.Foreign{Params: params, Tags: tags})
		r.wantListed(original)
		if m := r.list(cloud.Query{IDs: []string{copied}})[0]; m.Adopted || m.Marks != (cloud.Marks{}) {
			r.Errorf("the copy is %+v", m)
		}
		r.succeed(r.driver.Disown(r.Context(), testGroupID, []string{copied})...)
		r.wantTags(copied, tags)
	})
}

func TestAdoptionReplacesAnEarlierOne(t *testing.T) {
	simulate(t, func(r *rig) {
		r.front.SetQuirks(ec2api.Quirks{TagLag: 5 * time.Second})
		candidates := asWeb(jammy(), r.addForeign(ec2api.Foreign{}))
		r.adopt(candidates)
		candidates[0].Marks.GroupID = otherGroupID
		candidates[0].Marks.Key = "web-7"
		adopted := r.adopt(candidates)
		if adopted[0].Marks != candidates[0].Marks {
			r.Errorf("the marks are %+v", adopted[0].Marks)
		}
		r.succeed(r.driver.Disown(r.Context(), testGroupID, idsOf(adopted))...)
		time.Sleep(time.Minute)
		r.wantListed(adopted)
	})
}

func TestDisownLeavesALaunchedInstance(t *testing.T) {
	simulate(t, func(r *rig) {
		launched := r.launch(web(1, jammy(), "z1"))
		r.succeed(r.driver.Disown(r.Context(), testGroupID, []string{launched[0].ID, "i-00000000000000000", "*"})...)
		r.wantListed(launched)
	})
}

func TestAdoptionThatLosesARaceLeavesTheWinnerAdopted(t *testing.T) {
	simulate(t, func(r *rig) {
		id := r.addForeign(ec2api.Foreign{Params: texts{marketParam: "spot"}})
		rival := cloud.Marks{Group: "db", GroupID: otherGroupID, Key: "db-0", Spec: jammy().Hash()}
		overwriteBefore := func(action string) {
			r.fleet.SetScript(func(c sim.Call) sim.Fault {
				if c.Name == action && r.tagsOf(id)[groupTag] == "web" {
					r.change(id, func(m *sim.Machine) { maps.Copy(m.Meta, encodeAdoption(rival, id, 0)) })
				}
				return sim.None
			})
		}
		overwriteBefore("DescribeInstances")
		_, errs := r.tryAdopt(r.Context(), asWeb(jammy(), id))
		wantError(r.T, errs[0], cloud.Invalid, "", `"db-0" of group "db" at the same time`)
		r.succeed(r.driver.Disown(r.Context(), testGroupID, []string{id})...)
		if m := r.list(cloud.Query{Group: "db"}); len(m) != 1 || m[0].Marks != rival || !m[0].Adopted {
			r.Fatalf("the rival has %+v", m)
		}

		// This time the rival comes between Disown's read and its write.
		overwriteBefore("DeleteTags")
		r.adopt(asWeb(jammy(), id))
		r.succeed(r.driver.Disown(r.Context(), testGroupID, []string{id})...)
		if m := r.list(cloud.Query{Group: "db"}); len(m) != 1 || m[0].Marks.Key != rival.Key || !m[0].Adopted {
			r.Errorf("the rival has %+v", m)
		}
	})
}

func TestMarksThatNeverShowAreStillTakenOff(t *testing.T) {
	simulate(t, func(r *rig) {
		r.front.SetQuirks(ec2api.Quirks{TagLag: 2 * time.Minute})
		id := r.addForeign(ec2api.Foreign{})
		_, errs := r.tryAdopt(r.Context(), asWeb(jammy(), id))
		wantError(r.T, errs[0], cloud.Transient, "", "does not show the new tags")
		r.succeed(r.driver.Disown(r.Context(), testGroupID, []string{id})...)
		r.wantTags(id, texts{"team": "shop"})
	})
}

func TestLaggingReadDoesNotLoseAnAdoptedInstance(t *testing.T) {
	simulate(t, func(r *rig) {
		id := r.addForeign(ec2api.Foreign{})
		time.Sleep(time.Hour)
		r.adopt(asWeb(jammy(), id))
		query := cloud.Query{Group: "web", IDs: []string{id}}

		marked := r.tagsOf(id)
		r.change(id, func(m *sim.Machine) { m.Meta = nil })
		if listed := r.list(query); len(listed) > 0 {
			r.Errorf("a read without its tags gave %+v", listed)
		}
		r.change(id, func(m *sim.Machine) { m.Meta = marked })

		r.fleet.SetScript(sim.FirstCalls(1, sim.Read, sim.Empty))
		r.calls()
		if listed := r.list(query); len(listed) != 1 || !listed[0].Adopted {
			r.Errorf("a search without it gave %+v", listed)
		}
		r.wantCalls("DescribeInstances", 2)
	})
}

func TestAdoptionUnderTheGuidesPolicy(t *testing.T) {
	simulate(t, func(r *rig) {
		ids := []string{r.addForeign(ec2api.Foreign{}), r.addForeign(ec2api.Foreign{})}
		r.front.SetPolicy(ec2api.TagPolicy{Tag: groupIDTag, AlsoTaggable: ids[:1]})
		_, errs := r.tryAdopt(r.Context(), asWeb(jammy(), ids...))
		r.succeed(errs[0])
		wantError(r.T, errs[1], cloud.Denied, "", "while adopting, also allow ec2:CreateTags and ec2:DeleteTags on "+ids[1])
		r.succeed(r.driver.Disown(r.Context(), testGroupID, ids)...)
		r.wantTags(ids[0], texts{"team": "shop"})

		r.front.SetPolicy(ec2api.TagPolicy{Tag: groupIDTag, AlsoTaggable: ids})
		r.adopt(asWeb(jammy(), ids...))

		r.front.SetPolicy(ec2api.TagPolicy{Tag: groupIDTag})
		r.driver = r.connect(Config{})
		machines := r.list(cloud.Query{Group: "web"})
		r.succeed(r.driver.Relabel(r.Context(), machines, cloud.Labels{"role": "web"}, []string{"team"})...)
		if labels := r.list(cloud.Query{Group: "web"})[0].Labels; !maps.Equal(labels, cloud.Labels{"role": "web"}) {
			r.Errorf("the labels are %v", labels)
		}
		r.succeed(r.driver.Delete(r.Context(), []cloud.Deletion{{Machine: machines[0]}, {Machine: machines[1]}}, nil)...)
		time.Sleep(time.Minute)
		r.wantListed(nil)
	})
}

func TestAdoptWritesNothingItShouldNot(t *testing.T) {
	simulate(t, func(r *rig) {
		id := r.addForeign(ec2api.Foreign{})
		ended, cancel := context.WithCancel(r.Context())
		cancel()
		_, errs := r.tryAdopt(ended, asWeb(jammy(), id))
		r.wantOutcomes(errs, outcomes{cloud.Transient: 1})

		r.change(id, func(m *sim.Machine) { m.Phase = sim.Gone })
		_, errs = r.tryAdopt(r.Context(), asWeb(jammy(), id))
		wantError(r.T, errs[0], cloud.Invalid, "", "has gone since it was checked")
		r.wantCalls("CreateTags", 0)
	})
}

// addDoomedVolume attaches a volume as an ebs_block_device would.
func (r *rig) addDoomedVolume(machineID string) cloud.Volume {
	v := &sim.Volume{ID: "vol-0123456789abcdef0", Zone: "z1", Owner: ec2api.Account, SizeGiB: 10, GoesWithHolder: true}
	r.fleet.Do(func(w *sim.World) {
		w.Volumes = append(w.Volumes, v)
		w.AttachVolume(v, w.Machine(machineID))
	})
	return cloud.Volume{Belonging: cloud.Belonging{ID: v.ID}}
}

func TestAdoptionSurvivesAFaultAtEachCall(t *testing.T) {
	atEachCall(t, func(r *rig, do func(func(context.Context) error)) {
		id := r.addForeign(ec2api.Foreign{Params: texts{marketParam: "spot"}})
		volume := r.addDoomedVolume(id)
		candidates := asWeb(jammy(), id)
		do(func(ctx context.Context) error {
			appraisals, err := r.driver.Appraise(ctx, candidates)
			if err == nil && (appraisals[0].Machine.State != cloud.Running || appraisals[0].Refusals != nil) {
				return fmt.Errorf("appraised as %+v", appraisals[0])
			}
			return err
		})
		do(func(ctx context.Context) error {
			machines, errs := r.tryAdopt(ctx, candidates)
			if errs[0] == nil && !machines[0].Adopted {
				return fmt.Errorf("adopted as %+v", machines[0])
			}
			return errs[0]
		})
		do(func(ctx context.Context) error { return r.driver.RetainVolume(ctx, volume, id) })
		if r.volumes()[0].GoesWithHolder {
			r.Error("the volume is still doomed")
		}
		time.Sleep(sim.LateBy)
		do(func(ctx context.Context) error {
			return errors.Join(r.driver.Disown(ctx, testGroupID, []string{id})...)
		})
		r.wantTags(id, texts{"team": "shop"})
	})
}

func TestRetainVolume(t *testing.T) {
	simulate(t, func(r *rig) {
		id := r.addForeign(ec2api.Foreign{})
		volume := r.addDoomedVolume(id)
		disks := r.appraise(asWeb(jammy(), id))[0].Disks
		wantDoomed := func(want ...string) {
			r.Helper()
			if got := r.list(cloud.Query{IDs: []string{id}})[0].DoomedVolumes; fmt.Sprint(got) != fmt.Sprint(want) {
				r.Errorf("the doomed volumes are %v, want %v", got, want)
			}
		}
		if len(disks) != 2 || disks[0].IsRoot == disks[1].IsRoot || disks[1] != (cloud.Disk{ID: volume.ID, Device: "/dev/sdf"}) {
			r.Fatalf("the disks are %+v", disks)
		}
		wantDoomed(disks[0].ID, volume.ID)

		r.front.RefuseNext(1, "ModifyInstanceAttribute", 403, "UnauthorizedOperation")
		err := r.driver.RetainVolume(r.Context(), volume, id)
		wantError(r.T, err, cloud.Denied, "", "grant the permission ec2:ModifyInstanceAttribute")
		err = r.driver.RetainVolume(r.Context(), volume, r.addForeign(ec2api.Foreign{}))
		wantError(r.T, err, cloud.Transient, "", "does not show it attached")

		r.calls()
		r.succeed(r.driver.RetainVolume(r.Context(), volume, id), r.driver.RetainVolume(r.Context(), volume, id))
		r.wantCalls("ModifyInstanceAttribute", 1)
		wantDoomed(disks[0].ID)
	})
}
