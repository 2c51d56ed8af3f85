package maasapi

import (
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

var releasable = []Status{
	Reserved, Deployed, Broken, Deploying, Allocated, FailedDeployment, FailedReleasing, FailedDiskErasing, Unheard,
}

// release checks no mark, and lets an admin release anyone's machine.
func (c *call) release(h *sim.Host) reply {
	m := h.Holder()
	status := c.status(h)
	quirks := c.quirks[h.ID]
	needsPowerOff := m != nil && c.power(h) != "off"
	switch {
	case locked(h):
		return forbidden()
	case status == Ready || status == Releasing:
		return c.show(h)
	case !slices.Contains(releasable, status):
		return text(http.StatusConflict, "Machine cannot be released in its current state ('%s').", status)
	case needsPowerOff && quirks.UnroutableBMC && c.Version >= V35:
		return unroutable(h)
	case needsPowerOff && (quirks.BadPower || quirks.UnroutableBMC):
		c.noteRelease(m, false)
		return c.powerFailed(h, Releasing)
	}
	quirks.Status = 0
	c.quirks[h.ID] = quirks
	c.released[h.ID] = true
	if m == nil {
		delete(c.leftovers, h.ID)
		return c.show(h)
	}
	return c.letGo(h, m)
}

// noteRelease does what a release does before it turns to the power.
func (c *call) noteRelease(m *sim.Machine, erase bool) {
	a := c.allocationOf(m)
	if failure := c.failure(m); failure != "" {
		a.past = append(a.past, entry{"ERROR", markingFailed, failure})
	}
	a.ReleaseComment = c.form.Get("comment")
	if erase {
		a.past = append(a.past, entry{"DEBUG", "User erasing disk", requested(c.user, a.ReleaseComment)})
		return
	}
	a.past = append(a.past,
		entry{"DEBUG", "User releasing node", requested(c.user, a.ReleaseComment)}, entry{"INFO", "Releasing", ""})
	a.agentCleared = true
	a.seriesCleared = true
	a.releasedUninstalled = !m.Ran
}

func (c *call) letGo(h *sim.Host, m *sim.Machine) reply {
	a := c.allocationOf(m)
	power := c.power(h)
	c.noteRelease(m, c.erases())
	a.Erase = c.erases()
	a.Wipe = c.wipe()
	c.world.Delete(m)
	switch {
	case c.composed[h.ID] != nil:
		v := c.view(h)
		v.PowerState = power
		m.Phase = sim.Gone
		c.world.Hosts = slices.DeleteFunc(slices.Clone(c.world.Hosts), func(other *sim.Host) bool { return other == h })
		c.indexed = nil
		return c.one(v)
	case a.Erase:
	case power == "off":
		m.Phase = sim.Gone
	case c.Version >= V35:
		return c.show(h).after(c.world.DeleteTime)
	}
	return c.show(h)
}

func (c *call) erases() bool { return c.flag("erase") || c.alwaysErases }

// wipe says how a release erases the disks. The server's settings for that are the default, a secure erase.
func (c *call) wipe() string {
	bySettings := (c.Version < V35 && !c.form.Has("secure_erase")) || (c.Version >= V35 && c.alwaysErases)
	switch {
	case !c.erases():
		return ""
	case c.flag("secure_erase") || bySettings:
		return "secure"
	case c.flag("quick_erase"):
		return "quick"
	default:
		return "full"
	}
}

// powerFailed answers a call whose power command the BMC refused. From 3.5 the machine
// shows the status that it was going to until MAAS has given up.
func (c *call) powerFailed(h *sim.Host, meanwhile Status) reply {
	if c.Version < V35 {
		return text(http.StatusServiceUnavailable, "Failed talking to node's BMC: the power command was refused.")
	}
	a := c.allocationOf(h.Holder())
	wait := c.quirks[h.ID].PowerFailsAfter
	a.interim = meanwhile
	a.interimEnds = time.Now().Add(wait)
	return text(http.StatusInternalServerError, "Workflow execution failed").after(wait)
}

// unroutable is raised before anything is committed.
func unroutable(h *sim.Host) reply {
	return text(http.StatusInternalServerError, "Error determining BMC task queue for machine %s", h.ID)
}

// markBroken begins a release, and does not finish it if the machine is on. Its annotations
// then stay on the host, whoever has it next.
func (c *call) markBroken(h *sim.Host) reply {
	m := h.Holder()
	isOn := c.power(h) != "off"
	if locked(h) || (m != nil && m.Owner != c.user) {
		return forbidden()
	}
	c.beforeBroken[h.ID] = c.status(h)
	c.force(h, Broken)
	switch {
	case m == nil:
	case isOn && c.Version >= V37:
		a := c.allocationOf(m)
		a.agentCleared = true
		a.seriesCleared = true
		a.releasedUninstalled = !m.Ran
	case isOn:
		c.disown(h)
	default:
		m.Phase = sim.Gone
	}
	return c.show(h)
}

// markFixed gives a machine that was Deployed that status again, even if it has no owner.
func (c *call) markFixed(h *sim.Host) reply {
	switch {
	case c.status(h) != Broken:
		return text(http.StatusConflict, "Can't mark a non-broken node as 'Ready'.")
	case h.Holder() == nil && c.beforeBroken[h.ID] == Deployed:
		c.force(h, Deployed)
	default:
		c.force(h, 0)
	}
	return c.show(h)
}

// commission ends at once, in Ready.
func (c *call) commission(h *sim.Host) reply {
	if c.user != admin {
		return forbidden()
	}
	if status := c.status(h); status != Ready && status != Broken {
		return text(http.StatusConflict, "Machine cannot be commissioned in its current state ('%s').", status)
	}
	c.disown(h)
	c.force(h, 0)
	return c.show(h)
}

// disown takes a host from its owner, and leaves its annotations.
func (s *Server) disown(h *sim.Host) {
	if m := h.Holder(); m != nil {
		s.leftovers[h.ID] = maps.Clone(m.Meta)
		m.Phase = sim.Gone
		s.allocationOf(m).disowned = true
	}
}

func (c *call) force(h *sim.Host, status Status) {
	quirks := c.quirks[h.ID]
	quirks.Status = status
	c.quirks[h.ID] = quirks
}
