package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/zoned/terraform-provider-zoned/internal/testing/clitest"
)

// baselineCommit is the earlier release, from which some targets are reckoned.
const baselineCommit = "730dad8"

// buildBaseline builds that commit into a new mirror in dir.
func buildBaseline(ctx context.Context, dir string) (clitest.Mirror, error) {
	source := filepath.Join(dir, "source")
	archive := source + ".tar"
	if err := os.MkdirAll(source, 0o755); err != nil {
		return clitest.Mirror{}, err
	}
	export := exec.CommandContext(ctx, "git", "-C", clitest.Root(), "archive", "-o", archive, baselineCommit)
	if out, err := export.CombinedOutput(); err != nil {
		return clitest.Mirror{}, fmt.Errorf(
			"this section compares with commit %s, which needs a clone with its history; "+
				"in a shallow one, run git fetch --unshallow: %w\n%s", baselineCommit, err, out)
	}
	if out, err := exec.CommandContext(ctx, "tar", "-xf", archive, "-C", source).CombinedOutput(); err != nil {
		return clitest.Mirror{}, fmt.Errorf("unpack commit %s: %w\n%s", baselineCommit, err, out)
	}
	return clitest.BuildFrom(ctx, dir, source)
}

// buildUnpaced builds the provider with larger buckets of EC2 instances into a new mirror in dir. The provider
// keeps to EC2's default rates whatever the server allows, so that 10,000 instances would take it 75 minutes.
func buildUnpaced(ctx context.Context, dir string) (clitest.Mirror, error) {
	const (
		defaultBucket = "sized(1000, "
		largeBucket   = "sized(100_000, "
	)
	original := filepath.Join(clitest.Root(), "internal", "cloud", "aws", "limits.go")
	text, err := os.ReadFile(original)
	if err != nil {
		return clitest.Mirror{}, err
	}
	if bytes.Count(text, []byte(defaultBucket)) != 2 {
		return clitest.Mirror{}, fmt.Errorf("%s no longer has two buckets that begin %q", original, defaultBucket)
	}
	text = bytes.ReplaceAll(text, []byte(defaultBucket), []byte(largeBucket))

	patched := filepath.Join(dir, "limits.go")
	overlayFile := filepath.Join(dir, "overlay.json")
	overlay, err := json.Marshal(struct{ Replace map[string]string }{map[string]string{original: patched}})
	if err != nil {
		return clitest.Mirror{}, err
	}
	err = errors.Join(os.Mkdir(dir, 0o755), os.WriteFile(patched, text, 0o600), os.WriteFile(overlayFile, overlay, 0o600))
	if err != nil {
		return clitest.Mirror{}, err
	}
	return clitest.BuildFrom(ctx, dir, clitest.Root(), "-overlay", overlayFile)
}
