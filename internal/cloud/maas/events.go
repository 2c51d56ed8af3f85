package maas

import (
	"cmp"
	"context"
	"net/url"

	"github.com/hashicorp/terraform-plugin-log/tflog"
)

// failureKey tells one failure of a node from another, so that the reason for each is read once.
type failureKey struct {
	id      string
	serial  string
	message string
	status  status
}

// eventPage is the reply to a query for events, newest first.
type eventPage struct {
	Events []event `json:"events"`
}

func (p eventPage) identified() bool { return p.Events != nil }

type event struct {
	Type        string `json:"type"`
	Description string `json:"description"`
}

// failureReason says why a node is in a failed status. It prefers the newest error
// event, since status_message may have been overwritten. The event only adds
// detail, so a failure to read it is neither retried nor returned.
func (d *Driver) failureReason(ctx context.Context, n node) string {
	key := failureKey{id: n.ID, serial: n.serial(), message: n.Message, status: n.Status}
	reason, err := d.reasons.Get(ctx, key, func() (string, error) { return d.newestErrorEvent(ctx, n.ID) })
	if err != nil {
		tflog.Debug(ctx, "could not read why a MAAS machine failed", map[string]any{"id": n.ID, "error": err.Error()})
	}
	return oneLine(cmp.Or(reason, n.Message, n.StatusName))
}

// newestErrorEvent tries once to read the text of a node's newest error event. It is empty if there is none.
func (d *Driver) newestErrorEvent(ctx context.Context, id string) (string, error) {
	query := url.Values{"op": {"query"}, "id": {id}, "level": {"ERROR"}, "limit": {"1"}}
	page, err := get[eventPage](ctx, d.api, "events/", query)
	if err != nil {
		return "", err
	}
	if len(page.Events) == 0 {
		return "", nil
	}
	newest := page.Events[0]
	return cmp.Or(newest.Description, newest.Type), nil
}
