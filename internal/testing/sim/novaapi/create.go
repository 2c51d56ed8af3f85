package novaapi

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

type createBody struct {
	Server serverBody
	Hints  struct{ Group string } `json:"os:scheduler_hints"`
}

type serverBody struct {
	Name, ImageRef, FlavorRef string
	Zone                      string `json:"availability_zone"`
	Metadata                  map[string]string
	Tags                      []string
	Networks                  []struct{ UUID, Port string }
	SecurityGroups            []struct{ Name string } `json:"security_groups"`
	KeyName                   string                  `json:"key_name"`
	UserData                  string                  `json:"user_data"`
	ConfigDrive               bool                    `json:"config_drive"`
	Devices                   []blockDevice           `json:"block_device_mapping_v2"`
}

type blockDevice struct {
	UUID, Tag           string
	BootIndex           *int   `json:"boot_index"`
	Source              string `json:"source_type"`
	Destination         string `json:"destination_type"`
	Size                int    `json:"volume_size"`
	Type                string `json:"volume_type"`
	DeleteOnTermination bool   `json:"delete_on_termination"`
}

// order is a create request as its references are resolved.
type order struct {
	createBody
	creation    Creation
	flavor      Flavor
	image       Image
	networks    []Network
	userData    []byte
	disk        *Disk
	ports       []*port // ready-made
	dataDevices []blockDevice
}

func badRequest(format string, args ...any) *reply {
	return novaError(http.StatusBadRequest, format, args...)
}

func (s *Server) createServer(c *call) reply {
	var o order
	if !c.decode(&o.createBody) {
		return *badRequest("Malformed request body")
	}
	if refusal := s.resolveOrder(c, &o); refusal != nil {
		return *refusal
	}
	r := s.build(c, &o)
	groups := o.Server.SecurityGroups
	if len(groups) == 0 {
		groups = []struct{ Name string }{{"default"}}
	}
	return jsonReply(http.StatusAccepted, object{"server": object{
		"id": r.ID, "OS-DCF:diskConfig": "MANUAL", "adminPass": "admin-pass-of-" + r.Name,
		"security_groups": views(groups, func(g struct{ Name string }) object { return object{"name": g.Name} }),
	}})
}

func (s *Server) resolveOrder(c *call, o *order) *reply {
	for _, step := range []func(*call, *order) *reply{
		s.checkSchema, checkZone, s.resolveDataVolumes, s.resolveVolume, s.resolveHardware,
		s.resolveNetworks, s.resolveAccess, s.checkQuota,
	} {
		if refusal := step(c, o); refusal != nil {
			return refusal
		}
	}
	return nil
}

var (
	validTag         = regexp.MustCompile(`^[^,/]{1,60}$`)
	validMetadataKey = regexp.MustCompile(`^[a-zA-Z0-9_:. -]{1,255}$`)
)

// checkSchema quotes what it refuses, user data included, as Nova does.
func (s *Server) checkSchema(c *call, o *order) *reply {
	invalid := func(field string, value any, why string) *reply {
		return badRequest("Invalid input for field/attribute %s. Value: %v. %s", field, value, why)
	}
	body := o.Server
	var err error
	o.userData, err = base64.StdEncoding.DecodeString(body.UserData)
	switch {
	case body.Tags != nil && c.version < 52:
		return invalid("server", string(c.body), "Additional properties are not allowed ('tags' was unexpected)")
	case len(body.Networks) == 0 && c.version >= 37:
		return invalid("server", string(c.body), "'networks' is a required property")
	case body.Name == "" || len(body.Name) > 255:
		return invalid("name", body.Name, "It must have 1 to 255 characters")
	case len(body.Tags) > 50,
		slices.ContainsFunc(body.Tags, func(tag string) bool { return !validTag.MatchString(tag) }):
		return invalid("tags", body.Tags, "It does not match '^[^,/]*$'")
	case err != nil || len(body.UserData) > 65535:
		return invalid("user_data", body.UserData, "It is too long, or not a 'base64'")
	}
	return s.checkMetadata(body.Metadata, len(body.Metadata))
}

func (s *Server) checkMetadata(metadata map[string]string, total int) *reply {
	for key, value := range metadata {
		if !validMetadataKey.MatchString(key) || utf8.RuneCountInString(value) > 255 {
			return badRequest("Invalid input for field/attribute metadata. Value: %v.", metadata)
		}
	}
	if quota := s.settings.MetadataQuota; quota >= 0 && total > quota {
		return novaError(http.StatusForbidden, "Maximum number of metadata items exceeds %d", quota)
	}
	return nil
}

// checkZone lets "internal" through, which is the zone of Nova's own services.
func checkZone(c *call, o *order) *reply {
	asked := o.Server.Zone
	if zone := c.world.Zone(asked); asked != "" && asked != "internal" && (zone == nil || zone.Disabled) {
		return badRequest("The requested availability zone is not available")
	}
	o.creation.Zone = asked
	return nil
}

func (s *Server) resolveVolume(c *call, o *order) *reply {
	if len(o.Server.Devices) == 0 {
		return nil
	}
	device := o.Server.Devices[0]
	if device.Source == "volume" && device.Destination == "volume" && device.BootIndex != nil && *device.BootIndex == 0 {
		return s.resolveDisk(c, o, device)
	}
	kind, known := findNamed(s.settings.VolumeTypes, device.Type)
	switch {
	case device.Type != "" && c.version < 67:
		return badRequest("Invalid input for field/attribute 0. Value: %v. Additional properties are not allowed "+
			"('volume_type' was unexpected)", device)
	case device.Type != "" && !known:
		return badRequest("Volume type %s could not be found.", device.Type)
	case device.BootIndex == nil || *device.BootIndex != 0,
		device.Source != "image" || device.Destination != "volume" || o.Server.ImageRef != "":
		return badRequest("Block Device Mapping is Invalid: Boot sequence for the instance and image/block device mapping " +
			"combination is not valid.")
	case device.Size < 1:
		return badRequest("Images with destination_type 'volume' need to have a non-zero size specified")
	}
	o.Server.ImageRef = device.UUID
	o.creation.Volume = &Volume{device.Size, kind.Name, device.DeleteOnTermination}
	asked := ""
	if s.settings.Storage.SameZoneOnly {
		asked = o.Server.Zone
	}
	o.creation.VolumeZone = s.zoneForVolume(c.world, asked, kind.Name)
	return nil
}

func (s *Server) resolveHardware(_ *call, o *order) *reply {
	var hasImage, hasFlavor bool
	o.image, hasImage = find(s.settings.Images, func(i Image) bool { return i.ID == o.Server.ImageRef })
	o.flavor, hasFlavor = find(s.settings.Flavors, func(f Flavor) bool { return f.ID == o.Server.FlavorRef })
	o.creation.Flavor = o.flavor.Name
	volume := o.creation.Volume
	switch {
	case !hasFlavor:
		return badRequest("Flavor %s could not be found.", o.Server.FlavorRef)
	case !hasImage:
		return badRequest("Can not find requested image")
	case o.image.Status != "":
		return badRequest("Image %s is not active.", o.image.ID)
	case o.flavor.MemMiB < o.image.MinMemMiB:
		return badRequest("Flavor's memory is too small for requested image.")
	case volume != nil && volume.SizeGiB < o.image.MinDiskGiB:
		return badRequest("Volume is smaller than the minimum size specified in image metadata.")
	case volume == nil && o.flavor.DiskGiB == 0:
		return novaError(http.StatusForbidden, "Only volume-backed servers are allowed for flavors with zero disk.")
	case volume == nil && o.flavor.DiskGiB < o.image.MinDiskGiB:
		return badRequest("Flavor's disk is smaller than the minimum size specified in image metadata.")
	}
	return nil
}

func (s *Server) resolveNetworks(c *call, o *order) *reply {
	if len(o.Server.Networks) == 0 {
		return novaError(http.StatusConflict, "Multiple possible networks found, use a Network ID to be more specific.")
	}
	for _, asked := range o.Server.Networks {
		if asked.Port != "" {
			if refusal := s.resolvePort(c, o, asked.Port); refusal != nil {
				return refusal
			}
			continue
		}
		network, found := find(s.settings.Networks, func(n Network) bool { return n.ID == asked.UUID })
		if !found {
			return badRequest("Network %s could not be found.", asked.UUID)
		}
		o.networks = append(o.networks, network)
		o.creation.Networks = append(o.creation.Networks, network.Name)
	}
	return nil
}

func (s *Server) resolveAccess(_ *call, o *order) *reply {
	for _, asked := range o.Server.SecurityGroups {
		group, found := findNamed(s.settings.SecurityGroups, asked.Name)
		if !found {
			return badRequest("Unable to find security_group with name or id '%s'", asked.Name)
		}
		o.creation.SecurityGroups = append(o.creation.SecurityGroups, group.Name)
	}
	if key := o.Server.KeyName; key != "" && !slices.Contains(s.settings.KeyPairs, key) {
		return badRequest("Invalid key_name provided.")
	}
	group, found := find(s.settings.ServerGroups, func(g Named) bool { return g.ID == o.Hints.Group })
	if o.Hints.Group != "" && !found {
		return badRequest("Instance group %s could not be found.", o.Hints.Group)
	}
	o.creation.KeyPair = o.Server.KeyName
	o.creation.ServerGroup = group.Name
	o.creation.ConfigDrive = o.Server.ConfigDrive
	o.creation.Tags = o.Server.Tags
	return nil
}

func findNamed(items []Named, nameOrID string) (Named, bool) {
	return find(items, func(n Named) bool { return n.ID == nameOrID || n.Name == nameOrID })
}

func (s *Server) checkQuota(c *call, o *order) *reply {
	if s.settings.OutOfPorts && len(o.networks) > 0 {
		return novaError(http.StatusForbidden, "Maximum number of ports exceeded")
	}
	if quota := c.world.Quota; quota > 0 {
		used := s.used(c)
		if used >= quota && s.settings.UnifiedLimits {
			return novaError(http.StatusForbidden, "Project %s is over a limit for [Resource servers is over limit of %d "+
				"due to current usage %d and delta 1]", ProjectID(c.owner), quota, used)
		}
		if used >= quota {
			return novaError(http.StatusForbidden, "%s", quotaMessage(used, quota))
		}
	}
	return nil
}

// used counts failed servers, but not soft-deleted ones.
func (s *Server) used(c *call) int {
	used := c.world.Used(c.owner)
	if s.settings.SoftDelete {
		for _, r := range s.records {
			if r.softDeleted && r.Owner == c.owner && r.Phase != sim.Gone {
				used--
			}
		}
	}
	return used
}

func quotaMessage(used, quota int) string {
	return fmt.Sprintf("Quota exceeded for instances: Requested 1, but already used %d of %d instances", used, quota)
}

func nextServerID(w *sim.World) string {
	return fmt.Sprintf("%08x-0000-4000-8000-000000000000", len(w.Machines)+1)
}

func (s *Server) build(c *call, o *order) *record {
	m := sim.Machine{
		ID:   nextServerID(c.world),
		Name: o.Server.Name, Zone: s.landingZone(c.world, o.Server.Zone), Owner: c.owner,
		Meta: o.Server.Metadata, Image: o.image.Name, UserData: string(o.userData),
	}
	var fault string
	m.Failure, fault = s.doom(c, o, m)
	r := s.record(c.world.Add(m, nil))
	r.creation = o.creation
	r.flavor = o.flavor
	r.imageID = o.image.ID
	r.tags = o.Server.Tags
	r.fault = fault
	if o.disk != nil {
		r.disk = o.disk
		o.disk.server = r
		o.disk.DeleteOnTermination = o.creation.Volume.DeleteOnTermination
		o.disk.become("reserved")
	}
	for _, device := range o.dataDevices {
		d, _ := s.disk(c, device.UUID)
		d.reserve(c.world, r, device)
	}
	r.takePorts(o.ports)
	if breaksDatabase(o.Server) {
		return r
	}
	if r.Failure == "" {
		r.ports = slices.Concat(o.ports, views(o.networks, func(n Network) *port { return s.newPort(n, r) }))
		r.IP = r.ports[0].address
	}
	if s.settings.ConcurrentBuilds == 0 || r.neverScheduled() {
		c.world.Boot(r.Machine)
		return r
	}
	s.queued = append(s.queued, r)
	s.startQueuedBuilds(c.world)
	return r
}

func (s *Server) landingZone(w *sim.World, asked string) string {
	if asked != "" && asked != "internal" {
		return cmp.Or(s.settings.LandsIn[asked], asked)
	}
	if zone, found := find(w.Zones, func(z *sim.Zone) bool { return !z.Disabled && w.Room(z.Name, 1) > 0 }); found {
		return zone.Name
	}
	return ""
}

// doom says how a server that was accepted is going to fail, if it is.
func (s *Server) doom(c *call, o *order, m sim.Machine) (sim.Failure, string) {
	switch {
	case s.settings.QuotaRaces > 0 && s.settings.UnifiedLimits:
		s.settings.QuotaRaces--
		return sim.NoRoom, "ProjectOverLimit" // a 500 with only the name of the exception
	case s.settings.QuotaRaces > 0:
		s.settings.QuotaRaces--
		used := s.used(c)
		return sim.OverQuota, quotaMessage(used, used)
	case s.settings.HostsDown[m.Zone] || s.settings.CellDown[m.Zone]:
		return sim.NoRoom, noValidHost + "There are not enough hosts available."
	case o.flavor.VCPUs > hostVCPUs || c.world.Room(m.Zone, 1) == 0:
		return sim.NoRoom, ""
	}
	if o.creation.Volume != nil && o.creation.VolumeZone == "" {
		return sim.BadBoot,
			"Build of instance " + m.ID + " aborted: Invalid input received: Availability zone '" + m.Zone + "' is invalid."
	}
	aborted := "Build of instance " + m.ID + " aborted: Failed to allocate the network(s)"
	for _, n := range o.networks {
		if (n.External && !s.settings.OpenExternalNetworks) || n.GuaranteesBandwidth {
			return sim.BadBoot, aborted + ", not rescheduling."
		}
		if (n.Addresses > 0 && s.portsOn(n) >= n.Addresses) || slices.Contains(n.FullSegments, m.Zone) {
			return sim.BadBoot,
				aborted + " with error No fixed IP addresses available for network: " + n.ID + ", not rescheduling."
		}
	}
	return "", ""
}

// breaksDatabase reports text that passes the API and then leaves the server in
// BUILD for good: tags that differ only in case, and characters of four bytes.
func breaksDatabase(body serverBody) bool {
	wide := func(text string) bool { return strings.ContainsFunc(text, func(r rune) bool { return r > 0xffff }) }
	for i, tag := range body.Tags {
		if wide(tag) || containsFold(body.Tags[:i], tag) {
			return true
		}
	}
	for _, value := range body.Metadata {
		if wide(value) {
			return true
		}
	}
	return false
}
