// Command floor is a provider with zoned's schemas that does nothing. What a
// no-change plan costs with it is the share of the CLI and the plugin framework.
package main

import (
	"context"
	"log"

	framework "github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"github.com/zoned/terraform-provider-zoned/internal/provider"
)

type idleProvider struct{ framework.Provider }

func (idleProvider) Configure(context.Context, framework.ConfigureRequest, *framework.ConfigureResponse) {
}

func (p idleProvider) Resources(ctx context.Context) []func() resource.Resource {
	group := p.Provider.Resources(ctx)[0]
	return []func() resource.Resource{func() resource.Resource { return idleGroup{group()} }}
}

// idleGroup hides every optional method of the group, ModifyPlan among them.
type idleGroup struct{ resource.Resource }

func (idleGroup) Read(context.Context, resource.ReadRequest, *resource.ReadResponse) {}

func main() {
	serve := func() framework.Provider { return idleProvider{provider.New("floor")()} }
	if err := providerserver.Serve(context.Background(), serve, providerserver.ServeOpts{Address: "registry.terraform.io/zoned/zoned"}); err != nil {
		log.Fatal(err)
	}
}
