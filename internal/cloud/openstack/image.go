package openstack

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/constraints"
)

const (
	defaultArch = "amd64"
	bytesPerGiB = 1 << 30
	mibPerGiB   = 1 << 10
)

type image struct {
	resource
	Status      string `json:"status"`
	MinMemMiB   int64  `json:"min_ram"`
	MinDiskGiB  int64  `json:"min_disk"`
	Size        int64  `json:"size"`
	VirtualSize int64  `json:"virtual_size"`

	// Nova schedules by these, and takes each under two names.
	Arch             string `json:"hw_architecture"`
	LegacyArch       string `json:"architecture"`
	Hypervisor       string `json:"img_hv_type"`
	LegacyHypervisor string `json:"hypervisor_type"`

	// Devices is JSON text. A snapshot of a server that booted from a volume has it.
	Devices string `json:"block_device_mapping"`
	// Nova sets these on a snapshot, which inherits os_distro and os_version from its server.
	Type   string `json:"image_type"`
	Server string `json:"instance_uuid"`

	Distro  string `json:"os_distro"`
	Version string `json:"os_version"`

	Visibility string `json:"visibility"`
	Created    string `json:"created_at"` // in UTC, so that it sorts as text
	CPUPolicy  string `json:"hw_cpu_policy"`
	// traits are those that it requires of a host.
	traits []string
	// preferredTo has the snapshots that bear the name which was asked for, and were passed over.
	preferredTo []image
}

// UnmarshalJSON also collects the traits, each of which is a property of its own.
func (i *image) UnmarshalJSON(data []byte) error {
	type fields image
	var properties map[string]any
	if err := errors.Join(json.Unmarshal(data, (*fields)(i)), json.Unmarshal(data, &properties)); err != nil {
		return err
	}
	i.traits = nil
	for _, key := range slices.Sorted(maps.Keys(properties)) {
		if trait, isTrait := strings.CutPrefix(key, "trait:"); isTrait && properties[key] == "required" {
			i.traits = append(i.traits, trait)
		}
	}
	return nil
}

// isSnapshot reports whether the image holds some server's disk. Image builders
// publish a snapshot as a stock image by setting its type to "image".
func (i image) isSnapshot() bool {
	return i.Type == "snapshot" || i.Type == "backup" || i.Devices != "" || (i.Type == "" && i.Server != "")
}

func (i image) statesArch() bool { return i.Arch != "" || i.LegacyArch != "" }

// leaksVolumes reports whether Nova would give each server of the image a volume
// that outlives it.
func (i image) leaksVolumes() bool {
	var devices []struct {
		Destination         string `json:"destination_type"`
		Snapshot            string `json:"snapshot_id"`
		DeleteOnTermination bool   `json:"delete_on_termination"`
	}
	_ = json.Unmarshal([]byte(i.Devices), &devices) // Most images have none.
	for _, device := range devices {
		isVolume := device.Destination == "volume" || device.Snapshot != ""
		if isVolume && !device.DeleteOnTermination {
			return true
		}
	}
	return false
}

// diskGiB is the smallest root disk that holds the image.
func (i image) diskGiB() int64 {
	return max(i.MinDiskGiB, divideUp(max(i.Size, i.VirtualSize), bytesPerGiB))
}

func divideUp(n, unit int64) int64 { return (n + unit - 1) / unit }

func (i image) arch() string {
	stated := cmp.Or(i.Arch, i.LegacyArch, defaultArch)
	if strings.EqualFold(stated, "armv7l") {
		return "armhf"
	}
	if arch, err := constraints.ParseArch(stated); err == nil {
		return arch
	}
	return stated
}

func (i image) hypervisor() string { return strings.ToLower(cmp.Or(i.Hypervisor, i.LegacyHypervisor)) }

// runsAs reports whether the image ties its servers to that kind of hypervisor.
// Nova's word for KVM is qemu.
func (i image) runsAs(virtType string) bool {
	stated := i.hypervisor()
	switch virtType {
	case "kvm", "qemu":
		return stated == "kvm" || stated == "qemu"
	case cloud.VirtualMachine:
		return slices.Contains([]string{"kvm", "qemu", "xen", "vmware", "hyperv", "zvm"}, stated)
	default:
		return stated == virtType
	}
}

func (i image) complete() bool { return i.ID != "" && i.Status != "" }

func (i image) active() bool { return i.Status == "active" }
