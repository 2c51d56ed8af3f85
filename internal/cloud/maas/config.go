package maas

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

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

var (
	fieldURL    = cloud.ProviderField("api_url")
	fieldKey    = cloud.ProviderField("api_key")
	fieldCACert = cloud.ProviderField("ca_cert")
)

const exampleURL = "http://maas.example.com:5240/MAAS"

func orEnv(value, variable string) string {
	return cmp.Or(strings.TrimSpace(value), strings.TrimSpace(os.Getenv(variable)))
}

// parseURL returns the address up to and including /MAAS, in one spelling. Its
// errors do not quote the text, which may be a key put in the wrong place.
func parseURL(text string) (string, error) {
	if text == "" {
		return "", cloud.Invalidf(fieldURL, "the address of MAAS is not set; set api_url or MAAS_API_URL, as in %s", exampleURL)
	}
	u, err := url.Parse(text)
	switch lower := strings.ToLower(text); {
	case !strings.HasPrefix(lower, "http://") && !strings.HasPrefix(lower, "https://"):
		return "", cloud.Invalidf(fieldURL, "the address of MAAS must begin with http:// or https://, as in %s", exampleURL)
	case err != nil || u.Hostname() == "":
		return "", cloud.Invalidf(fieldURL, "the address of MAAS is not a valid URL; write it as in %s", exampleURL)
	case u.User != nil:
		return "", cloud.Invalidf(fieldURL, "the address of MAAS holds a user name or password; remove it, and set api_key instead")
	}
	defaultPort := ":80"
	if u.Scheme == "https" {
		defaultPort = ":443"
	}
	root := url.URL{Scheme: u.Scheme, Host: strings.TrimSuffix(strings.ToLower(u.Host), defaultPort), Path: rootPath(u.Path)}
	return root.String(), nil
}

// rootPath keeps a reverse proxy's prefix, and drops what follows /MAAS in a
// link to the API or the web UI.
func rootPath(path string) string {
	parts := strings.FieldsFunc(path, func(r rune) bool { return r == '/' })
	for _, end := range []string{"MAAS", "maas", "api"} {
		if i := slices.Index(parts, end); i >= 0 {
			parts = parts[:i]
			break
		}
	}
	return "/" + strings.Join(append(parts, "MAAS"), "/")
}

// apiKey is a user's OAuth credentials.
type apiKey struct{ consumer, token, secret string }

var keyPattern = regexp.MustCompile(`^([^:\s"']+):([^:\s"']+):([^:\s"']+)$`)

func parseKey(text string) (apiKey, error) {
	const where = "copy it from the API keys page of your MAAS account"
	if text == "" {
		return apiKey{}, cloud.Invalidf(fieldKey, "the MAAS API key is not set; %s into api_key or MAAS_API_KEY", where)
	}
	parts := keyPattern.FindStringSubmatch(text)
	if parts == nil {
		return apiKey{}, cloud.Invalidf(fieldKey, "the MAAS API key must have the form consumer:token:secret, without quotes or spaces; %s", where)
	}
	return apiKey{parts[1], parts[2], parts[3]}, nil
}

// sign returns an Authorization header. It is good for one request, sent at once.
func (k apiKey) sign() string {
	return fmt.Sprintf(`OAuth oauth_version="1.0", oauth_signature_method="PLAINTEXT", oauth_consumer_key="%s", `+
		`oauth_token="%s", oauth_signature="%%26%s", oauth_nonce="%s", oauth_timestamp="%d"`,
		url.QueryEscape(k.consumer), url.QueryEscape(k.token), url.QueryEscape(k.secret), rand.Text(), time.Now().Unix())
}

// redact hides the key in text from a server that echoes requests. A part too
// short to have come from MAAS is let be, since it would match ordinary words.
func (k apiKey) redact(text string) string {
	for _, part := range []string{k.secret, url.QueryEscape(k.secret), k.token, k.consumer} {
		if len(part) >= 8 {
			text = strings.ReplaceAll(text, part, "***")
		}
	}
	return text
}
