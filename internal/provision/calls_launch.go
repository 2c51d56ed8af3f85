package provision

import (
	"context"
	"sync"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/placeholder"
)

// belongingsWidth is how many keys have their belongings worked on at once.
const belongingsWidth = 8

// order is one launch as a call sees it. The call never touches the launch, and only posts events for it.
type order struct {
	launch *launch
	// request has its placeholders still to be filled in, since those may depend on the address.
	request cloud.Request
	values  placeholder.Values
	// fillsLabels says that the labels are templates too.
	fillsLabels bool
	// address is nil unless the key keeps one.
	address *cloud.AddressRequest
	want    want
}

// send launches machines in the places chosen for them.
func (r *run) send(ctx context.Context, places []place) {
	if len(places) == 0 {
		return
	}
	peers := ""
	if r.desired.KeepAddress {
		peers = r.state.Peers(r.plan.Keys())
	}
	orders := make([]*order, len(places))
	for i, p := range places {
		l := p.launch
		tflog.Info(ctx, "launching a machine", map[string]any{"key": l.key(), "zone": p.spot.Zone, "host": p.spot.Host})
		r.advanceLaunch(ctx, l, launchSent{spot: p.spot, epoch: r.history.Epoch(), limit: callLimit(len(places))})
		orders[i] = r.newOrder(p, peers)
	}
	r.broker.claim(requestsOf(orders))

	// The census turn passes to the call, which gives it up when all are answered.
	release := func() {}
	if r.releaseTurn != nil {
		release = r.releaseTurn
		r.releaseTurn = nil
	}
	r.callLaunch(ctx, orders, release)
}

func (r *run) newOrder(p place, peers string) *order {
	l := p.launch
	o := &order{
		launch: l,
		request: cloud.Request{
			Marks:      r.state.MarksOf(r.desired, l.key()),
			Spec:       l.spec.Spec,
			Labels:     r.state.Labels,
			Zone:       p.spot.Zone,
			Host:       p.spot.Host,
			Compromise: r.mustCompromise(l, p.spot.Zone),
		},
		values:      placeholder.Values{Group: r.state.Name, Key: l.key(), Zone: p.spot.Zone, Peers: peers},
		fillsLabels: r.state.Placeholders,
	}
	for _, v := range r.state.VolumesOf(r.desired, l.key()) {
		o.request.Volumes = append(o.request.Volumes, v.Volume)
		o.want.ids = append(o.want.ids, v.ID)
	}
	if r.desired.KeepAddress {
		o.address = new(r.addressRequest(l.key(), p.spot.Zone))
		had := o.address.Had
		if had.Serves(p.spot.Zone) {
			o.want.ids = append(o.want.ids, had.ID)
		}
	}
	return o
}

// addressRequest asks for the key's own address, unless that is stuck.
func (r *run) addressRequest(key, zone string) cloud.AddressRequest {
	request := cloud.AddressRequest{
		Owner:   cloud.Owner{Group: r.state.Name, Key: key},
		GroupID: r.state.ID,
		Spec:    r.desired.SpecOf(key).Spec,
		Labels:  r.labelsOfBelongings(key, zone),
		Zone:    zone,
	}
	if !r.hasStuckAddress(key, zone) {
		request.Had = r.state.AddressOf(r.desired, key).Address
	}
	for _, a := range r.state.Addresses[key] {
		isFree := a.State == cloud.BelongingFree && len(r.removalsOf(key)) == 0
		canStandIn := isFree && a.Use != group.Used && a.Serves(zone)
		if a.ID != request.Had.ID && !canStandIn {
			request.NotIDs = append(request.NotIDs, a.ID)
		}
	}
	return request
}

// labelsOfBelongings leaves out the labels that name addresses, which may not be known yet.
func (r *run) labelsOfBelongings(key, zone string) cloud.Labels {
	if !r.state.Placeholders {
		return r.state.Labels
	}
	labels := cloud.Labels{}
	for name, text := range r.state.Labels {
		if placeholder.Check(text, placeholder.AtLaunch()) == nil {
			labels[name] = text
		}
	}
	return group.FillLabels(labels, placeholder.Values{Group: r.state.Name, Key: key, Zone: zone})
}

// filled returns the request as the driver gets it.
func (o *order) filled(address cloud.Address) cloud.Request {
	values := o.values
	values.PrivateIP = address.PrivateIP
	request := o.request
	request.Address = address
	request.Spec = request.Spec.Filled(values)
	if o.fillsLabels {
		request.Labels = group.FillLabels(request.Labels, values)
	}
	return request
}

// callLaunch launches machines, each once its belongings are free. Those that are ready together go in
// one call. release is called once all are answered.
func (r *run) callLaunch(ctx context.Context, orders []*order, release func()) {
	wants := make([]want, len(orders))
	for i, o := range orders {
		wants[i] = o.want
	}
	r.call(ctx, callLimit(len(orders)), func(callCtx context.Context) func() {
		defer release()
		var calls sync.WaitGroup
		defer calls.Wait()
		unmet := r.watch.await(callCtx, wants, func(indexes []int, _ sightings) {
			var ready []*order
			for _, i := range indexes {
				ready = append(ready, orders[i])
			}
			calls.Go(func() { r.launchReady(ctx, callCtx, ready) })
		})
		for i, err := range unmet {
			r.broker.answered(orders[i].request, "")
			problem := Problem{Text: "not launched: " + err.Error() + "; apply again once it is free"}
			r.inbox.post(func() { r.advanceLaunch(ctx, orders[i].launch, givenUp{obstacles: []Problem{problem}}) })
		}
		return func() {}
	})
}

// launchReady runs beside the loop. ctx is the run's, for what it posts.
func (r *run) launchReady(ctx, callCtx context.Context, orders []*order) {
	answer := func(o *order, m cloud.Machine, err error) {
		r.broker.answered(o.request, m.ID)
		r.inbox.post(func() {
			r.mayHaveStrays = r.mayHaveStrays || err != nil
			r.state.ReleaseOwed = r.state.ReleaseOwed || len(m.Attachments) > 0
			r.advanceLaunch(ctx, o.launch, launchAnswered{machine: m, err: err})
		})
	}
	addressed := make([]*order, 0, len(orders))
	requests := make([]cloud.Request, 0, len(orders))
	addresses, errs := r.keepAddresses(callCtx, addressRequestsOf(orders))
	for i, err := range errs {
		if err != nil {
			answer(orders[i], cloud.Machine{}, err)
			continue
		}
		addressed = append(addressed, orders[i])
		requests = append(requests, orders[i].filled(addresses[i]))
	}
	if len(requests) > 0 {
		r.driver.Launch(callCtx, requests, func(i int, m cloud.Machine, err error) { answer(addressed[i], m, err) })
	}
}

func addressRequestsOf(orders []*order) []*cloud.AddressRequest {
	requests := make([]*cloud.AddressRequest, len(orders))
	for i, o := range orders {
		requests[i] = o.address
	}
	return requests
}

// keepAddresses runs beside the loop, and posts each address that exists. If the group keeps none, the
// requests are nil, and have zero answers.
func (r *run) keepAddresses(ctx context.Context, requests []*cloud.AddressRequest) ([]cloud.Address, []error) {
	addresses := make([]cloud.Address, len(requests))
	if !r.desired.KeepAddress {
		return addresses, make([]error, len(requests))
	}
	errs := cloud.EachIndex(len(requests), belongingsWidth, func(i int) error {
		address, err := r.driver.KeepAddress(ctx, *requests[i])
		addresses[i] = address
		if address.ID != "" {
			r.inbox.post(func() { r.state.GiveAddress(requests[i].Owner.Key, address) })
		}
		return err
	})
	return addresses, errs
}

func requestsOf(orders []*order) []cloud.Request {
	requests := make([]cloud.Request, len(orders))
	for i, o := range orders {
		requests[i] = o.request
	}
	return requests
}
