// Package e2e tests the built provider under the real CLI, one process per
// command. It covers what a test in the provider's own process cannot: signals,
// warnings, saved plans, remote runs, and the examples.
package e2e

import (
	"context"
	"flag"
	"log"
	"os"
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/testing/clitest"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

// mirror holds the built provider, except with -short. Use it through newWorkspace.
var mirror clitest.Mirror

func TestMain(m *testing.M) {
	simtest.Isolate()
	flag.Parse()
	if testing.Short() {
		m.Run()
		return
	}
	dir, err := os.MkdirTemp("", "zoned-e2e-")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	mirror, err = clitest.Build(context.Background(), dir)
	if err != nil {
		log.Panic(err)
	}
	m.Run()
}

func newWorkspace(t *testing.T, env map[string]string) *clitest.Workspace {
	t.Helper()
	clitest.SkipIfShort(t)
	return mirror.Workspace(t, env)
}
