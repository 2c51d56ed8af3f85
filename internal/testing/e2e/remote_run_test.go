package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/ec2api"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

func TestRemoteRunsShareOnlyAPlanAndState(t *testing.T) {
	r := newRemote(t)

	r.plan("size = 3")
	r.beginApply()
	r.hang("z3")
	r.applyUntil(syscall.SIGTERM, r.has(2, 1), "plan").WantExit(1)
	equal(t, "the tainted keys of a cancelled run", r.saved().Keys("tainted"), nil)
	r.wantRole("apply")

	r.hang()
	r.plan("size = 6")
	r.beginApply()
	r.Apply("plan").WantExit(0)
	r.wantSettled("2/2/2", 6)
	r.wantRole("apply")
}

func TestRefreshOnlyRunShowsAFailedMachineAsDrift(t *testing.T) {
	r := newRemote(t)
	r.begin("apply", "size = 2")
	r.Apply().WantExit(0)
	r.setPhase(r.saved().Machines["web-1"].ID, sim.Gone)

	r.begin("plan", "size = 2")
	r.wantOnlyReads(func() {
		r.Run("plan", "-refresh-only", "-detailed-exitcode").WantExit(2).
			Want("web-1", `"running" -> "tainted"`, "healthy = true -> false", "Resource postcondition failed")
	})
}

// remote runs each phase as HCP Terraform does: in a new folder with an empty
// home, with state over HTTP, and with AWS credentials of that phase alone.
type remote struct {
	*rig
	backend string
	size    string
}

func newRemote(t *testing.T) *remote {
	r := roomy(t, simtest.AWS)
	server := httptest.NewServer(&stateStore{})
	t.Cleanup(server.Close)
	return &remote{rig: r, backend: fmt.Sprintf("terraform {\nbackend \"http\" { address = %q }\n}\n", server.URL)}
}

// begin ends the phase before, with its folder and credentials, and starts another.
func (r *remote) begin(phase, size string) {
	r.t.Helper()
	r.EC2.ExpireSessions()
	if err := os.RemoveAll(r.Dir); err != nil {
		r.t.Fatal(err)
	}
	r.size = size
	r.Workspace = newWorkspace(r.t, nil)
	r.useWebIdentity(phase)
	r.Write("backend.tf", r.backend)
	r.declare(size, postcondition)
	r.TakeCalls()
}

// useWebIdentity leaves the workspace no credentials but a token for a new role.
func (r *rig) useWebIdentity(role string) {
	r.Write("token", ec2api.WebIdentityToken)
	r.Workspace.Env = map[string]string{
		"AWS_ENDPOINT_URL": r.URL, "AWS_REGION": ec2api.Region,
		"AWS_ROLE_ARN": r.EC2.AddRole(r.Owner, role, ""), "AWS_WEB_IDENTITY_TOKEN_FILE": filepath.Join(r.Dir, "token"),
	}
}

// plan saves a plan. Until it is applied it is speculative, and may change nothing.
func (r *remote) plan(size string) {
	r.t.Helper()
	r.begin("plan", size)
	r.wantOnlyReads(func() { r.Run("plan", "-out=plan").WantExit(0) })
}

func (r *remote) beginApply() {
	r.t.Helper()
	plan := readFile(r.t, r.Dir, "plan")
	r.begin("apply", r.size)
	r.Write("plan", plan)
}

// wantRole checks that the phase assumed that role, and no other.
func (r *remote) wantRole(name string) {
	r.t.Helper()
	logins := slices.DeleteFunc(r.TakeCalls(), func(c sim.Call) bool { return c.Name != "AssumeRoleWithWebIdentity" })
	other := func(c sim.Call) bool { return !strings.Contains(c.Text, "role%2F"+name) }
	if len(logins) == 0 || slices.ContainsFunc(logins, other) {
		r.t.Errorf("the logins were %v; want only the role %s", logins, name)
	}
}

// stateStore is the server of the http backend, without locks.
type stateStore struct {
	mu    sync.Mutex
	state []byte
}

func (s *stateStore) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.Method == http.MethodPost {
		s.state, _ = io.ReadAll(r.Body)
	} else {
		_, _ = w.Write(s.state)
	}
}
