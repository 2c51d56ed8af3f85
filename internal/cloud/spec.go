package cloud

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"

	"github.com/zoned/terraform-provider-zoned/internal/constraints"
)

// Spec is everything that a machine is built from, its zone aside.
//
// Arguments that have a twin among the constraints arrive as that constraint:
// image as ImageID, instance_profile as InstanceRole, and root_volume's size
// and type as RootDiskMiB and RootDiskSource.
type Spec struct {
	Constraints constraints.Value // Zones is empty
	UserData    string            // plain text; never logged or quoted
	// ZonesOnly says that something else will build the machines, and only their
	// zones are in question. Check and Survey then demand no image, network or
	// subnet that the spec does not give.
	ZonesOnly bool

	MAAS      MAASSettings
	OpenStack OpenStackSettings
	AWS       AWSSettings
}

// MAASSettings is the resource's maas block.
type MAASSettings struct {
	Pool      string
	HWEKernel string
}

// OpenStackSettings is the resource's openstack block. References are names or IDs.
type OpenStackSettings struct {
	Networks          []string // in the order of the interfaces
	SecurityGroups    []string
	KeyPair           string
	ServerGroup       string
	ConfigDrive       bool
	VolumeType        string // implies booting from a volume
	FloatingIPNetwork string
}

// AWSSettings is the resource's aws block. A zero field is one the user left out.
type AWSSettings struct {
	SubnetIDs             []string
	SecurityGroupIDs      []string
	KeyName               string
	LaunchTemplate        LaunchTemplate
	RootVolume            RootVolume
	Metadata              MetadataOptions
	FallbackInstanceTypes []string // in order of preference
	Spot                  bool
}

// LaunchTemplate names an EC2 launch template by one of ID and Name.
type LaunchTemplate struct{ ID, Name, Version string }

// RootVolume is what the constraints cannot say of an EBS root volume.
type RootVolume struct {
	Encrypted  bool
	KMSKeyID   string
	IOPS       int64
	Throughput int64
}

// MetadataOptions configures EC2's instance metadata service.
type MetadataOptions struct {
	TokensOptional bool // false requires IMDSv2
	Endpoint       constraints.Switch
	HopLimit       int64
	Tags           constraints.Switch
}

// Hash is equal for specs that build the same machine. It is stored on machines,
// so it must never change for a given spec: a new field may only add a line when
// it is set. Subnets and fallback types are left out, since changing those lists
// does not make a machine that was built from them outdated.
func (s Spec) Hash() string {
	sum := sha256.New()
	add := func(name string, values ...string) {
		for _, value := range values {
			if value != "" {
				_, _ = fmt.Fprintf(sum, "%s %d %s\n", name, len(value), value)
			}
		}
	}
	flag := func(name string, on bool) {
		if on {
			add(name, "true")
		}
	}
	number := func(name string, n int64) {
		if n != 0 {
			add(name, strconv.FormatInt(n, 10))
		}
	}

	hardware := s.Constraints.WithoutZones()
	hardware.ImageID = CanonicalImage(hardware.ImageID)
	add("constraints", hardware.String())
	add("user_data", s.UserData)

	add("pool", s.MAAS.Pool)
	add("hwe_kernel", s.MAAS.HWEKernel)

	add("network", s.OpenStack.Networks...)
	add("security_group", slices.Sorted(slices.Values(s.OpenStack.SecurityGroups))...)
	add("key_pair", s.OpenStack.KeyPair)
	add("server_group", s.OpenStack.ServerGroup)
	flag("config_drive", s.OpenStack.ConfigDrive)
	add("volume_type", s.OpenStack.VolumeType)
	add("floating_ip_network", s.OpenStack.FloatingIPNetwork)

	add("security_group_id", slices.Sorted(slices.Values(s.AWS.SecurityGroupIDs))...)
	add("key_name", s.AWS.KeyName)
	add("template_id", s.AWS.LaunchTemplate.ID)
	add("template_name", s.AWS.LaunchTemplate.Name)
	add("template_version", s.AWS.LaunchTemplate.Version)
	flag("encrypted", s.AWS.RootVolume.Encrypted)
	add("kms_key_id", s.AWS.RootVolume.KMSKeyID)
	number("iops", s.AWS.RootVolume.IOPS)
	number("throughput", s.AWS.RootVolume.Throughput)
	flag("tokens_optional", s.AWS.Metadata.TokensOptional)
	flag("endpoint_disabled", s.AWS.Metadata.Endpoint == constraints.No)
	number("hop_limit", s.AWS.Metadata.HopLimit)
	flag("expose_tags", s.AWS.Metadata.Tags == constraints.Yes)
	if s.AWS.LaunchTemplate != (LaunchTemplate{}) { // Otherwise these say only what is so by default.
		flag("endpoint_enabled", s.AWS.Metadata.Endpoint == constraints.Yes)
		flag("hide_tags", s.AWS.Metadata.Tags == constraints.No)
	}
	flag("spot", s.AWS.Spot)

	return hex.EncodeToString(sum.Sum(nil)[:6])
}
