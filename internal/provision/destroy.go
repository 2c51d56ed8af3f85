package provision

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/group"
)

// NotDestroyed says why something of a group is left.
type NotDestroyed struct{ Problems []Problem }

func (e *NotDestroyed) Error() string { return Lines(e.Problems) }

// Destroy removes every machine that bears the group's ID, known to the state or
// not, and waits until they are gone. With an error it returns what remains. Once it
// has begun, the error is a *NotDestroyed or, if the group is gone all the same, a *cloud.LeftBehind.
// Of the group's volumes, it deletes only those that it is given, which a plan must have named.
func (p *Provisioner) Destroy(
	ctx context.Context, prior group.State, settings cloud.Settings, deleteVolumeIDs ...string,
) (group.State, error) {
	d := group.Desired{Settings: settings}
	start, err := p.openForDestroy(ctx, d, prior)
	if err != nil {
		return prior, err
	}
	stillMarked := p.disown(ctx, start.state.ID, start.state.HalfAdopted(start.listing))
	r, ctx := p.newRun(ctx, d, group.Plan{}, start)
	r.state.Condemn(deleteVolumeIDs)
	r.retainVolumes(ctx)

	readErr := r.removeEverything(ctx)
	var problems []Problem
	leftBehind := &cloud.LeftBehind{}
	if readErr != nil {
		problems = []Problem{{Text: "could not confirm that no machine is left: " + readErr.Error()}}
	} else if !r.anyRemoval(refused, unreachable) {
		err := r.callRelease(ctx)
		if left, didItsBest := errors.AsType[*cloud.LeftBehind](err); didItsBest {
			leftBehind = left
		} else if err != nil {
			problems = []Problem{releaseProblem(err)}
		}
	}
	// Only what may pass keeps the group in the state.
	sortOut := func(found []Problem, prefix string) {
		for _, problem := range found {
			if problem.Cause.IsLasting() {
				leftBehind.Items = append(leftBehind.Items, prefix+problem.Text)
			} else {
				problems = append(problems, problem)
			}
		}
	}
	sortOut(stillMarked, "the marks of an adoption, to be removed by hand, on ")
	sortOut(r.mendTargets(ctx), "their targets, to be removed by hand, in ")
	if readErr == nil && len(r.unremoved()) == 0 {
		sortOut(r.letGoOfAll(ctx), "to be removed by hand, ")
	}
	r.finish(ctx)
	for _, v := range r.state.AllVolumes() {
		leftBehind.Kept = append(leftBehind.Kept, v.Describe())
	}

	if unremoved := slices.Concat(r.report.Undrained, r.unremoved()); len(unremoved) > 0 {
		problems = unremoved
	}
	switch {
	case len(problems) > 0:
		return r.survivors(prior), &NotDestroyed{Problems: problems}
	case len(leftBehind.Items)+len(leftBehind.Kept) > 0:
		return group.State{}, leftBehind
	default:
		return group.State{}, nil
	}
}

// openForDestroy reads the group's machines, load balancers and belongings, side by side.
func (p *Provisioner) openForDestroy(ctx context.Context, d group.Desired, prior group.State) (opening, error) {
	if err := awaitSettling(ctx, prior); err != nil {
		return opening{}, err
	}
	start := opening{state: prior.Clone()}
	start.state.Unsettled = time.Time{}
	var balancers []cloud.Balancer
	var openErr, balancersErr, belongingsErr error
	var reads sync.WaitGroup
	reads.Go(func() { start.listing, openErr = p.open(ctx, &start.state, thoroughSearch) })
	reads.Go(func() { balancers, balancersErr = p.balancersToLeave(ctx, d, prior) })
	// An apply that was killed may have made some that the state lacks.
	query := prior.BelongingsQuery(d, cloud.AskedInCase)
	reads.Go(func() { start.belongings, belongingsErr = p.listBelongings(ctx, query) })
	reads.Wait()
	// The wrong account would explain the other errors.
	if err := cmp.Or(openErr, balancersErr, belongingsErr); err != nil {
		return opening{}, err
	}
	start.state.Balancers = balancers
	start.state.FormerBalancers = nil
	start.state.ObserveBelongings(d, nil, start.belongings.BelongingsList)
	return start, nil
}

// letGoOfAll releases every address, and deletes the volumes that the plan named.
func (r *run) letGoOfAll(ctx context.Context) []Problem {
	firstGap := r.belongings.incomplete
	hadAddresses := len(r.state.Addresses) > 0
	problems := r.letGo(ctx, r.state.AllAddresses(), r.condemned())
	if hadAddresses && len(problems) == 0 {
		// A read that lagged may have hidden a part of one, and there is no later refresh to show it.
		query := cloud.BelongingsQuery{Group: r.state.Name, Addresses: cloud.Asked}
		if err := r.takeInBelongings(ctx, query, nil); err != nil {
			return []Problem{{Text: err.Error()}}
		}
		problems = r.letGo(ctx, r.state.AllAddresses(), nil)
	}
	if gap := cmp.Or(firstGap, r.belongings.incomplete); gap != nil {
		text := "could not confirm that no address is left: " + gap.Error()
		problems = append(problems, Problem{Text: text})
	}
	return problems
}

// removeEverything returns an error unless a last, complete listing showed no stray.
func (r *run) removeEverything(ctx context.Context) error {
	const why = "the group is being destroyed"
	how := departure{why: why, drainRule: drainUnlessRefused}
	retirees := r.state.Retiring
	r.state.Retiring = nil
	for _, key := range r.state.Keys() {
		if r.state.Members[key].HasMachine() {
			ofMember := how
			ofMember.member = r.state.Members[key]
			r.startRemovalFromListing(ctx, r.retireMachineOf(key), ofMember)
		}
		delete(r.state.Members, key)
	}
	for _, retiree := range retirees {
		r.startRemovalFromListing(ctx, retiree, how)
	}

	// A launch whose reply was lost can land at any time, so look again after every round.
	for {
		for _, stray := range r.strays() {
			r.startRemovalFromListing(ctx, group.NewRetiree(stray, r.listing.At), how)
		}
		r.awaitRemovals(ctx, []removalPhase{unseen, draining, deleting, dying, overdue, erasing, stuck})
		if err := cmp.Or(ctx.Err(), r.relist(ctx)); err != nil {
			return err
		}
		if len(r.strays()) == 0 {
			return r.listing.Incomplete
		}
	}
}

func (r *run) awaitRemovals(ctx context.Context, phases []removalPhase) {
	r.loop(ctx, func() bool { return !r.anyRemoval(phases...) })
}

func (r *run) unremoved() []Problem {
	var problems []Problem
	for _, rm := range r.removals {
		if rm.phase != gone {
			problems = append(problems, rm.problem(r.report.whyStopped))
		}
	}
	return problems
}

// survivors returns the state after a destroy that fell short. Members that were
// not removed stay members, so that a user who thinks again keeps them.
func (r *run) survivors(prior group.State) group.State {
	s := r.state.Clone()
	s.Balancers = prior.Balancers
	s.FormerBalancers = prior.FormerBalancers
	// One that has gone is still missed by a key that stays.
	for _, v := range prior.AllVolumes() {
		if !s.HasVolume(v) && len(r.removalsOf(v.Key)) > 0 {
			s.PutVolume(v)
		}
	}
	for _, rm := range r.removals {
		member := prior.Members[rm.Key]
		switch {
		case rm.phase == gone:
		case member.Machine == rm.Machine:
			s.Put(member)
		default:
			s.Retiring = append(s.Retiring, rm.Retiree)
		}
	}
	return s
}
