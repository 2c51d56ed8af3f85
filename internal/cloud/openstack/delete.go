package openstack

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// Delete implements cloud.Driver. A floating IP goes after its server has been
// accepted for deletion, so that a locked server keeps its address.
func (d *Driver) Delete(ctx context.Context, deletions []cloud.Deletion, _ cloud.Settings) []error {
	machines := cloud.MachinesOf(deletions)
	errs := d.deleteServers(ctx, deletions)
	var holders []cloud.Machine // deleted, and may have a floating IP
	var positions []int         // of each holder in machines
	for i, m := range machines {
		if errs[i] == nil && !d.notes.get(m.ID).withoutFloatingIP {
			holders = append(holders, m)
			positions = append(positions, i)
		}
	}
	for i, err := range d.releaseFloatingIPs(ctx, holders) {
		errs[positions[i]] = err
	}
	return errs
}

// mostFences is how many servers are waited for at once to power off.
const mostFences = 1000

// deleteServers waits for fences side by side, so that a slow one holds up no other delete.
func (d *Driver) deleteServers(ctx context.Context, deletions []cloud.Deletion) []error {
	turns := make(chan struct{}, batchWidth)
	return cloud.EachIndex(len(deletions), mostFences, func(i int) error {
		id := deletions[i].Machine.ID
		if deletions[i].Fence {
			if err := d.fence(ctx, id); err != nil {
				return err
			}
		}
		turns <- struct{}{}
		defer func() { <-turns }()
		return d.deleteServer(ctx, id)
	})
}

// ExpectLeftovers implements cloud.Driver.
func (d *Driver) ExpectLeftovers(groupID string) { d.ledger.expect(groupID) }

// Release implements cloud.Driver.
func (d *Driver) Release(ctx context.Context, groupID string) error {
	addressErr := d.releaseUnattachedIPs(ctx, groupID)
	volumeErr := d.releaseVolumes(ctx, groupID)
	return cmp.Or(addressErr, volumeErr)
}

// forceDeleteBody is the body of the action that ends a soft-deleted server.
type forceDeleteBody struct {
	ForceDelete *struct{} `json:"forceDelete"` // always null
}

func (d *Driver) deleteServer(ctx context.Context, id string) error {
	r := request{what: "delete server " + id, service: nova, method: http.MethodDelete, path: serverPath(id)}
	force := d.notes.get(id).softDeleted
	if force {
		tflog.Debug(ctx, "forcing the delete of a soft-deleted server, which still holds its ports and volumes",
			map[string]any{"id": id})
		r.method = http.MethodPost
		r.path = serverPath(id, "action")
		r.body = forceDeleteBody{}
	}
	volumeID := d.notes.get(id).doomedVolume
	sent := time.Now()
	err := d.retryOnServer(ctx, id, r.what, func() error {
		err := d.api.once(ctx, ctx, r)
		if timedOut(err) && d.showsDeleting(ctx, id) {
			return nil
		}
		return err
	})
	mayBeDeleted := !refusedOutright(err) || notFound(err)
	if volumeID != "" && mayBeDeleted {
		d.ledger.condemn(volumeID)
	}
	forceForbidden := force && refusalOf(err).status == http.StatusForbidden
	switch {
	case forceForbidden:
		tflog.Warn(ctx, "leaving a soft-deleted server for the cloud to reclaim, as its policy forbids forcing that",
			map[string]any{"id": id})
	case err != nil && !notFound(err):
		return err
	}
	d.notes.update(id, func(n *note) {
		n.leftToCloud = forceForbidden
		if !n.deleted() {
			n.deletedAt = sent
		}
	})
	return nil
}

// showsDeleting reports whether Nova has begun a delete that it did not answer. Where a
// server's host and storage are both down, the answer takes five minutes.
func (d *Driver) showsDeleting(ctx context.Context, id string) bool {
	var reply serverReply
	err := d.api.once(ctx, ctx, readServerRequest(id, &reply))
	return notFound(err) || (err == nil && reply.Server.Task == taskDeleting)
}
