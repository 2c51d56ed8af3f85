// Package novaapi serves a simulated fleet as Keystone, Nova, Glance, Neutron, Cinder and Octavia.
// It copies what Nova 26 and its peers answer to a user who is no administrator,
// unfriendly parts included. Volumes follow what Cinder 21 was seen to do, and pools Octavia 11.
package novaapi

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

const (
	// AuthPath is Keystone's path below the base URL.
	AuthPath = "/identity/v3"
	// User is the usual user. Any other name logs in as well, to a project of that
	// name in the domain Default, which is the sim.Machine.Owner of its servers.
	User = "alice"
	// Password is every user's password, and every application credential's secret.
	Password = "lab"
	// Region is the region of every endpoint.
	Region = "RegionOne"

	computePath = "/compute/v2.1"
	imagePath   = "/image"
	networkPath = "/network"
	volumePath  = "/volume/v3"
	octaviaPath = "/load-balancer"

	// serverActionName is for the route whose calls only their bodies tell apart.
	serverActionName = "act on server"
)

// Server is a sim.Front. The fleet's lock guards all of its state.
type Server struct {
	fleet *sim.Fleet
	mux   *http.ServeMux

	settings    Settings
	tokens      map[string]token
	records     map[string]*record // by server ID
	queued      []*record          // waiting for a build slot, oldest first
	stopping    []*record          // told to stop, and not off yet
	readyPorts  []*port            // oldest first
	adopted     int                // how many of the world's volumes have been given a disk
	floatingIPs []*floatingIP      // oldest first
	disks       []*Disk            // oldest first
	pools       map[*sim.Balancer]*pool
	busyUntil   map[string]time.Time // by the name of a load balancer
	issued      int                  // numbers ports, floating IPs, volumes and members
	logins      int                  // numbers tokens, so that no ID depends on how often a client logs in
}

// New returns a front for the fleet, to be served with fleet.Serve.
func New(fleet *sim.Fleet) *Server {
	s := &Server{
		fleet: fleet, mux: http.NewServeMux(), settings: defaultSettings(),
		tokens: map[string]token{}, records: map[string]*record{},
		pools: map[*sim.Balancer]*pool{}, busyUntil: map[string]time.Time{},
	}
	add := func(method, path string, op sim.Op, name string, handle func(*call) reply) {
		s.mux.Handle(method+" "+path, &route{s, op, name, handle})
	}
	add("POST", AuthPath+"/auth/tokens", sim.Auth, "create token", s.createToken)

	add("GET", computePath+"/os-availability-zone", sim.Read, "list zones", s.listZones)
	add("GET", computePath+"/limits", sim.Read, "show limits", s.showLimits)
	add("GET", computePath+"/flavors/detail", sim.Read, "list flavors", s.listFlavors)
	add("GET", computePath+"/os-keypairs", sim.Read, "list key pairs", s.listKeyPairs)
	add("GET", computePath+"/os-server-groups", sim.Read, "list server groups", s.listServerGroups)
	add("POST", computePath+"/servers", sim.Launch, "create server", s.createServer)
	add("GET", computePath+"/servers/detail", sim.Read, "list servers", s.listServers)
	add("GET", computePath+"/servers/{id}", sim.Read, "show server", s.onServer(s.showServer))
	add("DELETE", computePath+"/servers/{id}", sim.Delete, "delete server", s.onServer(s.deleteServer))
	add("POST", computePath+"/servers/{id}/action", sim.Delete, serverActionName, s.onServer(s.serverAction))
	add("PUT", computePath+"/servers/{id}", sim.Mark, "update server", s.onServer(s.updateServer))
	add("GET", computePath+"/servers/{id}/os-instance-actions", sim.Read, "list server actions", s.onServer(listActions))
	add("POST", computePath+"/servers/{id}/os-volume_attachments", sim.Start, "attach volume", s.onServer(s.attachVolume))
	add("POST", computePath+"/servers/{id}/metadata", sim.Mark, "update metadata", s.onServer(s.updateMetadata))
	add("DELETE", computePath+"/servers/{id}/metadata/{key}", sim.Mark, "delete metadata", s.onServer(s.deleteMetadata))
	add("DELETE", computePath+"/servers/{id}/tags", sim.Mark, "delete tags", s.onServer(s.deleteTags))
	add("PUT", computePath+"/servers/{id}/tags/{tag}", sim.Mark, "add tag", s.despiteLock(addTag))
	add("DELETE", computePath+"/servers/{id}/tags/{tag}", sim.Mark, "delete tag", s.despiteLock(deleteTag))
	add("PUT", computePath+"/servers/{id}/os-volume_attachments/{volume}", sim.Mark,
		"update attachment", s.despiteLock(s.updateAttachment))

	add("GET", imagePath+"/v2/images", sim.Read, "list images", s.listImages)
	add("GET", imagePath+"/v2/images/{id}", sim.Read, "show image", s.showImage)
	s.addCinderRoutes()
	s.addOctaviaRoutes()

	add("GET", networkPath+"/v2.0/networks", sim.Read, "list networks", s.listNetworks)
	add("GET", networkPath+"/v2.0/subnets", sim.Read, "list subnets", s.listSubnets)
	add("GET", networkPath+"/v2.0/security-groups", sim.Read, "list security groups", s.listSecurityGroups)
	add("GET", networkPath+"/v2.0/quotas/{project}/details", sim.Read, "show quota details", s.showQuotaDetails)
	add("GET", networkPath+"/v2.0/ports", sim.Read, "list ports", s.listPorts)
	add("POST", networkPath+"/v2.0/ports", sim.Start, "create port", s.createPort)
	add("GET", networkPath+"/v2.0/ports/{id}", sim.Read, "show port", s.onPort(showPort))
	add("PUT", networkPath+"/v2.0/ports/{id}", sim.Mark, "update port", s.onPort(s.updatePort))
	add("DELETE", networkPath+"/v2.0/ports/{id}", sim.Delete, "delete port", s.onPort(deletePort))
	add("GET", networkPath+"/v2.0/floatingips", sim.Read, "list floating IPs", s.listFloatingIPs)
	add("POST", networkPath+"/v2.0/floatingips", sim.Start, "create floating IP", s.createFloatingIP)
	add("PUT", networkPath+"/v2.0/floatingips/{id}", sim.Mark, "update floating IP", s.onFloatingIP(s.updateFloatingIP))
	add("DELETE", networkPath+"/v2.0/floatingips/{id}", sim.Delete,
		"delete floating IP", s.onFloatingIP(s.deleteFloatingIP))
	return s
}

// ServeHTTP implements sim.Front.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.mux.ServeHTTP(w, r) }

// Classify implements sim.Front.
func (s *Server) Classify(r *http.Request, body []byte) (sim.Op, string) {
	handler, _ := s.mux.Handler(r)
	switch known, ok := handler.(*route); {
	case !ok:
		return sim.Read, "unknown"
	case known.name == serverActionName:
		return classifyAction(body)
	default:
		return known.op, known.name
	}
}

// Refuse implements sim.Front. Both answers are those of a proxy, since the
// services have no rate limit of their own.
func (s *Server) Refuse(w http.ResponseWriter, _ *http.Request, fault sim.Fault) {
	status := http.StatusServiceUnavailable
	if fault == sim.Throttle {
		status = http.StatusTooManyRequests
		w.Header().Set("Retry-After", "1")
	}
	htmlError(status, "").write(w)
}

// call is one request, served under the fleet's lock.
type call struct {
	*http.Request
	body    []byte
	world   *sim.World
	owner   string
	version int // the minor number of Nova's microversion
}

func (c *call) baseURL() string {
	if c.TLS != nil || c.URL.Scheme == "https" {
		return "https://" + c.Host
	}
	return "http://" + c.Host
}

type route struct {
	server *Server
	op     sim.Op
	name   string
	handle func(*call) reply
}

func (rt *route) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	var answer reply
	rt.server.fleet.Respond(func(world *sim.World) {
		rt.server.startQueuedBuilds(world)
		rt.server.finishStops(world)
		rt.server.advancePorts(world)
		rt.server.advanceDisks(world)
		answer = rt.serve(&call{Request: r, body: body, world: world})
	})
	answer.write(w)
}

func (rt *route) serve(c *call) reply {
	if rt.op != sim.Auth && !rt.server.authenticate(c) {
		return unauthorized(needsAuthentication)
	}
	if strings.HasPrefix(c.URL.Path, computePath) {
		if refusal := rt.server.negotiate(c); refusal != nil {
			return *refusal
		}
	}
	return rt.handle(c)
}

// decode reports whether the request's body is JSON that fits v.
func (c *call) decode(v any) bool { return json.Unmarshal(c.body, v) == nil }

func (s *Server) nextNumber() int {
	s.issued++
	return s.issued
}
