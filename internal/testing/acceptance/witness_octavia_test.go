package acceptance

import (
	"context"
	"fmt"
	"net/http"
	"testing"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/listeners"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/loadbalancers"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/monitors"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/subnets"
)

// labPool is a monitored pool on a load balancer of its own, which lasts until the test ends.
type labPool struct {
	t              *testing.T
	octavia        *gophercloud.ServiceClient
	id, balancerID string
}

// newLabPool makes a pool that has no listener yet. It makes one part at a time, because the
// parts that are made in one call with their load balancer stay PENDING_CREATE in the lab.
func newLabPool(t *testing.T, w openStackWitness, name string) labPool {
	t.Helper()
	ctx := context.WithoutCancel(t.Context())
	octavia, err := openstack.NewLoadBalancerV2(w.provider, gophercloud.EndpointOpts{})
	must(t, err)
	subnetPages, err := subnets.List(w.neutron, subnets.ListOpts{Name: "private"}).AllPages(ctx)
	must(t, err)
	private, err := subnets.ExtractSubnets(subnetPages)
	must(t, err)

	balancer, err := loadbalancers.Create(ctx, octavia, loadbalancers.CreateOpts{VipSubnetID: private[0].ID}).Extract()
	must(t, err)
	p := labPool{t: t, octavia: octavia, balancerID: balancer.ID}
	t.Cleanup(func() { p.deleteBalancer(ctx) })
	p.await(nil)

	pool, err := pools.Create(ctx, octavia, pools.CreateOpts{
		Name: name, LoadbalancerID: balancer.ID, Protocol: pools.ProtocolHTTP, LBMethod: pools.LBMethodRoundRobin,
	}).Extract()
	p.await(err)
	p.id = pool.ID
	monitor := monitors.CreateOpts{PoolID: p.id, Type: "HTTP", Delay: 2, Timeout: 1, MaxRetries: 1}
	p.await(monitors.Create(ctx, octavia, monitor).Err)
	return p
}

func (p labPool) addListener() {
	p.t.Helper()
	p.await(listeners.Create(p.t.Context(), p.octavia, listeners.CreateOpts{
		LoadbalancerID: p.balancerID, DefaultPoolID: p.id, Protocol: listeners.ProtocolHTTP, ProtocolPort: 80,
	}).Err)
}

// await takes the outcome of a change, and waits until that has been carried out.
func (p labPool) await(outcome error) {
	p.t.Helper()
	must(p.t, outcome)
	must(p.t, within(target.patience, func() error {
		balancer, err := loadbalancers.Get(p.t.Context(), p.octavia, p.balancerID).Extract()
		if err == nil && balancer.ProvisioningStatus != "ACTIVE" {
			return fmt.Errorf("the load balancer is %s", balancer.ProvisioningStatus)
		}
		return err
	}))
}

func (p labPool) deleteBalancer(ctx context.Context) {
	must(p.t, within(target.patience, func() error {
		err := loadbalancers.Delete(ctx, p.octavia, p.balancerID, loadbalancers.DeleteOpts{Cascade: true}).ExtractErr()
		if gophercloud.ResponseCodeIs(err, http.StatusNotFound) {
			return nil
		}
		return err
	}))
}

func (p labPool) members(ctx context.Context) ([]pools.Member, error) {
	pages, err := pools.ListMembers(p.octavia, p.id, nil).AllPages(ctx)
	if err != nil {
		return nil, err
	}
	return pools.ExtractMembers(pages)
}

func (p labPool) addMember(name, address string, port, weight int) {
	p.t.Helper()
	options := pools.CreateMemberOpts{Name: name, Address: address, ProtocolPort: port, Weight: &weight}
	p.await(pools.CreateMember(p.t.Context(), p.octavia, p.id, options).Err)
}

func (p labPool) deleteMember(id string) {
	p.t.Helper()
	p.await(pools.DeleteMember(p.t.Context(), p.octavia, p.id, id).ExtractErr())
}
