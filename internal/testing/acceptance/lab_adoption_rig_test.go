package acceptance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/blockstorage/v3/volumes"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/flavors"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/instanceactions"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
)

// estate makes servers on the lab as another tool would, and empties its project when the test ends.
type estate struct {
	*rig
	cloud openStackWitness
	// These are IDs.
	flavorID, imageID string
	networkIDs        map[string]string // by name
}

func newEstate(r *rig) *estate {
	r.t.Helper()
	e := &estate{rig: r, cloud: r.witness.(openStackWitness), networkIDs: map[string]string{}}
	withTags := *e.cloud.nova
	withTags.Microversion = "2.52"
	e.cloud.nova = &withTags
	wantEmptyIfLocal(r.t, e.cloud)
	r.t.Cleanup(func() { must(r.t, e.empty(context.WithoutCancel(r.t.Context()))) })

	ctx := r.t.Context()
	pages, err := flavors.ListDetail(e.cloud.nova, nil).AllPages(ctx)
	must(r.t, err)
	offered, err := flavors.ExtractFlavors(pages)
	must(r.t, err)
	e.flavorID = offered[slices.IndexFunc(offered, func(f flavors.Flavor) bool { return f.Name == "small" })].ID

	pages, err = images.List(e.cloud.glance, images.ListOpts{Name: r.image}).AllPages(ctx)
	must(r.t, err)
	named, err := images.ExtractImages(pages)
	must(r.t, err)
	e.imageID = named[0].ID

	pages, err = networks.List(e.cloud.neutron, nil).AllPages(ctx)
	must(r.t, err)
	visible, err := networks.ExtractNetworks(pages)
	must(r.t, err)
	for _, n := range visible {
		e.networkIDs[n.Name] = n.ID
	}
	return e
}

// create begins to build a small server with one tag and one item of metadata. The options say the rest.
func (e *estate) create(options servers.CreateOpts) (id string) {
	e.t.Helper()
	options.FlavorRef = e.flavorID
	options.Tags = []string{"pet"}
	options.Metadata = map[string]string{"team": "shop"}
	if options.Networks == nil {
		options.Networks = []servers.Network{{UUID: e.networkIDs["private"]}}
	}
	made, err := servers.Create(e.t.Context(), e.cloud.nova, options, nil).Extract()
	must(e.t, err)
	return made.ID
}

func (e *estate) awaitActive() {
	e.t.Helper()
	must(e.t, within(target.patience, func() error {
		found, err := e.cloud.servers(e.t.Context(), "")
		if err == nil && slices.ContainsFunc(found, func(s novaServer) bool { return s.Status != "ACTIVE" }) {
			return fmt.Errorf("not all servers are active: %+v", found)
		}
		return err
	}))
}

// makePublicPort makes a port with a floating IP, and returns the IDs of both.
func (e *estate) makePublicPort() (portID, floatingID string) {
	e.t.Helper()
	ctx := e.t.Context()
	port, err := ports.Create(ctx, e.cloud.neutron, ports.CreateOpts{NetworkID: e.networkIDs["private"]}).Extract()
	must(e.t, err)
	options := floatingips.CreateOpts{FloatingNetworkID: e.networkIDs["public"], PortID: port.ID}
	ip, err := floatingips.Create(ctx, e.cloud.neutron, options).Extract()
	must(e.t, err)
	return port.ID, ip.ID
}

// ownersView describes each server's name, status, tags and metadata, by its ID. It leaves out what begins with omit.
func (e *estate) ownersView(omit string) map[string]string {
	e.t.Helper()
	found, err := e.cloud.servers(e.t.Context(), "")
	must(e.t, err)
	isOmitted := func(text string) bool { return omit != "" && strings.HasPrefix(text, omit) }
	view := map[string]string{}
	for _, s := range found {
		maps.DeleteFunc(s.Metadata, func(key, _ string) bool { return isOmitted(key) })
		view[s.ID] = fmt.Sprint(s.Name, " ", s.Status, " ", sorted(slices.DeleteFunc(s.Tags, isOmitted)), s.Metadata)
	}
	return view
}

// actions names all that Nova has been asked to do to the server, oldest first.
func (e *estate) actions(id string) (names []string) {
	e.t.Helper()
	pages, err := instanceactions.List(e.cloud.nova, id, nil).AllPages(e.t.Context())
	must(e.t, err)
	actions, err := instanceactions.ExtractInstanceActions(pages)
	must(e.t, err)
	for _, a := range slices.Backward(actions) {
		names = append(names, a.Action)
	}
	return names
}

// empty deletes all that the project holds, marked or not.
func (e *estate) empty(ctx context.Context) error {
	w := e.cloud
	return within(target.patience, func() error {
		held, err := w.holdings(ctx)
		for _, path := range held {
			var refusal error
			switch collection, id, _ := strings.Cut(path, "/"); collection {
			case "servers":
				_ = servers.Unlock(ctx, w.nova, id) // The delete says if it is still locked.
				refusal = w.remove(ctx, id)
			case "volumes":
				refusal = volumes.Delete(ctx, w.cinder, id, nil).ExtractErr()
			case "ports":
				refusal = ports.Delete(ctx, w.neutron, id).ExtractErr()
			default:
				refusal = floatingips.Delete(ctx, w.neutron, id).ExtractErr()
			}
			err = errors.Join(err, cmp.Or(refusal, fmt.Errorf("%s remains", path)))
		}
		return err
	})
}
