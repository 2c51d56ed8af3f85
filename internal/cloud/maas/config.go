package maas

import (
	"cmp"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// Config is the provider's maas block.
type Config struct {
	APIURL    string // or else MAAS_API_URL
	APIKey    string // or else MAAS_API_KEY
	CACert    string // PEM text, or the path of a PEM file
	Insecure  bool
	UserAgent string
	// Transport, if set, replaces the network. It is for tests.
	Transport http.RoundTripper
}

// The arguments of Config that an error can be about.
var (
	fieldURL    = cloud.ProviderField("api_url")
	fieldKey    = cloud.ProviderField("api_key")
	fieldCACert = cloud.ProviderField("ca_cert")
)

const exampleURL = "http://maas.example.com:5240/MAAS"

// orEnv returns the value or, if that is blank, the environment variable. It trims both.
func orEnv(value, variable string) string {
	return cmp.Or(strings.TrimSpace(value), strings.TrimSpace(os.Getenv(variable)))
}

// parseURL returns the address up to and including /MAAS, the same however it was
// spelt. Its errors do not quote the text, which may be an API key put in the wrong place.
func parseURL(text string) (string, error) {
	if text == "" {
		return "", cloud.Invalidf(fieldURL,
			"the address of MAAS is not set; set api_url or MAAS_API_URL, as in %s", exampleURL)
	}
	lower := strings.ToLower(text)
	if !strings.HasPrefix(lower, "http://") && !strings.HasPrefix(lower, "https://") {
		return "", cloud.Invalidf(fieldURL,
			"the address of MAAS must begin with http:// or https://, as in %s", exampleURL)
	}
	address, err := url.Parse(text)
	if err != nil || address.Hostname() == "" {
		return "", cloud.Invalidf(fieldURL, "the address of MAAS is not a valid URL; write it as in %s", exampleURL)
	}
	if address.User != nil {
		return "", cloud.Invalidf(fieldURL,
			"the address of MAAS holds a user name or password; remove it, and set api_key instead")
	}

	defaultPort := ":80"
	if address.Scheme == "https" {
		defaultPort = ":443"
	}
	root := url.URL{
		Scheme: address.Scheme,
		Host:   strings.TrimSuffix(strings.ToLower(address.Host), defaultPort),
		Path:   rootPath(address.Path),
	}
	return root.String(), nil
}

// rootPath keeps a reverse proxy's prefix, and drops what follows /MAAS in a
// link to the API or the web UI.
func rootPath(path string) string {
	parts := strings.FieldsFunc(path, func(r rune) bool { return r == '/' })
	// The order matters: the prefix may itself hold "maas" or "api".
	for _, afterPrefix := range []string{"MAAS", "maas", "api"} {
		if i := slices.Index(parts, afterPrefix); i >= 0 {
			parts = parts[:i]
			break
		}
	}
	return "/" + strings.Join(append(parts, "MAAS"), "/")
}
