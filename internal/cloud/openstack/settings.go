package openstack

import (
	"cmp"
	"net/url"
	"os"
	"strconv"
	"strings"

	"github.com/gophercloud/gophercloud/v2"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// regionPlaceholder stands for the region in the auth_url of a cloud that has a Keystone in each.
const regionPlaceholder = "{region_name}"

// ref is a user, project, domain or application credential. The ID wins over the name.
type ref struct{ id, name string }

// settings is how to reach a cloud, from one source or merged from several.
type settings struct {
	origin string // where values come from that the provider block lacks, for messages

	authURL, authType, region, visibility string

	user, userDomain       ref
	project, projectDomain ref
	password               string
	credential             ref
	secret                 string
	// namedProject is the project of the provider block itself.
	namedProject ref

	caCert, clientCert, clientKey string
	insecure                      bool
}

func loadSettings(config Config) (settings, error) {
	s, err := fromEnvironment()
	if err != nil {
		return s, err
	}
	if name := cmp.Or(config.Cloud, os.Getenv("OS_CLOUD")); name != "" {
		environment := s
		if s, err = fromCloudsFile(name); err != nil {
			return s, err
		}
		s.supplement(environment, config.Cloud == "")
	}
	s.override(config)
	return s, s.complete()
}

func fromEnvironment() (settings, error) {
	env := func(name string) string { return os.Getenv("OS_" + name) }
	pair := func(name string) ref { return ref{env(name + "_ID"), env(name + "_NAME")} }
	s := settings{
		origin:  "the OS_* environment variables",
		authURL: env("AUTH_URL"), authType: env("AUTH_TYPE"), region: env("REGION_NAME"),
		visibility: cmp.Or(env("INTERFACE"), env("ENDPOINT_TYPE")),

		user: ref{env("USER_ID"), env("USERNAME")}, password: env("PASSWORD"),
		project:       cmp.Or(pair("PROJECT"), pair("TENANT")),
		userDomain:    cmp.Or(pair("USER_DOMAIN"), pair("DOMAIN"), ref{id: env("DEFAULT_DOMAIN")}),
		projectDomain: cmp.Or(pair("PROJECT_DOMAIN"), pair("DOMAIN"), ref{id: env("DEFAULT_DOMAIN")}),
		credential:    pair("APPLICATION_CREDENTIAL"), secret: env("APPLICATION_CREDENTIAL_SECRET"),

		caCert: env("CACERT"), clientCert: env("CERT"), clientKey: env("KEY"),
	}
	var valid bool
	if s.insecure, valid = parseSwitch(env("INSECURE"), false); !valid {
		return s, cloud.Invalidf(cloud.ProviderField("insecure"), "OS_INSECURE is %q; set it to true or false", env("INSECURE"))
	}
	return s, nil
}

// parseSwitch reads the ways in which shells and YAML 1.1 say yes and no.
func parseSwitch(text string, unset bool) (on, valid bool) {
	switch text = strings.ToLower(text); text {
	case "":
		return unset, true
	case "yes", "on":
		return true, true
	case "no", "off":
		return false, true
	}
	on, err := strconv.ParseBool(text)
	return on, err == nil
}

// supplement adds to a clouds.yaml entry what people leave out of one. It never
// takes a user or project, which a stale openrc would redirect. As in the
// OpenStack CLI, OS_REGION_NAME picks the region of the cloud in OS_CLOUD.
func (s *settings) supplement(environment settings, namedByEnvironment bool) {
	s.password = cmp.Or(s.password, environment.password)
	s.secret = cmp.Or(s.secret, environment.secret)
	s.caCert = cmp.Or(s.caCert, environment.caCert)
	s.visibility = cmp.Or(s.visibility, environment.visibility)
	if s.region == "" || namedByEnvironment && environment.region != "" {
		s.region = environment.region
	}
}

// override applies the provider block. A name replaces an inherited ID too, and
// one way of logging in replaces the other.
func (s *settings) override(c Config) {
	credential, user := ref{c.ApplicationCredentialID, c.ApplicationCredentialName}, ref{c.UserID, c.UserName}
	switch {
	case credential != ref{} || c.ApplicationCredentialSecret != "":
		s.authType = "v3applicationcredential"
	case c.Password != "" || user != ref{} && s.credential.name == "":
		s.authType = "password"
	}
	s.authURL, s.region = cmp.Or(c.AuthURL, s.authURL), cmp.Or(c.Region, s.region)
	s.user, s.password = cmp.Or(user, s.user), cmp.Or(c.Password, s.password)
	s.credential, s.secret = cmp.Or(credential, s.credential), cmp.Or(c.ApplicationCredentialSecret, s.secret)
	s.namedProject = ref{c.ProjectID, c.ProjectName}
	s.project = cmp.Or(s.namedProject, s.project)
	s.userDomain = cmp.Or(ref{c.UserDomainID, c.UserDomainName}, s.userDomain)
	s.projectDomain = cmp.Or(ref{c.ProjectDomainID, c.ProjectDomainName}, s.projectDomain)
	if c.CACert != "" {
		s.caCert, s.insecure = c.CACert, false
	}
	if c.Insecure != nil {
		s.insecure = *c.Insecure
	}
}

// complete fills in defaults and reports what is still missing.
func (s *settings) complete() error {
	s.userDomain = cmp.Or(s.userDomain, s.projectDomain, ref{id: "default"})
	s.projectDomain = cmp.Or(s.projectDomain, s.userDomain)
	s.visibility = strings.TrimSuffix(strings.ToLower(cmp.Or(s.visibility, "public")), "url")

	switch strings.ToLower(s.authType) {
	case "":
	case "password", "v3password":
		s.credential, s.secret = ref{}, ""
	case "v3applicationcredential", "applicationcredential":
		s.password = ""
	default:
		return cloud.Invalidf(cloud.ProviderField("cloud"),
			"the auth type %q in %s is not supported; use a password or an application credential", s.authType, s.origin)
	}
	if missing := s.missing(); len(missing) > 0 {
		return cloud.Invalidf(cloud.ProviderField(missing[0]), "found no %s in the provider's openstack block or in %s; %s",
			strings.Join(missing, ", no "), s.origin,
			"add what is missing there, source an openrc file, or set cloud to a complete entry of clouds.yaml")
	}
	return s.completeURL()
}

func (s *settings) usesCredential() bool {
	return s.credential != ref{} || strings.HasSuffix(strings.ToLower(s.authType), "applicationcredential")
}

// missing lists arguments of the provider block.
func (s *settings) missing() (arguments []string) {
	need := func(argument string, present bool) {
		if !present {
			arguments = append(arguments, argument)
		}
	}
	need("auth_url", s.authURL != "")
	need("region", s.region != "" || !strings.Contains(s.authURL, regionPlaceholder))
	if s.usesCredential() {
		need("application_credential_id", s.credential != ref{})
		need("application_credential_secret", s.secret != "")
		need("user_name", s.credential.id != "" || s.credential.name == "" || s.user != ref{})
		return arguments
	}
	need("user_name", s.user != ref{})
	need("password", s.password != "")
	need("project_name", s.project != ref{})
	return arguments
}

// completeURL makes authURL end in /v3/, and does not quote one that may hold a password.
func (s *settings) completeURL() error {
	field := cloud.ProviderField("auth_url")
	u, err := url.Parse(strings.TrimSpace(strings.ReplaceAll(s.authURL, regionPlaceholder, s.region)))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil {
		return cloud.Invalidf(field, "the auth_url in the provider's openstack block or in %s is not a URL like https://keystone.example.com:5000/v3", s.origin)
	}
	path := strings.TrimSuffix(strings.TrimRight(u.Path, "/"), "/auth/tokens")
	if strings.HasSuffix(path, "/v2.0") {
		return cloud.Invalidf(field, "the auth_url %s is for Keystone v2, which is not supported; end it in /v3", u)
	}
	s.authURL = u.Scheme + "://" + u.Host + strings.TrimSuffix(path, "/v3") + "/v3/"
	return nil
}

// authOptions gives gophercloud only one of each ID and name, as it demands. An
// application credential has its own scope, and Keystone refuses another.
func (s *settings) authOptions() *gophercloud.AuthOptions {
	options := &gophercloud.AuthOptions{UserID: s.user.id}
	if s.user.id == "" {
		options.Username = s.user.name
		options.DomainID, options.DomainName = s.userDomain.either()
	}
	if s.usesCredential() {
		options.ApplicationCredentialID, options.ApplicationCredentialName = s.credential.either()
		options.ApplicationCredentialSecret = s.secret
		return options
	}
	options.Password, options.Scope = s.password, &gophercloud.AuthScope{ProjectID: s.project.id}
	if s.project.id == "" {
		options.Scope.ProjectName = s.project.name
		options.Scope.DomainID, options.Scope.DomainName = s.projectDomain.either()
	}
	return options
}

func (r ref) either() (id, name string) {
	if r.id != "" {
		return r.id, ""
	}
	return "", r.name
}

func (r ref) String() string { return strconv.Quote(cmp.Or(r.id, r.name)) }
