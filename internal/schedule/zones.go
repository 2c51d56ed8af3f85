package schedule

import (
	"slices"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/constraints"
)

// Zones is the zones of a cloud, sorted by name.
type Zones []cloud.Zone

// Find returns the zone that has the name or ID. If there is none, it returns a
// zone that has only that name, and false.
func (zs Zones) Find(name string) (cloud.Zone, bool) {
	for _, zone := range zs {
		if isNamed(zone, []string{name}) {
			return zone, true
		}
	}
	return cloud.Zone{Name: name}, false
}

// index has, for each name or ID, the position of the zone that Find returns.
func (zs Zones) index() map[string]int {
	index := make(map[string]int, len(zs))
	for z, zone := range slices.Backward(zs) {
		index[zone.Name] = z
		if zone.ID != "" {
			index[zone.ID] = z
		}
	}
	return index
}

// Names lists the zones' names.
func (zs Zones) Names() []string {
	names := make([]string, len(zs))
	for i, zone := range zs {
		names[i] = zone.Name
	}
	return names
}

// Missing lists those of the names that no zone has. With no zones nothing is known, and so
// none is missing.
func (zs Zones) Missing(names []string) []string {
	return cloud.Keep(names, func(name string) bool {
		_, listed := zs.Find(name)
		return len(zs) > 0 && !listed
	})
}

// NewSince lists the zones that are not among the earlier ones. With no earlier ones
// nothing is known, and so none is new.
func (zs Zones) NewSince(earlier []string) []string {
	return cloud.Keep(zs.Names(), func(name string) bool { return len(earlier) > 0 && !slices.Contains(earlier, name) })
}

// Allowed lists the zones in which the filter lets a new machine go.
func (zs Zones) Allowed(filter constraints.Filter) []string {
	allowed := cloud.Keep(zs, func(zone cloud.Zone) bool { return whyFiltered(filter, zone) == "" })
	return Zones(allowed).Names()
}

// Permits reports whether the filter lets a machine stay in the zone, which the
// cloud may no longer list.
func (zs Zones) Permits(filter constraints.Filter, name string) bool {
	zone, _ := zs.Find(name)
	return whyFiltered(filter, zone) == ""
}

// Among reports whether the zone is one of those listed, by its name or its ID.
func (zs Zones) Among(listed []string, name string) bool {
	if len(listed) == 0 {
		return false
	}
	zone, _ := zs.Find(name)
	return isNamed(zone, listed)
}

// whyFiltered says why the filter keeps machines out of the zone, or is empty.
func whyFiltered(filter constraints.Filter, zone cloud.Zone) string {
	switch {
	case isNamed(zone, filter.Exclude):
		return "excluded by zones=" + filter.String()
	case isNamed(zone, filter.Include):
		return ""
	case len(filter.Include) > 0:
		return "not among zones=" + filter.String()
	case zone.NamedOnly:
		return "used only when named in zones"
	default:
		return ""
	}
}

func isNamed(zone cloud.Zone, names []string) bool {
	if slices.Contains(names, zone.Name) {
		return true
	}
	return zone.ID != "" && slices.Contains(names, zone.ID)
}
