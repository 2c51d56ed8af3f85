package openstack

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/netip"
	"net/url"
	"slices"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

type floatingIP struct {
	ID          string `json:"id"`
	Address     string `json:"floating_ip_address"`
	Description string `json:"description"`
	PortID      string `json:"port_id"`
	PortDetails struct {
		DeviceID string `json:"device_id"`
	} `json:"port_details"`
}

// attachment is a place for a floating IP: an IPv4 address of a port.
type attachment struct{ portID, address string }

// Attach implements cloud.Driver. It gives the server the floating IP that it
// is owed, even if someone has stopped it since it was listed.
func (d *Driver) Attach(ctx context.Context, m cloud.Machine) (cloud.Machine, error) {
	s, err := d.getServer(ctx, m.ID)
	if err != nil {
		return m, err
	}
	if err := d.confirmFloatingIPs(ctx, []server{s}); err != nil {
		return m, err
	}
	current := d.machine(s)
	if !slices.Contains([]cloud.State{cloud.Booted, cloud.Running, cloud.Stopped}, current.State) {
		return current, cloud.Errorf(cloud.BootFailed, "server %s is %s, so it cannot be given a floating IP", m.ID, current.State)
	}
	if !s.owedFloatingIP() || current.PublicIP != "" {
		return current, nil
	}
	address, err := d.attachFloatingIP(ctx, s)
	if err != nil {
		return current, err
	}
	d.notes.update(s.ID, func(n *note) { n.floatingIP = address })
	if err := d.setMetadata(ctx, s.ID, map[string]string{markFloatingIP: address}); err != nil {
		// The server is complete without the mark, for as long as it keeps the address.
		tflog.Warn(ctx, "could not record a floating IP on its server", map[string]any{"id": s.ID, "error": err.Error()})
	}
	return d.machine(s), nil
}

// confirmFloatingIPs asks Neutron about servers that were given a floating IP and
// show none. Nova's copy of the addresses lags, which must not look like a loss.
func (d *Driver) confirmFloatingIPs(ctx context.Context, servers []server) error {
	doubtful := map[string]bool{}
	for _, s := range servers {
		if n := d.notes.get(s.ID); s.Metadata[markFloatingIP] != "" && s.Addresses.first("floating") == "" && n.floatingIP == "" && !n.deleted() {
			doubtful[s.ID] = true
		}
	}
	if len(doubtful) == 0 {
		return nil
	}
	ips, err := d.listFloatingIPs(ctx, url.Values{})
	for _, ip := range ips {
		if id := ip.PortDetails.DeviceID; doubtful[id] {
			d.notes.update(id, func(n *note) { n.floatingIP = ip.Address })
		}
	}
	return err
}

// attachFloatingIP uses the first interface that a router joins to the external network.
func (d *Driver) attachFloatingIP(ctx context.Context, s server) (string, error) {
	places, err := d.attachments(ctx, s)
	if err != nil {
		return "", err
	}
	for _, place := range places {
		address, err := d.allocate(ctx, s, place)
		switch refusalOf(err).name {
		case "ExternalGatewayForFloatingIPNotFound":
		case "PortNotFound":
			return "", cloud.Errorf(cloud.BootFailed, "%w", err)
		default:
			return address, err
		}
	}
	return "", cloud.Invalidf(FieldFloatingIPNetwork,
		"server %s has no IPv4 address on a subnet that a router joins to the external network %s; add such a router or choose other networks",
		s.Name, s.Metadata[markFloatingNetwork])
}

// attachments are in the order of the server's interfaces.
func (d *Driver) attachments(ctx context.Context, s server) ([]attachment, error) {
	ports, err := listAll[struct {
		ID       string
		DeviceID string `json:"device_id"`
		FixedIPs []struct {
			Address netip.Addr `json:"ip_address"`
		} `json:"fixed_ips"`
	}](ctx, d.api, request{what: "list the ports of server " + s.ID, service: neutron, path: "ports", query: url.Values{"device_id": {s.ID}}}, "ports")
	var places []attachment
	for _, port := range ports {
		for _, fixed := range port.FixedIPs {
			if port.DeviceID == s.ID && fixed.Address.Is4() {
				places = append(places, attachment{port.ID, fixed.Address.String()})
			}
		}
	}
	position := func(p attachment) int {
		return slices.IndexFunc(s.Addresses, func(a address) bool { return a.IP == p.address })
	}
	slices.SortStableFunc(places, func(a, b attachment) int { return cmp.Compare(position(a), position(b)) })
	return places, err
}

// allocate creates, marks and attaches the address in one call. Neutron refuses a
// second one in the same place, so a create whose reply was lost cannot be doubled.
func (d *Driver) allocate(ctx context.Context, s server, place attachment) (string, error) {
	var reply struct{ FloatingIP floatingIP }
	err := d.api.do(ctx, request{
		what: "give server " + s.Name + " a floating IP", service: neutron, method: http.MethodPost, path: "floatingips", reply: &reply,
		body: map[string]any{"floatingip": map[string]string{
			"floating_network_id": s.Metadata[markFloatingNetwork], "port_id": place.portID, "fixed_ip_address": place.address,
			"description": floatingIPMark(s.Metadata[markGroupID], s.ID),
		}},
	})
	answer := refusalOf(err)
	exhausted := answer.name == "IpAddressGenerationFailure" || answer.name == "ExternalIpAddressExhausted"
	if answer.status != http.StatusConflict && !exhausted {
		return reply.FloatingIP.Address, err
	}
	// An earlier try may hold the place, or the last of the quota or of the addresses.
	attached, listErr := d.listFloatingIPs(ctx, url.Values{"port_id": {place.portID}})
	switch at := slices.IndexFunc(attached, func(ip floatingIP) bool { return ip.PortID == place.portID }); {
	case listErr != nil:
		return "", listErr
	case at >= 0:
		return attached[at].Address, nil
	case exhausted:
		return "", cloud.Errorf(cloud.Quota, "%w; release some floating IPs or choose another floating_ip_network", err)
	default:
		return "", err
	}
}

// listFloatingIPs finds none on a cloud without routers, which has no such path.
func (d *Driver) listFloatingIPs(ctx context.Context, filter url.Values) ([]floatingIP, error) {
	s, err := d.api.identity(ctx)
	if err != nil {
		return nil, err
	}
	filter.Set("project_id", s.projectID)
	ips, err := listAll[floatingIP](ctx, d.api, request{what: "list floating IPs", service: neutron, path: "floatingips", query: filter}, "floatingips")
	if answer := refusalOf(err); answer.status == http.StatusNotFound && answer.name != "" {
		return nil, nil
	}
	return ips, err
}

// releaseFloatingIPs removes the addresses made for the servers, but not one that
// a user has moved to something else. It returns an error, or nil, per machine.
func (d *Driver) releaseFloatingIPs(ctx context.Context, machines []cloud.Machine) []error {
	if len(machines) == 0 {
		return nil
	}
	ips, listErr := d.listFloatingIPs(ctx, url.Values{})
	held := map[string][]floatingIP{}
	for _, ip := range ips {
		if _, serverID := decodeFloatingIPMark(ip.Description); serverID != "" && (ip.PortID == "" || ip.PortDetails.DeviceID == serverID) {
			held[serverID] = append(held[serverID], ip)
		}
	}
	return cloud.Each(machines, batchWidth, func(m cloud.Machine) error {
		return cmp.Or(listErr, d.release(ctx, held[m.ID]))
	})
}

func (d *Driver) release(ctx context.Context, ips []floatingIP) error {
	for _, ip := range ips {
		tflog.Debug(ctx, "releasing a floating IP", map[string]any{"address": ip.Address, "mark": ip.Description})
		err := d.api.do(ctx, request{
			what: "release floating IP " + ip.Address, service: neutron, method: http.MethodDelete, path: "floatingips/" + url.PathEscape(ip.ID),
		})
		if err != nil && refusalOf(err).name != "FloatingIPNotFound" {
			return err
		}
	}
	return nil
}

// Release implements cloud.Driver. An address that is attached to anything is in use and stays.
func (d *Driver) Release(ctx context.Context, groupID string) error {
	ips, err := d.listFloatingIPs(ctx, url.Values{})
	if refusalOf(err).status == http.StatusForbidden {
		tflog.Debug(ctx, "not looking for floating IPs to release, as the user may not list any")
		return nil
	} else if err != nil {
		return err
	}
	loose := map[string][]floatingIP{}
	var owners []cloud.Machine
	for _, ip := range ips {
		if group, serverID := decodeFloatingIPMark(ip.Description); serverID != "" && group == groupID && ip.PortID == "" {
			if loose[serverID] = append(loose[serverID], ip); len(loose[serverID]) == 1 {
				owners = append(owners, cloud.Machine{ID: serverID})
			}
		}
	}
	return cmp.Or(cloud.Each(owners, batchWidth, func(m cloud.Machine) error {
		s, err := d.getServer(ctx, m.ID)
		if errors.Is(err, errCellDown) {
			tflog.Warn(ctx, "keeping the floating IP of a server that cannot be read", map[string]any{"id": m.ID})
			return nil
		}
		if err != nil || s.state(d.notes.get(m.ID)) != cloud.Gone {
			return err
		}
		return d.release(ctx, loose[m.ID])
	})...)
}
