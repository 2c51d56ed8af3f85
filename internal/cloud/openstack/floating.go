package openstack

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

type floatingIP struct {
	ID          string `json:"id"`
	Address     string `json:"floating_ip_address"`
	Description string `json:"description"`
	NetworkID   string `json:"floating_network_id"`
	PortID      string `json:"port_id"`
	PortDetails struct {
		DeviceID string `json:"device_id"`
	} `json:"port_details"`
}

func (ip floatingIP) complete() bool { return ip.ID != "" && ip.Address != "" }

// portAddress is an IPv4 address of a port, to which a floating IP can be bound.
type portAddress struct{ portID, address string }

func (p port) ipv4Addresses() []portAddress {
	var found []portAddress
	for _, fixed := range p.FixedIPs {
		if fixed.Address.Is4() {
			found = append(found, portAddress{portID: p.ID, address: fixed.Address.String()})
		}
	}
	return found
}

func floatingIPPath(id string) string { return "floatingips/" + url.PathEscape(id) }

// floatingIPBody is the body of POST /floatingips and of PUT /floatingips/ID.
type floatingIPBody struct {
	FloatingIP newFloatingIP `json:"floatingip"`
}

type newFloatingIP struct {
	NetworkID    string `json:"floating_network_id,omitempty"`
	PortID       string `json:"port_id"`
	FixedAddress string `json:"fixed_ip_address"`
	Description  string `json:"description"`
}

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
		return current, cloud.Errorf(cloud.BootFailed,
			"server %s is %s, so it cannot be given a floating IP", m.ID, current.State)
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
		tflog.Warn(ctx, "could not record a floating IP on its server",
			map[string]any{"id": s.ID, "error": cloud.LogText(ctx, err)})
	}
	return d.machine(s), nil
}

// confirmFloatingIPs asks Neutron about servers that were given a floating IP and
// show none. Nova's copy of the addresses lags, which must not look like a loss.
func (d *Driver) confirmFloatingIPs(ctx context.Context, servers []server) error {
	doubtful := map[string]bool{}
	for _, s := range servers {
		n := d.notes.get(s.ID)
		given := s.launchMark(markFloatingIP) != ""
		shown := s.Addresses.first(floatingAddress) != "" || n.floatingIP != ""
		if given && !shown && !n.deleted() {
			doubtful[s.ID] = true
		}
	}
	if len(doubtful) == 0 {
		return nil
	}
	ips, err := d.allFloatingIPs(ctx)
	for _, ip := range ips {
		if id := ip.PortDetails.DeviceID; doubtful[id] {
			d.notes.update(id, func(n *note) { n.floatingIP = ip.Address })
		}
	}
	return err
}

func (d *Driver) attachFloatingIP(ctx context.Context, s server) (string, error) {
	targets, err := d.portAddresses(ctx, s)
	if err != nil {
		return "", err
	}
	whose := "server " + s.Name
	wanted := newFloatingIP{
		NetworkID:   s.Metadata[markFloatingNetwork],
		Description: floatingIPMark(s.Metadata[markGroupID], s.ID),
	}
	return joinFirstRouted(whose, wanted.NetworkID, targets, func(target portAddress) (string, error) {
		return d.allocate(ctx, whose, wanted, target)
	})
}

// joinFirstRouted gives a floating IP to the first target that a router joins to the external network.
func joinFirstRouted(
	whose, networkID string, targets []portAddress, join func(portAddress) (string, error),
) (string, error) {
	for _, target := range targets {
		address, err := join(target)
		switch refusalOf(err).name {
		case "ExternalGatewayForFloatingIPNotFound":
			// No router joins this subnet, so try the next address.
		case "PortNotFound":
			return "", cloud.Errorf(cloud.BootFailed, "%w", err)
		default:
			return address, err
		}
	}
	return "", cloud.Invalidf(FieldFloatingIPNetwork,
		"%s has no IPv4 address on a subnet that a router joins to the external network %s; "+
			"add such a router or choose other networks",
		whose, networkID)
}

// portAddresses returns the server's IPv4 addresses, in the order of its interfaces.
func (d *Driver) portAddresses(ctx context.Context, s server) ([]portAddress, error) {
	r := request{
		what:    "list the ports of server " + s.ID,
		service: neutron,
		path:    "ports",
		query:   url.Values{"device_id": {s.ID}},
	}
	var ports []port
	_, err := cloud.ReadUntilBelieved(ctx, func() (_ cloud.Belief, err error) {
		ports, err = listAll[port](ctx, d.api, r, "ports")
		return cloud.DoubtIf(len(ports) == 0 && len(s.Addresses) > 0), err
	})
	if err != nil {
		return nil, err
	}
	var found []portAddress
	for _, p := range ports {
		if p.DeviceID == s.ID {
			found = append(found, p.ipv4Addresses()...)
		}
	}
	position := func(p portAddress) int {
		return slices.IndexFunc(s.Addresses, func(a address) bool { return a.IP == p.address })
	}
	slices.SortStableFunc(found, func(a, b portAddress) int { return cmp.Compare(position(a), position(b)) })
	return found, nil
}

// allocate creates, marks and attaches the address in one call. Neutron refuses a
// second one on the same port address, so a create whose reply was lost cannot be doubled.
func (d *Driver) allocate(ctx context.Context, whose string, wanted newFloatingIP, target portAddress) (string, error) {
	wanted.PortID = target.portID
	wanted.FixedAddress = target.address
	var reply struct{ FloatingIP floatingIP }
	r := request{
		what:       "give " + whose + " a floating IP",
		service:    neutron,
		method:     http.MethodPost,
		path:       "floatingips",
		body:       floatingIPBody{FloatingIP: wanted},
		reply:      &reply,
		checkReply: requireComplete(&reply.FloatingIP),
	}
	inDoubt := false
	err := cloud.Retry(ctx, func() error {
		err := d.api.once(ctx, ctx, r)
		inDoubt = inDoubt || mayHaveWorked(err)
		return err
	})
	answer := refusalOf(err)
	exhausted := answer.name == "IpAddressGenerationFailure" || answer.name == "ExternalIpAddressExhausted"
	if answer.status != http.StatusConflict && !exhausted {
		return reply.FloatingIP.Address, err
	}

	// The refusal may be due to an earlier try whose reply was lost. Its floating IP
	// would be on the port, and may have been the last of the quota or of the network.
	var attached []floatingIP
	_, listErr := cloud.ReadUntilBelieved(ctx, func() (_ cloud.Belief, err error) {
		attached, err = d.listFloatingIPs(ctx, url.Values{"port_id": {target.portID}})
		return cloud.DoubtIf(inDoubt && len(attached) == 0), err
	})
	if listErr != nil {
		return "", listErr
	}
	for _, ip := range attached {
		if ip.PortID == target.portID {
			return ip.Address, nil
		}
	}
	if exhausted {
		return "", cloud.Errorf(cloud.Quota, "%w; release some floating IPs or choose another floating_ip_network", err)
	}
	return "", err
}
