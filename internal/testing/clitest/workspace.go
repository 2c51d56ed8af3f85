package clitest

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// Requirements declares the provider to the CLI.
const Requirements = `terraform {
  required_providers { zoned = { source = "zoned/zoned" } }
}
`

// Workspace is a folder of configuration, and the environment to run the CLI there.
type Workspace struct {
	Dir string
	Env map[string]string

	t      testing.TB
	mirror Mirror
}

// Workspace returns an empty workspace that lasts as long as the test.
func (m Mirror) Workspace(t testing.TB, env map[string]string) *Workspace {
	return &Workspace{Dir: t.TempDir(), Env: env, t: t, mirror: m}
}

// Write replaces one file.
func (w *Workspace) Write(name, text string) {
	w.t.Helper()
	if err := os.WriteFile(filepath.Join(w.Dir, name), []byte(text), 0o600); err != nil {
		w.t.Fatal(err)
	}
}

// Configure replaces main.tf, and runs init the first time.
func (w *Workspace) Configure(config string) *Workspace {
	w.t.Helper()
	w.Write("main.tf", Requirements+config)
	if _, err := os.Stat(filepath.Join(w.Dir, ".terraform")); err != nil {
		w.Run("init").WantExit(0)
	}
	return w
}

// Process is a CLI command under way, in a process group of its own.
type Process struct {
	t   testing.TB
	cmd *exec.Cmd
	out bytes.Buffer
}

// Start begins a command. The first argument is its name.
func (w *Workspace) Start(args ...string) *Process {
	w.t.Helper()
	nameLength := 1
	if args[0] == "state" {
		nameLength = 2
	}
	args = slices.Insert(slices.Clone(args), nameLength, "-no-color")
	p := &Process{t: w.t, cmd: w.mirror.Command(w.t.Context(), w.Dir, w.Env, args...)}
	p.cmd.Stdout = &p.out
	p.cmd.Stderr = &p.out
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	p.cmd.Cancel = func() error { return syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL) }
	if err := p.cmd.Start(); err != nil {
		w.t.Fatal(err)
	}
	return p
}

// Signal signals the CLI and the provider together, as a terminal or a runner does.
func (p *Process) Signal(signal syscall.Signal) {
	if err := syscall.Kill(-p.cmd.Process.Pid, signal); err != nil {
		p.t.Errorf("send %v: %v", signal, err)
	}
}

// Wait waits for the command to end.
func (p *Process) Wait() Result {
	p.t.Helper()
	err := p.cmd.Wait()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		p.t.Fatal(err)
	}
	r := Result{
		t: p.t, command: strings.Join(p.cmd.Args[1:], " "),
		Output: p.out.String(), Exit: p.cmd.ProcessState.ExitCode(),
	}
	return r.WantNo(
		"inconsistent final plan", "inconsistent result", "produced invalid", "invalid result object", "panic:")
}

// Run runs a command to its end.
func (w *Workspace) Run(args ...string) Result {
	w.t.Helper()
	return w.Start(args...).Wait()
}

// Apply runs apply without asking.
func (w *Workspace) Apply(args ...string) Result {
	w.t.Helper()
	return w.Run(append([]string{"apply", "-auto-approve"}, args...)...)
}

// WantEmptyPlan fails the test if a plan would change anything.
func (w *Workspace) WantEmptyPlan() {
	w.t.Helper()
	w.Run("plan", "-detailed-exitcode").WantExit(0)
}

// Result is how a command ended. Wait has already failed the test if the CLI
// accused the provider of breaking the protocol.
type Result struct {
	Output string
	Exit   int

	t       testing.TB
	command string
}

// Says reports whether the output has the text, however the CLI wrapped it.
func (r Result) Says(text string) bool {
	flat := func(s string) string { return strings.Join(strings.Fields(s), " ") }
	return strings.Contains(flat(r.Output), flat(text))
}

// WantExit ends the test unless the command gave that exit status.
func (r Result) WantExit(status int) Result {
	r.t.Helper()
	if r.Exit != status {
		r.t.Fatalf("%s exited with %d; want %d:\n%s", r.command, r.Exit, status, r.Output)
	}
	return r
}

// Want ends the test unless the output has every text.
func (r Result) Want(texts ...string) Result {
	r.t.Helper()
	if i := slices.IndexFunc(texts, func(text string) bool { return !r.Says(text) }); i >= 0 {
		r.t.Fatalf("%s did not say %q:\n%s", r.command, texts[i], r.Output)
	}
	return r
}

// WantNo ends the test if the output has any of the texts.
func (r Result) WantNo(texts ...string) Result {
	r.t.Helper()
	if i := slices.IndexFunc(texts, r.Says); i >= 0 {
		r.t.Fatalf("%s said %q:\n%s", r.command, texts[i], r.Output)
	}
	return r
}

// Group returns the group of that resource name from the state, and whether it is there.
func (w *Workspace) Group(name string) (Group, bool) {
	w.t.Helper()
	var state struct {
		Resources []struct {
			Type, Name string
			Instances  []struct {
				Status     string
				Attributes json.RawMessage
			}
		}
	}
	data, err := w.mirror.Command(w.t.Context(), w.Dir, w.Env, "state", "pull").Output()
	if err == nil && len(bytes.TrimSpace(data)) > 0 {
		err = json.Unmarshal(data, &state)
	}
	if err != nil {
		w.t.Fatalf("read the state: %v", err)
	}
	for _, r := range state.Resources {
		if r.Type == "zoned_machine_group" && r.Name == name && len(r.Instances) > 0 {
			g := Group{WhollyTainted: r.Instances[0].Status == "tainted"}
			if err := json.Unmarshal(r.Instances[0].Attributes, &g); err != nil {
				w.t.Fatal(err)
			}
			return g, true
		}
	}
	return Group{}, false
}

// MustGroup is Group for one that has to be there.
func (w *Workspace) MustGroup(name string) Group {
	w.t.Helper()
	g, ok := w.Group(name)
	if !ok {
		w.t.Fatalf("the state has no group %q", name)
	}
	return g
}
