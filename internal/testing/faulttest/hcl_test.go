package faulttest

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

type object = map[string]any

// hcl writes the configuration. The unknown inputs pass through a terraform_data
// that every new nonce replaces, so they are unknown even if their value is the same.
func (c config) hcl(on *simtest.Cloud, nonce int, unknown []input) string {
	var sources, body strings.Builder
	feed := func(in input, name string, value any) string {
		text := toJSON(value)
		if !slices.Contains(unknown, in) {
			return text
		}
		fmt.Fprintf(&sources, "resource \"terraform_data\" %q {\n input = %q\n triggers_replace = %d\n}\n", name, text, nonce)
		return "jsondecode(terraform_data." + name + ".output)"
	}
	argument := func(in input, name string, value any) { fmt.Fprintf(&body, " %s = %s\n", name, feed(in, name, value)) }
	// Odd nonces hide a whole block, and even ones its values. One with no arguments
	// is plainly left out: Terraform plans a single block whose for_each is unknown as
	// present, whatever the provider says, and then refuses to find it absent.
	block := func(in input, name string, arguments object, names ...string) {
		if arguments == nil {
			return
		}
		each := feed(in, name, []object{arguments})
		value := name + ".value"
		if nonce%2 == 0 {
			value = each + "[0]"
			each = "[1]"
		}
		fmt.Fprintf(&body, " dynamic %q {\n  for_each = %s\n  content {\n", name, each)
		for _, field := range names {
			fmt.Fprintf(&body, "   %s = %s.%[1]s\n", field, value)
		}
		body.WriteString("  }\n }\n")
	}

	if c.members == nil {
		argument(keysInput, "size", c.size)
	} else {
		argument(keysInput, "members", c.memberArguments())
	}
	argument(imageInput, "image", c.image)
	argument(specInput, "constraints", constraintText(c.zones, c.big))
	argument(specInput, "labels", c.labels)
	argument(triggerInput, "replace_triggers", c.triggers)
	argument(policyInput, "rebalance", c.rebalance)
	argument(policyInput, "tie_break", map[bool]string{false: "hash", true: "least_loaded"}[c.leastLoaded])
	argument(policyInput, "max_skew", orNull(c.maxSkew))
	argument(policyInput, "pinned", c.pinned)
	argument(policyInput, "remove_first", c.removeFirst)
	argument(policyInput, "min_healthy", c.minHealthy)
	argument(policyInput, "max_destroy", c.maxDestroy)
	argument(taintInput, "taint_ids", c.taintIDs)
	argument(evacuateInput, "evacuate", c.evacuate)
	block(policyInput, "rolling_update", c.rollingArguments(), "batch_size", "surge", "pause", "max_per_apply")
	if on.Nova != nil {
		block(blockInput, "openstack", c.openStackArguments(), "networks", "floating_ip_network", "volume_type")
	}
	return fmt.Sprintf("provider \"zoned\" {\n%s\n}\n%sresource \"zoned_machine_group\" %q {\n name = %[3]q\n%s}\n",
		on.Login(), &sources, groupName, &body)
}

func (c config) memberArguments() object {
	members := object{}
	for key, m := range c.members {
		members[key] = object{"constraints": constraintText(m.zone, m.big)}
	}
	return members
}

func (c config) rollingArguments() object {
	if c.rolling == nil {
		return nil
	}
	p := c.rolling
	return object{
		"batch_size": p.BatchSize, "surge": p.Surge, "pause": p.Pause.String(), "max_per_apply": orNull(p.MaxPerApply),
	}
}

func (c config) openStackArguments() object {
	arguments := object{"networks": []string{"private"}, "floating_ip_network": nil, "volume_type": nil}
	if c.rootVolume {
		arguments["volume_type"] = "fast"
	}
	if c.floatingIP {
		arguments["floating_ip_network"] = "public"
	}
	return arguments
}

func orNull(n int) any {
	if n == 0 {
		return nil
	}
	return n
}

// toJSON returns a literal, since JSON is also an expression of HCL.
func toJSON(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(text)
}
