package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/testing/clitest"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

// command is one use of the CLI. It must exit with 0.
type command struct {
	name string
	args []string
}

var (
	initialise   = command{"init", []string{"init"}}
	savePlan     = command{"plan", []string{"plan", "-out=saved"}}
	applySaved   = command{"apply of that plan", []string{"apply", "saved"}}
	apply        = command{"apply", []string{"apply", "-auto-approve"}}
	noChangePlan = command{"no-change plan", []string{"plan", "-detailed-exitcode"}}
	destroy      = command{"destroy", []string{"destroy", "-auto-approve"}}

	// cycle leaves a workspace as it found it.
	cycle = []command{apply, noChangePlan, destroy}
)

// commandLimit keeps a command that hangs from holding up every section.
const commandLimit = 10 * time.Minute

// workspace is an initialised configuration whose calls go through a counter.
type workspace struct {
	mirror  clitest.Mirror
	dir     string
	env     map[string]string
	counter *counter
}

func newWorkspace(
	ctx context.Context, mirror clitest.Mirror, c *counter, env map[string]string, config string,
) (workspace, error) {
	dir, err := os.MkdirTemp(mirror.Dir, "work-")
	if err != nil {
		return workspace{}, err
	}
	w := workspace{mirror: mirror, dir: dir, env: env, counter: c}
	if err := w.configure(config); err != nil {
		return workspace{}, err
	}
	_, err = w.run(ctx, initialise)
	return w, err
}

// onSimulator serves the cloud until the context ends, and returns a workspace with the groups on it.
func onSimulator(ctx context.Context, mirror clitest.Mirror, c *simtest.Cloud, g groups) (workspace, error) {
	counter := newCounter(ctx, c.Handler)
	c.URL = counter.URL
	return newWorkspace(ctx, mirror, counter, c.Env(), g.on(c))
}

func (w workspace) configure(config string) error {
	return os.WriteFile(filepath.Join(w.dir, "main.tf"), []byte(config), 0o600)
}

func (w workspace) run(ctx context.Context, c command) (measure, error) {
	ctx, cancel := context.WithTimeout(ctx, commandLimit)
	defer cancel()
	cmd := w.mirror.Command(ctx, w.dir, w.env, slices.Insert(slices.Clone(c.args), 1, "-no-color")...)
	// A provider would outlive a CLI that was killed alone.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }

	w.counter.take()
	began := time.Now()
	used, output, err := runWatched(cmd)
	ended := time.Now()
	if err != nil {
		const shown = 2000
		return measure{}, fmt.Errorf("%s: %w\n%s", c.name, err, output[max(0, len(output)-shown):])
	}
	return measure{
		traffic: w.counter.take(), usage: used, wall: ended.Sub(began), ended: ended, outputBytes: len(output),
	}, nil
}

// runEach runs the commands in turn.
func (w workspace) runEach(ctx context.Context, commands ...command) ([]measure, error) {
	var measures []measure
	for _, c := range commands {
		m, err := w.run(ctx, c)
		if err != nil {
			return nil, err
		}
		measures = append(measures, m)
	}
	return measures, nil
}

// repeat is runEach so many times over, and returns the median of each command.
func (w workspace) repeat(ctx context.Context, runs int, commands ...command) ([]measure, error) {
	var all [][]measure
	for range runs {
		measures, err := w.runEach(ctx, commands...)
		if err != nil {
			return nil, err
		}
		all = append(all, measures)
	}
	return medians(all), nil
}

func (w workspace) stateBytes() (int, error) {
	info, err := os.Stat(filepath.Join(w.dir, "terraform.tfstate"))
	if err != nil {
		return 0, err
	}
	return int(info.Size()), nil
}
