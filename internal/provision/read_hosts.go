package provision

import (
	"context"
	"time"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/schedule"
)

// This file has the surveys of a refresh, a plan and a data source.

// zonesRequest asks for what every refresh needs. Where hosts are listed, a census would read them all.
func zonesRequest(d group.Desired, s group.State) cloud.SurveyRequest {
	request := d.ForScheduling(group.State{}).SurveyRequest(d.DistinctDemands(s.Keys()))
	request.Census = request.Census && !s.Snapshot.ListsHosts
	return request
}

// refreshHosts reads the snapshot's hosts again, if the next plan may need them. Otherwise the snapshot keeps
// those that were last read. A plan takes from them only which zones it expects, and the apply looks again.
func (p *Provisioner) refreshHosts(ctx context.Context, d group.Desired, s *group.State) error {
	isNeeded, err := p.needsHosts(ctx, d, *s)
	tflog.Debug(ctx, "decided whether the refresh reads free hosts", map[string]any{"reads": isNeeded})
	if err != nil || !isNeeded {
		return err
	}
	found, err := p.inquire(ctx, newInquiry(d, *s, s.Keys(), time.Time{}))
	if err == nil {
		s.TakeSnapshot(d, found.inventory)
	}
	return err
}

// needsHosts reports whether a key needs a machine, or a move may be planned. A refresh does not see the
// configuration, which may be about to turn rebalance on. So it looks for a host where the group is short.
func (p *Provisioner) needsHosts(ctx context.Context, d group.Desired, s group.State) (bool, error) {
	if s.Count(group.Tainted) > 0 || s.MayRebalance(d, s.Snapshot.Zones) {
		return true, nil
	}
	if d.KeepsBelongings() {
		return false, nil
	}
	zonesOnly := schedule.Inventory{Zones: s.Snapshot.Zones}
	short := schedule.New(d.ForScheduling(s), zonesOnly).ShortNiches(s.ZoneByKey())
	if len(short) == 0 {
		return false, nil
	}
	request := zonesRequest(d, s)
	request.Hosts = short.Selections(cloud.FreeHosts, time.Time{})
	inventory, err := p.takeInventory(ctx, request)
	return len(inventory.Lacking(short, cloud.FreeHosts)) < len(short), err
}

// Zones surveys the cloud for a plan that launches nothing, or cannot yet tell where.
func (p *Provisioner) Zones(ctx context.Context, d group.Desired, keys []string) (schedule.Inventory, error) {
	request := d.ForScheduling(group.State{}).SurveyRequest(d.DistinctDemands(keys))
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

// Explain is Inventory again, with the hosts that tell why the zones have no place for the keys.
func (p *Provisioner) Explain(
	ctx context.Context, d group.Desired, s group.State, plan group.Plan, zones schedule.Zones, keys []string,
) (schedule.Inventory, error) {
	q := newInquiry(d, s, plan.Keys(), time.Time{})
	q.explained = q.group.Niches(zones, d.DistinctDemands(keys))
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
