package maas

import (
	"context"
	"maps"
	"slices"
	"strconv"

	"golang.org/x/sync/errgroup"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// An adopted machine keeps the agent name that it came with, so that cannot vouch for its
// annotations. They name the deployment that they were written to instead, in two ways.
//
// The ID of its installation result is never used again, and comes with every read. But a release
// clears it first and may then fail, as marking the node Broken does, and a machine that MAAS did
// not install has none. For those, the marks have the ID of the node's newest event when it was
// adopted: nobody can put the host to other use without an allocation or a commissioning after that.

// hasAdoptionMarks says whether the node's annotations were written by Adopt, to whichever deployment.
func (n node) hasAdoptionMarks() bool { return n.Annotations[markAdopted] != "" }

// mayBeAdopted says that only judgeAdoptions can tell whose the node is. An adopted
// machine has been deployed, so a node that is merely allocated is not one.
func (n node) mayBeAdopted() bool { return n.hasAdoptionMarks() && n.Status != statusAllocated }

// installation names the node's installation, or is empty if it has none that lasts.
// Some versions of MAAS give an ephemeral deployment a new one whenever it is powered on.
func (n node) installation() string {
	if n.InstallationID == 0 || n.Ephemeral {
		return ""
	}
	return strconv.FormatInt(n.InstallationID, 10)
}

// originByFields tells the origin of adoption marks, as far as that needs no events.
func (n node) originByFields() origin {
	installation := n.installation()
	switch {
	case !n.mayBeAdopted() || !n.Status.mayKeepDeployment():
		return earlierAllocation
	case installation == "":
		return unknownOrigin
	case installation == n.Annotations[markInstallation]:
		return thisAllocation
	default:
		return earlierAllocation
	}
}

// originByEvents tells the origin of adoption marks from the node's events, newest first.
func (n node) originByEvents(events []event) origin {
	adoptedAfter, err := strconv.ParseInt(n.Annotations[markAdopted], 10, 64)
	if err != nil {
		return unknownOrigin
	}
	for _, e := range events {
		switch {
		case e.ID <= adoptedAfter:
			return thisAllocation
		case e.Type == eventAllocating || e.Type == eventCommissioning:
			return earlierAllocation
		case e.Type == eventReleasing && e.isByRemoval():
			// A removal is sent only for a machine that has just been found to be the group's.
			return thisAllocation
		}
	}
	return unknownOrigin
}

// readAdoptionOrigin tries once to learn the origin of a node's adoption marks.
func (d *Driver) readAdoptionOrigin(ctx context.Context, n node) (origin, error) {
	if origin := n.originByFields(); origin != unknownOrigin {
		return origin, nil
	}
	if n.Status.dying() {
		// Nothing is done to it unless the release fails, and it is judged again then.
		return thisAllocation, nil
	}
	events, err := d.readEventsUntil(ctx, n, func(events []event) bool {
		return n.originByEvents(events) != unknownOrigin
	})
	origin := n.originByEvents(events)
	hadNoEvents := n.Annotations[markAdopted] == "0"
	readThemAll := len(events) < eventsPerPage*mostEventPages
	if origin == unknownOrigin && hadNoEvents && readThemAll {
		return thisAllocation, err
	}
	return origin, err
}

// judgeAdoptions sets aside the adoption marks that our user's nodes have from an earlier deployment.
// A node of which that cannot be told keeps them, with a doubt. It repeats no request.
func (d *Driver) judgeAdoptions(ctx context.Context, user string, found nodesByID) error {
	nodes := cloud.Keep(slices.Collect(maps.Values(found)), func(n node) bool {
		return n.Owner.name == user && n.hasAdoptionMarks()
	})
	origins := make([]origin, len(nodes))
	readers, readCtx := errgroup.WithContext(ctx)
	readers.SetLimit(workers)
	for i, n := range nodes {
		readers.Go(func() (err error) {
			origins[i], err = d.readAdoptionOrigin(readCtx, n)
			return err
		})
	}
	if err := readers.Wait(); err != nil {
		return err
	}

	for i, n := range nodes {
		n.doubt = noDoubt
		if origins[i] == unknownOrigin {
			n.doubt = eventsTooShort
		}
		if origins[i] == earlierAllocation {
			logLeftovers(ctx, n)
			n = n.withoutLeftovers()
		}
		found[n.ID] = n
	}
	return nil
}

// holder names the group whose marks a busy node bears. It is for messages, and sends no request to be sure.
func (n node) holder() string {
	areLeftovers := n.hasAdoptionMarks() && n.originByFields() == earlierAllocation
	if n.Owner.name == "" || areLeftovers {
		return ""
	}
	return n.Annotations[markGroup]
}
