package maas

import (
	"context"
	"errors"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// Launch implements cloud.Driver in three calls per machine: allocate, annotate
// and deploy. It releases nothing: a machine that it took and could not deploy is
// reported beside the error, in a form that Delete accepts.
func (d *Driver) Launch(ctx context.Context, requests []cloud.Request, report func(int, cloud.Machine, error)) {
	c := d.newChanger(ctx, len(requests))
	graceCtx, cancel := cloud.Grace(ctx)
	defer cancel()

	launchOne := func(req cloud.Request) (cloud.Machine, error) {
		if err := d.checkRequest(req); err != nil {
			return cloud.Machine{}, err
		}
		// Waiting for the host ends with ctx. A launch that has begun goes on until graceCtx ends.
		var m cloud.Machine
		err := c.run(ctx, req.Host, func() (err error) {
			m, err = c.launch(graceCtx, req)
			return err
		})
		return m, err
	}
	cloud.LaunchEach(ctx, requests, workers, launchOne, report)
}

// checkRequest reports what is wrong with a request, as far as that is known without asking MAAS.
func (d *Driver) checkRequest(req cloud.Request) error {
	if req.Host == "" {
		return cloud.Errorf(cloud.Invalid,
			"no host was chosen for %s, and without one MAAS may compose a VM", req.Marks.Key)
	}
	if err := checkConstraintKeys(req.Spec.Constraints); err != nil {
		return err
	}
	return d.CheckLabels(req.Labels)
}

// launch starts one machine on a host that the caller has locked.
func (c *changer) launch(ctx context.Context, req cloud.Request) (cloud.Machine, error) {
	c.activity.beginLaunch(req.Host)
	defer c.activity.endLaunch(req.Host)
	defer c.seen.noteMarking(req.Host, req.Marks.Group)

	n, err := c.allocate(ctx, req)
	if err != nil {
		return cloud.Machine{}, err
	}
	tflog.Debug(ctx, "allocated a MAAS machine", map[string]any{"key": req.Marks.Key, "id": n.ID, "zone": n.Zone.Name})
	claimed := n.machine()
	claimed.State = cloud.Claimed
	if err := checkAllocated(req, n); err != nil {
		return claimed, err
	}

	annotated, err := c.annotate(ctx, req, claimed, n.leftovers)
	if err != nil {
		return annotated, err
	}
	return c.deploy(ctx, req, annotated)
}

// annotate writes the marks and labels on a Claimed machine, in place of the leftovers.
// If it cannot tell whether it did, the machine that it returns is still Claimed and
// has the serial that was sent, so that Delete recognises it either way.
func (c *changer) annotate(
	ctx context.Context, req cloud.Request, claimed cloud.Machine, leftovers annotations,
) (cloud.Machine, error) {
	serial := newSerial()
	withSerial := claimed
	withSerial.Serial = serial
	write := launchWrite{
		changer:    c,
		machine:    withSerial,
		op:         opSetAnnotations,
		form:       annotationsFor(req.Marks, serial, req.Labels).replacing(leftovers).form(),
		tookEffect: func(n node) bool { return n.serial() == serial },
	}
	err := write.run(ctx)
	if err == nil {
		return write.node.machine(), nil
	}
	if errors.Is(err, errReleased) {
		return cloud.Machine{}, err
	}

	m := claimed
	if write.inDoubt {
		m = withSerial
	}
	// The labels have passed CheckLabels, so a refusal is put down to the host, not to the configuration.
	refusedByMAAS := maasRefusal(err).status != 0
	if refusedByMAAS && cloud.KindOf(err) == cloud.Invalid {
		return m, cloud.Errorf(cloud.BootFailed, "annotate %s: %w", m.Hostname, err)
	}
	return m, during(err, "annotate %s", m.Hostname)
}
