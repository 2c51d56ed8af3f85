package provision

import (
	"context"
	"slices"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/failover"
)

// dispatcher is the part of a run that decides when the waiting launches are sent.
type dispatcher struct {
	// replan says that something has changed for the launches that have no place.
	replan bool
	// polledSinceSolve lets refusals that arrive between two polls be solved together.
	polledSinceSolve bool
	// followedUp has the launches of a choice that waits for a survey before it is acted on.
	followedUp map[*launch]bool
	// mayHaveStrays says that a launch call went wrong, and may have made a machine all the same.
	mayHaveStrays bool
}

// dispatch finds places for the launches that have none and sends them. It gives up
// on those that nothing under way could find one for.
func (r *run) dispatch(ctx context.Context) {
	defer r.giveUpCensusTurn()
	if r.surveyState == surveying {
		return
	}
	if r.replan && !r.mustLetLaunchesSettle() {
		r.replanLaunches(ctx)
	}
	if !r.placesMayChange() {
		r.offerCompromises(ctx)
		if r.replan {
			r.replanLaunches(ctx)
		}
	}
	if !r.placesMayChange() {
		for _, l := range r.launchesIn(waiting) {
			r.advanceLaunch(ctx, l, givenUp{obstacles: slices.Concat(l.obstacles, r.ownHungDeletes(l))})
		}
	}
}

// placesMayChange reports whether a launch that has found no place may yet find one.
func (r *run) placesMayChange() bool {
	return r.replan || r.anyLaunch(underWay...) || r.anyLaunch(awaitingRoom, awaitingPredecessor)
}

// ownHungDeletes names the key's earlier machines that still hold room or quota.
func (r *run) ownHungDeletes(l *launch) []Problem {
	var problems []Problem
	for _, rm := range r.removalsOf(l.key()) {
		if rm.phase == stuck {
			problems = append(problems, rm.problem(""))
		}
	}
	return problems
}

// mustLetLaunchesSettle reports whether the next launches depend on the fate of earlier ones.
func (r *run) mustLetLaunchesSettle() bool {
	if r.anyLaunch(launching) && !r.polledSinceSolve {
		return true
	}
	quota, _ := r.history.Quota()
	launchesInWaves := r.desired.MaxSkew > 0 && !r.survey.inventory.ListsHosts
	return (quota != failover.QuotaOpen || launchesInWaves) && r.anyLaunch(launching, scheduling)
}

func (r *run) replanLaunches(ctx context.Context) {
	r.giveUpOnRefusedSpecs(ctx)
	launches := r.withoutHeldBack(ctx, r.launchesIn(unplaced...))
	if len(launches) == 0 || r.holdForQuota(ctx, launches) {
		r.replan = false
		return
	}
	if r.surveyState == stale {
		r.callSurvey(ctx, r.newInquiry(), r.desired.LeastLoaded)
		return
	}
	if r.desired.LeastLoaded && r.releaseTurn == nil {
		r.callSurvey(ctx, r.survey.inquiry, true)
		return
	}

	r.broker.choosing.Lock()
	defer r.broker.choosing.Unlock()
	launches, hasLatecomers := r.withoutLatecomers(launches)
	s := r.searchAmongGroups(ctx, launches)
	r.followedUp = map[*launch]bool{}
	if next, isNeeded := r.followUp(ctx, r.choiceOf(s, launches)); isNeeded {
		for _, l := range launches {
			r.followedUp[l] = true
		}
		r.callSurvey(ctx, next, r.desired.LeastLoaded)
		return
	}
	r.replan = false
	r.polledSinceSolve = false
	r.send(ctx, r.choosePlaces(ctx, s, launches))
	r.replan = r.replan || hasLatecomers
	r.broker.hold(r.state.ID, r.hostsToHold())
	r.publishWant()
	if r.survey.inventory.ListsHosts {
		r.surveyState = stale
	}
}

// withoutLatecomers leaves for a later solve the launches that were refused while a choice was followed
// up. Each would raise a new doubt, so nothing would be sent for as long as refusals kept coming.
func (r *run) withoutLatecomers(launches []*launch) (first []*launch, hasLatecomers bool) {
	first = cloud.Keep(launches, func(l *launch) bool { return r.followedUp[l] })
	// A key that is down must be solved with the others, or one of them may take its host.
	isDown := func(l *launch) bool { return l.purpose == inPlace && !r.followedUp[l] }
	if len(first) == 0 || !r.anyLaunch(launching) || slices.ContainsFunc(launches, isDown) {
		return launches, false
	}
	return first, len(first) < len(launches)
}

func (r *run) giveUpOnRefusedSpecs(ctx context.Context) {
	for _, l := range r.launchesIn(unplaced...) {
		if err := r.history.Refusal(l.spec.Hash); err != nil {
			r.advanceLaunch(ctx, l, givenUp{obstacles: notLaunched(err)})
		}
	}
}

func notLaunched(err error) []Problem {
	return []Problem{{Cause: failover.CauseOf(err), Text: "not launched: " + err.Error()}}
}

// holdForQuota keeps the launches back if there is no quota for them, and reports
// whether it did. They wait for any removal that may free some.
func (r *run) holdForQuota(ctx context.Context, launches []*launch) bool {
	quota, err := r.history.Quota()
	expected, doubtful := r.pendingRemovals()
	var event launchEvent
	switch {
	case quota == failover.QuotaOpen:
		return false
	case quota == failover.QuotaHopeless:
		event = noPlaceFound{obstacles: notLaunched(err)}
	case len(expected) > 0:
		event = roomExpected{}
	case quota == failover.QuotaFreed:
		return false
	case len(doubtful) > 0:
		event = roomExpected{}
	default:
		event = noPlaceFound{obstacles: notLaunched(err)}
	}
	for _, l := range launches {
		r.advanceLaunch(ctx, l, event)
	}
	return true
}

// hostsToHold lists the hosts that other groups must leave to this one: those that are
// reserved or being vacated for a key that has not been launched yet.
func (r *run) hostsToHold() []string {
	if !r.survey.inventory.ListsHosts {
		return nil
	}
	var hosts []string
	for _, l := range r.launchesIn(unplaced...) {
		hosts = append(hosts, l.heldHosts...)
		if kept := r.state.TieOf(r.desired, l.key()).Host; kept != "" {
			hosts = append(hosts, kept)
		}
		if l.phase == awaitingRoom {
			hosts = append(hosts, l.spot.Host)
		}
	}
	for _, rep := range r.batch {
		if rep.holdsReservation() {
			hosts = append(hosts, rep.old.Machine.ID, rep.reserved.Host)
		}
	}
	return hosts
}
