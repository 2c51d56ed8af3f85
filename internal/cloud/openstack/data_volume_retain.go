package openstack

import (
	"context"
	"net/http"
	"slices"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// retainBody is the body of PUT /os-volume_attachments/ID. With another volume's ID it would swap the two.
type retainBody struct {
	Attachment retainedAttachment `json:"volumeAttachment"`
}

type retainedAttachment struct {
	VolumeID            string `json:"volumeId"`
	DeleteOnTermination bool   `json:"delete_on_termination"` // always false
}

// RetainVolume implements cloud.Driver. It returns nil once a read has shown that the volume would outlive the server.
func (d *Driver) RetainVolume(ctx context.Context, v cloud.Volume, machineID string) error {
	isDoomed, err := d.isDoomed(ctx, v.ID, machineID)
	if err != nil || !isDoomed {
		return err
	}
	tflog.Info(ctx, "turning off delete_on_termination", map[string]any{"volume": v.ID, "id": machineID})
	r := request{
		what:         "turn off delete_on_termination for volume " + v.ID + " of server " + machineID,
		service:      nova,
		method:       http.MethodPut,
		path:         serverPath(machineID, "os-volume_attachments", v.ID),
		microversion: retainVolumeMicroversion,
		body:         retainBody{Attachment: retainedAttachment{VolumeID: v.ID}},
	}
	err = d.doOnServer(ctx, machineID, r)
	if refusalOf(err).status == http.StatusNotAcceptable {
		return cloud.Errorf(cloud.Denied, "cannot %s: that needs OpenStack Ussuri or later; "+
			"detach the volume and attach it again, which turns it off", r.what)
	}
	if err != nil && !notFound(err) {
		return err
	}
	isDoomed, err = d.isDoomed(ctx, v.ID, machineID)
	if isDoomed {
		return cloud.Errorf(cloud.Transient, "cannot %s: Nova still shows it as on", r.what)
	}
	return err
}

func (d *Driver) isDoomed(ctx context.Context, volumeID, serverID string) (bool, error) {
	s, err := d.getServer(ctx, serverID)
	return slices.Contains(s.Volumes, attachedVolume{ID: volumeID, DeleteOnTermination: true}), err
}
