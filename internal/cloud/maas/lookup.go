package maas

import (
	"context"
	"net/url"
	"regexp"
	"strings"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// plainName matches what can be a system ID or a host name. Nothing else is sent in a filter.
var plainName = regexp.MustCompile(`^[a-z0-9-]{1,63}$`)

// lookup holds the nodes that were read for IDs that a user gave. Their marks have not been judged.
type lookup struct {
	byID   nodesByID
	byName map[string]node // by the host name in lower case; only for an ID that has no node
}

// lookUp takes one request. If that leaves an ID without a node, it asks whether that is a host name.
func (d *Driver) lookUp(ctx context.Context, ids []string) (lookup, error) {
	found, err := retried(ctx, func() (nodesByID, error) {
		return d.listIDs(ctx, cloud.Keep(ids, plainName.MatchString), url.Values{})
	})
	if err != nil {
		return lookup{}, err
	}
	result := lookup{byID: found, byName: map[string]node{}}
	for names := range inURLs(cloud.Keep(collect(found.missing(ids), firstLabel), plainName.MatchString)) {
		nodes, err := d.listNodes(ctx, url.Values{"hostname": names})
		if err != nil {
			return lookup{}, err
		}
		for _, n := range nodes {
			result.byName[strings.ToLower(n.Hostname)] = n
		}
	}
	return result, nil
}

func firstLabel(name string) string {
	label, _, _ := strings.Cut(name, ".")
	return label
}

// node returns the node of an ID, or a zero one.
func (l lookup) node(id string) node { return l.byID[id] }

// notOurs describes an ID for which our user owns no node, and says what to do.
func (l lookup) notOurs(id, user string) cloud.Machine {
	n := l.node(id)
	meant := l.byName[firstLabel(id)]
	switch {
	case n.ID == "" && meant.ID != "":
		return goneMachine(id, "that is a host name; use its system ID, %s", meant.ID)
	case n.ID == "":
		return goneMachine(id, "MAAS shows %s no machine with that system ID; check the ID, "+
			"and if another user owns the machine, give the provider that user's API key", user)
	case n.Owner.name == "":
		return goneMachine(n.ID, "nobody owns %s, which is %s; remove the entry, and the group builds a machine",
			n.Hostname, n.StatusName)
	default:
		return goneMachine(n.ID, "%s belongs to %s, and MAAS lets only its owner mark it; "+
			"give the provider that user's API key", n.Hostname, n.Owner.name)
	}
}
