// Command bench measures the provider through the real CLI, beside its peer where
// there is one, and prints the figures against their targets as Markdown. It
// starts and stops the servers that it needs, all on loopback. It reads /proc, and
// so runs only on Linux.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/zoned/terraform-provider-zoned/internal/testing/clitest"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

// bench is what every section needs.
type bench struct {
	mirror            clitest.Mirror
	moto, awsProvider string
	runs              int
}

func main() {
	var b bench
	flag.StringVar(&b.moto, "moto", "", "path of moto_server")
	flag.StringVar(&b.awsProvider, "aws-provider", "", "path of terraform-provider-aws "+peerVersion+"; empty leaves the peer out")
	flag.IntVar(&b.runs, "runs", 5, "runs of each short measurement, of which the median is shown")
	only := flag.String("only", "aws,buckets,openstack,maas,boots,scale", "the sections to run")
	engine := flag.String("engine", "", "used by the scale section: CLOUD,SIZE,URL to run without Terraform")
	flag.Parse()
	simtest.Isolate()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var err error
	if *engine != "" {
		err = runEngine(ctx, *engine)
	} else {
		err = b.run(ctx, strings.Split(*only, ","))
	}
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func (b bench) run(ctx context.Context, only []string) error {
	sections := map[string]func(bench, context.Context) error{
		"aws": bench.aws, "buckets": bench.buckets, "openstack": bench.openStack,
		"maas": bench.maas, "boots": bench.boots, "scale": bench.scale,
	}
	if i := slices.IndexFunc(only, func(name string) bool { return sections[name] == nil }); i >= 0 {
		return fmt.Errorf("there is no section %q", only[i])
	}
	dir, err := os.MkdirTemp("", "zoned-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if b.mirror, err = clitest.Build(ctx, dir); err != nil {
		return err
	}
	version, err := b.mirror.Command(ctx, dir, nil, "version").Output()
	if err != nil {
		return err
	}
	cli, _, _ := strings.Cut(string(version), "\n")
	fmt.Printf("%s, %s, %d cores. Medians of %d runs, but for the peer, the buckets, the lab and the boots.\n", cli, runtime.Version(), runtime.NumCPU(), b.runs)
	for _, name := range only {
		if err := sections[name](b, ctx); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

func heading(title string, columns ...string) {
	fmt.Printf("\n## %s\n\n", title)
	row(columns...)
	row(slices.Repeat([]string{"---"}, len(columns))...)
}

func row(cells ...string) { fmt.Println("| " + strings.Join(cells, " | ") + " |") }

// against shows a figure beside its target.
func against(figure, target string, met bool) string {
	if met {
		return figure + " (target " + target + ")"
	}
	return figure + " (target " + target + ": **missed**)"
}

func atMost(figure, target int) string {
	return against(fmt.Sprint(figure), fmt.Sprint(target), figure <= target)
}
