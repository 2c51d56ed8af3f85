package provision

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/failover"
	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/schedule"
)

// This file decides which hosts a survey reads, on a cloud that lists them. A driver answers from
// what it has read for any group, so an inventory may be old. It has, from the cheapest to the dearest:
//
//   - the free hosts that fit, and the group's own;
//   - the busy ones that fit, where there is no other, since such a zone is full and not unfit;
//   - all that a choice rests on, read again before the choice is acted on (see doubts.go);
//   - the hosts that do not fit, only to explain a shortage.

// inquiry is what a survey asks. Its sets are never changed, only replaced.
type inquiry struct {
	group   schedule.Group
	demands []schedule.Demand
	// own has the IDs of the hosts that the group has, or keeps.
	own []string
	// after is when the question arose. What was read later is current.
	after time.Time

	// withBusy has the niches whose busy hosts are read too, and explained those whose zones are read whole.
	withBusy, explained schedule.Niches
	// doubts is what must be current in the answer, and cleared what has been found so before.
	doubts, cleared doubts
}

// survey is an inventory, and what it answers.
type survey struct {
	inquiry
	inventory schedule.Inventory
	// isCurrent says that all its free hosts were read after the question arose.
	isCurrent bool
	tick      tick
	epoch     failover.Epoch
}

func newInquiry(d group.Desired, s group.State, keys []string, after time.Time) inquiry {
	return inquiry{
		group:   d.ForScheduling(group.State{}),
		demands: d.DistinctDemands(keys),
		own:     slices.Concat(s.MachineIDs(), s.KeptHostIDs(d)),
		after:   after,
	}
}

func (q inquiry) request() cloud.SurveyRequest {
	request := q.group.SurveyRequest(q.demands)
	if len(q.demands) == 0 {
		return request
	}
	request.Hosts = slices.Concat(
		[]cloud.HostSelection{{Specs: request.Specs}},
		q.withBusy.With(q.explained).Selections(cloud.FreeAndBusyHosts, time.Time{}),
		q.doubts.niches.Selections(cloud.FreeHosts, q.after),
	)
	if len(q.explained) > 0 {
		request.Hosts = append(request.Hosts, cloud.HostSelection{Zones: q.explained.Zones()})
	}
	request.HostIDs = []cloud.HostIDs{{IDs: q.own}, {IDs: slices.Sorted(maps.Keys(q.doubts.hosts)), After: q.after}}
	return request
}

// niches returns all that the group may use.
func (s survey) niches() schedule.Niches { return s.group.Niches(s.inventory.Zones, s.demands) }

// ask makes one survey.
func (p *Provisioner) ask(ctx context.Context, q inquiry) (survey, error) {
	s := survey{inquiry: q, tick: p.broker.now()}
	var err error
	s.inventory, err = p.takeInventory(ctx, q.request())
	s.isCurrent = s.inventory.HostsReadAt.After(q.after)
	s.cleared = q.cleared.with(q.doubts)
	s.doubts = doubts{}
	return s, err
}

// inquire is ask, and then asks for the busy hosts of any niche that seems to have no host.
func (p *Provisioner) inquire(ctx context.Context, q inquiry) (survey, error) {
	s, err := p.ask(ctx, q)
	if err != nil || !s.inventory.ListsHosts {
		return s, err
	}
	bare := s.inventory.Lacking(s.niches(), cloud.FreeAndBusyHosts).Without(s.withBusy)
	if len(bare) == 0 {
		return s, nil
	}
	next := s.inquiry
	next.withBusy = s.withBusy.With(bare)
	return p.ask(ctx, next)
}

// inquireFirst is inquire for a plan or an apply that is beginning. What an earlier group of the
// apply has read may be out of date, so no zone counts as full, or as eligible, on its word.
func (p *Provisioner) inquireFirst(ctx context.Context, q inquiry) (survey, error) {
	s, err := p.inquire(ctx, q)
	if err != nil || !s.inventory.ListsHosts {
		return s, err
	}
	full := doubts{niches: s.inventory.Lacking(s.niches(), cloud.FreeHosts)}
	s, err = p.settle(ctx, s, full.with(s.eligibilityDoubts()))
	if err != nil {
		return s, err
	}
	return p.settle(ctx, s, doubts{niches: s.belied(p.broker.everTaken())})
}

// settle returns a survey that settles the doubts, which is s if it does.
func (p *Provisioner) settle(ctx context.Context, s survey, all doubts) (survey, error) {
	next := s.inquiry
	next.doubts = s.unsettled(all)
	if next.doubts.isEmpty() {
		return s, nil
	}
	return p.inquire(ctx, next)
}

func (p *Provisioner) takeInventory(ctx context.Context, request cloud.SurveyRequest) (schedule.Inventory, error) {
	answer, err := p.driver.Survey(ctx, request)
	if err != nil {
		return schedule.Inventory{}, err
	}
	if request.Census {
		answer.Census = p.broker.withLaunched(answer.Census)
	}
	return schedule.NewInventory(request, answer), nil
}
