package openstack

import (
	"maps"
	"slices"
	"strings"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// An adopted server gets all its marks in one write of metadata, so it never has some without the one
// that says so, and then the group's tag. Servers outlive releases, so none of this may change.
const (
	// markAdopted is the server's own ID, which a copy of its metadata does not share. It is also its serial.
	markAdopted = markPrefix + "adopted"
	// These stand in for the tags of imageTagPrefix and networksTagPrefix, since its owner may have used
	// up the tags. It has no serial and no marks of a floating IP, so maxMarks holds.
	markImage    = markPrefix + "image"
	markNetworks = markPrefix + "networks"
)

// adoptionMarks are in the order of their removal. Without the first the server is nobody's,
// and the last two let an interrupted removal be finished.
var adoptionMarks = []string{
	markGroup, markKey, markSpec, markTrigger, markZone, markImage, markNetworks, markGroupID, markAdopted,
}

// launchOnlyMarks are those of a launch that an adoption does not write over.
var launchOnlyMarks = []string{markSerial, markFloatingNetwork, markFloatingIP}

// isMarkTag reports whether a launch or an adoption gives such tags.
func isMarkTag(tag string) bool {
	prefixes := []string{
		groupTagPrefix, serialTagPrefix, imageTagPrefix, volumeTagPrefix, networksTagPrefix, addressTagPrefix,
	}
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(tag, prefix) })
}

func (s server) isAdopted() bool { return s.ID != "" && s.Metadata[markAdopted] == s.ID }

// marks returns none for a server that has the marks of another's adoption.
func (s server) marks() cloud.Marks {
	if s.Metadata[markAdopted] != "" && !s.isAdopted() {
		return cloud.Marks{}
	}
	return decodeMarks(s.Metadata)
}

// adoptionMark returns one that only an adoption writes, if it was written to this server.
func (s server) adoptionMark(key string) string {
	if !s.isAdopted() {
		return ""
	}
	return s.Metadata[key]
}

// launchMark returns one of launchOnlyMarks, unless an adoption has since taken the place of the launch.
func (s server) launchMark(key string) string {
	if s.Metadata[markAdopted] != "" {
		return ""
	}
	return s.Metadata[key]
}

// launchTag is launchMark for what follows the prefix of a tag.
func (s server) launchTag(prefix string) string {
	if s.Metadata[markAdopted] != "" {
		return ""
	}
	return decodeTag(s.Tags, prefix)
}

// encodeAdoption returns the metadata to write. An item is empty where that must blank an earlier one.
func encodeAdoption(c cloud.Candidate, s server, root volume) map[string]string {
	metadata := map[string]string{
		markAdopted:  s.ID,
		markGroup:    c.Marks.Group,
		markGroupID:  c.Marks.GroupID,
		markKey:      c.Marks.Key,
		markSpec:     c.Marks.Spec,
		markTrigger:  c.Marks.Trigger,
		markZone:     s.zone(),
		markImage:    root.Image.ID,
		markNetworks: settingsOf(c.Spec).networksToken(s.zone()),
	}
	maps.DeleteFunc(metadata, func(key, value string) bool { return value == "" && s.Metadata[key] == "" })
	return metadata
}
