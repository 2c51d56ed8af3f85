package aws

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// ListBelongings implements cloud.Belongings.
func (d *Driver) ListBelongings(ctx context.Context, query cloud.BelongingsQuery) (cloud.BelongingsList, error) {
	var list cloud.BelongingsList
	var volumesGap, addressesGap gap
	err := together(
		func() (err error) {
			list.Volumes, volumesGap, err = d.listVolumes(ctx, query)
			return err
		},
		func() (err error) {
			list.Addresses, addressesGap, err = d.listAddresses(ctx, query)
			return err
		},
	)
	if err != nil {
		return cloud.BelongingsList{}, err
	}
	if cause := cmp.Or(volumesGap.cause, addressesGap.cause); cause != nil {
		return list, &cloud.PartialListing{Unread: slices.Concat(volumesGap.unread, addressesGap.unread), Err: cause}
	}
	return list, nil
}

// gap is what a listing could not read. It is zero if the listing is whole.
type gap struct {
	unread []string
	cause  error
}

// listing is what has been learnt of one kind of a group's belongings.
type listing[T any] struct {
	resource[T]
	gap
	found map[string]T
	// unknown has the IDs that a read by ID did not find.
	unknown []string
}

// list reads those that are tagged with the group's name, and those of the IDs.
func (r resource[T]) list(
	ctx context.Context, d *Driver, asking cloud.Asking, group string, ids []string,
) (*listing[T], error) {
	l := &listing[T]{resource: r, found: map[string]T{}}
	if asking == cloud.NotAsked {
		return l, nil
	}
	if err := l.searchGroup(ctx, d, asking, group); err != nil {
		return nil, err
	}
	return l, l.addIDs(ctx, d, ids)
}

func (l *listing[T]) add(items ...T) {
	for _, item := range items {
		l.found[l.idOf(item)] = item
	}
}

// sorted returns what was found, in the order of the IDs.
func (l *listing[T]) sorted() []T {
	items := make([]T, 0, len(l.found))
	for _, id := range slices.Sorted(maps.Keys(l.found)) {
		items = append(items, l.found[id])
	}
	return items
}

func (l *listing[T]) missing(ids []string) []string {
	return cloud.Keep(slices.Compact(slices.Sorted(slices.Values(ids))), func(id string) bool {
		_, isFound := l.found[id]
		return !isFound
	})
}

func (l *listing[T]) searchGroup(ctx context.Context, d *Driver, asking cloud.Asking, group string) error {
	if group == "" {
		return nil
	}
	ofGroup := equals("tag:"+ownerGroupTag, group)
	retry := d.diagnoseSearch
	if asking == cloud.AskedInCase {
		retry = inCase
	}
	items, err := l.search(ctx, d, retry, ofGroup)
	l.add(items...)
	switch {
	case err != nil && asking == cloud.AskedInCase && ctx.Err() == nil:
		tflog.Debug(ctx, "taking the group to have no "+l.plural, map[string]any{"error": cloud.LogText(ctx, err)})
		return nil
	case isZoneOutage(err):
		return l.searchByZone(ctx, d, ofGroup)
	default:
		return err
	}
}

// searchByZone makes one search a zone, so that a zone that is down fails no other.
func (l *listing[T]) searchByZone(ctx context.Context, d *Driver, filter types.Filter) error {
	zones, err := d.zones(ctx)
	if err != nil {
		return err
	}
	found := make([][]T, len(zones))
	errs := cloud.EachIndex(len(zones), concurrency, func(i int) (err error) {
		found[i], err = l.search(ctx, d, briefly, filter, inZone(zones[i].Name))
		return err
	})
	for i, err := range errs {
		l.add(found[i]...)
		if err := l.note(ctx, "the "+l.plural+" in "+zones[i].Name, err); err != nil {
			return err
		}
	}
	return nil
}

// addIDs reads those that are not yet found. Any that a search does not show is asked for in a request
// of its own, since EC2 fails a whole request for one ID that is unknown or in a zone that is down.
func (l *listing[T]) addIDs(ctx context.Context, d *Driver, ids []string) error {
	for chunk := range slices.Chunk(l.missing(ids), maxFilterValues) {
		items, err := l.search(ctx, d, briefly, equals(l.idFilter, chunk...))
		if err != nil && !isOutage(ctx, err) {
			return err
		}
		l.add(items...)
	}

	ids = l.missing(ids)
	retry := d.diagnoseSearch
	if l.cause != nil {
		retry = briefly
	}
	found := make([]*T, len(ids))
	errs := cloud.EachIndex(len(ids), concurrency, func(i int) (err error) {
		found[i], err = l.read(ctx, d, retry, ids[i])
		return err
	})
	for i, id := range ids {
		switch {
		case errs[i] != nil:
			l.unread = append(l.unread, id)
		case found[i] != nil:
			l.add(*found[i])
		case !d.lastSeen.isUnlisted(id, longestSearchLag):
			l.unknown = append(l.unknown, id)
		}
		if err := l.note(ctx, id, errs[i]); err != nil {
			return err
		}
	}
	return nil
}

// note takes an outage for a gap in the listing, and returns any other error.
func (l *listing[T]) note(ctx context.Context, what string, err error) error {
	if !isOutage(ctx, err) {
		return err
	}
	l.cause = cmp.Or(l.cause, fmt.Errorf("EC2 cannot read %s: %w", what, err))
	return nil
}

func goneBelonging(id string) cloud.Belonging {
	return cloud.Belonging{ID: id, State: cloud.BelongingGone}
}
