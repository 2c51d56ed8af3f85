package provider

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"

	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/placeholder"
	"github.com/zoned/terraform-provider-zoned/internal/probe"
)

// This file has the blocks health_check and drain.

const (
	mostCommandWords = 1_000

	invalidHealthCheckSummary = "Invalid health check"
	invalidCommandSummary     = "Invalid command"

	runsWhere = " It runs where Terraform does, and only during an apply. " +
		"It may hold any placeholder but `{zoned.peers}`."
)

func healthCheckBlock() schema.SingleNestedBlock {
	return schema.SingleNestedBlock{
		MarkdownDescription: "How to tell that a machine is ready: one of `http`, `tcp` and `command`. A new machine " +
			"is `pending` until it passes, and the others are checked before each batch of a roll." + runsWhere + harmless,
		Attributes: map[string]schema.Attribute{
			"http": textArg("A URL that must answer a GET with 2xx within 10 s, such as "+
				"`http://{zoned.private_ip}:8080/ready`. No redirect is followed, and no proxy used.",
				textRule{invalidHealthCheckSummary, probe.CheckURL}),
			"insecure": boolArg("Skip verifying the certificate of `http`. Defaults to false."),
			"tcp": textArg("A `host:port` that must accept a connection within 10 s.",
				textRule{invalidHealthCheckSummary, probe.CheckAddress}),
			"command":  commandArg("It must exit with 0 within a minute."),
			"interval": textArg("The wait between checks. Defaults to `5s`.", positiveDuration()),
			"stable_for": textArg("How long a new machine must pass without a failure. Defaults to `10s`.",
				validDuration()),
			"timeout": textArg("How long a new machine has to pass, from when the cloud says that it runs. "+
				"Defaults to `15m`.", positiveDuration()),
		},
	}
}

func drainBlock() schema.SingleNestedBlock {
	return schema.SingleNestedBlock{
		MarkdownDescription: "A command to run before a running machine is removed, unless the whole group is " +
			"destroyed. If it fails, the machine stays; under `evacuate` or `taint_ids` that is only a warning." +
			runsWhere + harmless,
		Attributes: map[string]schema.Attribute{
			"command": commandArg("It must exit with 0, also when it is run again for the same machine. Required."),
			"timeout": textArg("How long the command may run. Defaults to `10m`.", positiveDuration()),
		},
	}
}

func commandArg(doc string) schema.ListAttribute {
	knownPlaceholders := textRule{invalidPlaceholderSummary, func(word string) error {
		return placeholder.Check(word, placeholder.OnceRunning())
	}}
	return limitedListArg("A program and its arguments, run with no shell. "+doc, mostCommandWords,
		listvalidator.NoNullValues(), listvalidator.ValueStringsAre(knownPlaceholders))
}

type healthCheckArgs struct {
	HTTP      string   `tfsdk:"http"`
	Insecure  bool     `tfsdk:"insecure"`
	TCP       string   `tfsdk:"tcp"`
	Command   []string `tfsdk:"command"`
	Interval  string   `tfsdk:"interval"`
	StableFor string   `tfsdk:"stable_for"`
	Timeout   string   `tfsdk:"timeout"`
}

type drainArgs struct {
	Command []string `tfsdk:"command"`
	Timeout string   `tfsdk:"timeout"`
}

// readService reads the two blocks. One that is not wholly known is judged when it is.
func (c *groupConfig) readService(ctx context.Context, diags *diag.Diagnostics) {
	m := c.model
	if !m.HealthCheck.IsNull() {
		args := plain[healthCheckArgs](ctx, m.HealthCheck, diags)
		c.HealthCheck = new(args.healthCheck())
		if fullyKnown(ctx, m.HealthCheck) {
			args.validate(diags)
		}
	}
	if !m.Drain.IsNull() {
		args := plain[drainArgs](ctx, m.Drain, diags)
		timeout, _ := parseDuration(args.Timeout) // The schema has validated it.
		c.Drain = &group.Drain{Command: args.Command, Timeout: cmp.Or(timeout, group.DefaultDrainTimeout)}
		if fullyKnown(ctx, m.Drain) {
			validateCommand(args.Command, path.Root("drain").AtName("command"), diags)
		}
	}
}

// healthCheck relies on the schema to have validated the durations.
func (a healthCheckArgs) healthCheck() group.HealthCheck {
	patience := group.DefaultPatience()
	interval, _ := parseDuration(a.Interval)
	timeout, _ := parseDuration(a.Timeout)
	patience.Interval = cmp.Or(interval, patience.Interval)
	patience.Timeout = cmp.Or(timeout, patience.Timeout)
	if strings.TrimSpace(a.StableFor) != "" {
		patience.StableFor, _ = parseDuration(a.StableFor)
	}
	return group.HealthCheck{HTTP: a.HTTP, Insecure: a.Insecure, TCP: a.TCP, Command: a.Command, Patience: patience}
}

func (a healthCheckArgs) validate(diags *diag.Diagnostics) {
	at := path.Root("health_check")
	probes := 0
	for _, isGiven := range []bool{a.HTTP != "", a.TCP != "", a.Command != nil} {
		if isGiven {
			probes++
		}
	}
	switch {
	case probes != 1:
		diags.AddAttributeError(at, invalidHealthCheckSummary, "health_check needs exactly one of http, tcp and command.")
	case a.Insecure && a.HTTP == "":
		diags.AddAttributeError(at.AtName("insecure"), invalidHealthCheckSummary,
			"insecure is about the certificate of http, and would be ignored here. Remove it.")
	case a.Command != nil:
		validateCommand(a.Command, at.AtName("command"), diags)
	}
}

func validateCommand(command []string, at path.Path, diags *diag.Diagnostics) {
	if len(command) == 0 || strings.TrimSpace(command[0]) == "" {
		err := errors.New(`the command names no program; give a list, such as ["./ready.sh", "{zoned.private_ip}"]`)
		diags.AddAttributeError(at, invalidCommandSummary, sentence(err))
	}
}

// serviceTexts returns the texts of the two blocks that may hold placeholders, by block.
func (c groupConfig) serviceTexts() map[string][]string {
	texts := map[string][]string{}
	if c.HealthCheck != nil {
		texts["health_check"] = append([]string{c.HealthCheck.HTTP, c.HealthCheck.TCP}, c.HealthCheck.Command...)
	}
	if c.Drain != nil {
		texts["drain"] = c.Drain.Command
	}
	return texts
}
