package bundle

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/zoned/terraform-provider-zoned/internal/constraints"
)

// imageNames are the two ways in which a bundle, an application or a machine names what to boot.
type imageNames struct{ base, series value }

func (n imageNames) isEmpty() bool { return isBlank(n.base) && isBlank(n.series) }

func isBlank(v value) bool {
	return v.isNull() || (len(v.node.Content) == 0 && strings.TrimSpace(v.node.Value) == "")
}

// overlaid lets an overlay's series replace an earlier base, and the reverse. A blank one clears only itself.
func (n imageNames) overlaid(later imageNames) imageNames {
	if !later.isEmpty() {
		return later
	}
	return imageNames{base: cmp.Or(later.base, n.base), series: cmp.Or(later.series, n.series)}
}

// resolve returns the image, or "" if none is named. In errors, owner says whose names they are.
func (n imageNames) resolve(owner string, rules Rules) (string, error) {
	base, err := n.base.word("the base of " + owner)
	if err != nil {
		return "", err
	}
	series, err := n.series.word("the series of " + owner)
	if err != nil {
		return "", err
	}
	if series == kubernetes {
		return "", refuseKubernetes(n.series)
	}
	if base != "" && series != "" && rules.Release(base) != rules.Release(series) {
		return "", n.series.refuse("%s has the series %.40q and the base %.40q, which differ; keep one", owner, series, base)
	}
	return cmp.Or(base, series), nil
}

// seriesInURL matches the likes of cs:~user/xenial/mysql-58 and ch:amd64/jammy/mysql.
var seriesInURL = regexp.MustCompile(`^(?:cs|ch|local):(?:[^/]+/)*([a-z][a-z0-9]*)/[^/]+$`)

// resolveImage returns the application's own image, which older bundles give in the charm's URL.
func (a *application) resolveImage(rules Rules) (string, error) {
	if !a.image.isEmpty() {
		return a.image.resolve("the application "+a.name, rules)
	}
	url, err := a.charm.word(a.its("charm"))
	match := seriesInURL.FindStringSubmatch(url)
	if err != nil || match == nil || isArch(match[1]) {
		return "", err
	}
	if match[1] == kubernetes {
		return "", refuseKubernetes(a.charm)
	}
	return match[1], nil
}

// newMachineImage is resolveImage for a machine that will boot the result. What stands in a URL where a
// series would may be a folder, so it must be a known release.
func (a *application) newMachineImage(rules Rules) (string, error) {
	image, err := a.resolveImage(rules)
	if isFromURL := a.image.isEmpty() && image != ""; isFromURL && rules.Release(image) == "" {
		return "", a.charm.refuse("%s has the series %.40q, which is not a known release; "+
			"give the application a base or series", a.its("charm"), image)
	}
	return image, err
}

// checkReleases refuses a unit whose application names one release, directly on a machine of another,
// which Juju cannot deploy. A machine whose release is not known is held to that of its first such unit.
func checkReleases(b *bundle, placed *layout, members map[string]Member, rules Rules) error {
	type need struct{ release, application string }
	firstNeed := map[string]need{}
	for _, name := range sortedKeys(placed.machinesOf) {
		if !slices.Contains(placed.inContainer[name], false) {
			continue
		}
		app := b.applications[name]
		image, err := app.resolveImage(rules)
		if err != nil {
			return err
		}
		release := rules.Release(image)
		for unit, key := range placed.machinesOf[name] {
			if release == "" || placed.inContainer[name][unit] {
				continue
			}
			const refusal = `the application %s needs %s, and is placed on the machine %s, which %s; ` +
				`make them agree, or place it in a container with "lxd:"`
			if has := rules.Release(members[key].Image); has != "" && has != release {
				return app.imageSource().refuse(refusal, name, release, key, "has "+has)
			}
			first := cmp.Or(firstNeed[key], need{release: release, application: name})
			if first.release != release {
				return app.imageSource().refuse(refusal, name, release, key,
					"needs "+first.release+" for the application "+first.application)
			}
			firstNeed[key] = first
		}
	}
	return nil
}

// imageSource returns the setting that resolveImage takes the image from.
func (a *application) imageSource() value {
	switch {
	case !isBlank(a.image.base):
		return a.image.base
	case !isBlank(a.image.series):
		return a.image.series
	default:
		return a.charm
	}
}

func isArch(name string) bool {
	_, err := constraints.ParseArch(name)
	return err == nil
}
