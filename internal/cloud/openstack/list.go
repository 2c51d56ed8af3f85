package openstack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// clockMargin allows for the cloud's clock being behind ours. If it is further
// behind, servers are missed in a list of changes and are read one by one.
const clockMargin = time.Minute

// mostBystanders is how many servers a poll may list that it does not wait for.
const mostBystanders = 200

// List implements cloud.Driver. A list proves nothing by what it lacks, since Nova
// silently leaves out the servers of a cell that is down. A server is Gone only
// if Nova shows it as DELETED or answers 404 for its ID.
//
// A cell that is down comes to light only through the query's IDs. If none of them
// is in it, the listing lacks that cell's servers and is not reported as partial.
func (d *Driver) List(ctx context.Context, query cloud.Query) ([]cloud.Machine, error) {
	s, belief, err := d.searchUntilBelieved(ctx, query)
	if err != nil {
		return nil, err
	}
	if !query.Poll {
		if err := d.confirmFloatingIPs(ctx, slices.Collect(maps.Values(s.found))); err != nil {
			return nil, err
		}
	}
	if err := d.noteFenced(ctx, s.found); err != nil {
		return nil, err
	}
	machines := make([]cloud.Machine, 0, len(s.found))
	for _, id := range slices.Sorted(maps.Keys(s.found)) {
		machines = append(machines, d.machine(s.found[id]))
	}
	if len(s.unread) > 0 {
		return machines, s.partialListing()
	}
	if belief == cloud.Doubted {
		return machines, cloud.DoubtedListing("Nova")
	}
	return machines, nil
}

// searchUntilBelieved returns the last of its searches.
func (d *Driver) searchUntilBelieved(ctx context.Context, query cloud.Query) (*search, cloud.Belief, error) {
	var s *search
	belief, err := cloud.ReadUntilBelieved(ctx, func() (cloud.Belief, error) {
		s = &search{
			driver:    d,
			query:     query,
			found:     map[string]server{},
			unread:    map[string]bool{},
			downZones: map[string]bool{},
		}
		return s.run(ctx)
	})
	return s, belief, err
}

// search is one reading of a query, and what it has learnt so far.
type search struct {
	driver *Driver
	query  cloud.Query

	mu        sync.Mutex        // guards the maps while servers are read by ID
	found     map[string]server // by ID
	unread    map[string]bool   // the IDs of servers whose cell is down
	downZones map[string]bool   // the zones of those servers, where the query gives them
}

// run tries the ways of reading that cover many servers in one call, and then
// reads the rest one by one. The belief is about the list of the group, which a poll does not rely on.
func (s *search) run(ctx context.Context) (cloud.Belief, error) {
	ids := s.query.IDs
	awaitsOnlyRemovals := s.query.Poll && len(ids) > 0 && len(s.deletedAmong(ids)) == len(ids)
	if !awaitsOnlyRemovals {
		if err := s.addListed(ctx); err != nil {
			return cloud.Doubted, err
		}
	}
	unlisted := s.missing()
	if deleted := s.deletedAmong(unlisted); len(deleted) > 1 {
		if err := s.addDeleted(ctx, deleted); err != nil {
			return cloud.Doubted, err
		}
	}
	err := s.addByID(ctx, slices.Concat(s.missing(), s.failedWithoutFault()))
	overlooked := func(id string) bool { return s.found[id].belongsInListOf(s.query.Group) }
	return cloud.DoubtIf(!s.query.Poll && slices.ContainsFunc(unlisted, overlooked)), err
}

// missing returns the query's IDs that have not been found, each once.
func (s *search) missing() []string {
	missing := cloud.Keep(s.query.IDs, func(id string) bool {
		_, found := s.found[id]
		return id != "" && !found
	})
	slices.Sort(missing)
	return slices.Compact(missing)
}

// deletedAmong returns the IDs of the servers that this driver has deleted.
func (s *search) deletedAmong(ids []string) []string {
	return cloud.Keep(ids, func(id string) bool { return s.driver.notes.get(id).deleted() })
}

// failedWithoutFault returns the IDs of failed servers whose fault is still to be
// fetched. Lists leave out the fault of a server that found no host.
func (s *search) failedWithoutFault() []string {
	var ids []string
	for id, found := range s.found {
		n := s.driver.notes.get(id)
		if found.state(n) == cloud.Failed && found.Fault == nil && n.fault == nil {
			ids = append(ids, id)
		}
	}
	return ids
}

// addListed lists the group or, for a poll, as little of it as will do.
func (s *search) addListed(ctx context.Context) error {
	since, canNarrow := s.pollWindow()
	if !canNarrow {
		return s.addGroup(ctx, url.Values{})
	}
	err := s.addGroup(ctx, changesSince(since))
	missing := s.missing()
	if err != nil || len(missing)-len(s.deletedAmong(missing)) <= mostSingleReads {
		return err
	}
	return s.addGroup(ctx, url.Values{})
}

// pollWindow returns a time since which all but a few of the awaited servers have changed. That is
// worth using only if a list of the group may show many others.
func (s *search) pollWindow() (since time.Time, canNarrow bool) {
	ids := s.query.IDs
	if !s.query.Poll || len(ids) == 0 || s.driver.notes.count()-len(ids) <= mostBystanders {
		return time.Time{}, false
	}
	since = time.Now()
	unchanged := 0
	for _, id := range ids {
		n := s.driver.notes.get(id)
		changedAt := cmp.Or(n.deletedAt, n.createdAt)
		if changedAt.IsZero() {
			unchanged++
		} else if changedAt.Before(since) {
			since = changedAt
		}
	}
	return since, unchanged <= mostSingleReads
}

func changesSince(since time.Time) url.Values {
	return url.Values{"changes-since": {since.Add(-clockMargin).UTC().Format(time.RFC3339)}}
}

// addGroup lists the servers that have the group's tag and pass the filter. It checks their marks
// as well, because Nova silently drops a filter by tag if a proxy strips the microversion.
func (s *search) addGroup(ctx context.Context, filter url.Values) error {
	group := s.query.Group
	filter.Set("tags", groupTag(group))
	servers, err := s.driver.listServers(ctx, filter)
	if err != nil {
		return err
	}
	asked := cloud.SetOf(s.query.IDs)
	for _, listed := range servers {
		inGroup := group != "" && listed.marks().Group == group
		// A list of changes also has the servers that are deleted, which no other list does.
		isDeleted := listed.Status == statusDeleted || listed.Status == statusSoftDeleted
		isUnwanted := isDeleted && filter.Has("changes-since")
		if asked[listed.ID] || (inGroup && !isUnwanted) {
			s.found[listed.ID] = listed
		}
	}
	return nil
}

// addDeleted learns in one call what became of servers that this driver deleted.
// Only a list of changes shows deleted servers. They have lost their tags by then,
// so it is narrowed by name, which Nova takes as a regular expression, unless some were adopted.
func (s *search) addDeleted(ctx context.Context, ids []string) error {
	since := time.Now()
	for _, id := range ids {
		if at := s.driver.notes.get(id).deletedAt; at.Before(since) {
			since = at
		}
	}
	filter := changesSince(since)
	if !slices.ContainsFunc(ids, func(id string) bool { return s.driver.notes.get(id).adopted }) {
		filter.Set("name", "^"+regexp.QuoteMeta(s.query.Group))
	}
	servers, err := s.driver.listServers(ctx, filter)
	if err != nil {
		return err
	}
	asked := cloud.SetOf(ids)
	for _, listed := range servers {
		if asked[listed.ID] {
			s.found[listed.ID] = listed
		}
	}
	return nil
}

func (s *search) addByID(ctx context.Context, ids []string) error {
	workers, ctx := errgroup.WithContext(ctx)
	workers.SetLimit(batchWidth)
	for _, id := range ids {
		workers.Go(func() error { return s.addOne(ctx, id) })
	}
	return workers.Wait()
}

func (s *search) addOne(ctx context.Context, id string) error {
	if s.presumedUnreadable(id) {
		s.recordUnread(id)
		return nil
	}
	read, err := s.driver.getServer(ctx, id)
	switch {
	case errors.Is(err, errCellDown):
		s.recordUnread(id)
	case err != nil:
		return err
	default:
		s.recordFound(read)
	}
	return nil
}

// presumedUnreadable saves asking for every server of a cell that is down, where
// each request may wait for a database to time out. It holds for a server that no
// list showed, in a zone where another has proved unreadable. One that this driver
// deleted is still asked for, since lists have another reason to lack it.
func (s *search) presumedUnreadable(id string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, listed := s.found[id]
	return !listed && s.downZones[s.query.Zones[id]] && !s.driver.notes.get(id).deleted()
}

func (s *search) recordFound(read server) {
	s.driver.notes.update(read.ID, func(n *note) { n.fault = cmp.Or(read.Fault, n.fault) })
	s.mu.Lock()
	defer s.mu.Unlock()
	s.found[read.ID] = read
}

func (s *search) recordUnread(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.found, id)
	s.unread[id] = true
	if zone := s.query.Zones[id]; zone != "" {
		s.downZones[zone] = true
	}
}

func (s *search) partialListing() *cloud.PartialListing {
	unread := slices.Sorted(maps.Keys(s.unread))
	zones := slices.Collect(maps.Keys(s.downZones))
	where := ""
	if len(zones) == 1 {
		where = " in zone " + zones[0]
	} else if len(zones) > 1 {
		where = " in zones " + cloud.Choices(zones)
	}
	asked := cloud.SetOf(s.query.IDs)
	return &cloud.PartialListing{
		Unread: cloud.Keep(unread, func(id string) bool { return asked[id] }),
		Err: fmt.Errorf("cannot read %d of the group's servers%s, as Nova cannot reach their cell",
			len(unread), where),
	}
}
