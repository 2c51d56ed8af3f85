package openstack

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/constraints"
)

// Nova tells Cinder no zone for a volume that it makes, unless the operator has turned
// cross_az_attach off, which no call shows. So the driver makes a root volume itself
// wherever it can name the server's zone, and leaves the others to Nova.

// optionalReadLimit bounds a read of Cinder that the caller can do without. The catalog
// may name an endpoint that only the cloud's own services can reach.
const optionalReadLimit = 15 * time.Second

type volumeType struct {
	resource
	ExtraSpecs map[string]string `json:"extra_specs"`
}

func (d *Driver) fetchVolumeTypes(ctx context.Context) ([]volumeType, error) {
	r := request{what: "list volume types", service: cinder, path: "types"}
	return listAll[volumeType](ctx, d.api, r, "volume_types")
}

// serves is true of every zone if the type names none, or hides them as before Xena.
func (t volumeType) serves(zone string) bool {
	named := t.ExtraSpecs["RESKEY:availability_zones"]
	isZone := func(name string) bool { return strings.TrimSpace(name) == zone }
	return named == "" || slices.ContainsFunc(strings.Split(named, ","), isZone)
}

// storageZones are Cinder's zones.
type storageZones []zoneInfo

// readStorageZones asks only once if it is denied, since each such try costs logins.
func (d *Driver) readStorageZones(ctx context.Context) (storageZones, error) {
	if denial := d.storageDenial.Load(); denial != nil {
		return nil, *denial
	}
	r := request{what: "list Cinder's availability zones", service: cinder, path: "os-availability-zone"}
	zones, err := listAll[zoneInfo](ctx, d.api, r, "availabilityZoneInfo")
	d.noteStorageDenial(err)
	return zones, err
}

func (d *Driver) noteStorageDenial(err error) {
	if cloud.KindOf(err) == cloud.Denied {
		d.storageDenial.Store(&err)
	}
}

// storageZonesFor returns no zones if Nova is to make all the blueprint's volumes.
// It gives a caveat if that is because the zones cannot be read.
func storageZonesFor(
	ctx context.Context, b blueprint, read func() (storageZones, error),
) (_ storageZones, caveat string) {
	if b.volumeGiB == 0 || b.imageMapsDevices {
		return nil, ""
	}
	zones, err := read()
	if err != nil {
		tflog.Warn(ctx, "leaving the zones of root volumes to Nova", map[string]any{"error": cloud.LogText(ctx, err)})
		return nil, leftToNova(err)
	}
	return zones, ""
}

// leftToNova is the caveat of a server whose volume the driver could not make.
func leftToNova(cause error) string {
	return "Nova made its root volume, perhaps in another zone, since the provider " + cause.Error()
}

// volumeMaker says who makes the root volume of a server in some zone.
type volumeMaker int

const (
	madeByNova volumeMaker = iota
	madeByDriver
	madeByNobody // the zone has storage of its own, and that is disabled
)

func (zones storageZones) maker(zone string, kind volumeType) volumeMaker {
	at := slices.IndexFunc(zones, func(z zoneInfo) bool { return z.ZoneName == zone })
	switch {
	case at < 0 || !kind.serves(zone):
		return madeByNova
	case zones[at].ZoneState.Available:
		return madeByDriver
	default:
		return madeByNobody
	}
}

const strayVolumesSummary = "Root volumes may not be in their servers' zones"

// volumeWarnings says where root volumes may defeat the spread.
func (d *Driver) volumeWarnings(ctx context.Context, spec cloud.Spec, b blueprint) []cloud.Warning {
	if !bootsFromVolume(spec) {
		return nil
	}
	zones, err := d.knownZones(ctx)
	zones = cloud.Keep(zones, func(z cloud.Zone) bool { return settingsOf(spec).whyUnfit(z.Name) == "" })
	if err != nil || len(zones) < 2 {
		return nil
	}
	storage, err := d.storageZonesToWarnOf(ctx)
	cause := storage.whyVolumesStray(b, zones)
	if err != nil {
		cause = fmt.Sprintf("The provider %s. Without the calls to Cinder that the OpenStack guide lists, "+
			"it leaves the root volumes to Nova.", err)
	}
	if cause == "" {
		return nil
	}
	field := cloud.Field(constraints.RootDiskSource)
	if b.volumeType.ID != "" {
		field = FieldVolumeType
	}
	return []cloud.Warning{{
		Field:   field,
		Summary: strayVolumesSummary,
		Detail: cause + " Nova lets Cinder choose the zone, unless the operator has turned cross_az_attach off, " +
			"so the loss of one zone's storage can stop servers in other zones. Local disks avoid that: " +
			"set root-disk-source=local, without volume_type.",
	}}
}

// storageReading is the outcome of one read of Cinder's zones.
type storageReading struct {
	zones storageZones
	err   error
}

// storageZonesToWarnOf remembers a failure too, or each of a group's specs would wait for a Cinder that is down.
func (d *Driver) storageZonesToWarnOf(ctx context.Context) (storageZones, error) {
	reading, err := d.warnedStorage.Get(ctx, struct{}{}, func() (storageReading, error) {
		brief, cancel := context.WithTimeout(ctx, optionalReadLimit)
		defer cancel()
		zones, err := d.readStorageZones(brief)
		return storageReading{zones: zones, err: err}, ctx.Err()
	})
	return reading.zones, cmp.Or(reading.err, err)
}

// whyVolumesStray is empty if each server's volume will be in its zone. It is empty too
// if Cinder has one zone that is none of Nova's, which is how storage shows that all share.
func (zones storageZones) whyVolumesStray(b blueprint, serverZones []cloud.Zone) string {
	var unmatched, unserved []string
	for _, zone := range serverZones {
		switch {
		case zones.maker(zone.Name, volumeType{}) == madeByNova:
			unmatched = append(unmatched, zone.Name)
		case !b.volumeType.serves(zone.Name):
			unserved = append(unserved, zone.Name)
		}
	}
	names := make([]string, len(zones))
	for i, zone := range zones {
		names[i] = zone.ZoneName
	}
	switch {
	case len(zones) <= 1 && len(unmatched) == len(serverZones):
		return ""
	case b.imageMapsDevices:
		return "The image is a snapshot of volumes, so only Nova can make root volumes from it."
	case len(unserved) > 0:
		return fmt.Sprintf("The volume type %s is not offered in %s, so Nova makes the root volumes of servers there. "+
			"Choose another volume_type, or keep the group out of there with zones.",
			b.volumeType.Name, cloud.Choices(slices.Concat(unserved, unmatched)))
	case len(unmatched) > 0:
		return fmt.Sprintf("Cinder has no zone named like %s (it has %s), so Nova makes the root volumes of servers "+
			"there. You can keep the group out of there with zones.", cloud.Choices(unmatched), cloud.Choices(names))
	default:
		return ""
	}
}
