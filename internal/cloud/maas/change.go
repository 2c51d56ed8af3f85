package maas

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"net/url"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// Delete implements cloud.Driver in two calls per machine: a read and a release.
// It also takes machines as Launch reported them. It refuses one that bears no
// mark, which List gives for an ID that our user has since allocated by hand.
func (d *Driver) Delete(ctx context.Context, machines []cloud.Machine, settings cloud.Settings) []error {
	form := url.Values{}
	if own, ok := settings.(Settings); ok && own.Erase {
		form.Set("erase", "true")
	}
	return d.change(ctx, machines, "release", func(n node) error {
		if n.marks().Group == "" {
			return cloud.Errorf(cloud.Denied, "it bears no group's mark, so it may be in other use; if it is not, release it in MAAS")
		}
		if n.Status == statusFailedDeployment || n.Status.failedRemoval() {
			tflog.Info(ctx, "releasing a failed MAAS machine", map[string]any{"id": n.ID, "reason": d.reason(ctx, n)})
		}
		// A release can fail after clearing agent_name, so that must not be the only mark.
		if n.Annotations[markGroup] == "" {
			if err := d.setAnnotations(ctx, n, annotations{markGroup: n.agentGroup}); err != nil {
				return err
			}
		}
		_, err := d.api.post(ctx, machinePath(n.ID), "release", form)
		if verdict(err).status == http.StatusConflict {
			return cloud.Errorf(cloud.Denied, "%w; bring it out of that state in MAAS, then try again", err)
		}
		return err
	})
}

// Relabel implements cloud.Driver.
func (d *Driver) Relabel(ctx context.Context, machines []cloud.Machine, set cloud.Labels, remove []string) []error {
	changes := annotations{}
	for _, key := range remove {
		// No other key can be a label of ours, and a mark must never be removed.
		if d.CheckLabels(cloud.Labels{key: "any"}) == nil {
			changes[key] = ""
		}
	}
	maps.Copy(changes, set)
	if err := d.CheckLabels(set); err != nil || len(changes) == 0 {
		return cloud.Each(machines, 1, func(cloud.Machine) error { return err })
	}
	return d.change(ctx, machines, "label", func(n node) error { return d.setAnnotations(ctx, n, changes) })
}

func (d *Driver) setAnnotations(ctx context.Context, n node, a annotations) error {
	_, err := d.api.post(ctx, machinePath(n.ID), "set_workload_annotations", a.form())
	return err
}

// change runs write on each machine that is still the same launch and is not on
// its way out. The others need no change, and count as a success.
func (d *Driver) change(ctx context.Context, machines []cloud.Machine, verb string, write func(node) error) []error {
	leaving := func(m cloud.Machine) bool { return m.ID == "" || m.State == cloud.Dying || m.State == cloud.Gone }
	b := d.newBatch(ctx, len(cloud.Keep(machines, func(m cloud.Machine) bool { return !leaving(m) })))
	return cloud.Each(machines, workers, func(m cloud.Machine) error {
		if leaving(m) {
			return nil
		}
		err := b.run(ctx, m.ID, func() error {
			return cloud.Retry(ctx, func() error { return b.confirmAndWrite(ctx, m, write) })
		})
		return during(err, "%s %s", verb, cmp.Or(m.Hostname, m.ID))
	})
}

func (b *batch) confirmAndWrite(ctx context.Context, m cloud.Machine, write func(node) error) error {
	n, ok, err := b.confirm(ctx, m)
	if !ok {
		return err
	}
	failure := write(n)
	if status := verdict(failure).status; status/100 != 4 {
		return failure
	}
	// The machine may have been locked, deleted or released since it was read.
	if _, ok, err = b.confirm(ctx, m); !ok {
		return err
	}
	return failure
}

// confirm reads a machine, and says whether it is still there to be changed.
func (b *batch) confirm(ctx context.Context, m cloud.Machine) (n node, ok bool, err error) {
	n, owned, err := b.reread(ctx, m.ID, m.Marks.Group)
	switch {
	case err != nil:
		return n, false, err
	case !owned || n.Status.dying() || !sameLaunch(m, n):
		tflog.Debug(ctx, "leaving alone a MAAS machine that is going, gone or someone else's", map[string]any{"id": m.ID, "status": n.StatusName})
		return n, false, nil
	case n.Locked:
		return n, false, cloud.Errorf(cloud.Denied, "it is locked in MAAS; unlock it there, or with `maas PROFILE machine unlock %s`, then try again", n.ID)
	default:
		return n, true, nil
	}
}

// sameLaunch says whether a node of our user's is the machine that was seen
// earlier, and not a later allocation of the same host.
func sameLaunch(m cloud.Machine, n node) bool {
	if m.State != cloud.Claimed {
		return n.marks() == m.Marks && n.serial() == m.Serial
	}
	if n.serial() != "" {
		return n.serial() == m.Serial
	}
	// Nothing tells one claim from the next, but one that has been deployed is in use.
	return n.marks() == m.Marks && (n.Status == statusAllocated || n.Status.failedRemoval())
}
