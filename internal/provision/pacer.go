package provision

import (
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

const (
	firstPoll   = 50 * time.Millisecond
	steadyPoll  = time.Second
	slowestPoll = 15 * time.Second
	// pollShare keeps the gap between polls, and so the time lost after the last
	// boot, to a fixed part of the time already spent.
	pollShare = 20
)

// pacer spaces the polls of one wait: quick at first, for clouds that answer at
// once, and slower the longer the wait has lasted.
type pacer struct {
	waitBegan time.Time // zero until the first poll is scheduled
	lastPoll  time.Time
	// pollingSince is zero unless a poll is under way.
	pollingSince time.Time
	gap          time.Duration // before jitter
	next         time.Duration
	// rest is how long the last poll took. A cloud that was slow to answer gets as long again to rest.
	rest time.Duration
	// metLaunches says that the last poll began while launches were being sent, which may be what slowed it.
	metLaunches bool
}

// restart begins a new wait.
func (p *pacer) restart() {
	p.waitBegan = time.Time{}
	p.gap = firstPoll
	p.next = firstPoll
	p.rest = 0
}

// untilNext returns the time left before the next poll. Polls are rarer while
// launches are still being sent, since the wait cannot end before those do.
func (p *pacer) untilNext(launchesUnanswered bool) time.Duration {
	if p.waitBegan.IsZero() {
		p.waitBegan = time.Now()
		p.lastPoll = p.waitBegan
	}
	next := max(p.next, p.rest)
	switch {
	case launchesUnanswered:
		next = min(4*next, slowestPoll)
	case p.metLaunches:
		next = p.next
	}
	return time.Until(p.lastPoll.Add(next))
}

func (p *pacer) isPolling() bool { return !p.pollingSince.IsZero() }

func (p *pacer) pollBegan(launchesUnanswered bool) {
	p.pollingSince = time.Now()
	p.metLaunches = launchesUnanswered
}

// pollEnded sets the next gap.
func (p *pacer) pollEnded() {
	took := time.Since(p.pollingSince)
	p.pollingSince = time.Time{}
	if p.waitBegan.IsZero() {
		return // A new wait began during the poll.
	}
	p.lastPoll = time.Now()
	p.gap = min(2*p.gap, max(steadyPoll, time.Since(p.waitBegan)/pollShare), slowestPoll)
	p.next = cloud.Jitter(p.gap)
	p.rest = min(took, slowestPoll)
}
