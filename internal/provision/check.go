package provision

import (
	"context"
	"time"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/placeholder"
	"github.com/zoned/terraform-provider-zoned/internal/schedule"
)

const (
	// appearLimit is how long a cloud's reads may miss what the same apply has just created.
	appearLimit  = 30 * time.Second
	recheckEvery = 3 * time.Second
)

// Check reports the first of the specs that the cloud cannot build, and why. The sample fills in placeholders.
func (p *Provisioner) Check(
	ctx context.Context, specs []group.MemberSpec, sample placeholder.Values,
) (group.MemberSpec, error) {
	for _, spec := range specs {
		if err := p.driver.Check(ctx, spec.Spec.Filled(sample)); err != nil {
			return spec, cloud.ExplainJujuBase(spec.Spec.Constraints.ImageID, err)
		}
	}
	return group.MemberSpec{}, nil
}

// CheckLabels reports labels that the cloud would refuse. It sends no request.
func (p *Provisioner) CheckLabels(labels cloud.Labels) error { return p.driver.CheckLabels(labels) }

// Warnings lists, each once, the cloud's warnings about specs that Check has passed.
func (p *Provisioner) Warnings(ctx context.Context, specs []group.MemberSpec) []cloud.Warning {
	var warnings []cloud.Warning
	isListed := map[cloud.Warning]bool{}
	for _, spec := range specs {
		for _, warning := range p.driver.Warnings(ctx, spec.Spec) {
			applies := warning.Zone.Name == "" || len(schedule.Zones{warning.Zone}.Allowed(spec.Zones)) > 0
			if applies && !isListed[warning] {
				isListed[warning] = true
				warnings = append(warnings, warning)
			}
		}
	}
	return warnings
}

// awaitReferences is for an apply. It gives whatever look finds missing time to appear, and
// reports whether it had to wait.
func awaitReferences(ctx context.Context, look func() error) (waited bool, err error) {
	looks := 0
	backOff{first: recheckEvery, longest: recheckEvery, limit: appearLimit}.await(ctx, func() bool {
		looks++
		err = look()
		if !cloud.IsMissing(err) {
			return true
		}
		tflog.Info(ctx, "waiting for something that may have just been created", map[string]any{"error": err.Error()})
		return false
	})
	return looks > 1, err
}
