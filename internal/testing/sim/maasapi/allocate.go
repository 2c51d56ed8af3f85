package maasapi

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

const longestAgentName = 255

func (c *call) allocate() reply {
	matches, refusal := c.filter(allocateConstraints)
	switch agent := c.form.Get("agent_name"); {
	case refusal != nil:
		return *refusal
	case slices.Contains(c.form["system_id"], ""):
		return text(http.StatusInternalServerError, "The system ID is empty.")
	case len(agent) > longestAgentName:
		return badField("agent_name",
			"Ensure this value has at most %d characters (it has %d).", longestAgentName, len(agent)).as("application/json")
	}
	h := c.cheapest(matches)
	if h == nil && !c.form.Has("system_id") {
		h = c.compose()
	}
	if h == nil {
		return c.noMatch()
	}
	if !c.flag("dry_run") {
		c.take(h)
	}
	return c.show(h)
}

func (c *call) flag(name string) bool {
	on, _ := strconv.ParseBool(c.form.Get(name))
	return on
}

// cheapest takes no notice of zones, nor of a host having just failed.
func (c *call) cheapest(matches test) (best *sim.Host) {
	cost := func(h *sim.Host) int64 { return h.Cores*1024 + h.MemMiB }
	for _, h := range c.hostsNamedBy("system_id") {
		isOnOffer := h.Holder() == nil && c.status(h) == Ready && !c.quirks[h.ID].ViewOnly
		if isOnOffer && matches(h) && (best == nil || cost(h) < cost(best)) {
			best = h
		}
	}
	return best
}

func (c *call) take(h *sim.Host) *sim.Machine {
	m := c.world.Add(sim.Machine{Owner: c.user, Meta: c.leftovers[h.ID]}, h)
	delete(c.leftovers, h.ID)
	options := Options{AgentName: c.form.Get("agent_name"), AllocateComment: c.form.Get("comment")}
	c.allocations[m.Serial] = &allocation{Options: options, message: c.idleMessage(h)}
	return m
}

func (c *call) noMatch() reply {
	if ids := c.form["system_id"]; len(ids) > 0 {
		return text(http.StatusConflict, "No machine with system ID %s available.", ids[len(ids)-1])
	}
	var echoed, resolved []string
	keys := slices.Sorted(maps.Keys(c.form))
	for _, key := range keys {
		if sharedConstraints[key] != nil || key == "name" {
			resolved = append(resolved, key+"="+strings.Join(c.form[key], ","))
		}
	}
	if len(resolved) == 0 {
		return text(http.StatusConflict, "No machine available.")
	}
	position := func(key string) int { return strings.Index("&"+c.body, "&"+key+"=") }
	slices.SortStableFunc(keys, func(a, b string) int { return cmp.Compare(position(a), position(b)) })
	for _, key := range keys {
		echoed = append(echoed, fmt.Sprintf("('%s', ['%s'])", key, strings.Join(c.form[key], "', '")))
	}
	return text(http.StatusConflict, `No available machine matches constraints: [%s] (resolved to "%s")`,
		strings.Join(echoed, ", "), strings.Join(resolved, " "))
}
