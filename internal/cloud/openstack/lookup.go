package openstack

import (
	"context"
	"net/url"
	"slices"
	"strconv"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// resource is anything that users refer to by name or ID.
type resource struct {
	ID      string `json:"id"`
	Name    string `json:"name"`
	Project string `json:"project_id"`
}

func (r resource) base() resource { return r }

func (r resource) complete() bool { return r.ID != "" }

type named interface{ base() resource }

// reference is one setting's mention of a resource.
type reference struct {
	field cloud.Field
	noun  string // for messages, as in "key pair"
	text  string // the name or ID
	// awaitable says that another resource of the same apply may yet create it.
	awaitable bool
}

// awaitable makes a reference to something that the same apply may yet create.
func awaitable(field cloud.Field, noun, text string) reference {
	return reference{field: field, noun: noun, text: text, awaitable: true}
}

// byNameOrID returns the item of that ID, or else the only one of that name.
func byNameOrID[T named](items []T, r reference) (T, error) {
	if at := slices.IndexFunc(items, func(item T) bool { return item.base().ID == r.text }); at >= 0 {
		return items[at], nil
	}
	matches := cloud.Keep(items, func(item T) bool { return item.base().Name == r.text && r.text != "" })
	var none T
	switch len(matches) {
	case 1:
		return matches[0], nil
	case 0:
		err := cloud.Invalidf(r.field, "the project has no %s %q; it has %s", r.noun, r.text, namesOf(items))
		err.Missing = r.awaitable
		return none, err
	default:
		return none, cloud.Invalidf(r.field, "more than one %s is named %q; use one of the IDs %s",
			r.noun, r.text, idsOf(matches))
	}
}

func lookUp[T named](ctx context.Context, catalog *cloud.Catalog[T], r reference) (T, error) {
	return catalog.Choose(ctx, func(items []T) (T, error) { return byNameOrID(items, r) })
}

func namesOf[T named](items []T) string {
	return choices(items, func(r resource) string {
		if r.Name == "" {
			return r.ID
		}
		return r.Name
	})
}

func idsOf[T named](items []T) string {
	return choices(items, func(r resource) string { return r.ID })
}

func choices[T named](items []T, text func(resource) string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = text(item.base())
	}
	return cloud.Choices(texts)
}

// fetchSecurityGroups lets the project's own groups hide others of the same name,
// since an administrator sees every project's "default".
func (d *Driver) fetchSecurityGroups(ctx context.Context) ([]resource, error) {
	s, err := d.api.identity(ctx)
	if err != nil {
		return nil, err
	}
	r := request{
		what:    "list security groups",
		service: neutron,
		path:    "security-groups",
		query:   url.Values{"fields": {"id", "name", "project_id"}},
	}
	groups, err := listAll[resource](ctx, d.api, r, "security_groups")
	ownNames := map[string]bool{}
	for _, g := range groups {
		if g.Project == s.projectID {
			ownNames[g.Name] = true
		}
	}
	for i, g := range groups {
		if ownNames[g.Name] && g.Project != s.projectID {
			groups[i].Name = ""
		}
	}
	return groups, err
}

type keyPairEntry struct {
	KeyPair struct{ Name string }
}

func (e keyPairEntry) complete() bool { return e.KeyPair.Name != "" }

func (d *Driver) fetchKeyPairs(ctx context.Context) ([]resource, error) {
	r := request{what: "list key pairs", service: nova, path: "os-keypairs"}
	entries, err := listAll[keyPairEntry](ctx, d.api, r, "keypairs")
	pairs := make([]resource, len(entries))
	for i, entry := range entries {
		pairs[i] = resource{ID: entry.KeyPair.Name, Name: entry.KeyPair.Name}
	}
	return pairs, err
}

type serverGroup struct {
	resource
	Members []string `json:"members"`
}

// fetchServerGroups reads until a page adds nothing, as this list has no links.
func (d *Driver) fetchServerGroups(ctx context.Context) (groups []serverGroup, err error) {
	r := request{what: "list server groups", service: nova, path: "os-server-groups"}
	var pager cloud.Pager
	for {
		r.query = url.Values{"offset": {strconv.Itoa(len(groups))}}
		page, _, err := readPage[serverGroup](ctx, d.api, r, "server_groups")
		if err != nil {
			return nil, err
		}
		beginsPage := func(g serverGroup) bool { return g.ID == page[0].ID }
		if len(page) == 0 || slices.ContainsFunc(groups, beginsPage) {
			return groups, nil
		}
		groups = append(groups, page...)
		if err := pager.Turn(len(page), page[0].ID); err != nil {
			return nil, cloud.Errorf(cloud.Transient, "cannot %s: %w", r.what, err)
		}
	}
}
