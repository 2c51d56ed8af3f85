package constraints

import (
	"strings"
	"testing"
)

func TestMerge(t *testing.T) {
	tests := map[string]struct{ provider, group, member, want string }{
		"nothing constrains nothing": {},
		"different keys add up":      {"arch=arm64", "cores=2", "mem=1G", "arch=arm64 cores=2 mem=1G"},
		"the nearest level wins":     {"cores=8 mem=8G", "cores=4 mem=4G", "cores=2", "cores=2 mem=4G"},
		"an empty value clears": {"cores=8 tags=a", "arch=arm64 allocate-public-ip=true",
			"cores= tags= arch= allocate-public-ip=", ""},
		"a cleared key can be set again": {"root-disk=8G", "root-disk=", "root-disk=1G", "root-disk=1G"},
		"false overrides true": {"", "allocate-public-ip=true",
			"allocate-public-ip=false", "allocate-public-ip=false"},
		"tags and spaces are replaced whole": {"tags=a,^b spaces=^c", "tags=^d spaces=^e", "", "spaces=^e tags=^d"},

		"wanted zones are replaced":              {"zones=z1", "zones=z2,z3", "", "zones=z2,z3"},
		"zone exclusions are inherited":          {"zones=^pod", "cores=2", "", "cores=2 zones=^pod"},
		"zone exclusions add up":                 {"zones=^pod", "zones=^z1", "zones=^z2,^pod", "zones=^pod,^z1,^z2"},
		"naming a zone lifts its exclusion":      {"zones=^pod", "zones=pod,z1", "", "zones=pod,z1"},
		"a lifted exclusion stays lifted":        {"zones=^pod", "zones=pod,z1", "zones=^z1", "zones=^z1"},
		"an exclusion replaces wanted zones":     {"", "zones=z1,z2", "zones=^z1", "zones=^z1"},
		"naming other zones lifts no exclusion":  {"zones=^pod", "zones=z1,z2", "zones=^z1", "zones=^pod,^z1"},
		"exclusions beside wanted zones add up":  {"zones=^pod", "zones=z1,^z2", "zones=^z3", "zones=^pod,^z2,^z3"},
		"empty zones clear exclusions":           {"zones=^pod", "zones=", "", ""},
		"cleared exclusions do not add up later": {"zones=^pod", "zones=", "zones=^z1", "zones=^z1"},

		"instance-type drops cores and mem": {"cores=2 root-disk=8G", "mem=4G",
			"instance-type=big", "instance-type=big root-disk=8G"},
		"cores drop instance-type":                 {"", "instance-type=big", "cores=2", "cores=2"},
		"mem drops instance-type":                  {"", "instance-type=big", "mem=1G", "mem=1G"},
		"dropped keys do not come back":            {"cores=2", "instance-type=big", "mem=1G", "mem=1G"},
		"an empty instance-type drops nothing":     {"", "cores=2", "instance-type=", "cores=2"},
		"empty cores leave instance-type in place": {"", "instance-type=big", "cores=", "instance-type=big"},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			got := Merge(mustParse(t, tt.provider), mustParse(t, tt.group), mustParse(t, tt.member))
			if got.String() != tt.want {
				t.Errorf("got %q; want %q", got, tt.want)
			}
		})
	}
}

func TestSetsTellsAnEmptyKeyFromAMissingOne(t *testing.T) {
	layer := mustParse(t, "tags= cpu-cores=2")
	for key, want := range map[Key]bool{Tags: true, Cores: true, Zones: false} {
		if got := layer.Sets(key); got != want {
			t.Errorf("Sets(%s) = %v; want %v", key, got, want)
		}
	}
}

func TestWithReadsUnescapedTextIntoACopy(t *testing.T) {
	base := mustParse(t, "cores=2")
	layer, err := base.With(Zones, "rack 2,^rack 1")
	const want = `cores=2 zones=rack\ 2,^rack\ 1`
	if got := Merge(layer).String(); err != nil || got != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
	if base.Sets(Zones) || base.Value().String() != "cores=2" {
		t.Errorf("the original became %#v", base)
	}
}

func TestWithNamesTheKeyOfABadValue(t *testing.T) {
	if _, err := (Layer{}).With(Mem, "lots"); err == nil || !strings.HasPrefix(err.Error(), "mem: ") {
		t.Errorf("got error %v; want one that starts with the key", err)
	}
}

func TestWithImageTakesReservedCharacters(t *testing.T) {
	const name = `team=web, build\7,`
	if got := Merge(mustParse(t, "image-id=old"), Layer{}.WithImage(" "+name+"\n")).ImageID; got != name {
		t.Errorf("got %q; want %q", got, name)
	}
}
