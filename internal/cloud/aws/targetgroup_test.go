package aws

import (
	"net/http"
	"strings"
	"testing"

	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/ec2api"
)

func TestTargetGroupsAreInNoHashAndSplitNoLaunch(t *testing.T) {
	plain := jammy()
	joined := jammy()
	joined.Settings = Settings{TargetGroupARNs: []string{"a", "b"}}
	if likeness(plain) != likeness(joined) {
		t.Error("target groups change the spec")
	}
	if got := joined.Settings.Balancers(); len(got) != 2 || got[1] != (cloud.Balancer{Name: "b"}) {
		t.Errorf("the balancers are %v", got)
	}
	if got := (Settings{}).Balancers(); got != nil {
		t.Errorf("an empty block has the balancers %v", got)
	}
}

func TestWhatIsNoTargetGroupIsNamed(t *testing.T) {
	good := ec2api.TargetGroupARN("web")
	type example struct{ arn, want string }
	simulateEach(t, map[string]example{
		"a name":          {"web", `"web" is not an ARN`},
		"nothing":         {"", `"" is not an ARN`},
		"a load balancer": {ec2api.LoadBalancerARN("web"), "is the ARN of a load balancer"},
		"a listener":      {strings.Replace(good, "targetgroup", "listener/app", 1), "is the ARN of a listener"},
		"another service": {strings.Replace(good, elbService, "vpc-lattice", 1), "belongs to the service vpc-lattice"},
		"no ID":           {good[:strings.LastIndex(good, "/")], "does not end in targetgroup/NAME/ID"},
		"another region":  {strings.Replace(good, ec2api.Region, "eu-west-1", 1), "web is in region eu-west-1"},
		"another account": {strings.Replace(good, ec2api.Account, "222", 1), "web is in account 222"},
	}, func(r *rig, c example) {
		_, err := r.driver.FindBalancer(r.Context(), cloud.Balancer{Name: c.arn})
		wantError(r, err, cloud.Invalid, FieldTargetGroupARNs, c.want)
		if isMissing(err) {
			r.Error("the error is marked Missing")
		}
		r.wantCalls("DescribeTargetGroups", 0)
	})
}

func TestATargetGroupThatCouldNeverServeIsRefused(t *testing.T) {
	type example struct {
		group   ec2api.TargetGroup
		zones   []string
		want    string
		missing bool
	}
	simulateEach(t, map[string]example{
		"addresses":   {group: ec2api.TargetGroup{Type: "ip"}, want: "has the target type ip"},
		"a function":  {group: ec2api.TargetGroup{Type: "lambda"}, want: "has the target type lambda"},
		"QUIC":        {group: ec2api.TargetGroup{Protocol: "QUIC"}, want: "needs a server ID"},
		"another VPC": {group: ec2api.TargetGroup{VPC: "vpc-1"}, want: "web is in vpc-1"},
		"IPv6":        {group: ec2api.TargetGroup{IPv6: true}, want: "sets primary_ipv6"},
		"no listener": {group: ec2api.TargetGroup{Detached: true}, want: "depends_on", missing: true},
		"failed":      {group: ec2api.TargetGroup{Failed: true}, want: "could not set up load balancer web"},
		"few zones":   {zones: []string{"z2"}, want: "load balancer web is not enabled in z1, z3"},
	}, func(r *rig, c example) {
		r.front.SetTargetGroup("web", c.group)
		b := r.addBalancer(sim.Balancer{Name: "web", Zones: c.zones})
		err := r.driver.CheckBalancer(r.Context(), b, jammy(), []string{"z1", "z2", "z3"})
		wantError(r, err, cloud.Invalid, FieldTargetGroupARNs, c.want)
		if isMissing(err) != c.missing {
			r.Errorf("Missing is %t", isMissing(err))
		}
	})
}

func TestOnlyTheZonesInUseMustSuitATargetGroup(t *testing.T) {
	simulate(t, func(r *rig) {
		const ipv6Only = "subnet-0000000a"
		r.front.AddSubnet(ec2api.Subnet{ID: ipv6Only, Zone: "z2", IPv6Only: true})
		spec := jammy()
		spec.Settings = Settings{SubnetIDs: []string{ec2api.SubnetID("z1"), ipv6Only, ec2api.SubnetID("z3")}}
		b := r.addBalancer(sim.Balancer{Name: "web", Zones: []string{"z1", "z2"}})

		r.succeed(r.driver.CheckBalancer(r.Context(), b, spec, []string{"z1"}))
		err := r.driver.CheckBalancer(r.Context(), b, spec, []string{"z1", "z2"})
		wantError(r, err, cloud.Invalid, FieldTargetGroupARNs, "has only IPv6")
		if n := sim.Count(r.fleet.TakeCalls(), sim.Launch, sim.Mark, sim.Delete); n > 0 {
			r.Errorf("a check made %d changes", n)
		}
	})
}

func TestAnEndpointWithoutLoadBalancingSaysSo(t *testing.T) {
	codes := map[string]int{"InvalidAction": http.StatusBadRequest, "InternalFailure": http.StatusNotImplemented}
	simulate(t, func(r *rig) {
		for code, status := range codes {
			r.front.RefuseNext(1, "DescribeTargetGroups", status, code)
			_, err := r.driver.FindBalancer(r.Context(), cloud.Balancer{Name: ec2api.TargetGroupARN("web")})
			wantError(r, err, cloud.Invalid, FieldTargetGroupARNs, "does not offer Elastic Load Balancing")
		}
	})
}

// No request is sent: the test reads where the client would send one.
func TestLoadBalancingFollowsACustomEndpoint(t *testing.T) {
	const (
		custom = "http://127.0.0.1:2"
		other  = "http://127.0.0.1:3"
		ownEC2 = "https://ec2.us-east-1.amazonaws.com"
		ownELB = "https://elasticloadbalancing-fips.us-east-1.amazonaws.com"
	)
	type example struct{ argument, forAll, forEC2, forELB, want string }
	simulateEach(t, map[string]example{
		"none":                        {},
		"the argument":                {argument: custom, forAll: other, forELB: other, want: custom},
		"the variable for all":        {forAll: custom, forEC2: other, want: custom},
		"its own variable":            {forAll: other, forELB: custom, want: custom},
		"only EC2's variable":         {forEC2: custom, want: custom},
		"AWS's EC2 in the argument":   {argument: ownEC2},
		"AWS's EC2 in the variable":   {forEC2: ownEC2},
		"AWS's own, in the argument":  {argument: ownELB, want: ownELB},
		"AWS's EC2, and its variable": {argument: ownEC2, forELB: custom, want: custom},
	}, func(r *rig, c example) {
		r.Setenv("AWS_ENDPOINT_URL", c.forAll)
		r.Setenv("AWS_ENDPOINT_URL_EC2", c.forEC2)
		r.Setenv("AWS_ENDPOINT_URL_ELASTIC_LOAD_BALANCING_V2", c.forELB)
		var got *string
		// With no input, the SDK sends nothing.
		_, _ = r.connect(Config{Endpoint: c.argument}).elb.RegisterTargets(r.Context(), nil, func(o *elb.Options) {
			got = o.BaseEndpoint
		})
		if isSet(got) != (c.want != "") || (got != nil && *got != c.want) {
			r.Errorf("the endpoint is %v, want %q", got, c.want)
		}
	})
}
