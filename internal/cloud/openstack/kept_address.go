package openstack

import (
	"context"
	"net/http"
	"slices"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// keptAddress is the parts of one cloud.Address.
type keptAddress struct {
	// ports begins with the one that gives the address its ID. The rest follow by place, and then
	// oldest first. A later port whose first has been deleted by hand is an address by itself.
	ports []port
	// floating has the floating IPs that lead to the ports, whoever made them.
	floating []floatingIP
}

func (a keptAddress) id() string { return a.ports[0].ID }

func (a keptAddress) mark() keptMark { return a.ports[0].mark() }

// holder returns the ID of the server that has any of its ports, or "".
func (a keptAddress) holder() string {
	for _, p := range a.ports {
		if p.DeviceID != "" {
			return p.DeviceID
		}
	}
	return ""
}

// interfaces returns the ports that a server gets, which leaves out any that a repeated create has doubled.
func (a keptAddress) interfaces() []port {
	return slices.CompactFunc(slices.Clone(a.ports), func(a, b port) bool { return a.mark().place == b.mark().place })
}

func (a keptAddress) has(portID string) bool {
	return slices.ContainsFunc(a.ports, func(p port) bool { return p.ID == portID })
}

func (a keptAddress) address() cloud.Address {
	mark := a.mark()
	converted := cloud.Address{
		Belonging: cloud.Belonging{ID: a.id(), Owner: mark.owner, Zone: mark.zone, Holder: a.holder()},
		PrivateIP: a.privateIP(),
	}
	switch {
	case a.ports[0].isGone:
		converted.State = cloud.BelongingGone
		return converted
	case converted.Holder != "":
		converted.State = cloud.BelongingHeld
	default:
		converted.State = cloud.BelongingFree
	}
	basis := addressBasis{private: mark.basis}
	for _, ip := range a.floating {
		if isKept := ip.mark().owner == mark.owner; isKept || converted.PublicIP == "" {
			converted.PublicIP = ip.Address
			basis.public = ip.mark().basis
		}
	}
	converted.Network = basis.String()
	return converted
}

// privateIP is the one that a server with these ports shows.
func (a keptAddress) privateIP() string {
	var shown addresses
	for _, p := range a.interfaces() {
		for _, fixed := range p.FixedIPs {
			one := address{Version: 6, IP: fixed.Address.String(), Type: fixedAddress}
			if fixed.Address.Is4() {
				one.Version = 4
			}
			shown = append(shown, one)
		}
	}
	return shown.first(fixedAddress)
}

func portsOfGroup(ports []port, group string) []port {
	return cloud.Keep(ports, func(p port) bool { return group != "" && p.mark().owner.Group == group })
}

// readKeptPorts returns the group's ports, and those of the IDs. It lists all the project's if the list by
// name seems to lack some: if it is empty while the quota counts ports, or a read by ID finds another.
func (d *Driver) readKeptPorts(ctx context.Context, group string, ids []string) ([]port, error) {
	idOf := func(p port) string { return p.ID }
	named, err := d.listPorts(ctx, keptPortName(group))
	if err != nil {
		return nil, err
	}
	ports := portsOfGroup(named, group)
	unlisted, err := readUnlisted(ctx, ids, ports, idOf, d.getPort)
	if err != nil {
		return nil, err
	}
	isDoubted := len(portsOfGroup(unlisted, group)) > 0
	if !isDoubted && len(ports) == 0 {
		isDoubted = judgeEmptyList(d.countPorts(ctx)) == cloud.Doubted
	}
	if isDoubted {
		all, err := listCheckedByCount(ctx, func() ([]port, error) { return d.listPorts(ctx, "") }, d.countPorts)
		if err != nil {
			return nil, err
		}
		ports = append(portsOfGroup(all, group), ports...)
	}
	return append(ports, unlisted...), nil
}

// readKeptParts returns the group's addresses, and those of the IDs.
func (d *Driver) readKeptParts(ctx context.Context, group string, ids ...string) (keptParts, error) {
	ports, err := d.readKeptPorts(ctx, group, ids)
	if err != nil {
		return keptParts{}, err
	}
	ips, err := d.allFloatingIPs(ctx)
	if err := unlessForbidden(err); err != nil {
		return keptParts{}, err
	}
	parts := assemble(ports, ips)
	parts.loose = cloud.Keep(ips, func(ip floatingIP) bool {
		return ip.PortID == "" && group != "" && ip.mark().owner.Group == group
	})
	return parts, nil
}

// unlessForbidden is for a list of floating IPs. One who may not list any has made none.
func unlessForbidden(err error) error {
	if refusalOf(err).status == http.StatusForbidden {
		return nil
	}
	return err
}

// listKeptAddresses shows a loose floating IP as an address by itself if its key has no port, so that it is released.
func (d *Driver) listKeptAddresses(ctx context.Context, group string, ids []string) ([]cloud.Address, error) {
	parts, err := d.readKeptParts(ctx, group, ids...)
	if err != nil {
		return nil, err
	}
	var listed []cloud.Address
	byOwner := parts.byOwner()
	isRemnant := map[string]bool{}
	for _, ip := range parts.loose {
		if owner := ip.mark().owner; len(byOwner[owner].addresses) == 0 {
			isRemnant[ip.ID] = true
			remnant := cloud.Belonging{ID: ip.ID, Owner: owner, State: cloud.BelongingFree}
			listed = append(listed, cloud.Address{Belonging: remnant, PublicIP: ip.Address})
		}
	}
	for _, a := range parts.addresses {
		if !isRemnant[a.id()] {
			listed = append(listed, a.address())
		}
	}
	return listed, nil
}

// ReleaseAddress implements cloud.Driver. A loose floating IP goes with the last address of its key.
func (d *Driver) ReleaseAddress(ctx context.Context, address cloud.Address) error {
	if address.Owner == (cloud.Owner{}) {
		return nil
	}
	parts, err := d.readPartsOf(ctx, address.Owner, address.ID)
	if err != nil {
		return err
	}
	a := parts.byID(address.ID)
	if holder := a.holder(); holder != "" {
		return cloud.Errorf(cloud.Denied, "cannot release port %s: it is attached to %s", address.ID, holder)
	}
	ips := cloud.Keep(a.floating, func(ip floatingIP) bool { return ip.mark().owner == address.Owner })
	if !slices.ContainsFunc(parts.addresses, func(other keptAddress) bool { return other.id() != address.ID }) {
		ips = append(ips, parts.loose...)
	}
	if err := d.release(ctx, ips); err != nil {
		return err
	}
	for _, p := range slices.Backward(a.ports) {
		if err := d.deletePort(ctx, p); err != nil {
			return err
		}
	}
	return nil
}

// portsOf returns the IDs of the ports that a server with the address is created with.
func (d *Driver) portsOf(ctx context.Context, address cloud.Address, networks int) ([]string, error) {
	if networks == 1 {
		return []string{address.ID}, nil
	}
	parts, err := d.readPartsOf(ctx, address.Owner, address.ID)
	if err != nil {
		return nil, err
	}
	a := parts.byID(address.ID)
	var ids []string
	for _, p := range a.interfaces() {
		ids = append(ids, p.ID)
	}
	if len(ids) != networks {
		return nil, cloud.Errorf(cloud.Transient, "Neutron shows %d ports for the kept address %s, which needs %d",
			len(ids), address.ID, networks)
	}
	return ids, nil
}
