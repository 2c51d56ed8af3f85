package openstack

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// This file reads clouds.yaml itself, although gophercloud has clouds.Parse. That
// panics on an entry with no auth: section, and its YAML errors quote the start of
// the offending value, which may be a password.

var cloudField = cloud.ProviderField("cloud")

// cloudEntry is one cloud of clouds.yaml. Scalars are read as text, so that a
// password or an ID made of digits stays as it was written.
type cloudEntry struct {
	Profile      string      `yaml:"profile"`
	Cloud        string      `yaml:"cloud"` // the older word for profile
	AuthType     string      `yaml:"auth_type"`
	Auth         authEntry   `yaml:"auth"`
	Outside      authEntry   `yaml:",inline"` // the OpenStack SDK takes these beside auth too
	Region       string      `yaml:"region_name"`
	Regions      []yaml.Node `yaml:"regions"`
	Interface    string      `yaml:"interface"`
	EndpointType string      `yaml:"endpoint_type"`
	Verify       string      `yaml:"verify"`
	Insecure     string      `yaml:"insecure"`
	CACert       string      `yaml:"cacert"`
	Cert         string      `yaml:"cert"`
	Key          string      `yaml:"key"`
}

type authEntry struct {
	URL               string `yaml:"auth_url"`
	UserID            string `yaml:"user_id"`
	UserName          string `yaml:"username"`
	Password          string `yaml:"password"`
	ProjectID         string `yaml:"project_id"`
	ProjectName       string `yaml:"project_name"`
	TenantID          string `yaml:"tenant_id"`
	TenantName        string `yaml:"tenant_name"`
	UserDomainID      string `yaml:"user_domain_id"`
	UserDomainName    string `yaml:"user_domain_name"`
	ProjectDomainID   string `yaml:"project_domain_id"`
	ProjectDomainName string `yaml:"project_domain_name"`
	DomainID          string `yaml:"domain_id"`
	DomainName        string `yaml:"domain_name"`
	DefaultDomain     string `yaml:"default_domain"`
	CredentialID      string `yaml:"application_credential_id"`
	CredentialName    string `yaml:"application_credential_name"`
	CredentialSecret  string `yaml:"application_credential_secret"`
}

// cloudsFile is clouds.yaml, secure.yaml or clouds-public.yaml. Entries are
// decoded only when asked for, so that a fault in another cloud does no harm.
type cloudsFile struct {
	path     string
	Clouds   map[string]yaml.Node `yaml:"clouds"`
	Profiles map[string]yaml.Node `yaml:"public-clouds"`
}

// fromCloudsFile merges the entries of that name in clouds.yaml and secure.yaml, and their profile.
func fromCloudsFile(name string) (connection, error) {
	dirs := configDirs()
	clouds, err := readFirst(os.Getenv("OS_CLIENT_CONFIG_FILE"), dirs, "clouds")
	if err != nil {
		return connection{}, err
	}
	if clouds.path == "" {
		return connection{}, cloud.Invalidf(cloudField,
			"found no clouds.yaml for the cloud %q in %s; put it there or set OS_CLIENT_CONFIG_FILE",
			name, strings.Join(dirs, ", "))
	}
	dirs = slices.Insert(dirs, 0, filepath.Dir(clouds.path))
	secure, err := readFirst(os.Getenv("OS_CLIENT_SECURE_FILE"), dirs, "secure")
	if err != nil {
		return connection{}, err
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(clouds.Clouds)), maps.Keys(secure.Clouds))
	if !slices.Contains(names, name) {
		return connection{}, cloud.Invalidf(cloudField, "%s has no cloud %q under clouds:; it has %s",
			clouds.path, name, cloud.Choices(names))
	}

	origin := fmt.Sprintf("the cloud %q of %s", name, clouds.path)
	layers := []layer{
		{path: clouds.path, node: clouds.Clouds[name]},
		{path: secure.path, node: secure.Clouds[name]},
	}
	entry, err := merge(name, layers)
	if err != nil {
		return connection{}, err
	}
	if profile := cmp.Or(entry.Profile, entry.Cloud); profile != "" {
		public, err := readFirst("", dirs, "clouds-public")
		if err != nil {
			return connection{}, err
		}
		node, found := public.Profiles[profile]
		if !found {
			origin += fmt.Sprintf(" (its profile %q is in no clouds-public.yaml)", profile)
		}
		// The profile goes first, so that the other files override it.
		layers = slices.Insert(layers, 0, layer{path: public.path, node: node})
		entry, err = merge(name, layers)
		if err != nil {
			return connection{}, err
		}
	}
	return entry.connection(origin)
}

// configDirs lists where the OpenStack SDK looks, in its order.
func configDirs() []string {
	dirs := []string{"."}
	if dir := os.Getenv("XDG_CONFIG_HOME"); dir != "" {
		dirs = append(dirs, filepath.Join(dir, "openstack"))
	}
	if home, err := os.UserHomeDir(); err == nil {
		dirs = append(dirs, filepath.Join(home, ".config", "openstack"))
	}
	return append(dirs, "/etc/openstack")
}

// readFirst reads the named file, or else the first one found. With none, the path is empty.
func readFirst(named string, dirs []string, base string) (cloudsFile, error) {
	if named != "" {
		return readCloudsFile(named)
	}
	for _, dir := range dirs {
		for _, extension := range []string{".yaml", ".yml"} {
			path := filepath.Join(dir, base+extension)
			if _, err := os.Stat(path); err == nil {
				return readCloudsFile(path)
			}
		}
	}
	return cloudsFile{}, nil
}

func readCloudsFile(path string) (cloudsFile, error) {
	file := cloudsFile{path: path}
	text, err := os.ReadFile(path) //nolint:gosec // The user names the file.
	if err != nil {
		return file, cloud.Invalidf(cloudField, "cannot read the clouds file: %w", err)
	}
	if err := yaml.Unmarshal(text, &file); err != nil {
		return file, cloud.Invalidf(cloudField,
			"%s is not valid YAML with a clouds: mapping%s; "+
				"save it as UTF-8, indent with spaces, repeat no key, and quote passwords", path, lineOf(err))
	}
	return file, nil
}

// layer is one file's part of an entry. Its node is zero if the file has none.
type layer struct {
	path string
	node yaml.Node
}

// merge lets each layer overwrite the keys that it has.
func merge(name string, layers []layer) (entry cloudEntry, err error) {
	for _, l := range layers {
		if l.node.IsZero() {
			continue
		}
		if err := l.node.Decode(&entry); err != nil {
			return entry, cloud.Invalidf(cloudField,
				"the cloud %q of %s has a repeated key or a value of the wrong shape%s; "+
					"check its indentation, and quote passwords", name, l.path, lineOf(err))
		}
	}
	return entry, nil
}

var yamlLine = regexp.MustCompile(`^yaml: (?:unmarshal errors:\s+)?(line \d+):`)

// lineOf returns only the line number of a YAML error, since its text can quote a password.
func lineOf(err error) string {
	if match := yamlLine.FindStringSubmatch(err.Error()); match != nil {
		return " (near " + match[1] + ")"
	}
	return ""
}

func (e cloudEntry) connection(origin string) (connection, error) {
	if e.Auth == (authEntry{}) {
		origin += ", which has no auth: section"
	}
	inside := e.Auth.connection()
	outside := e.Outside.connection()
	conn := connection{
		origin:            origin,
		authType:          e.AuthType,
		region:            cmp.Or(e.Region, e.firstRegion()),
		endpointInterface: cmp.Or(e.EndpointType, e.Interface),
		caCert:            expandHome(e.CACert),
		clientCert:        expandHome(e.Cert),
		clientKey:         expandHome(e.Key),

		authURL:       cmp.Or(inside.authURL, outside.authURL),
		user:          cmp.Or(inside.user, outside.user),
		userDomain:    cmp.Or(inside.userDomain, outside.userDomain),
		password:      cmp.Or(inside.password, outside.password),
		project:       cmp.Or(inside.project, outside.project),
		projectDomain: cmp.Or(inside.projectDomain, outside.projectDomain),
		credential:    cmp.Or(inside.credential, outside.credential),
		secret:        cmp.Or(inside.secret, outside.secret),
	}
	verify, validVerify := parseSwitch(e.Verify, true)
	insecure, validInsecure := parseSwitch(e.Insecure, false)
	if !validVerify || !validInsecure {
		return conn, cloud.Invalidf(cloudField,
			"verify and insecure must be true or false in %s; name a CA file with cacert", origin)
	}
	conn.insecure = insecure || !verify
	return conn, nil
}

// firstRegion returns the default region. Each item of regions is a name, or a mapping with a name.
func (e cloudEntry) firstRegion() string {
	if len(e.Regions) == 0 {
		return ""
	}
	var region struct{ Name string }
	if err := e.Regions[0].Decode(&region); err == nil {
		return region.Name
	}
	return e.Regions[0].Value
}

func (a authEntry) connection() connection {
	domain := cmp.Or(ref{a.DomainID, a.DomainName}, ref{id: a.DefaultDomain})
	return connection{
		authURL:       a.URL,
		user:          ref{a.UserID, a.UserName},
		userDomain:    cmp.Or(ref{a.UserDomainID, a.UserDomainName}, domain),
		password:      a.Password,
		project:       cmp.Or(ref{a.ProjectID, a.ProjectName}, ref{a.TenantID, a.TenantName}),
		projectDomain: cmp.Or(ref{a.ProjectDomainID, a.ProjectDomainName}, domain),
		credential:    ref{a.CredentialID, a.CredentialName},
		secret:        a.CredentialSecret,
	}
}

func expandHome(path string) string {
	if rest, found := strings.CutPrefix(path, "~/"); found {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, rest)
		}
	}
	return path
}
