package aws

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// List implements cloud.Driver. Terminated instances are returned only if asked
// for by ID.
func (d *Driver) List(ctx context.Context, query cloud.Query) ([]cloud.Machine, error) {
	asked := cloud.SetOf(query.IDs)
	query.IDs = slices.Sorted(maps.Keys(asked))

	read := d.listGroup
	if query.Poll && len(query.IDs) > 0 {
		read = d.poll
	}
	found := machineSet{}
	err := read(ctx, query, found)
	if _, partial := errors.AsType[*cloud.PartialListing](err); err != nil && !partial {
		return nil, err
	}

	var machines []cloud.Machine
	for _, id := range slices.Sorted(maps.Keys(found)) {
		m := found[id].Machine
		if d.tagsMayLag(m) {
			tflog.Debug(ctx, "a new instance shows no marks yet", map[string]any{"id": id})
			continue
		}
		d.lastSeen.record(m)
		inGroup := m.Marks.Group == query.Group && m.State != cloud.Gone
		if asked[id] || inGroup {
			machines = append(machines, m)
		}
	}
	return machines, err
}

// tagsMayLag reports whether the instance lacks its marks and is so new that they may not have reached
// this read. Returning it would tell the caller that it is no longer the group's, and it would be left to run.
func (d *Driver) tagsMayLag(m cloud.Machine) bool {
	isNew := m.State == cloud.Building || d.lastSeen.isUnlisted(m.ID, longestSearchLag)
	return m.Marks.GroupID == "" && isNew && !isEnding(m)
}

// listGroup reads the instances that have the group's tag or one of the query's IDs.
func (d *Driver) listGroup(ctx context.Context, query cloud.Query, found machineSet) error {
	if query.Group == "" {
		return d.listIDs(ctx, query, found)
	}
	belief, err := cloud.ReadUntilBelieved(ctx, func() (cloud.Belief, error) {
		clear(found)
		if err := d.search(ctx, found, equals("tag:"+groupTag, query.Group)); err != nil {
			return cloud.Doubted, d.listWithoutSearch(ctx, query, found, err)
		}
		// Tags can be removed, and fade from terminated instances.
		unlisted := missingFrom(found, query.IDs)
		err := d.listIDs(ctx, query, found)
		overlooked := func(id string) bool { return d.searchMustShow(found[id], query.Group) }
		return cloud.DoubtIf(slices.ContainsFunc(unlisted, overlooked)), err
	})
	if err == nil && belief == cloud.Doubted {
		return cloud.DoubtedListing("EC2")
	}
	return err
}

// searchMustShow reports whether a search for the group has no reason to lack the instance, which may be nil.
func (d *Driver) searchMustShow(m *listedMachine, group string) bool {
	if m == nil || m.launchedAt.IsZero() {
		return false
	}
	marksAreNew := time.Since(m.launchedAt) <= longestSearchLag || d.adoptions.isRecent(m.ID)
	return m.Marks.Group == group && !isEnding(m.Machine) && !marksAreNew
}

// listWithoutSearch reads what it can after the search for the group has failed. It always returns an error.
func (d *Driver) listWithoutSearch(ctx context.Context, query cloud.Query, found machineSet, searchErr error) error {
	if !isZoneOutage(searchErr) {
		return searchErr
	}

	unread, err := d.describeByZone(ctx, query, shortPatience, found)
	if err != nil {
		return err
	}
	if len(unread) > 0 {
		return partialListing(unread)
	}
	// Every ID was read, but only a search can show that the group has no other machines.
	return &cloud.PartialListing{
		Err: fmt.Errorf("EC2 cannot search for instances by tag, as happens while a zone is down: %w", searchErr),
	}
}

// listIDs reads those of the query's instances that are not yet in found. Any
// that a search does not show are asked for by name.
func (d *Driver) listIDs(ctx context.Context, query cloud.Query, found findings) error {
	searchErr := searchByID(ctx, d.search, missingFrom(found, query.IDs), found)
	if searchErr != nil && !isZoneOutage(searchErr) {
		return searchErr
	}

	unread, err := d.describeByZone(ctx, query, shortPatience, found)
	if err != nil || len(unread) == 0 {
		return err
	}
	return partialListing(unread)
}

// searchByID makes as many searches as the IDs need, and stops at the first that fails.
func searchByID(
	ctx context.Context, search func(context.Context, findings, ...types.Filter) error, ids []string, found findings,
) error {
	for chunk := range slices.Chunk(ids, maxFilterValues) {
		if err := search(ctx, found, equals("instance-id", chunk...)); err != nil {
			return err
		}
	}
	return nil
}

// poll reads the query's instances, with searches alone if all is well. It waits
// only if some cannot be read and no zone outage is known to explain that.
func (d *Driver) poll(ctx context.Context, query cloud.Query, found machineSet) error {
	// A search by tag takes fewer calls for many instances, but it also reads those that are not awaited.
	searchesByID := len(query.IDs) <= max(maxFilterValues, d.lastSeen.count()/2)
	var err error
	if searchesByID {
		err = searchByID(ctx, d.searchOnce, query.IDs, found)
	} else {
		err = d.searchOnce(ctx, found, equals("tag:"+groupTag, query.Group))
	}
	switch {
	case cloud.MayPass(err) && !cloud.IsFinal(err):
		tflog.Debug(ctx, "the search failed; naming the instances instead",
			map[string]any{"error": cloud.LogText(ctx, err)})
	case err != nil:
		return err
	case searchesByID:
		// A search often lacks a new instance, and the next poll is soon enough for that.
		query.IDs = cloud.Keep(query.IDs, func(id string) bool { return !d.lastSeen.isUnlisted(id, usualLag) })
	}

	unread, err := d.describeByZone(ctx, query, 0, found)
	if err != nil || len(unread) == 0 {
		return err
	}
	if d.outage.isOngoing() {
		if err := d.pingAPI(ctx); err == nil {
			return partialListing(unread)
		}
	}
	return d.listIDs(ctx, query, found)
}

// partialListing is the error for one or more zones that could not be read.
func partialListing(unread []unreadZone) *cloud.PartialListing {
	var ids, names []string
	for _, zone := range unread {
		ids = append(ids, zone.ids...)
		names = append(names, cmp.Or(zone.name, "an unknown zone"))
	}
	slices.Sort(ids)
	return &cloud.PartialListing{
		Unread: ids,
		Err:    fmt.Errorf("EC2 cannot read the instances in %s: %w", strings.Join(names, " and "), unread[0].err),
	}
}
