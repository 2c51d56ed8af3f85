package openstack

import (
	"context"
	"encoding/base64"
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// A create goes on after its connection is lost, so one empty list proves nothing.
// The looks for its server are firstLook apart, then twice as far each time.
const (
	firstLook = 500 * time.Millisecond
	// usualLooks span 7.5 s. patientLooks, after a timeout, span about a minute.
	usualLooks, patientLooks = 4, 7
)

// Launch implements cloud.Driver. It creates one server per call, since Nova fails
// a whole multi-create for want of room for one, and returns only one of its IDs.
func (d *Driver) Launch(ctx context.Context, requests []cloud.Request, report func(int, cloud.Machine, error)) {
	type resolved struct {
		blueprint
		err error
	}
	var specs cloud.Memo[string, resolved] // remembers misses too, for this batch
	cloud.LaunchEach(ctx, requests, batchWidth, func(req cloud.Request) (cloud.Machine, error) {
		r, err := specs.Get(ctx, req.Spec.Hash(), func() (r resolved, _ error) {
			r.blueprint, r.err = d.resolve(ctx, req.Spec)
			return r, nil
		})
		switch {
		case err != nil:
			return cloud.Machine{}, cloud.Classified(err)
		case r.err != nil:
			return cloud.Machine{}, r.err
		default:
			return d.launch(ctx, req, r.blueprint)
		}
	}, report)
}

// creation is one launch. Nova has no idempotency token, so every try bears the
// same serial, by which a server is found and a late twin is told from a stranger.
type creation struct {
	driver  *Driver
	serial  string
	planned server // as Nova will show it, but for the ID
	request request

	doubted  bool // some try may have made a server
	timedOut bool // the cloud may still be working on such a try
}

func (d *Driver) launch(ctx context.Context, req cloud.Request, b blueprint) (cloud.Machine, error) {
	if err := d.CheckLabels(req.Labels); err != nil {
		return cloud.Machine{}, err
	}
	if err := d.checkZone(ctx, req.Zone); err != nil {
		return cloud.Machine{}, err
	}
	c := d.newCreation(req, b)
	graced, cancel := cloud.Grace(ctx)
	defer cancel()
	var made server
	err := cloud.Retry(ctx, func() (err error) {
		made, err = c.try(ctx, graced)
		return err
	})
	switch {
	case err == nil:
		tflog.Debug(ctx, "created a server", map[string]any{"name": made.Name, "id": made.ID, "zone": req.Zone})
		return d.machine(made), nil
	case c.timedOut && cloud.KindOf(err) != cloud.Unsettled:
		return cloud.Machine{}, c.unsettled(err)
	case refusalOf(err).says("availability zone is not available"):
		return cloud.Machine{}, cloud.Errorf(cloud.NoCapacity, "%w", err)
	default:
		return cloud.Machine{}, err
	}
}

func (d *Driver) newCreation(req cloud.Request, b blueprint) *creation {
	serial := newSerial()
	planned := server{Name: serverName(req.Marks), Status: "BUILD", Zone: req.Zone, Metadata: encodeMetadata(req, serial, b.floatingNetwork)}
	r := request{
		what: "create server " + planned.Name + " in zone " + req.Zone, service: nova, method: http.MethodPost, path: "servers",
		body:       b.createBody(planned, req.Spec, []string{groupTag(req.Marks.Group), serialTag(serial)}),
		leasesSlot: true,
	}
	if b.volumeType != "" {
		r.microversion = volumeTypeMicroversion
	}
	return &creation{driver: d, serial: serial, planned: planned, request: r}
}

// try sends the create once. It fails as Transient or Throttled only if sending it again is safe.
func (c *creation) try(ctx, graced context.Context) (server, error) {
	var reply struct{ Server struct{ ID string } } // leaves out adminPass
	c.request.reply = &reply
	err := c.driver.api.once(ctx, graced, c.request)
	if made := c.planned; reply.Server.ID != "" {
		made.ID = reply.Server.ID
		return made, nil
	}
	if err == nil {
		err = cloud.Errorf(cloud.Transient, "cannot %s: %w", c.request.what, noReply{errors.New("the reply has no ID")})
	}
	looks := usualLooks
	switch {
	case timedOut(err) && mayHaveWorked(err):
		c.timedOut, looks = true, patientLooks
	case mayHaveWorked(err):
	case c.doubted:
		// The server of an earlier try may be what has just used up the quota.
		looks = 1
	default:
		return server{}, err
	}
	c.doubted = true
	return c.settle(graced, looks, err)
}

// settle returns the server that a failed create made all the same, or else its error.
func (c *creation) settle(ctx context.Context, looks int, cause error) (server, error) {
	tflog.Info(ctx, "looking for the server of a create that failed", map[string]any{"name": c.planned.Name, "error": cause.Error()})
	for look := range looks {
		if cloud.Sleep(ctx, firstLook<<look) != nil {
			return server{}, c.unsettled(cause)
		}
		servers, err := c.driver.listServers(ctx, url.Values{"tags": {serialTag(c.serial)}})
		if err != nil {
			return server{}, c.unsettled(cause)
		}
		if ours := cloud.Keep(servers, func(s server) bool { return s.Metadata[markSerial] == c.serial }); len(ours) > 0 {
			return c.adopt(ours[len(ours)-1]), nil
		}
	}
	return server{}, cause
}

// adopt reports the server as still building if it has failed and the list does
// not say why, so that the next List brings the failure with its cause.
func (c *creation) adopt(found server) server {
	if found.Status == statusError && found.Fault == nil {
		found.Status = c.planned.Status
	}
	return found
}

func (c *creation) unsettled(cause error) error {
	return cloud.Errorf(cloud.Unsettled, "%w; the server may exist all the same, with the tag %s, so apply again once the cloud answers",
		cause, serialTag(c.serial))
}

// createBody has Nova make the ports and the root volume, so that they go with the server.
func (b blueprint) createBody(s server, spec cloud.Spec, tags []string) map[string]any {
	type object = map[string]any
	objects := func(key string, values []string) (list []object) {
		for _, value := range values {
			list = append(list, object{key: value})
		}
		return list
	}
	optional := func(o object, key string, value any, wanted bool) {
		if wanted {
			o[key] = value
		}
	}
	volume := object{
		"boot_index": 0, "source_type": "image", "uuid": b.image, "destination_type": "volume",
		"volume_size": b.volumeGiB, "delete_on_termination": true,
	}
	optional(volume, "volume_type", b.volumeType, b.volumeType != "")

	fields := object{
		"name": s.Name, "availability_zone": s.Zone, "metadata": s.Metadata, "tags": tags,
		"flavorRef": b.flavor, "networks": objects("uuid", b.networks),
	}
	optional(fields, "imageRef", b.image, b.volumeGiB == 0)
	optional(fields, "block_device_mapping_v2", []object{volume}, b.volumeGiB > 0)
	optional(fields, "security_groups", objects("name", b.securityGroups), len(b.securityGroups) > 0)
	optional(fields, "key_name", b.keyPair, b.keyPair != "")
	optional(fields, "config_drive", true, settingsOf(spec).ConfigDrive)
	optional(fields, "user_data", base64.StdEncoding.EncodeToString([]byte(spec.UserData)), spec.UserData != "")

	body := object{"server": fields}
	optional(body, "os:scheduler_hints", object{"group": b.serverGroup}, b.serverGroup != "")
	return body
}
