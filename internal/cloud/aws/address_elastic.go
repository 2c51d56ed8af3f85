package aws

import (
	"cmp"
	"context"
	"errors"
	"slices"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/constraints"
)

// allocationsOf returns the IDs of the Elastic IPs that the interfaces show, whoever they belong to.
func allocationsOf(nics ...types.NetworkInterface) (ids []string) {
	for _, nic := range nics {
		if nic.Association != nil && isSet(nic.Association.AllocationId) {
			ids = append(ids, *nic.Association.AllocationId)
		}
	}
	return ids
}

// listElasticIPs returns those of the group and those of the IDs. They lie in no zone, so it is never partial.
func (d *Driver) listElasticIPs(
	ctx context.Context, query cloud.BelongingsQuery, ids []string,
) ([]types.Address, error) {
	retry := patiently
	if query.Addresses == cloud.AskedInCase {
		retry = inCase
	}
	ips, err := elasticIPs.search(ctx, d, retry, equals("tag:"+ownerGroupTag, query.Group))
	switch {
	case err == nil:
		return d.withElasticIPs(ctx, ips, ids)
	case query.Addresses == cloud.AskedInCase && ctx.Err() == nil:
		tflog.Debug(ctx, "taking the group to have no Elastic IPs", map[string]any{"error": cloud.LogText(ctx, err)})
		return nil, nil
	default:
		return nil, err
	}
}

// withElasticIPs adds those of the IDs that a search has not found, whether for lag or for want of marks.
func (d *Driver) withElasticIPs(ctx context.Context, ips []types.Address, ids []string) ([]types.Address, error) {
	isRead := map[string]bool{}
	for _, ip := range ips {
		isRead[elasticIPs.idOf(ip)] = true
	}
	for _, id := range ids {
		if isRead[id] {
			continue
		}
		isRead[id] = true
		ip, err := elasticIPs.read(ctx, d, patiently, id)
		if err != nil {
			return nil, err
		}
		if ip != nil {
			ips = append(ips, *ip)
		}
	}
	return ips, nil
}

// elasticIPsOf returns those that have the owner's marks. The IDs are of any that may have.
func (d *Driver) elasticIPsOf(ctx context.Context, owner cloud.Owner, ids []string) ([]types.Address, error) {
	if owner == (cloud.Owner{}) {
		return nil, nil
	}
	ips, err := elasticIPs.search(ctx, d, patiently, ownerFilters(owner)...)
	if err == nil {
		ips, err = d.withElasticIPs(ctx, ips, ids)
	}
	return cloud.Keep(ips, func(ip types.Address) bool { return addressOwner(ip.Tags) == owner }), err
}

// keepElasticIP leaves the interface with one Elastic IP of the key's, or none, as the spec asks, and
// the key with none that leads nowhere. It returns the public address.
func (d *Driver) keepElasticIP(
	ctx context.Context, req cloud.AddressRequest, nic types.NetworkInterface,
) (string, error) {
	id := interfaces.idOf(nic)
	ips, err := d.elasticIPsOf(ctx, req.Owner, allocationsOf(nic))
	if err != nil {
		return "", err
	}
	if req.Spec.Constraints.AllocatePublicIP != constraints.Yes {
		return "", d.releaseElasticIPs(ctx, ips, id)
	}

	hasUsersOwn := slices.ContainsFunc(allocationsOf(nic), func(allocationID string) bool {
		return !slices.ContainsFunc(ips, func(ip types.Address) bool { return elasticIPs.idOf(ip) == allocationID })
	})
	if hasUsersOwn {
		return "", nil // It stands in for the key's, and is never displaced.
	}

	chosen := chooseElasticIP(ips, id, req)
	if chosen == nil && req.Had.PublicIP != "" {
		// The key is about to lose its public address, so one search that lacks it is not enough.
		chosen, err = d.awaitElasticIP(ctx, req, id)
	}
	if chosen == nil && err == nil {
		chosen, err = d.allocate(ctx, req, id)
	}
	if err != nil {
		return "", err
	}
	if leadsTo(*chosen) != id {
		ips, err = d.associate(ctx, req.Owner, *chosen, id)
		if err != nil {
			return "", err
		}
	}
	others := cloud.Keep(ips, func(ip types.Address) bool { return elasticIPs.idOf(ip) != elasticIPs.idOf(*chosen) })
	return sdk.ToString(chosen.PublicIp), d.releaseElasticIPs(ctx, others, id)
}

// chooseElasticIP returns the best of a key's Elastic IPs that the interface may have, or nil.
func chooseElasticIP(ips []types.Address, interfaceID string, req cloud.AddressRequest) *types.Address {
	had := req.Had
	for _, suits := range []func(types.Address) bool{
		func(ip types.Address) bool { return leadsTo(ip) == interfaceID },
		func(ip types.Address) bool { return leadsTo(ip) == had.ID && had.ID != "" },
		func(ip types.Address) bool { return slices.Contains(req.NotIDs, leadsTo(ip)) },
		func(ip types.Address) bool { return leadsTo(ip) == "" && sdk.ToString(ip.PublicIp) == had.PublicIP },
		func(ip types.Address) bool { return leadsTo(ip) == "" },
	} {
		if i := slices.IndexFunc(ips, suits); i >= 0 {
			return &ips[i]
		}
	}
	return nil
}

// awaitElasticIP searches for a little while for one that may exist. It returns nil if none shows.
func (d *Driver) awaitElasticIP(
	ctx context.Context, req cloud.AddressRequest, interfaceID string,
) (chosen *types.Address, err error) {
	_, err = cloud.ReadUntilBelieved(ctx, func() (cloud.Belief, error) {
		ips, err := d.elasticIPsOf(ctx, req.Owner, nil)
		chosen = chooseElasticIP(ips, interfaceID, req)
		return cloud.DoubtIf(chosen == nil), err
	})
	return chosen, err
}

// allocate has no token to repeat, so after a lost reply it looks for the marks before it tries again.
func (d *Driver) allocate(
	ctx context.Context, req cloud.AddressRequest, interfaceID string,
) (ip *types.Address, err error) {
	in := &ec2.AllocateAddressInput{
		Domain:            types.DomainTypeVpc,
		TagSpecifications: belongingTags(types.ResourceTypeElasticIp, req.Owner, req.Labels),
	}
	in.NetworkBorderGroup, err = d.borderGroup(ctx, req.Zone)
	if err != nil {
		return nil, err
	}
	mayExist := false
	err = cloud.Retry(ctx, func() (err error) {
		if mayExist {
			ip, err = d.awaitElasticIP(ctx, req, interfaceID)
			if ip != nil || err != nil {
				return err
			}
		}
		out, err := callOnce(ctx, d, d.limits.change, d.ec2.AllocateAddress, in)
		_, neverLeft := errors.AsType[unsent](err)
		mayExist = cloud.KindOf(err) == cloud.Transient && !neverLeft
		if err == nil {
			tflog.Debug(ctx, "allocated an Elastic IP", map[string]any{"key": req.Owner.Key, "id": *out.AllocationId})
			ip = &types.Address{AllocationId: out.AllocationId, PublicIp: out.PublicIp}
		}
		return err
	})
	return ip, blame(cloud.FieldKeepAddress, err)
}

// borderGroup returns where an Elastic IP for the zone must come from, which for a Local Zone is not the region.
func (d *Driver) borderGroup(ctx context.Context, zone string) (*string, error) {
	return d.borderGroups.Get(ctx, zone, func() (*string, error) {
		in := &ec2.DescribeAvailabilityZonesInput{Filters: []types.Filter{equals("zone-name", zone)}}
		out, err := call(ctx, d, d.limits.describe, d.ec2.DescribeAvailabilityZones, in)
		if err != nil || len(out.AvailabilityZones) == 0 {
			return nil, err
		}
		return out.AvailabilityZones[0].NetworkBorderGroup, nil
	})
}

// associate returns the owner's Elastic IPs once a search shows this one on the interface. Unless told
// not to, EC2 takes an address from whoever has it, which is wanted only for one that was seen on
// another interface of the key.
func (d *Driver) associate(
	ctx context.Context, owner cloud.Owner, ip types.Address, interfaceID string,
) (ips []types.Address, err error) {
	in := &ec2.AssociateAddressInput{
		AllocationId:       ip.AllocationId,
		NetworkInterfaceId: &interfaceID,
		AllowReassociation: sdk.Bool(leadsTo(ip) != ""),
	}
	_, refused := callPastLag(ctx, d, d.ec2.AssociateAddress, in,
		"InvalidAllocationID.NotFound", "InvalidNetworkInterfaceID.NotFound")
	// That may be the answer to the repeat of a call whose reply was lost.
	if refused != nil && !hasCode(refused, "Resource.AlreadyAssociated") {
		return nil, blame(cloud.FieldKeepAddress, refused)
	}
	isDone := func(seen types.Address) bool {
		return elasticIPs.idOf(seen) == elasticIPs.idOf(ip) && leadsTo(seen) == interfaceID
	}
	shown, err := pollFor(ctx, usualLag, func() (_ bool, err error) {
		ips, err = d.elasticIPsOf(ctx, owner, nil)
		return slices.ContainsFunc(ips, isDone), err
	})
	if err == nil && !shown {
		err = cmp.Or[error](blame(cloud.FieldKeepAddress, refused),
			cloud.Errorf(cloud.Transient, "EC2 does not show %s on %s yet", sdk.ToString(ip.PublicIp), interfaceID))
	}
	return ips, err
}

// releaseElasticIPs releases those that lead to the interface, or nowhere.
func (d *Driver) releaseElasticIPs(ctx context.Context, ips []types.Address, interfaceID string) error {
	for _, ip := range ips {
		if leadsTo(ip) != "" && leadsTo(ip) != interfaceID {
			continue
		}
		if err := d.releaseElasticIP(ctx, ip); err != nil {
			return err
		}
	}
	return nil
}

// awaitLoose reports whether a read by ID shows that the Elastic IP leads nowhere. In a default VPC a release
// takes it from whoever has it, and the search that showed it may have been stale.
func (d *Driver) awaitLoose(ctx context.Context, ip types.Address) (bool, error) {
	var now *types.Address
	hasLeft, err := pollFor(ctx, usualLag, func() (_ bool, err error) {
		now, err = elasticIPs.read(ctx, d, patiently, elasticIPs.idOf(ip))
		return now == nil || leadsTo(*now) == "" || leadsTo(*now) != leadsTo(ip), err
	})
	if err == nil && !hasLeft {
		err = cloud.Errorf(cloud.Transient, "EC2 still shows %s on %s", sdk.ToString(ip.PublicIp), leadsTo(ip))
	}
	return err == nil && (now == nil || leadsTo(*now) == ""), err
}

func (d *Driver) releaseElasticIP(ctx context.Context, ip types.Address) error {
	tflog.Debug(ctx, "releasing an Elastic IP", map[string]any{"id": elasticIPs.idOf(ip)})
	if isSet(ip.AssociationId) {
		// The ID is that of one association, so this cannot take the address from a later holder.
		in := &ec2.DisassociateAddressInput{AssociationId: ip.AssociationId}
		_, err := call(ctx, d, d.limits.change, d.ec2.DisassociateAddress, in)
		if err != nil && !hasCode(err, "InvalidAssociationID.NotFound") {
			return err
		}
	}
	isLoose, err := d.awaitLoose(ctx, ip)
	if !isLoose {
		return err
	}
	in := &ec2.ReleaseAddressInput{AllocationId: ip.AllocationId, NetworkBorderGroup: ip.NetworkBorderGroup}
	_, err = callPastLag(ctx, d, d.ec2.ReleaseAddress, in, "InvalidIPAddress.InUse")
	if hasCode(err, "AuthFailure") {
		// That is also the answer for an address that has been released, and is now another account's.
		if now, readErr := elasticIPs.read(ctx, d, patiently, elasticIPs.idOf(ip)); now == nil && readErr == nil {
			return nil
		}
	}
	if elasticIPs.isUnknown(err) {
		return nil
	}
	return err
}
