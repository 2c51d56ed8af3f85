package maas

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"unicode"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/constraints"
)

// allocate takes the request's host in the group's name. Repeating the call
// cannot take a second host, since it names one.
func (c *changer) allocate(ctx context.Context, req cloud.Request) (node, error) {
	form := allocateForm(req)
	worstEffect := didNotHappen
	n, err := retried(ctx, func() (node, error) {
		n, err := c.api.post(ctx, machinesPath, "allocate", form)
		worstEffect = max(worstEffect, effectOf(err))
		return n, err
	})
	if err == nil {
		n.agentGroup = req.Marks.Group
		c.activity.noteLeftover(n.ID, n.serial())
		return n.withoutLeftovers(), nil
	}
	if worstEffect == didNotHappen {
		return node{}, c.allocateError(req, err)
	}
	return c.settleAllocate(ctx, req, worstEffect, err)
}

// settleAllocate learns whether a try that seemed to fail took the host after all.
// It is given the most doubtful effect of all the tries, and the error of the last.
func (c *changer) settleAllocate(
	ctx context.Context, req cloud.Request, worstEffect effect, lastErr error,
) (node, error) {
	found, readErr := retried(ctx, func() (nodesByID, error) {
		return c.readIDs(ctx, c.username, req.Marks.Group, []string{req.Host})
	})
	n := found[req.Host]

	// A node that is deployed, or has a group ID or a serial, belongs to an earlier launch.
	allocated := n.Owner.name == c.username && n.Status == statusAllocated && n.marks().Group == req.Marks.Group
	unannotated := n.marks().GroupID == "" && n.serial() == ""
	if readErr == nil && allocated && unannotated {
		n.agentGroup = req.Marks.Group
		tflog.Info(ctx, "an allocation whose reply was lost took effect", map[string]any{"id": n.ID})
		return n.withoutLeftovers(), nil
	}

	// A conflict means that the host is not free, so a try that arrives late is refused too.
	mayYetAllocate := worstEffect == mayYetHappen && maasRefusal(lastErr).status != http.StatusConflict
	if readErr != nil || mayYetAllocate {
		return node{}, cloud.Errorf(cloud.Unsettled,
			"cannot tell whether MAAS allocated machine %s: %w; if it did, the next apply finds it by its agent name",
			req.Host, lastErr)
	}
	return node{}, c.allocateError(req, lastErr)
}

// allocateForm always holds a system_id, which is what stops MAAS composing a VM.
// The constraints go too, so that MAAS refuses a host that changed since the survey.
func allocateForm(req cloud.Request) url.Values {
	form := hardwareOf(req.Spec).constraints()
	form.Set("system_id", req.Host)
	form.Set("agent_name", agentName(req.Marks.Group))
	form.Set("comment", launchComment(req.Marks))
	form["tags"] = req.Spec.Constraints.Tags.Include
	form["not_tags"] = req.Spec.Constraints.Tags.Exclude
	setUnlessEmpty(form, "zone", req.Zone)
	setUnlessEmpty(form, "pool", settingsOf(req.Spec).Pool)
	return form
}

// interfacesConstraint asks for one interface in each space.
//
// MAAS cannot be told two things, which are left to checkAllocated. One is a space
// whose name MAAS would read as an ID or as syntax. The other is an excluded space,
// since MAAS's not_space is met by a host that has any interface elsewhere.
func interfacesConstraint(spaces []string) string {
	var terms []string
	for _, space := range spaces {
		beginsWithLetter := strings.IndexFunc(space, unicode.IsLetter) == 0
		hasSeparator := strings.ContainsAny(space, ",;:=")
		if beginsWithLetter && !hasSeparator {
			terms = append(terms, fmt.Sprintf("s%d:space=%s", len(terms), space))
		}
	}
	return strings.Join(terms, ";")
}

// allocateFields has the user's setting for each parameter of allocate that MAAS may blame.
var allocateFields = map[string]cloud.Field{
	"tags": cloud.Field(constraints.Tags),
	"arch": cloud.Field(constraints.Arch),
	"pool": FieldPool,
}

// allocateError classifies the error of an allocate that took no host.
func (c *changer) allocateError(req cloud.Request, err error) error {
	refused := maasRefusal(err)
	switch {
	case refused.status == http.StatusConflict:
		return cloud.Errorf(cloud.HostTaken,
			"machine %s in zone %s is no longer Ready, no longer meets the constraints, or is in a pool "+
				"that %s may only view; in that case set %s to one that this user may deploy in",
			req.Host, req.Zone, c.username, FieldPool)
	case refused.status == http.StatusNotFound && len(req.Spec.Constraints.Spaces.Include) > 0:
		// This is how MAAS refuses an unknown space.
		return cloud.Invalidf(constraints.Spaces, "allocate machine %s: %w", req.Host, err)
	case len(refused.parameters) == 1 && refused.parameters[0] == "zone":
		// The zone no longer exists, but another may serve.
		return cloud.Errorf(cloud.NoCapacity, "allocate machine %s: %w", req.Host, err)
	case len(refused.parameters) > 0:
		return cloud.Invalidf(allocateFields[refused.parameters[0]], "allocate machine %s: %w", req.Host, err)
	default:
		return during(err, "allocate machine %s", req.Host)
	}
}

// checkAllocated returns an error unless MAAS gave exactly what was asked for.
func checkAllocated(req cloud.Request, n node) error {
	if n.ID != req.Host || n.Zone.Name != req.Zone {
		return cloud.Errorf(cloud.BootFailed,
			"MAAS was asked for machine %s in zone %s and allocated %s in zone %s, "+
				"as versions before 3.3 can; upgrade it",
			req.Host, req.Zone, n.ID, n.Zone.Name)
	}
	host := n.host()
	for _, need := range req.Spec.Needs() {
		if !need.Met(host) {
			return cloud.Errorf(cloud.BootFailed,
				"a machine that %s is needed, and %s was allocated %s", need.Text, n.Hostname, need.Lack(host))
		}
	}
	return nil
}
