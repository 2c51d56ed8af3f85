package openstack

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// maxListTries is how many times one list is begun.
const maxListTries = 3

// item is something that a service lists.
type item interface {
	// complete reports whether it has the fields that the driver cannot do without.
	complete() bool
}

// listAll returns the items under key on every page, or an error. It starts over
// if the item that ended a page is removed before the next page is read.
func listAll[T item](ctx context.Context, c *client, r request, key string) ([]T, error) {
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
func readPages[T item](ctx context.Context, c *client, r request, key string) (items []T, err error) {
	query := url.Values{}
	maps.Copy(query, r.query)
	r.query = query
	var pager cloud.Pager
	for {
		page, next, err := readPage[T](ctx, c, r, key)
		if err != nil {
			return items, err
		}
		items = append(items, page...)
		if next == "" || len(page) == 0 {
			return items, nil
		}
		marker := markerOf(next)
		if err := pager.Turn(len(page), marker); err != nil {
			return nil, cloud.Errorf(cloud.Transient, "cannot %s: %w", r.what, err)
		}
		query.Set("marker", marker)
	}
}

// readPage returns the items under key on one page, and the link to the next page.
func readPage[T item](ctx context.Context, c *client, r request, key string) (page []T, next string, err error) {
	r.method = http.MethodGet
	r.lists = true
	read := func() error {
		var body map[string]json.RawMessage
		r.reply = &body
		r.checkReply = func() (err error) {
			next = nextLink(body, key)
			page, err = decodeItems[T](body[key], key)
			return err
		}
		return c.once(ctx, ctx, r)
	}
	if r.impatient {
		err = read()
	} else {
		err = cloud.Retry(ctx, read)
	}
	return page, next, err
}

func decodeItems[T item](list json.RawMessage, key string) ([]T, error) {
	var items []T
	if err := json.Unmarshal(list, &items); err != nil || items == nil {
		return nil, fmt.Errorf("the reply has no list of %s", key)
	}
	for _, listed := range items {
		if !listed.complete() {
			return nil, fmt.Errorf("the reply lists %s with fields missing", key)
		}
	}
	return items, cloud.CheckItemCount(len(items))
}

// requireComplete makes a request's checkReply, for a reply that holds one item.
func requireComplete[T item](reply *T) func() error {
	return func() error {
		if !(*reply).complete() {
			return errors.New("the reply has fields missing")
		}
		return nil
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
