package maasapi

import (
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

// rig is a server with the zones and machines of the recordings.
type rig struct {
	*testing.T
	*Server
	nonce int
}

func simulate(t *testing.T, test func(*rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		fleet := sim.New("default", "z3", "z2", "z1", "empty")
		fleet.Do(func(w *sim.World) {
			w.BootTime, w.DeleteTime = time.Minute, time.Minute
			w.Hosts = []*sim.Host{
				{ID: "sgrfs6", Name: "z1-big", Zone: "z1", Cores: 16, MemMiB: 65536, DiskGB: 900, Tags: []string{"compute", "gpu"}, Spaces: []string{"dmz", "internal"}},
				{ID: "6fbgcw", Name: "z1-small", Zone: "z1", Cores: 2, MemMiB: 4096, DiskGB: 100, Tags: []string{"compute"}, Spaces: []string{"internal"}},
				{ID: "m4gybt", Name: "z1-mid", Zone: "z1", Cores: 4, MemMiB: 8192, DiskGB: 200, Pool: "blue"},
				{ID: "g4dgwf", Name: "z3-noip", Zone: "z3", Cores: 4, MemMiB: 8192},
			}
		})
		r := &rig{T: t, Server: New(fleet)}
		r.SetQuirks("g4dgwf", Quirks{FullSubnet: true})
		test(r)
	})
}

func header(key, nonce string, at int64) string {
	parts := strings.Split(key, ":")
	return fmt.Sprintf(`OAuth oauth_version="1.0", oauth_signature_method="PLAINTEXT", oauth_consumer_key="%s", oauth_token="%s", `+
		`oauth_signature="%%26%s", oauth_nonce="%s", oauth_timestamp="%d"`, parts[0], parts[1], parts[2], nonce, at)
}

func (r *rig) signed(key string) string {
	r.nonce++
	return header(key, fmt.Sprint(r.nonce), time.Now().Unix())
}

// send takes a request written as in the recordings, such as "GET zones/".
func (r *rig) send(authorization, request, form string) *httptest.ResponseRecorder {
	method, path, _ := strings.Cut(request, " ")
	req := httptest.NewRequestWithContext(r.Context(), method, base+path, strings.NewReader(form))
	req.Header.Set("Authorization", authorization)
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	w := httptest.NewRecorder()
	r.ServeHTTP(w, req)
	return w
}

func (r *rig) expect(status int, user, request, form string) []byte {
	r.Helper()
	w := r.send(r.signed(Key(user)), request, form)
	if w.Code != status {
		r.Fatalf("%s %s as %s = %d %.300s, want %d", request, form, user, w.Code, w.Body, status)
	}
	return w.Body.Bytes()
}

func (r *rig) allocate(form string) view {
	r.Helper()
	return parse[view](r.T, r.expect(200, User, "POST machines/?op=allocate", form))
}

func (r *rig) op(id, op, form string) {
	r.Helper()
	r.expect(200, User, "POST machines/"+id+"/?op="+op, form)
}

func (r *rig) wantListed(user, query, want string) {
	r.Helper()
	var ids []string
	for _, v := range parse[[]view](r.T, r.expect(200, user, "GET machines/?"+query, "")) {
		ids = append(ids, v.SystemID)
	}
	if got := strings.Join(ids, " "); got != want {
		r.Errorf("%s lists %q for %q, want %q", user, got, query, want)
	}
}

func (r *rig) edit(id string, change func(*sim.Machine)) {
	r.fleet.Do(func(w *sim.World) { change(w.Machine(id)) })
}

// reach takes a Ready host to a phase, with the recorded address.
func (r *rig) reach(id string, phase sim.Phase) {
	r.op(id, "deploy", "agent_name=web")
	r.edit(id, func(m *sim.Machine) { m.Phase, m.IP = phase, "192.0.2.2" })
}

func parse[T any](t *testing.T, data []byte) (value T) {
	t.Helper()
	if err := json.Unmarshal(data, &value); err != nil {
		t.Fatalf("%v in %.300s", err, data)
	}
	return value
}
