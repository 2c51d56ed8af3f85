package maas

import (
	"cmp"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// The stored form of the marks, which later releases must still read.
const (
	// agentPrefix keeps a group's name apart from what other tools put in agent_name.
	agentPrefix = "zoned:"

	markPrefix  = "zoned-"
	markGroup   = markPrefix + "group"
	markGroupID = markPrefix + "id"
	markKey     = markPrefix + "key"
	markSpec    = markPrefix + "spec"
	markTrigger = markPrefix + "trigger"
	markSerial  = markPrefix + "serial"
)

// agentName is the one mark that allocate itself sets.
func agentName(group string) string { return agentPrefix + group }

// annotations are a machine's workload annotations: the marks and the labels.
type annotations map[string]string

func annotate(marks cloud.Marks, serial string, labels cloud.Labels) annotations {
	a := annotations{}
	maps.Copy(a, labels)
	maps.Copy(a, annotations{
		markGroup: marks.Group, markGroupID: marks.GroupID, markKey: marks.Key,
		markSpec: marks.Spec, markTrigger: marks.Trigger, markSerial: serial,
	})
	maps.DeleteFunc(a, func(_, value string) bool { return value == "" })
	return a
}

// form is the body that sets the annotations, and deletes the empty ones.
func (a annotations) form() url.Values {
	form := url.Values{}
	for key, value := range a {
		form.Set(key, value)
	}
	return form
}

func (n node) marks() cloud.Marks {
	a := n.Annotations
	return cloud.Marks{
		Group: cmp.Or(a[markGroup], n.agentGroup), GroupID: a[markGroupID],
		Key: a[markKey], Spec: a[markSpec], Trigger: a[markTrigger],
	}
}

func (n node) serial() string { return n.Annotations[markSerial] }

func (n node) labels() cloud.Labels {
	labels := cloud.Labels{}
	for key, value := range n.Annotations {
		if !strings.HasPrefix(key, markPrefix) {
			labels[key] = value
		}
	}
	return labels
}

// The length is checked apart, since a counted repeat of these classes would add
// 10 MB and tens of milliseconds to every start of the provider.
var labelKey = regexp.MustCompile(`^[\pL\pN_.-]+$`)

// CheckLabels implements cloud.Driver.
func (d *Driver) CheckLabels(labels cloud.Labels) error {
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		switch value := labels[key]; {
		case !labelKey.MatchString(key) || utf8.RuneCountInString(key) > 255:
			return cloud.Invalidf(cloud.FieldLabels, "MAAS cannot store the label %q; use 1 to 255 letters, digits, dots, hyphens and underscores", key)
		case strings.HasPrefix(key, markPrefix):
			return cloud.Invalidf(cloud.FieldLabels, "the label %q begins with %q, which is kept for the marks that tie a machine to its group; rename it", key, markPrefix)
		case key == "op" || strings.HasPrefix(key, "oauth_"):
			return cloud.Invalidf(cloud.FieldLabels, "MAAS would take the label %q for a parameter of the request; rename it", key)
		case value == "":
			return cloud.Invalidf(cloud.FieldLabels, "the label %q is empty, which to MAAS means deleting it; give it a value or leave it out", key)
		case strings.ContainsRune(value, 0):
			return cloud.Invalidf(cloud.FieldLabels, "the label %q holds a NUL character, which MAAS cannot store; remove it", key)
		}
	}
	return nil
}
