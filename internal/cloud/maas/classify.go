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
	"strings"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// maxErrorBody is how many bytes of a refusal's body are read.
const maxErrorBody = 64 << 10

// mayBeMisconfigured says whether a failure may be blamed on the provider's
// settings. Until a request has succeeded, a wrong setting is likelier than an
// outage. But a request that the caller cut short says nothing about the settings.
func (c *client) mayBeMisconfigured(ctx context.Context) bool {
	return !c.reached.Load() && ctx.Err() == nil
}

// unansweredError classifies a request that got no reply.
func (c *client) unansweredError(ctx context.Context, err error) error {
	if e, ok := errors.AsType[*url.Error](err); ok {
		// Leave out the URL, which may hold hundreds of IDs.
		err = e.Err
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	maybeSent := !untrusted && !failedToConnect(err)
	misconfigured := c.mayBeMisconfigured(ctx)
	switch {
	case maybeSent && (!misconfigured || connectionDropped(err)):
		return c.lostReplyError(err)
	case !misconfigured:
		return cloud.Errorf(cloud.Transient, "cannot reach MAAS at %s: %w", c.root, err)
	case untrusted:
		return cloud.Invalidf(fieldCACert,
			"cannot trust the certificate of %s: %w; "+
				"set ca_cert to the CA that signed it, and use a host name that it lists",
			c.root, err)
	default:
		return cloud.Invalidf(fieldURL,
			"cannot reach MAAS at %s: %s; check the scheme, host and port, as in %s",
			c.root, c.key.redact(err.Error()), exampleURL)
	}
}

// failedToConnect says whether no connection was made, to MAAS or to a proxy.
func failedToConnect(err error) bool {
	e, ok := errors.AsType[*net.OpError](err)
	return ok && (e.Op == "dial" || e.Op == "proxyconnect")
}

// connectionDropped says whether a connection was made, and then broke or fell silent.
func connectionDropped(err error) bool {
	e, ok := errors.AsType[*net.OpError](err)
	broke := ok && (e.Op == "read" || e.Op == "write")
	closed := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
	timedOut := errors.Is(err, context.DeadlineExceeded)
	return broke || closed || timedOut
}

// unreadableError classifies a 200 whose body could not be decoded.
func (c *client) unreadableError(ctx context.Context, err error) error {
	// From the decoder, io.EOF means that the body ended, not that the connection broke.
	cutShort := connectionDropped(err) && !errors.Is(err, io.EOF)
	if cutShort || cloud.IsFinal(err) || !c.mayBeMisconfigured(ctx) {
		return c.lostReplyError(err)
	}
	return c.notMAASError("200 with something other than the API's JSON")
}

func (c *client) lostReplyError(err error) error {
	return cloud.Errorf(cloud.Transient, "no usable reply from MAAS at %s: %w", c.root, lostReply{err})
}

func (c *client) notMAASError(reply string) error {
	return cloud.Invalidf(fieldURL,
		"%s/api/2.0/ is not the MAAS API: it answered %s; give the address of the region controller, as in %s",
		c.root, reply, exampleURL)
}

// refusedError classifies a reply other than 200. A caller that knows what a status
// means for its own request can classify it again through maasRefusal.
func (c *client) refusedError(resp *http.Response) error {
	// The status is enough to classify by, so a body that is cut short does no harm.
	body, _ := io.ReadAll(io.LimitReader(resp.Body, maxErrorBody))
	if resp.StatusCode == http.StatusUnauthorized {
		return c.unauthorizedError(string(body))
	}
	isRedirect := resp.StatusCode >= http.StatusMultipleChoices && resp.StatusCode < http.StatusBadRequest
	if target, err := resp.Location(); err == nil && isRedirect {
		return c.redirectError(*target)
	}

	retryAfter := cloud.RetryAfter(resp.Header)
	r := &refusal{status: resp.StatusCode}
	isErrorPage := strings.HasPrefix(resp.Header.Get("Content-Type"), "text/html")
	if !isErrorPage {
		r.decidedByMAAS = retryAfter == 0
		r.text, r.parameters = parseErrorBody(c.key.redact(string(body)))
	}

	// MAAS answers so when it gives up on a conflict in its database, having changed nothing.
	databaseConflict := r.status == http.StatusConflict && !r.decidedByMAAS
	kind := cloud.Invalid
	switch {
	case r.status == http.StatusTooManyRequests, databaseConflict:
		kind = cloud.Throttled
	case r.status >= http.StatusInternalServerError, r.status == http.StatusRequestTimeout:
		kind = cloud.Transient
	case !c.reached.Load():
		return c.notMAASError(resp.Status)
	case r.status == http.StatusForbidden:
		kind = cloud.Denied
	}
	return &cloud.Error{Kind: kind, RetryAfter: retryAfter, Err: r}
}

// redirectError names the target of a redirect, without the parts that may hold a secret.
func (c *client) redirectError(target url.URL) error {
	target.User = nil
	target.RawQuery = ""
	target.Fragment = ""
	return cloud.Invalidf(fieldURL,
		"%s redirects to %s, and redirects are not followed; if that is your MAAS, set api_url to it",
		c.root, c.key.redact(target.String()))
}

// unauthorizedError classifies a 401. It never quotes the body: for a wrong secret, that holds the right one.
func (c *client) unauthorizedError(body string) error {
	switch {
	case strings.Contains(body, "Nonce already used"):
		// net/http resends a request, header and all, when a connection that it reuses drops.
		return cloud.Errorf(cloud.Transient, "MAAS at %s took a request for the replay of another", c.root)
	case strings.Contains(body, "Expired timestamp"):
		return cloud.Errorf(cloud.Denied,
			"MAAS at %s refuses requests because this computer's clock is over 5 minutes behind its own; "+
				"correct whichever is wrong",
			c.root)
	default:
		err := fmt.Errorf(
			"MAAS at %s does not accept the API key; copy a current one from the API keys page of your account there",
			c.root)
		return &cloud.Error{Kind: cloud.Denied, Field: fieldKey, Err: err}
	}
}

// parseErrorBody makes one short line of a refusal's body, and lists the parameters
// that it blames. The body is plain text, or JSON with messages for each such parameter.
func parseErrorBody(body string) (text string, parameters []string) {
	var messages map[string][]string
	if err := json.Unmarshal([]byte(body), &messages); err != nil {
		return oneLine(body), nil
	}
	parameters = slices.Sorted(maps.Keys(messages))
	lines := make([]string, len(parameters))
	for i, parameter := range parameters {
		lines[i] = parameter + ": " + strings.Join(messages[parameter], " ")
	}
	return oneLine(strings.Join(lines, " ")), parameters
}
