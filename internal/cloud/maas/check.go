package maas

import (
	"context"
	"slices"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/constraints"
)

// Check implements cloud.Driver. It reads only the catalogs that the spec refers to.
func (d *Driver) Check(ctx context.Context, spec cloud.Spec) error {
	wanted := spec.Constraints
	settings := settingsOf(spec)
	if err := checkConstraintKeys(wanted); err != nil {
		return err
	}
	if err := d.checkBelongings(ctx, spec); err != nil {
		return err
	}
	// Excluded tags are checked too. MAAS accepts one that does not exist, so a typo would exclude nothing.
	if err := checkNames(ctx, d.tags, "tag", cloud.Field(constraints.Tags), wanted.Tags.Names()); err != nil {
		return err
	}
	if err := checkNames(ctx, d.spaces, "space", cloud.Field(constraints.Spaces), wanted.Spaces.Names()); err != nil {
		return err
	}
	if settings.Pool != "" {
		if err := checkNames(ctx, d.pools, "pool", FieldPool, []string{settings.Pool}); err != nil {
			return err
		}
	}
	if wanted.Arch == "" && wanted.ImageID == "" && settings.HWEKernel == "" {
		return nil
	}
	return d.images.Verify(ctx, func(resources []bootResource) error { return checkImage(spec, resources) })
}

// checkConstraintKeys refuses the constraints that no MAAS can honour.
func checkConstraintKeys(wanted constraints.Value) error {
	err := cloud.RefuseOtherKeys("MAAS", wanted,
		constraints.Tags, constraints.Spaces, constraints.Arch, constraints.Cores,
		constraints.Mem, constraints.RootDisk, constraints.ImageID, constraints.VirtType)
	if err != nil {
		return err
	}
	if wanted.VirtType != "" && wanted.VirtType != cloud.VirtualMachine {
		return cloud.Invalidf(constraints.VirtType,
			"MAAS cannot honour virt-type=%s; its only choice is %s, which picks among the VMs that exist",
			wanted.VirtType, cloud.VirtualMachine)
	}
	return nil
}

// checkNames reports the first wanted name that the catalog lacks. The noun says what the catalog holds.
func checkNames(
	ctx context.Context, catalog *cloud.Catalog[named], noun string, field cloud.Field, wanted []string,
) error {
	if len(wanted) == 0 {
		return nil
	}
	return catalog.Verify(ctx, func(items []named) error {
		names := collect(items, func(item named) string { return item.Name })
		for _, name := range wanted {
			if slices.Contains(names, name) {
				continue
			}
			err := cloud.Invalidf(field, "MAAS has no %s %q; it has %s", noun, name, cloud.Choices(names))
			// Another resource of the same apply may be about to create the pool.
			err.Missing = field == FieldPool
			return err
		}
		return nil
	})
}
