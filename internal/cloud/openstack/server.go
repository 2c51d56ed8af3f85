package openstack

import (
	"cmp"
	"encoding/json"
	"net/url"
	"slices"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// The statuses and task states that the driver tells apart.
const (
	statusBuild       = "BUILD"
	statusActive      = "ACTIVE"
	statusMigrating   = "MIGRATING"
	statusPassword    = "PASSWORD"
	statusShutOff     = "SHUTOFF"
	statusOffloaded   = "SHELVED_OFFLOADED"
	statusError       = "ERROR"
	statusDeleted     = "DELETED"
	statusSoftDeleted = "SOFT_DELETED"
	statusUnknown     = "UNKNOWN"

	taskSpawning     = "spawning"
	taskDeleting     = "deleting"
	taskSoftDeleting = "soft-deleting"
)

// server is the part of Nova's view that the driver uses.
type server struct {
	ID          string            `json:"id"`
	Name        string            `json:"name"`
	Project     string            `json:"tenant_id"`
	Status      string            `json:"status"`
	Task        string            `json:"OS-EXT-STS:task_state"`
	Zone        string            `json:"OS-EXT-AZ:availability_zone"`
	HostID      string            `json:"hostId"`
	Tags        []string          `json:"tags"`
	Metadata    map[string]string `json:"metadata"`
	Addresses   addresses         `json:"addresses"`
	Fault       *fault            `json:"fault"`
	Volumes     []attachedVolume  `json:"os-extended-volumes:volumes_attached"`
	Flavor      serverFlavor      `json:"flavor"`
	Description string            `json:"description"`
	Locked      bool              `json:"locked"`
	PowerState  int               `json:"OS-EXT-STS:power_state"`
	// LaunchedAt is empty until it has first run.
	LaunchedAt string `json:"OS-SRV-USG:launched_at"`
	// Image is an object with an ID or, for a server that boots from a volume, an empty string.
	Image json.RawMessage `json:"image"`

	// The rest are read only to appraise it.
	Created        string     `json:"created"` // in UTC, so that it sorts as text
	KeyPair        string     `json:"key_name"`
	SecurityGroups []resource `json:"security_groups"` // with names alone
	ConfigDrive    any        `json:"config_drive"`    // "True" if it has one, or true on some clouds
}

type serverFlavor struct {
	Name    string `json:"original_name"`
	VCPUs   int64  `json:"vcpus"`
	MemMiB  int64  `json:"ram"`
	DiskGiB int64  `json:"disk"`
}

// shownImageID is empty for most servers that boot from a volume.
func (s server) shownImageID() string {
	var shown resource
	_ = json.Unmarshal(s.Image, &shown) // Anything but an object names no image.
	return shown.ID
}

func (s server) imageID() string {
	return cmp.Or(s.shownImageID(), s.launchTag(imageTagPrefix), s.adoptionMark(markImage))
}

type attachedVolume struct {
	ID                  string `json:"id"`
	DeleteOnTermination bool   `json:"delete_on_termination"`
}

// doomedVolume returns the ID of the root volume that the driver made, if that is to go with
// the server. A user can have Nova keep it. Nova may show no volumes until the server has a host.
func (s server) doomedVolume() string {
	id := s.launchTag(volumeTagPrefix)
	neverRan := s.Status == statusBuild || (s.Status == statusError && s.HostID == "")
	notYetShown := neverRan && len(s.Volumes) == 0
	if notYetShown || slices.Contains(s.Volumes, attachedVolume{ID: id, DeleteOnTermination: true}) {
		return id
	}
	return ""
}

// complete asks for the metadata too, without which a server would seem to be nobody's.
func (s server) complete() bool {
	hasMetadata := s.Metadata != nil || s.Status == statusDeleted
	return s.ID != "" && s.Status != "" && hasMetadata
}

func serverPath(id string, below ...string) string {
	path := "servers"
	for _, segment := range slices.Insert(below, 0, id) {
		path += "/" + url.PathEscape(segment)
	}
	return path
}

// machine converts a server, and notes what Delete will need to know of it.
func (d *Driver) machine(s server) cloud.Machine {
	n := d.notes.update(s.ID, func(n *note) {
		n.listedUnder = ""
		if group := s.Metadata[markGroup]; s.belongsInListOf(group) {
			n.listedUnder = group
		}
		n.withoutFloatingIP = s.Metadata[markGroupID] != "" && s.launchMark(markFloatingNetwork) == ""
		n.doomedVolume = s.doomedVolume()
		n.adopted = n.adopted || s.isAdopted()
		// Nova ignores a forced delete during a soft one, and then never finishes either.
		n.softDeleted = s.Status == statusSoftDeleted && s.Task != taskSoftDeleting
	})
	m := cloud.Machine{
		ID:        s.ID,
		Serial:    cmp.Or(s.launchMark(markSerial), s.adoptionMark(markAdopted)),
		Marks:     s.marks(),
		Adopted:   s.isAdopted() && s.marks() != (cloud.Marks{}),
		Labels:    decodeLabels(s.Metadata),
		State:     s.state(n),
		Scheduled: s.HostID != "",
		Hostname:  s.Name,
		Zone:      s.zone(),
		PrivateIP: s.Addresses.first(fixedAddress),
		PublicIP:  cmp.Or(s.Addresses.first(floatingAddress), n.floatingIP),
		Subnet:    cmp.Or(s.launchTag(networksTagPrefix), s.adoptionMark(markNetworks)),
		Addresses: s.Addresses.all(),

		InstanceType: s.Flavor.Name,
		ImageID:      s.imageID(),
	}
	if m.PublicIP != "" && !slices.Contains(m.Addresses, m.PublicIP) {
		m.Addresses = append(m.Addresses, m.PublicIP)
	}
	// The mark names the address that the server was given, even if it has since lost it.
	for _, ip := range slices.Compact([]string{m.PublicIP, s.launchMark(markFloatingIP)}) {
		if ip != "" && !s.isAdopted() && s.launchTag(addressTagPrefix) == "" {
			m.Attachments = append(m.Attachments, cloud.Attachment{Kind: cloud.PublicAddress, ID: ip})
		}
	}
	for _, v := range s.Volumes {
		if v.DeleteOnTermination {
			m.DoomedVolumes = append(m.DoomedVolumes, v.ID)
		}
	}
	if id := s.launchTag(volumeTagPrefix); id != "" {
		d.ledger.noteGroup(m.Marks)
		m.Attachments = append(m.Attachments, cloud.Attachment{Kind: cloud.RootVolume, ID: id})
	}
	switch {
	case m.State == cloud.Stopped:
		m.StopReason = s.Status
	case m.State == cloud.Failed && s.Status == statusShutOff:
		m.Fault = errLeftFenced()
	case m.State == cloud.Failed:
		m.Fault = cmp.Or(s.Fault, n.fault).explain()
	case s.Status == statusSoftDeleted && !n.deleted():
		m.Fault = cloud.Errorf(cloud.BootFailed, "the server was deleted, and the cloud is keeping it for a while; "+
			"`openstack server restore` brings it back")
	}
	return m
}

// belongsInListOf reports whether a list by the group's tag has no reason to lack the server.
func (s server) belongsInListOf(group string) bool {
	isLeaving := s.Status == statusDeleted || s.Status == statusSoftDeleted || s.Task == taskDeleting
	return !isLeaving && slices.Contains(s.Tags, groupTag(group))
}

func (s server) zone() string { return cmp.Or(s.Zone, s.Metadata[markZone]) }

func (s server) state(n note) cloud.State {
	switch {
	case s.Status == statusDeleted:
		return cloud.Gone
	case s.Status == statusSoftDeleted && n.leftToCloud:
		return cloud.Gone
	case s.Status == statusSoftDeleted || s.Task == taskDeleting || s.Task == taskSoftDeleting:
		return cloud.Dying
	case s.Status == statusError:
		return cloud.Failed
	case n.deleted():
		// A server that is deleted as it spawns shows ACTIVE, with no task, for a moment.
		return cloud.Dying
	case s.Status == statusShutOff && s.Task == "" && n.fenced:
		return cloud.Failed
	case s.Status == statusBuild:
		return cloud.Building
	case s.Status == statusActive && s.owedFloatingIP() && n.floatingIP == "":
		return cloud.Booted
	case s.Status == statusActive || s.Status == statusMigrating || s.Status == statusPassword:
		return cloud.Running
	default:
		return cloud.Stopped
	}
}

// owedFloatingIP reports whether the server asked for a floating IP and has never had one.
func (s server) owedFloatingIP() bool {
	asked := s.launchMark(markFloatingNetwork) != ""
	given := s.launchMark(markFloatingIP) != "" || s.Addresses.first(floatingAddress) != ""
	return asked && !given
}
