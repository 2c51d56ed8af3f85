package aws

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/constraints"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/ec2api"
)

// variation makes the i-th member of a group differ from the others.
type variation func(i int, req *cloud.Request)

func differing(n int, vary variation) (requests []cloud.Request, specs []cloud.Spec) {
	requests = web(n, jammy(), "z1", "z2", "z3")
	for i := range requests {
		vary(i, &requests[i])
		requests[i].Marks.Spec = requests[i].Spec.Hash()
		specs = append(specs, requests[i].Spec)
	}
	return requests, specs
}

func inSize(i int, req *cloud.Request) {
	req.Spec.Constraints.Cores = int64(i % 31)
	req.Spec.Constraints.MemMiB = int64(1+i*7%61) << 10
}

func inRootDisk(i int, req *cloud.Request) { req.Spec.Constraints.RootDiskMiB = int64(10+i) << 10 }

func (r *rig) wantReadsAtMost(most int) {
	r.Helper()
	reads := map[string]int{}
	total := 0
	for _, c := range r.fleet.TakeCalls() {
		if c.Op == sim.Read {
			reads[c.Name]++
			total++
		}
	}
	if total > most {
		r.Errorf("%d reads, want at most %d: %v", total, most, reads)
	}
}

func TestMembersThatDifferShareTheirLookUps(t *testing.T) {
	type test struct {
		vary      variation
		mostReads int
	}
	simulateEach(t, map[string]test{
		"user data": {func(i int, req *cloud.Request) { req.Spec.UserData = fmt.Sprint("#!/bin/sh\n# ", i) }, 6},
		"labels":    {func(i int, req *cloud.Request) { req.Labels = cloud.Labels{"n": fmt.Sprint(i)} }, 6},
		"root-disk": {inRootDisk, 6},
		// Each of nine searches for types is followed by one for their zones.
		"cores and mem": {inSize, 4 + 2*9},
		"three images": {func(i int, req *cloud.Request) {
			inRootDisk(i, req)
			req.Spec.Constraints.ImageID = []string{"jammy", "ubuntu@22.04", "al2023", ec2api.AMI("noble")}[i%4]
		}, 8},
		"three types, with a fallback": {func(i int, req *cloud.Request) {
			inRootDisk(i, req)
			req.Spec.Constraints.InstanceType = []string{"t3.small", "t3.large", "c6i.xlarge"}[i%3]
			req.Spec.Settings = Settings{FallbackInstanceTypes: []string{"m6i.xlarge"}}
		}, 10},
		"three subnets": {func(i int, req *cloud.Request) {
			inRootDisk(i, req)
			req.Spec.Settings = Settings{
				SubnetIDs:        []string{ec2api.SubnetID(req.Zone)},
				SecurityGroupIDs: []string{ec2api.SecurityGroupID},
			}
		}, 9},
	}, func(r *rig, tt test) {
		requests, specs := differing(60, tt.vary)
		_, err := r.driver.Survey(r.Context(), cloud.SurveyRequest{Specs: specs})
		r.succeed(err)
		for _, spec := range specs {
			r.succeed(r.driver.Check(r.Context(), spec))
			r.driver.Warnings(r.Context(), spec)
		}
		r.launch(requests)
		r.wantReadsAtMost(tt.mostReads)
	})
}

// A refresh surveys for every member, also once their image or subnet has been deleted.
func TestWhatIsMissingIsLookedUpOnceInACall(t *testing.T) {
	simulateEach(t, map[string]func(*cloud.Spec){
		"image":    func(s *cloud.Spec) { s.Constraints.ImageID = ec2api.AMI("deleted") },
		"subnet":   func(s *cloud.Spec) { s.Settings = Settings{SubnetIDs: []string{ec2api.SubnetID("deleted")}} },
		"template": func(s *cloud.Spec) { s.Settings = Settings{LaunchTemplate: LaunchTemplate{Name: "deleted"}} },
	}, func(r *rig, spoil func(*cloud.Spec)) {
		requests, specs := differing(30, func(i int, req *cloud.Request) {
			inRootDisk(i, req)
			spoil(&req.Spec)
		})
		_, err := r.driver.Survey(r.Context(), cloud.SurveyRequest{Specs: specs})
		r.succeed(err)
		r.wantReadsAtMost(4)

		_, errs := r.try(r.Context(), requests)
		r.wantOutcomes(errs, outcomes{cloud.Invalid: len(requests)})
		r.wantReadsAtMost(4)
	})
}

func TestPollOfASmallPartDoesNotReadTheGroup(t *testing.T) {
	simulate(t, func(r *rig) {
		ids := idsOf(r.launch(web(450, jammy(), "z1")))
		for awaited, want := range map[int]int{210: 210, 400: 450} {
			if got := len(r.list(cloud.Query{Group: "web", IDs: ids[:awaited], Poll: true})); got != want {
				r.Errorf("a poll of %d read %d instances, want %d", awaited, got, want)
			}
		}
	})
}

func TestListingAddressesDoesNotReadTheirHoldersAgain(t *testing.T) {
	simulate(t, func(r *rig) {
		spec := keeping(constraints.Unsaid)
		r.launch(withAddress(spec, r.keepAddress(addressRequest(spec, "z1"))))
		r.fleet.TakeCalls()
		r.addresses()
		for _, c := range r.fleet.TakeCalls() {
			if c.Name == "DescribeInstances" && !strings.Contains(c.Text, "=terminated") {
				r.Errorf("it asked for living instances: %s", c.Text)
			}
		}
	})
}

func TestAPlansLookUpsGoSideBySide(t *testing.T) {
	const latency = time.Second
	simulate(t, func(r *rig) {
		r.fleet.SetScript(func(sim.Call) sim.Fault {
			time.Sleep(latency)
			return sim.None
		})
		spec := cloud.Spec{Constraints: constraints.Value{ImageID: ec2api.AMI("jammy"), InstanceType: "t3.small"}}
		began := time.Now()
		_, err := r.driver.Survey(r.Context(), cloud.SurveyRequest{Specs: []cloud.Spec{spec}})
		r.succeed(err, r.driver.Check(r.Context(), spec))
		if rounds := int(time.Since(began) / latency); rounds != 2 {
			r.Errorf("a survey and a check took %d round trips, want one each", rounds)
		}
	})
}

func TestProtectionIsReadOnceForEachInstance(t *testing.T) {
	simulate(t, func(r *rig) {
		candidates := []cloud.Candidate{{ID: r.addForeign(ec2api.Foreign{}), Spec: jammy()}}
		for range 2 {
			_, err := r.driver.Appraise(r.Context(), candidates)
			r.succeed(err)
		}
		r.wantCalls("DescribeInstanceAttribute", len(protectingAttributes))
	})
}
