package provision

import (
	"cmp"
	"context"
	"maps"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/placement"
	"github.com/zoned/terraform-provider-zoned/internal/schedule"
)

// reservation is how reserve ended.
type reservation int

const (
	reserved reservation = iota
	// waitedTooLong says that nothing is reserved, and that what the caller knew of the group is out of date.
	// The hosts that were read meanwhile stay known, so the next try is quicker.
	waitedTooLong
)

// longestReserveWait is how long reading hosts may come between a look at the group and the batch.
const longestReserveWait = 10 * time.Second

// reserve finds a place for each replacement whose old machine goes first, and keeps it
// from the other keys and groups. One that would find none fails here, with its
// machine still running. The batch then becomes the run's.
func (r *run) reserve(ctx context.Context, batch []*replacement) reservation {
	began := time.Now()
	seen := r.belongings.byID()
	guard := r.state.GuardVolumes(r.desired)
	for _, rep := range batch {
		err := cmp.Or(r.history.Refusal(r.desired.SpecOf(rep.Key).Hash), r.registerDenial)
		obstacles := r.whyNotReplaceable(rep.Key, seen, guard)
		if err != nil {
			obstacles = notLaunched(err)
		}
		if len(obstacles) > 0 && rep.purpose == inPlace {
			rep.fail(NoPlace, obstacles...)
		}
	}

	for {
		next, isNeeded := r.reserveOrFollowUp(ctx, batch)
		if !isNeeded {
			return reserved
		}
		failures := notBegun(ctx, r.resurvey(ctx, next))
		if len(failures) > 0 {
			failUnreserved(batch, failures[0])
		} else if time.Since(began) > longestReserveWait {
			return waitedTooLong
		}
	}
}

func failUnreserved(batch []*replacement, why FailedReplacement) {
	for _, rep := range unreserved(batch) {
		rep.fail(why.Setback, why.Problems...)
	}
}

func unreserved(batch []*replacement) []*replacement {
	return cloud.Keep(batch, func(rep *replacement) bool { return rep.purpose == inPlace && !rep.isOver() })
}

// reserveOrFollowUp reserves for the batch, unless something must be asked first.
func (r *run) reserveOrFollowUp(ctx context.Context, batch []*replacement) (next inquiry, isNeeded bool) {
	r.broker.choosing.Lock()
	defer r.broker.choosing.Unlock()
	// A machine that is kept frees no host, so the others are placed again without it.
	for len(unreserved(batch)) > 0 {
		candidates := unreserved(batch)
		c, reasons := r.chooseReservations(ctx, candidates)
		if next, isNeeded := r.followUp(ctx, c); isNeeded {
			return next, true
		}
		for _, rep := range candidates {
			rep.reserved = c.spots[rep.Key]
			if found, isUnplaced := reasons[rep.Key]; isUnplaced {
				rep.fail(NoPlace, problemsIn(found)...)
			}
		}
		if len(reasons) == 0 {
			break
		}
	}
	r.setBatch(batch)
	r.broker.hold(r.state.ID, r.hostsToHold())
	r.publishWant()
	return inquiry{}, false
}

// chooseReservations finds a place for each of the replacements or else, by key, the reasons.
func (r *run) chooseReservations(
	ctx context.Context, replacements []*replacement,
) (choice, map[string]schedule.Reasons) {
	staying := r.zoneByKey()
	requests := make([]schedule.Request, len(replacements))
	for i, rep := range replacements {
		requests[i] = r.reservationRequest(rep)
		delete(staying, rep.Key)
	}
	expected, _ := r.pendingRemovals()
	inventory := r.inventoryAfter(expected, r.broker.takenHosts(r.state.ID, r.survey.tick))
	own := r.ownSpots(replacements)

	// Their own hosts come first, so that no free host is kept from others needlessly, and those
	// that others need come last.
	scheduler := r.scheduler(inventory.Reserving(func(string) bool { return true }).Freed(own))
	result := scheduler.Place(staying, requests, nil)
	if len(result.Unplaced) > 0 {
		scheduler = r.scheduler(inventory.HeldBy(r.hostsToLeave(ctx, requests), schedule.Needed).Freed(own))
		result = scheduler.Place(staying, requests, nil)
	}
	if len(result.Unplaced) > 0 {
		scheduler = r.scheduler(inventory.Freed(own))
		result = scheduler.Place(staying, requests, nil)
	}

	used := map[string]string{}
	for _, spot := range result.Spots {
		used[spot.Host] = r.state.Name
	}
	c := choice{requests: requests, spots: result.Spots, left: inventory.HeldBy(used, schedule.Needed)}
	reasons := map[string]schedule.Reasons{}
	for key, found := range result.Unplaced {
		c.unplaced = append(c.unplaced, key)
		reasons[key] = scheduler.Explain(key, found)
	}
	return c, reasons
}

// reservationRequest keeps a roll from taking a machine down for a successor that could
// go only where launches are failing. A rebuild is the user's own order, and is obeyed.
func (r *run) reservationRequest(rep *replacement) schedule.Request {
	request := rep.request
	if r.isRebuilt(rep.Key) {
		return request
	}
	request.Closed = map[string]string{}
	if r.history.WhyAvoided(request.Prefer) == "" {
		maps.Copy(request.Closed, rep.request.Closed)
	}
	for _, zone := range r.zones().Names() {
		if why := r.history.WhyAvoided(zone); why != "" {
			request.Closed[zone] = why
		}
	}
	return request
}

// ownSpots lists the hosts that the keys have now, or have spares on, leaving out the
// zones where deletes hang.
func (r *run) ownSpots(replacements []*replacement) []placement.Spot {
	var spots []placement.Spot
	for _, rep := range replacements {
		spots = append(spots, rep.old.Machine.Spot())
		if spare, found := r.state.SpareFor(r.desired, rep.Key, r.zones()); found {
			spots = append(spots, spare.Machine.Spot())
		}
	}
	return cloud.Keep(spots, func(spot placement.Spot) bool { return !r.hasHungDelete(spot.Zone) })
}
