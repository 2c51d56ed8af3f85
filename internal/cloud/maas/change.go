package maas

import (
	"cmp"
	"context"
	"maps"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// Relabel implements cloud.Driver.
func (d *Driver) Relabel(ctx context.Context, machines []cloud.Machine, set cloud.Labels, remove []string) []error {
	if err := d.CheckLabels(set); err != nil {
		return cloud.Each(machines, 1, func(cloud.Machine) error { return err })
	}
	changes := annotations{}
	for _, key := range remove {
		// A key that is not valid for a label was never set as one. It may be a
		// mark, which must never be removed.
		if checkLabelKey(key) == nil {
			changes[key] = ""
		}
	}
	maps.Copy(changes, set)
	if len(changes) == 0 {
		return make([]error, len(machines))
	}
	write := func(n node) error {
		_, err := d.setAnnotations(ctx, n.ID, changes)
		return err
	}
	return d.changeEach(ctx, machines, "label", func(c *changer, m cloud.Machine) error {
		return c.confirmAndWrite(ctx, m, write)
	})
}

// changeEach runs try, and repeats it if it must, on each machine that exists and is not
// being removed. The others need no change, and count as a success. The verb
// names the change in errors.
func (d *Driver) changeEach(
	ctx context.Context, machines []cloud.Machine, verb string, try func(*changer, cloud.Machine) error,
) []error {
	c := d.newChanger(ctx, len(cloud.Keep(machines, changeable)))
	return cloud.Each(machines, workers, func(m cloud.Machine) error {
		if !changeable(m) {
			return nil
		}
		err := c.run(ctx, m.ID, func() error {
			return cloud.Retry(ctx, func() error { return try(c, m) })
		})
		return during(err, "%s %s", verb, cmp.Or(m.Hostname, m.ID))
	})
}

// changeable says whether a machine, as last seen, exists and is not being removed.
func changeable(m cloud.Machine) bool {
	return m.ID != "" && m.State != cloud.Dying && m.State != cloud.Gone
}

// confirmAndWrite tries once to change a machine, if it is still there to be changed.
func (c *changer) confirmAndWrite(ctx context.Context, m cloud.Machine, write func(node) error) error {
	return writeIfConfirmed(func() (node, bool, error) { return c.confirm(ctx, m) }, write)
}

// writeIfConfirmed tries a write once, on a node that confirm has just found fit for it.
func writeIfConfirmed(confirm func() (n node, confirmed bool, err error), write func(node) error) error {
	n, confirmed, err := confirm()
	if !confirmed {
		return err
	}
	writeErr := write(n)
	if !maasRefusal(writeErr).blamesRequest() {
		return writeErr
	}
	// The machine may have been locked, deleted or released since it was read.
	_, confirmed, err = confirm()
	if !confirmed {
		return err
	}
	return writeErr
}

// confirm reads a machine's node, and says whether the machine is still there to
// be changed. It is an error if the machine is locked, but not if it is gone.
func (c *changer) confirm(ctx context.Context, m cloud.Machine) (n node, confirmed bool, err error) {
	n, owned, err := c.reread(ctx, m.ID, m.Marks.Group)
	switch {
	case err != nil:
		return n, false, err
	case !owned || n.Status.dying() || !sameLaunch(m, n):
		tflog.Debug(ctx, "leaving alone a MAAS machine that is going, gone or someone else's",
			map[string]any{"id": m.ID, "status": n.StatusName})
		return n, false, nil
	case n.doubt != noDoubt && n.hasAdoptionMarks():
		return n, false, cloud.Errorf(cloud.Denied,
			"its events in MAAS do not reach back to its adoption, so it may be in other use; "+
				"if it is, delete its annotations that begin with %s, and if not, release it in MAAS", markPrefix)
	case n.doubt != noDoubt && n.marks().Group != "":
		return n, false, cloud.Errorf(cloud.Transient,
			"MAAS does not list it under the agent name %s, so it may be in other use; "+
				"if it is, delete its annotation %s, and if not, release it in MAAS",
			agentName(n.marks().Group), markGroup)
	case n.Locked:
		return n, false, lockedError(n.ID)
	default:
		return n, true, nil
	}
}

func lockedError(id string) error {
	return cloud.Errorf(cloud.Denied,
		"it is locked in MAAS; unlock it there, or with `maas PROFILE machine unlock %s`, then try again", id)
}
