package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/zoned/terraform-provider-zoned/internal/group"
)

func (*zonesSource) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	name := path.MatchRoot("name")
	sizes := wholeNumber{least: 0, most: group.MaxMachines}
	listsHosts := func(b cloudBinding) bool { return b.docs.listsHosts }
	resp.Schema = schema.Schema{
		MarkdownDescription: "Says which availability zones suit some constraints and why the others do not, and " +
			"spreads keys over them for any provider's instances. It only reads.",
		Attributes: map[string]schema.Attribute{
			"constraints": schema.StringAttribute{
				Optional:            true,
				MarkdownDescription: "Constraints as for a group, over the provider's `default_constraints`.",
			},
			"zones": limitedSetArg("The `zones=` constraint as a set: zones to use, or `^name` to exclude one. "+
				"Defaults to every zone.", mostZones),
			"zone_weights": weightsArg("Each zone's relative share of the assignments, " + zoneWeightSpan + ". " +
				"Defaults to 1."),
			"subnet_ids": setArg("On "+titlesOfClouds(takesSubnets)+", subnets that limit the zones. "+
				"By default subnets are not considered.", someSubnet{}),
			"name": schema.StringAttribute{
				Optional: true, Validators: []validator.String{validName()},
				MarkdownDescription: "A name for the machines to assign. " +
					"It orders zones that tie, as a group's name does.",
			},
			"size": schema.Int64Attribute{
				Optional: true,
				MarkdownDescription: "Assign this many keys, `<name>-0`, `<name>-1` and so on. " +
					"Raising it moves no earlier key." + sizes.doc(),
				Validators: []validator.Int64{
					sizes,
					int64validator.AlsoRequires(name),
					int64validator.ConflictsWith(path.MatchRoot("keys")),
				},
			},
			"keys": limitedListArg("Assign these keys instead, in this order. "+
				"Adding keys at the end moves no earlier one.", group.MaxMachines,
				uniqueValues{},
				listvalidator.NoNullValues(),
				listvalidator.ValueStringsAre(validKey()),
				listvalidator.AlsoRequires(name),
			),
			"existing": mapArg("Zones that keys already have, which they keep. "+
				"An entry for any other key is not assigned, but counts towards the spread. "+
				"Give a literal or remote state: "+
				"taking it from the resources that use `assignments` would form a cycle.",
				types.StringType, mostExisting),

			"names": schema.ListAttribute{
				Computed: true, ElementType: types.StringType,
				MarkdownDescription: "The eligible zones, sorted, whatever is free in them just now.",
			},
			"details": schema.MapNestedAttribute{
				Computed:            true,
				MarkdownDescription: "Every zone of the cloud, by name.",
				NestedObject: schema.NestedAttributeObject{Attributes: map[string]schema.Attribute{
					"available": schema.BoolAttribute{
						Computed:            true,
						MarkdownDescription: "Whether the cloud says that the zone takes machines.",
					},
					"eligible": schema.BoolAttribute{
						Computed:            true,
						MarkdownDescription: "Whether it is available, allowed and able to serve the constraints.",
					},
					"reason": schema.StringAttribute{
						Computed:            true,
						MarkdownDescription: "Why it is not eligible. Null if it is.",
					},
					"free": schema.Int64Attribute{
						Computed: true,
						MarkdownDescription: "Free hosts " +
							"that fit, on " + titlesOfClouds(listsHosts) + ". Null elsewhere.",
					},
				}},
			},
			"assignments": schema.MapAttribute{
				Computed: true, ElementType: types.StringType,
				MarkdownDescription: "A zone for each key. Empty without `size` or `keys`.",
			},
		},
	}
}
