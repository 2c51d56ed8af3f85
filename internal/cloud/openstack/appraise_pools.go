package openstack

import (
	"context"
	"slices"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// readRostersOf reads each pool of the specs once. One that is wrong, or yet to be made, has no members.
func (d *Driver) readRostersOf(ctx context.Context, candidates []cloud.Candidate) (map[cloud.Balancer]roster, error) {
	rosters := map[cloud.Balancer]roster{}
	for _, c := range candidates {
		for _, b := range settingsOf(c.Spec).Pools {
			if _, isRead := rosters[b]; isRead {
				continue
			}
			p, err := d.findPool(ctx, b.Name)
			var r roster
			if err == nil {
				r, err = d.readRoster(ctx, cloud.Balancer{Name: p.ID, Port: b.Port})
			}
			if cloud.MayPass(err) {
				return nil, err
			}
			rosters[b] = r
		}
	}
	return rosters, nil
}

func (a *appraiser) checkPools() {
	var ips []fixedIP
	for _, p := range a.seen.ports[a.server.ID] {
		ips = append(ips, p.FixedIPs...)
	}
	isUsersMember := func(m poolMember) bool {
		leadsTo := func(ip fixedIP) bool { return m.cameWith(a.server.ID, ip) }
		return m.mark() == (memberMark{}) && slices.ContainsFunc(ips, leadsTo)
	}
	for _, b := range a.settings().Pools {
		if slices.ContainsFunc(a.seen.rosters[b].members, isUsersMember) {
			a.Warnf("it has a member in the pool %s, which the group renames and from then on manages; "+
				"an openstack_lb_member_v2 for it needs `removed` too", b.Name)
		}
	}
}
