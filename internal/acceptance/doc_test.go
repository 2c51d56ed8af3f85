// Package acceptance tests the drivers and the built provider against servers that
// are not ours. Unless ZONED_ACC_CLOUD is set, it reaches no server and builds nothing.
//
// scripts/testacc runs it against a real OpenStack and moto, on loopback. To run the
// conformance suite and the CLI lifecycle on a cloud of your own, export that cloud's
// usual credentials and these variables:
//
//	ZONED_ACC_CLOUD        maas, openstack or aws
//	ZONED_ACC_IMAGE        an image that boots there, as in the image argument; required
//	ZONED_ACC_CONSTRAINTS  constraints for every machine, zones included
//	ZONED_ACC_POOL         MAAS: the resource pool
//	ZONED_ACC_NETWORKS     OpenStack: networks, separated by commas
//	ZONED_ACC_SUBNET_IDS   AWS: subnets, separated by commas
//	ZONED_ACC_PATIENCE     the limit on each apply and each wait; 45m by default
//
// For example:
//
//	OS_CLOUD=mine ZONED_ACC_CLOUD=openstack ZONED_ACC_IMAGE=noble ZONED_ACC_NETWORKS=private \
//		go test -v -count=1 -timeout 0 ./internal/acceptance
//
// -timeout 0 is required, because go test's own limit ends a run without cleaning
// up. Files that the credentials name need absolute paths. On AWS, an instance
// role is used only with AWS_EC2_METADATA_DISABLED=false.
//
// A run builds about 20 machines, at most four at a time, and they cost what they
// cost. Each test makes up a group name, zoned-acc-* or Zoned.test-* and its
// look-alikes, and touches only machines marked with it. It removes them when it
// ends, also after a failure or a first interrupt. A second interrupt ends the run
// at once, and leaves them.
//
// ZONED_ACC_LOCAL=1 is for scripts/testacc. It says that the cloud is labs/openstack
// or moto and that the account is empty, and adds the tests that break zones or judge
// the whole account. It is refused for an address that is not loopback.
package acceptance
