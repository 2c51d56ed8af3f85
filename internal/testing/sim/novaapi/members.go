package novaapi

import (
	"net/http"
	"net/netip"
	"slices"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

// memberFields is a member in a request. What is left out is nil or empty.
type memberFields struct {
	Name    *string
	Address string
	Port    int    `json:"protocol_port"`
	Subnet  string `json:"subnet_id"`
	Weight  *int
	Enabled *bool `json:"admin_state_up"`
}

// change is one that a load balancer has accepted. The world sees at once what it takes
// out of service, and only when it is due what it adds.
type change struct {
	due   time.Time
	fails bool
}

func (p *pool) memberView(c *call, m *member) object {
	view := partView(c, m.ID, m.Name, m.provisioningStatus(), m.Disabled)
	view["operating_status"] = p.operatingStatus(c.world, m)
	view["address"] = m.Address
	view["protocol_port"] = m.Port
	view["subnet_id"] = orNull(m.Subnet)
	view["weight"] = m.weight()
	return view
}

func listMembers(c *call, p *pool) reply {
	id := func(m *member) string { return m.ID }
	return octaviaPage(c, "members", p.members, id, func(m *member) object { return p.memberView(c, m) })
}

func onMember(handle func(*call, *pool, *member) reply) func(*call, *pool) reply {
	return func(c *call, p *pool) reply {
		m, found := find(p.members, func(m *member) bool { return m.ID == c.PathValue("member") })
		if !found {
			return octaviaError(http.StatusNotFound, "Member %s not found.", c.PathValue("member"))
		}
		return handle(c, p, m)
	}
}

// createMember looks at the quota first, so a repeat of the create that used it up is refused for that.
func (s *Server) createMember(c *call, p *pool) reply {
	var body struct{ Member memberFields }
	c.decode(&body)
	asked := body.Member
	refusal, refused := firstRefusal(
		s.refuseFields(asked), s.refuseOverQuota(c, 1), s.refuseBusy(p), p.refuseDuplicate(asked))
	if refused {
		return refusal
	}
	m := s.add(p, asked, s.accept(p))
	return jsonReply(http.StatusCreated, object{"member": p.memberView(c, m)})
}

// batchMembers overwrites whichever member has the address and port of one that is listed.
func (s *Server) batchMembers(c *call, p *pool) reply {
	var body struct{ Members []memberFields }
	c.decode(&body)
	if s.settings.Octavia.MaxVersion < 11 && c.URL.Query().Has("additive_only") {
		return octaviaError(http.StatusBadRequest, `Unknown argument: "additive_only"`)
	}
	refusals := []*reply{s.refuseBusy(p)}
	additions := 0
	for _, asked := range body.Members {
		refusals = append(refusals, s.refuseFields(asked))
		if p.memberAt(asked) == nil {
			additions++
		}
	}
	if refusal, refused := firstRefusal(append(refusals, s.refuseOverQuota(c, additions))...); refused {
		return refusal
	}
	accepted := s.accept(p)
	listed := map[*member]bool{}
	for _, asked := range body.Members {
		m := p.memberAt(asked)
		if m == nil {
			m = s.add(p, asked, accepted)
		} else {
			m.Weight = 1
			m.Disabled = false
			p.update(m, asked, accepted)
		}
		listed[m] = true
	}
	isAdditive := c.URL.Query().Get("additive_only") == "true"
	for _, m := range p.members {
		switch {
		case listed[m]:
		case isAdditive:
			m.failed = accepted.fails // The worker counts them as updated.
		default:
			p.remove(m, accepted)
		}
	}
	return reply{status: http.StatusAccepted}
}

func (s *Server) updateMember(c *call, p *pool, m *member) reply {
	var body struct{ Member memberFields }
	c.decode(&body)
	if refusal, refused := firstRefusal(refuseWeight(body.Member), s.refuseBusy(p)); refused {
		return refusal
	}
	p.update(m, body.Member, s.accept(p))
	return jsonReply(http.StatusOK, object{"member": p.memberView(c, m)})
}

func (s *Server) deleteMember(_ *call, p *pool, m *member) reply {
	if refusal := s.refuseBusy(p); refusal != nil {
		return *refusal
	}
	p.remove(m, s.accept(p))
	return reply{status: http.StatusNoContent}
}

// accept locks the pool's load balancer for one change.
func (s *Server) accept(p *pool) change {
	settings := &s.settings.Octavia
	accepted := change{due: time.Now().Add(settings.ChangeTime), fails: settings.FailChanges > 0}
	settings.FailChanges = max(0, settings.FailChanges-1)
	s.busyUntil[p.balancerName()] = accepted.due
	return accepted
}

func (m *member) begin(status string, accepted change) {
	m.pending = status
	m.due = accepted.due
	m.failed = accepted.fails
}

func (s *Server) add(p *pool, asked memberFields, accepted change) *member {
	// It has no verdict until a change to it has worked.
	const never = 1_000_000 * time.Hour
	m := &member{
		Member: Member{ID: s.newMemberID(), Address: asked.Address, Port: asked.Port, Subnet: asked.Subnet, Weight: 1},
		target: &sim.Target{Address: asked.Address, Port: asked.Port, Registered: time.Now().Add(never)},
	}
	p.members = append(p.members, m)
	p.Targets = append(p.Targets, m.target)
	p.update(m, asked, accepted)
	m.pending = "PENDING_CREATE"
	return m
}

// update shows the new values at once, even if the change is going to fail.
func (p *pool) update(m *member, asked memberFields, accepted change) {
	m.begin("PENDING_UPDATE", accepted)
	if asked.Name != nil {
		m.Name = *asked.Name
	}
	if asked.Weight != nil {
		m.Weight = *asked.Weight
	}
	if asked.Enabled != nil {
		m.Disabled = !*asked.Enabled
	}
	if accepted.fails {
		return
	}
	if m.target.Registered.After(accepted.due) {
		m.target.Registered = accepted.due
	}
	takesRequests := !m.Disabled && (m.Weight > 0 || p.Provider == "ovn")
	if takesRequests {
		m.target.DrainingSince = time.Time{}
	} else if m.target.DrainingSince.IsZero() {
		m.target.DrainingSince = accepted.due
	}
}

func (p *pool) remove(m *member, accepted change) {
	m.begin("PENDING_DELETE", accepted)
	if !accepted.fails {
		p.Targets = slices.DeleteFunc(p.Targets, func(t *sim.Target) bool { return t == m.target })
		m.target = nil
	}
}

func (p *pool) memberAt(asked memberFields) *member {
	m, _ := find(p.members, func(m *member) bool { return m.Address == asked.Address && m.Port == asked.Port })
	return m
}

func firstRefusal(refusals ...*reply) (reply, bool) {
	if refusal, refused := find(refusals, func(r *reply) bool { return r != nil }); refused {
		return *refusal, true
	}
	return reply{}, false
}

func invalidField(name string, value any) *reply {
	return new(octaviaError(http.StatusBadRequest, "Invalid input for field/attribute %s. Value: '%v'.", name, value))
}

func refuseWeight(asked memberFields) *reply {
	if asked.Weight != nil && (*asked.Weight < 0 || *asked.Weight > 256) {
		return invalidField("weight", *asked.Weight)
	}
	return nil
}

func (s *Server) refuseFields(asked memberFields) *reply {
	_, err := netip.ParseAddr(asked.Address)
	_, hasSubnet := find(s.settings.Networks, func(n Network) bool { return ID("subnet", n.ID) == asked.Subnet })
	switch {
	case err != nil:
		return invalidField("address", asked.Address)
	case asked.Port < 1 || asked.Port > 65535:
		return invalidField("protocol_port", asked.Port)
	case asked.Subnet != "" && !hasSubnet:
		return new(octaviaError(http.StatusNotFound, "Subnet %s not found.", asked.Subnet))
	default:
		return refuseWeight(asked)
	}
}

func (s *Server) refuseOverQuota(c *call, additions int) *reply {
	used := 0
	for _, b := range c.world.Balancers {
		used += len(s.pools[b].members)
	}
	if quota := s.settings.Octavia.MemberQuota; quota > 0 && additions > 0 && used+additions > quota {
		return new(octaviaError(http.StatusForbidden, "Quota has been met for resources: Member"))
	}
	return nil
}

// refuseBusy has the same words for what is in ERROR as for what will soon be free.
func (s *Server) refuseBusy(p *pool) *reply {
	const immutable = "%s %s is immutable and cannot be updated."
	switch {
	case p.status() != "ACTIVE":
		return new(octaviaError(http.StatusConflict, immutable, "Pool", p.id()))
	case s.balancerStatus(p) != "ACTIVE":
		return new(octaviaError(http.StatusConflict, immutable, "Load Balancer", p.balancerID()))
	default:
		return nil
	}
}

func (p *pool) refuseDuplicate(asked memberFields) *reply {
	if p.memberAt(asked) == nil {
		return nil
	}
	return new(octaviaError(http.StatusConflict,
		"Another member on this pool is already using ip %s on protocol_port %d", asked.Address, asked.Port))
}
