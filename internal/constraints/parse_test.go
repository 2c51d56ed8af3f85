package constraints

import (
	"reflect"
	"strings"
	"testing"
)

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func mustParse(t failer, text string) Layer {
	t.Helper()
	layer, err := Parse(text)
	if err != nil {
		t.Fatalf("Parse(%q): %v", text, err)
	}
	return layer
}

func TestParseFillsEveryField(t *testing.T) {
	got := mustParse(t, `zones=z2,z1,^z3 tags=ssd,^gpu spaces=^dmz,db arch=arm64 cores=4 mem=8G root-disk=1T
		image-id=Ubuntu\ 24.04 instance-role=web root-disk-source=volume virt-type=kvm allocate-public-ip=false`).Value()
	want := Value{
		Zones:  Filter{Include: []string{"z1", "z2"}, Exclude: []string{"z3"}},
		Tags:   Filter{Include: []string{"ssd"}, Exclude: []string{"gpu"}},
		Spaces: Filter{Include: []string{"db"}, Exclude: []string{"dmz"}},
		Arch:   "arm64", Cores: 4, MemMiB: 8192, RootDiskMiB: 1 << 20,
		ImageID: "Ubuntu 24.04", InstanceRole: "web", RootDiskSource: "volume", VirtType: "kvm", AllocatePublicIP: No,
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v; want %#v", got, want)
	}
}

func TestParseAccepts(t *testing.T) {
	tests := map[string]struct{ text, want string }{
		"nothing":                           {" \t\n", ""},
		"any white space":                   {"\tmem=1G\r\n  cores=2\u00a0arch=amd64 ", "arch=amd64 cores=2 mem=1G"},
		"keys in any case":                  {"CORES=2 Root-Disk=1G", "cores=2 root-disk=1G"},
		"cpu-cores":                         {"cpu-cores=2", "cores=2"},
		"empty values":                      {"tags= mem= zones= arch= allocate-public-ip= image-id=", ""},
		"minimums of zero":                  {"cores=0 mem=0G root-disk=0", ""},
		"lists in any order":                {"tags=^d,b,^c,a,b", "tags=a,b,^c,^d"},
		"only exclusions":                   {"zones=^pod", "zones=^pod"},
		"names in their own case":           {"zones=a,A instance-type=M1.Big", "instance-type=M1.Big zones=A,a"},
		"slashes in names":                  {"zones=Cluster/Parent/Child", "zones=Cluster/Parent/Child"},
		"escaped spaces":                    {`zones=rack\ 1,^rack\ 2`, `zones=rack\ 1,^rack\ 2`},
		"names beyond ASCII":                {"zones=zürich", "zones=zürich"},
		"spaces around commas":              {"tags=a, b ,c , d cores=2", "cores=2 tags=a,b,c,d"},
		"spaces around equals signs":        {"cores = 4 mem= 1G arch =amd64", "arch=amd64 cores=4 mem=1G"},
		"a spaced key after an empty value": {"tags= cores = 4 zones=a, mem =1G", "cores=4 mem=1G zones=a"},
		"a space before a unit":             {"mem=8 GB root-disk=1 t", "mem=8G root-disk=1T"},
		"stray commas":                      {"tags=,a,,b, cores=2, mem=1G", "cores=2 mem=1G tags=a,b"},
		"a tag named like a key":            {"tags=a, mem", "tags=a,mem"},
		"kernel names for amd64":            {"arch=X86_64", "arch=amd64"},
		"kernel names for arm64":            {"arch=aarch64", "arch=arm64"},
		"kernel names for ppc64el":          {"arch=ppc64le", "arch=ppc64el"},
		"kernel names for i386":             {"arch=i686", "arch=i386"},
		"switches in any case":              {"allocate-public-ip=tRUE", "allocate-public-ip=true"},
		"virt-type in any case":             {"virt-type=KVM", "virt-type=kvm"},
		"instance-type with root-disk":      {"instance-type=m5.large root-disk=20G", "instance-type=m5.large root-disk=20G"},
		"instance-type with no cores":       {"instance-type=m5.large cores= mem=", "instance-type=m5.large"},
		"no cpu-power":                      {"cpu-power=0 mem=1G", "mem=1G"},
		"an empty cpu-power":                {"cpu-power= mem=1G", "mem=1G"},
		"no container":                      {"container=None mem=1G", "mem=1G"},
		"an empty container":                {"container= mem=1G", "mem=1G"},
		"the longest text":                  {"cores=1" + strings.Repeat(" ", MaxLength-7), "cores=1"},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			if got := mustParse(t, tt.text).Value().String(); got != tt.want {
				t.Errorf("Parse(%q) = %q; want %q", tt.text, got, tt.want)
			}
		})
	}
}

func TestParseRefuses(t *testing.T) {
	tests := map[string]struct{ text, want string }{
		"a bare word":           {"compute", `"compute" is not of the form key=value`},
		"a list with no commas": {"tags=a b", `"b" is not of the form key=value`},
		"an unknown key": {"zone=z1",
			`"zone" is not a constraint; the keys are allocate-public-ip, arch, cores, image-id,`},
		"cpu-power": {"cores=1 cpu-power=250",
			"cpu-power=250 is a Juju constraint that this provider cannot honour"},
		"a container": {"container=lxd",
			"container=lxd is a Juju constraint that this provider cannot honour"},
		"a term hidden behind cpu-power": {"cpu-power=0,mem=4G", "separate constraints with spaces, not commas"},
		"a Kubernetes selector":          {"tags=node.disk=ssd", "is Juju's form for a Kubernetes label"},
		"a term joined to tags":          {"tags=a,mem=4G", "separate constraints with spaces, not commas"},
		"a missing key":                  {"=4", `"" is not a constraint`},
		"a key given twice":              {"tags=a tags=b", "tags is given twice"},
		"a key given twice, one empty":   {"tags= tags=b", "tags is given twice"},
		"a key and its alias":            {"cores=2 cpu-cores=2", "cores is given twice"},
		"terms joined by a comma":        {"cores=2,mem=4G", "separate constraints with spaces, not commas"},
		"a stray backslash":              {`tags=a\b`, "may only escape a space"},
		"a lone caret":                   {"zones=a,^", `zones: "^" must be followed by the name`},
		"a double caret":                 {"tags=^^a", `tags: "^" must be followed by the name`},
		"a name wanted and excluded":     {"spaces=a,^a", `spaces: "a" is both wanted and excluded`},
		"negative cores":                 {"cores=-1", `cores: "-1" is not a whole number`},
		"fractional cores":               {"cores=1.5", "is not a whole number"},
		"too many cores":                 {"cores=1048577", "from 0 to 1048576"},
		"a bad size":                     {"root-disk=big", `root-disk: "big" is not a size`},
		"an unknown architecture":        {"arch=sparc", "use amd64, arm64"},
		"a bad switch":                   {"allocate-public-ip=maybe", "neither true nor false"},
		"instance-type with cores":       {"instance-type=m5.large cores=2", "give either instance-type, or cores and mem"},
		"instance-type with mem":         {"mem=1G instance-type=m5.large", "give either instance-type, or cores and mem"},
		"a control character":            {"tags=a\x00b", "cannot be printed"},
		"an invisible character":         {"tags=a\u200b", `"tags=a\u200b" holds a character`},
		"invalid UTF-8":                  {"tags=\xff", "cannot be printed"},
		"too long a text":                {strings.Repeat(" ", MaxLength+1), "4097 bytes long; the limit is 4096"},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			if _, err := Parse(tt.text); err == nil || !strings.Contains(err.Error(), tt.want) {
				t.Errorf("Parse(%q) gave error %v; want one with %q", tt.text, err, tt.want)
			}
		})
	}
}

func FuzzParse(f *testing.F) {
	for _, text := range []string{
		"", "tags=a,^b cores=4 mem=1.5GiB", `zones=rack\ 1, ^pod/2`, "cpu-cores = 2 root-disk=8 GB", "arch=x86_64 spaces=",
		"instance-type=m5.large virt-type=KVM allocate-public-ip=1", "image-id=a, instance-role=é root-disk-source=^",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		layer, err := Parse(text)
		if err != nil {
			if !reflect.DeepEqual(layer, Layer{}) {
				t.Fatalf("Parse(%q) failed, yet gave %#v", text, layer)
			}
			return
		}
		value := layer.Value()
		if merged := Merge(layer, layer); !reflect.DeepEqual(merged, value) {
			t.Fatalf("%q over itself is %q", value, merged)
		}
		// The canonical form can be a few bytes longer than the text, and so over the limit.
		if canonical := value.String(); len(canonical) <= MaxLength {
			if again := mustParse(t, canonical).Value(); !reflect.DeepEqual(again, value) {
				t.Fatalf("%q is %#v, but its canonical form %q is %#v", text, value, canonical, again)
			}
		}
	})
}
