// Package acceptance tests the drivers and the built provider against servers that
// are not ours. Unless ZONED_ACC_CLOUD is set, it reaches no server and builds nothing.
//
// scripts/testacc runs it against a real OpenStack and moto, on loopback.
// scripts/testacc-cloud runs it on a cloud of your own, as docs/guides/testing.md describes.
//
// ZONED_ACC_LOCAL=1 is for scripts/testacc. It says that the cloud is labs/openstack
// or moto and that the account is empty, and adds the tests that break zones or judge
// the whole account. It is refused for an address that is not loopback.
//
// ZONED_ACC_HAPROXY is also for scripts/testacc. It is the path of HAProxy, and adds the
// test of a roll under load, which runs on a simulator of its own.
//
// So is ZONED_ACC_ETCD, the path of etcd, which adds the tests of examples/etcd.
// On moto, ZONED_ACC_AWS_PROVIDER is the path of terraform-provider-aws, for those of examples/adopt-aws.
package acceptance
