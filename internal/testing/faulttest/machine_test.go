package faulttest

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

// markNames is where each cloud keeps the marks. They are a stored format, so the
// oracle reads them without the drivers' help.
var markNames = map[simtest.Kind]struct{ group, id, key string }{
	simtest.MAAS:      {"zoned-group", "zoned-id", "zoned-key"},
	simtest.OpenStack: {"zoned:group", "zoned:group_id", "zoned:key"},
	simtest.AWS:       {"zoned:group", "zoned:group-id", "zoned:keys:0"},
}

// machine is one launch, as the simulator has it.
type machine struct {
	sim.Machine
	groupID, key            string
	foreign, harmed, halted bool
	// ofGroup says that it is not marked as another group's. Only an oracle's census sets it.
	ofGroup bool
	// lagging says that the next read would not show it.
	lagging bool
}

func (m machine) String() string {
	return fmt.Sprintf("%s (launch %d, key %q, %s in %s)", m.ID, m.Serial, m.key, m.Phase, m.Zone)
}

// leaving says that it has been told to go, or has gone.
func (m machine) leaving() bool {
	return m.Phase == sim.Deleting || m.Phase == sim.DeleteFailed || m.Phase == sim.Gone
}

// up says that it has booted, and has neither failed nor been told to go.
func (m machine) up() bool { return m.Phase == sim.Running || m.Phase == sim.Stopped }

// sound says that it has run or is going to, and that the test has not harmed it.
func (m machine) sound() bool {
	return !m.foreign && !m.harmed && (m.Ran || (m.Phase == sim.Booting && m.Failure == ""))
}

// census returns every launch so far, oldest first. Those of the test's other groups are foreign.
func (o *oracle) census() []machine {
	all := o.launches()
	for i, m := range all {
		name := m.Meta[markNames[o.Kind].group]
		all[i].ofGroup = name == "" || name == o.name
		all[i].foreign = m.foreign || !all[i].ofGroup
	}
	return all
}

func (w *world) launches() (all []machine) {
	w.boundLag()
	marks := markNames[w.Kind]
	w.Do(func(fleet *sim.World) {
		w.noteStuck(fleet)
		for _, launch := range fleet.Machines {
			m := machine{Machine: *launch, groupID: launch.Meta[marks.id], key: launch.Meta[marks.key]}
			m.Zone = w.zoneCalled(m.Zone)
			m.harmed = w.harmed[m.Serial] || (m.Died && fleet.Deaths[m.Image].Phase == sim.Failed)
			m.halted = w.halted[m.Serial] || m.Died
			_, m.foreign = w.foreign[m.Serial]
			m.Meta = maps.Clone(m.Meta)
			m.lagging = w.EC2 != nil && !m.Seen() // This counts a read of the copy only.
			all = append(all, m)
		}
	})
	for i, m := range all {
		if w.EC2 != nil && m.Phase == sim.Failed {
			all[i].Phase = sim.Gone // EC2 has no failed state.
		}
		if w.EC2 != nil && m.key != "" {
			all[i].key = nthKey(m.key, w.EC2.Launched(m.ID).Index)
		}
	}
	return all
}

// nthKey reads the tag that instances launched together share, such as "db web-0=0a1b2c3d @3 +2x3".
func nthKey(tag string, n int) string {
	var keys []string
	var stem string // of the latest key, without the digits at its end
	for entry := range strings.FieldsSeq(tag) {
		var step, count int
		if _, err := fmt.Sscanf(entry, "+%dx%d", &step, &count); err != nil {
			key, _, _ := strings.Cut(entry, "=")
			key = strings.Replace(key, "@", stem, 1)
			stem = strings.TrimRight(key, "0123456789")
			keys = append(keys, key)
		}
		for range count {
			last, _ := strconv.Atoi(strings.TrimPrefix(keys[len(keys)-1], stem))
			keys = append(keys, stem+strconv.Itoa(last+step))
		}
	}
	return keys[n]
}

// own returns the machines that exist and that the group launched.
func (o *oracle) own() []machine {
	return slices.DeleteFunc(o.census(), func(m machine) bool { return m.foreign || m.Phase == sim.Gone })
}

// isBig says whether the machine has at least bigCores.
func (w *world) isBig(m machine) (big bool) {
	switch w.Kind {
	case simtest.MAAS:
		w.Do(func(fleet *sim.World) { big = fleet.Host(m.ID).Cores >= bigCores })
	case simtest.OpenStack:
		creation, _ := w.Nova.Created(m.ID)
		big = creation.Flavor == "large"
	case simtest.AWS:
		big = strings.HasSuffix(w.EC2.Launched(m.ID).InstanceType, "xlarge")
	}
	return big
}

// misfit says how the machine differs from what c asks of its key, or is empty.
func (w *world) misfit(m machine, c config) string {
	switch {
	case !c.allows(m.key, m.Zone):
		return "its zone is not allowed"
	case m.Image != "" && m.Image != c.image:
		return "its image is " + m.Image
	case c.wantsBig(m.key) && !w.isBig(m):
		return "it has too few cores"
	default:
		return ""
	}
}
