package openstack

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"regexp"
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
}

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

type imageQuery struct{ text, arch, virtType string }

func (d *Driver) image(ctx context.Context, v constraints.Value) (image, error) {
	query := imageQuery{text: v.ImageID, arch: v.Arch, virtType: v.VirtType}
	found, err := d.images.Get(ctx, query, func() (image, error) {
		candidates, err := d.findImages(ctx, query.text)
		if err != nil {
			return image{}, err
		}
		if len(candidates) == 0 {
			return image{}, d.noSuchImage(ctx, query.text)
		}
		return query.pick(candidates)
	})
	return found, cloud.Classified(err)
}

func (i image) complete() bool { return i.ID != "" && i.Status != "" }

var uuidPattern = regexp.MustCompile(`^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$`)

// findImages tries the text as an ID, as a name, and as an Ubuntu release.
func (d *Driver) findImages(ctx context.Context, text string) ([]image, error) {
	if text == "" {
		return nil, nil
	}
	if uuidPattern.MatchString(text) {
		var found image
		err := d.api.do(ctx, request{
			what:       "read image " + text,
			service:    glance,
			method:     http.MethodGet,
			path:       "images/" + text,
			reply:      &found,
			checkReply: requireComplete(&found),
		})
		if refusalOf(err).status != http.StatusNotFound {
			return []image{found}, err
		}
	}
	release, ubuntu := cloud.UbuntuRelease(text)
	for _, name := range slices.Compact([]string{cloud.CanonicalImage(text), text}) {
		// Without "eq:", Glance would read the part of a name before a colon as an operator.
		found, err := d.listImages(ctx, url.Values{"name": {"eq:" + name}})
		// Glance ignores case, which is wanted only for an Ubuntu release.
		found = cloud.Keep(found, func(i image) bool {
			return i.Name == name || (ubuntu && strings.EqualFold(i.Name, name))
		})
		if err != nil || len(found) > 0 {
			return found, err
		}
	}
	if !ubuntu {
		return nil, nil
	}
	return d.listImages(ctx, url.Values{"os_distro": {"ubuntu"}, "os_version": {release.Version}})
}

func (d *Driver) listImages(ctx context.Context, query url.Values) ([]image, error) {
	query.Set("limit", "1000") // Glance's default is 25.
	r := request{what: "list images", service: glance, path: "images", query: query}
	return listAll[image](ctx, d.api, r, "images")
}

func (d *Driver) noSuchImage(ctx context.Context, text string) error {
	images, err := d.listImages(ctx, url.Values{})
	if err != nil {
		return err
	}
	offered := namesOf(cloud.Keep(images, image.active))
	if text == "" {
		return cloud.Invalidf(constraints.ImageID, "OpenStack has no default image; set image to one of %s", offered)
	}
	return cloud.Invalidf(constraints.ImageID, "the project has no image %q; it has %s", text, offered)
}

func (i image) active() bool { return i.Status == "active" }

// pick narrows the images that the text names to the one that meets the constraints.
func (q imageQuery) pick(candidates []image) (image, error) {
	active := cloud.Keep(candidates, image.active)
	if len(active) == 0 {
		return image{}, cloud.Invalidf(constraints.ImageID,
			"the image %q is %s, not active; wait for it or choose another", q.text, candidates[0].Status)
	}
	fitting := cloud.Keep(active, func(i image) bool { return q.arch == "" || i.arch() == q.arch })
	if len(fitting) == 0 {
		return image{}, cloud.Invalidf(constraints.Arch,
			"the image %q is for %s, not %s; choose another, or correct its architecture property",
			q.text, active[0].arch(), q.arch)
	}
	runnable := cloud.Keep(fitting, func(i image) bool { return q.virtType == "" || i.runsAs(q.virtType) })
	if len(runnable) == 0 {
		return image{}, cloud.Invalidf(constraints.VirtType,
			"the hypervisor_type property of the image %q is %s, so it cannot ensure virt-type=%s; "+
				"set the property or drop the constraint",
			q.text, cmp.Or(fitting[0].hypervisor(), "not set"), q.virtType)
	}
	ofDefaultArch := cloud.Keep(runnable, func(i image) bool { return i.arch() == defaultArch })
	if len(ofDefaultArch) > 0 {
		runnable = ofDefaultArch
	}
	if len(runnable) > 1 {
		return image{}, cloud.Invalidf(constraints.ImageID,
			"more than one image matches %q; use one of the IDs %s", q.text, idsOf(runnable))
	}
	if runnable[0].leaksVolumes() {
		return image{}, cloud.Invalidf(constraints.ImageID,
			"the image %q gives each server a volume that would outlive it; "+
				"set delete_on_termination to true in its block_device_mapping property, or choose another", q.text)
	}
	return runnable[0], nil
}
