package main

import (
	"io"
	"net/http"
	"net/http/httputil"
	"regexp"
	"strconv"
	"strings"
)

// proxyHeader carries the proxy's own URL from a request to its reply.
const proxyHeader = "X-Bench-Proxy"

var loopbackURL = regexp.MustCompile(`http://127\.0\.0\.1:(\d+)`)

// throughProxy rewrites loopback URLs so that they reach a loopbackProxy at base.
func throughProxy(base, text string) string { return loopbackURL.ReplaceAllString(text, base+"/$1") }

// loopbackProxy passes /PORT/path on to that port of this machine.
func loopbackProxy() http.Handler {
	return &httputil.ReverseProxy{Rewrite: sendToPort, ModifyResponse: rewriteURLs}
}

func sendToPort(r *httputil.ProxyRequest) {
	port, path, _ := strings.Cut(strings.TrimPrefix(r.In.URL.Path, "/"), "/")
	r.Out.URL.Scheme = "http"
	r.Out.URL.Host = "127.0.0.1:" + port
	r.Out.URL.Path = "/" + path
	r.Out.Host = ""
	r.Out.Header.Set(proxyHeader, "http://"+r.In.Host)
	r.Out.Header.Del("Accept-Encoding")
}

// rewriteURLs keeps OpenStack's catalog from leading the client round the proxy.
func rewriteURLs(resp *http.Response) error {
	if !strings.Contains(resp.Header.Get("Content-Type"), "json") {
		return nil
	}
	defer resp.Body.Close()
	original, err := io.ReadAll(resp.Body)
	if err != nil {
		return err
	}
	body := throughProxy(resp.Request.Header.Get(proxyHeader), string(original))
	resp.Body = io.NopCloser(strings.NewReader(body))
	resp.ContentLength = int64(len(body))
	resp.Header.Set("Content-Length", strconv.Itoa(len(body)))
	return nil
}
