package acceptance

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/testing/clitest"
)

const leastRequests = 10_000

func TestHAProxyLosesNoRequestWithHealthCheckAndDrain(t *testing.T) {
	s := newService(t)
	s.blocks = fmt.Sprintf(`
  health_check {
    command    = [%[1]q, "join", %[2]q, "web", "{zoned.private_ip}", "%[3]d"]
    interval   = "200ms"
    stable_for = "200ms"
    timeout    = "2m"
  }
  drain {
    command = [%[1]q, "leave", %[2]q, "web", "{zoned.private_ip}", "%[3]d"]
    timeout = "2m"
  }`, filepath.Join(clitest.Root(), "examples", "rolling-maas", "haproxy.sh"),
		"unix-connect:"+s.haproxy.socket, s.fleet.port)

	s.create()
	s.roll()
	s.shrink()
	s.evacuate()
	// Only requests that meet a change count, so a computer that sends too few rolls again.
	for s.sent < leastRequests && s.failed == 0 {
		s.roll()
	}

	t.Logf("in all, %d of %d requests failed", s.failed, s.sent)
	equal(t, "the requests that failed", s.failed, 0)
	equal(t, "HAProxy's servers", s.haproxy.servers(t), s.addresses())
}

func TestHAProxyLosesRequestsWithoutThem(t *testing.T) {
	s := newService(t)
	s.fleet.follow(s.haproxy)

	s.create()
	s.roll()
	s.shrink()
	s.evacuate()

	t.Logf("in all, %d of %d requests failed", s.failed, s.sent)
	if s.failed == 0 {
		t.Error("no request failed, so the test with the two blocks proves nothing")
	}
}

// service is a group behind HAProxy.
type service struct {
	// Of the rig, only the workspace is used.
	rig     *rig
	t       *testing.T
	fleet   *servingFleet
	haproxy haproxy

	// These go into the next configuration.
	size              int
	image, blocks     string
	zonesBeingEmptied []string

	group        clitest.Group
	sent, failed int
}

func newService(t *testing.T) *service {
	t.Helper()
	program := os.Getenv("ZONED_ACC_HAPROXY")
	if program == "" {
		t.Skip("run scripts/testacc maas, on Linux")
	}
	t.Parallel()
	m, err := mirror()
	must(t, err)
	fleet := newServingFleet(t)
	return &service{
		rig: &rig{Workspace: m.Workspace(t, fleet.Env()), t: t}, t: t, fleet: fleet, haproxy: startHAProxy(t, program),
		size: 20, image: "jammy", zonesBeingEmptied: []string{},
	}
}

func (s *service) declare() {
	s.t.Helper()
	s.rig.Configure(fmt.Sprintf(`
provider "zoned" {
  maas {}
}

resource "zoned_machine_group" "web" {
  name     = "web"
  size     = %d
  image    = %q
  evacuate = %s

  rolling_update {
    batch_size = 4
  }
  %s
}
`, s.size, s.image, hclList(s.zonesBeingEmptied...), s.blocks))
}

func (s *service) create() {
	s.t.Helper()
	s.declare()
	s.rig.apply().WantExit(0)
	s.readGroup()
}

// change applies under load, and wants new machines for so many of the keys that stay.
func (s *service) change(name string, replaced int) {
	s.t.Helper()
	before := s.group
	served := s.addresses()
	s.declare()
	start := time.Now()
	requests := underLoad(s.haproxy.url, func() { s.rig.apply().WantExit(0) })
	s.t.Logf("%s, in %.1fs: %s", name, time.Since(start).Seconds(), requests)
	s.sent += requests.sent
	s.failed += requests.failed

	s.readGroup()
	equal(s.t, "the keys with another machine", len(s.group.Changed(before)), replaced)
	for _, ip := range served {
		if requests.answers[ip] == 0 {
			s.t.Errorf("%s answered no request", ip)
		}
	}
}

// readGroup wants the group whole, and waits until HAProxy has all of it.
func (s *service) readGroup() {
	s.t.Helper()
	s.group = s.rig.MustGroup("web")
	equal(s.t, "the running keys", len(s.group.Keys("running")), s.size)
	equal(s.t, "the cloud's machines", len(s.fleet.Machines()), s.size)
	must(s.t, within(30*time.Second, func() error {
		servers := s.haproxy.servers(s.t)
		for _, ip := range s.addresses() {
			if !slices.Contains(servers, ip) {
				return fmt.Errorf("HAProxy does not have %s", ip)
			}
		}
		return nil
	}))
}

func (s *service) addresses() []string { return sorted(privateIPs(s.group)) }

func (s *service) roll() {
	s.image = map[string]string{"jammy": "noble", "noble": "jammy"}[s.image]
	s.change(fmt.Sprintf("a roll of %d", s.size), s.size)
}

func (s *service) shrink() {
	s.size = 12
	s.change("a shrink to 12", 0)
}

func (s *service) evacuate() {
	s.zonesBeingEmptied = []string{"z3"}
	s.change("an evacuation of 4", 4)
	equal(s.t, "the spread", s.group.Spread("z1", "z2", "z3"), "6/6/0")
}
