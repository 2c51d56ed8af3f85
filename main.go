// Command terraform-provider-zoned serves the provider to Terraform and OpenTofu.
package main

import (
	"context"
	"flag"
	"log"
	"os/signal"
	"syscall"

	"github.com/hashicorp/terraform-plugin-framework/providerserver"

	"github.com/zoned/terraform-provider-zoned/internal/provider"
)

// version is set by the release build.
var version = "dev"

func main() {
	debug := flag.Bool("debug", false, "wait for a debugger, and print how to attach Terraform")
	flag.Parse()

	// A cancelled run may signal the whole process group. The CLI then asks us to
	// stop, and dying first would lose the machines launched so far.
	signal.Ignore(syscall.SIGTERM)

	opts := providerserver.ServeOpts{Address: "registry.terraform.io/zoned/zoned", Debug: *debug}
	if err := providerserver.Serve(context.Background(), provider.New(version), opts); err != nil {
		log.Fatal(err)
	}
}
