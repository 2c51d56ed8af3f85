package provider

import (
	"context"
	"errors"
	"math"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

const (
	mostPools            = 100
	defaultPoolDrainTime = 30 * time.Second
)

func openStackPoolBlock() schema.ListNestedBlock {
	port := numberArg("The port on which the servers take the pool's requests.", 1, math.MaxUint16)
	port.Optional = false
	port.Required = true
	entry := schema.NestedBlockObject{
		Attributes: map[string]schema.Attribute{
			"pool": schema.StringAttribute{
				Required:            true,
				MarkdownDescription: "The pool, by name or ID.",
				Validators:          []validator.String{textRule{"No pool is given", checkPoolName}},
			},
			"port": port,
			"subnet": textArg("The subnet, by name or ID, of the address with which a server joins. " +
				"Defaults to that of its `private_ip`. A change applies only to servers that join later."),
			"drain_time": textArg("How long requests under way are given, once a server gets no new ones. "+
				"It may be `0s`. Defaults to `30s`.", validDuration()),
		},
	}
	size := entryLimit{most: mostPools}
	return schema.ListNestedBlock{
		MarkdownDescription: "An Octavia pool that each server joins when it runs, and is drained from before it " +
			"goes. Repeat the block for each pool or port." + harmless + size.doc(),
		NestedObject: entry,
		Validators:   []validator.List{size, eachBlock{schema: entry}},
	}
}

func checkPoolName(text string) error {
	if strings.TrimSpace(text) == "" {
		return errors.New("pool is empty; give a name or an ID, or remove the block")
	}
	return nil
}

type openStackPoolArgs struct {
	Pool      string `tfsdk:"pool"`
	Port      int64  `tfsdk:"port"`
	Subnet    string `tfsdk:"subnet"`
	DrainTime string `tfsdk:"drain_time"`
}

// decodeOpenStackPools leaves out an entry of which anything is unknown.
func decodeOpenStackPools(ctx context.Context, blocks types.List, diags *diag.Diagnostics) []cloud.Balancer {
	var pools []cloud.Balancer
	for _, element := range blocks.Elements() {
		block, isObject := element.(types.Object)
		if !isObject || block.IsNull() || !fullyKnown(ctx, block) {
			continue
		}
		args := plain[openStackPoolArgs](ctx, block, diags)
		pools = append(pools, cloud.Balancer{
			Name:      strings.TrimSpace(args.Pool),
			Subnet:    strings.TrimSpace(args.Subnet),
			Port:      args.Port,
			DrainTime: args.drainTime(),
		})
	}
	return pools
}

func (a openStackPoolArgs) drainTime() time.Duration {
	if strings.TrimSpace(a.DrainTime) == "" {
		return defaultPoolDrainTime
	}
	drainTime, _ := parseDuration(a.DrainTime) // It has been validated.
	return drainTime
}
