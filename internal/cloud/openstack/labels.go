package openstack

import (
	"context"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

const (
	// maxLabels is what the marks leave of Nova's default quota of metadata items.
	maxLabels      = 128 - maxMarks
	maxLabelLength = 255
)

var validLabelKey = regexp.MustCompile(`^[a-zA-Z0-9_:. -]{1,255}$`)

// CheckLabels implements cloud.Driver.
func (d *Driver) CheckLabels(labels cloud.Labels) error {
	if len(labels) > maxLabels {
		return cloud.Invalidf(cloud.FieldLabels,
			"there are %d labels, and a server has room for %d beside its marks", len(labels), maxLabels)
	}
	spellings := map[string]string{} // by the key as Nova's database compares it
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if problem := labelProblem(key, labels[key]); problem != "" {
			return cloud.Invalidf(cloud.FieldLabels, "the label %q %s", key, problem)
		}
		folded := strings.TrimRight(strings.ToLower(key), " ")
		if other, taken := spellings[folded]; taken {
			return cloud.Invalidf(cloud.FieldLabels,
				"Nova's database cannot tell the labels %q and %q apart; rename one", other, key)
		}
		spellings[folded] = key
	}
	return nil
}

// labelProblem says what is wrong with a label, or returns "".
func labelProblem(key, value string) string {
	switch {
	case !validLabelKey.MatchString(key):
		return "is not a valid metadata key; use 1 to 255 letters, digits, spaces and - _ : ."
	case key == "." || key == "..":
		return "could never be removed, as its key becomes part of a URL; rename it"
	case isMark(key):
		return "starts with " + markPrefix + ", which is kept for the provider's marks; rename it"
	case utf8.RuneCountInString(value) > maxLabelLength:
		return "has a value of more than 255 characters; shorten it"
	case strings.ContainsFunc(value, func(r rune) bool { return r > 0xffff }):
		// Nova accepts such a server, and then leaves it in BUILD for good.
		return "has an emoji or another character that Nova's database cannot store; remove it"
	default:
		return ""
	}
}

// Relabel implements cloud.Driver. A server that is building, failed or shelved
// takes no change, which is reported as Transient without waiting.
func (d *Driver) Relabel(ctx context.Context, machines []cloud.Machine, set cloud.Labels, remove []string) []error {
	invalid := d.CheckLabels(set)
	return cloud.Each(machines, batchWidth, func(m cloud.Machine) error {
		if invalid != nil {
			return invalid
		}
		err := d.relabel(ctx, m, set, remove)
		if refusalOf(err).status == http.StatusConflict && cloud.KindOf(err) == cloud.Invalid {
			return cloud.Errorf(cloud.Transient, "%w; apply again once it is running or shut off", err)
		}
		return err
	})
}

// relabel removes before it sets. Nova ignores case when it removes a key, so
// removing "Team" would also remove a "team" that had just been set.
func (d *Driver) relabel(ctx context.Context, m cloud.Machine, set cloud.Labels, remove []string) error {
	for _, key := range remove {
		if _, present := m.Labels[key]; !present || labelProblem(key, "") != "" {
			continue
		}
		if err := d.removeFromServer(ctx, m.ID, metadataPart, key); err != nil {
			return err
		}
	}
	if len(set) == 0 {
		return nil
	}
	err := d.setMetadata(ctx, m.ID, set)
	if notFound(err) {
		return nil
	}
	return err
}

// serverPart is a collection below a server's path.
type serverPart string

const (
	metadataPart serverPart = "metadata"
	tagsPart     serverPart = "tags"
)

// removeFromServer removes a tag, or an item of metadata by its key. One that is gone is a success.
func (d *Driver) removeFromServer(ctx context.Context, id string, part serverPart, name string) error {
	err := d.doOnServer(ctx, id, request{
		what:    "remove " + name + " from the " + string(part) + " of server " + id,
		service: nova,
		method:  http.MethodDelete,
		path:    serverPath(id, string(part), name),
	})
	if notFound(err) {
		return nil
	}
	return err
}

type metadataBody struct {
	Metadata map[string]string `json:"metadata"`
}

// setMetadata leaves the server's other items as they are.
func (d *Driver) setMetadata(ctx context.Context, id string, items map[string]string) error {
	return d.doOnServer(ctx, id, request{
		what:    "label server " + id,
		service: nova,
		method:  http.MethodPost,
		path:    serverPath(id, string(metadataPart)),
		body:    metadataBody{Metadata: items},
	})
}
