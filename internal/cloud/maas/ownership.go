package maas

import (
	"context"
	"net/url"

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

// disowned returns the node with its annotations set aside as leftovers.
func (n node) disowned() node {
	if len(n.Annotations) > 0 {
		n.leftovers = n.Annotations
		n.Annotations = annotations{}
	}
	return n
}

// withAgentGroup judges the annotations of a node that is known to have the group's agent name.
func (d *Driver) withAgentGroup(n node, group string) node {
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
		return n.disowned()
	}
	return n
}

// withoutAgentName judges the annotations of a node that is known to have no agent name.
// It may send requests, and repeats none.
func (d *Driver) withoutAgentName(ctx context.Context, n node) (node, error) {
	if n.marks().Group == "" || n.hasAdoptionMarks() {
		return n, nil
	}
	awaited, err := d.awaitsRelease(ctx, n)
	if err != nil {
		return n, err
	}
	if !awaited {
		logLeftovers(ctx, n)
		return n.disowned(), nil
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
	origin, err := d.readOrigin(ctx, n)
	if origin == unknownOrigin && n.Status == statusAllocated {
		// A node that was allocated by hand looks just the same.
		return d.releasedSinceAllocated(ctx, n)
	}
	return origin != earlierAllocation, err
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
			found[id] = n.disowned()
		}
	}
	return nil
}

// judgeOwnership replaces each of our user's nodes in found by one whose marks can be trusted.
// Those whose agentGroup is set have been judged already, and adoption marks are left to judgeAdoptions.
//
// A node that has the agent name of another tool passes no filter. A list that is wrongly
// empty would look the same, so the node is left unconfirmed, and the result is Doubted.
func (d *Driver) judgeOwnership(ctx context.Context, user, group string, found nodesByID) (cloud.Belief, error) {
	var unknown []string
	candidates := map[string]bool{group: true}
	for id, n := range found {
		// Nothing is done to a node that is going, whoever it belongs to.
		if n.Owner.name == user && n.agentGroup == "" && !n.Status.dying() && !n.mayBeAdopted() {
			unknown = append(unknown, id)
			candidates[n.marks().Group] = true
		}
	}
	delete(candidates, "")

	for candidate := range candidates {
		listed, err := d.listIDs(ctx, unknown, agentFilter(candidate))
		if err != nil {
			return cloud.Doubted, err
		}
		for id, n := range listed {
			found[id] = d.withAgentGroup(n, candidate)
		}
		unknown = listed.missing(unknown)
	}

	// This comes last, so that a node whose release begins meanwhile passes one of the filters.
	listed, err := d.listIDs(ctx, unknown, noAgentFilter())
	if err != nil {
		return cloud.Doubted, err
	}
	for id, n := range listed {
		found[id], err = d.withoutAgentName(ctx, n)
		if err != nil {
			return cloud.Doubted, err
		}
	}
	unknown = listed.missing(unknown)
	for _, id := range unknown {
		n := found[id]
		n.unconfirmed = true
		found[id] = n
	}
	return cloud.DoubtIf(len(unknown) > 0), nil
}

// judgeUnconfirmed takes the marks from each unconfirmed node whose events show that they can be
// leftovers. The others keep theirs, so that wrong lists alone never cost a group a machine.
func (d *Driver) judgeUnconfirmed(ctx context.Context, found nodesByID) error {
	for id, n := range found {
		if !n.unconfirmed || n.marks().Group == "" || n.hasAdoptionMarks() {
			continue
		}
		origin, err := d.readOrigin(ctx, n)
		if err != nil {
			return err
		}
		if origin == earlierAllocation {
			logLeftovers(ctx, n)
			found[id] = n.disowned()
		}
	}
	return nil
}

func logLeftovers(ctx context.Context, n node) {
	tflog.Debug(ctx, "ignoring annotations that a MAAS machine has from an earlier allocation",
		map[string]any{"id": n.ID, "group": n.marks().Group, "status": n.StatusName})
}
