package maas

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hashicorp/terraform-plugin-log/tflog"
	"golang.org/x/sync/semaphore"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

const (
	// mostRequests is how many requests are under way at once, for all groups together.
	mostRequests = 12

	connectTimeout = 15 * time.Second
	requestTimeout = time.Minute
	// listTimeout is for a list of any length: MAAS has no pages, and takes about 50 ms per machine.
	listTimeout = 5 * time.Minute

	// landingTime is how long a write whose reply was lost is given to take
	// effect. MAAS completes abandoned requests, and one that landed after its
	// repeat could take, or release, a host that has moved on.
	landingTime = 2 * time.Second
)

// client sends single requests. It repeats none.
type client struct {
	root      string // up to and including /MAAS
	key       apiKey
	userAgent string
	http      *http.Client
	slots     *semaphore.Weighted
	// reached says that a call has succeeded, so that the address is right.
	reached atomic.Bool
}

func newClient(config Config) (*client, error) {
	root, err := parseURL(orEnv(config.APIURL, "MAAS_API_URL"))
	if err != nil {
		return nil, err
	}
	key, err := parseKey(orEnv(config.APIKey, "MAAS_API_KEY"))
	if err != nil {
		return nil, err
	}
	tlsConfig, err := cloud.TLSConfig(config.CACert, config.Insecure)
	if err != nil {
		return nil, err
	}
	transport := config.Transport
	if transport == nil {
		transport = &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
			TLSClientConfig:     tlsConfig,
			TLSHandshakeTimeout: connectTimeout,
			MaxIdleConnsPerHost: mostRequests,
			IdleConnTimeout:     time.Minute,
		}
	}
	return &client{
		root: root, key: key, userAgent: config.UserAgent, slots: semaphore.NewWeighted(mostRequests),
		// Following a redirect would turn a POST into a GET.
		http: &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }},
	}, nil
}

// request is one call of the API.
type request struct {
	method  string
	path    string
	query   url.Values
	form    url.Values
	timeout time.Duration
	decode  func(*json.Decoder) error
}

// record is an object of the API. It is complete if it has what identifies it,
// which tells it from the JSON of some other server.
type record interface{ complete() bool }

var errShape = errors.New("the JSON is not that of MAAS")

func decode[T record](dec *json.Decoder, into *T) error {
	if err := dec.Decode(into); err != nil {
		return err
	}
	if !(*into).complete() {
		return errShape
	}
	return nil
}

func get[T record](ctx context.Context, c *client, path string, query url.Values) (item T, err error) {
	err = c.send(ctx, request{http.MethodGet, path, query, nil, requestTimeout, func(dec *json.Decoder) error {
		return decode(dec, &item)
	}})
	return item, err
}

// list decodes an array item by item, so that only the fields of T are ever held.
func list[T record](ctx context.Context, c *client, path string, query url.Values) (items []T, err error) {
	timeout := requestTimeout
	if path == machinesPath && !query.Has("id") {
		timeout = listTimeout
	}
	err = c.send(ctx, request{http.MethodGet, path, query, nil, timeout, func(dec *json.Decoder) error {
		if open, err := dec.Token(); err != nil {
			return err
		} else if open != json.Delim('[') {
			return errShape
		}
		for dec.More() {
			var item T
			if err := decode(dec, &item); err != nil {
				return err
			}
			items = append(items, item)
		}
		_, err := dec.Token() // A list that was cut short must not pass for a shorter one.
		return err
	}})
	if err != nil {
		return nil, err
	}
	return items, nil
}

// post calls an op that answers with a machine. The parameters go in the body,
// since MAAS ignores those in a POST's query. If the request may still be on its
// way when it fails, post waits for it to land.
func (c *client) post(ctx context.Context, path, op string, form url.Values) (n node, err error) {
	err = c.send(ctx, request{http.MethodPost, path, url.Values{"op": {op}}, form, requestTimeout, func(dec *json.Decoder) error {
		return decode(dec, &n)
	}})
	if effectOf(err) == mayYetHappen {
		tflog.Debug(ctx, "waiting for a MAAS request whose reply was lost to land", map[string]any{"path": path, "op": op})
		_ = cloud.Sleep(ctx, landingTime)
	}
	return n, err
}

func (c *client) send(ctx context.Context, r request) error {
	if err := c.slots.Acquire(ctx, 1); err != nil {
		return cloud.Classified(err)
	}
	defer c.slots.Release(1)
	timed, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()

	req, err := c.build(timed, r)
	if err != nil {
		return err
	}
	resp, err := c.http.Do(req)
	if err != nil {
		return c.unanswered(ctx, err)
	}
	defer resp.Body.Close()
	tflog.Trace(ctx, "MAAS answered", map[string]any{"method": r.method, "path": r.path, "op": r.query.Get("op"), "status": resp.StatusCode})
	if resp.StatusCode != http.StatusOK {
		return c.refused(resp)
	}
	if err := r.decode(json.NewDecoder(resp.Body)); err != nil {
		return c.unreadable(ctx, err)
	}
	c.reached.Store(true)
	_, _ = io.Copy(io.Discard, resp.Body) // A connection is reused only once its reply is read out.
	return nil
}

func (c *client) build(ctx context.Context, r request) (*http.Request, error) {
	req, err := http.NewRequestWithContext(ctx, r.method, c.root+"/api/2.0/"+r.path, strings.NewReader(r.form.Encode()))
	if err != nil {
		return nil, cloud.Invalidf(fieldURL, "cannot make a request for %s: %w", c.root, err)
	}
	req.URL.RawQuery = r.query.Encode()
	req.Header.Set("Authorization", c.key.sign())
	req.Header.Set("Accept", "application/json")
	req.Header.Set("User-Agent", c.userAgent)
	if r.method == http.MethodPost {
		req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	return req, nil
}
