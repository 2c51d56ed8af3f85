package cloudtest

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/constraints"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

func testAccount(s *suite) {
	first, err := s.driver.Account(s.Context())
	s.must(err)
	second, err := s.freshDriver().Account(s.Context())
	s.must(err)
	if first == "" || first != second {
		s.Errorf("two drivers name the account %q and %q", first, second)
	}
}

func testSurvey(s *suite) {
	bad := s.Spec
	bad.Constraints.ImageID = "no-such-image"
	survey, err := s.driver.Survey(s.Context(), cloud.SurveyRequest{Specs: []cloud.Spec{s.Spec, bad}})
	s.must(err)
	byName := func(a, b cloud.Zone) int { return strings.Compare(a.Name, b.Name) }
	if len(survey.Zones) == 0 || !slices.IsSortedFunc(survey.Zones, byName) {
		s.Errorf("the zones are %+v; want some, sorted by name", survey.Zones)
	}
	if survey.ListsHosts && survey.FreeStatus == "" {
		s.Error("the survey lists hosts, and has no word for a free one")
	}
	if limit := s.driver.BootLimit(); limit <= 0 {
		s.Errorf("the boot limit is %s", limit)
	}
	if survey.Unfit != nil && len(survey.Unfit) != 2 {
		s.Errorf("Unfit has %d entries for 2 specs", len(survey.Unfit))
	}
}

func testCheck(s *suite) {
	s.must(s.driver.Check(s.Context(), s.Spec))
	s.must(s.driver.Check(s.Context(), cloud.Spec{ZonesOnly: true}))

	for key, spoil := range map[constraints.Key]func(*constraints.Value){
		constraints.ImageID:        func(v *constraints.Value) { v.ImageID = "no-such-image" },
		constraints.Tags:           func(v *constraints.Value) { v.Tags.Include = []string{"no-such-tag"} },
		constraints.Spaces:         func(v *constraints.Value) { v.Spaces.Include = []string{"no-such-space"} },
		constraints.VirtType:       func(v *constraints.Value) { v.VirtType = "no-such-kind" },
		constraints.RootDiskSource: func(v *constraints.Value) { v.RootDiskSource = "no-such-source" },
		constraints.InstanceType: func(v *constraints.Value) {
			v.InstanceType = "no.such-type"
			v.Cores = 0
			v.MemMiB = 0
		},
	} {
		spec := s.Spec
		spoil(&spec.Constraints)
		err := s.driver.Check(s.Context(), spec)
		if cloud.KindOf(err) != cloud.Invalid || cloud.FieldOf(err) != cloud.Field(key) {
			s.Errorf("Check with a bad %s gave %q (%s, field %q)", key, err, cloud.KindOf(err), cloud.FieldOf(err))
		}
	}

	s.must(s.driver.CheckLabels(cloud.Labels{"team": "a b"}))
	if err := s.driver.CheckLabels(cloud.Labels{strings.Repeat("k", 300): "v"}); cloud.KindOf(err) != cloud.Invalid {
		s.Errorf("CheckLabels with a key of 300 characters gave %v", err)
	}
}

func testLifecycle(s *suite) {
	requests := s.requests(s.group, s.group+"-0", "db/1", strings.Repeat("K", cloud.MaxKeyLength))
	requests[1].Marks.Trigger = "0123abcd"
	for i := range requests {
		requests[i].Labels = cloud.Labels{"team": "a b&c=d*", "old": "1"}
	}
	machines := s.boot(requests)

	// A later run, with no state, finds everything by the name.
	found := s.list(s.Context(), s.freshDriver(), cloud.Query{Group: s.group})
	if len(found) != len(requests) {
		s.Errorf("listing by name found %d machines; want %d", len(found), len(requests))
	}
	survey, err := s.driver.Survey(s.Context(), cloud.SurveyRequest{Census: true})
	s.must(err)
	for i, req := range requests {
		m := found[machines[i].ID]
		isOnAnotherHost := req.Host != "" && m.ID != req.Host
		if m.Marks != req.Marks || m.Zone != req.Zone || isOnAnotherHost {
			s.Errorf("asked for %+v in %s on %q; got %+v", req.Marks, req.Zone, req.Host, m)
		}
		if m.Hostname == "" || m.PrivateIP == "" || survey.Census[m.ID] != req.Zone {
			s.Errorf("%s has hostname %q, address %q and zone %q in the census",
				m.ID, m.Hostname, m.PrivateIP, survey.Census[m.ID])
		}
		if m.Labels["team"] != req.Labels["team"] || m.Labels["old"] != "1" {
			s.Errorf("%s has labels %v; want %v", m.ID, m.Labels, req.Labels)
		}
	}

	set := cloud.Labels{"team": "c", "new": "2"}
	for _, err := range s.driver.Relabel(s.Context(), machines[:2], set, []string{"old", "absent"}) {
		s.must(err)
	}
	s.await(s.Context(), "the new labels", cloud.Query{Group: s.group}, func(listed map[string]cloud.Machine) bool {
		for i, before := range machines {
			want := maps.Clone(before.Labels)
			after := listed[before.ID]
			if i < 2 {
				want["team"] = "c"
				want["new"] = "2"
				delete(want, "old")
			}
			if !maps.Equal(after.Labels, want) || after.Marks != before.Marks {
				return false
			}
		}
		return true
	})

	s.destroy(s.Context(), s.group, ids(machines))
	for _, err := range s.driver.Delete(s.Context(), sim.Deletions(machines...), nil) {
		if err != nil {
			s.Errorf("deleting a machine that is gone: %v", err)
		}
	}
}

func testAttachments(s *suite) {
	m := s.boot(s.requests(s.group, "0"))[0]
	if again := s.attach(m); !slices.Equal(again.Attachments, m.Attachments) {
		s.Errorf("repeating Attach changed the attachments from %v to %v", m.Attachments, again.Attachments)
	}
	s.must(s.driver.Release(s.Context(), m.Marks.GroupID))
	query := cloud.Query{Group: s.group, IDs: []string{m.ID}}
	after := s.list(s.Context(), s.freshDriver(), query)[m.ID]
	if after.PublicIP != m.PublicIP || !slices.Equal(after.Attachments, m.Attachments) {
		s.Errorf("after Release, a running machine is %+v; want it as it was, %+v", after, m)
	}
}

func testNamesakes(s *suite) {
	ours := s.boot(s.requests(s.group, "0"))[0]
	// To a filter that is blind to case, or takes "." for any character, these are the same name.
	for _, name := range []string{strings.ToLower(s.group), strings.Replace(s.group, ".", "x", 1) + "0"} {
		other := s.boot(s.requests(name, "0"))[0]
		if found := s.list(s.Context(), s.driver, cloud.Query{Group: s.group}); len(found) != 1 || found[ours.ID].ID == "" {
			s.Errorf("beside %q, listing %q found %+v", name, s.group, found)
		}
		byID := s.list(s.Context(), s.driver, cloud.Query{Group: s.group, IDs: []string{other.ID}})
		if got := byID[other.ID]; got.Marks != other.Marks {
			s.Errorf("asked for by ID, another group's machine came back as %+v; want its own marks", got)
		}
	}
}

func testCancelled(s *suite) {
	requests := s.requests(s.group, "0", "1")
	ctx, cancel := context.WithCancel(s.Context())
	cancel()
	machines, errs := s.launch(ctx, requests)
	for i, err := range errs {
		if err == nil || cloud.KindOf(err) == cloud.Unsettled || machines[i].ID != "" {
			s.Errorf("a cancelled launch gave %+v, %v; want a settled error", machines[i], err)
		}
	}
	if found := s.list(s.Context(), s.driver, cloud.Query{Group: s.group}); len(found) > 0 {
		s.Errorf("a cancelled launch built %+v", found)
	}
}
