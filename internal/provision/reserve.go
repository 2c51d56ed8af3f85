package provision

import (
	"cmp"
	"context"
	"maps"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/placement"
	"github.com/zoned/terraform-provider-zoned/internal/schedule"
)

// reserve finds a place for each replacement whose old machine goes first, and keeps it
// from the other keys and groups. One that would find none fails here, with its
// machine still running.
func (r *run) reserve(ctx context.Context, batch []*replacement) {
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

	r.broker.choosing.Lock()
	defer r.broker.choosing.Unlock()
	// A machine that is kept frees no host, so the others are placed again without it.
	for {
		candidates := cloud.Keep(batch, func(rep *replacement) bool { return rep.purpose == inPlace && !rep.isOver() })
		if len(candidates) == 0 || r.tryToReserve(ctx, candidates) {
			break
		}
	}
	r.broker.hold(r.state.ID, r.hostsToHold())
	r.publishWant()
}

// tryToReserve reserves for all the replacements, or else fails those that have no
// place and reports false.
func (r *run) tryToReserve(ctx context.Context, replacements []*replacement) bool {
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

	for _, rep := range replacements {
		rep.reserved = result.Spots[rep.Key]
		if found, isUnplaced := result.Unplaced[rep.Key]; isUnplaced {
			var problems []Problem
			for _, reason := range scheduler.Explain(rep.Key, found) {
				problems = append(problems, problemOf(reason))
			}
			rep.fail(NoPlace, problems...)
		}
	}
	return len(result.Unplaced) == 0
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
