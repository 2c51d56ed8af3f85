package provision_test

import (
	"context"
	"os"
	"slices"
	"testing"
	"testing/synctest"
	"time"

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
	for _, kind := range simtest.Kinds() {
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

func (r rig) hour() context.Context {
	ctx, cancel := context.WithTimeout(r.Context(), time.Hour)
	r.Cleanup(cancel)
	return ctx
}

func (r rig) create(d group.Desired) (group.State, provision.Report) {
	r.Helper()
	s, report, err := r.process().Create(r.hour(), d)
	if err != nil {
		r.Fatal(err)
	}
	return s, report
}

// apply refreshes and updates, as terraform apply does.
func (r rig) apply(d group.Desired, s group.State) (group.State, provision.Report) {
	r.Helper()
	fresh, err := r.process().Refresh(r.hour(), d, s)
	if err != nil {
		r.Fatal(err)
	}
	s, report, err := r.process().Update(r.hour(), d, fresh.State)
	if err != nil {
		r.Fatal(err)
	}
	return s, report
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
