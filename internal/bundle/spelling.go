package bundle

import (
	"regexp"
	"slices"
	"strings"
)

// This file refuses slips that Juju passes over, and that would build other machines than were meant.

var withoutSeparators = strings.NewReplacer("-", "", "_", "", " ", "")

func looseSpelling(name string) string { return withoutSeparators.Replace(strings.ToLower(name)) }

// shortestWithTypos keeps short names such as "to" and "db" from being near every other.
const shortestWithTypos = 5

// nearlySpells reports whether written is the name, apart from case, separators, and a plural or one typo.
func nearlySpells(written, name string) bool {
	if len(written) > 2*len(name) {
		return false
	}
	a := looseSpelling(written)
	b := looseSpelling(name)
	isSameWord := strings.TrimSuffix(a, "s") == strings.TrimSuffix(b, "s")
	return isSameWord || (len(b) >= shortestWithTypos && isOneTypoApart(a, b))
}

// isOneTypoApart allows a letter that is added, dropped or changed, or two neighbours that are swapped.
func isOneTypoApart(a, b string) bool {
	for a != "" && b != "" && a[0] == b[0] {
		a = a[1:]
		b = b[1:]
	}
	for a != "" && b != "" && a[len(a)-1] == b[len(b)-1] {
		a = a[:len(a)-1]
		b = b[:len(b)-1]
	}
	isSwap := len(a) == 2 && len(b) == 2 && a[0] == b[1] && a[1] == b[0]
	return isSwap || (len(a) <= 1 && len(b) <= 1)
}

// checkSpelling refuses a key that nearly spells one of the names.
func (m mapping) checkSpelling(names []string) error {
	for _, written := range sortedKeys(m) {
		if slices.Contains(names, written) {
			continue
		}
		near := slices.IndexFunc(names, func(name string) bool { return nearlySpells(written, name) })
		if near >= 0 {
			return m[written].key.refuse("%q is not a key of a bundle; write %q", written, names[near])
		}
	}
	return nil
}

// unreadSections are the other top-level keys that bundles commonly have.
var unreadSections = []string{
	"description", "docs", "issues", "name", "relations", "saas", "source", "tags", "variables", "website",
}

// checkTopLevel refuses a misspelt section, and an application that is outside "applications".
// A key that holds an anchor may have any name, since that is how bundles declare variables.
func (b *bundle) checkTopLevel(top mapping) error {
	unknown := mapping{}
	for name, e := range top {
		isSection := slices.Contains(sections, name) || slices.Contains(unreadSections, name)
		if !isSection && e.value.node.Anchor == "" {
			unknown[name] = e
		}
	}
	if err := unknown.checkSpelling(sections); err != nil {
		return err
	}
	for _, name := range sortedKeys(unknown) {
		body := unknown[name].value
		namesApplication := b.applications[name] != nil && (body.isNull() || body.isMap())
		if namesApplication || body.hasKey("charm") || body.hasKey("num_units") {
			return unknown[name].key.refuse(`this is an application at the top level, where it has no effect; ` +
				`indent it under "applications"`)
		}
	}
	return nil
}

// siblingSuffix is what tells apart the likes of osd-a and osd-b, or web1 and web2.
var siblingSuffix = regexp.MustCompile(`(-?[0-9]+|-[a-z])$`)

// checkIdleRemoval refuses to remove an application that never was, if its name nearly spells one that the
// section does not mention. Other such removals pass, as in Juju, since one overlay may serve several bundles.
func (b *bundle) checkIdleRemoval(name string, section mapping) error {
	if b.removed[name] {
		return nil
	}
	key := section[name].key
	meant := ""
	for other := range b.applications {
		*key.from.valuesLeft--
		if _, isMentioned := section[other]; isMentioned || !nearlySpells(name, other) {
			continue
		}
		areSiblings := siblingSuffix.ReplaceAllString(name, "") == siblingSuffix.ReplaceAllString(other, "")
		if !areSiblings {
			meant = max(meant, other)
		}
	}
	if meant == "" {
		return key.spend()
	}
	return key.refuse("the overlay removes the application %q, which the bundle does not have, and which nearly "+
		"spells %q; correct the name, or drop the line", name, meant)
}
