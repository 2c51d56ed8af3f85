package maas

import (
	"context"
	"slices"
	"strconv"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

const (
	// eventsPerPage is the most that MAAS allows.
	eventsPerPage = 1000
	// mostEventPages bounds a search among routine events, such as power checks.
	mostEventPages = 10
)

// origin says in which allocation a node's annotations were written. Only its events can tell:
// a release clears every field that belongs to one deployment, even if it then fails.
type origin int

const (
	unknownOrigin     origin = iota
	thisAllocation           // and the node has not been put to other use since
	earlierAllocation        // or the node has been put to other use
)

// readOrigin tries once to learn the origin of a node's annotations.
func (d *Driver) readOrigin(ctx context.Context, n node) (origin, error) {
	events, err := d.readEventsUntil(ctx, n, func(events []event) bool {
		return originOf(n.marks(), events) != unknownOrigin
	})
	return originOf(n.marks(), events), err
}

// originOf tells the origin of marks from a node's events, newest first.
func originOf(marks cloud.Marks, events []event) origin {
	deployedSince := false
	for i, e := range events {
		switch {
		case e.Type == eventCommissioning:
			return earlierAllocation
		case e.Type == eventDeploying:
			deployedSince = true
		case e.Type == eventReleasing && e.isByRemoval() && deployedSince:
			return earlierAllocation
		case e.Type == eventReleasing && e.isByRemoval():
			// A removal is sent only for a machine that has just been found to be the group's.
			return thisAllocation
		case e.Type == eventAllocating && e.isByLaunchOf(marks):
			return thisAllocation
		case e.Type == eventAllocating && e.isByLaunch():
			return earlierAllocation
		case e.Type == eventAllocating:
			return originWithoutComment(events[i+1:])
		}
	}
	return unknownOrigin
}

// originWithoutComment is for an allocation by hand, by another tool, or by a version of the
// provider that sent no comments. It is given the events before that allocation, newest first.
func originWithoutComment(before []event) origin {
	switch newestOf(before, eventAllocating, eventReleased).Type {
	case eventReleased:
		// The release deleted all annotations.
		return thisAllocation
	case eventAllocating:
		return earlierAllocation
	default:
		return unknownOrigin
	}
}

// releasedSinceAllocated tries once to learn whether a release of the node was asked for after
// its last allocation. It is false if the events do not say.
func (d *Driver) releasedSinceAllocated(ctx context.Context, n node) (bool, error) {
	newest, err := d.readNewestEvent(ctx, n, eventAllocating, eventReleasing)
	return newest.Type == eventReleasing, err
}

// allocatedForNamesake tries once to learn whether the node was last allocated by a launch of
// another group than its annotations name. It is false if the events do not say.
func (d *Driver) allocatedForNamesake(ctx context.Context, n node) (bool, error) {
	newest, err := d.readNewestEvent(ctx, n, eventAllocating)
	return newest.isByLaunch() && !newest.isByLaunchOf(n.marks()), err
}

// readNewestEvent tries once to read a node's newest event of the types. It is zero if none is found.
func (d *Driver) readNewestEvent(ctx context.Context, n node, types ...string) (event, error) {
	events, err := d.readEventsUntil(ctx, n, func(events []event) bool { return newestOf(events, types...).Type != "" })
	return newestOf(events, types...), err
}

// newestOf returns the first event of the types, or a zero one.
func newestOf(newestFirst []event, types ...string) event {
	for _, e := range newestFirst {
		if slices.Contains(types, e.Type) {
			return e
		}
	}
	return event{}
}

// readEventsUntil tries once to read a node's events, newest first, until they are enough or run out.
func (d *Driver) readEventsUntil(ctx context.Context, n node, enough func([]event) bool) ([]event, error) {
	var events []event
	query := eventQuery(n.ID, "DEBUG", eventsPerPage)
	for range mostEventPages {
		page, err := get[eventPage](ctx, d.api, "events/", query)
		if err != nil {
			return nil, during(err, "read the events of %s", n.Hostname)
		}
		events = append(events, page.Events...)
		if enough(events) || len(page.Events) < eventsPerPage {
			break
		}
		oldest := page.Events[len(page.Events)-1]
		query.Set("before", strconv.FormatInt(oldest.ID, 10))
	}
	return events, nil
}
