package aws

import (
	"cmp"
	"context"
	"maps"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// Appraise implements cloud.Adoption.
func (d *Driver) Appraise(ctx context.Context, candidates []cloud.Candidate) ([]cloud.Appraisal, error) {
	ids := cloud.IDsOf(candidates)
	found, err := d.readInstances(ctx, ids)
	if err != nil {
		return nil, err
	}
	living := maps.Clone(found)
	maps.DeleteFunc(living, func(_ string, in *types.Instance) bool { return isEnding(toMachine(in)) })
	known, err := d.readFacts(ctx, living)
	if err != nil {
		return nil, err
	}
	plans, err := d.resolveAll(ctx, candidates)
	if err != nil {
		return nil, err
	}
	named := d.idsByName(ctx, ids)

	appraisals := make([]cloud.Appraisal, len(candidates))
	for i, c := range candidates {
		id := c.ID
		switch {
		case found[id] == nil:
			appraisals[i].Machine = cloud.Machine{ID: id, State: cloud.Gone, Fault: d.whyUnknown(id, named[id])}
		case living[id] == nil:
			appraisals[i].Machine = toMachine(found[id])
			appraisals[i].Machine.Fault = cloud.Errorf(cloud.Invalid, "it has been terminated; take it out of adopt")
		default:
			appraisals[i] = appraise(c, found[id], plans[i], known)
		}
	}
	return appraisals, nil
}

// resolveAll returns the blueprint of each candidate. That of a spec which refers to something
// that does not exist yet has only what could be looked up.
func (d *Driver) resolveAll(ctx context.Context, candidates []cloud.Candidate) ([]*blueprint, error) {
	ctx = cloud.RememberingMisses(ctx)
	plans := make([]*blueprint, len(candidates))
	byLikeness := map[string]*blueprint{}
	for i, c := range candidates {
		like := likeness(c.Spec)
		if byLikeness[like] == nil {
			plan, err := d.resolve(ctx, c.Spec)
			if err != nil && !isBadSpec(err) {
				return nil, err
			}
			byLikeness[like] = cmp.Or(plan, &blueprint{spec: c.Spec})
		}
		plans[i] = byLikeness[like]
	}
	return plans, nil
}

// appraiser judges one instance. It sends no request. Its texts hold nothing that differs
// between like instances, such as an ID, so that the plan can say each once.
type appraiser struct {
	cloud.Appraisal
	in    *types.Instance
	tags  map[string]string
	plan  *blueprint
	known *facts
}

func appraise(c cloud.Candidate, in *types.Instance, plan *blueprint, known *facts) cloud.Appraisal {
	a := &appraiser{in: in, tags: fromTags(in.Tags), plan: plan, known: known}
	a.Machine = toMachine(in)
	a.Disks = disksOf(in)
	a.checkOwners()
	a.checkSpotRequest()
	a.checkProtection()
	a.checkRoomForTags(c)
	a.checkConstraints()
	a.compareSettings()
	return a.Appraisal
}

func (a *appraiser) warnDenied(subject, action string) {
	a.Warnf("%s could not be checked; to have that done, allow ec2:%s", subject, action)
}

func disksOf(in *types.Instance) (disks []cloud.Disk) {
	for _, mapping := range in.BlockDeviceMappings {
		if mapping.Ebs != nil {
			device := sdk.ToString(mapping.DeviceName)
			isRoot := slotOf(device) == slotOf(sdk.ToString(in.RootDeviceName))
			disks = append(disks, cloud.Disk{ID: sdk.ToString(mapping.Ebs.VolumeId), Device: device, IsRoot: isRoot})
		}
	}
	return disks
}

// rootVolumeID is empty for an instance that boots from its instance store.
func rootVolumeID(in *types.Instance) string {
	for _, disk := range disksOf(in) {
		if disk.IsRoot {
			return disk.ID
		}
	}
	return ""
}

// possibleOwners are those whose tag may stay on an instance that they have let go, or never managed.
var possibleOwners = []struct{ tag, caveat string }{
	{"aws:ec2:fleet-id", "it was launched by EC2 Fleet %s, which may replace or terminate it if it maintains a " +
		"capacity; delete such a fleet without terminating its instances"},
	{"aws:ec2spot:fleet-request-id", "it was launched by Spot Fleet %s, which may replace or terminate it; " +
		"cancel the fleet without terminating its instances"},
	{"aws:cloudformation:stack-name", "it was launched by CloudFormation stack %s, which may replace or terminate it; " +
		"take it out of the stack with DeletionPolicy: Retain"},
	{"juju-model-uuid", "it has the tags of Juju model %s, by which Juju terminates instances when the model or its " +
		"controller is destroyed; remove the tags that start with juju- before that"},
}

func (a *appraiser) checkOwners() {
	if name := a.tags["aws:autoscaling:groupName"]; name != "" {
		a.Refusef("it belongs to Auto Scaling group %q, which would replace or terminate it; detach it first", name)
		return
	}
	if cluster := a.tags["aws:elasticmapreduce:job-flow-id"]; cluster != "" {
		a.Refusef("it belongs to EMR cluster %s, which terminates its own instances; take it out of adopt", cluster)
		return
	}
	if operator := a.in.Operator; operator != nil && sdk.ToBool(operator.Managed) {
		a.Refusef("it is managed by %s, and only that may terminate it; take it out of adopt",
			cmp.Or(sdk.ToString(operator.Principal), "another service"))
		return
	}
	for _, owner := range possibleOwners {
		if name := a.tags[owner.tag]; name != "" {
			a.Warnf(owner.caveat, name)
		}
	}
}

func (a *appraiser) checkSpotRequest() {
	id := sdk.ToString(a.in.SpotInstanceRequestId)
	switch {
	case id == "":
	case a.known.spotRequests.isDenied:
		a.warnDenied("whether its Spot request is persistent, and would replace it once it is terminated,",
			"DescribeSpotInstanceRequests")
	case relaunches(a.known.spotRequests.byID[id]):
		a.Refusef("its Spot request is persistent, and would launch another instance when the group terminates it; " +
			"cancel the request while the instance is running, since that terminates a stopped one")
	}
}

func relaunches(request types.SpotInstanceRequest) bool {
	hasEnded := request.State == types.SpotInstanceStateCancelled || request.State == types.SpotInstanceStateClosed
	return request.Type == types.SpotInstanceTypePersistent && !hasEnded
}

func (a *appraiser) checkProtection() {
	attributes, wasRead := a.known.protections.byID[a.Machine.ID]
	if !wasRead && a.known.protections.isDenied {
		a.warnDenied("its termination and stop protection", "DescribeInstanceAttribute")
	}
	for _, attribute := range attributes {
		a.Warnf("it has %s set, which the provider never lifts; it cannot be replaced or destroyed until you turn that off",
			attribute)
	}
}

func (a *appraiser) checkRoomForTags(c cloud.Candidate) {
	tags := maps.Clone(a.tags)
	// AWS's own tags do not count towards the limit.
	maps.DeleteFunc(tags, func(name, _ string) bool { return strings.HasPrefix(name, "aws:") })
	has := len(tags)
	maps.Copy(tags, encodeAdoption(c.Marks, a.Machine.ID, launchIndex(a.in)))
	maps.Copy(tags, labelTags(c.Labels, ""))
	if excess := len(tags) - maxTags; excess > 0 {
		a.Refusef("it has %d tags, the group's marks and labels add %d, and EC2 allows %d; remove %d of them",
			has, len(tags)-has, maxTags, excess)
	}
}
