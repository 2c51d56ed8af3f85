package acceptance

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"
)

type maasWitness struct {
	api string
	key []string // consumer, token and secret
}

func newMAASWitness(t *testing.T, env map[string]string) maasWitness {
	t.Helper()
	root, _, _ := strings.Cut(strings.TrimRight(strings.TrimSpace(env["MAAS_API_URL"]), "/")+"/", "/MAAS/")
	key := strings.Split(strings.TrimSpace(env["MAAS_API_KEY"]), ":")
	if root == "/" || len(key) != 3 {
		t.Fatal("set MAAS_API_URL, and MAAS_API_KEY as consumer:token:secret")
	}
	w := maasWitness{api: strings.TrimSuffix(root, "/") + "/MAAS/api/2.0/", key: key}
	must(t, w.call(t.Context(), http.MethodGet, "users/?op=whoami", new(any)))
	return w
}

func (w maasWitness) call(ctx context.Context, method, path string, reply any) error {
	req, err := http.NewRequestWithContext(ctx, method, w.api+path, nil)
	if err != nil {
		return err
	}
	req.Header.Set("Authorization", fmt.Sprintf(`OAuth oauth_version="1.0", oauth_signature_method="PLAINTEXT", `+
		`oauth_consumer_key=%q, oauth_token=%q, oauth_signature="%%26%s", oauth_nonce=%q, oauth_timestamp="%d"`,
		w.key[0], w.key[1], w.key[2], rand.Text(), time.Now().Unix()))
	resp, err := (&http.Client{Timeout: 2 * time.Minute}).Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("%s %s: %s", method, path, resp.Status)
	}
	return json.NewDecoder(resp.Body).Decode(reply)
}

func (w maasWitness) machines(ctx context.Context, group string) (map[string]sighting, error) {
	var nodes []struct {
		ID          string            `json:"system_id"`
		Status      string            `json:"status_name"`
		Addresses   []string          `json:"ip_addresses"`
		Annotations map[string]string `json:"workload_annotations"`
		Zone        struct{ Name string }
	}
	if err := w.call(ctx, http.MethodGet, "machines/?agent_name="+url.QueryEscape("zoned:"+group), &nodes); err != nil {
		return nil, err
	}
	seen := map[string]sighting{}
	for _, n := range nodes {
		if n.Annotations["zoned-group"] == group {
			seen[n.ID] = sighting{
				zone: n.Zone.Name, running: n.Status == "Deployed", addresses: n.Addresses, labels: n.Annotations,
			}
		}
	}
	return seen, nil
}

func (w maasWitness) remove(ctx context.Context, id string) error {
	return w.call(ctx, http.MethodPost, "machines/"+url.PathEscape(id)+"/?op=release", new(any))
}
