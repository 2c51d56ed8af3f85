package novaapi

import (
	"bytes"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

// action is an entry in a server's log of what it was asked to do.
type action struct {
	name  string
	began time.Time
}

func (r *record) act(name string) { r.actions = append(r.actions, action{name, time.Now()}) }

// logPowerChange enters a start or a stop that a test has made by setting the phase.
func (r *record) logPowerChange() {
	switch {
	case r.latest == sim.Stopped && r.Phase == sim.Running:
		r.act("start")
	case r.latest == sim.Running && r.Phase == sim.Stopped && !r.stopping:
		r.act("stop")
	}
}

// listActions lists newest first.
func listActions(_ *call, r *record) reply {
	var listed []object
	for i, a := range slices.Backward(r.actions) {
		listed = append(listed, object{
			"action": a.name, "instance_uuid": r.ID, "request_id": "req-" + ID(r.ID, strconv.Itoa(i)),
			"start_time": a.began.UTC().Format("2006-01-02T15:04:05.000000"),
		})
	}
	return jsonReply(http.StatusOK, object{"instanceActions": listed})
}

// classifyAction tells apart the calls that share the path of a server's actions.
func classifyAction(body []byte) (sim.Op, string) {
	switch {
	case bytes.Contains(body, []byte(`"os-stop"`)):
		return sim.Mark, "stop server"
	case bytes.Contains(body, []byte(`"os-start"`)):
		return sim.Mark, "start server"
	default:
		return sim.Delete, "force-delete server"
	}
}

func (s *Server) serverAction(c *call, r *record) reply {
	switch _, name := classifyAction(c.body); name {
	case "stop server":
		return s.stopServer(c, r)
	case "start server":
		return s.startServer(r)
	default:
		return s.forceDelete(c, r)
	}
}

// stopServer accepts a server whose host is down. The stop then waits for the host.
func (s *Server) stopServer(c *call, r *record) reply {
	_, state := r.status()
	switch task := r.task(c.world); {
	case !r.hasHost(c.world):
		return *novaError(http.StatusConflict, "Instance %s is not ready", r.ID)
	case state != "active" && state != "error":
		return *r.conflict("stop", "vm_state "+state)
	case task != "":
		return *r.conflict("stop", "task_state "+task)
	case !r.Ran:
		return *r.conflict("stop", "launched_at None")
	}
	r.act("stop")
	r.stopping = true
	s.stopping = append(s.stopping, r)
	return reply{status: http.StatusAccepted}
}

func (s *Server) startServer(r *record) reply {
	if _, state := r.status(); state != "stopped" || r.Phase != sim.Stopped {
		return *r.conflict("start", "vm_state "+state)
	}
	r.Phase = sim.Running
	s.record(r.Machine)
	return reply{status: http.StatusAccepted}
}

// finishStops powers off the servers whose hosts can be reached.
func (s *Server) finishStops(w *sim.World) {
	for _, r := range s.stopping {
		switch {
		case r.Phase == sim.Deleting || r.Phase == sim.Gone:
			r.stopping = false
		case !s.hostIsOutOfReach(w, r):
			r.Phase = sim.Stopped
			s.record(r.Machine)
			r.stopping = false
		}
	}
	s.stopping = slices.DeleteFunc(s.stopping, func(r *record) bool { return !r.stopping })
}

func (s *Server) hostIsOutOfReach(w *sim.World, r *record) bool {
	zone := w.Zone(r.Zone)
	return r.HostIsDown || s.settings.HostsDown[r.Zone] || (zone != nil && zone.Hung)
}

// powerState is what the host last said. It takes a server in ERROR to be running still.
func (r *record) powerState() int {
	const none, running, shutDown, suspended = 0, 1, 4, 7
	switch _, state := r.status(); {
	case !r.Ran || state == "deleted":
		return none
	case state == "active" || state == "error":
		return running
	case state == "hibernating":
		return suspended
	default:
		return shutDown
	}
}

// updateServer takes a description in any state.
func (s *Server) updateServer(c *call, r *record) reply {
	var body struct{ Server struct{ Description string } }
	if !c.decode(&body) || len([]rune(body.Server.Description)) > 255 {
		return *badRequest("Invalid input for field/attribute description.")
	}
	r.description = body.Server.Description
	r.updated = time.Now()
	return s.showServer(c, r)
}
