package openstack

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"
	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// service is a type in Keystone's catalog.
type service string

const (
	keystone service = "identity"
	nova     service = "compute"
	glance   service = "image"
	neutron  service = "network"
	cinder   service = "block-storage"
)

// renewEarly keeps a token from running out during a build, which Nova carries
// out with the token of the create.
const renewEarly = 10 * time.Minute

// session is one login. It never changes.
type session struct {
	token     string
	renewAt   time.Time // zero if Keystone did not say when it ends
	projectID string
	admin     bool
	region    string
	endpoints map[service]string // each ends in a slash
}

type tokenBody struct {
	IssuedAt  time.Time `json:"issued_at"`
	ExpiresAt time.Time `json:"expires_at"`
	Project   tokens.Project
	Roles     []tokens.Role
	Catalog   []tokens.CatalogEntry
}

// identity returns a session for what it says of the account, waiting out an outage.
func (c *client) identity(ctx context.Context) (s *session, err error) {
	err = cloud.Retry(ctx, func() (err error) {
		s, err = c.session(ctx, nil)
		return err
	})
	return s, err
}

// session returns the current login, or makes one if that is old or is the
// rejected one. Credentials that Keystone refused are not sent again, since
// repeated failures can lock the user out.
func (c *client) session(ctx context.Context, rejected *session) (*session, error) {
	if err := c.loginTurn.Acquire(ctx, 1); err != nil {
		return nil, cloud.Classified(err)
	}
	defer c.loginTurn.Release(1)
	if c.refused != nil {
		return nil, c.refused
	}
	if s := c.current; s != nil && s != rejected && (s.renewAt.IsZero() || time.Now().Before(s.renewAt)) {
		return s, nil
	}
	s, err := c.logIn(ctx)
	if err != nil {
		if cloud.KindOf(err) == cloud.Denied {
			c.refused = err
		}
		return nil, err
	}
	c.current = s
	return s, nil
}

func (c *client) logIn(ctx context.Context) (*session, error) {
	tflog.Debug(ctx, "logging in to OpenStack", map[string]any{"auth_url": c.settings.authURL, "again": c.current != nil})
	timed, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	started := time.Now()
	result := tokens.Create(timed, c.serviceClient(keystone, c.settings.authURL, ""), c.settings.authOptions())
	if result.Err != nil {
		return nil, c.explainLogin(c.classify("log in at "+c.settings.authURL, result.Err))
	}
	var body tokenBody
	s := &session{token: result.Header.Get("X-Subject-Token")}
	if err := result.ExtractInto(&body); err != nil || s.token == "" || body.Project.ID == "" {
		return nil, cloud.Invalidf(cloud.ProviderField("auth_url"), "%s gave no token for a project; check that it is Keystone's URL", c.settings.authURL)
	}
	c.reached.Store(true)

	s.projectID = body.Project.ID
	s.admin = slices.ContainsFunc(body.Roles, func(r tokens.Role) bool { return r.Name == "admin" })
	// Only the token's length of life is used, as the two clocks may differ.
	if life := body.ExpiresAt.Sub(body.IssuedAt); life > 0 {
		s.renewAt = started.Add(life - min(renewEarly, life/4))
	}
	if err := c.settings.checkProject(body.Project); err != nil {
		return nil, err
	}
	return s, s.locate(body.Catalog, c.settings.region, c.settings.visibility)
}

// explainLogin words Keystone's refusals, leaving out its text, which can quote the request.
func (c *client) explainLogin(err error) error {
	s, answer := c.settings, refusalOf(err)
	denied := func(argument, format string, args ...any) error {
		e := cloud.Errorf(cloud.Denied, "%s refused "+format+"; check the provider's openstack block and %s",
			slices.Concat([]any{s.authURL}, args, []any{s.origin})...)
		e.Field = cloud.ProviderField(argument)
		return e
	}
	switch kind := cloud.KindOf(err); {
	case answer.status == 0 || kind == cloud.Transient || kind == cloud.Throttled:
		return err
	case answer.status != http.StatusUnauthorized && answer.name != "error":
		return cloud.Invalidf(cloud.ProviderField("auth_url"), "%s answered a login with HTTP %d; check that it is Keystone's URL", s.authURL, answer.status)
	case s.usesCredential():
		return denied("application_credential_secret", "the application credential %s (HTTP %d): it is unknown or has expired, or the secret is wrong",
			s.credential, answer.status)
	default:
		return denied("password", "the user %s of domain %s for the project %s of domain %s (HTTP %d): a name or the password is wrong, or the user has no role there",
			s.user, s.userDomain, s.project, s.projectDomain, answer.status)
	}
}

// checkProject catches an application credential of another project than the one
// that the provider block names, which Keystone is never told.
func (s *settings) checkProject(got tokens.Project) error {
	id, name := s.namedProject.either()
	if !s.usesCredential() || id == got.ID || id == "" && (name == "" || strings.EqualFold(name, got.Name)) {
		return nil
	}
	argument := "project_name"
	if id != "" {
		argument = "project_id"
	}
	return cloud.Invalidf(cloud.ProviderField(argument), "the application credential belongs to the project %q (%s), not %s; remove %s or use another credential",
		got.Name, got.ID, s.namedProject, argument)
}

// locate picks the region, which may be left out where there is only one, and its endpoints.
func (s *session) locate(catalog []tokens.CatalogEntry, region, visibility string) error {
	offered := map[service]map[string]string{nova: {}, glance: {}, neutron: {}, cinder: {}} // region => URL
	var regions []string
	for _, entry := range catalog {
		kind := service(entry.Type)
		if entry.Type == "volumev3" {
			kind = cinder
		}
		for _, e := range entry.Endpoints {
			if urls := offered[kind]; urls != nil && e.Interface == visibility {
				name := cmp.Or(e.RegionID, e.Region)
				urls[name] = cmp.Or(urls[name], e.URL)
				if kind == nova && !slices.Contains(regions, name) {
					regions = append(regions, name)
				}
			}
		}
	}
	field := cloud.ProviderField("region")
	switch {
	case len(regions) == 0:
		return cloud.Invalidf(field, "the catalog has no %s endpoint for compute; check the interface in clouds.yaml or OS_INTERFACE", visibility)
	case region == "" && len(regions) > 1:
		return cloud.Invalidf(field, "the cloud has several regions; set region to one of %s", cloud.Choices(regions))
	case region != "" && !slices.Contains(regions, region):
		return cloud.Invalidf(field, "the cloud has no compute service in the region %q; it has one in %s", region, cloud.Choices(regions))
	}
	s.region, s.endpoints = cmp.Or(region, regions[0]), map[service]string{}
	for kind, urls := range offered {
		if url := cmp.Or(urls[s.region], urls[""]); url != "" {
			s.endpoints[kind] = versioned(kind, url)
		}
	}
	return nil
}

// versioned adds the API version that catalogs usually leave off Glance and Neutron.
func versioned(kind service, url string) string {
	version := map[service]string{glance: "/v2", neutron: "/v2.0"}[kind]
	return strings.TrimSuffix(strings.TrimRight(url, "/"), version) + version + "/"
}
