package maasapi

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

const markingFailed = "Marking node failed"

// eventsPerMachine spaces the IDs of events, so that those of a later allocation are always higher.
const eventsPerMachine = 1_000_000

type event struct {
	Created     string `json:"created"`
	Description string `json:"description"`
	Hostname    string `json:"hostname"`
	ID          int    `json:"id"`
	Level       string `json:"level"`
	Node        string `json:"node"`
	Type        string `json:"type"`
	Username    string `json:"username"`
}

// entry is an event without its place in a host's history.
type entry struct{ level, kind, description string }

// requested is the description of an event that a user's call caused.
func requested(user, comment string) string {
	if comment == "" {
		return "(" + user + ")"
	}
	return "(" + user + ") - " + comment
}

var levels = []string{"DEBUG", "INFO", "WARNING", "ERROR"}

// queryEvents gives one host's events, newest first, those of earlier owners included.
func (c *call) queryEvents() reply {
	id := c.form.Get("id")
	events := c.history(id)
	least := slices.Index(levels, cmp.Or(c.form.Get("level"), "INFO"))
	events = slices.DeleteFunc(events, func(e event) bool { return slices.Index(levels, e.Level) < least })
	if before, err := strconv.Atoi(c.form.Get("before")); err == nil {
		events = slices.DeleteFunc(events, func(e event) bool { return e.ID >= before })
	}
	slices.Reverse(events)
	limit, err := strconv.Atoi(c.form.Get("limit"))
	if err != nil || limit < 0 {
		limit = 100
	}
	events = events[:min(limit, len(events))]

	var newest, oldest int
	if len(events) > 0 {
		newest = events[0].ID
		oldest = events[len(events)-1].ID
	}
	uri := fmt.Sprintf("%sevents/?op=query&id=%s&limit=%d", base, id, limit)
	return success(struct {
		Count  int     `json:"count"`
		Events []event `json:"events"`
		Next   string  `json:"next_uri"`
		Prev   string  `json:"prev_uri"`
	}{len(events), events, fmt.Sprintf("%s&after=%d", uri, newest), fmt.Sprintf("%s&before=%d", uri, oldest)})
}

func (c *call) history(id string) []event {
	events := []event{}
	add := func(m *sim.Machine, level, kind, description string) {
		created := m.Launched.UTC().Format("Mon, 02 Jan. 2006 15:04:05")
		number := m.Serial*eventsPerMachine + len(events)
		events = append(events, event{created, description, m.Name, number, level, id, kind, "unknown"})
	}
	for _, m := range c.world.Machines {
		if m.ID != id {
			continue
		}
		a := c.allocationOf(m)
		if a.method != Enrolled {
			add(m, "DEBUG", "User acquiring node", requested(m.Owner, a.AllocateComment))
		}
		if a.method != Enrolled && m.Image != "" {
			add(m, "INFO", Deploying.String(), "")
		}
		for _, e := range a.past {
			add(m, e.level, e.kind, e.description)
		}
		if failure := c.failure(m); failure != "" {
			add(m, "ERROR", markingFailed, failure)
		}
		for range c.quirks[id].PowerQueries {
			add(m, "DEBUG", "Queried node's BMC", "")
		}
		if m.Phase == sim.Gone && !a.disowned {
			add(m, "INFO", "Released", "")
		}
	}
	return events
}
