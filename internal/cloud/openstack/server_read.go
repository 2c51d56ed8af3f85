package openstack

import (
	"context"
	"net/http"
	"net/url"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

const serverListPath = "servers/detail"

func (d *Driver) listServers(ctx context.Context, filter url.Values) ([]server, error) {
	r := request{what: "list servers", service: nova, path: serverListPath, query: filter}
	return listAll[server](ctx, d.api, r, "servers")
}

type serverReply struct {
	Server server `json:"server"`
}

func readServerRequest(id string, reply *serverReply) request {
	return request{what: "read server " + id, service: nova, method: http.MethodGet, path: serverPath(id), reply: reply}
}

// getServer reads one server. It gives the status DELETED to one that does not
// exist, and to one of another project, which Nova shows to an administrator.
func (d *Driver) getServer(ctx context.Context, id string) (server, error) {
	login, err := d.api.identity(ctx)
	if err != nil {
		return server{}, err
	}
	var reply serverReply
	r := readServerRequest(id, &reply)
	r.checkReply = requireComplete(&reply.Server)
	err = d.doOnServer(ctx, id, r)
	switch {
	case notFound(err):
		return server{ID: id, Status: statusDeleted}, nil
	case err != nil:
		return server{}, err
	case reply.Server.ID != id:
		return server{}, cloud.Errorf(cloud.Transient, "cannot read server %s: the reply is not about that server", id)
	case reply.Server.Project != "" && reply.Server.Project != login.projectID:
		return server{ID: id, Status: statusDeleted}, nil
	default:
		return reply.Server, nil
	}
}
