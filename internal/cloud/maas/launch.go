package maas

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/constraints"
)

// Launch implements cloud.Driver in three calls per machine: allocate, annotate
// and deploy. It releases nothing: a machine that it took and could not deploy is
// reported beside the error, in a form that Delete accepts.
func (d *Driver) Launch(ctx context.Context, requests []cloud.Request, report func(int, cloud.Machine, error)) {
	b := d.newBatch(ctx, len(requests))
	graced, cancel := cloud.Grace(ctx)
	defer cancel()
	cloud.LaunchEach(ctx, requests, workers, func(req cloud.Request) (m cloud.Machine, err error) {
		if err := d.checkRequest(req); err != nil {
			return m, err
		}
		err = b.run(ctx, req.Host, func() (err error) {
			defer d.hosts.launch(req.Host)()
			m, err = b.launch(graced, req)
			return err
		})
		return m, err
	}, report)
}

func (d *Driver) checkRequest(req cloud.Request) error {
	if req.Host == "" {
		return cloud.Errorf(cloud.Invalid, "no host was chosen for %s, and without one MAAS may compose a VM", req.Marks.Key)
	}
	if err := checkKeys(req.Spec.Constraints); err != nil {
		return err
	}
	return d.CheckLabels(req.Labels)
}

func (b *batch) launch(ctx context.Context, req cloud.Request) (cloud.Machine, error) {
	n, err := b.allocate(ctx, req)
	if err != nil {
		return cloud.Machine{}, err
	}
	tflog.Debug(ctx, "allocated a MAAS machine", map[string]any{"key": req.Marks.Key, "id": n.ID, "zone": n.Zone.Name})
	m := n.machine()
	m.State = cloud.Claimed
	if err := checkAllocated(req, n); err != nil {
		return m, err
	}
	if m, err = b.mark(ctx, req, m); err != nil {
		return m, err
	}
	return b.deploy(ctx, req, m)
}

// mark writes the marks and labels on a Claimed machine. If it cannot tell
// whether it did, the machine is still Claimed and has the serial that was sent,
// so that Delete knows it either way.
func (b *batch) mark(ctx context.Context, req cloud.Request, claimed cloud.Machine) (cloud.Machine, error) {
	sent := claimed
	sent.Serial = strings.ToLower(rand.Text()[:16])
	s := step{
		batch: b, machine: sent, op: "set_workload_annotations", form: annotate(req.Marks, sent.Serial, req.Labels).form(),
		done: func(n node) bool { return n.serial() == sent.Serial },
	}
	err := s.take(ctx)
	switch {
	case err == nil:
		return s.node.machine(), nil
	case errors.Is(err, errTaken):
		return cloud.Machine{}, err
	case s.doubtful:
		claimed = sent
	}
	if verdict(err).status != 0 && cloud.KindOf(err) == cloud.Invalid {
		return claimed, cloud.Errorf(cloud.BootFailed, "annotate %s: %w", claimed.Hostname, err)
	}
	return claimed, during(err, "annotate %s", claimed.Hostname)
}

func (b *batch) deploy(ctx context.Context, req cloud.Request, m cloud.Machine) (cloud.Machine, error) {
	s := step{batch: b, machine: m, op: "deploy", form: deployForm(req), done: func(n node) bool { return n.Status != statusAllocated }}
	err := s.take(ctx)
	if errors.Is(err, errTaken) || err == nil && s.node.serial() != m.Serial {
		return b.markAgain(ctx, req, m)
	}
	if err != nil {
		err = deployError(req.Spec, m.Hostname, err)
		m.State = cloud.Building
		if !s.doubtful {
			m.State, m.Fault = cloud.Failed, asFault(err)
		}
		return m, err
	}
	return b.describe(ctx, s.node, b.hosts.moment()), nil
}

// markAgain deals with a host that was released between its marking and its deploy.
// Deploy allocates a Ready machine, so the host may be ours again and booting, with
// nothing but its agent name. No group would ever own it in that form.
func (b *batch) markAgain(ctx context.Context, req cloud.Request, m cloud.Machine) (cloud.Machine, error) {
	n, err := retried(ctx, func() (node, error) {
		n, owned, err := b.reread(ctx, m.ID, req.Marks.Group)
		switch {
		case err != nil, owned && n.serial() == m.Serial:
			return n, err
		case !owned || n.agentGroup == "" || n.serial() != "" || n.Status == statusAllocated || n.Status.dying():
			return n, cloud.Errorf(cloud.HostTaken, "%s %w", m.Hostname, errTaken)
		default:
			return b.api.post(ctx, machinePath(m.ID), "set_workload_annotations", annotate(req.Marks, m.Serial, req.Labels).form())
		}
	})
	switch {
	case err == nil:
		return b.describe(ctx, n, b.hosts.moment()), nil
	case errors.Is(err, errTaken):
		return cloud.Machine{}, err
	default:
		m.State = cloud.Building
		return m, cloud.Errorf(cloud.Unsettled, "%s %v, and may now be deployed without its marks: %w; if so, release it in MAAS", m.Hostname, errTaken, err)
	}
}

func deployForm(req cloud.Request) url.Values {
	// The agent name counts only if the request finds the machine Ready and so
	// allocates it, as one that lands very late would.
	form := url.Values{"agent_name": {agentName(req.Marks.Group)}}
	for key, value := range map[string]string{
		"distro_series": distroSeries(req.Spec.Constraints.ImageID),
		"hwe_kernel":    settingsOf(req.Spec).HWEKernel,
		"user_data":     base64.StdEncoding.EncodeToString([]byte(req.Spec.UserData)),
	} {
		if value != "" {
			form.Set(key, value)
		}
	}
	return form
}

// deployError tells the user's mistakes from the host's: a 400 is also what a bad
// disk layout, or a lost rack controller, gives.
func deployError(spec cloud.Spec, hostname string, err error) error {
	switch v := verdict(err); {
	case slices.Contains(v.fields, "user_data"):
		return cloud.Invalidf(cloud.FieldUserData, "deploy %s: MAAS refused the user data; check its size", hostname)
	case slices.Contains(v.fields, "distro_series"):
		return cloud.Invalidf(constraints.ImageID, "deploy %s: %w", hostname, err)
	case slices.Contains(v.fields, "hwe_kernel") && settingsOf(spec).HWEKernel != "":
		return cloud.Invalidf(FieldHWEKernel, "deploy %s: %w", hostname, err)
	case v.status == http.StatusBadRequest, v.status == http.StatusConflict, v.status == http.StatusServiceUnavailable:
		return cloud.Errorf(cloud.BootFailed, "deploy %s: %w; check that machine's network, storage, power and rack controller in MAAS", hostname, err)
	default:
		return during(err, "deploy %s", hostname)
	}
}

// asFault gives an error one of the kinds that a Fault may have.
func asFault(err error) *cloud.Error {
	if e, ok := errors.AsType[*cloud.Error](err); ok && e.Kind == cloud.Invalid {
		return e
	}
	return &cloud.Error{Kind: cloud.BootFailed, Err: err}
}
