package maas

import (
	"context"
	"net/url"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// maxIDsInURL keeps a URL under 4 KB, which proxies commonly allow.
const maxIDsInURL = 350

// nodesByID holds the nodes that a read showed.
type nodesByID map[string]node

// listNodes reads the nodes that match a filter, and retries if it must.
func (d *Driver) listNodes(ctx context.Context, filter url.Values) ([]node, error) {
	return retried(ctx, func() ([]node, error) { return list[node](ctx, d.api, machinesPath, filter) })
}

// readIDs tries once to read nodes with their marks. Those that it leaves out are not ours.
//
// It takes one request, unless some node of ours has no annotation that names its
// group. A second request then learns whether its agent_name names the given group.
func (d *Driver) readIDs(ctx context.Context, user, group string, ids []string) (nodesByID, error) {
	found, err := d.listIDs(ctx, user, ids, url.Values{})
	if err != nil {
		return nil, err
	}
	var unannotated []string
	for _, n := range found {
		if n.Owner == user && n.marks().Group == "" {
			unannotated = append(unannotated, n.ID)
		}
	}
	if len(unannotated) == 0 || group == "" {
		return found, nil
	}

	withAgentName, err := d.listIDs(ctx, user, unannotated, url.Values{"agent_name": {agentName(group)}})
	if err != nil {
		return nil, err
	}
	for id, n := range withAgentName {
		n.agentGroup = group
		found[id] = n
	}
	return found, nil
}

// listIDs reads, in one request, the nodes that have one of the IDs and match the
// filter, which it adds to. For more IDs than a URL holds, it reads all of the
// user's nodes and picks among them.
func (d *Driver) listIDs(ctx context.Context, user string, ids []string, filter url.Values) (nodesByID, error) {
	if len(ids) > maxIDsInURL {
		filter.Set("owner", user)
	} else {
		filter["id"] = ids
	}
	listed, err := list[node](ctx, d.api, machinesPath, filter)
	if err != nil {
		return nil, err
	}
	found := nodesByID{}
	askedFor := cloud.SetOf(ids)
	for _, n := range listed {
		if askedFor[n.ID] {
			found[n.ID] = n
		}
	}
	return found, nil
}
