package maasapi

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

// sees says whether the user may see a host, which is also all that deploying
// or releasing it takes.
func (c *call) sees(h *sim.Host) bool {
	return h.Holder() == nil || owner(h) == c.user || c.user == admin
}

func locked(h *sim.Host) bool { return h.Holder() != nil && h.Holder().Locked }

// onHost serves a call on the machine in the path.
func onHost(serve func(*call, *sim.Host) reply) func(*call) reply {
	return func(c *call) reply {
		i := slices.IndexFunc(c.world.Hosts, func(h *sim.Host) bool { return h.ID == c.name })
		if i < 0 {
			return notFound("Machine")
		}
		if !c.sees(c.world.Hosts[i]) {
			return forbidden()
		}
		return serve(c, c.world.Hosts[i])
	}
}

func (c *call) listMachines() reply {
	matches, refusal := c.filter(listConstraints)
	if refusal != nil {
		return *refusal
	}
	var views []view
	for _, h := range c.world.Hosts {
		if c.sees(h) && matches(h) {
			views = append(views, c.view(h))
		}
	}
	return c.many(views)
}

func (c *call) rename(h *sim.Host) reply {
	if c.user != admin || locked(h) {
		return forbidden()
	}
	h.Name = cmp.Or(c.form.Get("hostname"), h.Name)
	return c.show(h)
}

var annotationKey = regexp.MustCompile(`^[\pL\pN_.-]{1,255}$`)

func (c *call) annotate(h *sim.Host) reply {
	m := h.Holder()
	if locked(h) {
		return forbidden()
	}
	if m == nil || m.Owner != c.user {
		return text(http.StatusConflict, "Cannot set workload annotation: it hasn't been acquired.")
	}
	for key := range c.form {
		if !annotationKey.MatchString(key) {
			return text(http.StatusInternalServerError, "Invalid character in key name")
		}
	}
	for key := range c.form {
		if m.Meta[key] = c.form.Get(key); m.Meta[key] == "" {
			delete(m.Meta, key)
		}
	}
	return c.show(h)
}

// deploy also allocates a Ready machine, unless it answers 400.
func (c *call) deploy(h *sim.Host) reply {
	status, quirks := c.status(h), c.quirks[h.ID]
	img, known := c.image(cmp.Or(c.form.Get("distro_series"), defaultSeries))
	switch {
	case locked(h):
		return forbidden()
	case status != Ready && status != Allocated:
		return text(http.StatusConflict, "Can't deploy a machine that is in the '%s' state", status)
	case !known:
		return c.badSeries()
	case quirks.NoRack:
		return text(http.StatusBadRequest, "Deployment operating system %s %s is unavailable.", img.os, img.series)
	}
	m := h.Holder()
	if m == nil {
		m = c.take(h)
	}
	if quirks.FullSubnet || quirks.BadPower {
		c.allocationOf(m).message = "Failed to query node's BMC - (" + c.user +
			") - Aborting DEPLOYING and reverting to ALLOCATED. Unable to power control the node. Please check power credentials."
		if quirks.FullSubnet {
			return text(http.StatusServiceUnavailable, "No more IPs available in subnet: 198.51.100.0/30.")
		}
		return powerRefused()
	}
	return c.boot(h, m, img)
}

func (c *call) boot(h *sim.Host, m *sim.Machine, img image) reply {
	m.Image, m.UserData = img.series, c.form.Get("user_data")
	if decoded, err := base64.StdEncoding.DecodeString(m.UserData); err == nil {
		m.UserData = string(decoded)
	}
	kernels := img.kernels()
	c.allocationOf(m).Kernel = kernels[max(0, slices.Index(kernels, c.form.Get("hwe_kernel")))]
	c.world.Boot(m)

	// The power and the address come after the reply is made.
	v := c.view(h)
	v.PowerState = "off"
	m.IP = fmt.Sprintf("10.%d.%d.%d", m.Serial>>16&0xff, m.Serial>>8&0xff, m.Serial&0xff)
	return c.one(v)
}

func (c *call) badSeries() reply {
	choices := []string{""}
	for _, img := range c.images {
		choices = append(choices, img.os+"/"+img.series)
	}
	return badField("distro_series", "'%s' is not a valid distro_series.  It should be one of: '%s'.",
		c.form.Get("distro_series"), strings.Join(choices, "', '"))
}

func powerRefused() reply {
	return text(http.StatusServiceUnavailable, "Failed talking to node's BMC: the power command was refused.")
}

var releasable = []Status{Reserved, Deployed, Broken, Deploying, Allocated, FailedDeployment, FailedReleasing, FailedDiskErasing, Unheard}

// release checks no mark, and lets an admin release anyone's machine.
func (c *call) release(h *sim.Host) reply {
	m, status, quirks := h.Holder(), c.status(h), c.quirks[h.ID]
	switch {
	case locked(h):
		return forbidden()
	case status == Ready || status == Releasing:
		return c.show(h)
	case !slices.Contains(releasable, status):
		return text(http.StatusConflict, "Machine cannot be released in its current state ('%s').", status)
	case m != nil && quirks.BadPower && c.power(h) != "off":
		c.allocationOf(m).agentCleared = true
		return powerRefused()
	}
	quirks.Status = 0
	c.quirks[h.ID], c.released[h.ID] = quirks, true
	if m == nil {
		return c.show(h)
	}
	return c.letGo(h, m)
}

func (c *call) letGo(h *sim.Host, m *sim.Machine) reply {
	a, power := c.allocationOf(m), c.power(h)
	if failure := c.failure(m); failure != "" {
		a.failures = append(a.failures, failure)
	}
	a.Erase = c.flag("erase")
	a.agentCleared = a.agentCleared || !a.Erase
	c.world.Delete(m)
	switch {
	case c.composed[h.ID] != nil:
		v := c.view(h)
		v.PowerState, m.Phase = power, sim.Gone
		c.world.Hosts = slices.DeleteFunc(slices.Clone(c.world.Hosts), func(other *sim.Host) bool { return other == h })
		return c.one(v)
	case power == "off" && !a.Erase:
		m.Phase = sim.Gone
	}
	return c.show(h)
}
