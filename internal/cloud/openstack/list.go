package openstack

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// clockMargin allows for the cloud's clock being behind ours. If it is further
// behind, servers are missed in a list of changes and are read one by one.
const clockMargin = time.Minute

// List implements cloud.Driver. A list proves nothing by what it lacks, since Nova
// silently leaves out the servers of an unreachable cell. A server is Gone only
// if Nova shows it as DELETED or answers 404 for its ID.
func (d *Driver) List(ctx context.Context, query cloud.Query) ([]cloud.Machine, error) {
	found := map[string]server{}
	onlyDeleted := query.Poll && len(query.IDs) > 0 && len(d.deletedAmong(query.IDs)) == len(query.IDs)
	if !onlyDeleted {
		if err := d.addGroup(ctx, query, found); err != nil {
			return nil, err
		}
	}
	if deleted := d.deletedAmong(absent(query.IDs, found)); len(deleted) > 1 {
		if err := d.addChanged(ctx, query.Group, deleted, found); err != nil {
			return nil, err
		}
	}
	if err := d.addByID(ctx, append(absent(query.IDs, found), d.unexplained(found)...), found); err != nil {
		return nil, err
	}
	if !query.Poll {
		if err := d.confirmFloatingIPs(ctx, slices.Collect(maps.Values(found))); err != nil {
			return nil, err
		}
	}
	machines := make([]cloud.Machine, 0, len(found))
	for _, id := range slices.Sorted(maps.Keys(found)) {
		machines = append(machines, d.machine(found[id]))
	}
	return machines, nil
}

func absent(ids []string, found map[string]server) []string {
	missing := cloud.Keep(ids, func(id string) bool { return id != "" && found[id].ID == "" })
	slices.Sort(missing)
	return slices.Compact(missing)
}

func (d *Driver) deletedAmong(ids []string) []string {
	return cloud.Keep(ids, func(id string) bool { return d.notes.get(id).deleted() })
}

// unexplained lists failed servers whose fault is still to be fetched.
func (d *Driver) unexplained(found map[string]server) (ids []string) {
	for id, s := range found {
		if n := d.notes.get(id); s.state(n) == cloud.Failed && s.Fault == nil && n.fault == nil {
			ids = append(ids, id)
		}
	}
	return ids
}

// addGroup believes the marks and not the filter, which Nova drops silently if a
// proxy strips the microversion.
func (d *Driver) addGroup(ctx context.Context, query cloud.Query, found map[string]server) error {
	servers, err := d.listServers(ctx, url.Values{"tags": {groupTag(query.Group)}})
	asked := cloud.SetOf(query.IDs)
	for _, s := range servers {
		if asked[s.ID] || query.Group != "" && decodeMarks(s.Metadata).Group == query.Group {
			found[s.ID] = s
		}
	}
	return err
}

// addChanged learns in one call what became of servers that this driver deleted.
// Only a list of changes shows deleted servers. They have lost their tags by then,
// so it is narrowed by name, which Nova takes as a regular expression.
func (d *Driver) addChanged(ctx context.Context, group string, ids []string, found map[string]server) error {
	since := time.Now()
	for _, id := range ids {
		if at := d.notes.get(id).deletedAt; at.Before(since) {
			since = at
		}
	}
	servers, err := d.listServers(ctx, url.Values{
		"changes-since": {since.Add(-clockMargin).UTC().Format(time.RFC3339)},
		"name":          {"^" + regexp.QuoteMeta(group)},
	})
	asked := cloud.SetOf(ids)
	for _, s := range servers {
		if asked[s.ID] {
			found[s.ID] = s
		}
	}
	return err
}

func (d *Driver) addByID(ctx context.Context, ids []string, found map[string]server) error {
	servers := make([]server, len(ids))
	workers, ctx := errgroup.WithContext(ctx)
	workers.SetLimit(batchWidth)
	for i, id := range ids {
		workers.Go(func() (err error) {
			servers[i], err = d.getServer(ctx, id)
			return err
		})
	}
	if err := workers.Wait(); err != nil {
		return err
	}
	for _, s := range servers {
		found[s.ID] = s
		d.notes.update(s.ID, func(n *note) { n.fault = cmp.Or(s.Fault, n.fault) })
	}
	return nil
}

func (d *Driver) listServers(ctx context.Context, filter url.Values) ([]server, error) {
	return listAll[server](ctx, d.api, request{what: "list servers", service: nova, path: "servers/detail", query: filter}, "servers")
}

// getServer returns a server that is not the project's as DELETED. Nova shows an
// administrator those of other projects.
func (d *Driver) getServer(ctx context.Context, id string) (server, error) {
	s, err := d.api.identity(ctx)
	if err != nil {
		return server{}, err
	}
	var reply struct{ Server server }
	err = d.api.do(ctx, request{what: "read server " + id, service: nova, method: http.MethodGet, path: serverPath(id), reply: &reply})
	switch {
	case serverNotFound(err):
		return server{ID: id, Status: statusDeleted}, nil
	case err != nil:
		return server{}, err
	case reply.Server.ID != id:
		return server{}, cloud.Errorf(cloud.Transient, "cannot read server %s: the reply is not about that server", id)
	case reply.Server.Project != "" && reply.Server.Project != s.projectID:
		return server{ID: id, Status: statusDeleted}, nil
	default:
		return reply.Server, nil
	}
}
