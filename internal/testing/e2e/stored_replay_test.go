package e2e

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	signer "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/ec2api"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/maasapi"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/novaapi"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

const versionHeader = "OpenStack-API-Version"

// storedRequest is a request that changed the cloud, without its credentials.
type storedRequest struct {
	Method  string `json:"method"`
	URI     string `json:"uri"`
	Version string `json:"version,omitempty"` // of an OpenStack API
	Body    string `json:"body,omitempty"`
}

// changeRecorder serves a cloud one request at a time, so that it notes the changes in the order of their effect.
type changeRecorder struct {
	fleet *sim.Fleet
	next  http.Handler

	mu    sync.Mutex
	lines []string // each a storedRequest
}

func (c *changeRecorder) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	body, _ := io.ReadAll(req.Body)
	req.Body = io.NopCloser(bytes.NewReader(body))
	stored := storedRequest{
		Method: req.Method, URI: req.URL.RequestURI(), Version: req.Header.Get(versionHeader), Body: string(body),
	}
	c.next.ServeHTTP(w, req)
	for _, call := range c.fleet.TakeCalls() {
		if call.Op != sim.Auth && call.Op != sim.Read {
			line, _ := json.Marshal(stored)
			c.lines = append(c.lines, string(line))
		}
	}
}

// replay sends a stored request until the cloud accepts it. The waits between requests, as for a new
// volume, are not stored.
func (r *rig) replay(stored storedRequest) {
	const mostTries = 50
	var err error
	for range mostTries {
		if _, err = send(r.signed(stored)); err == nil {
			return
		}
		time.Sleep(100 * time.Millisecond)
	}
	r.t.Fatal(err)
}

// signed returns the request with fresh credentials.
func (r *rig) signed(stored storedRequest) *http.Request {
	req := r.newRequest(stored)
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	switch r.Kind {
	case simtest.MAAS:
		key := strings.Split(maasapi.APIKey, ":")
		req.Header.Set("Authorization", fmt.Sprintf(`OAuth oauth_version="1.0", oauth_signature_method="PLAINTEXT", `+
			`oauth_consumer_key=%q, oauth_token=%q, oauth_signature="&%s", oauth_nonce=%q, oauth_timestamp="%d"`,
			key[0], key[1], key[2], rand.Text(), time.Now().Unix()))
	case simtest.OpenStack:
		req.Header.Set("Content-Type", "application/json")
		req.Header.Set(versionHeader, stored.Version)
		req.Header.Set("X-Auth-Token", r.newToken())
	case simtest.AWS:
		service := "ec2"
		if strings.Contains(stored.Body, "TargetGroupArn=") {
			service = "elasticloadbalancing"
		}
		sum := sha256.Sum256([]byte(stored.Body))
		keys := aws.Credentials{AccessKeyID: ec2api.AccessKey, SecretAccessKey: ec2api.SecretKey}
		digest := hex.EncodeToString(sum[:])
		err := signer.NewSigner().SignHTTP(req.Context(), keys, req, digest, service, ec2api.Region, time.Now())
		if err != nil {
			r.t.Fatal(err)
		}
	}
	return req
}

func (r *rig) newToken() string {
	body := fmt.Sprintf(
		`{"auth": {"identity": {"methods": ["application_credential"], `+
			`"application_credential": {"id": %q, "secret": %q}}}}`,
		novaapi.ApplicationCredentialID(r.Owner), novaapi.Password)
	login := storedRequest{Method: http.MethodPost, URI: novaapi.AuthPath + "/auth/tokens", Body: body}
	header, err := send(r.newRequest(login))
	if err != nil {
		r.t.Fatal(err)
	}
	return header.Get("X-Subject-Token")
}

func (r *rig) newRequest(stored storedRequest) *http.Request {
	req, err := http.NewRequestWithContext(r.t.Context(), stored.Method, r.URL+stored.URI, strings.NewReader(stored.Body))
	if err != nil {
		r.t.Fatal(err)
	}
	return req
}

// send returns an error unless the cloud accepts the request.
func send(req *http.Request) (http.Header, error) {
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode >= http.StatusMultipleChoices {
		reply, _ := io.ReadAll(resp.Body)
		return nil, fmt.Errorf("%s %s: %s: %s", req.Method, req.URL.Path, resp.Status, reply)
	}
	return resp.Header, nil
}
