package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/testing/clitest"
)

// startMoto starts a moto with no instances, and returns its URL.
func (b *bench) startMoto(ctx context.Context) (url string, stop func(), err error) {
	port, err := freePort(ctx)
	if err != nil {
		return "", nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	cmd := exec.CommandContext(ctx, b.moto, "-H", "127.0.0.1", "-p", port)
	cmd.Env = []string{
		"AWS_EC2_METADATA_DISABLED=true", "AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
	}
	stop = func() {
		cancel()
		_ = cmd.Wait()
	}
	address := "127.0.0.1:" + port
	err = cmd.Start()
	if err == nil {
		err = awaitListener(ctx, address)
	}
	if err != nil {
		stop()
		return "", nil, fmt.Errorf("start moto: %w", err)
	}
	return "http://" + address, stop, nil
}

func freePort(ctx context.Context) (string, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	defer listener.Close()
	_, port, err := net.SplitHostPort(listener.Addr().String())
	return port, err
}

func awaitListener(ctx context.Context, address string) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	for {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		if err == nil {
			return conn.Close()
		}
		if err := cloud.Sleep(ctx, 100*time.Millisecond); err != nil {
			return err
		}
	}
}

// startLab starts the real OpenStack, and returns a user's environment for it.
func startLab(ctx context.Context) (env map[string]string, stop func(), err error) {
	lab := filepath.Join(clitest.Root(), "labs", "openstack", "lab")
	stop = func() { _ = exec.CommandContext(context.WithoutCancel(ctx), lab, "down").Run() }
	up := exec.CommandContext(ctx, lab, "up")
	up.Stderr = os.Stderr
	var exports []byte
	err = up.Run()
	if err == nil {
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
