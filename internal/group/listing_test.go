package group

import (
	"errors"
	"testing"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

var readAt = time.Unix(1e9, 0)

func ours(id string, state cloud.State) cloud.Machine {
	return cloud.Machine{ID: id, State: state, Marks: cloud.Marks{Group: "web", GroupID: "ours"}}
}

// listing asks for every machine of the fixture, and shows the given ones.
func (f *fixture) listing(unread []string, machines ...cloud.Machine) Listing {
	read := Read{At: readAt, Asked: f.s.MachineIDs(), Machines: machines, Unread: unread}
	if len(unread) > 0 {
		read.Incomplete = errors.New("a zone did not answer")
	}
	return NewListing(read)
}

func idsOf(machines []cloud.Machine) []string {
	var ids []string
	for _, m := range machines {
		ids = append(ids, m.ID)
	}
	return ids
}

func TestLookup(t *testing.T) {
	asked := []string{"m"}
	showing := func(state cloud.State, serial string, marks cloud.Marks) Read {
		return Read{Asked: asked, Machines: []cloud.Machine{{ID: "m", State: state, Serial: serial, Marks: marks}}}
	}
	own := cloud.Marks{Group: "web", GroupID: "ours"}
	theirs := cloud.Marks{Group: "web", GroupID: "theirs"}
	tests := map[string]struct {
		read     Read
		age      time.Duration
		evidence Evidence
		state    cloud.State
	}{
		"absent":                   {Read{Asked: asked}, LagWindow, Seen, cloud.Gone},
		"absent and new":           {Read{Asked: asked}, LagWindow - 1, NoEvidence, ""},
		"absent and not asked for": {Read{Asked: []string{"other"}}, time.Hour, NoEvidence, ""},
		"unread":                   {Read{Asked: asked, Unread: asked}, time.Hour, Unreadable, ""},
		"unread and new":           {Read{Asked: asked, Unread: asked}, 0, Unreadable, ""},
		"proved gone while new":    {showing(cloud.Gone, "", cloud.Marks{}), 0, Seen, cloud.Gone},
		"running":                  {showing(cloud.Running, "s", own), 0, Seen, cloud.Running},
		"launched again":           {showing(cloud.Running, "t", own), 0, Seen, cloud.Gone},
		"another group's":          {showing(cloud.Dying, "s", theirs), 0, Seen, cloud.Gone},
		"unmarked":                 {showing(cloud.Running, "s", cloud.Marks{}), 0, Seen, cloud.Gone},
		"unmarked and leaving":     {showing(cloud.Dying, "s", cloud.Marks{}), 0, Seen, cloud.Dying},
		"failed to leave":          {showing(cloud.Failed, "s", cloud.Marks{Group: "web"}), 0, Seen, cloud.Failed},
	}
	s := State{Name: "web", ID: "ours"}
	for name, tt := range tests {
		tt.read.At = readAt
		record := Record{ID: "m", Serial: "s", Since: readAt.Add(-tt.age)}
		lookups := map[string]func(State, Record) (cloud.Machine, Evidence){
			", in a listing": NewListing(tt.read).Lookup,
			", in a poll":    NewPoll(tt.read).Lookup,
		}
		for where, lookup := range lookups {
			m, evidence := lookup(s, record)
			equal(t, name+where, evidence, tt.evidence)
			equal(t, name+where, m.State, tt.state)
		}
	}
}

func TestObserveKeepsUnreadMachinesAsTheyWere(t *testing.T) {
	f := newFixture("accc", status(2, Stopped), status(3, Pending), spare(1, "c"))
	listing := f.listing([]string{"s1", "m3", "m2", "m1"})
	want := f.s.Clone()
	want.Put(want.Members[web(0)].Taint("m0 in a is gone: the cloud no longer lists it"))

	equal(t, "state", Observe(f.s, listing), want)
	equal(t, "the prior state", f.s.Members[web(0)].Status, Running)
	var unread []string
	for _, record := range listing.Unreadable(f.s) {
		unread = append(unread, record.ID)
	}
	sameWords(t, "unreadable", unread, "m1 m2 m3 s1")
}

func TestObserveDoesNotKeepAStoppedStrayAsASpare(t *testing.T) {
	f := newFixture("a")
	stray := ours("n", cloud.Stopped)
	stray.Marks.Key = web(0)
	s := Observe(f.s, f.listing(nil, ours("m0", cloud.Running), stray))
	equal(t, "retiring", s.Retiring, []Retiree{{Key: web(0), Machine: Record{ID: "n", Since: readAt}}})
}

func TestObserved(t *testing.T) {
	tests := []struct {
		was          Status
		seen         cloud.State
		want         Status
		keepsStrikes bool
	}{
		{Pending, cloud.Running, Running, false},
		{Running, cloud.Running, Running, true}, // The strikes are about its successor.
		{Pending, cloud.Booted, Pending, true},
		{Running, cloud.Booted, Running, true},
		{Running, cloud.Stopped, Stopped, true},
		{Running, cloud.Dying, Tainted, true},
	}
	for _, tt := range tests {
		member := newFixture("a", status(0, tt.was), struck(0, "b")).s.Members[web(0)]
		member = member.Observed(ours("m0", tt.seen), readAt)
		name := string(tt.was) + ", seen " + string(tt.seen)
		equal(t, name, member.Status, tt.want)
		equal(t, name+", keeps its strikes", len(member.Strikes) > 0, tt.keepsStrikes)
	}
}

func TestNamesakes(t *testing.T) {
	leaving := cloud.Machine{ID: "leaving", State: cloud.Dying, Marks: cloud.Marks{Group: "web", GroupID: "theirs"}}
	namesake := cloud.Machine{ID: "namesake", State: cloud.Stopped, Marks: leaving.Marks}
	listing := NewListing(Read{Machines: []cloud.Machine{ours("own", cloud.Running), leaving, namesake, {ID: "other"}}})
	sameWords(t, "of a group", idsOf(listing.Namesakes("web", "ours")), "namesake")
	sameWords(t, "of a new group", idsOf(listing.Namesakes("web", "")), "own namesake")
}

func TestFloor(t *testing.T) {
	equal(t, "unset, of several", Floor(nil, 3), 1)
	equal(t, "unset, of one", Floor(nil, 1), 0)
	equal(t, "of none", Floor(new(2), 0), 0)
	equal(t, "zero", Floor(new(0), 3), 0)
	equal(t, "set", Floor(new(3), 5), 3)
	equal(t, "the whole group", Floor(new(5), 5), 4)
}

func TestGate(t *testing.T) {
	f := newFixture("aaabbbcc", status(3, Pending), status(4, Tainted))
	listing := f.listing([]string{"m6", "m7"},
		ours("m0", cloud.Running), ours("m1", cloud.Running), ours("m2", cloud.Stopped),
		ours("m3", cloud.Running), ours("m4", cloud.Running))
	gate := NewGate(f.d, f.s, listing, []string{web(7)})
	sameWords(t, "running", gate.Running, "web-0 web-1")
	sameWords(t, "stopped", gate.Stopped, "web-2")
	sameWords(t, "pending, tainted, gone and unread", gate.Unsound, "web-3 web-4 web-5 web-6")

	for minHealthy, want := range []int{2, 1, 0, 0} {
		f.d.MinHealthy = &minHealthy
		equal(t, "may take down", NewGate(f.d, f.s, listing, nil).MayTakeDown(), want)
	}
}

func TestGateTrustsTheStateWhereAListingProvesNothing(t *testing.T) {
	f := newFixture("a", editMember(0, func(m *Member) { m.Machine.Since = readAt }))
	equal(t, "gate", NewGate(f.d, f.s, f.listing(nil), nil), Gate{Running: []string{web(0)}})
}

func TestOnlyDroppedLabelsAreRememberedAsOld(t *testing.T) {
	var s State
	s.AskLabels(cloud.Labels{"x": "1", "y": "1", "z": "1"})
	s.AskLabels(cloud.Labels{"x": "2"})
	sameWords(t, "two dropped", s.OldLabels, "y z")
	s.AskLabels(cloud.Labels{"y": "1"})
	sameWords(t, "one more dropped, and one back", s.OldLabels, "x z")
}

func TestToRelabel(t *testing.T) {
	tests := map[string]struct {
		state      cloud.State
		labels     cloud.Labels
		want       string
		labellable bool
	}{
		"as asked":         {cloud.Running, cloud.Labels{"env": ""}, "", true},
		"someone else's":   {cloud.Running, cloud.Labels{"env": "", "owner": "x"}, "", true},
		"missing":          {cloud.Stopped, nil, "m0", true},
		"of another value": {cloud.Running, cloud.Labels{"env": "x"}, "m0", true},
		"dropped":          {cloud.Running, cloud.Labels{"env": "", "old": "x"}, "m0", true},
		"building":         {cloud.Building, nil, "", false},
		"failed":           {cloud.Failed, nil, "", false},
	}
	for name, tt := range tests {
		f := newFixture("a")
		f.s.Labels = cloud.Labels{"env": ""}
		f.s.OldLabels = []string{"old"}
		m := ours("m0", tt.state)
		m.Labels = tt.labels
		listing := f.listing(nil, m)
		sameWords(t, name, idsOf(f.s.ToRelabel(listing)), tt.want)
		equal(t, name+", labellable", f.s.AllLabellable(listing), tt.labellable)
	}
}

func TestAttachmentsThatAreGivenUpAreOwedARelease(t *testing.T) {
	f := newFixture("ab")
	m := ours("m1", cloud.Stopped)
	m.Attachments = []cloud.Attachment{{Kind: cloud.PublicAddress, ID: "192.0.2.1"}}
	f.s.NoteAttachments(f.listing(nil, m))
	equal(t, "noted", f.s.Members[web(1)].Attachments, m.Attachments)
	equal(t, "still running", f.s.Count(Running), 2)

	f.s.GiveUpAttachments(web(0))
	equal(t, "owed for a member with none", f.s.ReleaseOwed, false)
	f.s.GiveUpAttachments(web(1))
	equal(t, "owed", f.s.ReleaseOwed, true)
	equal(t, "left", f.s.Members[web(1)].Attachments, nil)
}
