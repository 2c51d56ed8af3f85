package acceptance

import (
	"context"
	"fmt"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/blockstorage/v3/volumes"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"

	"github.com/zoned/terraform-provider-zoned/internal/testing/clitest"
)

// A snapshot inherits os_distro and os_version from its server's image, and is newer than any stock build.
func TestLabReleaseNameMeansTheNewestStockImageAndNeverASnapshot(t *testing.T) {
	needLocal(t, onOpenStack)
	const newest = "Ubuntu 22.04 (March)"
	r := newParallelRig(t, imagesUser)
	r.image = "jammy"
	first := r.declare("size = 1").converge(1)
	wantDescribed(r, first, newest)

	snapshot := snapshotServer(r, first.Machines[r.key(0)].ID)
	equal(t, "the release of the snapshot", snapshot.Properties["os_version"], "22.04")
	grown := r.declare("size = 2").converge(2)
	wantDescribed(r, grown, newest)
	equal(t, "the keys with another machine", grown.Changed(first), nil)
	r.destroy()
}

// snapshotServer has Nova make an image of a server, which lasts until the test ends.
func snapshotServer(r *rig, server string) (snapshot *images.Image) {
	r.t.Helper()
	w := r.witness.(openStackWitness)
	ctx := context.WithoutCancel(r.t.Context())
	id, err := servers.CreateImage(ctx, w.nova, server, servers.CreateImageOpts{Name: "backup"}).ExtractImageID()
	must(r.t, err)
	r.t.Cleanup(func() { must(r.t, images.Delete(ctx, w.glance, id).ExtractErr()) })
	must(r.t, within(target.patience, func() error {
		snapshot, err = images.Get(ctx, w.glance, id).Extract()
		if err == nil && snapshot.Status != images.ImageStatusActive {
			return fmt.Errorf("image %s is %s", id, snapshot.Status)
		}
		return err
	}))
	return snapshot
}

// wantDescribed wants each machine built from the named image and the flavor small, and the
// state to say so, with the addresses that Nova shows.
func wantDescribed(r *rig, g clitest.Group, imageName string) {
	r.t.Helper()
	w := r.witness.(openStackWitness)
	seen := r.machines()
	for key, m := range g.Machines {
		source, err := w.bootImage(r.t.Context(), m.ID)
		must(r.t, err)
		equal(r.t, "the image that Nova booted for "+key, source.Name, imageName)
		equal(r.t, "the image_id of "+key, m.ImageID, source.ID)
		equal(r.t, "the instance_type of "+key, m.InstanceType, "small")
		equal(r.t, "the addresses of "+key, sorted(m.Addresses), sorted(seen[m.ID].addresses))
	}
}

// bootImage returns the image that a server, or else its first volume, was made from.
func (w openStackWitness) bootImage(ctx context.Context, id string) (*images.Image, error) {
	server, err := servers.Get(ctx, w.nova, id).Extract()
	if err != nil {
		return nil, err
	}
	image, _ := server.Image["id"].(string)
	if image == "" {
		root, err := volumes.Get(ctx, w.cinder, server.AttachedVolumes[0].ID).Extract()
		if err != nil {
			return nil, err
		}
		image = root.VolumeImageMetadata["image_id"]
	}
	return images.Get(ctx, w.glance, image).Extract()
}
