package maas

import (
	"context"
	"slices"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/constraints"
)

// Check implements cloud.Driver. It reads only the lists that the spec refers to.
func (d *Driver) Check(ctx context.Context, spec cloud.Spec) error {
	c := spec.Constraints
	if err := checkKeys(c); err != nil {
		return err
	}
	// MAAS accepts an excluded tag that does not exist, so a typo would exclude nothing.
	if err := checkNames(ctx, d.tags, "tag", cloud.Field(constraints.Tags), c.Tags.Names()); err != nil {
		return err
	}
	if err := checkNames(ctx, d.spaces, "space", cloud.Field(constraints.Spaces), c.Spaces.Names()); err != nil {
		return err
	}
	if settingsOf(spec).Pool != "" {
		if err := checkNames(ctx, d.pools, "pool", FieldPool, []string{settingsOf(spec).Pool}); err != nil {
			return err
		}
	}
	if c.Arch == "" && c.ImageID == "" && settingsOf(spec).HWEKernel == "" {
		return nil
	}
	return d.images.Verify(ctx, func(resources []bootResource) error { return checkImage(spec, resources) })
}

func checkKeys(c constraints.Value) error {
	if err := cloud.RefuseOtherKeys("MAAS", c, constraints.Tags, constraints.Spaces, constraints.Arch, constraints.Cores,
		constraints.Mem, constraints.RootDisk, constraints.ImageID, constraints.VirtType); err != nil {
		return err
	}
	if c.VirtType != "" && c.VirtType != cloud.VirtualMachine {
		return cloud.Invalidf(constraints.VirtType, "MAAS cannot honour virt-type=%s; its only choice is %s, which picks among the VMs that exist",
			c.VirtType, cloud.VirtualMachine)
	}
	return nil
}

func checkNames(ctx context.Context, c *cloud.Catalog[named], noun string, field cloud.Field, wanted []string) error {
	if len(wanted) == 0 {
		return nil
	}
	return c.Verify(ctx, func(items []named) error {
		names := collect(items, func(n named) string { return n.Name })
		for _, name := range wanted {
			if !slices.Contains(names, name) {
				err := cloud.Invalidf(field, "MAAS has no %s %q; it has %s", noun, name, cloud.Choices(names))
				err.Missing = field == FieldPool
				return err
			}
		}
		return nil
	})
}

func collect[T any](items []T, of func(T) string) []string {
	names := make([]string, len(items))
	for i, item := range items {
		names[i] = of(item)
	}
	return names
}

func newCatalog[T record](api *client, path string) *cloud.Catalog[T] {
	return cloud.NewCatalog(func(ctx context.Context) ([]T, error) {
		items, err := retried(ctx, func() ([]T, error) { return list[T](ctx, api, path, nil) })
		if err != nil {
			return nil, during(err, "read %s", path)
		}
		return items, nil
	})
}
