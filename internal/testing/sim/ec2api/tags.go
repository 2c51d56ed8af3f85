package ec2api

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

const maxTags = 50

var errTooManyTags = refuse("TagLimitExceeded", "The maximum number of Tags for a resource has been reached.")

func writeTags(d *document, tags map[string]string) {
	writeItems(d, "tagSet", slices.Collect(maps.Keys(tags)), func(key string) {
		d.text("key", key)
		d.text("value", tags[key])
	})
}

func (c *call) readTags(name string) (map[string]string, *apiError) {
	tags := map[string]string{}
	for _, prefix := range c.members(name, "Key") {
		key := c.get(prefix + "Key")
		value := c.get(prefix + "Value")
		_, repeated := tags[key]
		switch {
		case repeated:
			return nil, refuse("InvalidParameterValue", "Duplicate tag key '%s' specified.", key)
		case key == "" || utf8.RuneCountInString(key) > 128:
			return nil, refuse("InvalidParameterValue", "Tag key must be from 1 to 128 characters.")
		case utf8.RuneCountInString(value) > 256:
			return nil, refuse("InvalidParameterValue", "Tag value exceeds the maximum length of 256 characters")
		case strings.HasPrefix(strings.ToLower(key), "aws:"):
			return nil, refuse("InvalidParameterValue", "Tag keys starting with 'aws:' are reserved for internal use")
		}
		tags[key] = value
	}
	if len(tags) > maxTags {
		return nil, errTooManyTags
	}
	return tags, nil
}

var metadataTagKey = regexp.MustCompile(`^[0-9a-zA-Z\-_+=,.@:]+$`)

// checkMetadataTags refuses the tags that instance metadata cannot show.
func checkMetadataTags(tags map[string]string) *apiError {
	for key := range tags {
		if !metadataTagKey.MatchString(key) || slices.Contains([]string{".", "..", "_index"}, key) {
			return refuse("InvalidParameterValue",
				"'%s' is not a valid tag key. Tag keys must match pattern %s", key, metadataTagKey)
		}
	}
	return nil
}

func (in *instance) volumeID() string { return "vol-" + strings.TrimPrefix(in.ID, "i-") }

func (in *instance) hasVolume() bool { return in.launch.VolumeTags != nil && in.Phase != sim.Gone }

// taggedResources returns the tags of every resource that the request names.
func (c *call) taggedResources() ([]map[string]string, *apiError) {
	ids := c.list("ResourceId")
	if len(ids) == 0 || len(ids) > 1000 {
		return nil, refuse("InvalidParameterValue", "From 1 to 1000 resource IDs must be specified.")
	}
	var tags []map[string]string
	var instanceIDs []string
	for _, id := range ids {
		suffix, isVolume := strings.CutPrefix(id, "vol-")
		if !isVolume {
			instanceIDs = append(instanceIDs, id)
		} else if in := c.byID["i-"+suffix]; c.owns(in) && in.hasVolume() {
			tags = append(tags, in.launch.VolumeTags)
		} else {
			v, err := c.findVolume(id)
			if err != nil {
				return nil, err
			}
			if v.Meta == nil {
				v.Meta = map[string]string{}
			}
			tags = append(tags, v.Meta)
		}
	}
	if slices.ContainsFunc(tags, func(onVolume map[string]string) bool { return !c.policy.allowsTagging("", onVolume) }) {
		return nil, unauthorized(c.action)
	}
	instances, err := c.lookUp(instanceIDs)
	for _, in := range instances {
		if !c.policy.allowsTagging(in.ID, in.Meta) {
			return nil, unauthorized(c.action)
		}
		if in.Meta == nil {
			in.Meta = map[string]string{}
		}
		if c.quirks.TagLag > 0 {
			in.staleTags = maps.Clone(in.tags())
			in.staleUntil = time.Now().Add(c.quirks.TagLag)
		}
		tags = append(tags, in.Meta)
	}
	return tags, err
}

func (c *call) createTags() *apiError {
	added, err := c.readTags("Tag")
	if err != nil {
		return err
	}
	if len(added) == 0 {
		return refuse("MissingParameter", "The request must contain the parameter tagSet")
	}
	resources, err := c.taggedResources()
	if err != nil {
		return err
	}
	for _, id := range c.list("ResourceId") {
		if in := c.byID[id]; in != nil && in.launch.MetadataTags {
			if err := checkMetadataTags(added); err != nil {
				return err
			}
		}
	}
	for _, tags := range resources {
		merged := maps.Clone(tags)
		maps.Copy(merged, added)
		// AWS's own tags do not count.
		maps.DeleteFunc(merged, func(key, _ string) bool { return strings.HasPrefix(key, "aws:") })
		if len(merged) > maxTags {
			return errTooManyTags
		}
	}
	for _, tags := range resources {
		maps.Copy(tags, added)
	}
	c.out.flag("return", true)
	return nil
}

// deleteTags removes every tag if the request names none. A tag given with a
// value, even an empty one, is removed only where it has that value.
func (c *call) deleteTags() *apiError {
	resources, err := c.taggedResources()
	if err != nil {
		return err
	}
	named := c.members("Tag", "Key")
	for _, tags := range resources {
		if named == nil {
			clear(tags)
		}
		for _, prefix := range named {
			if key := c.get(prefix + "Key"); !c.has(prefix+"Value") || tags[key] == c.get(prefix+"Value") {
				delete(tags, key)
			}
		}
	}
	c.out.flag("return", true)
	return nil
}
