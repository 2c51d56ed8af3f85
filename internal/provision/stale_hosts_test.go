package provision_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/provision"
	"github.com/zoned/terraform-provider-zoned/internal/schedule"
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

func TestMinZonesIsJudgedOnHostsAsTheyAre(t *testing.T) {
	simulate(t, simtest.Roomy(simtest.MAAS, 3), func(r rig) {
		p := r.afterAnotherGroup()
		r.takeFreeHosts("z3")
		d := r.sized("web", 3)
		d.MinZones = 3
		_, _, err := p.Create(r.hour(), d)
		if _, ok := errors.AsType[*schedule.TooFewZones](err); !ok {
			r.Errorf("Create = %v; want too few zones", err)
		}
	})
}

func TestHostsThatHaveGoneAreNotFoundOneByOne(t *testing.T) {
	simulate(t, simtest.Roomy(simtest.MAAS, 50), func(r rig) {
		p := r.afterAnotherGroup()
		r.takeFreeHosts("z3")
		r.TakeCalls()
		s, _, _ := p.Create(r.hour(), r.sized("web", 3))
		if calls := len(r.TakeCalls()); !s.Healthy(nil) || calls > 40 {
			r.Errorf("%d run, after %d calls", s.Count(group.Running), calls)
		}
	})
}

func TestMachinesThatLeaveAZoneUseHostsThatCameSinceTheListing(t *testing.T) {
	for name, leave := range map[string]func(rig, *group.Desired){
		"evacuated": func(_ rig, d *group.Desired) { d.Evacuate = []string{"z1"} },
		"excluded": func(r rig, d *group.Desired) {
			d.Base = r.want("jammy", "zones=^z1")
			d.Rolling = &group.Pace{BatchSize: 4, Surge: true}
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := simtest.Roomy(simtest.MAAS, 4)
			c.AddHosts("z2", 8)
			c.AddHosts("z3", 1)
			simulate(t, c, func(r rig) {
				d := r.sized("web", 12)
				s := r.established(d)
				p := r.afterAnotherGroup()
				r.AddHosts("z3", 3)
				leave(r, &d)
				s, _, _ = p.Update(r.hour(), d, s)
				r.wantSpread(s, 0, 6, 6)
			})
		})
	}
}

func TestAKeyThatIsDownKeepsItsHostWhileAShortageIsLookedInto(t *testing.T) {
	for deleteSeconds := 0; deleteSeconds <= 30; deleteSeconds += 2 {
		c := simtest.New(simtest.MAAS, "z1")
		c.AddHosts("z1", 2)
		simulate(t, c, func(r rig) {
			d := r.sized("web", 1)
			d.Base.Trigger = group.HashTrigger("a")
			s := r.established(d)
			r.setDeleteTime(time.Duration(deleteSeconds) * time.Second)
			d.Base.Trigger = group.HashTrigger("b")
			d.Size = 3
			var launches atomic.Int64
			r.SetScript(func(call sim.Call) sim.Fault {
				if call.Op == sim.Launch && launches.Add(1) == 1 {
					time.Sleep(40 * time.Second)
				}
				if strings.Contains(call.Text, "status=ready") {
					time.Sleep(12 * time.Second)
				}
				return sim.None
			})
			if s, _ = r.apply(d, s); s.Members["web-0"].Status != group.Running {
				r.Errorf("with a delete of %d s, the rebuilt key is %+v", deleteSeconds, s.Members["web-0"])
			}
		})
	}
}

func TestAShortageKeepsItsReasonIfItCannotBeExplained(t *testing.T) {
	c := simtest.New(simtest.MAAS, "z1")
	c.AddHosts("z1", 1)
	simulate(t, c, func(r rig) {
		driver, _ := r.Driver(r.Context())
		d := r.sized("web", 1)
		d.Base = r.want("jammy", "cores=640")
		_, report, _ := provision.New(narrowSurveys{driver}).Create(r.hour(), d)
		text := provision.Lines(report.Unfinished[0].Problems)
		if !strings.Contains(text, "no Ready machine has 640 cores") {
			r.Errorf("the shortage is explained as %q", text)
		}
	})
}

// narrowSurveys fails a survey that asks for hosts of any kind.
type narrowSurveys struct{ cloud.Driver }

func (d narrowSurveys) Survey(ctx context.Context, request cloud.SurveyRequest) (cloud.Survey, error) {
	if slices.ContainsFunc(request.Hosts, func(s cloud.HostSelection) bool { return len(s.Specs) == 0 }) {
		return cloud.Survey{}, cloud.Errorf(cloud.Transient, "the list took too long")
	}
	return d.Driver.Survey(ctx, request)
}

func TestNoMoveIsPlannedToHostsThatARefreshHasSeenGo(t *testing.T) {
	c := simtest.New(simtest.MAAS, "z1", "z2")
	c.AddHosts("z1", 4)
	simulate(t, c, func(r rig) {
		d := r.sized("web", 4)
		s := r.established(d)
		r.AddHosts("z2", 2)
		s = r.refresh(d, s).State
		r.takeFreeHosts("z2")
		s = r.refresh(d, s).State
		d.Rebalance = true
		if plan, _ := group.Decide(d, s); len(plan.Replace) > 0 {
			r.Errorf("the plan moves %v", plan.Replace)
		}
	})
}

func TestAPlanExpectsNoZoneFromHostsThatWereReadForOtherConstraints(t *testing.T) {
	c := simtest.New(simtest.MAAS, "z1", "z2", "z3")
	c.AddHosts("z1", 5, "old", "new")
	for _, zone := range []string{"z2", "z3"} {
		c.AddHosts(zone, 2, "old")
		c.AddHosts(zone, 2, "new")
	}
	simulate(t, c, func(r rig) {
		old := []string{"tags=old", "tags=old cores=1", "tags=old mem=1G"}
		d := r.members("web", old...)
		d.Rebalance = true
		s := r.refresh(d, r.established(d)).State

		d = r.members("web", append(old, "tags=new", "tags=new", "tags=new")...)
		d.Rebalance = true
		plan, _ := group.Decide(d, s)
		if len(plan.Replace) > 0 || plan.Steps["3"].Zone != "" {
			r.Errorf("the plan is %+v", plan.Steps)
		}
	})
}
