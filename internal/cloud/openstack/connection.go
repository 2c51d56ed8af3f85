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

// connection is how to reach a cloud, from one source or merged from several.
type connection struct {
	origin string // where values come from that the provider block lacks, for messages

	authURL, authType, region string
	endpointInterface         string // public, internal or admin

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

// loadConnection starts from the clouds.yaml entry, if one is named, or else from the
// environment. The provider block overrides either.
func loadConnection(config Config) (connection, error) {
	conn, err := fromEnvironment()
	if err != nil {
		return conn, err
	}
	if name := cmp.Or(config.Cloud, os.Getenv("OS_CLOUD")); name != "" {
		environment := conn
		conn, err = fromCloudsFile(name)
		if err != nil {
			return conn, err
		}
		conn.supplement(environment, config.Cloud == "")
	}
	conn.override(config)
	err = conn.complete()
	return conn, err
}

func fromEnvironment() (connection, error) {
	env := func(name string) string { return os.Getenv("OS_" + name) }
	pair := func(name string) ref { return ref{env(name + "_ID"), env(name + "_NAME")} }
	conn := connection{
		origin:            "the OS_* environment variables",
		authURL:           env("AUTH_URL"),
		authType:          env("AUTH_TYPE"),
		region:            env("REGION_NAME"),
		endpointInterface: cmp.Or(env("INTERFACE"), env("ENDPOINT_TYPE")),

		user:          ref{env("USER_ID"), env("USERNAME")},
		password:      env("PASSWORD"),
		project:       cmp.Or(pair("PROJECT"), pair("TENANT")),
		userDomain:    cmp.Or(pair("USER_DOMAIN"), pair("DOMAIN"), ref{id: env("DEFAULT_DOMAIN")}),
		projectDomain: cmp.Or(pair("PROJECT_DOMAIN"), pair("DOMAIN"), ref{id: env("DEFAULT_DOMAIN")}),
		credential:    pair("APPLICATION_CREDENTIAL"),
		secret:        env("APPLICATION_CREDENTIAL_SECRET"),

		caCert:     env("CACERT"),
		clientCert: env("CERT"),
		clientKey:  env("KEY"),
	}
	insecure, valid := parseSwitch(env("INSECURE"), false)
	if !valid {
		return conn, cloud.Invalidf(cloud.ProviderField("insecure"),
			"OS_INSECURE is %q; set it to true or false", env("INSECURE"))
	}
	conn.insecure = insecure
	return conn, nil
}

// parseSwitch reads the ways in which shells and YAML 1.1 say yes and no.
func parseSwitch(text string, unset bool) (on, valid bool) {
	text = strings.ToLower(text)
	switch text {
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

// supplement fills in from the environment what people leave out of a clouds.yaml
// entry. It never takes a user or project, since variables left by an old openrc
// would then send the login elsewhere. As in the OpenStack CLI,
// OS_REGION_NAME picks the region of the cloud in OS_CLOUD.
func (conn *connection) supplement(environment connection, namedByEnvironment bool) {
	conn.password = cmp.Or(conn.password, environment.password)
	conn.secret = cmp.Or(conn.secret, environment.secret)
	conn.caCert = cmp.Or(conn.caCert, environment.caCert)
	conn.endpointInterface = cmp.Or(conn.endpointInterface, environment.endpointInterface)
	if conn.region == "" || (namedByEnvironment && environment.region != "") {
		conn.region = environment.region
	}
}

// override applies the provider block. A name replaces an inherited ID too, and
// one way of logging in replaces the other.
func (conn *connection) override(c Config) {
	credential := ref{c.ApplicationCredentialID, c.ApplicationCredentialName}
	user := ref{c.UserID, c.UserName}
	switch {
	case credential.isSet() || c.ApplicationCredentialSecret != "":
		conn.authType = "v3applicationcredential"
	case c.Password != "":
		conn.authType = "password"
	case user.isSet() && conn.credential.name == "":
		// Beside a credential's name, a user would only say whose credential it is.
		conn.authType = "password"
	}
	conn.authURL = cmp.Or(c.AuthURL, conn.authURL)
	conn.region = cmp.Or(c.Region, conn.region)
	conn.user = cmp.Or(user, conn.user)
	conn.password = cmp.Or(c.Password, conn.password)
	conn.credential = cmp.Or(credential, conn.credential)
	conn.secret = cmp.Or(c.ApplicationCredentialSecret, conn.secret)
	conn.namedProject = ref{c.ProjectID, c.ProjectName}
	conn.project = cmp.Or(conn.namedProject, conn.project)
	conn.userDomain = cmp.Or(ref{c.UserDomainID, c.UserDomainName}, conn.userDomain)
	conn.projectDomain = cmp.Or(ref{c.ProjectDomainID, c.ProjectDomainName}, conn.projectDomain)
	if c.CACert != "" {
		conn.caCert = c.CACert
		conn.insecure = false
	}
	if c.Insecure != nil {
		conn.insecure = *c.Insecure
	}
}

// complete fills in defaults and reports what is still missing.
func (conn *connection) complete() error {
	conn.userDomain = cmp.Or(conn.userDomain, conn.projectDomain, ref{id: "default"})
	conn.projectDomain = cmp.Or(conn.projectDomain, conn.userDomain)
	conn.endpointInterface = strings.TrimSuffix(strings.ToLower(cmp.Or(conn.endpointInterface, "public")), "url")

	switch strings.ToLower(conn.authType) {
	case "":
	case "password", "v3password":
		conn.credential = ref{}
		conn.secret = ""
	case "v3applicationcredential", "applicationcredential":
		conn.password = ""
	default:
		return cloud.Invalidf(cloud.ProviderField("cloud"),
			"the auth type %q in %s is not supported; use a password or an application credential",
			conn.authType, conn.origin)
	}
	if missing := conn.missing(); len(missing) > 0 {
		return cloud.Invalidf(cloud.ProviderField(missing[0]),
			"found no %s in the provider's openstack block or in %s; %s",
			strings.Join(missing, ", no "), conn.origin,
			"add what is missing there, source an openrc file, or set cloud to a complete entry of clouds.yaml")
	}
	return conn.completeURL()
}

func (conn *connection) usesCredential() bool {
	return conn.credential.isSet() || strings.HasSuffix(strings.ToLower(conn.authType), "applicationcredential")
}

// missing lists the arguments of the provider block that no source gave a value for.
func (conn *connection) missing() (arguments []string) {
	need := func(argument string, present bool) {
		if !present {
			arguments = append(arguments, argument)
		}
	}
	need("auth_url", conn.authURL != "")
	need("region", conn.region != "" || !strings.Contains(conn.authURL, regionPlaceholder))
	if conn.usesCredential() {
		need("application_credential_id", conn.credential.isSet())
		need("application_credential_secret", conn.secret != "")
		if conn.credential.id == "" && conn.credential.name != "" {
			// A credential's name is unique only among those of one user.
			need("user_name", conn.user.isSet())
		}
		return arguments
	}
	need("user_name", conn.user.isSet())
	need("password", conn.password != "")
	need("project_name", conn.project.isSet())
	return arguments
}

// completeURL makes authURL end in /v3/. Its errors do not quote a URL that may hold a password.
func (conn *connection) completeURL() error {
	field := cloud.ProviderField("auth_url")
	u, err := url.Parse(strings.TrimSpace(strings.ReplaceAll(conn.authURL, regionPlaceholder, conn.region)))
	if err != nil || !isPlainWebURL(u) {
		return cloud.Invalidf(field, "the auth_url in the provider's openstack block or in %s "+
			"is not a URL like https://keystone.example.com:5000/v3", conn.origin)
	}
	path := strings.TrimSuffix(strings.TrimRight(u.Path, "/"), "/auth/tokens")
	if strings.HasSuffix(path, "/v2.0") {
		return cloud.Invalidf(field, "the auth_url %s is for Keystone v2, which is not supported; end it in /v3", u)
	}
	conn.authURL = u.Scheme + "://" + u.Host + strings.TrimSuffix(path, "/v3") + "/v3/"
	return nil
}

// isPlainWebURL reports whether u is an HTTP or HTTPS URL with a host and no credentials.
func isPlainWebURL(u *url.URL) bool {
	isWeb := u.Scheme == "http" || u.Scheme == "https"
	return isWeb && u.Host != "" && u.User == nil
}

// authOptions gives gophercloud only one of each ID and name, as it demands. An
// application credential has its own scope, and Keystone refuses another.
func (conn *connection) authOptions() *gophercloud.AuthOptions {
	options := &gophercloud.AuthOptions{UserID: conn.user.id}
	if conn.user.id == "" {
		options.Username = conn.user.name
		options.DomainID, options.DomainName = conn.userDomain.either()
	}
	if conn.usesCredential() {
		options.ApplicationCredentialID, options.ApplicationCredentialName = conn.credential.either()
		options.ApplicationCredentialSecret = conn.secret
		return options
	}
	options.Password = conn.password
	options.Scope = &gophercloud.AuthScope{ProjectID: conn.project.id}
	if conn.project.id == "" {
		options.Scope.ProjectName = conn.project.name
		options.Scope.DomainID, options.Scope.DomainName = conn.projectDomain.either()
	}
	return options
}

func (r ref) isSet() bool { return r != ref{} }

// either returns the ID alone or, if there is none, the name alone.
func (r ref) either() (id, name string) {
	if r.id != "" {
		return r.id, ""
	}
	return "", r.name
}

func (r ref) String() string { return strconv.Quote(cmp.Or(r.id, r.name)) }
