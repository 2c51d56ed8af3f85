package provision_test

import (
	"context"
	"os"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/constraints"
	"github.com/zoned/terraform-provider-zoned/internal/failover"
	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/provision"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

func TestMain(m *testing.M) {
	simtest.Isolate()
	os.Exit(m.Run())
}

// rig runs the real drivers against the simulator, on a fake clock.
type rig struct {
	*testing.T
	*simtest.Cloud
}

func simulate(t *testing.T, c *simtest.Cloud, test func(rig)) {
	if c.Kind == simtest.MAAS {
		c.MAAS.Lean = true
	}
	synctest.Test(t, func(t *testing.T) { test(rig{t, c}) })
}

func onEveryCloud(t *testing.T, hostsPerZone int, test func(rig)) {
	onClouds(t, simtest.Kinds(), hostsPerZone, test)
}

// elastic has the clouds that list no hosts. Only they have a quota, or a zone that cannot be read.
var elastic = []simtest.Kind{simtest.OpenStack, simtest.AWS}

func onClouds(t *testing.T, kinds []simtest.Kind, hostsPerZone int, test func(rig)) {
	for _, kind := range kinds {
		t.Run(string(kind), func(t *testing.T) { simulate(t, simtest.Roomy(kind, hostsPerZone), test) })
	}
}

// process stands for a new run of Terraform.
func (r rig) process() *provision.Provisioner {
	driver, err := r.Driver(r.Context())
	if err != nil {
		r.Fatal(err)
	}
	return provision.New(driver)
}

func (r rig) want(image, text string) group.MemberSpec {
	layer, err := constraints.Parse(text)
	if err != nil {
		r.Fatal(err)
	}
	spec := r.Spec(image)
	spec.Constraints = layer.WithImage(image).Value()
	return group.NewMemberSpec(spec)
}

func (r rig) sized(name string, size int) group.Desired {
	return group.Desired{Name: name, Sized: true, Size: size, Base: r.want("jammy", ""), MaxAttempts: group.DefaultAttempts}
}

func (r rig) hour() context.Context { return r.within(time.Hour) }

func (r rig) within(timeout time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(r.Context(), timeout)
	r.Cleanup(cancel)
	return ctx
}

func (r rig) create(d group.Desired) (group.State, provision.Report) {
	r.Helper()
	return r.createWithin(time.Hour, d)
}

func (r rig) createWithin(timeout time.Duration, d group.Desired) (group.State, provision.Report) {
	r.Helper()
	s, report, err := r.process().Create(r.within(timeout), d)
	if err != nil {
		r.Fatal(err)
	}
	return s, report
}

func (r rig) refresh(d group.Desired, s group.State) provision.Refreshed {
	r.Helper()
	fresh, err := r.process().Refresh(r.hour(), d, s)
	if err != nil {
		r.Fatal(err)
	}
	return fresh
}

// apply refreshes and updates, as terraform apply does, within an hour.
func (r rig) apply(d group.Desired, s group.State) (group.State, provision.Report) {
	r.Helper()
	return r.applyWithin(time.Hour, d, s)
}

func (r rig) applyWithin(timeout time.Duration, d group.Desired, s group.State) (group.State, provision.Report) {
	r.Helper()
	fresh := r.refresh(d, s)
	s, report, err := r.process().Update(r.within(timeout), d, fresh.State)
	if err != nil {
		r.Fatal(err)
	}
	return s, report
}

func (r rig) needsApply(d group.Desired, s group.State) bool {
	r.Helper()
	s = r.refresh(d, s).State
	plan, err := group.Decide(d, s)
	if err != nil {
		r.Fatal(err)
	}
	return plan.NeedsApply(s)
}

// wantSpread checks that every member runs, in these numbers in z1, z2 and z3.
func (r rig) wantSpread(s group.State, want ...int) {
	r.Helper()
	counts := s.ZoneCounts()
	if got := []int{counts["z1"], counts["z2"], counts["z3"]}; !slices.Equal(got, want) || !s.Healthy(nil) {
		r.Errorf("%s is spread %v; want %v, all running: %+v", s.Name, got, want, s.Members)
	}
}

func (r rig) launches() (n int) {
	r.Do(func(w *sim.World) { n = len(w.Machines) })
	return n
}

// told returns all that the failures say.
func told(failures []provision.FailedReplacement) string {
	var problems []provision.Problem
	for _, failure := range failures {
		problems = append(problems, failure.Problems...)
	}
	return provision.Lines(problems)
}

func causesOf(shortfalls []provision.Shortfall) (causes []failover.Cause) {
	for _, shortfall := range shortfalls {
		for _, problem := range shortfall.Problems {
			causes = append(causes, problem.Cause)
		}
	}
	return causes
}

// established creates a group, and lets it age until reads no longer lag.
func (r rig) established(d group.Desired) group.State {
	r.Helper()
	s, report := r.create(d)
	if !s.Healthy(nil) {
		r.Fatalf("%s did not come up: %+v", d.Name, report)
	}
	time.Sleep(time.Hour)
	return s
}

func keysIn(s group.State, zone string) []string {
	return cloud.Keep(s.Keys(), func(key string) bool { return s.Members[key].Machine.Zone == zone })
}

func outdated(s group.State) []string {
	return cloud.Keep(s.Keys(), func(key string) bool { return s.Members[key].Outdated })
}

func (r rig) setPhase(phase sim.Phase, s group.State, keys ...string) {
	r.Do(func(w *sim.World) {
		for _, key := range keys {
			m := w.Machine(s.Members[key].Machine.ID)
			m.Phase = phase
			if phase == sim.Failed {
				m.Failure = sim.BadBoot
			}
		}
	})
}

func (r rig) setBootTime(d time.Duration) { r.Do(func(w *sim.World) { w.BootTime = d }) }

func (r rig) setDeleteTime(d time.Duration) { r.Do(func(w *sim.World) { w.DeleteTime = d }) }

// wantSuccess checks that the apply is no error, and that every member runs.
func (r rig) wantSuccess(s group.State, report provision.Report) {
	r.Helper()
	if !s.Healthy(nil) || report.Failed(true) || report.Stopped != nil {
		r.Errorf("the apply left %+v, and reported %+v", s.Members, report)
	}
}

// journal tells what the cloud has been asked since it was begun.
type journal struct {
	rig
	began time.Time
	// unit is what launch times are counted in. Every wait costs polls, so short ones are cheaper.
	unit           time.Duration
	launchedBefore int
	deletes        []deletion
}

type deletion struct {
	zone string
	// running is how many other machines ran at the time.
	running int
}

func (r rig) beginJournal() *journal {
	j := &journal{rig: r, began: time.Now(), unit: time.Minute, launchedBefore: r.launches()}
	r.Do(func(w *sim.World) {
		w.OnDelete = func(w *sim.World, deleted *sim.Machine) {
			running := cloud.Keep(w.Machines, func(m *sim.Machine) bool { return m != deleted && m.Phase == sim.Running })
			j.deletes = append(j.deletes, deletion{zone: deleted.Zone, running: len(running)})
		}
	})
	return j
}

// minutes is how many whole minutes have passed.
func (j *journal) minutes() int { return int(time.Since(j.began) / time.Minute) }

// wantLaunchesAt checks after how many whole units each machine was launched.
func (j *journal) wantLaunchesAt(want ...int) {
	j.Helper()
	var got []int
	j.Do(func(w *sim.World) {
		for _, m := range w.Machines[j.launchedBefore:] {
			got = append(got, int(m.Launched.Sub(j.began)/j.unit))
		}
	})
	if !slices.Equal(got, want) {
		j.Errorf("machines were launched at %v, in units of %v; want %v", got, j.unit, want)
	}
}

func (j *journal) wantEndAt(minute int) {
	j.Helper()
	if j.minutes() != minute {
		j.Errorf("it took %v; want it to end in minute %d", time.Since(j.began), minute)
	}
}

// wantFewestRunning checks the fewest machines that any delete left running.
func (j *journal) wantFewestRunning(want int) {
	j.Helper()
	byRunning := func(a, b deletion) int { return a.running - b.running }
	if len(j.deletes) == 0 || slices.MinFunc(j.deletes, byRunning).running != want {
		j.Errorf("the deletes were %+v; want the worst to leave %d running", j.deletes, want)
	}
}
