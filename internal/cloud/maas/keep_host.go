package maas

import (
	"context"
	"fmt"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// eraseSetting makes MAAS erase the disks at every release, whatever the request says.
const eraseSetting = "enable_disk_erasing_on_release"

// Validate refuses settings that contradict each other.
func (s Settings) Validate() error {
	if s.KeepHost && s.eraseMode() != noErase {
		return cloud.Invalidf(FieldKeepHost,
			"every rebuild releases the host, so erase or erase_mode would wipe the disks that keep_host keeps; "+
				"remove one or the other")
	}
	return nil
}

// checkBelongings refuses what a key cannot keep on MAAS. A setting that cannot be read is left to Warnings,
// unless that may be only for now.
func (d *Driver) checkBelongings(ctx context.Context, spec cloud.Spec) error {
	settings := settingsOf(spec)
	switch {
	case len(spec.Volumes) > 0:
		return cloud.Invalidf(cloud.FieldDataVolume,
			"MAAS has no volumes; set %s, and each key keeps its host and that host's disks", FieldKeepHost)
	case spec.KeepsAddress:
		return cloud.Invalidf(cloud.FieldKeepAddress,
			"MAAS cannot keep an address for a key; set %s, and give each host a static address in MAAS", FieldKeepHost)
	case !settings.KeepHost:
		return nil
	}
	if err := settings.Validate(); err != nil {
		return err
	}

	erases, err := setting[bool](ctx, d, eraseSetting)
	switch {
	case erases:
		return cloud.Invalidf(FieldKeepHost,
			"this MAAS erases the disks at every release, so a rebuild would wipe those that keep_host keeps; "+
				"have an admin turn off %s, or remove keep_host", eraseSetting)
	case isWithheld(err):
		return nil
	default:
		return err
	}
}

// Warnings implements cloud.Driver.
func (d *Driver) Warnings(ctx context.Context, spec cloud.Spec) []cloud.Warning {
	if !settingsOf(spec).KeepHost {
		return nil
	}
	warnings := []cloud.Warning{{
		Field:   FieldKeepHost,
		Summary: "A deployment wipes every disk that MAAS lists",
		Detail: "That includes disks which the storage layout does not use. Data survives a rebuild only on a disk " +
			"whose block device an admin has removed from the host's record in MAAS. Check that before you apply.",
	}}
	if _, err := setting[bool](ctx, d, eraseSetting); err != nil {
		warnings = append(warnings, cloud.Warning{
			Field:   FieldKeepHost,
			Summary: "Cannot tell whether MAAS erases disks",
			Detail: fmt.Sprintf("If %s is on, every rebuild wipes the disks that keep_host keeps. "+
				"Ask an admin whether it is off. The provider could not %v.", eraseSetting, err),
		})
	}
	return warnings
}

// checkRelease protects a VM on which a key ran before keep_host was set. No launch chooses one afterwards.
func (s Settings) checkRelease(n node) error {
	if s.KeepHost && n.mayVanish() && !n.neverDeployed() {
		return cloud.Errorf(cloud.Denied,
			"it is a VM of the VM host %s, which MAAS may delete with its disks on release, so keep_host cannot "+
				"keep it; to release it all the same, first apply without keep_host", n.VMHost.Name)
	}
	return nil
}
