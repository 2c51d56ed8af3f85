package maas

import (
	"encoding/json"
	"net/netip"
	"slices"
	"strings"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

const (
	mebibyte = 1 << 20
	gigabyte = 1_000_000_000
)

// virtualTag is the tag that commissioning gives to every VM, whether or not MAAS knows its VM host.
const virtualTag = "virtual"

// node holds the fields of a node that the driver uses. A whole one is about 19 KB.
type node struct {
	ID          string      `json:"system_id"`
	Hostname    string      `json:"hostname"`
	Status      status      `json:"status"`
	StatusName  string      `json:"status_name"`
	Message     string      `json:"status_message"`
	Owner       owner       `json:"owner"`
	Locked      bool        `json:"locked"`
	Power       string      `json:"power_state"`
	Addresses   []string    `json:"ip_addresses"`
	Annotations annotations `json:"workload_annotations"`
	OS          string      `json:"osystem"`
	Series      string      `json:"distro_series"`
	Kernel      string      `json:"hwe_kernel"`
	Ephemeral   bool        `json:"ephemeral_deploy"`
	// InstallationID is that of the present deployment's installation result, or 0. A release clears it first.
	InstallationID int64 `json:"current_installation_result_id"`
	// Netboot stays on until the installer has finished. A release turns it on again.
	Netboot bool `json:"netboot"`

	Zone         named              `json:"zone"`
	Pool         named              `json:"pool"`
	VMHost       *named             `json:"pod"` // nil for bare metal
	Architecture string             `json:"architecture"`
	MinKernel    string             `json:"min_hwe_kernel"`
	Cores        int64              `json:"cpu_count"`
	MemMiB       int64              `json:"memory"`
	Tags         []string           `json:"tag_names"`
	Disks        []disk             `json:"blockdevice_set"`
	Interfaces   []networkInterface `json:"interface_set"`

	// agentGroup is the group that agent_name names, where that is known. MAAS never
	// shows agent_name, so this is set by code that has sent it or filtered on it.
	agentGroup string
	// releaseBegan says that a release has cleared the agent name, and has not finished.
	releaseBegan bool
	// doubt says why its marks can be neither trusted nor set aside. With one, it must not be changed.
	doubt markDoubt
	// leftovers are annotations of an earlier allocation, which have been taken out of Annotations.
	leftovers annotations
	// refusedWith is the HTTP status with which MAAS refused to show the node. Such a
	// node has only its ID.
	refusedWith int
}

type markDoubt int

const (
	noDoubt markDoubt = iota
	passesNoAgentFilter
	// eventsTooShort is for adoption marks that the node's events do not reach back to.
	eventsTooShort
)

// identified asks for every field whose absence would misreport a machine.
func (n node) identified() bool {
	// A missing status reads as 0, which is also the number of New.
	hasStatus := n.Status != statusNew || n.StatusName == "New"
	hasAnnotations := n.Annotations != nil || n.Owner.name == ""
	return n.ID != "" && n.Zone.Name != "" && n.Owner.given && hasStatus && hasAnnotations
}

// owner tells a node that nobody owns from a reply that does not say who does.
type owner struct {
	name  string // empty for nobody
	given bool
}

// UnmarshalJSON is also called for null, which is nobody.
func (o *owner) UnmarshalJSON(data []byte) error {
	o.given = true
	return json.Unmarshal(data, &o.name)
}

type networkInterface struct {
	VLAN struct {
		Space string `json:"space"`
	} `json:"vlan"`
}

type disk struct {
	mountable
	Bytes      int64       `json:"size"`
	Partitions []mountable `json:"partitions"`
}

// mountable is a disk or a partition, either of which can hold a filesystem.
type mountable struct {
	Filesystem struct {
		MountPoint string `json:"mount_point"`
	} `json:"filesystem"`
}

func (m mountable) isRoot() bool { return m.Filesystem.MountPoint == "/" }

// host describes the node as a host, in the way that allocate's constraints see it.
func (n node) host() cloud.Host {
	arch, _, _ := strings.Cut(n.Architecture, "/")
	return cloud.Host{
		ID:          n.ID,
		Name:        n.Hostname,
		Zone:        n.Zone.Name,
		Arch:        arch,
		MinKernel:   n.MinKernel,
		Cores:       n.Cores,
		MemMiB:      n.MemMiB,
		RootDiskMiB: n.rootDiskMiB(),
		Tags:        slices.Sorted(slices.Values(n.Tags)),
		Spaces:      n.spaces(),
		Pool:        n.Pool.Name,
		Virtual:     n.VMHost != nil || slices.Contains(n.Tags, virtualTag),
		MayVanish:   n.mayVanish(),
	}
}

// mayVanish is true of every VM of a VM host. A release deletes one that an allocate composed, and keeps
// one that an admin made, but the API does not show which is which.
func (n node) mayVanish() bool { return n.VMHost != nil }

// rootDiskMiB returns the size of the block device that holds /, or 0 if none does.
func (n node) rootDiskMiB() int64 {
	var size int64
	for _, d := range n.Disks {
		if d.isRoot() || slices.ContainsFunc(d.Partitions, mountable.isRoot) {
			size = d.Bytes / mebibyte
		}
	}
	return size
}

// spaces returns the spaces of the VLANs of the node's interfaces, sorted and each once.
func (n node) spaces() []string {
	var spaces []string
	for _, nic := range n.Interfaces {
		if nic.VLAN.Space != "" {
			spaces = append(spaces, nic.VLAN.Space)
		}
	}
	slices.Sort(spaces)
	return slices.Compact(spaces)
}

// machine describes a node of ours as a machine. It leaves State and Fault to the caller.
func (n node) machine() cloud.Machine {
	return cloud.Machine{
		ID:        n.ID,
		Serial:    n.serial(),
		Marks:     n.marks(),
		Adopted:   n.hasAdoptionMarks(),
		Scheduled: true, // An allocated node already has its host.
		Hostname:  n.Hostname,
		Zone:      n.Zone.Name,
		PrivateIP: n.address(),
		Addresses: n.Addresses,
		ImageID:   n.image(),
		Labels:    n.labels(),
	}
}

// image names what the node was deployed with, as os/release. It is empty if MAAS does not say.
func (n node) image() string {
	if n.OS == "" || n.Series == "" {
		return n.Series
	}
	return n.OS + "/" + n.Series
}

// address returns the first IPv4 address, or else the first of any kind.
func (n node) address() string {
	for _, text := range n.Addresses {
		if ip, err := netip.ParseAddr(text); err == nil && ip.Is4() {
			return text
		}
	}
	if len(n.Addresses) > 0 {
		return n.Addresses[0]
	}
	return ""
}
