package group

import (
	"fmt"
	"testing"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

func TestObserve(t *testing.T) {
	now := time.Unix(1e9, 0)
	machine := func(id, key string, state cloud.State) cloud.Machine {
		return cloud.Machine{ID: id, Serial: "s", Zone: "a", State: state, Marks: cloud.Marks{Group: "web", GroupID: "ours", Key: key}}
	}
	with := func(change func(*cloud.Machine)) cloud.Machine {
		m := machine("m", "0", cloud.Running)
		change(&m)
		return m
	}
	known := machine("m", "0", cloud.Running)
	type list = []cloud.Machine
	tests := map[string]struct {
		was    Status
		young  bool
		listed list
		want   string // each member's key, ID and status, then the leftovers
	}{
		"a pending machine comes up":         {Pending, false, list{known}, "0:m:running"},
		"a young machine may be unseen":      {Pending, true, nil, "0:m:pending"},
		"an old one unseen is gone":          {Running, false, nil, "0::tainted"},
		"a restart is no first boot":         {Running, false, list{machine("m", "0", cloud.Building)}, "0:m:stopped"},
		"a stale read changes nothing":       {Running, true, list{machine("m", "0", cloud.Building)}, "0:m:running"},
		"a failed machine keeps its ID":      {Running, false, list{machine("m", "0", cloud.Failed)}, "0:m:tainted"},
		"a tainted machine may recover":      {Tainted, false, list{known}, "0:m:running"},
		"another group's mark is let go":     {Running, false, list{with(func(m *cloud.Machine) { m.Marks.GroupID = "theirs" })}, "0::tainted"},
		"a host reused for another key":      {Running, false, list{with(func(m *cloud.Machine) { m.Serial, m.Marks.Key = "t", "1" })}, "0::tainted 1:m:running"},
		"a first boot in the wrong zone":     {Pending, true, list{with(func(m *cloud.Machine) { m.Zone = "b" })}, "0::tainted retiring:m"},
		"a migration is only recorded":       {Running, false, list{with(func(m *cloud.Machine) { m.Zone = "b" })}, "0:m:running"},
		"an unknown key is taken in":         {Running, false, list{known, machine("n", "1", cloud.Building)}, "0:m:running 1:n:pending"},
		"a second machine for a key":         {Running, false, list{known, machine("n", "0", cloud.Running)}, "0:m:running spare:n"},
		"a successor replaces a gone one":    {Running, false, list{machine("a", "0", cloud.Failed), machine("n", "0", cloud.Running)}, "0:n:running retiring:a"},
		"an unfinished claim is retired":     {Running, false, list{known, {ID: "n", State: cloud.Claimed, Marks: cloud.Marks{Group: "web"}}}, "0:m:running retiring:n"},
		"a match by name alone is not taken": {Running, false, list{known, {ID: "n", State: cloud.Running, Marks: cloud.Marks{Group: "web", Key: "1"}}}, "0:m:running"},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			member := Member{Key: "0", Machine: NewRecord(known, now.Add(-time.Hour)), Status: tt.was}
			if tt.young {
				member.Machine.Since = now
			}
			s := State{Name: "web", ID: "ours", Members: map[string]Member{"0": member}}
			for range 2 { // A second look must change nothing.
				s = Observe(s, NewListing(Read{At: now, Asked: s.MachineIDs(), Machines: tt.listed}))
				got := ""
				for _, key := range s.Keys() {
					got += fmt.Sprintf(" %s:%s:%s", key, s.Members[key].Machine.ID, s.Members[key].Status)
				}
				for _, left := range s.Retiring {
					got += map[bool]string{true: " spare:", false: " retiring:"}[left.Spare] + left.Machine.ID
				}
				if got[1:] != tt.want {
					t.Fatalf("got %q; want %q", got[1:], tt.want)
				}
			}
		})
	}
}
