package maas

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// effect is what a failed write may have done, from least to most doubtful.
type effect int

const (
	didNotHappen effect = iota
	mayHaveHappened
	mayYetHappen
)

// lostReply is a request that was sent, and got no answer that could be read.
type lostReply struct{ error }

func (e lostReply) Unwrap() error { return e.error }

// refusal is an answer other than 200.
type refusal struct {
	status int
	// own says that the answer is MAAS's verdict on the request, not a proxy's
	// page or a request to come back later.
	own    bool
	text   string
	fields []string // the parameters that a 400 blames
}

func (r *refusal) Error() string {
	if r.text == "" {
		return fmt.Sprintf("MAAS answered %d %s", r.status, http.StatusText(r.status))
	}
	return fmt.Sprintf("MAAS answered %d: %s", r.status, r.text)
}

// verdict returns MAAS's own refusal in err, or a zero one if it holds none.
func verdict(err error) refusal {
	if r, ok := errors.AsType[*refusal](err); ok && r.own {
		return *r
	}
	return refusal{}
}

func effectOf(err error) effect {
	_, lost := errors.AsType[lostReply](err)
	r, refused := errors.AsType[*refusal](err)
	switch {
	case lost, refused && (r.status == http.StatusBadGateway || r.status == http.StatusGatewayTimeout):
		return mayYetHappen
	case refused && r.status >= http.StatusInternalServerError:
		return mayHaveHappened
	default:
		return didNotHappen
	}
}

// during says what was being done when err happened, and keeps its kind and field.
func during(err error, format string, args ...any) error {
	e, ok := errors.AsType[*cloud.Error](cloud.Classified(err))
	if !ok {
		return nil
	}
	wrapped := *e
	wrapped.Err = fmt.Errorf("%s: %w", fmt.Sprintf(format, args...), e.Err)
	return &wrapped
}

// unanswered classifies a request that got no response. Until a call has
// succeeded, failing to connect more likely means a wrong setting than an outage.
func (c *client) unanswered(ctx context.Context, err error) error {
	if e, ok := errors.AsType[*url.Error](err); ok {
		err = e.Err // The URL may hold hundreds of IDs.
	}
	op, _ := errors.AsType[*net.OpError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	unsent := untrusted || op != nil && (op.Op == "dial" || op.Op == "proxyconnect")
	switch settled := c.reached.Load() || ctx.Err() != nil; {
	case !unsent && (settled || dropped(err)):
		return c.lost(err)
	case settled:
		return cloud.Errorf(cloud.Transient, "cannot reach MAAS at %s: %w", c.root, err)
	case untrusted:
		return cloud.Invalidf(fieldCACert, "cannot trust the certificate of %s: %w; set ca_cert to the CA that signed it, and use a host name that it lists", c.root, err)
	default:
		return cloud.Invalidf(fieldURL, "cannot reach MAAS at %s: %s; check the scheme, host and port, as in %s", c.root, c.key.redact(err.Error()), exampleURL)
	}
}

// dropped says whether a connection was made, and then broke or fell silent.
func dropped(err error) bool {
	op, _ := errors.AsType[*net.OpError](err)
	return op != nil && (op.Op == "read" || op.Op == "write") ||
		errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, context.DeadlineExceeded)
}

func (c *client) lost(err error) error {
	return cloud.Errorf(cloud.Transient, "no usable reply from MAAS at %s: %w", c.root, lostReply{err})
}

// unreadable classifies a 200 whose body could not be decoded.
func (c *client) unreadable(ctx context.Context, err error) error {
	if c.reached.Load() || ctx.Err() != nil || dropped(err) && !errors.Is(err, io.EOF) {
		return c.lost(err)
	}
	return c.notMAAS("200 with something other than the API's JSON")
}

func (c *client) notMAAS(answer string) error {
	return cloud.Invalidf(fieldURL, "%s/api/2.0/ is not the MAAS API: it answered %s; give the address of the region controller, as in %s", c.root, answer, exampleURL)
}

// refused classifies an answer other than 200. Callers that know better look at its verdict.
func (c *client) refused(resp *http.Response) error {
	body, _ := io.ReadAll(io.LimitReader(resp.Body, 64<<10))
	if resp.StatusCode == http.StatusUnauthorized {
		return c.unauthorized(string(body))
	}
	if target, err := resp.Location(); err == nil && resp.StatusCode/100 == 3 {
		target.User, target.RawQuery, target.Fragment = nil, "", ""
		return cloud.Invalidf(fieldURL, "%s redirects to %s, and redirects are not followed; if that is your MAAS, set api_url to it", c.root, c.key.redact(target.String()))
	}

	seconds, _ := strconv.Atoi(resp.Header.Get("Retry-After"))
	r := &refusal{status: resp.StatusCode}
	if !strings.HasPrefix(resp.Header.Get("Content-Type"), "text/html") {
		r.own = seconds <= 0
		r.text, r.fields = readBody(c.key.redact(string(body)))
	}
	e := &cloud.Error{Kind: cloud.Invalid, RetryAfter: time.Duration(seconds) * time.Second, Err: r}
	switch {
	case r.status == http.StatusTooManyRequests, r.status == http.StatusConflict && !r.own:
		e.Kind = cloud.Throttled
	case r.status >= http.StatusInternalServerError, r.status == http.StatusRequestTimeout:
		e.Kind = cloud.Transient
	case !c.reached.Load():
		return c.notMAAS(resp.Status)
	case r.status == http.StatusForbidden:
		e.Kind = cloud.Denied
	}
	return e
}

// unauthorized never quotes the body: for a wrong secret, it holds the right one.
func (c *client) unauthorized(body string) error {
	switch {
	case strings.Contains(body, "Nonce already used"):
		// net/http resends a request, header and all, when a kept connection drops.
		return cloud.Errorf(cloud.Transient, "MAAS at %s took a request for the replay of another", c.root)
	case strings.Contains(body, "Expired timestamp"):
		return cloud.Errorf(cloud.Denied, "MAAS at %s refuses requests because this computer's clock is over 5 minutes behind its own; correct whichever is wrong", c.root)
	default:
		return &cloud.Error{Kind: cloud.Denied, Field: fieldKey, Err: fmt.Errorf(
			"MAAS at %s does not accept the API key; copy a current one from the API keys page of your account there", c.root)}
	}
}

// readBody makes one short line of an error's body, which is plain text or the
// messages of each parameter at fault.
func readBody(body string) (text string, fields []string) {
	var messages map[string][]string
	if json.Unmarshal([]byte(body), &messages) == nil {
		fields = slices.Sorted(maps.Keys(messages))
		lines := make([]string, len(fields))
		for i, field := range fields {
			lines[i] = field + ": " + strings.Join(messages[field], " ")
		}
		body = strings.Join(lines, " ")
	}
	return oneLine(body), fields
}

// oneLine fits MAAS's words into a sentence of ours.
func oneLine(text string) string {
	return strings.TrimSuffix(fmt.Sprintf("%.600s", strings.Join(strings.Fields(text), " ")), ".")
}
