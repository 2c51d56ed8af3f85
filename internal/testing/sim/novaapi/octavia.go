package novaapi

import (
	"cmp"
	"fmt"
	"math"
	"net/http"
	"strings"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

func (s *Server) addOctaviaRoutes() {
	add := func(method, path string, op sim.Op, name string, handle func(*call) reply) {
		guarded := func(c *call) reply {
			if policy := s.settings.Octavia; policy.ForbidReads || (op != sim.Read && policy.ForbidChanges) {
				return octaviaError(http.StatusForbidden, "Policy does not allow this request to be performed.")
			}
			return handle(c)
		}
		s.mux.Handle(method+" "+octaviaPath+"/v2/lbaas"+path, &route{s, op, name, guarded})
	}
	s.mux.Handle("GET "+octaviaPath+"/{$}", &route{s, sim.Read, "list Octavia versions", s.listOctaviaVersions})

	onPool := func(handle func(*call, *pool) reply) func(*call) reply { return s.onPart("Pool", (*pool).id, handle) }
	add("GET", "/pools", sim.Read, "list pools", s.listPools)
	add("GET", "/pools/{id}", sim.Read, "show pool", onPool(s.showPool))
	add("GET", "/loadbalancers/{id}", sim.Read,
		"show load balancer", s.onPart("Load Balancer", (*pool).balancerID, s.showBalancer))
	add("GET", "/listeners/{id}", sim.Read, "show listener", s.onPart("Listener", (*pool).listenerID, showListener))
	add("GET", "/healthmonitors/{id}", sim.Read,
		"show monitor", s.onPart("Health Monitor", (*pool).monitorID, showMonitor))

	add("GET", "/pools/{id}/members", sim.Read, "list members", onPool(listMembers))
	add("POST", "/pools/{id}/members", sim.Mark, "create member", onPool(s.createMember))
	add("PUT", "/pools/{id}/members", sim.Mark, "batch members", onPool(s.batchMembers))
	add("PUT", "/pools/{id}/members/{member}", sim.Mark, "update member", onPool(onMember(s.updateMember)))
	add("DELETE", "/pools/{id}/members/{member}", sim.Mark, "delete member", onPool(onMember(s.deleteMember)))
}

func octaviaError(status int, format string, args ...any) reply {
	return jsonReply(status, object{"faultcode": "Client", "faultstring": fmt.Sprintf(format, args...), "debuginfo": nil})
}

func (s *Server) listOctaviaVersions(*call) reply {
	var versions []object
	for minor := range s.settings.Octavia.MaxVersion + 1 {
		versions = append(versions, object{"id": fmt.Sprintf("v2.%d", minor), "status": "SUPPORTED"})
	}
	versions[len(versions)-1]["status"] = "CURRENT"
	return jsonReply(http.StatusOK, object{"versions": versions})
}

func (p *pool) balancerID() string { return ID("load balancer", p.balancerName()) }

func (p *pool) listenerID() string {
	if p.NoListener {
		return ""
	}
	return ID("listener", p.Name)
}

func (p *pool) monitorID() string {
	if p.Unmonitored {
		return ""
	}
	return ID("monitor", p.Name)
}

// onPart finds the pool that has a part with the ID in the path.
func (s *Server) onPart(noun string, id func(*pool) string, handle func(*call, *pool) reply) func(*call) reply {
	return func(c *call) reply {
		p, found := find(s.currentPools(c.world), func(p *pool) bool { return id(p) == c.PathValue("id") })
		if !found && strings.Contains(c.URL.Path, "/members") {
			// The routing refuses this, in a form of its own and with the wrong title.
			description := fmt.Sprintf("%s %s not found.", noun, c.PathValue("id"))
			return jsonReply(http.StatusNotFound, object{"code": 404, "title": "Bad Request", "description": description})
		}
		if !found {
			return octaviaError(http.StatusNotFound, "%s %s not found.", noun, c.PathValue("id"))
		}
		return handle(c, p)
	}
}

func (s *Server) balancerStatus(p *pool) string {
	if time.Now().Before(s.busyUntil[p.balancerName()]) {
		return cmp.Or(p.BalancerStatus, "PENDING_UPDATE")
	}
	return cmp.Or(p.BalancerStatus, "ACTIVE")
}

func (p *pool) status() string {
	if _, isBusy := find(p.members, (*member).isPending); isBusy {
		return cmp.Or(p.Status, "PENDING_UPDATE")
	}
	return cmp.Or(p.Status, "ACTIVE")
}

func partView(c *call, id, name, status string, disabled bool) object {
	return object{
		"id": id, "name": name, "project_id": ProjectID(c.owner),
		"provisioning_status": status, "operating_status": "ONLINE", "admin_state_up": !disabled,
	}
}

func (p *pool) view(c *call) object {
	view := partView(c, p.id(), p.Name, p.status(), p.Disabled)
	view["loadbalancers"] = []object{{"id": p.balancerID()}}
	view["listeners"] = []object{}
	if !p.NoListener {
		view["listeners"] = []object{{"id": p.listenerID()}}
	}
	view["healthmonitor_id"] = orNull(p.monitorID())
	view["members"] = views(p.members, func(m *member) object { return object{"id": m.ID} })
	return view
}

func (s *Server) listPools(c *call) reply {
	return octaviaPage(c, "pools", s.currentPools(c.world), (*pool).id, func(p *pool) object { return p.view(c) })
}

func (s *Server) showPool(c *call, p *pool) reply {
	return jsonReply(http.StatusOK, object{"pool": p.view(c)})
}

func (s *Server) showBalancer(c *call, p *pool) reply {
	view := partView(c, p.balancerID(), p.balancerName(), s.balancerStatus(p), p.BalancerDisabled)
	view["provider"] = cmp.Or(p.Provider, "amphora")
	return jsonReply(http.StatusOK, object{"loadbalancer": view})
}

func showListener(c *call, p *pool) reply {
	return jsonReply(http.StatusOK, object{"listener": partView(c, p.listenerID(), "", "ACTIVE", p.ListenerDisabled)})
}

func showMonitor(c *call, p *pool) reply {
	view := partView(c, p.monitorID(), "", "ACTIVE", p.MonitorDisabled)
	view["delay"] = int(math.Ceil(p.HealthTime.Seconds()))
	view["timeout"] = 0
	return jsonReply(http.StatusOK, object{"healthmonitor": view})
}

// octaviaPage has its list of links even when that is empty.
func octaviaPage[T any](c *call, plural string, items []T, id func(T) string, view func(T) object) reply {
	items, next, markerFound := page(c, items, id, all)
	if !markerFound {
		return octaviaError(http.StatusBadRequest,
			"Supplied pagination marker '%s' is not valid.", c.URL.Query().Get("marker"))
	}
	links := []object{}
	if next != "" {
		links = append(links, object{"rel": "next", "href": c.baseURL() + c.URL.Path + "?" + next})
	}
	return jsonReply(http.StatusOK, object{plural: views(items, view), plural + "_links": links})
}
