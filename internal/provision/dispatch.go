package provision

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/placement"
)

// placer is what a run has learnt about where machines can go.
type placer struct {
	facts    group.Facts
	surveyed int  // the broker's tick when the facts were asked for
	stale    bool // the facts must be read again before they are used
	// replan says that something has changed for the jobs that are waiting.
	replan bool

	closed  map[string]map[string]string // by shape: the zones that had no room, and why
	shunned map[string]bool              // hosts that failed a boot in this run
	taken   map[string]bool              // hosts that were refused to this run

	quota   quota
	invalid map[string]error // by spec hash
	denied  error
}

func newPlacer() placer {
	return placer{
		stale: true, closed: map[string]map[string]string{},
		shunned: map[string]bool{}, taken: map[string]bool{}, invalid: map[string]error{},
	}
}

func (p *placer) close(w group.Want, zone string, why error) {
	if p.closed[w.Shape] == nil {
		p.closed[w.Shape] = map[string]string{}
	}
	p.closed[w.Shape][zone] = why.Error()
}

func (p *placer) reopen(zone string) {
	for _, zones := range p.closed {
		delete(zones, zone)
	}
	p.stale = p.stale || p.facts.ListsHosts
}

// quota tracks refusals for quota. They end the launching, unless the run's own
// failed machines were using some: once those are gone, it goes on one at a time.
type quota struct {
	err   error
	freed int // the run's finished removals when the refused launch began
	// probing says that launches go one at a time, and refusals counts those refused.
	probing  bool
	refusals int
}

func (q *quota) hit(err error, freed int) {
	q.err, q.freed = err, freed
	if q.probing {
		q.refusals++
	}
}

func (q *quota) mayHaveRoom(freed int) bool { return freed > q.freed && q.refusals < 3 }

// resurvey reads the facts again if they are stale.
func (r *run) resurvey(ctx context.Context) error {
	if !r.stale {
		return nil
	}
	tick := r.broker.now()
	req := r.desired.SurveyRequest(r.desired.Wants(r.state.Keys()), true)
	survey, err := r.driver.Survey(ctx, req)
	if err != nil {
		return err
	}
	survey.Census = r.broker.withLaunched(survey.Census)
	r.facts, r.surveyed, r.stale = group.NewFacts(req, survey), tick, false
	return nil
}

// dispatch places and launches the jobs that are waiting. While launches are being
// answered it does so only after a poll, so that their refusals are solved together.
func (r *run) dispatch(ctx context.Context, polled bool) {
	if !r.replan || r.anyJob(launching) && !polled || r.holding() {
		return
	}
	r.replan = false
	jobs := r.launchable()
	if len(jobs) == 0 {
		return
	}

	release, err := r.prepare(ctx)
	if err != nil {
		for _, j := range jobs {
			if ctx.Err() == nil {
				j.phase, j.cause, j.blocked = failed, cloud.KindOf(err), "the zones could not be read: "+err.Error()
			}
		}
		return
	}
	spots := r.broker.reserve(r.facts, r.surveyed, func(facts group.Facts) map[string]placement.Spot {
		return r.solve(ctx, facts, jobs)
	})
	r.stale = r.facts.ListsHosts
	r.launch(ctx, slices.DeleteFunc(jobs, func(j *job) bool { return spots[j.order.Key].Zone == "" }), spots, release)
}

// holding reports whether the next launches must wait for the fate of earlier ones.
func (r *run) holding() bool {
	undecided := slices.ContainsFunc(r.jobs, func(j *job) bool { return j.phase == launching || j.phase == booting && !j.scheduled })
	if r.quota.err != nil {
		return undecided || r.removing()
	}
	return undecided && r.desired.MaxSkew > 0 && !r.facts.ListsHosts
}

// launchable returns the waiting jobs that no refusal has ruled out.
func (r *run) launchable() []*job {
	var jobs []*job
	for _, j := range r.jobs {
		if j.phase != waiting {
			continue
		}
		if err := cmp.Or(r.denied, r.invalid[j.want.Hash]); err != nil {
			j.phase, j.cause, j.blocked = failed, cloud.KindOf(err), "not launched: "+err.Error()
		} else if r.quota.err != nil && !r.quota.mayHaveRoom(r.freed) {
			j.cause, j.blocked = cloud.Quota, "not launched: "+r.quota.err.Error()
		} else {
			jobs = append(jobs, j)
		}
	}
	return jobs
}

// prepare brings the facts up to date. release must be called once the launches
// that rest on them are answered.
func (r *run) prepare(ctx context.Context) (release func(), err error) {
	release = func() {}
	if r.desired.LeastLoaded {
		if release, err = r.broker.takeTurn(ctx); err != nil {
			return nil, err
		}
		r.stale = true
	}
	if err := r.resurvey(ctx); err != nil {
		release()
		return nil, err
	}
	return release, nil
}

// solve returns the spots to launch in now, and notes why the other jobs have none.
func (r *run) solve(ctx context.Context, facts group.Facts, jobs []*job) map[string]placement.Spot {
	layout := group.NewLayout(r.desired, r.state, facts.Reserving(func(host string) bool { return r.taken[host] }))
	orders := make([]group.Order, len(jobs))
	for i, j := range jobs {
		orders[i] = j.order
		orders[i].Closed = map[string]string{}
		maps.Copy(orders[i].Closed, r.closed[j.want.Shape])
		maps.Copy(orders[i].Closed, j.order.Closed)
	}
	staying := r.zoneByKey()
	result := layout.Place(staying, orders, r.shunned)
	for _, j := range jobs {
		j.blocked = ""
		if reasons, ok := result.Unplaced[j.order.Key]; ok {
			j.cause, j.blocked = cloud.NoCapacity, layout.Explain(j.order.Key, reasons)
			tflog.Info(ctx, "no zone can take a machine", map[string]any{"key": j.order.Key, "why": j.blocked})
		}
	}

	wave := layout.Wave(staying, result.Spots)
	if r.quota.err != nil {
		r.quota.probing, wave = true, wave[:min(1, len(wave))]
	}
	r.replan = len(wave) < len(result.Spots)
	spots := make(map[string]placement.Spot, len(wave))
	for _, key := range wave {
		spots[key] = result.Spots[key]
	}
	return spots
}

// zoneByKey returns where the group's machines are or are being launched, leaving
// out the tainted ones and those being replaced.
func (r *run) zoneByKey() map[string]string {
	zones := map[string]string{}
	for key, m := range r.state.Members {
		if m.Status != group.Tainted && m.Zone != "" {
			zones[key] = m.Zone
		}
	}
	for _, j := range r.jobs {
		switch j.phase {
		case launching, booting:
			zones[j.order.Key] = j.spot.Zone
		case waiting:
			delete(zones, j.order.Key)
		default:
		}
	}
	return zones
}

func (r *run) launch(ctx context.Context, jobs []*job, spots map[string]placement.Spot, release func()) {
	if len(jobs) == 0 {
		release()
		return
	}
	requests := make([]cloud.Request, len(jobs))
	for i, j := range jobs {
		key := j.order.Key
		j.phase, j.spot, j.freedAtLaunch = launching, spots[key], r.freed
		j.firstZone = cmp.Or(j.firstZone, j.spot.Zone)
		tflog.Info(ctx, "launching a machine", map[string]any{"key": key, "zone": j.spot.Zone, "host": j.spot.Host})
		requests[i] = cloud.Request{
			Marks: cloud.Marks{Group: r.state.Name, GroupID: r.state.ID, Key: key, Spec: j.want.Hash, Trigger: j.want.Trigger},
			Spec:  j.want.Spec, Labels: r.desired.Labels, Zone: j.spot.Zone, Host: j.spot.Host,
		}
	}
	r.inbox.calls.Go(func() {
		defer release()
		r.driver.Launch(ctx, requests, func(i int, m cloud.Machine, err error) {
			r.broker.answered(spots[requests[i].Marks.Key], m.ID)
			r.inbox.post(func() { r.launched(ctx, jobs[i], m, err) })
		})
	})
}
