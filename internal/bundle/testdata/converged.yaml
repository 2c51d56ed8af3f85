# In the shape of openstack-base: three machines, with most services in containers.
series: focal
variables:
  origin: &origin cloud:focal-yoga
  host: &host tags=metal cores=8
machines:
  '0': {series: focal, constraints: *host}
  '1': {series: focal, constraints: *host}
  '2': {series: focal, constraints: *host}
applications:
  ceph-osd:
    charm: ch:ceph-osd
    num_units: 3
    options: {source: *origin}
    storage: {osd-devices: '100G,2'}
    to: ['0', '1', '2']
  ceph-mon:
    charm: ch:ceph-mon
    num_units: 3
    to: [lxd:0, lxd:1, lxd:2]
  nova-compute:
    charm: ch:nova-compute
    num_units: 3
    to: [ceph-osd]
  keystone:
    charm: ch:keystone
    num_units: 1
    bindings: {'': internal, public: public}
    options:
      ssl_key: include-base64://keystone.key
    to:
    - lxd:0
  glance:
    charm: ch:glance
    num_units: 1
    to:
    - lxd:2
  dashboard:
    charm: ch:openstack-dashboard
    num_units: 1
    to:
    - lxd:ceph-mon/1
  keystone-mysql-router:
    charm: ch:mysql-router
  ntp:
    charm: ch:ntp
    num_units: 0
relations:
- [keystone:shared-db, keystone-mysql-router:shared-db]
