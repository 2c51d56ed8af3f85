package maas

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// maxLabelKeyLength is not part of labelKeyPattern, since a counted repeat of those
// classes would add 10 MB and tens of milliseconds to every start of the provider.
const maxLabelKeyLength = 255

var labelKeyPattern = regexp.MustCompile(`^[\pL\pN_.-]+$`)

// labels returns the node's annotations that are not marks.
func (n node) labels() cloud.Labels {
	labels := cloud.Labels{}
	for key, value := range n.Annotations {
		if !strings.HasPrefix(key, markPrefix) {
			labels[key] = value
		}
	}
	return labels
}

// CheckLabels implements cloud.Driver.
func (d *Driver) CheckLabels(labels cloud.Labels) error {
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if err := checkLabelKey(key); err != nil {
			return err
		}
		if err := checkLabelValue(key, labels[key]); err != nil {
			return err
		}
	}
	return nil
}

func checkLabelKey(key string) error {
	switch {
	case !labelKeyPattern.MatchString(key) || utf8.RuneCountInString(key) > maxLabelKeyLength:
		return cloud.Invalidf(cloud.FieldLabels,
			"MAAS cannot store the label %q; use 1 to %d letters, digits, dots, hyphens and underscores",
			key, maxLabelKeyLength)
	case strings.HasPrefix(key, markPrefix):
		return cloud.Invalidf(cloud.FieldLabels,
			"the label %q begins with %q, which is kept for the marks that tie a machine to its group; rename it",
			key, markPrefix)
	case key == "op" || strings.HasPrefix(key, "oauth_"):
		return cloud.Invalidf(cloud.FieldLabels,
			"MAAS would take the label %q for a parameter of the request; rename it", key)
	default:
		return nil
	}
}

func checkLabelValue(key, value string) error {
	switch {
	case value == "":
		return cloud.Invalidf(cloud.FieldLabels,
			"the label %q is empty, which to MAAS means deleting it; give it a value or leave it out", key)
	case strings.ContainsRune(value, 0):
		return cloud.Invalidf(cloud.FieldLabels,
			"the label %q holds a NUL character, which MAAS cannot store; remove it", key)
	default:
		return nil
	}
}
