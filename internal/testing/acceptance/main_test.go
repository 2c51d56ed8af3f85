package acceptance

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/testing/clitest"
)

var (
	// target is the cloud under test. It is zero if there is none.
	target settings
	// interrupted ends at the first signal, after which tests fail and clean up.
	interrupted context.Context
	// mirror builds the provider when a test first needs it.
	mirror func() (clitest.Mirror, error)
)

func TestMain(m *testing.M) {
	if err := runTests(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(2)
	}
}

func runTests(m *testing.M) (err error) {
	target, err = readSettings(os.Getenv)
	if err != nil {
		return err
	}
	if os.Getenv("AWS_EC2_METADATA_DISABLED") == "" {
		if err := os.Setenv("AWS_EC2_METADATA_DISABLED", "true"); err != nil {
			return err
		}
	}
	dir, err := os.MkdirTemp("", "zoned-acceptance")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	var stop context.CancelFunc
	interrupted, stop = signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	context.AfterFunc(interrupted, stop)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // An interrupt also ends whatever reads the output.
	mirror = sync.OnceValues(func() (clitest.Mirror, error) { return clitest.Build(interrupted, dir) })
	m.Run()
	return nil
}

// needCloud skips the test unless the user has opted in.
func needCloud(t *testing.T) {
	t.Helper()
	switch _, limited := t.Deadline(); {
	case target.cloud == "":
		t.Skip("run make testacc, or make testacc-cloud")
	case testing.Short():
		t.Skip("it needs a cloud")
	case limited && !target.local:
		t.Fatal("pass -timeout 0: go test's own limit would end the run and leave its machines")
	case interrupted.Err() != nil:
		t.Fatal("interrupted")
	}
}

// needLocal skips the test unless scripts/testacc has started that cloud's server.
func needLocal(t *testing.T, cloud string) {
	t.Helper()
	if !target.local || target.cloud != cloud {
		t.Skipf("run scripts/testacc %s", cloud)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// equal compares values as they print, so that nil and empty are alike.
func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Fatalf("%s: got %v; want %v", what, got, want)
	}
}

// within repeats check until it passes or the time is up, and returns its last result.
func within(limit time.Duration, check func() error) error {
	deadline := time.Now().Add(limit)
	for pause := 100 * time.Millisecond; ; pause = min(2*pause, 5*time.Second) {
		if err := check(); err == nil || !time.Now().Before(deadline) {
			return err
		}
		time.Sleep(pause)
	}
}

func sorted(texts []string) []string { return slices.Sorted(slices.Values(texts)) }

// exampleText reads a file under examples/.
func exampleText(t *testing.T, folder, file string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(clitest.Root(), "examples", folder, file))
	must(t, err)
	return string(text)
}
