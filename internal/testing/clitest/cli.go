// Package clitest runs the built provider under the real Terraform or OpenTofu
// CLI, one process per command, as users do. It is for tests and benchmarks.
package clitest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// Version is the version that Build gives the provider.
const Version = "0.0.1"

// FindCLI returns the CLI named by TF_ACC_TERRAFORM_PATH, or else the first of
// terraform and tofu on PATH. It never downloads one.
func FindCLI() (string, error) {
	for _, name := range []string{os.Getenv("TF_ACC_TERRAFORM_PATH"), "terraform", "tofu"} {
		if path, err := exec.LookPath(name); err == nil {
			return filepath.Abs(path)
		}
	}
	return "", errors.New("install terraform or tofu, or set TF_ACC_TERRAFORM_PATH")
}

// SkipIfShort skips a test that needs the CLI if go test was given -short.
func SkipIfShort(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("it needs the CLI")
	}
}

// IsOpenTofu reports whether the CLI is OpenTofu.
func IsOpenTofu(cli string) bool { return strings.HasPrefix(filepath.Base(cli), "tofu") }

// Root returns the top of the source tree.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..", "..")
}

// Mirror is a folder from which the CLI installs providers, and from nowhere else.
type Mirror struct{ CLI, Dir string }

// Build compiles the provider into a new mirror in dir.
func Build(ctx context.Context, dir string) (Mirror, error) { return BuildFrom(ctx, dir, Root()) }

// BuildFrom is Build for the source tree of another version, or with further flags for go build.
func BuildFrom(ctx context.Context, dir, source string, flags ...string) (Mirror, error) {
	cli, err := FindCLI()
	if err != nil {
		return Mirror{}, err
	}
	binary := filepath.Join(dir, "terraform-provider-zoned")
	args := append([]string{"build", "-ldflags", "-s -w -X main.version=" + Version, "-o", binary}, flags...)
	build := exec.CommandContext(ctx, "go", args...)
	build.Dir = source
	if out, err := build.CombinedOutput(); err != nil {
		return Mirror{}, fmt.Errorf("build the provider: %w\n%s", err, out)
	}
	m := Mirror{CLI: cli, Dir: dir}
	config := fmt.Sprintf("provider_installation {\n  filesystem_mirror { path = %q }\n}\n",
		filepath.Join(dir, "providers"))
	return m, errors.Join(m.Add("zoned/zoned", Version, binary), os.WriteFile(m.configFile(), []byte(config), 0o600))
}

// Add puts a provider's binary in the mirror, under both CLIs' default registry.
func (m Mirror) Add(source, version, binary string) error {
	for _, host := range []string{"registry.terraform.io", "registry.opentofu.org"} {
		dir := filepath.Join(m.Dir, "providers", host, source, version, runtime.GOOS+"_"+runtime.GOARCH)
		link := filepath.Join(dir, "terraform-provider-"+filepath.Base(source)+"_v"+version)
		if err := errors.Join(os.MkdirAll(dir, 0o755), os.Symlink(binary, link)); err != nil {
			return err
		}
	}
	return nil
}

func (m Mirror) configFile() string { return filepath.Join(m.Dir, "cli.tfrc") }

// Command returns a CLI command to run in dir, with an empty home directory there
// and no environment but env.
func (m Mirror) Command(ctx context.Context, dir string, env map[string]string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, m.CLI, args...)
	cmd.Dir = dir
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + filepath.Join(dir, ".home"), "TF_CLI_CONFIG_FILE=" + m.configFile(),
		"CHECKPOINT_DISABLE=1", "AWS_EC2_METADATA_DISABLED=true", "TF_IN_AUTOMATION=1", "TF_INPUT=0",
	}
	for name, value := range env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	return cmd
}
