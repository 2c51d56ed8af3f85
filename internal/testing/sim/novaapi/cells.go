package novaapi

import (
	"cmp"
	"net/http"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

// inDownCell is false for a server that never reached a host, which Nova keeps in cell0.
func (s *Server) inDownCell(m *sim.Machine) bool {
	if !s.settings.CellDown[m.Zone] {
		return false
	}
	r := s.record(m)
	return !r.neverScheduled() && !r.unlisted
}

// answerForDownCell answers from the API's own database, which knows how a server
// was asked for and whether a delete was accepted, but not whether that finished.
func answerForDownCell(c *call, r *record) reply {
	if c.Method != http.MethodGet || c.version < 69 {
		return *novaError(http.StatusInternalServerError, "Unexpected API Error.")
	}
	if r.Phase == sim.Deleting || r.Phase == sim.Gone || r.softDeleted {
		return serverNotFound(r.ID)
	}
	return jsonReply(http.StatusOK, object{"server": object{
		"id":                          r.ID,
		"status":                      "UNKNOWN",
		"tenant_id":                   ProjectID(r.Owner),
		"created":                     stamp(r.Launched),
		"image":                       idView{r.imageID},
		"flavor":                      r.flavor.view(),
		"OS-EXT-AZ:availability_zone": cmp.Or(r.creation.Zone, "UNKNOWN"),
		"OS-EXT-STS:power_state":      0,
	}})
}
