package aws

import (
	"context"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

const (
	maxTags     = 50
	maxTagKey   = 128
	maxTagValue = 256
	// maxLabels is EC2's 50 tags, less three marks, the keys and the name.
	maxLabels = maxTags - 3 - maxKeysTags - 1

	nameTag = "Name"
	// nameIsLabelTag says that the Name tag is one of the user's labels, even if it equals our default.
	nameIsLabelTag = markPrefix + "name-is-label"
)

// CheckLabels implements cloud.Driver.
func (d *Driver) CheckLabels(labels cloud.Labels) error {
	if len(labels) > maxLabels {
		return cloud.Invalidf(cloud.FieldLabels,
			"there are %d labels, and EC2's 50 tags leave room for %d beside the group's marks", len(labels), maxLabels)
	}
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		switch {
		case key == "" || utf8.RuneCountInString(key) > maxTagKey:
			return cloud.Invalidf(cloud.FieldLabels, "the name of label %q must be 1 to %d characters long", key, maxTagKey)
		case isReserved(key):
			return cloud.Invalidf(cloud.FieldLabels,
				"label %q has a reserved name; choose one that starts with neither aws: nor %s", key, markPrefix)
		case utf8.RuneCountInString(labels[key]) > maxTagValue:
			return cloud.Invalidf(cloud.FieldLabels,
				"the value of label %q is longer than EC2's limit of %d characters", key, maxTagValue)
		}
	}
	return nil
}

func isReserved(key string) bool {
	key = strings.ToLower(key)
	return strings.HasPrefix(key, markPrefix) || strings.HasPrefix(key, "aws:")
}

// labelTags returns the tags that store the labels. The name is used unless a
// label gives one, or it is empty.
func labelTags(labels cloud.Labels, name string) map[string]string {
	tags := make(map[string]string, len(labels)+1)
	maps.Copy(tags, labels)
	if _, named := labels[nameTag]; named {
		tags[nameIsLabelTag] = "true"
	} else if name != "" {
		tags[nameTag] = name
	}
	return tags
}

// hasDefaultName reports whether the Name tag is the one that we give when no label does.
func hasDefaultName(tags map[string]string, marks cloud.Marks) bool {
	name := tags[nameTag]
	if name == "" || tags[nameIsLabelTag] != "" {
		return false
	}
	return name == marks.Group || name == marks.Key
}

// labelsOf returns the user's labels among an instance's tags.
func labelsOf(tags map[string]string, marks cloud.Marks) cloud.Labels {
	labels := cloud.Labels{}
	for key, value := range tags {
		isDefaultName := key == nameTag && hasDefaultName(tags, marks)
		if !isDefaultName && !isReserved(key) {
			labels[key] = value
		}
	}
	return labels
}

func toTags(tags map[string]string) []types.Tag {
	list := make([]types.Tag, 0, len(tags))
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		list = append(list, types.Tag{Key: &key, Value: sdk.String(tags[key])})
	}
	return list
}

func fromTags(list []types.Tag) map[string]string {
	tags := make(map[string]string, len(list))
	for _, tag := range list {
		tags[sdk.ToString(tag.Key)] = sdk.ToString(tag.Value)
	}
	return tags
}

// Relabel implements cloud.Driver. It also relabels the volumes that were
// launched with the machines.
func (d *Driver) Relabel(ctx context.Context, machines []cloud.Machine, set cloud.Labels, remove []string) []error {
	if err := d.CheckLabels(set); err != nil || len(set)+len(remove) == 0 {
		return slices.Repeat([]error{err}, len(machines))
	}
	groupOf := func(m cloud.Machine) cloud.Marks { return cloud.Marks{Group: m.Marks.Group, GroupID: m.Marks.GroupID} }
	return inBatches(machines, groupOf, func(group cloud.Marks, ids []string) map[string]error {
		volumes, err := d.launchedVolumes(ctx, group.GroupID)
		if err != nil {
			return failAll(ids, err)
		}
		change := newTagChange(set, remove, group.Group)
		// Volumes go first. The caller sees only an instance's labels, so it would not
		// try again if those were right and the volumes' were not.
		return d.changeInstances(ctx, ids, func(ids []string) error {
			var volumeIDs []string
			for _, id := range ids {
				volumeIDs = append(volumeIDs, volumes[id]...)
			}
			if err := d.retag(ctx, volumeIDs, change); err != nil {
				return err
			}
			return d.retag(ctx, ids, change)
		})
	})
}

// tagChange is the tags to set and to remove on each resource.
type tagChange struct{ set, remove []types.Tag }

func newTagChange(set cloud.Labels, remove []string, group string) tagChange {
	var change tagChange
	name := ""
	for _, key := range remove {
		if _, kept := set[key]; kept || isReserved(key) {
			continue
		}
		change.remove = append(change.remove, types.Tag{Key: &key})
		if key == nameTag {
			// The instance goes back to our default name.
			name = group
			change.remove = append(change.remove, types.Tag{Key: sdk.String(nameIsLabelTag)})
		}
	}
	change.set = toTags(labelTags(set, name))
	return change
}

// retag removes before it sets, to stay within the limit on tags.
func (d *Driver) retag(ctx context.Context, resources []string, change tagChange) error {
	for ids := range slices.Chunk(resources, maxBatchIDs) {
		// DeleteTags with no tags would delete them all, the marks included.
		if len(change.remove) > 0 {
			in := &ec2.DeleteTagsInput{Resources: ids, Tags: change.remove}
			if _, err := call(ctx, d, d.limits.tag, d.ec2.DeleteTags, in); err != nil {
				return err
			}
		}
		if len(change.set) > 0 {
			in := &ec2.CreateTagsInput{Resources: ids, Tags: change.set}
			if _, err := call(ctx, d, d.limits.tag, d.ec2.CreateTags, in); err != nil {
				return err
			}
		}
	}
	return nil
}

// launchedVolumes maps instances to their volumes that bear the group ID, which
// a volume that someone attached later does not.
func (d *Driver) launchedVolumes(ctx context.Context, groupID string) (map[string][]string, error) {
	volumes := map[string][]string{}
	if groupID == "" {
		return volumes, nil
	}
	in := &ec2.DescribeVolumesInput{
		Filters:    []types.Filter{equals("tag:"+groupIDTag, groupID)},
		MaxResults: sdk.Int32(500),
	}
	addPage := func(out *ec2.DescribeVolumesOutput) *string {
		for _, volume := range out.Volumes {
			for _, attachment := range volume.Attachments {
				id := sdk.ToString(attachment.InstanceId)
				volumes[id] = append(volumes[id], sdk.ToString(volume.VolumeId))
			}
		}
		return out.NextToken
	}
	err := describeAll(ctx, d, d.ec2.DescribeVolumes, in, &in.NextToken, addPage)
	return volumes, err
}
