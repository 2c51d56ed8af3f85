// Command terraform-provider-zoned serves the provider to Terraform and OpenTofu.
package main

import (
	"flag"
	"log"
	"os"
	"os/signal"
	"runtime/debug"
	"runtime/metrics"
	"syscall"
	"time"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6/tf6server"

	"github.com/zoned/terraform-provider-zoned/internal/provider"
)

// version is set by the release build.
var version = "dev"

func main() {
	wantsDebugger := flag.Bool("debug", false, "wait for a debugger, and print how to attach Terraform")
	flag.Parse()

	// A cancelled run may signal the whole process group. The CLI then asks us to
	// stop, and dying first would lose the machines launched so far. The signal is caught
	// rather than ignored, since the user's commands would inherit that.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGTERM)

	if os.Getenv("GOMEMLIMIT") == "" {
		go limitMemory()
	}

	var opts []tf6server.ServeOpt
	if *wantsDebugger {
		opts = append(opts, tf6server.WithManagedDebug())
	}
	newServer := func() tfprotov6.ProviderServer { return provider.NewServer(version) }
	if err := tf6server.Serve("registry.terraform.io/zoned/zoned", newServer, opts...); err != nil {
		log.Fatal(err)
	}
}

// limitMemory keeps a process with the largest group under 300 MiB, code included, where Go would let the
// heap grow to twice what is in use. The limit rises if more is needed, as for several such groups, since
// the collector would otherwise run without a pause. It never returns.
func limitMemory() {
	const leastLimit = 220 << 20
	inUse := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	var limit int64
	for range time.Tick(200 * time.Millisecond) {
		metrics.Read(inUse)
		wanted := max(leastLimit, int64(inUse[0].Value.Uint64())*3/2) //nolint:gosec // No heap is that large.
		if wanted != limit {
			limit = wanted
			debug.SetMemoryLimit(limit)
		}
	}
}
