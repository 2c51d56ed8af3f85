package maasapi

import (
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

const (
	// User is the owner of APIKey, and not an admin.
	User = "alice"
	// APIKey is Key(User).
	APIKey = consumerPrefix + User + ":" + tokenPrefix + User + ":" + secretPrefix + User

	admin          = "admin"
	consumerPrefix = "consumer-"
	tokenPrefix    = "token-"
	secretPrefix   = "secret-"
	oldestSeconds  = 300
)

// Key returns the API key of any user. The user "admin" is a superuser.
func Key(user string) string {
	return consumerPrefix + user + ":" + tokenPrefix + user + ":" + secretPrefix + user
}

// authenticate sets the call's user, or returns the refusal.
func (c *call) authenticate(header string) *reply {
	refuse := func(format string, args ...any) *reply {
		return new(text(http.StatusUnauthorized, "Authorization Error: "+format, args...).as(htmlType))
	}
	params, ok := strings.CutPrefix(header, "OAuth ")
	if !ok {
		return new(text(http.StatusUnauthorized, "Forbidden").as("text/plain"))
	}
	oauth := parseOAuth(params)
	user, known := strings.CutPrefix(oauth.Get("consumer_key"), consumerPrefix)
	sent, _ := strconv.ParseInt(oauth.Get("timestamp"), 10, 64)
	now := time.Now().Unix()
	nonce := oauth.Get("nonce")
	switch {
	case !known || nonce == "" || oauth.Get("signature_method") != "PLAINTEXT":
		return refuse("Invalid API key.")
	case oauth.Get("token") != tokenPrefix+user:
		return refuse("'Invalid access token: %s'", oauth.Get("token"))
	case now-sent > oldestSeconds:
		return refuse("'Expired timestamp: given %d and now %d has a greater difference than threshold %d'", sent, now,
			oldestSeconds)
	case c.nonces[user+" "+nonce]:
		return refuse("'Nonce already used: %s'", nonce)
	case oauth.Get("signature") != "&"+secretPrefix+user:
		return refuse("'Invalid signature. Expected signature base string: &%s'", secretPrefix+user)
	}
	c.nonces[user+" "+nonce] = true
	c.user = user
	return nil
}

func parseOAuth(params string) url.Values {
	oauth := url.Values{}
	for param := range strings.SplitSeq(params, ",") {
		name, value, _ := strings.Cut(strings.TrimSpace(param), "=")
		if value, err := url.PathUnescape(strings.Trim(value, `"`)); err == nil {
			oauth.Set(strings.TrimPrefix(name, "oauth_"), value)
		}
	}
	return oauth
}

func (c *call) whoami() reply {
	return success(struct {
		Email       string `json:"email"`
		IsLocal     bool   `json:"is_local"`
		IsSuperuser bool   `json:"is_superuser"`
		URI         string `json:"resource_uri"`
		Username    string `json:"username"`
	}{c.user + "@example.com", true, c.user == admin, base + "users/" + c.user + "/", c.user})
}
