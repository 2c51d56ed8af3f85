package ec2api

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

// targetPort is the port of every target group.
const targetPort = 80

// TargetGroup is what only AWS knows of a sim.Balancer. The zero value is an HTTP target group of instances in
// DefaultVPC, which a load balancer of the same name uses. Its health checks cannot be turned off.
type TargetGroup struct {
	Type, Protocol, VPC string
	IPv6                bool
	// Detached says that no load balancer uses it.
	Detached bool
	// Failed says that its load balancer could not be set up.
	Failed bool
	// MostTargets, unless it is 0, is its quota.
	MostTargets int
	// Stuck is the ID of a target that it refuses to deregister.
	Stuck string
}

// SetTargetGroup describes the balancer of that name.
func (s *Server) SetTargetGroup(name string, group TargetGroup) {
	s.do(func(*sim.World) { s.targetGroups[name] = group })
}

// TargetGroupARN returns the ARN of the balancer of that name, which belongs to Account.
func TargetGroupARN(name string) string { return elbARN("targetgroup", name) }

// LoadBalancerARN returns the ARN of the load balancer that uses the target group of that name.
func LoadBalancerARN(name string) string { return elbARN("loadbalancer/app", name) }

func elbARN(kind, name string) string {
	sum := sha256.Sum256([]byte(kind + name))
	return fmt.Sprintf("arn:aws:%s:%s:%s:%s/%s/%x", elbService, Region, Account, kind, name, sum[:8])
}

func (c *call) findTargetGroup(arn string) (*sim.Balancer, *apiError) {
	if !strings.HasPrefix(arn, "arn:aws:"+elbService+":"+Region+":"+c.account+":targetgroup/") {
		return nil, refuse("ValidationError", "'%s' is not a valid target group ARN", arn)
	}
	for _, b := range c.world.Balancers {
		if TargetGroupARN(b.Name) == arn {
			return b, nil
		}
	}
	return nil, refuse("TargetGroupNotFound", "One or more target groups not found")
}

func (c *call) describeTargetGroups() *apiError {
	var found []*sim.Balancer
	for _, arn := range c.list("TargetGroupArns.member") {
		b, err := c.findTargetGroup(arn)
		if err != nil {
			return err
		}
		found = append(found, b)
	}
	c.result(func() { writeMembers(c.out, "TargetGroups", found, c.writeTargetGroup) })
	return nil
}

func (c *call) writeTargetGroup(b *sim.Balancer) {
	group := c.targetGroups[b.Name]
	addressType := "ipv4"
	if group.IPv6 {
		addressType = "ipv6"
	}
	c.out.text("TargetGroupArn", TargetGroupARN(b.Name))
	c.out.text("TargetGroupName", b.Name)
	c.out.text("TargetType", cmp.Or(group.Type, "instance"))
	c.out.flag("HealthCheckEnabled", group.Type != "lambda")
	if group.Type != "lambda" {
		c.out.text("Protocol", cmp.Or(group.Protocol, "HTTP"))
		c.out.number("Port", targetPort)
		c.out.text("VpcId", cmp.Or(group.VPC, DefaultVPC))
		c.out.text("IpAddressType", addressType)
	}
	c.out.in("LoadBalancerArns", func() {
		if !group.Detached {
			c.out.text("member", LoadBalancerARN(b.Name))
		}
	})
}

func (c *call) describeLoadBalancers() *apiError {
	var found []*sim.Balancer
	for _, arn := range c.list("LoadBalancerArns.member") {
		i := slices.IndexFunc(c.world.Balancers, func(b *sim.Balancer) bool { return LoadBalancerARN(b.Name) == arn })
		if i < 0 {
			return refuse("LoadBalancerNotFound", "One or more load balancers not found")
		}
		found = append(found, c.world.Balancers[i])
	}
	c.result(func() { writeMembers(c.out, "LoadBalancers", found, c.writeLoadBalancer) })
	return nil
}

func (c *call) writeLoadBalancer(b *sim.Balancer) {
	state := "active"
	if c.targetGroups[b.Name].Failed {
		state = "failed"
	}
	zones := slices.Clone(b.Zones)
	if zones == nil {
		for _, z := range c.world.Zones {
			zones = append(zones, z.Name)
		}
	}
	c.out.text("LoadBalancerArn", LoadBalancerARN(b.Name))
	c.out.text("LoadBalancerName", b.Name)
	c.out.text("Type", "application")
	c.out.in("State", func() { c.out.text("Code", state) })
	writeMembers(c.out, "AvailabilityZones", shuffled(zones), func(zone string) {
		c.out.text("ZoneName", zone)
		c.out.text("SubnetId", SubnetID(zone))
	})
}

// result writes the element that holds an answer of Elastic Load Balancing.
func (c *call) result(content func()) { c.out.in(c.action+"Result", content) }
