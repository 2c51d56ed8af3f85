package openstack

import (
	"context"
	"encoding/base64"
	"slices"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/constraints"
)

// The values of root-disk-source.
const (
	localDisk  = "local"
	volumeDisk = "volume"
)

// maxUserData is Nova's limit on user data in base64.
const maxUserData = 65535

// blueprint is a spec whose references are resolved to IDs.
type blueprint struct {
	image, flavor   string
	volumeGiB       int64 // 0 boots from the flavor's own disk
	volumeType      string
	networks        []string
	floatingNetwork string
	securityGroups  []string
	keyPair         string
	serverGroup     string
}

// Check implements cloud.Driver.
func (d *Driver) Check(ctx context.Context, spec cloud.Spec) error {
	_, err := d.resolve(ctx, spec)
	return err
}

// resolve leaves for last what may be Missing, so that such an error hides no other.
func (d *Driver) resolve(ctx context.Context, spec cloud.Spec) (b blueprint, err error) {
	if err := checkSpec(spec); err != nil {
		return b, err
	}
	s, err := d.api.identity(ctx)
	if err != nil {
		return b, err
	}
	if err := d.resolveHardware(ctx, s, spec, &b); err != nil {
		return b, err
	}
	if err := d.resolveNetworks(ctx, s, spec, &b); err != nil {
		return b, err
	}
	return b, d.resolveAccess(ctx, settingsOf(spec), &b)
}

// checkSpec reports what is wrong whatever the cloud has.
func checkSpec(spec cloud.Spec) error {
	v, settings := spec.Constraints, settingsOf(spec)
	if err := cloud.RefuseOtherKeys("OpenStack", v,
		constraints.AllocatePublicIP, constraints.Arch, constraints.Cores, constraints.ImageID, constraints.InstanceType,
		constraints.Mem, constraints.RootDisk, constraints.RootDiskSource, constraints.VirtType,
	); err != nil {
		return err
	}
	switch {
	case !slices.Contains([]string{"", localDisk, volumeDisk}, v.RootDiskSource):
		return cloud.Invalidf(constraints.RootDiskSource,
			"root-disk-source is local or volume on OpenStack, not %q; name a kind of volume with volume_type", v.RootDiskSource)
	case v.RootDiskSource == localDisk && settings.VolumeType != "":
		return cloud.Invalidf(FieldVolumeType, "volume_type boots from a volume, which root-disk-source=local forbids; remove one of them")
	case v.AllocatePublicIP == constraints.No && settings.FloatingIPNetwork != "":
		return cloud.Invalidf(FieldFloatingIPNetwork, "floating_ip_network gives a public IP, which allocate-public-ip=false forbids; remove one of them")
	case base64.StdEncoding.EncodedLen(len(spec.UserData)) > maxUserData:
		return cloud.Invalidf(cloud.FieldUserData, "the user data is %d bytes and Nova takes %d; shorten it, or fetch the rest with #include",
			len(spec.UserData), base64.StdEncoding.DecodedLen(maxUserData))
	}
	return nil
}

func (d *Driver) resolveHardware(ctx context.Context, s *session, spec cloud.Spec, b *blueprint) (err error) {
	volumeType := settingsOf(spec).VolumeType
	need := sizing{Value: spec.Constraints, onVolume: spec.Constraints.RootDiskSource == volumeDisk || volumeType != ""}
	if need.onVolume && s.endpoints[cinder] == "" {
		field := cloud.Field(constraints.RootDiskSource)
		if volumeType != "" {
			field = FieldVolumeType
		}
		return cloud.Invalidf(field, "the cloud's catalog has no block storage to boot from; remove volume_type and root-disk-source=volume")
	}
	if spec.ZonesOnly && need.ImageID == "" {
		// Whoever builds the machines may boot a flavor without a disk from a volume.
		need.onVolume = need.RootDiskSource != localDisk
	} else if need.image, err = d.image(ctx, spec.Constraints); err != nil {
		return err
	}
	f, err := d.flavors.Choose(ctx, need.pick)
	if err != nil {
		return err
	}
	tflog.Debug(ctx, "chose a flavor and an image", map[string]any{"constraints": spec.Constraints.String(), "flavor": f.Name, "image": need.image.ID})
	b.image, b.flavor = need.image.ID, f.ID
	if need.onVolume {
		b.volumeGiB = need.volumeGiB(f)
	}
	b.volumeType, err = optionalID(ctx, d.volumeTypes, reference{FieldVolumeType, "volume type", volumeType, false})
	return err
}

func (d *Driver) resolveNetworks(ctx context.Context, s *session, spec cloud.Spec, b *blueprint) (err error) {
	if len(settingsOf(spec).Networks) > 0 || !spec.ZonesOnly {
		if b.networks, err = d.serverNetworks(ctx, s, settingsOf(spec).Networks); err != nil {
			return err
		}
	}
	asked := settingsOf(spec).FloatingIPNetwork
	if asked == "" && (spec.ZonesOnly || spec.Constraints.AllocatePublicIP != constraints.Yes) {
		return nil
	}
	n, err := d.networks.Choose(ctx, func(all []network) (network, error) { return floatingNetwork(all, asked) })
	b.floatingNetwork = n.ID
	return err
}

func (d *Driver) resolveAccess(ctx context.Context, settings Settings, b *blueprint) (err error) {
	for _, text := range settings.SecurityGroups {
		group, err := lookUp(ctx, d.securityGroups, reference{FieldSecurityGroups, "security group", text, true})
		if err != nil {
			return err
		}
		if !slices.Contains(b.securityGroups, group.ID) {
			b.securityGroups = append(b.securityGroups, group.ID)
		}
	}
	if b.keyPair, err = optionalID(ctx, d.keyPairs, reference{FieldKeyPair, "key pair", settings.KeyPair, true}); err != nil {
		return err
	}
	b.serverGroup, err = optionalID(ctx, d.serverGroups, reference{FieldServerGroup, "server group", settings.ServerGroup, true})
	return err
}

func optionalID(ctx context.Context, l *cloud.Catalog[resource], r reference) (string, error) {
	if r.text == "" {
		return "", nil
	}
	found, err := lookUp(ctx, l, r)
	return found.ID, err
}
