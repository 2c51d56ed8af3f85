package aws

import (
	"cmp"
	"context"
	"slices"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// A kept address is a network interface and, if the spec asks for a public address, an Elastic IP.
// Both have the owner's marks. An Elastic IP that leads nowhere goes with any interface of its key.
// If the key has none, as when someone has deleted it, the Elastic IP is listed as an address of its
// own with no private part, so that it is taken over or released.

const allocationPrefix = "eipalloc-"

func isAllocation(id string) bool { return strings.HasPrefix(id, allocationPrefix) }

// toAddress is given any Elastic IPs, of which one with the interface's marks may lead to it.
func toAddress(nic types.NetworkInterface, ips []types.Address) cloud.Address {
	a := cloud.Address{
		Belonging: cloud.Belonging{
			ID:    sdk.ToString(nic.NetworkInterfaceId),
			Owner: addressOwner(nic.TagSet),
			Zone:  sdk.ToString(nic.AvailabilityZone),
			State: cloud.BelongingBusy,
		},
		PrivateIP: sdk.ToString(nic.PrivateIpAddress),
		Network:   sdk.ToString(nic.SubnetId),
	}
	attachment := nic.Attachment
	isAttached := attachment != nil && attachment.Status != types.AttachmentStatusDetached
	if isAttached {
		a.Holder = sdk.ToString(attachment.InstanceId)
	}
	switch {
	case isAttached && attachment.Status != types.AttachmentStatusDetaching:
		a.State = cloud.BelongingHeld
	case !isAttached && nic.Status == types.NetworkInterfaceStatusAvailable:
		a.State = cloud.BelongingFree
	}
	for _, ip := range ips {
		if leadsTo(ip) == a.ID && addressOwner(ip.Tags) == a.Owner && a.Owner.Group != "" {
			a.PublicIP = sdk.ToString(ip.PublicIp)
		}
	}
	return a
}

// leadsTo returns the ID of the interface that has the Elastic IP, or "".
func leadsTo(ip types.Address) string { return sdk.ToString(ip.NetworkInterfaceId) }

func (d *Driver) listAddresses(ctx context.Context, query cloud.BelongingsQuery) ([]cloud.Address, gap, error) {
	allocationIDs := cloud.Keep(query.AddressIDs, isAllocation)
	interfaceIDs := slices.DeleteFunc(slices.Clone(query.AddressIDs), isAllocation)
	nics, err := interfaces.list(ctx, d, query.Addresses, query.Group, interfaceIDs)
	if err != nil || query.Addresses == cloud.NotAsked {
		return nil, gap{}, err
	}
	sorted := nics.sorted()
	ips, err := d.listElasticIPs(ctx, query, slices.Concat(allocationIDs, allocationsOf(sorted...)))
	if err != nil {
		return nil, gap{}, err
	}
	ipsByInterface := map[string][]types.Address{}
	for _, ip := range ips {
		ipsByInterface[leadsTo(ip)] = append(ipsByInterface[leadsTo(ip)], ip)
	}

	asked := cloud.SetOf(query.AddressIDs)
	var addresses []cloud.Address
	for _, nic := range sorted {
		a := toAddress(nic, ipsByInterface[interfaces.idOf(nic)])
		d.lastSeen.recordShown(a.ID)
		if asked[a.ID] || a.Owner.Group == query.Group {
			addresses = append(addresses, a)
		}
	}
	if nics.cause == nil {
		addresses = append(addresses, looseAddresses(query.Group, ips, addresses)...)
		isListed := map[string]bool{}
		for _, a := range addresses {
			isListed[a.ID] = true
		}
		nics.unknown = append(nics.unknown, cloud.Keep(allocationIDs, func(id string) bool { return !isListed[id] })...)
	} else {
		nics.unread = append(nics.unread, allocationIDs...)
	}
	for _, id := range nics.unknown {
		addresses = append(addresses, cloud.Address{Belonging: goneBelonging(id)})
	}
	return addresses, nics.gap, d.freeFromTerminated(ctx, addresses)
}

// looseAddresses returns the group's Elastic IPs that lead nowhere, and whose keys have none of the addresses.
func looseAddresses(group string, ips []types.Address, addresses []cloud.Address) (loose []cloud.Address) {
	hasInterface := map[cloud.Owner]bool{}
	for _, a := range addresses {
		hasInterface[a.Owner] = true
	}
	for _, ip := range ips {
		owner := addressOwner(ip.Tags)
		if owner.Group == group && leadsTo(ip) == "" && !hasInterface[owner] {
			loose = append(loose, cloud.Address{
				Belonging: cloud.Belonging{ID: elasticIPs.idOf(ip), Owner: owner, State: cloud.BelongingFree},
				PublicIP:  sdk.ToString(ip.PublicIp),
			})
		}
	}
	return loose
}

// freeFromTerminated frees the addresses that are still shown attached to a terminated instance. Some
// implementations of EC2's API never detach them. One whose holder cannot be read stays held.
func (d *Driver) freeFromTerminated(ctx context.Context, addresses []cloud.Address) error {
	query := cloud.Query{Zones: map[string]string{}}
	for _, a := range addresses {
		if a.State == cloud.BelongingHeld && a.Holder != "" {
			query.IDs = append(query.IDs, a.Holder)
			query.Zones[a.Holder] = a.Zone
		}
	}
	// The filter keeps this from being a second listing of the group.
	holders := machineSet{}
	_, err := d.describeByZone(ctx, query, 0, holders, equals("instance-state-name", "terminated"))
	for i, a := range addresses {
		holder := holders[a.Holder]
		if a.State == cloud.BelongingHeld && holder != nil && holder.State == cloud.Gone {
			addresses[i].State = cloud.BelongingFree
			addresses[i].Holder = ""
		}
	}
	return err
}

// addressOf describes one interface, without its public part.
func (d *Driver) addressOf(ctx context.Context, nic types.NetworkInterface) (cloud.Address, error) {
	one := []cloud.Address{toAddress(nic, nil)}
	err := d.freeFromTerminated(ctx, one)
	return one[0], err
}

// KeepAddress implements cloud.Belongings.
func (d *Driver) KeepAddress(ctx context.Context, req cloud.AddressRequest) (cloud.Address, error) {
	req.Spec.KeepsAddress = true
	plan, err := d.resolve(ctx, req.Spec)
	if err != nil {
		return cloud.Address{}, err
	}
	nic, err := d.keepInterface(ctx, req, plan.network)
	if nic == nil {
		return cloud.Address{}, err
	}
	a, readErr := d.addressOf(ctx, *nic)
	if a.ID == req.Had.ID {
		a.PublicIP = req.Had.PublicIP
	}
	if err := cmp.Or(err, readErr); err != nil {
		return a, err
	}
	if err := d.configureInterface(ctx, *nic, plan); err != nil {
		return a, err
	}
	if req.PrivateOnly {
		return a, nil
	}
	publicIP, err := d.keepElasticIP(ctx, req, *nic)
	if err == nil {
		a.PublicIP = publicIP
	}
	return a, err
}

// ReleaseAddress implements cloud.Belongings.
func (d *Driver) ReleaseAddress(ctx context.Context, a cloud.Address) error {
	var nic *types.NetworkInterface
	if !isAllocation(a.ID) {
		var err error
		nic, err = d.unheldInterface(ctx, a.ID)
		if err != nil {
			return err
		}
	}
	var allocationIDs []string
	if nic != nil {
		allocationIDs = allocationsOf(*nic)
	}
	ips, err := d.elasticIPsOf(ctx, a.Owner, allocationIDs)
	if err != nil {
		return err
	}
	ips, err = d.unlessStillWanted(ctx, a, ips)
	if err != nil {
		return err
	}
	err = d.releaseElasticIPs(ctx, ips, a.ID)
	if err != nil || isAllocation(a.ID) {
		return err
	}
	return d.deleteInterface(ctx, a.ID)
}

// unlessStillWanted leaves the key's loose Elastic IPs to its other interface, if it has one.
func (d *Driver) unlessStillWanted(
	ctx context.Context, a cloud.Address, ips []types.Address,
) ([]types.Address, error) {
	isLoose := func(ip types.Address) bool { return leadsTo(ip) == "" }
	if !slices.ContainsFunc(ips, isLoose) || isAllocation(a.ID) {
		return ips, nil
	}
	nics, err := interfaces.search(ctx, d, patiently, ownerFilters(a.Owner)...)
	if slices.ContainsFunc(nics, func(nic types.NetworkInterface) bool { return interfaces.idOf(nic) != a.ID }) {
		ips = slices.DeleteFunc(ips, isLoose)
	}
	return ips, err
}

// unheldInterface returns nil for one that is gone. It refuses one that a machine
// has, since EC2 would let its Elastic IP be taken away.
func (d *Driver) unheldInterface(ctx context.Context, id string) (*types.NetworkInterface, error) {
	nic, err := interfaces.read(ctx, d, patiently, id)
	if nic == nil {
		return nil, err
	}
	now, err := d.addressOf(ctx, *nic)
	if err == nil && now.State == cloud.BelongingHeld {
		err = cloud.Errorf(cloud.Denied, "%s is attached to %s, and is never taken from it", id, now.Holder)
	}
	return nic, err
}
