package group

import (
	"reflect"
	"testing"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/failover"
)

// fill gives every map, slice and pointer within v one element.
func fill(t *testing.T, v reflect.Value) {
	switch v.Kind() {
	case reflect.Struct:
		if v.Type() == reflect.TypeFor[time.Time]() {
			return
		}
		for i := range v.NumField() {
			fill(t, v.Field(i))
		}
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(t, v.Index(0))
	case reflect.Map:
		element := reflect.New(v.Type().Elem()).Elem()
		fill(t, element)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(reflect.Zero(v.Type().Key()), element)
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(t, v.Elem())
	case reflect.Interface, reflect.Func, reflect.Chan, reflect.Array:
		t.Fatalf("the state now holds a %s: teach fill and shared about it", v.Type())
	default:
	}
}

// shared lists the paths at which two equal, filled values use the same memory.
func shared(path string, a, b reflect.Value) []string {
	switch a.Kind() {
	case reflect.Struct:
		var paths []string
		for i := range a.NumField() {
			paths = append(paths, shared(path+"."+a.Type().Field(i).Name, a.Field(i), b.Field(i))...)
		}
		return paths
	case reflect.Slice, reflect.Map, reflect.Pointer:
		if a.IsNil() {
			return nil
		}
		if a.Pointer() == b.Pointer() {
			return []string{path}
		}
		return shared(path+"[]", onlyElement(a), onlyElement(b))
	default:
		return nil
	}
}

func onlyElement(v reflect.Value) reflect.Value {
	switch v.Kind() {
	case reflect.Slice:
		return v.Index(0)
	case reflect.Map:
		return v.MapIndex(v.MapKeys()[0])
	default:
		return v.Elem()
	}
}

func TestCloneSharesNothing(t *testing.T) {
	var s State
	fill(t, reflect.ValueOf(&s).Elem())
	clone := s.Clone()
	equal(t, "clone", clone, s)
	sameWords(t, "shared", shared("State", reflect.ValueOf(s), reflect.ValueOf(clone)), "")

	clone.Snapshot.Hosts[0].Tags = s.Snapshot.Hosts[0].Tags
	sameWords(t, "shared on purpose", shared("State", reflect.ValueOf(s), reflect.ValueOf(clone)),
		"State.Snapshot.Hosts[].Host.Tags")
}

func TestMemoryHasOnlyTheGivenKeysWhoseSpecIsUnchanged(t *testing.T) {
	f := newFixture("abca", struck(0, "a"), struck(1, "b"), struck(2, "c"))
	f.d.ByKey[web(1)] = testSpec("newer", "")
	f.s.FailedHosts = []string{"h"}
	equal(t, "memory", f.s.Memory(f.d, []string{web(0), web(1), web(3)}),
		failover.Memory{Strikes: map[string]failover.Strikes{web(0): {"a": 2}}, FailedHosts: []string{"h"}})
}

func TestHealthy(t *testing.T) {
	s := newFixture("abc", status(0, Stopped)).s
	equal(t, "all", s.Healthy(nil), false)
	equal(t, "two", s.Healthy(new(2)), true)
	equal(t, "three", s.Healthy(new(3)), false)
	equal(t, "more than there are", newFixture("a").s.Healthy(new(3)), true)
}

func TestHasNothingInTheCloud(t *testing.T) {
	equal(t, "only keys", newFixture("a", lost(0)).s.HasNothingInTheCloud(), true)
	equal(t, "a machine", newFixture("a").s.HasNothingInTheCloud(), false)
	equal(t, "a retiree", newFixture("", spare(0, "a")).s.HasNothingInTheCloud(), false)
	equal(t, "an unsettled launch", State{Unsettled: readAt}.HasNothingInTheCloud(), false)
	equal(t, "attachments", State{ReleaseOwed: true}.HasNothingInTheCloud(), false)
}

func TestOvertaken(t *testing.T) {
	launched := editMember(0, func(m *Member) { m.Machine.Since = readAt })
	s := newFixture("a", launched).s
	slow := Record{Zone: "b", Since: readAt.Add(time.Second)}
	equal(t, "by one launched with it", s.NewestRunning().Overtook(slow), true)
	equal(t, "by one in its zone", s.NewestRunning().Overtook(Record{Zone: "a", Since: readAt}), false)
	equal(t, "by an older one", s.NewestRunning().Overtook(Record{Zone: "b", Since: readAt.Add(time.Hour)}), false)
	equal(t, "by a pending one", newFixture("a", launched, status(0, Pending)).s.NewestRunning().Overtook(slow), false)
}

func TestAcceptZonesAddsOnlyListedNames(t *testing.T) {
	s := newFixture("").s
	s.AcceptZones([]string{"a", "typo", "id-b", "a"}, s.Snapshot.Zones)
	sameWords(t, "named zones", s.NamedZones, "a id-b")
}

func TestDropRetireeKeepsAnotherLaunchOnTheSameHost(t *testing.T) {
	other := Retiree{Machine: Record{ID: "h", Serial: "2"}}
	s := State{Retiring: []Retiree{{Machine: Record{ID: "h", Serial: "1"}}, other}}
	s.DropRetiree(Record{ID: "h", Serial: "1"})
	equal(t, "retiring", s.Retiring, []Retiree{other})
}

func TestDescribe(t *testing.T) {
	equal(t, "in full", Record{ID: "abc123", Hostname: "node7", Zone: "z3"}.Describe(), "node7 (abc123) in z3")
	equal(t, "named by its ID", Record{ID: "i-1", Hostname: "i-1"}.Describe(), "i-1")
}
