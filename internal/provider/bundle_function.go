package provider

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/hashicorp/terraform-plugin-framework/function"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/bundle"
	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/group"
)

// bundleFunction is provider::zoned::bundle.
type bundleFunction struct{}

func (bundleFunction) Metadata(_ context.Context, _ function.MetadataRequest, resp *function.MetadataResponse) {
	resp.Name = "bundle"
}

func (bundleFunction) Definition(_ context.Context, _ function.DefinitionRequest, resp *function.DefinitionResponse) {
	resp.Definition = function.Definition{
		Summary: "The machines of a Juju bundle, as a group's members.",
		MarkdownDescription: "Returns the machines that a Juju bundle needs, in the form of a group's `members`: " +
			"those under `machines`, and one called `app/N` for each unit that needs a new machine.",
		Parameters: []function.Parameter{function.StringParameter{
			Name: "text",
			MarkdownDescription: fmt.Sprintf("The bundle's YAML. Any documents after the first are overlays. "+
				"Up to %d MiB, with `overlays`.", bundle.MaxBytes>>20),
		}},
		VariadicParameter: function.StringParameter{
			Name:           "overlays",
			AllowNullValue: true,
			MarkdownDescription: fmt.Sprintf("The YAML of overlays, merged in order. One that is empty or null "+
				"changes nothing. Up to %d documents, with those in `text`.", bundle.MaxOverlays),
		},
		Return: function.MapReturn{ElementType: types.MapType{ElemType: types.StringType}},
	}
}

func (bundleFunction) Run(ctx context.Context, req function.RunRequest, resp *function.RunResponse) {
	var text string
	var given []types.String
	resp.Error = req.Arguments.Get(ctx, &text, &given)
	if resp.Error != nil {
		return
	}
	overlays := make([]string, len(given))
	for i, overlay := range given {
		overlays[i] = overlay.ValueString()
	}
	members, err := bundle.Members(bundleRules(), text, overlays...)
	if err != nil {
		resp.Error = blameArgument(err)
		return
	}
	tflog.Debug(ctx, "read a bundle", map[string]any{"overlays": len(overlays), "machines": len(members)})
	settings := make(map[string]map[string]string, len(members))
	for key, member := range members {
		settings[key] = memberSettings(member)
	}
	resp.Error = resp.Result.Set(ctx, settings)
}

func bundleRules() bundle.Rules {
	return bundle.Rules{
		MaxMachines: group.MaxMachines,
		CheckKey:    cloud.CheckKey,
		Release: func(image string) string {
			release, _ := cloud.UbuntuRelease(image)
			return release.Series
		},
	}
}

// blameArgument leaves the text in lower case and with no full stop, since the CLI puts it within a sentence.
func blameArgument(err error) *function.FuncError {
	if refusal, ok := errors.AsType[*bundle.Error](err); ok {
		return function.NewArgumentFuncError(int64(refusal.Overlay), err.Error())
	}
	return function.NewFuncError(err.Error())
}

// memberSettings is an entry of members, without the settings that are left to the group.
func memberSettings(member bundle.Member) map[string]string {
	settings := map[string]string{
		"constraints":      member.Constraints,
		"image":            member.Image,
		spreadGroupSetting: member.SpreadGroup,
	}
	maps.DeleteFunc(settings, func(_, value string) bool { return value == "" })
	return settings
}
