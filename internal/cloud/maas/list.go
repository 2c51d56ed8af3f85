package maas

import (
	"context"
	"maps"
	"net/url"
	"slices"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// List implements cloud.Driver. MAAS's reads do not lag, so every ID comes back.
func (d *Driver) List(ctx context.Context, query cloud.Query) ([]cloud.Machine, error) {
	user, err := d.user(ctx)
	if err != nil {
		return nil, err
	}
	readBegan := d.activity.now()
	found, belief, err := d.findNodes(ctx, user, query)
	if err != nil {
		return nil, during(err, "list the machines of group %s", query.Group)
	}

	ids := slices.Sorted(maps.Keys(found))

	// Describing a machine can take a request, so several are described at once.
	machines := make([]cloud.Machine, len(ids))
	cloud.EachIndex(len(ids), workers, func(i int) error {
		if n := found[ids[i]]; n.Owner.name == user {
			machines[i] = d.describe(ctx, n, readBegan)
		} else {
			machines[i] = describeNotOurs(n, user)
		}
		return nil
	})
	if belief == cloud.Doubted {
		return machines, cloud.DoubtedListing("MAAS")
	}
	return machines, nil
}

// findNodes reads the nodes for a poll or for a listing.
func (d *Driver) findNodes(ctx context.Context, user string, query cloud.Query) (nodesByID, cloud.Belief, error) {
	if query.Poll && len(query.IDs) > 0 {
		found, err := retried(ctx, func() (nodesByID, error) { return d.readIDs(ctx, user, query.Group, query.IDs) })
		return found, cloud.Believed, err
	}
	var found nodesByID
	belief, err := cloud.ReadUntilBelieved(ctx, func() (_ cloud.Belief, err error) {
		found, err = d.listGroup(ctx, user, query)
		if err != nil {
			return cloud.Doubted, err
		}
		belief, err := d.addMissing(ctx, user, query, found)
		if err == nil && belief == cloud.Doubted {
			err = d.forgetSweeps(ctx)
		}
		return belief, err
	})
	return found, belief, err
}

// listGroup reads, usually in one request, the nodes of the group and those of the query's IDs that come with them.
func (d *Driver) listGroup(ctx context.Context, user string, query cloud.Query) (nodesByID, error) {
	withAgentName, err := d.listNodes(ctx, ownedBy(user, agentFilter(query.Group)))
	if err != nil {
		return nil, err
	}
	found := nodesByID{}
	for _, n := range withAgentName {
		if judged := d.judgeWithAgentName(n, query.Group); judged.inGroup(user, query.Group) {
			found[n.ID] = judged
		}
	}

	if err := d.addAnnotated(ctx, user, query, found); err != nil {
		return nil, err
	}
	if err := cloud.Retry(ctx, func() error { return d.judgeClaims(ctx, found) }); err != nil {
		return nil, err
	}
	if err := cloud.Retry(ctx, func() error { return d.judgeAdoptions(ctx, user, found) }); err != nil {
		return nil, err
	}
	askedFor := cloud.SetOf(query.IDs)
	maps.DeleteFunc(found, func(id string, n node) bool { return !n.inGroup(user, query.Group) && !askedFor[id] })
	return found, nil
}

// addAnnotated adds the nodes that have the group's annotations and not its agent name. Only a thorough
// query pays for finding those that were adopted under another tool's.
func (d *Driver) addAnnotated(ctx context.Context, user string, query cloud.Query, found nodesByID) error {
	depth := agentless
	if query.Thorough || len(query.IDs) == 0 {
		depth = allOwned
	}
	if err := d.sweep(ctx, user, depth); err != nil {
		return err
	}
	annotated := d.seen.idsWhere(func(h seenHost) bool {
		return h.markedGroup == query.Group && query.Group != "" && found[h.ID].ID == ""
	})
	if depth == allOwned {
		owned := ownedBy(user, url.Values{})
		nodes, err := retried(ctx, func() (nodesByID, error) { return d.listIDs(ctx, annotated, owned) })
		if err != nil {
			return err
		}
		for id, n := range nodes {
			if n.inGroup(user, query.Group) && n.hasAdoptionMarks() {
				found[id] = n
			}
		}
	}
	ids := slices.Concat(annotated, query.IDs)
	slices.Sort(ids)
	return d.addWithoutAgentName(ctx, user, query, found, found.missing(slices.Compact(ids)))
}

// addWithoutAgentName adds those of the nodes that have no agent name and may be the group's, or were asked for.
//
// A release clears agent_name first, and may then fail, even back to Deployed. This list comes after that
// of the group's agent name, so that a node whose release begins between the two is in one of them.
func (d *Driver) addWithoutAgentName(
	ctx context.Context, user string, query cloud.Query, found nodesByID, ids []string,
) error {
	filter := ownedBy(user, noAgentFilter())
	withoutAgentName, err := retried(ctx, func() (nodesByID, error) { return d.listIDs(ctx, ids, filter) })
	if err != nil {
		return err
	}
	askedFor := cloud.SetOf(query.IDs)
	for _, n := range withoutAgentName {
		// A stray is released, which would undo a repair, so such a node counts only if it is known.
		mayBeStray := n.inGroup(user, query.Group) && !n.Status.underRepair()
		if !mayBeStray && !askedFor[n.ID] {
			continue
		}
		judged, err := retried(ctx, func() (node, error) { return d.judgeWithoutAgentName(ctx, n) })
		if err != nil {
			return err
		}
		if judged.inGroup(user, query.Group) || askedFor[n.ID] {
			found[n.ID] = judged
		}
	}
	return nil
}

// addMissing reads those of the query's IDs that a listing lacks. If the group launched any,
// the listing should have had it.
func (d *Driver) addMissing(
	ctx context.Context, user string, query cloud.Query, found nodesByID,
) (cloud.Belief, error) {
	belief := cloud.Believed
	for ids := range slices.Chunk(found.missing(query.IDs), maxIDsInURL) {
		listed, err := retried(ctx, func() (nodesByID, error) { return d.readIDs(ctx, user, query.Group, ids) })
		if err != nil {
			return cloud.Doubted, err
		}
		for id, n := range listed {
			found[id] = n
			if n.inGroup(user, query.Group) && !n.hasAdoptionMarks() {
				belief = cloud.Doubted
			}
		}
	}
	return belief, nil
}

// inGroup says whether the node is the user's, and is marked with the group's name.
func (n node) inGroup(user, group string) bool {
	return group != "" && n.Owner.name == user && n.marks().Group == group
}
