package bundle

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
	"pgregory.net/rapid"

	"github.com/zoned/terraform-provider-zoned/internal/constraints"
)

type object = map[string]any

// drawn is a random bundle that is sound, with the machines that each application's units were meant for.
type drawn struct {
	machines, applications object
	hosts                  map[string][]string
}

func draw(t *rapid.T) drawn {
	d := drawn{machines: object{}, applications: object{}, hosts: map[string][]string{}}
	// hostAt has what "to" may name so far.
	hostAt := map[string]string{}
	for i := range rapid.IntRange(1, 8).Draw(t, "machines") {
		key := fmt.Sprint(i)
		d.machines[key] = object{"constraints": fmt.Sprint("cores=", i+1)}
		hostAt[key] = key
	}
	for i, name := range rapid.Permutation(strings.Fields("a b c d e")).Draw(t, "names") {
		places := append(sortedKeys(hostAt), "new")
		count := rapid.IntRange(0, 4).Draw(t, "units")
		to := rapid.SliceOfN(rapid.SampledFrom(places), 0, count).Draw(t, "to")
		for unit := range count {
			unitName := fmt.Sprintf("%s/%d", name, unit)
			hostAt[unitName] = unitName
			if unit < len(to) && to[unit] != "new" {
				hostAt[unitName] = hostAt[to[unit]]
			}
			d.hosts[name] = append(d.hosts[name], hostAt[unitName])
		}
		for j := range to {
			to[j] = rapid.SampledFrom([]string{"", "lxd:", "kvm:"}).Draw(t, "container") + to[j]
		}
		d.applications[name] = object{"charm": name, "num_units": count, "to": to, "constraints": fmt.Sprint("mem=", i+1)}
	}
	return d
}

func encode(t *rapid.T, document object) string {
	text, err := yaml.Marshal(document)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func (d drawn) text(t *rapid.T) string {
	return encode(t, object{"series": "jammy", "machines": d.machines, "applications": d.applications})
}

func TestEveryUnitHasAMachineAndNoneIsSpare(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := draw(t)
		want := sortedKeys(d.machines)
		for _, hosts := range d.hosts {
			want = append(want, hosts...)
		}
		slices.Sort(want)
		if got := sortedKeys(mustRead(t, d.text(t))); !slices.Equal(got, slices.Compact(want)) {
			t.Fatalf("got %v; want %v", got, want)
		}
	})
}

func TestMachinesWithTheSameApplicationsShareASpreadGroup(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := draw(t)
		groupByHosted := map[string]string{"": ""}
		for key, member := range mustRead(t, d.text(t)) {
			hosted := slices.DeleteFunc(sortedKeys(d.hosts), func(name string) bool {
				return !slices.Contains(d.hosts[name], key)
			})
			set := strings.Join(hosted, " ")
			group, isSeen := groupByHosted[set]
			if (isSeen && group != member.SpreadGroup) || (set != "" && member.SpreadGroup == "") {
				t.Fatalf("%s hosts %q and is in %q, and others that do are in %q", key, set, member.SpreadGroup, group)
			}
			groupByHosted[set] = member.SpreadGroup
		}
	})
}

func TestAnApplicationThatOnlyPairsCrossIsOneSpreadGroup(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.IntRange(3, 8).Draw(t, "size")
		machinesOf := map[string][]string{"db": strings.Split("01234567"[:size], ""), "mq": {"x", "y", "z"}}
		for i := range rapid.IntRange(1, 5).Draw(t, "pairs") {
			machinesOf[fmt.Sprint("a", i)] = []string{
				rapid.SampledFrom(machinesOf["db"]).Draw(t, "inside"),
				rapid.SampledFrom(strings.Split("uvwxyz", "")).Draw(t, "outside"),
			}
		}
		groupOf := spreadGroups(machinesOf)
		for key, group := range groupOf {
			for _, name := range []string{"db", "mq"} {
				if slices.Contains(machinesOf[name], key) != (group == name) {
					t.Fatalf("%v has the groups %v", machinesOf, groupOf)
				}
			}
		}
	})
}

func TestABundleMayBeSplitIntoOverlays(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := draw(t)
		early := object{"gone": object{"num_units": 2}}
		late := object{"gone": nil}
		for _, name := range sortedKeys(d.applications) {
			settings := d.applications[name].(object)
			moved := rapid.SampledFrom([]string{"num_units", "to", "constraints"}).Draw(t, "moved")
			stale := maps.Clone(settings)
			stale[moved] = "7"
			early[name] = stale
			late[name] = object{moved: settings[moved]}
		}
		parts := texts(
			encode(t, object{"series": "focal", "machines": object{"99": nil}, "applications": early}),
			encode(t, object{"applications": late}),
			encode(t, object{"series": "jammy", "machines": d.machines}))
		want := brief(mustRead(t, d.text(t)))
		for _, given := range [][]string{parts, {strings.Join(parts, "---\n")}} {
			if got := brief(mustRead(t, given...)); got != want {
				t.Fatalf("got  %s\nwant %s", got, want)
			}
		}
	})
}

func TestGrowingOneApplicationChangesNoOtherMachine(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := draw(t)
		name := rapid.SampledFrom(sortedKeys(d.applications)).Draw(t, "grown")
		count := len(d.hosts[name])
		before := mustRead(t, d.text(t))
		after := mustRead(t, d.text(t), fmt.Sprintf("applications: {%s: {num_units: %d}}", name, count+1))
		if _, ok := after[fmt.Sprintf("%s/%d", name, count)]; !ok || len(after) != len(before)+1 {
			t.Fatalf("%s became %s", brief(before), brief(after))
		}
		for key, was := range before {
			if now := after[key]; now.Constraints != was.Constraints || now.Image != was.Image {
				t.Fatalf("%s was %v, and is %v", key, was, now)
			}
		}
	})
}

func FuzzMembers(f *testing.F) {
	for _, name := range []string{"cluster.yaml", "converged.yaml", "overlay.yaml", "units-only.yaml"} {
		f.Add(sample(f, name), "applications: {etcd: {scale: 2, to: [lxd:new], bindings: {'': p}, charm: 'cs:xenial/e'}}")
	}
	f.Add("x: &x {num_units: 2}\nservices: {a: {<<: [*x], to: [b/1, kvm:b]}, b: *x}",
		"machines: {0: {base: ubuntu@24.04}}")
	f.Fuzz(func(t *testing.T, text, overlay string) {
		members, err := Members(rules, text, overlay)
		again, errAgain := Members(rules, text, overlay)
		if !maps.Equal(members, again) || fmt.Sprint(err) != fmt.Sprint(errAgain) {
			t.Fatalf("got %v, %v, and then %v, %v", members, err, again, errAgain)
		}
		if err != nil {
			if refusal, ok := errors.AsType[*Error](err); !ok || refusal.Overlay > 1 {
				t.Fatalf("%#v blames no argument", err)
			}
			return
		}
		if len(members) == 0 || len(members) > rules.MaxMachines {
			t.Fatalf("got %d members", len(members))
		}
		for key, member := range members {
			_, err := constraints.Parse(member.Constraints)
			if err := errors.Join(err, rules.CheckKey(key)); err != nil {
				t.Fatalf("a group would refuse %q, %v: %v", key, member, err)
			}
		}
	})
}
