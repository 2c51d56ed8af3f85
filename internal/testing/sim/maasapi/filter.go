package maasapi

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

// test says whether a host meets one constraint.
type test func(*sim.Host) bool

// constraint turns a parameter's values into a test, or refuses them.
type constraint func(c *call, key string, values []string) (test, *reply)

// sharedConstraints are those that both list and allocate take.
var sharedConstraints = map[string]constraint{
	"zone":         known("zone", (*call).zoneNames, anyOf(zoneOf)),
	"not_in_zone":  known("zone", (*call).zoneNames, not(anyOf(zoneOf))),
	"pool":         known("pool", (*call).poolNames, anyOf(ofHost(poolOf))),
	"not_in_pool":  known("pool", (*call).poolNames, not(anyOf(ofHost(poolOf)))),
	"pod":          anyOf(podName),
	"not_pod":      not(anyOf(podName)),
	"pod_type":     anyOf(podType),
	"not_pod_type": not(anyOf(podType)),
	"cpu_count":    atLeast("Invalid CPU count: number required.", func(h *sim.Host) int64 { return h.Cores }),
	"mem":          atLeast("Invalid memory: number of MiB required.", func(h *sim.Host) int64 { return h.MemMiB }),
	"tags":         withTags,
	"not_tags":     withoutTags,
	"arch":         withArch,
	"storage":      withStorage,
	"interfaces":   withInterfaces,
	"subnets":      withSubnets,
}

var listConstraints = map[string]constraint{
	"id":         anyOf(idOf),
	"hostname":   anyOf(nameOf),
	"agent_name": anyOf((*call).agentName),
	"owner":      anyOf(ofHost(owner)),
	"status":     withStatus,
}

var allocateConstraints = map[string]constraint{
	"system_id": anyOf(idOf),
	"name": anyOf(func(c *call, h *sim.Host) string {
		if strings.Contains(c.form.Get("name"), ".") {
			return h.Name + ".maas"
		}
		return h.Name
	}),
	"agent_name": ignored, "comment": ignored, "dry_run": ignored, "verbose": ignored,
}

// filter returns the test that the whole form amounts to, or its refusal.
func (c *call) filter(own map[string]constraint) (test, *reply) {
	var tests []test
	for _, key := range slices.Sorted(maps.Keys(c.form)) {
		parse := own[key]
		if parse == nil {
			parse = sharedConstraints[key]
		}
		if parse == nil {
			return nil, new(badField(key, "No such constraint."))
		}
		t, refusal := parse(c, key, c.form[key])
		if refusal != nil {
			return nil, refusal
		}
		tests = append(tests, t)
	}
	return func(h *sim.Host) bool {
		return !slices.ContainsFunc(tests, func(t test) bool { return !t(h) })
	}, nil
}

func idOf(_ *call, h *sim.Host) string   { return h.ID }
func nameOf(_ *call, h *sim.Host) string { return h.Name }
func zoneOf(_ *call, h *sim.Host) string { return h.Zone }

func ofHost(of func(*sim.Host) string) func(*call, *sim.Host) string {
	return func(_ *call, h *sim.Host) string { return of(h) }
}

func ignored(*call, string, []string) (test, *reply) {
	return func(*sim.Host) bool { return true }, nil
}

func anyOf(of func(*call, *sim.Host) string) constraint {
	return func(c *call, _ string, values []string) (test, *reply) {
		sorted := slices.Sorted(slices.Values(values))
		return func(h *sim.Host) bool {
			_, found := slices.BinarySearch(sorted, of(c, h))
			return found
		}, nil
	}
}

func not(inner constraint) constraint {
	return func(c *call, key string, values []string) (test, *reply) {
		t, refusal := inner(c, key, values)
		return func(h *sim.Host) bool { return !t(h) }, refusal
	}
}

func known(noun string, names func(*call) []string, inner constraint) constraint {
	return func(c *call, key string, values []string) (test, *reply) {
		if unknown := missing(values, names(c)); len(unknown) > 0 {
			return nil, new(badField(key, "No such %s(s): %s.", noun, strings.Join(unknown, ", ")))
		}
		return inner(c, key, values)
	}
}

// missing returns the wanted names that are not among those had.
func missing(wanted, had []string) []string {
	return slices.DeleteFunc(slices.Clone(wanted), func(name string) bool { return slices.Contains(had, name) })
}

func hasAll(had, wanted []string) bool {
	return !slices.ContainsFunc(wanted, func(name string) bool { return !slices.Contains(had, name) })
}

func atLeast(complaint string, of func(*sim.Host) int64) constraint {
	return func(_ *call, key string, values []string) (test, *reply) {
		least, err := strconv.ParseFloat(values[0], 64)
		if err != nil {
			return nil, new(badField(key, "%s", complaint))
		}
		return func(h *sim.Host) bool { return float64(of(h)) >= least }, nil
	}
}

func splitTags(values []string) []string {
	return strings.Fields(strings.ReplaceAll(strings.Join(values, " "), ",", " "))
}

func withTags(c *call, key string, values []string) (test, *reply) {
	tags := splitTags(values)
	if unknown := missing(tags, c.tagNames()); len(unknown) > 0 {
		return nil, new(badField(key, "No such tag(s): '%s'.", strings.Join(unknown, "', '")))
	}
	return func(h *sim.Host) bool { return hasAll(h.Tags, tags) }, nil
}

// withoutTags neither splits at commas nor minds a tag that does not exist.
func withoutTags(_ *call, _ string, tags []string) (test, *reply) {
	return func(h *sim.Host) bool {
		return !slices.ContainsFunc(tags, func(tag string) bool { return slices.Contains(h.Tags, tag) })
	}, nil
}

// withArch takes any of the architectures.
func withArch(c *call, key string, values []string) (test, *reply) {
	var wanted []string
	for _, value := range values {
		wanted = append(wanted, strings.TrimSuffix(value, "/generic"))
	}
	if !hasAll(c.archNames(), wanted) {
		return nil, new(badField(key, "Architecture not recognised."))
	}
	return func(h *sim.Host) bool { return slices.Contains(wanted, arch(h)) }, nil
}

func withStatus(c *call, key string, values []string) (test, *reply) {
	var wanted []Status
	for _, value := range values {
		i := slices.IndexFunc(statusNames, func(s struct{ name, filter string }) bool { return s.filter == value })
		if i < 0 {
			return nil, new(badField(key, "Select a valid choice. %s is not one of the available choices.", value))
		}
		wanted = append(wanted, Status(i))
	}
	return func(h *sim.Host) bool { return slices.Contains(wanted, c.status(h)) }, nil
}

var storagePattern = regexp.MustCompile(`^(?:[a-zA-Z0-9]+:)?([0-9.]+)(?:\(([^)]+)\))?$`)

// withStorage takes one disk, in GB of 1000^3 bytes. Every disk is tagged ssd.
func withStorage(_ *call, key string, values []string) (test, *reply) {
	match := storagePattern.FindStringSubmatch(values[0])
	if match == nil {
		return nil, new(badField(key, "Malformed storage constraint, %q.", values[0]))
	}
	gb, _ := strconv.ParseFloat(match[1], 64)
	return func(h *sim.Host) bool {
		return h.DiskGB*gigabyte >= int64(gb*gigabyte) && (match[2] == "" || match[2] == "ssd")
	}, nil
}

// withInterfaces asks for one interface per label. So not_space does not keep a
// host out of a space: any interface that is elsewhere satisfies it.
func withInterfaces(c *call, key string, values []string) (test, *reply) {
	var tests []test
	for labelled := range strings.SplitSeq(values[0], ";") {
		_, term, _ := strings.Cut(labelled, ":")
		name, space, _ := strings.Cut(term, "=")
		if name != "space" && name != "not_space" {
			return nil, new(badField(key, "Unknown interfaces constraint: '%s", name))
		}
		// A number is taken for the ID of a space, never its name.
		if _, err := strconv.Atoi(space); err == nil || !slices.Contains(c.spaceNames(), space) {
			return nil, new(notFound("Space"))
		}
		tests = append(tests, func(h *sim.Host) bool {
			return slices.ContainsFunc(spacesOf(h), func(s string) bool { return (s == space) == (name == "space") })
		})
	}
	return func(h *sim.Host) bool {
		return !slices.ContainsFunc(tests, func(t test) bool { return !t(h) })
	}, nil
}

// withSubnets knows subnets only by space, since each space has one.
func withSubnets(c *call, key string, values []string) (test, *reply) {
	var spaces []string
	for _, value := range values {
		space, ok := strings.CutPrefix(value, "space:")
		if !ok || !slices.Contains(c.spaceNames(), space) {
			return nil, new(badField(key, "No matching subnets found."))
		}
		spaces = append(spaces, space)
	}
	return func(h *sim.Host) bool { return hasAll(spacesOf(h), spaces) }, nil
}
