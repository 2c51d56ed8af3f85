package e2e

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	signer "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/ec2api"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/maasapi"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/novaapi"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

// Each folder of testdata/stored is what one format of a release left behind, per
// cloud: its configuration, its state, and the requests that made and marked its
// machines. Add a folder when a format changes, and never edit one.
var record = flag.String("record", "", "write a new folder of this name in testdata/stored")

const storedGroup = `size = 4
constraints = "cores=1 mem=1G"
user_data = "#cloud-config\n"
labels = { team = "a b" }
replace_triggers = { web-1 = "first" }
rolling_update {}`

func TestWhatEarlierReleasesStoredOpensWhole(t *testing.T) {
	if *record != "" {
		for _, kind := range simtest.Kinds() {
			recordStored(t, kind, filepath.Join("testdata", "stored", *record, string(kind)))
		}
	}
	t.Parallel()
	dirs, _ := filepath.Glob(filepath.Join("testdata", "stored", "*", "*"))
	if len(dirs) < len(simtest.Kinds()) {
		t.Fatalf("the stored folders are %v", dirs)
	}
	for _, dir := range dirs {
		t.Run(dir, func(t *testing.T) {
			r := roomy(t, simtest.Kind(filepath.Base(dir)))
			for line := range strings.Lines(readFile(t, dir, "requests.txt")) {
				r.replay(strings.TrimSpace(line))
			}
			config := readFile(t, dir, "group.tf")
			r.Configure(config)

			// The marks alone: with rolling_update, a misread one would cost a machine.
			r.Run("import", web, "web").WantExit(0)
			r.wantOnlyReads(func() { r.Apply().WantExit(0) })
			imported := r.wantSettled("2/1/1", 4)

			r.loseState()
			r.Write("terraform.tfstate", readFile(t, dir, "state.json"))
			stored := r.MustGroup("web")
			equal(t, "the ID and the keys whose machines differ",
				[]string{imported.ID, fmt.Sprint(imported.Changed(stored))}, []string{stored.ID, "[]"})
			r.WantEmptyPlan()

			// Only the private state knows, without a refresh, what the trigger was.
			r.Configure(strings.Replace(config, `"first"`, `"second"`, 1)).Apply("-refresh=false").WantExit(0).
				Want(timelessVictimsWarning, "web-1, ")
			r.wantSettled("2/1/1", 5)
			r.wantCleanDestroy()
		})
	}
}

func recordStored(t *testing.T, kind simtest.Kind, dir string) {
	c := simtest.Roomy(kind, 3).Listen(t)
	r := &rig{Cloud: c, Workspace: newWorkspace(t, c.Env()), t: t}
	config := r.provider() + r.resource(storedGroup)
	r.Configure(config).Apply().WantExit(0)

	// IDs follow the order in which launches took effect, so that is the order to keep.
	calls := r.TakeCalls()
	var requests []string
	seen := map[string]bool{}
	for _, m := range r.Machines() {
		for _, call := range calls {
			about := strings.Contains(call.Text, m.ID) ||
				(kind == simtest.OpenStack && strings.Contains(call.Text, `"`+m.Name+`"`)) ||
				(kind == simtest.AWS && strings.Contains(call.Text, "AvailabilityZone="+m.Zone))
			if about && !seen[call.Text] && call.Op != sim.Auth && call.Op != sim.Read {
				requests = append(requests, strings.TrimSpace(call.Text))
				seen[call.Text] = true
			}
		}
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"group.tf": config, "state.json": readFile(t, r.Dir, "terraform.tfstate"),
		"requests.txt": strings.Join(requests, "\n") + "\n",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

// replay sends a recorded POST, given as its URI and body, with fresh credentials.
func (r *rig) replay(line string) {
	uri, body, _ := strings.Cut(line, " ")
	r.post(uri, body, func(req *http.Request) {
		req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		switch r.Kind {
		case simtest.MAAS:
			key := strings.Split(maasapi.APIKey, ":")
			req.Header.Set("Authorization", fmt.Sprintf(`OAuth oauth_version="1.0", oauth_signature_method="PLAINTEXT", `+
				`oauth_consumer_key=%q, oauth_token=%q, oauth_signature="&%s", oauth_nonce=%q, oauth_timestamp="%d"`,
				key[0], key[1], key[2], rand.Text(), time.Now().Unix()))
		case simtest.OpenStack:
			req.Header.Set("Content-Type", "application/json")
			req.Header.Set("OpenStack-API-Version", "compute 2.61")
			req.Header.Set("X-Auth-Token", r.post(novaapi.AuthPath+"/auth/tokens", fmt.Sprintf(
				`{"auth": {"identity": {"methods": ["application_credential"], `+
					`"application_credential": {"id": %q, "secret": %q}}}}`,
				novaapi.ApplicationCredentialID(r.Owner), novaapi.Password), func(*http.Request) {}).Get("X-Subject-Token"))
		case simtest.AWS:
			sum := sha256.Sum256([]byte(body))
			keys := aws.Credentials{AccessKeyID: ec2api.AccessKey, SecretAccessKey: ec2api.SecretKey}
			digest := hex.EncodeToString(sum[:])
			err := signer.NewSigner().SignHTTP(req.Context(), keys, req, digest, "ec2", ec2api.Region, time.Now())
			if err != nil {
				r.t.Fatal(err)
			}
		}
	})
}

func (r *rig) post(uri, body string, prepare func(*http.Request)) http.Header {
	req, err := http.NewRequestWithContext(r.t.Context(), http.MethodPost, r.URL+uri, strings.NewReader(body))
	if err != nil {
		r.t.Fatal(err)
	}
	prepare(req)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		r.t.Fatal(err)
	}
	defer resp.Body.Close()
	if resp.StatusCode >= http.StatusMultipleChoices {
		r.t.Fatalf("POST %s: %s", uri, resp.Status)
	}
	return resp.Header
}
