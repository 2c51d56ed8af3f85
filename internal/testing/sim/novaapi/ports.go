package novaapi

import (
	"net/http"
	"slices"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

// A ready-made port stands for a sim.Address, whose Meta has its name and description.

// bindTime is how long after a create its host takes the ports. Until then another create can name them.
const bindTime = time.Second

type port struct {
	id, address string
	network     Network
	// server is the one that the port was made for or, for a ready-made one, last given to.
	server   *record
	floating *floatingIP

	// The rest are for a ready-made port.
	kept           *sim.Address
	isBound        bool
	securityGroups []string // their IDs
	created        time.Time
}

func (p *port) exists() bool {
	if p.kept != nil {
		return !p.kept.Deleted
	}
	return len(p.server.livePorts()) > 0
}

func (p *port) deviceID() string {
	if p.kept != nil && !p.isBound {
		return ""
	}
	return p.server.ID
}

// isIdle reports whether a ready-made port is of no use to any server.
func (p *port) isIdle() bool {
	return p.server == nil || p.server.Phase == sim.Gone || p.server.softDeleted
}

func (p *port) view(owner string) object {
	view := object{
		"id": p.id, "project_id": ProjectID(owner), "network_id": p.network.ID, "name": "", "description": "",
		"device_id": p.deviceID(), "device_owner": "", "fixed_ips": []object{}, "ip_allocation": "deferred",
	}
	if p.address != "" {
		view["fixed_ips"] = []object{{"subnet_id": ID("subnet", p.network.ID), "ip_address": p.address}}
		view["ip_allocation"] = "immediate"
	}
	if p.deviceID() != "" {
		view["device_owner"] = "compute:" + p.server.Zone
	}
	if p.kept != nil {
		view["name"] = p.kept.Meta["name"]
		view["description"] = p.kept.Meta["description"]
		view["security_groups"] = append([]string{}, p.securityGroups...)
		view["port_security_enabled"] = true
		view["created_at"] = stamp(p.created)
	}
	return view
}

// advancePorts binds and unbinds the ready-made ports, as their servers' hosts do.
func (s *Server) advancePorts(w *sim.World) {
	s.readyPorts = slices.DeleteFunc(s.readyPorts, func(p *port) bool { return !p.exists() })
	for _, p := range s.readyPorts {
		switch r := p.server; {
		case r == nil:
			p.isBound = false
		case r.Phase == sim.Gone:
			p.isBound = (p.isBound || r.Ran) && time.Since(r.GoneAt) < w.DetachTime
		default:
			p.isBound = r.hasHost(w) && (r.Ran || time.Since(r.Launched) >= bindTime)
		}
	}
}

type portBody struct {
	Port struct {
		NetworkID      string `json:"network_id"`
		Name           string
		Description    *string
		SecurityGroups *[]string `json:"security_groups"`
	}
}

func (s *Server) createPort(c *call) reply {
	var body portBody
	c.decode(&body)
	network, found := find(s.settings.Networks, func(n Network) bool { return n.ID == body.Port.NetworkID })
	switch {
	case !found:
		return neutronError(http.StatusNotFound, "NetworkNotFound", "Network %s could not be found.", body.Port.NetworkID)
	case network.External && !s.settings.OpenExternalNetworks:
		return neutronError(http.StatusForbidden, "HTTPForbidden",
			"Tenant %s not allowed to create port on this network", ProjectID(c.owner))
	case s.settings.OutOfPorts:
		return neutronError(http.StatusConflict, "OverQuota", "Quota exceeded for resources: ['port'].")
	case network.Addresses > 0 && s.portsOn(network) >= network.Addresses:
		return neutronError(http.StatusConflict, "IpAddressGenerationFailure",
			"No more IP addresses available on network %s.", network.ID)
	}
	p := s.newPort(network, nil)
	if network.Segmented {
		p.address = ""
	}
	p.created = time.Now()
	p.securityGroups = []string{ID("security group", "default")}
	p.kept = &sim.Address{ID: p.id, Owner: c.owner, IP: p.address, Meta: map[string]string{"name": body.Port.Name}}
	if refusal, refused := s.editPort(p, body); refused {
		return refusal
	}
	s.readyPorts = append(s.readyPorts, p)
	c.world.Addresses = append(c.world.Addresses, p.kept)
	return jsonReply(http.StatusCreated, object{"port": p.view(c.owner)})
}

func (s *Server) editPort(p *port, body portBody) (refusal reply, refused bool) {
	asked := body.Port
	if asked.Description != nil && len(*asked.Description) > 255 {
		return neutronError(http.StatusBadRequest, "HTTPBadRequest",
			"Invalid input for description. Reason: '%s' exceeds maximum length of 255.", *asked.Description), true
	}
	if asked.SecurityGroups != nil {
		for _, id := range *asked.SecurityGroups {
			if !slices.ContainsFunc(s.settings.SecurityGroups, func(g Named) bool { return g.ID == id }) {
				return neutronError(http.StatusNotFound, "SecurityGroupNotFound", "Security group %s does not exist", id), true
			}
		}
		p.securityGroups = *asked.SecurityGroups
	}
	if asked.Description != nil {
		p.kept.Meta["description"] = *asked.Description
	}
	return reply{}, false
}

func (s *Server) readyPort(c *call, id string) (*port, bool) {
	return find(s.readyPorts, func(p *port) bool { return p.id == id && p.kept.Owner == c.owner })
}

func (s *Server) onPort(handle func(*call, *port) reply) func(*call) reply {
	return func(c *call) reply {
		p, found := s.readyPort(c, c.PathValue("id"))
		if !found {
			return neutronError(http.StatusNotFound, "PortNotFound", "Port %s could not be found.", c.PathValue("id"))
		}
		return handle(c, p)
	}
}

func showPort(c *call, p *port) reply {
	return jsonReply(http.StatusOK, object{"port": p.view(c.owner)})
}

func (s *Server) updatePort(c *call, p *port) reply {
	var body portBody
	c.decode(&body)
	if refusal, refused := s.editPort(p, body); refused {
		return refusal
	}
	return showPort(c, p)
}

// deletePort takes the port from a running server as readily as from none.
func deletePort(_ *call, p *port) reply {
	if p.floating != nil {
		p.floating.attach(nil)
	}
	p.kept.Deleted = true
	return reply{status: http.StatusNoContent}
}

// resolvePort leaves the port with its own security groups, whatever the server asks for.
func (s *Server) resolvePort(c *call, o *order, id string) *reply {
	p, found := s.readyPort(c, id)
	switch {
	case !found:
		return badRequest("Port id %s could not be found.", id)
	case p.isBound:
		return novaError(http.StatusConflict, "Port %s is still in use.", id)
	}
	o.ports = append(o.ports, p)
	o.creation.Networks = append(o.creation.Networks, p.network.Name)
	o.creation.PortSecurityGroups = views(p.securityGroups, func(id string) string {
		group, _ := findNamed(s.settings.SecurityGroups, id)
		return group.Name
	})
	return nil
}

// takePorts gives a new server its ready-made ports. If another is about to bind
// one, the new server fails, and its cleanup leaves the other with no address.
func (r *record) takePorts(ports []*port) {
	for _, p := range ports {
		p.kept.Holders = append(p.kept.Holders, r.Machine)
		isContested := !p.isIdle() && p.server.Failure == ""
		switch {
		case r.neverScheduled() && isContested:
		case isContested:
			p.server = nil
			r.Failure = sim.BadBoot
			r.fault = "Build of instance " + r.ID + " aborted: Failed to allocate the network(s), not rescheduling."
		default:
			p.server = r
		}
	}
}
