package openstack

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// Nova goes on with a create after its connection is lost, so one empty list does
// not prove that it made no server. The driver looks several times, and doubles
// its wait before each look.
const (
	waitBeforeFirstLook = 500 * time.Millisecond
	usualLooks          = 4 // 7.5 seconds in all
	looksWithPorts      = 6 // about half a minute in all
	looksAfterTimeout   = 7 // about a minute in all
)

// Launch implements cloud.Driver. It creates one server per call, since Nova fails
// a whole multi-create for want of room for one, and returns only one of its IDs.
func (d *Driver) Launch(ctx context.Context, requests []cloud.Request, report func(int, cloud.Machine, error)) {
	// A failure is remembered like a success, so that an outage is waited out once per call.
	type resolution struct {
		blueprint blueprint
		err       error
	}
	var resolutions cloud.Memo[string, resolution] // by the hash of the spec without its user data
	lookUps := cloud.RememberingMisses(ctx)
	readStorage := cloud.Once(ctx, func() (storageZones, error) { return d.readStorageZones(ctx) })

	launchOne := func(req cloud.Request) (cloud.Machine, error) {
		if err := checkSpec(req.Spec); err != nil {
			return cloud.Machine{}, err
		}
		// Placeholders give each key its own user data, on which no look-up depends.
		shared := req.Spec
		shared.UserData = ""
		resolved, err := resolutions.Get(ctx, shared.Hash(), func() (resolution, error) {
			b, err := d.resolve(lookUps, shared)
			return resolution{blueprint: b, err: err}, nil
		})
		if err := cmp.Or(err, resolved.err); err != nil {
			return cloud.Machine{}, err
		}
		storage, caveat := storageZonesFor(ctx, resolved.blueprint, readStorage)
		m, err := d.launch(ctx, req, resolved.blueprint, storage)
		m.Caveat = cmp.Or(m.Caveat, caveat)
		return m, err
	}
	width := batchWidth
	if slices.ContainsFunc(requests, func(req cloud.Request) bool { return bootsFromVolume(req.Spec) }) {
		width = volumeBatchWidth
	}
	cloud.LaunchEach(ctx, requests, width, launchOne, report)
}

// creation is one launch, which may send its create several times. Nova has no
// idempotency token, so every try bears the same serial. The serial finds the server
// after a lost reply, and shows that two servers came from the same launch.
type creation struct {
	driver  *Driver
	serial  string
	planned server // as Nova will show it, but for the ID
	request request
	// hasPorts says that it names kept ports. Those are no lock: Nova accepts a second
	// create until the first has bound them, and then both servers come to harm.
	hasPorts bool

	doubt doubt
}

// doubt is what the failed tries of a creation may have done unseen. It only grows.
type doubt int

const (
	noDoubt        doubt = iota // every try was refused outright
	mayHaveCreated              // a try may have made a server
	mayStillCreate              // a try timed out, and Nova may still be working on it
)

func (d *Driver) launch(
	ctx context.Context, req cloud.Request, b blueprint, storage storageZones,
) (cloud.Machine, error) {
	if err := d.CheckLabels(req.Labels); err != nil {
		return cloud.Machine{}, err
	}
	if err := d.checkZone(ctx, req.Zone); err != nil {
		return cloud.Machine{}, err
	}
	if why := settingsOf(req.Spec).whyUnfit(req.Zone); why != "" {
		return cloud.Machine{}, cloud.Errorf(cloud.NoCapacity, "the zone %s cannot be used: %s", req.Zone, why)
	}
	if req.Address.ID != "" {
		ports, err := d.portsOf(ctx, req.Address, len(b.networksIn(req.Zone)))
		if err != nil {
			return cloud.Machine{}, err
		}
		b.ports = ports
		b.floatingNetwork = "" // The address brings its own floating IP.
	}
	maker := storage.maker(req.Zone, b.volumeType)
	switch {
	case maker == madeByNova:
		return d.createServer(ctx, req, b, newSerial())
	case req.Compromise:
		return d.launchOnDistantVolume(ctx, req, b)
	case maker == madeByNobody:
		return cloud.Machine{}, noStoragef("Cinder lists the zone %s as not available, so it can hold no root volume",
			req.Zone)
	default:
		return d.launchInStorageZone(ctx, req, b)
	}
}

func (d *Driver) createServer(
	ctx context.Context, req cloud.Request, b blueprint, serial string,
) (cloud.Machine, error) {
	c := d.newCreation(req, b, serial)
	graced, cancel := cloud.Grace(ctx)
	defer cancel()
	began := time.Now()
	var made server
	err := cloud.Retry(ctx, func() (err error) {
		made, err = c.try(ctx, graced)
		return err
	})
	isTaken := refusalOf(err).saysVolumeTaken() || refusalOf(err).saysPortTaken()
	switch {
	case err == nil:
		d.notes.update(made.ID, func(n *note) {
			n.createdAt = began
			n.floatingIP = req.Address.PublicIP
		})
		tflog.Debug(ctx, "created a server",
			map[string]any{"name": made.Name, "id": made.ID, "zone": req.Zone})
		return d.machine(made), nil
	case c.doubt == mayStillCreate && cloud.KindOf(err) != cloud.Unsettled:
		return cloud.Machine{}, c.unsettled(err)
	case c.doubt != noDoubt && isTaken:
		// An earlier try has taken the volume or the port, so its server may yet show.
		return cloud.Machine{}, c.unsettled(err)
	case isTaken && (c.hasPorts || len(req.Volumes) > 0):
		return cloud.Machine{}, cloud.Errorf(cloud.Transient, "%w; it is never taken from another server", err)
	case refusalOf(err).says("availability zone is not available"), refusalOf(err).says("not in the same availability"):
		return cloud.Machine{}, cloud.Errorf(cloud.NoCapacity, "%w", err)
	default:
		return cloud.Machine{}, err
	}
}

func (d *Driver) newCreation(req cloud.Request, b blueprint, serial string) *creation {
	planned := server{
		Name:     serverName(req.Marks),
		Status:   statusBuild,
		Zone:     req.Zone,
		Metadata: encodeMetadata(req, serial, b.floatingNetwork),
		Tags:     encodeTags(req, serial, b),
	}
	r := request{
		what:       "create server " + planned.Name + " in zone " + req.Zone,
		service:    nova,
		method:     http.MethodPost,
		path:       "servers",
		body:       b.createBody(planned, req),
		leasesSlot: true,
	}
	if b.volumeType.ID != "" && b.rootVolume == "" {
		r.microversion = volumeTypeMicroversion
	}
	return &creation{driver: d, serial: serial, planned: planned, request: r, hasPorts: len(b.ports) > 0}
}

// try sends the create once. It fails as Transient or Throttled only if sending it again is safe.
func (c *creation) try(ctx, graced context.Context) (server, error) {
	var reply struct{ Server struct{ ID string } } // leaves out adminPass, which is a secret
	c.request.reply = &reply
	err := c.driver.api.once(ctx, graced, c.request)
	if reply.Server.ID != "" {
		made := c.planned
		made.ID = reply.Server.ID
		return made, nil
	}
	if err == nil {
		err = cloud.Errorf(cloud.Transient, "cannot %s: %w", c.request.what, noReply{errors.New("the reply has no ID")})
	}
	switch {
	case mayHaveWorked(err) && timedOut(err):
		c.doubt = mayStillCreate
		if c.hasPorts {
			return c.settle(graced, looksAfterTimeout, final(err))
		}
		return c.settle(graced, looksAfterTimeout, err)
	case c.hasPorts && wasCutOff(err):
		c.doubt = max(c.doubt, mayHaveCreated)
		return c.settle(graced, looksWithPorts, err)
	case mayHaveWorked(err):
		c.doubt = max(c.doubt, mayHaveCreated)
		return c.settle(graced, usualLooks, err)
	case c.doubt != noDoubt:
		// This try was refused, perhaps because an earlier one has just used up the quota.
		return c.settle(graced, 1, err)
	default:
		return server{}, err
	}
}

// settle returns the server that a failed create made all the same, or else its error.
func (c *creation) settle(ctx context.Context, looks int, cause error) (server, error) {
	tflog.Info(ctx, "looking for the server of a create that failed",
		map[string]any{"name": c.planned.Name, "error": cloud.LogText(ctx, cause)})
	for look := range looks {
		if err := cloud.Sleep(ctx, waitBeforeFirstLook<<look); err != nil {
			return server{}, c.unsettled(cause)
		}
		servers, err := c.driver.listServers(ctx, url.Values{"tags": {serialTag(c.serial)}})
		if err != nil {
			return server{}, c.unsettled(cause)
		}
		ours := cloud.Keep(servers, func(s server) bool { return s.Metadata[markSerial] == c.serial })
		if len(ours) > 0 {
			oldest := ours[len(ours)-1]
			return deferUnexplainedFailure(oldest), nil
		}
	}
	return c.settleByWitness(ctx, cause)
}

// settleByWitness takes a last look, since an empty list may be wrong. It lists the whole
// group, where the absence of a server that is known to exist gives a wrong list away.
func (c *creation) settleByWitness(ctx context.Context, cause error) (server, error) {
	group := c.planned.Metadata[markGroup]
	witness := c.driver.notes.witness(group)
	if witness == "" {
		return server{}, cause
	}
	s, belief, err := c.driver.searchUntilBelieved(ctx, cloud.Query{Group: group, IDs: []string{witness}})
	if err != nil || belief == cloud.Doubted {
		return server{}, c.unsettled(cause)
	}
	for _, found := range s.found {
		if found.Metadata[markSerial] == c.serial {
			return deferUnexplainedFailure(found), nil
		}
	}
	return server{}, cause
}

// deferUnexplainedFailure shows a server as still building if it has failed and the
// list does not say why, so that the next List brings the failure with its cause.
func deferUnexplainedFailure(found server) server {
	if found.Status == statusError && found.Fault == nil {
		found.Status = statusBuild
	}
	return found
}

func (c *creation) unsettled(cause error) error {
	return cloud.Errorf(cloud.Unsettled,
		"%w; the server may exist all the same, with the tag %s, so apply again once the cloud answers",
		cause, serialTag(c.serial))
}
