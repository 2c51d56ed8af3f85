package openstack

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/constraints"
)

type imageQuery struct{ text, arch, virtType string }

func (d *Driver) image(ctx context.Context, v constraints.Value) (image, error) {
	query := imageQuery{text: v.ImageID, arch: v.Arch, virtType: v.VirtType}
	found, err := d.images.Get(ctx, query, func() (image, error) {
		candidates, err := d.findImages(ctx, query.text)
		if err != nil {
			return image{}, err
		}
		if len(candidates) == 0 {
			return image{}, d.noSuchImage(ctx, query.text)
		}
		return query.pick(candidates)
	})
	return found, cloud.Classified(err)
}

var uuidPattern = regexp.MustCompile(`^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$`)

// findImages tries the text as an ID, and then as an Ubuntu release or a name.
func (d *Driver) findImages(ctx context.Context, text string) ([]image, error) {
	if text == "" {
		return nil, nil
	}
	if uuidPattern.MatchString(text) {
		found, err := d.getImage(ctx, text)
		if refusalOf(err).status != http.StatusNotFound {
			return []image{found}, err
		}
	}
	if release, isRelease := cloud.UbuntuRelease(text); isRelease {
		return d.findRelease(ctx, text, release)
	}
	found, err := d.imagesNamed(ctx, text, url.Values{})
	if err != nil || len(found) > 0 {
		return found, err
	}
	// The OpenStack CLI also takes the name of an image that the operator has hidden from lists.
	return d.imagesNamed(ctx, text, url.Values{"os_hidden": {"true"}})
}

func (d *Driver) getImage(ctx context.Context, id string) (image, error) {
	var found image
	err := d.api.do(ctx, request{
		what:       "read image " + id,
		service:    glance,
		method:     http.MethodGet,
		path:       "images/" + url.PathEscape(id),
		reply:      &found,
		checkReply: requireComplete(&found),
	})
	return found, err
}

// imagesNamed adds the name to the query. Glance itself ignores case.
func (d *Driver) imagesNamed(ctx context.Context, name string, query url.Values) ([]image, error) {
	maps.Copy(query, nameQuery(name))
	found, err := d.listImages(ctx, query)
	return cloud.Keep(found, func(i image) bool { return i.Name == name }), err
}

// nameQuery gives an operator, or Glance would take the part of a name before a colon for one.
func nameQuery(name string) url.Values { return url.Values{"name": {"eq:" + name}} }

// findRelease looks by name, in any case, and then by properties. It passes over snapshots.
func (d *Driver) findRelease(ctx context.Context, text string, release cloud.Release) ([]image, error) {
	var queries []url.Values
	for _, name := range slices.Compact([]string{release.Series, text}) {
		queries = append(queries, nameQuery(name))
	}
	queries = append(queries, url.Values{"os_distro": {"ubuntu"}, "os_version": {release.Version}})

	var snapshots []image
	for _, query := range queries {
		found, err := d.listImages(ctx, query)
		stock := cloud.Keep(found, func(i image) bool { return !i.isSnapshot() })
		for i := range stock {
			stock[i].preferredTo = snapshots
		}
		if err != nil || len(stock) > 0 {
			return stock, err
		}
		snapshots = append(snapshots, found...)
	}
	if len(snapshots) > 0 {
		return nil, cloud.Invalidf(constraints.ImageID,
			"only snapshots of servers match %q (%s), and they may hold those servers' data; "+
				"upload a stock image or, to boot a snapshot, give its ID: %s", text, namesOf(snapshots), idsOf(snapshots))
	}
	return nil, nil
}

func (d *Driver) listImages(ctx context.Context, query url.Values) ([]image, error) {
	query.Set("limit", "1000") // Glance's default is 25.
	r := request{what: "list images", service: glance, path: "images", query: query}
	return listAll[image](ctx, d.api, r, "images")
}

func (d *Driver) noSuchImage(ctx context.Context, text string) error {
	images, err := d.listImages(ctx, url.Values{})
	if err != nil {
		return err
	}
	offered := namesOf(cloud.Keep(images, image.active))
	if text == "" {
		return cloud.Invalidf(constraints.ImageID, "OpenStack has no default image; set image to one of %s", offered)
	}
	// A cloud that refuses this list only loses the hint.
	if published, _ := d.imagesNamed(ctx, text, url.Values{"visibility": {"community"}}); len(published) > 0 {
		return cloud.Invalidf(constraints.ImageID,
			"%q is a community image, which any project can publish; if you trust it, use its ID: %s",
			text, idsOf(published))
	}
	return cloud.Invalidf(constraints.ImageID, "the project has no image %q%s; it has %s",
		text, explainImageForm(text), offered)
}

// jujuSeries matches Juju's series for systems other than Ubuntu.
var jujuSeries = regexp.MustCompile(`^(centos\d+|win\d+\w*|opensuseleap|genericlinux)$`)

// explainImageForm returns a clause about a text that is not meant as an image's name, or "".
func explainImageForm(text string) string {
	version := strings.TrimLeft(strings.TrimPrefix(strings.ToLower(text), "ubuntu"), "/:- ")
	_, isVersion := cloud.UbuntuRelease("ubuntu@" + version)
	release, isRelease := cloud.UbuntuRelease(text)
	switch {
	case isRelease:
		return fmt.Sprintf(", and none with the properties os_distro=ubuntu and os_version=%s, "+
			"so give the name or ID of its image of that release", release.Version)
	case isVersion:
		return "; for that release of Ubuntu, write ubuntu@" + version
	case jujuSeries.MatchString(text):
		return "; that is a Juju series, and only Ubuntu's are matched to images, so give an image's name or ID"
	case strings.Contains(text, "="):
		return "; an image cannot be chosen by its properties, so give its name or ID"
	default:
		return ""
	}
}
