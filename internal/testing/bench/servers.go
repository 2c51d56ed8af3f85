package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/testing/clitest"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

// startMoto starts a moto with no instances, and returns its URL.
func (b bench) startMoto(ctx context.Context) (url string, stop func(), err error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", nil, err
	}
	address := listener.Addr().String()
	_ = listener.Close()
	_, port, _ := net.SplitHostPort(address)

	ctx, cancel := context.WithCancel(ctx)
	cmd := exec.CommandContext(ctx, b.moto, "-H", "127.0.0.1", "-p", port)
	cmd.Env = []string{"AWS_EC2_METADATA_DISABLED=true", "AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull}
	stop = func() {
		cancel()
		_ = cmd.Wait()
	}
	err = cmd.Start()
	for try := 0; err == nil && try < 600; try++ {
		if conn, refused := new(net.Dialer).DialContext(ctx, "tcp", address); refused == nil {
			return "http://" + address, stop, conn.Close()
		}
		err = cloud.Sleep(ctx, 100*time.Millisecond)
	}
	stop()
	return "", nil, errors.Join(errors.New("moto did not start"), err)
}

// startLab starts the real OpenStack, and returns a user's environment for it.
func startLab(ctx context.Context) (env map[string]string, stop func(), err error) {
	lab := filepath.Join(clitest.Root(), "labs", "openstack", "lab")
	stop = func() { _ = exec.CommandContext(context.WithoutCancel(ctx), lab, "down").Run() }
	up := exec.CommandContext(ctx, lab, "up")
	up.Stderr = os.Stderr
	var exports []byte
	if err = up.Run(); err == nil {
		exports, err = exec.CommandContext(ctx, lab, "env").Output()
	}
	if err != nil {
		stop()
		return nil, nil, fmt.Errorf("start the lab, which needs root on Debian 12: %w", err)
	}
	env = map[string]string{}
	for line := range strings.Lines(string(exports)) {
		name, value, _ := strings.Cut(strings.TrimPrefix(strings.TrimSpace(line), "export "), "=")
		env[name] = value
	}
	return env, stop, nil
}

// simulate serves a simulated cloud with room for so many machines.
func simulate(kind simtest.Kind, machines int) (*simtest.Cloud, *counter) {
	c := simtest.Roomy(kind, machines/3+1)
	counter := newCounter(c.Handler)
	c.URL = counter.URL
	return c, counter
}

// groupsConfig is so many groups of that size, which must all come up.
func groupsConfig(kind simtest.Kind, groups, size int, arguments string) string {
	return clitest.Requirements + fmt.Sprintf(`
provider "zoned" {
  %s {}
}
resource "zoned_machine_group" "web" {
  count = %d
  name  = "web${count.index}"
  size  = %d
  %s
  lifecycle {
    postcondition {
      condition     = self.healthy
      error_message = "Some machines did not come up."
    }
  }
}
`, kind, groups, size, arguments)
}

// simulated returns a workspace with groups on a simulated cloud.
func (b bench) simulated(ctx context.Context, c *simtest.Cloud, counter *counter, groups, size int) (workspace, error) {
	return b.workspace(ctx, counter, c.Env(), groupsConfig(c.Kind, groups, size, "image = \"jammy\"\n"+c.GroupBlock()))
}
