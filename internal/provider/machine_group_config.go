package provider

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/constraints"
	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/placement"
)

// groupConfig is a group's arguments, read and merged with the provider's defaults.
type groupConfig struct {
	group.Desired
	model   groupModel
	shared  levels
	members map[string]level
	// unknownMembers has the keys whose entry in members leaves something of the spec unknown.
	unknownMembers map[string]bool
	// spreadGroups has each member's, which is empty if it has none or that is unknown.
	spreadGroups map[string]string
	// sharedCertainty is that of the inputs which every member's spec has.
	sharedCertainty certainty
	// sharedUserData is decoded once, so that all the specs hold one copy.
	sharedUserData types.String
	// ownUserData has the entries of member_user_data that are not null.
	ownUserData map[string]types.String
	// ownWriteOnly has the entries of member_user_data_wo.
	ownWriteOnly map[string]attr.Value
	// volumeSpecs is empty while anything in a data_volume block is unknown.
	volumeSpecs []cloud.VolumeSpec
	// namesSurge says that surge is set to true, and not only so by default.
	namesSurge bool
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
	all := slices.Grow(slices.Clone(c.shared), len(c.members))
	for _, key := range placement.SortedKeys(c.members) {
		all = append(all, c.members[key])
	}
	return all
}

// readConfig reads the arguments, any of which may be unknown.
func readConfig(ctx context.Context, m groupModel, conn connection, diags *diag.Diagnostics) groupConfig {
	c := groupConfig{model: m}
	c.Name = m.Name.ValueString()
	c.Labels = textsOf(m.Labels)
	c.Placeholders = m.Placeholders.ValueBool()
	c.Sized = m.Members.IsNull()
	c.Size = int(m.Size.ValueInt64())
	// The keys of a sized group begin with its name.
	c.KeysUnknown = m.Size.IsUnknown() || m.Members.IsUnknown() || (c.Sized && m.Name.IsUnknown())

	c.readPolicy(ctx, diags)
	c.readAdopt(ctx, diags)
	c.readService(ctx, diags)
	c.readShared(ctx, conn, diags)
	c.readBelongings(ctx, conn, diags)
	c.readMembers(diags)
	c.readSpecs()

	for _, mention := range slices.Concat(c.placementMentions(), c.evacuateMentions()) {
		c.NamedZones = append(c.NamedZones, mention.zone)
	}
	c.NamedZones = sortedSet(c.NamedZones)
	c.ZoneAliases = zoneAliases(conn.cloud, c.NamedZones)
	return c
}

// readShared reads what all the members have in common.
func (c *groupConfig) readShared(ctx context.Context, conn connection, diags *diag.Diagnostics) {
	m := c.model
	settings, twins := m.cloudSettings(ctx, conn.cloud, diags)
	c.Settings = settings
	c.sharedUserData = m.groupUserData()

	own := parseLevel(m.Constraints, path.Root("constraints"), diags)
	own.addZones(m.Zones.Set, diags)
	own.addTwin(constraints.ImageID, m.Image.ValueString(), path.Root("image"), diags)
	for _, twin := range twins {
		own.addTwin(twin.key, twin.value, fieldPath(twin.path), diags)
	}
	c.shared = levels{{layer: conn.defaults}, own}

	c.sharedCertainty = max(zonesCertainty(ctx, m.Zones.Set, own), m.Clouds.certainty(ctx))
	if !fullyKnown(ctx, m.Constraints, m.Image) || conn.defaultsUnknown || m.MemberUserData.IsUnknown() {
		c.sharedCertainty = mayOutdate
	}
}

// cloudSettings decodes the group's block for its cloud. The settings are nil if it
// has none. While the cloud is unknown, the first block given stands in; a block
// for the wrong cloud is refused once the cloud is known.
func (m groupModel) cloudSettings(ctx context.Context, on cloudName, diags *diag.Diagnostics) (cloud.Settings, []twin) {
	var chosen cloud.Settings
	var allTwins []twin
	for _, binding := range m.Clouds.given() {
		settings, twins := binding.decode(ctx, m.Clouds[binding.name], diags)
		allTwins = append(allTwins, twins...)
		if chosen == nil || binding.name == on {
			chosen = settings
		}
	}
	return chosen, allTwins
}

// readMembers reads each member's level and spread group.
func (c *groupConfig) readMembers(diags *diag.Diagnostics) {
	entries := c.model.Members.Elements()
	c.members = make(map[string]level, len(entries))
	c.unknownMembers = make(map[string]bool, len(entries))
	c.spreadGroups = make(map[string]string, len(entries))
	for _, key := range placement.SortedKeys(entries) {
		entry, _ := entries[key].(types.Map)
		fields := stringsOf(entry)
		spreadGroup := fields[spreadGroupSetting]
		delete(fields, spreadGroupSetting)

		c.members[key] = readMember(key, fields, diags)
		hasUnknownField := slices.ContainsFunc(slices.Collect(maps.Values(fields)), types.String.IsUnknown)
		c.unknownMembers[key] = entry.IsUnknown() || hasUnknownField
		c.spreadGroups[key] = readSpreadGroup(key, spreadGroup, diags)
		// Like a zone's weight, it decides where machines go and outdates none.
		c.PolicyUnknown = c.PolicyUnknown || spreadGroup.IsUnknown()
	}
}

const (
	spreadGroupSetting = "spread_group"
	// longestSpreadGroup is in bytes. It has room for a name joined from those of several applications.
	longestSpreadGroup = 256
)

func readSpreadGroup(key string, value types.String, diags *diag.Diagnostics) string {
	name := strings.TrimSpace(value.ValueString())
	if len(name) > longestSpreadGroup {
		diags.AddAttributeError(path.Root("members").AtMapKey(key).AtMapKey(spreadGroupSetting),
			"Invalid spread group", fmt.Sprintf(
				"The spread_group of member %q has %s bytes, and the limit is %d. Give it a shorter name.",
				key, withCommas(int64(len(name))), longestSpreadGroup))
	}
	return name
}

func readMember(key string, fields map[string]types.String, diags *diag.Diagnostics) level {
	at := path.Root("members").AtMapKey(key)
	member := parseLevel(fields["constraints"], at.AtMapKey("constraints"), diags)
	for _, name := range placement.SortedKeys(fields) {
		switch name {
		case "constraints":
		case "image", "series", "base":
			member.addTwin(constraints.ImageID, fields[name].ValueString(), at.AtMapKey(name), diags)
		default:
			diags.AddAttributeError(at, "Unknown member setting", fmt.Sprintf(
				"Member %q has a setting %q. A member may have constraints, spread_group, "+
					"and one of image, series and base.", key, name))
		}
	}
	return member
}

// readSpecs works out what each member should be, from the levels already read.
func (c *groupConfig) readSpecs() {
	c.ownUserData = stringsOf(c.model.MemberUserData)
	c.ownWriteOnly = c.model.MemberUserDataWO.Elements()
	triggers := stringsOf(c.model.ReplaceTriggers)
	keys := placement.SortedKeys(c.members)
	if c.Sized {
		// Only these keys can differ from Base.
		keys = slices.Concat(
			placement.SortedKeys(c.ownUserData), placement.SortedKeys(c.ownWriteOnly), placement.SortedKeys(triggers))
	}
	c.Base = c.readSpec("", triggers)
	c.ByKey = map[string]group.MemberSpec{}
	for _, key := range keys {
		c.ByKey[key] = c.readSpec(key, triggers)
	}
}

func (c *groupConfig) readSpec(key string, triggers map[string]types.String) group.MemberSpec {
	text, hasOwn := c.ownUserData[key]
	isWriteOnly := !hasOwn && !c.model.UserDataVersion.IsNull()
	spec := c.levels(key).spec(c.Settings)
	switch {
	case isWriteOnly:
		text = c.writeOnlyText(key)
	case !hasOwn:
		text = c.sharedUserData
	}
	spec.Volumes = c.volumeSpecs
	spec.KeepsAddress = c.KeepAddress
	spec.UserData = text.ValueString()
	isPlain := hasOwn || c.model.UserDataBase64.IsNull()
	mayBeFilled := isPlain && (c.Placeholders || c.model.Placeholders.IsUnknown())
	spec.HasPlaceholders = mayBeFilled && hasPlaceholders(spec.UserData)

	member := group.NewMemberSpec(spec)
	member.Demand = member.InSpreadGroup(c.spreadGroups[key])
	userDataUnknown := text.IsUnknown() || (spec.HasPlaceholders && c.model.Placeholders.IsUnknown())
	if isWriteOnly {
		// Like plain text, the version is in the hash and not in the shape.
		member.Spec.UserDataVersion = cmp.Or(c.model.UserDataVersion.ValueString(), "unknown")
		member.Hash = member.Spec.Hash()
		userDataUnknown = c.model.UserDataVersion.IsUnknown()
	}
	ownUnknown := c.unknownMembers[key] || userDataUnknown
	member.SpecUnknown = ownUnknown || c.sharedCertainty != allKnown
	member.OnlyWidens = !ownUnknown && c.sharedCertainty == onlyWidens
	member.TriggerUnknown = c.model.ReplaceTriggers.IsUnknown() || triggers[key].IsUnknown()
	if trigger, ok := triggers[key]; ok && !member.TriggerUnknown {
		member.Trigger = group.HashTrigger(trigger.ValueString())
	}
	return member
}

type rollingArgs struct {
	BatchSize   int    `tfsdk:"batch_size"`
	Surge       *bool  `tfsdk:"surge"`
	Pause       string `tfsdk:"pause"`
	MaxPerApply int    `tfsdk:"max_per_apply"`
}

// readPolicy reads how machines are placed and replaced.
func (c *groupConfig) readPolicy(ctx context.Context, diags *diag.Diagnostics) {
	m := c.model
	c.PolicyUnknown = !fullyKnown(ctx,
		m.MaxSkew, m.ZoneWeights, m.TieBreak, m.RollingUpdate, m.Rebalance, m.RemoveFirst, m.Pinned, m.MaxDestroy)
	c.MaxSkew = int(m.MaxSkew.ValueInt64())
	c.MinZones = int(m.MinZones.ValueInt64())
	c.ZoneWeights = weightsOf(m.ZoneWeights)
	c.LeastLoaded = strings.EqualFold(m.TieBreak.ValueString(), tieByLoad)
	c.MaxAttempts = cmp.Or(int(m.MaxAttempts.ValueInt64()), group.DefaultAttempts)
	c.Rebalance = m.Rebalance.ValueBool() || m.Rebalance.IsUnknown()
	if !m.MaxDestroy.IsNull() && !m.MaxDestroy.IsUnknown() {
		c.MaxDestroy = new(int(m.MaxDestroy.ValueInt64()))
	}
	c.TaintIDs = cloud.SetOf(knownTexts(m.TaintIDs.Elements()))
	c.TaintIDsUnknown = !fullyKnown(ctx, m.TaintIDs)
	c.MinHealthy = m.minHealthy()
	c.Evacuate = knownTexts(m.Evacuate.Elements())
	c.EvacuateUnknown = !fullyKnown(ctx, m.Evacuate)
	// A group that may take so long to create may have boots that take as long. The
	// schema has validated both durations.
	c.LongestBoot, _ = m.Timeouts.Create(ctx, 0)
	c.LongestQueue, _ = parseDuration(m.QueueTimeout.ValueString())
	c.RemoveFirst = cloud.SetOf(knownTexts(m.RemoveFirst.Elements()))
	c.Pinned = cloud.SetOf(knownTexts(m.Pinned.Elements()))
	if !m.RollingUpdate.IsNull() {
		args := plain[rollingArgs](ctx, m.RollingUpdate, diags)
		c.Rolling = new(args.pace())
		c.namesSurge = args.Surge != nil && *args.Surge
	}
}

func (a rollingArgs) pace() group.Pace {
	pace := group.DefaultPace()
	pace.BatchSize = cmp.Or(a.BatchSize, pace.BatchSize)
	pace.MaxPerApply = a.MaxPerApply
	pace.Surge = a.Surge == nil || *a.Surge
	pace.Pause, _ = parseDuration(a.Pause) // The schema has validated it.
	return pace
}
