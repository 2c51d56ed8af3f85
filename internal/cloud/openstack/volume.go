package openstack

import (
	"context"
	"net/http"
	"net/url"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// The statuses of a volume that the driver tells apart.
const (
	volumeCreating    = "creating"
	volumeDownloading = "downloading"
	volumeAvailable   = "available"
	volumeReserved    = "reserved"
	volumeAttaching   = "attaching"
	volumeInUse       = "in-use"
	volumeDetaching   = "detaching"
	volumeDeleting    = "deleting"
	volumeError       = "error"
	// volumeGone is the driver's own word for a volume that Cinder does not find.
	volumeGone = "gone"
)

// volume is the part of Cinder's view that the driver uses.
type volume struct {
	ID       string            `json:"id"`
	Name     string            `json:"name"`
	Status   string            `json:"status"`
	Zone     string            `json:"availability_zone"`
	SizeGiB  int64             `json:"size"`
	Metadata map[string]string `json:"metadata"`
	Holders  []volumeHolder    `json:"attachments"`
	Type     string            `json:"volume_type"` // its name
	Bootable string            `json:"bootable"`    // "true" or "false"
	Image    volumeImage       `json:"volume_image_metadata"`
	// These name what the volume is a copy of, if anything. A restored backup has neither.
	SourceVolume   string `json:"source_volid"`
	SourceSnapshot string `json:"snapshot_id"`
	// The times are in UTC, and do not say so. Updated is empty until the first change.
	Created string `json:"created_at"`
	Updated string `json:"updated_at"`
}

type volumeHolder struct {
	Server string `json:"server_id"`
	Device string `json:"device"`
}

// volumeImage is the image that a volume was filled from, if any.
type volumeImage struct {
	ID string `json:"image_id"`
}

// holder returns the volume's attachment to the server, if it has one.
func (v volume) holder(serverID string) (holder volumeHolder, found bool) {
	for _, h := range v.Holders {
		if h.Server == serverID {
			return h, true
		}
	}
	return volumeHolder{}, false
}

func (v volume) complete() bool { return v.ID != "" && v.Status != "" && v.Metadata != nil }

func (v volume) beingMade() bool { return v.Status == volumeCreating || v.Status == volumeDownloading }

// isCopy is never true of a volume that the driver made. Cinder gives the marks to the
// clones that it makes for its cache of images, and to those that hold an image.
func (v volume) isCopy() bool { return v.SourceVolume != "" || v.SourceSnapshot != "" }

// held reports whether a server has the volume, or is taking it or letting it go.
func (v volume) held() bool {
	switch v.Status {
	case volumeReserved, volumeAttaching, volumeInUse, volumeDetaching:
		return true
	default:
		return false
	}
}

func (v volume) attachment() cloud.Attachment {
	return cloud.Attachment{Kind: cloud.RootVolume, ID: v.ID}
}

type volumeReply struct {
	Volume volume `json:"volume"`
}

func volumePath(id string) string { return "volumes/" + url.PathEscape(id) }

// getVolume gives the status volumeGone to a volume that does not exist.
func (d *Driver) getVolume(ctx context.Context, id string) (volume, error) {
	var reply volumeReply
	err := d.api.do(ctx, request{
		what:       "read volume " + id,
		service:    cinder,
		method:     http.MethodGet,
		path:       volumePath(id),
		reply:      &reply,
		checkReply: requireComplete(&reply.Volume),
	})
	if notFound(err) {
		return volume{ID: id, Status: volumeGone}, nil
	}
	return reply.Volume, err
}

// setVolumeMetadata leaves the volume's other items as they are.
func (d *Driver) setVolumeMetadata(ctx context.Context, id string, items map[string]string) error {
	return d.api.do(ctx, request{
		what:    "mark volume " + id,
		service: cinder,
		method:  http.MethodPost,
		path:    volumePath(id) + "/metadata",
		body:    metadataBody{Metadata: items},
	})
}

// deleteVolume neither forces nor cascades, so Cinder refuses a volume that a server
// has taken since it was read, and one that has snapshots.
func (d *Driver) deleteVolume(ctx context.Context, id string) error {
	tflog.Info(ctx, "deleting a volume that has no server", map[string]any{"id": id})
	err := d.api.do(ctx, request{
		what:    "delete volume " + id,
		service: cinder,
		method:  http.MethodDelete,
		path:    volumePath(id),
	})
	if notFound(err) {
		return nil
	}
	return err
}
