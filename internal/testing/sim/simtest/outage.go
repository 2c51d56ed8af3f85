package simtest

import (
	"bytes"
	"io"
	"math"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/ec2api"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/novaapi"
)

// Breakage is a way in which a whole zone fails.
type Breakage string

// The breakages.
const (
	// Hanging accepts launches and deletes, and finishes neither.
	Hanging Breakage = "hanging"
	// LaunchErrors answers 503 to every launch in the zone.
	LaunchErrors Breakage = "answering 503 to launches"
	// DeleteErrors answers 503 to every delete that names a machine of the zone.
	DeleteErrors Breakage = "answering 503 to deletes"
	// FailingBoots accepts launches, and fails every boot.
	FailingBoots Breakage = "failing boots"
	// PoweredOff stops the running machines, fails the booting ones, and has no room for more.
	PoweredOff Breakage = "powered off"
	// NeverDeleting accepts deletes, and finishes none.
	NeverDeleting Breakage = "never deleting"
	// Unreadable is a cell that is down on OpenStack, and a disrupted zone on EC2. It
	// does nothing on MAAS, whose region answers for every zone.
	Unreadable Breakage = "unreadable"
)

// BreakZone breaks a zone until MendZone is called. Breakages add up, and act
// beside any script. It must not be called inside Fleet.Do.
func (c *Cloud) BreakZone(zone string, how Breakage) {
	switch how {
	case Hanging:
		c.Do(func(w *sim.World) { w.Zone(zone).Hung = true })
	case LaunchErrors:
		c.refusals.add(sim.Launch, zone)
	case DeleteErrors:
		c.refusals.add(sim.Delete, zone)
	case FailingBoots:
		c.Do(func(w *sim.World) { w.Zone(zone).FailBoots = math.MaxInt })
	case PoweredOff:
		c.Do(func(w *sim.World) { powerOff(w, zone) })
	case NeverDeleting:
		c.Do(func(w *sim.World) { w.Zone(zone).DeletesHang = true })
	case Unreadable:
		c.setUnreadable(zone, true)
	}
}

// MendZone ends every breakage of the zone, and every fault that its sim.Zone has.
// Stopped machines stay stopped. It must not be called inside Fleet.Do.
func (c *Cloud) MendZone(zone string) {
	c.refusals.clear(zone)
	c.setUnreadable(zone, false)
	c.Do(func(w *sim.World) { *w.Zone(zone) = sim.Zone{Name: zone} })
}

func powerOff(w *sim.World, zone string) {
	w.Zone(zone).Full = true
	for _, m := range w.Machines {
		if m.Zone != zone {
			continue
		}
		if m.Phase == sim.Running {
			m.Phase = sim.Stopped
		}
		if m.Phase == sim.Booting && m.Failure == "" {
			m.Phase = sim.Failed
			m.Failure = sim.BadBoot
		}
	}
}

func (c *Cloud) setUnreadable(zone string, down bool) {
	if c.Nova != nil {
		c.Nova.Configure(func(s *novaapi.Settings) { s.CellDown[zone] = down })
	}
	if c.EC2 != nil {
		c.EC2.SetOutage(zone, down)
	}
}

// refusals holds the zones that answer 503, by the op that they refuse.
type refusals struct {
	mu    sync.Mutex
	zones map[sim.Op][]string
}

func (r *refusals) add(op sim.Op, zone string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.zones == nil {
		r.zones = map[sim.Op][]string{}
	}
	r.zones[op] = append(r.zones[op], zone)
}

func (r *refusals) clear(zone string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for op, zones := range r.zones {
		r.zones[op] = slices.DeleteFunc(zones, func(z string) bool { return z == zone })
		if len(r.zones[op]) == 0 {
			delete(r.zones, op)
		}
	}
}

func (r *refusals) none() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.zones) == 0
}

func (r *refusals) of(op sim.Op) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.zones[op])
}

// refusingFront answers 503 to the calls that a broken zone refuses, and passes on the rest.
type refusingFront struct {
	sim.Front
	cloud *Cloud
}

func (f refusingFront) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if f.cloud.refusals.none() {
		f.Front.ServeHTTP(w, r)
		return
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	op, _ := f.Classify(r, body)
	request := r.URL.Path + "&" + string(body) + "&"
	for _, zone := range f.cloud.refusals.of(op) {
		for _, sign := range f.cloud.signsOf(zone) {
			if strings.Contains(request, sign) {
				f.Refuse(w, r, sim.Outage)
				return
			}
		}
	}
	f.Front.ServeHTTP(w, r)
}

// signsOf lists the texts by which a request names the zone, or a host or machine in it.
func (c *Cloud) signsOf(zone string) []string {
	signs := []string{`"availability_zone":"` + zone + `"`, "AvailabilityZone=" + zone + "&", ec2api.SubnetID(zone)}
	c.Do(func(w *sim.World) {
		for _, h := range w.Hosts {
			if h.Zone == zone {
				signs = append(signs, h.ID)
			}
		}
		for _, m := range w.Machines {
			if m.Zone == zone {
				signs = append(signs, m.ID)
			}
		}
	})
	return signs
}
