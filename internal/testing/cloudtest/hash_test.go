package cloudtest_test

import (
	"cmp"
	"reflect"
	"slices"
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/cloud/aws"
	"github.com/zoned/terraform-provider-zoned/internal/cloud/maas"
	"github.com/zoned/terraform-provider-zoned/internal/cloud/openstack"
	"github.com/zoned/terraform-provider-zoned/internal/constraints"
)

// everyCloud has the settings of all the clouds at once, so that one spec covers every field.
type everyCloud struct {
	cloud.Spec
	MAAS      maas.Settings
	OpenStack openstack.Settings
	AWS       aws.Settings
}

func (e everyCloud) Hash() string {
	spec := e.Spec
	spec.Settings = fixedFields{fields: slices.Concat(e.MAAS.HashFields(), e.OpenStack.HashFields(), e.AWS.HashFields())}
	return spec.Hash()
}

// fixedFields is settings that serve only to be hashed.
type fixedFields struct {
	cloud.Settings
	fields []cloud.HashField
}

func (f fixedFields) HashFields() []cloud.HashField { return f.fields }

// eachSetting calls visit with a spec in which just one setting is not zero.
func eachSetting(visit func(name string, s everyCloud)) {
	var spec everyCloud
	unusual := map[string]constraints.Switch{
		".AWS.Metadata.Endpoint": constraints.No, ".AWS.Metadata.Tags": constraints.Yes,
	}
	var walk func(name string, v reflect.Value)
	walk = func(name string, v reflect.Value) {
		switch v.Kind() {
		case reflect.Struct:
			for field, value := range v.Fields() {
				walk(name+"."+field.Name, value)
			}
			return
		case reflect.Interface:
			return // Hash fills in Spec.Settings.
		case reflect.Slice:
			v.Set(reflect.MakeSlice(v.Type(), 1, 1))
			if first := v.Index(0); first.Kind() == reflect.String {
				first.SetString("x")
			} else {
				first.FieldByName("Name").SetString("x")
			}
		case reflect.Map:
			v.Set(reflect.ValueOf(map[string][]string{"x": {"x"}}))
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
	harmless := []string{
		".Spec.Constraints.Zones.Include", ".Spec.Constraints.Zones.Exclude", ".Spec.ZonesOnly",
		".Spec.Volumes", ".Spec.KeepsAddress",
		".MAAS.Erase", ".MAAS.EraseMode", ".MAAS.KeepHost", ".AWS.SubnetIDs", ".AWS.FallbackInstanceTypes",
		".AWS.TargetGroupARNs", ".OpenStack.Pools",
	}
	blank := cloud.Spec{}.Hash()
	seen := map[string]string{blank: "no setting"}
	eachSetting(func(name string, s everyCloud) {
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
		for _, options := range []aws.MetadataOptions{{Endpoint: constraints.Yes}, {Tags: constraints.No}} {
			spec := everyCloud{AWS: aws.Settings{LaunchTemplate: aws.LaunchTemplate{Name: template}}}
			before := spec.Hash()
			spec.AWS.Metadata = options
			if (spec.Hash() != before) != (template != "") {
				t.Errorf("with template %q, %+v took the hash from %s to %s", template, options, before, spec.Hash())
			}
		}
	}
}

// Machines in the field carry these hashes. Changing one would outdate them all.
func TestHashesNeverChange(t *testing.T) {
	spec := everyCloud{
		Spec: cloud.Spec{
			Constraints: constraints.Value{
				Tags:   constraints.Filter{Include: []string{"a"}, Exclude: []string{"b"}},
				Spaces: constraints.Filter{Include: []string{"c"}},
				Arch:   "amd64", Cores: 2, MemMiB: 1536, RootDiskMiB: 2048, InstanceType: "t", InstanceRole: "r",
				RootDiskSource: "gp3", VirtType: "kvm", AllocatePublicIP: constraints.Yes,
			},
			UserData: "#cloud-config\n",
		},
		MAAS: maas.Settings{Pool: "pool", HWEKernel: "hwe"},
		OpenStack: openstack.Settings{
			Networks: []string{"n2", "n1"}, SecurityGroups: []string{"s2", "s1"}, KeyPair: "key", ServerGroup: "group",
			ConfigDrive: true, VolumeType: "ssd", FloatingIPNetwork: "public",
		},
		AWS: aws.Settings{
			SecurityGroupIDs: []string{"sg"}, KeyName: "key", Spot: true,
			LaunchTemplate: aws.LaunchTemplate{ID: "lt", Name: "name", Version: "2"},
			RootVolume:     aws.RootVolume{Encrypted: true, KMSKeyID: "kms", IOPS: 3000, Throughput: 125},
			Metadata: aws.MetadataOptions{TokensOptional: true,
				Endpoint: constraints.No, HopLimit: 2, Tags: constraints.Yes},
		},
	}
	for _, image := range []string{"jammy", "Jammy", "ubuntu/jammy", "ubuntu@22.04", "ubuntu@22.04/stable"} {
		spec.Constraints.ImageID = image
		if spec.Hash() != "d07c16f9bfbf" {
			t.Errorf("with image %s the hash is %s", image, spec.Hash())
		}
	}
}
