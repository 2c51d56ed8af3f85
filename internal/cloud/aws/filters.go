package aws

import (
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// maxFilterValues is how many values the filters of one request may hold.
const maxFilterValues = 200

// wildcards escapes the characters that are special in a filter's value.
var wildcards = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`)

// equals is a filter for any of the values, taken as plain text.
func equals(name string, values ...string) types.Filter {
	escaped := make([]string, len(values))
	for i, value := range values {
		escaped[i] = wildcards.Replace(value)
	}
	return matches(name, escaped...)
}

// matches is a filter for any of the patterns, which must not hold users' text.
func matches(name string, patterns ...string) types.Filter {
	return types.Filter{Name: &name, Values: patterns}
}

func inZone(zone string) types.Filter { return equals("availability-zone", zone) }
