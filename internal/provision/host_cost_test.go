package provision_test

import (
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/provision"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

// mixedFleet has, in each of three zones, 12 hosts of every kind that the tests ask for, and machines
// that something else has deployed under the same user.
func mixedFleet() *simtest.Cloud {
	c := simtest.New(simtest.MAAS, "default", "z1", "z2", "z3")
	for _, zone := range []string{"z1", "z2", "z3"} {
		for _, tags := range [][]string{nil, {"a"}, {"b"}, {"a", "b"}, {"a", "b", "c"}} {
			c.AddHosts(zone, 12, tags...)
		}
		c.AddForeign(zone, "jammy")
	}
	c.Do(func(w *sim.World) {
		for i, host := range w.Hosts {
			host.Cores = int64(2 + i%12)
		}
	})
	return c
}

// listedOutside returns how often each host that none of the groups has was listed since the last call.
func (r rig) listedOutside(states ...group.State) map[string]int {
	listed := r.MAAS.TakeListed()
	for _, s := range states {
		for _, id := range s.MachineIDs() {
			delete(listed, id)
		}
	}
	return listed
}

func (r rig) wantListedAtMost(most int, what string, states ...group.State) {
	r.Helper()
	listed := r.listedOutside(states...)
	maps.DeleteFunc(listed, func(_ string, times int) bool { return times <= most })
	if len(listed) > 0 {
		r.Errorf("%s listed these more than %d times: %v", what, most, listed)
	}
}

// planAndCreate does for a new group what Terraform has one process do in an apply.
func (r rig) planAndCreate(p *provision.Provisioner, d group.Desired) group.State {
	plan, _ := group.Decide(d, group.State{})
	_, namesErr := p.Namesakes(r.hour(), d.Name)
	_, surveyErr := p.Inventory(r.hour(), d, group.State{}, plan)
	s, report, err := p.Create(r.hour(), d)
	if namesErr != nil || surveyErr != nil || err != nil {
		r.Errorf("%s: %v, %v, %v", d.Name, namesErr, surveyErr, err)
	}
	r.wantSuccess(s, report)
	return s
}

func TestTenGroupsListEachOutsideHostOnce(t *testing.T) {
	overlapping := []string{"tags=a", "tags=b", "tags=a,b", "tags=c", "tags=a,^b", "tags=^c", ""}
	for name, tt := range map[string]struct {
		constraints func(i int) string
		gap         time.Duration
		most        int
	}{
		"alike":                 {func(int) string { return "tags=a" }, 0, 1},
		"overlapping tags":      {func(i int) string { return overlapping[i%len(overlapping)] }, 0, 1},
		"less and less cores":   {func(i int) string { return fmt.Sprint("cores=", 11-i) }, time.Millisecond, 1},
		"tags, one by one":      {func(i int) string { return overlapping[i%len(overlapping)] }, time.Minute, 1},
		"less cores one by one": {func(i int) string { return fmt.Sprint("cores=", 11-i) }, time.Minute, 2},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, mixedFleet(), func(r rig) {
				states := make([]group.State, 10)
				delays := make([]time.Duration, len(states))
				for i := range delays {
					delays[i] = time.Duration(i) * tt.gap
				}
				r.together(delays, func(p *provision.Provisioner, i int) {
					d := r.sized(fmt.Sprint("g", i), 3)
					d.Base = r.want("jammy", tt.constraints(i))
					d.MaxSkew = i % 2
					states[i] = r.planAndCreate(p, d)
					r.wantSpread(states[i], 1, 1, 1)
				})
				r.wantListedAtMost(tt.most, "the apply", states...)
			})
		})
	}
}

func TestAGroupListsOnlyTheHostsThatFit(t *testing.T) {
	simulate(t, mixedFleet(), func(r rig) {
		d := r.sized("web", 3)
		d.Base = r.want("jammy", "tags=a,^c cores=8")
		listed := r.listedOutside(r.established(d))
		r.Do(func(w *sim.World) {
			const fitting = 3 * 2 * 6
			free := 0
			for id := range listed {
				if w.Host(id).Holder() == nil {
					free++
				}
			}
			if free != fitting-d.Size {
				r.Errorf("it listed %d free hosts beside its own; %d fit", free, fitting)
			}
		})
	})
}

func TestAHealthyGroupListsNoFreeHostToRefreshShrinkOrBeDestroyed(t *testing.T) {
	simulate(t, mixedFleet(), func(r rig) {
		d := r.sized("web", 9)
		d.MaxSkew = 1
		d.LeastLoaded = true
		d.Rebalance = true
		s := r.established(d)
		r.MAAS.TakeListed()

		if r.needsApply(d, s) {
			r.Error("the plan is not empty")
		}
		d.Size = 6
		shrunk, _ := r.apply(d, s)
		if _, err := r.process().Destroy(r.hour(), shrunk, nil); err != nil {
			r.Fatal(err)
		}
		listed := r.listedOutside(s)
		r.Do(func(w *sim.World) {
			maps.DeleteFunc(listed, func(id string, _ int) bool { return w.Host(id).Holder() != nil })
		})
		if len(listed) > 0 {
			r.Errorf("it listed the free hosts %v", listed)
		}
	})
}

func TestARollListsEachOutsideHostOnce(t *testing.T) {
	for _, surge := range []bool{false, true} {
		t.Run(fmt.Sprint("surge ", surge), func(t *testing.T) {
			simulate(t, mixedFleet(), func(r rig) {
				d := r.sized("web", 30)
				before := r.established(d)
				d.Base = r.want("noble", "")
				d.Rolling = &group.Pace{BatchSize: 2, Surge: surge}
				r.MAAS.TakeListed()

				after, report := r.apply(d, before)
				r.wantSuccess(after, report)
				if left := outdated(after); len(left) > 0 {
					r.Errorf("%v were not rolled", left)
				}
				// The refresh and the apply each look once for machines that have lost their agent name.
				r.wantListedAtMost(2, "the roll", before, after)
			})
		})
	}
}
