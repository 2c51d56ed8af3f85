package provision

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/placeholder"
)

// announcePeers gives every key its address before any machine is told of them. That ties each
// key whose address is zonal. If it fails, nothing is launched, or taken down to be replaced.
func (r *run) announcePeers(ctx context.Context) {
	if !r.needsPeers() {
		return
	}
	var requests []*cloud.AddressRequest
	requests, r.peersErr = r.peerRequests(ctx)
	if r.peersErr != nil {
		return
	}
	var errs []error
	if len(requests) > 0 {
		r.callAndWait(ctx, callLimit(len(requests)), func(ctx context.Context) { _, errs = r.keepAddresses(ctx, requests) })
	}
	for i, err := range errs {
		if err != nil {
			r.peersErr = fmt.Errorf("%s has none in %s: %w", requests[i].Owner.Key, requests[i].Zone, err)
			return
		}
	}
	for _, key := range r.plan.Keys() {
		r.state.UseAddress(key, r.state.AddressOf(r.desired, key).PrivateIP)
	}
	tflog.Info(ctx, "every key has its address", map[string]any{"new": len(requests)})
}

// needsPeers reports whether this run may fill in {zoned.peers}.
func (r *run) needsPeers() bool {
	if !r.desired.KeepAddress {
		return false
	}
	searched := map[string]bool{}
	namesPeers := slices.ContainsFunc(r.plan.Awaits(), func(key string) bool {
		spec := r.desired.SpecOf(key).Spec
		isNew := !searched[spec.UserData]
		searched[spec.UserData] = true
		return isNew && spec.HasPlaceholders && placeholder.Has(spec.UserData, placeholder.Peers)
	})
	return namesPeers || r.state.LabelsNamePeers()
}

// peerRequests asks for an address for each key that lacks the one that its next machine will have.
func (r *run) peerRequests(ctx context.Context) ([]*cloud.AddressRequest, error) {
	zoneByKey := r.peerZones(ctx)
	isLaunched := cloud.SetOf(r.plan.Launches())
	var requests []*cloud.AddressRequest
	for _, key := range r.plan.Keys() {
		zone := zoneByKey[key]
		had := r.state.AddressOf(r.desired, key)
		isOutgrown := isLaunched[key] && r.desired.SpecOf(key).Spec.FitOf(had.Address) == cloud.FitsNot
		switch {
		case had.State == cloud.BelongingGone:
			return nil, fmt.Errorf("%s has gone since the plan; plan again", had.Describe())
		case had.Serves(cmp.Or(zone, had.Zone)) && !isOutgrown && !r.hasStuckAddress(key, zone):
		case zone == "":
			return nil, fmt.Errorf("no zone can take %s", key)
		default:
			request := r.addressRequest(key, zone)
			request.PrivateOnly = true
			requests = append(requests, &request)
		}
	}
	return requests, nil
}

// peerZones says where each key's next machine is to be. It lacks the keys that no zone can take.
func (r *run) peerZones(ctx context.Context) map[string]string {
	inventory := r.survey.inventory
	if len(inventory.Zones) == 0 && r.resurvey(ctx, r.newInquiry()) == nil {
		inventory = r.survey.inventory
	}
	forecast := r.plan.Forecast(r.desired, r.state, inventory)
	forecast.Relocate(r.plan.Requests(r.desired, r.state, r.plan.Keys(group.Evacuate, group.Roll)))
	for _, key := range r.plan.Keys() {
		tie := r.state.TieOf(r.desired, key)
		forecast.ZoneByKey[key] = cmp.Or(tie.Zone, forecast.ZoneByKey[key], r.state.Members[key].Machine.Zone)
	}
	return forecast.ZoneByKey
}
