package openstack

import (
	"cmp"
	"context"
	"net/http"
	"net/netip"
	"slices"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// defaultWeight is Octavia's.
const defaultWeight = 1

// newMemberBody is the body of POST /members.
type newMemberBody struct {
	Member newMember `json:"member"`
}

type newMember struct {
	Name    string     `json:"name"`
	Address netip.Addr `json:"address"`
	Port    int64      `json:"protocol_port"`
	// Subnet has the load balancer plug into it. Without one, it would need a route to the address.
	Subnet string `json:"subnet_id,omitempty"`
}

// registration is one call of Register.
type registration struct {
	balancer cloud.Balancer
	machines []cloud.Machine
	ips      map[string][]fixedIP // by server

	// The last plan found the members of some servers in place, and obstacles to those of others.
	inPlace   map[string]bool
	obstacles map[string]error
}

// Register implements cloud.Driver. It returns once Octavia has carried out the changes.
func (d *Driver) Register(ctx context.Context, b cloud.Balancer, machines []cloud.Machine) []error {
	if len(machines) == 0 {
		return nil
	}
	query := cloud.TargetQuery{Balancer: b, GroupID: machines[0].Marks.GroupID}
	for _, m := range machines {
		query.IDs = append(query.IDs, m.ID)
	}
	ips, err := d.fixedIPsOf(ctx, machines)
	reg := registration{balancer: b, machines: machines, ips: ips}
	var failures map[string]error
	if err == nil {
		failures, err = d.amend(ctx, query, reg.plan)
	}
	errs := make([]error, len(machines))
	for i, m := range machines {
		if !reg.inPlace[m.ID] {
			errs[i] = cmp.Or(reg.obstacles[m.ID], failures[m.ID], err)
		}
	}
	return errs
}

func (reg *registration) plan(r roster) []memberChange {
	byAddress := map[netip.Addr]poolMember{}
	byOwner := map[memberMark][]poolMember{}
	for _, member := range r.members {
		owner := member.mark()
		owner.formerWeight = 0
		byAddress[member.Address] = member
		byOwner[owner] = append(byOwner[owner], member)
	}
	reg.inPlace = map[string]bool{}
	reg.obstacles = map[string]error{}
	var changes []memberChange
	for _, m := range reg.machines {
		var next []memberChange
		if own := byOwner[markFor(m)]; len(own) > 0 {
			next = reg.restore(m, own)
			reg.inPlace[m.ID] = len(next) == 0 && !anyPending(own)
		} else {
			next, reg.obstacles[m.ID] = reg.join(r.pool, m, byAddress)
		}
		changes = append(changes, next...)
	}
	return changes
}

func markFor(m cloud.Machine) memberMark {
	return memberMark{groupID: m.Marks.GroupID, serverID: m.ID}
}

// restore mends the members that a machine has. One at any of the server's addresses stays where
// it is, so that an edit of subnet does not take all the machines out of service at once.
func (reg *registration) restore(m cloud.Machine, own []poolMember) []memberChange {
	ips := reg.ips[m.ID]
	var changes []memberChange
	for _, member := range own {
		isAtServer := slices.ContainsFunc(ips, func(ip fixedIP) bool { return ip.Address == member.Address })
		switch {
		case len(ips) > 0 && !isAtServer:
			changes = append(changes, deleteMember(reg.balancer, member, m.ID))
		case member.isDrained() || member.Provisioning == provisioningFailed:
			weight := cmp.Or(*member.Weight, member.mark().formerWeight, defaultWeight)
			changes = append(changes, setWeight(reg.balancer, member, markFor(m), weight))
		}
	}
	return changes
}

// join returns the next change towards a member for a machine that has none.
func (reg *registration) join(p pool, m cloud.Machine, byAddress map[netip.Addr]poolMember) ([]memberChange, error) {
	b := reg.balancer
	if decodeMemberMark(markFor(m).String()) != markFor(m) {
		return nil, cloud.Errorf(cloud.Invalid, "server %s bears no group's marks, so it cannot join the pool %s", m.ID, p)
	}
	ip, err := memberAddress(b, m, reg.ips[m.ID])
	if err != nil {
		return nil, err
	}
	holder, isTaken := byAddress[ip.Address]
	// On another subnet, the same address may be that of another server that still runs.
	isStale := holder.mark().groupID == m.Marks.GroupID && cmp.Or(holder.Subnet, ip.Subnet) == ip.Subnet
	switch {
	case !isTaken:
		return []memberChange{addMember(b, m, ip)}, nil
	case m.Adopted && holder.cameWith(m.ID, ip):
		// Renaming it keeps the server in service, and lets a roll drain it.
		weight := cmp.Or(*holder.Weight, holder.mark().formerWeight, defaultWeight)
		return []memberChange{setWeight(b, holder, markFor(m), weight)}, nil
	case isStale:
		// Renaming it would pass off the old server's health as the new one's.
		return []memberChange{deleteMember(b, holder, m.ID)}, nil
	default:
		return nil, cloud.Invalidf(FieldPool, "server %s cannot join the pool %s, which has the member %s at %s "+
			"on port %d already, and that is not this server's; hand it over with "+
			"`openstack loadbalancer member set --name %s %s %s`, "+
			"or remove it with `openstack loadbalancer member delete %s %s`",
			m.Hostname, p, holder, ip.Address, b.Port,
			markFor(m), p.ID, holder.ID, p.ID, holder.ID)
	}
}

func addMember(b cloud.Balancer, m cloud.Machine, ip fixedIP) memberChange {
	member := newMember{Name: markFor(m).String(), Address: ip.Address, Port: b.Port, Subnet: ip.Subnet}
	return memberChange{
		servers: []string{m.ID},
		request: request{
			what:    "add server " + m.Hostname + " to pool " + b.Name,
			service: octavia,
			method:  http.MethodPost,
			path:    membersPath(b.Name),
			body:    newMemberBody{Member: member},
		},
	}
}
