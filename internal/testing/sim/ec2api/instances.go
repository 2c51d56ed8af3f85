package ec2api

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

// Both are counted from the first call after the instance is terminated.
const (
	// TagsFadeAfter is how long a terminated instance keeps its tags.
	TagsFadeAfter = time.Minute
	// ListedFor is how long a terminated instance stays listed.
	ListedFor = time.Hour
)

// Launch is what an instance was launched with.
type Launch struct {
	InstanceType, ImageID, Subnet string
	Index                         int
	Public                        bool // it has a public address
	IPv6Only                      bool
	MetadataTags                  bool // its metadata shows its tags, which limits their names
	// Params is the RunInstances request, with the launch template's values filled in.
	Params url.Values
	// VolumeTags is the tags that its root volume has now.
	VolumeTags map[string]string
}

type instance struct {
	*sim.Machine
	launch        Launch            // zero for a machine that a test added
	nic           *networkInterface // nil unless it was launched with one that existed
	reservation   int
	reason        string // StateReason's message, if the instance failed
	terminated    time.Time
	untaggedReads int // reads still to come that lack its tags
	groups        []securityGroup
	keepsRoot     bool   // its root volume is not deleted on termination
	operator      string // the service that manages it, if any
	spotCancelled bool

	// Reads show staleTags until staleUntil.
	staleTags  map[string]string
	staleUntil time.Time
}

// Launched returns what an instance was launched with, or the zero Launch.
func (s *Server) Launched(id string) (launch Launch) {
	s.do(func(*sim.World) {
		if in := s.byID[id]; in != nil {
			launch = in.launch
			launch.Params = maps.Clone(launch.Params)
			launch.VolumeTags = maps.Clone(launch.VolumeTags)
		}
	})
	return launch
}

var failureReasons = map[sim.Failure]string{
	sim.NoRoom:    "Server.InsufficientInstanceCapacity: Insufficient capacity to satisfy instance request",
	sim.OverQuota: "Client.VolumeLimitExceeded: Volume limit exceeded",
}

// catchUpInstances takes in machines that tests added, and terminates failed ones: EC2
// has no failed state.
func (s *Server) catchUpInstances(w *sim.World) {
	for _, m := range w.Machines[len(s.instances):] {
		s.track(m)
	}
	for _, in := range s.instances {
		if in.Phase == sim.Failed {
			in.Phase = sim.Gone
			in.reason = cmp.Or(failureReasons[in.Failure], "Server.InternalError: Internal error on launch")
		}
		if in.Phase == sim.Gone && in.terminated.IsZero() {
			in.terminated = time.Now()
		}
	}
}

func (s *Server) track(m *sim.Machine) *instance {
	in := &instance{Machine: m, reservation: m.Serial}
	s.instances = append(s.instances, in)
	s.byID[m.ID] = in
	return in
}

func (in *instance) goneFor(d time.Duration) bool {
	return in.Phase == sim.Gone && time.Since(in.terminated) >= d
}

func (in *instance) tags() map[string]string {
	if in.goneFor(TagsFadeAfter) || in.untaggedReads > 0 {
		return nil
	}
	if time.Now().Before(in.staleUntil) {
		return in.staleTags
	}
	return in.Meta
}

func (in *instance) state() (code int, name string) {
	switch in.Phase {
	case sim.Held, sim.Booting:
		return 0, "pending"
	case sim.Running:
		return 16, "running"
	case sim.Deleting, sim.DeleteFailed:
		return 32, "shutting-down"
	case sim.Gone:
		return 48, "terminated"
	case sim.Stopped:
		return 80, "stopped"
	default:
		return 96, "quarantined"
	}
}

func (c *call) owns(in *instance) bool {
	return in != nil && in.Owner == c.account && !in.goneFor(ListedFor)
}

// lookUp returns the instances of the IDs, or refuses them all. It counts as a read.
func (c *call) lookUp(ids []string) ([]*instance, *apiError) {
	if len(ids) > 1000 {
		return nil, refuse("InvalidParameterValue", "At most 1000 IDs may be specified.")
	}
	var found []*instance
	var missing []string
	for _, id := range ids {
		switch in := c.byID[id]; {
		case in == nil && !strings.HasPrefix(id, "i-"):
			return nil, refuse("InvalidInstanceID.Malformed", "Invalid id: %q", id)
		case !c.owns(in) || !in.Seen():
			missing = append(missing, id)
		case c.downZones[in.Zone]:
			return nil, errUnavailable
		default:
			found = append(found, in)
		}
	}
	if missing != nil {
		return nil, refuse("InvalidInstanceID.NotFound", "The instance IDs '%s' do not exist", strings.Join(missing, ", "))
	}
	return found, nil
}

func tagValue(tags map[string]string, key string) []string {
	if value, ok := tags[key]; ok {
		return one(value)
	}
	return nil
}

var instanceFields = fields[*instance]{
	"instance-id":        func(in *instance, _ string) []string { return one(in.ID) },
	"availability-zone":  func(in *instance, _ string) []string { return one(in.Zone) },
	"private-dns-name":   func(in *instance, _ string) []string { return one(in.Name) },
	"private-ip-address": func(in *instance, _ string) []string { return one(in.IP) },
	"client-token":       func(in *instance, _ string) []string { return in.launch.Params["ClientToken"] },
	"tag:":               func(in *instance, key string) []string { return tagValue(in.tags(), key) },
	"instance-state-name": func(in *instance, _ string) []string {
		_, name := in.state()
		return one(name)
	},
}

func (c *call) describeInstances() *apiError {
	shown, err := c.selectInstances()
	if err != nil {
		return err
	}
	reservations := map[int][]*instance{}
	for _, in := range shown {
		reservations[in.reservation] = append(reservations[in.reservation], in)
	}
	writeItems(c.out, "reservationSet", slices.Collect(maps.Values(reservations)), c.writeReservation)
	for _, in := range shown {
		in.untaggedReads--
	}
	return nil
}

func (c *call) selectInstances() ([]*instance, *apiError) {
	if ids := c.list("InstanceId"); ids != nil {
		if c.has("MaxResults") {
			return nil, refuse("InvalidParameterCombination",
				"The parameter instancesSet cannot be used with the parameter maxResults")
		}
		named, err := c.lookUp(ids)
		if err != nil {
			return nil, err
		}
		return filtered(c, shuffled(named), instanceFields)
	}
	if len(c.downZones) > 0 {
		return nil, errUnavailable
	}
	matching, err := filtered(c, c.instances, instanceFields)
	if err != nil {
		return nil, err
	}
	matching = slices.DeleteFunc(matching, func(in *instance) bool { return !c.owns(in) })
	// Lag thins a page after it is cut, so a page can be empty and not the last.
	shown, err := page(c, matching, 1000, func(in *instance) int { return in.Serial })
	return slices.DeleteFunc(shown, func(in *instance) bool { return !in.Seen() }), err
}

func (c *call) writeReservation(instances []*instance) {
	c.out.text("reservationId", fmt.Sprintf("r-%017x", instances[0].reservation))
	c.out.text("ownerId", c.account)
	writeItems(c.out, "instancesSet", instances, func(in *instance) {
		c.out.text("instanceId", in.ID)
		c.out.text("imageId", in.launch.ImageID)
		c.out.text("instanceType", in.launch.InstanceType)
		c.out.number("amiLaunchIndex", in.launch.Index)
		c.out.text("launchTime", timestamp(in.Launched))
		c.out.text("clientToken", c.shownToken(in))
		c.out.text("instanceLifecycle", in.launch.Params.Get("InstanceMarketOptions.MarketType"))
		c.out.in("placement", func() { c.out.text("availabilityZone", in.Zone) })
		in.writeState(c.out, "instanceState")
		in.writeReason(c.out)
		in.writeAddresses(c.out)
		writeTags(c.out, in.tags())
		if in.Phase != sim.Gone {
			c.writeSettings(in)
			writeItems(c.out, "blockDeviceMapping", c.devicesOf(in), func(device string) { c.writeMapping(in, device) })
		}
	})
}

func (c *call) shownToken(in *instance) string {
	isSpot := in.launch.Params.Has("InstanceMarketOptions.MarketType")
	if c.quirks.SpotChangesToken && isSpot && c.action != "RunInstances" {
		return resourceID("sir", in.ID)
	}
	return in.launch.Params.Get("ClientToken")
}

func (in *instance) writeState(d *document, element string) {
	code, name := in.state()
	d.in(element, func() {
		d.number("code", code)
		d.text("name", name)
	})
}

func (in *instance) writeReason(d *document) {
	if code, _ := in.state(); code <= 16 {
		return
	}
	message := cmp.Or(in.reason, "Client.UserInitiatedShutdown: User initiated shutdown")
	code, _, _ := strings.Cut(message, ":")
	d.in("stateReason", func() {
		d.text("code", code)
		d.text("message", message)
	})
}

func (in *instance) writeAddresses(d *document) {
	if in.Phase == sim.Gone {
		return
	}
	d.text("subnetId", in.launch.Subnet)
	if in.launch.IPv6Only {
		writeItems(d, "networkInterfaceSet", one(fmt.Sprintf("2001:db8::%x", in.Serial)), func(address string) {
			writeItems(d, "ipv6AddressesSet", one(address), func(string) { d.text("ipv6Address", address) })
		})
		return
	}
	d.text("privateIpAddress", in.IP)
	d.text("privateDnsName", in.Name)
	if in.nic != nil && in.nic.PublicIP != "" {
		d.text("ipAddress", in.nic.PublicIP)
	} else if in.launch.Public && in.Phase == sim.Running {
		d.text("ipAddress", fmt.Sprintf("198.18.%d.%d", in.Serial>>8&255, in.Serial&255))
	}
}

// terminateInstances does nothing if any ID is wrong. A protected instance
// fails the call and spares those in its zone, while the others are terminated.
func (c *call) terminateInstances() *apiError {
	named, err := c.lookUp(c.list("InstanceId"))
	if err != nil {
		return err
	}
	if named == nil {
		return refuse("InvalidParameterCombination", "No instances specified")
	}
	for _, in := range named {
		if !c.policy.allowsTerminating(in.Meta) {
			return unauthorized(c.action)
		}
	}
	if err := c.spendInstances(len(named)); err != nil {
		return err
	}
	spared := map[string]bool{}
	for _, in := range named {
		if in.Locked && in.Phase != sim.Gone {
			spared[in.Zone] = true
			err = refuse("OperationNotPermitted",
				"The instance '%s' may not be terminated. Modify its 'disableApiTermination' instance attribute and try again.",
				in.ID)
		}
	}
	writeItems(c.out, "instancesSet", shuffled(named), func(in *instance) {
		c.out.text("instanceId", in.ID)
		in.writeState(c.out, "previousState")
		if !spared[in.Zone] {
			c.world.Delete(in.Machine)
		}
		in.writeState(c.out, "currentState")
	})
	return err
}
