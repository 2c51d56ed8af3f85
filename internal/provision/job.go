package provision

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/placement"
)

// scheduleLimit is how long a cloud may take to find room for a machine that it
// accepted. Nova leaves one that was sent to a hung host in that state for good.
const scheduleLimit = 5 * time.Minute

type phase int

const (
	waiting phase = iota // for a place
	launching
	booting
	succeeded
	failed
)

// job gets one key a running machine.
type job struct {
	order group.Order
	want  group.Want
	// surge says that the member keeps its old machine until the new one runs.
	surge bool

	phase  phase
	spot   placement.Spot
	record group.Record // of the machine being booted
	// inherited says that an earlier apply launched that machine, and resumed that
	// an earlier apply has waited for it too.
	inherited, resumed   bool
	scheduled, finishing bool
	freedAtLaunch        int

	firstZone string
	boots     int
	failedIn  map[string]int
	// history has a line for each failure, and blocked says what stands in the way now.
	history []string
	blocked string
	cause   cloud.ErrorKind
}

func (r *run) addJob(order group.Order, surge bool) *job {
	j := &job{order: order, want: r.desired.Want(order.Key), surge: surge, failedIn: map[string]int{}}
	r.jobs = append(r.jobs, j)
	r.replan = true
	return j
}

// inherit makes the job wait for a machine that exists, instead of launching one.
func (r *run) inherit(ctx context.Context, j *job, record group.Record) {
	tflog.Info(ctx, "waiting for a machine launched earlier", map[string]any{"key": j.order.Key, "machine": record.Describe()})
	j.phase, j.record, j.inherited = booting, record, true
	j.spot, j.firstZone = placement.Spot{Zone: record.Zone}, record.Zone
}

// launched takes in the answer to a launch.
func (r *run) launched(ctx context.Context, j *job, m cloud.Machine, err error) {
	if m.ID != "" {
		j.record = group.NewRecord(m, time.Now())
		j.record.Zone, j.record.Spec, j.record.Trigger = j.spot.Zone, j.want.Hash, j.want.Trigger
	}
	r.troubled = r.troubled || err != nil
	switch kind := cloud.KindOf(err); {
	case m.ID != "" && (err == nil || kind == cloud.Unsettled || kind == cloud.Transient && m.State == cloud.Building):
		// A machine whose last call went unanswered may well be booting. The polls will tell.
		j.phase, j.scheduled = booting, m.Scheduled
	case m.ID != "":
		r.discard(ctx, j, m, err)
	default:
		r.refused(ctx, j, "launching in "+j.spot.Zone, err)
	}
}

func (r *run) observeJob(ctx context.Context, j *job) {
	m, seen := r.state.Sight(j.record, r.listing)
	if !seen {
		return
	}
	if err := group.Misplaced(j.record, m); err != nil {
		r.discard(ctx, j, m, err)
		return
	}
	if group.Doomed(m) {
		if m.Fault == nil {
			m.Fault = cloud.Errorf(cloud.BootFailed, "it was %s before it had booted", m.State)
		}
		r.discard(ctx, j, m, m.Fault)
		return
	}

	j.record, j.scheduled = j.record.Updated(m), m.Scheduled || m.State != cloud.Building
	switch {
	case m.State == cloud.Running:
		r.succeed(ctx, j, group.Running)
	case m.State == cloud.Booted:
		r.finish(ctx, j, m)
	case m.State == cloud.Stopped && j.surge && j.inherited:
		// It may have run, and no plan has named it: it stays, for the next plan to name.
		j.phase, j.blocked = failed, j.record.Describe()+", which an earlier apply built to replace it, is stopped"
	case m.State == cloud.Stopped && j.surge:
		r.discard(ctx, j, m, cloud.Errorf(cloud.BootFailed, "it stopped instead of running"))
	case m.State == cloud.Stopped:
		r.succeed(ctx, j, group.Stopped)
	case !j.scheduled && time.Since(j.record.Since) > scheduleLimit:
		r.discard(ctx, j, m, cloud.Errorf(cloud.NoCapacity, "the cloud found no host for it in %s", scheduleLimit))
	}
}

// finish gives a booted machine what the cloud does not create with it.
func (r *run) finish(ctx context.Context, j *job, m cloud.Machine) {
	j.finishing = true
	r.inbox.calls.Go(func() {
		finished, err := r.driver.Attach(ctx, m)
		r.inbox.post(func() {
			j.finishing = false
			switch kind := cloud.KindOf(err); {
			case err == nil:
				j.record = j.record.Updated(finished)
				r.succeed(ctx, j, group.Running)
			case j.inherited || kind == cloud.Transient || kind == cloud.Throttled || kind == cloud.Unsettled:
				// The machine is up, and may be in use: it stays, as pending.
				j.phase, j.cause, j.resumed, j.blocked = failed, kind, false, err.Error()
			default:
				r.discard(ctx, j, m, err)
			}
		})
	})
}

func (r *run) succeed(ctx context.Context, j *job, status group.Status) {
	key := j.order.Key
	tflog.Info(ctx, "the machine is up", map[string]any{"key": key, "machine": j.record.Describe()})
	if old := r.state.Members[key]; j.surge {
		r.remove(ctx, key, old.Record, "its replacement is running")
	}
	r.state.Members[key] = group.Member{Record: j.record, Status: status, PlannedZone: j.firstZone}
	r.state.NoteHost(j.record.ID, false)
	j.phase, r.built = succeeded, append(r.built, key)
}

// discard removes the job's machine, as just seen, and acts on its failure.
func (r *run) discard(ctx context.Context, j *job, m cloud.Machine, err error) {
	record, kind := j.record, cloud.KindOf(err)
	j.record, j.inherited, j.resumed, j.scheduled = group.Record{}, false, false, false

	rm := r.remove(ctx, j.order.Key, record, err.Error())
	rm.heldNoRoom = kind == cloud.NoCapacity || kind == cloud.Quota
	if m.State == cloud.Gone {
		r.removed(ctx, rm)
	} else if m.State != cloud.Dying {
		rm.due, rm.tries = &m, 1
	}
	if kind == cloud.BootFailed && r.facts.ListsHosts {
		r.shunned[record.ID] = true
		r.state.NoteHost(record.ID, true)
	}
	r.refused(ctx, j, record.Describe(), err)
}

// refused decides, from the kind of failure alone, whether the job tries again.
func (r *run) refused(ctx context.Context, j *job, what string, err error) {
	kind := cloud.KindOf(err)
	tflog.Warn(ctx, "a machine did not come up", map[string]any{"key": j.order.Key, "what": what, "kind": string(kind), "error": err.Error()})
	j.phase, j.cause, j.blocked = waiting, kind, ""
	r.replan = true

	switch kind {
	case cloud.NoCapacity:
		r.close(j.want, j.spot.Zone, err)
		return
	case cloud.HostTaken:
		r.taken[j.spot.Host] = true
		return
	case cloud.Quota:
		r.quota.hit(err, j.freedAtLaunch)
		return
	case cloud.BootFailed:
		j.boots++
		// Where hosts are listed, one failure is held against the host, not its zone.
		if j.failedIn[j.spot.Zone]++; j.failedIn[j.spot.Zone] > 1 || !r.facts.ListsHosts {
			j.order.Avoid = append(slices.Clip(j.order.Avoid), j.spot.Zone)
		}
		if j.boots >= r.desired.MaxAttempts {
			j.phase = failed
		}
	case cloud.Unsettled:
		r.state.Unsettled, j.phase = time.Now(), failed
		j.blocked = "if the machine was launched after all, the next refresh will find it"
	case cloud.Invalid:
		r.invalid[j.want.Hash], j.phase = err, failed
	case cloud.Denied:
		r.denied, j.phase = err, failed
	default:
		if errors.Is(err, ctx.Err()) {
			return
		}
		j.phase = failed
	}
	j.history = append(j.history, fmt.Sprintf("%s: %v", what, err))
}

// reason words why the job has no running machine.
func (j *job) reason(ctx context.Context) string {
	last := j.blocked
	switch {
	case last != "":
	case j.record.ID != "" && j.resumed && timedOut(ctx):
		last = j.record.Describe() + " was still building at the end of a second wait"
	case j.record.ID != "":
		last = j.record.Describe() + " was still building when " + whyStopped(ctx)
	case j.phase == waiting:
		last = "it had not been launched when " + whyStopped(ctx)
	}
	return strings.TrimSpace(strings.Join(append(slices.Clip(j.history), last), "\n"))
}

// settleJobs writes the jobs that did not succeed into the state, and returns them.
func (r *run) settleJobs(ctx context.Context) []*job {
	short := slices.DeleteFunc(r.jobs, func(j *job) bool { return j.phase == succeeded })
	r.jobs = nil
	for _, j := range short {
		key := j.order.Key
		if j.surge {
			if j.record.ID != "" {
				r.state.Retiring = append(r.state.Retiring, group.Leftover{Record: j.record, Key: key, Spare: true})
			}
			continue
		}
		m := r.state.Members[key].Taint(j.reason(ctx))
		if m.Record, m.PlannedZone = j.record, j.firstZone; m.ID != "" && (!j.resumed || !timedOut(ctx)) {
			m.Status = group.Pending
		}
		m.Strikes = r.state.Strikes(key, j.want)
		for zone := range j.failedIn {
			m.Strikes[zone]++
		}
		r.state.Members[key] = m
		r.report.Unfinished = append(r.report.Unfinished, key)
		if j.cause != "" {
			r.report.Causes[j.cause] = true
		}
	}
	return short
}
