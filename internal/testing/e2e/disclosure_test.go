package e2e

import (
	"maps"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/testing/clitest"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/ec2api"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/maasapi"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/novaapi"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

// A boot and a read fail on the way, since errors are where requests get quoted.
func TestRunsDiscloseTheVersionAndNoSecret(t *testing.T) {
	t.Parallel()
	const userData = "confidential-user-data"
	for kind, credentials := range map[simtest.Kind]string{
		simtest.MAAS:      strings.Split(maasapi.Key(maasapi.User), ":")[2],
		simtest.OpenStack: `\b` + novaapi.Password + `\b|\btoken-\d`,
		simtest.AWS:       ec2api.SecretKey + "|" + ec2api.WebIdentityToken + "|session-token",
	} {
		t.Run(string(kind), func(t *testing.T) {
			r := newRig(t, demandingVersion(t, simtest.Roomy(kind, 2)))
			r.declare("size = 3", `user_data = "`+userData+`"`)
			if kind == simtest.AWS {
				r.useWebIdentity("deployer")
			}
			maps.Copy(r.Workspace.Env, map[string]string{"TF_LOG": "TRACE", "TF_LOG_PATH": filepath.Join(r.Dir, "log")})
			r.Do(func(w *sim.World) { w.Zone("z1").FailBoots = 1 })
			r.SetScript(sim.FirstCalls(1, sim.Read, sim.Outage))

			output := r.Apply().WantExit(0).Output
			log := readFile(t, r.Dir, "log")
			if !strings.Contains(log, "a machine did not come up") {
				t.Error("the log lacks the provider's own lines")
			}
			wantNoMatch(t, "the state", readFile(t, r.Dir, "terraform.tfstate"), credentials)
			wantNoMatch(t, "the output", output, credentials+"|"+userData)
			wantNoMatch(t, "the log", log, credentials+"|"+userData)
		})
	}
}

// demandingVersion fails the test for each request whose User-Agent lacks the provider's version.
func demandingVersion(t *testing.T, c *simtest.Cloud) *simtest.Cloud {
	serve := c.Handler
	c.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.Contains(r.UserAgent(), "terraform-provider-zoned/"+clitest.Version) {
			t.Errorf("%s %s has the User-Agent %q", r.Method, r.URL.Path, r.UserAgent())
		}
		serve.ServeHTTP(w, r)
	})
	return c
}

func wantNoMatch(t *testing.T, what, text, secrets string) {
	t.Helper()
	pattern := regexp.MustCompile(secrets)
	for line := range strings.Lines(text) {
		if pattern.MatchString(line) {
			t.Errorf("%s has a secret: %s", what, line)
		}
	}
}
