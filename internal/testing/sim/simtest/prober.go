package simtest

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/cloud/aws"
	"github.com/zoned/terraform-provider-zoned/internal/cloud/openstack"
	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/placeholder"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/ec2api"
)

// Prober answers health checks from the simulated world, with no socket and no process, so that it
// runs on a fake clock. Set its fields only between runs.
type Prober struct {
	// NoRoute fails every check, as on a runner that cannot reach the machines.
	NoRoute bool
	// Missing makes every program one that is not installed.
	Missing bool
	// DrainErr is how a drain ends.
	DrainErr error

	fleet   *sim.Fleet
	mu      sync.Mutex
	checks  int
	drained []string
}

// Prober returns a new prober of the cloud's machines.
func (c *Cloud) Prober() *Prober { return &Prober{fleet: c.Fleet} }

// Check passes a machine that serves.
func (p *Prober) Check(_ context.Context, _ group.HealthCheck, machine placeholder.Values) (err error) {
	p.mu.Lock()
	p.checks++
	p.mu.Unlock()
	if p.NoRoute {
		return errors.New("no route to host")
	}
	p.fleet.Do(func(w *sim.World) {
		if m := w.Machine(machine.ID); m == nil || !w.Serves(m) {
			err = errors.New("connection refused")
		}
	})
	return err
}

// Drain notes the machine, if the drain succeeds.
func (p *Prober) Drain(ctx context.Context, _ group.Drain, machine placeholder.Values) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.DrainErr == nil {
		p.drained = append(p.drained, machine.ID)
	}
	return p.DrainErr
}

// Find finds every program, unless Missing.
func (p *Prober) Find(command []string) error {
	if p.Missing {
		return errors.New(command[0] + " is not installed")
	}
	return nil
}

// Checks counts the checks so far.
func (p *Prober) Checks() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.checks
}

// Drained lists the IDs of the machines that have been drained, in order.
func (p *Prober) Drained() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.drained)
}

// InBalancers returns the settings of a group that joins the simulated balancers of those names.
// drainTime is for the cloud that leaves it to the user.
func (c *Cloud) InBalancers(drainTime time.Duration, names ...string) cloud.Settings {
	if c.Kind == AWS {
		var settings aws.Settings
		for _, name := range names {
			settings.TargetGroupARNs = append(settings.TargetGroupARNs, ec2api.TargetGroupARN(name))
		}
		return settings
	}
	settings, _ := c.Spec("").Settings.(openstack.Settings)
	for _, name := range names {
		settings.Pools = append(settings.Pools, cloud.Balancer{Name: name, Port: 80, DrainTime: drainTime})
	}
	return settings
}
