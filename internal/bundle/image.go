package bundle

import (
	"cmp"
	"regexp"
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

func isArch(name string) bool {
	_, err := constraints.ParseArch(name)
	return err == nil
}
