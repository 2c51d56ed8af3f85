package acceptance

import (
	"fmt"
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/testing/clitest"
)

// life is a group that goes through every change in turn.
type life struct {
	*rig
	size                      int
	labels, trigger, userData string
	group                     clitest.Group
	launches                  map[string]string // by key
}

func TestLifecycle(t *testing.T) {
	l := &life{rig: newRig(t), size: 2, labels: `{ team = "a b", old = "1" }`, trigger: "1", userData: "#cloud-config\n"}
	for _, step := range []struct {
		name string
		run  func()
	}{
		{"create", l.create}, {"grow", l.grow}, {"relabel", l.relabel}, {"repair", l.repair}, {"trigger", l.pullTrigger},
		{"roll", l.roll}, {"import", l.reimport}, {"shrink", l.shrink}, {"destroy", l.destroy},
	} {
		t.Log(step.name)
		step.run()
	}
}

// change applies, and wants new machines for exactly these keys of those that stay.
func (l *life) change(rebuilt ...string) {
	l.t.Helper()
	before := l.group
	l.group = l.declare(
		fmt.Sprintf("size = %d", l.size), "labels = "+l.labels, fmt.Sprintf("user_data = %q", l.userData),
		fmt.Sprintf("replace_triggers = { %q = %q }", l.key(0), l.trigger), "rolling_update {}",
	).converge(l.size)
	equal(l.t, "the keys with another machine", l.relaunched(), rebuilt)
	if before.ID != "" {
		equal(l.t, "the group's ID", l.group.ID, before.ID)
	}
	if target.local { // Another cloud may have too few zones, or a full one.
		equal(l.t, "the number of zones in use", len(l.zonesInUse()), l.size)
	}
}

// relaunched lists the keys whose machine is not the one at the last call. IDs
// would not tell, since MAAS may deploy the same host again.
func (l *life) relaunched() (keys []string) {
	before := l.launches
	seen := l.machines()
	l.launches = map[string]string{}
	for _, key := range l.group.Keys("") {
		id := l.group.Machines[key].ID
		l.launches[key] = id + " " + seen[id].labels["zoned-serial"]
		if before[key] != "" && before[key] != l.launches[key] {
			keys = append(keys, key)
		}
	}
	return keys
}

func (l *life) zonesInUse() map[string]bool {
	zones := map[string]bool{}
	for _, m := range l.group.Machines {
		zones[m.Zone] = true
	}
	return zones
}

func (l *life) create() {
	l.change()
	l.wantLabels(map[string]string{"team": "a b", "old": "1"})
	l.WantEmptyPlan()
}

func (l *life) grow() {
	l.size = 3
	l.change()
}

func (l *life) relabel() {
	l.labels = `{ team = "c", new = "2" }`
	l.change()
	l.wantLabels(map[string]string{"team": "c", "new": "2", "old": ""})
}

func (l *life) repair() {
	l.deleteBehindItsBack(l.group.Machines[l.key(1)].ID)
	l.change(l.key(1))
	l.wantLabels(map[string]string{"team": "c"})
}

func (l *life) pullTrigger() {
	l.trigger = "2"
	l.change(l.key(0))
}

func (l *life) roll() {
	l.userData += "final_message: rolled\n"
	l.change(l.key(0), l.key(1), l.key(2))
	l.WantEmptyPlan()
}

func (l *life) reimport() {
	l.loseState()
	l.apply().WantExit(1).Want("import")
	l.run("import", address, l.name).WantExit(0)
	l.change()
	l.WantEmptyPlan()
}

func (l *life) shrink() {
	l.size = 1
	l.change()
}
