package provider

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

const groupTypeName = "zoned_machine_group"

// cloudlessServer has a cloud that is not known yet, so it reads and plans without a call, and cannot apply.
func cloudlessServer(t *testing.T) tfprotov6.ProviderServer {
	server := NewServer("test")
	schemas, _ := server.GetProviderSchema(t.Context(), &tfprotov6.GetProviderSchemaRequest{})
	settings := schemas.Provider.Block
	cloudBlock := settings.BlockTypes[0]
	unknownCloud := blockWithOnly(settings, cloudBlock.TypeName, tftypes.NewValue(cloudBlock.ValueType(), tftypes.UnknownValue))
	config, _ := tfprotov6.NewDynamicValue(settings.ValueType(), unknownCloud)
	_, _ = server.ConfigureProvider(t.Context(), &tfprotov6.ConfigureProviderRequest{Config: &config})
	return server
}

// groupOf returns a group with the attributes that the pieces of JSON give.
func groupOf(t *testing.T, attributes ...string) *tfprotov6.DynamicValue {
	t.Helper()
	text := `{"data_volume":[],` + strings.Join(attributes, ",") + "}"
	whole, err := pack(&tfprotov6.DynamicValue{JSON: []byte(text)})
	if err != nil {
		t.Fatal(err)
	}
	return &tfprotov6.DynamicValue{MsgPack: whole}
}

func noGroup() *tfprotov6.DynamicValue { return &tfprotov6.DynamicValue{MsgPack: packedNull} }

func decodeGroup(t *testing.T, value *tfprotov6.DynamicValue) tftypes.Value {
	t.Helper()
	whole, err := value.Unmarshal(groupType())
	if err != nil {
		t.Fatal(err)
	}
	return whole
}

func wantSameGroup(t *testing.T, got, want *tfprotov6.DynamicValue) {
	t.Helper()
	if got, want := decodeGroup(t, got), decodeGroup(t, want); !got.Equal(want) {
		t.Errorf("got %s\nwant %s", got, want)
	}
}

func wantNoError(t *testing.T, diags []*tfprotov6.Diagnostic, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	for _, d := range diags {
		if d.Severity == tfprotov6.DiagnosticSeverityError {
			t.Fatal(d.Summary, ": ", d.Detail)
		}
	}
}

func planGroup(t *testing.T, config, prior, proposed *tfprotov6.DynamicValue) *tfprotov6.DynamicValue {
	t.Helper()
	resp, err := cloudlessServer(t).PlanResourceChange(t.Context(), &tfprotov6.PlanResourceChangeRequest{
		TypeName: groupTypeName, Config: config, PriorState: prior, ProposedNewState: proposed,
	})
	if err != nil {
		t.Fatal(err)
	}
	wantNoError(t, resp.Diagnostics, nil)
	return resp.PlannedState
}

const (
	someArguments = `"name":"web","members":{"a":{"constraints":"mem=8G"}},"pinned":["a"],"replace_triggers":{}`
	someResults   = `"id":"g1","account":"acct","healthy":true,"zone_counts":{"z1":1},"retiring":[],"removals":{"b":"shrink"},` +
		`"machines":{"a":{"id":"m1","zone":"z1","status":"running","outdated":false,"addresses":["10.0.0.1"],"volumes":{}}}`
)

func TestAStoredStateIsUpgradedAsTheFrameworkWould(t *testing.T) {
	for name, text := range map[string]string{
		"whole":                    "{" + someArguments + "," + someResults + "}",
		"with no bulk":             `{"name":"web"}`,
		"with null bulk":           `{"machines":null,"members":null,"data_volume":null}`,
		"with empty bulk":          `{"machines":{},"members":{},"data_volume":[],"pinned":[]}`,
		"with volumes":             `{"data_volume":[{"name":"d","size":1,"existing":{"a":"v1"}}],"machines":{"a":{"volumes":{"d":"v1"}}}}`,
		"with empty and null":      `{"machines":{"a":{"error":"","addresses":[],"volumes":null},"b":null}}`,
		"of a later release":       `{"later":1,"machines":{"a":{"id":"m1","later":1}},"data_volume":[{"name":"d","later":1}]}`,
		"with a number for a text": `{"machines":{"a":{"id":1}}}`,
		"damaged":                  `{"machines":[`,
	} {
		t.Run(name, func(t *testing.T) {
			req := &tfprotov6.UpgradeResourceStateRequest{TypeName: groupTypeName, RawState: &tfprotov6.RawState{JSON: []byte(text)}}
			got, err := NewServer("test").UpgradeResourceState(t.Context(), req)
			wantNoError(t, nil, err)
			want, _ := providerserver.NewProtocol6(New("test")())().UpgradeResourceState(t.Context(), req)
			equal(t, "diagnostics", len(got.Diagnostics), len(want.Diagnostics))
			if want.UpgradedState != nil {
				wantSameGroup(t, got.UpgradedState, want.UpgradedState)
			}
		})
	}
}

func TestACallThatSetsNoStateGivesBackThePriorOne(t *testing.T) {
	prior := groupOf(t, someArguments, someResults)
	inJSON := &tfprotov6.DynamicValue{JSON: []byte("{" + someArguments + "," + someResults + "}")}
	for _, state := range []*tfprotov6.DynamicValue{prior, inJSON} {
		resp, err := cloudlessServer(t).ReadResource(t.Context(), &tfprotov6.ReadResourceRequest{TypeName: groupTypeName, CurrentState: state})
		wantNoError(t, nil, err)
		wantSameGroup(t, resp.NewState, prior)
	}

	other := groupOf(t, `"name":"web","members":{"b":{}}`)
	for name, change := range map[string]struct{ prior, planned *tfprotov6.DynamicValue }{
		"create": {noGroup(), other}, "update": {prior, other}, "delete": {prior, noGroup()},
	} {
		t.Run("a failed "+name, func(t *testing.T) {
			resp, err := cloudlessServer(t).ApplyResourceChange(t.Context(), &tfprotov6.ApplyResourceChangeRequest{
				TypeName: groupTypeName, Config: change.planned, PriorState: change.prior, PlannedState: change.planned,
			})
			wantNoError(t, nil, err)
			contains(t, "the error", resp.Diagnostics[0].Summary, "not known yet")
			wantSameGroup(t, resp.NewState, change.prior)
		})
	}
}

func TestAnEditOfTheBulkAloneIsPlanned(t *testing.T) {
	const arguments = `"name":"web","size":0`
	const results = `"id":"g1","account":"acct","healthy":true,"zone_counts":{},"retiring":[],"machines":{}`
	isUpdate := func(before, after string) bool {
		planned := planGroup(t, groupOf(t, arguments, after), groupOf(t, arguments, before, results), groupOf(t, arguments, after, results))
		return !entries(decodeGroup(t, planned))["healthy"].IsKnown()
	}
	for _, edit := range [][2]string{
		{`"remove_first":null`, `"remove_first":[]`},
		{`"remove_first":["a"]`, `"remove_first":[]`},
		{`"remove_first":["a","b"]`, `"remove_first":["a","c"]`},
		{`"replace_triggers":null`, `"replace_triggers":{}`},
		{`"replace_triggers":{"a":"1"}`, `"replace_triggers":{"a":"2"}`},
	} {
		equal(t, edit[0]+" to "+edit[1], isUpdate(edit[0], edit[1]), true)
		equal(t, edit[1]+" to "+edit[0], isUpdate(edit[1], edit[0]), true)
		equal(t, edit[0]+" unchanged", isUpdate(edit[0], edit[0]), false)
	}
	equal(t, "another order", isUpdate(`"remove_first":["a","b"]`, `"remove_first":["b","a"]`), false)
}

func TestARenameLeavesEveryResultUnknownAndPlansNoSecret(t *testing.T) {
	const arguments = `"name":"db","members":{"a":{}},"user_data_wo_version":"1","member_user_data_wo":{"a":"secret"}`
	config := groupOf(t, arguments)
	planned := entries(decodeGroup(t, planGroup(t, config, groupOf(t, someArguments, someResults), groupOf(t, arguments, someResults))))
	for _, result := range []string{"machines", "retiring", "removals"} {
		equal(t, result+" is known", planned[result].IsKnown(), false)
	}
	equal(t, "members", planned["members"].Equal(entries(decodeGroup(t, config))["members"]), true)
	equal(t, "the secret is null", planned["member_user_data_wo"].IsNull(), true)
}

func TestARefinedUnknownIsPlannedAsAPlainOne(t *testing.T) {
	notNull := packed{0xc7, 3, 12, 0x81, 1, 0xc2}
	config := groupOf(t, `"name":"web"`)
	config.MsgPack, _ = rewrite(config.MsgPack, func(name string, attribute packed) (packed, error) {
		if name == "members" {
			return notNull, nil
		}
		return attribute, nil
	})
	planned := planGroup(t, config, noGroup(), config)
	attrs := entries(decodeGroup(t, planned))
	equal(t, "members or machines is known", attrs["members"].IsKnown() || attrs["machines"].IsKnown(), false)
	equal(t, "the refinement is kept", strings.Contains(string(planned.MsgPack), string(notNull)), false)
}

func TestAGeneratedConfigurationHasTheArguments(t *testing.T) {
	req := &tfprotov6.GenerateResourceConfigRequest{TypeName: groupTypeName, State: groupOf(t, someArguments, someResults)}
	resp, err := NewServer("test").GenerateResourceConfig(t.Context(), req)
	wantNoError(t, nil, err)
	wantSameGroup(t, resp.Config, groupOf(t, someArguments))
}

// eachKey returns JSON with the entry, in which # stands for a number, n times over.
func eachKey(n int, entry string) string {
	all := make([]string, n)
	for i := range all {
		all[i] = strings.ReplaceAll(entry, "#", fmt.Sprint(i))
	}
	return strings.Join(all, ",")
}

func TestPlanningAllocatesInProportionToTheGroup(t *testing.T) {
	allocations := func(n int) float64 {
		config := groupOf(t, `"name":"web"`,
			`"members":{`+eachKey(n, `"k#":{"constraints":"mem=1#M"}`)+"}",
			`"member_user_data":{`+eachKey(n, `"k#":"text #"`)+"}",
			`"pinned":[`+eachKey(n, `"k#"`)+"]")
		prior := groupOf(t, `"name":"web","id":"g1"`, `"pinned":[`+eachKey(n, `"k#"`)+"]",
			`"members":{`+eachKey(n, `"k#":{}`)+"}",
			`"machines":{`+eachKey(n, `"k#":{"id":"m#","zone":"z1","status":"running"}`)+"}")
		return testing.AllocsPerRun(1, func() { planGroup(t, config, prior, config) })
	}
	if growth := allocations(1000) / allocations(250); growth > 4.4 {
		t.Errorf("four times the machines take %.1f times the allocations", growth)
	}
}

func TestTheLargestGroupIsValid(t *testing.T) {
	validate := func(argument string) []*tfprotov6.Diagnostic {
		req := &tfprotov6.ValidateResourceConfigRequest{TypeName: groupTypeName, Config: groupOf(t, `"name":"web"`, argument)}
		resp, _ := NewServer("test").ValidateResourceConfig(t.Context(), req)
		return resp.Diagnostics
	}
	members := func(n int) string { return `"members":{` + eachKey(n, `"k#":{}`) + "}" }
	wantNoError(t, validate(`"size":10000`), nil)
	wantNoError(t, validate(members(10_000)), nil)
	contains(t, "size", validate(`"size":10001`)[0].Detail, "from 0 to 10,000")
	contains(t, "members", validate(members(10_001))[0].Detail, "the limit is 10,000")
}
