package provision

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/schedule"
)

// This file and check.go have all that only reads the cloud. Every change goes through the loop.

// settleTime is how long a launch whose outcome is unknown is given to show up,
// before anything is built in its place or the group is declared gone.
const settleTime = 10 * time.Second

// Refreshed is the outcome of Refresh.
type Refreshed struct {
	State group.State
	// Namesakes bear the group's name but not its ID, and are left alone.
	Namesakes []cloud.Machine
	// Successors has those of them that seem to have replaced the group.
	Successors []cloud.Machine
	// HalfAdopted bear the marks of an adoption that did not finish, and are not the group's.
	HalfAdopted []cloud.Machine
	// Incomplete says why part of the cloud could not be read. Unreadable has the
	// group's machines there, which the state keeps as they were.
	Incomplete error
	Unreadable []group.Record
	// SurveyErr says why the state still has its old snapshot.
	SurveyErr error
	// Unregistered lists the running members that some load balancer lacks. TargetsErr says why that is not known.
	Unregistered []string
	TargetsErr   error
	// LostAddresses lists the kept addresses that have gone. BelongingsErr says why some volumes or
	// addresses are as the state had them.
	LostAddresses []group.KeptAddress
	BelongingsErr error
}

// Refresh reads the group and takes a new snapshot for d. It changes nothing.
func (p *Provisioner) Refresh(ctx context.Context, d group.Desired, s group.State) (Refreshed, error) {
	s = s.Clone()
	var out Refreshed
	var inventory schedule.Inventory
	var listing group.Listing
	request := zonesRequest(d, s)
	query := s.BelongingsQuery(d, cloud.NotAsked)
	reads, readCtx := errgroup.WithContext(ctx)
	reads.Go(func() (err error) {
		listing, err = p.open(readCtx, &s, usualSearch)
		return err
	})
	reads.Go(func() error {
		inventory, out.SurveyErr = p.takeInventory(readCtx, request)
		return nil
	})
	var belongings belongingsRead
	reads.Go(func() error {
		belongings, out.BelongingsErr = p.listBelongings(readCtx, query)
		return nil
	})
	if err := reads.Wait(); err != nil {
		return Refreshed{}, err
	}

	if out.SurveyErr == nil {
		if inventory.ListsHosts {
			inventory = inventory.WithHostsOf(s.Snapshot)
		}
		s.TakeSnapshot(d, inventory)
		s.AcceptZones(d.NamedZones, inventory.Zones)
	}
	out.State = group.Observe(s, listing)
	if out.SurveyErr != nil {
		out.State.KeepZoneNames(s)
	}
	out.State.EndTrials(d)
	out.State.BeginUnsavedTrials(d, s)
	out.State.DoubtFoundMachines(d, s)
	out.State.ConfirmUnchanged(d)
	out.State.ObserveBelongings(d, out.State.Keys(), belongings.BelongingsList)
	out.LostAddresses = out.State.ConcludeRefresh(d, s)
	out.State.RetainOwed = len(out.State.ToRetain(listing)) > 0
	out.BelongingsErr = cmp.Or(out.BelongingsErr, belongings.incomplete)
	out.Unregistered, out.TargetsErr = p.refreshTargets(ctx, &out.State, listing)
	out.Namesakes = listing.Namesakes(s.Name, s.ID)
	out.Successors = listing.Successors(s)
	out.HalfAdopted = out.State.HalfAdopted(listing)
	out.Incomplete = listing.Incomplete
	out.Unreadable = listing.Unreadable(s)
	if inventory.ListsHosts {
		out.SurveyErr = p.refreshHosts(ctx, d, &out.State)
	}
	return out, nil
}

// Namesakes lists the machines that would make Create refuse the name.
func (p *Provisioner) Namesakes(ctx context.Context, name string) ([]cloud.Machine, error) {
	listing, err := p.list(ctx, name, nil)
	return listing.Namesakes(name, ""), cmp.Or(err, listing.Incomplete)
}

// Import rebuilds a group's state from the marks on its machines. id may be
// empty, unless several groups bear the name.
func (p *Provisioner) Import(ctx context.Context, name, id string) (group.State, error) {
	s := group.State{Name: name, ID: id}
	listing, err := p.open(ctx, &s, thoroughSearch)
	if err := cmp.Or(err, listing.Incomplete); err != nil {
		return s, err
	}
	found := listing.Namesakes(name, "")
	if len(found) == 0 {
		return s, fmt.Errorf("no machine in %s is marked as of a group named %q", s.Account, name)
	}
	s.ID, err = chooseGroupID(name, id, found)
	if err != nil {
		return s, err
	}
	belongings, err := p.listBelongings(ctx, s.BelongingsQuery(group.Desired{}, cloud.AskedInCase))
	if err := cmp.Or(err, belongings.incomplete); err != nil {
		return s, err
	}

	s.AcceptAdoptees(listing)
	s = group.Observe(s, listing)
	s.ObserveBelongings(group.Desired{}, s.Keys(), belongings.BelongingsList)
	s.ImportAddresses()
	s.MarkImported()
	return s, nil
}

// chooseGroupID picks the group to import among those that the machines belong to.
func chooseGroupID(name, asked string, machines []cloud.Machine) (string, error) {
	var ids []string
	for _, m := range machines {
		if m.Marks.GroupID != "" && !slices.Contains(ids, m.Marks.GroupID) {
			ids = append(ids, m.Marks.GroupID)
		}
	}
	switch {
	case slices.Contains(ids, asked):
		return asked, nil
	case asked != "":
		return "", fmt.Errorf("no group named %q has the ID %q; the IDs are: %s", name, asked, cloud.Choices(ids))
	case len(ids) > 1:
		return "", fmt.Errorf("several groups are named %q; import %s/ID, with one of: %s",
			name, name, cloud.Choices(ids))
	case len(ids) == 1:
		return ids[0], nil
	default:
		return newGroupID(), nil
	}
}

// Account names the account that the credentials are for.
func (p *Provisioner) Account(ctx context.Context) (string, error) { return p.driver.Account(ctx) }

// searchDepth says how hard a listing looks for machines that the state lacks.
type searchDepth int

const (
	usualSearch searchDepth = iota
	// thoroughSearch also finds every machine that is half adopted, which some clouds make costly.
	thoroughSearch
)

// open lists the group, makes sure that the credentials are for its account, and
// records the account in s. Finding the group's own machines proves that an
// account under a new address is the same one, and an empty group has nothing to lose.
func (p *Provisioner) open(ctx context.Context, s *group.State, depth searchDepth) (group.Listing, error) {
	if err := awaitSettling(ctx, *s); err != nil {
		return group.Listing{}, err
	}
	query := newQuery(s.Name, s.Machines())
	query.Thorough = depth == thoroughSearch
	var account string
	var read group.Read
	reads, readCtx := errgroup.WithContext(ctx)
	reads.Go(func() (err error) {
		account, err = p.driver.Account(readCtx)
		return err
	})
	reads.Go(func() (err error) {
		read, err = p.read(readCtx, query)
		return err
	})
	if err := reads.Wait(); err != nil {
		return group.Listing{}, err
	}
	listing := group.NewListing(read)
	accountDiffers := s.Account != "" && s.Account != account
	isOurs := func(m cloud.Machine) bool { return m.Marks.GroupID == s.ID }
	if accountDiffers && !s.HasNothingInTheCloud() && !slices.ContainsFunc(listing.Machines, isOurs) {
		return group.Listing{}, &WrongAccount{Group: s.Account, Credentials: account}
	}
	s.Account = account
	s.Unsettled = time.Time{}
	return listing, nil
}

// awaitSettling gives a launch whose outcome is unknown its settleTime.
func awaitSettling(ctx context.Context, s group.State) error {
	return cloud.Sleep(ctx, min(settleTime, time.Until(s.Unsettled.Add(settleTime))))
}

// list reads all the machines that bear the name, and the known ones whatever they bear.
func (p *Provisioner) list(ctx context.Context, name string, known []group.Record) (group.Listing, error) {
	read, err := p.read(ctx, newQuery(name, known))
	return group.NewListing(read), err
}

// poll reads the awaited machines.
func (p *Provisioner) poll(ctx context.Context, name string, awaited []group.Record) (group.Poll, error) {
	query := newQuery(name, awaited)
	query.Poll = true
	read, err := p.read(ctx, query)
	return group.NewPoll(read), err
}

func newQuery(name string, machines []group.Record) cloud.Query {
	query := cloud.Query{Group: name, Zones: make(map[string]string, len(machines))}
	for _, machine := range machines {
		query.IDs = append(query.IDs, machine.ID)
		query.Zones[machine.ID] = machine.Zone
	}
	slices.Sort(query.IDs)
	query.IDs = slices.Compact(query.IDs)
	return query
}

// read returns no error for an answer that lacks only part of the cloud.
func (p *Provisioner) read(ctx context.Context, query cloud.Query) (group.Read, error) {
	began := time.Now()
	machines, err := p.driver.List(ctx, query)
	read := group.Read{At: began, Asked: query.IDs, Machines: machines}
	if partial, ok := errors.AsType[*cloud.PartialListing](err); ok {
		read.Incomplete = partial
		read.Unread = partial.Unread
		return read, nil
	}
	if err != nil {
		return group.Read{}, err
	}
	return read, nil
}
