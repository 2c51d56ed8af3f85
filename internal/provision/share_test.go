package provision_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/provision"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

var sharingTrials = flag.Int("sharing-trials", 200, "how many sets of groups that share hosts to build")

// together runs one call for each group in one process, as Terraform does. Each starts after its delay.
func (r rig) together(delays []time.Duration, call func(p *provision.Provisioner, i int)) {
	p := r.process()
	var calls sync.WaitGroup
	for i, delay := range delays {
		calls.Go(func() {
			time.Sleep(delay)
			call(p, i)
		})
	}
	calls.Wait()
}

// members returns a group that has a member for each text of constraints.
func (r rig) members(name string, texts ...string) group.Desired {
	d := group.Desired{Name: name, ByKey: map[string]group.MemberSpec{}, MaxAttempts: 1}
	for i, text := range texts {
		d.ByKey[fmt.Sprint(i)] = r.want("jammy", text)
	}
	return d
}

func TestRandomGroupsThatFitTogetherAreAllBuiltInOneApply(t *testing.T) {
	for seed := range uint64(*sharingTrials) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			trial := simtest.NewSharingTrial(seed)
			simulate(t, trial.Cloud, func(r rig) { r.buildTogether(trial.Groups, rand.New(rand.NewPCG(seed, 1))) })
		})
	}
}

// buildTogether starts the groups within half a second, in any order, and wants all their machines to run.
func (r rig) buildTogether(groups []simtest.SharingGroup, random *rand.Rand) {
	var desired []group.Desired
	var delays []time.Duration
	for _, g := range groups {
		d := r.members(g.Name, g.Constraints...)
		d.MaxSkew = g.MaxSkew
		desired = append(desired, d)
		delays = append(delays, time.Duration(random.IntN(500))*time.Millisecond)
	}
	r.together(delays, func(p *provision.Provisioner, i int) {
		s, report, err := p.Create(r.Context(), desired[i])
		if err != nil || !s.Healthy(nil) {
			r.Errorf("of %+v, %s is short: %v %+v", groups, s.Name, err, report.Unfinished)
		}
	})
}

func TestGroupsThatEvacuateTogetherLeaveEachOtherRoom(t *testing.T) {
	c := simtest.New(simtest.MAAS, "z1", "z2", "z3")
	c.AddHosts("z1", 4)
	simulate(t, c, func(r rig) {
		groups := []group.Desired{r.sized("any", 2), r.sized("picky", 2)}
		groups[1].Base = r.want("jammy", "zones=^z3")
		states := []group.State{r.established(groups[0]), r.established(groups[1])}
		r.AddHosts("z2", 2)
		r.AddHosts("z3", 2)
		r.setBootTime(time.Minute)
		r.together([]time.Duration{0, 500 * time.Millisecond}, func(p *provision.Provisioner, i int) {
			groups[i].Evacuate = []string{"z1"}
			states[i], _, _ = p.Update(r.Context(), groups[i], states[i])
		})
		r.wantSpread(states[0], 0, 0, 2)
		r.wantSpread(states[1], 0, 2, 0)
	})
}

func TestAShortageNamesTheGroupThatTookTheHosts(t *testing.T) {
	simulate(t, simtest.Roomy(simtest.MAAS, 1), func(r rig) {
		groups := []group.Desired{r.sized("first", 3), r.sized("second", 1)}
		reports := make([]provision.Report, 2)
		r.together([]time.Duration{0, 5 * time.Second}, func(p *provision.Provisioner, i int) {
			_, reports[i], _ = p.Create(r.Context(), groups[i])
		})
		if len(reports[0].Unfinished) > 0 || len(reports[1].Unfinished) != 1 {
			r.Fatalf("the reports are %+v; want only the second group short", reports)
		}
		if why := provision.Lines(reports[1].Unfinished[0].Problems); !strings.Contains(why, "for the group first") {
			r.Errorf("the shortage is %q; want it to name the first group", why)
		}
	})
}

func TestAGroupWaitsOnlyBrieflyForOneThatNeverSpeaks(t *testing.T) {
	simulate(t, simtest.Roomy(simtest.MAAS, 1), func(r rig) {
		p := r.process()
		p.Expect("silent")
		j := r.beginJournal()
		j.unit = time.Second
		if _, _, err := p.Create(r.hour(), r.sized("web", 1)); err != nil {
			r.Fatal(err)
		}
		j.wantLaunchesAt(15)
	})
}

func TestAnEvacueeLeavesAHostToALaterOneOfItsGroup(t *testing.T) {
	for _, name := range []string{"a", "b", "c"} {
		c := simtest.New(simtest.MAAS, "z1", "z2", "z3", "z4")
		c.AddHosts("z1", 2, "gpu")
		simulate(t, c, func(r rig) {
			d := r.members(name, "", "tags=gpu")
			s := r.established(d)
			r.AddHosts("z2", 1, "gpu")
			r.AddHosts("z2", 1)
			r.AddHosts("z3", 1, "gpu")
			r.AddHosts("z4", 1, "nvme", "sriov")
			d.Evacuate = []string{"z1"}
			s = r.updateBeside(d, s, r.members("other", "zones=z2 tags=^gpu", "zones=z3"))
			if left := keysIn(s, "z1"); len(left) > 0 {
				r.Errorf("%v of %s are still in the evacuated zone", left, name)
			}
		})
	}
}

func TestAReplacementLeavesAHostToAGroupThatStartsWithIt(t *testing.T) {
	for _, how := range []string{"a surge", "taint_ids"} {
		c := simtest.New(simtest.MAAS, "z1")
		c.AddHosts("z1", 1)
		simulate(t, c, func(r rig) {
			d := r.sized("old", 1)
			before := r.established(d)
			r.AddHosts("z1", 1, "gpu")
			r.AddHosts("z1", 1, "nvme", "sriov")
			if how == "taint_ids" {
				d.TaintIDs = cloud.SetOf(before.MachineIDs())
			} else {
				d.Base = r.want("noble", "")
				d.Rolling = new(group.DefaultPace())
			}
			s := r.updateBeside(d, before, r.members("new", "tags=gpu"))
			if s.Members["old-0"].Machine.ID == before.Members["old-0"].Machine.ID {
				r.Errorf("%s replaced nothing", how)
			}
		})
	}
}

// updateBeside updates a group just before another is created, and wants all their machines to run.
func (r rig) updateBeside(d group.Desired, s group.State, other group.Desired) group.State {
	r.Helper()
	states := []group.State{r.refresh(d, s).State, {}}
	r.together([]time.Duration{0, 300 * time.Millisecond}, func(p *provision.Provisioner, i int) {
		var report provision.Report
		var err error
		if i == 0 {
			states[i], report, err = p.Update(r.Context(), d, states[i])
		} else {
			states[i], report, err = p.Create(r.Context(), other)
		}
		if err != nil || !states[i].Healthy(nil) {
			r.Errorf("group %d is short: %v %+v", i, err, report)
		}
	})
	return states[0]
}

func TestAPlanNamesEachGroupThatGoesShortOnce(t *testing.T) {
	simulate(t, simtest.Roomy(simtest.MAAS, 1), func(r rig) {
		tainting := r.sized("old", 1)
		old := r.established(tainting)
		tainting.TaintIDs = cloud.SetOf(old.MachineIDs())
		p := r.process()
		contend := func(d group.Desired, s group.State) []string {
			plan, _ := group.Decide(d, s)
			inventory, _ := p.Inventory(r.Context(), d, s, plan)
			return slices.Sorted(maps.Keys(p.Contend(plan.Want(d, s, inventory), inventory)))
		}
		// Two hosts are free, and the names of two groups are not known yet.
		got := [][]string{
			contend(r.members("", ""), group.State{}),
			contend(r.members("", ""), group.State{}),
			contend(tainting, old),
			contend(r.members("web", ""), group.State{}),
		}
		if want := "[[] [] [old] [web]]"; fmt.Sprint(got) != want {
			r.Errorf("the plans name %v; want %s", got, want)
		}
	})
}
