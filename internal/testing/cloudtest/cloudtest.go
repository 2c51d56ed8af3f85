// Package cloudtest is the conformance suite of cloud.Driver. It needs nothing
// but a driver and room for three machines, so it runs against the simulator and
// against real services alike, and removes whatever it builds.
package cloudtest

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

// Target is a cloud to test against.
type Target struct {
	// NewDriver returns a driver that shares nothing with earlier ones, as that of a
	// later Terraform run would.
	NewDriver func(ctx context.Context) (cloud.Driver, error)
	// Spec is one that boots.
	Spec cloud.Spec
	// Patience bounds each wait for a boot or a removal.
	Patience time.Duration
}

// Run runs every test of the contract.
func Run(t *testing.T, target Target) {
	for _, test := range []struct {
		name string
		run  func(*suite)
	}{
		{"AccountIsStable", testAccount},
		{"SurveyListsZonesInOrder", testSurvey},
		{"CheckNamesWhatItRefuses", testCheck},
		{"Lifecycle", testLifecycle},
		{"AttachmentsLastAsLongAsTheirMachine", testAttachments},
		{"GroupsAreKeptApart", testNamesakes},
		{"CancelledLaunchBuildsNothing", testCancelled},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(newSuite(t, target)) })
	}
}

type suite struct {
	*testing.T
	Target
	driver cloud.Driver
	// group is a name that no other run uses, and that is a pattern to a careless filter.
	group string
	used  map[string]bool // hosts
}

func newSuite(t *testing.T, target Target) *suite {
	s := &suite{T: t, Target: target, group: "Zoned.test-" + randomHex(4), used: map[string]bool{}}
	s.driver = s.freshDriver()
	return s
}

func randomHex(bytes int) string {
	b := make([]byte, bytes)
	_, _ = rand.Read(b) // It never fails.
	return hex.EncodeToString(b)
}

func (s *suite) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *suite) freshDriver() cloud.Driver {
	driver, err := s.NewDriver(s.Context())
	s.must(err)
	return driver
}

// requests asks for one machine per key, over as many zones as have room.
func (s *suite) requests(group string, keys ...string) []cloud.Request {
	specs := []cloud.Spec{s.Spec}
	free := []cloud.HostSelection{{Specs: specs, After: time.Now()}}
	survey, err := s.driver.Survey(s.Context(), cloud.SurveyRequest{Specs: specs, Hosts: free})
	s.must(err)
	zones := slices.DeleteFunc(survey.Zones, func(z cloud.Zone) bool {
		isUnfit := survey.Unfit != nil && survey.Unfit[0][z.Name] != ""
		return z.Unavailable != "" || z.NamedOnly || isUnfit
	})
	needs := s.Spec.Needs()
	id := randomHex(8)
	var requests []cloud.Request
	// Two to a zone, so that a driver that batches has a batch to take apart.
	for turn := 0; len(requests) < len(keys); turn++ {
		if turn >= 2*len(zones)*len(keys) {
			s.Fatalf("the cloud has no room for %d machines", len(keys))
		}
		req := cloud.Request{
			Marks: cloud.Marks{Group: group, GroupID: id, Key: keys[len(requests)], Spec: s.Spec.Hash()},
			Spec:  s.Spec, Zone: zones[turn/2%len(zones)].Name,
		}
		if survey.ListsHosts {
			i := slices.IndexFunc(survey.Hosts, func(h cloud.Host) bool {
				return h.Zone == req.Zone && h.Busy == "" && h.Meets(needs) && !s.used[h.ID]
			})
			if i < 0 {
				continue
			}
			req.Host = survey.Hosts[i].ID
			s.used[survey.Hosts[i].ID] = true
		}
		requests = append(requests, req)
	}
	return requests
}

// launch returns the outcome of each request. Whatever it builds goes when the test ends.
func (s *suite) launch(ctx context.Context, requests []cloud.Request) ([]cloud.Machine, []error) {
	machines := make([]cloud.Machine, len(requests))
	errs := make([]error, len(requests))
	reports := make([]int, len(requests))
	s.Cleanup(func() {
		ctx := context.WithoutCancel(ctx)
		s.destroy(ctx, requests[0].Marks.Group, ids(machines))
		s.must(s.driver.Release(ctx, requests[0].Marks.GroupID))
	})
	var mu sync.Mutex
	s.driver.Launch(ctx, requests, func(i int, m cloud.Machine, err error) {
		mu.Lock()
		defer mu.Unlock()
		machines[i] = m
		errs[i] = err
		reports[i]++
	})
	if slices.ContainsFunc(reports, func(n int) bool { return n != 1 }) {
		s.Fatalf("Launch reported each request %v times; want once", reports)
	}
	return machines, errs
}

// boot launches the requests and returns their machines once they run.
func (s *suite) boot(requests []cloud.Request) []cloud.Machine {
	launched, errs := s.launch(s.Context(), requests)
	for _, err := range errs {
		s.must(err)
	}
	query := cloud.Query{Group: requests[0].Marks.Group, IDs: ids(launched), Poll: true}
	running := make([]cloud.Machine, len(launched))
	s.await(s.Context(), "the machines to run", query, func(listed map[string]cloud.Machine) bool {
		for i, l := range launched {
			running[i] = listed[l.ID]
			if running[i].State == cloud.Booted {
				running[i] = s.attach(running[i])
			}
			if running[i].State == cloud.Failed || running[i].State == cloud.Gone {
				s.Fatalf("%s is %s: %v", l.ID, running[i].State, running[i].Fault)
			}
			if running[i].State == cloud.Running && running[i].Serial != l.Serial {
				s.Fatalf("%s was launched with serial %q and is listed with %q", l.ID, l.Serial, running[i].Serial)
			}
		}
		return !slices.ContainsFunc(running, func(m cloud.Machine) bool { return m.State != cloud.Running })
	})
	return running
}

// attach gives a machine its attachments, after which it must be running.
func (s *suite) attach(m cloud.Machine) cloud.Machine {
	attached, err := s.driver.Attach(s.Context(), m)
	s.must(err)
	if attached.ID != m.ID || attached.State != cloud.Running {
		s.Fatalf("Attach of %s gave %+v; want it running", m.ID, attached)
	}
	return attached
}

// destroy deletes the group's machines and waits for proof that they are gone.
func (s *suite) destroy(ctx context.Context, group string, known []string) {
	s.await(ctx, "the machines to go", cloud.Query{Group: group, IDs: known}, func(listed map[string]cloud.Machine) bool {
		var left []cloud.Machine
		for _, m := range listed {
			if m.State != cloud.Gone && m.Marks.Group == group {
				left = append(left, m)
			}
		}
		for _, err := range s.driver.Delete(ctx, sim.Deletions(left...), nil) {
			s.must(err)
		}
		return len(left) == 0 && !slices.ContainsFunc(known, func(id string) bool { return listed[id].State != cloud.Gone })
	})
}

func (s *suite) await(ctx context.Context, what string, query cloud.Query, done func(map[string]cloud.Machine) bool) {
	s.Helper()
	ctx, cancel := context.WithTimeout(ctx, s.Patience)
	defer cancel()
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, 3*time.Second) {
		listed := s.list(ctx, s.driver, query)
		if done(listed) {
			return
		}
		if cloud.Sleep(ctx, pause) != nil {
			s.Fatalf("gave up waiting for %s: %+v", what, listed)
		}
	}
}

func (s *suite) list(ctx context.Context, driver cloud.Driver, query cloud.Query) map[string]cloud.Machine {
	s.Helper()
	machines, err := driver.List(ctx, query)
	s.must(err)
	byID := map[string]cloud.Machine{}
	for _, m := range machines {
		if _, twice := byID[m.ID]; twice {
			s.Fatalf("List returned %s twice", m.ID)
		}
		byID[m.ID] = m
	}
	return byID
}

func ids(machines []cloud.Machine) []string {
	var out []string
	for _, m := range machines {
		if m.ID != "" {
			out = append(out, m.ID)
		}
	}
	return out
}
