package aws

import (
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// findings is the instances that have been read so far.
type findings interface {
	add(in *types.Instance)
	has(id string) bool
}

func addInstances(found findings, page *ec2.DescribeInstancesOutput) {
	for _, reservation := range page.Reservations {
		for i := range reservation.Instances {
			found.add(&reservation.Instances[i])
		}
	}
}

// missingFrom returns those of the IDs that have not been found.
func missingFrom(found findings, ids []string) []string {
	return cloud.Keep(ids, func(id string) bool { return !found.has(id) })
}

// instanceSet is findings that keep all that EC2 shows, by ID.
type instanceSet map[string]*types.Instance

func (s instanceSet) add(in *types.Instance) { s[sdk.ToString(in.InstanceId)] = in }

func (s instanceSet) has(id string) bool { return s[id] != nil }

// machineSet is findings that keep only what a listing needs, so that each page can be freed once it is read.
type machineSet map[string]*listedMachine

type listedMachine struct {
	cloud.Machine
	launchedAt time.Time // zero if EC2 does not say
}

func (s machineSet) add(in *types.Instance) {
	s[sdk.ToString(in.InstanceId)] = &listedMachine{Machine: toMachine(in), launchedAt: sdk.ToTime(in.LaunchTime)}
}

func (s machineSet) has(id string) bool { return s[id] != nil }
