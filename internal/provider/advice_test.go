package provider

import (
	"context"
	"strings"
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/failover"
	"github.com/zoned/terraform-provider-zoned/internal/provision"
)

func TestAnInterruptIsNotBlamedOnTheCloud(t *testing.T) {
	unanswered := []provision.Shortfall{{Key: "a", Problems: []provision.Problem{{Zone: "z1", Cause: failover.Unsettled}}}}
	for stopped, blamed := range map[error]bool{nil: true, context.Canceled: false} {
		advice := outcome{report: provision.Report{Stopped: stopped}}.advice(unanswered)
		equal(t, "the advice to wait, in "+advice, strings.Contains(advice, "Wait until the cloud answers"), blamed)
	}
}
