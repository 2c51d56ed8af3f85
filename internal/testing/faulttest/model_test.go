package faulttest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/placement"
	"github.com/zoned/terraform-provider-zoned/internal/provision"
)

// usualTimeout outlasts every wait in a zone that works, and is far below the
// provider's default only so that waiting on a hung zone stays cheap.
const usualTimeout = 12 * time.Minute

// model stands in for Terraform and package provider. Each command has a new
// driver and provisioner, and one that is killed stores nothing.
type model struct {
	*world
	// wrap, if set, comes between the provisioner and the driver.
	wrap func(cloud.Driver, *process) cloud.Driver
	// shared, if set, is used in place of a new provisioner.
	shared *provision.Provisioner

	// replacing says that a destroy is the first half of a replacement, whose plan names no volume.
	replacing bool

	stored *resource // nil if the state has no group
	saved  savedPlan
}

// resource is the group as the state file has it.
type resource struct {
	config config
	group.State
	// superseded says that the refresh which made it warned of successors. It is not stored.
	superseded bool
}

type savedPlan struct {
	config config
	prior  *resource // as refreshed
	group.Plan
}

// newResource loses what the provider's private state does not keep.
func newResource(c config, s group.State) *resource {
	s = s.Clone()
	s.Labels = c.labels
	for key, m := range s.Members {
		m.Attachments = nil
		m.Machine.Since = m.Machine.Since.Truncate(time.Second)
		s.Members[key] = m
	}
	for i := range s.Retiring {
		s.Retiring[i].Machine.Since = s.Retiring[i].Machine.Since.Truncate(time.Second)
	}
	return &resource{config: c, State: s}
}

func (m *model) state() stored {
	if m.stored == nil {
		return stored{}
	}
	s := stored{id: m.stored.ID, machineIDs: m.stored.MachineIDs(), members: map[string]string{}}
	s.keeps = m.stored.config.keeps
	s.taintIDs = m.stored.config.taintIDs
	s.volumeIDs = group.VolumeIDs(m.stored.AllVolumes())
	for _, a := range m.stored.AllAddresses() {
		s.addressIDs = append(s.addressIDs, a.ID)
	}
	s.shown = map[string]group.Shown{}
	for key, member := range m.stored.Members {
		s.shown[key] = member.Shown
		s.members[key] = member.Machine.ID
		if member.Status == group.Running {
			s.running = append(s.running, member.Machine.ID)
		}
	}
	return s
}

func (m *model) provisioner(ctx context.Context, p *process) (*provision.Provisioner, error) {
	if m.shared != nil {
		return m.shared, nil
	}
	driver, err := m.Driver(ctx)
	if err != nil {
		return nil, err
	}
	if m.wrap != nil {
		driver = m.wrap(driver, p)
	}
	if m.site == nil {
		return provision.New(driver), nil
	}
	return provision.New(driver, provision.WithProber(prober{p}), provision.WithWatcher(p.onProgress)), nil
}

// exec runs one process. work returns the new state, which is stored unless the
// process has been killed.
func (m *model) exec(p *process, work func(context.Context, *provision.Provisioner) *resource) error {
	limit := expiring{Context: context.WithoutCancel(m.ctx), expired: make(chan struct{})}
	ctx, cancel := context.WithTimeout(limit, p.timeLimit())
	defer cancel()
	alive, kill := context.WithCancel(m.ctx)
	defer kill()
	p.onSignal(func(signal eventKind) {
		if signal == timedOut {
			close(limit.expired)
			<-ctx.Done()
		}
		cancel()
		if signal == killed {
			kill()
		}
	})
	provisioner, err := m.provisioner(ctx, p)
	if err != nil {
		return err
	}
	next := work(ctx, provisioner)
	p.noteReturn()
	if alive.Err() == nil {
		m.stored = next
	}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		m.tally.add("fault: timeout", 1)
	}
	time.Sleep(100 * time.Millisecond) // The next process takes time to start.
	return nil
}

// read refreshes r, which may be nil, with the arguments that were stored with it.
func (m *model) read(ctx context.Context, p *provision.Provisioner, r *resource) (_ *resource, ok bool) {
	if r == nil {
		return nil, true
	}
	fresh, err := p.Refresh(ctx, r.config.desired(m.Cloud), r.State)
	if err != nil {
		m.log("  cannot read: %v", err)
		return r, false
	}
	refreshed := newResource(r.config, fresh.State)
	refreshed.superseded = len(fresh.Successors) > 0
	return refreshed, true
}

func (m *model) refresh(_ config, p *process) (out outcome, err error) {
	err = m.exec(p, func(ctx context.Context, pr *provision.Provisioner) (next *resource) {
		next, out.ok = m.read(ctx, pr, m.stored)
		return next
	})
	return out, err
}

func (m *model) plan(c config, how plan, p *process) (proposal, error) {
	prior := m.stored
	ok := true
	if prior != nil && !how.noRefresh {
		err := m.exec(p, func(ctx context.Context, pr *provision.Provisioner) *resource {
			prior, ok = m.read(ctx, pr, prior)
			return m.stored
		})
		if err != nil || !ok {
			return proposal{}, err
		}
	}
	s := stateOf(prior)
	decided, refusal := group.Decide(c.desired(m.Cloud, how.unknown...), s)
	allowed := refusal == nil
	m.log("  from %v: %+v, %v", summary(s), decided, refusal)
	m.saved = savedPlan{c, prior, decided}
	var victims []string // The removals attribute is made from the same list.
	for _, victim := range decided.Destroys(s) {
		victims = append(victims, victim.Machine.ID)
	}
	members := map[string]group.Status{}
	for _, member := range s.Members {
		if member.HasMachine() {
			members[member.Machine.ID] = member.Status
		}
	}
	isTainted := func(key string) bool { return s.Members[key].Status == group.Tainted }
	proposed := proposal{
		ok: allowed, empty: m.saved.changesNothing(decided),
		pinsInTheWay: !allowed || len(decided.Stuck) > 0 || slices.ContainsFunc(decided.Unevacuated, isTainted),
		halted:       len(decided.Halting) > 0,
		names:        func(id string) bool { return slices.Contains(victims, id) },
		superseded:   prior != nil && prior.superseded,
		unconfirmed:  decided.Unconfirmed,
		members:      members,
	}
	proposed.addBelongings(decided, s, refusal)
	return proposed, nil
}

func (p *proposal) addBelongings(decided group.Plan, s group.State, refusal error) {
	if misnamed, ok := errors.AsType[*group.ExistingError](refusal); ok {
		p.advice = append(p.advice, misnamed.Text)
		p.pinsInTheWay = false
	}
	for _, hindrance := range decided.Hindered {
		p.advice = append(p.advice, hindrance.Text)
		p.hindered = append(p.hindered, s.Members[hindrance.Key].Machine.ID)
	}
	p.doomed = group.VolumeIDs(decided.DeleteVolumes)
	p.promised = map[string]group.Shown{}
	for key, step := range decided.Steps {
		if step.VolumesUnknown {
			step.Shown.Volumes = nil
		}
		p.promised[key] = step.Shown
	}
}

// decide plans a change, which is allowed unless it removes a pinned key or exceeds max_destroy.
func decide(d group.Desired, s group.State) (_ group.Plan, allowed bool) {
	p, err := group.Decide(d, s)
	return p, err == nil
}

func stateOf(r *resource) group.State {
	if r == nil {
		return group.State{}
	}
	return r.State
}

func (m *model) apply(p *process) (out outcome, err error) {
	d := m.saved.config.desired(m.Cloud)
	prior := stateOf(m.saved.prior)
	final, allowed := decide(d, prior)
	if !allowed || m.saved.changesNothing(final) {
		m.stored = m.saved.prior
		return outcome{ok: allowed, keys: prior.Keys()}, nil
	}
	out.keys = final.Keys()
	for key, step := range final.Steps {
		m.tally.add("planned: "+string(step.Action), 1)
		switch step.Action {
		case group.Roll, group.Move, group.Evacuate:
			out.replaced = append(out.replaced, prior.Members[key].Machine.ID)
			if step.Action != group.Roll || d.Pace().Surge {
				out.surged = append(out.surged, prior.Members[key].Machine.ID)
			}
		case group.Rebuild:
			out.triggered = append(out.triggered, prior.Members[key].Machine.ID)
		case group.Build:
			out.built = append(out.built, key)
		default:
		}
	}
	// Groups that are applied together share the process, and no cut is aimed at their stages.
	if len(final.Replace) > 0 && m.shared == nil {
		p.proven = m.state().running
	}
	var broken error
	err = m.exec(p, func(ctx context.Context, pr *provision.Provisioner) *resource {
		s, report, refusal := m.saved.carryOut(ctx, pr, d)
		m.log("  to %v: %+v, %v", summary(s), report, refusal)
		_, out.nameInUse = errors.AsType[*provision.NameInUse](refusal)
		out.unsettled = refusal == nil && !s.Unsettled.IsZero()
		nothingBuilt := m.saved.prior == nil && len(s.Members) > 0 && s.HasNothingInTheCloud()
		if nothingBuilt {
			out.advice = obstaclesIn(s)
		}
		out.ok = refusal == nil && !nothingBuilt
		if !out.ok {
			return m.saved.prior
		}
		out.ran = true
		out.abandoned = len(report.Abandoned) > 0
		out.stoppedEarly = report.Stopped != nil
		// A key whose drain fails stays, with an error, and Terraform then holds an apply to nothing.
		if len(report.Undrained) == 0 {
			broken = m.saved.checkKept(s)
		}
		return newResource(m.saved.config, s)
	})
	return out, errors.Join(err, broken)
}

// obstaclesIn returns the members' errors. A plan to create has no state from which to tell them.
func obstaclesIn(s group.State) (texts []string) {
	for _, key := range s.Keys() {
		texts = append(texts, s.Members[key].Error)
	}
	return texts
}

func (p savedPlan) changesNothing(decided group.Plan) bool {
	return p.prior != nil && reflect.DeepEqual(p.prior.config, p.config) && !decided.NeedsApply(p.prior.State)
}

func (p savedPlan) carryOut(
	ctx context.Context, pr *provision.Provisioner, d group.Desired,
) (group.State, provision.Report, error) {
	if p.prior == nil {
		return pr.Create(ctx, d)
	}
	return pr.Update(ctx, d, p.prior.State)
}

// checkKept holds the result of an apply to every value that its plan gave as known.
func (p savedPlan) checkKept(s group.State) error {
	prior := stateOf(p.prior)
	switch {
	case p.KeysUnknown:
		return nil
	case !slices.Equal(s.Keys(), p.Keys()):
		return fmt.Errorf("%w: the keys are %v; planned %v", errPromise, s.Keys(), p.Keys())
	case !p.Touches() && !maps.Equal(s.ZoneCounts(), prior.ZoneCounts()):
		return fmt.Errorf("%w: zone_counts is %v; planned %v", errPromise, s.ZoneCounts(), prior.ZoneCounts())
	}
	for key, step := range p.Steps {
		got := s.Members[key]
		want := prior.Kept(key)
		want.Outdated = step.Outdated
		if step.OutdatedUnknown {
			want.Outdated = got.Outdated
		}
		if step.Action == group.Keep && attributes(got) != attributes(want) {
			return fmt.Errorf("%w: %s is %v; planned %v", errPromise, key, attributes(got), attributes(want))
		}
		keepsVolumes := step.VolumesUnknown || maps.Equal(got.Shown.Volumes, step.Shown.Volumes)
		if !bearsOut(visible(got), step.Shown) || !keepsVolumes {
			return fmt.Errorf("%w: %s shows %+v; planned %+v", errPromise, key, got.Shown, step.Shown)
		}
		if step.Zone != "" && got.PlannedZone != step.Zone {
			return fmt.Errorf("%w: the planned_zone of %s is %q; planned %q", errPromise, key, got.PlannedZone, step.Zone)
		}
	}
	return nil
}

// visible is what users see of a member's zone and addresses.
func visible(m group.Member) group.Shown {
	return group.Shown{
		Zone:      cmp.Or(m.Shown.Zone, m.Machine.Zone),
		PrivateIP: cmp.Or(m.Shown.PrivateIP, m.Machine.PrivateIP),
		PublicIP:  cmp.Or(m.Shown.PublicIP, m.Machine.PublicIP),
	}
}

// attributes is what users see of a member.
func attributes(m group.Member) [9]any {
	return [...]any{m.Machine.ID, m.Machine.Hostname, m.Machine.Zone, m.PlannedZone,
		m.Status, m.Error, m.Outdated, m.Machine.PrivateIP, m.Machine.PublicIP}
}

func (m *model) destroy(_ config, p *process) (out outcome, err error) {
	err = m.exec(p, func(ctx context.Context, pr *provision.Provisioner) *resource {
		prior, ok := m.read(ctx, pr, m.stored)
		if prior == nil || !ok {
			return prior
		}
		d := prior.config.desired(m.Cloud)
		if !m.replacing {
			out.doomed = group.VolumeIDs(prior.DeletedOnDestroy(d))
		}
		left, failure := pr.Destroy(ctx, prior.State, d.Settings, out.doomed...)
		warning, onlyWarns := errors.AsType[*cloud.LeftBehind](failure)
		if onlyWarns {
			m.log("  warns: %v", warning)
			out.abandoned = len(warning.Items) > 0
			out.kept = warning.Kept
		}
		out.ok = failure == nil || onlyWarns
		if out.ok {
			return nil
		}
		m.log("  to %v: %v", summary(left), failure)
		return newResource(prior.config, left)
	})
	return out, err
}

func (m *model) importGroup(_ config, id string, p *process) (out outcome, err error) {
	err = m.exec(p, func(ctx context.Context, pr *provision.Provisioner) *resource {
		s, failure := pr.Import(ctx, groupName, id)
		if failure != nil {
			m.log("  cannot import: %v", failure)
			return nil
		}
		imported, _ := m.read(ctx, pr, newResource(config{size: len(s.Members)}, s))
		out.ok = true
		return imported
	})
	return out, err
}

// summary prints a state in a line.
type summary group.State

func (s summary) String() string {
	var parts []string
	for _, key := range placement.SortedKeys(s.Members) {
		m := s.Members[key]
		parts = append(parts, fmt.Sprintf("%s=%s/%s/%s%q", key, m.Machine.ID, m.Machine.Zone, m.Status, m.Error))
	}
	for _, left := range s.Retiring {
		parts = append(parts, fmt.Sprintf("retiring %s=%s spare=%t", left.Key, left.Machine.ID, left.Spare))
	}
	for _, v := range group.State(s).AllVolumes() {
		parts = append(parts, fmt.Sprintf("%s %s %s %s", v.Describe(), v.State, v.Holder, v.Standing))
	}
	for _, a := range group.State(s).AllAddresses() {
		parts = append(parts, fmt.Sprintf("%s %s %s %s %s", a.Describe(), a.PublicIP, a.State, a.Holder, a.Use))
	}
	return fmt.Sprint(parts)
}
