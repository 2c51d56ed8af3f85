// Command bench measures the provider through the real CLI, beside its peer or an earlier
// release where a target asks for that, and prints the figures and their targets as Markdown.
// It starts and stops the servers that it needs, all on loopback. It reads /proc, and so runs
// only on Linux.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/testing/clitest"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

// allSections ends with the slowest, so that a run which is interrupted loses the least.
const allSections = "aws,buckets,maas,listings,boots,roll,plan,members,scale,openstack"

var sections = map[string]func(*section, context.Context) error{
	"aws":       (*section).aws,
	"buckets":   (*section).buckets,
	"openstack": (*section).openStack,
	"maas":      (*section).maas,
	"listings":  (*section).listings,
	"boots":     (*section).boots,
	"roll":      (*section).roll,
	"plan":      (*section).plan,
	"scale":     (*section).scale,
	"members":   (*section).members,
}

// bench is what every section needs.
type bench struct {
	moto, awsProvider string
	runs              int
	shrink            int
	// scaleClouds are those on which the scale section goes through the CLI.
	scaleClouds []simtest.Kind

	current  clitest.Mirror
	baseline func() (clitest.Mirror, error)
}

func main() {
	b := &bench{scaleClouds: []simtest.Kind{simtest.AWS}}
	flag.StringVar(&b.moto, "moto", "", "path of moto_server")
	flag.StringVar(&b.awsProvider, "aws-provider", "",
		"path of terraform-provider-aws "+peerVersion+"; empty leaves the peer out")
	flag.IntVar(&b.runs, "runs", 3, "runs of each short measurement, of which the median is shown")
	flag.IntVar(&b.shrink, "shrink", 1, "divide sizes and waits by this, to try the sections out")
	flag.Func("scale-clouds", "the clouds on which the scale section uses the CLI (default aws)", b.setScaleClouds)
	only := flag.String("only", allSections, "the sections to run")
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

func (b *bench) setScaleClouds(list string) error {
	b.scaleClouds = nil
	for name := range strings.SplitSeq(list, ",") {
		if !slices.Contains(simtest.Kinds(), simtest.Kind(name)) {
			return fmt.Errorf("the clouds are %v", simtest.Kinds())
		}
		b.scaleClouds = append(b.scaleClouds, simtest.Kind(name))
	}
	return nil
}

func (b *bench) run(ctx context.Context, names []string) error {
	for _, name := range names {
		if sections[name] == nil {
			return fmt.Errorf("there is no section %q; there are %s", name, allSections)
		}
	}
	if b.runs < 1 || b.shrink < 1 {
		return errors.New("-runs and -shrink must be at least 1")
	}
	began := time.Now()
	dir, err := os.MkdirTemp("", "zoned-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	b.current, err = clitest.Build(ctx, dir)
	if err != nil {
		return err
	}
	b.baseline = sync.OnceValues(func() (clitest.Mirror, error) {
		return buildBaseline(ctx, filepath.Join(dir, "baseline"))
	})
	if err := b.introduce(ctx); err != nil {
		return err
	}
	err = b.runSections(ctx, names)
	fmt.Printf("\nThe whole run took %v.\n", time.Since(began).Round(time.Second))
	return err
}

// introduce prints what the figures are taken with.
func (b *bench) introduce(ctx context.Context) error {
	version, err := b.current.Command(ctx, b.current.Dir, nil, "version").Output()
	if err != nil {
		return err
	}
	cli, _, _ := strings.Cut(string(version), "\n")
	fmt.Printf("%s, %s, %d cores. A median is of %d runs.\n", cli, runtime.Version(), runtime.NumCPU(), b.runs)
	if b.shrink > 1 {
		fmt.Printf("Sizes and waits are divided by %d, so the targets do not apply.\n", b.shrink)
	}
	return nil
}

// sized returns a count of machines, hosts or zones, as -shrink has it.
func (b *bench) sized(full int) int { return max(1, full/b.shrink) }

// timed returns a simulated wait, as -shrink has it.
func (b *bench) timed(full time.Duration) time.Duration { return full / time.Duration(b.shrink) }
