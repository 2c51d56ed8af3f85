package openstack

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// listAll returns the items under key on every page, or an error. It starts over
// if the item that ended a page is removed before the next page is read.
func listAll[T any](ctx context.Context, c *client, r request, key string) (items []T, err error) {
	for range 3 {
		items, err = readPages[T](ctx, c, r, key)
		if status := refusalOf(err).status; len(items) == 0 || status != http.StatusBadRequest && status != http.StatusNotFound {
			break
		}
	}
	if err != nil && len(items) > 0 {
		return nil, &cloud.Error{Kind: laterPageKind(err), Err: unsent(err)}
	}
	return items, err
}

// laterPageKind keeps a page that was refused from passing for a wrong configuration.
func laterPageKind(err error) cloud.ErrorKind {
	if kind := cloud.KindOf(err); kind != cloud.Invalid {
		return kind
	}
	return cloud.Transient
}

// readPages returns what it has read so far beside an error. It takes only the
// marker from each link: behind a proxy, links often name a host that is out of reach.
func readPages[T any](ctx context.Context, c *client, r request, key string) (items []T, err error) {
	query := url.Values{}
	maps.Copy(query, r.query)
	for seen := map[string]bool{}; ; {
		var body map[string]json.RawMessage
		r.method, r.query, r.reply = http.MethodGet, query, &body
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
		link, err := url.Parse(next)
		if err != nil || link.Query().Get("marker") == "" || seen[link.Query().Get("marker")] {
			return nil, cloud.Errorf(cloud.Transient, "cannot %s: the link to the next page leads nowhere new", r.what)
		}
		marker := link.Query().Get("marker")
		seen[marker] = true
		query.Set("marker", marker)
	}
}

// nextLink reads both Glance's form and that of the other services.
func nextLink(body map[string]json.RawMessage, key string) (href string) {
	if json.Unmarshal(body["next"], &href) == nil {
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
