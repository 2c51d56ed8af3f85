package provider

import (
	"context"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/zoned/terraform-provider-zoned/internal/placement"
)

// The most entries that arguments may have, unless that is group.MaxMachines. The framework's time grows
// with the square of their number, most steeply for a set. Lowering one would break configurations.
const (
	mostInSet    = 3_000
	mostInList   = 20_000
	mostInMap    = 20_000
	mostZones    = 1_000
	mostExisting = 100_000 // a data source is not planned, so its maps cost far less
	mostSettings = 20      // of one member
)

// A limit bounds an argument. It is listed among the argument's validators, where
// limitingServer finds it.
type limit interface {
	// check returns an error, or nil if the value, which is known and not null, is within the limit.
	check(value tftypes.Value, at *tftypes.AttributePath) *tfprotov6.Diagnostic
}

// asValidator lets a limit be listed among validators. The framework has nothing left to check.
type asValidator struct{}

func (asValidator) Description(context.Context) string         { return "a limit" }
func (asValidator) MarkdownDescription(context.Context) string { return "a limit" }

func (asValidator) ValidateInt64(context.Context, validator.Int64Request, *validator.Int64Response) {}
func (asValidator) ValidateSet(context.Context, validator.SetRequest, *validator.SetResponse)       {}
func (asValidator) ValidateList(context.Context, validator.ListRequest, *validator.ListResponse)    {}
func (asValidator) ValidateMap(context.Context, validator.MapRequest, *validator.MapResponse)       {}

func limitsOf(attribute schemaPart) []limit {
	switch a := attribute.(type) {
	case interface{ Int64Validators() []validator.Int64 }:
		return limitsAmong(a.Int64Validators())
	case interface{ SetValidators() []validator.Set }:
		return limitsAmong(a.SetValidators())
	case interface{ ListValidators() []validator.List }:
		return limitsAmong(a.ListValidators())
	case interface{ MapValidators() []validator.Map }:
		return limitsAmong(a.MapValidators())
	default:
		return nil
	}
}

func limitsAmong[V any](validators []V) []limit {
	var limits []limit
	for _, v := range validators {
		if l, ok := any(v).(limit); ok {
			limits = append(limits, l)
		}
	}
	return limits
}

// firstRefusal returns nil if the value is within all the limits, or is null or unknown.
func firstRefusal(limits []limit, value tftypes.Value, at *tftypes.AttributePath) *tfprotov6.Diagnostic {
	if value.IsNull() || !value.IsKnown() {
		return nil
	}
	for _, l := range limits {
		if refusal := l.check(value, at); refusal != nil {
			return refusal
		}
	}
	return nil
}

// entryLimit bounds the size of a set, list or map.
type entryLimit struct {
	asValidator
	most int
}

// doc is a sentence to append to the argument's description.
func (l entryLimit) doc() string { return " Up to " + withCommas(int64(l.most)) + " entries." }

func (l entryLimit) check(value tftypes.Value, at *tftypes.AttributePath) *tfprotov6.Diagnostic {
	count := countEntries(value)
	if count <= l.most {
		return nil
	}
	return pastLimit(at, "Too many entries", fmt.Sprintf(
		"has %s entries, and the limit is %s.", withCommas(int64(count)), withCommas(int64(l.most))))
}

func countEntries(collection tftypes.Value) int {
	if collection.Type().Is(tftypes.Map{}) {
		return len(entries(collection))
	}
	var elements []tftypes.Value
	_ = collection.As(&elements)
	return len(elements)
}

// eachEntry holds every value of a map to a limit.
type eachEntry struct {
	asValidator
	limit limit
}

func (l eachEntry) check(value tftypes.Value, at *tftypes.AttributePath) *tfprotov6.Diagnostic {
	values := entries(value)
	for _, key := range placement.SortedKeys(values) {
		if refusal := firstRefusal([]limit{l.limit}, values[key], at.WithElementKeyString(key)); refusal != nil {
			return refusal
		}
	}
	return nil
}

// eachBlock holds every entry of a repeated block to the limits of its arguments.
type eachBlock struct {
	asValidator
	schema schemaPart
}

func (l eachBlock) check(value tftypes.Value, at *tftypes.AttributePath) *tfprotov6.Diagnostic {
	var blocks []tftypes.Value
	_ = value.As(&blocks)
	for i, block := range blocks {
		if refusals := checkBlock(block, l.schema, at.WithElementKeyInt(i)); len(refusals) > 0 {
			return refusals[0]
		}
	}
	return nil
}

// wholeNumber admits the whole numbers from least to most.
type wholeNumber struct {
	asValidator
	least, most int64
}

func (l wholeNumber) span() string {
	return "from " + withCommas(l.least) + " to " + withCommas(l.most)
}

// doc is a sentence to append to the argument's description.
func (l wholeNumber) doc() string { return " A whole number " + l.span() + "." }

func (l wholeNumber) check(value tftypes.Value, at *tftypes.AttributePath) *tfprotov6.Diagnostic {
	number := numberOf(value)
	whole, _ := number.Int64() // It saturates.
	if number.IsInt() && l.least <= whole && whole <= l.most {
		return nil
	}
	return invalidNumber(at, "a whole number "+l.span(), number)
}

// zoneWeight admits the weights that placement can tell apart.
type zoneWeight struct{}

const zoneWeightSpan = "from 0.001 to 1,000"

func (zoneWeight) check(value tftypes.Value, at *tftypes.AttributePath) *tfprotov6.Diagnostic {
	number := numberOf(value)
	weight, _ := number.Float64()
	if 0.001 <= weight && weight <= 1000 {
		return nil
	}
	return invalidNumber(at, "a number "+zoneWeightSpan, number)
}

func numberOf(value tftypes.Value) *big.Float {
	number := new(big.Float)
	_ = value.As(number)
	return number
}

func invalidNumber(at *tftypes.AttributePath, wanted string, given *big.Float) *tfprotov6.Diagnostic {
	return pastLimit(at, "Invalid number", fmt.Sprintf("must be %s, and it is %s.", wanted, describeNumber(given)))
}

// describeNumber completes "it is ..." in a few characters, however many digits the number has.
func describeNumber(number *big.Float) string {
	nearest, _ := number.Float64()
	text := fmt.Sprintf("%.15g", nearest)
	shown, _ := strconv.ParseFloat(text, 64)
	hidesAFraction := shown == math.Trunc(shown) && !number.IsInt()
	switch {
	case math.IsInf(nearest, 0):
		return "far outside that"
	case hidesAFraction:
		return "not exactly " + text
	default:
		return text
	}
}

// pastLimit is an error whose detail is the argument's name, followed by the complaint.
func pastLimit(at *tftypes.AttributePath, summary, complaint string) *tfprotov6.Diagnostic {
	name := ""
	for _, step := range at.Steps() {
		switch step := step.(type) {
		case tftypes.AttributeName:
			name += "." + string(step)
		case tftypes.ElementKeyString:
			name += fmt.Sprintf("[%q]", string(step))
		}
	}
	return &tfprotov6.Diagnostic{
		Severity:  tfprotov6.DiagnosticSeverityError,
		Attribute: at,
		Summary:   summary,
		Detail:    strings.TrimPrefix(name, ".") + " " + complaint,
	}
}

// withCommas writes a number that is not negative as in 20,000.
func withCommas(n int64) string {
	if n < 1000 {
		return strconv.FormatInt(n, 10)
	}
	return fmt.Sprintf("%s,%03d", withCommas(n/1000), n%1000)
}
