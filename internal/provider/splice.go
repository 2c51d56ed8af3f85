package provider

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

// The framework walks every value of a resource many times in each call, and some of its walks are
// quadratic: it takes minutes to plan 10,000 machines. So it never sees a group's bulk, the attributes
// that grow with the group. splicingServer makes them null in each request, hands them to the resource
// through the context, and puts them back into the response. The CLI sees no difference.
//
// What the framework would have done with the bulk is done elsewhere:
//   - It marks results unknown when an argument has changed. changeOf compares the bulk too, and
//     ModifyPlan then sets every result.
//   - It keeps write-only arguments out of plans and states. So does cutState.
//   - It runs validators. Validation is not spliced, so it still does.
//
// A bulk attribute can have no default and no plan modifier, since those would see only null.

// bulkNames has all of the bulk but machines.
var bulkNames = []string{
	"adopt", "data_volume", "member_user_data", string(fieldMemberWriteOnly), "members", "pinned", "removals",
	"remove_first", "replace_triggers", "retiring", "taint_ids",
}

// bulk is what was cut out of one configuration, plan or state. It is empty if that was null.
type bulk struct {
	attributes map[string]tftypes.Value
	machines   packed // too large to decode here; see machines_attribute.go
}

// into returns a value from the framework with the bulk in it again, but for machines.
func (b bulk) into(slim tftypes.Value) tftypes.Value {
	if slim.IsNull() {
		return slim
	}
	attrs := maps.Clone(entries(slim))
	maps.Copy(attrs, b.attributes)
	return tftypes.NewValue(slim.Type(), attrs)
}

// splice is the bulk of one call.
type splice struct {
	config, prior, planned bulk
	// result goes into the response. Until the resource sets it, it is the bulk of the value
	// that the framework answers with when the resource sets none.
	result bulk
}

type spliceKey struct{}

func (s *splice) in(ctx context.Context) context.Context {
	return context.WithValue(ctx, spliceKey{}, s)
}

// spliceOf panics unless the call came through splicingServer. A group that seemed to have no
// members would be destroyed.
func spliceOf(ctx context.Context) *splice {
	s, ok := ctx.Value(spliceKey{}).(*splice)
	if !ok {
		panic("a group must be served by NewServer")
	}
	return s
}

// setResult keeps the bulk of a new plan or state, and returns the rest for the framework.
func (s *splice) setResult(whole tftypes.Value, machines packed) (slim tftypes.Value) {
	s.result = bulk{attributes: map[string]tftypes.Value{}, machines: machines}
	attrs := maps.Clone(entries(whole))
	for _, name := range bulkNames {
		s.result.attributes[name] = attrs[name]
		attrs[name] = tftypes.NewValue(attrs[name].Type(), nil)
	}
	return tftypes.NewValue(whole.Type(), attrs)
}

// splicingServer takes every resource for a group, since the provider has no other.
type splicingServer struct{ tfprotov6.ProviderServer }

func (s splicingServer) UpgradeResourceState(
	ctx context.Context, req *tfprotov6.UpgradeResourceStateRequest,
) (*tfprotov6.UpgradeResourceStateResponse, error) {
	slim := *req
	stored, err := cutStored(&slim.RawState)
	if err != nil {
		// The framework is more lenient with a state that was edited by hand, and words what is wrong.
		return s.ProviderServer.UpgradeResourceState(ctx, req)
	}
	resp, err := s.ProviderServer.UpgradeResourceState(ctx, &slim)
	if err != nil {
		return nil, err
	}
	return resp, stored.putBack(resp.UpgradedState)
}

func (s splicingServer) ReadResource(
	ctx context.Context, req *tfprotov6.ReadResourceRequest,
) (*tfprotov6.ReadResourceResponse, error) {
	slim := *req
	prior, err := cutState(&slim.CurrentState)
	if err != nil {
		return nil, err
	}
	call := &splice{prior: prior, result: prior}
	resp, err := s.ProviderServer.ReadResource(call.in(ctx), &slim)
	if err != nil {
		return nil, err
	}
	return resp, call.result.putBack(resp.NewState)
}

func (s splicingServer) PlanResourceChange(
	ctx context.Context, req *tfprotov6.PlanResourceChangeRequest,
) (*tfprotov6.PlanResourceChangeResponse, error) {
	slim := *req
	call, err := cutChange(&slim.Config, &slim.PriorState, &slim.ProposedNewState)
	if err != nil {
		return nil, err
	}
	call.result = call.planned
	resp, err := s.ProviderServer.PlanResourceChange(call.in(ctx), &slim)
	if err != nil {
		return nil, err
	}
	return resp, call.result.putBack(resp.PlannedState)
}

func (s splicingServer) ApplyResourceChange(
	ctx context.Context, req *tfprotov6.ApplyResourceChangeRequest,
) (*tfprotov6.ApplyResourceChangeResponse, error) {
	slim := *req
	call, err := cutChange(&slim.Config, &slim.PriorState, &slim.PlannedState)
	if err != nil {
		return nil, err
	}
	call.result = call.prior
	resp, err := s.ProviderServer.ApplyResourceChange(call.in(ctx), &slim)
	if err != nil {
		return nil, err
	}
	return resp, call.result.putBack(resp.NewState)
}

func (s splicingServer) ImportResourceState(
	ctx context.Context, req *tfprotov6.ImportResourceStateRequest,
) (*tfprotov6.ImportResourceStateResponse, error) {
	call := new(splice)
	resp, err := s.ProviderServer.ImportResourceState(call.in(ctx), req)
	if err != nil || len(resp.ImportedResources) == 0 {
		return resp, err
	}
	return resp, call.result.putBack(resp.ImportedResources[0].State)
}

// GenerateResourceConfig leaves out only machines, which no configuration has. The resource has no part in it.
func (s splicingServer) GenerateResourceConfig(
	ctx context.Context, req *tfprotov6.GenerateResourceConfigRequest,
) (*tfprotov6.GenerateResourceConfigResponse, error) {
	slim := *req
	state, err := cutState(&slim.State)
	if err != nil {
		return nil, err
	}
	if err := (bulk{attributes: state.attributes}).putBack(slim.State); err != nil {
		return nil, err
	}
	return s.ProviderServer.GenerateResourceConfig(ctx, &slim)
}

func cutChange(config, prior, planned **tfprotov6.DynamicValue) (*splice, error) {
	var s splice
	var errs [3]error
	s.config, errs[0] = cut(config)
	s.prior, errs[1] = cutState(prior)
	s.planned, errs[2] = cutState(planned)
	return &s, errors.Join(errs[:]...)
}

// cutState is cut for a state or a plan, which must hold nothing that is write-only.
func cutState(value **tfprotov6.DynamicValue) (bulk, error) {
	b, err := cut(value)
	delete(b.attributes, string(fieldMemberWriteOnly))
	return b, err
}

// cut replaces a field of a request with a value whose bulk is null, and returns the bulk.
func cut(value **tfprotov6.DynamicValue) (bulk, error) {
	b := bulk{attributes: map[string]tftypes.Value{}}
	if *value == nil {
		return b, nil
	}
	whole, err := pack(*value)
	if err != nil {
		return b, err
	}
	slim, err := rewrite(whole, func(name string, attribute packed) (_ packed, err error) {
		switch {
		case bytes.Equal(attribute, packedEmptyList):
			return attribute, nil // If it is a list of blocks, the framework makes it null.
		case name == machinesName:
			b.machines = attribute
		case slices.Contains(bulkNames, name):
			b.attributes[name], err = tfprotov6.DynamicValue{MsgPack: attribute}.Unmarshal(typeOf(name))
		default:
			return attribute, nil
		}
		return packedNull, err
	})
	*value = &tfprotov6.DynamicValue{MsgPack: slim}
	return b, err
}

// cutStored is cut for the JSON of a state file. It may lack the attributes of later releases.
func cutStored(state **tfprotov6.RawState) (bulk, error) {
	b := bulk{attributes: map[string]tftypes.Value{}}
	if *state == nil {
		return b, nil
	}
	var attrs map[string]json.RawMessage
	if err := json.Unmarshal((*state).JSON, &attrs); err != nil {
		return b, err
	}
	for name, text := range attrs {
		var err error
		switch {
		case name == machinesName:
			b.machines, err = packStoredMachines(text)
		case slices.Contains(bulkNames, name):
			b.attributes[name], err = tfprotov6.RawState{JSON: text}.Unmarshal(typeOf(name))
		default:
			continue
		}
		if err != nil {
			return b, err
		}
		delete(attrs, name)
	}
	slim, err := json.Marshal(attrs)
	*state = &tfprotov6.RawState{JSON: slim}
	return b, err
}

// putBack puts the bulk into a value of a response. It leaves a result that the framework has marked
// unknown, and the empty list that the framework gives for blocks that are null.
func (b bulk) putBack(value *tfprotov6.DynamicValue) (err error) {
	if value == nil {
		return nil
	}
	value.MsgPack, err = rewrite(value.MsgPack, func(name string, attribute packed) (packed, error) {
		own, isBulk := b.attributes[name]
		switch {
		case bytes.Equal(attribute, packedUnknown):
			return attribute, nil
		case name == machinesName && b.machines != nil:
			return b.machines, nil
		case isBulk && !own.IsNull():
			encoded, err := tfprotov6.NewDynamicValue(typeOf(name), own)
			return encoded.MsgPack, err
		default:
			return attribute, nil
		}
	})
	return err
}

// pack converts JSON, which the protocol allows and no CLI sends.
func pack(value *tfprotov6.DynamicValue) (packed, error) {
	if value.JSON == nil {
		return value.MsgPack, nil
	}
	whole, err := value.Unmarshal(groupType())
	if err != nil {
		return nil, err
	}
	converted, err := tfprotov6.NewDynamicValue(groupType(), whole)
	return converted.MsgPack, err
}

func typeOf(attribute string) tftypes.Type { return groupType().AttributeTypes[attribute] }
