package aws

import (
	"bytes"
	"io"
	"net/http"
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

func TestSpoiltAssumeRoleIsRepeated(t *testing.T) {
	for _, fault := range sim.SpoiltReplies() {
		simulate(t, func(r *rig) {
			d := r.connect(Config{AssumeRole: AssumeRole{RoleARN: r.front.AddRole("222", "ops", "")}})
			r.fleet.SetScript(sim.FirstCalls(1, sim.Auth, fault))
			if got, err := d.Account(r.Context()); got != "AWS account 222 in us-east-1" {
				r.Errorf("after a reply that was %s, Account gave %q, %v", fault, got, err)
			}
		})
	}
}

func TestOverlongAssumeRoleIsRefusedOnce(t *testing.T) {
	simulate(t, func(r *rig) {
		calls := 0
		body := make([]byte, cloud.MaxReplyBytes+1)
		r.transport = roundTripper(func(*http.Request) (*http.Response, error) {
			calls++
			return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(bytes.NewReader(body))}, nil
		})
		d := r.connect(Config{AssumeRole: AssumeRole{RoleARN: r.front.AddRole("222", "ops", "")}})
		_, err := d.Account(r.Context())
		wantError(r.T, err, cloud.Transient, "", "longer than the limit of 16 MiB")
		if calls != 1 {
			r.Errorf("STS was asked %d times", calls)
		}
	})
}
