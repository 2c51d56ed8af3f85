// Package provision carries out what package group decides, through a driver:
// it launches, waits, fails over, rolls and deletes. Whatever goes wrong, the
// state that it returns accounts for every machine that it knows to exist.
package provision

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/group"
)

// settleTime is how long a launch whose outcome is unknown is given to show up,
// before anything is built in its place or the group is declared gone.
const settleTime = 10 * time.Second

// Provisioner works on the groups of one account. It is safe for concurrent use,
// and groups that share one do not race for hosts.
type Provisioner struct {
	driver cloud.Driver
	broker *broker
}

// New returns a provisioner that works through the driver.
func New(driver cloud.Driver) *Provisioner {
	return &Provisioner{driver: driver, broker: newBroker()}
}

// WrongAccount says that the credentials are not for the account that holds the
// group. Going on would make every machine look deleted.
type WrongAccount struct{ Group, Credentials string }

func (e *WrongAccount) Error() string {
	return fmt.Sprintf("the group is in %s, but the credentials are for %s", e.Group, e.Credentials)
}

// NameInUse says that machines of another group bear the name.
type NameInUse struct{ Machines []cloud.Machine }

func (e *NameInUse) Error() string {
	return fmt.Sprintf("%d machines already bear the name", len(e.Machines))
}

// ErrNameRepeated says that this provisioner was already asked to create a group of the name.
var ErrNameRepeated = errors.New("another group in this apply has the name")

// Refreshed is the outcome of Refresh.
type Refreshed struct {
	State group.State
	// Namesakes bear the group's name but not its ID, and are left alone.
	Namesakes []cloud.Machine
	// SurveyErr says why the state still has its old snapshot.
	SurveyErr error
}

// Refresh reads the group and takes a new snapshot for d. It changes nothing.
func (p *Provisioner) Refresh(ctx context.Context, d group.Desired, s group.State) (Refreshed, error) {
	var out Refreshed
	var facts group.Facts
	var listing group.Listing
	wants := d.Wants(s.Keys())
	reads, readCtx := errgroup.WithContext(ctx)
	reads.Go(func() (err error) {
		listing, err = p.open(readCtx, &s)
		return err
	})
	reads.Go(func() error {
		facts, out.SurveyErr = p.survey(readCtx, d.SurveyRequest(wants, d.Rebalance))
		return nil
	})
	if err := reads.Wait(); err != nil {
		return Refreshed{}, err
	}
	out.State, out.Namesakes = group.Observe(s, listing), group.Namesakes(s.Name, s.ID, listing)
	if out.SurveyErr == nil {
		out.State.Snapshot = facts.Snapshot(s.FailedHosts)
		out.State.AcceptZones(d.NamedZones, facts.Zones)
	}
	return out, nil
}

// Namesakes lists the machines that would make Create refuse the name.
func (p *Provisioner) Namesakes(ctx context.Context, name string) ([]cloud.Machine, error) {
	listing, err := p.list(ctx, cloud.Query{Group: name})
	return group.Namesakes(name, "", listing), err
}

// Import rebuilds a group's state from the marks on its machines. id may be
// empty, unless several groups bear the name.
func (p *Provisioner) Import(ctx context.Context, name, id string) (group.State, error) {
	s := group.State{Name: name, ID: id}
	listing, err := p.open(ctx, &s)
	if err != nil {
		return s, err
	}
	found := group.Namesakes(name, "", listing)
	var ids []string
	for _, m := range found {
		if m.Marks.GroupID != "" && !slices.Contains(ids, m.Marks.GroupID) {
			ids = append(ids, m.Marks.GroupID)
		}
	}
	switch {
	case len(found) == 0:
		return s, fmt.Errorf("no machine in %s is marked as of a group named %q", s.Account, name)
	case id != "" && !slices.Contains(ids, id):
		return s, fmt.Errorf("no group named %q has the ID %q; the IDs are: %s", name, id, cloud.Choices(ids))
	case id != "":
	case len(ids) > 1:
		return s, fmt.Errorf("several groups are named %q; import %s/ID, with one of: %s", name, name, cloud.Choices(ids))
	case len(ids) == 1:
		s.ID = ids[0]
	default:
		s.ID = newID()
	}

	s = group.Observe(s, listing)
	for key, m := range s.Members {
		// The resources that fed the triggers may have been lost with the state.
		m.Trigger = ""
		s.Members[key] = m
	}
	return s, nil
}

// Check reports the first of the wants that the cloud cannot build, and why.
func (p *Provisioner) Check(ctx context.Context, wants []group.Want) (group.Want, error) {
	for _, w := range wants {
		if err := p.driver.Check(ctx, w.Spec); err != nil {
			return w, err
		}
	}
	return group.Want{}, nil
}

// CheckLabels reports labels that the cloud would refuse. It sends no request.
func (p *Provisioner) CheckLabels(labels cloud.Labels) error { return p.driver.CheckLabels(labels) }

// Account names the account that the credentials are for.
func (p *Provisioner) Account(ctx context.Context) (string, error) { return p.driver.Account(ctx) }

// Facts surveys the cloud for the wants, busy hosts included.
func (p *Provisioner) Facts(ctx context.Context, d group.Desired, wants []group.Want) (group.Facts, error) {
	return p.survey(ctx, d.SurveyRequest(wants, true))
}

func (p *Provisioner) survey(ctx context.Context, req cloud.SurveyRequest) (group.Facts, error) {
	survey, err := p.driver.Survey(ctx, req)
	if err != nil {
		return group.Facts{}, err
	}
	return group.NewFacts(req, survey), nil
}

// open lists the group, makes sure that the credentials are for its account, and
// records the account in s. Finding the group's own machines proves that an
// account under a new address is the same one.
func (p *Provisioner) open(ctx context.Context, s *group.State) (group.Listing, error) {
	account, err := p.driver.Account(ctx)
	if err != nil {
		return group.Listing{}, err
	}
	if err := cloud.Sleep(ctx, min(settleTime, time.Until(s.Unsettled.Add(settleTime)))); err != nil {
		return group.Listing{}, err
	}
	listing, err := p.list(ctx, cloud.Query{Group: s.Name, IDs: s.MachineIDs()})
	if err != nil {
		return group.Listing{}, err
	}
	ours := func(m cloud.Machine) bool { return m.Marks.GroupID == s.ID }
	if s.Account != "" && s.Account != account && !slices.ContainsFunc(listing.Machines, ours) {
		return group.Listing{}, &WrongAccount{Group: s.Account, Credentials: account}
	}
	s.Account, s.Unsettled = account, time.Time{}
	return listing, nil
}

func (p *Provisioner) list(ctx context.Context, query cloud.Query) (group.Listing, error) {
	began := time.Now()
	machines, err := p.driver.List(ctx, query)
	return group.NewListing(machines, began), err
}

func newID() string {
	var id [8]byte
	_, _ = rand.Read(id[:]) // It never fails.
	return hex.EncodeToString(id[:])
}
