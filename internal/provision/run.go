package provision

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/group"
)

// run is one create, update or destroy. One goroutine owns it. Calls that change
// the cloud run beside that one and post their results back, so that a slow call
// for one machine holds up no other.
type run struct {
	*Provisioner
	desired group.Desired
	// state.Retiring has only the leftovers that are not among removals.
	state  group.State
	report Report
	began  time.Time
	stop   context.CancelCauseFunc

	jobs     []*job
	built    []string // the keys whose jobs succeeded
	removals []*removal
	freed    int           // removals finished
	listing  group.Listing // the latest
	troubled bool          // a launch went wrong, and may have left a stray

	placer
	inbox inbox
}

func (p *Provisioner) newRun(ctx context.Context, d group.Desired, s group.State) (*run, context.Context) {
	r := &run{
		Provisioner: p, desired: d, state: s.Clone(), began: time.Now(),
		report: Report{Causes: map[cloud.ErrorKind]bool{}},
		placer: newPlacer(), inbox: inbox{ready: make(chan struct{}, 1)},
	}
	ctx, r.stop = context.WithCancelCause(tflog.SetField(ctx, "group", s.Name))
	return r, ctx
}

// inbox carries results to the goroutine that owns the run. Posting never blocks.
type inbox struct {
	calls sync.WaitGroup
	ready chan struct{}
	mu    sync.Mutex
	queue []func()
}

func (in *inbox) post(handle func()) {
	in.mu.Lock()
	in.queue = append(in.queue, handle)
	in.mu.Unlock()
	select {
	case in.ready <- struct{}{}:
	default:
	}
}

func (in *inbox) drain() {
	in.mu.Lock()
	queue := in.queue
	in.queue = nil
	in.mu.Unlock()
	for _, handle := range queue {
		handle()
	}
}

// drive launches, deletes and polls until done says so, the time is up (if it is
// not zero), nothing more can happen, or ctx ends. When ctx has ended, no call is
// under way and every result has been taken in.
func (r *run) drive(ctx context.Context, until time.Time, done func() bool) {
	pace := newPacer()
	polled := false
	for ctx.Err() == nil {
		r.inbox.drain()
		r.sendDeletes(ctx)
		r.dispatch(ctx, polled)
		if done() || r.idle() || !until.IsZero() && !time.Now().Before(until) {
			break
		}

		var pollDue <-chan time.Time
		ids := r.awaited()
		if len(ids) > 0 || r.replan {
			pollDue = time.After(pace.untilNext(r.anyJob(launching)))
		}
		polled = false
		select {
		case <-ctx.Done():
		case <-r.inbox.ready:
		case <-pollDue:
			pace.poll(func() { r.poll(ctx, ids) })
			if polled = true; pace.reportDue() {
				r.logProgress(ctx)
			}
		}
	}
	if ctx.Err() != nil {
		r.inbox.calls.Wait()
		r.inbox.drain()
	}
}

func never() bool { return false }

// idle reports whether nothing is under way that could change anything.
func (r *run) idle() bool { return !r.anyJob(launching, booting) && !r.removing() }

func (r *run) anyJob(phases ...phase) bool {
	return slices.ContainsFunc(r.jobs, func(j *job) bool { return slices.Contains(phases, j.phase) })
}

func (r *run) awaited() []string {
	var ids []string
	for _, j := range r.jobs {
		if j.phase == booting && !j.finishing {
			ids = append(ids, j.record.ID)
		}
	}
	for _, rm := range r.removals {
		if rm.active() && !rm.sending {
			ids = append(ids, rm.ID)
		}
	}
	return ids
}

// poll reads the awaited machines. Results posted meanwhile are taken in only
// afterwards, so a listing is never applied to something newer than itself.
func (r *run) poll(ctx context.Context, ids []string) {
	if len(ids) == 0 {
		return
	}
	listing, err := r.list(ctx, cloud.Query{Group: r.state.Name, IDs: ids, Poll: true})
	if err != nil {
		tflog.Warn(ctx, "could not poll the group", map[string]any{"error": err.Error()})
		if kind := cloud.KindOf(err); kind != cloud.Transient && kind != cloud.Throttled {
			r.stop(err)
		}
		return
	}
	r.listing = listing
	for _, j := range r.jobs {
		if j.phase == booting && !j.finishing {
			r.observeJob(ctx, j)
		}
	}
	for _, rm := range r.removals {
		if slices.Contains(ids, rm.ID) {
			r.observeRemoval(ctx, rm)
		}
	}
}

// relist replaces the latest listing with a full one.
func (r *run) relist(ctx context.Context) error {
	listing, err := r.list(ctx, cloud.Query{Group: r.state.Name, IDs: r.current().MachineIDs()})
	if err == nil {
		r.listing = listing
	}
	return err
}

// current returns the state with the unfinished removals among its leftovers.
func (r *run) current() group.State {
	s := r.state.Clone()
	for _, rm := range r.removals {
		if !rm.done {
			s.Retiring = append(s.Retiring, rm.Leftover)
		}
	}
	return s
}

// strays lists the group's machines in the latest listing that the run knows
// nothing of. A stale read of one that it has seen go is no stray.
func (r *run) strays() []cloud.Machine {
	s := r.state.Clone()
	for _, rm := range r.removals {
		s.Retiring = append(s.Retiring, rm.Leftover)
	}
	return s.Strays(r.listing)
}
