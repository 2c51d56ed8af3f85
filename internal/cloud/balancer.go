package cloud

import (
	"context"
	"time"
)

// Balancer is one list of targets, in a load balancer, that a group's machines join.
// Once Balancers.FindBalancer has returned it, it is stored in private state.
type Balancer struct {
	// Name is as the user wrote it, until FindBalancer makes it the cloud's ID. So is Subnet.
	Name   string `json:"name"`
	Subnet string `json:"subnet,omitempty"`
	// Port is zero where the load balancer decides it.
	Port int64 `json:"port,omitempty"`
	// DrainTime is how long requests under way are given, where the load balancer does not decide that.
	DrainTime time.Duration `json:"drain_time,omitempty"`
	// Unmonitored says that it checks nothing, and so sends requests to a machine that is not ready.
	// FindBalancer sets it.
	Unmonitored bool `json:"unmonitored,omitempty"`
	// Presumption is how long it may call a new target Healthy, and send it requests, before it has
	// checked it. FindBalancer sets it.
	Presumption time.Duration `json:"presumption,omitempty"`
}

// Is reports whether two balancers that were found have the very same targets.
func (b Balancer) Is(other Balancer) bool { return b.Name == other.Name && b.Port == other.Port }

// TargetQuery selects a group's targets in one balancer.
type TargetQuery struct {
	Balancer Balancer
	GroupID  string
	// IDs are of machines, which need not exist any more.
	IDs []string
}

// Balancers is the part of a Driver that looks after load balancers. A target is one
// machine's entry in one balancer. No call touches a target that is not the group's, and
// each is safe to repeat. All but FindBalancer take only a balancer that it has returned.
// One that does not exist is an Invalid error marked Missing, unless a method says otherwise.
type Balancers interface {
	// FindBalancer returns the balancer under the cloud's IDs.
	FindBalancer(ctx context.Context, b Balancer) (Balancer, error)

	// CheckBalancer reports, as an Invalid error with its Field, why the balancer could not serve
	// a machine of the spec in one of the zones, which are names. It only reads, and of the spec
	// only the settings matter.
	CheckBalancer(ctx context.Context, b Balancer, spec Spec, zones []string) error

	// Targets returns the health of the targets of the query's machines, and leaves out a machine that
	// has none. Where targets bear marks, it also returns all others that bear the group ID. A target of an
	// unmonitored balancer is Healthy unless it is Draining. An answer that may be incomplete is an error.
	Targets(ctx context.Context, query TargetQuery) (Conditions, error)

	// Register gives each of the machines, which a read has shown Running, a target that takes requests,
	// and puts back one that is Draining. It does not wait for health. It returns one error, or nil, per machine.
	Register(ctx context.Context, b Balancer, machines []Machine) []error

	// Drain stops new requests to the query's machines, and returns once those under way have had their
	// time, also if an earlier call began the drain. It does not wait for a machine that has no target.
	// A balancer that does not exist is a success.
	Drain(ctx context.Context, query TargetQuery) error

	// Deregister removes the targets of the query's machines, and does not wait for requests. A target
	// that is absent is a success, and so is a balancer that does not exist.
	Deregister(ctx context.Context, query TargetQuery) error
}

// NoBalancers is embedded by a driver whose settings never name a balancer.
type NoBalancers struct{}

func errNoBalancers() error { return Errorf(Invalid, "this cloud has no load balancers") }

// FindBalancer finds none.
func (NoBalancers) FindBalancer(context.Context, Balancer) (Balancer, error) {
	return Balancer{}, errNoBalancers()
}

// CheckBalancer refuses all.
func (NoBalancers) CheckBalancer(context.Context, Balancer, Spec, []string) error {
	return errNoBalancers()
}

// Targets has none to read.
func (NoBalancers) Targets(context.Context, TargetQuery) (Conditions, error) {
	return nil, errNoBalancers()
}

// Register refuses every machine.
func (NoBalancers) Register(_ context.Context, _ Balancer, machines []Machine) []error {
	return Each(machines, 1, func(Machine) error { return errNoBalancers() })
}

// Drain has nothing to wait for.
func (NoBalancers) Drain(context.Context, TargetQuery) error { return nil }

// Deregister has nothing to remove.
func (NoBalancers) Deregister(context.Context, TargetQuery) error { return nil }
