package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/zoned/terraform-provider-zoned/internal/placement"
)

// NewServer returns the provider at the given version, as the CLI talks to it.
func NewServer(version string) tfprotov6.ProviderServer {
	return limitingServer{splicingServer{providerserver.NewProtocol6(New(version)())()}}
}

// limitingServer holds a configuration to the limits in its schema before the framework
// reads it. A validator would run too late: by then the framework has reported a fraction
// as a bug in the provider, and spent time on every entry of a huge collection.
//
// Only validation needs this. The CLI validates again before each plan and each read, at
// apply too, with the values that it knows by then. The provider's own block has no
// number or collection.
type limitingServer struct{ tfprotov6.ProviderServer }

func (s limitingServer) ValidateResourceConfig(
	ctx context.Context, req *tfprotov6.ValidateResourceConfigRequest,
) (*tfprotov6.ValidateResourceConfigResponse, error) {
	refusals := checkConfig(req.Config, groupSchema(ctx), groupType())
	if len(refusals) > 0 {
		return &tfprotov6.ValidateResourceConfigResponse{Diagnostics: refusals}, nil
	}
	return s.ProviderServer.ValidateResourceConfig(ctx, req)
}

func (s limitingServer) ValidateDataResourceConfig(
	ctx context.Context, req *tfprotov6.ValidateDataResourceConfigRequest,
) (*tfprotov6.ValidateDataResourceConfigResponse, error) {
	var described datasource.SchemaResponse
	new(zonesSource).Schema(ctx, datasource.SchemaRequest{}, &described)
	refusals := checkConfig(req.Config, described.Schema, described.Schema.Type().TerraformType(ctx))
	if len(refusals) > 0 {
		return &tfprotov6.ValidateDataResourceConfigResponse{Diagnostics: refusals}, nil
	}
	return s.ProviderServer.ValidateDataResourceConfig(ctx, req)
}

// CallFunction mends a null argument from OpenTofu, which sends it with no encoding at all. The framework
// would report that as a bug in the provider.
func (s limitingServer) CallFunction(
	ctx context.Context, req *tfprotov6.CallFunctionRequest,
) (*tfprotov6.CallFunctionResponse, error) {
	for _, argument := range req.Arguments {
		if argument != nil && len(argument.MsgPack) == 0 && len(argument.JSON) == 0 {
			argument.MsgPack = packedNull
		}
	}
	return s.ProviderServer.CallFunction(ctx, req)
}

// schemaPart is a schema, or a block or an attribute of one.
type schemaPart = tftypes.AttributePathStepper

// checkConfig gives an error for each argument that is past a limit. A configuration that
// cannot be decoded is left for the framework to report.
func checkConfig(config *tfprotov6.DynamicValue, schema schemaPart, configType tftypes.Type) []*tfprotov6.Diagnostic {
	if config == nil {
		return nil
	}
	value, err := config.Unmarshal(configType)
	if err != nil {
		return nil
	}
	return checkBlock(value, schema, tftypes.NewAttributePath())
}

func checkBlock(block tftypes.Value, schema schemaPart, at *tftypes.AttributePath) []*tfprotov6.Diagnostic {
	var refusals []*tfprotov6.Diagnostic
	values := entries(block)
	for _, name := range placement.SortedKeys(values) {
		found, _ := schema.ApplyTerraform5AttributePathStep(tftypes.AttributeName(name))
		part, _ := found.(schemaPart)
		value := values[name]
		if value.Type().Is(tftypes.Object{}) {
			refusals = append(refusals, checkBlock(value, part, at.WithAttributeName(name))...)
		} else if refusal := firstRefusal(limitsOf(part), value, at.WithAttributeName(name)); refusal != nil {
			refusals = append(refusals, refusal)
		}
	}
	return refusals
}
