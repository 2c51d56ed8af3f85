package maas

// status is MAAS's number for where a node is in its life.
type status int

const (
	statusNew                 status = 0
	statusFailedCommissioning status = 2
	statusReady               status = 4
	statusDeployed            status = 6
	statusRetired             status = 7
	statusBroken              status = 8
	statusDeploying           status = 9
	statusAllocated           status = 10
	statusFailedDeployment    status = 11
	statusReleasing           status = 12
	statusFailedReleasing     status = 13
	statusErasing             status = 14
	statusFailedErasing       status = 15
	// The statuses of rescue mode and of testing run from the first of these to the second.
	statusRescueMode    status = 16
	statusFailedTesting status = 22
)

// dying says that a release is under way.
func (s status) dying() bool {
	return s == statusReleasing || s == statusErasing
}

// failedRemoval says that a release began and failed. The node keeps its owner.
func (s status) failedRemoval() bool {
	return s == statusFailedReleasing || s == statusFailedErasing
}

// underRepair says that a person has marked the node Broken, or is rescuing or testing it.
func (s status) underRepair() bool {
	return s == statusBroken || (s >= statusRescueMode && s <= statusFailedTesting)
}

// followsAllocation says that a node can have its owner from an allocation. Commissioning gives it one too.
func (s status) followsAllocation() bool {
	deployBegan := s == statusDeploying || s == statusDeployed || s == statusFailedDeployment
	return s == statusAllocated || deployBegan || s.underRepair() || s.dying() || s.failedRemoval()
}

// mayKeepDeployment is followsAllocation, or a status of a later MAAS, which proves nothing.
func (s status) mayKeepDeployment() bool { return s.followsAllocation() || s > statusFailedTesting }

// outOfService says that nobody could be using the host, or expect to.
func (s status) outOfService() bool {
	return s == statusNew || s == statusFailedCommissioning || s == statusRetired
}
