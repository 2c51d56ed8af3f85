package provision

import (
	"context"
	"slices"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/schedule"
)

// This file has a group's side of sharing hosts. Whichever group is about to choose solves for all that
// still want hosts, and then keeps off those that the others need.

// Expect says that the group is being planned. Others wait briefly for it before they take hosts,
// until the function that it returns is called.
func (p *Provisioner) Expect(name string) (planned func()) { return p.broker.wants.expect(name) }

// awaitOtherGroups says what the group wants, and lets the others that start with it do the same.
func (p *Provisioner) awaitOtherGroups(
	ctx context.Context, d group.Desired, plan group.Plan, start opening, hasSpoken func(),
) {
	inventory := start.survey.inventory
	if !inventory.ListsHosts {
		hasSpoken()
		return
	}
	p.broker.wants.put(plan.Want(d, start.state, inventory))
	hasSpoken()
	if len(plan.Launches()) > 0 {
		p.broker.wants.gather(ctx)
	}
}

// publishWant is for a run that has just claimed or held hosts, and holds broker.choosing.
func (r *run) publishWant() {
	if r.survey.inventory.ListsHosts {
		r.broker.wants.put(r.want())
	}
}

// want has the launches that have no place yet, and the keys that the run has yet to come to.
func (r *run) want() schedule.Want {
	expected, _ := r.pendingRemovals()
	want := schedule.Want{
		Group:    r.forScheduling(),
		Staying:  r.zoneByKey(),
		Own:      spotsOf(expected),
		Surveyed: r.survey.inventory,
	}
	hasBegun := map[string]bool{}
	for _, rep := range r.batch {
		hasBegun[rep.Key] = rep.holdsReservation() || rep.isOver()
	}
	for _, l := range r.launches {
		hasBegun[l.key()] = true
		if l.in(unplaced...) {
			want.Requests = append(want.Requests, r.requestFor(l, nil, keepSpread))
		}
	}
	for _, key := range cloud.Keep(r.needingHosts, func(key string) bool { return !hasBegun[key] }) {
		delete(want.Staying, key)
		want.Requests = append(want.Requests, schedule.Request{Key: key})
	}
	return want
}

// hostsToLeave returns, with the name of each one's group, the hosts that the requests should not take: those
// that other groups need, and those that this one then needs later.
func (r *run) hostsToLeave(ctx context.Context, requests []schedule.Request) map[string]string {
	others := r.broker.wants.ofOthers(r.state.Name)
	if len(others) == 0 && !r.hasUnlikeKeysToCome() {
		return nil
	}
	inventory := r.inventoryAfter(nil, r.takenHosts()).WithHostsFor(others, r.broker.everTaken())
	allotment := schedule.Share(inventory, slices.Insert(others, 0, r.want()))
	needed := allotment.Except(r.state.Name, requests)
	tflog.Info(ctx, "leaving hosts to other machines", map[string]any{"groups": len(others), "hosts": len(needed)})
	return needed
}

// hasUnlikeKeysToCome reports whether one batch could take a host that only a later one can use.
func (r *run) hasUnlikeKeysToCome() bool {
	return r.survey.inventory.ListsHosts && slices.ContainsFunc(r.needingHosts, func(key string) bool {
		first := r.desired.SpecOf(r.needingHosts[0])
		spec := r.desired.SpecOf(key)
		return spec.Shape != first.Shape || spec.Zones.String() != first.Zones.String()
	})
}

// searchAmongGroups is searchPlaces without the hosts that other groups need. A group never goes
// short for another's sake, since nothing says that the other will come to use them.
func (r *run) searchAmongGroups(ctx context.Context, launches []*launch) *search {
	requests := make([]schedule.Request, len(launches))
	for i, l := range launches {
		requests[i] = l.request
	}
	needed := r.hostsToLeave(ctx, requests)
	s := r.searchPlaces(launches, needed)
	if len(needed) == 0 || s.placed() == len(launches) {
		return s
	}
	if alone := r.searchPlaces(launches, nil); alone.placed() > s.placed() {
		return alone
	}
	return s
}
