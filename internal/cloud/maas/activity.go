package maas

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// activity is what this driver is doing, and has lately done, to each host. The
// zero value is ready for use.
type activity struct {
	mu    sync.Mutex
	hosts map[string]*hostActivity
	now   moment
}

// moment orders reads and the ends of launches, however coarse the clock.
type moment uint64

type hostActivity struct {
	turn      *semaphore.Weighted
	launching bool
	launched  moment    // when its last launch ended
	deploying time.Time // when it was last seen deploying
}

func (a *activity) with(id string, use func(*hostActivity)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.hosts == nil {
		a.hosts = map[string]*hostActivity{}
	}
	if a.hosts[id] == nil {
		a.hosts[id] = &hostActivity{turn: semaphore.NewWeighted(1)}
	}
	use(a.hosts[id])
}

// hold waits until no other change of the host is under way, so that none can
// come between another's check and its write.
func (a *activity) hold(ctx context.Context, id string) (done func(), err error) {
	var turn *semaphore.Weighted
	a.with(id, func(h *hostActivity) { turn = h.turn })
	if err := turn.Acquire(ctx, 1); err != nil {
		return nil, cloud.Classified(err)
	}
	return func() { turn.Release(1) }, nil
}

// launch notes that a launch on a held host begins.
func (a *activity) launch(id string) (done func()) {
	a.with(id, func(h *hostActivity) { h.launching = true })
	return func() {
		a.with(id, func(h *hostActivity) {
			a.now++
			h.launching, h.launched = false, a.now
		})
	}
}

func (a *activity) moment() moment {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.now
}

// launchingSince says whether a launch on the host was under way at any time
// since then. A slow list can show the middle of a launch that has ended.
func (a *activity) launchingSince(id string, then moment) (yes bool) {
	a.with(id, func(h *hostActivity) { yes = h.launching || h.launched > then })
	return yes
}

func (a *activity) sawDeploying(id string) {
	a.with(id, func(h *hostActivity) { h.deploying = time.Now() })
}

func (a *activity) deployingWithin(id string, d time.Duration) (yes bool) {
	a.with(id, func(h *hostActivity) { yes = time.Since(h.deploying) < d })
	return yes
}
