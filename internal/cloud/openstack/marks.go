package openstack

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"strconv"
	"strings"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// The marks are a server's metadata under markPrefix. Its tags make it quick to find,
// and say what it booted from. Servers outlive releases, so none of this may change.
const (
	markPrefix = "zoned:"

	markGroup   = markPrefix + "group"
	markGroupID = markPrefix + "group_id"
	markKey     = markPrefix + "key"
	markSpec    = markPrefix + "spec"
	markTrigger = markPrefix + "trigger"
	markSerial  = markPrefix + "serial"
	// markZone is the zone asked for, which Nova forgets when a build fails.
	markZone = markPrefix + "zone"
	// markFloatingNetwork is the ID of the network from which the server is to get a floating IP.
	markFloatingNetwork = markPrefix + "floating_network"
	// markFloatingIP is the address that it got. With this mark, a server whose
	// address a user takes away stays Running, and is not given another.
	markFloatingIP = markPrefix + "floating_ip"

	maxMarks = 9

	// markUnusedAt is on a root volume, beside the group, group ID, key and serial. It is
	// the volume's updated_at just before a server was created on it.
	markUnusedAt = markPrefix + "unused_at"

	groupTagPrefix  = "zoned-group-"
	serialTagPrefix = "zoned-serial-"

	// These are followed by an ID. They are tags because the labels may use all the metadata
	// that maxMarks leaves. Nova itself shows no image for a server that boots from a volume.
	imageTagPrefix  = "zoned-image-"
	volumeTagPrefix = "zoned-volume-" // only for a root volume that the driver made
	// networksTagPrefix is followed by the fingerprint of the server's entry in zone_networks, if it has one.
	networksTagPrefix = "zoned-networks-"
)

// groupTag hashes the name, because Nova compares tags without case.
func groupTag(group string) string {
	sum := sha256.Sum256([]byte(group))
	return groupTagPrefix + hex.EncodeToString(sum[:16])
}

func serialTag(serial string) string { return serialTagPrefix + serial }

func encodeTags(req cloud.Request, serial string, b blueprint) []string {
	tags := []string{groupTag(req.Marks.Group), serialTag(serial)}
	if token := settingsOf(req.Spec).networksToken(req.Zone); token != "" {
		tags = append(tags, networksTagPrefix+token)
	}
	if b.volumeGiB > 0 {
		tags = append(tags, imageTagPrefix+b.image)
	}
	if b.rootVolume != "" {
		tags = append(tags, volumeTagPrefix+b.rootVolume)
	}
	if req.Address.ID != "" {
		tags = append(tags, addressTagPrefix+req.Address.ID)
	}
	return tags
}

// networksToken is the Subnet of a server that counts as built from the settings in the zone.
func (s Settings) networksToken(zone string) string {
	if networks, found := s.ZoneNetworks[zone]; found {
		return networksFingerprint(zone, networks)
	}
	return ""
}

// networksFingerprint stands for one entry of zone_networks, as it is spelled.
func networksFingerprint(zone string, networks []string) string {
	sum := sha256.Sum256([]byte(zone + "\x00" + strings.Join(networks, "\x00")))
	return hex.EncodeToString(sum[:8])
}

// decodeTag returns what follows the prefix in the first tag that has it.
func decodeTag(tags []string, prefix string) string {
	for _, tag := range tags {
		if id, found := strings.CutPrefix(tag, prefix); found {
			return id
		}
	}
	return ""
}

func encodeVolumeMetadata(marks cloud.Marks, serial string) map[string]string {
	return map[string]string{markGroup: marks.Group, markGroupID: marks.GroupID, markKey: marks.Key, markSerial: serial}
}

func newSerial() string { return strings.ToLower(rand.Text()) }

// maxHostname is where Nova cuts a server's name to give the guest its hostname.
const maxHostname = 63

// serverName shortens the group's name where the cut would otherwise fall in the key.
func serverName(marks cloud.Marks) string {
	room := maxHostname - len("-"+marks.Key)
	if strings.HasPrefix(marks.Key, marks.Group) || room < 1 {
		return marks.Key
	}
	return marks.Group[:min(room, len(marks.Group))] + "-" + marks.Key
}

// encodeMetadata returns a new server's marks and labels.
func encodeMetadata(req cloud.Request, serial, floatingNetwork string) map[string]string {
	metadata := map[string]string{
		markGroup:           req.Marks.Group,
		markGroupID:         req.Marks.GroupID,
		markKey:             req.Marks.Key,
		markSpec:            req.Marks.Spec,
		markTrigger:         req.Marks.Trigger,
		markSerial:          serial,
		markZone:            req.Zone,
		markFloatingNetwork: floatingNetwork,
		markFloatingIP:      req.Address.PublicIP,
	}
	maps.DeleteFunc(metadata, func(_, value string) bool { return value == "" })
	maps.Copy(metadata, req.Labels)
	return metadata
}

// decodeMarks returns no marks unless the three that say whose server it is are
// well formed, so that a server that someone has edited is left alone.
func decodeMarks(metadata map[string]string) cloud.Marks {
	marks := cloud.Marks{
		Group:   metadata[markGroup],
		GroupID: metadata[markGroupID],
		Key:     metadata[markKey],
		Spec:    metadata[markSpec],
		Trigger: metadata[markTrigger],
	}
	wellFormed := cloud.GroupPattern.MatchString(marks.Group) &&
		cloud.GroupIDPattern.MatchString(marks.GroupID) &&
		cloud.KeyPattern.MatchString(marks.Key)
	if !wellFormed {
		return cloud.Marks{}
	}
	return marks
}

func decodeLabels(metadata map[string]string) cloud.Labels {
	labels := cloud.Labels{}
	for key, value := range metadata {
		if !isMark(key) {
			labels[key] = value
		}
	}
	return labels
}

// isMark ignores case, as Nova's database does.
func isMark(key string) bool { return strings.HasPrefix(strings.ToLower(key), markPrefix) }

// floatingIPMark is a floating IP's description. Unlike tags, that is set by the create itself.
func floatingIPMark(groupID, serverID string) string {
	return markPrefix + groupID + ":" + serverID
}

// decodeFloatingIPMark returns empty IDs for an address that is not ours.
func decodeFloatingIPMark(description string) (groupID, serverID string) {
	rest, marked := strings.CutPrefix(description, markPrefix)
	groupID, serverID, _ = strings.Cut(rest, ":")
	if !marked || !cloud.GroupIDPattern.MatchString(groupID) || !uuidPattern.MatchString(serverID) {
		return "", ""
	}
	return groupID, serverID
}

// memberMark is the name of a pool member. Unlike tags, every version of Octavia has names.
type memberMark struct {
	groupID, serverID string
	// formerWeight is what a drained member is to get back. It is zero for Octavia's default.
	formerWeight int
}

const formerWeightPrefix = ":weight="

func (m memberMark) String() string {
	name := markPrefix + m.groupID + ":" + m.serverID
	if m.formerWeight != 0 {
		name += formerWeightPrefix + strconv.Itoa(m.formerWeight)
	}
	return name
}

// decodeMemberMark returns the zero mark for a member that is not ours.
func decodeMemberMark(name string) memberMark {
	ids, weight, _ := strings.Cut(name, formerWeightPrefix)
	groupID, serverID := decodeFloatingIPMark(ids) // The form is the same.
	if groupID == "" {
		return memberMark{}
	}
	formerWeight, _ := strconv.ParseUint(weight, 10, 16) // Without one, the default will do.
	return memberMark{groupID: groupID, serverID: serverID, formerWeight: int(formerWeight)}
}
