package provision

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/placement"
	"github.com/zoned/terraform-provider-zoned/internal/schedule"
)

// An old inventory can mislead a choice in two ways: a chosen host may have gone, and a zone that
// seems to have run out may have more. So both are read again, and the choice is made again, until it
// rests on nothing old. That lists few hosts but those that are about to be used.

// doubts is what a choice rests on. It is never changed, only replaced.
type doubts struct {
	hosts  map[string]string // zones, by ID
	niches schedule.Niches
}

func (d doubts) isEmpty() bool { return len(d.hosts) == 0 && len(d.niches) == 0 }

func (d doubts) with(other doubts) doubts {
	hosts := map[string]string{}
	maps.Copy(hosts, d.hosts)
	maps.Copy(hosts, other.hosts)
	return doubts{hosts: hosts, niches: d.niches.With(other.niches)}
}

// unsettled returns the doubts that the survey does not settle.
func (s survey) unsettled(all doubts) doubts {
	if s.isCurrent {
		return doubts{}
	}
	hosts := maps.Clone(all.hosts)
	maps.DeleteFunc(hosts, func(id, _ string) bool { return s.cleared.hosts[id] != "" })
	return doubts{hosts: hosts, niches: all.niches.Without(s.cleared.niches)}
}

// belied returns the niches of the zones where a host that was read again is no longer to be had, and
// no group of the apply has it. Many more may have gone with it.
func (s survey) belied(taken map[string]string) schedule.Niches {
	if len(s.cleared.hosts) == 0 {
		return nil
	}
	isOwn := cloud.SetOf(s.own)
	left := s.inventory.Reserving(func(id string) bool { return s.cleared.hosts[id] == "" }).FreeHostsOf(s.niches())
	zones := map[string]bool{}
	for id, zone := range s.cleared.hosts {
		if _, isLeft := slices.BinarySearch(left[zone], id); !isLeft && !isOwn[id] && taken[id] == "" {
			zones[zone] = true
		}
	}
	return s.niches().In(zones)
}

// eligibilityDoubts has one free host of each zone, since min_zones counts the zones that have any.
// Groups pick different ones, so that no host is read for them all.
func (s survey) eligibilityDoubts() doubts {
	if s.group.MinZones == 0 || s.isCurrent {
		return doubts{}
	}
	hosts := map[string]string{}
	for zone, ids := range s.inventory.FreeHostsOf(s.niches()) {
		hosts[s.group.InTieOrder(ids)[0]] = zone
	}
	return doubts{hosts: hosts}
}

// confirmRoomFor reads again the zones that have too few free hosts for all those of the keys that are to
// leave theirs. Their new zones are chosen once, before the first batch.
func (r *run) confirmRoomFor(ctx context.Context, keys []string) {
	if !r.survey.inventory.ListsHosts {
		return
	}
	scheduler := r.scheduler(r.survey.inventory)
	leaving := cloud.Keep(keys, func(key string) bool {
		return r.plan.Steps[key].Action == group.Move || scheduler.MustLeave(key, r.state.Members[key].Machine.Zone)
	})
	left := r.withoutShunned(r.inventoryAfter(nil, r.takenHosts()))
	scarce := left.WithFewerThan(len(leaving), r.nichesOf(leaving), cloud.FreeHosts)
	if len(scarce) > 0 {
		next := r.newInquiry()
		next.doubts = doubts{niches: scarce}
		// If the cloud cannot be read, the next read reports that.
		_ = r.resurvey(ctx, next)
	}
}

// choice is a solve that has not been acted on.
type choice struct {
	requests []schedule.Request
	// spots has, by key, the places that are about to be used or relied on.
	spots map[string]placement.Spot
	// unplaced lists the keys that are to be told why they have no place.
	unplaced []string
	// left is the inventory without the hosts that the choice uses, or may not use.
	left schedule.Inventory
}

// followUp returns what must be asked before the choice is acted on, and whether there is anything.
func (r *run) followUp(ctx context.Context, c choice) (next inquiry, isNeeded bool) {
	next = r.survey.inquiry
	if !r.survey.inventory.ListsHosts {
		return next, false
	}
	all := doubts{hosts: map[string]string{}}
	var unsatisfied []string
	for _, request := range c.requests {
		spot, isPlaced := c.spots[request.Key]
		if isPlaced {
			all.hosts[spot.Host] = spot.Zone
		}
		if !isPlaced || spot.Zone != request.Prefer {
			unsatisfied = append(unsatisfied, request.Key)
		}
	}
	if !r.survey.isCurrent {
		all.niches = r.withoutShunned(c.left).Lacking(r.nichesOf(unsatisfied), cloud.FreeHosts)
		all.niches = all.niches.With(r.survey.belied(r.broker.everTaken()))
	}
	next.doubts = r.survey.unsettled(all)
	if !next.doubts.isEmpty() {
		tflog.Debug(ctx, "reading again what a choice of hosts rests on",
			map[string]any{"hosts": len(next.doubts.hosts), "zones": next.doubts.niches.Zones()})
		return next, true
	}

	unexplained := r.nichesOf(c.unplaced).Without(next.explained)
	if len(unexplained) == 0 || r.explainErr != nil {
		return next, false
	}
	tflog.Debug(ctx, "reading more hosts, to explain a shortage", map[string]any{"zones": unexplained.Zones()})
	next.explained = next.explained.With(unexplained)
	return next, true
}

func (r *run) nichesOf(keys []string) schedule.Niches {
	if len(keys) == 0 {
		return nil
	}
	return r.survey.group.Niches(r.survey.inventory.Zones, r.desired.DistinctDemands(keys))
}

// withoutShunned returns the inventory without the hosts that the run takes only as a last resort, or never.
func (r *run) withoutShunned(inventory schedule.Inventory) schedule.Inventory {
	isShunned := cloud.SetOf(slices.Concat(r.history.AvoidedHosts(), r.state.KeptHostIDs(r.desired)))
	return inventory.Reserving(func(host string) bool { return isShunned[host] || r.desired.TaintIDs[host] })
}

// newInquiry asks how things are now. It goes on asking for the hosts that the last one came to need.
func (r *run) newInquiry() inquiry {
	q := newInquiry(r.desired, r.stateWithRemovals(), r.plan.Keys(), time.Now())
	q.withBusy = r.survey.withBusy
	q.explained = r.survey.explained
	return q
}

// explainUnevenness reads what the report needs in order to say why a zone has fewer machines.
func (r *run) explainUnevenness(ctx context.Context) {
	if !r.survey.inventory.ListsHosts || len(r.unevenness(r.state)) == 0 {
		return
	}
	next := r.newInquiry()
	full := r.inventoryAtEnd().Lacking(r.survey.niches(), cloud.FreeHosts)
	if len(full.Without(next.explained)) == 0 {
		return
	}
	next.explained = next.explained.With(full)
	// Without the answer, the report only says less.
	_ = r.resurvey(ctx, next)
}
