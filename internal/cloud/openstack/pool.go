package openstack

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// provisioning says whether Octavia has carried out the last change to something.
type provisioning string

const (
	provisioningFailed provisioning = "ERROR"
	pendingCreate      provisioning = "PENDING_CREATE"
	pendingDelete      provisioning = "PENDING_DELETE"
)

func (p provisioning) isPending() bool { return strings.HasPrefix(string(p), "PENDING_") }

// poolPart is what a pool, its members, load balancer, listeners and monitor have in common.
type poolPart struct {
	resource
	Provisioning provisioning `json:"provisioning_status"`
	Enabled      bool         `json:"admin_state_up"`
}

func (p poolPart) complete() bool { return p.ID != "" && p.Provisioning != "" }

// String names it in a message.
func (p poolPart) String() string {
	if p.Name == "" {
		return p.ID
	}
	return fmt.Sprintf("%q (%s)", p.Name, p.ID)
}

type loadBalancer struct {
	poolPart
	Provider string `json:"provider"`
}

type pool struct {
	poolPart
	LoadBalancers []resource `json:"loadbalancers"`
	Listeners     []resource `json:"listeners"`
	Members       []resource `json:"members"`
	Monitor       string     `json:"healthmonitor_id"`
}

func (p pool) complete() bool { return p.poolPart.complete() && p.Members != nil }

// poolMember is Octavia's word for a target.
type poolMember struct {
	poolPart
	Address   netip.Addr `json:"address"`
	Port      int64      `json:"protocol_port"`
	Subnet    string     `json:"subnet_id"`
	Weight    *int       `json:"weight"`
	Operating string     `json:"operating_status"`
}

func (m poolMember) complete() bool {
	return m.poolPart.complete() && m.Address.IsValid() && m.Port != 0 && m.Weight != nil && m.Operating != ""
}

func (m poolMember) mark() memberMark { return decodeMemberMark(m.Name) }

func (m poolMember) isDrained() bool { return *m.Weight == 0 }

// cameWith reports whether the member leads to that address of the server, and is not marked as another's.
func (m poolMember) cameWith(serverID string, ip fixedIP) bool {
	isAtServer := m.Address == ip.Address && cmp.Or(m.Subnet, ip.Subnet) == ip.Subnet
	return isAtServer && cmp.Or(m.mark().serverID, serverID) == serverID
}

// roster is a pool, with all of its members on one port.
type roster struct {
	pool    pool
	members []poolMember
}

// ofGroup returns the members that bear the group's ID.
func (r roster) ofGroup(groupID string) []poolMember {
	return cloud.Keep(r.members, func(m poolMember) bool { return groupID != "" && m.mark().groupID == groupID })
}

// selectedBy returns the members of the query's machines.
func (r roster) selectedBy(query cloud.TargetQuery) []poolMember {
	wanted := cloud.SetOf(query.IDs)
	return cloud.Keep(r.ofGroup(query.GroupID), func(m poolMember) bool { return wanted[m.mark().serverID] })
}

func membersPath(poolID string) string { return "lbaas/pools/" + url.PathEscape(poolID) + "/members" }

func memberPath(poolID, id string) string { return membersPath(poolID) + "/" + url.PathEscape(id) }

// readRoster checks the list of members against the IDs that the pool itself shows. A list that
// wrongly lacked a member would leave one of ours behind, or let a batch overwrite another's.
func (d *Driver) readRoster(ctx context.Context, b cloud.Balancer) (roster, error) {
	list := request{what: "list the members of pool " + b.Name, service: octavia, path: membersPath(b.Name)}
	var p pool
	var listed []poolMember
	belief, err := cloud.ReadUntilBelieved(ctx, func() (_ cloud.Belief, err error) {
		p, err = d.getPool(ctx, b.Name)
		if err != nil {
			return cloud.Doubted, err
		}
		listed, err = listAll[poolMember](ctx, d.api, list, "members")
		return cloud.DoubtIf(lacksAny(listed, p.Members)), missingIfGone(err, b.Name)
	})
	if err != nil {
		return roster{}, err
	}
	if belief == cloud.Doubted {
		return roster{}, cloud.Errorf(cloud.Transient,
			"Octavia leaves members of the pool %s out of its list; check its API and any proxy before it", p)
	}
	return roster{pool: p, members: cloud.Keep(listed, func(m poolMember) bool { return m.Port == b.Port })}, nil
}

func lacksAny(listed []poolMember, expected []resource) bool {
	shown := map[string]bool{}
	for _, m := range listed {
		shown[m.ID] = true
	}
	return slices.ContainsFunc(expected, func(r resource) bool { return !shown[r.ID] })
}

func (d *Driver) getPool(ctx context.Context, id string) (pool, error) {
	return getPoolPart[pool](ctx, d.api, "pool", id)
}

// loadBalancerOf reads the pool's one load balancer.
func (d *Driver) loadBalancerOf(ctx context.Context, p pool) (loadBalancer, error) {
	if len(p.LoadBalancers) == 0 {
		return loadBalancer{}, cloud.Invalidf(FieldPool, "the pool %s belongs to no load balancer; name another", p)
	}
	return getPoolPart[loadBalancer](ctx, d.api, "loadbalancer", p.LoadBalancers[0].ID)
}

// getPoolPart reads one thing of a kind, which is spelled as the key of Octavia's reply.
func getPoolPart[T item](ctx context.Context, c *client, kind, id string) (T, error) {
	var reply map[string]json.RawMessage
	var part T
	err := c.do(ctx, request{
		what:    "read " + kind + " " + id,
		service: octavia,
		method:  http.MethodGet,
		path:    "lbaas/" + kind + "s/" + url.PathEscape(id),
		reply:   &reply,
		checkReply: func() error {
			var fresh T
			if err := json.Unmarshal(reply[kind], &fresh); err != nil {
				return fmt.Errorf("the reply has no %s", kind)
			}
			part = fresh
			return requireComplete(&part)()
		},
	})
	return part, missingIfGone(err, id)
}

// octaviaLacks reports whether Octavia itself said that there is nothing of that ID. A 404
// from a proxy or a wrong endpoint proves nothing.
func octaviaLacks(err error, id string) bool {
	r := refusalOf(err)
	return r.status == http.StatusNotFound && r.says(strings.ToLower(id)+" not found")
}

func missingIfGone(err error, id string) error {
	if !octaviaLacks(err, id) {
		return err
	}
	return &cloud.Error{Kind: cloud.Invalid, Field: FieldPool, Missing: true, Err: err}
}
