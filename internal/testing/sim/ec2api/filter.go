package ec2api

import (
	"cmp"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	maxFilterValues = 200
	maxFilterLength = 255
)

// fields maps the filters that an action takes to an item's values for them.
// The entry "tag:" serves every tag filter, and is given the tag's key.
type fields[T any] map[string]func(item T, tagKey string) []string

func one(value string) []string { return []string{value} }

// filtered returns the items that pass all of the request's filters.
func filtered[T any](c *call, items []T, known fields[T]) ([]T, *apiError) {
	items = slices.Clone(items)
	total := 0
	for _, prefix := range c.members("Filter", "Name") {
		name := c.get(prefix + "Name")
		values := c.list(prefix + "Value")
		total += len(values)
		if total > maxFilterValues || slices.ContainsFunc(values, func(v string) bool { return len(v) > maxFilterLength }) {
			return nil, refuse("FilterLimitExceeded",
				"The maximum number of filter values specified on a single call is 200, of 255 characters each")
		}
		field := known[name]
		tagKey, isTag := strings.CutPrefix(name, "tag:")
		if isTag {
			field = known["tag:"]
		}
		if field == nil || len(values) == 0 {
			return nil, refuse("InvalidParameterValue", "The filter '%s' is invalid", name)
		}
		matches := matcher(values)
		items = slices.DeleteFunc(items, func(item T) bool { return !slices.ContainsFunc(field(item, tagKey), matches) })
	}
	return items, nil
}

// matcher matches any of the values, in which * and ? are wildcards unless
// escaped with a backslash.
func matcher(values []string) func(string) bool {
	exact := make(map[string]bool, len(values))
	var patterns []string
	for _, value := range values {
		if strings.ContainsAny(value, `*?\`) {
			patterns = append(patterns, wildcardPattern(value))
		} else {
			exact[value] = true
		}
	}
	if len(patterns) == 0 {
		return func(s string) bool { return exact[s] }
	}
	wild := regexp.MustCompile(`(?s)^(?:` + strings.Join(patterns, "|") + `)$`)
	return func(s string) bool { return exact[s] || wild.MatchString(s) }
}

func wildcardPattern(value string) string {
	var pattern strings.Builder
	escaped := false
	for _, r := range value {
		switch {
		case escaped || !strings.ContainsRune(`*?\`, r):
			pattern.WriteString(regexp.QuoteMeta(string(r)))
		case r == '*':
			pattern.WriteString(".*")
		case r == '?':
			pattern.WriteString(".?")
		}
		escaped = !escaped && r == '\\'
	}
	return pattern.String()
}

// page cuts out the requested page of items that are sorted by a positive
// position, and writes the next token. Since a token is a position, an item that
// comes or goes between pages displaces no other.
func page[T any](c *call, items []T, most int, position func(T) int) ([]T, *apiError) {
	size := c.number("MaxResults")
	if c.has("MaxResults") && (size < 5 || size > most) {
		return nil, refuse("InvalidParameterValue",
			"Value ( %d ) for parameter maxResults is invalid. Expecting a value from 5 to %d.", size, most)
	}
	size = min(cmp.Or(size, most), cmp.Or(c.world.PageSize, most))
	after := c.number("NextToken")
	if c.has("NextToken") && after <= 0 {
		return nil, refuse("InvalidPaginationToken", "The pagination token is not valid.")
	}
	items = slices.DeleteFunc(items, func(item T) bool { return position(item) <= after })
	if len(items) > size {
		items = items[:size]
		c.out.text("nextToken", strconv.Itoa(position(items[size-1])))
	}
	return shuffled(items), nil
}

// filteredPage filters and pages a list that does not change between pages.
func filteredPage[T comparable](c *call, all []T, most int, known fields[T]) ([]T, *apiError) {
	items, err := filtered(c, all, known)
	if err != nil {
		return nil, err
	}
	return page(c, items, most, func(item T) int { return slices.Index(all, item) + 1 })
}

func shuffled[T any](items []T) []T {
	rand.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	return items
}
