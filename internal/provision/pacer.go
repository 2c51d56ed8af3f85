package provision

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/group"
)

const (
	firstPoll   = 50 * time.Millisecond
	steadyPoll  = time.Second
	slowestPoll = 15 * time.Second
	// pollShare keeps the gap between polls, and so the time lost after the last
	// boot, to a fixed part of the time already spent.
	pollShare     = 20
	progressEvery = 15 * time.Second
)

// pacer spaces the polls of one wait: quick at first, for clouds that answer at
// once, and slower the longer the wait has lasted.
type pacer struct {
	began, last, reported time.Time
	gap                   time.Duration // before jitter
	next                  time.Duration
}

func newPacer() *pacer { return &pacer{gap: firstPoll, next: firstPoll} }

// untilNext returns the time left before the next poll. Polls are rarer while
// launches are still being sent, since the wait cannot end before those do.
func (p *pacer) untilNext(launching bool) time.Duration {
	if p.began.IsZero() {
		p.began = time.Now()
		p.last, p.reported = p.began, p.began
	}
	next := p.next
	if launching {
		next = min(4*next, slowestPoll)
	}
	return time.Until(p.last.Add(next))
}

// poll runs one poll. A cloud that is slow to answer gets as long again to rest.
func (p *pacer) poll(do func()) {
	start := time.Now()
	do()
	p.last = time.Now()
	p.gap = min(2*p.gap, max(steadyPoll, p.last.Sub(p.began)/pollShare), slowestPoll)
	p.next = max(cloud.Jitter(p.gap), min(p.last.Sub(start), slowestPoll))
}

func (p *pacer) reportDue() bool {
	if time.Since(p.reported) < progressEvery {
		return false
	}
	p.reported = time.Now()
	return true
}

func (r *run) logProgress(ctx context.Context) {
	type tally struct{ running, building, failed, removing int }
	zones := map[string]*tally{}
	in := func(zone string) *tally {
		if zones[zone] == nil {
			zones[zone] = &tally{}
		}
		return zones[zone]
	}
	for _, m := range r.state.Members {
		if m.Status == group.Running {
			in(m.Zone).running++
		}
	}
	for _, j := range r.jobs {
		if j.phase == launching || j.phase == booting {
			in(j.spot.Zone).building++
		}
		for zone, n := range j.failedIn {
			in(zone).failed += n
		}
	}
	for _, rm := range r.removals {
		if rm.active() {
			in(rm.Zone).removing++
		}
	}
	var parts []string
	for _, zone := range group.SortedKeys(zones) {
		t := zones[zone]
		parts = append(parts, fmt.Sprintf("%s: %d running, %d building, %d failed, %d being removed", zone, t.running, t.building, t.failed, t.removing))
	}
	tflog.Info(ctx, "still waiting; "+strings.Join(parts, "; "))
}
