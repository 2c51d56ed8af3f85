package ec2api

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

// targetLingers is how long the target of a terminated instance stays unused, before AWS deregisters it.
const targetLingers = time.Minute

// targetKey tells the targets of one target group apart.
type targetKey struct {
	id   string
	port int
}

func keyOf(t *sim.Target) targetKey {
	return targetKey{cmp.Or(t.MachineID, t.Address), cmp.Or(t.Port, targetPort)}
}

func findTarget(b *sim.Balancer, key targetKey) *sim.Target {
	for _, t := range b.Targets {
		if keyOf(t) == key {
			return t
		}
	}
	return nil
}

// sweepTargets deregisters the targets of terminated instances, and removes those that have drained.
func (s *Server) sweepTargets(w *sim.World) {
	for _, b := range w.Balancers {
		for _, t := range b.Targets {
			in := s.byID[t.MachineID]
			if in != nil && in.goneFor(targetLingers) && t.DrainingSince.IsZero() {
				t.DrainingSince = in.terminated.Add(targetLingers)
			}
		}
		b.Targets = slices.DeleteFunc(b.Targets, func(t *sim.Target) bool {
			return !t.DrainingSince.IsZero() && time.Since(t.DrainingSince) >= b.DrainTime
		})
	}
}

// namedTargets returns the target group and the targets of a request. One that is
// neither registered nor an instance fails them all.
func (c *call) namedTargets() (*sim.Balancer, []targetKey, *apiError) {
	b, err := c.findTargetGroup(c.get("TargetGroupArn"))
	if err != nil {
		return nil, nil, err
	}
	var keys []targetKey
	var unknown []string
	for _, prefix := range c.members("Targets.member", "Id") {
		key := targetKey{c.get(prefix + "Id"), cmp.Or(c.number(prefix+"Port"), targetPort)}
		keys = append(keys, key)
		if !c.owns(c.byID[key.id]) && findTarget(b, key) == nil {
			unknown = append(unknown, key.id)
		}
	}
	if keys == nil && c.action != "DescribeTargetHealth" {
		return nil, nil, refuse("ValidationError", "Targets must be specified")
	}
	return b, keys, refuseTargets("are not valid instances", unknown)
}

// refuseTargets returns nil if there are none.
func refuseTargets(why string, ids []string) *apiError {
	if len(ids) == 0 {
		return nil
	}
	return refuse("InvalidTarget", "The following targets %s: '%s'", why, strings.Join(ids, "', '"))
}

// registerTargets does nothing if any target is wrong. A target that was draining is checked anew.
func (c *call) registerTargets() *apiError {
	b, keys, err := c.namedTargets()
	if err != nil {
		return err
	}
	if err := c.checkNewTargets(b, keys); err != nil {
		return err
	}
	for _, key := range keys {
		fresh := sim.Target{MachineID: key.id, Port: key.port, Registered: time.Now()}
		switch t := findTarget(b, key); {
		case t == nil:
			b.Targets = append(b.Targets, &fresh)
		case !t.DrainingSince.IsZero():
			*t = fresh
		}
	}
	c.result(func() {})
	return nil
}

func (c *call) checkNewTargets(b *sim.Balancer, keys []targetKey) *apiError {
	group := c.targetGroups[b.Name]
	if cmp.Or(group.Type, "instance") != "instance" {
		return refuse("ValidationError", "The target '%s' is not valid for the target type %s", keys[0].id, group.Type)
	}
	vpc := cmp.Or(group.VPC, DefaultVPC)
	total := len(b.Targets)
	var notRunning, elsewhere []string
	for _, key := range keys {
		switch in := c.byID[key.id]; {
		case in == nil || in.Phase != sim.Running || c.lags(key.id):
			notRunning = append(notRunning, key.id)
		case c.vpcOf(in) != vpc:
			elsewhere = append(elsewhere, key.id)
		case findTarget(b, key) == nil:
			total++
		}
	}
	if group.MostTargets > 0 && total > group.MostTargets {
		return refuse("TooManyTargets", "You've reached the limit on the number of targets")
	}
	return cmp.Or(
		refuseTargets("are not in a running state and cannot be registered", notRunning),
		refuseTargets("are not in the target group VPC '"+vpc+"'", elsewhere),
	)
}

func (c *call) vpcOf(in *instance) string {
	for _, s := range c.subnets {
		if s.ID == in.launch.Subnet {
			return s.VPC
		}
	}
	return DefaultVPC
}

// deregisterTargets succeeds for an instance that is not registered. A target drains for
// the whole delay, even if it has no requests.
func (c *call) deregisterTargets() *apiError {
	b, keys, err := c.namedTargets()
	if err != nil {
		return err
	}
	if stuck := c.targetGroups[b.Name].Stuck; slices.Contains(keys, targetKey{stuck, targetPort}) {
		return refuseTargets("are not valid instances", []string{stuck})
	}
	for _, key := range keys {
		if t := findTarget(b, key); t != nil && t.DrainingSince.IsZero() {
			t.DrainingSince = time.Now()
		}
	}
	c.sweepTargets(c.world)
	c.result(func() {})
	return nil
}

func (c *call) describeTargetHealth() *apiError {
	b, keys, err := c.namedTargets()
	if err != nil {
		return err
	}
	if keys == nil {
		for _, t := range b.Targets {
			keys = append(keys, keyOf(t))
		}
	}
	writeTarget := func(key targetKey) {
		health := c.healthOf(b, findTarget(b, key))
		c.out.in("Target", func() {
			c.out.text("Id", key.id)
			c.out.number("Port", key.port)
		})
		c.out.in("TargetHealth", func() {
			c.out.text("State", health.state)
			c.out.text("Reason", health.reason)
			c.out.text("Description", health.description)
		})
	}
	c.result(func() { writeMembers(c.out, "TargetHealthDescriptions", shuffled(keys), writeTarget) })
	return nil
}

type targetHealth struct{ state, reason, description string }

var verdicts = map[sim.TargetHealth]targetHealth{
	sim.TargetInitial:   {"initial", "Elb.InitialHealthChecking", "Initial health checks in progress"},
	sim.TargetHealthy:   {"healthy", "", ""},
	sim.TargetUnhealthy: {"unhealthy", "Target.FailedHealthChecks", "Health checks failed"},
	sim.TargetDraining:  {"draining", "Target.DeregistrationInProgress", "Target deregistration is in progress"},
	sim.TargetUnused: {
		"unused", "Target.NotInUse", "Target is in an Availability Zone that is not enabled for the load balancer",
	},
}

// healthOf takes nil for a target that is not registered.
func (c *call) healthOf(b *sim.Balancer, t *sim.Target) targetHealth {
	if t == nil {
		return targetHealth{"unused", "Target.NotRegistered", "Target is not registered to the target group"}
	}
	switch in := c.byID[t.MachineID]; {
	case !t.DrainingSince.IsZero():
		return verdicts[sim.TargetDraining]
	case c.targetGroups[b.Name].Detached:
		return targetHealth{
			"unused", "Target.NotInUse", "Target group is not configured to receive traffic from the load balancer",
		}
	case in != nil && (in.Phase == sim.Stopped || in.Phase == sim.Gone):
		_, state := in.state()
		return targetHealth{"unused", "Target.InvalidState", "Target is in the " + state + " state"}
	default:
		return verdicts[c.world.HealthOf(b, t)]
	}
}
