package provider

import (
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

// argument is one argument of the provider, the resource or the data source, as the CLI sees it.
type argument struct {
	*tfprotov6.SchemaAttribute
	path string // with dots between its parts
	// validate gives the diagnostics of a configuration that has only this argument.
	validate func(tftypes.Value) []*tfprotov6.Diagnostic
}

// everyArgument is keyed by the likes of "resource aws.root_volume.size".
func everyArgument(t *testing.T) map[string]argument {
	server := NewServer("test")
	schemas, _ := server.GetProviderSchema(t.Context(), &tfprotov6.GetProviderSchemaRequest{})
	all := map[string]argument{}
	add := func(owner string, schema *tfprotov6.Schema, validate func(*tfprotov6.DynamicValue) []*tfprotov6.Diagnostic) {
		validateWhole := func(whole tftypes.Value) []*tfprotov6.Diagnostic {
			config, err := tfprotov6.NewDynamicValue(schema.ValueType(), whole)
			if err != nil {
				t.Fatal(err)
			}
			return validate(&config)
		}
		for _, a := range argumentsOf(schema.Block, "", validateWhole) {
			all[owner+" "+a.path] = a
		}
	}
	add("provider", schemas.Provider, func(config *tfprotov6.DynamicValue) []*tfprotov6.Diagnostic {
		resp, _ := server.ValidateProviderConfig(t.Context(), &tfprotov6.ValidateProviderConfigRequest{Config: config})
		return resp.Diagnostics
	})
	for name, schema := range schemas.ResourceSchemas {
		add("resource", schema, func(config *tfprotov6.DynamicValue) []*tfprotov6.Diagnostic {
			resp, _ := server.ValidateResourceConfig(t.Context(), &tfprotov6.ValidateResourceConfigRequest{TypeName: name, Config: config})
			return resp.Diagnostics
		})
	}
	for name, schema := range schemas.DataSourceSchemas {
		add("data", schema, func(config *tfprotov6.DynamicValue) []*tfprotov6.Diagnostic {
			resp, _ := server.ValidateDataResourceConfig(t.Context(), &tfprotov6.ValidateDataResourceConfigRequest{TypeName: name, Config: config})
			return resp.Diagnostics
		})
	}
	return all
}

func argumentsOf(block *tfprotov6.SchemaBlock, prefix string, validate func(tftypes.Value) []*tfprotov6.Diagnostic) []argument {
	validateOnly := func(name string) func(tftypes.Value) []*tfprotov6.Diagnostic {
		return func(value tftypes.Value) []*tfprotov6.Diagnostic { return validate(blockWithOnly(block, name, value)) }
	}
	var all []argument
	for _, attribute := range block.Attributes {
		if attribute.Optional || attribute.Required {
			all = append(all, argument{attribute, prefix + attribute.Name, validateOnly(attribute.Name)})
		}
	}
	for _, nested := range block.BlockTypes {
		validateBlock := func(value tftypes.Value) []*tfprotov6.Diagnostic {
			if nested.Nesting == tfprotov6.SchemaNestedBlockNestingModeList {
				value = tftypes.NewValue(nested.ValueType(), []tftypes.Value{value})
			}
			return validateOnly(nested.TypeName)(value)
		}
		all = append(all, argumentsOf(nested.Block, prefix+nested.TypeName+".", validateBlock)...)
	}
	return all
}

func blockWithOnly(block *tfprotov6.SchemaBlock, name string, value tftypes.Value) tftypes.Value {
	attrs := map[string]tftypes.Value{}
	for other, otherType := range block.ValueType().(tftypes.Object).AttributeTypes {
		attrs[other] = tftypes.NewValue(otherType, nil)
	}
	attrs[name] = value
	return objectOf(attrs)
}

// refusal returns what the limits have against the value. Other diagnostics are left out.
func (a argument) refusal(value tftypes.Value) string {
	var details []string
	for _, d := range a.validate(value) {
		if d.Summary == "Invalid number" || d.Summary == "Too many entries" {
			details = append(details, d.Detail)
		}
	}
	return strings.Join(details, "\n")
}

// stated returns the numbers that the pattern captures in the argument's description.
func (a argument) stated(t *testing.T, pattern string) []int {
	t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(a.Description)
	if match == nil {
		t.Fatalf("the description states no limit: %s", a.Description)
	}
	var numbers []int
	for _, text := range match[1:] {
		n, _ := strconv.Atoi(strings.ReplaceAll(text, ",", ""))
		numbers = append(numbers, n)
	}
	return numbers
}

func number(text string) tftypes.Value {
	n, _, _ := big.ParseFloat(text, 10, 512, big.ToNearestEven)
	return tftypes.NewValue(tftypes.Number, n)
}

// collectionOf returns a set, list or map of n entries.
func collectionOf(collection tftypes.Type, n int) tftypes.Value {
	if mapType, isMap := collection.(tftypes.Map); isMap {
		values := map[string]tftypes.Value{}
		for i := range n {
			values[fmt.Sprint("k", i)] = tftypes.NewValue(mapType.ElementType, nil)
		}
		return tftypes.NewValue(collection, values)
	}
	values := make([]tftypes.Value, n)
	for i := range values {
		values[i] = tftypes.NewValue(tftypes.String, fmt.Sprint("k", i))
	}
	return tftypes.NewValue(collection, values)
}

func TestEveryNumberIsHeldToTheRangeThatItsDescriptionStates(t *testing.T) {
	for name, a := range everyArgument(t) {
		if !a.Type.Is(tftypes.Number) {
			continue
		}
		t.Run(name, func(t *testing.T) {
			for text, shown := range map[string]string{
				"2.5": "2.5", "-1": "-1", "1e30": "1e+30", "1e400": "far outside that", "-Inf": "far outside that",
				"1.00000000000000000000000001": "not exactly 1",
			} {
				contains(t, "the refusal of "+text, a.refusal(number(text)), a.path+" must be a whole number", "it is "+shown+".")
			}
			bounds := a.stated(t, `A whole number from ([\d,]+) to ([\d,]+)\.`)
			for n, refused := range map[int]bool{bounds[0] - 1: true, bounds[0]: false, bounds[1]: false, bounds[1] + 1: true} {
				equal(t, fmt.Sprint(n, " is refused"), a.refusal(number(fmt.Sprint(n))) != "", refused)
			}
			equal(t, "the refusal of an unknown", a.refusal(tftypes.NewValue(a.Type, tftypes.UnknownValue)), "")
		})
	}
}

func TestEveryCollectionIsHeldToTheSizeThatItsDescriptionStates(t *testing.T) {
	for name, a := range everyArgument(t) {
		if !a.Type.Is(tftypes.Set{}) && !a.Type.Is(tftypes.List{}) && !a.Type.Is(tftypes.Map{}) {
			continue
		}
		t.Run(name, func(t *testing.T) {
			most := a.stated(t, `Up to ([\d,]+) entries\.`)[0]
			contains(t, "the refusal", a.refusal(collectionOf(a.Type, most+1)), a.path+" has ", "entries, and the limit is")
			equal(t, "the refusal of an entry for each machine", a.refusal(collectionOf(a.Type, 1000)), "")
			equal(t, "the refusal of an unknown", a.refusal(tftypes.NewValue(a.Type, tftypes.UnknownValue)), "")
		})
	}
}

func TestAKeyCannotBeAssignedTwice(t *testing.T) {
	keys := everyArgument(t)["data keys"]
	duplicates := func(values ...any) (details string) {
		var elements []tftypes.Value
		for _, value := range values {
			elements = append(elements, tftypes.NewValue(tftypes.String, value))
		}
		for _, d := range keys.validate(tftypes.NewValue(keys.Type, elements)) {
			if d.Summary == "Duplicate List Value" {
				details += d.Detail
			}
		}
		return details
	}
	equal(t, "a repeated key", duplicates("a", "b", "a", "a"), `This attribute contains duplicate values of: "a"`)
	equal(t, "unknown keys", duplicates("a", tftypes.UnknownValue, tftypes.UnknownValue), "")
}

func TestTheEntriesOfMapsAreHeldToTheirLimits(t *testing.T) {
	all := everyArgument(t)
	refusal := func(name string, entry tftypes.Value) string {
		return all[name].refusal(tftypes.NewValue(all[name].Type, map[string]tftypes.Value{"a": entry}))
	}
	for _, name := range []string{"resource zone_weights", "data zone_weights"} {
		for _, text := range []string{"0", "1000.5", "1e400", "1e-400"} {
			contains(t, name+" of "+text, refusal(name, number(text)), `zone_weights["a"] must be a number from 0.001 to 1,000`)
		}
		for _, text := range []string{"0.001", "2.5", "1000"} {
			equal(t, name+" of "+text, refusal(name, number(text)), "")
		}
	}
	settings := collectionOf(tftypes.Map{ElementType: tftypes.String}, 21)
	contains(t, "a member", refusal("resource members", settings), `members["a"] has 21 entries, and the limit is 20.`)
}
