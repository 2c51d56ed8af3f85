// Package ec2api serves a simulated fleet as the query APIs of EC2, STS and Elastic Load
// Balancing. It follows AWS's documentation, unfriendly parts included.
//
// An instance is a sim.Machine whose Owner is the account and whose Meta is the
// tags. Zones, subnets, images and the like are shared by all accounts.
package ec2api

import (
	"bytes"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

// Region is the only region that the server answers EC2 calls for.
const Region = "us-east-1"

// Server is a sim.Front. Its methods take the fleet's lock, so they may be
// called from a script but not from inside Fleet.Do.
type Server struct {
	fleet *sim.Fleet

	// Everything below is guarded by Fleet.Do.
	instances []*instance // parallel to World.Machines
	byID      map[string]*instance
	tokens    map[tokenKey]*tokenUse

	volumes                       []*volume           // parallel to World.Volumes
	interfaces                    []*networkInterface // parallel to World.Addresses
	elasticIPs                    []*elasticIP
	released                      []string // allocation IDs
	allocations, associationCount int

	subnets        []Subnet
	removedSubnets map[string]bool
	localZones     map[string]bool
	downZones      map[string]bool
	withheld       map[offering]bool
	soldOut        map[offering]bool
	deregistered   map[string]bool // by image ID
	keyPairs       []string
	securityGroups []securityGroup
	associations   []securityGroup      // groups, each with a further VPC that may use it
	profiles       map[string]time.Time // name => when EC2 first sees it
	templates      []*template
	targetGroups   map[string]TargetGroup // by the name of the balancer

	roles    map[string]string // ARN => external ID
	sessions []session
	denied   map[string]bool
	policy   TagPolicy

	quirks   Quirks
	lagging  map[string]int         // ID => calls that will miss it
	refusals map[string][]*apiError // by action

	buckets   map[bucketKey]*rate.Limiter // nil unless enforced
	throttled int
}

var _ sim.Front = (*Server)(nil)

// New returns a front for the fleet, to be served with fleet.Serve.
func New(fleet *sim.Fleet) *Server {
	return &Server{
		fleet:          fleet,
		byID:           map[string]*instance{},
		tokens:         map[tokenKey]*tokenUse{},
		removedSubnets: map[string]bool{},
		localZones:     map[string]bool{},
		downZones:      map[string]bool{},
		withheld:       map[offering]bool{},
		soldOut:        map[offering]bool{},
		deregistered:   map[string]bool{},
		keyPairs:       []string{KeyName},
		securityGroups: []securityGroup{{id: SecurityGroupID, vpc: DefaultVPC}},
		profiles:       map[string]time.Time{InstanceProfile: {}},
		targetGroups:   map[string]TargetGroup{},
		roles:          map[string]string{},
		lagging:        map[string]int{},
		refusals:       map[string][]*apiError{},
		denied:         map[string]bool{},
	}
}

// call is one authenticated request, served under the fleet's lock.
type call struct {
	*Server
	params
	world   *sim.World
	action  string
	account string
	out     *document
}

type action struct {
	op    sim.Op
	serve func(*call) *apiError
}

var actions = map[string]action{
	"GetCallerIdentity":                    {sim.Auth, (*call).getCallerIdentity},
	"AssumeRole":                           {sim.Auth, (*call).assumeRole},
	"AssumeRoleWithWebIdentity":            {sim.Auth, (*call).assumeRoleWithWebIdentity},
	"DescribeAvailabilityZones":            {sim.Read, (*call).describeZones},
	"DescribeImages":                       {sim.Read, (*call).describeImages},
	"DescribeInstanceStatus":               {sim.Read, (*call).describeInstanceStatus},
	"DescribeInstanceTypeOfferings":        {sim.Read, (*call).describeOfferings},
	"DescribeInstanceTypes":                {sim.Read, (*call).describeInstanceTypes},
	"DescribeInstances":                    {sim.Read, (*call).describeInstances},
	"DescribeKeyPairs":                     {sim.Read, (*call).describeKeyPairs},
	"DescribeLaunchTemplateVersions":       {sim.Read, (*call).describeTemplateVersions},
	"DescribeSecurityGroups":               {sim.Read, (*call).describeSecurityGroups},
	"DescribeSecurityGroupVpcAssociations": {sim.Read, (*call).describeAssociations},
	"DescribeSubnets":                      {sim.Read, (*call).describeSubnets},
	"DescribeVolumes":                      {sim.Read, (*call).describeVolumes},
	"RunInstances":                         {sim.Launch, (*call).runInstances},
	"CreateTags":                           {sim.Mark, (*call).createTags},
	"DeleteTags":                           {sim.Mark, (*call).deleteTags},
	"TerminateInstances":                   {sim.Delete, (*call).terminateInstances},

	"DescribeInstanceAttribute":    {sim.Read, (*call).describeInstanceAttribute},
	"DescribeSpotInstanceRequests": {sim.Read, (*call).describeSpotRequests},
	"ModifyInstanceAttribute":      {sim.Mark, (*call).modifyInstanceAttribute},

	"DescribeAddresses":               {sim.Read, (*call).describeAddresses},
	"DescribeNetworkInterfaces":       {sim.Read, (*call).describeInterfaces},
	"DescribeVolumesModifications":    {sim.Read, (*call).describeModifications},
	"CreateVolume":                    {sim.Start, (*call).createVolume},
	"AttachVolume":                    {sim.Start, (*call).attachVolume},
	"CreateNetworkInterface":          {sim.Start, (*call).createInterface},
	"AllocateAddress":                 {sim.Start, (*call).allocateAddress},
	"AssociateAddress":                {sim.Start, (*call).associateAddress},
	"ModifyVolume":                    {sim.Mark, (*call).modifyVolume},
	"ModifyNetworkInterfaceAttribute": {sim.Mark, (*call).modifyInterface},
	"DeleteVolume":                    {sim.Delete, (*call).deleteVolume},
	"DeleteNetworkInterface":          {sim.Delete, (*call).deleteInterface},
	"DisassociateAddress":             {sim.Delete, (*call).disassociateAddress},
	"ReleaseAddress":                  {sim.Delete, (*call).releaseAddress},

	"DescribeLoadBalancers": {sim.Read, (*call).describeLoadBalancers},
	"DescribeTargetGroups":  {sim.Read, (*call).describeTargetGroups},
	"DescribeTargetHealth":  {sim.Read, (*call).describeTargetHealth},
	"RegisterTargets":       {sim.Mark, (*call).registerTargets},
	"DeregisterTargets":     {sim.Mark, (*call).deregisterTargets},
}

// The services, as signatures name them.
const (
	ec2Service = "ec2"
	stsService = "sts"
	elbService = "elasticloadbalancing"
)

func serviceOf(action string) string {
	switch {
	case action == "GetCallerIdentity", strings.HasPrefix(action, "AssumeRole"):
		return stsService
	case strings.Contains(action, "Target"), strings.Contains(action, "LoadBalancer"):
		return elbService
	default:
		return ec2Service
	}
}

// Classify implements sim.Front.
func (s *Server) Classify(_ *http.Request, body []byte) (sim.Op, string) {
	name := actionName(body)
	if a, ok := actions[name]; ok {
		return a.op, name
	}
	return sim.Read, name
}

func actionName(body []byte) string {
	for pair := range bytes.SplitSeq(body, []byte("&")) {
		if name, ok := bytes.CutPrefix(pair, []byte("Action=")); ok {
			return string(name)
		}
	}
	return ""
}

// Refuse implements sim.Front.
func (s *Server) Refuse(w http.ResponseWriter, r *http.Request, fault sim.Fault) {
	// The body may have been read already, but the signature's scope names the service.
	service := parseSignature(r).service
	refusal := errUnavailable
	if fault == sim.Throttle {
		refusal = throttled(service)
	}
	refusal.write(w, service)
}

// ServeHTTP implements sim.Front.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	form, err := url.ParseQuery(string(body))
	if err != nil {
		refuse("MalformedQueryString", "%v", err).write(w, ec2Service)
		return
	}
	c := &call{Server: s, params: params(form), action: form.Get("Action"), out: &document{}}
	var refusal *apiError
	s.fleet.Respond(func(world *sim.World) {
		s.catchUp(world)
		c.world = world
		refusal = c.admit(r, body)
		if refusal == nil {
			c.out.in(c.action+"Response", func() { refusal = actions[c.action].serve(c) })
		}
	})
	if refusal != nil {
		refusal.write(w, serviceOf(c.action))
		return
	}
	c.out.write(w, http.StatusOK)
}

func (c *call) admit(r *http.Request, body []byte) *apiError {
	if _, ok := actions[c.action]; !ok {
		return refuse("InvalidAction", "The action %s is not valid for this web service.", c.action)
	}
	if c.action == "AssumeRoleWithWebIdentity" {
		return nil
	}
	if err := c.authenticate(r, body); err != nil {
		return err
	}
	if c.denied[c.action] && serviceOf(c.action) == elbService {
		return &apiError{http.StatusForbidden, "AccessDenied", "User: arn:aws:iam::" + c.account + ":user/simulated " +
			"is not authorized to perform: " + elbService + ":" + c.action}
	}
	if c.denied[c.action] {
		return unauthorized(c.action)
	}
	if err := c.takeRefusal(); err != nil {
		return err
	}
	return c.spendRequest()
}

// do runs change under the fleet's lock, with everything up to date.
func (s *Server) do(change func(*sim.World)) {
	s.fleet.Do(func(w *sim.World) {
		s.catchUp(w)
		change(w)
	})
}

func (s *Server) catchUp(w *sim.World) {
	s.catchUpInstances(w)
	s.catchUpVolumes(w)
	s.catchUpInterfaces(w)
	s.sweepTargets(w)
}
