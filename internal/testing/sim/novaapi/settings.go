package novaapi

import (
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

// Settings is what the cloud offers, and the faults that only OpenStack has.
type Settings struct {
	Flavors        []Flavor
	Images         []Image
	Networks       []Network
	SecurityGroups []Named
	ServerGroups   []Named
	KeyPairs       []string
	VolumeTypes    []Named // with none, the catalog has no block storage
	Regions        []string
	Storage        Storage
	Octavia        Octavia

	TokenLife  time.Duration
	MaxVersion int // the minor number of Nova's newest microversion
	// FloatingIPQuota is per project.
	FloatingIPQuota int
	// MetadataQuota is per server. -1 is no limit.
	MetadataQuota int

	// SoftDelete keeps a deleted server that has run, as Stopped, until it is force-deleted.
	SoftDelete        bool
	ForbidForceDelete bool
	// ForbidQuotaDetails refuses to say how much of its Neutron quota a project has used.
	ForbidQuotaDetails bool
	// StaleAddresses keeps floating IPs out of Nova's copy of a server's addresses,
	// as happens until Neutron has told it of them.
	StaleAddresses bool
	// OutOfPorts refuses every create for the quota of ports.
	OutOfPorts bool
	// UnifiedLimits words the refusals for quota as oslo.limit does.
	UnifiedLimits bool
	// OpenExternalNetworks is a policy that lets members put servers on external networks.
	OpenExternalNetworks bool
	// QuotaRaces is how many of the next creates are accepted and then fail with the 413 fault.
	QuotaRaces int
	// LandsIn sends a server that asks for one zone to another.
	LandsIn map[string]string
	// HostsDown names zones whose hosts Nova knows to be dead. New servers there find
	// no valid host, and a delete sent now ends at once, even if the zone is Hung.
	HostsDown map[string]bool
	// CellDown names zones whose cell the API cannot reach. Their servers, deleted
	// ones too, are left out of lists and are a 500 by ID. From microversion 2.69 a
	// read by ID gives a stub with the status UNKNOWN, or a 404 once a delete has been
	// accepted. New servers there find no valid host.
	CellDown map[string]bool
	// ConcurrentBuilds is Nova's max_concurrent_builds, with one compute service to
	// a zone. Further servers stay in BUILD with no hostId, and in the phase sim.Held,
	// until a call finds a slot free. 0 is no limit.
	ConcurrentBuilds int
}

// Named is something that has no more than an ID and a name.
type Named struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

// Flavor is a size of server.
type Flavor struct {
	ID, Name               string
	VCPUs, MemMiB, DiskGiB int
	ExtraSpecs             map[string]string
}

// Image is a Glance image.
type Image struct {
	ID, Name              string
	MinMemMiB, MinDiskGiB int
	Status                string            // empty is active
	Properties            map[string]string // and other fields of text, such as visibility and created_at
	Hidden                bool              // listed only when hidden images are asked for
}

// Network is a Neutron network with one subnet.
type Network struct {
	ID, Name string
	Prefix   string // the first two numbers of its addresses
	// External networks give floating IPs and take no servers. The rest are shared.
	External bool
	// Routed says that a router joins it to the external networks.
	Routed bool
	// Addresses is how many ports it takes; 0 is no limit.
	Addresses int
	// Segmented is a routed provider network, where a ready-made port has no address until it has a host.
	Segmented bool
	// FullSegments names the zones whose segment of a routed network has no address left.
	FullSegments []string
	// GuaranteesBandwidth is a QoS policy for which Nova refuses, on the host, to make a port.
	GuaranteesBandwidth bool
}

// hostVCPUs is the size of every host. A larger flavor fits none.
const hostVCPUs = 128

// ID returns the ID of a flavor, image, network, "security group", "server group"
// or "volume type" of the default settings, given that kind and its name.
func ID(kind, name string) string {
	sum := sha256.Sum256([]byte(kind + " " + name))
	return fmt.Sprintf("%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16])
}

func defaultSettings() Settings {
	named := func(kind, name string) Named { return Named{ID(kind, name), name} }
	flavor := func(name string, vcpus, mem, disk int) Flavor {
		return Flavor{ID: ID("flavor", name), Name: name, VCPUs: vcpus, MemMiB: mem, DiskGiB: disk}
	}
	image := func(name string, properties map[string]string) Image {
		return Image{ID: ID("image", name), Name: name, MinMemMiB: 512, MinDiskGiB: 2, Properties: properties}
	}
	ubuntu := func(version string) map[string]string {
		return map[string]string{"os_distro": "ubuntu", "os_version": version, "architecture": "x86_64"}
	}
	return Settings{
		Flavors: []Flavor{
			flavor("huge", 256, 16384, 80), flavor("small", 1, 1024, 10), flavor("tiny", 1, 256, 1),
			flavor("large", 8, 16384, 80), flavor("medium", 2, 4096, 20),
		},
		Images: []Image{
			image("debian", nil), image("jammy", ubuntu("22.04")), image("noble", ubuntu("24.04")), image(sim.BrokenImage, nil),
		},
		Networks: []Network{
			{ID: ID("network", "public"), Name: "public", Prefix: "203.0", External: true},
			{ID: ID("network", "cramped"), Name: "cramped", Prefix: "10.20", Addresses: 1},
			{ID: ID("network", "private"), Name: "private", Prefix: "10.10", Routed: true},
		},
		SecurityGroups: []Named{named("security group", "lab"), named("security group", "default")},
		ServerGroups:   []Named{named("server group", "lab")},
		KeyPairs:       []string{"lab"},
		VolumeTypes:    []Named{named("volume type", "standard"), named("volume type", "fast")},
		Regions:        []string{Region},

		Storage: Storage{Faults: map[string]BackendFault{}, TypeZones: map[string][]string{}},
		Octavia: Octavia{MaxVersion: 26, ChangeTime: 20 * time.Millisecond, Pools: map[string]PoolTraits{}},

		TokenLife: time.Hour, MaxVersion: 93, FloatingIPQuota: 200, MetadataQuota: 128,
		LandsIn: map[string]string{}, HostsDown: map[string]bool{}, CellDown: map[string]bool{},
	}
}

// Configure changes the settings. It must not be called inside Fleet.Do.
func (s *Server) Configure(change func(*Settings)) {
	s.fleet.Do(func(*sim.World) { change(&s.settings) })
}
