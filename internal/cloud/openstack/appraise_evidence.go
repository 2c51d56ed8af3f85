package openstack

import (
	"cmp"
	"context"
	"net/http"
	"net/url"

	"golang.org/x/sync/errgroup"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// evidence is what the cloud shows of the candidates beyond Nova's view of each.
type evidence struct {
	account string
	// idsByName is of all the project's servers, if some candidate names none.
	idsByName map[string][]string

	volumes map[string]volume // by ID
	images  map[string]image  // by ID, of those that Glance still shows

	// These are by the ID of the server.
	ports        map[string][]port
	floatingIPs  map[string]floatingIP
	serverGroups map[string]serverGroup

	rosters map[cloud.Balancer]roster // of the specs' pools, as those spell them

	metadataQuota int // -1 if there is none
}

// gatherEvidence sends few requests, however many the servers are.
func (d *Driver) gatherEvidence(ctx context.Context, servers []server) (evidence, error) {
	var e evidence
	present := cloud.Keep(servers, func(s server) bool { return s.Status != statusDeleted })
	reads, ctx := errgroup.WithContext(ctx)
	start := func(read func(context.Context, *Driver, []server) error) {
		reads.Go(func() error { return read(ctx, d, present) })
	}
	if len(present) < len(servers) {
		start(e.readProject)
	}
	if len(present) > 0 {
		start(e.readDisks)
		start(e.readPorts)
		start(e.readFloatingIPs)
		start(e.readServerGroups)
		start(e.readMetadataQuota)
	}
	err := reads.Wait()
	return e, err
}

// unlessDenied is for a read that an appraisal can do without, and that access rules may not allow.
func unlessDenied(err error) error {
	if cloud.KindOf(err) == cloud.Denied {
		return nil
	}
	return err
}

func (e *evidence) readProject(ctx context.Context, d *Driver, _ []server) (err error) {
	e.account, err = d.Account(ctx)
	if err != nil {
		return err
	}
	all, err := d.listServers(ctx, nil)
	e.idsByName = idsByName(all)
	return err
}

// readDisks reads the volumes, and then the images of the servers and of their root volumes.
func (e *evidence) readDisks(ctx context.Context, d *Driver, servers []server) (err error) {
	e.volumes, err = d.readVolumesOf(ctx, servers)
	if err != nil {
		return err
	}
	var ids []string
	for _, s := range servers {
		ids = append(ids, s.bootImageID(s.rootVolume(e.volumes)))
	}
	list := func() ([]image, error) { return d.listImages(ctx, url.Values{}) }
	get := func(ctx context.Context, id string) (image, error) {
		found, err := d.getImage(ctx, id)
		if refusalOf(err).status == http.StatusNotFound {
			return image{}, nil
		}
		return found, unlessDenied(err)
	}
	idOf := func(i image) string { return i.ID }
	e.images, err = readMany(ctx, cloud.Keep(ids, uuidPattern.MatchString), idOf, list, get)
	return err
}

// bootImageID is that of the image which is on the server's root disk, or "" if nothing says.
func (s server) bootImageID(root volume) string {
	if root.ID != "" {
		return root.Image.ID
	}
	return s.shownImageID()
}

func (e *evidence) readPorts(ctx context.Context, d *Driver, servers []server) error {
	var connected []cloud.Machine
	for _, s := range servers {
		if len(s.Addresses) > 0 {
			connected = append(connected, cloud.Machine{ID: s.ID})
		}
	}
	ports, err := d.portsOfMachines(ctx, connected)
	e.ports = map[string][]port{}
	for _, p := range ports {
		e.ports[p.DeviceID] = append(e.ports[p.DeviceID], p)
	}
	return unlessDenied(err)
}

// readFloatingIPs asks Neutron, since Nova's copy of the addresses lags.
func (e *evidence) readFloatingIPs(ctx context.Context, d *Driver, _ []server) error {
	ips, err := d.allFloatingIPs(ctx)
	e.floatingIPs = map[string]floatingIP{}
	for _, ip := range ips {
		e.floatingIPs[ip.PortDetails.DeviceID] = ip
	}
	return unlessDenied(err)
}

func (e *evidence) readServerGroups(ctx context.Context, d *Driver, _ []server) error {
	groups, err := d.serverGroups.Refresh(ctx)
	e.serverGroups = map[string]serverGroup{}
	for _, g := range groups {
		for _, id := range g.Members {
			e.serverGroups[id] = g
		}
	}
	return unlessDenied(err)
}

func (e *evidence) readMetadataQuota(ctx context.Context, d *Driver, _ []server) error {
	var reply struct {
		Limits struct{ Absolute struct{ MaxServerMeta int } }
	}
	err := d.api.do(ctx, request{
		what:    "read the quota of metadata",
		service: nova,
		method:  http.MethodGet,
		path:    "limits",
		reply:   &reply,
	})
	e.metadataQuota = cmp.Or(reply.Limits.Absolute.MaxServerMeta, maxLabels+maxMarks)
	return unlessDenied(err)
}
