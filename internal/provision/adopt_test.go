package provision_test

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/provision"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

const disk = "vol-0123456789abcdef0"

// adopting returns the group grown by a foreign machine in each of the zones.
func (r rig) adopting(d group.Desired, zones ...string) group.Desired {
	d.Adopt = map[string]string{}
	for _, zone := range zones {
		d.Adopt[group.NumberedKey(d.Name, d.Size)] = r.AddForeign(zone, "jammy")
		d.Size++
	}
	return d
}

// condition is all that could change about a machine.
type condition struct {
	phase sim.Phase
	meta  map[string]string
}

func (r rig) conditions() map[int]condition {
	all := map[int]condition{}
	for _, m := range r.Machines() {
		all[m.Serial] = condition{phase: m.Phase, meta: m.Meta}
	}
	return all
}

func (r rig) wantConditions(want map[int]condition) {
	r.Helper()
	if got := r.conditions(); !reflect.DeepEqual(got, want) {
		r.Errorf("the machines are %+v; want %+v", got, want)
	}
}

func (r rig) wantAdopted(d group.Desired, s group.State) {
	r.Helper()
	for key, id := range d.Adopt {
		if member := s.Members[key]; member.Machine.ID != id || member.Status != group.Running {
			r.Errorf("%s is %+v; want it to run %s", key, member, id)
		}
	}
}

// cutOffAt runs an apply whose process dies at its n-th call: that takes effect, and no later one does.
// It reports whether the apply got so far.
func (r rig) cutOffAt(n int64, apply func(context.Context)) (wasCutOff bool) {
	ctx, cancel := context.WithCancel(r.hour())
	defer cancel()
	var calls atomic.Int64
	r.SetScript(func(sim.Call) sim.Fault {
		switch count := calls.Add(1); {
		case count < n:
			return sim.None
		case count == n:
			cancel()
			return sim.LostReply
		default:
			return sim.Drop
		}
	})
	defer r.SetScript(nil)
	apply(ctx)
	return calls.Load() >= n
}

// atEveryCall runs the story on a new cloud for n = 1, 2 and so on, until it says that its apply was not cut off.
func atEveryCall(t *testing.T, story func(r rig, n int64) (wasCutOff bool)) {
	for _, kind := range simtest.Kinds() {
		t.Run(string(kind), func(t *testing.T) {
			n := int64(0)
			for wasCutOff := true; wasCutOff && !t.Failed(); {
				n++
				simulate(t, simtest.Roomy(kind, 2), func(r rig) { wasCutOff = story(r, n) })
			}
			t.Logf("it ended at call %d", n)
		})
	}
}

func TestAFirstAdoptionThatIsKilledAtAnyCallIsRepeated(t *testing.T) {
	atEveryCall(t, func(r rig, n int64) bool {
		d := r.adopting(r.sized("web", 0), "z1", "z2")
		d.Labels = cloud.Labels{"team": "a"}
		wasCutOff := r.cutOffAt(n, func(ctx context.Context) { _, _, _ = r.process().Create(ctx, d) })
		s, report := r.create(d)
		r.wantSuccess(s, report)
		r.wantAdopted(d, s)
		if r.needsApply(d, s) || r.launches() != 2 {
			r.Errorf("%d machines have existed, or the next plan is not empty", r.launches())
		}
		return wasCutOff
	})
}

func TestAnAdoptionThatIsKilledAtAnyCallIsRepeated(t *testing.T) {
	atEveryCall(t, func(r rig, n int64) bool {
		prior := r.established(r.sized("web", 1))
		d := r.adopting(r.sized("web", 1), "z1", "z2")
		wasCutOff := r.cutOffAt(n, func(ctx context.Context) { _, _, _ = r.process().Update(ctx, d, prior) })
		s, report := r.apply(d, prior)
		r.wantSuccess(s, report)
		r.wantAdopted(d, s)
		if r.needsApply(d, s) || r.launches() != 3 {
			r.Errorf("%d machines have existed, or the next plan is not empty", r.launches())
		}
		return wasCutOff
	})
}

func TestAnAdoptionThatIsKilledAndGivenUpDestroysNothing(t *testing.T) {
	atEveryCall(t, func(r rig, n int64) bool {
		before := r.sized("web", 1)
		prior := r.established(before)
		d := r.adopting(before, "z1", "z2")
		want := r.conditions()
		delete(want, r.Machines()[0].Serial)
		wasCutOff := r.cutOffAt(n, func(ctx context.Context) { _, _, _ = r.process().Update(ctx, d, prior) })
		if r.needsApply(before, prior) {
			r.Error("the old configuration has a plan that is not empty")
		}
		if _, err := r.process().Destroy(r.hour(), r.refresh(before, prior).State, nil); err != nil {
			r.Fatal(err)
		}
		if r.Kind == simtest.OpenStack {
			// No listing finds a server that has the metadata and no tag yet, so that stays.
			for serial, left := range r.conditions() {
				want[serial] = condition{phase: want[serial].phase, meta: left.meta}
			}
		}
		r.wantConditions(want)
		return wasCutOff
	})
}

func TestTheMarksOfAnAdoptionThatWasGivenUpAreTakenOff(t *testing.T) {
	onClouds(t, elastic, 2, func(r rig) {
		before := r.sized("web", 1)
		prior := r.established(before)
		d := r.adopting(before, "z1")
		unmarked := r.conditions()
		r.apply(d, prior) // Its state is lost.
		if found := r.refresh(before, prior).HalfAdopted; len(found) != 1 {
			r.Errorf("the refresh found %+v half adopted; want one machine", found)
		}
		r.apply(before, prior)
		r.wantConditions(unmarked)
	})
}

// failMarking makes every write of the key to its machine fail.
func (r rig) failMarking(d group.Desired, key string) {
	r.SetScript(func(call sim.Call) sim.Fault {
		if call.Op == sim.Mark && strings.Contains(call.Text, d.Adopt[key]) && strings.Contains(call.Text, key) {
			return sim.Outage
		}
		return sim.None
	})
}

func TestAFailedAdoptionLeavesEveryMachineAsItWas(t *testing.T) {
	onEveryCloud(t, 3, func(r rig) {
		d := r.sized("web", 1)
		prior := r.established(d)
		d = r.adopting(d, "z1", "z2", "z3")
		d.Size++
		d.TaintIDs = cloud.SetOf(prior.MachineIDs())
		want := r.conditions()
		r.failMarking(d, "web-2")
		s, _, err := r.process().Update(r.hour(), d, prior)
		failed, _ := errors.AsType[*provision.AdoptionFailed](err)
		if failed == nil || len(failed.Problems) != 1 || !slices.Equal(s.Keys(), prior.Keys()) {
			r.Fatalf("the apply gave %v and the keys %v; want one failure, and no change", err, s.Keys())
		}
		r.wantConditions(want)
	})
}

func TestAnInterruptedAdoptionLeavesEveryMachineAsItWas(t *testing.T) {
	onEveryCloud(t, 2, func(r rig) {
		d := r.adopting(r.sized("web", 0), "z1", "z2", "z3")
		want := r.conditions()
		ctx, interrupt := context.WithCancel(r.hour())
		defer interrupt()
		r.SetScript(func(call sim.Call) sim.Fault {
			if call.Op == sim.Mark {
				interrupt()
			}
			return sim.None
		})
		s, _, err := r.process().Create(ctx, d)
		if err == nil {
			r.wantAdopted(d, s)
		} else {
			r.wantConditions(want)
		}
	})
}

func TestEveryEntryIsCheckedBeforeAnyIsMarked(t *testing.T) {
	onEveryCloud(t, 2, func(r rig) {
		d := r.adopting(r.sized("web", 0), "z1", "z2")
		d.Adopt["web-2"] = r.AddForeign("z3", "noble")
		d.Size++
		r.TakeCalls()
		_, _, err := r.process().Create(r.hour(), d)
		refused, _ := errors.AsType[*group.AdoptionError](err)
		if refused == nil || !slices.Equal(slices.Collect(maps.Keys(refused.Reasons)), []string{"web-2"}) {
			r.Errorf("the apply gave %v; want the machine of another image refused", err)
		}
		if n := sim.Count(r.TakeCalls(), sim.Mark, sim.Launch, sim.Delete); n > 0 {
			r.Errorf("%d calls changed the cloud", n)
		}
	})
}

func TestAdoptedMachinesAreImportedRolledAndDestroyed(t *testing.T) {
	onEveryCloud(t, 2, func(r rig) {
		d := r.adopting(r.sized("web", 0), "z1", "z2", "z3")
		r.established(d)
		s, err := r.process().Import(r.hour(), "web", "")
		if err != nil {
			r.Fatal(err)
		}
		r.wantAdopted(d, s)
		s, _ = r.apply(d, s)

		d.Base = r.want("noble", "")
		d.Rolling = new(group.DefaultPace())
		s, report := r.apply(d, s)
		r.wantSuccess(s, report)
		r.wantSpread(s, 1, 1, 1)
		if _, err := r.process().Destroy(r.hour(), s, nil); err != nil || len(r.Remains()) > 0 || r.launches() != 6 {
			r.Errorf("of %d machines, the destroy left %v: %v", r.launches(), r.Remains(), err)
		}
	})
}

func TestAnAdoptedMachineJoinsItsLoadBalancerAndNoCheckTaintsIt(t *testing.T) {
	onClouds(t, elastic, 2, func(r rig) {
		sv := r.balanced(1)
		sv.d = r.adopting(sv.d, "z1", "z2")
		r.Do(func(w *sim.World) { w.Machine(sv.d.Adopt["web-2"]).Ailment = sim.Ailment{Sickness: sim.ServiceDown} })
		sv.apply()
		time.Sleep(5 * time.Minute)
		r.wantAdopted(sv.d, r.refresh(sv.d, sv.s).State)
		if sv.serving() != 2 {
			r.Errorf("%d machines serve through the load balancer; want 2", sv.serving())
		}
	})
}

func TestAnAdoptedMachinesDiskFollowsItsKey(t *testing.T) {
	for _, named := range []string{"at once", "in the apply that rolls"} {
		t.Run(named, func(t *testing.T) {
			onClouds(t, elastic, 2, func(r rig) {
				k := r.newKeeper(0)
				k.d = r.adopting(k.d, "z2")
				r.GiveDisk(k.d.Adopt["web-0"], disk)
				k.d.Volumes[0].Existing = map[string]string{"web-0": disk}
				volumes := k.d.Volumes
				if named != "at once" {
					k.d.Volumes = nil
				}
				k.respec().begin()
				before := k.s

				k.d.Volumes = volumes
				k.roll().apply().wantSuccess()
				k.wantNewMachines(before, "web-0")
				if has := k.possessions()["web-0"]; has.zone != "z2" || !slices.Equal(has.volumes, []string{disk}) {
					r.Errorf("the successor has %+v; want the disk, in z2", has)
				}
			})
		})
	}
}

func TestAMachineIsRefusedForAKeyWhoseDiskAnotherHas(t *testing.T) {
	onClouds(t, elastic, 2, func(r rig) {
		k := r.newKeeper(0)
		k.d = r.adopting(k.d, "z1", "z1")
		r.GiveDisk(k.d.Adopt["web-1"], disk)
		k.d.Volumes[0].Existing = map[string]string{"web-0": disk}
		_, _, err := k.process().Create(r.hour(), k.respec().d)
		if err == nil || !strings.Contains(err.Error(), "is attached to "+k.d.Adopt["web-1"]) {
			r.Errorf("the apply gave %v; want it to name the disk's holder", err)
		}
	})
}

func TestAFailedTakeoverGivesTheMachinesBack(t *testing.T) {
	onEveryCloud(t, 2, func(r rig) {
		d := r.adopting(r.sized("web", 0), "z1", "z2")
		first := r.established(d)
		r.failMarking(d, "web-1")
		if _, _, err := r.process().Create(r.hour(), d); err == nil {
			r.Fatal("the second group was created")
		}
		r.SetScript(nil)
		time.Sleep(group.LagWindow)
		r.wantAdopted(d, r.refresh(d, first).State)
	})
}

func TestTwoGroupsOfOneApplyCannotAdoptOneMachine(t *testing.T) {
	onEveryCloud(t, 1, func(r rig) {
		groups := []group.Desired{r.adopting(r.sized("web", 0), "z1"), r.sized("db", 1)}
		groups[1].Adopt = map[string]string{"db-0": groups[0].Adopt["web-0"]}
		errs := make([]error, 2)
		r.together([]time.Duration{0, 0}, func(p *provision.Provisioner, i int) {
			_, _, errs[i] = p.Create(r.Context(), groups[i])
		})
		refused, _ := errors.AsType[*group.AdoptionError](cmp.Or(errs...))
		if refused == nil || !slices.Contains(errs, nil) {
			r.Errorf("the applies gave %v; want one refused", errs)
		}
	})
}

func TestAHostThatWasAdoptedOnceIsNotOursOnALaterDeployment(t *testing.T) {
	simulate(t, simtest.Roomy(simtest.MAAS, 1), func(r rig) {
		d := r.adopting(r.sized("web", 0), "z1")
		host := d.Adopt["web-0"]
		s := r.established(d)
		d.Adopt = nil
		d.TaintIDs = cloud.SetOf([]string{host})
		s, _ = r.apply(d, s)
		d.TaintIDs = nil

		r.apply(r.adopting(d, "z1"), s) // Its state is lost.
		if _, err := r.process().Destroy(r.hour(), s, nil); err != nil {
			r.Fatal(err)
		}
		if left := r.Machines(); len(left) != 1 || left[0].ID != host {
			r.Errorf("the destroy left %+v; want the host's later deployment", left)
		}
	})
}

func TestADiskThatCouldNotBeRetainedIsRetainedLater(t *testing.T) {
	onClouds(t, elastic, 2, func(r rig) {
		k := r.newKeeper(0)
		k.d = r.adopting(k.d, "z2")
		r.GiveDisk(k.d.Adopt["web-0"], disk)
		k.d.Volumes[0].Existing = map[string]string{"web-0": disk}
		r.SetScript(func(call sim.Call) sim.Fault {
			if call.Op != sim.Read && strings.Contains(strings.ToLower(call.Text), "termination") {
				return sim.Outage
			}
			return sim.None
		})
		k.respec().create()
		r.SetScript(nil)
		if !r.needsApply(k.d, k.s) {
			r.Error("the next plan is empty")
		}
		_, err := r.process().Destroy(r.hour(), k.s, nil)
		if left, _ := errors.AsType[*cloud.LeftBehind](err); left == nil || len(r.Machines()) > 0 {
			r.Errorf("the destroy gave %v; want the machine gone, and its disk kept", err)
		}
		k.wantInCloud(1, 0)
	})
}

func TestAnImportTakesInAnAdoptedMachineThatIsBeingRemoved(t *testing.T) {
	onEveryCloud(t, 2, func(r rig) {
		d := r.adopting(r.sized("web", 0), "z1", "z2")
		r.established(d)
		r.setDeleteTime(time.Hour)
		r.Do(func(w *sim.World) { w.Delete(w.Machine(d.Adopt["web-1"])) })
		s, err := r.process().Import(r.hour(), "web", "")
		if err != nil || len(s.Retiring) != 1 || s.Retiring[0].Machine.ID != d.Adopt["web-1"] {
			r.Errorf("the import gave %v, and has %+v retiring; want the machine that is being removed", err, s.Retiring)
		}
	})
}
