package openstack

import (
	"context"
	"net/http"
	"net/url"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

const (
	// leastMicroversion has tags at create, which the driver cannot do without.
	leastMicroversion = "2.52"
	// baseMicroversion adds extra specs to the list of flavors. It stays below
	// downCellMicroversion, from which a 404 no longer proves that a server is gone.
	baseMicroversion = "2.61"
	// volumeTypeMicroversion is needed only by a create that names a volume type.
	volumeTypeMicroversion = "2.67"
	// downCellMicroversion shows a server whose cell is down as a stub with the status UNKNOWN.
	downCellMicroversion = "2.69"
	// retainVolumeMicroversion lets a user change delete_on_termination. Below it, the same call swaps volumes.
	retainVolumeMicroversion = "2.85"

	// extendInUseMicroversion is Cinder's, and lets a volume grow while it is attached.
	extendInUseMicroversion = "3.42"
)

// sendAtBestVersion sends a request to Nova at baseMicroversion, or at leastMicroversion
// once Nova has refused that. A request refused for its version has had no effect.
func (c *client) sendAtBestVersion(ctx context.Context, s *session, r request) error {
	if r.service != nova || r.microversion != "" {
		return c.send(ctx, s, r)
	}
	if !c.oldNova.Load() {
		r.microversion = baseMicroversion
		err := c.send(ctx, s, r)
		if refusalOf(err).status != http.StatusNotAcceptable {
			return err
		}
		tflog.Debug(ctx, "Nova is too old for the usual microversion", map[string]any{"using": leastMicroversion})
		c.oldNova.Store(true)
	}
	r.microversion = leastMicroversion
	return c.send(ctx, s, r)
}

// listFlavors returns the flavors with their extra specs, which an old Nova gives only
// one flavor at a time. They stay empty where the user may not read them.
func (c *client) listFlavors(ctx context.Context) ([]flavor, error) {
	r := request{what: "list flavors", service: nova, path: "flavors/detail"}
	flavors, err := listAll[flavor](ctx, c, r, "flavors")
	if err != nil || !c.oldNova.Load() {
		return flavors, err
	}
	for i, f := range flavors {
		var reply struct {
			ExtraSpecs map[string]string `json:"extra_specs"`
		}
		err := c.do(ctx, request{
			what:    "read the extra specs of the flavor " + f.Name,
			service: nova,
			method:  http.MethodGet,
			path:    "flavors/" + url.PathEscape(f.ID) + "/os-extra_specs",
			reply:   &reply,
		})
		if cloud.MayPass(err) {
			return nil, err
		}
		flavors[i].ExtraSpecs = reply.ExtraSpecs
	}
	return flavors, nil
}
