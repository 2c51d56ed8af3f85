package maas

import (
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

const (
	machinesPath = "machines/"
	mebibyte     = 1 << 20
)

func machinePath(id string) string { return machinesPath + url.PathEscape(id) + "/" }

// status is MAAS's number for where a machine is in its life.
type status int

const (
	statusNew                 status = 0
	statusFailedCommissioning status = 2
	statusReady               status = 4
	statusDeployed            status = 6
	statusRetired             status = 7
	statusDeploying           status = 9
	statusAllocated           status = 10
	statusFailedDeployment    status = 11
	statusReleasing           status = 12
	statusFailedReleasing     status = 13
	statusErasing             status = 14
	statusFailedErasing       status = 15
)

func (s status) dying() bool         { return s == statusReleasing || s == statusErasing }
func (s status) failedRemoval() bool { return s == statusFailedReleasing || s == statusFailedErasing }

// outOfService says that nobody could be using the host, or expect to.
func (s status) outOfService() bool {
	return s == statusNew || s == statusFailedCommissioning || s == statusRetired
}

type account struct {
	Username string `json:"username"`
}

func (a account) complete() bool { return a.Username != "" }

// named is a zone, pool, tag or space.
type named struct {
	Name string `json:"name"`
}

func (n named) complete() bool { return n.Name != "" }

// node is the part that we use of a MAAS machine, which in full is about 19 KB.
type node struct {
	ID          string      `json:"system_id"`
	Hostname    string      `json:"hostname"`
	Status      status      `json:"status"`
	StatusName  string      `json:"status_name"`
	Message     string      `json:"status_message"`
	Owner       string      `json:"owner"`
	Locked      bool        `json:"locked"`
	Power       string      `json:"power_state"`
	Addresses   []string    `json:"ip_addresses"`
	Annotations annotations `json:"workload_annotations"`

	Zone         named    `json:"zone"`
	Pool         named    `json:"pool"`
	Pod          *named   `json:"pod"`
	Architecture string   `json:"architecture"`
	Cores        int64    `json:"cpu_count"`
	MemMiB       int64    `json:"memory"`
	Tags         []string `json:"tag_names"`
	Disks        []disk   `json:"blockdevice_set"`
	Interfaces   []struct {
		VLAN struct {
			Space string `json:"space"`
		} `json:"vlan"`
	} `json:"interface_set"`

	// agentGroup is the group that agent_name names, where that is known. MAAS
	// does not show agent_name: only a filter on it tells.
	agentGroup string
}

func (n node) complete() bool { return n.ID != "" }

type disk struct {
	volume
	Bytes      int64    `json:"size"`
	Partitions []volume `json:"partitions"`
}

type volume struct {
	Filesystem struct {
		MountPoint string `json:"mount_point"`
	} `json:"filesystem"`
}

func (v volume) isRoot() bool { return v.Filesystem.MountPoint == "/" }

// host describes the machine as allocate's constraints see it: the root disk is
// the block device that holds /, and the spaces are those of its interfaces' VLANs.
func (n node) host() cloud.Host {
	h := cloud.Host{
		ID: n.ID, Name: n.Hostname, Zone: n.Zone.Name, Pool: n.Pool.Name, Virtual: n.Pod != nil,
		Cores: n.Cores, MemMiB: n.MemMiB, Tags: slices.Sorted(slices.Values(n.Tags)),
	}
	h.Arch, _, _ = strings.Cut(n.Architecture, "/")
	for _, d := range n.Disks {
		if d.isRoot() || slices.ContainsFunc(d.Partitions, volume.isRoot) {
			h.RootDiskMiB = d.Bytes / mebibyte
		}
	}
	for _, nic := range n.Interfaces {
		if nic.VLAN.Space != "" {
			h.Spaces = append(h.Spaces, nic.VLAN.Space)
		}
	}
	slices.Sort(h.Spaces)
	h.Spaces = slices.Compact(h.Spaces)
	return h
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
