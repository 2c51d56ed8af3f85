package maas

import (
	"context"
	"maps"
	"net/url"
	"slices"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// Annotations do not prove whose a node is. MAAS deletes them only when a release finishes,
// so a host that is marked Broken and repaired brings them to whoever allocates it next.
// The agent name does end with its allocation, but a release clears it first and may then
// fail. So annotations count where the agent name is their group's, or where there is none,
// the node is as an unfinished release leaves it, and its events do not show that they come
// from an earlier allocation. Any others are leftovers.
//
// MAAS never shows the agent name, so it is learnt from which filter lets a node through.
//
// The annotations of an adoption are judged apart, in adopted.go.

func agentFilter(group string) url.Values { return url.Values{"agent_name": {agentName(group)}} }

// noAgentFilter selects the nodes that have no agent name.
func noAgentFilter() url.Values { return url.Values{"agent_name": {""}} }

// ownedBy adds the user to a filter.
func ownedBy(user string, filter url.Values) url.Values {
	filter.Set("owner", user)
	return filter
}

// withoutLeftovers returns the node with its annotations set aside as leftovers.
func (n node) withoutLeftovers() node {
	if len(n.Annotations) > 0 {
		n.leftovers = n.Annotations
		n.Annotations = annotations{}
	}
	return n
}

// judgeWithAgentName judges the annotations of a node that is known to have the group's agent name.
func (d *Driver) judgeWithAgentName(n node, group string) node {
	if n.mayBeAdopted() {
		return n
	}
	n.agentGroup = group
	ofAnotherGroup := n.marks().Group != group
	if ofAnotherGroup && n.Status != statusAllocated {
		// A launch annotates before it deploys, so someone has deployed or edited it by hand.
		n.agentGroup = ""
	}
	if ofAnotherGroup || n.hasAdoptionMarks() || d.activity.isLeftover(n.ID, n.serial()) {
		return n.withoutLeftovers()
	}
	return n
}

// judgeWithoutAgentName judges the annotations of a node that is known to have no agent name.
// It may send requests, and repeats none.
func (d *Driver) judgeWithoutAgentName(ctx context.Context, n node) (node, error) {
	if n.marks().Group == "" || n.hasAdoptionMarks() {
		return n, nil
	}
	awaited, err := d.awaitsRelease(ctx, n)
	if err != nil {
		return n, err
	}
	if !awaited {
		logLeftovers(ctx, n)
		return n.withoutLeftovers(), nil
	}
	n.releaseBegan = true
	return n, nil
}

// awaitsRelease says whether the node is the machine that its annotations describe, and has
// no agent name because a release of that machine began. Marking it Broken begins one too.
func (d *Driver) awaitsRelease(ctx context.Context, n node) (bool, error) {
	// A release clears the series along with the agent name, so a node that has one was deployed later.
	if n.Series != "" || !n.Status.followsAllocation() || d.activity.isLeftover(n.ID, n.serial()) {
		return false, nil
	}
	if n.Status.dying() {
		// Nothing is done to it unless the release fails, and it is judged again then.
		return true, nil
	}
	from, err := d.readOrigin(ctx, n)
	if from == unknownOrigin && n.Status == statusAllocated {
		// A node that was allocated by hand looks just the same.
		return d.releasedSinceAllocated(ctx, n)
	}
	return from != earlierAllocation, err
}

// judgeClaims sets aside the annotations of each node whose launch was cut short before it
// could replace those of an older group of the same name. It repeats no request.
func (d *Driver) judgeClaims(ctx context.Context, found nodesByID) error {
	for id, n := range found {
		mayBeClaim := n.Status == statusAllocated && n.agentGroup != "" && n.marks().GroupID != ""
		if !mayBeClaim || d.activity.launchingSince(id, d.activity.now()) {
			continue
		}
		isClaim, err := d.allocatedForNamesake(ctx, n)
		if err != nil {
			return err
		}
		if isClaim {
			logLeftovers(ctx, n)
			found[id] = n.withoutLeftovers()
		}
	}
	return nil
}

// judgeOwnership replaces each of our user's nodes in found by one whose marks can be trusted.
// Those whose agentGroup is set have been judged already, and adoption marks are left to judgeAdoptions.
//
// A node that has the agent name of another tool passes no filter. A list that is wrongly
// empty would look the same, so the node is left with a doubt, and the result is Doubted.
func (d *Driver) judgeOwnership(ctx context.Context, user, group string, found nodesByID) (cloud.Belief, error) {
	var unjudged []string
	groups := map[string]bool{group: true}
	for id, n := range found {
		// Nothing is done to a node that is going, whoever it belongs to.
		if n.Owner.name == user && n.agentGroup == "" && !n.Status.dying() && !n.mayBeAdopted() {
			unjudged = append(unjudged, id)
			groups[n.marks().Group] = true
		}
	}
	delete(groups, "")

	for _, name := range slices.Sorted(maps.Keys(groups)) {
		listed, err := d.listIDs(ctx, unjudged, agentFilter(name))
		if err != nil {
			return cloud.Doubted, err
		}
		for id, n := range listed {
			found[id] = d.judgeWithAgentName(n, name)
		}
		unjudged = listed.missing(unjudged)
	}

	// This comes last, so that a node whose release begins meanwhile passes one of the filters.
	listed, err := d.listIDs(ctx, unjudged, noAgentFilter())
	if err != nil {
		return cloud.Doubted, err
	}
	for id, n := range listed {
		found[id], err = d.judgeWithoutAgentName(ctx, n)
		if err != nil {
			return cloud.Doubted, err
		}
	}
	unjudged = listed.missing(unjudged)
	for _, id := range unjudged {
		n := found[id]
		n.doubt = passesNoAgentFilter
		found[id] = n
	}
	return cloud.DoubtIf(len(unjudged) > 0), nil
}

// judgeDoubted takes the marks from each node that passes no filter, if its events show that they can be
// leftovers. The others keep theirs, so that wrong lists alone never cost a group a machine.
func (d *Driver) judgeDoubted(ctx context.Context, found nodesByID) error {
	for id, n := range found {
		if n.doubt != passesNoAgentFilter || n.marks().Group == "" || n.hasAdoptionMarks() {
			continue
		}
		from, err := d.readOrigin(ctx, n)
		if err != nil {
			return err
		}
		if from == earlierAllocation {
			logLeftovers(ctx, n)
			found[id] = n.withoutLeftovers()
		}
	}
	return nil
}

func logLeftovers(ctx context.Context, n node) {
	tflog.Debug(ctx, "ignoring annotations that a MAAS machine has from an earlier allocation",
		map[string]any{"id": n.ID, "group": n.marks().Group, "status": n.StatusName})
}
