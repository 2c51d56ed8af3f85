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

// mostIDs keeps a URL under 4 KB, which proxies commonly allow.
const mostIDs = 350

// nodes holds what lists showed, by ID.
type nodes map[string]node

// List implements cloud.Driver. MAAS's reads do not lag, so every ID comes back.
func (d *Driver) List(ctx context.Context, query cloud.Query) ([]cloud.Machine, error) {
	user, err := d.user(ctx)
	if err != nil {
		return nil, err
	}
	asked := d.hosts.moment()
	find := d.findGroup
	if query.Poll && len(query.IDs) > 0 {
		find = d.findPolled
	}
	found, err := find(ctx, user, query)
	if err != nil {
		return nil, during(err, "list the machines of group %s", query.Group)
	}

	ids := slices.Concat(query.IDs, slices.Collect(maps.Keys(found)))
	slices.Sort(ids)
	ids = slices.Compact(ids)
	machines := make([]cloud.Machine, len(ids))
	var readers errgroup.Group
	readers.SetLimit(workers)
	for i, id := range ids {
		readers.Go(func() (err error) {
			switch n, shown := found[id]; {
			case shown && n.Owner == user:
				machines[i] = d.describe(ctx, n, asked)
			case shown:
				machines[i] = disowned(n)
			case query.Poll:
				machines[i] = gone(id, "machine %s was released or deleted, or belongs to another user", id)
			default:
				machines[i], err = d.inquire(ctx, user, id, asked)
			}
			return err
		})
	}
	if err := readers.Wait(); err != nil {
		return nil, err
	}
	return machines, nil
}

// findGroup takes two lists, and more only for IDs that neither shows.
func (d *Driver) findGroup(ctx context.Context, user string, query cloud.Query) (nodes, error) {
	found, wanted := nodes{}, cloud.SetOf(query.IDs)
	// A release clears agent_name first, and may then fail, even back to Deployed.
	// An empty agent_name selects the machines without one. It is asked for second,
	// so that a machine whose release begins between the lists is in one of them.
	for _, filter := range []struct{ agent, group string }{{agentName(query.Group), query.Group}, {}} {
		listed, err := d.listNodes(ctx, url.Values{"owner": {user}, "agent_name": {filter.agent}})
		if err != nil {
			return nil, err
		}
		for _, n := range listed {
			n.agentGroup = filter.group
			if wanted[n.ID] || n.Owner == user && n.marks().Group == query.Group && query.Group != "" {
				found[n.ID] = n
			}
		}
	}
	others := slices.DeleteFunc(slices.Clone(query.IDs), func(id string) bool { return found[id].complete() })
	for ids := range slices.Chunk(others, mostIDs) {
		listed, err := retried(ctx, func() (nodes, error) { return d.readIDs(ctx, user, query.Group, ids) })
		if err != nil {
			return nil, err
		}
		maps.Copy(found, listed)
	}
	return found, nil
}

func (d *Driver) findPolled(ctx context.Context, user string, query cloud.Query) (nodes, error) {
	return retried(ctx, func() (nodes, error) { return d.readIDs(ctx, user, query.Group, query.IDs) })
}

func (d *Driver) listNodes(ctx context.Context, filter url.Values) ([]node, error) {
	return retried(ctx, func() ([]node, error) { return list[node](ctx, d.api, machinesPath, filter) })
}

// readIDs tries once to read machines. Those that it leaves out are not ours.
// It takes one list, and a second only if some machine of ours has no annotation
// to name its group, to learn whether its agent_name names this one.
func (d *Driver) readIDs(ctx context.Context, user, group string, ids []string) (nodes, error) {
	listed, err := d.listIDs(ctx, user, ids, url.Values{})
	if err != nil {
		return nil, err
	}
	var bare []string
	for _, n := range listed {
		if n.Owner == user && n.marks().Group == "" {
			bare = append(bare, n.ID)
		}
	}
	if len(bare) == 0 || group == "" {
		return listed, nil
	}
	marked, err := d.listIDs(ctx, user, bare, url.Values{"agent_name": {agentName(group)}})
	if err != nil {
		return nil, err
	}
	for id, n := range marked {
		n.agentGroup = group
		listed[id] = n
	}
	return listed, nil
}

// listIDs is one list. For more IDs than a URL holds, it picks them out of the user's machines.
func (d *Driver) listIDs(ctx context.Context, user string, ids []string, filter url.Values) (nodes, error) {
	if len(ids) > mostIDs {
		filter.Set("owner", user)
	} else {
		filter["id"] = ids
	}
	listed, err := list[node](ctx, d.api, machinesPath, filter)
	found, wanted := nodes{}, cloud.SetOf(ids)
	for _, n := range listed {
		if wanted[n.ID] {
			found[n.ID] = n
		}
	}
	return found, err
}

// inquire finds out why a list did not show a machine.
func (d *Driver) inquire(ctx context.Context, user, id string, asked moment) (cloud.Machine, error) {
	n, err := retried(ctx, func() (node, error) { return get[node](ctx, d.api, machinePath(id), nil) })
	switch {
	case verdict(err).status == http.StatusNotFound:
		return gone(id, "machine %s was deleted from MAAS", id), nil
	case verdict(err).status == http.StatusForbidden:
		return gone(id, "machine %s now belongs to another user, or is in a pool that %s may not see", id, user), nil
	case err != nil:
		return cloud.Machine{}, during(err, "read machine %s", id)
	case n.Owner != user:
		return disowned(n), nil
	default:
		return d.describe(ctx, n, asked), nil
	}
}
