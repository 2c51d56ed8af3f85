package provision

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/failover"
	"github.com/zoned/terraform-provider-zoned/internal/group"
)

// run is one create, update or destroy. One goroutine owns it. Calls to the cloud
// run beside that one and post their results back, so that a slow call for one
// machine holds up no other.
type run struct {
	*Provisioner
	desired group.Desired
	plan    group.Plan
	// state lacks the machines that only a launch or a removal accounts for.
	state   group.State
	history *failover.History
	report  Report

	ledger
	// keylessRemovals has those whose key the group will not have.
	keylessRemovals []*removal
	// batch has the replacements that are under way.
	batch      []*replacement
	batchByKey map[string]*replacement
	// wholeBatchMayMove says that time has passed, or the like, so that movedKeys does not tell which can.
	wholeBatchMayMove bool

	listing group.Listing // the latest
	// lastRead is the latest listing or poll. Either can show a stray.
	lastRead group.Read

	// unready lists the keys to check again, which an earlier apply tainted for failing their checks.
	// unreadyToRoll has those of them that only a surge can replace, since no machine passes.
	unready, unreadyToRoll []string
	// newestRunning has the machines that ran when the run began, and those that have come up since.
	newestRunning group.NewestByZone
	// needingHosts lists the keys whose evacuation or rebuild needs a host, until those are over.
	needingHosts []string
	// registerDenial, unless it is nil, says why no new machine could join a load balancer.
	registerDenial error
	// belongings is the latest listing of them that the state has taken in.
	belongings belongingsRead
	watch      *watch
	// peersErr, unless it is nil, says why some key has no address to be named in {zoned.peers}.
	peersErr error

	progress progress
	checker
	dispatcher
	surveyor
	driverLoop
}

// newRun returns a run and its context. The caller must call finish.
func (p *Provisioner) newRun(
	ctx context.Context, d group.Desired, plan group.Plan, start opening,
) (*run, context.Context) {
	policy := failover.Policy{MaxAttempts: d.MaxAttempts, ListsHosts: start.survey.inventory.ListsHosts}
	r := &run{
		Provisioner: p,
		desired:     d,
		plan:        plan,
		state:       start.state.WithTiesUndone(d),
		watch:       &watch{provisioner: p},
		history:     failover.New(policy, start.state.Memory(d, plan.Awaits())),
		progress:    progress{lastLook: time.Now()},
		surveyor:    surveyor{survey: start.survey, surveyState: fresh},
		driverLoop:  driverLoop{inbox: newInbox(), attachQueues: map[string]*attachQueue{}},
		ledger:      newLedger(),
	}
	p.broker.introduce(r.state.ID, r.state.Name)
	r.needingHosts = cloud.Keep(plan.NeedingHosts(), func(key string) bool {
		return plan.Steps[key].Action != group.Build
	})
	r.belongings = start.belongings
	r.newestRunning = r.state.NewestRunning()
	r.watch.ask(r.state.BelongingsQuery(d, cloud.NotAsked))
	r.state.HoldHosts(d)
	r.state.Condemn(group.VolumeIDs(plan.DeleteVolumes))
	for _, key := range plan.Keys(group.Build) {
		if !r.state.Has(key) {
			r.state.Put(group.Member{Key: key, Status: group.Tainted})
		}
	}
	for _, key := range plan.Unconfirmed {
		r.state.Put(r.state.Kept(key))
	}
	if r.state.ReleaseOwed {
		p.driver.ExpectLeftovers(r.state.ID)
	}
	r.state.NoteAttachments(start.listing)
	r.takeListing(start.listing)
	r.checker = checker{checklist: r.newChecklist(), checksAreSound: !d.HasChecks(), outwaited: map[string]bool{}}

	ctx = tflog.SetField(ctx, "group", r.state.Name)
	ctx, r.stop = context.WithCancelCause(ctx)
	return r, ctx
}

func (r *run) takeListing(listing group.Listing) {
	r.listing = listing
	r.lastRead = listing.Read
	for _, machine := range listing.Unreadable(r.state) {
		r.history.Avoid(machine.Zone, "the machines there cannot be read")
	}
}

// stateWithRemovals returns the state with the unfinished removals among its retirees. It shares
// all else with the run's, so a caller that changes or keeps it must clone it.
func (r *run) stateWithRemovals() group.State {
	s := r.state
	s.Retiring = slices.Clone(s.Retiring)
	for _, rm := range r.removals {
		if rm.phase != gone {
			s.Retiring = append(s.Retiring, rm.Retiree)
		}
	}
	return s
}

// zoneByKey returns where the group's machines are or are being launched. It leaves
// out the tainted ones, and those whose successor has no place yet.
func (r *run) zoneByKey() map[string]string {
	zones := r.state.ZoneByKey()
	for _, l := range r.launches {
		if l.in(underWay...) || (l.phase == awaitingPredecessor && l.spot.Zone != "") {
			zones[l.key()] = l.spot.Zone
		} else if l.in(unplaced...) {
			delete(zones, l.key())
		}
	}
	return zones
}

// whyStopped completes "when ...", for a context that has ended.
func whyStopped(ctx context.Context) string {
	switch {
	case timedOut(ctx):
		return "the timeout was reached"
	case interrupted(ctx):
		return "the apply was interrupted"
	default:
		return "the cloud could no longer be read (" + context.Cause(ctx).Error() + ")"
	}
}

func timedOut(ctx context.Context) bool { return errors.Is(ctx.Err(), context.DeadlineExceeded) }

func interrupted(ctx context.Context) bool { return errors.Is(context.Cause(ctx), context.Canceled) }
