package provision

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/placeholder"
	"github.com/zoned/terraform-provider-zoned/internal/schedule"
)

// Create builds a new group. An error means that nothing was changed.
func (p *Provisioner) Create(ctx context.Context, d group.Desired) (group.State, Report, error) {
	if !p.broker.claimName(d.Name) {
		return group.State{}, Report{}, ErrNameRepeated
	}
	return p.apply(ctx, creating, d, group.State{Name: d.Name, ID: newGroupID()})
}

// Update carries out group.Decide(d, s). An error means that nothing was changed.
// The members that the plan keeps come back as they were, whatever has happened
// to them since, because Terraform holds an apply to its plan.
func (p *Provisioner) Update(ctx context.Context, d group.Desired, s group.State) (group.State, Report, error) {
	return p.apply(ctx, updating, d, s)
}

type operation int

const (
	creating operation = iota
	updating
)

func (p *Provisioner) apply(
	ctx context.Context, op operation, d group.Desired, prior group.State,
) (group.State, Report, error) {
	hasSpoken := p.Expect(d.Name)
	defer hasSpoken()
	defer p.broker.wants.withdraw(d.Name)
	plan, err := group.Decide(d, prior)
	if err != nil {
		return prior, Report{}, err
	}
	start, err := p.preflight(ctx, op, d, prior, plan)
	if err != nil {
		return prior, Report{}, err
	}
	start, err = p.adopt(ctx, d, start)
	if err != nil {
		return prior, Report{}, err
	}
	// Each refresh warns of any that this leaves marked.
	_ = p.disown(ctx, start.state.ID, start.state.HalfAdopted(start.listing))
	p.awaitOtherGroups(ctx, d, plan, start, hasSpoken)
	r, ctx := p.newRun(ctx, d, plan, start)

	r.state.AskLabels(d.Labels)
	r.state.Placeholders = d.Placeholders
	r.retainVolumes(ctx)
	r.prepareBelongings(ctx)
	r.relabel(ctx)
	r.prepareService(ctx)
	r.startRemovals(ctx)
	r.startRepairs(ctx)
	r.evacuate(ctx)
	r.rebuild(ctx)
	r.needingHosts = nil
	r.awaitLaunches(ctx)
	p.broker.wants.withdraw(d.Name)
	r.equipKeptMachines(ctx)
	r.growVolumes(ctx)
	r.roll(ctx)
	r.tidy(ctx, op)
	r.tidyBelongings(ctx, op, prior)
	r.explainUnevenness(ctx)
	r.finish(ctx)
	return r.conclude(prior), r.report, nil
}

// opening is what a run starts from.
type opening struct {
	state   group.State
	listing group.Listing
	// belongings has been taken into the state.
	belongings belongingsRead
	survey     survey // zero unless the plan needs one
	candidates []group.Candidate
}

// preflight finds what would make the whole apply pointless, before anything is destroyed.
func (p *Provisioner) preflight(
	ctx context.Context, op operation, d group.Desired, prior group.State, plan group.Plan,
) (opening, error) {
	began := p.broker.takePlanningTime(d.Name)
	if err := p.findCommands(d, prior, plan); err != nil {
		return opening{}, err
	}
	if _, err := p.Account(ctx); err != nil {
		return opening{}, err
	}
	start := opening{state: prior.Clone()}
	newcomers := plan.Newcomers()

	// A survey that is made while a subnet, say, is missing leaves its zone out.
	var surveyIsStale bool
	reads, readCtx := errgroup.WithContext(ctx)
	depth := usualSearch
	if len(d.Adopt) > 0 {
		depth = thoroughSearch
	}
	reads.Go(func() (err error) {
		start.listing, err = p.open(readCtx, &start.state, depth)
		return err
	})
	reads.Go(func() (err error) {
		start.belongings, err = p.listBelongings(readCtx, prior.BelongingsQuery(d, cloud.NotAsked))
		return err
	})
	if len(newcomers) > 0 {
		sample := placeholder.Longest(d.Name, plan.Keys(), prior.Snapshot.Zones.Names())
		reads.Go(func() (err error) {
			surveyIsStale, err = awaitReferences(readCtx, func() error {
				_, err := p.Check(readCtx, d.DistinctSpecs(newcomers), sample)
				return err
			})
			return err
		})
	}
	var balancers []cloud.Balancer
	reads.Go(func() error {
		_, err := awaitReferences(readCtx, func() (err error) {
			balancers, err = p.FindBalancers(readCtx, d)
			return err
		})
		return err
	})
	if plan.NeedsSurvey() {
		reads.Go(func() (err error) {
			start.survey, err = p.inquireFirst(readCtx, newInquiry(d, prior, plan.Keys(), began))
			return err
		})
	}
	err := reads.Wait()
	if err == nil && surveyIsStale {
		start.survey, err = p.inquireFirst(ctx, newInquiry(d, prior, plan.Keys(), time.Now()))
	}
	if err != nil {
		return opening{}, err
	}
	start.state.AskBalancers(balancers)
	start.state.ObserveBelongings(d, plan.Keys(), start.belongings.BelongingsList)

	start.candidates, err = p.vet(ctx, op, d, plan, start)
	if err != nil {
		return opening{}, err
	}
	return start, start.check(op, d, plan)
}

// check says why the apply must not begin, or returns nil.
func (start opening) check(op operation, d group.Desired, plan group.Plan) error {
	if op == creating {
		if others := group.NotAmong(start.listing.Namesakes(d.Name, ""), start.candidates); len(others) > 0 {
			return &NameInUse{others}
		}
		if start.listing.Incomplete != nil {
			return start.listing.Incomplete
		}
	}
	if len(plan.Launches()) == 0 {
		return nil
	}
	if successors := group.NotAmong(start.listing.Successors(start.state), start.candidates); len(successors) > 0 {
		return &Superseded{successors}
	}
	s := start.state.WithCandidates(d, start.candidates)
	return schedule.New(d.ForScheduling(s), start.survey.inventory).CheckMinZones(plan.Keys())
}

// findCommands looks for the programs that the plan cannot do without.
func (p *Provisioner) findCommands(d group.Desired, s group.State, plan group.Plan) error {
	if d.HealthCheck != nil && len(d.HealthCheck.Command) > 0 && len(plan.Awaits()) > 0 {
		if err := p.prober.Find(d.HealthCheck.Command); err != nil {
			return &MissingCommand{Err: err}
		}
	}
	mustBeDrained := func(victim group.Victim) bool {
		return victim.Reason != group.WasTainted && !d.GivesUp(victim.Machine, s.Snapshot.Zones)
	}
	if d.Drain != nil && slices.ContainsFunc(plan.Destroys(s), mustBeDrained) {
		if err := p.prober.Find(d.Drain.Command); err != nil {
			return &MissingCommand{IsDrain: true, Err: err}
		}
	}
	return nil
}

// conclude returns the state to store, and completes the report.
func (r *run) conclude(prior group.State) group.State {
	r.reportRemovals()
	// A machine that this run launched may be newer than the listing.
	unchanged := cloud.Keep(r.state.Keys(), func(key string) bool {
		return r.state.Members[key].Machine == prior.Members[key].Machine
	})
	r.report.Down = r.state.SeenDown(unchanged, r.listing)
	s := r.stateWithRemovals().Clone()
	r.report.abridgeErrors(&s)
	s.FailedHosts = r.history.FailedHosts()
	// A key whose drain failed has stayed.
	s.Condemn(group.VolumeIDs(cloud.Keep(r.condemned(), func(v group.Volume) bool { return !s.Has(v.Key) })))
	r.passOnStrikes(&s)

	if r.plan.NeedsSurvey() {
		s.TakeSnapshot(r.desired, r.inventoryAtEnd())
	}
	s.Conclude(r.desired, r.plan, prior)
	r.report.Uneven = r.unevenness(s)
	return s
}

func (r *run) inventoryAtEnd() schedule.Inventory {
	return r.survey.inventory.Freed(r.freedSinceSurvey()).Reserving(r.broker.isLaunched)
}

// unevenness says why the run has not spread the machines of s evenly, if that needs saying.
func (r *run) unevenness(s group.State) schedule.Reasons {
	// A shortfall explains an uneven spread by itself, and moves alone cannot cause one.
	builtSome := len(r.plan.Awaits()) > len(r.plan.Keys(group.Move))
	if !builtSome || len(r.report.Unfinished) > 0 || len(r.report.Unmoved) > 0 {
		return nil
	}
	scheduler := schedule.New(r.desired.ForScheduling(s), r.inventoryAtEnd())
	return scheduler.Unevenness(s.ZoneByKey(), r.zonesPassedOver)
}

// passOnStrikes leaves strikes only on the keys whose launch failed in this run, so that
// no zone is held against a key that has stopped trying.
func (r *run) passOnStrikes(s *group.State) {
	hasFailed := map[string]bool{}
	for _, l := range r.launchesIn(failed) {
		hasFailed[l.key()] = true
	}
	for key, member := range s.Members {
		member.Strikes = nil
		if hasFailed[key] {
			member.Strikes = r.history.Strikes(key)
		}
		s.Put(member)
	}
}

// zonesPassedOver maps the zones that this run kept the key out of to the reason.
func (r *run) zonesPassedOver(key string) map[string]string {
	exclusions := r.history.Exclusions(key, r.desired.SpecOf(key).Shape)
	reasons := map[string]string{}
	for _, zone := range exclusions.Avoid {
		reasons[zone] = cmp.Or(r.history.WhyAvoided(zone), "a boot failed there")
	}
	for zone, closure := range exclusions.Closed {
		reasons[zone] = closure.Text
	}
	return reasons
}
