package main

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
)

// silence is the shortest gap between calls that counts as the client waiting.
const silence = time.Second

// counter is an HTTP server that counts the calls that pass through it.
type counter struct {
	*httptest.Server

	mu       sync.Mutex
	calls    int
	inFlight int
	lastEnd  time.Time
	waited   time.Duration
}

func newCounter(next http.Handler) *counter {
	c := &counter{}
	c.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c.begin()
		defer c.end()
		next.ServeHTTP(w, r)
	}))
	return c
}

func (c *counter) begin() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if gap := time.Since(c.lastEnd); c.calls > 0 && c.inFlight == 0 && gap > silence {
		c.waited += gap
	}
	c.calls++
	c.inFlight++
}

func (c *counter) end() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.inFlight--
	c.lastEnd = time.Now()
}

// take returns the calls since it was last called, and the silences between them.
func (c *counter) take() (calls int, waited time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	calls, waited, c.calls, c.waited = c.calls, c.waited, 0, 0
	return calls, waited
}

var loopbackURL = regexp.MustCompile(`http://127\.0\.0\.1:(\d+)`)

// throughProxy rewrites loopback URLs so that they reach a loopbackProxy at base.
func throughProxy(base, text string) string { return loopbackURL.ReplaceAllString(text, base+"/$1") }

// loopbackProxy passes /PORT/path on to that port of this machine. It rewrites the
// URLs in JSON replies, or OpenStack's catalog would lead the client round it.
func loopbackProxy() http.Handler {
	return &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			port, path, _ := strings.Cut(strings.TrimPrefix(r.In.URL.Path, "/"), "/")
			r.Out.URL.Scheme, r.Out.URL.Host, r.Out.URL.Path, r.Out.Host = "http", "127.0.0.1:"+port, "/"+path, ""
			r.Out.Header.Set("X-Bench-Proxy", "http://"+r.In.Host)
			r.Out.Header.Del("Accept-Encoding")
		},
		ModifyResponse: func(resp *http.Response) error {
			if !strings.Contains(resp.Header.Get("Content-Type"), "json") {
				return nil
			}
			defer resp.Body.Close()
			body, err := io.ReadAll(resp.Body)
			body = []byte(throughProxy(resp.Request.Header.Get("X-Bench-Proxy"), string(body)))
			resp.Body, resp.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
			resp.Header.Set("Content-Length", strconv.Itoa(len(body)))
			return err
		},
	}
}
