package maas

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// maxIDsInURL keeps a URL under 4 KB, which proxies commonly allow.
const maxIDsInURL = 350

// nodesByID holds the nodes that a read showed.
type nodesByID map[string]node

// missing returns those of the IDs that have no node.
func (found nodesByID) missing(ids []string) []string {
	return cloud.Keep(ids, func(id string) bool { return found[id].ID == "" })
}

// listNodes reads the nodes that match a filter, and retries if it must.
func (d *Driver) listNodes(ctx context.Context, filter url.Values) ([]node, error) {
	return retried(ctx, func() ([]node, error) { return list[node](ctx, d.api, machinesPath, filter) })
}

// readIDs reads nodes with their marks, and repeats no request that fails. It returns a node for every ID.
func (d *Driver) readIDs(ctx context.Context, user, group string, ids []string) (nodesByID, error) {
	var found nodesByID
	// A node that stays in doubt has the agent name of another group, or of another tool.
	_, err := cloud.ReadUntilBelieved(ctx, func() (_ cloud.Belief, err error) {
		found, err = d.readNodes(ctx, user, ids)
		if err != nil {
			return cloud.Doubted, err
		}
		return d.addAgentNames(ctx, user, group, found)
	})
	if err != nil {
		return nil, err
	}
	return found, nil
}

// readNodes tries once to read a node for every ID. It takes one request, unless that leaves a node out.
func (d *Driver) readNodes(ctx context.Context, user string, ids []string) (nodesByID, error) {
	found, err := d.listIDs(ctx, user, ids, url.Values{})
	if err != nil {
		return nil, err
	}
	if len(ids) > maxIDsInURL {
		// Only the user's own nodes have been read.
		for others := range slices.Chunk(found.missing(ids), maxIDsInURL) {
			listed, err := d.listIDs(ctx, user, others, url.Values{})
			if err != nil {
				return nil, err
			}
			maps.Copy(found, listed)
		}
	}
	if err := d.addUnlisted(ctx, user, found, found.missing(ids)); err != nil {
		return nil, err
	}
	return found, nil
}

// addAgentNames learns which of our nodes that no annotation ties to a group have this
// group's agent name. MAAS shows that only by whether a filter lets a node through, so
// a list that is wrongly empty would disown a host that a launch has just allocated.
func (d *Driver) addAgentNames(ctx context.Context, user, group string, found nodesByID) (cloud.Belief, error) {
	var unannotated []string
	for _, n := range found {
		if n.Owner.name == user && n.marks().Group == "" {
			unannotated = append(unannotated, n.ID)
		}
	}
	if len(unannotated) == 0 || group == "" {
		return cloud.Believed, nil
	}

	withAgentName, err := d.listIDs(ctx, user, unannotated, url.Values{"agent_name": {agentName(group)}})
	if err != nil {
		return cloud.Doubted, err
	}
	for id, n := range withAgentName {
		n.agentGroup = group
		found[id] = n
	}

	// A release clears the agent name, so a node that is going is not expected to have it.
	unexplained := cloud.Keep(withAgentName.missing(unannotated), func(id string) bool {
		return !found[id].Status.dying()
	})
	if len(unexplained) == 0 {
		return cloud.Believed, nil
	}
	withoutAgentName, err := d.listIDs(ctx, user, unexplained, url.Values{"agent_name": {""}})
	return cloud.DoubtIf(len(withoutAgentName) < len(unexplained)), err
}

// addUnlisted adds the nodes that a list left out to found, with a request for each.
func (d *Driver) addUnlisted(ctx context.Context, user string, found nodesByID, ids []string) error {
	nodes := make([]node, len(ids))
	readers, ctx := errgroup.WithContext(ctx)
	readers.SetLimit(workers)
	for i, id := range ids {
		readers.Go(func() (err error) {
			nodes[i], err = d.readUnlisted(ctx, user, id)
			return err
		})
	}
	if err := readers.Wait(); err != nil {
		return err
	}
	for i, id := range ids {
		found[id] = nodes[i]
	}
	return nil
}

// readUnlisted tries once to confirm that a node which a list left out is not ours.
// If it is ours, the list was wrong and may lack others too, so that is an outage.
func (d *Driver) readUnlisted(ctx context.Context, user, id string) (node, error) {
	n, err := get[node](ctx, d.api, machinePath(id), nil)
	refusedWith := maasRefusal(err).status
	switch {
	case refusedWith == http.StatusNotFound, refusedWith == http.StatusForbidden:
		return node{ID: id, refusedWith: refusedWith}, nil
	case err != nil:
		return node{}, during(err, "read machine %s", id)
	case n.Owner.name == user:
		return node{}, cloud.Errorf(cloud.Transient,
			"MAAS leaves machine %s out of its lists, though it still belongs to %s", id, user)
	default:
		return n, nil
	}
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
