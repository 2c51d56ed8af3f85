package provision_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

func (r rig) renameZ3ToZ4() { r.Do(func(w *sim.World) { w.RenameZone("z3", "z4") }) }

// confined returns a group that rolls and rebalances, in those zones.
func (r rig) confined(size int, zones string) group.Desired {
	d := r.sized("web", size)
	d.Base = r.want("jammy", "zones="+zones)
	d.NamedZones = d.Base.Zones.Names()
	d.Rolling = new(group.DefaultPace())
	d.Rebalance = true
	return d
}

func TestMachinesOfAnIncludedZoneStayWhenItIsRenamed(t *testing.T) {
	onEveryCloud(t, 3, func(r rig) {
		d := r.confined(3, "z1,z2,z3")
		s := r.established(d)
		r.renameZ3ToZ4()
		if r.needsApply(d, s) {
			r.Error("the new name alone calls for an apply")
		}

		d.Base = r.want("noble", "zones=z1,z2,z3")
		s, _ = r.apply(d, s)
		if held := outdated(s); len(held) != 1 || !slices.Equal(held, keysIn(s, "z4")) {
			r.Errorf("the roll left %v outdated; want the machine in z4", held)
		}

		d.Base = r.want("noble", "zones=z1,z2,z4")
		d.NamedZones = d.Base.Zones.Names()
		s, _ = r.apply(d, s)
		if len(outdated(s)) > 0 || len(keysIn(s, "z4")) != 1 || r.launches() != 6 {
			r.Errorf("with the name corrected, %d launches led to %+v", r.launches(), s.Members)
		}
	})
}

func TestNoMachineEntersAForbiddenZoneWhenItIsRenamed(t *testing.T) {
	forbid := map[string]func(r rig) group.Desired{
		"excluded": func(r rig) group.Desired { return r.confined(4, "^z3") },
		"evacuated": func(r rig) group.Desired {
			d := r.confined(4, "")
			d.Evacuate = []string{"z3"}
			d.NamedZones = d.Evacuate
			return d
		},
	}
	for name, desired := range forbid {
		t.Run(name, func(t *testing.T) {
			onEveryCloud(t, 3, func(r rig) {
				d := desired(r)
				s := r.refresh(d, r.established(d)).State
				r.renameZ3ToZ4()

				// The first apply is of a plan that was saved before the name changed.
				d.Size = 5
				s, _, err := r.process().Update(r.hour(), d, s)
				if err != nil {
					r.Fatal(err)
				}
				d.Size = 6
				for range 2 {
					s, _ = r.apply(d, s)
				}
				r.wantSpread(s, 3, 3, 0)
				if r.launches() != 6 {
					r.Errorf("there were %d launches; want 6", r.launches())
				}
			})
		})
	}
}

func TestKeyWithNoOtherPlaceSaysThatAZoneMayHaveBeenRenamed(t *testing.T) {
	onEveryCloud(t, 1, func(r rig) {
		d := r.confined(2, "^z3")
		s := r.established(d)
		r.renameZ3ToZ4()
		r.Do(func(w *sim.World) {
			w.Zone("z1").Full = true
			w.Zone("z2").Full = true
		})
		d.Size = 3
		s, _ = r.apply(d, s)
		if got := s.Members["web-2"].Error; !strings.Contains(got, "z4: may be z3 under a new name") {
			r.Errorf("web-2 says %q", got)
		}
	})
}

// A cloud may stop listing a zone that is down, which is just when repairs are needed.
func TestExcludedZoneThatIsOnlyDroppedHoldsNothing(t *testing.T) {
	onEveryCloud(t, 3, func(r rig) {
		d := r.confined(2, "^z3")
		s := r.established(d)
		r.Do(func(w *sim.World) { w.Zones = w.Zones[:2] })
		d.Size = 4
		d.Base = r.want("noble", "zones=^z3")
		s, _ = r.apply(d, s)
		r.wantSpread(s, 2, 2, 0)
		if len(outdated(s)) > 0 {
			r.Errorf("%v were not rolled", outdated(s))
		}
	})
}

func TestPendingMachineIsKeptWhenItsZoneIsRenamed(t *testing.T) {
	onEveryCloud(t, 1, func(r rig) {
		r.setBootTime(10 * time.Minute)
		d := r.confined(3, "z1,z2,z3")
		s, _ := r.createWithin(time.Minute, d)
		r.renameZ3ToZ4()
		time.Sleep(time.Hour)
		s, _ = r.apply(d, s)
		if !s.Healthy(nil) || r.launches() != 3 {
			r.Errorf("%d launches led to %+v", r.launches(), s.Members)
		}
	})
}

func TestRefreshThatCannotReadTheZonesDoesNotActOnANewName(t *testing.T) {
	simulate(t, simtest.Roomy(simtest.AWS, 0), func(r rig) {
		d := r.confined(3, "z1,z2,z3")
		s := r.established(d)
		r.renameZ3ToZ4()
		r.EC2.Deny("DescribeAvailabilityZones")
		if r.needsApply(d, s) {
			r.Error("the new name alone calls for an apply")
		}
	})
}
