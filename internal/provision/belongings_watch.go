package provision

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/group"
)

const (
	// freeLimit is how long a volume or an address may take to come free once its machine has gone.
	freeLimit      = 3 * time.Minute
	firstFreePause = 250 * time.Millisecond
	lastFreePause  = 5 * time.Second
	// justSeenLimit is how long belongings are let go on the word of one listing. Each shows all that the
	// group has, so there cannot be one for each.
	justSeenLimit = 10 * time.Second
)

// belongingsRead is one listing of volumes and addresses.
type belongingsRead struct {
	cloud.BelongingsList
	// incomplete, if it is not nil, says why it may lack some.
	incomplete error
}

func (read belongingsRead) byID() sightings {
	seen := make(sightings, len(read.Volumes)+len(read.Addresses))
	for _, v := range read.Volumes {
		seen[v.ID] = v.Belonging
	}
	for _, a := range read.Addresses {
		seen[a.ID] = a.Belonging
	}
	return seen
}

// listBelongings returns no error for an answer that lacks only part of the cloud.
func (p *Provisioner) listBelongings(ctx context.Context, query cloud.BelongingsQuery) (belongingsRead, error) {
	if query.AsksNothing() {
		return belongingsRead{}, nil
	}
	list, err := p.driver.ListBelongings(ctx, query)
	if partial, ok := errors.AsType[*cloud.PartialListing](err); ok {
		return belongingsRead{BelongingsList: list, incomplete: partial}, nil
	}
	if err != nil {
		return belongingsRead{}, fmt.Errorf("cannot list the group's volumes and addresses: %w", err)
	}
	return belongingsRead{BelongingsList: list}, nil
}

// WithBelongings returns the state with the volumes and addresses that the cloud now has for the keys.
func (p *Provisioner) WithBelongings(
	ctx context.Context, d group.Desired, s group.State, keys []string,
) (group.State, error) {
	s = s.Clone()
	s.Name = d.Name
	read, err := p.listBelongings(ctx, s.BelongingsQuery(d, cloud.NotAsked))
	s.ObserveBelongings(d, keys, read.BelongingsList)
	return s, err
}

// rereadBelongings brings the state's volumes and addresses up to date, for a group that is to have the keys.
func (r *run) rereadBelongings(ctx context.Context, keys []string) error {
	return r.takeInBelongings(ctx, r.state.BelongingsQuery(r.desired, cloud.NotAsked), keys)
}

func (r *run) takeInBelongings(ctx context.Context, query cloud.BelongingsQuery, keys []string) error {
	if query.AsksNothing() {
		return nil
	}
	var read belongingsRead
	var err error
	r.callAndWait(ctx, callLimit(0), func(ctx context.Context) { read, err = r.listBelongings(ctx, query) })
	if err == nil {
		r.belongings = read
		r.state.ObserveBelongings(r.desired, keys, read.BelongingsList)
	}
	return err
}

// watch waits for belongings to come free. It is safe for concurrent use, and callers share its listings.
type watch struct {
	provisioner *Provisioner
	listings    singleflight.Group
	// query is replaced before anything is removed, since only one that is asked for by ID is proved gone.
	query atomic.Pointer[cloud.BelongingsQuery]
	// latest is the last answer to any query, or nil.
	latest atomic.Pointer[datedSightings]
}

type datedSightings struct {
	sightings
	query      *cloud.BelongingsQuery
	answeredAt time.Time
}

// ask sets what the listings ask for from now on.
func (w *watch) ask(query cloud.BelongingsQuery) {
	w.query.Store(&query)
}

// justSeen returns what a listing has shown moments ago, if one has.
func (w *watch) justSeen() sightings {
	latest := w.latest.Load()
	if latest == nil || latest.query != w.query.Load() || time.Since(latest.answeredAt) >= justSeenLimit {
		return nil
	}
	return latest.sightings
}

// want is what one machine needs.
type want struct {
	ids []string
	// machineID is empty for a machine that is yet to be launched. Otherwise it may have them already.
	machineID string
	// isForRemoval says that no machine needs them, so that one which is lost will do too.
	isForRemoval bool
}

// sightings has volumes and addresses by ID.
type sightings map[string]cloud.Belonging

// whyUnmet says why the want cannot be met yet, or is nil.
func (seen sightings) whyUnmet(need want) error {
	for _, id := range need.ids {
		b, isListed := seen[id]
		isOwn := b.State == cloud.BelongingHeld && b.Holder == need.machineID && need.machineID != ""
		isLost := b.State == cloud.BelongingGone || (b.State == cloud.BelongingBroken && b.Holder == "")
		switch {
		case b.State == cloud.BelongingFree || isOwn || (isLost && need.isForRemoval):
		case !isListed:
			return fmt.Errorf("%s cannot be read", id)
		case b.Holder != "":
			return cloud.Errorf(cloud.Denied, "%s is still attached to %s, and is never taken from it", id, b.Holder)
		default:
			return fmt.Errorf("%s is %s", id, b.State)
		}
	}
	return nil
}

func (w *watch) look(ctx context.Context) (sightings, error) {
	answer := w.listings.DoChan("", func() (any, error) {
		query := w.query.Load()
		read, err := w.provisioner.listBelongings(ctx, *query)
		seen := read.byID()
		w.latest.Store(&datedSightings{sightings: seen, query: query, answeredAt: time.Now()})
		return seen, err
	})
	select {
	case result := <-answer:
		seen, _ := result.Val.(sightings)
		return seen, result.Err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// await calls met with the indexes of the wants that each listing shows can be met. It returns, by
// index, why the others could not be within freeLimit.
func (w *watch) await(ctx context.Context, wants []want, met func(indexes []int, seen sightings)) map[int]error {
	unmet := map[int]error{}
	for i := range wants {
		unmet[i] = nil
	}
	needsListing := slices.ContainsFunc(wants, func(need want) bool { return len(need.ids) > 0 })
	backOff{first: firstFreePause, longest: lastFreePause, limit: freeLimit}.await(ctx, func() bool {
		var seen sightings
		var err error
		if needsListing {
			seen, err = w.look(ctx)
		}
		if indexes := settleWants(wants, unmet, seen, err); len(indexes) > 0 {
			met(indexes, seen)
		}
		return len(unmet) == 0 || isLasting(err)
	})
	return unmet
}

// settleWants takes the wants that can be met out of unmet, and returns their indexes in order.
func settleWants(wants []want, unmet map[int]error, seen sightings, readErr error) []int {
	var indexes []int
	for i, need := range wants {
		if _, isOpen := unmet[i]; !isOpen {
			continue
		}
		unmet[i] = seen.whyUnmet(need)
		if unmet[i] == nil {
			delete(unmet, i)
			indexes = append(indexes, i)
		} else if readErr != nil {
			unmet[i] = readErr
		}
	}
	return indexes
}
