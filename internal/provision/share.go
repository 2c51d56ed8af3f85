package provision

import (
	"context"
	"maps"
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

// Contend records what a planned group wants of the inventory. It returns, by group and key, the machines
// that would find a host if their group were alone, and will not. It is empty if that is no news.
func (p *Provisioner) Contend(want schedule.Want, inventory schedule.Inventory) map[string]map[string]schedule.Reasons {
	if !inventory.ListsHosts || len(want.Requests) == 0 {
		return nil
	}
	// Terraform plans a group again during the apply, when others may be launching.
	p.broker.choosing.Lock()
	p.broker.wants.put(want)
	others := p.broker.wants.ofOthers(want.Group.Name)
	inventory = inventory.HeldBy(p.broker.takenHosts("", 0), schedule.BeingAllocated)
	p.broker.choosing.Unlock()
	if len(others) == 0 {
		return nil
	}

	short := schedule.Shortfalls(inventory, append(others, want))
	machines := 0
	for _, byKey := range short {
		machines += len(byKey)
	}
	if !p.broker.wants.noteShort(machines) {
		return nil
	}
	return short
}

// awaitOtherGroups says what the group wants, and lets the others that start with it do the same.
func (p *Provisioner) awaitOtherGroups(
	ctx context.Context, d group.Desired, plan group.Plan, start opening, hasSpoken func(),
) {
	inventory := start.survey.inventory
	if !inventory.ListsHosts {
		hasSpoken()
		return
	}
	want := plan.Want(d, start.state, inventory)
	p.broker.wants.put(want)
	hasSpoken()
	if len(want.Requests) > 0 {
		p.broker.wants.gather(ctx)
	}
}

// want leaves out the keys that are replaced in place, for which hosts have been reserved.
func (r *run) want() schedule.Want {
	expected, _ := r.pendingRemovals()
	want := schedule.Want{
		Group:       r.forScheduling(),
		Staying:     r.zoneByKey(),
		Own:         spotsOf(expected),
		ImageLimits: r.survey.inventory.ImageLimits,
	}
	hasLaunch := map[string]bool{}
	for _, l := range r.launches {
		hasLaunch[l.key()] = true
		if l.in(unplaced...) && l.purpose != inPlace {
			want.Requests = append(want.Requests, r.requestFor(l, nil, keepSpread))
		}
	}
	for _, key := range cloud.Keep(r.evacueesToCome, func(key string) bool { return !hasLaunch[key] }) {
		delete(want.Staying, key)
		want.Requests = append(want.Requests, schedule.Request{Key: key})
	}
	return want
}

// searchAmongGroups is searchPlaces without the hosts that other groups need. A group never goes
// short for another's sake, since nothing says that the other will come to use them.
func (r *run) searchAmongGroups(ctx context.Context, launches []*launch) *search {
	others := r.broker.wants.ofOthers(r.state.Name)
	if len(others) == 0 {
		return r.searchPlaces(launches, nil)
	}
	needed := schedule.Share(r.inventoryAfter(nil, r.takenHosts()), slices.Insert(others, 0, r.want()))
	maps.DeleteFunc(needed, func(_, name string) bool { return name == r.state.Name })
	tflog.Info(ctx, "leaving hosts to other groups", map[string]any{"groups": len(others), "hosts": len(needed)})

	s := r.searchPlaces(launches, needed)
	if s.placed() == len(launches) {
		return s
	}
	if alone := r.searchPlaces(launches, nil); alone.placed() > s.placed() {
		return alone
	}
	return s
}
