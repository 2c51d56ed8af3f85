package openstack

import (
	"context"
	"net/url"
	"slices"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// serversPerPortList keeps a URL under the 4 KiB that proxies commonly take.
const serversPerPortList = 50

// fixedIPsOf returns the addresses of the machines by their IDs. Only Neutron knows the subnets.
func (d *Driver) fixedIPsOf(ctx context.Context, machines []cloud.Machine) (map[string][]fixedIP, error) {
	ports, err := d.portsOfMachines(ctx, machines)
	found := map[string][]fixedIP{}
	for _, p := range ports {
		found[p.DeviceID] = append(found[p.DeviceID], p.FixedIPs...)
	}
	return found, err
}

func (d *Driver) portsOfMachines(ctx context.Context, machines []cloud.Machine) ([]port, error) {
	var found []port
	for some := range slices.Chunk(machines, serversPerPortList) {
		r := request{what: "list the ports of servers", service: neutron, path: "ports", query: url.Values{}}
		for _, m := range some {
			r.query.Add("device_id", m.ID)
		}
		var ports []port
		_, err := cloud.ReadUntilBelieved(ctx, func() (_ cloud.Belief, err error) {
			ports, err = listAll[port](ctx, d.api, r, "ports")
			return cloud.DoubtIf(len(ports) == 0), err
		})
		if err != nil {
			return nil, err
		}
		found = append(found, ports...)
	}
	return found, nil
}

// memberAddress picks the address with which a machine joins a pool.
func memberAddress(b cloud.Balancer, m cloud.Machine, ips []fixedIP) (fixedIP, error) {
	suitable := cloud.Keep(ips, func(ip fixedIP) bool { return b.Subnet == "" || ip.Subnet == b.Subnet })
	private := slices.IndexFunc(suitable, func(ip fixedIP) bool { return ip.Address.String() == m.PrivateIP })
	switch {
	case private >= 0:
		return suitable[private], nil
	case b.Subnet == "" || len(ips) == 0:
		return fixedIP{}, cloud.Errorf(cloud.Transient,
			"server %s cannot join the pool %s, as Neutron shows no port with its private address", m.Hostname, b.Name)
	case len(suitable) == 0:
		return fixedIP{}, cloud.Invalidf(FieldPool, "server %s cannot join the pool %s, as it has no address on the "+
			"subnet %s; leave subnet out for its private address, or replace the server", m.Hostname, b.Name, b.Subnet)
	default:
		return suitable[0], nil
	}
}
