package maas

import (
	"crypto/rand"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// apiKey is a user's OAuth credentials.
type apiKey struct {
	consumer string
	token    string
	secret   string
}

var apiKeyPattern = regexp.MustCompile(`^([^:\s"']+):([^:\s"']+):([^:\s"']+)$`)

// parseKey reads an API key in the form that MAAS shows it. Its errors do not quote the text.
func parseKey(text string) (apiKey, error) {
	const advice = "copy it from the API keys page of your MAAS account"
	if text == "" {
		return apiKey{}, cloud.Invalidf(fieldKey,
			"the MAAS API key is not set; %s into api_key or MAAS_API_KEY", advice)
	}
	parts := apiKeyPattern.FindStringSubmatch(text)
	if parts == nil {
		return apiKey{}, cloud.Invalidf(fieldKey,
			"the MAAS API key must have the form consumer:token:secret, without quotes or spaces; %s", advice)
	}
	return apiKey{consumer: parts[1], token: parts[2], secret: parts[3]}, nil
}

// sign returns an Authorization header. It is good for one request, sent at once.
func (k apiKey) sign() string {
	nonce := rand.Text()
	return fmt.Sprintf(
		`OAuth oauth_version="1.0", oauth_signature_method="PLAINTEXT", oauth_consumer_key="%s", `+
			`oauth_token="%s", oauth_signature="%%26%s", oauth_nonce="%s", oauth_timestamp="%d"`,
		url.QueryEscape(k.consumer), url.QueryEscape(k.token), url.QueryEscape(k.secret), nonce, time.Now().Unix())
}

// redact hides the API key in text from a server that echoes requests.
func (k apiKey) redact(text string) string {
	// MAAS issues no shorter part, and a shorter one would match ordinary words.
	const minPartLength = 8
	for _, part := range []string{k.secret, url.QueryEscape(k.secret), k.token, k.consumer} {
		if len(part) >= minPartLength {
			text = strings.ReplaceAll(text, part, "***")
		}
	}
	return text
}
