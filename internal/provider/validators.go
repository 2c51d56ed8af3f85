package provider

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/constraints"
)

// textRule validates a string with the function that later reads it.
type textRule struct {
	summary string
	check   func(string) error
}

func (r textRule) Description(context.Context) string         { return r.summary }
func (r textRule) MarkdownDescription(context.Context) string { return r.summary }

func (r textRule) ValidateString(_ context.Context, req validator.StringRequest, resp *validator.StringResponse) {
	if req.ConfigValue.IsNull() || req.ConfigValue.IsUnknown() {
		return
	}
	if err := r.check(req.ConfigValue.ValueString()); err != nil {
		resp.Diagnostics.AddAttributeError(req.Path, r.summary, sentence(err))
	}
}

func validConstraints() textRule {
	return textRule{invalidConstraintsSummary, func(text string) error {
		_, err := constraints.Parse(text)
		return err
	}}
}

func validDuration() textRule {
	return textRule{"Invalid duration", func(text string) error {
		_, err := parseDuration(text)
		return err
	}}
}

func positiveDuration() textRule {
	return textRule{"Invalid duration", func(text string) error {
		d, err := parseDuration(text)
		if err == nil && d == 0 {
			return errors.New("the duration must be longer than zero; leave it out for the default")
		}
		return err
	}}
}

// parseDuration reads the likes of 90s and "1h 30m". Empty text is zero.
func parseDuration(text string) (time.Duration, error) {
	compact := strings.ToLower(strings.Join(strings.Fields(text), ""))
	if compact == "" {
		return 0, nil
	}
	d, err := time.ParseDuration(compact)
	if err != nil || d < 0 {
		return 0, fmt.Errorf("%q is not a duration; give a number with s, m or h, as in 30s or 1h30m", text)
	}
	return d, nil
}

func validName() textRule { return textRule{"Invalid name", cloud.CheckName} }

func validKey() textRule { return textRule{"Invalid key", cloud.CheckKey} }

// uniqueValues is listvalidator.UniqueValues for a list of strings, and compares no pairs.
type uniqueValues struct{}

func (uniqueValues) Description(context.Context) string               { return "all values must be unique" }
func (u uniqueValues) MarkdownDescription(ctx context.Context) string { return u.Description(ctx) }

func (uniqueValues) ValidateList(_ context.Context, req validator.ListRequest, resp *validator.ListResponse) {
	seen := map[attr.Value]bool{}
	for _, element := range req.ConfigValue.Elements() {
		if seen[element] && !element.IsUnknown() {
			resp.Diagnostics.AddAttributeError(req.Path, "Duplicate List Value",
				"This attribute contains duplicate values of: "+element.String())
		}
		seen[element] = true
	}
}

// someSubnet refuses a set of subnets that has none, as a search that matched nothing gives.
type someSubnet struct{}

func (someSubnet) Description(context.Context) string               { return "No subnet is given" }
func (s someSubnet) MarkdownDescription(ctx context.Context) string { return s.Description(ctx) }

func (someSubnet) ValidateSet(_ context.Context, req validator.SetRequest, resp *validator.SetResponse) {
	if namesNothing(req.ConfigValue) {
		resp.Diagnostics.AddAttributeError(req.Path, "No subnet is given",
			"subnet_ids is empty. Give at least one subnet, or null for the default.")
	}
}
