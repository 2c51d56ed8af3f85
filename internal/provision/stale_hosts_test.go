package provision_test

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/provision"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

// afterAnotherGroup returns a process that has listed all the free hosts, a while ago.
func (r rig) afterAnotherGroup() *provision.Provisioner {
	p := r.process()
	d := r.sized("first", 1)
	plan, _ := group.Decide(d, group.State{})
	if _, err := p.Inventory(r.hour(), d, group.State{}, plan); err != nil {
		r.Fatal(err)
	}
	time.Sleep(time.Minute)
	return p
}

// takeFreeHosts has another user take those of the zone.
func (r rig) takeFreeHosts(zone string) {
	r.Do(func(w *sim.World) {
		for _, host := range w.Hosts {
			if host.Zone == zone && host.Holder() == nil {
				w.Add(sim.Machine{Owner: "someone", Zone: zone, Phase: sim.Running}, host)
			}
		}
	})
}

func TestHostsThatCameSinceTheListingAreUsed(t *testing.T) {
	for name, hostsInZ3 := range map[string]int{"in an empty zone": 0, "in a zone that runs out": 1} {
		t.Run(name, func(t *testing.T) {
			c := simtest.New(simtest.MAAS, "z1", "z2", "z3")
			c.AddHosts("z1", 6)
			c.AddHosts("z2", 6)
			c.AddHosts("z3", hostsInZ3)
			simulate(t, c, func(r rig) {
				p := r.afterAnotherGroup()
				r.AddHosts("z3", 3)
				d := r.sized("web", 9)
				d.MinZones = 3
				s, _, err := p.Create(r.hour(), d)
				if err != nil {
					r.Fatal(err)
				}
				r.wantSpread(s, 3, 3, 3)
			})
		})
	}
}

func TestMaxSkewHoldsWhenListedHostsHaveGone(t *testing.T) {
	simulate(t, simtest.Roomy(simtest.MAAS, 3), func(r rig) {
		p := r.afterAnotherGroup()
		// They are the same user's, so that they still show, and their zone counts.
		for range 3 {
			r.AddForeign("z3", "jammy")
		}
		d := r.sized("web", 9)
		d.MaxSkew = 1
		s, _, _ := p.Create(r.hour(), d)
		if counts := s.ZoneCounts(); counts["z1"] != 1 || counts["z2"] != 1 {
			r.Errorf("the spread is %v; want one each in z1 and z2", counts)
		}
	})
}

func TestNoMachineIsTakenDownForAHostThatHasGone(t *testing.T) {
	c := simtest.New(simtest.MAAS, "z1")
	c.AddHosts("z1", 2)
	simulate(t, c, func(r rig) {
		d := r.sized("web", 2)
		before := r.established(d)
		r.AddHosts("z1", 2, "new")
		d.Base = r.want("jammy", "tags=new")
		d.Rolling = &group.Pace{BatchSize: 1, Pause: time.Hour}
		defer time.AfterFunc(30*time.Minute, func() { r.takeFreeHosts("z1") }).Stop()

		s, report := r.applyWithin(3*time.Hour, d, before)
		if s.Count(group.Running) != 2 || len(outdated(s)) != 1 || len(report.Roll) != 1 {
			r.Errorf("the roll left %+v, and reported %+v", s.Members, report.Roll)
		}
	})
}

func TestAShortageIsExplainedWithHostsThatDoNotFit(t *testing.T) {
	c := simtest.New(simtest.MAAS, "z1", "z2")
	c.AddHosts("z1", 1, "gpu")
	c.AddHosts("z2", 1, "gpu")
	simulate(t, c, func(r rig) {
		r.AddForeign("z2", "jammy")
		r.AddHosts("z2", 1)
		r.AddHosts("z1", 1, "gpu")
		d := r.sized("web", 3)
		d.Base = r.want("jammy", "tags=gpu")
		_, report := r.create(d)
		text := provision.Lines(report.Unfinished[0].Problems)
		if !strings.Contains(text, "is Ready without it; 1 that fits is Deployed") {
			r.Errorf("the shortage is explained as %q", text)
		}
	})
}

func TestAnUnevenSpreadIsExplainedWithHostsThatDoNotFit(t *testing.T) {
	c := simtest.New(simtest.MAAS, "z1", "z2")
	c.AddHosts("z1", 2, "gpu")
	c.AddHosts("z2", 1, "gpu")
	simulate(t, c, func(r rig) {
		r.AddForeign("z2", "jammy")
		r.AddHosts("z2", 1)
		d := r.sized("web", 2)
		d.Base = r.want("jammy", "tags=gpu")
		_, report := r.create(d)
		if text := report.Uneven.String(); !strings.Contains(text, "is Ready without it; 1 that fits is Deployed") {
			r.Errorf("the spread is explained as %q", text)
		}
	})
}

func TestTurningRebalanceOnMovesToHostsThatCameSinceTheLastApply(t *testing.T) {
	c := simtest.New(simtest.MAAS, "z1", "z2", "z3")
	c.AddHosts("z1", 3)
	c.AddHosts("z2", 3)
	simulate(t, c, func(r rig) {
		d := r.sized("web", 6)
		s := r.established(d)
		r.AddHosts("z3", 2)
		s = r.refresh(d, s).State

		d.Rebalance = true
		s, _, _ = r.process().Update(r.hour(), d, s)
		r.wantSpread(s, 2, 2, 2)
	})
}

// slowSurveys has something happen during each survey that reads chosen hosts again.
type slowSurveys struct {
	cloud.Driver
	meanwhile func()
}

func (d slowSurveys) Survey(ctx context.Context, request cloud.SurveyRequest) (cloud.Survey, error) {
	isFollowUp := func(asked cloud.HostIDs) bool { return len(asked.IDs) > 0 && !asked.After.IsZero() }
	if slices.ContainsFunc(request.HostIDs, isFollowUp) {
		d.meanwhile()
	}
	return d.Driver.Survey(ctx, request)
}

func TestARollKeepsItsFloorWhileHostsAreSlowToRead(t *testing.T) {
	for name, tt := range map[string]struct {
		phaseOfLast sim.Phase
		deletes     int
	}{
		"a machine stops meanwhile": {sim.Stopped, 0},
		"all go on running":         {sim.Running, 3},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, simtest.Roomy(simtest.MAAS, 3), func(r rig) {
				s := r.established(r.sized("web", 3))
				d := r.rolling(false)
				d.MinHealthy = new(2)
				driver, _ := r.Driver(r.Context())
				change := sync.OnceFunc(func() { r.setPhase(tt.phaseOfLast, s, "web-2") })
				p := provision.New(slowSurveys{Driver: driver, meanwhile: func() {
					change()
					time.Sleep(2 * time.Minute)
				}})
				j := r.beginJournal()
				if _, _, err := p.Update(r.hour(), d, s); err != nil || len(j.deletes) != tt.deletes {
					r.Errorf("the roll deleted %+v, with %v; want %d deletes", j.deletes, err, tt.deletes)
				}
			})
		})
	}
}
