package novaapi

import (
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

// listServers lists newest first. Only changes-since shows deleted servers, which
// have lost their tags by then, and soft-deleted ones.
func (s *Server) listServers(c *call) reply {
	query := c.URL.Query()
	name, err := regexp.Compile("(?i)" + query.Get("name"))
	if err != nil {
		return *badRequest("Invalid input for query parameters name. Value: %s. It is not a 'regex'", query.Get("name"))
	}
	changes := query.Has("changes-since")
	since, err := time.Parse(time.RFC3339, query.Get("changes-since"))
	if changes && err != nil {
		return *badRequest("Invalid filter field: changes-since.")
	}
	var tags []string
	if c.version >= 26 && query.Has("tags") {
		tags = strings.Split(query.Get("tags"), ",")
	}
	match := func(m *sim.Machine) bool {
		if m.Owner != c.owner || s.inDownCell(m) || (m.Phase == sim.Gone && !changes) {
			return false
		}
		r := s.record(m)
		if r.unlisted || (r.softDeleted && !changes) || r.updated.Before(since) {
			return false
		}
		lacksTag := slices.ContainsFunc(tags, func(tag string) bool { return !containsFold(r.liveTags(), tag) })
		return !lacksTag && name.MatchString(m.Name)
	}
	machines := slices.Clone(c.world.Machines)
	slices.Reverse(machines)
	id := func(m *sim.Machine) string { return m.ID }
	return linkedPage(c, "servers", machines, id, match, func(m *sim.Machine) serverView {
		v := s.view(c, s.record(m))
		if m.Failure == sim.NoRoom {
			v.Fault = nil
		}
		return v
	})
}

// onServer is despiteLock for the calls in which a locked server takes no change.
func (s *Server) onServer(handle func(*call, *record) reply) func(*call) reply {
	return s.despiteLock(func(c *call, r *record) reply {
		if r.Locked && c.Method != http.MethodGet {
			return *novaError(http.StatusConflict, "Instance %s is locked", r.ID)
		}
		return handle(c, r)
	})
}

// despiteLock finds the server that the path names. Another project's is not found.
func (s *Server) despiteLock(handle func(*call, *record) reply) func(*call) reply {
	return func(c *call) reply {
		m := c.world.Machine(c.PathValue("id"))
		switch {
		case m == nil || m.Owner != c.owner:
			return serverNotFound(c.PathValue("id"))
		case s.inDownCell(m):
			return answerForDownCell(c, s.record(m))
		case m.Phase == sim.Gone:
			return serverNotFound(m.ID)
		}
		return handle(c, s.record(m))
	}
}

func serverNotFound(id string) reply {
	return *novaError(http.StatusNotFound, "Instance %s could not be found.", id)
}

func (s *Server) showServer(c *call, r *record) reply {
	return jsonReply(http.StatusOK, object{"server": s.view(c, r)})
}

func (s *Server) deleteServer(c *call, r *record) reply {
	if s.settings.SoftDelete && r.Ran && r.Phase != sim.Deleting && !r.HostIsDown {
		r.softDeleted = true
		r.Phase = sim.Stopped
		r.updated = time.Now()
	} else {
		s.remove(c.world, r)
	}
	return reply{status: http.StatusNoContent}
}

func (s *Server) forceDelete(c *call, r *record) reply {
	var action object
	c.decode(&action)
	if _, asked := action["forceDelete"]; !asked {
		return *badRequest("There is no such action")
	}
	if s.settings.ForbidForceDelete {
		return *novaError(http.StatusForbidden,
			"Policy doesn't allow os_compute_api:os-deferred-delete:force to be performed.")
	}
	s.remove(c.world, r)
	return reply{status: http.StatusAccepted}
}

// remove ends a server at once where the API has no host to wait for.
func (s *Server) remove(w *sim.World, r *record) {
	r.unlisted = r.Phase == sim.Held
	r.updated = time.Now()
	if r.unlisted || r.neverScheduled() || s.settings.HostsDown[r.Zone] {
		r.Phase = sim.Gone
	}
	w.Delete(r.Machine)
	if r.HostIsDown {
		r.Phase = sim.Gone
		r.GoneAt = time.Now()
	}
	s.record(r.Machine)
}

// refuseChange is the answer to a change of tags or metadata in a state that takes none.
func (r *record) refuseChange(action string) *reply {
	if _, state := r.status(); state != "active" && state != "stopped" {
		return r.conflict(action, "vm_state "+state)
	}
	return nil
}

// refuseMetadata is refuseChange for metadata, which a task holds up too.
func (r *record) refuseMetadata(action string) *reply {
	if r.stopping {
		return r.conflict(action, "task_state powering-off")
	}
	return r.refuseChange(action)
}

func (r *record) conflict(action, obstacle string) *reply {
	return novaError(http.StatusConflict, "Cannot '%s' instance %s while it is in %s", action, r.ID, obstacle)
}

func (s *Server) updateMetadata(c *call, r *record) reply {
	var body struct{ Metadata map[string]string }
	if !c.decode(&body) || body.Metadata == nil {
		return *badRequest("Invalid input for field/attribute metadata.")
	}
	merged := maps.Clone(orEmpty(r.Meta))
	maps.Copy(merged, body.Metadata)
	if refusal := s.checkMetadata(body.Metadata, len(merged)); refusal != nil {
		return *refusal
	}
	if refusal := r.refuseMetadata("update metadata"); refusal != nil {
		return *refusal
	}
	r.Meta = merged
	return jsonReply(http.StatusOK, object{"metadata": merged})
}

// deleteMetadata needs the key as it is spelled, and then removes it in every case.
func (s *Server) deleteMetadata(c *call, r *record) reply {
	key := c.PathValue("key")
	if _, found := r.Meta[key]; !found {
		return *novaError(http.StatusNotFound, "Metadata item was not found")
	}
	if refusal := r.refuseMetadata("delete metadata"); refusal != nil {
		return *refusal
	}
	maps.DeleteFunc(r.Meta, func(k, _ string) bool { return strings.EqualFold(k, key) })
	return reply{status: http.StatusNoContent}
}

func (s *Server) deleteTags(_ *call, r *record) reply {
	if refusal := r.refuseChange("delete tags"); refusal != nil {
		return *refusal
	}
	r.tags = nil
	return reply{status: http.StatusNoContent}
}

// addTag counts the tags before it looks for the one that is asked for.
func addTag(c *call, r *record) reply {
	if refusal := r.refuseChange("update tag"); refusal != nil {
		return *refusal
	}
	switch tag := c.PathValue("tag"); {
	case !validTag.MatchString(tag):
		return *badRequest("Tag '%s' is invalid. It must be a non empty string without characters '/' and ','.", tag)
	case len(r.tags) >= 50:
		return *badRequest("The number of tags exceeded the per-server limit 50")
	case containsFold(r.tags, tag):
		return reply{status: http.StatusNoContent}
	default:
		r.tags = append(slices.Clone(r.tags), tag)
		return reply{status: http.StatusCreated}
	}
}

func deleteTag(c *call, r *record) reply {
	if refusal := r.refuseChange("delete tag"); refusal != nil {
		return *refusal
	}
	tag := c.PathValue("tag")
	if !containsFold(r.tags, tag) {
		return *novaError(http.StatusNotFound, "Instance %s has no tag '%s'", r.ID, tag)
	}
	r.tags = slices.DeleteFunc(slices.Clone(r.tags), func(other string) bool { return strings.EqualFold(other, tag) })
	return reply{status: http.StatusNoContent}
}
