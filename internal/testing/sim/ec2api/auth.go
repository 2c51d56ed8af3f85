package ec2api

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

// The credentials that the server accepts.
const (
	Account   = "111122223333"
	AccessKey = keyPrefix + Account
	// SecretKey goes with every access key.
	SecretKey = "simulated-secret"
	// WebIdentityToken assumes any role given to AddRole.
	WebIdentityToken = "simulated-web-identity"
)

const (
	keyPrefix     = "SIMKEY"
	sessionPrefix = "SIMROLE"
	sessionToken  = "simulated-session-token"
)

// KeyFor returns an access key of the account.
func KeyFor(account string) string { return keyPrefix + account }

type session struct {
	account string
	expires time.Time
}

// AddRole lets anyone who gives the external ID assume a role in the account,
// and returns its ARN.
func (s *Server) AddRole(account, name, externalID string) string {
	arn := "arn:aws:iam::" + account + ":role/" + name
	s.do(func(*sim.World) { s.roles[arn] = externalID })
	return arn
}

// ExpireSessions ends the temporary credentials issued so far, ahead of their time.
func (s *Server) ExpireSessions() {
	s.do(func(*sim.World) {
		for i := range s.sessions {
			s.sessions[i].expires = time.Time{}
		}
	})
}

// Deny withdraws everyone's permission for an action, such as "RunInstances".
func (s *Server) Deny(action string) { s.do(func(*sim.World) { s.denied[action] = true }) }

func (c *call) authenticate(r *http.Request, body []byte) *apiError {
	sig := parseSignature(r)
	account, known := strings.CutPrefix(sig.key, keyPrefix)
	expired := false
	if n, err := strconv.Atoi(strings.TrimPrefix(sig.key, sessionPrefix)); err == nil && n >= 0 && n < len(c.sessions) {
		account = c.sessions[n].account
		known = r.Header.Get("X-Amz-Security-Token") == sessionToken
		expired = !time.Now().Before(c.sessions[n].expires)
	}
	signed := known && sig.value == sig.expected(r, body)

	isEC2 := serviceOf(c.action) == ec2Service
	switch {
	case !isEC2 && !known:
		return &apiError{http.StatusForbidden, "InvalidClientTokenId",
			"The security token included in the request is invalid."}
	case !isEC2 && !signed:
		// AWS quotes the signed headers, the session token among them.
		return &apiError{http.StatusForbidden, "SignatureDoesNotMatch",
			"The request signature we calculated does not match the signature you provided." +
				"\n\nThe Canonical String for this request should have been\n'" + sig.canonical(r, body) + "'"}
	case !isEC2 && expired:
		return &apiError{http.StatusForbidden, "ExpiredToken", "The security token included in the request is expired"}
	case isEC2 && (!signed || sig.region != Region):
		return &apiError{http.StatusUnauthorized, "AuthFailure",
			"AWS was not able to validate the provided access credentials"}
	case expired:
		return refuse("RequestExpired", "Request has expired.")
	}
	c.account = account
	return nil
}

// signature is a Signature Version 4 Authorization header.
type signature struct{ key, date, region, service, headers, value string }

func parseSignature(r *http.Request) signature {
	isSeparator := func(r rune) bool { return strings.ContainsRune(" ,=/", r) }
	parts := strings.FieldsFunc(r.Header.Get("Authorization"), isSeparator)
	if len(parts) != 11 {
		return signature{}
	}
	return signature{parts[2], parts[3], parts[4], parts[5], parts[8], parts[10]}
}

func (s signature) canonical(r *http.Request, body []byte) string {
	lines := []string{r.Method, cmp.Or(r.URL.EscapedPath(), "/"), r.URL.RawQuery}
	for name := range strings.SplitSeq(s.headers, ";") {
		value := r.Header.Get(name)
		switch name {
		case "host":
			value = r.Host
		case "content-length":
			value = strconv.Itoa(len(body))
		}
		lines = append(lines, name+":"+value)
	}
	return strings.Join(append(lines, "", s.headers, fmt.Sprintf("%x", sha256.Sum256(body))), "\n")
}

func (s signature) expected(r *http.Request, body []byte) string {
	scope := []string{s.date, s.region, s.service, "aws4_request"}
	text := fmt.Sprintf("AWS4-HMAC-SHA256\n%s\n%s\n%x",
		r.Header.Get("X-Amz-Date"), strings.Join(scope, "/"), sha256.Sum256([]byte(s.canonical(r, body))))
	key := []byte("AWS4" + SecretKey)
	for _, part := range append(scope, text) {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(part))
		key = mac.Sum(nil)
	}
	return hex.EncodeToString(key)
}

func (c *call) getCallerIdentity() *apiError {
	c.out.in("GetCallerIdentityResult", func() {
		c.out.text("Account", c.account)
		c.out.text("Arn", "arn:aws:iam::"+c.account+":user/simulated")
	})
	return nil
}

func (c *call) assumeRole() *apiError {
	externalID, ok := c.roles[c.get("RoleArn")]
	return c.grant(ok && (externalID == "" || externalID == c.get("ExternalId")))
}

func (c *call) assumeRoleWithWebIdentity() *apiError {
	if c.get("WebIdentityToken") != WebIdentityToken {
		return refuse("InvalidIdentityToken", "The web identity token could not be validated.")
	}
	_, ok := c.roles[c.get("RoleArn")]
	return c.grant(ok)
}

func (c *call) grant(allowed bool) *apiError {
	arn := c.get("RoleArn")
	seconds := cmp.Or(c.number("DurationSeconds"), 3600)
	if seconds < 900 || seconds > 43200 || len(c.get("RoleSessionName")) < 2 {
		return refuse("ValidationError", "The duration must be from 900 to 43200 seconds, and the session must have a name.")
	}
	if !allowed {
		return &apiError{http.StatusForbidden, "AccessDenied",
			"Not authorized to perform: sts:" + c.action + " on resource: " + arn}
	}
	granted := session{strings.Split(arn, ":")[4], time.Now().Add(time.Duration(seconds) * time.Second)}
	c.sessions = append(c.sessions, granted)
	c.out.in(c.action+"Result", func() {
		c.out.in("Credentials", func() {
			c.out.text("AccessKeyId", sessionPrefix+strconv.Itoa(len(c.sessions)-1))
			c.out.text("SecretAccessKey", SecretKey)
			c.out.text("SessionToken", sessionToken)
			c.out.text("Expiration", granted.expires.UTC().Format(time.RFC3339))
		})
	})
	return nil
}
