package maas

import (
	"context"
	"net/url"
	"regexp"
	"strings"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// shortID matches what is safe to send as a system ID, hundreds to a URL. MAAS's own have 6 characters.
var shortID = regexp.MustCompile(`^[a-z0-9-]{1,16}$`)

// lookup holds the nodes that were read for IDs as a user wrote them. Their marks have not been judged.
type lookup struct {
	byID   nodesByID       // by the ID in lower case
	byName map[string]node // by the host name in lower case; only if some ID has no node
}

// lookUp takes one request. If that leaves an ID without a node, it reads all that our user may see,
// which finds the long IDs of old MAAS versions too, and host names.
func (d *Driver) lookUp(ctx context.Context, written []string) (lookup, error) {
	ids := collect(written, strings.ToLower)
	found, err := retried(ctx, func() (nodesByID, error) {
		return d.listIDs(ctx, cloud.Keep(ids, shortID.MatchString), url.Values{})
	})
	if err != nil || len(found.missing(ids)) == 0 {
		return lookup{byID: found}, err
	}

	all, err := d.listNodes(ctx, nil)
	result := lookup{byID: found, byName: map[string]node{}}
	for _, n := range all {
		result.byID[strings.ToLower(n.ID)] = n
		result.byName[strings.ToLower(n.Hostname)] = n
	}
	return result, err
}

// node returns the node of an ID, or a zero one.
func (l lookup) node(written string) node { return l.byID[strings.ToLower(written)] }

// notOurs describes an ID for which our user owns no node, and says what to do.
func (l lookup) notOurs(written, user string) cloud.Machine {
	n := l.node(written)
	hostname, _, _ := strings.Cut(strings.ToLower(written), ".")
	named := l.byName[hostname]
	switch {
	case n.ID == "" && named.ID != "":
		return goneMachine(written, "that is a host name; use its system ID, %s", named.ID)
	case n.ID == "":
		return goneMachine(written, "MAAS shows %s no machine with that system ID; check the ID, "+
			"and if another user owns the machine, give the provider that user's API key", user)
	case n.Owner.name == "":
		return goneMachine(n.ID, "nobody owns %s, which is %s; remove the entry, and the group builds a machine",
			n.Hostname, n.StatusName)
	default:
		return goneMachine(n.ID, "%s belongs to %s, and MAAS lets only its owner mark it; "+
			"give the provider that user's API key", n.Hostname, n.Owner.name)
	}
}

func candidateIDs(candidates []cloud.Candidate) []string {
	return collect(candidates, func(c cloud.Candidate) string { return c.ID })
}
