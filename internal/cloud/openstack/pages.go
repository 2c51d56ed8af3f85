package openstack

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// maxListTries is how many times one list is begun.
const maxListTries = 3

// listAll returns the items under key on every page, or an error. It starts over
// if the item that ended a page is removed before the next page is read.
func listAll[T any](ctx context.Context, c *client, r request, key string) ([]T, error) {
	for try := 1; ; try++ {
		items, err := readPages[T](ctx, c, r, key)
		if err == nil {
			return items, nil
		}
		if len(items) == 0 {
			return nil, err
		}
		status := refusalOf(err).status
		markerVanished := status == http.StatusBadRequest || status == http.StatusNotFound
		if !markerVanished || try == maxListTries {
			return nil, &cloud.Error{Kind: laterPageKind(err), Err: withoutCause(err)}
		}
	}
}

// laterPageKind is the kind of a failure after the first page. It is never Invalid,
// since the first page has shown that the configuration is right.
func laterPageKind(err error) cloud.ErrorKind {
	if kind := cloud.KindOf(err); kind != cloud.Invalid {
		return kind
	}
	return cloud.Transient
}

// readPages reads every page once. If a request fails, it returns the items read so
// far beside the error. It takes only the marker from each link, because behind a
// proxy links often name a host that is out of reach.
func readPages[T any](ctx context.Context, c *client, r request, key string) (items []T, err error) {
	query := url.Values{}
	maps.Copy(query, r.query)
	r.method = http.MethodGet
	r.query = query
	seen := map[string]bool{}
	for {
		var body map[string]json.RawMessage
		r.reply = &body
		if err := c.do(ctx, r); err != nil {
			return items, err
		}
		var page []T
		if err := json.Unmarshal(body[key], &page); err != nil {
			return nil, cloud.Errorf(cloud.Transient, "cannot %s: the reply has no list of %s: %w", r.what, key, err)
		}
		items = append(items, page...)
		next := nextLink(body, key)
		if next == "" || len(page) == 0 {
			return items, nil
		}
		marker := markerOf(next)
		if marker == "" || seen[marker] {
			return nil, cloud.Errorf(cloud.Transient, "cannot %s: the link to the next page leads nowhere new", r.what)
		}
		seen[marker] = true
		query.Set("marker", marker)
	}
}

func markerOf(link string) string {
	parsed, err := url.Parse(link)
	if err != nil {
		return ""
	}
	return parsed.Query().Get("marker")
}

// nextLink reads both Glance's form and that of the other services.
func nextLink(body map[string]json.RawMessage, key string) string {
	var href string
	if err := json.Unmarshal(body["next"], &href); err == nil {
		return href
	}
	var links []struct{ Rel, Href string }
	_ = json.Unmarshal(body[key+"_links"], &links) // The last page has none.
	for _, link := range links {
		if link.Rel == "next" {
			return link.Href
		}
	}
	return ""
}
