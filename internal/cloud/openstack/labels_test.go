package openstack

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

func numberedLabels(n int) cloud.Labels {
	labels := cloud.Labels{}
	for i := range n {
		labels[strconv.Itoa(i)] = strings.Repeat("é", 255)
	}
	return labels
}

func TestLabelsThatNovaCannotKeep(t *testing.T) {
	for text, labels := range map[string]cloud.Labels{
		"not a valid metadata key": {"app.kubernetes.io/name": "x"},
		"provider's marks":         {"Zoned:Group": "x"},
		"more than 255":            {"k": strings.Repeat("x", 256)},
		"emoji":                    {"k": "\U0001F680"},
		"apart":                    {"Env": "a", "env": "b"},
		"never be removed":         {"..": "x"},
		"room for 119":             numberedLabels(120),
	} {
		run(t, func(r *rig) {
			equal(t, "field", wantError(t, r.CheckLabels(labels), cloud.Invalid, text).Field, cloud.FieldLabels)
			equal(t, "calls", len(r.fleet.TakeCalls()), 0)
			_, err := r.try(member(0, func(req *cloud.Request) { req.Labels = labels }))
			wantError(t, err, cloud.Invalid, text)
			r.wantServers(0)
		})
	}
}

func TestMostLabelsFitBesideEveryMark(t *testing.T) {
	run(t, func(r *rig) {
		r.finish(r.start(member(0, withFloatingIP, func(req *cloud.Request) { req.Labels, req.Marks.Trigger = numberedLabels(maxLabels), "0badcafe" })))
		equal(t, "metadata items", len(r.fleet.Machines()[0].Meta), 128)
	})
}

func TestRelabel(t *testing.T) {
	run(t, func(r *rig) {
		m := r.start(member(0, func(req *cloud.Request) { req.Labels = cloud.Labels{"Env": "old", "a b": "1", "kept": "1"} }))
		r.fleet.SetScript(sim.FirstCalls(1, sim.Mark, sim.LostReply))
		r.ok(r.Relabel(r.Context(), []cloud.Machine{m}, cloud.Labels{"env": "new"}, []string{"Env", "a b", "absent", markGroup})...)
		m.Labels = cloud.Labels{"env": "new", "kept": "1"}
		equal(t, "machine", r.look(m), m)
	})
}

func TestRelabelReportsEachMachine(t *testing.T) {
	run(t, func(r *rig) {
		machines := []cloud.Machine{r.start(member(0)), r.start(member(1)), r.start(member(2))}
		r.edit(machines[1], func(m *sim.Machine) { m.Phase = sim.Gone })
		r.edit(machines[2], func(m *sim.Machine) { m.Locked = true })
		r.fleet.Do(func(w *sim.World) { w.BootTime = time.Hour })
		errs := r.Relabel(r.Context(), append(machines, r.start(member(3))), cloud.Labels{"k": "v"}, nil)
		r.ok(errs[:2]...)
		wantError(t, errs[2], cloud.Denied, "unlock")
		wantError(t, errs[3], cloud.Transient, "vm_state building")
		equal(t, "writes", sim.Count(r.fleet.TakeCalls(), sim.Mark), 4)
	})
}
