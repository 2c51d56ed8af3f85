package maasapi

import (
	"encoding/json"
	"maps"
	"net/http/httptest"
	"net/url"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

// object is recorded JSON, which is compared field by field whatever it holds.
type object = map[string]any

type exchange struct {
	Case, Request string
	Form          json.RawMessage
	Status        int
	ContentType   string `json:"content_type"`
	Body          string
	Trimmed       object `json:"body_trimmed"`
}

func load[T any](t *testing.T, name string) T {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return parse[T](t, data)
}

// replay sends a recorded request, its parameters in their order, and checks the status and type.
func (r *rig) replay(e exchange, authorization string) *httptest.ResponseRecorder {
	r.Helper()
	var pairs []string
	if e.Form != nil {
		form := parse[map[string]string](r.T, e.Form)
		for _, key := range slices.SortedFunc(maps.Keys(form), func(a, b string) int {
			return strings.Index(string(e.Form), `"`+a+`"`) - strings.Index(string(e.Form), `"`+b+`"`)
		}) {
			pairs = append(pairs, url.QueryEscape(key)+"="+url.QueryEscape(form[key]))
		}
	}
	w := r.send(authorization, e.Request, strings.Join(pairs, "&"))
	if got := w.Header().Get("Content-Type"); w.Code != e.Status || got != e.ContentType {
		r.Errorf("%s: %d %s, recorded %d %s", e.Case, w.Code, got, e.Status, e.ContentType)
	}
	return w
}

// wantFields checks that got has what was recorded, but for the named fields, at any depth.
func wantFields(t *testing.T, got, recorded object, except ...string) {
	t.Helper()
	for key, want := range recorded {
		value, present := got[key]
		inner, nested := value.(object)
		wantInner, wantNested := want.(object)
		switch {
		case present && slices.Contains(except, key):
		case nested && wantNested && len(wantInner) > 0:
			wantFields(t, inner, wantInner, except...)
		case !present || !reflect.DeepEqual(value, want):
			t.Errorf("%s = %v, recorded %v", key, value, want)
		}
	}
}

func TestRecordedErrors(t *testing.T) {
	const then = 1798212977
	taken := func(r *rig) { r.expect(200, "bob", "POST machines/?op=allocate", "system_id=6fbgcw") }
	held := func(r *rig) { r.allocate("system_id=6fbgcw") }
	setUp := map[string]func(*rig){
		"nonce reused":                             func(r *rig) { r.send(header(APIKey, "n1", then), "GET zones/", "") },
		"allocate by system_id, already taken":     taken,
		"read another user's machine":              taken,
		"release another user's machine":           taken,
		"hostname non-admin":                       held,
		"annotate bad key":                         held,
		"deploy bad series":                        func(r *rig) { held(r); r.images = stockImages[2:4] },
		"deploy with no rack controller connected": func(r *rig) { held(r); r.SetQuirks("6fbgcw", Quirks{NoRack: true}) },
		"deploy while deploying":                   func(r *rig) { r.reach("6fbgcw", sim.Booting) },
		"deploy while deployed":                    func(r *rig) { r.reach("6fbgcw", sim.Running) },
		"deploy after a failed deployment":         func(r *rig) { r.reach("m4gybt", sim.Failed) },
		"release locked":                           func(r *rig) { held(r); r.edit("6fbgcw", func(m *sim.Machine) { m.Locked = true }) },
		"release erasing":                          func(r *rig) { r.reach("sgrfs6", sim.Running); r.op("sgrfs6", "release", "erase=true") },
		"read a composed VM after release":         func(r *rig) { r.composeAs("qwg6fs"); r.op("qwg6fs", "release", "") },
	}
	headers := map[string]string{
		"no credentials":              "",
		"no credentials on machines/": "",
		"nonce reused":                header(APIKey, "n1", then),
		"old timestamp":               header(APIKey, "n1", then-400),
		"unknown consumer key":        header("x"+APIKey, "n1", then),
		"unknown token":               header(consumerPrefix+User+":x:y", "n1", then),
	}
	for _, e := range load[[]exchange](t, "errors.json") {
		t.Run(e.Case, func(t *testing.T) {
			simulate(t, func(r *rig) {
				time.Sleep(time.Until(time.Unix(then, 0)))
				if prepare := setUp[e.Case]; prepare != nil {
					prepare(r)
				}
				authorization, special := headers[e.Case]
				if !special {
					authorization = r.signed(APIKey)
				}
				if got := r.replay(e, authorization).Body.String(); got != e.Body {
					r.Errorf("body %q, recorded %q", got, e.Body)
				}
			})
		})
	}
}

// composeAs composes and allocates a VM, and gives it a recorded ID.
func (r *rig) composeAs(id string) {
	r.AddVMHost("empty")
	own := r.allocate("zone=empty").SystemID
	r.fleet.Do(func(w *sim.World) { w.Host(own).ID, r.composed[id] = id, r.composed[own] })
}

// annotated gives the recorded machine its name and annotations.
func (r *rig) annotated() {
	r.expect(200, admin, "PUT machines/6fbgcw/", "hostname=web-0")
	r.op("6fbgcw", "set_workload_annotations", "zoned-slot=0&zoned_group=a%2Fb+c")
}

func TestRecordedLifecycle(t *testing.T) {
	running := func(r *rig) { r.reach("6fbgcw", sim.Running); r.annotated() }
	released := func(r *rig, failures int) {
		running(r)
		r.edit("6fbgcw", func(m *sim.Machine) { m.FailDeletes = failures })
		r.op("6fbgcw", "release", "")
		time.Sleep(time.Minute)
	}
	vmHost := func(r *rig) { r.AddVMHost("empty") }
	setUp := map[string]func(*rig){
		"allocate ok":                        func(*rig) {},
		"deploy ok":                          func(r *rig) { r.allocate("system_id=6fbgcw"); r.annotated() },
		"read after a failed deployment":     func(r *rig) { r.reach("m4gybt", sim.Failed) },
		"read after deploy on a full subnet": func(r *rig) { r.expect(503, User, "POST machines/g4dgwf/?op=deploy", "") },
		"release while powered on":           running,
		"read after a failed release":        func(r *rig) { released(r, 1) },
		"release ready":                      func(r *rig) { released(r, 0) },
		"release erase":                      func(r *rig) { r.reach("sgrfs6", sim.Running) },
		"dry_run composes a VM":              vmHost,
		"release composed":                   func(r *rig) { r.composeAs("qwg6fs") },

		`allocate composes a VM (VM host in zone "empty")`: vmHost,
	}
	for _, e := range load[[]exchange](t, "lifecycle.json") {
		t.Run(e.Case, func(t *testing.T) {
			simulate(t, func(r *rig) {
				setUp[e.Case](r)
				var madeUp []string
				if e.Trimmed["pod"] != nil {
					madeUp = []string{"system_id", "hostname", "id", "resource_uri"}
				}
				wantFields(r.T, parse[object](r.T, r.replay(e, r.signed(APIKey)).Body.Bytes()), e.Trimmed, madeUp...)
			})
		})
	}
}

func TestRecordedMachine(t *testing.T) {
	simulate(t, func(r *rig) {
		r.reach("6fbgcw", sim.Running)
		r.annotated()
		full := r.expect(200, User, "GET machines/6fbgcw/", "")
		got, recorded := parse[object](r.T, full), load[object](r.T, "machine-deployed.json")
		wantFields(r.T, got, recorded, "id", "description", "current_installation_result_id")
		if len(got) != len(recorded) || len(full) < 17_000 || len(full) > 21_000 {
			r.Errorf("%d fields in %d bytes; recorded %d in about 19 KB", len(got), len(full), len(recorded))
		}

		r.Lean = true
		lean := r.expect(200, User, "GET machines/6fbgcw/", "")
		if wantFields(r.T, got, parse[object](r.T, lean), "blockdevice_set", "interface_set"); len(lean) > 1000 {
			r.Errorf("a lean machine is %d bytes", len(lean))
		}
	})
}

func TestRecordedReads(t *testing.T) {
	simulate(t, func(r *rig) {
		wantFields(r.T, parse[object](r.T, r.expect(200, User, "GET users/?op=whoami", "")), load[object](r.T, "whoami.json"))

		zones := parse[[]object](r.T, r.expect(200, User, "GET zones/", ""))
		for i, recorded := range load[[]object](r.T, "zones.json") {
			wantFields(r.T, zones[i], recorded, "id")
		}

		r.reach("m4gybt", sim.Failed)
		type page struct {
			Count  int
			Events []object
		}
		got := parse[page](r.T, r.expect(200, User, "GET events/?op=query&id=m4gybt&limit=3", ""))
		recorded := load[page](r.T, "events-failed-deployment.json")
		if got.Count != recorded.Count {
			r.Fatalf("events = %v", got)
		}
		for i := range recorded.Events {
			wantFields(r.T, got.Events[i], recorded.Events[i], "id", "created")
		}
	})
}
