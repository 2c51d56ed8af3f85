package cloud

import (
	"cmp"
	"reflect"
	"slices"
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/constraints"
)

// eachSetting calls visit with a spec in which just one setting is not zero.
func eachSetting(visit func(name string, s Spec)) {
	var spec Spec
	unusual := map[string]constraints.Switch{".AWS.Metadata.Endpoint": constraints.No, ".AWS.Metadata.Tags": constraints.Yes}
	var walk func(name string, v reflect.Value)
	walk = func(name string, v reflect.Value) {
		switch v.Kind() {
		case reflect.Struct:
			for field, value := range v.Fields() {
				walk(name+"."+field.Name, value)
			}
			return
		case reflect.Slice:
			v.Set(reflect.ValueOf([]string{"x"}))
		case reflect.String:
			v.SetString(string(cmp.Or(unusual[name], "x")))
		case reflect.Bool:
			v.SetBool(true)
		default:
			v.SetInt(1)
		}
		visit(name, spec)
		v.SetZero()
	}
	walk("", reflect.ValueOf(&spec).Elem())
}

func TestEverySettingThatShapesAMachineChangesTheHash(t *testing.T) {
	harmless := []string{".Constraints.Zones.Include", ".Constraints.Zones.Exclude", ".ZonesOnly", ".AWS.SubnetIDs", ".AWS.FallbackInstanceTypes"}
	blank := Spec{}.Hash()
	seen := map[string]string{blank: "no setting"}
	eachSetting(func(name string, s Spec) {
		if slices.Contains(harmless, name) {
			if s.Hash() != blank {
				t.Errorf("%s changes the hash", name)
			}
		} else if other, clash := seen[s.Hash()]; clash {
			t.Errorf("%s hashes like %s", name, other)
		} else {
			seen[s.Hash()] = name
		}
	})
}

func TestSpellingOutADefaultChangesTheHashOnlyOverALaunchTemplate(t *testing.T) {
	for _, template := range []string{"", "base"} {
		for _, options := range []MetadataOptions{{Endpoint: constraints.Yes}, {Tags: constraints.No}} {
			spec := Spec{AWS: AWSSettings{LaunchTemplate: LaunchTemplate{Name: template}}}
			before := spec.Hash()
			if spec.AWS.Metadata = options; (spec.Hash() != before) != (template != "") {
				t.Errorf("with template %q, %+v took the hash from %s to %s", template, options, before, spec.Hash())
			}
		}
	}
}

// Machines in the field carry these hashes. Changing one would outdate them all.
func TestHashesNeverChange(t *testing.T) {
	spec := Spec{
		Constraints: constraints.Value{
			Tags: constraints.Filter{Include: []string{"a"}, Exclude: []string{"b"}}, Spaces: constraints.Filter{Include: []string{"c"}},
			Arch: "amd64", Cores: 2, MemMiB: 1536, RootDiskMiB: 2048, InstanceType: "t", InstanceRole: "r",
			RootDiskSource: "gp3", VirtType: "kvm", AllocatePublicIP: constraints.Yes,
		},
		UserData:  "#cloud-config\n",
		MAAS:      MAASSettings{"pool", "hwe"},
		OpenStack: OpenStackSettings{[]string{"n2", "n1"}, []string{"s2", "s1"}, "key", "group", true, "ssd", "public"},
		AWS: AWSSettings{
			SecurityGroupIDs: []string{"sg"}, KeyName: "key", LaunchTemplate: LaunchTemplate{"lt", "name", "2"},
			RootVolume: RootVolume{true, "kms", 3000, 125}, Metadata: MetadataOptions{true, constraints.No, 2, constraints.Yes}, Spot: true,
		},
	}
	for _, image := range []string{"jammy", "Jammy", "ubuntu/jammy", "ubuntu@22.04", "ubuntu@22.04/stable"} {
		if spec.Constraints.ImageID = image; spec.Hash() != "d07c16f9bfbf" {
			t.Errorf("with image %s the hash is %s", image, spec.Hash())
		}
	}
}
