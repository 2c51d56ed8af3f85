package openstack

import (
	"context"
	"net/http"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// attachmentBody is the body of POST /os-volume_attachments. Nova never deletes such a volume unless told to.
type attachmentBody struct {
	Attachment newAttachment `json:"volumeAttachment"`
}

type newAttachment struct {
	VolumeID string `json:"volumeId"`
	Tag      string `json:"tag,omitempty"`
}

// extendBody is the body of the action that grows a volume.
type extendBody struct {
	Extend newSize `json:"os-extend"`
}

type newSize struct {
	SizeGiB int64 `json:"new_size"`
}

// isChanging is also true of a reserved volume, which does not say whom it is reserved for.
func (v volume) isChanging() bool {
	return v.belongingState() == cloud.BelongingBusy || v.Status == volumeReserved
}

// volumeChange is a request that Cinder carries out after the reply, and whose outcome only the volume shows.
type volumeChange struct {
	id     string
	what   string // for messages, as in "attach volume 1 to server 2"
	isDone func(volume) bool
	// send asks for the change, given the volume at rest.
	send func(volume) error
	// failure says why an accepted change may have come to nothing.
	failure string
}

// changeVolume reads the volume before every try, so that one whose reply was lost is not repeated.
func (d *Driver) changeVolume(ctx context.Context, change volumeChange) error {
	isAccepted := false
	for {
		var v volume
		err := cloud.Retry(ctx, func() (err error) {
			v, err = d.volumeAtRest(ctx, change)
			if err != nil || change.isDone(v) || isAccepted {
				return err
			}
			return change.send(v)
		})
		switch {
		case err != nil || change.isDone(v):
			return err
		case isAccepted:
			return cloud.Errorf(cloud.Transient, "cannot %s: the cloud accepted that, and left the volume %s with %d GiB; %s",
				change.what, v.Status, v.SizeGiB, change.failure)
		}
		isAccepted = true
	}
}

// volumeAtRest fails in a way that is not repeated, as it has done its own waiting.
func (d *Driver) volumeAtRest(ctx context.Context, change volumeChange) (volume, error) {
	v, err := d.awaitVolume(ctx, change.id, dataVolumeLimit, volume.isChanging)
	switch {
	case err != nil:
		return v, final(err)
	case v.isChanging():
		return v, final(cloud.Errorf(cloud.Transient,
			"cannot %s: the volume is still %s after %s", change.what, v.Status, dataVolumeLimit))
	case v.belongingState() == cloud.BelongingGone:
		return v, cloud.Errorf(cloud.Invalid, "cannot %s: the volume has been deleted", change.what)
	case v.belongingState() == cloud.BelongingBroken:
		return v, cloud.Errorf(cloud.Invalid, "cannot %s: the volume is in %s, which only the cloud's operator can "+
			"mend; `openstack volume message list` may say why", change.what, v.Status)
	default:
		return v, nil
	}
}

// AttachVolume implements cloud.Driver. The guest sees the volume's name as its device tag.
func (d *Driver) AttachVolume(ctx context.Context, v cloud.Volume, spec cloud.VolumeSpec, machineID string) error {
	r := request{
		what:    "attach volume " + v.ID + " to server " + machineID,
		service: nova,
		method:  http.MethodPost,
		path:    serverPath(machineID, "os-volume_attachments"),
		body:    attachmentBody{Attachment: newAttachment{VolumeID: v.ID, Tag: spec.Name}},
	}
	send := func(now volume) error {
		if now.belongingState() != cloud.BelongingFree {
			return cloud.Errorf(cloud.Denied, "cannot %s: it is attached to %s, and is never taken from it",
				r.what, now.dataVolume().Holder)
		}
		err := d.api.once(ctx, ctx, r)
		answer := refusalOf(err)
		serverIsBusy := answer.status == http.StatusConflict && answer.says("task_state")
		if serverIsBusy || answer.saysVolumeTaken() {
			return cloud.Errorf(cloud.Transient, "%w", err)
		}
		return err
	}
	isAttached := func(now volume) bool {
		_, found := now.holder(machineID)
		return found
	}
	return d.changeVolume(ctx, volumeChange{
		id:      v.ID,
		what:    r.what,
		isDone:  isAttached,
		send:    send,
		failure: "`openstack server event list " + machineID + "` may say why",
	})
}

// GrowVolume implements cloud.Driver.
func (d *Driver) GrowVolume(ctx context.Context, v cloud.Volume, sizeGiB int64) error {
	r := request{
		what:    "grow volume " + v.ID,
		service: cinder,
		method:  http.MethodPost,
		path:    volumePath(v.ID) + "/action",
		body:    extendBody{Extend: newSize{SizeGiB: sizeGiB}},
	}
	send := func(now volume) error {
		r.microversion = ""
		if now.Status == volumeInUse {
			r.microversion = extendInUseMicroversion
		}
		err := d.api.once(ctx, ctx, r)
		// An earlier try may have landed since the read.
		if answer := refusalOf(err); answer.says("status must be") || answer.says("must be greater than current size") {
			return cloud.Errorf(cloud.Transient, "%w", err)
		}
		return err
	}
	return d.changeVolume(ctx, volumeChange{
		id:     v.ID,
		what:   r.what,
		isDone: func(now volume) bool { return now.SizeGiB >= sizeGiB },
		send:   send,
		failure: "its storage may be full, or unable to grow a volume that is attached; " +
			"`openstack volume message list` may say which",
	})
}
