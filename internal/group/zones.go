package group

import (
	"slices"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/constraints"
)

// Zones is the zones of a cloud, sorted by name.
type Zones []cloud.Zone

// Find returns the zone that has the name or ID.
func (zs Zones) Find(name string) (cloud.Zone, bool) {
	for _, z := range zs {
		if z.Name == name || z.ID != "" && z.ID == name {
			return z, true
		}
	}
	return cloud.Zone{Name: name}, false
}

// Names lists the zones' names.
func (zs Zones) Names() []string {
	names := make([]string, len(zs))
	for i, z := range zs {
		names[i] = z.Name
	}
	return names
}

// Allowed lists the zones in which the filter lets a new machine go.
func (zs Zones) Allowed(f constraints.Filter) []string {
	return slices.DeleteFunc(slices.Clone(zs), func(z cloud.Zone) bool { return refusal(f, z) != "" }).Names()
}

// permits reports whether a machine may stay in the zone, which the cloud may no
// longer list.
func (zs Zones) permits(f constraints.Filter, zone string) bool {
	z, _ := zs.Find(zone)
	return refusal(f, z) == ""
}

// refusal says why the filter keeps machines out of the zone, or is empty.
func refusal(f constraints.Filter, z cloud.Zone) string {
	switch {
	case named(f.Exclude, z):
		return "excluded by zones=" + f.String()
	case named(f.Include, z):
		return ""
	case len(f.Include) > 0:
		return "not among zones=" + f.String()
	case z.NamedOnly:
		return "used only when named in zones"
	default:
		return ""
	}
}

func named(names []string, z cloud.Zone) bool {
	return slices.Contains(names, z.Name) || z.ID != "" && slices.Contains(names, z.ID)
}
