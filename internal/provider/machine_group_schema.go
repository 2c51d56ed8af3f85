package provider

import (
	"context"
	"strings"
	"sync"

	"github.com/hashicorp/terraform-plugin-framework-timeouts/resource/timeouts"
	"github.com/hashicorp/terraform-plugin-framework-validators/mapvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/identityschema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/zoned/terraform-provider-zoned/internal/group"
)

// What a change to an argument does to the machines that exist.
const (
	outdates  = " A change outdates machines."
	harmless  = " A change rebuilds nothing."
	placesNew = " A change affects where new machines go, and rebuilds nothing unless `rebalance` is set."
)

const (
	tieByHash = "hash"
	tieByLoad = "least_loaded"
)

func textResult(doc string) schema.StringAttribute {
	return schema.StringAttribute{Computed: true, MarkdownDescription: doc}
}

func (*machineGroup) Schema(ctx context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema = groupSchema(ctx)
}

func groupSchema(ctx context.Context) schema.Schema {
	whole := groupSchemaWithoutClouds(ctx)
	for _, binding := range clouds {
		whole.Blocks[string(binding.name)] = binding.groupBlock
	}
	return whole
}

// groupType is the type of a group's configuration, plan and state.
var groupType = sync.OnceValue(func() tftypes.Object {
	ctx := context.Background()
	whole, _ := groupSchema(ctx).Type().TerraformType(ctx).(tftypes.Object)
	return whole
})

// groupSchemaWithoutClouds is the part of the schema that groupModel has fields for.
func groupSchemaWithoutClouds(ctx context.Context) schema.Schema {
	const most = group.MaxMachines
	return schema.Schema{
		MarkdownDescription: "A group of machines spread over availability zones. " +
			"A machine that fails is tainted by itself, and the next apply rebuilds only that one.",
		Attributes: map[string]schema.Attribute{
			"name": schema.StringAttribute{
				Required: true,
				MarkdownDescription: "Required. The group's name, unique in the cloud account: " +
					"up to 48 letters, digits, `.`, `_` and `-`. A change replaces the whole group; " +
					"no other argument does.",
				Validators:    []validator.String{validName()},
				PlanModifiers: []planmodifier.String{stringplanmodifier.RequiresReplace()},
			},
			"size": numberArg("The number of like machines, keyed `<name>-0`, `<name>-1` and so on. "+
				"Growing takes the lowest free numbers, first those whose volumes were kept; "+
				"shrinking leaves the survivors their keys. "+
				"Give this or `members`.", 0, most),
			"members": mapArg("Machines that differ, by key. Give this or `size`. "+
				"Each has optional `constraints` and one of "+
				"`image`, `series` and `base`, which override the group's. Members with the same `spread_group`, "+
				"of up to 256 bytes, are spread evenly among themselves, in place of those with equal constraints. "+
				"The function `bundle` gives this from a Juju bundle. "+
				"A key is up to 63 letters, digits, `.`, `_`, `-` and `/`. Removing a key destroys its machine; "+
				"changing anything in an entry but `spread_group` outdates it.",
				types.MapType{ElemType: types.StringType}, most,
				eachEntry{limit: entryLimit{most: mostSettings}}, mapvalidator.KeysAre(validKey())),
			"constraints": textArg("Constraints in Juju's grammar, such as `tags=compute cores=4 mem=8G " +
				"zones=^pod`, up to 4,096 bytes. They override the provider's `default_constraints` key by key. " +
				"A change of meaning outdates machines; a change of zones outdates only those in a zone now excluded."),
			"zones": limitedSetArg("The `zones=` constraint as a set: zones to use, or `^name` to exclude one. "+
				"Defaults to every zone. A change outdates only the machines in a zone now excluded.", mostZones),
			"image": textArg("What to boot: an Ubuntu series or base, an image name or ID, " +
				"or an AMI. " + defaultImagesDoc() + outdates),
			"labels": textMapArg(labelWordsDoc() + " for every machine. A change is made in place. " +
				"A cloud may take far fewer than the limit here."),
			"user_data": schema.StringAttribute{
				Optional: true, Sensitive: true,
				MarkdownDescription: "Cloud-init user data as plain text. " +
					"It is kept in state; `user_data_wo` is not." + outdates,
			},
			"user_data_base64": schema.StringAttribute{
				Optional: true, Sensitive: true,
				MarkdownDescription: "Gzipped or binary user data in base64, as from `base64gzip`, in place of " +
					"`user_data`. Machines get the decoded bytes. A change of those outdates machines.",
				Validators: []validator.String{validBase64(), stringvalidator.ConflictsWith(path.MatchRoot("user_data"))},
			},
			"member_user_data": secretMapArg("User data by key, as plain text, used instead of the group's. " +
				"A change outdates that machine."),
			"user_data_wo": schema.StringAttribute{
				Optional: true, Sensitive: true, WriteOnly: true,
				MarkdownDescription: "`user_data` that is kept in neither state nor plan, and may be ephemeral. " +
					"It needs `user_data_wo_version`, and must be given to every apply that builds a machine, " +
					"repairs included. A change rebuilds nothing until the version changes.",
			},
			"member_user_data_wo": writeOnlyMapArg("Write-only user data by key, used instead of `user_data_wo`. " +
				"It needs `user_data_wo_version`. A key cannot be in `member_user_data` too."),
			"user_data_wo_version": textArg("Any text or number, which stands for the write-only user data of every "+
				"key that is not in `member_user_data`. No such key gets a machine without its text. "+
				"It cannot be combined with `user_data` or `user_data_base64`. A change outdates those machines.",
				stringvalidator.LengthAtLeast(1),
				stringvalidator.ConflictsWith(path.MatchRoot("user_data"), path.MatchRoot("user_data_base64"))),
			"placeholders": boolArg("Fill in `{zoned.group}`, `{zoned.key}`, `{zoned.index}` (the number that ends " +
				"the key) and `{zoned.zone}` for each machine, in plain user data and in label values. Defaults to " +
				"false. A change outdates the machines whose user data holds one, unless it is write-only."),
			"keep_address": boolArg("Give each key's machines the same private address, and the same public one if " +
				"they have any, until the key is removed. With `placeholders`, `{zoned.private_ip}` and `{zoned.peers}` " +
				"are then filled in too. Defaults to false. A change rebuilds nothing, and holds from each key's " +
				"next machine on."),
			"max_skew": numberArg("The most machines by which a zone may lead another. "+
				"A machine that would exceed it is left tainted. "+
				"By default machines spill to any allowed zone, with a warning."+harmless, 1, most),
			"min_zones": numberArg("Refuse to build while fewer zones than this are eligible. "+
				"By default one is enough."+harmless, 1, most),
			"zone_weights": weightsArg("Each zone's relative share, " + zoneWeightSpan + ". Defaults to 1." + placesNew),
			"tie_break": textArg("Which of equally good zones goes first: "+
				"`hash` (the default) orders them by a hash of account, group and zone, and `least_loaded` by how "+
				"many machines the credentials see there."+harmless,
				stringvalidator.OneOfCaseInsensitive(tieByHash, tieByLoad)),
			"min_healthy": numberArg("How many machines must run for `healthy` to be true. "+
				"Defaults to all, and is capped at all. It is also the floor of a roll without a surge."+harmless, 0, most),
			"max_attempts": numberArg("Boots tried for each machine in one apply. "+
				"A refusal for capacity is not one. Defaults to 3."+harmless, 1, 100),
			"queue_timeout": textArg("How long a cloud that queues builds may take to find a new machine a host, "+
				"before another zone is tried. The time does not run while this apply builds others in the zone. "+
				"Defaults to `5m`."+harmless, positiveDuration()),
			"replace_triggers": textMapArg("Any string, by key. When it differs from the one that the machine was built " +
				"with, that machine is destroyed and built again. Adding or removing a key rebuilds nothing."),
			"rebalance": boolArg("Move the fewest machines that restore the spread, building each new one before " +
				"its old one goes, at the pace of `rolling_update`. Defaults to false."),
			"evacuate": limitedSetArg("Zones to empty. No new machine goes there, and this apply builds every "+
				"machine that is there again elsewhere, with no need for `rolling_update`. Each goes only when its "+
				"successor runs. `pinned` machines stay, as do keys that a volume, address or host ties to "+
				"the zone.", mostZones),
			"taint_ids": limitedSetArg("IDs of machines to destroy and build again in this apply, stopped and "+
				"`pinned` ones too. An ID whose machine has gone does nothing, so it can stay listed. Where the cloud "+
				"lists hosts, the group does not use a listed host again. The ID of a data volume unmarks and keeps "+
				"that volume, and rebuilds its key with an empty one. That of a kept address lets its key do "+
				"without it.", most),
			"max_destroy": numberArg("The most existing machines that one apply may destroy by shrinking, "+
				"triggers, `taint_ids` and repairs. An edit that exceeds it is refused, and excess repairs wait. "+
				"Rolls, evacuations and destroying the whole group are not limited. Defaults to no limit."+
				harmless, 0, most),
			"adopt": mapArg("IDs of machines that exist, by key. Each is marked and joins as it is, with no reboot, "+
				"and counts as built from the present configuration. If one cannot, none does, and nothing else is "+
				"changed. Whatever manages them now must let go without destroying them. Remove the entries once "+
				"they have been applied; that changes no machine.", types.StringType, most),
			"remove_first": limitedSetArg("Keys that go first when `size` shrinks."+harmless, most),
			"pinned": limitedSetArg("Keys that are never shrunk away, rolled, moved or evacuated and, while their "+
				"machine exists, never rebuilt but by a trigger or `taint_ids`."+harmless, most),

			"id": textResult("A random ID, made at creation and marked on every machine."),
			"account": textResult("The cloud account that holds the group. " +
				"Credentials for another are refused, since every machine would look deleted."),
			"healthy": schema.BoolAttribute{
				Computed: true,
				MarkdownDescription: "Whether at least `min_healthy` machines are `running`. " +
					"It says nothing of the application on them, except that each passed any checks when it was new.",
			},
			"zone_counts": schema.MapAttribute{
				Computed: true, ElementType: types.Int64Type,
				MarkdownDescription: "The number of machines that are not tainted, by zone.",
			},
			"retiring": schema.SetAttribute{
				Computed: true, CustomType: newTextSetType(),
				MarkdownDescription: "IDs of the group's machines that belong to no key: " +
					"removals that have not finished, and replacements that an interrupted apply left. " +
					"The next apply removes or uses them.",
			},
			"removals": schema.MapAttribute{
				Computed: true, ElementType: types.StringType,
				MarkdownDescription: "In a plan, why each existing machine is destroyed: by key, or by ID if it has " +
					"none. A volume that is deleted is listed by ID. It is null if none is, " +
					"and unknown while an input that decides it is. " +
					"It keeps its value until the next update.",
			},
			"machines": schema.MapNestedAttribute{
				Computed:            true,
				MarkdownDescription: "The machines, by key.",
				NestedObject:        schema.NestedAttributeObject{Attributes: machineAttributes()},
			},
		},
		Blocks: map[string]schema.Block{
			"rolling_update": rollingUpdateBlock(),
			"health_check":   healthCheckBlock(),
			"drain":          drainBlock(),
			"data_volume":    dataVolumeBlock(),
			"timeouts":       timeoutsBlock(ctx),
		},
	}
}

func rollingUpdateBlock() schema.SingleNestedBlock {
	return schema.SingleNestedBlock{
		MarkdownDescription: "Replace outdated machines, a batch at a time. " +
			"Without this block a change applies only to new machines, and the old ones show `outdated`.",
		Attributes: map[string]schema.Attribute{
			"batch_size": numberArg("The most machines replaced at once, all from one zone. "+
				"Defaults to 1.", 1, group.MaxMachines),
			"surge": boolArg("Build each new machine before removing the old one. Defaults to true. " +
				"False needs no spare capacity, but leaves the group a batch short meanwhile. Keys that " +
				"have volumes, kept addresses or kept hosts are never surged."),
			"pause": textArg("A wait between batches, such as `2m`, and before the first if the apply "+
				"has already built a machine. Defaults to none.", validDuration()),
			"max_per_apply": numberArg("The most machines that one apply rolls or moves. Repairs count. "+
				"Defaults to no limit.", 1, group.MaxMachines),
		},
	}
}

func timeoutsBlock(ctx context.Context) schema.SingleNestedBlock {
	block, _ := timeouts.Block(ctx, timeouts.Opts{
		Create: true,
		CreateDescription: "How long creation may take, such as `30m`. Defaults to `2h`. " +
			"Machines still building then are saved as `pending`. A value above the cloud's " +
			"limit for a boot raises that limit, in updates too.",
		Update: true,
		UpdateDescription: "How long an update may take, a whole roll included. Defaults to `6h`. " +
			"The next apply goes on from there.",
		Delete:            true,
		DeleteDescription: "How long destruction may take. Defaults to `2h`.",
	}).(schema.SingleNestedBlock)
	block.MarkdownDescription = "How long an apply or a destroy of the group may take."
	return block
}

// defaultImagesDoc gives the likes of "A defaults to this, and B to that."
func defaultImagesDoc() string {
	doc := listClouds(", and ", func(b cloudBinding) string {
		if b.docs.defaultImage == "" {
			return ""
		}
		return b.docs.title + " to " + b.docs.defaultImage
	})
	return strings.Replace(doc, " to ", " defaults to ", 1) + "."
}

// labelWordsDoc gives each cloud's word for labels, to begin a sentence.
func labelWordsDoc() string {
	doc := listClouds(" or ", func(b cloudBinding) string { return b.docs.labels + " (" + b.docs.title + ")" })
	return capitalised(doc)
}

func machineAttributes() map[string]schema.Attribute {
	return map[string]schema.Attribute{
		"id":           textResult("The cloud's ID of the machine. Null if there is none."),
		"hostname":     textResult("Its name in the cloud."),
		"zone":         textResult("The zone that it is in, or that its key is tied to."),
		"planned_zone": textResult("The zone that was the first choice for it."),
		"status":       textResult("`running`, `stopped`, `pending` or `tainted`."),
		"error":        textResult("Why it is `tainted` or `pending`, zone by zone, or why it is `stopped`."),
		"outdated": schema.BoolAttribute{
			Computed:            true,
			MarkdownDescription: "Whether it differs from a machine that would be built now.",
		},
		"private_ip": textResult("Its private address, or the one that its key keeps."),
		"public_ip":  textResult("Its public or floating address, or the one that its key keeps, if any."),
		"addresses": schema.ListAttribute{
			Computed: true, ElementType: types.StringType,
			MarkdownDescription: "All its IP addresses, `private_ip` and `public_ip` among them: " +
				"IPv4 first, and in numeric order.",
		},
		"volumes": schema.MapAttribute{
			Computed: true, ElementType: types.StringType,
			MarkdownDescription: "The IDs of its key's data volumes, by name.",
		},
		"instance_type": textResult("Its instance type or flavor. Null where the cloud has none."),
		"image_id":      textResult("The image that it was built from, as the cloud identifies that."),
	}
}

func (*machineGroup) IdentitySchema(
	_ context.Context, _ resource.IdentitySchemaRequest, resp *resource.IdentitySchemaResponse,
) {
	resp.IdentitySchema = identityschema.Schema{Attributes: map[string]identityschema.Attribute{
		"name": identityschema.StringAttribute{
			RequiredForImport: true,
			Description:       "The group's name.",
		},
		"id": identityschema.StringAttribute{
			OptionalForImport: true,
			Description:       "The group's ID. It is needed only if several groups bear the name.",
		},
	}}
}
