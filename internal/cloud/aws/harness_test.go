package aws

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/constraints"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/ec2api"
)

const (
	testEndpoint = "http://127.0.0.1:1"
	testGroupID  = "0123456789abcdef"
)

func TestMain(m *testing.M) {
	for name, value := range ec2api.Environment(testEndpoint) {
		if err := os.Setenv(name, value); err != nil {
			panic(err)
		}
	}
	if os.Getenv("RAPID_SEED") == "" {
		_ = flag.Set("rapid.seed", "1")
	}
	m.Run()
}

// rig is a driver and a simulated region with zones z1, z2 and z3.
type rig struct {
	*testing.T
	fleet     *sim.Fleet
	front     *ec2api.Server
	transport http.RoundTripper
	driver    *Driver
}

// simulate runs a test on a fake clock.
func simulate(t *testing.T, test func(*rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, fleet: sim.New("z1", "z2", "z3")}
		r.front = ec2api.New(r.fleet)
		r.transport = sim.Transport{Handler: r.fleet.Serve(r.front)}
		r.driver = r.connect(Config{})
		test(r)
	})
}

// simulateEach runs a subtest per case, each with a region of its own.
func simulateEach[Case any](t *testing.T, cases map[string]Case, test func(*rig, Case)) {
	t.Helper()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) { simulate(t, func(r *rig) { test(r, c) }) })
	}
}

func (r *rig) connect(c Config) *Driver {
	r.Helper()
	c.Transport = r.transport
	d, err := New(r.Context(), c)
	if err != nil {
		r.Fatal(err)
	}
	return d
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func jammy() cloud.Spec { return cloud.Spec{Constraints: constraints.Value{ImageID: "jammy"}} }

// web returns requests for web-0, web-1 and so on, dealt over the zones.
func web(n int, spec cloud.Spec, zones ...string) []cloud.Request {
	requests := make([]cloud.Request, n)
	for i := range requests {
		marks := cloud.Marks{Group: "web", GroupID: testGroupID, Key: fmt.Sprintf("web-%d", i), Spec: spec.Hash()}
		requests[i] = cloud.Request{Marks: marks, Spec: spec, Zone: zones[i%len(zones)]}
	}
	return requests
}

// try launches, and checks that each request is reported once.
func (r *rig) try(ctx context.Context, requests []cloud.Request) ([]cloud.Machine, []error) {
	r.Helper()
	return r.reported(len(requests), func(report func(int, cloud.Machine, error)) { r.driver.Launch(ctx, requests, report) })
}

// reported returns the outcomes of a call for so many machines, and checks that it reports each once.
func (r *rig) reported(count int, call func(report func(int, cloud.Machine, error))) ([]cloud.Machine, []error) {
	r.Helper()
	machines, errs, reports := make([]cloud.Machine, count), make([]error, count), make([]int, count)
	var mu sync.Mutex
	call(func(i int, m cloud.Machine, err error) {
		mu.Lock()
		defer mu.Unlock()
		machines[i], errs[i] = m, err
		reports[i]++
	})
	for i, n := range reports {
		if n != 1 {
			r.Fatalf("request %d was reported %d times", i, n)
		}
	}
	return machines, errs
}

func (r *rig) launch(requests []cloud.Request) []cloud.Machine {
	r.Helper()
	machines, errs := r.try(r.Context(), requests)
	r.succeed(errs...)
	return machines
}

func (r *rig) list(query cloud.Query) []cloud.Machine {
	r.Helper()
	machines, err := r.driver.List(r.Context(), query)
	r.succeed(err)
	return machines
}

func (r *rig) succeed(errs ...error) {
	r.Helper()
	if err := errors.Join(errs...); err != nil {
		r.Fatal(err)
	}
}

func (r *rig) change(id string, change func(*sim.Machine)) {
	r.fleet.Do(func(w *sim.World) { change(w.Machine(id)) })
}

// calls counts, by action, the calls since it was last asked.
func (r *rig) calls() map[string]int {
	counts := map[string]int{}
	for _, c := range r.fleet.TakeCalls() {
		counts[c.Name]++
	}
	return counts
}

func (r *rig) wantCalls(action string, want int) {
	r.Helper()
	if got := r.calls()[action]; got != want {
		r.Errorf("%s was called %d times, want %d", action, got, want)
	}
}

func (r *rig) wantInstances(want int) {
	r.Helper()
	if got := len(r.fleet.Machines()); got != want {
		r.Errorf("%d instances exist, want %d", got, want)
	}
}

type outcomes = map[cloud.ErrorKind]int

func (r *rig) wantOutcomes(errs []error, want outcomes) {
	r.Helper()
	got := outcomes{}
	for _, err := range errs {
		got[cloud.KindOf(err)]++
	}
	if !maps.Equal(got, want) {
		r.Fatalf("outcomes are %v, want %v: %v", got, want, errors.Join(errs...))
	}
}

// wantListed checks that a new process finds exactly these machines, each with
// the marks and serial that Launch reported.
func (r *rig) wantListed(launched []cloud.Machine) {
	r.Helper()
	listed, err := r.connect(Config{}).List(r.Context(), cloud.Query{Group: "web"})
	r.succeed(err)
	byID := map[string]cloud.Machine{}
	for _, m := range listed {
		byID[m.ID] = m
	}
	for _, m := range launched {
		if got := byID[m.ID]; m.ID != "" && (got.Marks != m.Marks || got.Serial != m.Serial || got.Zone != m.Zone) {
			r.Fatalf("launched %+v, listed %+v", m, got)
		}
		delete(byID, m.ID)
	}
	if len(byID) > 0 {
		r.Errorf("listed machines that Launch did not report: %v", byID)
	}
}

func wantError(t testing.TB, err error, kind cloud.ErrorKind, field cloud.Field, text string) {
	t.Helper()
	e, ok := errors.AsType[*cloud.Error](err)
	if !ok || e.Kind != kind || e.Field != field || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %#v (%v), want kind %q, field %q and text %q", e, err, kind, field, text)
	}
}

func isMissing(err error) bool {
	e, ok := errors.AsType[*cloud.Error](err)
	return ok && e.Missing
}

func idsOf(machines []cloud.Machine) []string {
	ids := make([]string, len(machines))
	for i, m := range machines {
		ids[i] = m.ID
	}
	return ids
}

// editSettings changes some of a spec's settings, and keeps the others.
func editSettings(spec *cloud.Spec, edit func(*Settings)) {
	settings := settingsOf(*spec)
	edit(&settings)
	spec.Settings = settings
}
