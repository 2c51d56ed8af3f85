package aws

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

func TestCheckLabels(t *testing.T) {
	many := cloud.Labels{}
	for i := range 41 {
		many[fmt.Sprint(i)] = ""
	}
	for text, labels := range map[string]cloud.Labels{
		"room for 40":             many,
		"must be 1 to 128":        {"": "x"},
		"128 characters long":     {strings.Repeat("k", 129): "x"},
		`"AWS:x" has a reserved`:  {"AWS:x": "x"},
		`"zoned:group" has a res`: {"zoned:group": "x"},
		"limit of 256":            {"k": strings.Repeat("v", 257)},
	} {
		wantError(t, new(Driver).CheckLabels(labels), cloud.Invalid, cloud.FieldLabels, text)
	}
	if err := new(Driver).CheckLabels(cloud.Labels{"a/b c*": strings.Repeat("é", 256), "empty": ""}); err != nil {
		t.Error(err)
	}
}

func TestRelabel(t *testing.T) {
	simulate(t, func(r *rig) {
		r.fleet.Do(func(w *sim.World) { w.LagReads = 2 })
		requests := web(3, jammy(), "z1", "z2")
		for i := range requests {
			requests[i].Labels = cloud.Labels{"old": "1", "kept": "<&> *"}
		}
		machines := r.launch(requests)

		for _, step := range []struct {
			set    cloud.Labels
			remove []string
			want   cloud.Labels
			name   string
		}{
			{cloud.Labels{"new": "", "Name": "db"}, []string{"old"}, cloud.Labels{"kept": "<&> *", "new": "", "Name": "db"}, "db"},
			{cloud.Labels{"Name": "web"}, nil, cloud.Labels{"kept": "<&> *", "new": "", "Name": "web"}, "web"},
			{nil, []string{"Name", "new"}, cloud.Labels{"kept": "<&> *"}, "web"},
			{nil, []string{groupTag}, cloud.Labels{"kept": "<&> *"}, "web"},
		} {
			r.succeed(r.driver.Relabel(r.Context(), machines, step.set, step.remove)...)
			r.wantListed(machines)
			for _, m := range r.list(cloud.Query{Group: "web"}) {
				volume := r.front.Launched(m.ID).VolumeTags
				if !maps.Equal(m.Labels, step.want) || !maps.Equal(labelsOf(volume, m.Marks), step.want) || volume[nameTag] != step.name {
					r.Fatalf("after %+v, the instance has %v and its volume %v", step, m.Labels, volume)
				}
			}
		}
	})
}

func TestRelabelFailsOnlyTheMachineAtItsLimit(t *testing.T) {
	simulate(t, func(r *rig) {
		machines := r.launch(web(4, jammy(), "z1"))
		r.change(machines[2].ID, func(m *sim.Machine) {
			for i := 0; len(m.Meta) < 50; i++ {
				m.Meta[fmt.Sprint("foreign", i)] = "x"
			}
		})
		errs := r.driver.Relabel(r.Context(), machines, cloud.Labels{"team": "ops"}, nil)
		r.wantOutcomes(errs, outcomes{"": 3, cloud.Invalid: 1})
		wantError(r, errs[2], cloud.Invalid, cloud.FieldLabels, "TagLimitExceeded")
	})
}
