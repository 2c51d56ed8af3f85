package maasapi

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

const markingFailed = "Marking node failed"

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

// queryEvents gives one host's events, newest first, those of earlier owners included.
func (c *call) queryEvents() reply {
	id := c.form.Get("id")
	events := c.history(id)
	if c.form.Get("level") == "ERROR" {
		events = slices.DeleteFunc(events, func(e event) bool { return e.Level != "ERROR" })
	}
	slices.Reverse(events)
	limit, err := strconv.Atoi(c.form.Get("limit"))
	if err != nil || limit < 0 {
		limit = 100
	}
	events = events[:min(limit, len(events))]

	var newest, oldest int
	if len(events) > 0 {
		newest, oldest = events[0].ID, events[len(events)-1].ID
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
		events = append(events, event{created, description, m.Name, len(events) + 1, level, id, kind, "unknown"})
	}
	for _, m := range c.world.Machines {
		if m.ID != id {
			continue
		}
		if m.Image != "" {
			add(m, "INFO", Deploying.String(), "")
		}
		for _, failure := range append(slices.Clone(c.allocationOf(m).failures), c.failure(m)) {
			if failure != "" {
				add(m, "ERROR", markingFailed, failure)
			}
		}
	}
	return events
}
