package sim

import (
	"slices"
	"time"
)

// Balancer is a target group or a pool, with its load balancer. Each front derives
// its cloud's IDs from the name, and keeps for itself what only its cloud has.
type Balancer struct {
	Name string
	// Zones lists those that it sends requests to, where the cloud can limit that. Nil is all.
	Zones []string
	// Unmonitored says that it has no health check, where the cloud allows that.
	Unmonitored bool
	// HealthTime is how long it takes to reach a verdict on a new target, or on a machine that has become ready.
	HealthTime time.Duration
	// DrainTime is how long a request can last, and the deregistration delay where the cloud has one.
	DrainTime time.Duration

	Targets []*Target
}

// Target is one entry of a balancer. A front removes it when its cloud would.
type Target struct {
	// MachineID says where requests go or, if it is empty, Address does.
	MachineID, Address string
	Port               int
	Registered         time.Time
	// DrainingSince is zero unless it gets no new requests.
	DrainingSince time.Time
}

// TargetHealth is a balancer's verdict on a target. Each front has its own words for it.
type TargetHealth string

// The verdicts.
const (
	TargetInitial   TargetHealth = "initial"
	TargetHealthy   TargetHealth = "healthy"
	TargetUnhealthy TargetHealth = "unhealthy"
	TargetDraining  TargetHealth = "draining"
	TargetUnused    TargetHealth = "unused" // its zone is not among the balancer's
)

// Balancer returns the balancer of that name, or nil.
func (w *World) Balancer(name string) *Balancer {
	return last(w.Balancers, func(b *Balancer) bool { return b.Name == name })
}

// machineOf returns the machine that the target leads to, or nil if there is none any more.
func (w *World) machineOf(t *Target) *Machine {
	return last(w.Machines, func(m *Machine) bool {
		isTarget := m.ID == t.MachineID || (t.MachineID == "" && m.IP == t.Address)
		return isTarget && m.Phase != Gone
	})
}

// HealthOf returns the verdict that a monitor of the balancer has on the target.
func (w *World) HealthOf(b *Balancer, t *Target) TargetHealth {
	m := w.machineOf(t)
	switch {
	case !t.DrainingSince.IsZero():
		return TargetDraining
	case m != nil && b.Zones != nil && !slices.Contains(b.Zones, m.Zone):
		return TargetUnused
	case time.Since(t.Registered) < b.HealthTime:
		return TargetInitial
	case m != nil && w.Serves(m) && time.Since(m.due) >= w.ReadyTime+b.HealthTime:
		return TargetHealthy
	default:
		return TargetUnhealthy
	}
}

// InService lists the machines that the balancer sends requests to, and that answer them.
func (w *World) InService(b *Balancer) []*Machine {
	var machines []*Machine
	for _, t := range b.Targets {
		if w.HealthOf(b, t) == TargetHealthy {
			machines = append(machines, w.machineOf(t))
		}
	}
	return machines
}
