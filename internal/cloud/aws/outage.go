package aws

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// While one zone is down, EC2 fails every DescribeInstances that names an instance
// there, and every search: a DescribeInstances that names no instance. Calls about
// other zones and other things still work. This file tells such a zone outage from
// a short run of failures and from an outage of the whole API.

const (
	// longPatience is how long a search must keep failing before a zone outage is suspected.
	longPatience = 8 * time.Second
	// shortPatience is how long a call is repeated when a zone outage would explain its failure.
	shortPatience = time.Second
	// suspectTimeout replaces requestTimeout for such a call, since a zone that is down may also hang.
	suspectTimeout = 10 * time.Second
)

// zoneOutageError is the failure of a search while the rest of the API answers.
type zoneOutageError struct{ error }

func (e zoneOutageError) Unwrap() error { return e.error }

func isZoneOutage(err error) bool {
	_, ok := errors.AsType[zoneOutageError](err)
	return ok
}

// outage is what a driver knows of a zone outage, so that only the first call
// spends time on finding it out. It ends when a search succeeds.
type outage struct {
	mu        sync.Mutex
	ongoing   bool
	downZones map[string]bool
}

func (o *outage) begin() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.ongoing = true
}

func (o *outage) end() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.ongoing = false
	o.downZones = nil
}

func (o *outage) isOngoing() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.ongoing
}

// setDown records whether the last read of the zone's instances failed.
func (o *outage) setDown(zone string, down bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.downZones == nil {
		o.downZones = map[string]bool{}
	}
	o.downZones[zone] = down
}

func (o *outage) isDown(zone string) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.ongoing && o.downZones[zone]
}

// retrySearch repeats one request of a search. It waits out failures as
// cloud.Retry does, but gives up early, with a zoneOutageError, if only searches fail.
func (d *Driver) retrySearch(ctx context.Context, search request) error {
	err := d.diagnoseSearch(ctx, search)
	if err == nil {
		d.outage.end()
	} else if isZoneOutage(err) {
		d.outage.begin()
	}
	return err
}

// diagnoseSearch is retrySearch without the recording of what it finds out.
func (d *Driver) diagnoseSearch(ctx context.Context, search request) error {
	if !d.outage.isOngoing() {
		err := retryFor(ctx, longPatience, search)
		if !isOutage(ctx, err) {
			return err
		}
	}
	if err := d.awaitAPI(ctx); err != nil {
		return err
	}
	// The whole API may have been down until just now, so only a failure from here on counts.
	err := briefly(ctx, search)
	if !isOutage(ctx, err) {
		return err
	}
	// The whole API may also have gone down since it last answered.
	if pingErr := retryFor(ctx, shortPatience, d.pingAPI); pingErr != nil {
		return patiently(ctx, search)
	}
	return zoneOutageError{err}
}

// pingAPI sends one request that a zone outage does not fail.
func (d *Driver) pingAPI(ctx context.Context) error {
	_, err := callOnce(ctx, d, d.limits.describe, d.ec2.DescribeAvailabilityZones, &ec2.DescribeAvailabilityZonesInput{})
	return err
}

// awaitAPI waits out an outage of the whole API, for as long as any call would.
func (d *Driver) awaitAPI(ctx context.Context) error {
	return patiently(ctx, d.pingAPI)
}

// isOutage reports whether EC2 failed, as opposed to refusing a request, passing a
// limit or being hung up on.
func isOutage(ctx context.Context, err error) bool {
	return cloud.KindOf(err) == cloud.Transient && ctx.Err() == nil && !cloud.IsFinal(err)
}
