package openstack

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// listDataVolumes returns the group's volumes, and those of the IDs.
func (d *Driver) listDataVolumes(ctx context.Context, group string, ids []string) ([]cloud.Volume, error) {
	login, err := d.api.identity(ctx)
	if err != nil || (login.endpoints[cinder] == "" && len(ids) == 0) {
		return nil, err
	}
	var volumes []volume
	belief, err := cloud.ReadUntilBelieved(ctx, func() (belief cloud.Belief, err error) {
		volumes, belief, err = d.searchDataVolumes(ctx, group, ids)
		return belief, err
	})
	if err != nil {
		return nil, err
	}
	if belief == cloud.Doubted {
		return nil, cloud.Errorf(cloud.Transient,
			"Cinder leaves volumes out of its list of the group that it shows when asked for their IDs")
	}
	listed := make([]cloud.Volume, len(volumes))
	for i, v := range volumes {
		listed[i], err = d.locatedVolume(ctx, v)
		if err != nil {
			return nil, err
		}
	}
	return listed, nil
}

// searchDataVolumes doubts a list that lacks one of the group's volumes which a read by ID finds.
func (d *Driver) searchDataVolumes(ctx context.Context, group string, ids []string) ([]volume, cloud.Belief, error) {
	volumes, err := d.markedDataVolumes(ctx, group)
	if err != nil {
		return nil, cloud.Doubted, err
	}
	unlisted, err := readUnlisted(ctx, ids, volumes, func(v volume) string { return v.ID }, d.getVolume)
	overlooked := slices.ContainsFunc(unlisted, func(v volume) bool { return v.isDataOf(group) })
	return slices.Concat(volumes, unlisted), cloud.DoubtIf(overlooked), err
}

// markedDataVolumes takes in copies too. Whether one that bears a key's marks holds its data is for the user to say.
func (d *Driver) markedDataVolumes(ctx context.Context, group string) ([]volume, error) {
	return d.findVolumesWarily(ctx, markFilter(markDataGroup, group), func(v volume) bool { return v.isDataOf(group) })
}

// dataVolumesOf lists a few volumes, among which are all that have the owner's marks. An empty list is usual,
// so all of the project's are not read to check it. It is repeated once Cinder has shown that it lists any.
func (d *Driver) dataVolumesOf(ctx context.Context, owner cloud.Owner) ([]volume, error) {
	filter := marksFilter(map[string]string{markDataGroup: owner.Group, markDataKey: owner.Key, markDataName: owner.Name})
	volumes, err := listAll[volume](ctx, d.api, listVolumesRequest(filter), "volumes")
	if err != nil || len(volumes) > 0 {
		return volumes, err
	}
	listOne := func() ([]volume, error) {
		page, _, err := readPage[volume](ctx, d.api, listVolumesRequest(url.Values{"limit": {"1"}}), "volumes")
		return page, err
	}
	sample, err := listCheckedByCount(ctx, listOne, d.countVolumes)
	if err != nil || len(sample) == 0 {
		return nil, err
	}
	return listAll[volume](ctx, d.api, listVolumesRequest(filter), "volumes")
}

func (v volume) isDataOf(group string) bool {
	return group != "" && decodeVolumeOwner(v.Metadata).Group == group
}

// dataVolume converts a volume. It has a zone only if its marks give one.
func (v volume) dataVolume() cloud.Volume {
	b := cloud.Belonging{ID: v.ID, Owner: decodeVolumeOwner(v.Metadata), State: v.belongingState()}
	if b.Owner != (cloud.Owner{}) {
		b.Zone = v.Metadata[markDataZone]
	}
	if len(v.Holders) > 0 {
		b.Holder = v.Holders[0].Server
	}
	return cloud.Volume{Belonging: b, SizeGiB: v.SizeGiB}
}

// locatedVolume falls back on Cinder's zone, if servers have a zone of that name.
func (d *Driver) locatedVolume(ctx context.Context, v volume) (cloud.Volume, error) {
	converted := v.dataVolume()
	if converted.Zone != "" || v.Zone == "" {
		return converted, nil
	}
	zones, err := d.knownZones(ctx)
	if slices.ContainsFunc(zones, func(z cloud.Zone) bool { return z.Name == v.Zone }) {
		converted.Zone = v.Zone
	}
	return converted, err
}

func (v volume) belongingState() cloud.BelongingState {
	switch {
	case v.Status == volumeGone || v.Status == volumeDeleting:
		return cloud.BelongingGone
	case strings.HasPrefix(v.Status, volumeError): // also error_extending and its like
		return cloud.BelongingBroken
	case v.Status == volumeAvailable && len(v.Holders) == 0:
		return cloud.BelongingFree
	case v.Status == volumeAvailable || v.Status == volumeInUse || v.Status == volumeReserved:
		return cloud.BelongingHeld
	default:
		return cloud.BelongingBusy
	}
}

// resolveDataVolume checks a volume's arguments, and returns its type, which is zero for Cinder's default.
func (d *Driver) resolveDataVolume(ctx context.Context, spec cloud.VolumeSpec) (volumeType, error) {
	if argument, instead := foreignArgument(spec); argument != "" {
		return volumeType{}, cloud.Invalidf(cloud.FieldDataVolume,
			"the data volume %q sets %s, which OpenStack cannot honour; remove it, and %s", spec.Name, argument, instead)
	}
	login, err := d.api.identity(ctx)
	switch {
	case err != nil:
		return volumeType{}, err
	case login.endpoints[cinder] == "":
		return volumeType{}, cloud.Invalidf(cloud.FieldDataVolume,
			"the cloud's catalog has no block storage for the data volume %q; remove data_volume", spec.Name)
	case spec.Type == "":
		return volumeType{}, nil
	}
	kind, err := lookUp(ctx, d.volumeTypes, reference{field: cloud.FieldDataVolume, noun: "volume type", text: spec.Type})
	if cloud.FieldOf(err) == cloud.FieldDataVolume {
		return kind, cloud.Invalidf(cloud.FieldDataVolume, "the type of the data volume %q: %w", spec.Name, err)
	}
	return kind, err
}

// foreignArgument names the first argument that only another cloud has, and what to do instead.
func foreignArgument(spec cloud.VolumeSpec) (argument, instead string) {
	const byType = "choose a type that gives what you need"
	switch {
	case spec.Device != "":
		return "device", "find the disk by its device tag, which is the volume's name"
	case spec.IOPS != 0:
		return "iops", byType
	case spec.Throughput != 0:
		return "throughput", byType
	case spec.Encrypted != nil:
		return "encrypted", byType
	case spec.KMSKeyID != "":
		return "kms_key_id", byType
	default:
		return "", ""
	}
}

// MarkVolume implements cloud.Driver. It leaves the rest of the metadata as it is.
func (d *Driver) MarkVolume(ctx context.Context, v cloud.Volume, owner cloud.Owner) error {
	if owner != (cloud.Owner{}) {
		return d.setVolumeMetadata(ctx, v.ID, encodeVolumeOwner(owner, v.Zone))
	}
	// The volume is nobody's once the first has gone.
	for _, mark := range []string{markDataGroup, markDataKey, markDataName, markDataZone, markDataSerial} {
		err := d.api.do(ctx, request{
			what:    "unmark volume " + v.ID,
			service: cinder,
			method:  http.MethodDelete,
			path:    volumePath(v.ID) + "/metadata/" + url.PathEscape(mark),
		})
		if err != nil && !notFound(err) {
			return err
		}
	}
	return nil
}

// DeleteVolume implements cloud.Driver. It waits a while for the volume to go, as that can still fail.
func (d *Driver) DeleteVolume(ctx context.Context, v cloud.Volume) error {
	refusal := d.deleteVolume(ctx, v.ID)
	if refusal != nil && refusalOf(refusal).status != http.StatusBadRequest {
		return refusal
	}
	// Cinder gives one answer for every cause, of which a repeated delete is one.
	now, err := d.awaitVolume(ctx, v.ID, volumeDeleteLimit, func(v volume) bool { return v.Status == volumeDeleting })
	switch {
	case err != nil && refusal == nil:
		tflog.Warn(ctx, "could not see a deleted volume go", map[string]any{"id": v.ID, "error": cloud.LogText(ctx, err)})
		return nil
	case err != nil:
		return err
	case now.belongingState() == cloud.BelongingGone:
		return nil
	case refusal != nil:
		return cloud.Errorf(cloud.Invalid, "Cinder refuses to delete volume %s, which is %s, "+
			"as it does while a volume is attached, has snapshots or is in a group", v.ID, now.Status)
	default:
		return cloud.Errorf(cloud.Transient, "Cinder could not delete volume %s, which is now %s", v.ID, now.Status)
	}
}
