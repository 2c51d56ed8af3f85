package maas

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// adoptionBatch is how many machines share a read before and after they are marked.
// It is small, so that the first read is still fresh at the last write.
const adoptionBatch = 48

// Adopt implements cloud.Adoption in two calls per machine, for its newest event and to annotate
// it, and two lists per batch. One write has all the marks, so no machine is left with only some.
func (d *Driver) Adopt(ctx context.Context, candidates []cloud.Candidate, report func(int, cloud.Machine, error)) {
	c := d.newChanger(ctx, len(candidates))
	graceCtx, cancel := cloud.Grace(ctx)
	defer cancel()

	for first := 0; first < len(candidates); first += adoptionBatch {
		batch := candidates[first:min(first+adoptionBatch, len(candidates))]
		for i, a := range c.adoptBatch(ctx, graceCtx, batch) {
			report(first+i, a.machine, during(a.err, "adopt %s", a.ID))
		}
	}
}

// adoption is one candidate on its way into a group.
type adoption struct {
	cloud.Candidate
	node   node // as read before it was marked
	serial string

	machine cloud.Machine // once a read has shown its marks
	err     error
}

// adoptBatch begins no adoption once ctx ends, and sees those under way through until graceCtx does.
func (c *changer) adoptBatch(ctx, graceCtx context.Context, batch []cloud.Candidate) []adoption {
	read, readErr := c.lookUpUnlessStopped(ctx, cloud.IDsOf(batch))
	adoptions := make([]adoption, len(batch))
	errs := cloud.EachIndex(len(batch), workers, func(i int) error {
		a := &adoptions[i]
		*a = adoption{Candidate: batch[i], node: read.node(batch[i].ID)}
		switch {
		case readErr != nil:
			return readErr
		case ctx.Err() != nil:
			return cloud.Errorf(cloud.Transient, "it was not begun: %w", ctx.Err())
		case a.node.Owner.name != c.username:
			return cloud.Errorf(cloud.Denied, "%v", read.notOurs(a.ID, c.username).Fault)
		default:
			return c.run(ctx, a.node.ID, func() error { return c.mark(graceCtx, a) })
		}
	})

	var marked []*adoption
	for i, err := range errs {
		adoptions[i].err = err
		if err == nil {
			marked = append(marked, &adoptions[i])
		}
	}
	c.readBack(graceCtx, marked)
	return adoptions
}

// lookUpUnlessStopped stops the changer if the read fails, since that concerns no one host.
func (c *changer) lookUpUnlessStopped(ctx context.Context, ids []string) (lookup, error) {
	if err := c.stopped.Load(); err != nil {
		return lookup{}, *err
	}
	read, err := c.lookUp(ctx, ids)
	if err != nil {
		c.stopped.Store(&err)
	}
	return read, err
}

// mark writes the marks on a node whose host the caller has locked. Before it repeats
// the write it reads the node again, which may be in other use by then.
func (c *changer) mark(ctx context.Context, a *adoption) error {
	if obstacles := a.node.obstacles(); len(obstacles) > 0 {
		return cloud.Errorf(cloud.Denied, "%s", strings.Join(obstacles, "; "))
	}
	marks, err := c.adoptionMarks(ctx, a.node, a.Marks)
	if err != nil {
		return err
	}
	a.serial = marks[markSerial]
	defer c.seen.noteMarking(a.node.ID, a.Marks.Group)

	tries := 0
	return cloud.Retry(ctx, func() error {
		tries++
		if tries > 1 {
			if err := c.checkUnchanged(ctx, a.node); err != nil {
				return err
			}
		}
		_, err := c.setAnnotations(ctx, a.node.ID, marks.replacing(a.node.Annotations.marksOnly()))
		if maasRefusal(err).blamesRequest() {
			return cmp.Or(c.checkUnchanged(ctx, a.node), err)
		}
		return err
	})
}

// adoptionMarks returns the annotations that tie the node's present deployment to a key.
// A machine that is adopted again keeps its serial.
func (c *changer) adoptionMarks(ctx context.Context, n node, marks cloud.Marks) (annotations, error) {
	serial := newSerial()
	if n.hasAdoptionMarks() && n.serial() != "" {
		origin, err := retried(ctx, func() (origin, error) { return c.readAdoptionOrigin(ctx, n) })
		if err != nil {
			return nil, err
		}
		if origin == thisAllocation {
			serial = n.serial()
		}
	}
	newest, err := c.newestEventID(ctx, n)
	a := annotationsFor(marks, serial, nil)
	a[markAdopted] = strconv.FormatInt(newest, 10)
	a[markInstallation] = n.installation()
	return a, err
}

// newestEventID returns 0 for a node that has no events.
func (d *Driver) newestEventID(ctx context.Context, n node) (int64, error) {
	var page eventPage
	_, err := cloud.ReadUntilBelieved(ctx, func() (_ cloud.Belief, err error) {
		page, err = retried(ctx, func() (eventPage, error) {
			return get[eventPage](ctx, d.api, "events/", eventQuery(n.ID, "DEBUG", 1))
		})
		deployedByMAAS := n.InstallationID != 0 || n.Ephemeral
		return cloud.DoubtIf(deployedByMAAS && len(page.Events) == 0), err
	})
	if err != nil || len(page.Events) == 0 {
		return 0, during(err, "read the events of %s", n.Hostname)
	}
	return page.Events[0].ID, nil
}

// checkUnchanged tries once to see that a node is still the deployment that it was, and can be adopted.
func (c *changer) checkUnchanged(ctx context.Context, was node) error {
	found, err := c.readNodes(ctx, c.username, []string{was.ID})
	n := found[was.ID]
	switch {
	case err != nil:
		return err
	case n.Owner.name != c.username || n.installation() != was.installation():
		return cloud.Errorf(cloud.Denied, "%s was released while it was being adopted; remove the entry", was.Hostname)
	case len(n.obstacles()) > 0:
		return cloud.Errorf(cloud.Denied, "%s", strings.Join(n.obstacles(), "; "))
	default:
		return nil
	}
}

// readBack ends adoptions whose marks have been written. MAAS has no conditional
// write, so only a later read can show that another group has written too.
func (c *changer) readBack(ctx context.Context, marked []*adoption) {
	ids := collect(marked, func(a *adoption) string { return a.node.ID })
	readBegan := c.activity.now()
	found, err := retried(ctx, func() (nodesByID, error) { return c.readIDs(ctx, c.username, "", ids) })
	for _, a := range marked {
		n := found[a.node.ID]
		switch {
		case err != nil:
			a.err = during(err, "read its new marks")
		case n.Owner.name != c.username || n.marks().Group == "":
			a.err = cloud.Errorf(cloud.Denied,
				"%s lost its new marks at once; see whether another tool has released it", a.node.Hostname)
		case n.marks() != a.Marks || n.serial() != a.serial:
			a.err = cloud.Errorf(cloud.Denied,
				"%s was marked as %s of group %s at the same time; name it in only one place",
				n.Hostname, n.marks().Key, n.marks().Group)
		default:
			tflog.Info(ctx, "adopted a MAAS machine", map[string]any{"key": a.Marks.Key, "id": n.ID})
			a.machine = c.describe(ctx, n, readBegan)
		}
	}
}
