package provision

import (
	"context"
	"time"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/constraints"
	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/schedule"
)

// This file has the surveys of a refresh, a plan and a data source.

// requestForKeys asks for the zones, and how they suit the keys.
func requestForKeys(d group.Desired, keys []string) cloud.SurveyRequest {
	return d.ForScheduling(group.State{}).SurveyRequest(d.DistinctDemands(keys))
}

// zonesRequest asks for what every refresh needs. Where hosts are listed, a census would read them all.
func zonesRequest(d group.Desired, s group.State) cloud.SurveyRequest {
	request := requestForKeys(d, s.Keys())
	request.Census = request.Census && !s.Snapshot.ListsHosts
	return request
}

// refreshHosts reads again those of the snapshot's hosts that the next plan may need. It keeps the others as
// they were last read. A plan takes from them only which zones it expects, and the apply looks again.
func (p *Provisioner) refreshHosts(ctx context.Context, d group.Desired, s *group.State) error {
	if s.Count(group.Tainted) > 0 {
		return p.refreshAllHosts(ctx, d, s)
	}
	isCovered := s.Snapshot.Covers(d.DistinctDemands(s.Keys()))
	watched := nichesToWatch(d, *s, isCovered)
	if len(watched) == 0 {
		return nil
	}
	tflog.Debug(ctx, "reading the free hosts of the emptier zones", map[string]any{"zones": watched.Zones()})
	request := zonesRequest(d, *s)
	request.Hosts = watched.Selections(cloud.FreeHosts, time.Time{})
	found, err := p.takeInventory(ctx, request)
	switch {
	case err != nil:
		return err
	case isCovered:
		s.TakeSnapshot(d, s.Snapshot.WithNichesOf(found, watched))
	case len(found.Lacking(watched, cloud.FreeHosts)) < len(watched):
		return p.refreshAllHosts(ctx, d, s)
	}
	return nil
}

func (p *Provisioner) refreshAllHosts(ctx context.Context, d group.Desired, s *group.State) error {
	tflog.Debug(ctx, "reading the free hosts that fit the group")
	found, err := p.inquire(ctx, newInquiry(d, *s, s.Keys(), time.Time{}))
	if err == nil {
		s.TakeSnapshot(d, found.inventory)
	}
	return err
}

// nichesToWatch returns those to which the next plan may move a machine, and those where it would add one
// but that the snapshot shows as full. A refresh does not see the configuration. That may be about to turn
// rebalance on and end an evacuation or, if rebalance is on, to allow another zone.
func nichesToWatch(d group.Desired, s group.State, isCovered bool) schedule.Niches {
	g := d.ForScheduling(s)
	g.Evacuate = nil
	if d.Rebalance {
		g.DemandOf = func(key string) schedule.Demand {
			demand := d.SpecOf(key).Demand
			demand.Zones = constraints.Filter{}
			return demand
		}
	}
	emptier, short := schedule.New(g, schedule.Inventory{Zones: s.Snapshot.Zones}).EmptierNiches(s.ZoneByKey())
	if d.KeepsBelongings() {
		short = nil
	}
	if !isCovered {
		return short
	}
	return short.With(s.Snapshot.Lacking(emptier, cloud.FreeHosts))
}

// Zones surveys the cloud for a plan that launches nothing, or cannot yet tell where.
func (p *Provisioner) Zones(ctx context.Context, d group.Desired, keys []string) (schedule.Inventory, error) {
	request := requestForKeys(d, keys)
	request.Census = false
	return p.takeInventory(ctx, request)
}

// Inventory surveys the cloud for a plan that launches.
func (p *Provisioner) Inventory(
	ctx context.Context, d group.Desired, s group.State, plan group.Plan,
) (schedule.Inventory, error) {
	began := time.Now()
	p.broker.notePlanning(d.Name, began)
	found, err := p.inquireFirst(ctx, newInquiry(d, s, plan.Keys(), began))
	return found.inventory, err
}

// Beyond is what a plan turns out to need beyond its Inventory.
type Beyond struct {
	// HostIDs are hosts that the plan may free, and that are not the group's.
	HostIDs []string
	// Unplaced are keys whose lack of a place in Zones is to be explained.
	Unplaced []string
	Zones    schedule.Zones
}

// WiderInventory is Inventory again, with more hosts.
func (p *Provisioner) WiderInventory(
	ctx context.Context, d group.Desired, s group.State, plan group.Plan, more Beyond,
) (schedule.Inventory, error) {
	q := newInquiry(d, s, plan.Keys(), time.Time{})
	q.own = append(q.own, more.HostIDs...)
	if len(more.Unplaced) > 0 {
		q.explained = q.group.Niches(more.Zones, d.DistinctDemands(more.Unplaced))
	}
	found, err := p.inquire(ctx, q)
	return found.inventory, err
}

// AllHosts surveys the cloud for the Base of d. It has every host that fits, free or not, as it is now, and
// what is needed to explain a zone that has none.
func (p *Provisioner) AllHosts(ctx context.Context, d group.Desired) (schedule.Inventory, error) {
	g := d.ForScheduling(group.State{})
	demands := []schedule.Demand{d.Base.Demand}
	request := g.SurveyRequest(demands)
	request.Hosts = []cloud.HostSelection{{Specs: request.Specs, Status: cloud.FreeAndBusyHosts, After: time.Now()}}
	inventory, err := p.takeInventory(ctx, request)
	if err != nil || !inventory.ListsHosts {
		return inventory, err
	}
	bare := inventory.Lacking(g.Niches(inventory.Zones, demands), cloud.FreeAndBusyHosts)
	if len(bare) == 0 {
		return inventory, nil
	}
	request.Hosts = append(request.Hosts, cloud.HostSelection{Zones: bare.Zones()})
	return p.takeInventory(ctx, request)
}
