package maasapi

import (
	"cmp"
	"net/http"
	"regexp"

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
		i, exists := c.inventory().position[c.name]
		if !exists {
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
	for _, h := range c.hostsNamedBy("id") {
		if c.sees(h) && matches(h) {
			views = append(views, c.view(h))
			c.listed[h.ID]++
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
		m.Meta[key] = c.form.Get(key)
		if m.Meta[key] == "" {
			delete(m.Meta, key)
		}
	}
	return c.show(h)
}
