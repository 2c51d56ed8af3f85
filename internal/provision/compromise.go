package provision

import (
	"context"
	"maps"
	"slices"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/failover"
)

// A zone may have room for a machine, and none for its disk. It is then closed like a full
// one. Only a key that would otherwise get no machine goes there, with a disk from elsewhere.

// offerCompromises opens such zones to the launches that are about to be given up. A move
// gets no offer, since it would make a sound machine worse.
func (r *run) offerCompromises(ctx context.Context) {
	for _, l := range r.launchesIn(waiting) {
		closures := slices.Collect(maps.Values(r.exclusionsOf(l).Closed))
		canGain := slices.ContainsFunc(closures, func(c failover.Closure) bool { return c.CanCompromise })
		rep := r.batchByKey[l.key()]
		isMove := rep != nil && rep.launch == l && rep.Move
		if canGain && !isMove {
			tflog.Info(ctx, "letting a machine depend on another zone than its own", map[string]any{"key": l.key()})
			l.mayCompromise = true
			r.replan = true
		}
	}
}

// mustCompromise reports whether the zone is open to the launch only as a compromise.
func (r *run) mustCompromise(l *launch, zone string) bool {
	return l.mayCompromise && r.history.Exclusions(l.key(), l.spec.Shape).Closed[zone].CanCompromise
}
