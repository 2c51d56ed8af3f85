package provision

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/group"
)

const (
	// nudgeEvery is how often a delete is repeated for a machine that will not go.
	// Nova finishes one that is stuck on a dead host only when it is sent again.
	nudgeEvery = 30 * time.Second
	// deleteTries is how many accepted deletes may end in failure before giving up.
	deleteTries = 3
	retryDelete = time.Second
)

// removal is one machine on its way out.
type removal struct {
	group.Leftover
	// due is the machine as just seen with the group's mark. Nothing is deleted
	// but through it.
	due     *cloud.Machine
	sending bool
	sentAt  time.Time
	tries   int
	// accepted says that the cloud took a delete, or showed the machine as dying.
	accepted bool
	// heldNoRoom says that the machine never had a place, so its going frees none.
	heldNoRoom bool
	done       bool
	err        error // why it was given up
}

func (rm *removal) active() bool { return !rm.done && rm.err == nil }

func (r *run) removing() bool { return slices.ContainsFunc(r.removals, (*removal).active) }

// remove begins a removal. Nothing is sent until the machine has been seen.
func (r *run) remove(ctx context.Context, key string, record group.Record, why string) *removal {
	tflog.Info(ctx, "removing a machine", map[string]any{"key": key, "machine": record.Describe(), "why": why})
	rm := &removal{Leftover: group.Leftover{Record: record, Key: key}}
	r.removals = append(r.removals, rm)
	return rm
}

// removeListed begins the removal of a machine that the latest listing, which
// must be fresh, was asked about.
func (r *run) removeListed(ctx context.Context, key string, record group.Record, why string) *removal {
	rm := r.remove(ctx, key, record, why)
	r.observeRemoval(ctx, rm)
	return rm
}

func (r *run) observeRemoval(ctx context.Context, rm *removal) {
	m, seen := r.state.Sight(rm.Record, r.listing)
	if !seen || !rm.active() || rm.sending {
		return
	}
	since := time.Since(rm.sentAt)
	switch {
	case m.State == cloud.Gone:
		r.removed(ctx, rm)
	case m.State == cloud.Failed && rm.tries >= deleteTries && since >= retryDelete:
		rm.err = fmt.Errorf("the cloud failed to remove it %d times", rm.tries)
		if m.Fault != nil {
			rm.err = fmt.Errorf("%w: %w", rm.err, m.Fault)
		}
	case m.State == cloud.Dying:
		if rm.accepted = true; since >= nudgeEvery && r.state.Owns(m) {
			rm.due = &m
		}
	case since >= nudgeEvery, m.State == cloud.Failed && since >= retryDelete:
		rm.due = &m
		rm.tries++
	}
}

func (r *run) removed(ctx context.Context, rm *removal) {
	tflog.Debug(ctx, "the machine is gone", map[string]any{"key": rm.Key, "machine": rm.Describe()})
	rm.done, rm.due = true, nil
	r.freed++
	r.broker.forget(rm.ID)
	if !rm.heldNoRoom {
		r.reopen(rm.Zone)
	}
	r.replan = true
}

func (r *run) sendDeletes(ctx context.Context) {
	var batch []*removal
	var machines []cloud.Machine
	for _, rm := range r.removals {
		if rm.due != nil {
			batch, machines = append(batch, rm), append(machines, *rm.due)
			rm.due, rm.sending = nil, true
		}
	}
	if len(batch) == 0 {
		return
	}
	r.inbox.calls.Go(func() {
		errs := r.driver.Delete(ctx, machines, r.desired.Settings)
		r.inbox.post(func() {
			for i, rm := range batch {
				rm.sending, rm.sentAt = false, time.Now()
				if errs[i] == nil {
					rm.accepted = true
				} else if ctx.Err() == nil {
					rm.err = errs[i]
				}
			}
		})
	})
}

// unremoved words the removals that have not finished.
func (r *run) unremoved(ctx context.Context) []string {
	var lines []string
	for _, rm := range r.removals {
		if !rm.done {
			lines = append(lines, rm.Describe()+": "+rm.problem(ctx))
		}
	}
	return lines
}

func (rm *removal) problem(ctx context.Context) string {
	switch {
	case rm.err != nil:
		return rm.err.Error()
	case rm.accepted:
		return "it was still being removed when " + whyStopped(ctx)
	default:
		return "its removal had not begun when " + whyStopped(ctx)
	}
}

// sweep removes what the cloud leaves behind when machines go.
func (r *run) sweep(ctx context.Context) []string {
	if err := r.driver.Release(ctx, r.state.ID); err != nil {
		return []string{"the resources of removed machines: " + err.Error()}
	}
	return nil
}

// whyStopped completes "when ...".
func whyStopped(ctx context.Context) string {
	switch cause := context.Cause(ctx); {
	case cause == nil:
		return "the apply went on"
	case timedOut(ctx):
		return "the timeout was reached"
	case errors.Is(cause, context.Canceled):
		return "the apply was interrupted"
	default:
		return "the cloud could no longer be read (" + cause.Error() + ")"
	}
}

func timedOut(ctx context.Context) bool { return errors.Is(ctx.Err(), context.DeadlineExceeded) }
