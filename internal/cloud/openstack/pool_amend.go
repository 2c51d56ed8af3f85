package openstack

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

const (
	// busyLimit is how long a load balancer may take no change of ours. A failover takes some minutes.
	busyLimit = 15 * time.Minute

	firstBusyWait   = 50 * time.Millisecond
	longestBusyWait = 2 * time.Second

	// maxMemberChanges is how many changes one server's member gets before the driver gives up.
	// Replacing both a stale member and one at a former address takes three.
	maxMemberChanges = 5
)

// memberChange is one request, for the members of some servers.
type memberChange struct {
	request
	servers []string
	// memberID is that of the member, if it exists already.
	memberID string
}

func (c memberChange) isBatch() bool { return len(c.servers) > 1 }

// amendment brings the members of some servers into a wanted state.
//
// Octavia takes one change at a time for a whole load balancer, and carries it out after it has
// answered. So no reply counts as proof: the pool is read again until nothing is left to change.
type amendment struct {
	driver *Driver
	query  cloud.TargetQuery
	// plan returns the next change for each server that needs one.
	plan func(roster) []memberChange

	busySince  time.Time // when it last had a change answered, or got its turn
	batchTries int
	sent       map[string]int   // changes, by server
	refusals   map[string]error // by server
}

// amend returns an error for each server that is not as planned, or one for them all.
func (d *Driver) amend(
	ctx context.Context, query cloud.TargetQuery, plan func(roster) []memberChange,
) (map[string]error, error) {
	r, err := d.readRoster(ctx, query.Balancer)
	if err != nil {
		return nil, err
	}
	if len(plan(r)) == 0 && !anyPending(r.selectedBy(query)) {
		return nil, nil
	}
	turn, err := d.takeTurn(ctx, r.pool)
	if err != nil {
		return nil, err
	}
	defer turn.Release(1)
	a := amendment{
		driver:    d,
		query:     query,
		plan:      plan,
		busySince: time.Now(),
		sent:      map[string]int{},
		refusals:  map[string]error{},
	}
	return a.run(ctx, r.pool)
}

func anyPending(members []poolMember) bool {
	return slices.ContainsFunc(members, func(m poolMember) bool { return m.Provisioning.isPending() })
}

// takeTurn waits until no other caller is changing the pool's load balancer.
func (d *Driver) takeTurn(ctx context.Context, p pool) (*semaphore.Weighted, error) {
	turn, err := d.balancerTurns.Get(ctx, idsOf(p.LoadBalancers), func() (*semaphore.Weighted, error) {
		return semaphore.NewWeighted(1), nil
	})
	if err != nil {
		return nil, err
	}
	return turn, cloud.Classified(turn.Acquire(ctx, 1))
}

func (a *amendment) run(ctx context.Context, p pool) (map[string]error, error) {
	for {
		lb, err := a.awaitIdle(ctx, p)
		if err != nil {
			return nil, err
		}
		r, err := a.driver.readRoster(ctx, a.query.Balancer)
		if err != nil {
			return nil, err
		}
		changes, failures := a.sortOut(a.plan(r))
		if len(changes) == 0 && !anyPending(r.selectedBy(a.query)) {
			return failures, nil
		}
		if err := checkChangeable(r.pool, lb); err != nil {
			return nil, err
		}
		if len(changes) == 0 {
			// A change of an earlier call has arrived late, and is being carried out.
			err = a.pause(ctx, "pool "+p.String(), longestBusyWait)
		} else {
			err = a.sendAll(ctx, p, a.batched(ctx, lb, changes))
		}
		if err != nil {
			return nil, err
		}
	}
}

// sortOut parts the changes that are worth sending from the servers that have failed. A refusal counts
// only if the change is still needed, since it may have been to the repeat of a request that had worked.
func (a *amendment) sortOut(planned []memberChange) (changes []memberChange, failures map[string]error) {
	failures = map[string]error{}
	for _, change := range planned {
		server := change.servers[0]
		switch {
		case a.refusals[server] != nil:
			failures[server] = a.refusals[server]
		case a.sent[server] >= maxMemberChanges:
			failures[server] = cloud.Errorf(cloud.Transient, "cannot %s: Octavia accepts the change and does not "+
				"carry it out; ask the cloud's operator to look at the log of its worker", change.what)
		default:
			changes = append(changes, change)
		}
	}
	return changes, failures
}

// sendAll stops early if someone else changes the load balancer, since the plan may then be out of date.
func (a *amendment) sendAll(ctx context.Context, p pool, changes []memberChange) error {
	for i, change := range changes {
		if i > 0 {
			if _, err := a.awaitIdle(ctx, p); err != nil {
				return err
			}
		}
		err := a.send(ctx, change)
		if isImmutable(err) {
			// The load balancer was idle, so either another has got in first or the pool itself is stuck.
			return a.pause(ctx, "pool "+p.String(), longestBusyWait)
		}
		if cloud.MayPass(err) {
			return err
		}
		a.record(change, err)
	}
	return nil
}

// send never repeats a batch, which is safe only just after a read. It waits as for a
// repeat, and leaves the rest to the next plan.
func (a *amendment) send(ctx context.Context, change memberChange) error {
	if !change.isBatch() {
		return a.driver.api.do(ctx, change.request)
	}
	send := func() error { return a.driver.api.once(ctx, ctx, change.request) }
	return cloud.Retry(ctx, func() error {
		err := send()
		send = func() error { return nil }
		return err
	})
}

func (a *amendment) record(change memberChange, err error) {
	a.busySince = time.Now()
	if change.isBatch() {
		a.batchTries++
		if err != nil {
			// Single changes show which member is at fault, and use what is left of the quota.
			a.batchTries = maxBatchTries
		}
		return
	}
	server := change.servers[0]
	a.sent[server]++
	isGone := change.memberID != "" && octaviaLacks(err, change.memberID)
	if !isGone && !isDuplicate(err) {
		a.refusals[server] = cmp.Or(a.refusals[server], err)
	}
}

// awaitIdle returns the pool's load balancer once it has no change under way.
func (a *amendment) awaitIdle(ctx context.Context, p pool) (loadBalancer, error) {
	for wait := firstBusyWait; ; wait = min(2*wait, longestBusyWait) {
		lb, err := a.driver.loadBalancerOf(ctx, p)
		if err != nil || !lb.Provisioning.isPending() {
			return lb, err
		}
		if err := a.pause(ctx, "load balancer "+lb.String(), wait); err != nil {
			return lb, err
		}
	}
}

// pause waits a little for the thing that is busy, unless that has gone on for too long.
func (a *amendment) pause(ctx context.Context, busy string, wait time.Duration) error {
	if time.Since(a.busySince) > busyLimit {
		err := cloud.Errorf(cloud.Transient, "the %s has been busy with a change for %s, and takes no "+
			"other; apply again once it is ACTIVE, or ask the cloud's operator to reset it", busy, busyLimit)
		err.Final = true
		return err
	}
	if err := cloud.Sleep(ctx, cloud.Jitter(wait)); err != nil {
		return cloud.Errorf(cloud.Transient, "stopped waiting for the %s to finish a change: %w", busy, err)
	}
	return nil
}

func isImmutable(err error) bool {
	r := refusalOf(err)
	return r.status == http.StatusConflict && r.says("is immutable")
}

func isDuplicate(err error) bool {
	r := refusalOf(err)
	return r.status == http.StatusConflict && r.says("already using")
}
