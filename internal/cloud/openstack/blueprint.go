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

var honouredConstraints = []constraints.Key{
	constraints.AllocatePublicIP,
	constraints.Arch,
	constraints.Cores,
	constraints.ImageID,
	constraints.InstanceType,
	constraints.Mem,
	constraints.RootDisk,
	constraints.RootDiskSource,
	constraints.VirtType,
}

// blueprint is a spec whose references are resolved to IDs.
type blueprint struct {
	image      string
	flavor     string
	flavorName string
	volumeGiB  int64      // 0 boots from the flavor's own disk
	volumeType volumeType // zero for Cinder's default
	// snapshotsPassedOver bear the name of the release that was asked for.
	snapshotsPassedOver []image
	// imageMapsDevices says that the image stands for snapshots of volumes, which only Nova can unpack.
	imageMapsDevices bool
	// rootVolume is the ID of the volume that one launch has made, if it has.
	rootVolume string
	// ports are the IDs of the kept ports that one launch has in place of networks, if it has.
	ports              []string
	networks           []network
	zoneNetworks       map[string][]network // in place of networks
	floatingNetwork    string
	securityGroups     []string
	securityGroupNames []string
	keyPair            string
	serverGroup        string
}

func (b blueprint) networksIn(zone string) []network {
	if len(b.zoneNetworks) > 0 {
		return b.zoneNetworks[zone]
	}
	return b.networks
}

// Check implements cloud.Driver.
func (d *Driver) Check(ctx context.Context, spec cloud.Spec) error {
	for _, v := range spec.Volumes {
		if _, err := d.resolveDataVolume(ctx, v); err != nil {
			return err
		}
	}
	b, err := d.resolve(ctx, spec)
	if err == nil && spec.KeepsAddress {
		return b.checkKeepable()
	}
	return err
}

// resolve looks up all that the spec refers to. What another resource of the apply
// may yet create comes last, so that a Missing error cannot hide a real mistake.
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
	err = d.resolveAccess(ctx, settingsOf(spec), &b)
	return b, err
}

// checkSpec reports what is wrong whatever the cloud has.
func checkSpec(spec cloud.Spec) error {
	v := spec.Constraints
	settings := settingsOf(spec)
	if err := cloud.RefuseOtherKeys("OpenStack", v, honouredConstraints...); err != nil {
		return err
	}
	switch {
	case !slices.Contains([]string{"", localDisk, volumeDisk}, v.RootDiskSource):
		return cloud.Invalidf(constraints.RootDiskSource,
			"root-disk-source is local or volume on OpenStack, not %q; name a kind of volume with volume_type",
			v.RootDiskSource)
	case v.RootDiskSource == localDisk && settings.VolumeType != "":
		return cloud.Invalidf(FieldVolumeType,
			"volume_type boots from a volume, which root-disk-source=local forbids; remove one of them")
	case v.AllocatePublicIP == constraints.No && settings.FloatingIPNetwork != "":
		return cloud.Invalidf(FieldFloatingIPNetwork,
			"floating_ip_network gives a public IP, which allocate-public-ip=false forbids; remove one of them")
	case len(settings.Networks) > 0 && len(settings.ZoneNetworks) > 0:
		return cloud.Invalidf(FieldZoneNetworks, "zone_networks takes the place of networks; "+
			"remove networks, and list a network that all zones share in each entry of zone_networks")
	case base64.StdEncoding.EncodedLen(len(spec.UserData)) > maxUserData:
		return cloud.Invalidf(cloud.FieldUserData,
			"the user data is %d bytes and Nova takes %d; shorten it, or fetch the rest with #include",
			len(spec.UserData), base64.StdEncoding.DecodedLen(maxUserData))
	}
	return nil
}

func (d *Driver) resolveHardware(ctx context.Context, s *session, spec cloud.Spec, b *blueprint) (err error) {
	volumeType := settingsOf(spec).VolumeType
	need := sizing{
		Value:    spec.Constraints,
		onVolume: bootsFromVolume(spec),
	}
	if need.onVolume && s.endpoints[cinder] == "" {
		field := cloud.Field(constraints.RootDiskSource)
		if volumeType != "" {
			field = FieldVolumeType
		}
		return cloud.Invalidf(field,
			"the cloud's catalog has no block storage to boot from; remove volume_type and root-disk-source=volume")
	}
	if spec.ZonesOnly && need.ImageID == "" {
		// Only zones are asked for, and something else builds the machines. It may
		// boot them from volumes, so a flavor without a disk is acceptable.
		need.onVolume = need.RootDiskSource != localDisk
	} else {
		need.image, err = d.image(ctx, spec.Constraints)
		if err != nil {
			return err
		}
	}
	f, err := d.flavors.Choose(ctx, need.pick)
	if err != nil {
		return err
	}
	tflog.Debug(ctx, "chose a flavor and an image",
		map[string]any{"constraints": spec.Constraints.String(), "flavor": f.Name, "image": need.image.ID})
	b.image = need.image.ID
	b.snapshotsPassedOver = need.image.preferredTo
	b.flavor = f.ID
	b.flavorName = f.Name
	if need.onVolume {
		b.volumeGiB = need.volumeGiB(f)
	}
	b.imageMapsDevices = need.image.Devices != ""
	if volumeType != "" {
		b.volumeType, err = lookUp(ctx, d.volumeTypes,
			reference{field: FieldVolumeType, noun: "volume type", text: volumeType})
	}
	return err
}

func bootsFromVolume(spec cloud.Spec) bool {
	return spec.Constraints.RootDiskSource == volumeDisk || settingsOf(spec).VolumeType != ""
}

func (d *Driver) resolveNetworks(ctx context.Context, s *session, spec cloud.Spec, b *blueprint) (err error) {
	settings := settingsOf(spec)
	switch {
	case len(settings.ZoneNetworks) > 0:
		b.zoneNetworks, err = d.zoneNetworks(ctx, s, settings.ZoneNetworks)
	case len(settings.Networks) > 0:
		b.networks, err = d.serverNetworks(ctx, s, FieldNetworks, settings.Networks)
	case !spec.ZonesOnly:
		b.networks, err = d.defaultNetworks(ctx, s)
	}
	if err != nil {
		return err
	}
	needsFloatingIP := !spec.ZonesOnly && spec.Constraints.AllocatePublicIP == constraints.Yes
	if settings.FloatingIPNetwork == "" && !needsFloatingIP {
		return nil
	}
	n, err := d.networks.Choose(ctx, func(all []network) (network, error) {
		return floatingNetwork(all, settings.FloatingIPNetwork)
	})
	b.floatingNetwork = n.ID
	return err
}

func (d *Driver) resolveAccess(ctx context.Context, settings Settings, b *blueprint) (err error) {
	for _, text := range settings.SecurityGroups {
		group, err := lookUp(ctx, d.securityGroups, awaitable(FieldSecurityGroups, "security group", text))
		if err != nil {
			return err
		}
		if !slices.Contains(b.securityGroups, group.ID) {
			b.securityGroups = append(b.securityGroups, group.ID)
			b.securityGroupNames = append(b.securityGroupNames, group.Name)
		}
	}
	b.keyPair, err = optionalID(ctx, d.keyPairs, awaitable(FieldKeyPair, "key pair", settings.KeyPair))
	if err != nil {
		return err
	}
	b.serverGroup, err = optionalID(ctx, d.serverGroups,
		awaitable(FieldServerGroup, "server group", settings.ServerGroup))
	return err
}

// optionalID returns "" for a setting that is not set.
func optionalID[T named](ctx context.Context, catalog *cloud.Catalog[T], r reference) (string, error) {
	if r.text == "" {
		return "", nil
	}
	found, err := lookUp(ctx, catalog, r)
	return found.base().ID, err
}
