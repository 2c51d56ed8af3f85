package maas

import (
	"context"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// Disown implements cloud.Adoption in one list and, for each machine that has the marks, a read and a write.
func (d *Driver) Disown(ctx context.Context, groupID string, ids []string) []error {
	c := d.newChanger(ctx, len(ids))
	read, readErr := c.lookUpUnlessStopped(ctx, ids)
	return cloud.EachIndex(len(ids), workers, func(i int) error {
		n := read.node(ids[i])
		err := readErr
		if err == nil && n.wasAdoptedBy(c.username, groupID) {
			err = c.run(ctx, n.ID, func() error {
				return cloud.Retry(ctx, func() error { return c.unmark(ctx, n.ID, groupID) })
			})
		}
		return during(err, "take the marks off %s", ids[i])
	})
}

// wasAdoptedBy says whether the node is the user's, and has what Adopt wrote for the group of that ID.
func (n node) wasAdoptedBy(user, groupID string) bool {
	return n.ID != "" && n.Owner.name == user && n.hasAdoptionMarks() && n.marks().GroupID == groupID
}

// unmark tries once to delete a node's marks, if they are still those of that group's adoption.
func (c *changer) unmark(ctx context.Context, id, groupID string) error {
	confirm := func() (node, bool, error) { return c.confirmAdoption(ctx, id, groupID) }
	return writeIfConfirmed(confirm, func(n node) error {
		tflog.Info(ctx, "taking the marks off an adopted MAAS machine", map[string]any{"id": id})
		_, err := c.setAnnotations(ctx, id, annotations{}.replacing(n.Annotations.marksOnly()))
		return err
	})
}

// confirmAdoption reads a node, and says whether it has marks to take off. It is an error if it is then locked.
func (c *changer) confirmAdoption(ctx context.Context, id, groupID string) (n node, confirmed bool, err error) {
	found, err := c.readNodes(ctx, c.username, []string{id})
	n = found[id]
	switch {
	case err != nil || !n.wasAdoptedBy(c.username, groupID):
		return n, false, err
	case n.Locked:
		return n, false, lockedError(id)
	default:
		return n, true, nil
	}
}
