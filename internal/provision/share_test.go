package provision_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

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
		d := group.Desired{Name: g.Name, ByKey: map[string]group.MemberSpec{}, MaxSkew: g.MaxSkew, MaxAttempts: 1}
		for i, text := range g.Constraints {
			d.ByKey[fmt.Sprint(i)] = r.want("jammy", text)
		}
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
