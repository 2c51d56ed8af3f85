package constraints

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// Machines carry a hash of this text, so a change here would outdate them all.
func TestStringNeverChanges(t *testing.T) {
	v := Value{
		Zones:  Filter{Include: []string{"a", "b c"}, Exclude: []string{"d"}},
		Tags:   Filter{Include: []string{"e"}},
		Spaces: Filter{Exclude: []string{"f"}},
		Arch:   "amd64", Cores: 2, MemMiB: 1536, RootDiskMiB: 2048, AllocatePublicIP: Yes,
		InstanceType: "g", ImageID: "h", InstanceRole: "i", RootDiskSource: "j", VirtType: "k",
	}
	const want = `allocate-public-ip=true arch=amd64 cores=2 image-id=h instance-role=i instance-type=g ` +
		`mem=1536M root-disk=2G root-disk-source=j spaces=^f tags=e virt-type=k zones=a,b\ c,^d`
	if got := v.String(); got != want {
		t.Errorf("got %q; want %q", got, want)
	}
}

func TestKeysListsOnlyWhatConstrains(t *testing.T) {
	got := mustParse(t, "zones=^a mem=0 tags= allocate-public-ip=false").Value().Keys()
	if want := []Key{AllocatePublicIP, Zones}; !slices.Equal(got, want) {
		t.Errorf("got %v; want %v", got, want)
	}
}

func TestWithoutZonesKeepsTheRest(t *testing.T) {
	if got := mustParse(t, "zones=a,^b tags=c").Value().WithoutZones().String(); got != "tags=c" {
		t.Errorf("got %q; want tags=c", got)
	}
}

func TestNamesListsWantedAndExcluded(t *testing.T) {
	want := []string{"b", "a"}
	if got := mustParse(t, "zones=^a,b").Value().Zones.Names(); !slices.Equal(got, want) {
		t.Errorf("got %v; want %v", got, want)
	}
}

func TestStringRoundTripsThroughParse(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := drawValue(t)
		if got := mustParse(t, want.String()).Value(); !reflect.DeepEqual(got, want) {
			t.Fatalf("%q gave %#v; want %#v", want, got, want)
		}
	})
}

func TestEverySpellingGivesTheSameString(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := drawValue(t)
		text := drawSpelling(t, want)
		if got := mustParse(t, text).Value(); got.String() != want.String() {
			t.Fatalf("%q gave %q; want %q", text, got, want)
		}
	})
}

var names = rapid.StringMatching(`[a-zA-Z0-9é]([a-z0-9 ./^_-]{0,4}[a-z0-9])?`)

func oneOf[T any](t *rapid.T, choices ...T) T { return rapid.SampledFrom(choices).Draw(t, "choice") }

func drawValue(t *rapid.T) Value {
	name := func() string { return oneOf(t, "", names.Draw(t, "name")) }
	size := func() int64 { return rapid.Int64Range(0, 1024).Draw(t, "size") << oneOf(t, 0, 9, 10, 20, 30) }
	v := Value{
		Zones: drawFilter(t), Tags: drawFilter(t), Spaces: drawFilter(t),
		Arch: oneOf(t, "", "amd64", "arm64", "s390x"), RootDiskMiB: size(), InstanceType: name(),
		ImageID: name(), InstanceRole: name(), RootDiskSource: name(), VirtType: strings.ToLower(name()),
		AllocatePublicIP: oneOf(t, Unsaid, Yes, No),
	}
	if v.InstanceType == "" {
		v.Cores = rapid.Int64Range(0, maxCores).Draw(t, "cores")
		v.MemMiB = size()
	}
	return v
}

func drawFilter(t *rapid.T) Filter {
	all := rapid.SliceOfNDistinct(names, 0, 4, rapid.ID).Draw(t, "names")
	cut := rapid.IntRange(0, len(all)).Draw(t, "wanted")
	return Filter{Include: slices.Sorted(slices.Values(all[:cut])), Exclude: slices.Sorted(slices.Values(all[cut:]))}
}

// drawSpelling writes v in one of the many ways that the grammar allows.
func drawSpelling(t *rapid.T, v Value) string {
	var text string
	for _, key := range rapid.Permutation(AllKeys()).Draw(t, "keys") {
		name := oneOf(t, string(key), strings.ToUpper(string(key)))
		if key == Cores {
			name = oneOf(t, name, "cpu-cores")
		}
		if v.Get(key) == "" {
			text += oneOf(t, "", name+"= ")
		} else {
			text += name + oneOf(t, "=", "= ", " =", " = ") + drawValueSpelling(t, v, key) + oneOf(t, " ", "\t", "\n  ", ", ")
		}
	}
	return text
}

func drawValueSpelling(t *rapid.T, v Value, key Key) string {
	text := strings.ReplaceAll(v.Get(key), " ", `\ `)
	switch key {
	case Zones, Tags, Spaces:
		items := strings.Split(text, ",")
		items = rapid.Permutation(append(items, oneOf(t, items...))).Draw(t, "items")
		return strings.Join(items, oneOf(t, ",", ", ", " , ", ",,"))
	case Mem:
		return drawSizeSpelling(t, v.MemMiB)
	case RootDisk:
		return drawSizeSpelling(t, v.RootDiskMiB)
	case Arch:
		return oneOf(t, text, strings.ToUpper(text), strings.NewReplacer("amd64", "x86_64", "arm64", "aarch64").Replace(text))
	case VirtType, AllocatePublicIP:
		return oneOf(t, text, strings.ToUpper(text))
	default:
		return text
	}
}

func drawSizeSpelling(t *rapid.T, mib int64) string {
	return oneOf(t,
		fmt.Sprint(mib)+oneOf(t, "", "M", "mb", " MiB"),
		fmt.Sprintf("%.10f", float64(mib)/1024)+oneOf(t, "G", "g", "GB", " GiB"),
	)
}
