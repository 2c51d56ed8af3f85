package novaapi

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

// floatingIP stays allocated when its port goes.
type floatingIP struct {
	id, address, owner, networkID, description string

	port       *port
	lastServer *record
}

func (ip *floatingIP) livePort() *port {
	if ip.port != nil && ip.port.exists() {
		return ip.port
	}
	return nil
}

// isIdle reports whether the address is of no use to any server.
func (ip *floatingIP) isIdle() bool {
	if p := ip.livePort(); p != nil && p.kept != nil {
		return p.isIdle()
	}
	r := ip.lastServer
	return r == nil || r.Phase == sim.Gone || r.softDeleted
}

// attach moves the address to a port, or to none.
func (ip *floatingIP) attach(p *port) {
	if ip.port != nil {
		ip.port.floating = nil
	}
	if ip.port != nil && ip.port.kept != nil {
		ip.port.kept.PublicIP = ""
	}
	ip.port = p
	switch {
	case p == nil:
	case p.kept != nil:
		p.floating = ip
		p.kept.PublicIP = ip.address
		ip.lastServer = nil
	default:
		p.floating = ip
		ip.lastServer = p.server
	}
}

func (ip *floatingIP) view() object {
	view := object{
		"id": ip.id, "project_id": ProjectID(ip.owner), "floating_ip_address": ip.address, "description": ip.description,
		"floating_network_id": ip.networkID, "port_id": nil, "fixed_ip_address": nil, "port_details": nil,
	}
	if p := ip.livePort(); p != nil {
		view["port_id"] = p.id
		view["fixed_ip_address"] = p.address
		view["port_details"] = object{"device_id": p.deviceID()}
	}
	return view
}

func (s *Server) allocate(kind string, n Network) (id, address string) {
	number := s.nextNumber()
	return ID(kind, strconv.Itoa(number)), fmt.Sprintf("%s.%d.%d", n.Prefix, number/250%256, number%250+2)
}

func (s *Server) newPort(n Network, server *record) *port {
	id, address := s.allocate("port", n)
	return &port{id: id, address: address, network: n, server: server}
}

func (s *Server) portsOn(n Network) (count int) {
	for _, r := range s.records {
		for _, p := range r.livePorts() {
			if p.network.ID == n.ID && p.kept == nil {
				count++
			}
		}
	}
	for _, p := range s.readyPorts {
		if p.network.ID == n.ID {
			count++
		}
	}
	return count
}

// ports lists the project's ports: of some servers, or of all if none is named.
func (s *Server) ports(c *call, serverIDs ...string) (ports []*port) {
	for _, m := range c.world.Machines {
		if m.Owner == c.owner && m.Phase != sim.Gone && (len(serverIDs) == 0 || slices.Contains(serverIDs, m.ID)) {
			ports = append(ports, s.record(m).livePorts()...)
		}
	}
	ports = slices.DeleteFunc(ports, func(p *port) bool { return p.kept != nil })
	for _, p := range s.readyPorts {
		if p.kept.Owner == c.owner && (len(serverIDs) == 0 || slices.Contains(serverIDs, p.deviceID())) {
			ports = append(ports, p)
		}
	}
	return ports
}

func (s *Server) listNetworks(c *call) reply {
	id := func(n Network) string { return n.ID }
	return linkedPage(c, "networks", s.settings.Networks, id, all, func(n Network) object {
		view := object{
			"id": n.ID, "name": n.Name, "project_id": ProjectID("admin"), "subnets": []string{ID("subnet", n.ID)},
			"shared": !n.External, "router:external": n.External, "status": "ACTIVE",
		}
		if n.Segmented {
			view["l2_adjacency"] = false
		}
		return view
	})
}

// listSubnets names each network's one subnet after it, as in private-subnet.
func (s *Server) listSubnets(c *call) reply {
	id := func(n Network) string { return ID("subnet", n.ID) }
	return linkedPage(c, "subnets", s.settings.Networks, id, all, func(n Network) object {
		return object{"id": id(n), "name": n.Name + "-subnet", "network_id": n.ID, "project_id": ProjectID("admin")}
	})
}

func (s *Server) listSecurityGroups(c *call) reply {
	id := func(g Named) string { return g.ID }
	return linkedPage(c, "security_groups", s.settings.SecurityGroups, id, all, func(g Named) object {
		return object{"id": g.ID, "name": g.Name, "project_id": ProjectID(c.owner)}
	})
}

// listPorts sorts by ID, which says nothing of the order of the interfaces.
func (s *Server) listPorts(c *call) reply {
	ports := s.ports(c, c.URL.Query()["device_id"]...)
	slices.SortFunc(ports, func(a, b *port) int { return cmp.Compare(a.id, b.id) })
	name := c.URL.Query().Get("name")
	hasName := func(p *port) bool {
		return name == "" || (p.kept != nil && strings.EqualFold(p.kept.Meta["name"], name))
	}
	id := func(p *port) string { return p.id }
	return linkedPage(c, "ports", ports, id, hasName, func(p *port) object { return p.view(c.owner) })
}

func (s *Server) listFloatingIPs(c *call) reply {
	query := c.URL.Query()
	id := func(ip *floatingIP) string { return ip.id }
	return linkedPage(c, "floatingips", s.floatingIPs, id, func(ip *floatingIP) bool {
		p := ip.livePort()
		return ip.owner == c.owner &&
			(!query.Has("description") || query.Get("description") == ip.description) &&
			(!query.Has("port_id") || (p != nil && slices.Contains(query["port_id"], p.id)))
	}, (*floatingIP).view)
}

type floatingIPBody struct {
	FloatingIP struct {
		NetworkID   string `json:"floating_network_id"`
		PortID      string `json:"port_id"`
		FixedIP     string `json:"fixed_ip_address"`
		Description string
	}
}

func (s *Server) createFloatingIP(c *call) reply {
	var body floatingIPBody
	c.decode(&body)
	asked := body.FloatingIP
	network, found := find(s.settings.Networks, func(n Network) bool { return n.ID == asked.NetworkID })
	switch {
	case !found:
		return neutronError(http.StatusNotFound, "NetworkNotFound", "Network %s could not be found.", asked.NetworkID)
	case !network.External:
		return neutronError(http.StatusBadRequest, "BadRequest",
			"Bad floatingip request: Network %s is not a valid external network.", network.ID)
	case s.floatingIPsOf(c.owner) >= s.settings.FloatingIPQuota:
		return neutronError(http.StatusConflict, "OverQuota", "Quota exceeded for resources: ['floatingip'].")
	}
	ip := &floatingIP{owner: c.owner, networkID: network.ID, description: asked.Description}
	ip.id, ip.address = s.allocate("floating IP", network)
	if refusal, refused := s.associate(c, ip, asked.PortID, asked.FixedIP); refused {
		return refusal
	}
	s.floatingIPs = append(s.floatingIPs, ip)
	return jsonReply(http.StatusCreated, object{"floatingip": ip.view()})
}

func (s *Server) floatingIPsOf(owner string) (count int) {
	for _, ip := range s.floatingIPs {
		if ip.owner == owner {
			count++
		}
	}
	return count
}

// showQuotaDetails gives only the floating IPs' and the ports' parts of the answer.
func (s *Server) showQuotaDetails(c *call) reply {
	if s.settings.ForbidQuotaDetails || c.PathValue("project") != ProjectID(c.owner) {
		return neutronError(http.StatusForbidden, "AdminRequired", "User does not have admin privileges.")
	}
	usage := object{"limit": s.settings.FloatingIPQuota, "used": s.floatingIPsOf(c.owner), "reserved": 0}
	ports := object{"limit": -1, "used": len(s.ports(c)), "reserved": 0}
	return jsonReply(http.StatusOK, object{"quota": object{"floatingip": usage, "port": ports}})
}

func (s *Server) associate(c *call, ip *floatingIP, portID, fixedIP string) (refusal reply, refused bool) {
	p, found := find(s.ports(c), func(p *port) bool { return p.id == portID })
	switch {
	case portID == "":
	case !found:
		return neutronError(http.StatusNotFound, "PortNotFound", "Port %s could not be found.", portID), true
	case fixedIP != "" && fixedIP != p.address:
		return neutronError(http.StatusBadRequest, "BadRequest",
			"Bad floatingip request: Port %s does not have fixed ip %s.", p.id, fixedIP), true
	case !p.network.Routed:
		return neutronError(http.StatusNotFound, "ExternalGatewayForFloatingIPNotFound",
			"External network %s is not reachable from subnet %s.  Therefore, cannot associate Port %s with a Floating IP.",
			ip.networkID, ID("subnet", p.network.ID), p.id), true
	case p.floating != nil && p.floating != ip:
		return neutronError(http.StatusConflict, "FloatingIPPortAlreadyAssociated",
			"Cannot associate floating IP %s (%s) with port %s using fixed IP %s, as that fixed IP already has a floating IP "+
				"on external network %s.",
			ip.address, ip.id, p.id, p.address, ip.networkID), true
	}
	ip.attach(p)
	return reply{}, false
}

func (s *Server) onFloatingIP(handle func(*call, *floatingIP) reply) func(*call) reply {
	return func(c *call) reply {
		ip, found := find(s.floatingIPs, func(ip *floatingIP) bool {
			return ip.id == c.PathValue("id") && ip.owner == c.owner
		})
		if !found {
			return neutronError(http.StatusNotFound, "FloatingIPNotFound",
				"Floating IP %s could not be found", c.PathValue("id"))
		}
		return handle(c, ip)
	}
}

func (s *Server) updateFloatingIP(c *call, ip *floatingIP) reply {
	var body floatingIPBody
	c.decode(&body)
	if refusal, refused := s.associate(c, ip, body.FloatingIP.PortID, body.FloatingIP.FixedIP); refused {
		return refusal
	}
	ip.description = cmp.Or(body.FloatingIP.Description, ip.description)
	return jsonReply(http.StatusOK, object{"floatingip": ip.view()})
}

func (s *Server) deleteFloatingIP(_ *call, ip *floatingIP) reply {
	ip.attach(nil)
	s.floatingIPs = slices.DeleteFunc(s.floatingIPs, func(other *floatingIP) bool { return other == ip })
	return reply{status: http.StatusNoContent}
}
