package maas

import (
	"context"
	"iter"
	"maps"
	"net/http"
	"net/url"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// maxIDsInURL keeps a URL under 4 KB, which proxies commonly allow.
const maxIDsInURL = 350

// inURLs splits the values of a filter into as many as one URL holds. A system ID has 6 characters,
// but one from an old MAAS has 41, and a host name may have more.
func inURLs(values []string) iter.Seq[[]string] {
	const usualLength = 6
	longest := usualLength
	for _, value := range values {
		longest = max(longest, len(value))
	}
	return slices.Chunk(values, max(1, maxIDsInURL*usualLength/longest))
}

// nodesByID holds the nodes that a read showed.
type nodesByID map[string]node

// missing returns those of the IDs that have no node.
func (found nodesByID) missing(ids []string) []string {
	return cloud.Keep(ids, func(id string) bool { return found[id].ID == "" })
}

// listNodes reads the nodes that match a filter, and retries if it must.
func (d *Driver) listNodes(ctx context.Context, filter url.Values) ([]node, error) {
	return retried(ctx, func() ([]node, error) { return d.listNodesOnce(ctx, filter) })
}

// listNodesOnce tries once to read the nodes that match a filter, and notes what it sees.
func (d *Driver) listNodesOnce(ctx context.Context, filter url.Values) ([]node, error) {
	began := d.seen.now()
	nodes, err := list[node](ctx, d.api, machinesPath, filter)
	d.seen.note(began, nodes)
	for _, n := range nodes {
		if n.Status == statusReady && n.Owner.name == "" {
			d.activity.noteLeftover(n.ID, n.serial())
		}
	}
	return nodes, err
}

// readIDs reads nodes with their marks, and repeats no request that fails. It returns a node for every ID.
func (d *Driver) readIDs(ctx context.Context, user, group string, ids []string) (nodesByID, error) {
	var found nodesByID
	_, err := cloud.ReadUntilBelieved(ctx, func() (_ cloud.Belief, err error) {
		found, err = d.readWithAgentName(ctx, group, ids)
		if err != nil {
			return cloud.Doubted, err
		}
		others, err := d.readNodes(ctx, user, found.missing(ids))
		if err != nil {
			return cloud.Doubted, err
		}
		maps.Copy(found, others)
		return d.judgeOwnership(ctx, user, group, found)
	})
	if err != nil {
		return nil, err
	}
	if err := d.judgeAdoptions(ctx, user, found); err != nil {
		return nil, err
	}
	if err := d.judgeDoubted(ctx, found); err != nil {
		return nil, err
	}
	if err := d.judgeClaims(ctx, found); err != nil {
		return nil, err
	}
	return found, nil
}

// readWithAgentName tries once to read those of the nodes that have the group's agent name,
// which is usually all of them. It saves the request where none is expected to.
func (d *Driver) readWithAgentName(ctx context.Context, group string, ids []string) (nodesByID, error) {
	if group == "" || d.activity.allReleased(ids) {
		return nodesByID{}, nil
	}
	found, err := d.listIDs(ctx, ids, agentFilter(group))
	for id, n := range found {
		found[id] = d.judgeWithAgentName(n, group)
	}
	return found, err
}

// readNodes tries once to read a node for every ID. It takes one request, unless that leaves a node out.
func (d *Driver) readNodes(ctx context.Context, user string, ids []string) (nodesByID, error) {
	began := d.seen.now()
	found, err := d.listIDs(ctx, ids, url.Values{})
	if err != nil {
		return nil, err
	}
	unlisted := found.missing(ids)
	d.seen.distrust(began, doubted, unlisted...)
	if err := d.addUnlisted(ctx, user, found, unlisted); err != nil {
		return nil, err
	}
	return found, nil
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

// listIDs tries once to read the nodes that have one of the IDs and match the filter. It takes
// one request, unless there are more IDs than a URL holds.
func (d *Driver) listIDs(ctx context.Context, ids []string, filter url.Values) (nodesByID, error) {
	found := nodesByID{}
	for some := range inURLs(ids) {
		query := maps.Clone(filter)
		query["id"] = some
		listed, err := d.listNodesOnce(ctx, query)
		if err != nil {
			return nil, err
		}
		askedFor := cloud.SetOf(some)
		for _, n := range listed {
			if askedFor[n.ID] {
				found[n.ID] = n
			}
		}
	}
	return found, nil
}
