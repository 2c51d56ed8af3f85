package acceptance

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
)

// foreignTarget is registered by the test. moto takes an ID that no instance has.
const foreignTarget = "i-0f0f0f0f0f0f0f0f0"

// targetGroup is a target group on moto, behind a load balancer.
type targetGroup struct {
	t      *testing.T
	client *elb.Client
	arn    string
}

// newTargetGroup makes one in the default VPC, with a load balancer in the zones and foreignTarget in it.
func newTargetGroup(t *testing.T, w awsWitness, zones ...string) targetGroup {
	t.Helper()
	cfg, err := config.LoadDefaultConfig(t.Context())
	must(t, err)
	client := elb.NewFromConfig(cfg)
	name := uniqueName()

	filters := append(filter("default-for-az", "true"), filter("availability-zone", zones...)...)
	subnets, err := w.DescribeSubnets(t.Context(), &ec2.DescribeSubnetsInput{Filters: filters})
	must(t, err)
	var subnetIDs []string
	for _, subnet := range subnets.Subnets {
		subnetIDs = append(subnetIDs, *subnet.SubnetId)
	}
	balancers, err := client.CreateLoadBalancer(t.Context(), &elb.CreateLoadBalancerInput{Name: &name, Subnets: subnetIDs})
	must(t, err)
	groups, err := client.CreateTargetGroup(t.Context(), &elb.CreateTargetGroupInput{
		Name: &name, VpcId: subnets.Subnets[0].VpcId, Protocol: elbtypes.ProtocolEnumHttp, Port: aws.Int32(8080),
	})
	must(t, err)
	g := targetGroup{t: t, client: client, arn: *groups.TargetGroups[0].TargetGroupArn}
	_, err = client.CreateListener(t.Context(), &elb.CreateListenerInput{
		LoadBalancerArn: balancers.LoadBalancers[0].LoadBalancerArn,
		Protocol:        elbtypes.ProtocolEnumHttp,
		Port:            aws.Int32(80),
		DefaultActions:  []elbtypes.Action{{Type: elbtypes.ActionTypeEnumForward, TargetGroupArn: &g.arn}},
	})
	must(t, err)
	_, err = client.RegisterTargets(t.Context(), &elb.RegisterTargetsInput{
		TargetGroupArn: &g.arn, Targets: []elbtypes.TargetDescription{{Id: aws.String(foreignTarget)}},
	})
	must(t, err)
	return g
}

// healthy lists, sorted, the IDs of the healthy targets.
func (g targetGroup) healthy(ctx context.Context) (ids []string, _ error) {
	out, err := g.client.DescribeTargetHealth(ctx, &elb.DescribeTargetHealthInput{TargetGroupArn: &g.arn})
	if err != nil {
		return nil, err
	}
	for _, target := range out.TargetHealthDescriptions {
		if target.TargetHealth.State == elbtypes.TargetHealthStateEnumHealthy {
			ids = append(ids, *target.Target.Id)
		}
	}
	slices.Sort(ids)
	return ids, nil
}

// wantTargets wants these instances and foreignTarget, and no other.
func (g targetGroup) wantTargets(ids ...string) {
	g.t.Helper()
	got, err := g.healthy(g.t.Context())
	must(g.t, err)
	equal(g.t, "the healthy targets", got, sorted(append(ids, foreignTarget)))
}

func (g targetGroup) deregister(id string) {
	g.t.Helper()
	_, err := g.client.DeregisterTargets(g.t.Context(), &elb.DeregisterTargetsInput{
		TargetGroupArn: &g.arn, Targets: []elbtypes.TargetDescription{{Id: &id}},
	})
	must(g.t, err)
}

// targetWatch is a proxy for moto that reads the target group around each call that can cost it a target.
// It fails the test if a target is terminated, which moto would hide by deregistering it.
type targetWatch struct {
	group targetGroup
	moto  http.Handler
	url   string

	mu     sync.Mutex // guards fewest, and keeps those calls apart
	fewest int
}

func watchTargets(g targetGroup) *targetWatch {
	g.t.Helper()
	watch := &targetWatch{group: g, moto: passToMoto(g.t), fewest: math.MaxInt}
	server := httptest.NewServer(watch)
	g.t.Cleanup(server.Close)
	watch.url = server.URL
	return watch
}

func (w *targetWatch) ServeHTTP(reply http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	form, _ := url.ParseQuery(string(body))
	if action := form.Get("Action"); action != "TerminateInstances" && action != "DeregisterTargets" {
		w.moto.ServeHTTP(reply, r)
		return
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	before := w.read()
	for i := 1; form.Has(fmt.Sprintf("InstanceId.%d", i)); i++ {
		if id := form.Get(fmt.Sprintf("InstanceId.%d", i)); slices.Contains(before, id) {
			w.group.t.Errorf("%s was terminated while it was a healthy target", id)
		}
	}
	w.moto.ServeHTTP(reply, r)
	w.fewest = min(w.fewest, len(w.read()))
}

// read lists the healthy targets other than foreignTarget.
func (w *targetWatch) read() []string {
	ids, err := w.group.healthy(context.WithoutCancel(w.group.t.Context()))
	if err != nil {
		w.group.t.Error(err)
	}
	return slices.DeleteFunc(ids, func(id string) bool { return id == foreignTarget })
}

// takeFewest returns the fewest healthy machines that any call has left since it was last asked.
func (w *targetWatch) takeFewest() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	fewest := w.fewest
	w.fewest = math.MaxInt
	return fewest
}
