package provision

import (
	"context"
	"maps"
	"slices"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/failover"
	"github.com/zoned/terraform-provider-zoned/internal/placement"
	"github.com/zoned/terraform-provider-zoned/internal/schedule"
)

// place is the spot chosen for a launch.
type place struct {
	launch *launch
	spot   placement.Spot
}

// search is one look for places. It may solve several times, each on what the last left.
type search struct {
	// zoneByKey has the machines that stay, and those that have been given a spot.
	zoneByKey map[string]string
	taken     map[string]string // group names, by host

	// ready has the spots that are free now, and awaited those that a removal is to free.
	ready, awaited map[string]placement.Spot
	reasons        map[string]schedule.Reasons
}

// choosePlaces returns the launches to send now, and tells the others what they wait for.
// The caller holds broker.choosing.
func (r *run) choosePlaces(ctx context.Context, s *search, launches []*launch) []place {
	toSend := cloud.SetOf(r.nextWave(s))

	var places []place
	for _, l := range launches {
		spot, isReady := s.ready[l.key()]
		awaitedSpot, isAwaited := s.awaited[l.key()]
		switch {
		case isReady && toSend[l.key()]:
			places = append(places, place{launch: l, spot: spot})
		case isReady:
			r.advanceLaunch(ctx, l, noPlaceFound{})
		case isAwaited:
			tflog.Info(ctx, "waiting for a removal to make room", map[string]any{"key": l.key(), "zone": awaitedSpot.Zone})
			r.advanceLaunch(ctx, l, roomExpected{spot: awaitedSpot})
		default:
			reasons := s.reasons[l.key()]
			tflog.Info(ctx, "no zone can take a machine", map[string]any{"key": l.key(), "why": reasons.String()})
			r.advanceLaunch(ctx, l, noPlaceFound{obstacles: r.whyNoPlace(l, reasons)})
		}
	}
	// The rest of the wave follows once these have found room.
	r.replan = len(places) > 0 && len(places) < len(s.ready)
	return places
}

// choiceOf describes the search.
func (r *run) choiceOf(s *search, launches []*launch) choice {
	if !r.survey.inventory.ListsHosts {
		return choice{}
	}
	c := choice{spots: maps.Clone(s.ready), left: r.inventoryAfter(nil, s.taken)}
	maps.Copy(c.spots, s.awaited)
	for _, l := range launches {
		c.requests = append(c.requests, l.request)
		if _, isPlaced := c.spots[l.key()]; !isPlaced {
			c.unplaced = append(c.unplaced, l.key())
		}
	}
	return c
}

// nextWave lists the keys, of those whose spot is free, that may be launched now.
func (r *run) nextWave(s *search) []string {
	wave := r.scheduler(schedule.Inventory{Zones: r.zones(), ListsHosts: r.survey.inventory.ListsHosts}).
		Wave(r.zoneByKey(), s.ready)
	if quota, _ := r.history.Quota(); quota != failover.QuotaOpen {
		return wave[:min(1, len(wave))]
	}
	return wave
}

// searchPlaces places first the keys whose machine was taken down to be replaced, since
// a host was reserved for each. A launch waits for a removal that is on time if its room
// is the best place, and for one that is late only if there is no other. The hosts in
// leftToOthers are not used.
func (r *run) searchPlaces(launches []*launch, leftToOthers map[string]string) *search {
	s := r.newSearch(leftToOthers)
	expected, doubtful := r.pendingRemovals()
	pending := slices.Concat(expected, doubtful)

	takenDown := cloud.Keep(launches, func(l *launch) bool { return l.purpose == inPlace })
	takenDown = r.solve(s, takenDown, expected, keepSpread)
	// These keys are down, and an uneven spread is better than that.
	takenDown = r.solve(s, takenDown, expected, anySpread)
	if len(doubtful) > 0 {
		r.solve(s, takenDown, pending, anySpread)
	}

	others := cloud.Keep(launches, func(l *launch) bool { return l.purpose != inPlace })
	others = r.solve(s, others, expected, keepSpread)
	if len(doubtful) > 0 {
		r.solve(s, others, pending, keepSpread)
	}

	// The awaited room may never come, so what is launched now must keep max_skew without it.
	if r.desired.MaxSkew > 0 && len(s.awaited) > 0 {
		certain := r.newSearch(leftToOthers)
		isReady := func(l *launch) bool { return s.ready[l.key()].Zone != "" }
		r.solve(certain, cloud.Keep(launches, isReady), nil, keepSpread)
		s.ready = certain.ready
		maps.Copy(s.reasons, certain.reasons)
	}
	return s
}

// placed counts the launches that have a spot, free or awaited.
func (s *search) placed() int { return len(s.ready) + len(s.awaited) }

func (r *run) newSearch(leftToOthers map[string]string) *search {
	taken := r.takenHosts()
	maps.Copy(taken, leftToOthers)
	return &search{
		zoneByKey: r.zoneByKey(),
		taken:     taken,
		ready:     map[string]placement.Spot{},
		awaited:   map[string]placement.Spot{},
		reasons:   map[string]schedule.Reasons{},
	}
}

// confinement says whether a replacement is held to the zones that keep the spread.
type confinement int

const (
	keepSpread confinement = iota
	anySpread
)

// solve places the launches as if the removals had ended, and returns those left over.
func (r *run) solve(s *search, launches []*launch, removals []*removal, c confinement) (left []*launch) {
	if len(launches) == 0 {
		return nil
	}
	vacatingHosts := map[string]bool{}
	vacatingZones := map[string]bool{}
	for _, rm := range removals {
		vacatingHosts[rm.Machine.ID] = true
		vacatingZones[rm.Machine.Zone] = vacatingZones[rm.Machine.Zone] || rm.heldRoom
	}
	requests := make([]schedule.Request, len(launches))
	for i, l := range launches {
		requests[i] = r.requestFor(l, vacatingZones, c)
	}
	scheduler := r.scheduler(r.inventoryAfter(removals, s.taken))
	result := scheduler.Place(s.zoneByKey, requests, r.history.AvoidedHosts())

	for _, l := range launches {
		spot, placed := result.Spots[l.key()]
		if !placed {
			s.reasons[l.key()] = scheduler.Explain(l.key(), result.Unplaced[l.key()])
			left = append(left, l)
			continue
		}
		s.zoneByKey[l.key()] = spot.Zone
		s.taken[spot.Host] = r.state.Name
		_, zoneIsFull := r.exclusionsOf(l).Closed[spot.Zone]
		if zoneIsFull || vacatingHosts[spot.Host] {
			s.awaited[l.key()] = spot
		} else {
			s.ready[l.key()] = spot
		}
	}
	return left
}

// takenHosts has the hosts that the inventory may show as free, and that are not.
func (r *run) takenHosts() map[string]string {
	taken := r.broker.takenHosts(r.state.ID, r.survey.tick)
	for _, rep := range r.batch {
		if rep.holdsReservation() {
			taken[rep.reserved.Host] = r.state.Name
		}
	}
	return taken
}

// inventoryAfter returns the inventory as it will be when the given removals have ended.
func (r *run) inventoryAfter(removals []*removal, taken map[string]string) schedule.Inventory {
	stillOurs := map[string]bool{}
	for _, rm := range r.removals {
		if rm.phase != gone {
			stillOurs[rm.Machine.ID] = true
		}
	}
	return r.survey.inventory.
		Freed(r.freedSinceSurvey()).
		Reserving(func(host string) bool { return stillOurs[host] }).
		Vacating(spotsOf(removals)).
		HeldBy(taken, schedule.BeingAllocated).
		Reserving(r.history.IsTaken)
}

func (r *run) scheduler(inventory schedule.Inventory) *schedule.Scheduler {
	return schedule.New(r.forScheduling(), inventory)
}

func (r *run) forScheduling() schedule.Group {
	g := r.desired.ForScheduling(r.state)
	g.FailedHosts = r.history.FailedHosts()
	return g
}

// zones returns the cloud's zones as last seen.
func (r *run) zones() schedule.Zones {
	if len(r.survey.inventory.Zones) > 0 {
		return r.survey.inventory.Zones
	}
	return r.state.Snapshot.Zones
}

func (r *run) exclusionsOf(l *launch) failover.Exclusions {
	exclusions := r.history.Exclusions(l.key(), l.spec.Shape)
	if l.mayCompromise {
		maps.DeleteFunc(exclusions.Closed, func(_ string, c failover.Closure) bool { return c.CanCompromise })
	}
	return exclusions
}

// requestFor adds what failover has learnt to the launch's own request. A zone that
// had no room counts as open if it is among those being vacated.
func (r *run) requestFor(l *launch, vacatingZones map[string]bool, c confinement) schedule.Request {
	exclusions := r.exclusionsOf(l)
	request := exclusions.Request(l.key())
	request.Prefer = l.request.Prefer
	request = r.state.Wishing(r.desired, request)
	for zone, closure := range exclusions.Closed {
		if closure.Cause == failover.NoRoom && vacatingZones[zone] {
			delete(request.Closed, zone)
		}
	}
	// A key that is down is not confined to a zone where launches fail.
	leavesFailingZone := l.purpose == inPlace && slices.Contains(exclusions.Avoid, l.request.Prefer)
	if c == keepSpread && !leavesFailingZone {
		maps.Copy(request.Closed, l.request.Closed)
	}
	return request
}

// whyNoPlace is problemsOf for a launch that is left with no zone at all. If only the
// configuration is in the way, that counts as a lack of room.
func (r *run) whyNoPlace(l *launch, reasons schedule.Reasons) []Problem {
	problems := r.problemsOf(l, reasons)
	if !slices.ContainsFunc(problems, func(p Problem) bool { return p.Cause != "" }) {
		for i := range problems {
			problems[i].Cause = failover.NoRoom
		}
	}
	return problems
}

// problemsOf gives each of the scheduler's reasons its cause.
func (r *run) problemsOf(l *launch, reasons schedule.Reasons) []Problem {
	closed := r.exclusionsOf(l).Closed
	problems := problemsIn(reasons)
	for i, reason := range reasons {
		if len(reason.Zones) == 0 || reason.Obstacle != schedule.NoRoom {
			continue
		}
		if closure, isClosed := closed[reason.Zones[0]]; isClosed {
			problems[i].Cause = closure.Cause
		}
	}
	return problems
}

func problemsIn(reasons schedule.Reasons) []Problem {
	problems := make([]Problem, len(reasons))
	for i, reason := range reasons {
		problems[i] = problemOf(reason)
	}
	return problems
}

func problemOf(reason schedule.Reason) Problem {
	problem := Problem{Text: reason.String()}
	if len(reason.Zones) == 1 {
		problem.Zone = reason.Zones[0]
	}
	switch reason.Obstacle {
	case schedule.NoRoom:
		problem.Cause = failover.NoRoom
	case schedule.Unavailable:
		problem.Cause = failover.Unavailable
	case schedule.RuledOut:
	}
	return problem
}
