package provider

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/constraints"
	"github.com/zoned/terraform-provider-zoned/internal/group"
)

// groupConfig is a group's arguments, read and merged with the provider's defaults.
type groupConfig struct {
	group.Desired
	model   groupModel
	shared  levels
	members map[string]level
}

// levels returns the levels of constraints that apply to a key.
func (c groupConfig) levels(key string) levels {
	if member, ok := c.members[key]; ok {
		return append(slices.Clip(c.shared), member)
	}
	return c.shared
}

// allLevels returns every level, members in the order of their keys.
func (c groupConfig) allLevels() levels {
	all := slices.Clone(c.shared)
	for _, key := range group.SortedKeys(c.members) {
		all = append(all, c.members[key])
	}
	return all
}

// readConfig reads the arguments, any of which may be unknown.
func readConfig(ctx context.Context, m groupModel, conn connection, diags *diag.Diagnostics) groupConfig {
	c := groupConfig{model: m, members: map[string]level{}}
	c.Name, c.Labels = m.Name.ValueString(), textsOf(m.Labels)
	c.Sized, c.Size = m.Members.IsNull(), int(m.Size.ValueInt64())
	c.KeysUnknown = m.Size.IsUnknown() || m.Members.IsUnknown() || m.Name.IsUnknown() && c.Sized
	c.readPolicy(ctx, diags)

	c.readShared(ctx, conn, diags)
	sharedKnown := !conn.defaultsUnknown && !m.MemberUserData.IsUnknown() &&
		fullyKnown(ctx, m.Constraints, m.Zones, m.Image, m.MAAS, m.OpenStack, m.AWS)
	unknownMembers := c.readMembers(ctx, diags)

	userData, triggers := stringsOf(m.MemberUserData), stringsOf(m.ReplaceTriggers)
	want := func(key string) group.Want {
		text, own := userData[key]
		if !own {
			text = m.UserData
		}
		spec := c.levels(key).spec(c.Settings)
		spec.UserData = text.ValueString()
		w := group.NewWant(spec)
		w.SpecUnknown = !sharedKnown || text.IsUnknown() || unknownMembers[key]
		w.TriggerUnknown = m.ReplaceTriggers.IsUnknown() || triggers[key].IsUnknown()
		if trigger, ok := triggers[key]; ok && !w.TriggerUnknown {
			w.Trigger = group.HashTrigger(trigger.ValueString())
		}
		return w
	}
	c.Base, c.ByKey = want(""), map[string]group.Want{}
	keys := group.SortedKeys(c.members)
	if c.Sized {
		keys = slices.Concat(group.SortedKeys(userData), group.SortedKeys(triggers))
	}
	for _, key := range keys {
		c.ByKey[key] = want(key)
	}

	for _, mention := range zoneMentions(c.allLevels(), c.ZoneWeights) {
		c.NamedZones = append(c.NamedZones, mention.zone)
	}
	c.NamedZones = sortedSet(c.NamedZones)
	c.ZoneAliases = cloud.Keep(c.NamedZones, zoneID.MatchString)
	return c
}

// readShared reads what all the members have in common.
func (c *groupConfig) readShared(ctx context.Context, conn connection, diags *diag.Diagnostics) {
	m := c.model
	maas, aws := plain[maasArgs](ctx, m.MAAS, diags), plain[awsArgs](ctx, m.AWS, diags)
	switch {
	case !m.MAAS.IsNull():
		c.Settings = maas.settings()
	case !m.OpenStack.IsNull():
		c.Settings = plain[openStackArgs](ctx, m.OpenStack, diags).settings()
	case !m.AWS.IsNull():
		c.Settings = aws.settings()
	}

	own := parseLevel(m.Constraints, path.Root("constraints"), diags)
	own.addZones(m.Zones, diags)
	own.addTwin(constraints.ImageID, m.Image.ValueString(), path.Root("image"), diags)
	own.addTwin(constraints.InstanceRole, aws.InstanceProfile, fieldPath("aws.instance_profile"), diags)
	own.addTwin(constraints.RootDiskSource, aws.RootVolume.Type, fieldPath("aws.root_volume.type"), diags)
	if size := aws.RootVolume.SizeGiB; size > 0 {
		own.addTwin(constraints.RootDisk, fmt.Sprintf("%dG", size), fieldPath("aws.root_volume.size"), diags)
	}
	c.shared = levels{{layer: conn.defaults}, own}
}

// readMembers reads each member's level, and returns the keys of those not yet known.
func (c *groupConfig) readMembers(ctx context.Context, diags *diag.Diagnostics) (unknown map[string]bool) {
	unknown = map[string]bool{}
	entries := c.model.Members.Elements()
	for _, key := range group.SortedKeys(entries) {
		entry, _ := entries[key].(types.Map)
		at, fields := path.Root("members").AtMapKey(key), stringsOf(entry)
		member := parseLevel(fields["constraints"], at.AtMapKey("constraints"), diags)
		for _, name := range group.SortedKeys(fields) {
			switch name {
			case "constraints":
			case "image", "series", "base":
				member.addTwin(constraints.ImageID, fields[name].ValueString(), at.AtMapKey(name), diags)
			default:
				diags.AddAttributeError(at, "Unknown member setting", fmt.Sprintf(
					"Member %q has a setting %q. A member may have constraints, and one of image, series and base.", key, name))
			}
		}
		c.members[key], unknown[key] = member, !fullyKnown(ctx, entry)
	}
	return unknown
}

type rollingArgs struct {
	BatchSize   int    `tfsdk:"batch_size"`
	Surge       *bool  `tfsdk:"surge"`
	Pause       string `tfsdk:"pause"`
	MaxPerApply int    `tfsdk:"max_per_apply"`
}

func (c *groupConfig) readPolicy(ctx context.Context, diags *diag.Diagnostics) {
	m := c.model
	c.PolicyUnknown = !fullyKnown(ctx, m.MaxSkew, m.ZoneWeights, m.TieBreak, m.RollingUpdate, m.Rebalance, m.RemoveFirst, m.Pinned)
	c.MaxSkew, c.MinZones, c.ZoneWeights = int(m.MaxSkew.ValueInt64()), int(m.MinZones.ValueInt64()), weightsOf(m.ZoneWeights)
	c.LeastLoaded = strings.EqualFold(m.TieBreak.ValueString(), tieByLoad)
	c.MaxAttempts = cmp.Or(int(m.MaxAttempts.ValueInt64()), group.DefaultAttempts)
	c.Rebalance = m.Rebalance.ValueBool() || m.Rebalance.IsUnknown()
	c.RemoveFirst, c.Pinned = knownTexts(m.RemoveFirst.Elements()), knownTexts(m.Pinned.Elements())
	if !m.RollingUpdate.IsNull() {
		args, pace := plain[rollingArgs](ctx, m.RollingUpdate, diags), group.DefaultPace()
		pace.BatchSize, pace.MaxPerApply = cmp.Or(args.BatchSize, pace.BatchSize), args.MaxPerApply
		pace.Surge = args.Surge == nil || *args.Surge
		pace.Pause, _ = parseDuration(args.Pause) // The schema has validated it.
		c.Rolling = &pace
	}
}

// zoneID matches the likes of use1-az1, whose zone only the cloud can name.
var zoneID = regexp.MustCompile(`^[a-z]+\d+(-[a-z0-9]+)*-(az|wlz)\d+$`)
