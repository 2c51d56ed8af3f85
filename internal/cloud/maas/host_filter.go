package maas

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strconv"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// hostFilter is a set of hosts that one listing can ask MAAS for. It is a value: its methods
// return changed copies.
type hostFilter struct {
	status cloud.HostStatus
	zones  []string // never empty
	// MAAS can be asked for the hosts without a tag, so a listing can leave out those of an earlier one.
	tags, notTags []string
	pool          string // empty for any
	hardware      hardware
}

// hardware is the part of a filter that MAAS cannot be asked for the opposite of. Its zero value is any.
type hardware struct {
	arch                       string
	cores, memMiB, rootDiskMiB int64
	spaces                     []string
}

func hardwareOf(spec cloud.Spec) hardware {
	c := spec.Constraints
	return hardware{
		arch:        c.Arch,
		cores:       c.Cores,
		memMiB:      c.MemMiB,
		rootDiskMiB: c.RootDiskMiB,
		spaces:      c.Spaces.Include,
	}
}

// or returns the most that can be asked of a host without losing one that has h, or one that has other.
func (h hardware) or(other hardware) hardware {
	return hardware{
		arch:        sameOrEmpty(h.arch, other.arch),
		cores:       min(h.cores, other.cores),
		memMiB:      min(h.memMiB, other.memMiB),
		rootDiskMiB: min(h.rootDiskMiB, other.rootDiskMiB),
		spaces:      inBoth(h.spaces, other.spaces),
	}
}

// includes says whether every host that has other has h.
func (h hardware) includes(other hardware) bool {
	asksNoMore := h.cores <= other.cores && h.memMiB <= other.memMiB && h.rootDiskMiB <= other.rootDiskMiB
	return asksNoMore && isEmptyOr(h.arch, other.arch) && hasAll(other.spaces, h.spaces)
}

// constraints returns the hardware in the words that a listing and an allocation share.
func (h hardware) constraints() url.Values {
	form := url.Values{}
	setUnlessEmpty(form, "arch", h.arch)
	setUnlessEmpty(form, "interfaces", interfacesConstraint(h.spaces))
	if h.cores > 0 {
		form.Set("cpu_count", strconv.FormatInt(h.cores, 10))
	}
	if h.memMiB > 0 {
		form.Set("mem", strconv.FormatInt(h.memMiB, 10))
	}
	// MAAS counts disks in GB. Rounding down loses no host that fits, and the size is compared in MiB later.
	rootDiskGB := h.rootDiskMiB * mebibyte / gigabyte
	if rootDiskGB > 0 {
		form.Set("storage", fmt.Sprintf("root:%d", rootDiskGB))
	}
	return form
}

// mostListings bounds the listings that one selection is split into, since each has a cost of its own.
const mostListings = 12

// filtersFor returns filters that between them have every host of the selection. They ask for the same hardware.
func filtersFor(selection cloud.HostSelection, allZones []string) []hostFilter {
	base := hostFilter{status: selection.Status, zones: allZones}
	if len(selection.Zones) > 0 {
		base.zones = inBoth(allZones, selection.Zones)
	}
	if len(base.zones) == 0 {
		return nil
	}
	if len(selection.Specs) == 0 {
		return []hostFilter{base}
	}
	base.hardware = hardwareOf(selection.Specs[0])
	for _, spec := range selection.Specs {
		base.hardware = base.hardware.or(hardwareOf(spec))
	}

	var filters []hostFilter
	for _, spec := range selection.Specs {
		f := base
		f.tags = spec.Constraints.Tags.Include
		f.notTags = spec.Constraints.Tags.Exclude
		f.pool = settingsOf(spec).Pool
		if !slices.ContainsFunc(filters, func(other hostFilter) bool { return other.includes(f) }) {
			filters = append(slices.DeleteFunc(filters, f.includes), f)
		}
		if len(filters) > mostListings {
			filters = []hostFilter{merged(filters)}
		}
	}
	return filters
}

// merged returns one filter that has the hosts of all, which differ only in tags and pool.
func merged(filters []hostFilter) hostFilter {
	all := filters[0]
	for _, f := range filters {
		all.tags = inBoth(all.tags, f.tags)
		all.notTags = inBoth(all.notTags, f.notTags)
		all.pool = sameOrEmpty(all.pool, f.pool)
	}
	return all
}

// has says whether MAAS would list the host under the filter.
func (f hostFilter) has(h cloud.Host) bool {
	hasStatus := f.status == cloud.FreeAndBusyHosts || h.Busy == ""
	return hasStatus && f.hasIfFree(h)
}

func (f hostFilter) hasIfFree(h cloud.Host) bool {
	own := hardware{arch: h.Arch, cores: h.Cores, memMiB: h.MemMiB, rootDiskMiB: h.RootDiskMiB, spaces: h.Spaces}
	hasTags := hasAll(h.Tags, f.tags) && !hasAny(h.Tags, f.notTags)
	return hasTags && isEmptyOr(f.pool, h.Pool) && f.hardware.includes(own) && slices.Contains(f.zones, h.Zone)
}

// includes says whether f has every host that other has.
func (f hostFilter) includes(other hostFilter) bool {
	hasTags := hasAll(other.tags, f.tags) && hasAll(other.notTags, f.notTags)
	return hasTags && f.includesButForTagsAndZones(other) && hasAll(f.zones, other.zones)
}

func (f hostFilter) includesButForTagsAndZones(other hostFilter) bool {
	hasStatus := f.status == cloud.FreeAndBusyHosts || other.status == cloud.FreeHosts
	return hasStatus && isEmptyOr(f.pool, other.pool) && f.hardware.includes(other.hardware)
}

// without returns filters, with no host in common, for the hosts of f that listed lacks. It reports
// false if listed has none of f's, or if no filters can leave its hosts out.
func (f hostFilter) without(listed hostFilter) (rest []hostFilter, ok bool) {
	isApart := hasAny(f.tags, listed.notTags) || hasAny(f.notTags, listed.tags) || !hasAny(f.zones, listed.zones)
	if isApart || !listed.includesButForTagsAndZones(f) {
		return nil, false
	}
	if elsewhere := notIn(f.zones, listed.zones); len(elsewhere) > 0 {
		piece := f
		piece.zones = elsewhere
		rest = append(rest, piece)
		f.zones = inBoth(f.zones, listed.zones)
	}
	for _, tag := range notIn(listed.tags, f.tags) {
		rest = append(rest, f.withoutTag(tag))
		f = f.withTag(tag)
	}
	for _, tag := range notIn(listed.notTags, f.notTags) {
		rest = append(rest, f.withTag(tag))
		f = f.withoutTag(tag)
	}
	return rest, true
}

func (f hostFilter) withTag(tag string) hostFilter {
	f.tags = append(slices.Clip(f.tags), tag)
	return f
}

func (f hostFilter) withoutTag(tag string) hostFilter {
	f.notTags = append(slices.Clip(f.notTags), tag)
	return f
}

// mostZonesInURL keeps a URL short, as maxIDsInURL does.
const mostZonesInURL = 100

// query returns the parameters of the listing. It names no zone if all are wanted, or too many.
func (f hostFilter) query(allZones []string) url.Values {
	query := f.hardware.constraints()
	query["tags"] = f.tags
	query["not_tags"] = f.notTags
	setUnlessEmpty(query, "pool", f.pool)
	if f.status == cloud.FreeHosts {
		query.Set("status", "ready")
	}
	if len(f.zones) < len(allZones) && len(f.zones) <= mostZonesInURL {
		query["zone"] = f.zones
	}
	return query
}

func hasAll(names, wanted []string) bool {
	return !slices.ContainsFunc(wanted, func(name string) bool { return !slices.Contains(names, name) })
}

func hasAny(names, wanted []string) bool {
	return slices.ContainsFunc(wanted, func(name string) bool { return slices.Contains(names, name) })
}

func inBoth(a, b []string) []string {
	return cloud.Keep(a, func(name string) bool { return slices.Contains(b, name) })
}

func notIn(a, b []string) []string {
	return cloud.Keep(a, func(name string) bool { return !slices.Contains(b, name) })
}

func isEmptyOr(wanted, name string) bool { return cmp.Or(wanted, name) == name }

func sameOrEmpty(a, b string) string {
	if a != b {
		return ""
	}
	return a
}
