package maas

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"unicode"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/constraints"
)

// allocate takes the request's host in the group's name. Repeating the call
// cannot take a second machine, since it names one.
func (b *batch) allocate(ctx context.Context, req cloud.Request) (node, error) {
	form, doubt := allocateForm(req), didNotHappen
	n, err := retried(ctx, func() (node, error) {
		n, err := b.api.post(ctx, machinesPath, "allocate", form)
		doubt = max(doubt, effectOf(err))
		return n, err
	})
	if err == nil {
		n.agentGroup = req.Marks.Group
		return n, nil
	}
	if doubt == didNotHappen {
		return node{}, allocateError(req, err)
	}
	return b.settleAllocate(ctx, req, doubt, err)
}

// settleAllocate learns whether a try that seemed to fail took the host after
// all. If the host bears a serial, or is deployed, an earlier launch holds it.
func (b *batch) settleAllocate(ctx context.Context, req cloud.Request, doubt effect, failure error) (node, error) {
	found, err := retried(ctx, func() (nodes, error) {
		return b.listIDs(ctx, b.user, []string{req.Host}, url.Values{"agent_name": {agentName(req.Marks.Group)}})
	})
	n := found[req.Host]
	n.agentGroup = req.Marks.Group
	switch {
	case err == nil && n.Owner == b.user && n.Status == statusAllocated && n.marks().GroupID == "" && n.serial() == "":
		tflog.Info(ctx, "an allocation whose reply was lost took effect", map[string]any{"id": n.ID})
		return n, nil
	case err != nil, doubt == mayYetHappen && verdict(failure).status != http.StatusConflict:
		return node{}, cloud.Errorf(cloud.Unsettled,
			"cannot tell whether MAAS allocated machine %s: %w; if it did, the next apply finds it by its agent name", req.Host, failure)
	default:
		return node{}, allocateError(req, failure)
	}
}

// allocateForm always holds a system_id, which is what stops MAAS composing a VM.
// The constraints go too, so that MAAS refuses a host that changed since the survey.
func allocateForm(req cloud.Request) url.Values {
	c := req.Spec.Constraints
	form := url.Values{
		"system_id": {req.Host}, "agent_name": {agentName(req.Marks.Group)},
		"tags": c.Tags.Include, "not_tags": c.Tags.Exclude,
	}
	set := func(key, value string) {
		if value != "" {
			form.Set(key, value)
		}
	}
	set("zone", req.Zone)
	set("pool", settingsOf(req.Spec).Pool)
	set("arch", c.Arch)
	set("cpu_count", c.Get(constraints.Cores))
	set("interfaces", interfaces(c.Spaces.Include))
	if c.MemMiB > 0 {
		set("mem", strconv.FormatInt(c.MemMiB, 10))
	}
	// MAAS counts in GB of 1000^3 bytes. Rounding down never refuses a host that
	// the survey offered, and the reply is checked to the MiB.
	if gb := c.RootDiskMiB * mebibyte / 1e9; gb > 0 {
		set("storage", fmt.Sprintf("root:%d", gb))
	}
	return form
}

// interfaces asks for one interface in each space. It leaves to the check of the
// reply what MAAS cannot be told: a name that it would read as an ID or as syntax,
// and exclusions, since its not_space is met by any interface that is elsewhere.
func interfaces(spaces []string) string {
	var terms []string
	for _, space := range spaces {
		if strings.IndexFunc(space, unicode.IsLetter) == 0 && !strings.ContainsAny(space, ",;:=") {
			terms = append(terms, fmt.Sprintf("s%d:space=%s", len(terms), space))
		}
	}
	return strings.Join(terms, ";")
}

var allocateFields = map[string]cloud.Field{
	"tags": cloud.Field(constraints.Tags),
	"arch": cloud.Field(constraints.Arch),
	"pool": FieldPool,
}

func allocateError(req cloud.Request, err error) error {
	switch v := verdict(err); {
	case v.status == http.StatusConflict:
		return cloud.Errorf(cloud.HostTaken, "machine %s in zone %s is no longer Ready, or no longer meets the constraints", req.Host, req.Zone)
	case v.status == http.StatusNotFound && len(req.Spec.Constraints.Spaces.Include) > 0:
		return cloud.Invalidf(constraints.Spaces, "allocate machine %s: %w", req.Host, err)
	case len(v.fields) == 1 && v.fields[0] == "zone":
		return cloud.Errorf(cloud.NoCapacity, "allocate machine %s: %w", req.Host, err)
	case len(v.fields) > 0:
		return cloud.Invalidf(allocateFields[v.fields[0]], "allocate machine %s: %w", req.Host, err)
	default:
		return during(err, "allocate machine %s", req.Host)
	}
}

// checkAllocated returns an error unless MAAS gave exactly what was asked for.
func checkAllocated(req cloud.Request, n node) error {
	if n.ID != req.Host || n.Zone.Name != req.Zone {
		return cloud.Errorf(cloud.BootFailed, "MAAS was asked for machine %s in zone %s and allocated %s in zone %s, as versions before 3.3 can; upgrade it",
			req.Host, req.Zone, n.ID, n.Zone.Name)
	}
	host := n.host()
	for _, need := range req.Spec.Needs() {
		if !need.Met(host) {
			return cloud.Errorf(cloud.BootFailed, "a machine that %s is needed, and %s was allocated %s", need.Text, n.Hostname, need.Lack(host))
		}
	}
	return nil
}
