package maas

import (
	"bytes"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/terraform-plugin-log/tflogtest"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/maasapi"
)

const secret = "secret-" + maasapi.User

func TestURLsAsPeopleTypeThem(t *testing.T) {
	for want, typed := range map[string][]string{
		"http://maas.test:5240/MAAS": {
			"http://maas.test:5240", " http://maas.test:5240/ \n", "HTTP://MAAS.test:5240/MAAS", "http://maas.test:5240/maas/",
			"http://maas.test:5240/MAAS/api/2.0/", "http://maas.test:5240/api/2.0", "http://maas.test:5240//MAAS//api/2.0/machines/",
			"http://maas.test:5240/MAAS/r/machines?status=new", "http://maas.test:5240/MAAS/#/machines",
		},
		"https://maas.test/MAAS":          {"https://maas.test:443"},
		"https://maas.test:80/MAAS":       {"https://maas.test:80"},
		"http://[2001:db8::1]/MAAS":       {"http://[2001:DB8::1]:80/MAAS"},
		"https://proxy.test/maas/b/MAAS":  {"https://proxy.test/maas/b/MAAS/api/2.0"},
		"https://proxy.test/site%20/MAAS": {"https://proxy.test/site%20/"},
	} {
		for _, text := range typed {
			if d := mustNew(t, Config{APIURL: text, APIKey: maasapi.APIKey}); d.api.root != want {
				t.Errorf("%q became %q, want %q", text, d.api.root, want)
			}
		}
	}
}

func TestNewRefuses(t *testing.T) {
	t.Setenv("MAAS_API_URL", "")
	t.Setenv("MAAS_API_KEY", " ")
	tests := map[string]struct {
		config Config
		field  cloud.Field
		says   string
	}{
		"no URL":        {Config{}, fieldURL, "MAAS_API_URL"},
		"no scheme":     {Config{APIURL: "maas.test:5240/MAAS"}, fieldURL, "http:// or https://"},
		"no host":       {Config{APIURL: "http:///MAAS"}, fieldURL, "not a valid URL"},
		"a bad port":    {Config{APIURL: "http://maas.test:" + secret}, fieldURL, "not a valid URL"},
		"a password":    {Config{APIURL: "http://alice:" + secret + "@maas.test"}, fieldURL, "password"},
		"swapped":       {Config{APIURL: maasapi.APIKey, APIKey: testURL}, fieldURL, "http://"},
		"no key":        {Config{APIURL: testURL}, fieldKey, "MAAS_API_KEY"},
		"half a key":    {Config{APIURL: testURL, APIKey: "token:" + secret}, fieldKey, "consumer:token:secret"},
		"a quoted key":  {Config{APIURL: testURL, APIKey: `"` + maasapi.APIKey + `"`}, fieldKey, "without quotes"},
		"no CA to read": {Config{APIURL: testURL, APIKey: maasapi.APIKey, CACert: t.TempDir() + "/ca.pem"}, fieldCACert, "ca.pem"},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			_, err := New(tt.config)
			wantError(t, err, cloud.Invalid, tt.field, tt.says)
			if strings.Contains(err.Error(), secret) {
				t.Errorf("error %q holds the secret", err)
			}
		})
	}
}

func TestExplicitValuesWinOverTheEnvironment(t *testing.T) {
	t.Setenv("MAAS_API_URL", "http://env.test")
	t.Setenv("MAAS_API_KEY", maasapi.Key("bob")+"\n")
	simulate(t, func(r *rig) {
		for want, config := range map[string]Config{
			"bob at http://env.test/MAAS": {Transport: r.config("").Transport},
			"alice at " + testURL:         r.config(maasapi.APIKey),
		} {
			if got, err := mustNew(r.T, config).Account(r.Context()); got != want {
				r.Errorf("Account = %q, %v; want %q", got, err, want)
			}
		}
	})
}

func TestSecretsReachNoErrorOrLog(t *testing.T) {
	simulate(t, func(r *rig) {
		var logged bytes.Buffer
		ctx := tflogtest.RootLogger(r.Context(), &logged)
		_, wrongKey := mustNew(r.T, r.config(maasapi.APIKey+"x")).Account(ctx)
		wantError(r.T, wrongKey, cloud.Denied, fieldKey, "does not accept the API key")

		r.intercept = func(w http.ResponseWriter, req *http.Request) bool {
			http.Error(w, req.Header.Get("Authorization"), http.StatusBadGateway)
			return true
		}
		_, echoed := r.List(ctx, cloud.Query{Group: "web"})
		wantError(r.T, echoed, cloud.Transient, "", "oauth_signature")
		if said := fmt.Sprint(wrongKey, echoed, &logged); logged.Len() == 0 || strings.Contains(said, secret) {
			r.Errorf("nothing was logged, or the secret is in %s", said)
		}
	})
}

func TestResentRequestIsSignedAfresh(t *testing.T) {
	simulate(t, func(r *rig) {
		resend := true
		r.intercept = func(_ http.ResponseWriter, req *http.Request) bool {
			if resend {
				r.front.ServeHTTP(httptest.NewRecorder(), req)
			}
			resend = false
			return false
		}
		r.survey(hostsNow(cloud.FreeHosts))
		r.wantCalls("zones", "zones", "machines")
	})
}

func TestSlowClockIsExplained(t *testing.T) {
	simulate(t, func(r *rig) {
		r.intercept = func(_ http.ResponseWriter, req *http.Request) bool {
			now := time.Now().Unix()
			signed := req.Header.Get("Authorization")
			req.Header.Set("Authorization", strings.Replace(signed, fmt.Sprint(now), fmt.Sprint(now-400), 1))
			return false
		}
		_, err := r.Survey(r.Context(), hostsNow(cloud.FreeHosts))
		wantError(r.T, err, cloud.Denied, "", "clock")
	})
}

func TestRetryAfterIsObeyed(t *testing.T) {
	simulate(t, func(r *rig) {
		busy := true
		r.intercept = func(w http.ResponseWriter, req *http.Request) bool {
			if !busy || req.URL.Query().Get("op") != "deploy" {
				return false
			}
			busy = false
			w.Header().Set("Retry-After", "10")
			http.Error(w, "Unable to connect to any rack controller", http.StatusServiceUnavailable)
			return true
		}
		r.fleet.SetScript(sim.FirstCalls(1, sim.Launch, sim.Throttle))
		start := time.Now()
		if _, err := r.launch(requestFor("h1")); err != nil || time.Since(start) != 15*time.Second {
			r.Errorf("Launch = %v after %v", err, time.Since(start))
		}
	})
}

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func failing(cause error) http.RoundTripper {
	return transportFunc(func(*http.Request) (*http.Response, error) {
		return nil, &net.OpError{Op: "dial", Net: "tcp", Err: cause}
	})
}

func answering(status int, body string) http.RoundTripper {
	return sim.Transport{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	})}
}

func TestWrongAddressFailsAtOnce(t *testing.T) {
	for says, transport := range map[string]http.RoundTripper{
		"connection refused": failing(syscall.ECONNREFUSED),
		"no such host":       failing(&net.DNSError{Err: "no such host", Name: "maas.test"}),
		"404":                answering(http.StatusNotFound, "<html>"),
		"not the MAAS API":   answering(http.StatusOK, "<html>"),
		"API's JSON":         answering(http.StatusOK, `{"hello": 1}`),
		"answered 200":       answering(http.StatusOK, ""),
	} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			_, err := mustNew(t, Config{APIURL: testURL, APIKey: "a:b:c", Transport: transport}).Account(t.Context())
			wantError(t, err, cloud.Invalid, fieldURL, says, testURL)
			if time.Since(start) > 0 {
				t.Errorf("%s: waited %v", says, time.Since(start))
			}
		})
	}
}

func TestFirstCallWaitsOutPassingFaults(t *testing.T) {
	eachFault(t, []sim.Op{sim.Auth}, func(r *rig, op sim.Op, fault sim.Fault) {
		r.fleet.SetScript(sim.FirstCalls(2, op, fault))
		r.driverFor(maasapi.User)
	})
}

func TestRefusedConnectionIsAnOutageOnceReached(t *testing.T) {
	simulate(t, func(r *rig) {
		r.api.http.Transport = failing(syscall.ECONNREFUSED)
		start := time.Now()
		// A request that was never sent cannot have allocated anything.
		_, err := r.launch(requestFor("h1"))
		wantError(r.T, err, cloud.Transient, "", "connection refused")
		if time.Since(start) < cloud.OutageLimit {
			r.Errorf("gave up after %v", time.Since(start))
		}
	})
}

func TestRedirectsAreNotFollowed(t *testing.T) {
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		http.Redirect(w, r, "/moved"+r.URL.RequestURI(), http.StatusMovedPermanently)
	}))
	defer server.Close()
	_, err := mustNew(t, Config{APIURL: server.URL, APIKey: maasapi.APIKey}).Account(t.Context())
	wantError(t, err, cloud.Invalid, fieldURL, server.URL+"/moved/MAAS/")
	if requests.Load() != 1 {
		t.Errorf("%d requests were sent", requests.Load())
	}
}

func TestTLS(t *testing.T) {
	var connections atomic.Int64
	server := httptest.NewUnstartedServer(maasapi.New(sim.New("z1")))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	server.StartTLS()
	defer server.Close()
	ca := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	list := func(config Config) error {
		config.APIKey = maasapi.APIKey
		_, err := mustNew(t, config).List(t.Context(), cloud.Query{Group: "web"})
		return err
	}

	if err := list(Config{APIURL: server.URL, CACert: ca}); err != nil || connections.Load() != 1 {
		t.Errorf("with the CA: %v, over %d connections", err, connections.Load())
	}
	if err := list(Config{APIURL: server.URL, Insecure: true}); err != nil {
		t.Errorf("insecure: %v", err)
	}
	wantError(t, list(Config{APIURL: server.URL}), cloud.Invalid, fieldCACert, "unknown authority")

	plain := httptest.NewServer(maasapi.New(sim.New("z1")))
	defer plain.Close()
	wantError(t, list(Config{APIURL: strings.Replace(plain.URL, "http", "https", 1)}), cloud.Invalid, fieldURL, "HTTP response to HTTPS client")
}
