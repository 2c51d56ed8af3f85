// Package maasapi serves a simulated fleet as the MAAS API 2.0. It copies what
// was recorded from MAAS 3.4, which is in testdata, the unfriendly parts included.
// It can also behave as later versions do: see Version.
//
// The zones are the fleet's own, so "default" exists only if the fleet has it or
// a VM has been composed. MAAS has no quotas, pages or disabled zones, and its
// reads do not lag, so those settings have no effect. The free hosts of a zone
// that has no room show as Reserved.
package maasapi

import (
	"bytes"
	"io"
	"mime"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

const (
	base = "/MAAS/api/2.0/"
	// longestURI is the default limit of the nginx that stands before MAAS.
	longestURI = 8192
)

// Server is a sim.Front.
type Server struct {
	// Lean leaves the seldom used fields out of machines, which shrinks one from
	// about 19 KB to under 1 KB. Set it before the first request.
	Lean bool
	// Version is 3.4 unless it is set, which must be before the first request.
	Version Version
	// Loopback gives machines addresses in 127.0.0.0/8, on which a test can serve for
	// them. Set it before the first request.
	Loopback bool

	fleet *sim.Fleet

	// The rest is used only inside fleet.Do.
	indexed          *inventory // nil if it must be made anew
	nonces           map[string]bool
	images           []image
	imported         map[imageFor][]string        // the kernels of the images that lack some
	leftovers        map[string]map[string]string // the annotations of hosts that nobody owns, by ID
	beforeBroken     map[string]Status            // by host ID
	tags             []string
	quirks           map[string]Quirks   // by host ID
	allocations      map[int]*allocation // by sim.Machine.Serial
	released         map[string]bool     // by host ID
	alwaysErases     bool
	settingsWithheld bool
	vmHosts          []*vmHost
	composed         map[string]*vmHost // by the VM's ID, deleted ones included
	listed           map[string]int     // by host ID
	cost             time.Duration      // of each machine in a reply
	busyUntil        time.Time          // when the replies that have been charged for are done
}

var _ sim.Front = (*Server)(nil)

// New returns the MAAS API of a fleet. Serve it with fleet.Serve.
func New(fleet *sim.Fleet) *Server {
	return &Server{
		fleet:        fleet,
		nonces:       map[string]bool{},
		images:       stockImages,
		imported:     map[imageFor][]string{},
		leftovers:    map[string]map[string]string{},
		beforeBroken: map[string]Status{},
		quirks:       map[string]Quirks{},
		allocations:  map[int]*allocation{},
		released:     map[string]bool{},
		composed:     map[string]*vmHost{},
		listed:       map[string]int{},
	}
}

// call is one authenticated request, served inside fleet.Do.
type call struct {
	*Server
	world *sim.World
	user  string
	name  string     // of the machine, zone or tag in the path
	form  url.Values // a GET's query or a POST's body, never both
	body  string

	room map[string]bool // by zone
}

// route is a method, a collection, whether one item of it is named, and an op.
type route struct {
	method, collection string
	item               bool
	op                 string
}

type endpoint struct {
	op    sim.Op
	name  string
	serve func(*call) reply
}

var endpoints = map[route]endpoint{
	{"GET", "version", false, ""}:        {sim.Read, "version", (*call).version},
	{"GET", "users", false, "whoami"}:    {sim.Auth, "whoami", (*call).whoami},
	{"GET", "zones", false, ""}:          {sim.Read, "zones", (*call).listZones},
	{"GET", "zones", true, ""}:           {sim.Read, "zone", (*call).readZone},
	{"GET", "tags", false, ""}:           {sim.Read, "tags", (*call).listTags},
	{"GET", "spaces", false, ""}:         {sim.Read, "spaces", (*call).listSpaces},
	{"GET", "resourcepools", false, ""}:  {sim.Read, "resourcepools", (*call).listPools},
	{"GET", "boot-resources", false, ""}: {sim.Read, "boot-resources", (*call).listImages},
	{"GET", "events", false, "query"}:    {sim.Read, "events", (*call).queryEvents},
	{"GET", "machines", false, ""}:       {sim.Read, "machines", (*call).listMachines},
	{"GET", "machines", true, ""}:        {sim.Read, "machine", onHost((*call).show)},
	{"GET", "maas", false, "get_config"}: {sim.Read, "get_config", (*call).readSetting},
	{"GET", "nodes", true, "download"}:   {sim.Read, "download", onHost((*call).installationLog)},

	{"POST", "machines", false, "allocate"}: {sim.Launch, "allocate", (*call).allocate},

	{"POST", "machines", true, "set_workload_annotations"}: {
		sim.Mark, "set_workload_annotations", onHost((*call).annotate),
	},
	{"POST", "machines", true, "deploy"}:      {sim.Start, "deploy", onHost((*call).deploy)},
	{"POST", "machines", true, "release"}:     {sim.Delete, "release", onHost((*call).release)},
	{"POST", "machines", true, "mark_broken"}: {sim.Mark, "mark_broken", onHost((*call).markBroken)},
	{"POST", "machines", true, "mark_fixed"}:  {sim.Mark, "mark_fixed", onHost((*call).markFixed)},
	{"POST", "machines", true, "commission"}:  {sim.Mark, "commission", onHost((*call).commission)},
	{"PUT", "machines", true, ""}:             {sim.Mark, "update", onHost((*call).rename)},
	{"POST", "tags", true, "update_nodes"}:    {sim.Mark, "update_nodes", (*call).tagMachines},
}

// routeOf reads a request's route, and the name of the item in its path. The
// collection is empty if the path is not one of the API's.
func routeOf(r *http.Request) (_ route, name string) {
	path, ok := strings.CutPrefix(r.URL.Path, base)
	// Of a node, only that result is served.
	if strings.HasPrefix(path, "nodes/") {
		node, isLog := strings.CutSuffix(path, "results/current-installation/")
		path = node
		ok = isLog
	}
	parts := strings.Split(path, "/")
	op, inPath := strings.CutPrefix(parts[len(parts)-1], "op-")
	if !ok || len(parts) < 2 || len(parts) > 3 || (op != "" && !inPath) {
		return route{}, ""
	}
	if !inPath {
		op = r.URL.Query().Get("op")
	}
	return route{r.Method, parts[0], len(parts) == 3, op}, parts[1]
}

// Classify implements sim.Front. The name is the op or, if there is none, what is read.
func (s *Server) Classify(r *http.Request, _ []byte) (sim.Op, string) {
	route, _ := routeOf(r)
	if e, ok := endpoints[route]; ok {
		return e.op, e.name
	}
	return sim.Read, "unknown"
}

// Refuse implements sim.Front. MAAS has no rate limit; its nearest is the answer
// to a transaction that kept conflicting. An outage is nginx's page.
func (s *Server) Refuse(w http.ResponseWriter, _ *http.Request, fault sim.Fault) {
	if fault == sim.Throttle {
		w.Header().Set("Retry-After", "5")
		page(http.StatusConflict).write(w)
		return
	}
	page(http.StatusServiceUnavailable).write(w)
}

// ServeHTTP implements http.Handler.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c := &call{Server: s, form: r.URL.Query()}
	c.form.Del("op")
	if r.Method != http.MethodGet && !c.readForm(r) {
		text(http.StatusInternalServerError, "The request body is not a form.").write(w)
		return
	}
	var answer reply
	s.fleet.Respond(func(world *sim.World) {
		c.world = world
		answer = c.dispatch(r)
		answer.delay += s.charge(answer.machines)
	})
	if answer.delay > 0 {
		select {
		case <-time.After(answer.delay):
		case <-r.Context().Done():
		}
	}
	answer.write(w)
}

func (c *call) readForm(r *http.Request) bool {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return false
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	c.body = string(body)
	switch media, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); media {
	case "application/json":
		return false
	case "multipart/form-data":
		err = r.ParseMultipartForm(int64(len(body)))
	default:
		err = r.ParseForm()
	}
	c.form = r.PostForm
	return err == nil
}

func (c *call) dispatch(r *http.Request) reply {
	route, name := routeOf(r)
	switch {
	case len(r.URL.RequestURI()) > longestURI:
		return page(http.StatusRequestURITooLong)
	case !strings.HasPrefix(r.URL.Path, "/MAAS/api/"):
		return page(http.StatusNotFound)
	case !served(route.collection):
		return text(http.StatusNotFound, "Unknown API endpoint: %s.", r.URL.Path)
	case route.collection == "version":
	case r.Header.Get("Authorization") == "" && route.collection == "machines":
		return unrecognised(route)
	default:
		if refusal := c.authenticate(r.Header.Get("Authorization")); refusal != nil {
			return *refusal
		}
	}
	e, ok := endpoints[route]
	if !ok {
		return unrecognised(route)
	}
	c.name = name
	return e.serve(c)
}

func served(collection string) bool {
	for r := range endpoints {
		if r.collection == collection {
			return true
		}
	}
	return false
}

func unrecognised(r route) reply {
	if r.op == "" {
		r.op = "None"
	}
	return text(http.StatusBadRequest, "Unrecognised signature: method=%s op=%s", r.method, r.op)
}
