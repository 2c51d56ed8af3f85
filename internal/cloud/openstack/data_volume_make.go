package openstack

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// dataVolumeLimit is how long an empty volume may take to be made, and any to be attached or grown.
const dataVolumeLimit = 5 * time.Minute

// volumeMaking is one call of MakeVolume. Cinder has no idempotency token, so it looks for the
// owner's marks before it creates, and again afterwards. It deletes only what bears its own serial.
type volumeMaking struct {
	driver *Driver
	req    cloud.VolumeRequest
	serial string
}

// MakeVolume implements cloud.Driver.
func (d *Driver) MakeVolume(ctx context.Context, req cloud.VolumeRequest) (cloud.Volume, error) {
	making := volumeMaking{driver: d, req: req, serial: newSerial()}
	earlier, err := making.marked(ctx)
	if err != nil {
		return cloud.Volume{}, err
	}
	if len(earlier) > 0 {
		return making.await(ctx, earlier[0])
	}
	wanted, err := making.describe(ctx)
	if err != nil {
		return cloud.Volume{}, err
	}
	made, err := making.create(ctx, wanted)
	if err != nil {
		return cloud.Volume{}, err
	}
	v, err := making.await(ctx, made)
	if err != nil {
		return v, err
	}
	if failure := making.judge(v, made, wanted); failure != nil {
		return making.discard(ctx, v), failure
	}
	return making.withoutTwins(ctx, v)
}

// marked returns the volumes that may be the answer, oldest first.
func (m volumeMaking) marked(ctx context.Context) ([]volume, error) {
	volumes, err := m.driver.dataVolumesOf(ctx, m.req.Owner)
	volumes = cloud.Keep(volumes, func(listed volume) bool {
		v := listed.dataVolume()
		isGivenUp := slices.Contains(m.req.NotIDs, v.ID)
		return v.Owner == m.req.Owner && v.Zone == m.req.Zone && v.State != cloud.BelongingGone && !isGivenUp
	})
	slices.SortFunc(volumes, func(a, b volume) int {
		return cmp.Or(cmp.Compare(a.Created, b.Created), cmp.Compare(a.ID, b.ID))
	})
	return volumes, err
}

func (m volumeMaking) madeItself(v volume) bool { return v.Metadata[markDataSerial] == m.serial }

// describe names the server's zone wherever Cinder has one of that name.
func (m volumeMaking) describe(ctx context.Context) (newVolume, error) {
	req := m.req
	if err := m.driver.CheckLabels(req.Labels); err != nil {
		return newVolume{}, err
	}
	kind, err := m.driver.resolveDataVolume(ctx, req.Spec)
	if err != nil {
		return newVolume{}, err
	}
	zones, err := cloud.ReadZones(ctx, "Cinder", func() ([]zoneInfo, error) { return m.driver.readStorageZones(ctx) })
	if err != nil {
		return newVolume{}, err
	}
	wanted := newVolume{
		Name:     serverName(cloud.Marks{Group: req.Owner.Group, Key: req.Owner.Key}) + "-" + req.Owner.Name,
		SizeGiB:  req.Spec.SizeGiB,
		Type:     kind.ID,
		Metadata: encodeDataVolumeMetadata(req, m.serial),
	}
	switch storageZones(zones).maker(req.Zone, volumeType{}) {
	case madeByNobody:
		return wanted, cloud.Errorf(cloud.NoCapacity, "Cinder lists the zone %s as not available", req.Zone)
	case madeByDriver:
		wanted.Zone = req.Zone
	case madeByNova:
		tflog.Debug(ctx, "leaving the zone of a data volume to Cinder, which has none of its server's name",
			map[string]any{"zone": req.Zone})
	}
	return wanted, nil
}

func (m volumeMaking) create(ctx context.Context, wanted newVolume) (volume, error) {
	graced, cancel := cloud.Grace(ctx)
	defer cancel()
	var reply volumeReply
	r := createVolumeRequest(wanted, &reply)
	err := cloud.Retry(ctx, func() error {
		err := m.driver.api.once(ctx, graced, r)
		if mayHaveWorked(err) {
			reply.Volume, err = findLost(graced, err, func() ([]volume, error) {
				// A volume is likely to exist now, so this is worth the warier list of the whole group.
				volumes, err := m.driver.markedDataVolumes(graced, m.req.Owner.Group)
				return cloud.Keep(volumes, m.madeItself), err
			})
		}
		return err
	})
	if answer := refusalOf(err); answer.status == http.StatusBadRequest && answer.says("availability zone") {
		return volume{}, cloud.Errorf(cloud.NoCapacity,
			"%w; Cinder says so of a zone that the volume's type does not serve", err)
	}
	return reply.Volume, err
}

// await returns the volume as last seen, even beside an error.
func (m volumeMaking) await(ctx context.Context, known volume) (cloud.Volume, error) {
	if !known.beingMade() {
		return known.dataVolume(), nil
	}
	v, err := m.driver.awaitVolume(ctx, known.ID, dataVolumeLimit, volume.beingMade)
	switch {
	case err != nil:
		return known.dataVolume(), err
	case v.beingMade():
		return v.dataVolume(), cloud.Errorf(cloud.Transient,
			"Cinder had not made volume %s in zone %s after %s", v.ID, v.Zone, dataVolumeLimit)
	default:
		return v.dataVolume(), nil
	}
}

// judge says why a new volume will not do. Cinder may be set to move one to its default zone without a word.
func (m volumeMaking) judge(v cloud.Volume, made volume, wanted newVolume) error {
	switch {
	case v.State == cloud.BelongingBroken || v.State == cloud.BelongingGone:
		return cloud.Errorf(cloud.NoCapacity, "Cinder could not make the data volume %q in zone %s: "+
			"its storage there is full or down, or does not serve the volume type; "+
			"`openstack volume message list` may say which", m.req.Owner.Name, made.Zone)
	case wanted.Zone != "" && made.Zone != wanted.Zone:
		return cloud.Errorf(cloud.NoCapacity, "Cinder put the data volume %q in zone %s when asked for %s",
			m.req.Owner.Name, made.Zone, wanted.Zone)
	default:
		return nil
	}
}

// discard deletes a volume that this call made. It returns the volume if that is still there.
func (m volumeMaking) discard(ctx context.Context, v cloud.Volume) cloud.Volume {
	graced, cancel := cloud.Grace(ctx)
	defer cancel()
	tflog.Info(ctx, "deleting a new data volume that no server has had", map[string]any{"id": v.ID})
	if err := m.driver.DeleteVolume(graced, v); err != nil {
		tflog.Warn(ctx, "could not delete a new data volume", map[string]any{"error": cloud.LogText(ctx, err)})
		return v
	}
	return cloud.Volume{}
}

// withoutTwins yields to a volume that another call has made meanwhile, or that the
// first look missed, and deletes any that a repeated create has doubled.
func (m volumeMaking) withoutTwins(ctx context.Context, made cloud.Volume) (cloud.Volume, error) {
	volumes, err := m.marked(ctx)
	if err != nil {
		return made, err
	}
	// Of two calls that see each other's volumes, only the one with the later yields.
	if len(volumes) > 0 && volumes[0].ID != made.ID && !m.madeItself(volumes[0]) {
		made, err = m.await(ctx, volumes[0])
	}
	for _, twin := range volumes {
		if twin.ID != made.ID && m.madeItself(twin) {
			settled, _ := m.await(ctx, twin) // If it is still being made, discard says so.
			m.discard(ctx, settled)
		}
	}
	return made, err
}
